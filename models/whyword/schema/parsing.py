"""Validation at the edge, with messages that name the field, the cause and the fix."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from whyword.errors import InvalidInput

Parsed = TypeVar("Parsed", bound=BaseModel)

_MOST_FAULTS = 3
_LONGEST_QUOTE = 40
_LONGEST_FIELD_NAME = 60


class _Fault(NamedTuple):
    field: str | None
    """A path such as `rationale.span[0]`. None if the content is wrong as a whole."""
    cause: str


def parse(kind: type[Parsed], content: Any) -> Parsed:
    """Validate Python data, or raise `InvalidInput`.

    The error's `field` is the path of the first fault, such as `samples` or `rationale.span[0]`. Its `cause` says
    what is wrong there, and goes on to name the next few faults.
    """
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        details = error.errors(include_url=False, include_input=False)[:_MOST_FAULTS]
        faults = [_Fault(_path(detail["loc"]), _cause(kind, detail)) for detail in details]
        raise _refusal(faults) from None


def quote_some(texts: Sequence[str], most: int = 5) -> str:
    """The first texts in quotes, and how many more there are, for a message."""
    quoted = ", ".join(_quote(text) for text in texts[:most])
    if len(texts) > most:
        return f"{quoted} and {len(texts) - most} more"
    return quoted


def _quote(text: str) -> str:
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 1] + "…"
    return repr(text).replace("\\u200d", "\u200d")  # Joined emoji stay whole.


def _refusal(faults: Sequence[_Fault]) -> InvalidInput:
    first, *others = faults
    # The error itself puts its field before the cause.
    first_cause = first.cause if first.field else _with_its_field(first)
    causes = [first_cause, *map(_with_its_field, others)]
    return InvalidInput("; ".join(causes), field=first.field)


def _with_its_field(fault: _Fault) -> str:
    return f"{fault.field or 'the request'}: {fault.cause}"


def _path(location: Sequence[int | str]) -> str | None:
    steps = [f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_FIELD_NAME]}" for step in location]
    return "".join(steps).lstrip(".") or None


def _cause(kind: type[BaseModel], detail: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in plain words."""
    match detail["type"]:
        case "extra_forbidden" if len(detail["loc"]) == 1:
            return f"unknown field; {_hint_at_fields(kind, _path(detail['loc']) or '')}"
        case "extra_forbidden":
            return "unknown field; remove it"
        case "missing":
            return "this field is required"
        case "model_type":
            return "must be an object with named fields"
        case _:
            return str(detail["msg"]).removeprefix("Value error, ").replace("Input should", "must")


def _hint_at_fields(kind: type[BaseModel], unknown_name: str) -> str:
    close_names = difflib.get_close_matches(unknown_name, kind.model_fields, 1)
    if close_names:
        return f"did you mean {close_names[0]}?"
    return f"the fields are {', '.join(kind.model_fields)}"
