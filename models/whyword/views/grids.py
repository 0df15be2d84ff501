"""An audit's tables as plain cells, for the terminal and the HTML report alike. Figures are in percent."""

from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit.report import NAMES, Agreements, Audit, Correlation, Gate, Group, LanguageTest, Spread
from whyword.evaluation.statistics import Estimate

NONE = "–"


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


def figures(groups: Sequence[Group], metrics: Sequence[str], *, minor_intervals: bool) -> Grid:
    """Under each language, the other scores and the two baselines."""
    rows: list[list[str]] = []
    minor = set()
    for group in groups:
        own = (interval(getattr(group, metric)) for metric in metrics)
        rows.append([language(group), f"{group.count:,}", interval(group.accuracy), *own])
        other = "signed" if group.importance == "absolute" else "absolute"
        beside: dict[str, Agreements] = {f"{other} scores": getattr(group, other)}
        beside |= {"word length": group.baselines.word_length, "random": group.baselines.random}
        for name, agreements in beside.items() if group.roc_auc or group.rbo_ext else []:
            estimates = [getattr(agreements, metric) for metric in metrics]
            minor.add(len(rows))
            cells = (interval(each) if minor_intervals else percent(each and each.mean) for each in estimates)
            rows.append([name, "", "", *cells])
    return Grid(["language", "texts", "accuracy", *(NAMES[metric] for metric in metrics)], rows, 1, frozenset(minor))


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
            *(interval(group.faithfulness[f"{key}.{m}"]) for m in ("comprehensiveness", "sufficiency")),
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
    return Grid(["language", "word", "texts", "strongest in", "marked in", "share of the scores"], rows, 2)


def comparisons(test: LanguageTest, most: int) -> Grid:
    """Of more than `most`, those with the strongest evidence."""
    shown = test.comparisons if len(test.comparisons) <= most else sorted(test.comparisons, key=lambda c: c.p)[:most]
    rows = [
        [
            NAMES[each.metric],
            " − ".join(each.languages),
            f"{each.count:,}{'' if each.paired else ', unpaired'}",
            change(each.difference, each.low, each.high),
            _p(each.p_corrected),
        ]
        for each in shown
    ]
    minor = frozenset(index for index, each in enumerate(shown) if not each.significant)
    return Grid(["metric", "languages", "texts", "difference", "corrected p"], rows, 2, minor)


def seeds(audit: Audit) -> Grid:
    rows = [
        [s.model, s.method, s.language or "(none)", str(s.runs), *map(spread, (s.accuracy, s.roc_auc, s.rbo_ext))]
        for s in audit.seeds
        if s.runs > 1
    ]
    return Grid(["model", "method", "language", "seeds", "accuracy", "ROC AUC", "RBO_EXT"], rows, 3)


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
            change(each.new - each.old, each.low, each.high),
            "FAILS" if each.failed else "",
        ]
        for each in gate.changes
    ]
    return Grid(["language", "metric", "texts", "old", "new", "change", ""], rows, 2)


def outcome(gate: Gate) -> str:
    if gate.passed:
        margin = f"{100 * gate.margin:g} point{'s' * (gate.margin != 0.01)}"
        return (
            f"The gate passes: from {gate.old} to {gate.new}, nothing fell by more than {margin} and more than noise."
        )
    return f"The gate fails, from {gate.old} to {gate.new}. {' '.join(gate.reasons)}"


def change(mean: float, low: float, high: float) -> str:
    return f"{percent(mean, '+')} [{percent(low, '+')}, {percent(high, '+')}]"


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
