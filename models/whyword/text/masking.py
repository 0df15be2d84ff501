"""What is left of a passage when some of its words are absent."""

from collections.abc import Iterable

from whyword.text.words import Passage, Span


def delete(passage: Passage, absent: Iterable[Span]) -> Passage:
    """Delete the spans, which are in order. The blanks around a gap become one, or none at an end of the text."""
    kept: list[list[str]] = [[] for _ in passage]
    ends = [0] * len(passage)
    for segment, start, end in absent:
        kept[segment].append(passage[segment][ends[segment] : start])
        ends[segment] = end
    return tuple(_join([*pieces, text[end:]]) for pieces, text, end in zip(kept, passage, ends, strict=True))


def _join(pieces: list[str]) -> str:
    if len(pieces) == 1:
        return pieces[0]
    parts = [pieces[0].rstrip()]
    blank = parts[0] != pieces[0]
    started = bool(parts[0])
    for index, piece in enumerate(pieces[1:], start=2):
        core = piece.strip()
        blank = blank or piece[:1].isspace()
        if core:
            parts.append((" " if blank and started else "") + (piece.lstrip() if index == len(pieces) else core))
            blank, started = piece[-1].isspace(), True
    return "".join(parts)
