"""Ours and the peers by one measure: how far the log-odds fall when the top words are deleted."""

import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, get_args

import numpy as np

import whyword
from loadtests.explanations import fall_in_log_odds, scores_of
from loadtests.figures import mean_and_error, table_head, table_row
from whyword.arrays import Floats
from whyword.schema import Precision

if TYPE_CHECKING:
    from loadtests.speed.captum_ig import CaptumIg
    from loadtests.speed.lxt_lrp import LxtLrp

_MOST_RELEVANCE_GAP = 1e-2

ScoresByMethod = Mapping[str, Sequence[Floats]]
"""By the name of a method, its scores of our words for each text."""


def against_captum(model: whyword.Model, captum: "CaptumIg", texts: Sequence[str]) -> None:
    """Print the falls of `ig`, and of Captum from each of two baselines."""
    theirs = {
        "Captum at its defaults": [captum.at_defaults(text).by_word(model, text) for text in texts],
        "Captum from padding": [captum.from_padding(text).by_word(model, text) for text in texts],
    }
    _print_falls(model, texts, _our_scores(model, "ig", texts), theirs)


def against_lxt(model: whyword.Model, lxt: "LxtLrp", texts: Sequence[str]) -> None:
    """Print the falls of `lrp` and of LXT.

    A patch that did not take would leave plain gradients, so LXT must first give `lrp`'s own scores.
    """
    ours = _our_scores(model, "lrp", texts)
    their_scores = []
    gaps = []
    for text, our_scores in zip(texts, ours["lrp, float32"], strict=True):
        relevance = lxt.relevance(text)
        their_scores.append(relevance.of_word_embeddings.by_word(model, text))
        differences = relevance.of_embedding_layer.by_word(model, text) - our_scores
        gaps.append(np.abs(differences).max() / np.abs(our_scores).max())
    print(f"\nAt the embedding layer, LXT and lrp differ by at most {max(gaps):.1e} of a sentence's top score")
    if max(gaps) > _MOST_RELEVANCE_GAP:
        sys.exit("LXT does not apply AttnLRP's rules here, so its figures say nothing")
    _print_falls(model, texts, ours, {"LXT": their_scores})


def _our_scores(model: whyword.Model, method: str, texts: Sequence[str]) -> ScoresByMethod:
    scores = {}
    for precision in get_args(Precision):
        explanations = [model.explain(text, method=method, precision=precision) for text in texts]
        scores[f"{method}, {precision}"] = [scores_of(explanation) for explanation in explanations]
    return scores


def _print_falls(model: whyword.Model, texts: Sequence[str], ours: ScoresByMethod, theirs: ScoresByMethod) -> None:
    """Sentences differ more than methods do, so the difference is taken sentence by sentence."""
    falls = {}
    for name, scores_by_text in {**ours, **theirs}.items():
        scored_texts = zip(texts, scores_by_text, strict=True)
        falls[name] = np.array([fall_in_log_odds(model, text, scores) for text, scores in scored_texts])
    print("\n" + table_head(f"Ours on {model.name}", "Against", "Sentences", "Our fall", "Their fall", "Difference"))
    for our_name, their_name in itertools.product(ours, theirs):
        differences = falls[our_name] - falls[their_name]
        figures = map(mean_and_error, [falls[our_name], falls[their_name], differences])
        print(table_row(our_name, their_name, len(texts), *figures), flush=True)
