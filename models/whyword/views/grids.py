"""An audit's tables as plain cells, for the terminal and the HTML report alike. Figures are in percent."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from whyword.evaluation.audit.report import (
    FEWEST_TEXTS,
    METRIC_NAMES,
    Agreements,
    Audit,
    Change,
    Correlation,
    Figure,
    Gate,
    Group,
    LanguageTest,
    RunName,
    Spread,
)
from whyword.evaluation.audit.wording import counted
from whyword.evaluation.statistics import Estimate
from whyword.views.values import value_text

NONE = "–"
"""Stands for a figure that is undefined."""
BEFORE_ASIDE = re.compile(r" (?=[\[(])")
"""The blank before a figure's interval or count."""
TOO_FEW = "too few texts"
_NO_LANGUAGE = "(none)"
_TEST_NAMES = {"mcnemar": "McNemar", "paired_t": "paired t", "fisher": "Fisher", "welch": "Welch", None: NONE}
_ERASED_WORDS = {"top_words": "top words", "aopc": "AOPC", "rationale": "rationale"}


class FigureCell(NamedTuple):
    """A cell in its parts: the figure, and then its interval and count as far as it has them."""

    heading: str
    figure: str
    asides: list[str]


class Grid(NamedTuple):
    """A table whose cells are ready to be shown."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_columns: int = 1
    """How many of the first columns hold names. The rest hold figures."""
    minor: frozenset[int] = frozenset()
    """The indices of the rows that are there to compare with, and are shown fainter."""

    def figure_cells(self, row: Sequence[str]) -> list[FigureCell]:
        """The cells of `row` that follow its labels."""
        cells = []
        for heading, cell in zip(self.head[self.label_columns :], row[self.label_columns :], strict=True):
            number, *asides = BEFORE_ASIDE.split(cell)
            cells.append(FigureCell(heading, number, asides))
        return cells


def percent(value: float | None, sign: str = "") -> str:
    """A fraction in percent, to one decimal. With the `sign` "+", a positive one shows its sign too."""
    if value is None:
        return NONE
    rounded = round(100 * value, 1) + 0  # Adding zero turns -0.0 into 0.0.
    return f"{rounded:{sign}.1f}"


def interval(estimate: Estimate | None) -> str:
    """As in "81.2 [75.0, 86.4]"."""
    return f"{percent(estimate.mean)} [{percent(estimate.low)}, {percent(estimate.high)}]" if estimate else NONE


def change(mean: float, low: float, high: float) -> str:
    """A difference with its interval, as in "+1.2 [-0.5, +2.9]"."""
    return f"{percent(mean, '+')} [{percent(low, '+')}, {percent(high, '+')}]"


def figure(value: Figure | None, texts: int, *, written: Callable[[float], str] = percent) -> str:
    """With its interval where it has one, and with its count where that is not its group's number of `texts`."""
    if value is None:
        return NONE
    if value.interval == "exact":
        return written(value.mean)
    ends = TOO_FEW if value.has_too_few_texts else f"{written(value.low)}, {written(value.high)}"
    shown = f"{written(value.mean)} [{ends}]"
    return shown if value.count == texts else f"{shown} ({counted(value.count, 'text')})"


def spread(value: Spread | None) -> str:
    """As in "81.2 ± 0.7", or the mean alone for one seed."""
    if value is None:
        return NONE
    if value.deviation is None:
        return percent(value.mean)
    return f"{percent(value.mean)} ± {percent(value.deviation)}"


def by_run(audit: Audit) -> dict[RunName, list[Group]]:
    """Each run's languages, in the audit's order."""
    runs: dict[RunName, list[Group]] = {}
    for group in audit.groups:
        runs.setdefault(group.run, []).append(group)
    return runs


def language(group: Group) -> str:
    """The label of its row."""
    return group.language or _NO_LANGUAGE


def caption(groups: Sequence[Group]) -> str:
    """How to read one run's figures. Empty if it has none."""
    shown: list[Figure] = []
    for group in groups:
        shown += filter(None, (group.accuracy, group.roc_auc, group.rbo_ext))
        if not group.explains_values:
            shown += group.faithfulness.values()
    if not shown:
        return ""
    has_intervals = not all(value.has_too_few_texts for value in shown)
    sentences = ["Percent, with 95% intervals." if has_intervals else "Percent."]
    importances = {group.importance for group in groups if group.has_agreement}
    if len(importances) == 1:
        sentences.append(f"Agreement is by {importances.pop()} scores.")
    elif importances:
        sentences.append("Agreement is by absolute scores in some languages, and by signed scores in others.")
    return " ".join(sentences)


def figures(groups: Sequence[Group], *, minor_intervals: bool) -> Grid:
    """Accuracy and agreement by language. Below a language's row stand its other scores and the two baselines."""
    metrics = list(Agreements.model_fields)
    rows: list[list[str]] = []
    minor_rows = set()
    for group in groups:
        cells = [figure(group.figure(metric), group.count) for metric in ("accuracy", *metrics)]
        rows.append([language(group), f"{group.count:,}", *cells])
        if not group.has_agreement:
            continue
        for name, agreements in group.agreements_to_compare.items():
            cells = [_minor_figure(agreements.figure(metric), with_interval=minor_intervals) for metric in metrics]
            minor_rows.add(len(rows))
            rows.append([name, "", "", *cells])
    head = ["language", "texts", "accuracy", *(METRIC_NAMES[metric] for metric in metrics)]
    return without_empty_columns(Grid(head, rows, minor=frozenset(minor_rows)))


