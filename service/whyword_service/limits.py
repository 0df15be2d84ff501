"""The service's limits on the fields of a request, and on the memory of its work.

The limits go by what a field holds, so they also cover a new verb's request.
"""

from typing import Any, TypeVar

from pydantic import BaseModel

from whyword.errors import Error, TooLarge
from whyword.schema import BatchRequest, ExplainRequest, parse
from whyword.tasks.cost import Cost
from whyword_service.settings import ServiceSettings

RequestType = TypeVar("RequestType", bound=BaseModel)

MB = 2**20

_NAME_FIELDS = ("model", "label")
"""These are looked up, and no model reads them."""
_PER_WORD_FIELDS = ("words", "scores")
"""These have an entry for each word of a text, and a word may be one character."""
_WORD_CHARACTERS_A_TEXT_CHARACTER = 3


def within_limits(request: RequestType, settings: ServiceSettings) -> RequestType:
    """The request, or `TooLarge`. Each item of a batch is replaced by its `ExplainRequest`, or by its own error."""
    if isinstance(request, BatchRequest):
        _limit("items", len(request.items), settings.max_batch_items, "items")
        items = [_checked_item(item, settings) for item in request.items]
        return request.model_copy(update={"items": items})
    for field, value in request:
        if value is None or field in _NAME_FIELDS:
            continue
        if field in _PER_WORD_FIELDS:
            _limit_per_word_list(field, value, settings)
        elif isinstance(value, list):
            _limit_list(field, value, settings)
        else:
            _limit_text(field, value, settings)
    return request


def require_memory(cost: Cost, settings: ServiceSettings) -> None:
    """Refuse work that alone needs more memory than the whole queue may have."""
    if cost.memory > settings.queue_mb * MB:
        raise TooLarge(
            f"the request needs about {cost.memory / MB:,.0f} MB of memory, and the limit is {settings.queue_mb:,}; "
            "send less text, or ask for fewer samples, for unit: sentence, or for method: ig"
        )


def without_frames(error: Error) -> Error:
    """The same error, fit to be kept as a batch's item. Its traceback would keep the memory of the work alive."""
    error.__context__ = None
    return error.with_traceback(None)


def _checked_item(item: Any, settings: ServiceSettings) -> ExplainRequest | Error:
    try:
        return within_limits(parse(ExplainRequest, item), settings)
    except Error as error:
        return without_frames(error)


def _limit_per_word_list(field: str, entries: list[Any], settings: ServiceSettings) -> None:
    _limit(field, len(entries), settings.max_text_chars, "items")
    characters = sum(len(entry) for entry in entries if isinstance(entry, str))
    _limit(field, characters, _WORD_CHARACTERS_A_TEXT_CHARACTER * settings.max_text_chars, "characters")


def _limit_list(field: str, items: list[Any], settings: ServiceSettings) -> None:
    _limit(field, len(items), settings.max_batch_items, "items")
    for index, item in enumerate(items):
        parts = item if isinstance(item, list) else [item]  # A pair is a list of two texts.
        for part in parts:
            _limit_text(f"{field}[{index}]", part, settings)


def _limit_text(field: str, value: Any, settings: ServiceSettings) -> None:
    if isinstance(value, str):
        _limit(field, len(value), settings.max_text_chars, "characters")


def _limit(field: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise TooLarge(f"{size:,} {unit} is over the limit of {most:,}; split it", field=field)
