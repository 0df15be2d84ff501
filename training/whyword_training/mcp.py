"""Instances for multilingual contrastive pre-training (Lin et al. 2021). Making them needs no torch."""

import json
import random
from collections.abc import Sequence

from whyword.data.corpora.questions import Question
from whyword.errors import InvalidInput


def instances(probes: Sequence[Question], *, options: int = 8, seed: int = 0) -> str:
    """JSON Lines in the authors' format, one for each id that has two languages or more.

    Each of up to `options` languages gives one statement: a random anchor its true one, and the others a false one.
    """
    if options < 2:
        raise InvalidInput(f"must be 2 or more, not {options}", field="options")
    parallel: dict[str, dict[str, Question]] = {}
    for probe in probes:
        versions = parallel.setdefault(probe.id, {})
        if probe.language is None or probe.answer is None or probe.text.strip() or probe.language in versions:
            raise InvalidInput(
                f"{probe.place}: MCP needs probes with a language and a truth, and each id once in a language",
                code="invalid_file",
            )
        if len(set(probe.options)) > 1:
            versions[probe.language] = probe

    lines = []
    for name, versions in parallel.items():
        if len(versions) < 2:
            continue
        generator = random.Random(f"{seed} {name}")
        languages = generator.sample(sorted(versions), min(options, len(versions)))
        anchor = generator.randrange(len(languages))
        statements = [_statement(versions[code], place == anchor, generator) for place, code in enumerate(languages)]
        lines.append({"id": name, "truth_id": anchor, "langs": languages, "probes": statements})
    if not lines:
        raise InvalidInput("no id is there in two languages; give the files of a parallel corpus")
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def _statement(probe: Question, true: bool, generator: random.Random) -> str:
    truth = probe.options[probe.answer or 0]
    return truth if true else generator.choice([statement for statement in probe.options if statement != truth])
