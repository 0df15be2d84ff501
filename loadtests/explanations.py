"""An explanation as arrays, and the measure by which the benchmarks judge its faithfulness."""

import numpy as np
from scipy.special import logit

import whyword
from whyword.arrays import Floats
from whyword.backends.runner import CachingRunner, DirectRunner
from whyword.methods.masked import MaskedText
from whyword.tasks.explained_text import TextUnderExplanation

DELETED_SHARES = (0.02, 0.05, 0.1, 0.2)


def scores_of(explanation: whyword.Explanation) -> Floats:
    """[words]."""
    return np.array([word.score for word in explanation.words])


def errors_of(explanation: whyword.Explanation) -> Floats:
    """The scores' standard errors, [words]."""
    return np.array([word.error for word in explanation.words])


def masked_text(model: whyword.Model, text: str) -> MaskedText:
    """The text as a method sees it. A mask's value is the probability of the whole text's predicted label."""
    explained = TextUnderExplanation(model.classifier, whyword.ExplainRequest(text=text))
    runner = CachingRunner(DirectRunner(model.classifier.backend))
    predicted_label = int(explained.windowed.logits(runner).argmax())
    return explained.masked(runner, predicted_label)


def fall_in_log_odds(model: whyword.Model, text: str, scores: Floats) -> float:
    """The mean fall on deleting the top 2, 5, 10 and 20% of the words, by signed score. Higher is more faithful."""
    strongest_first = np.argsort(-scores, kind="stable")
    masks = np.ones((1 + len(DELETED_SHARES), len(scores)), bool)
    for mask, share in zip(masks[1:], DELETED_SHARES, strict=True):
        deleted_count = max(1, round(share * len(scores)))
        mask[strongest_first[:deleted_count]] = False
    of_the_whole, *after_deleting = logit(masked_text(model, text)(masks))
    return float(of_the_whole - np.mean(after_deleting))
