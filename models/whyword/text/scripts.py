"""The script of a text, which stands in for its language where a table names none."""

import unicodedata
from collections import Counter
from itertools import islice

from whyword.text.words import Passage

_LETTERS_READ = 40
_USUAL_NAMES = {"CJK": "Han", "HIRAGANA": "Kana", "KATAKANA": "Kana"}


def script_of(passage: Passage) -> str | None:
    """That of most of its first letters, as their names in Unicode have it. None if it has no letter."""
    letters = islice(filter(str.isalpha, "".join(passage)), _LETTERS_READ)
    names = Counter(unicodedata.name(letter, "OTHER").split()[0] for letter in letters)
    if not names:
        return None
    ((name, _),) = names.most_common(1)
    return _USUAL_NAMES.get(name, name.title())
