"""What an explanation will cost, and which changes to its request would meet a deadline.

The figures for arithmetic and memory, here and in each method, are fitted to timings. tests/tasks/test_costs.py holds
them to what really runs.
"""

import functools
from bisect import bisect_right
from dataclasses import replace

from whyword.backends.graphs import TOKEN_COST
from whyword.errors import InvalidInput
from whyword.evaluation import faithfulness
from whyword.methods.method import MethodCost, Workload
from whyword.methods.registry import find_method
from whyword.schema import ExplainRequest
from whyword.tasks import counterfactual_cost
from whyword.tasks.cost import Cost
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.explained_window import WindowUnderExplanation
from whyword.tasks.plan import Plan, plan_of

_FEWEST_SAMPLES = 16
_SHARE_OF_THE_DEADLINE = 0.9  # That an offer may take, so that it still fits when the pace has moved a little.
_TRACES_A_WINDOW = 1.5  # Of several. One is traced again if the text's label is not its own, as half are taken to be.

_A_UNIT = Cost(arithmetic=3e-5, memory=1800)
_A_CALIBRATED_UNIT = Cost(arithmetic=5e-6, memory=1000)
_A_MASKED_ROW = Cost(arithmetic=1e-5, memory=400)
_A_MASKED_TOKEN = Cost(tokens=1, arithmetic=4e-7, memory=40)
_A_MASKED_WORD = Cost(arithmetic=1e-7)
_A_MASKED_CHARACTER = Cost(arithmetic=5e-8)
_A_DRAWN_SCORE = Cost(memory=24)
_A_SCORE_TO_RANK = Cost(arithmetic=1.5e-7)
_A_RANKED_WORD = Cost(arithmetic=6e-6)


def estimate(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, *, of_sentences: bool = False) -> Cost:
    """With `of_sentences`, as if the request's unit were the sentence."""
    word_counts = text.sentences_a_window if of_sentences else [window.player_count for window in text.windows]
    method_costs = _method_costs(text, request, plan, word_counts)
    backend = text.classifier.backend
    mask_token_cost = backend.token_cost("forward", plan.precision) if plan.graph == "forward" else 1
    gate_token_cost = backend.token_cost("ig", plan.precision) if plan.graph == "ig" else 0

    cost = replace(text.windowed.cost, tokens=_of_first_passes(text, plan))
    for window, words, of_the_method in zip(text.windows, word_counts, method_costs, strict=True):
        longest_row = window.window.longest_row
        of_a_mask = _of_a_mask(window, words)
        of_a_mask = replace(of_a_mask, tokens=of_a_mask.tokens * backend.length_cost(longest_row / 2))
        of_a_methods_mask = replace(of_a_mask, tokens=of_a_mask.tokens * mask_token_cost)
        gated_tokens = of_the_method.gate_passes * window.window.token_count * backend.length_cost(longest_row, "ig")
        cost += of_a_methods_mask * of_the_method.masks
        cost += Cost(tokens=gated_tokens * gate_token_cost, arithmetic=of_the_method.seconds)
        if request.faithfulness:
            cost += of_a_mask * faithfulness.MOST_ROWS

    if request.counterfactual:
        cost += counterfactual_cost.estimate(text)

    # The windows come one after another, so only the largest one's memory counts.
    cost += Cost(memory=max(each.memory for each in method_costs))
    draws = max(each.draws for each in method_costs)
    return cost + _of_the_reply(text, request, scores=sum(word_counts), draws=draws)


def check(cost: Cost, text: TextUnderExplanation, request: ExplainRequest, plan: Plan, timeout: float) -> None:
    """Refuse what an idle machine cannot finish in `timeout` seconds, and name the options that it can."""
    seconds = text.classifier.idle_seconds(cost)
    if seconds <= timeout:
        return
    offers = _offers(text, request, plan, timeout)
    fix = f"these would fit: {'; '.join(offers)}" if offers else "shorten the text, or allow more time"
    raise InvalidInput(
        f"{plan.name} on these {len(text.players)} words needs about {_rounded(seconds)} s, "
        f"and the deadline is {timeout:g} s; {fix}",
        code="too_slow",
        field="timeout",
    )


