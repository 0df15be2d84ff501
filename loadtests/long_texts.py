"""The default method on long texts: how faithful it is, how its cost grows, and whether it finds one sentence."""

import itertools
import multiprocessing
import random
import resource
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import httpx
import numpy as np

import whyword
from loadtests import corpus, reviews
from loadtests.explanations import fall_in_log_odds, scores_of
from loadtests.figures import mean_and_error
from loadtests.serving import serving
from loadtests.timing import seconds

REVIEWS = 30
TIMED_PREDICTIONS = 3
SERVED_LENGTHS = (30, 150, 600, 1500)
SCALED_LENGTHS = (1000, 10_000)

NEUTRAL_WORDS = 3000
SHARES_BEFORE_THE_SENTENCE = (0, 0.25, 0.5, 0.75, 1)
DECIDING_SENTENCES = {
    "Avoid this awful film.": "negative",
    "This is a wonderful film, and I loved every minute.": "positive",
}
_SUBJECTS = ("The driver", "A clerk", "Her neighbour", "The second witness", "One of the sisters", "The teacher")
_ACTIONS = ("walks to", "writes to", "parks near", "asks about", "waits outside", "takes the bus to")
_PLACES = ("the station", "the town hall", "an office", "the harbour", "a shop on the corner", "the school")
_TIMES = ("on Tuesday", "at noon", "in the third scene", "in March", "after lunch", "the next day")


class Usage(NamedTuple):
    """What one explanation took."""

    seconds: float
    peak_bytes: int


def compare_falls(model: whyword.Model, texts: Sequence[str]) -> None:
    """Print the faithfulness of `auto` and of `lrp`, and the time of `auto`."""
    model.explain(texts[0])  # Opening the graph is not timed.
    auto_falls = []
    lrp_falls = []
    auto_seconds = []
    predict_seconds = []
    for text in texts:
        predict_runs = [seconds(partial(model.predict, [text])) for _ in range(TIMED_PREDICTIONS)]
        predict_seconds.append(statistics.median(predict_runs))
        began = time.perf_counter()
        explanation = model.explain(text)
        auto_seconds.append(time.perf_counter() - began)
        auto_falls.append(fall_in_log_odds(model, text, scores_of(explanation)))
        lrp_falls.append(fall_in_log_odds(model, text, scores_of(model.explain(text, method="lrp"))))

    print(
        f"{model.name}, {len(texts)} reviews: the fall is {mean_and_error(auto_falls)} for auto "
        f"and {mean_and_error(lrp_falls)} for lrp: {sum(auto_falls) / sum(lrp_falls):.3f}×"
    )
    in_predictions = sum(auto_seconds) / sum(predict_seconds)
    print(f"auto takes {statistics.mean(auto_seconds):.2f} s: {in_predictions:.1f} predictions")


def post_reviews(all_reviews: list[str]) -> None:
    """Print the service's time for each length, and whether it tells the words apart."""
    with serving() as (url, _):
        for length in SERVED_LENGTHS:
            body = {"text": reviews.joined(all_reviews, length), "rationale": {"span": [3, 4], "rank": [4, 3]}}
            reply = httpx.post(f"{url}/v1/explain", json=body, timeout=120, trust_env=False)
            print(f"{length} words: {reply.status_code} in {reply.elapsed.total_seconds():.1f} s", end="; ")
            explanation = whyword.Explanation.model_validate_json(reply.raise_for_status().content)
            words = explanation.words
            scored_count = sum(word.score is not None for word in words)
            rank_count = len({word.rank for word in words})
            warnings = [warning.code for warning in explanation.warnings]
            print(f"{explanation.method} scored {scored_count} of {len(words)} in {rank_count} ranks; {warnings=}")


def compare_lengths(model_name: str, all_reviews: list[str]) -> None:
    """Print how time and memory grow. Each length gets a new process, so that the peak of memory is its own."""
    usages = []
    for length in SCALED_LENGTHS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            usage = process.submit(_usage, model_name, reviews.joined(all_reviews, length)).result()
        print(f"{length} words: {usage.seconds:.1f} s, and at most {usage.peak_bytes / 1e9:.2f} GB")
        usages.append(usage)
    shorter, longer = usages
    time_ratio = longer.seconds / shorter.seconds
    memory_ratio = longer.peak_bytes / shorter.peak_bytes
    print(f"{time_ratio:.1f}× the time, and {memory_ratio:.2f}× the memory")


def _usage(model_name: str, text: str) -> Usage:
    model = whyword.load(model_name)
    model.explain("Opening the graph is not timed.", method="ig")
    spent = seconds(partial(model.explain, text))
    peak_kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Usage(spent, 1024 * peak_kibibytes)


def neutral_sentences(words: int) -> list[str]:
    """Plain statements that hold no opinion, and at least so many words together."""
    sentences = [" ".join(parts) + "." for parts in itertools.product(_SUBJECTS, _ACTIONS, _PLACES, _TIMES)]
    random.Random(0).shuffle(sentences)
    words_so_far = np.cumsum([len(sentence.split()) for sentence in sentences])
    return sentences[: np.searchsorted(words_so_far, words) + 1]


def find_deciding_sentences(model: whyword.Model) -> None:
    """Print whether one sentence of opinion among neutral ones sets the label, and holds the strongest word."""
    neutral = neutral_sentences(NEUTRAL_WORDS)
    for (sentence, label), share in itertools.product(DECIDING_SENTENCES.items(), SHARES_BEFORE_THE_SENTENCE):
        place = round(share * len(neutral))
        text = " ".join([*neutral[:place], sentence, *neutral[place:]])
        explanation = model.explain(text, long_text="max")
        top_word = next(word for word in explanation.words if word.rank == 1)
        sets_label = explanation.label.lower() == label
        sentence_start = text.index(sentence)
        holds_top_word = sentence_start <= top_word.start < sentence_start + len(sentence)
        print(f"{sentence!r} at {share:.0%}: {sets_label=}, {holds_top_word=} ({top_word.text})", flush=True)


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("part", choices=["fall", "service", "scaling", "deciding"])
    parser.add_argument("--model", default="xlmr-sentiment", help="for all parts but service")
    args = parser.parse_args()
    all_reviews = reviews.read(args.data)
    if args.part == "fall":
        compare_falls(whyword.load(args.model), reviews.of_typical_length(all_reviews)[:REVIEWS])
    elif args.part == "service":
        post_reviews(all_reviews)
    elif args.part == "scaling":
        compare_lengths(args.model, all_reviews)
    else:
        find_deciding_sentences(whyword.load(args.model))


if __name__ == "__main__":
    main()
