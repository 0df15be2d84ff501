"""A user's text, made fit to be shown."""

import re

# These can move the cursor or recolour a terminal. Tabs and line breaks are not among them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# An override of direction can reorder a line, and a lone surrogate cannot be encoded.
_UNFIT_FOR_A_LINE = re.compile(r"[\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def shortened(text: str, most: int) -> str:
    """At most `most` characters, the last of which is an ellipsis if any were cut."""
    return text if len(text) <= most else text[: most - 1] + "…"


def printable(text: str) -> str:
    """Whatever a terminal would obey becomes U+FFFD."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def one_printable_line(text: str) -> str:
    """`printable`, with single blanks for white space, and fit to stand beside other text."""
    line = " ".join(text.split())
    return _UNFIT_FOR_A_LINE.sub("\ufffd", printable(line))
