"""What the readers of other people's formats share: JSON records, a file's language, and parallel subsets."""

import hashlib
import heapq
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from whyword.data.tables import Layout, TableRow
from whyword.data.tables.columns import Columns
from whyword.data.tables.decoding import find_encoding, open_text, reading
from whyword.data.tables.json_rows import JsonReader
from whyword.errors import InvalidInput

_CODE = re.compile("[a-z]{2}|jap")
_COUNTRIES = {"dk": "da"}


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """A text file, whose faults are raised under its name."""
    with reading(path), open_text(path, find_encoding(path, encoding)) as file:
        yield file


def records_in(file: TextIO, *, lines_expected: bool = True) -> Iterator[TableRow]:
    """The objects of JSON Lines or of a JSON list, with their keys as they are and without those that are null."""
    reader = JsonReader(Columns((), Layout()), lines_expected=lines_expected, unwrap=False)
    return reader.rows(file)


def records(path: Path, encoding: str | None = None) -> Iterator[TableRow]:
    with opened(path, encoding) as file:
        yield from records_in(file, lines_expected=path.suffix.lower() != ".json")


def is_json(path: Path, encoding: str | None = None) -> bool:
    with opened(path, encoding) as file:
        return re.match(r'\s*(\[\s*)?\{\s*"', file.read(1024)) is not None


def language_of(path: Path) -> str | None:
    """The language that a file's name or its folder's gives: da.tsv, test.da.jsonl, Corpus_DK.xlsx or da/dev.jsonl."""
    for name in (path.stem, path.absolute().parent.name):
        if _CODE.fullmatch(code := re.split("[._-]", name.lower())[-1]):
            return _COUNTRIES.get(code, code)
    return None


def subset(ids: Iterable[Hashable], count: int) -> set[str]:
    """The `count` ids whose digests come first, as texts.

    That is a random sample which is the same in every language and file order, and holds every smaller one.
    """
    if count < 1:
        raise InvalidInput(f"must be 1 or more, not {count}", field="subset")
    return set(heapq.nsmallest(count, set(map(str, ids)), key=lambda name: hashlib.sha256(name.encode()).digest()))


@contextmanager
def shaped_like(kind: str) -> Iterator[None]:
    """Turn a record of the wrong shape into a message."""
    try:
        yield
    except InvalidInput:
        raise
    except KeyError as error:
        raise InvalidInput(f"{kind} needs the key {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InvalidInput(f"it is not shaped as {kind} is ({error})") from None
