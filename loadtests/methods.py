"""The methods on the same corpus sentences: time, agreement with people, faithfulness and stability."""

import itertools
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

import whyword
from loadtests import corpus, exact
from loadtests.shapley import by_definition, look_up
from loadtests.timing import seconds
from whyword.evaluation import agreement, faithfulness
from whyword.methods.masked import MaskedText
from whyword.methods.normalise import ranks
from whyword.methods.registry import all_methods, find_method
from whyword.schema import ResolvedRationale
from whyword.text.alignment import align
from whyword.text.words import split_words

BY_GRADIENTS = ("lrp", "ig")
SAMPLING = ("shapley", "shap", "lime")
SEEDS = 4
TIMED = 3


def on_our_words(sentence: corpus.Sentence) -> ResolvedRationale:
    """The rationale on whyword's words. Where an annotator's word is several of ours, those are tied."""
    passage = (sentence.text,)
    theirs, ours = align(passage, sentence.words)[0], split_words(passage)

    def touched(indices: list[int]) -> list[int]:
        marked = [theirs[index] for index in indices]
        return [i for i, word in enumerate(ours) if any(m.start < word.end and word.start < m.end for m in marked)]

    rank: list[list[int]] = []
    for tie in sentence.rank:
        rank.append([index for index in touched(tie) if not any(index in earlier for earlier in rank)])
    return ResolvedRationale(span=touched(sentence.span), rank=[tie for tie in rank if tie])


def compare(model: whyword.Model, sentences: list[corpus.Sentence]) -> None:
    """On the sentences whose every mask is known, so that only the timing runs the model again."""
    figures: dict[str, dict[str, list[float | None]]] = defaultdict(lambda: defaultdict(list))
    for turn, sentence in enumerate(sentences):
        values, rationale = exact.table(model, sentence.text), on_our_words(sentence)
        words = model.explain(sentence.text, method="lrp").words
        text, truth = MaskedText([word.text for word in words], look_up(values)), by_definition(values)
        runs = {"auto": [exact.scores(model.explain(sentence.text, seed=seed)) for seed in range(SEEDS)]}
        for method in BY_GRADIENTS:
            runs[method] = [exact.scores(model.explain(sentence.text, method=method))] * SEEDS
        for method in SAMPLING:
            runs[method] = [find_method(method).function(text, samples=500, seed=seed).scores for seed in range(SEEDS)]
        runs["word length"] = [np.array([len(word.text) for word in words], float)] * SEEDS
        runs["random"] = [*np.random.default_rng(turn).random((50, len(words)))]
        for name, every in runs.items():
            ranked = [ranks(np.abs(scores)) for scores in every]
            agreed = [agreement.measure(np.abs(scores), rationale, rbo_p=0.68, top_k=5)[0] for scores in every]
            erased = [faithfulness.measure(text, ranks(scores), top_k=5, marked=None).aopc for scores in every]
            tops = [set(np.flatnonzero(rank <= 5)) for rank in ranked]
            by_seed: dict[str, list[Any]] = {
                "ROC AUC": [each.roc_auc for each in agreed],
                "RBO_EXT": [each.rbo_ext for each in agreed],
                "Comprehensiveness": [each.comprehensiveness for each in erased],
                "Sufficiency": [each.sufficiency for each in erased],
                "Same top five": [one == other for one, other in itertools.combinations(tops, 2)],
                "Correlation with exact": [np.corrcoef(scores, truth)[0, 1] for scores in every],
            }
            for column, found in by_seed.items():
                figures[name][column].append(None if None in found else float(np.mean(found)))
        for timed in ["auto", *all_methods()] if turn < TIMED else []:
            figures[timed]["Seconds"].append(seconds(partial(model.explain, sentence.text, method=timed)))
    columns = list(figures["shap"])
    print(f"{len(sentences)} sentences; mean ± standard error\n| | {' | '.join(columns)} |")
    for name, own in figures.items():
        print(f"| {name} | {' | '.join(summary(own[column]) for column in columns)} |")


def summary(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{np.mean(known):.3f} ± {np.std(known, ddof=1) / len(known) ** 0.5:.3f}" if len(known) > 1 else ""


def main() -> None:
    parser = corpus.arguments(__doc__)
    parser.add_argument("--model", default=whyword.DEFAULT_MODEL)
    args = parser.parse_args()
    tuning, held_out = exact.sentences(corpus.read(args.data))
    compare(whyword.load(args.model), tuning + held_out)


if __name__ == "__main__":
    main()
