"""The report's figures as tables of plain cells, in percent. A long table keeps the rows that most need a look."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.debugging.report import AccuracyChange, DebugReport, Figures, Gate, LabelFigures, Slice
from whyword.views import grids
from whyword.views.grids import Grid, interval, percent, without_empty_columns
from whyword.views.strings import one_printable_line, shortened

_MOST_LABELS = 60
_MOST_SLICES = 25
_MOST_LABELS_AS_COLUMNS = 4
_LONGEST_HEADING = 16
_EMPTY = "(empty)"
_LABEL_HEADINGS = ["texts", "precision", "recall", "false positives", "false positive rate"]


class Table(NamedTuple):
    """`note` says what was left out, if anything was."""

    grid: Grid
    note: str = ""


class SliceTables(NamedTuple):
    """The slices of one column."""

    by: str
    tables: list[Table]


def overall(report: DebugReport) -> Grid:
    """The one row of all texts."""
    figures = report.overall
    row = ["all texts", f"{figures.count:,}", interval(figures.accuracy), interval(figures.roc_auc)]
    return without_empty_columns(Grid(["", "texts", "accuracy", "ROC AUC"], [row]))


def by_label(report: DebugReport) -> Table:
    """Each label against all others. Without gold labels, how often each was predicted."""
    figures = report.overall
    if not figures.labels:
        commonest = Counter(figures.predicted).most_common(_MOST_LABELS)
        rows = [[label, f"{count:,}", _share(count, figures)] for label, count in commonest]
        note = _left_out(len(rows), len(figures.predicted), "labels that are predicted most")
        return Table(Grid(["label", "predicted for", "% of the texts"], rows), note)
    shown = figures.labels
    if len(shown) > _MOST_LABELS:
        shown = sorted(shown, key=_mistakes, reverse=True)[:_MOST_LABELS]
    rows = [[label.label, *_label_cells(label), interval(label.roc_auc), percent(label.threshold)] for label in shown]
    grid = Grid(["label", *_LABEL_HEADINGS, "ROC AUC", "threshold"], rows)
    return Table(without_empty_columns(grid), _left_out(len(rows), len(figures.labels), "labels with most mistakes"))


def by_slice(report: DebugReport) -> list[SliceTables]:
    """A column with one value says nothing that the overall figures do not, and is left out."""
    slices_by_column: dict[str, list[Slice]] = {}
    for part in report.slices:
        slices_by_column.setdefault(part.by, []).append(part)
    columns = []
    for by, slices in slices_by_column.items():
        if len(slices) == 1:
            continue
        if report.accuracy is None:
            columns.append(SliceTables(by, [_predictions(slices, report.labels)]))
        else:
            columns.append(SliceTables(by, [_accuracies(slices), _labels_within(slices)]))
    return columns


def changes(gate: Gate, most_slices: int = _MOST_SLICES) -> Table:
    """The old model's accuracy against the new one's: first on all rows, and then in slices."""
    of_all_rows = [change for change in gate.changes if change.by is None]
    of_slices = [change for change in gate.changes if change.by is not None]
    shown = of_slices
    if len(shown) > most_slices:
        shown = sorted(shown, key=lambda change: (not change.failed, change.new - change.old))[:most_slices]
    rows = [_change_row(change) for change in (*of_all_rows, *shown)]
    grid = Grid(["accuracy by", "slice", "texts", "old", "new", "change", "verdict"], rows, label_columns=2)
    return Table(without_empty_columns(grid), _left_out(len(shown), len(of_slices), "slices that fail or fall most"))


def _change_row(change: AccuracyChange) -> list[str]:
    verdict = ""
    if change.failed:
        verdict = "FAILS"
    elif change.too_few_texts:
        verdict = grids.TOO_FEW
    return [
        change.by or grids.NONE,
        "all texts" if change.by is None else _value(change),
        f"{change.count:,}",
        percent(change.old),
        percent(change.new),
        grids.change(change.new - change.old, change.low, change.high),
        verdict,
    ]


def _accuracies(slices: Sequence[Slice]) -> Table:
    shown = slices
    if len(shown) > _MOST_SLICES:
        shown = sorted(shown, key=_surely_worst_first)[:_MOST_SLICES]
    rows = []
    for part in shown:
        verdict = "WORSE" if part.is_worse else ""
        rows.append([_value(part), f"{part.count:,}", interval(part.accuracy), interval(part.roc_auc), verdict])
    grid = Grid([_heading(slices[0].by), "texts", "accuracy", "ROC AUC", "verdict"], rows)
    return Table(without_empty_columns(grid), _left_out(len(rows), len(slices), "slices that do worst"))


def _surely_worst_first(part: Slice) -> tuple[bool, float]:
    """By the upper end of the interval, so that a slice of one wrong text does not lead."""
    return not part.is_worse, part.accuracy.high if part.accuracy else 1.0


def _labels_within(slices: Sequence[Slice]) -> Table:
    pairs = [(part, label) for part in slices for label in part.labels if label.support or label.false_positives]
    shown = pairs
    if len(shown) > _MOST_SLICES:
        shown = sorted(shown, key=lambda pair: _mistakes(pair[1]), reverse=True)[:_MOST_SLICES]
    rows = [[_value(part), label.label, *_label_cells(label)] for part, label in shown]
    grid = Grid([_heading(slices[0].by), "label", *_LABEL_HEADINGS], rows, label_columns=2)
    note = _left_out(len(rows), len(pairs), "pairs of a slice and a label with most mistakes")
    return Table(without_empty_columns(grid), note)


def _predictions(slices: Sequence[Slice], labels: Sequence[str]) -> Table:
    shown = slices
    if len(shown) > _MOST_SLICES:
        shown = sorted(shown, key=lambda part: part.count, reverse=True)[:_MOST_SLICES]
    note = _left_out(len(shown), len(slices), "largest slices")
    by = _heading(slices[0].by)
    rows = []
    if len(labels) <= _MOST_LABELS_AS_COLUMNS:
        for part in shown:
            shares = [_share(part.predicted.get(label, 0), part) for label in labels]
            rows.append([_value(part), f"{part.count:,}", *shares])
        return Table(Grid([by, "texts", *(f"% {_heading(label)}" for label in labels)], rows), note)
    for part in shown:
        label, count = max(part.predicted.items(), key=lambda item: item[1], default=("", 0))
        rows.append([_value(part), label if count else "no label", f"{part.count:,}", _share(count, part)])
    return Table(Grid([by, "predicted most", "texts", "% with that label"], rows, label_columns=2), note)


def _label_cells(label: LabelFigures) -> list[str]:
    return [
        f"{label.support:,}",
        interval(label.precision),
        interval(label.recall),
        f"{label.false_positives:,}",
        interval(label.false_positive_rate),
    ]


def _mistakes(label: LabelFigures) -> float:
    missed = label.support * (1 - label.recall.mean) if label.recall else 0
    return missed + label.false_positives


def _share(count: int, figures: Figures) -> str:
    return percent(count / figures.count if figures.count else None)


def _value(part: Slice | AccuracyChange) -> str:
    return _EMPTY if part.value is None else part.value


def _heading(name: str) -> str:
    return shortened(one_printable_line(name), _LONGEST_HEADING)


def _left_out(shown: int, total: int, which: str) -> str:
    return f"These are the {shown:,} {which}, of {total:,}. The JSON has all." if shown < total else ""
