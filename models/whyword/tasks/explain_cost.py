"""What an explanation will cost, and which changes to its request would meet a deadline.

The figures for arithmetic and memory are fitted to timings; tests/tasks/test_costs.py holds them to what really runs.
"""

import functools
import math
from bisect import bisect_right
from collections import Counter
from dataclasses import replace

from whyword.backends.graphs import TOKEN_COST
from whyword.errors import InvalidInput
from whyword.evaluation import faithfulness
from whyword.methods import by_sentence, ig
from whyword.methods.coalitions import MOST_FITTED, most_refitted, pool_size
from whyword.methods.masked import DRAWS
from whyword.schema import GRADIENT_METHODS, ExplainRequest
from whyword.tasks.cost import Cost
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.explained_window import WindowUnderExplanation
from whyword.tasks.plan import Plan

_FEWEST_SAMPLES = 16
_DEEPER_ROW_SHARE = 0.25  # Below its first split, `by_sentence` runs rows of about this share of the usual length.

_A_UNIT = Cost(arithmetic=3e-5, memory=1800)
_A_CALIBRATED_UNIT = Cost(arithmetic=5e-6, memory=1000)
_A_MASKED_ROW = Cost(arithmetic=1e-5, memory=400)
_A_MASKED_TOKEN = Cost(tokens=1, arithmetic=4e-7, memory=40)
_A_MASKED_WORD = Cost(arithmetic=1e-7)
_A_MASKED_CHARACTER = Cost(arithmetic=5e-8)
_A_SHARE_OF_A_TOKEN = Cost(arithmetic=1e-8, memory=8)
_A_DRAWN_SCORE = Cost(memory=24)
_A_SCORE_TO_RANK = Cost(arithmetic=1.5e-7)
_A_RANKED_WORD = Cost(arithmetic=6e-6)


def estimate(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, *, of_sentences: bool = False) -> Cost:
    """With `of_sentences`, as if the request's unit were the sentence."""
    cost = replace(text.windowed.cost, tokens=_passes(text, plan) * text.windowed.token_count)
    samples = plan.samples_a_window(len(text.windows))
    word_counts = text.sentences_a_window if of_sentences else [window.player_count for window in text.windows]
    token_cost = text.classifier.backend.token_cost(plan.graph, plan.precision)
    for window, words in zip(text.windows, word_counts, strict=True):
        of_a_mask = _of_a_mask(window, words)
        cost += replace(of_a_mask, tokens=of_a_mask.tokens * token_cost) * _masks(plan, words, samples)
        cost += of_a_mask * (faithfulness.MOST_ROWS * request.faithfulness)
    return cost + _of_the_method(text, request, plan, word_counts) + _of_the_reply(text, request, plan, word_counts)


def check(cost: Cost, text: TextUnderExplanation, request: ExplainRequest, plan: Plan, timeout: float) -> None:
    """Refuse what an idle machine cannot finish in `timeout` seconds, and name the options that it can."""
    seconds = cost.seconds(text.classifier.backend.idle_seconds_per_token())
    if seconds <= timeout:
        return
    offers = _offers(text, request, plan, timeout)
    fix = f"these would fit: {'; '.join(offers)}" if offers else "shorten the text, or allow more time"
    raise InvalidInput(
        f"{plan.method} on these {len(text.players)} words needs about {_rounded(seconds)} s, "
        f"and the deadline is {timeout:g} s; {fix}",
        code="too_slow",
        field="timeout",
    )


def _idle_seconds(
    text: TextUnderExplanation, request: ExplainRequest, plan: Plan, *, of_sentences: bool = False
) -> float:
    cost = estimate(text, request, plan, of_sentences=of_sentences)
    return cost.seconds(text.classifier.backend.idle_seconds_per_token())


