"""Building a parallel probe corpus from true assertions, after Lin et al. 2021, as `whyword corpus` does.

A probe is one true statement among some false ones, its distractors.
torch is imported only for the steps that are still to do.
"""

import functools
import hashlib
import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from whyword.data.files import require_empty
from whyword.data.journal import Line, resume_jsonl
from whyword.data.overwriting import PROBES
from whyword.data.tables import Layout, Table
from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, parse
from whyword_training.translator import Translator, TranslatorOptions

if TYPE_CHECKING:
    from whyword_training.similarity import SentenceEncoder

_WORK_FOLDER = ".work"
_LANGUAGE_CODE = re.compile(r"[\w-]+")
_DIGITS_IN_AN_ID = 16


@dataclass(frozen=True, kw_only=True)
class CorpusPlan:
    """The models and the settings that make a corpus."""

    source: str = "en"
    """The language of the assertions."""
    masker: str = "FacebookAI/roberta-base"
    """The masked language model that fills in the swapped words."""
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The model that compares a statement with its translation back."""
    distractors: int = 4
    ranks: tuple[int, int] = (20, 100)
    """The first and the last of the masker's guesses to draw from."""
    threshold: float = 0.75
    """The least cosine between a statement and its translation back."""
    seed: int = 0
    device: str = "auto"
    """Of the masker and the encoder."""
    translator: TranslatorOptions = field(default_factory=TranslatorOptions)

    def __post_init__(self) -> None:
        if self.distractors < 1:
            raise InvalidInput(f"must be 1 or more, not {self.distractors}", field="distractors")
        first_rank, last_rank = self.ranks
        if not 1 <= first_rank <= last_rank:
            raise InvalidInput("they count from 1, and the lower comes first", field="ranks")
        if not -1 <= self.threshold <= 1:
            raise InvalidInput(f"must be from -1 to 1, not {self.threshold}", field="threshold")


class CorpusCounts(NamedTuple):
    """What became of the assertions."""

    kept: int
    too_few_distractors: int
    translated_alike: int
    changed_in_meaning: int


@dataclass
class _Probe:
    """One assertion with its distractors, which have the same order in every language."""

    id: str
    truth_index: int
    statements: dict[str, list[str]]
    """By language."""
    similarities: list[float] = field(default_factory=list)
    """Between each statement and each of its translations back."""

    def has_distinct_statements(self) -> bool:
        """Whether in every language they all differ, and none is empty."""
        return all(len(set(statements) - {""}) == len(statements) for statements in self.statements.values())


def build_corpus(
    assertions_file: Path, folder: Path, *, languages: Sequence[str], plan: CorpusPlan, layout: Layout | None = None
) -> CorpusCounts:
    """Write mickey_LANGUAGE.jsonl into `folder`, for the assertions' own language and each of `languages`.

    A probe stays only if, in every language, its statements still differ and each comes back from translation close
    to what it was. Every step is kept in the folder, so a run resumes, and another threshold runs no model.
    """
    all_languages = list(dict.fromkeys([plan.source, *languages]))
    for code in all_languages:
        if not _LANGUAGE_CODE.fullmatch(code):
            raise InvalidInput(f"{code!r} is no language code; write one such as da")
    assertions = _read_assertions(assertions_file, layout)
    if not (folder / _WORK_FOLDER).is_dir():
        require_empty(folder)

    steps = _ResumableSteps(folder / _WORK_FOLDER, plan)
    probes = steps.make_probes(assertions)
    complete = [probe for probe in probes if len(probe.statements[plan.source]) > plan.distractors]
    if not complete:
        raise InvalidInput("no assertion has a word that could be swapped")
    for language in all_languages[1:]:
        steps.add_translations(complete, language)

    distinct = [probe for probe in complete if probe.has_distinct_statements()]
    faithful = [probe for probe in distinct if min(probe.similarities, default=1) >= plan.threshold]
    for language in all_languages:
        PROBES.write(folder / f"mickey_{language}.jsonl", "".join(_as_line(probe, language) for probe in faithful))
    return CorpusCounts(
        kept=len(faithful),
        too_few_distractors=len(probes) - len(complete),
        translated_alike=len(complete) - len(distinct),
        changed_in_meaning=len(distinct) - len(faithful),
    )