def _rounded(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def _offers(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, timeout: float) -> list[str]:
    """Changes to the request, each of which brings it within `timeout` seconds."""

    def seconds_of(other_plan: Plan, *, of_sentences: bool = False) -> float:
        return text.classifier.idle_seconds(estimate(text, request, other_plan, of_sentences=of_sentences))

    def seconds_with(samples: int) -> float:
        return seconds_of(replace(plan, samples=samples))

    gradient_methods = [name for name in text.classifier.methods if find_method(name).gradients]
    seconds_by_method = {name: seconds_of(plan_of(name, request)) for name in gradient_methods}
    quickest_first = sorted(gradient_methods, key=seconds_by_method.__getitem__)
    offers = [f"method: {name}" for name in quickest_first if seconds_by_method[name] <= timeout]
    if request.counterfactual:
        without_search = estimate(text, request.model_copy(update={"counterfactual": False}), plan)
        if text.classifier.idle_seconds(without_search) <= timeout:
            offers.append("counterfactual: false")
    if plan.method.gradients:
        return offers
    if seconds_of(plan, of_sentences=True) <= timeout:
        offers.append("unit: sentence")
    fitting_samples = bisect_right(range(plan.samples), _SHARE_OF_THE_DEADLINE * timeout, key=seconds_with) - 1
    if fitting_samples >= _FEWEST_SAMPLES:
        offers.append(f"samples: {fitting_samples}")
    return offers


def _method_costs(
    text: TextUnderExplanation, request: ExplainRequest, plan: Plan, word_counts: list[int]
) -> list[MethodCost]:
    """What the method declares for each window. It does not run on one without words."""
    samples = plan.samples_a_window(len(text.windows))
    tokens = max(window.token_count for window in text.windowed.windows)
    may_stop = request.settle or request.tolerance is not None

    @functools.cache
    def cost_of(words: int) -> MethodCost:
        return plan.method.cost(Workload(words, tokens, samples, may_stop)) if words else MethodCost()

    return [cost_of(words) for words in word_counts]


def _of_first_passes(text: TextUnderExplanation, plan: Plan) -> float:
    """What the unmasked windows cost, in tokens of the forward graph."""
    calibrator = text.classifier.calibrator
    is_traced = plan.reads_traces or (calibrator is not None and calibrator.reads_traces)
    if not is_traced:
        return text.windowed.token_cost()
    traces_a_window = _TRACES_A_WINDOW if plan.reads_traces and len(text.windows) > 1 else 1
    return text.windowed.token_cost("lrp") * TOKEN_COST["lrp"] * traces_a_window


def _of_a_mask(window: WindowUnderExplanation, words: int) -> Cost:
    """Deleting its words, and tokenising, running and keeping its rows."""
    of_rows = _A_MASKED_ROW * window.window.row_count + _A_MASKED_TOKEN * window.mean_mask_tokens
    return of_rows + _A_MASKED_WORD * words + _A_MASKED_CHARACTER * window.window.character_count


def _of_the_reply(text: TextUnderExplanation, request: ExplainRequest, *, scores: int, draws: int) -> Cost:
    """Its words, and their agreement with the rationale, which is measured again for each draw of the scores."""
    units = max(scores, len(text.units))
    cost = _A_UNIT * units + _A_DRAWN_SCORE * (draws * scores)
    if text.classifier.calibrator:
        cost += _A_CALIBRATED_UNIT * units
    if request.rationale is None:
        return cost
    entries = request.rationale.rank or []
    ranked_words = sum(len(entry) if isinstance(entry, list) else 1 for entry in entries)
    compared_words = ranked_words + min(request.top_k, units) if ranked_words else 0
    of_one_agreement = _A_SCORE_TO_RANK * units + _A_RANKED_WORD * compared_words
    return cost + of_one_agreement * (1 + draws)
