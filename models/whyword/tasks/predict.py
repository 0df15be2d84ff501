"""Classifying texts."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from whyword.arrays import Floats
from whyword.backends.calls import Row
from whyword.backends.runner import CachingRunner, Runner
from whyword.schema import LongText, Prediction, Predictions, PredictRequest
from whyword.tasks.checks import require_within_limit, require_words
from whyword.tasks.classifier import Classifier
from whyword.tasks.cost import Cost
from whyword.tasks.job import Job
from whyword.tasks.windows import WindowedText
from whyword.text.words import Passage

Result = TypeVar("Result")


class WindowedPassages:
    """Texts and pairs that run together. One that comes again runs once."""

    def __init__(self, classifier: Classifier, passages: Sequence[Passage], long_text: LongText | None) -> None:
        self._passages = passages
        self._texts = {passage: WindowedText(classifier, passage, long_text) for passage in dict.fromkeys(passages)}
        self.cost = sum((text.cost for text in self._texts.values()), Cost())

    def read(self, runner: Runner, result_of: Callable[[WindowedText, Floats], Result]) -> list[Result]:
        """For each passage in order, what `result_of` makes of it and of its logits, [labels]."""
        rows: list[Row] = []
        for text in self._texts.values():
            runner.checkpoint()
            rows += text.rows
        caching_runner = CachingRunner(runner)
        caching_runner.logits(rows)  # Asked for at once, the rows of all texts share model calls.
        results = {passage: result_of(text, text.logits(caching_runner)) for passage, text in self._texts.items()}
        return [results[passage] for passage in self._passages]


class PredictJob(Job[Predictions]):
    """Texts and pairs. A blank one is refused, unless the job `scores_blanks`."""

    is_urgent = True

    def __init__(
        self, classifier: Classifier, request: PredictRequest, timeout: float | None, *, scores_blanks: bool = False
    ) -> None:
        self._classifier = classifier
        check = require_within_limit if scores_blanks else require_words
        passages = [_checked_passage(item, f"texts[{index}]", check) for index, item in enumerate(request.texts)]
        self._passages = WindowedPassages(classifier, passages, request.long_text)
        self.cost = self._passages.cost
        classifier.require_time(self.cost, timeout, "texts")

    def run(self, runner: Runner) -> Predictions:
        return Predictions(predictions=self._passages.read(runner, self._prediction))

    def _prediction(self, text: WindowedText, logits: Floats) -> Prediction:
        return self._classifier.prediction(logits, self._classifier.description.labels, text.warnings())


JOB = PredictJob


def _checked_passage(item: str | list[str], field: str, check: Callable[[str, str], None]) -> Passage:
    if isinstance(item, str):
        check(item, field)
        return (item,)
    for index, text in enumerate(item):
        check(text, f"{field}[{index}]")
    return tuple(item)
