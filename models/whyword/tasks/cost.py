"""What an explanation will cost, in tokens through the forward graph, before any of it runs."""

import math
from bisect import bisect_right
from dataclasses import replace

from whyword.backends.onnx.engine import TOKEN_COST
from whyword.errors import InvalidInput
from whyword.evaluation import faithfulness
from whyword.methods import by_sentence, ig
from whyword.schema import GRADIENT_METHODS, ExplainRequest
from whyword.tasks.explained_text import TextUnderExplanation
from whyword.tasks.plan import Plan
from whyword.text.words import split_sentences

_FEWEST_SAMPLES = 16
_DEEPER_ROW_SHARE = 0.25  # Below its first split, `by_sentence` runs rows of about this share of the usual length.


def estimate(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, *, of_sentences: bool = False) -> float:
    """With `of_sentences`, as if the request's unit were the sentence."""
    cost = _passes(text, plan) * text.windowed.token_count
    samples = plan.samples_a_window(len(text.windows))
    for window in text.windows:
        words = len(split_sentences(window.maskable_texts)) if of_sentences else len(window.players)
        masks = _masks(plan, words, samples) + faithfulness.MOST_ROWS * request.faithfulness
        cost += masks * window.mean_mask_tokens
    return cost


def check(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, timeout: float) -> None:
    """Refuse what an idle machine cannot finish in `timeout` seconds, and name the options that it can."""
    pace = text.classifier.engine.idle_seconds_per_token()
    cost = estimate(text, request, plan)
    if cost * pace <= timeout:
        return
    offers = _offers(text, request, plan, room=timeout / pace)
    fix = f"these would fit: {'; '.join(offers)}" if offers else "shorten the text, or allow more time"
    raise InvalidInput(
        f"timeout: {plan.method} on these {len(text.players)} words needs about {_rounded(cost * pace)} s, "
        f"and the deadline is {timeout:g} s; {fix}",
        code="too_slow",
    )


def _rounded(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def _offers(text: TextUnderExplanation, request: ExplainRequest, plan: Plan, *, room: float) -> list[str]:
    """Changes to the request, each of which brings it within `room` tokens."""
    offers = []
    for method in GRADIENT_METHODS if text.classifier.engine.has_gradients else ():
        if estimate(text, request, Plan(method, "logit", plan.samples)) <= room:
            offers.append(f"method: {method}")
    if plan.method in GRADIENT_METHODS:
        return offers
    if estimate(text, request, plan, of_sentences=True) <= room:
        offers.append("unit: sentence")

    def cost_with(samples: int) -> float:
        return estimate(text, request, replace(plan, samples=samples))

    # A tenth is left over, so that the offer still fits when the pace has moved a little.
    fewer = bisect_right(range(plan.samples), 0.9 * room, key=cost_with) - 1
    if fewer >= _FEWEST_SAMPLES:
        offers.append(f"samples: {fewer}")
    return offers


def _passes(text: TextUnderExplanation, plan: Plan) -> float:
    """What the unmasked windows cost, in passes through the forward graph."""
    if plan.method == "lrp":
        # A window is traced again if the text's label is not its own, which is taken to be so for half of several.
        return TOKEN_COST["lrp"] * (1 if len(text.windows) == 1 else 1.5)
    first = TOKEN_COST["lrp" if text.classifier.calibrator else "forward"]
    return first + (ig.STEPS * TOKEN_COST["ig"] if plan.method == "ig" else 0)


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


def _distinct_lime_masks(words: int, samples: int) -> float:
    """lime draws each number of words equally often, so it repeats the masks of the sizes that have few."""
    counts = (min(math.comb(words, min(size, words - size, 20)), 10**9) for size in range(words))
    return sum(count * (1 - (1 - 1 / count) ** (samples / words)) for count in counts)
