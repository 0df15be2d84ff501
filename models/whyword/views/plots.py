"""An audit's plots, as inline SVG that takes its colours from the stylesheet."""

import math
from collections.abc import Callable, Sequence

from whyword.evaluation.audit.report import NAMES, Group
from whyword.evaluation.audit.runs import correlated_groups
from whyword.evaluation.audit.wording import capitalised
from whyword.views import grids
from whyword.views.document import escape
from whyword.views.markup import shortened

_WIDTH, _LEFT, _RIGHT = 300, 52, 14
_ROW, _AXIS = 26, 22
_LETTER, _MOST_LETTERS = 8, 12
_MOST_LABELLED = 24
_HUES = 6


def intervals(groups: Sequence[Group], metric: str) -> str:
    """A row for each language that has the metric: its mean and interval, and for agreement the two baselines."""
    rows = [(group, figure) for group in groups if (figure := getattr(group, metric))]
    baselines = {
        group.language: {name: getattr(each, metric).mean for name, each in group.baselines if metric != "accuracy"}
        for group, figure in rows
        if not figure.has_too_few_texts
    }
    if not baselines:
        return ""
    values = [end for _, figure in rows if not figure.has_too_few_texts for end in (figure.low, figure.high)]
    values += [value for each in baselines.values() for value in each.values()]
    height = _ROW * len(rows)
    left = max(_LEFT, _LETTER * max(len(_short_name(group)) for group, _ in rows) + 8)
    x, ticks = _scale(values, left, _WIDTH - _RIGHT)
    parts = [_x_tick(x(tick), height, tick) for tick in ticks]
    for place, (group, figure) in enumerate(rows):
        y = _ROW * (place + 0.5)
        parts.append(
            f'<text class="ww-label" x="{left - 8}" y="{y + 4}" text-anchor="end">{escape(_short_name(group))}</text>'
        )
        if figure.has_too_few_texts:
            parts.append(f'<text x="{left + 5}" y="{y + 4}">{grids.TOO_FEW}</text>')
            continue
        for kind, value in baselines[group.language].items():
            parts.append(_marker(kind, x(value), y, f"{kind.replace('_', ' ')}: {grids.percent(value)}"))
        parts += (
            f'<line class="ww-range" x1="{x(figure.low):.1f}" x2="{x(figure.high):.1f}" y1="{y}" y2="{y}"/>',
            _marker("model", x(figure.mean), y, f"{grids.language(group)}: {grids.interval(figure)}"),
        )
    return _figure(f"{_title(metric)}, %", _WIDTH, height + _AXIS, parts)


def scatter(groups: Sequence[Group], metric: str) -> str:
    """Accuracy across and agreement up, with a point for each group that was correlated."""
    correlated = correlated_groups(groups, metric)
    points = [(group, group.accuracy.mean, getattr(group, metric).mean) for group in correlated if group.accuracy]
    width, height, hues = 450, 220, _hues(groups)
    x, across = _scale([point[1] for point in points], 36, width - 24)
    y, up = _scale([point[2] for point in points], height, 8)
    parts = [_x_tick(x(tick), height, tick) for tick in across]
    for tick in up:
        parts.append(
            f'<line class="ww-grid" x1="36" x2="{width - 24}" y1="{y(tick):.1f}" y2="{y(tick):.1f}"/>'
            f'<text x="28" y="{y(tick) + 4:.1f}" text-anchor="end">{100 * tick:.0f}</text>'
        )
    for group, accuracy, agreement in points:
        name = grids.language(group)
        point = _marker("model", x(accuracy), y(agreement), f"{group.model}, {group.method}, {name}")
        parts.append(f'<g class="{hues.get(group.run, "")}">{point}</g>')
        if len(points) <= _MOST_LABELLED:
            label = escape(_short_name(group))
            parts.append(f'<text x="{x(accuracy) + 7:.1f}" y="{y(agreement) + 4:.1f}">{label}</text>')
    return _figure(f"{_title(metric)} (up) against accuracy (across), %", width, height + _AXIS, parts)


def legend(*, with_baselines: bool) -> str:
    names = {"model": "the model, with its 95% interval"}
    if with_baselines:
        names |= {"word_length": "word length", "random": "random"}
    return _keys({name: (kind, "") for kind, name in names.items()})


def scatter_legend(groups: Sequence[Group]) -> str:
    return _keys({" · ".join(run): ("model", hue) for run, hue in _hues(groups).items()})


def _hues(groups: Sequence[Group]) -> dict[tuple[str, str], str]:
    """A class for each run, unless there are too many to tell apart."""
    runs = list(dict.fromkeys(group.run for group in groups))
    return {run: f"ww-hue{place}" for place, run in enumerate(runs) if len(runs) <= _HUES}


def _keys(markers: dict[str, tuple[str, str]]) -> str:
    keys = (
        f'<span><svg class="{hue}" width="14" height="14" aria-hidden="true">{_marker(kind, 7, 7, "")}</svg> '
        f"{escape(name)}</span>"
        for name, (kind, hue) in markers.items()
    )
    return f'<div class="ww-keys ww-note">{"".join(keys)}</div>'


def _title(metric: str) -> str:
    return capitalised(NAMES[metric])


def _short_name(group: Group) -> str:
    return shortened(grids.language(group), _MOST_LETTERS)


def _scale(values: Sequence[float], start: float, end: float) -> tuple[Callable[[float], float], list[float]]:
    """From a fraction to a coordinate, and round ticks that enclose the values."""
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if max(values) - min(values) <= 5 * step + 1e-9)
    last = max(1, math.ceil(max(values) / step - 1e-9))
    first = min(last - 1, math.floor(min(values) / step + 1e-9))
    ticks = [step * tick for tick in range(first, last + 1)]
    return lambda value: start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), ticks


def _x_tick(x: float, height: float, value: float) -> str:
    return (
        f'<line class="ww-grid" x1="{x:.1f}" x2="{x:.1f}" y1="0" y2="{height}"/>'
        f'<text x="{x:.1f}" y="{height + 15}" text-anchor="middle">{100 * value:.0f}</text>'
    )


def _marker(kind: str, x: float, y: float, title: str) -> str:
    shape = {
        "model": "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
        "word_length": "m0-6 6 6-6 6-6-6z",
        "random": "m0-7v14",
    }
    return f'<path class="ww-point-{kind}" d="M{x:.1f} {y:.1f}{shape[kind]}"><title>{escape(title)}</title></path>'


def _figure(caption: str, width: float, height: float, parts: Sequence[str]) -> str:
    svg = f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{caption}">{"".join(parts)}</svg>'
    return f'<figure class="ww-plot" style="--width:{width}"><figcaption>{caption}</figcaption>{svg}</figure>'
