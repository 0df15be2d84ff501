"""Texts with nothing to see. The client refuses them too, so this needs only the standard library."""

import unicodedata

from whyword.errors import InvalidInput

_INVISIBLE_CATEGORIES = ("Cc", "Cf")


def is_blank(text: str) -> bool:
    """Whether a text has only white space, control and format characters."""
    return all(character.isspace() or unicodedata.category(character) in _INVISIBLE_CATEGORIES for character in text)


def require_not_blank(item: str | list[str], field: str) -> None:
    """Refuse a blank text, or a pair with a blank side."""
    if isinstance(item, list):
        for side, text in enumerate(item):
            require_not_blank(text, f"{field}[{side}]")
    elif is_blank(item):
        raise InvalidInput("the text is blank; give at least one word", code="blank_text", field=field)
