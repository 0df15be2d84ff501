"""Classifying texts."""

from whyword.backends.onnx.packing import TokenRow
from whyword.backends.runner import CachingRunner, Runner
from whyword.schema import Prediction, Predictions, PredictRequest
from whyword.tasks.classifier import Classifier, require_words
from whyword.tasks.cost import Cost
from whyword.tasks.windows import WindowedText
from whyword.text.words import Passage


class PredictJob:
    """A checked request."""

    def __init__(self, classifier: Classifier, request: PredictRequest, timeout: float | None) -> None:
        self._classifier = classifier
        self._passages = [_checked_passage(item, f"texts[{index}]") for index, item in enumerate(request.texts)]
        self._distinct = {
            passage: WindowedText(classifier, passage, request.long_text) for passage in dict.fromkeys(self._passages)
        }
        self.cost = sum((text.cost for text in self._distinct.values()), Cost())
        classifier.require_time(self.cost, timeout, "texts")

    def run(self, runner: Runner) -> Predictions:
        cached = CachingRunner(runner)
        rows: list[TokenRow] = []
        for text in self._distinct.values():
            runner.checkpoint()
            rows += text.rows
        cached.logits(rows)  # Asked for at once, the rows of all texts share model calls.
        predictions = {passage: self._predict(text, cached) for passage, text in self._distinct.items()}
        return Predictions(predictions=[predictions[passage] for passage in self._passages])

    def _predict(self, text: WindowedText, runner: Runner) -> Prediction:
        return self._classifier.prediction(text.logits(runner), self._classifier.manifest.labels, text.warnings())


def _checked_passage(item: str | list[str], field: str) -> Passage:
    if isinstance(item, str):
        require_words(item, field)
        return (item,)
    for index, text in enumerate(item):
        require_words(text, f"{field}[{index}]")
    return tuple(item)
