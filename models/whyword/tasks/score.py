"""Agreement with scores that a caller already has."""

import numpy as np

from whyword.errors import InvalidInput
from whyword.evaluation import agreement
from whyword.schema import ScoreReply, ScoreRequest
from whyword.text.rationales import resolve
from whyword.text.words import Span


def score(request: ScoreRequest) -> ScoreReply:
    """What `explain` would have said of this rationale. A word without a score was not read, and is left out."""
    given, count = request.rationale, len(request.scores)
    ties = [entry if isinstance(entry, list) else [entry] for entry in given.rank or []]
    if not all(isinstance(mark, int) for marks in (given.span or [], *ties) for mark in marks):
        raise InvalidInput(
            "there is no text here, so name each word by its index", code="invalid_rationale", field="rationale"
        )
    rationale = resolve(given, ("",), [Span(0, 0, 0)] * count)
    scores = np.array(request.scores, float)
    importance = np.abs(scores) if request.importance == "absolute" else scores
    agreed, warnings = agreement.measure(importance, rationale, rbo_p=request.rbo_p, top_k=request.top_k)
    read = np.flatnonzero(~np.isnan(scores)).tolist()
    chance = agreement.by_chance(len(read), agreement.among(rationale, read), rbo_p=request.rbo_p, top_k=request.top_k)
    return ScoreReply(rationale=rationale, agreement=agreed, chance=chance, warnings=warnings)
