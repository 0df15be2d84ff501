"""Agreement with scores that a caller already has."""

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation import agreement
from whyword.schema import Rationale, ScoreReply, ScoreRequest
from whyword.text.rationales import resolve
from whyword.text.words import Span


def score(request: ScoreRequest) -> ScoreReply:
    """What `explain` would have said of this rationale. A word without a score was not read, and is left out."""
    if not _has_only_indices(request.rationale):
        cause = "there is no text here, so name each word by its index"
        raise InvalidInput(cause, code="invalid_rationale", field="rationale")
    words_without_text = [Span(0, 0, 0)] * len(request.scores)
    rationale = resolve(request.rationale, ("",), words_without_text)

    scores = np.array(request.scores, float)
    importance = np.abs(scores) if request.importance == "absolute" else scores
    agreed, warnings = agreement.measure(importance, rationale, rbo_p=request.rbo_p, top_k=request.top_k)

    read_words = np.flatnonzero(~np.isnan(scores)).tolist()
    read_rationale = agreement.among(rationale, read_words)
    chance = agreement.by_chance(len(read_words), read_rationale, rbo_p=request.rbo_p, top_k=request.top_k)
    return ScoreReply(rationale=rationale, agreement=agreed, chance=chance, warnings=warnings)


def _has_only_indices(rationale: Rationale) -> bool:
    marks = list(rationale.span or [])
    for entry in rationale.rank or []:
        marks += entry if isinstance(entry, list) else [entry]
    return all(isinstance(mark, int) for mark in marks)
