"""The annotations of ERASER (DeYoung et al. 2020), whose documents lie beside them in docs/ or docs.jsonl."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from whyword.data.corpora import files, marks
from whyword.data.tables import TableRow
from whyword.data.tables.columns import unreadable
from whyword.data.tables.decoding import undecoded
from whyword.data.tables.limits import Oversize, too_long, within_limits
from whyword.errors import InvalidInput
from whyword.schema import MOST_CHARACTERS, quote_some

_OPTIONS_APART = " [sep] "


class Eraser:
    """Two documents are a pair. So are a document and its query, unless all rows have the same query."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding
        self._listed: dict[str, str | None] | None = None
        """The documents of docs.jsonl. One that is too long is None."""
        self._folder = path.with_name("docs")
        if (listing := path.with_name("docs.jsonl")).is_file():
            self._listed = {}
            for row in map(within_limits, files.records(listing, encoding)):
                if isinstance(row.fault, Oversize):
                    self._listed[str(row.fields.get("docid"))] = None
                    continue
                if row.fault or not {"docid", "document"} <= row.fields.keys():
                    raise unreadable(f"{listing}, {row.place}: {row.fault or 'it needs docid and document'}")
                self._listed[str(row.fields["docid"])] = row.fields["document"]
        elif not self._folder.is_dir():
            raise unreadable(f"{path}: ERASER's texts lie beside it in docs/ or docs.jsonl, and neither is there")
        self._queries = len({str(row.fields.get("query")) for row in files.records(path, encoding) if row.fields})

    def __iter__(self) -> Iterator[TableRow]:
        for row in files.records(self._path, self._encoding):
            yield marks.filled(row, {}, "an ERASER annotation", self._fill)

    def _fill(self, record: Mapping[str, Any], fields: dict[str, Any]) -> None:
        fields |= {"id": record["annotation_id"], "gold": record.get("classification")}
        evidences = [evidence for group in record["evidences"] for evidence in group]
        names = record.get("docids") or sorted({e["docid"] for e in evidences}) or [record["annotation_id"]]
        if len(names) > 2:
            raise InvalidInput(f"it has {len(names)} documents, and a model reads one or two")
        # e-SNLI's are named …_premise and …_hypothesis, and are listed in either order.
        lines = {str(name): self._lines(str(name)) for name in sorted(names, key=_is_hypothesis)}
        documents = {name: [token for line in own for token in line] for name, own in lines.items()}
        texts = ("\n".join(map(" ".join, own)).strip() for own in lines.values())
        fields |= dict(zip(("text", "text_pair"), texts, strict=False))
        fields["words"] = [word for words in documents.values() for word in words]
        query = record.get("query") or ""
        if len(documents) == 1 and _OPTIONS_APART in query:
            fields["options"] = options = query.split(_OPTIONS_APART)
            fields["gold"] = dict(zip("ABCDEFGH", options, strict=False)).get(fields["gold"], fields["gold"])
        elif len(documents) == 1 and self._queries > 1 and query.strip():
            fields["text_pair"] = query

        span = set[int]()
        for evidence in evidences:
            name, start, end = str(evidence["docid"]), evidence["start_token"], evidence["end_token"]
            if start == end:
                continue
            # The offsets are what ERASER scores. An evidence's text is a note, which may be empty or cut a word.
            words = documents.get(name, [])
            if not 0 <= start < end <= len(words):
                raise InvalidInput(f"the tokens {start} to {end} are not within the {len(words)} of {name}")
            first = 0 if name == next(iter(documents)) else len(fields["words"]) - len(words)
            span.update(range(first + start, first + end))
        fields["span"] = sorted(span)

    def _lines(self, name: str) -> list[list[str]]:
        """Each line's tokens, as ERASER's loader splits them. It keeps empty tokens in docs.jsonl and not in docs/."""
        if self._listed is not None:
            if name not in self._listed:
                raise InvalidInput(f"docs.jsonl has no document {quote_some([name])}, or its line is too long")
            if (document := self._listed[name]) is None:
                raise too_long(name)
            return [line.strip().split(" ") for line in document.split("\n")]
        if Path(name).name != name or not (self._folder / name).is_file():
            raise InvalidInput(f"docs/ has no file {quote_some([name])}")
        with files.opened(self._folder / name, self._encoding) as file:
            document = file.read(MOST_CHARACTERS + 1)
        if len(document) > MOST_CHARACTERS:
            raise too_long(f"docs/{name}")
        lines = [line.strip() for line in re.split(r"[\r\n]", document) if line.strip()]
        if fault := undecoded("".join(lines)):
            raise InvalidInput(f"docs/{name}: {fault}")
        return [[token for token in line.split(" ") if token] for line in lines]


def _is_hypothesis(name: Any) -> bool:
    return str(name).endswith("hypothesis")
