"""The colour of a gate's verdict, in either report."""

from whyword.evaluation.audit.report import Gate as AuditGate
from whyword.evaluation.debugging.report import Gate as DebugGate


def gate_colour(gate: AuditGate | DebugGate) -> str:
    """A class of the stylesheet. A pass on too few texts has none, which leaves it the colour of a warning."""
    if not gate.passed:
        return "ww-failed"
    return "" if any(change.too_few_texts for change in gate.changes) else "ww-passed"
