"""What a workflow returns: a result for each row of its data, in order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from whyword.data.journal import Journal, Line
from whyword.views.strings import printable

if TYPE_CHECKING:
    import pandas

RowResult = TypeVar("RowResult", covariant=True)


@dataclass(frozen=True)
class LineFormat(Generic[RowResult]):
    """How one workflow's lines are read back, and how they stand in a table."""

    parse: Callable[[Line], RowResult]
    columns: Mapping[str, str]
    """Each column's type by its name in Arrow, and in brackets for a list of such."""
    flatten: Callable[[Line], dict[str, Any]]
    """A line's cells by column. Those that it leaves out are empty."""


class Results(Generic[RowResult]):
    """Iterate it, index it or call `to_dataframe`. With an output, the results are read from there each time."""

    def __init__(
        self, journal: Journal, line_format: LineFormat[RowResult], model: str, frame_index: Any = None
    ) -> None:
        self.journal = journal
        self.line_format = line_format
        self.model = model
        """The model's name."""
        self.frame_index = frame_index
        """That of the data, if it was a pandas frame with a row for each result."""
        self.total = journal.counts.total
        self.earlier = journal.counts.earlier
        """How many of the rows an earlier run had finished."""
        self.failed = journal.counts.failed
        self.first_error = journal.counts.first_error

    @property
    def path(self) -> Path | None:
        """The file of JSON lines, if there is one."""
        return self.journal.file

    def __len__(self) -> int:
        return self.total

    def __iter__(self) -> Iterator[RowResult]:
        return map(self.line_format.parse, self.journal.lines())

    def __getitem__(self, index: int) -> RowResult:
        place = range(self.total)[index]
        if not isinstance(place, int):
            raise TypeError("results take one index; for a slice, call list() on them first")
        return self.line_format.parse(next(islice(self.journal.lines(), place, None)))

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each result, with the columns of a CSV output. It lines up with a frame that was the data."""
        import pandas

        # A table has its ids as texts. Here they keep their type, so that frames can be merged on them.
        rows = [self.line_format.flatten(line) | {"id": line["id"]} for line in self.journal.lines()]
        return pandas.DataFrame(rows, index=self.frame_index, columns=list(self.line_format.columns))

    def __repr__(self) -> str:
        summary = f"{self.total:,} rows by {self.model}, in {self.journal.output or 'memory'}"
        if self.earlier:
            summary += f" ({self.earlier:,} from earlier runs)"
        if self.failed:
            summary += f"\n{self.failed:,} of them failed. The first: {self.first_error}"
        return printable(summary)
