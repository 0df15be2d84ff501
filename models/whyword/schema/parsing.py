"""Validation at the edge, with messages that name the field, the cause and the fix."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from whyword.errors import InvalidInput

M = TypeVar("M", bound=BaseModel)

_MOST_FAULTS = 3


def parse(kind: type[M], content: Any) -> M:
    """Validate Python data, or raise `InvalidInput`."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)[:_MOST_FAULTS]
        raise InvalidInput("; ".join(_describe(kind, fault) for fault in faults)) from None


def quote_some(texts: Sequence[str], most: int = 5) -> str:
    """A short list for a message."""
    quoted = [repr(text if len(text) <= 40 else text[:39] + "…") for text in texts[:most]]
    quoted = [text.replace("\\u200d", "\u200d") for text in quoted]  # Joined emoji stay whole.
    return ", ".join(quoted) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _describe(kind: type[BaseModel], fault: Mapping[str, Any]) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.60}" for part in fault["loc"]).lstrip(".")
    match fault["type"]:
        case "extra_forbidden" if len(fault["loc"]) == 1:
            near = difflib.get_close_matches(path, kind.model_fields, 1)
            cause = f"did you mean {near[0]}?" if near else f"the fields are {', '.join(kind.model_fields)}"
            cause = f"unknown field; {cause}"
        case "extra_forbidden":
            cause = "unknown field; remove it"
        case "missing":
            cause = "this field is required"
        case "model_type":
            cause = "must be an object with named fields"
        case _:
            cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{path or 'the request'}: {cause}"
