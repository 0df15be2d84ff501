"""The errors of which the model is surest, each with its coloured explanation."""

from typing import NamedTuple

from whyword.evaluation.audit.wording import counted
from whyword.evaluation.debugging.report import ConfidentError
from whyword.views import coloured_text
from whyword.views.coloured_text import ColouredText
from whyword.views.debugging import names
from whyword.views.excerpts import is_long
from whyword.views.strings import shortened

_MOST_CHARACTERS = 1200


class ShownError(NamedTuple):
    """The first three fields are marked as names.py says."""

    place: str
    dispute: str
    note: str
    texts: list[ColouredText]


def shown_error(error: ConfidentError, *, multi_label: bool) -> ShownError:
    """Of a long text, the passages that weighed most."""
    place = names.name(error.place)
    if error.id is not None:
        place += f", id {names.name(str(error.id))}"
    dispute = f"The table says {names.labels(error.gold)}. The model says {names.labels(error.predicted)}"
    notes = []
    if multi_label:
        dispute += f", and gives {names.name(error.label)} {error.probability:.1%}."
        notes.append(f"The colours explain {names.name(error.label)}.")
    else:
        dispute += f", {error.probability:.1%} sure."

    explanation = error.explanation
    if not explanation:
        texts = [ColouredText([], after=shortened(text, _MOST_CHARACTERS)) for text in error.texts]
        return ShownError(place, dispute, "It was not explained.", texts)
    if is_long(explanation.words):
        notes.append(f"The strongest passages of its {counted(len(explanation.words), 'word')}:")
        texts = coloured_text.strongest_passages(explanation.words)
    else:
        word_count = len(explanation.words)
        texts = coloured_text.beginnings(explanation, most_words=word_count, most_characters=_MOST_CHARACTERS)
    return ShownError(place, dispute, " ".join(notes), texts)
