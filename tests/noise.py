"""A made-up model with noise such as int8's."""

import numpy as np
from scipy.special import expit, logit

from whyword.methods.masked import MaskedText


def with_noise(probabilities, words, *, scale, noise, seed):
    """Each mask but the full one gets normal noise on its log-odds, the same whenever it runs.

    One part is the mask's own. Each word that it holds adds another, which on half of the words is half as large.
    """
    of_words = np.random.default_rng([seed, 2]).normal(0, 0.5 / np.sqrt(max(1, words / 2)), words)

    def error(mask):
        return 0 if mask.all() else np.random.default_rng([seed, 1, *mask.tolist()]).normal() + mask @ of_words

    def values(masks):
        errors = [error(mask) for mask in masks]
        log_odds = logit(probabilities(masks)) + noise * np.array(errors)
        return log_odds if scale == "logit" else expit(log_odds)

    return MaskedText(["w"] * words, values, scale=scale, noise=noise)
