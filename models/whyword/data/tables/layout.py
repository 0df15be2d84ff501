"""The options with which a table is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from whyword.text.span_units import SpanUnit


@dataclass(frozen=True)
class Layout:
    """What a file does not say about itself, so that its user must."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of each field whose column has another name, such as `{"text": "review"}`."""
    skip: Sequence[str] = ()
    """Columns to pass over, whatever their names."""
    encoding: str | None = None
    """By default it is told from the file's bytes."""
    sheet: str | None = None
    """The title of a workbook's sheet. By default it is the one sheet that holds texts."""
    span_unit: SpanUnit | None = None
    """What a number in a rationale counts. By default an index counts words, and a range code points."""
    annotators: Sequence[str] = ()
    """Columns that each hold one annotator's span."""
    gold_map: Mapping[str, str] = field(default_factory=dict)
    """The model's name for each of the table's labels. An empty one stands for no label."""
