"""Small requests that take on what would slow the first real ones: imports, sessions, and making and trying int8."""

import logging
from typing import get_args

import whyword
from whyword.backends.runner import DirectRunner
from whyword.schema import ModelRequest, Precision
from whyword.schema.verbs import EXPLAIN, VERBS, head_for
from whyword.tasks.job import prepare_job
from whyword_service.examples import example_for

log = logging.getLogger("whyword.service")

_TEXT = "A warm and funny film with a fine cast."
_PAIR = "Is it good?"
_OPTIONS = ["yes", "no"]
_RATIONALE = whyword.Rationale(span=["warm", "funny"], rank=["funny", "warm"])
# Enough to fill a call, so that its memory is there. Too few for exact values, so that `shapley` estimates.
_SAMPLES = 60
_TIMEOUT = 86_400  # A served request has a deadline, and the first estimate against one measures the paces.


def warm_up(model: whyword.Model) -> None:
    """Run the example of each of the model's verbs, and each method at each precision."""
    info = model.info()
    for verb in VERBS:
        if verb.name in info.verbs and verb is not EXPLAIN:
            _run(model, example_for(model, verb))
    if EXPLAIN.name in info.verbs:
        for method in info.methods:  # `auto` runs one of these.
            _warm_up_method(model, method)


def _warm_up_method(model: whyword.Model, method: str) -> None:
    """A user's method or function may fail on this text and work on others, so its fault does not stop the start."""
    options = _OPTIONS if model.head().description.head == "choice" else None
    pair = _PAIR if model.head().backend.may_need_pairs else None
    request = whyword.ExplainRequest(
        text=_TEXT, text_pair=pair, options=options, method=method, samples=_SAMPLES, rationale=_RATIONALE
    )
    try:
        for precision in get_args(Precision):
            _run(model, request.model_copy(update={"precision": precision}))
    except (whyword.MethodFailed, whyword.ModelFailed, whyword.InvalidInput) as error:
        log.warning("%s on %s failed on the warm-up text, and is served all the same: %s", method, model.name, error)


def _run(model: whyword.Model, request: ModelRequest) -> None:
    classifier = model.head(head_for(request))
    job = prepare_job(classifier, request, _TIMEOUT)
    job.run(DirectRunner(classifier.backend))
