"""An audit's tables as plain cells, for the terminal and the HTML report alike. Figures are in percent."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit.report import (
    FEWEST_TEXTS,
    NAMES,
    Agreements,
    Audit,
    Change,
    Correlation,
    Figure,
    Gate,
    Group,
    LanguageTest,
    Spread,
)
from whyword.evaluation.audit.wording import counted
from whyword.evaluation.statistics import Estimate

NONE = "–"
TOO_FEW = "too few texts"
BEFORE_ASIDE = re.compile(r" (?=[\[(])")
"""The blank before a figure's interval or count."""
_TESTS = {"mcnemar": "McNemar", "paired_t": "paired t", "fisher": "Fisher", "welch": "Welch", None: NONE}


class Grid(NamedTuple):
    """The first `labels` columns hold names, and the rest figures. `minor` are the rows that are there to compare."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    minor: frozenset[int] = frozenset()


def percent(value: float | None, sign: str = "") -> str:
    return NONE if value is None else f"{round(100 * value, 1) + 0:{sign}.1f}"


def interval(estimate: Estimate | None) -> str:
    return f"{percent(estimate.mean)} [{percent(estimate.low)}, {percent(estimate.high)}]" if estimate else NONE


def figure(value: Figure | None, texts: int) -> str:
    """With its interval where it has one, and with its count where that is not its group's `texts`."""
    if value is None:
        return NONE
    if value.interval == "exact":
        return percent(value.mean)
    shown = f"{percent(value.mean)} [{TOO_FEW}]" if value.has_too_few_texts else interval(value)
    return shown if value.count == texts else f"{shown} ({counted(value.count, 'text')})"


def spread(value: Spread | None) -> str:
    if value is None:
        return NONE
    return percent(value.mean) + ("" if value.deviation is None else f" ± {percent(value.deviation)}")


def by_run(audit: Audit) -> dict[tuple[str, str], list[Group]]:
    runs: dict[tuple[str, str], list[Group]] = {}
    for group in audit.groups:
        runs.setdefault(group.run, []).append(group)
    return runs


def language(group: Group) -> str:
    return group.language or "(none)"


def caption(groups: Sequence[Group]) -> str:
    """How to read one run's figures. Empty if it has none."""
    shown = [value for group in groups for value in (group.accuracy, group.roc_auc, group.rbo_ext) if value]
    shown += [value for group in groups for value in group.faithfulness.values()]
    if not shown:
        return ""
    has_intervals = not all(value.has_too_few_texts for value in shown)
    sentences = ["Percent, with 95% intervals." if has_intervals else "Percent."]
    scorings = {group.importance: None for group in groups if group.has_agreement}
    if len(scorings) == 1:
        sentences.append(f"Agreement is by {next(iter(scorings))} scores.")
    elif scorings:
        sentences.append("Agreement is by absolute scores in some languages, and by signed scores in others.")
    return " ".join(sentences)


def figures(groups: Sequence[Group], *, minor_intervals: bool) -> Grid:
    """Under each language that has agreement, the other scores and the two baselines."""
    metrics = list(Agreements.model_fields)
    rows: list[list[str]] = []
    minor = set()
    for group in groups:
        own = (figure(getattr(group, metric), group.count) for metric in ("accuracy", *metrics))
        rows.append([language(group), f"{group.count:,}", *own])
        if not group.has_agreement:
            continue
        other = group.other_importance
        beside: dict[str, Agreements] = {f"{other} scores": getattr(group, other)}
        beside |= {"word length": group.baselines.word_length, "random": group.baselines.random}
        for name, agreements in beside.items():
            cells = (_minor_figure(getattr(agreements, metric), minor_intervals) for metric in metrics)
            minor.add(len(rows))
            rows.append([name, "", "", *cells])
    head = ["language", "texts", "accuracy", *(NAMES[metric] for metric in metrics)]
    return _without_empty_columns(Grid(head, rows, 1, frozenset(minor)))


def _minor_figure(value: Figure | None, with_interval: bool) -> str:
    """The row above it says how many texts there are, and whether they are too few."""
    if value and with_interval and not value.has_too_few_texts:
        return figure(value, value.count)
    return percent(value.mean if value else None)


