"""Structured sentiment, as in SemEval-2022 task 10 and MultiBooked: the polar expressions are the rationale."""

from collections.abc import Iterator
from pathlib import Path

from whyword.data.corpora import files, marks
from whyword.data.corpora.conversion import ForeignRecord, RowFields, convert_row
from whyword.data.corpora.offsets import locate
from whyword.data.tables import Layout, TableRow


def read(path: Path, layout: Layout) -> Iterator[TableRow]:
    """A row for each sentence. It has a gold label if all of its opinions point one way."""
    language = files.language_of(path)
    for row in files.records(path, layout.encoding):
        yield convert_row(row, "a sentence with opinions", _fill, language=language)


def _fill(sentence: ForeignRecord, fields: RowFields) -> None:
    text = sentence["text"]
    fields["id"] = sentence.get("sent_id")
    fields["text"] = text
    opinions = sentence["opinions"]
    if not opinions:
        return
    polarities = {str(opinion["Polarity"]).lower() for opinion in opinions}
    fields["gold"] = polarities.pop() if len(polarities) == 1 else None
    span = []
    for opinion in opinions:
        quotes, ranges = opinion["Polar_expression"]
        for quote, bounds in zip(quotes, marks.from_ranges(ranges), strict=True):
            span.append(locate(text, bounds["start"], bounds["end"], quote=quote))
    fields["span"] = span
