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
from whyword.schema import ExplainRequest, Notice, Stop
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.plan import Plan

_SEEDS = 2**32


class _WindowScores(NamedTuple):
    attribution: Attribution
    player_indices: Ints
    weight: float


def attribute(
    text: TextUnderExplanation, runner: Runner, label: int, plan: Plan, request: ExplainRequest
) -> Attribution:
    """A score for each of the text's players.

    Each of several windows is explained as a text of its own, in logits, and counts by its weight in the pooling.
    """
    noise = _noise(text, plan)
    if len(text.windows) == 1:
        masked = text.windows[0].masked(runner, label, plan.scale, noise)
        return _run_method(masked, plan, request)

    window_logits = text.windowed.window_logits(runner)
    weights = text.windowed.pooling.weights(window_logits, label).tolist()
    window_plan = replace(plan, samples=plan.samples_a_window(len(text.windows)))
    parts = []
    for index, (window, weight) in enumerate(zip(text.windows, weights, strict=True)):
        if not window.player_count:
            continue
        # No window alone can say which the text's top words are, so none stops on that.
        window_request = request.model_copy(update={"seed": (request.seed + index) % _SEEDS, "settle": False})
        masked = window.masked(runner, label, "logit", noise)
        attribution = _run_method(masked, window_plan, window_request)
        parts.append(_WindowScores(attribution, window.player_indices, weight))

    logits = text.windowed.pooling.pool(window_logits)
    explained_value = text.classifier.margin if plan.reads_traces else text.classifier.log_odds
    joined = _join(parts, len(text.players), whole=float(explained_value(logits, label)))
    return joined if plan.scale == "logit" else _in_probability(joined)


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
    for attribution, indices, weight in parts:
        scores[indices] += weight * attribution.scores
        if attribution.errors is not None:
            variances[indices] += (weight * attribution.errors) ** 2
        if draws is not None and attribution.draws is not None:
            draws[:, indices] += weight * attribution.draws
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
