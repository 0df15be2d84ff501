"""Multiple choice: each option is scored as the question's second text, and a softmax runs over the scores."""

from collections.abc import Sequence

from whyword.backends.onnx.runner import CachingRunner, Runner
from whyword.schema import Choice, ChooseRequest
from whyword.tasks.classifier import Classifier, require_within_limit, require_words
from whyword.tasks.windows import WindowedText


class ChooseJob:
    """A checked request. `cost` is the tokens that it will run."""

    def __init__(self, classifier: Classifier, request: ChooseRequest, timeout: float | None) -> None:
        self._classifier = classifier
        require_within_limit(request.question, "question")
        require_options(request.options)
        question = request.question if request.question.strip() else ""
        self._text = WindowedText(classifier, [question, *request.options], request.long_text)
        self.cost = float(self._text.token_count)
        classifier.require_time(self.cost, timeout, "options")

    def run(self, runner: Runner) -> Choice:
        logits = self._text.logits(CachingRunner(runner))
        probabilities = self._classifier.probabilities(logits).tolist()
        return Choice(index=int(logits.argmax()), probabilities=probabilities, warnings=self._text.warnings())


def require_options(options: Sequence[str]) -> None:
    for index, option in enumerate(options):
        require_words(option, f"options[{index}]")


def option_labels(options: Sequence[str]) -> list[str]:
    """The options' texts. One that comes again is numbered, as in `bank (2)`."""
    labels: list[str] = []
    for option in options:
        label, number = option, 1
        while label in labels or (number > 1 and label in options):
            number += 1
            label = f"{option} ({number})"
        labels.append(label)
    return labels