def _rounded(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def _offers(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, timeout: float) -> list[str]:
    """Changes to the request, each of which brings it within `timeout` seconds."""
    offers = []
    for method in GRADIENT_METHODS if text.classifier.backend.has_gradients else ():
        if _idle_seconds(text, request, Plan(method, "logit", plan.samples, precision=request.precision)) <= timeout:
            offers.append(f"method: {method}")
    if plan.method in GRADIENT_METHODS:
        return offers
    if _idle_seconds(text, request, plan, of_sentences=True) <= timeout:
        offers.append("unit: sentence")

    def seconds_with(samples: int) -> float:
        return _idle_seconds(text, request, replace(plan, samples=samples))

    # A tenth is left over, so that the offer still fits when the pace has moved a little.
    fewer = bisect_right(range(plan.samples), 0.9 * timeout, key=seconds_with) - 1
    if fewer >= _FEWEST_SAMPLES:
        offers.append(f"samples: {fewer}")
    return offers


def _of_a_mask(window: WindowUnderExplanation, words: int) -> Cost:
    """Deleting its words, and tokenising, running and keeping its rows."""
    rows = _A_MASKED_ROW * window.window.row_count + _A_MASKED_TOKEN * window.mean_mask_tokens
    return rows + _A_MASKED_WORD * words + _A_MASKED_CHARACTER * window.window.character_count


def _of_the_method(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, word_counts: list[int]) -> Cost:
    """Its own work. The windows come one after another, so only the largest one's memory counts."""
    samples = plan.samples_a_window(len(text.windows))
    may_stop = request.settle or request.tolerance is not None
    tokens = max(window.token_count for window in text.windowed.windows)
    arithmetic = memory = 0.0
    for words, windows in Counter(word_counts).items():
        if plan.method in GRADIENT_METHODS:
            own = Cost(arithmetic=2e-4) + _A_SHARE_OF_A_TOKEN * (words * tokens)
        elif plan.by_sentence:
            splits = samples / (by_sentence.ROWS_A_PART * by_sentence.MOST_PARTS)
            own = Cost(arithmetic=7e-3 * splits)
        elif plan.method == "shap":
            own = _of_shap(words, _masks(plan, words, samples))
        elif plan.method == "lime":
            own = _of_lime(words, samples)
        else:
            own = _of_shapley(words, samples, may_stop=may_stop)
        arithmetic += own.arithmetic * windows
        memory = max(memory, own.memory)
    return Cost(arithmetic=arithmetic, memory=memory)


def _of_shap(words: int, masks: float) -> Cost:
    """Each merge of its tree looks for the closest pair of neighbours."""
    arithmetic = 2e-4 + 1e-5 * words + 3e-8 * words**2 + masks * (5e-6 + 2e-9 * words)
    return Cost(arithmetic=arithmetic, memory=masks * (500 + words))


def _of_lime(words: int, samples: int) -> Cost:
    """The regression has a row for each sample."""
    arithmetic = 6e-4 + 4e-5 * words + 8e-11 * words**3 + samples * (3e-6 + 8e-8 * words + 2e-10 * words**2)
    return Cost(arithmetic=arithmetic, memory=45 * samples * words + 24 * words**2)


def _of_shapley(words: int, samples: int, *, may_stop: bool) -> Cost:
    """The pool's regression, and the surrogate's fit and its guesses for the masks that do not run."""
    pool = min(pool_size(words, samples), 2 ** min(words, 20))
    regression = Cost(arithmetic=2e-3 + pool * words * (1.2e-7 + 2e-10 * words), memory=50 * pool * words)
    if not may_stop and samples + 1 >= pool:
        return regression
    rows = min(samples, pool, MOST_FITTED)
    fit = 6e-3 + 1.2e-9 * (min(rows, most_refitted(words, samples)) ** 3 + words**3)
    guesses = pool * (2e-8 * rows + 1.6e-7 * words) * (3 if may_stop else 1)
    return regression + Cost(arithmetic=fit + guesses, memory=pool * (4 * rows + 15 * words) + 25 * rows**2)


def _of_the_reply(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, word_counts: list[int]) -> Cost:
    """Its words, and their agreement with the rationale, which is measured again for each draw of the scores."""
    scores = sum(word_counts)
    units = max(scores, len(text.units))
    draws = DRAWS if plan.method in ("lime", "shapley") and not plan.by_sentence else 0
    cost = _A_UNIT * units + _A_DRAWN_SCORE * (draws * scores)
    if text.classifier.calibrator:
        cost += _A_CALIBRATED_UNIT * units
    if request.rationale is None:
        return cost
    entries = request.rationale.rank or []
    ranked = sum(len(entry) if isinstance(entry, list) else 1 for entry in entries)
    compared = ranked + min(request.top_k, units) if ranked else 0
    return cost + (_A_SCORE_TO_RANK * units + _A_RANKED_WORD * compared) * (1 + draws)


def _passes(text: TextUnderExplanation, plan: Plan) -> float:
    """What the unmasked windows cost, in passes through the forward graph."""
    if plan.method == "lrp":
        # A window is traced again if the text's label is not its own, which is taken to be so for half of several.
        return TOKEN_COST["lrp"] * (1 if len(text.windows) == 1 else 1.5)
    first = TOKEN_COST["lrp" if text.classifier.calibrator else "forward"]
    if plan.method == "ig":
        return first + ig.STEPS * text.classifier.backend.token_cost("ig", plan.precision)
    return first


def _masks(plan: Plan, words: int, samples: int) -> float:
    """The distinct masks that one window runs, counted in masks of the usual length."""
    if plan.method in GRADIENT_METHODS:
        return 0
    if plan.by_sentence:
        rows = min(samples, 2 * by_sentence.ROWS_A_PART * words)
        first_split = min(rows, by_sentence.ROWS_A_PART * by_sentence.MOST_PARTS)
        return first_split + (rows - first_split) * _DEEPER_ROW_SHARE
    if plan.method == "shap":
        return min(samples, words * words + 1)  # Near the masks of a balanced tree.
    if plan.method == "lime":
        return _distinct_lime_masks(words, samples)
    return min(samples, 2 ** min(words, 20))


@functools.lru_cache(4096)
def _distinct_lime_masks(words: int, samples: int) -> float:
    """lime draws each number of words equally often, so it repeats the masks of the sizes that have few."""
    counts = (min(math.comb(words, min(size, words - size, 20)), 10**9) for size in range(words))
    return sum(count * (1 - (1 - 1 / count) ** (samples / words)) for count in counts)
