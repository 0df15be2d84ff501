"""Classifying texts."""

from whyword.runtime.runner import Runner
from whyword.schema import Prediction, PredictRequest
from whyword.tasks.classifier import Classifier


class PredictJob:
    """A checked and tokenised request. `cost` is the tokens that it will run."""

    def __init__(self, classifier: Classifier, request: PredictRequest) -> None:
        self._classifier = classifier
        self._encoded = [
            classifier.encode((item,), (f"texts[{index}]", ""))
            if isinstance(item, str)
            else classifier.encode(tuple(item), (f"texts[{index}][0]", f"texts[{index}][1]"))
            for index, item in enumerate(request.texts)
        ]
        self._rows = list(dict.fromkeys(encoded.row for encoded in self._encoded))
        self.cost = float(sum(len(row.ids) for row in self._rows))

    def run(self, runner: Runner) -> list[Prediction]:
        logits = dict(zip(self._rows, runner.logits(self._rows), strict=True))
        classifier = self._classifier
        return [classifier.prediction(logits[encoded.row], classifier.warnings(encoded)) for encoded in self._encoded]
