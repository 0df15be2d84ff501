"""The methods on the same corpus sentences: time, agreement with people, faithfulness and stability."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

import whyword
from loadtests import corpus, exact
from loadtests.explanations import scores_of
from loadtests.figures import correlation, mean_and_error, table_head, table_row
from loadtests.timing import seconds
from whyword.arrays import Floats
from whyword.evaluation import agreement, faithfulness
from whyword.methods.masked import MaskedText
from whyword.methods.normalise import ranks
from whyword.methods.registry import all_methods, find_method
from whyword.schema import ResolvedRationale
from whyword.text.alignment import align
from whyword.text.words import Span, split_words

BY_GRADIENTS = ("lrp", "ig")
BY_SAMPLING = ("shapley", "shap", "lime")
SAMPLES = 500
SEEDS = 4
RANDOM_ORDERS = 50
TIMED_SENTENCES = 3
TOP_K = 5
RBO_P = 0.68

Runs = Sequence[Floats]
"""One method's scores of one sentence, for each seed."""


def on_our_words(sentence: corpus.Sentence) -> ResolvedRationale:
    """The rationale on whyword's words. Where an annotator's word is several of ours, those are tied."""
    passage = (sentence.text,)
    their_words, _ = align(passage, sentence.words)
    our_words = split_words(passage)

    def our_indices(their_indices: list[int]) -> list[int]:
        marked = [their_words[index] for index in their_indices]
        return [index for index, word in enumerate(our_words) if _overlaps_any(word, marked)]

    rank = []
    ranked: set[int] = set()
    for their_tie in sentence.rank:
        our_tie = [index for index in our_indices(their_tie) if index not in ranked]
        ranked.update(our_tie)
        if our_tie:
            rank.append(our_tie)
    return ResolvedRationale(span=our_indices(sentence.span), rank=rank)


def _overlaps_any(word: Span, others: Sequence[Span]) -> bool:
    return any(other.start < word.end and word.start < other.end for other in others)


def run_methods(model: whyword.Model, text: str, from_table: MaskedText, *, random_seed: int) -> dict[str, Runs]:
    """By the name of a method or a baseline. The sampling methods read the table, and do not run the model."""
    runs: dict[str, Runs] = {"auto": [scores_of(model.explain(text, seed=seed)) for seed in range(SEEDS)]}
    for name in BY_GRADIENTS:
        runs[name] = [scores_of(model.explain(text, method=name))] * SEEDS
    for name in BY_SAMPLING:
        method = find_method(name).function
        runs[name] = [method(from_table, samples=SAMPLES, seed=seed).scores for seed in range(SEEDS)]
    runs["word length"] = [np.array([len(word) for word in from_table.words], float)] * SEEDS
    runs["random"] = list(np.random.default_rng(random_seed).random((RANDOM_ORDERS, len(from_table))))
    return runs


def judge(runs: Runs, from_table: MaskedText, rationale: ResolvedRationale, truth: Floats) -> dict[str, float | None]:
    """Each measure's mean over the runs, by its column. It is None if the sentence does not define it."""
    agreements = [agreement.measure(np.abs(scores), rationale, rbo_p=RBO_P, top_k=TOP_K)[0] for scores in runs]
    erasures = [faithfulness.measure(from_table, ranks(scores), top_k=TOP_K, marked=None).aopc for scores in runs]
    top_words = [set(np.flatnonzero(ranks(np.abs(scores)) <= TOP_K)) for scores in runs]
    return {
        "ROC AUC": _mean([measured.roc_auc for measured in agreements]),
        "RBO_EXT": _mean([measured.rbo_ext for measured in agreements]),
        "Comprehensiveness": _mean([erasure.comprehensiveness for erasure in erasures]),
        "Sufficiency": _mean([erasure.sufficiency for erasure in erasures]),
        "Same top five": _mean([one == other for one, other in itertools.combinations(top_words, 2)]),
        "Correlation with exact": _mean([correlation(scores, truth) for scores in runs]),
    }


def _mean(values: Sequence[float | None]) -> float | None:
    numbers = [value for value in values if value is not None]
    return float(np.mean(numbers)) if len(numbers) == len(values) else None


def compare(model: whyword.Model, sentences: list[corpus.Sentence]) -> None:
    """Print a row for each method, on sentences whose every mask is known."""
    figures: dict[str, dict[str, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    for number, sentence in enumerate(sentences):
        values = exact.table(model, sentence.text)
        words = [word.text for word in model.explain(sentence.text, method="lrp").words]
        from_table = MaskedText(words, exact.as_model(values))
        rationale = on_our_words(sentence)
        truth = exact.shapley_values(values)
        for name, runs in run_methods(model, sentence.text, from_table, random_seed=number).items():
            for column, figure in judge(runs, from_table, rationale, truth).items():
                figures[name][column].append(figure)
        if number < TIMED_SENTENCES:
            for name in ["auto", *all_methods()]:
                figures[name]["Seconds"].append(seconds(partial(model.explain, sentence.text, method=name)))

    columns = list(figures["auto"])
    print(f"{len(sentences)} sentences; mean ± standard error")
    print(table_head("", *columns))
    for name, by_column in figures.items():
        print(table_row(name, *(_cell(by_column[column]) for column in columns)))


def _cell(by_sentence: list[float | None]) -> str:
    numbers = [figure for figure in by_sentence if figure is not None]
    return mean_and_error(numbers, digits=3) if len(numbers) > 1 else ""


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--model", default=whyword.DEFAULT_MODEL)
    args = parser.parse_args()
    split = exact.split(corpus.read(args.data))
    compare(whyword.load(args.model), split.tuning + split.held_out)


if __name__ == "__main__":
    main()
