"""Small requests that take on what would slow the first real ones: imports, sessions, and int8's making and trial."""

from typing import get_args

import whyword
from whyword.schema import Precision

_TEXT = "A warm and funny film with a fine cast."
_OPTIONS = ["yes", "no"]
_RATIONALE = whyword.Rationale(span=["warm", "funny"], rank=["funny", "warm"])
# Enough to fill a call, so that its memory is there. Too few for exact values, so that `shapley` estimates.
_SAMPLES = 60
_TIMEOUT = 86_400  # A served request has a deadline, and the first estimate against one measures the paces.


def warm_up(model: whyword.Model) -> None:
    """Run each of the model's verbs, and each method at each precision."""
    verbs = model.info().verbs
    if "predict" in verbs:
        model.predict([_TEXT], timeout=_TIMEOUT)
    if "choose" in verbs:
        model.choose(_TEXT, _OPTIONS, timeout=_TIMEOUT)
    if "probe" in verbs:
        model.probe(["Yes.", "No."], timeout=_TIMEOUT)
    if "explain" in verbs:
        _explain_in_every_way(model, _OPTIONS if "choose" in verbs else None)


def _explain_in_every_way(model: whyword.Model, options: list[str] | None) -> None:
    """`auto` runs one of the named methods."""
    for precision in get_args(Precision):
        for method in model.info().methods:
            model.explain(
                _TEXT,
                options=options,
                method=method,
                precision=precision,
                samples=_SAMPLES,
                rationale=_RATIONALE,
                timeout=_TIMEOUT,
            )
