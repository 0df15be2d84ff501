"""Where everything stands in an audit's plots, in SVG's units. `templates/plots.html` draws them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from whyword.evaluation.audit.report import METRIC_NAMES, Figure, Group, Metric, RunName
from whyword.evaluation.audit.runs import correlated_points
from whyword.evaluation.audit.wording import capitalised
from whyword.views import grids
from whyword.views.strings import shortened

_INTERVALS_WIDTH = 300
_INTERVALS_RIGHT = _INTERVALS_WIDTH - 14
_INTERVALS_LEAST_LEFT = 52
_ROW_HEIGHT = 26
_LETTER_WIDTH = 8
_LONGEST_LABEL = 12

_SCATTER_WIDTH = 450
_SCATTER_HEIGHT = 220
_SCATTER_LEFT = 36
_SCATTER_RIGHT = _SCATTER_WIDTH - 24
_SCATTER_TOP = 8
_MOST_LABELLED_POINTS = 24
_HUE_COUNT = 6

_TICK_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_STEPS = 5
_ROUNDING = 1e-9


class Tick(NamedTuple):
    """A grid line's coordinate, and the percentage that it stands for."""

    position: float
    label: str


class Frame(NamedTuple):
    """What both kinds of plot have. The horizontal axis runs from `left` to `right`, and lies below `height`."""

    caption: str
    width: int
    height: int
    left: int
    right: int
    x_ticks: list[Tick]


class Marker(NamedTuple):
    """`kind` is "model" or a baseline's name, and decides the shape. `title` is shown under the pointer."""

    kind: str
    x: float
    y: float
    title: str


class DrawnInterval(NamedTuple):
    """A mean, on a line from one end of its interval to the other."""

    mean: Marker
    low_x: float
    high_x: float


class IntervalRow(NamedTuple):
    """One language. With too few texts it has no `interval` and no `baselines`."""

    label: str
    y: float
    interval: DrawnInterval | None
    baselines: list[Marker]


class IntervalPlot(NamedTuple):
    """One metric of one run."""

    frame: Frame
    rows: list[IntervalRow]
    has_baselines: bool


class ScatterPoint(NamedTuple):
    """One group. `hue` is a class of the stylesheet. It and `label` are empty where there would be too many."""

    marker: Marker
    hue: str
    label: str


class ScatterPlot(NamedTuple):
    """One metric of agreement against accuracy."""

    frame: Frame
    y_ticks: list[Tick]
    points: list[ScatterPoint]


class _Axis:
    """Runs from the coordinate `start` to `end`, between round fractions that enclose some values."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        spread = max(values) - min(values)
        step = next(step for step in _TICK_STEPS if spread <= _MOST_STEPS * step + _ROUNDING)
        last = max(1, math.ceil(max(values) / step - _ROUNDING))
        first = min(last - 1, math.floor(min(values) / step + _ROUNDING))
        self._fractions = [step * steps for steps in range(first, last + 1)]
        self._start = start
        self._length = end - start

    def position(self, fraction: float) -> float:
        lowest = self._fractions[0]
        return self._start + self._length * (fraction - lowest) / (self._fractions[-1] - lowest)

    def ticks(self) -> list[Tick]:
        return [Tick(self.position(fraction), f"{100 * fraction:.0f}") for fraction in self._fractions]


def intervals(groups: Sequence[Group], metric: Metric) -> IntervalPlot | None:
    """A row for each language that has the metric: its mean and interval, and for agreement the two baselines.

    None if no language has enough texts.
    """
    measured: list[tuple[Group, Figure]] = []
    values = []
    for group in groups:
        figure = group.figure(metric)
        if figure:
            measured.append((group, figure))
        if figure and not figure.has_too_few_texts:
            values += [figure.low, figure.high, *_baseline_means(group, metric).values()]
    if not values:
        return None

    longest_label = max(len(_label(group)) for group, _ in measured)
    left = max(_INTERVALS_LEAST_LEFT, _LETTER_WIDTH * (longest_label + 1))
    axis = _Axis(values, left, _INTERVALS_RIGHT)
    rows = []
    for index, (group, figure) in enumerate(measured):
        rows.append(_interval_row(group, metric, figure, axis, y=_ROW_HEIGHT * (index + 0.5)))
    frame = Frame(
        caption=f"{capitalised(METRIC_NAMES[metric])}, %",
        width=_INTERVALS_WIDTH,
        height=_ROW_HEIGHT * len(rows),
        left=left,
        right=_INTERVALS_RIGHT,
        x_ticks=axis.ticks(),
    )
    return IntervalPlot(frame, rows, has_baselines=any(row.baselines for row in rows))


def scatter(groups: Sequence[Group], metric: Metric) -> ScatterPlot:
    """Accuracy across and agreement up, with a point for each group that was correlated."""
    correlated = correlated_points(groups, metric)
    across = _Axis([point.accuracy for point in correlated], _SCATTER_LEFT, _SCATTER_RIGHT)
    up = _Axis([point.agreement for point in correlated], _SCATTER_HEIGHT, _SCATTER_TOP)
    hue_of_run = hues(groups)
    points = []
    for group, accuracy, agreement in correlated:
        title = f"{group.model}, {group.method}, {grids.language(group)}"
        marker = Marker("model", across.position(accuracy), up.position(agreement), title)
        label = _label(group) if len(correlated) <= _MOST_LABELLED_POINTS else ""
        points.append(ScatterPoint(marker, hue_of_run.get(group.run, ""), label))
    frame = Frame(
        caption=f"{capitalised(METRIC_NAMES[metric])} (up) against accuracy (across), %",
        width=_SCATTER_WIDTH,
        height=_SCATTER_HEIGHT,
        left=_SCATTER_LEFT,
        right=_SCATTER_RIGHT,
        x_ticks=across.ticks(),
    )
    return ScatterPlot(frame, up.ticks(), points)


def hues(groups: Sequence[Group]) -> dict[RunName, str]:
    """A class of the stylesheet for each run. Empty if there are too many runs to tell apart by colour."""
    runs = dict.fromkeys(group.run for group in groups)
    if len(runs) > _HUE_COUNT:
        return {}
    return {run: f"ww-hue{index}" for index, run in enumerate(runs)}


def _interval_row(group: Group, metric: Metric, figure: Figure, axis: _Axis, *, y: float) -> IntervalRow:
    if figure.has_too_few_texts:
        return IntervalRow(_label(group), y, interval=None, baselines=[])
    mean = Marker("model", axis.position(figure.mean), y, f"{grids.language(group)}: {grids.interval(figure)}")
    baselines = []
    for baseline, value in _baseline_means(group, metric).items():
        title = f"{baseline.replace('_', ' ')}: {grids.percent(value)}"
        baselines.append(Marker(baseline, axis.position(value), y, title))
    interval = DrawnInterval(mean, axis.position(figure.low), axis.position(figure.high))
    return IntervalRow(_label(group), y, interval, baselines)


def _baseline_means(group: Group, metric: Metric) -> dict[str, float]:
    if metric == "accuracy":
        return {}
    return {baseline: agreements.figure(metric).mean for baseline, agreements in group.baselines}


def _label(group: Group) -> str:
    return shortened(grids.language(group), _LONGEST_LABEL)
