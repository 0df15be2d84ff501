"""Before a run resumes: whether the user's own code still gives what it gave. No fingerprint can promise that.

A wrapped object can be trained again after its fingerprint was taken, and a registered method can be edited.
"""

import math

import numpy as np

from whyword.data.journal import Line
from whyword.methods.registry import is_own_method
from whyword.model import Model
from whyword.schema import ExplainRequest, LongText
from whyword.workflows.batches.record import batch_changed

_MOST_PROBABILITY_CHANGE = 1e-3
_MOST_VALUE_CHANGE = 1e-3
"""As a share of the value."""
_LEAST_NOTED_VALUE_CHANGE = 1e-5
_MOST_SCORE_CHANGE = 0.05
"""As a share of the largest score. It leaves room for int8 on another kind of CPU."""


def recheck_prediction(model: Model, line: Line, long_text: LongText | None) -> None:
    """Refuse to go on if a model that runs as the user's own code now predicts this finished line otherwise."""
    if not model.head().description.may_change:
        return
    passage = line["text"] if line.get("text_pair") is None else [line["text"], line["text_pair"]]
    (prediction,) = model.predict([passage], long_text=long_text)
    stored = line["prediction"]["probabilities"]
    changes = [abs(stored.get(label, np.inf) - now) for label, now in prediction.probabilities.items()]
    if max(changes, default=0) > _MOST_PROBABILITY_CHANGE:
        raise batch_changed(f"the model {model.name} now gives other probabilities for a row that is finished")
    for target, stored_value in line["prediction"].get("values", {}).items():
        now = prediction.values.get(target, math.inf)
        if not math.isclose(now, stored_value, rel_tol=_MOST_VALUE_CHANGE, abs_tol=_LEAST_NOTED_VALUE_CHANGE):
            raise batch_changed(f"the model {model.name} now gives other values for a row that is finished")


def recheck_explanation(model: Model, line: Line, request: ExplainRequest) -> None:
    """As `recheck_prediction`, and likewise for the scores of a method from outside whyword."""
    recheck_prediction(model, line, request.long_text)
    if is_own_method(line["method"]):
        return
    explanation = model.explain(**request.model_dump(exclude_unset=True, exclude={"counterfactual"}))
    stored = np.array([word["score"] or 0 for word in line["words"]])
    now = np.array([word.score or 0 for word in explanation.words])
    if now.shape != stored.shape or np.abs(now - stored).max() > _MOST_SCORE_CHANGE * np.abs(stored).max():
        raise batch_changed(f"the method {line['method']} now gives other scores for a row that is finished")