def annotators(groups: Sequence[Group]) -> Grid:
    """How far people agree with each other, for each language that has two annotators."""
    rows = []
    for group in groups:
        if group.annotators:
            kappa = NONE if group.annotators.kappa is None else f"{group.annotators.kappa:.3f}"
            rows.append([language(group), f"{group.annotators.texts:,}", kappa, percent(group.annotators.accuracy)])
    return Grid(["language", "texts", "annotators' κ", "annotators' accuracy"], rows)


def faithfulness(groups: Sequence[Group]) -> Grid:
    """A row for each language and each set of words that was erased."""
    rows = []
    for group in groups:
        for erased, name in _ERASED_WORDS.items():
            if f"{erased}.sufficiency" in group.faithfulness:
                written = value_text if group.explains_values else percent
                comprehensiveness = figure(
                    group.faithfulness[f"{erased}.comprehensiveness"], group.count, written=written
                )
                sufficiency = figure(group.faithfulness[f"{erased}.sufficiency"], group.count, written=written)
                rows.append([language(group), name, comprehensiveness, sufficiency])
    erased_heading = "erased (change in value)" if any(group.explains_values for group in groups) else "erased"
    return Grid(["language", erased_heading, "comprehensiveness ↑", "sufficiency ↓"], rows, label_columns=2)


def unmarked_words(groups: Sequence[Group], most: int) -> Grid:
    """For each language, the first `most` words that the model leans on and people do not mark."""
    rows = [
        [language(group), word.word, f"{word.texts:,}", f"{word.strongest:,}", f"{word.marked:,}", percent(word.share)]
        for group in groups
        for word in group.unmarked_words[:most]
    ]
    return Grid(["language", "word", "texts", "strongest in", "marked in", "% of the scores"], rows, label_columns=2)


def comparisons(test: LanguageTest, most: int) -> Grid:
    """The differences between languages. Of more than `most`, those with the strongest evidence."""
    shown = test.comparisons
    if len(shown) > most:
        shown = sorted(shown, key=lambda comparison: comparison.p)[:most]
    rows = [
        [
            METRIC_NAMES[comparison.metric],
            " − ".join(comparison.languages),
            f"{comparison.count:,}" if comparison.paired else f"{comparison.count:,}, unpaired",
            change(comparison.difference, comparison.low, comparison.high),
            _TEST_NAMES[comparison.test],
            TOO_FEW if comparison.too_few_texts else _p_value(comparison.p_corrected),
        ]
        for comparison in shown
    ]
    minor_rows = frozenset(index for index, comparison in enumerate(shown) if not comparison.significant)
    return Grid(
        ["metric", "languages", "texts", "difference", "test", "corrected p"], rows, label_columns=2, minor=minor_rows
    )


def seeds(audit: Audit) -> Grid:
    """The means and deviations of the models that have several seeds."""
    rows = []
    for summary in audit.seeds:
        if summary.runs > 1:
            spreads = map(spread, (summary.accuracy, summary.roc_auc, summary.rbo_ext))
            rows.append([summary.model, summary.method, summary.language or _NO_LANGUAGE, str(summary.runs), *spreads])
    head = ["model", "method", "language", "seeds", "accuracy", "ROC AUC", "RBO_EXT"]
    return without_empty_columns(Grid(head, rows, label_columns=3))


def correlations(with_accuracy: Sequence[Correlation]) -> Grid:
    """A row for each metric of agreement."""
    rows = [
        [
            METRIC_NAMES[correlation.metric],
            str(correlation.points),
            f"{correlation.spearman:.3f}",
            _p_value(correlation.spearman_p),
            f"{correlation.pearson:.3f}",
            _p_value(correlation.pearson_p),
        ]
        for correlation in with_accuracy
    ]
    return Grid(["accuracy against", "points", "Spearman", "p", "Pearson", "p"], rows)


def changes(gate: Gate) -> Grid:
    """The old model against the new, with a row for each language and metric."""
    head = ["language", "metric", "texts", "old", "new", "change", "test", "verdict"]
    return without_empty_columns(Grid(head, list(map(_change_row, gate.changes)), label_columns=2))


def _change_row(measured: Change) -> list[str]:
    mean = measured.new - measured.old
    was_tested = measured.count >= FEWEST_TEXTS
    verdict = ""
    if measured.failed:
        verdict = "FAILS"
    elif measured.too_few_texts:
        verdict = TOO_FEW
    return [
        f"{measured.language or _NO_LANGUAGE}, {measured.method}",
        METRIC_NAMES[measured.metric],
        f"{measured.count:,}",
        percent(measured.old),
        percent(measured.new),
        change(mean, measured.low, measured.high) if was_tested else percent(mean, "+"),
        _TEST_NAMES[measured.test],
        verdict,
    ]


def _minor_figure(value: Figure | None, *, with_interval: bool) -> str:
    """The row above it says how many texts there are, and whether they are too few."""
    if value is None:
        return NONE
    if with_interval and not value.has_too_few_texts:
        return figure(value, value.count)
    return percent(value.mean)


def without_empty_columns(grid: Grid) -> Grid:
    """A heading over no figures would suggest that they were measured."""

    def has_a_figure(column: int) -> bool:
        return any(row[column] not in ("", NONE) for row in grid.rows)

    columns = [column for column in range(len(grid.head)) if column < grid.label_columns or has_a_figure(column)]
    rows = [[row[column] for column in columns] for row in grid.rows]
    return grid._replace(head=[grid.head[column] for column in columns], rows=rows)


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
