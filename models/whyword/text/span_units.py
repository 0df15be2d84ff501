"""What a number in a rationale can count. docs/rationales.md explains each unit."""

from typing import Literal

SpanUnit = Literal["word", "whitespace", "character", "utf16", "grapheme"]

CHARACTER_UNITS: tuple[SpanUnit, ...] = ("character", "utf16", "grapheme")
"""The ways to count characters, the most usual first."""


def utf16_length(character: str) -> int:
    """How many UTF-16 units one code point takes: two for most emoji, and otherwise one."""
    return 2 if character > "\uffff" else 1
