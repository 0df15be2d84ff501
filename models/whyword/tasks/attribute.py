"""Running a plan's method on each window of a text, and joining the windows' scores."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whyword.arrays import Floats, Ints
from whyword.backends.runner import Runner
from whyword.methods import load_method
from whyword.methods.by_sentence import by_sentence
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
        return _run_method(text.windows[0].masked(runner, label, plan.scale, noise), plan, request)

    window_logits = text.windowed.window_logits(runner)
    weights = text.windowed.pooling.weights(window_logits, label)
    window_plan = replace(plan, samples=plan.samples_a_window(len(text.windows)))
    parts = []
    for index, (window, weight) in enumerate(zip(text.windows, weights.tolist(), strict=True)):
        if window.player_count:
            # No window alone can say which the text's top words are, so none stops on that.
            window_request = request.model_copy(update={"seed": (request.seed + index) % _SEEDS, "settle": False})
            attribution = _run_method(window.masked(runner, label, "logit", noise), window_plan, window_request)
            parts.append(_WindowScores(attribution, window.player_indices, weight))

    logits, classifier = text.windowed.pooling.pool(window_logits), text.classifier
    whole = classifier.margin(logits, label) if plan.method == "lrp" else float(classifier.log_odds(logits, label))
    joined = _join(parts, len(text.players), whole)
    return joined if plan.scale == "logit" else _in_probability(joined)


def _noise(text: TextUnderExplanation, plan: Plan) -> float:
    """Of the log-odds of a mask. Those of an option are its score less its rivals', and each has an error."""
    if plan.graph != "forward":
        return 0.0
    classifier = text.classifier
    return classifier.backend.noise(plan.precision) * (math.sqrt(2) if classifier.manifest.head == "choice" else 1)


def _run_method(text: MaskedText, plan: Plan, request: ExplainRequest) -> Attribution:
    if plan.by_sentence:
        return by_sentence(text, samples=plan.samples, seed=request.seed)
    stops = {}
    if plan.method == "shapley":
        top_k = request.top_k if request.settle else None
        stops = {"tolerance": request.tolerance, "top_k": top_k, "absolute": request.importance == "absolute"}
    return load_method(plan.method)(text, samples=plan.samples, seed=request.seed, **stops)


def _join(parts: Sequence[_WindowScores], players: int, whole: float) -> Attribution:
    """The weighted sum. `base_value` is what the scores leave of `whole`. The windows' errors are independent."""
    first_draws = parts[0].attribution.draws
    scores, variances = np.zeros(players), np.zeros(players)
    draws = None if first_draws is None else np.zeros((len(first_draws), players))
    for attribution, indices, weight in parts:
        scores[indices] += weight * attribution.scores
        if draws is not None and attribution.draws is not None and attribution.errors is not None:
            variances[indices] += (weight * attribution.errors) ** 2
            draws[:, indices] += weight * attribution.draws
    attributions = [part.attribution for part in parts]
    return Attribution(
        scores,
        whole - float(scores.sum()),
        errors=None if draws is None else np.sqrt(variances),
        draws=draws,
        stopped=_weakest_stop(attributions),
        warnings=_first_warnings(attributions),
    )


def _in_probability(in_logits: Attribution) -> Attribution:
    """Rescale by the sigmoid's mean slope (Shrikumar et al. 2017), so that the scores add up to the probability."""
    rise = float(in_logits.scores.sum())
    base, whole = np.exp(-np.logaddexp(0, [-in_logits.base_value, -in_logits.base_value - rise]))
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
