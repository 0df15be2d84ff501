"""A passage as a row of grapheme clusters, for finding in it what a person typed."""

import unicodedata
from dataclasses import dataclass

from whyword.text.words import Passage, Span, clusters, is_blank

_LONGEST_CLUSTER = 256


def spell(text: str) -> list[str]:
    """The visible clusters of a text, composed, so that the two spellings of `å` are equal."""
    return Letters.of((text,)).spelled


@dataclass(frozen=True)
class Letters:
    """The visible clusters of a passage, and where each lies."""

    spelled: list[str]
    spans: list[Span]

    @classmethod
    def of(cls, passage: Passage) -> "Letters":
        spelled, spans = [], []
        for segment, text in enumerate(passage):
            for start, end in clusters(text):
                if not is_blank(cluster := text[start:end]):
                    cluster = cluster.lstrip()  # A combining mark can sit on a blank.
                    spelled.append(_composed(cluster))
                    spans.append(Span(segment, end - len(cluster), end))
        return cls(spelled, spans)

    def span(self, first: int, last: int) -> Span:
        """From one letter to another, both included, but not beyond the text of the first."""
        while self.spans[last].segment != self.spans[first].segment:
            last -= 1
        return self.spans[first]._replace(end=self.spans[last].end)


def canonical(text: str) -> str:
    """A text composed, with single blanks."""
    return " ".join(_composed(text).split())


def _composed(text: str) -> str:
    """NFC. Python sorts a letter's marks in quadratic time, so a heap of them that no script has stays as it is."""
    if len(text) <= _LONGEST_CLUSTER:
        return unicodedata.normalize("NFC", text)
    pieces = [text[start:end] for start, end in clusters(text)]
    return "".join(piece if len(piece) > _LONGEST_CLUSTER else _composed(piece) for piece in pieces)
