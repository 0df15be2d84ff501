"""The options of `debug`, checked before any work."""

import os
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from whyword.schema.requests import Index, LongText, Number, Request, Text, Whole
from whyword.workflows.reading import ReadingOptions


def _as_list(value: Any) -> Any:
    """One text stands for a list of one, and never for its letters."""
    if value is None:
        return []
    return [value] if isinstance(value, str) else value


Texts = Annotated[list[Text], BeforeValidator(_as_list)]


class DebugOptions(Request):
    """docs/debugging.md describes them."""

    by: Texts
    ignore: Texts
    budget: Annotated[Number, Field(gt=0)] | None
    edits: Annotated[int, Field(strict=True, ge=100), Whole] | None
    margin: Annotated[Number, Field(ge=0, lt=1)]
    alpha: Annotated[Number, Field(gt=0, lt=1)]
    seed: Index
    long_text: LongText | None


def as_arguments(table: str | os.PathLike[str], model: str | os.PathLike[str], reading: ReadingOptions) -> list[str]:
    """The table, the model and the way to read the table, as a command takes them."""
    path = os.fspath(table)
    arguments = [f"./{path}" if path.startswith("-") else path, *_flag("model", os.fspath(model))]
    for name, value in reading.model_dump(exclude_none=True).items():
        if name == "gold_map":
            arguments += ["--gold-map", *(f"{old}={new}" for old, new in reading.layout().gold_map.items())]
        elif name == "skip_columns":
            arguments += ["--skip-columns", *_as_list(value)]
        else:
            flag = "labels" if name == "joined" else name.replace("_", "-")
            for one_value in value if isinstance(value, list) else [value]:
                arguments += _flag(flag, str(one_value))
    return arguments


def _flag(name: str, value: str) -> list[str]:
    return [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
