"""Classifying texts."""

from whyword.backends.onnx.packing import count_tokens
from whyword.backends.onnx.runner import Runner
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
        self.cost = float(count_tokens(self._rows))
        classifier.require_time(self.cost, timeout, "texts")

    def run(self, runner: Runner) -> Predictions:
        logits = dict(zip(self._rows, runner.logits(self._rows), strict=True))
        classifier, labels = self._classifier, self._classifier.manifest.labels
        return Predictions(
            predictions=[classifier.prediction(logits[e.row], labels, classifier.warnings(e)) for e in self._encoded]
        )