def annotators(groups: Sequence[Group]) -> Grid:
    rows = [
        [
            language(group),
            f"{both.texts:,}",
            NONE if both.kappa is None else f"{both.kappa:.3f}",
            percent(both.accuracy),
        ]
        for group in groups
        if (both := group.annotators)
    ]
    return Grid(["language", "texts", "annotators' κ", "annotators' accuracy"], rows)


def faithfulness(groups: Sequence[Group]) -> Grid:
    names = {"top_words": "top words", "aopc": "AOPC", "rationale": "rationale"}
    rows = [
        [
            language(group),
            name,
            *(figure(group.faithfulness[f"{key}.{m}"], group.count) for m in ("comprehensiveness", "sufficiency")),
        ]
        for group in groups
        for key, name in names.items()
        if f"{key}.sufficiency" in group.faithfulness
    ]
    return Grid(["language", "erased", "comprehensiveness ↑", "sufficiency ↓"], rows, 2)


def unmarked_words(groups: Sequence[Group], most: int) -> Grid:
    rows = [
        [language(group), word.word, f"{word.texts:,}", f"{word.strongest:,}", f"{word.marked:,}", percent(word.share)]
        for group in groups
        for word in group.unmarked_words[:most]
    ]
    return Grid(["language", "word", "texts", "strongest in", "marked in", "% of the scores"], rows, 2)


def comparisons(test: LanguageTest, most: int) -> Grid:
    """Of more than `most`, those with the strongest evidence."""
    shown = test.comparisons if len(test.comparisons) <= most else sorted(test.comparisons, key=lambda c: c.p)[:most]
    rows = [
        [
            NAMES[each.metric],
            " − ".join(each.languages),
            f"{each.count:,}{'' if each.paired else ', unpaired'}",
            change(each.difference, each.low, each.high),
            _TESTS[each.test],
            TOO_FEW if each.too_few_texts else _p(each.p_corrected),
        ]
        for each in shown
    ]
    minor = frozenset(index for index, each in enumerate(shown) if not each.significant)
    return Grid(["metric", "languages", "texts", "difference", "test", "corrected p"], rows, 2, minor)


def seeds(audit: Audit) -> Grid:
    rows = [
        [s.model, s.method, s.language or "(none)", str(s.runs), *map(spread, (s.accuracy, s.roc_auc, s.rbo_ext))]
        for s in audit.seeds
        if s.runs > 1
    ]
    head = ["model", "method", "language", "seeds", "accuracy", "ROC AUC", "RBO_EXT"]
    return _without_empty_columns(Grid(head, rows, 3))


def correlations(found: Sequence[Correlation]) -> Grid:
    rows = [
        [NAMES[c.metric], str(c.points), f"{c.spearman:.3f}", _p(c.spearman_p), f"{c.pearson:.3f}", _p(c.pearson_p)]
        for c in found
    ]
    return Grid(["accuracy against", "points", "Spearman", "p", "Pearson", "p"], rows)


def changes(gate: Gate) -> Grid:
    rows = [
        [
            f"{each.language or '(none)'}, {each.method}",
            NAMES[each.metric],
            f"{each.count:,}",
            percent(each.old),
            percent(each.new),
            _change_cell(each),
            _TESTS[each.test],
            "FAILS" if each.failed else TOO_FEW if each.too_few_texts else "",
        ]
        for each in gate.changes
    ]
    return _without_empty_columns(
        Grid(["language", "metric", "texts", "old", "new", "change", "test", "verdict"], rows, 2)
    )


def change(mean: float, low: float, high: float) -> str:
    return f"{percent(mean, '+')} [{percent(low, '+')}, {percent(high, '+')}]"


def _change_cell(each: Change) -> str:
    """Only a change that was tested has an interval."""
    mean = each.new - each.old
    return change(mean, each.low, each.high) if each.count >= FEWEST_TEXTS else percent(mean, "+")


def _without_empty_columns(grid: Grid) -> Grid:
    """A heading over no figures would suggest that they were measured."""
    kept = [
        column
        for column in range(len(grid.head))
        if column < grid.labels or any(row[column] not in ("", NONE) for row in grid.rows)
    ]
    rows = [[row[column] for column in kept] for row in grid.rows]
    return grid._replace(head=[grid.head[column] for column in kept], rows=rows)


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
