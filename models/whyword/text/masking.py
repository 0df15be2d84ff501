"""What is left of a passage when some of its words are absent.

The blanks around a gap become one, or none at an end of the text. All other blanks stay as they are.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from whyword.arrays import Masks
from whyword.text.words import Passage, Span

# The forms in which a part of a text can stand in a masked text.
_ABSENT, _BARE, _AFTER_A_SPACE, _AFTER_ITS_OWN_BLANKS = range(4)


class MaskablePassage:
    """A passage with the spans that can be deleted from it, which are in order and do not overlap."""

    def __init__(self, passage: Passage, spans: Sequence[Span]) -> None:
        self._texts = [_MaskableText(text, segment, spans) for segment, text in enumerate(passage)]

    def masked(self, masks: Masks) -> list[Passage]:
        """A passage for each of the masks, bool[masks, spans], which say what is present."""
        return list(zip(*(text.masked(masks) for text in self._texts), strict=True))


def delete(passage: Passage, absent: Iterable[Span]) -> Passage:
    """One passage without these spans, which are in order."""
    spans = list(absent)
    return MaskablePassage(passage, spans).masked(np.zeros((1, len(spans)), bool))[0]


class _MaskableText:
    """A text as parts with only blanks between them: its spans, and whatever stands between those and always stays."""

    def __init__(self, text: str, segment: int, spans: Sequence[Span]) -> None:
        self._text = text
        own_spans = [index for index, span in enumerate(spans) if span.segment == segment]
        edges = [0, *(edge for index in own_spans for edge in spans[index][1:]), len(text)]

        forms: list[tuple[str, str, str, str]] = []
        follows_blanks, read = [], 0
        self._span_parts: list[int] = []
        self._span_columns: list[int] = []
        for place, (start, end) in enumerate(pairwise(edges)):
            if not (part := text[start:end].strip()):
                continue
            if place % 2:  # Spans and what stands between them take turns.
                self._span_parts.append(len(forms))
                self._span_columns.append(own_spans[place // 2])
            blanks = text[read : text.index(part, start)]
            forms.append(("", part, f" {part}", blanks + part))
            follows_blanks.append(bool(blanks))
            read += len(blanks) + len(part)
        # The end of the text is a last part. It keeps its blanks only if the part before it stays.
        forms.append(("", "", "", text[read:]))
        self._forms = np.array(forms, object)
        self._blanks_so_far = np.cumsum([*follows_blanks, False])

    def masked(self, masks: Masks) -> list[str]:
        if not self._span_parts:
            return [self._text] * len(masks)
        parts = np.arange(len(self._forms))
        present = np.ones((len(masks), len(parts)), bool)
        present[:, self._span_parts] = masks[:, self._span_columns]

        # For each part, the last one before it that is present, or -1.
        previous = np.full(present.shape, -1)
        np.maximum.accumulate(np.where(present, parts, -1)[:, :-1], axis=1, out=previous[:, 1:])
        gap_has_blanks = (previous >= 0) & (self._blanks_so_far > self._blanks_so_far[previous])
        form = np.where(gap_has_blanks, _AFTER_A_SPACE, _BARE)
        form[previous == parts - 1] = _AFTER_ITS_OWN_BLANKS
        form[~present] = _ABSENT
        return list(map("".join, self._forms[parts, form].tolist()))
