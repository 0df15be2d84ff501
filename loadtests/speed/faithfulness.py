"""Ours and the peers by one measure: how far the log-odds fall when the top words are deleted."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, get_args

import numpy as np

import whyword
from loadtests import exact
from loadtests.long_texts import fall_in_log_odds
from loadtests.speed.token_scores import TokenScores
from whyword.arrays import Floats
from whyword.schema import Precision

if TYPE_CHECKING:
    from loadtests.speed.captum_ig import CaptumIg
    from loadtests.speed.lxt_lrp import LxtLrp

_MOST_RELEVANCE_GAP = 1e-2

Explanations = Mapping[str, Sequence[whyword.Explanation]]
"""By the name of the method, one for each text."""


def against_captum(model: whyword.Model, captum: "CaptumIg", texts: Sequence[str]) -> None:
    ours = _ours(model, "ig", texts)
    words = ours["ig, float32"]
    theirs = {
        "Captum at its defaults": [_rescored(model, each, captum.at_defaults(each.text)) for each in words],
        "Captum from padding": [_rescored(model, each, captum.from_padding(each.text)) for each in words],
    }
    _print_falls(model, ours, theirs)


def against_lxt(model: whyword.Model, lxt: "LxtLrp", texts: Sequence[str]) -> None:
    """A patch that did not take would leave plain gradients, so LXT must first give `lrp`'s own scores."""
    ours = _ours(model, "lrp", texts)
    theirs, gaps = [], []
    for explanation in ours["lrp, float32"]:
        relevance = lxt.relevance(explanation.text)
        theirs.append(_rescored(model, explanation, relevance.of_word_embeddings))
        scores = exact.scores(explanation)
        gap = relevance.of_embedding_layer.by_word(model, explanation.text) - scores
        gaps.append(np.abs(gap).max() / np.abs(scores).max())
    print(f"\nAt the embedding layer, LXT and lrp differ by at most {max(gaps):.1e} of a sentence's top score")
    if max(gaps) > _MOST_RELEVANCE_GAP:
        sys.exit("LXT does not apply AttnLRP's rules here, so its figures say nothing")
    _print_falls(model, ours, {"LXT": theirs})


def _ours(model: whyword.Model, method: str, texts: Sequence[str]) -> Explanations:
    return {
        f"{method}, {precision}": [model.explain(text, method=method, precision=precision) for text in texts]
        for precision in get_args(Precision)
    }


def _rescored(model: whyword.Model, explanation: whyword.Explanation, peer: TokenScores) -> whyword.Explanation:
    """The same words, with the peer's scores."""
    scores = peer.by_word(model, explanation.text).tolist()
    words = [word.model_copy(update={"score": score}) for word, score in zip(explanation.words, scores, strict=True)]
    return explanation.model_copy(update={"words": words})


def _print_falls(model: whyword.Model, ours: Explanations, theirs: Explanations) -> None:
    """Sentences differ more than methods do, so the difference is taken sentence by sentence."""
    falls = {
        name: np.array([fall_in_log_odds(model, explanation) for explanation in explanations])
        for name, explanations in {**ours, **theirs}.items()
    }
    print(f"\n| Ours on {model.name} | Against | Sentences | Our fall | Their fall | Difference |")
    print("|---|---|---|---|---|---|")
    for our_name in ours:
        for their_name in theirs:
            our_falls, their_falls = falls[our_name], falls[their_name]
            figures = " | ".join(map(_mean_and_error, [our_falls, their_falls, our_falls - their_falls]))
            print(f"| {our_name} | {their_name} | {len(our_falls)} | {figures} |", flush=True)


def _mean_and_error(values: Floats) -> str:
    return f"{values.mean():.2f} ± {values.std(ddof=1) / len(values) ** 0.5:.2f}"
