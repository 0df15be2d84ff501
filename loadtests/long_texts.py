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

import httpx
import numpy as np
from scipy.special import logit

import whyword
from loadtests import corpus, exact, reviews
from loadtests.serving import serving
from loadtests.timing import seconds
from whyword.arrays import Floats

REVIEWS = 30
DELETED_SHARES = (0.02, 0.05, 0.1, 0.2)
SERVED_LENGTHS = (30, 150, 600, 1500)
SCALED_LENGTHS = (1000, 10_000)

NEUTRAL_WORDS = 3000
PLACES = (0, 0.25, 0.5, 0.75, 1)
DECIDING_SENTENCES = {
    "Avoid this awful film.": "negative",
    "This is a wonderful film, and I loved every minute.": "positive",
}
_SUBJECTS = ("The driver", "A clerk", "Her neighbour", "The second witness", "One of the sisters", "The teacher")
_ACTIONS = ("walks to", "writes to", "parks near", "asks about", "waits outside", "takes the bus to")
_PLACES = ("the station", "the town hall", "an office", "the harbour", "a shop on the corner", "the school")
_TIMES = ("on Tuesday", "at noon", "in the third scene", "in March", "after lunch", "the next day")


def fall_in_log_odds(model: whyword.Model, explanation: whyword.Explanation) -> float:
    """The mean over deleting the top 2, 5, 10 and 20% of the words, by signed score."""
    strongest_first = np.argsort(-exact.scores(explanation), kind="stable")
    masks = np.ones((1 + len(DELETED_SHARES), len(strongest_first)), bool)
    for mask, share in zip(masks[1:], DELETED_SHARES, strict=True):
        mask[strongest_first[: max(1, round(share * len(mask)))]] = False
    whole, *after_deleting = logit(exact.masked_text(model, explanation.text)(masks))
    return float(whole - np.mean(after_deleting))


def compare_falls(model: whyword.Model, texts: Sequence[str]) -> None:
    model.explain(texts[0])  # Opening the graph is not timed.
    auto_falls, lrp_falls, auto_seconds, predict_seconds = [], [], [], []
    for text in texts:
        predict_seconds.append(statistics.median(seconds(partial(model.predict, [text])) for _ in range(3)))
        began = time.perf_counter()
        explanation = model.explain(text)
        auto_seconds.append(time.perf_counter() - began)
        auto_falls.append(fall_in_log_odds(model, explanation))
        lrp_falls.append(fall_in_log_odds(model, model.explain(text, method="lrp")))

    print(f"{model.name}, {len(texts)} reviews: the fall is {_mean_and_error(np.array(auto_falls))} for auto", end="")
    print(f" and {_mean_and_error(np.array(lrp_falls))} for lrp: {sum(auto_falls) / sum(lrp_falls):.3f}×")
    print(
        f"auto takes {statistics.mean(auto_seconds):.2f} s: {sum(auto_seconds) / sum(predict_seconds):.1f} predictions"
    )


def _mean_and_error(values: Floats) -> str:
    return f"{values.mean():.2f} ± {values.std(ddof=1) / len(values) ** 0.5:.2f}"


def post_reviews(every_review: list[str]) -> None:
    with serving() as (url, _):
        for length in SERVED_LENGTHS:
            body = {"text": reviews.joined(every_review, length), "rationale": {"span": [3, 4], "rank": [4, 3]}}
            reply = httpx.post(f"{url}/v1/explain", json=body, timeout=120, trust_env=False)
            print(f"{length} words: {reply.status_code} in {reply.elapsed.total_seconds():.1f} s", end="; ")
            explanation = whyword.Explanation.model_validate_json(reply.raise_for_status().content)
            scored = sum(word.score is not None for word in explanation.words)
            ranks = len({word.rank for word in explanation.words})
            warnings = [warning.code for warning in explanation.warnings]
            print(f"{explanation.method} scored {scored} of {len(explanation.words)} in {ranks} ranks; {warnings=}")


def compare_lengths(model_name: str, every_review: list[str]) -> None:
    """Each length gets a process of its own, so that the peak of memory is its own."""
    measured = []
    for length in SCALED_LENGTHS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            spent, peak = process.submit(_time_and_memory, model_name, reviews.joined(every_review, length)).result()
        print(f"{length} words: {spent:.1f} s, and at most {peak / 1e9:.2f} GB")
        measured.append((spent, peak))
    time_ratio, memory_ratio = np.divide(measured[1], measured[0])
    print(f"{time_ratio:.1f}× the time, and {memory_ratio:.2f}× the memory")


def _time_and_memory(model_name: str, text: str) -> tuple[float, int]:
    model = whyword.load(model_name)
    model.explain("Opening the graph is not timed.", method="ig")
    spent = seconds(partial(model.explain, text))
    return spent, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def neutral_sentences(words: int) -> list[str]:
    """Plain statements that hold no opinion, and at least so many words together."""
    every = [" ".join(parts) + "." for parts in itertools.product(_SUBJECTS, _ACTIONS, _PLACES, _TIMES)]
    random.Random(0).shuffle(every)
    words_so_far = np.cumsum([len(sentence.split()) for sentence in every])
    return every[: np.searchsorted(words_so_far, words) + 1]


def find_deciding_sentences(model: whyword.Model) -> None:
    neutral = neutral_sentences(NEUTRAL_WORDS)
    for (sentence, label), place in itertools.product(DECIDING_SENTENCES.items(), PLACES):
        before = round(place * len(neutral))
        text = " ".join([*neutral[:before], sentence, *neutral[before:]])
        explanation = model.explain(text, long_text="max")
        top = next(word for word in explanation.words if word.rank == 1)
        sets_label = explanation.label.lower() == label
        holds_top_word = 0 <= top.start - text.index(sentence) < len(sentence)
        print(f"{sentence!r} at {place:.0%}: {sets_label=}, {holds_top_word=} ({top.text})", flush=True)


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("part", choices=["fall", "service", "scaling", "deciding"])
    parser.add_argument("--model", default="xlmr-sentiment", help="for all parts but service")
    args = parser.parse_args()
    every_review = reviews.read(args.data)
    if args.part == "fall":
        compare_falls(whyword.load(args.model), reviews.of_length(every_review, 70, 130)[:REVIEWS])
    elif args.part == "service":
        post_reviews(every_review)
    elif args.part == "scaling":
        compare_lengths(args.model, every_review)
    else:
        find_deciding_sentences(whyword.load(args.model))


if __name__ == "__main__":
    main()
