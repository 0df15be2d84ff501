"""Fitting a calibrator to people's rationales, and measuring it on texts that it has not seen."""

import math
import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from whyword.arrays import Floats, Masks
from whyword.evaluation import agreement
from whyword.evaluation.calibrator import Logistic
from whyword.methods.normalise import normalise
from whyword.schema import ResolvedRationale

FOLDS = 5
Target = Literal["highlight", "keyword"]
"""What is predicted of a word: that a person marks it, or that they rank it."""

PLATT_INPUTS: dict[str, Callable[[Floats], Floats]] = {
    "raw, absolute": np.abs,
    "raw, signed": lambda scores: scores,
    "normalised, absolute": lambda scores: normalise(np.abs(scores)),
    "normalised, signed": normalise,
}
"""The forms of a text's scores that Platt scaling is tried on."""

_THRESHOLD = 0.5
_RBO_P = 0.68
_TOP_K = 5
# scikit-learn's C, which is the inverse of the penalty on the weights.
_CALIBRATOR_C = 0.1
_UNPENALISED_C = 1e9
_NO_SPREAD = 1e-9


@dataclass(frozen=True)
class AnnotatedScores:
    """One text's `scores`, [words], and `features`, [words, features], with a person's rationale.

    Texts of one `group`, such as a sentence's translations, are never split between folds.
    """

    group: Hashable
    language: str
    label: str
    scores: Floats
    features: Floats
    rationale: ResolvedRationale

    def truth(self, target: Target) -> Masks | None:
        """Which words a person marked, or ranked. None if the rationale does not say."""
        words = np.arange(len(self.scores))
        if target == "highlight":
            return None if self.rationale.span is None else np.isin(words, self.rationale.span)
        return np.isin(words, self.rationale.ranked_words()) if self.rationale.rank else None


@dataclass(frozen=True)
class Measures:
    """Fractions, for one language. AUC and RBO are means over texts, and accuracies are over words."""

    platt: dict[str, float]
    """Platt scaling's accuracy on the held-out fifth, for each of `PLATT_INPUTS`, beside that of marking nothing."""
    unmarked: float | None
    """The accuracy of marking nothing, on the words that `accuracy` is of."""
    accuracy: float | None
    roc_auc: float | None
    rbo_ext: float | None


class _LabelledWords(NamedTuple):
    """One text's `inputs`, [words, features] or [words], and which of its words a person chose."""

    inputs: Floats
    truth: Masks


class _HeldOut(NamedTuple):
    """A text, and each word's chance by a calibrator that was fitted without it."""

    sample: AnnotatedScores
    chances: Floats


def fit(samples: Sequence[AnnotatedScores], target: Target) -> Logistic | None:
    """A regression from the features to the target. None unless the samples hold words of both kinds."""
    texts = []
    for sample in samples:
        truth = sample.truth(target)
        if truth is not None:
            texts.append(_LabelledWords(sample.features, truth))
    return _regress(texts, c=_CALIBRATOR_C)


def measure(samples: Sequence[AnnotatedScores], *, seed: int) -> dict[str, Measures]:
    """By language: the paper's Platt scaling on one split, and the calibrator by cross-validation."""
    folds = _folds(samples, seed)
    highlights = _cross_validate(samples, folds, "highlight")
    keywords = _cross_validate(samples, folds, "keyword")
    measures = {}
    for language in dict.fromkeys(sample.language for sample in samples):
        measures[language] = _measures(
            _platt([sample for sample in samples if sample.language == language], folds),
            [text for text in highlights if text.sample.language == language],
            [text for text in keywords if text.sample.language == language],
        )
    return measures


def platt(samples: Sequence[AnnotatedScores], *, seed: int) -> dict[str, float]:
    """`Measures.platt` alone, which needs no features."""
    return _platt(samples, _folds(samples, seed))


