"""A passage as a sequence of letters, for finding in it what a person typed.

A letter here is a visible grapheme cluster in composed form (NFC), so that the two spellings of `å` are equal.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whyword.arrays import Ints
from whyword.text.blanks import is_blank
from whyword.text.words import Passage, Span, cluster_texts

# Python composes a cluster in time that is quadratic in its marks. No script has clusters this long.
_LONGEST_COMPOSED_CLUSTER = 256


def spell(text: str) -> list[str]:
    """The letters of a text, without its blanks."""
    visible_parts = _map_distinct(_visible_part, cluster_texts(text))
    return _as_letters(visible_parts)


@dataclass(frozen=True)
class Letters:
    """The letters of a passage, and where each lies."""

    spelled: list[str]
    places: Ints
    """Each letter's segment, start and end, [letters, 3]."""

    @classmethod
    def of(cls, passage: Passage) -> "Letters":
        """The letters of a pair's second text follow those of its first."""
        spelled = []
        places = []
        for segment, text in enumerate(passage):
            clusters = cluster_texts(text)
            visible_parts = _map_distinct(_visible_part, clusters)
            ends = _lengths(clusters).cumsum()
            starts = ends - _lengths(visible_parts)
            cluster_places = np.column_stack([np.full_like(ends, segment), starts, ends])
            places.append(cluster_places[starts < ends])
            spelled += _as_letters(visible_parts)
        return cls(spelled, np.concatenate(places))

    def span(self, first: int, last: int) -> Span:
        """From one letter to another, both included, but not beyond the text of the first."""
        segment, start, _ = self.places[first].tolist()
        last_segment, _, end = self.places[last].tolist()
        while last_segment != segment:
            last -= 1
            last_segment, _, end = self.places[last].tolist()
        return Span(segment, start, end)


def canonical(text: str) -> str:
    """The form in which two spellings of a text are compared: composed (NFC), trimmed, and with single blanks."""
    return " ".join(_composed(text).split())


def _visible_part(cluster: str) -> str:
    """Empty for a blank. A combining mark can sit on a blank, and is then a letter by itself."""
    return "" if is_blank(cluster) else cluster.lstrip()


def _as_letters(visible_parts: list[str]) -> list[str]:
    return _map_distinct(_composed_cluster, [part for part in visible_parts if part])


def _composed(text: str) -> str:
    if len(text) <= _LONGEST_COMPOSED_CLUSTER:
        return unicodedata.normalize("NFC", text)
    return "".join(_map_distinct(_composed_cluster, cluster_texts(text)))


def _composed_cluster(cluster: str) -> str:
    if len(cluster) > _LONGEST_COMPOSED_CLUSTER:
        return cluster
    return unicodedata.normalize("NFC", cluster)


def _map_distinct(convert: Callable[[str], str], clusters: list[str]) -> list[str]:
    """Even a long text has few distinct clusters, so each is converted once."""
    converted = {cluster: convert(cluster) for cluster in set(clusters)}
    return [converted[cluster] for cluster in clusters]


def _lengths(texts: list[str]) -> Ints:
    return np.fromiter(map(len, texts), np.int64, len(texts))
