"""What a number in a rationale can count. It stands alone, so that explaining a text imports no reader of tables."""

from typing import Literal

SpanUnit = Literal["word", "whitespace", "character", "utf16", "grapheme"]
