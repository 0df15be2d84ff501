"""The annotations of ERASER (DeYoung et al. 2020), whose documents lie beside them in docs/ or docs.jsonl."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from whyword.data.corpora import files
from whyword.data.corpora.conversion import ForeignRecord, RowFields, convert_row
from whyword.data.tables import TableRow
from whyword.data.tables.columns import unreadable
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import Oversize, too_long, within_limits
from whyword.errors import InvalidInput
from whyword.schema import MOST_CHARACTERS, quote_some

_OPTION_SEPARATOR = " [sep] "
_OPTION_LETTERS = "ABCDEFGH"
_TEXT_FIELDS = ("text", "text_pair")


class Eraser:
    """The rows of one split, such as val.jsonl.

    Two documents are a pair. So are a document and its query, unless all rows have the same query.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path = path
        self._encoding = encoding
        self._documents = _find_documents(path, encoding)
        queries = {str(row.fields.get("query")) for row in files.records(path, encoding) if row.fields}
        self._queries_differ = len(queries) > 1

    def __iter__(self) -> Iterator[TableRow]:
        for row in files.records(self._path, self._encoding):
            yield convert_row(row, "an ERASER annotation", self._fill)

    def _fill(self, annotation: ForeignRecord, fields: RowFields) -> None:
        fields["id"] = annotation["annotation_id"]
        fields["gold"] = annotation.get("classification")
        evidences = list(chain.from_iterable(annotation["evidences"]))
        documents = {name: self._documents.read(name) for name in _document_names(annotation, evidences)}
        for field, document in zip(_TEXT_FIELDS, documents.values(), strict=False):
            fields[field] = document.text
        fields["words"] = [token for document in documents.values() for token in document.tokens]
        if len(documents) == 1:
            self._fill_from_query(annotation.get("query") or "", fields)
        fields["span"] = _marked_tokens(evidences, documents)

    def _fill_from_query(self, query: str, fields: RowFields) -> None:
        if _OPTION_SEPARATOR in query:  # As in CoS-E, whose class is the letter of an option.
            options = query.split(_OPTION_SEPARATOR)
            option_by_letter = dict(zip(_OPTION_LETTERS, options, strict=False))
            fields["options"] = options
            fields["gold"] = option_by_letter.get(fields["gold"], fields["gold"])
        elif self._queries_differ and query.strip():
            fields["text_pair"] = query


@dataclass(frozen=True)
class _Document:
    """Split as ERASER's loader does, since the offsets of an evidence count those tokens."""

    tokens_by_line: list[list[str]]

    @cached_property
    def tokens(self) -> list[str]:
        return list(chain.from_iterable(self.tokens_by_line))

    @property
    def text(self) -> str:
        return "\n".join(" ".join(tokens) for tokens in self.tokens_by_line).strip()


class _DocumentListing:
    """docs.jsonl, in which the loader keeps empty tokens."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._content_by_name: dict[str, str | None] = {}
        """None for a document that is too long."""
        for row in map(within_limits, files.records(path, encoding)):
            name = str(row.fields.get("docid"))
            if isinstance(row.fault, Oversize):
                self._content_by_name[name] = None
            elif row.fault or not {"docid", "document"} <= row.fields.keys():
                raise unreadable(f"{path}, {row.place}: {row.fault or 'it needs docid and document'}")
            else:
                self._content_by_name[name] = row.fields["document"]

    def read(self, name: str) -> _Document:
        if name not in self._content_by_name:
            raise InvalidInput(f"docs.jsonl has no document {quote_some([name])}, or its line is too long")
        content = self._content_by_name[name]
        if content is None:
            raise too_long(name)
        return _Document([line.strip().split(" ") for line in content.split("\n")])


@dataclass(frozen=True)
class _DocumentFolder:
    """docs/, in which the loader drops empty lines and tokens."""

    folder: Path
    encoding: str | None

    def read(self, name: str) -> _Document:
        is_plain_name = Path(name).name == name  # A name such as ../secret must not lead out of the folder.
        if not is_plain_name or not (self.folder / name).is_file():
            raise InvalidInput(f"docs/ has no file {quote_some([name])}")
        with files.opened(self.folder / name, self.encoding) as file:
            content = file.read(MOST_CHARACTERS + 1)
        if len(content) > MOST_CHARACTERS:
            raise too_long(f"docs/{name}")
        if fault := undecoded(content):
            raise InvalidInput(f"docs/{name}: {fault}")
        lines = [line.strip() for line in re.split(r"[\r\n]", content) if line.strip()]
        return _Document([list(filter(None, line.split(" "))) for line in lines])


def _find_documents(path: Path, encoding: str | None) -> _DocumentListing | _DocumentFolder:
    listing = path.with_name("docs.jsonl")
    if listing.is_file():
        return _DocumentListing(listing, encoding)
    folder = path.with_name("docs")
    if folder.is_dir():
        return _DocumentFolder(folder, encoding)
    raise unreadable(f"{path}: ERASER's texts lie beside it in docs/ or docs.jsonl, and neither is there")


def _document_names(annotation: ForeignRecord, evidences: Sequence[Any]) -> list[str]:
    """One or two, in the order in which a model reads them."""
    names = annotation.get("docids")
    if not names:
        names = sorted({evidence["docid"] for evidence in evidences})
    if not names:
        names = [annotation["annotation_id"]]
    if len(names) > len(_TEXT_FIELDS):
        raise InvalidInput(f"it has {len(names)} documents, and a model reads one or two")
    # e-SNLI's are named …_premise and …_hypothesis, and are listed in either order.
    return sorted(map(str, names), key=lambda name: name.endswith("hypothesis"))


def _marked_tokens(evidences: Sequence[Any], documents: Mapping[str, _Document]) -> list[int]:
    """Indices that count on from the first document into the second.

    The offsets are what ERASER scores. An evidence's text is a note, which may be empty or cut a word.
    """
    tokens_before = {}
    token_total = 0
    for name, document in documents.items():
        tokens_before[name] = token_total
        token_total += len(document.tokens)

    marked: set[int] = set()
    for evidence in evidences:
        name = str(evidence["docid"])
        start = evidence["start_token"]
        end = evidence["end_token"]
        if start == end:
            continue
        token_count = len(documents[name].tokens) if name in documents else 0
        if not 0 <= start < end <= token_count:
            raise InvalidInput(f"the tokens {start} to {end} are not within the {token_count} of {name}")
        marked.update(range(tokens_before[name] + start, tokens_before[name] + end))
    return sorted(marked)
