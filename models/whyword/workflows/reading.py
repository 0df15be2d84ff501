"""The keywords that say how to read a workflow's data. Each is also a flag of the commands."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from whyword.data.corpora.source import Format
from whyword.data.tables import Layout
from whyword.schema import parse
from whyword.text.span_units import SpanUnit

_COLUMN_SUFFIX = "_column"


class ReadingOptions(BaseModel):
    """docs/batch.md describes them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    text_column: str | None = None
    text_pair_column: str | None = None
    id_column: str | None = None
    language_column: str | None = None
    gold_column: str | None = None
    label_column: str | None = None
    words_column: str | None = None
    span_column: str | list[str] | None = None
    """Several stand for a column for each annotator."""
    rank_column: str | None = None
    mask_column: str | None = None
    weights_column: str | None = None
    ranges_column: str | None = None
    annotator_column: str | None = None
    options_column: str | None = None
    skip_columns: str | list[str] | None = None
    span_unit: SpanUnit | None = None
    gold_map: dict[Any, Any] | None = None
    encoding: str | None = None
    sheet: str | None = None

    format: Format | None = None
    joined: Path | None = None
    """SST's dev split for the paper's sheets, or CoS-E for questions."""
    default_language: str | None = None
    subset: int | None = None

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> "ReadingOptions":
        """Those of the keywords that are about reading. The others are passed over."""
        return parse(cls, {name: value for name, value in keywords.items() if name in cls.model_fields})

    def layout(self) -> Layout:
        """What they say of the table."""
        named = self.model_dump(exclude_none=True, exclude={"span_column"})
        columns = {
            name.removesuffix(_COLUMN_SUFFIX): column for name, column in named.items() if name.endswith(_COLUMN_SUFFIX)
        }
        span_columns = list(dict.fromkeys(_listed(self.span_column)))
        if len(span_columns) == 1:
            columns["span"] = span_columns[0]
        return Layout(
            columns=columns,
            skip=_listed(self.skip_columns),
            encoding=self.encoding,
            sheet=self.sheet,
            span_unit=self.span_unit,
            annotators=span_columns if len(span_columns) > 1 else [],
            gold_map={str(old): "" if new is None else str(new) for old, new in (self.gold_map or {}).items()},
        )

    def selection(self) -> dict[str, Any]:
        """The keywords of `TaggedRows`."""
        return {
            "layout": self.layout(),
            "format": self.format,
            "joined": self.joined,
            "language": self.default_language,
            "subset": self.subset,
        }


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []
