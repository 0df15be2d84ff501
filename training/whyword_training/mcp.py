"""Instances for multilingual contrastive pre-training (Lin et al. 2021). Making them needs no torch."""

import json
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from whyword.data.clashes import require_apart
from whyword.data.corpora.questions import Question, read_questions
from whyword.data.files import write_text
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput

DEFAULT_OPTIONS = 8


def write_instances(
    corpus: Sequence[Path], output: Path, *, options: int = DEFAULT_OPTIONS, seed: int = 0, subset: int | None = None
) -> int:
    """Write the `instances` of a parallel probe corpus, as `whyword mcp` does, and return how many there are.

    An `output` that holds anything else is refused.
    """
    require_apart([output], corpus)
    text = instances(read_questions(corpus, subset=subset), options=options, seed=seed)
    if _holds_something_else(output, text):
        raise InvalidInput(f"{output} is in the way; remove it, or name another output", code="output_exists")
    write_text(output, text)
    return text.count("\n")


def instances(probes: Sequence[Question], *, options: int = DEFAULT_OPTIONS, seed: int = 0) -> str:
    """JSON Lines in the authors' format, one for each id that has two languages or more.

    Each of up to `options` languages gives one statement: a random anchor its true one, and the others a false one.
    """
    if options < 2:
        raise InvalidInput(f"must be 2 or more, not {options}", field="options")
    lines = []
    for probe_id, by_language in _translations(probes).items():
        if len(by_language) >= 2:
            instance = _instance(probe_id, by_language, options=options, seed=seed)
            lines.append(json.dumps(instance, ensure_ascii=False) + "\n")
    if not lines:
        raise InvalidInput("no id is there in two languages; give the files of a parallel corpus")
    return "".join(lines)


def _holds_something_else(output: Path, text: str) -> bool:
    if not output.exists() or is_stream(output):
        return False
    return output.is_dir() or output.read_bytes() not in (b"", text.encode())


def _translations(probes: Sequence[Question]) -> dict[str, dict[str, Question]]:
    """The probes by id and then by language. One that has no false statement is left out."""
    by_id: dict[str, dict[str, Question]] = {}
    for probe in probes:
        by_language = by_id.setdefault(probe.id, {})
        is_probe_with_truth = probe.answer is not None and not probe.text.strip()
        if not is_probe_with_truth or probe.language is None or probe.language in by_language:
            raise InvalidInput(
                f"{probe.place}: MCP needs probes with a language and a truth, and each id once in a language",
                code="invalid_file",
            )
        if len(set(probe.options)) > 1:
            by_language[probe.language] = probe
    return by_id


def _instance(probe_id: str, by_language: Mapping[str, Question], *, options: int, seed: int) -> dict[str, Any]:
    generator = random.Random(f"{seed} {probe_id}")
    languages = generator.sample(sorted(by_language), min(options, len(by_language)))
    anchor = generator.randrange(len(languages))
    statements = []
    for index, language in enumerate(languages):
        probe = by_language[language]
        assert probe.answer is not None
        truth = probe.options[probe.answer]
        distractors = [statement for statement in probe.options if statement != truth]
        statements.append(truth if index == anchor else generator.choice(distractors))
    return {"id": probe_id, "truth_id": anchor, "langs": languages, "probes": statements}
