"""From a file's bytes to its text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from whyword.data.tables.columns import unreadable
from whyword.errors import InvalidInput, TooLarge

_SAMPLE = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# chardet takes a file in a code page that is not listed for one that is.
_WINDOWS = ["cp874", "cp932", "gb18030", "cp949", "big5hkscs", *(f"cp{page}" for page in range(1250, 1259))]
# chardet's confidence is low even where it is right. In short tables it was wrong at up to 0.2.
_LEAST_CONFIDENCE, _LEAST_CONFIDENCE_IF_SHORT, _SHORT_LINES = 0.08, 0.25, 10


def find_encoding(path: Path, given: str | None) -> str:
    """`given`, or else what chardet makes of the first part of the file that is not ASCII."""
    if given is not None:
        try:
            "".encode(given)
            return codecs.lookup(given).name.replace("utf-8-sig", "utf-8").replace("utf-8", "utf-8-sig")
        except (LookupError, UnicodeError):
            raise InvalidInput(f"--encoding: there is no {given!r}; try one such as utf-8 or cp1251") from None
    sample = _sample(path)
    guess = chardet.detect(
        sample, max_bytes=2 * _SAMPLE, include_encodings=_UNICODE + _WINDOWS, no_match_encoding=None, compat_names=False
    )
    # chardet has no answer for a short text with control characters. As UTF-8, a wrong byte fails its own row.
    encoding = guess["encoding"] or "utf-8"
    least = _LEAST_CONFIDENCE_IF_SHORT if len(sample.splitlines()) < _SHORT_LINES else _LEAST_CONFIDENCE
    if encoding in _WINDOWS and guess["confidence"] < least:
        raise unreadable("it is not UTF-8, and its encoding cannot be told; save it as UTF-8, or give --encoding")
    if encoding in _WINDOWS and _is_mostly_utf8(sample):
        raise unreadable("it mixes UTF-8 with another encoding; give --encoding utf-8 to find the rows that do")
    return "utf-8-sig" if encoding in ("ascii", "utf-8") else encoding


def _sample(path: Path) -> bytes:
    """A byte more than is looked at, so that chardet knows that a character may be cut at the end."""
    with path.open("rb") as file:
        blocks = enumerate(iter(lambda: file.read(_SAMPLE), b""))
        file.seek(_SAMPLE * next((number for number, block in blocks if not block.isascii()), 0))
        return file.read(2 * _SAMPLE + 1)


def _is_mostly_utf8(sample: bytes) -> bool:
    """One stray byte makes chardet sure of a code page, which would garble every other line."""
    lines = [line for line in sample.splitlines() if not line.isascii()]
    whole = [line for line in lines if line.decode(errors="ignore").encode() == line]
    return 2 * len(whole) >= len(lines) > 0


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise whatever goes wrong with a file under its name."""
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
    """Line ends stay as they are, and bytes that cannot be decoded stay for `undecoded` to find."""
    return path.open(encoding=encoding, errors="surrogateescape", newline="")


def undecoded(text: str) -> str | None:
    """The fault of a text from `open_text`, if it has one."""
    if not text.isascii() and (found := _UNDECODED.search(text)):
        return f"the byte {ord(found[0]) - 0xDC00:#x} does not fit the encoding; save as UTF-8, or give --encoding"
    return None
