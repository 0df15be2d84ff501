"""Opening a corpus's files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from whyword.data.tables import Layout, TableRow
from whyword.data.tables.columns import Columns
from whyword.data.tables.decoding import find_encoding, open_text, reading
from whyword.data.tables.json_rows import JsonReader

BINARY_TABLE_SUFFIXES = (".xlsx", ".parquet")

_LANGUAGE_CODE = re.compile("[a-z]{2}|jap")  # X-CSR calls Japanese jap.
_LANGUAGE_OF_COUNTRY = {"dk": "da"}
_FIRST_KEY_OF_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_FIRST_KEY_WITHIN = 1024


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file in any encoding. What goes wrong while it is open is raised under its name."""
    with reading(path), open_text(path, find_encoding(path, encoding)) as file:
        yield file


def records(path: Path, encoding: str | None = None) -> Iterator[TableRow]:
    """The objects of JSON Lines or of a JSON list, with their keys as they are and without those that are null."""
    with opened(path, encoding) as file:
        yield from records_in(file, lines_expected=path.suffix.lower() != ".json")


def records_in(file: TextIO, *, lines_expected: bool = True) -> Iterator[TableRow]:
    """As `records`, for a file that is already open."""
    no_fields = Columns((), Layout())
    return JsonReader(no_fields, lines_expected=lines_expected, unwrap=False).rows(file)


def is_json(path: Path, encoding: str | None = None) -> bool:
    """Whether a file starts as a JSON object or a list of them does."""
    with opened(path, encoding) as file:
        return _FIRST_KEY_OF_JSON.match(file.read(_FIRST_KEY_WITHIN)) is not None


def language_of(path: Path) -> str | None:
    """The language that a file's name or its folder's gives: da.tsv, test.da.jsonl, Corpus_DK.xlsx or da/dev.jsonl."""
    for name in (path.stem, path.absolute().parent.name):
        last_part = re.split("[._-]", name.lower())[-1]
        if _LANGUAGE_CODE.fullmatch(last_part):
            return _LANGUAGE_OF_COUNTRY.get(last_part, last_part)
    return None
