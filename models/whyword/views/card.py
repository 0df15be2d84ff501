"""An explanation as HTML without scripts. The web page builds the same elements for the same stylesheet."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from whyword.data.overwriting import EXPLANATION_PAGE
from whyword.views import coloured_text
from whyword.views.deletions import Part, deleted_count, struck_texts
from whyword.views.document import render, render_page, stylesheet
from whyword.views.excerpts import is_long
from whyword.views.plain import labels_not_chosen, score_meaning
from whyword.views.thresholds import shown_thresholds
from whyword.views.values import colour_keys, shown_values

if TYPE_CHECKING:
    from whyword.schema import Explanation, Word

_MOST_BARS = 8
_MOST_OTHER_LABELS = 3
_QUOTATION = re.compile(r"(?<= )('[^']+')")


class _Stretch(NamedTuple):
    """A part of a bar's track, in fractions of its width."""

    start: float
    end: float


class _Bar(NamedTuple):
    word: Word
    score: _Stretch
    axis: _Stretch
    whisker: _Stretch | None


class _Warning(NamedTuple):
    code: str
    parts: list[str]
    """Its message, in which every second part quotes the user's words."""


class _Counterfactual(NamedTuple):
    deleted_count: str
    texts: list[list[Part]]
    chosen_labels: list[str]
    probabilities: dict[str, float]


def notebook_card(explanation: Explanation) -> str:
    """A fragment that brings its own styles."""
    return render("notebook.html", css=stylesheet(), **_card_values(explanation))


def save_card(explanation: Explanation, path: Path) -> None:
    """Write it as a page that needs no other file."""
    page = render_page("explanation.html", **_card_values(explanation))
    EXPLANATION_PAGE.write(path, page)


def _card_values(explanation: Explanation) -> dict[str, object]:
    """What `templates/card.html` needs."""
    probabilities = explanation.prediction.probabilities
    chosen_labels = explanation.prediction.chosen_labels()
    other_labels = labels_not_chosen(chosen_labels, probabilities)[:_MOST_OTHER_LABELS]
    texts = coloured_text.whole_texts(explanation)
    return {
        "explanation": explanation,
        "chosen_labels": chosen_labels,
        "other_labels": other_labels,
        "thresholds": shown_thresholds(explanation.prediction, [*chosen_labels, *other_labels]),
        "shown_values": shown_values(explanation.prediction) if explanation.prediction.values else [],
        "colour_keys": colour_keys(explanation),
        "passages": coloured_text.strongest_passages(explanation.words) if is_long(explanation.words) else [],
        "texts": texts,
        "legend": coloured_text.legend_of(texts),
        "warnings": [_Warning(warning.code, _QUOTATION.split(warning.message)) for warning in explanation.warnings],
        "bars": _bars(explanation.strongest_words(_MOST_BARS)),
        "score_meaning": score_meaning(explanation),
        "counterfactual": _counterfactual(explanation),
    }


def _counterfactual(explanation: Explanation) -> _Counterfactual | None:
    counterfactual = explanation.counterfactual
    if counterfactual is None:
        return None
    return _Counterfactual(
        deleted_count(explanation, counterfactual),
        struck_texts(explanation, counterfactual),
        counterfactual.prediction.chosen_labels(),
        counterfactual.prediction.probabilities,
    )


def _bars(words: list[Word]) -> list[_Bar]:
    """All share one scale, which holds zero and every whisker."""
    scores = [word.score or 0 for word in words]
    errors = [word.error or 0 for word in words]
    ends = [0.0]
    for score, error in zip(scores, errors, strict=True):
        ends += [score - error, score + error]
    lowest = min(ends)
    width = (max(ends) - lowest) or 1

    def between(one: float, other: float) -> _Stretch:
        return _Stretch((min(one, other) - lowest) / width, (max(one, other) - lowest) / width)

    bars = []
    for word, score, error in zip(words, scores, errors, strict=True):
        whisker = between(score - error, score + error) if error else None
        bars.append(_Bar(word, score=between(0, score), axis=between(0, 0), whisker=whisker))
    return bars
