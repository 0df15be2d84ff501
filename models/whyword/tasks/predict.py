"""Classifying texts."""

from whyword.errors import InvalidInput
from whyword.runtime.runner import Runner
from whyword.schema import Predictions, PredictRequest
from whyword.tasks.classifier import Classifier


class PredictJob:
    """A checked and tokenised request. `cost` is the tokens that it will run."""

    def __init__(self, classifier: Classifier, request: PredictRequest, timeout: float | None) -> None:
        self._classifier = classifier
        self._encoded = [
            classifier.encode((item,), (f"texts[{index}]", ""))
            if isinstance(item, str)
            else classifier.encode(tuple(item), (f"texts[{index}][0]", f"texts[{index}][1]"))
            for index, item in enumerate(request.texts)
        ]
        self._rows = list(dict.fromkeys(encoded.row for encoded in self._encoded))
        self.cost = float(sum(len(row.ids) for row in self._rows))
        if timeout is not None and (seconds := self.cost * classifier.engine.seconds_per_token()) > timeout:
            raise InvalidInput(
                f"timeout: these texts need about {seconds:.3g} s, and the deadline is {timeout:g} s; send fewer",
                code="too_slow",
            )

    def run(self, runner: Runner) -> Predictions:
        logits = dict(zip(self._rows, runner.logits(self._rows), strict=True))
        classifier = self._classifier
        return Predictions(
            predictions=[classifier.prediction(logits[e.row], classifier.warnings(e)) for e in self._encoded]
        )
