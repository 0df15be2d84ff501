"""The options of `debug`, checked before any work."""

import os
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from whyword.schema.requests import Index, LongText, Number, Request, Text, Whole
from whyword.views.flags import flag, path_argument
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
    arguments = [path_argument(table), *flag("--model", [os.fspath(model)])]
    for name, value in reading.model_dump(exclude_none=True).items():
        if name == "gold_map":
            arguments += ["--gold-map", *(f"{old}={new}" for old, new in reading.layout().gold_map.items())]
        elif name == "skip_columns":
            arguments += ["--skip-columns", *_as_list(value)]
        else:
            flag_name = "--labels" if name == "joined" else "--" + name.replace("_", "-")
            for one_value in value if isinstance(value, list) else [value]:
                arguments += flag(flag_name, [str(one_value)])
    return arguments
