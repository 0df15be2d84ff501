"""From texts with rationales to a model's calibrator."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from whyword.backends.runner import DirectRunner
from whyword.errors import InvalidInput
from whyword.evaluation import agreement, calibration
from whyword.evaluation.calibrator import Calibrator
from whyword.schema import ExplainRequest, ResolvedRationale
from whyword.tasks.classifier import Classifier
from whyword.tasks.explain import ExplainJob
from whyword.tasks.explain_many import trace_together

_FEWEST_GROUPS = 2 * calibration.FOLDS
_TRACED_TOGETHER = 16


@dataclass(frozen=True)
class Annotated:
    """A request with a rationale. `place` names it in an error; `calibration.Sample` explains the rest."""

    request: ExplainRequest
    place: str
    group: Hashable
    language: str = "all"
    gold: str | None = None


def samples(classifier: Classifier, texts: Sequence[Annotated]) -> Iterator[calibration.Sample]:
    """Explain each text. All are checked before the first one runs."""
    if (groups := len({text.group for text in texts})) < _FEWEST_GROUPS:
        raise InvalidInput(f"calibrating needs at least {_FEWEST_GROUPS} different texts, and there are {groups}")
    jobs, runner = [_job(classifier, text) for text in texts], DirectRunner(classifier.backend)
    has_gradients = classifier.backend.has_gradients
    for first in range(0, len(jobs), _TRACED_TOGETHER):
        chunk = jobs[first : first + _TRACED_TOGETHER]
        traces = trace_together(runner, chunk if has_gradients else [])
        for text, job in zip(texts[first:], chunk, strict=False):
            result, plays = job.run(runner, traces.get(job)), job.text.plays
            scores = np.array([word.score for word in result.words], float)[plays]
            rationale = agreement.among(result.rationale or ResolvedRationale(), np.flatnonzero(plays).tolist())
            features = job.text.features(scores, traces.get(job))
            yield calibration.Sample(text.group, text.language, text.gold or result.label, scores, features, rationale)


def fit(classifier: Classifier, fitted_to: Sequence[calibration.Sample], method: str) -> Calibrator:
    """A model that has LRP is calibrated on that, which serves every method. Any other, on `method` alone."""
    highlight, keyword = (calibration.fit(fitted_to, target) for target in ("highlight", "keyword"))
    if not highlight and not keyword:
        raise InvalidInput("the rationales mark every word or none, so there is nothing to learn")
    return Calibrator(
        fingerprint=classifier.description.fingerprint,
        method="lrp" if classifier.backend.has_gradients else method,
        texts=len(fitted_to),
        highlight=highlight,
        keyword=keyword,
    )


def _job(classifier: Classifier, text: Annotated) -> ExplainJob:
    try:
        if text.request.rationale is None or text.request.unit != "word" or text.request.options:
            raise InvalidInput("calibrating needs a rationale for every text, on the unit word and without options")
        return ExplainJob(classifier, text.request, None)
    except InvalidInput as error:
        raise InvalidInput(f"{text.place}: {error.message}", code=error.code) from None
