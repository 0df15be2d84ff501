"""Fitting a calibrator to people's rationales, and measuring it on texts that it has not seen."""

import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression

from whyword.arrays import Floats, Masks
from whyword.evaluation import agreement
from whyword.evaluation.calibrator import Logistic
from whyword.methods.normalise import normalise
from whyword.schema import ResolvedRationale

FOLDS = 5
Target = Literal["highlight", "keyword"]

PLATT_INPUTS: dict[str, Callable[[Floats], Floats]] = {
    "raw, absolute": np.abs,
    "raw, signed": lambda scores: scores,
    "normalised, absolute": lambda scores: normalise(np.abs(scores)),
    "normalised, signed": normalise,
}


@dataclass(frozen=True)
class Sample:
    """One text's scored words. Texts of one `group`, such as a sentence's translations, are never split."""

    group: Hashable
    language: str
    label: str
    scores: Floats
    features: Floats
    rationale: ResolvedRationale

    def truth(self, target: Target) -> Masks | None:
        """Which words a person marked, or ranked. None if the rationale does not say."""
        span, rank = self.rationale.span, self.rationale.rank
        indices = span if target == "highlight" else [index for tie in rank for index in tie] if rank else None
        return None if indices is None else np.isin(np.arange(len(self.scores)), indices)


@dataclass(frozen=True)
class Measures:
    """Fractions, for one language. AUC and RBO are means over texts, and accuracies are over words."""

    platt: dict[str, float]
    """Word accuracy on the held-out fifth, by input, beside that of marking nothing."""
    unmarked: float | None
    accuracy: float | None
    roc_auc: float | None
    rbo_ext: float | None


def fit(samples: Sequence[Sample], target: Target) -> Logistic | None:
    """None unless the samples hold words of both kinds."""
    return _regress([(sample.features, sample.truth(target)) for sample in samples], strength=0.1)


def measure(samples: Sequence[Sample], *, seed: int) -> dict[str, Measures]:
    """By language: the paper's Platt scaling on one split, and the calibrator by cross-validation."""
    folds = _folds(samples, seed)
    highlights, keywords = (_cross_validate(samples, folds, target) for target in ("highlight", "keyword"))

    def of(language: str) -> Measures:
        own = [index for index, sample in enumerate(samples) if sample.language == language]
        judged = [
            (highlights[i], truth)
            for i in own
            if i in highlights and (truth := samples[i].truth("highlight")) is not None
        ]

        def agreed(chances: dict[int, Floats], metric: str) -> float | None:
            every = (
                agreement.measure(chances[i], samples[i].rationale, rbo_p=0.68, top_k=5)[0] for i in own if i in chances
            )
            return _mean([value for each in every if (value := getattr(each, metric)) is not None])

        return Measures(
            platt=_platt([samples[index] for index in own], [folds[index] == 0 for index in own]),
            unmarked=_mean([hit for _, truth in judged for hit in ~truth]),
            accuracy=_mean([hit for chance, truth in judged for hit in (chance >= 0.5) == truth]),
            roc_auc=agreed(highlights, "roc_auc"),
            rbo_ext=agreed(keywords, "rbo_ext"),
        )

    return {language: of(language) for language in dict.fromkeys(sample.language for sample in samples)}


def platt(samples: Sequence[Sample], *, seed: int) -> dict[str, float]:
    """`Measures.platt` alone, which needs no features."""
    return _platt(samples, [fold == 0 for fold in _folds(samples, seed)])


def _folds(samples: Sequence[Sample], seed: int) -> list[int]:
    """Each sample's fold. The labels are spread evenly, so a fifth of the paper's corpus is its 25 and 25."""
    labels = {sample.group: sample.label for sample in samples}
    groups = sorted(random.Random(seed).sample(list(labels), len(labels)), key=labels.__getitem__)
    fold = {group: turn % FOLDS for turn, group in enumerate(groups)}
    return [fold[sample.group] for sample in samples]


def _cross_validate(samples: Sequence[Sample], folds: list[int], target: Target) -> dict[int, Floats]:
    chances: dict[int, Floats] = {}
    for held_out in range(FOLDS):
        if model := fit([sample for sample, fold in zip(samples, folds, strict=True) if fold != held_out], target):
            chances |= {i: model.chance(samples[i].features) for i, fold in enumerate(folds) if fold == held_out}
    return chances


def _platt(samples: Sequence[Sample], held_out: list[bool]) -> dict[str, float]:
    """P(in the span) = 1 / (1 + exp(a·s + b)) by maximum likelihood, at a threshold of a half (Jørgensen et al.)."""
    marked = [
        (s.scores, truth, out)
        for s, out in zip(samples, held_out, strict=True)
        if (truth := s.truth("highlight")) is not None
    ]
    tested = [(scores, truth) for scores, truth, out in marked if out]
    if not tested:
        return {}
    truths = np.concatenate([truth for _, truth in tested])
    accuracies = {"marking nothing": float(np.mean(~truths))}
    for name, scale in PLATT_INPUTS.items():
        if model := _regress(
            [(scale(scores)[:, None], truth) for scores, truth, out in marked if not out], strength=1e9
        ):
            chances = model.chance(np.concatenate([scale(scores) for scores, _ in tested])[:, None])
            accuracies[name] = float(np.mean((chances >= 0.5) == truths))
    return accuracies


def _regress(texts: Sequence[tuple[Floats, Masks | None]], *, strength: float) -> Logistic | None:
    """Fit on standardised features, and fold the scaling into the weights. `strength` is scikit-learn's C."""
    known = [(features, truth) for features, truth in texts if truth is not None]
    if len({bool(value) for _, truth in known for value in truth}) < 2:
        return None
    features, truths = (np.concatenate(part) for part in zip(*known, strict=True))
    mean, spread = features.mean(axis=0), features.std(axis=0)
    spread[spread < 1e-9] = 1
    model = LogisticRegression(C=strength, max_iter=1000).fit((features - mean) / spread, truths)
    weights = model.coef_[0] / spread
    return Logistic(weights=weights.tolist(), bias=float(model.intercept_[0] - weights @ mean))


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None
