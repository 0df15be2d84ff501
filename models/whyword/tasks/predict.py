"""Classifying texts."""

from whyword.backends.calls import Row
from whyword.backends.runner import CachingRunner, Runner
from whyword.schema import Prediction, Predictions, PredictRequest
from whyword.tasks.checks import require_words
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost
from whyword.tasks.job import Job
from whyword.tasks.windows import WindowedText
from whyword.text.words import Passage


class PredictJob(Job[Predictions]):
    """Texts and pairs. One that comes again runs once."""

    is_urgent = True

    def __init__(self, classifier: Classifier, request: PredictRequest, timeout: float | None) -> None:
        self._classifier = classifier
        self._passages = [_checked_passage(item, f"texts[{index}]") for index, item in enumerate(request.texts)]
        distinct_passages = dict.fromkeys(self._passages)
        self._texts = {passage: WindowedText(classifier, passage, request.long_text) for passage in distinct_passages}
        self.cost = sum((text.cost for text in self._texts.values()), Cost())
        classifier.require_time(self.cost, timeout, "texts")

    def run(self, runner: Runner) -> Predictions:
        rows: list[Row] = []
        for text in self._texts.values():
            runner.checkpoint()
            rows += text.rows
        caching_runner = CachingRunner(runner)
        caching_runner.logits(rows)  # Asked for at once, the rows of all texts share model calls.
        predictions = {passage: self._predict(text, caching_runner) for passage, text in self._texts.items()}
        return Predictions(predictions=[predictions[passage] for passage in self._passages])

    def _predict(self, text: WindowedText, runner: Runner) -> Prediction:
        return self._classifier.prediction(text.logits(runner), self._classifier.description.labels, text.warnings())


JOB = PredictJob


def _checked_passage(item: str | list[str], field: str) -> Passage:
    if isinstance(item, str):
        require_words(item, field)
        return (item,)
    for index, text in enumerate(item):
        require_words(text, f"{field}[{index}]")
    return tuple(item)
