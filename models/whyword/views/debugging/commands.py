"""The commands that repair a report's model and prove it: for a shell, or for Python if no shell can name them."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from whyword.evaluation.debugging.report import DebugReport
from whyword.views.debugging import names
from whyword.views.flags import flag

NEW_MODEL = "NEW_MODEL"
"""Stands for a model that the user trains elsewhere."""
SERVED_MODEL = "OLD_MODEL"
"""Stands for the folder or name from which a service loaded its model. A gate opens the old model by itself."""
TRAINING_TABLE = "TRAINING_TABLE"
"""Stands for the user's. A model that was repaired on the debugged table could not be proved on it."""
_READING_FLAGS = (
    *(f"--{field}-column" for field in ("text", "text-pair", "id", "language", "gold", "label")),
    *("--gold-map", "--skip-columns", "--encoding", "--sheet", "--format", "--labels", "--default-language"),
)
"""Those that both commands have. A call in Python can also give others, such as `subset`."""


class Commands(NamedTuple):
    """Each is a list of lines, marked as names.py says."""

    repair: list[str]
    proof: list[str]


def commands(report: DebugReport, ignore: Sequence[str]) -> Commands:
    """If `repair` cannot train the model, it writes the edited table."""
    if report.arguments is None:
        return _for_python(report, ignore)
    return _for_a_shell(report, report.arguments, ignore)


def is_of_a_served_model(report: DebugReport) -> bool:
    """Whether its commands hold `SERVED_MODEL`."""
    if report.arguments is None:
        return False
    model, _ = _model_and_other_flags(report.arguments[1:])
    return model == SERVED_MODEL


def _for_a_shell(report: DebugReport, arguments: list[str], ignore: Sequence[str]) -> Commands:
    table, *flags = arguments
    old_model, other_flags = _model_and_other_flags(flags)
    reading = _reading_flags_among(other_flags)
    ignoring = flag("--ignore", ignore)
    if report.trainable:
        new_model = _repaired_folder(old_model)
        repair = [TRAINING_TABLE, new_model, *flag("--model", [old_model])]
    else:
        new_model = NEW_MODEL
        repair = [TRAINING_TABLE, _edited_table(table), "--table-only"]
    as_here = [argument for column in report.by for argument in flag("--by", [column])]
    if report.long_text:
        as_here += ["--long-text", report.long_text]
    proof = [table, "--model", new_model, *flag("--against", [old_model]), *as_here]
    return Commands(
        repair=[_line(["whyword", "repair", *repair, *reading, *ignoring])],
        proof=[_line(["whyword", "debug", *proof, *reading, *ignoring])],
    )


def _for_python(report: DebugReport, ignore: Sequence[str]) -> Commands:
    data = "data" if report.table is None else _literal(report.table)
    ignoring = f"ignore={_literals(ignore)}"
    if report.trainable:
        new_model = _literal(_repaired_folder(report.debugged))
        function = "repair"
        arguments = f"{TRAINING_TABLE}, {new_model}, model=model_folder"
    else:
        new_model = NEW_MODEL
        function = "write_edited_table"
        arguments = f"{TRAINING_TABLE}, {_literal(_edited_table(report.table))}"
    as_here = f", by={_literals(report.by)}" if report.by else ""
    if report.long_text:
        as_here += f", long_text={_literal(report.long_text)}"
    return Commands(
        repair=[f"from whyword_training.repair import {function}", f"{function}({arguments}, {ignoring})"],
        proof=[f"whyword.workflows.debug({data}, model={new_model}, against=model{as_here}, {ignoring})"],
    )


def _model_and_other_flags(flags: list[str]) -> tuple[str, list[str]]:
    """The model comes first, and is joined to its flag if it starts with a hyphen."""
    first, *others = flags
    if first == "--model":
        return others[0], others[1:]
    return first.removeprefix("--model="), others


def _reading_flags_among(arguments: Sequence[str]) -> list[str]:
    kept = []
    name = ""
    for argument in arguments:
        if argument.startswith("--"):
            name = argument.partition("=")[0]
        if name in _READING_FLAGS:
            kept.append(argument)
    return kept


def _repaired_folder(model: str) -> str:
    return f"./{Path(model).name or 'model'}-repaired"


def _edited_table(table: str | None) -> str:
    """The training table is likely of the debugged one's kind."""
    return f"edited{Path(table).suffix}" if table else "edited.csv"


def _line(arguments: Sequence[str]) -> str:
    return " ".join(names.whole(shlex.quote(argument)) for argument in arguments)


def _literal(text: str) -> str:
    return names.whole(repr(text))


def _literals(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(_literal, texts))}]"
