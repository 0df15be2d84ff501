"""From a file's bytes to its text."""

import codecs
import functools
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from whyword.errors import InvalidInput
from whyword.text.tables.columns import unreadable

log = logging.getLogger("whyword")

_SAMPLE = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")
# Other legacy encodings cannot be told apart in a short file, and a wrong guess would change words silently.
_GUESSES = ["cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def find_encoding(path: Path, given: str | None) -> str:
    """`given`, or UTF-8, UTF-16, UTF-32 or Windows-1252 as the first bytes beyond ASCII have it."""
    if given is not None:
        try:
            "".encode(given)
            return codecs.lookup(given).name.replace("utf-8-sig", "utf-8").replace("utf-8", "utf-8-sig")
        except (LookupError, UnicodeError):
            raise InvalidInput(f"--encoding: there is no {given!r}; try one such as utf-8 or cp1251") from None
    with path.open("rb") as file:
        sample = head = file.read(_SAMPLE)
        wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or head.count(0) > len(head) / 5
        while sample and not wide and sample.isascii():
            sample = file.read(_SAMPLE)
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    broken = len(_UNDECODED.findall(text))
    # A few broken bytes among good UTF-8 spoil only their own rows.
    if not wide and 2 * broken <= sum(not character.isascii() for character in text):
        return "utf-8-sig"

    from charset_normalizer import from_bytes

    guess = from_bytes(sample, cp_isolation=_GUESSES[1:] if wide else _GUESSES[:1], threshold=1 if wide else 0.3).best()
    if guess is None:
        raise unreadable("it is not UTF-8, UTF-16 or Windows-1252; save it as UTF-8, or give --encoding")
    if not wide:
        _mention_guess(path)
    return guess.encoding


@functools.lru_cache(maxsize=64)
def _mention_guess(path: Path) -> None:
    """Once, however often the file is opened."""
    log.warning("%s is not UTF-8, so it is read as Windows-1252. If that is wrong, give --encoding", path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Raise whatever goes wrong with a file under its name."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error.message}", code=error.code) from error
    except UnicodeError as error:
        raise unreadable(f"{path}: {error}; save it as UTF-8, or give --encoding") from error
    except OSError as error:
        raise unreadable(f"cannot read {path}: {error.strerror or error}") from error


def open_text(path: Path, encoding: str) -> TextIO:
    """Line ends stay as they are, and bytes that cannot be decoded stay for `undecoded` to find."""
    return path.open(encoding=encoding, errors="surrogateescape", newline="")


def undecoded(text: str) -> str | None:
    """The fault of a text from `open_text`, if it has one."""
    if found := _UNDECODED.search(text):
        return f"the byte {ord(found[0]) - 0xDC00:#x} does not fit the file's encoding; save the file as UTF-8"
    return None
