"""From the independent sources of error in some scores to their standard errors and draws."""

import numpy as np

from whyword.arrays import Floats
from whyword.methods.masked import DRAWS


def standard_errors(effects: Floats) -> Floats:
    """[words]. `effects`, [words, sources], is how far each source moves the scores at one standard deviation."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", effects, effects)))


def draw_scores(scores: Floats, effects: Floats, random: np.random.Generator) -> Floats:
    """The scores as they might be, [DRAWS, words], if each source is normal."""
    words, sources = effects.shape
    if words < min(sources, DRAWS):
        # As many sources as words give the same covariance, for far fewer random numbers.
        variances, directions = np.linalg.eigh(effects @ effects.T)
        effects = directions * np.sqrt(variances.clip(0)) @ directions.T
    drawn_sources = random.standard_normal((DRAWS, effects.shape[1]))
    return np.asarray(scores + drawn_sources @ effects.T)