def _folds(samples: Sequence[AnnotatedScores], seed: int) -> dict[Hashable, int]:
    """Each group's fold. The labels are spread evenly, so a fifth of the paper's corpus is its 25 and 25."""
    label_of_group = {sample.group: sample.label for sample in samples}
    groups = random.Random(seed).sample(list(label_of_group), len(label_of_group))
    groups.sort(key=lambda group: label_of_group[group])
    return {group: turn % FOLDS for turn, group in enumerate(groups)}


def _cross_validate(samples: Sequence[AnnotatedScores], folds: dict[Hashable, int], target: Target) -> list[_HeldOut]:
    """A text is left out if the other folds hold nothing to learn from."""
    regressions = []
    for fold in range(FOLDS):
        other_folds = [sample for sample in samples if folds[sample.group] != fold]
        regressions.append(fit(other_folds, target))
    held_out = []
    for sample in samples:
        regression = regressions[folds[sample.group]]
        if regression:
            held_out.append(_HeldOut(sample, regression.chance(sample.features)))
    return held_out


def _measures(platt_accuracies: dict[str, float], highlights: list[_HeldOut], keywords: list[_HeldOut]) -> Measures:
    is_unmarked: list[bool] = []
    is_right: list[bool] = []
    for sample, chances in highlights:
        truth = sample.truth("highlight")
        if truth is not None:
            is_unmarked.extend(~truth)
            is_right.extend((chances >= _THRESHOLD) == truth)
    return Measures(
        platt=platt_accuracies,
        unmarked=_mean_of_defined(is_unmarked),
        accuracy=_mean_of_defined(is_right),
        roc_auc=_mean_of_defined(_agreement(text).roc_auc for text in highlights),
        rbo_ext=_mean_of_defined(_agreement(text).rbo_ext for text in keywords),
    )


def _agreement(text: _HeldOut) -> agreement.TextAgreement:
    return agreement.compare(text.chances, text.sample.rationale, rbo_p=_RBO_P, top_k=_TOP_K)


def _platt(samples: Sequence[AnnotatedScores], folds: dict[Hashable, int]) -> dict[str, float]:
    """P(in the span) = 1 / (1 + exp(a·s + b)) by maximum likelihood (Jørgensen et al.), tested on the first fold."""
    training: list[_LabelledWords] = []
    testing: list[_LabelledWords] = []
    for sample in samples:
        truth = sample.truth("highlight")
        if truth is not None:
            split = testing if folds[sample.group] == 0 else training
            split.append(_LabelledWords(sample.scores, truth))
    if not testing:
        return {}
    test_truth = np.concatenate([text.truth for text in testing])
    accuracies = {"marking nothing": float(np.mean(~test_truth))}
    for name, transform in PLATT_INPUTS.items():
        transformed = [_LabelledWords(transform(scores)[:, None], truth) for scores, truth in training]
        regression = _regress(transformed, c=_UNPENALISED_C)
        if regression:
            test_inputs = np.concatenate([transform(text.inputs) for text in testing])
            is_marked = regression.chance(test_inputs[:, None]) >= _THRESHOLD
            accuracies[name] = float(np.mean(is_marked == test_truth))
    return accuracies


def _regress(texts: Sequence[_LabelledWords], *, c: float) -> Logistic | None:
    """Fit on standardised features, and fold the scaling into the weights. None unless words of both kinds occur."""
    if not texts:
        return None
    truth = np.concatenate([text.truth for text in texts])
    if truth.all() or not truth.any():
        return None
    features = np.concatenate([text.inputs for text in texts])
    mean = features.mean(axis=0)
    spread = features.std(axis=0)
    spread[spread < _NO_SPREAD] = 1
    regression = LogisticRegression(C=c, max_iter=1000).fit((features - mean) / spread, truth)
    weights = regression.coef_[0] / spread
    return Logistic(weights=weights.tolist(), bias=float(regression.intercept_[0] - weights @ mean))


def _mean_of_defined(values: Iterable[float]) -> float | None:
    defined = [value for value in values if not math.isnan(value)]
    return float(np.mean(defined)) if defined else None