def _read_assertions(path: Path, layout: Layout | None) -> list[str]:
    """Each distinct text of a table, in order."""
    assertions = []
    for row in Table(path, ["text"], layout):
        if row.fault or not isinstance(row.fields.get("text"), str):
            raise InvalidInput(f"{path}, {row.place}: {row.fault or 'it has no text'}", code="invalid_file")
        request = parse(ExplainRequest, {"text": row.fields["text"]})  # It refuses a text that no model could take.
        assertions.append(request.text.strip())
    if not assertions:
        raise InvalidInput(f"{path}: it holds no rows", code="invalid_file")
    return list(dict.fromkeys(assertions))


def _as_line(probe: _Probe, language: str) -> str:
    """In the format of the authors' corpus, where `probes` are the statements."""
    content = {"id": probe.id, "lang": language, "probes": probe.statements[language], "truth_id": probe.truth_index}
    return json.dumps(content, ensure_ascii=False) + "\n"


class _ResumableSteps:
    """The steps that run a model. Each keeps its lines in a file of `work_folder`."""

    def __init__(self, work_folder: Path, plan: CorpusPlan) -> None:
        self._work_folder = work_folder
        self._plan = plan

    def make_probes(self, assertions: Sequence[str]) -> list[_Probe]:
        """One for each assertion, in the source language. Some may have too few distractors."""
        plan = self._plan

        def make_from(first: int) -> Iterator[Line]:
            from whyword_training.distractors import DistractorMaker

            maker = DistractorMaker(plan.masker, ranks=plan.ranks, device=plan.device)
            for truth in assertions[first:]:
                generator = random.Random(f"{plan.seed} {truth}")
                statements = maker.make(truth, plan.distractors, generator)
                truth_index = generator.randint(0, len(statements))
                statements.insert(truth_index, truth)
                yield {"probes": statements, "truth_id": truth_index}

        provenance = {
            "masker": plan.masker,
            "distractors": plan.distractors,
            "ranks": list(plan.ranks),
            "seed": plan.seed,
            "format": 1,
        }
        ids = [hashlib.sha256(truth.encode()).hexdigest()[:_DIGITS_IN_AN_ID] for truth in assertions]
        stamps = [{"id": probe_id, "provenance": provenance} for probe_id in ids]
        lines = resume_jsonl(self._work_folder / "probes.jsonl", stamps, make_from, unit="assertion")
        return [_Probe(line["id"], line["truth_id"], {plan.source: line["probes"]}) for line in lines]

    def add_translations(self, probes: Sequence[_Probe], language: str) -> None:
        """Give each probe its statements in `language`, and the similarities of their translations back."""
        plan = self._plan
        there = Translator(plan.source, language, plan.translator)
        back = Translator(language, plan.source, plan.translator)

        def translate_from(first: int) -> Iterator[Line]:
            remaining = [probe.statements[plan.source] for probe in probes[first:]]
            translations = there.translate([statement for originals in remaining for statement in originals])
            for originals in remaining:
                translated = list(islice(translations, len(originals)))
                translated_back = list(back.translate(translated))
                similarities = self._encoder.similarities(originals, translated_back)
                yield {"probes": translated, "back": translated_back, "similarities": similarities}

        provenance = there.provenance | {"back": back.model_name, "encoder": plan.encoder}
        stamps = [{"id": probe.id, "provenance": provenance} for probe in probes]
        lines = resume_jsonl(self._work_folder / f"{language}.jsonl", stamps, translate_from, unit="probe")
        for probe, line in zip(probes, lines, strict=True):
            probe.statements[language] = line["probes"]
            probe.similarities.extend(line["similarities"])

    @functools.cached_property
    def _encoder(self) -> "SentenceEncoder":
        from whyword_training.similarity import SentenceEncoder

        return SentenceEncoder(self._plan.encoder, self._plan.device)
