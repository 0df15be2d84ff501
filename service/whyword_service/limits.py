"""The service's limits on the fields of a request, and on the memory of its work."""

from collections.abc import Sequence

from pydantic import BaseModel

from whyword.errors import TooLarge
from whyword.schema import BatchRequest, ChooseRequest, ExplainRequest, PredictRequest, ProbeRequest, ScoreRequest
from whyword.tasks.cost import Cost
from whyword_service.settings import ServiceSettings

MB = 2**20


def require_within_limits(request: BaseModel, settings: ServiceSettings) -> None:
    most_characters = settings.max_text_chars

    def limit_texts(field: str, texts: Sequence[str]) -> None:
        _limit(field, len(texts), settings.max_batch_items, "items")
        for index, text in enumerate(texts):
            _limit(f"{field}[{index}]", len(text), most_characters, "characters")

    match request:
        case ExplainRequest():
            _limit("text", len(request.text), most_characters, "characters")
            _limit("text_pair", len(request.text_pair or ""), most_characters, "characters")
            _limit("words", len(request.words or []), most_characters, "items")
            _limit("words", sum(map(len, request.words or [])), 3 * most_characters, "characters")
            limit_texts("options", request.options or [])
        case PredictRequest():
            limit_texts("texts", [item if isinstance(item, str) else max(item, key=len) for item in request.texts])
        case ChooseRequest():
            _limit("question", len(request.question), most_characters, "characters")
            limit_texts("options", request.options)
        case ProbeRequest():
            limit_texts("statements", request.statements)
        case BatchRequest():
            _limit("items", len(request.items), settings.max_batch_items, "items")
        case ScoreRequest():
            _limit("scores", len(request.scores), most_characters, "items")


def require_memory(cost: Cost, settings: ServiceSettings) -> None:
    if cost.memory > settings.queue_mb * MB:
        raise TooLarge(
            f"the request needs about {cost.memory / MB:,.0f} MB of memory, and the limit is {settings.queue_mb:,}; "
            "send less text, or ask for fewer samples, for unit: sentence, or for method: ig"
        )


def _limit(field: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise TooLarge(f"{size:,} {unit} is over the limit of {most:,}; split it", field=field)
