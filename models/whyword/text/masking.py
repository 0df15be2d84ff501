"""What is left of a passage when some of its words are absent.

The blanks around a gap become one, or none at an end of the text. All other blanks stay as they are.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from whyword.arrays import Ints, Masks
from whyword.text.words import Passage, Span

# The forms that a part can take in a masked text, in the order of `_MaskableText._forms`.
_ABSENT, _BARE, _AFTER_A_SPACE, _AFTER_ITS_OWN_BLANKS = range(4)


class MaskablePassage:
    """A passage with the spans that can be deleted from it, which are in order and do not overlap."""

    def __init__(self, passage: Passage, spans: Sequence[Span]) -> None:
        self._texts = [_MaskableText(text, segment, spans) for segment, text in enumerate(passage)]

    def masked(self, masks: Masks) -> list[Passage]:
        """A passage for each of the masks, bool[masks, spans], which say what is present."""
        masked_by_segment = [text.masked(masks) for text in self._texts]
        return list(zip(*masked_by_segment, strict=True))


def delete(passage: Passage, absent: Iterable[Span]) -> Passage:
    """The passage without these spans, which are in order and do not overlap."""
    spans = list(absent)
    none_present = np.zeros((1, len(spans)), bool)
    return MaskablePassage(passage, spans).masked(none_present)[0]


class _MaskableText:
    """A text as parts with only blanks between them: its spans, and the rest of the text, which always stays.

    Every form of every part is made once, so that masking only has to choose forms and join them.
    """

    def __init__(self, text: str, segment: int, spans: Sequence[Span]) -> None:
        self._text = text
        self._maskable_parts: list[int] = []
        self._mask_columns: list[int] = []
        """For each of the maskable parts, the column of a mask that says whether it is present."""

        forms: list[tuple[str, str, str, str]] = []
        follows_blanks = []
        position = 0
        for start, end, mask_column in _stretches(text, segment, spans):
            part = text[start:end].strip()
            if not part:
                continue
            if mask_column is not None:
                self._maskable_parts.append(len(forms))
                self._mask_columns.append(mask_column)
            blanks = text[position : text.index(part, start)]
            forms.append(("", part, f" {part}", blanks + part))
            follows_blanks.append(bool(blanks))
            position += len(blanks) + len(part)
        # The end of the text is a last, empty part. It keeps its blanks only if the part before it stays.
        forms.append(("", "", "", text[position:]))
        follows_blanks.append(False)

        self._forms = np.array(forms, object)
        """str[parts, forms]."""
        self._blanks_so_far = np.cumsum(follows_blanks)
        """For each part, how many of the parts up to and including it follow blanks."""

    def masked(self, masks: Masks) -> list[str]:
        if not self._maskable_parts:
            return [self._text] * len(masks)
        parts = np.arange(len(self._forms))
        present = np.ones((len(masks), len(parts)), bool)
        present[:, self._maskable_parts] = masks[:, self._mask_columns]

        previous = _previous_present(present)
        gap_has_blanks = (previous >= 0) & (self._blanks_so_far > self._blanks_so_far[previous])
        form = np.where(gap_has_blanks, _AFTER_A_SPACE, _BARE)
        form[previous == parts - 1] = _AFTER_ITS_OWN_BLANKS
        form[~present] = _ABSENT
        return list(map("".join, self._forms[parts, form].tolist()))


def _previous_present(present: Masks) -> Ints:
    """For each mask and part, [masks, parts], the last part before it that is present, or -1."""
    previous = np.full(present.shape, -1)
    present_parts = np.where(present, np.arange(present.shape[1]), -1)
    np.maximum.accumulate(present_parts[:, :-1], axis=1, out=previous[:, 1:])
    return previous


def _stretches(text: str, segment: int, spans: Sequence[Span]) -> Iterator[tuple[int, int, int | None]]:
    """Cut a text at the edges of its spans. Yield each stretch's start, its end, and its index if it is a span."""
    position = 0
    for index, span in enumerate(spans):
        if span.segment == segment:
            yield position, span.start, None
            yield span.start, span.end, index
            position = span.end
    yield position, len(text), None
