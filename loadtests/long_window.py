"""A classifier with a long window, such as ModernBERT: its answers against torch, its speed, and its memory."""

import resource
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

import whyword
from loadtests import corpus, reviews
from loadtests.speed import race, sentences
from loadtests.speed.race import Contender, Match
from loadtests.timing import cpu_name

COMPARED_WORDS = (3, 40, 100, 300, 900)
TIMED_WORDS = 600
_WARM_UP = "Warm up now"
_REPEAT_SECONDS = 5


def compare_with_torch(model: whyword.Model, all_reviews: list[str]) -> None:
    """Print the largest error of a logit, for texts and pairs on both sides of the local window."""
    import torch  # The other parts leave it out, for the sake of the memory.

    from loadtests.speed.stock import on_torch

    network, tokenizer = on_torch(model)
    texts = [reviews.joined(all_reviews, words) for words in COMPARED_WORDS]
    passages = [*((text,) for text in texts), (texts[0], texts[1]), (texts[2], texts[1])]
    with torch.inference_mode():
        in_torch = np.vstack([network(**tokenizer(*each, return_tensors="pt")).logits for each in passages])
    backend = model.classifier.backend
    rows = backend.tokens.rows(passages)
    alone = np.vstack([backend.logits([row]) for row in rows])
    together = backend.logits(rows)
    print(f"Rows of {[row.size for row in rows]} tokens")
    print(f"Alone within {np.abs(alone - in_torch).max():.1e}, together within {np.abs(together - in_torch).max():.1e}")


def time_lime(model: whyword.Model, texts: Sequence[str]) -> None:
    """Print `lime` in both precisions against the package on torch."""
    from loadtests.speed.stock import StockTools

    stock = StockTools(model)
    stock.lime(_WARM_UP, samples=5)
    matches = []
    for precision in ("float32", "fast"):
        explain = partial(model.explain, method="lime", precision=precision)
        ours = Contender(f"lime in {explain(_WARM_UP).provenance.precision}, with {precision}", explain)
        matches.append(Match(ours, Contender("The lime package on torch", stock.lime)))
    race.print_ratios(matches, race.time_in_turns(matches, texts, repeat_seconds=_REPEAT_SECONDS))


def time_default(model: whyword.Model, text: str) -> None:
    """Print how many predictions' time the default request takes."""
    warm_up = model.explain(_WARM_UP, method="ig", precision="fast")
    default = Contender(f"The default request, in {warm_up.provenance.precision}", model.explain)
    matches = [Match(Contender("predict", model.predict), default)]
    race.print_ratios(matches, race.time_in_turns(matches, [text] * 3, repeat_seconds=_REPEAT_SECONDS))


def measure_full_window(model: whyword.Model, all_reviews: list[str]) -> None:
    """Print the time and the process's peak of memory, for the default request on as much as the model reads."""
    tokens = model.classifier.backend.tokens
    too_long = reviews.joined(all_reviews, model.info().window)
    encoded = tokens.encode((too_long,))
    began = time.perf_counter()
    explanation = model.explain(encoded.passage[0])
    seconds = time.perf_counter() - began
    peak_kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    scored_count = sum(word.score is not None for word in explanation.words)
    print(f"{explanation.method} scored {scored_count} of {len(explanation.words)} words in {encoded.row.size} tokens")
    print(f"It took {seconds:.0f} s, and at most {1024 * peak_kibibytes / 1e9:.2f} GB")


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("part", choices=["torch", "lime", "default", "memory"])
    parser.add_argument("--words", nargs="+", type=int, default=[15, 17, 19], help="the lengths that lime is timed on")
    args = parser.parse_args()
    model = whyword.load(args.model, device="cpu")
    all_reviews = reviews.read(args.data)
    print(cpu_name(), flush=True)
    if args.part == "torch":
        compare_with_torch(model, all_reviews)
    elif args.part == "lime":
        english = [sentence for sentence in corpus.read(args.data) if sentence.language == "en"]
        time_lime(model, sentences.to_time(model, english, args.words))
    elif args.part == "default":
        time_default(model, reviews.joined(all_reviews, TIMED_WORDS))
    else:
        measure_full_window(model, all_reviews)


if __name__ == "__main__":
    main()
