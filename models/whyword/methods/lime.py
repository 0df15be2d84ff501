"""LIME (Ribeiro, Singh and Guestrin 2016). The lime package samples, weighs and fits."""

import numpy as np
from lime.lime_text import LimeTextExplainer

from whyword.arrays import Floats, Masks
from whyword.methods import blas
from whyword.methods.masked import Attribution, MaskedText, too_few_samples
from whyword.schema import Notice

_RESAMPLES = 200
_RIDGE = 1.0  # The package's.


@blas.one_thread()
def lime(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """One weight for every position. `base_value` is the intercept."""
    masks = np.zeros((samples, len(text)), bool)

    # The package is shown the words' indices as its text, so that its own splitter has nothing to get wrong.
    def classify(variants: list[str]) -> Floats:
        for mask, variant in zip(masks, variants, strict=True):
            mask[list(map(int, variant.split()))] = True
        return text(masks)[:, None]

    explainer = LimeTextExplainer(feature_selection="none", random_state=seed)
    indices = " ".join(map(str, range(len(text))))
    fit = explainer.explain_instance(indices, classify, labels=(0,), num_features=len(text), num_samples=samples)
    scores = np.array([weight for _, weight in sorted(fit.local_exp[0])])

    distances = 100 * (1 - np.sqrt(masks.mean(axis=1)))  # The package's: cosine, to the whole text.
    deviations = _resample(masks, text(masks), explainer.base.kernel_fn(distances), np.random.default_rng(seed))
    return Attribution(
        scores,
        float(fit.intercept[0]),
        errors=deviations.std(axis=0),
        draws=scores + deviations,
        warnings=_doubts(len(text), samples),
    )


def _resample(masks: Masks, values: Floats, weights: Floats, random: np.random.Generator) -> Floats:
    """How the fit moves when its rows are drawn again, [resamples, words].

    Each row's exact leave-one-out effect is added up as often as a bootstrap draws that row. That costs one solve,
    where refitting would cost one a resample. The first row is always the whole text, so it is never redrawn.
    """
    design = np.c_[masks, np.ones(len(masks))]
    weighted = design * weights[:, None]
    pull = np.linalg.solve(design.T @ weighted + np.diag(np.r_[np.full(masks.shape[1], _RIDGE), 0]), weighted.T)
    leverage = np.minimum(np.einsum("ij,ji->i", design, pull), 0.99)
    effects = (pull[:-1] * (values - design @ (pull @ values)) / (1 - leverage)).T[1:]
    rows = len(effects)
    return np.array(
        [(np.bincount(random.integers(rows, size=rows), minlength=rows) - 1) @ effects for _ in range(_RESAMPLES)]
    )


def _doubts(words: int, samples: int) -> tuple[Notice, ...]:
    if words == 1:
        message = "lime gives the empty text almost no weight, so it understates a lone word; use shap or shapley"
        return (Notice(code="understated_scores", message=message),)
    return too_few_samples(words, samples)
