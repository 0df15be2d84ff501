"""Running a plan's method on each window of a text, and joining the windows' scores."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Ints
from whyword.backends.runner import Runner
from whyword.methods.algebra import sigmoid
from whyword.methods.masked import Attribution, MaskedText
from whyword.schema import ExplainRequest, Notice, Scale, Stop
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.explained_window import MaskListener
from whyword.tasks.plan import Plan

_SEEDS = 2**32


class _WindowScores(NamedTuple):
    attribution: Attribution
    player_indices: Ints
    weights: Floats
    """[the window's players]."""


def attribute(
    text: TextUnderExplanation,
    runner: Runner,
    label: int,
    plan: Plan,
    request: ExplainRequest,
    listener: MaskListener | None = None,
) -> Attribution:
    """A score for each of the text's players.

    Each of several windows is explained as a text of its own, in logits or values, and counts by its weight in
    the pooling. `listener` hears only of masks of the whole text, and so of none if it has several windows.
    """
    noise = _noise(text, plan)
    if len(text.windows) == 1:
        masked = text.windows[0].masked(runner, label, plan.scale, noise, listener)
        return _run_method(masked, plan, request)

    window_logits = text.windowed.window_logits(runner)
    weights_by_window = _player_weights(text, text.windowed.pooling.weights(window_logits, label))
    window_plan = replace(plan, samples=plan.samples_a_window(len(text.windows)))
    window_scale: Scale = "logit" if plan.scale == "probability" else plan.scale
    parts = []
    for index, (window, weights) in enumerate(zip(text.windows, weights_by_window, strict=True)):
        if not window.player_count:
            continue
        # No window alone can say which the text's top words are, so none stops on that.
        window_request = request.model_copy(update={"seed": (request.seed + index) % _SEEDS, "settle": False})
        masked = window.masked(runner, label, window_scale, noise)
        attribution = _run_method(masked, window_plan, window_request)
        parts.append(_WindowScores(attribution, window.player_indices, weights))

    logits = text.windowed.pooling.pool(window_logits)
    explained_value = text.classifier.margin if plan.reads_traces else text.classifier.log_odds
    joined = _join(parts, len(text.players), whole=float(explained_value(logits, label)))
    return _in_probability(joined) if plan.scale == "probability" else joined


def _player_weights(text: TextUnderExplanation, window_weights: Floats) -> list[Floats]:
    """For each window, how much the score of each of its players counts.

    A query stands in every window. Its words lower the value of each passage that does not match, and all of those
    together would drown out the one that does. A passage's windows overlap too. So where the highest value decides,
    a word counts in its best window.
    """
    counts_once = text.classifier.description.has_values and text.windowed.long_text == "max"
    is_open = np.ones(len(text.players), bool)
    weights_by_window = {}
    for index in np.argsort(-window_weights, kind="stable").tolist():
        players = text.windows[index].player_indices
        weights_by_window[index] = window_weights[index] * is_open[players]
        if counts_once:
            is_open[players] = False
    return [weights_by_window[index] for index in range(len(text.windows))]


def _noise(text: TextUnderExplanation, plan: Plan) -> float:
    """Of the log-odds of a mask. Those of an option are its score less its rivals', and each has an error."""
    if plan.graph != "forward":
        return 0.0
    noise = text.classifier.backend.noise(plan.precision)
    return noise * math.sqrt(2) if text.classifier.description.head == "choice" else noise


def _run_method(text: MaskedText, plan: Plan, request: ExplainRequest) -> Attribution:
    options = {name: getattr(request, name) for name in plan.method.options}
    options |= {"samples": plan.samples, "seed": request.seed}
    return plan.method.function(text, **options)


def _join(parts: Sequence[_WindowScores], players: int, whole: float) -> Attribution:
    """The weighted sum. `base_value` is what the scores leave of `whole`. The windows' errors are independent."""
    first_draws = parts[0].attribution.draws
    has_errors = all(part.attribution.errors is not None for part in parts)
    scores = np.zeros(players)
    variances = np.zeros(players)
    draws = None if first_draws is None else np.zeros((len(first_draws), players))
    for attribution, indices, weights in parts:
        scores[indices] += weights * attribution.scores
        if attribution.errors is not None:
            variances[indices] += (weights * attribution.errors) ** 2
        if draws is not None and attribution.draws is not None:
            draws[:, indices] += weights * attribution.draws
    attributions = [part.attribution for part in parts]
    return Attribution(
        scores,
        whole - float(scores.sum()),
        errors=np.sqrt(variances) if has_errors else None,
        draws=draws,
        stopped=_weakest_stop(attributions),
        warnings=_first_warnings(attributions),
    )


def _in_probability(in_logits: Attribution) -> Attribution:
    """Rescale by the sigmoid's mean slope (Shrikumar et al. 2017), so that the scores add up to the probability."""
    rise = float(in_logits.scores.sum())
    base, whole = sigmoid(np.array([in_logits.base_value, in_logits.base_value + rise]))
    slope = (whole - base) / rise if abs(rise) > 1e-6 else base * (1 - base)

    def rescaled(values: Floats | None) -> Floats | None:
        return None if values is None else slope * values

    return replace(
        in_logits,
        scores=slope * in_logits.scores,
        base_value=float(base),
        errors=rescaled(in_logits.errors),
        draws=rescaled(in_logits.draws),
    )


def _weakest_stop(attributions: Sequence[Attribution]) -> Stop | None:
    """Never `exact`: a sum over windows is the whole text's Shapley value only where the pooling is linear."""
    stops = {attribution.stopped for attribution in attributions}
    if None in stops:
        return None
    return "tolerance" if "tolerance" in stops and "samples" not in stops else "samples"


def _first_warnings(attributions: Sequence[Attribution]) -> tuple[Notice, ...]:
    """One warning of each kind, which says in how many windows it arose."""
    warnings = [warning for attribution in attributions for warning in attribution.warnings]
    summaries = []
    for code, count in Counter(warning.code for warning in warnings).items():
        first = next(warning for warning in warnings if warning.code == code)
        message = f"in {count} of {len(attributions)} windows, and in the first of these: {first.message}"
        summaries.append(Notice(code=code, message=message))
    return tuple(summaries)
