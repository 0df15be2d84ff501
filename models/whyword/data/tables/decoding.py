"""From a file's bytes to its text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet

from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput, TooLarge

_BLOCK_BYTES = 1 << 16
_SAMPLE_BYTES = 2 * _BLOCK_BYTES

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# All of Windows' are listed, because chardet takes a file in a code page that is not listed for one that is.
_CODE_PAGES = ["cp874", "cp932", "gb18030", "cp949", "big5hkscs", *(f"cp{page}" for page in range(1250, 1259))]

# chardet's confidence is low even where it is right. In short tables it was wrong at up to 0.2.
_LEAST_CONFIDENCE = 0.08
_LEAST_CONFIDENCE_IF_SHORT = 0.25
_SHORT_TABLE_LINES = 10

# The error handler `surrogateescape` turns a byte that it cannot decode into this code point plus the byte.
_ESCAPE_BASE = 0xDC00
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def find_encoding(path: Path, named: str | None) -> str:
    """The codec to open a file with: the one that the user `named`, or else what chardet makes of its bytes.

    A doubtful file raises `InvalidInput`. UTF-8 comes back as `utf-8-sig`, which drops a byte-order mark.
    """
    if named is None:
        return _detect(path)
    try:
        "".encode(named)  # Unlike the lookup, it refuses codecs such as base64.
        encoding = codecs.lookup(named).name
    except (LookupError, UnicodeError):
        raise InvalidInput(f"there is no {named!r}; try one such as utf-8 or cp1251", field="encoding") from None
    return "utf-8-sig" if encoding == "utf-8" else encoding


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise whatever goes wrong with a file as an `InvalidInput` that starts with its name."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"{path}: {error.message}", code=error.code) from error
    except MemoryError as error:
        raise TooLarge(f"{path}: it does not fit in memory; save its rows as CSV or JSON Lines") from error
    except UnicodeError as error:
        raise unreadable(f"{path}: {error}; save it as UTF-8, or give --encoding") from error
    except OSError as error:
        raise unreadable(f"cannot read {path}: {error.strerror or error}") from error


def open_text(path: Path, encoding: str) -> TextIO:
    """Open a file so that its line ends stay as they are, and bytes that do not decode stay for `undecoded` to find."""
    return path.open(encoding=encoding, errors="surrogateescape", newline="")


def undecoded(text: str) -> str | None:
    """The fault of a text from `open_text` that holds a byte which did not decode, and otherwise None."""
    if text.isascii():
        return None
    escaped = _ESCAPED_BYTE.search(text)
    if escaped is None:
        return None
    byte = ord(escaped[0]) - _ESCAPE_BASE
    return f"the byte {byte:#x} does not fit the encoding; save as UTF-8, or give --encoding"


def _detect(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(_first_block_beyond_ascii(file))
        # With a byte more than it looks at, chardet knows that the last character may be cut.
        sample = file.read(_SAMPLE_BYTES + 1)
    guess = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_UNICODE + _CODE_PAGES,
        no_match_encoding=None,
        compat_names=False,
    )
    encoding = guess["encoding"]
    # chardet has no answer for a short text with control characters. As UTF-8, a wrong byte fails its own row.
    if not encoding or encoding in ("ascii", "utf-8"):
        return "utf-8-sig"
    if encoding in _CODE_PAGES:
        _require_sure_code_page(sample, guess["confidence"])
    return encoding


def _first_block_beyond_ascii(file: BinaryIO) -> int:
    """Its offset, or 0 if all is ASCII, which says nothing about the encoding."""
    offset = 0
    while block := file.read(_BLOCK_BYTES):
        if not block.isascii():
            return offset
        offset += len(block)
    return 0


def _require_sure_code_page(sample: bytes, confidence: float) -> None:
    lines = sample.splitlines()
    least_confidence = _LEAST_CONFIDENCE_IF_SHORT if len(lines) < _SHORT_TABLE_LINES else _LEAST_CONFIDENCE
    if confidence < least_confidence:
        raise unreadable("it is not UTF-8, and its encoding cannot be told; save it as UTF-8, or give --encoding")
    # One stray byte in UTF-8 makes chardet sure of a code page, which would garble every other line.
    lines_beyond_ascii = [line for line in lines if not line.isascii()]
    utf8_lines = [line for line in lines_beyond_ascii if line.decode(errors="ignore").encode() == line]
    if utf8_lines and 2 * len(utf8_lines) >= len(lines_beyond_ascii):
        raise unreadable("it mixes UTF-8 with another encoding; give --encoding utf-8 to find the rows that do")
