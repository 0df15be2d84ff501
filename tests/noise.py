"""A made-up model with noise such as int8's."""

import numpy as np
from scipy.special import expit, logit

from whyword.methods.masked import MaskedText


def with_noise(probabilities, words, *, scale, noise, seed):
    """Each mask but the full one gets independent normal noise on its log-odds, the same whenever it runs."""

    def values(masks):
        errors = [0 if mask.all() else np.random.default_rng([seed, 1, *mask.tolist()]).normal() for mask in masks]
        log_odds = logit(probabilities(masks)) + noise * np.array(errors)
        return log_odds if scale == "logit" else expit(log_odds)

    return MaskedText(["w"] * words, values, scale=scale, noise=noise)
