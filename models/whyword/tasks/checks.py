"""What every verb refuses of a text, or warns of."""

from collections.abc import Sequence

from whyword.backends.tokenizer import Encoded
from whyword.errors import TooLarge
from whyword.schema import MOST_CHARACTERS, Notice, quote_some
from whyword.text.blanks import require_not_blank
from whyword.text.words import SpanIndex, split_words


def require_within_limit(text: str, field: str) -> None:
    """Refuse a text that is longer than any model may be given."""
    if len(text) > MOST_CHARACTERS:
        raise TooLarge(f"{len(text):,} characters is over the limit of {MOST_CHARACTERS:,}; split it", field=field)


def require_words(text: str, field: str) -> None:
    """Refuse a text that is too long or blank."""
    require_within_limit(text, field)
    require_not_blank(text, field)


def require_options(options: Sequence[str]) -> None:
    """As `require_words`, for each option of a question."""
    for index, option in enumerate(options):
        require_words(option, f"options[{index}]")


def unknown_words(inputs: Sequence[Encoded]) -> list[Notice]:
    """The warning about characters for which the model has no token, if there are any."""
    words = [word for encoded in inputs if encoded.unknown for word in _words_with_unknown_characters(encoded)]
    if not words:
        return []
    quoted = quote_some(list(dict.fromkeys(words)))
    message = f"the model has no token for some or all of {quoted}, and cannot tell such characters apart"
    return [Notice(code="unknown_words", message=message)]


def _words_with_unknown_characters(encoded: Encoded) -> list[str]:
    """If no word has one, these are the unknown characters themselves."""
    words = split_words(encoded.passage)
    index = SpanIndex(words)
    touched = sorted({word for span in encoded.unknown for word in index.touching(span)})
    spans = [words[word] for word in touched] or encoded.unknown
    return list(dict.fromkeys(span.text(encoded.passage) for span in spans))
