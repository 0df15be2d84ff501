"""Structured sentiment, as in SemEval-2022 task 10 and MultiBooked: the polar expressions are the rationale."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from whyword.data.corpora import files, marks
from whyword.data.tables import Layout, TableRow


def read(path: Path, layout: Layout) -> Iterator[TableRow]:
    language = files.language_of(path)
    for row in files.records(path, layout.encoding):
        yield marks.filled(row, {"language": language}, "a sentence with opinions", _fill)


def _fill(record: Mapping[str, Any], fields: dict[str, Any]) -> None:
    """A sentence has a label if all of its opinions point one way."""
    fields |= {"id": record.get("sent_id"), "text": record["text"]}
    if opinions := record["opinions"]:
        polarities = {str(opinion["Polarity"]).lower() for opinion in opinions}
        fields["gold"] = polarities.pop() if len(polarities) == 1 else None
        fields["span"] = [
            marks.located(record["text"], **found, quote=quote)
            for quotes, offsets in (opinion["Polar_expression"] for opinion in opinions)
            for quote, found in zip(quotes, marks.from_ranges(offsets), strict=True)
        ]
