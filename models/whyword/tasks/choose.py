"""Multiple choice: each option is scored as the question's second text, and a softmax runs over the scores."""

from collections.abc import Sequence

from whyword.backends.runner import CachingRunner, Runner
from whyword.schema import Choice, ChooseRequest
from whyword.tasks.checks import require_options, require_within_limit
from whyword.tasks.classifier import Classifier
from whyword.tasks.job import Job
from whyword.tasks.windows import WindowedText


class ChooseJob(Job[Choice]):
    """One question with its options."""

    is_urgent = True

    def __init__(self, classifier: Classifier, request: ChooseRequest, timeout: float | None) -> None:
        require_within_limit(request.question, "question")
        require_options(request.options)
        question = request.question if request.question.strip() else ""
        self._classifier = classifier
        self._text = WindowedText(classifier, [question, *request.options], request.long_text)
        self.cost = self._text.cost
        classifier.require_time(self.cost, timeout, "options")

    def run(self, runner: Runner) -> Choice:
        logits = self._text.logits(CachingRunner(runner))
        probabilities = self._classifier.probabilities(logits).tolist()
        return Choice(index=int(logits.argmax()), probabilities=probabilities, warnings=self._text.warnings())


JOB = ChooseJob


def option_labels(options: Sequence[str]) -> list[str]:
    """The options' texts. One that comes again is numbered, as in `bank (2)`."""
    given = set(options)
    last_numbers: dict[str, int] = {}
    labels = []
    for option in options:
        number = last_numbers.get(option, 0) + 1
        while number > 1 and f"{option} ({number})" in given:
            number += 1
        last_numbers[option] = number
        labels.append(option if number == 1 else f"{option} ({number})")
    return labels
