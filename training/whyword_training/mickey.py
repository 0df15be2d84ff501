"""Building a parallel probe corpus from true assertions, after Lin et al. 2021."""

import functools
import hashlib
import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
import transformers

from whyword.data.files import require_empty
from whyword.data.journal import Line, resume_jsonl
from whyword.data.overwriting import PROBES
from whyword.errors import InvalidInput
from whyword_training.distractors import Distractor
from whyword_training.finetune import choose_device
from whyword_training.translation import Translator, pretrained

_WORK = ".work"


@dataclass(frozen=True, kw_only=True)
class CorpusPlan:
    source: str = "en"
    masker: str = "FacebookAI/roberta-base"
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    distractors: int = 4
    ranks: tuple[int, int] = (20, 100)
    threshold: float = 0.75
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.distractors < 1 or not 1 <= self.ranks[0] <= self.ranks[1] or not -1 <= self.threshold <= 1:
            raise InvalidInput("distractors and ranks count from 1, the lower rank first; threshold is from -1 to 1")


def build(
    assertions: Sequence[str],
    languages: Sequence[str],
    folder: Path,
    plan: CorpusPlan,
    translator: Callable[[str, str], Translator],
) -> dict[str, int]:
    """Write mickey_LANGUAGE.jsonl for each language, and count what became of the assertions.

    A probe stays only if, in every language, its statements still differ and each comes back from translation close
    to what it was. Every step is kept in the folder, so a run resumes, and another threshold costs nothing.
    """
    if not (folder / _WORK).is_dir():
        require_empty(folder)
    made = _with_distractors(list(dict.fromkeys(assertions)), folder / _WORK / "probes.jsonl", plan)
    probes = [probe for probe in made if len(probe["probes"]) > plan.distractors]
    if not probes:
        raise InvalidInput("no assertion has a word that could be swapped")
    similarity = functools.cache(lambda: _Similarity(plan.encoder, plan.device))
    versions = {plan.source: probes}
    for language in dict.fromkeys(code for code in languages if code != plan.source):
        there, back = translator(plan.source, language), translator(language, plan.source)
        versions[language] = _translated(probes, there, back, similarity, folder / _WORK / f"{language}.jsonl", plan)

    rows = list(zip(*versions.values(), strict=True))
    distinct = [row for row in rows if all(len(set(v["probes"]) - {""}) == len(v["probes"]) for v in row)]
    kept = [row for row in distinct if all(min(v.get("similarities", [1])) >= plan.threshold for v in row)]
    for place, language in enumerate(versions):
        lines = (
            {"id": row[0]["id"], "lang": language, "probes": row[place]["probes"], "truth_id": row[0]["truth_id"]}
            for row in kept
        )
        PROBES.write(
            folder / f"mickey_{language}.jsonl", "".join(json.dumps(x, ensure_ascii=False) + "\n" for x in lines)
        )
    return {
        "kept": len(kept),
        "had too few distractors": len(made) - len(probes),
        "had statements that translate alike": len(rows) - len(distinct),
        "changed their meaning in translation": len(distinct) - len(kept),
    }


def _with_distractors(assertions: Sequence[str], output: Path, plan: CorpusPlan) -> list[Line]:
    def work(first: int) -> Iterator[Line]:
        distractor = Distractor(plan.masker, ranks=plan.ranks, device=plan.device)
        for truth in assertions[first:]:
            generator = random.Random(f"{plan.seed} {truth}")
            statements = distractor(truth, plan.distractors, generator)
            statements.insert(place := generator.randint(0, len(statements)), truth)
            yield {"probes": statements, "truth_id": place}

    settings = {"masker": plan.masker, "distractors": plan.distractors, "ranks": [*plan.ranks], "seed": plan.seed}
    stamps = [
        {"id": hashlib.sha256(truth.encode()).hexdigest()[:16], "provenance": settings | {"format": 1}}
        for truth in assertions
    ]
    return resume_jsonl(output, stamps, work, unit="assertion")


def _translated(
    probes: Sequence[Line],
    there: Translator,
    back: Translator,
    similarity: Callable[[], "_Similarity"],
    output: Path,
    plan: CorpusPlan,
) -> list[Line]:
    def work(first: int) -> Iterator[Line]:
        translations = there([statement for probe in probes[first:] for statement in probe["probes"]])
        for probe in probes[first:]:
            statements = list(islice(translations, len(probe["probes"])))
            returned = list(back(statements))
            yield {"probes": statements, "back": returned, "similarities": similarity()(probe["probes"], returned)}

    provenance = there.provenance | {"back": back.model, "encoder": plan.encoder}
    return resume_jsonl(output, [{"id": probe["id"], "provenance": provenance} for probe in probes], work, unit="probe")


class _Similarity:
    """The cosine of two sentences' mean token vectors, which is how Sentence-BERT's paraphrase models pool."""

    def __init__(self, model: str, device: str) -> None:
        self._tokenizer = pretrained(transformers.AutoTokenizer, model)
        self._model = pretrained(transformers.AutoModel, model).to(choose_device(device)).eval()

    def __call__(self, first: Sequence[str], second: Sequence[str]) -> list[float]:
        inputs = self._tokenizer([*first, *second], padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            inputs = inputs.to(self._model.device)
            sums = (self._model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        return list(torch.cosine_similarity(*sums.chunk(2)).tolist())
