"""A user's text, made fit to be shown in a line."""

import re

# Control codes can move the cursor or recolour a terminal, and overrides of direction can reorder a line.
# A lone surrogate cannot be encoded, so printing it would raise.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def shortened(text: str, most: int) -> str:
    """At most `most` characters, the last of which is an ellipsis if any were cut."""
    return text if len(text) <= most else text[: most - 1] + "…"


def one_printable_line(text: str) -> str:
    """White space becomes single blanks, and whatever a terminal would obey becomes U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))
