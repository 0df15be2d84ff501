"""What an explanation will cost, in tokens through the forward graph, before any of it runs."""

import math

from whyword.backends.onnx.engine import LRP_COST
from whyword.backends.onnx.packing import count_tokens
from whyword.errors import InvalidInput
from whyword.evaluation import faithfulness
from whyword.schema import ExplainRequest, Method
from whyword.tasks.reading import Reading
from whyword.text.words import split_sentences

_FEWEST_SAMPLES = 16


def estimate(reading: Reading, request: ExplainRequest, method: Method, words: int) -> float:
    whole = count_tokens(reading.whole)
    masks: float = {
        "lrp": 0,
        "shap": min(request.samples, words * words + 1),  # Near the masks of a balanced tree.
        "lime": _distinct_lime_masks(words, request.samples),
        "shapley": min(request.samples, 2 ** min(words, 20)),
    }[method]
    first = whole * (LRP_COST if method == "lrp" or reading.classifier.calibrator else 1)
    return first + (masks + faithfulness.MOST_ROWS * request.faithfulness) * _mean_row(reading)


def check(reading: Reading, request: ExplainRequest, timeout: float) -> None:
    """Refuse what an idle machine cannot finish in `timeout` seconds, and name the options that it can."""
    pace = reading.classifier.engine.seconds_per_token()
    room, words = timeout / pace, len(reading.players)
    cost = estimate(reading, request, request.method, words)
    if cost <= room:
        return
    options = []
    if reading.classifier.engine.has_lrp and estimate(reading, request, "lrp", words) <= room:
        options.append("method: lrp")
    if estimate(reading, request, request.method, len(split_sentences(reading.seen))) <= room:
        options.append("unit: sentence")
    # A tenth is left over, so that the offer still fits when the pace has moved a little.
    fewer = int((0.9 * room - estimate(reading, request, request.method, 0)) / _mean_row(reading))
    if request.method != "lrp" and fewer >= _FEWEST_SAMPLES:
        options.append(f"samples: {fewer}")
    fix = f"these would fit: {'; '.join(options)}" if options else "shorten the text, or allow more time"
    raise InvalidInput(
        f"timeout: {request.method} on these {words} words needs about {cost * pace:.3g} s, "
        f"and the deadline is {timeout:g} s; {fix}",
        code="too_slow",
    )


def _distinct_lime_masks(words: int, samples: int) -> float:
    """lime draws each number of words equally often, so it repeats the masks of the sizes that have few."""
    counts = (min(math.comb(words, min(size, words - size, 20)), 10**9) for size in range(words))
    return sum(count * (1 - (1 - 1 / count) ** (samples / words)) for count in counts)


def _mean_row(reading: Reading) -> float:
    """The tokens of one mask. Every method keeps half of the words on average, and all control tokens and options."""
    spans = [span for encoded in reading.inputs for span in encoded.spans]
    return len(spans) - sum(span is not None and span.segment < len(reading.seen) for span in spans) / 2
