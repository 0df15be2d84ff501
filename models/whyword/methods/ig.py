"""Integrated gradients (Sundararajan et al. 2017) over attention gates. The passes are in `bundles.graphs.ig`.

All words' gates open together from 0 to 1, and a word's score is the integral of the log-odds' gradient to its gate:
the Aumann-Shapley value. It costs a fixed number of passes, however many words there are.
"""

import numpy as np

from whyword.methods.masked import Attribution, MaskedText
from whyword.methods.method import Method, MethodCost, Workload, cost_of_gradients

STEPS = 4

# The midpoint rule in t, for gates of t². The log-odds move most while the gates are nearly closed.
_MIDPOINTS = (np.arange(STEPS) + 0.5) / STEPS
_OPENINGS = _MIDPOINTS**2
_STEP_WIDTHS = 2 * _MIDPOINTS / STEPS


def ig(text: MaskedText, *, samples: int, seed: int) -> Attribution:
    """`base_value` plus the scores is the label's log-odds, which must be the text's scale. It takes no samples."""
    assert text.gradients is not None
    gradients = text.gradients.to_gates(_OPENINGS)  # [steps, words]
    scores = _STEP_WIDTHS @ gradients
    full_mask = np.ones((1, len(text)), bool)
    (log_odds,) = text(full_mask)
    return Attribution(scores, float(log_odds - scores.sum()))


def _cost(work: Workload) -> MethodCost:
    return cost_of_gradients(work, gate_passes=STEPS)


METHOD = Method(ig, "Each word's share of the {scale}.", _cost, gradients="to_gates")
