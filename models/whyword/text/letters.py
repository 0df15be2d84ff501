"""A passage as a row of grapheme clusters, for finding in it what a person typed."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Ints
from whyword.text.words import Passage, Span, cluster_texts, is_blank

_LONGEST_CLUSTER = 256


def spell(text: str) -> list[str]:
    """The visible clusters of a text, composed, so that the two spellings of `å` are equal."""
    return _spelled(_map_distinct(_visible_part, cluster_texts(text)))


@dataclass(frozen=True)
class Letters:
    """The visible clusters of a passage, and where each lies."""

    spelled: list[str]
    places: Ints
    """Each letter's segment, start and end, [letters, 3]."""

    @classmethod
    def of(cls, passage: Passage) -> "Letters":
        spelled, places = [], []
        for segment, text in enumerate(passage):
            clusters = cluster_texts(text)
            visible_parts = _map_distinct(_visible_part, clusters)
            ends = _lengths(clusters).cumsum()
            starts = ends - _lengths(visible_parts)
            spelled += _spelled(visible_parts)
            places.append(np.column_stack([np.full_like(ends, segment), starts, ends])[starts < ends])
        return cls(spelled, np.concatenate(places))

    def span(self, first: int, last: int) -> Span:
        """From one letter to another, both included, but not beyond the text of the first."""
        segment, start, _ = self.places[first].tolist()
        while self.places[last, 0] != segment:
            last -= 1
        return Span(segment, start, int(self.places[last, 2]))


def canonical(text: str) -> str:
    """A text composed, with single blanks."""
    return " ".join(_composed(text).split())


def _visible_part(cluster: str) -> str:
    """Empty for a blank. A combining mark can sit on a blank, and is then a letter by itself."""
    return "" if is_blank(cluster) else cluster.lstrip()


def _spelled(visible_parts: list[str]) -> list[str]:
    return _map_distinct(_composed_cluster, list(filter(None, visible_parts)))


def _composed(text: str) -> str:
    """NFC."""
    if len(text) <= _LONGEST_CLUSTER:
        return unicodedata.normalize("NFC", text)
    return "".join(_map_distinct(_composed_cluster, cluster_texts(text)))


def _composed_cluster(cluster: str) -> str:
    """Python sorts a letter's marks in quadratic time, so a heap of them that no script has stays as it is."""
    return cluster if len(cluster) > _LONGEST_CLUSTER else unicodedata.normalize("NFC", cluster)


def _map_distinct(convert: Callable[[str], str], clusters: list[str]) -> list[str]:
    """Even a long text has few distinct clusters, so each is converted once."""
    converted = {cluster: convert(cluster) for cluster in set(clusters)}
    return [converted[cluster] for cluster in clusters]


def _lengths(texts: list[str]) -> Ints:
    return np.fromiter(map(len, texts), np.int64, len(texts))
