"""Integrated gradients (Sundararajan et al. 2017) over attention gates. The passes are in `bundles.ig_graph`.

All words' gates open together from 0 to 1, and a word's score is the integral of the log-odds' gradient to its gate:
the Aumann-Shapley value. It costs a fixed number of passes, however many words there are.
"""

import numpy as np

from whyword.errors import InvalidInput
from whyword.methods.masked import Attribution, MaskedText

STEPS = 4

# The midpoint rule in t, for gates of t². The log-odds move most while the gates are nearly closed.
_MIDPOINTS = (np.arange(STEPS) + 0.5) / STEPS
_OPENINGS = _MIDPOINTS**2
_WIDTHS = 2 * _MIDPOINTS / STEPS


def ig(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value` plus the scores is the label's log-odds, which must be the text's scale. It takes no samples."""
    if text.gradients is None:
        raise InvalidInput("this model has no ig", code="unsupported_method", field="method")
    scores = _WIDTHS @ text.gradients.to_gates(_OPENINGS)
    (log_odds,) = text(np.ones((1, len(text)), bool))
    return Attribution(scores, float(log_odds - scores.sum()))
