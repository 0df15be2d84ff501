"""Multiple choice: each option is scored as the question's second text, and a softmax runs over the scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whyword.arrays import Floats
from whyword.backends.onnx.engine import Trace
from whyword.backends.onnx.packing import Row, count_tokens
from whyword.backends.onnx.runner import Runner
from whyword.backends.onnx.tokens import Encoded
from whyword.methods.lrp import token_shares
from whyword.schema import Choice, ChooseRequest, ExplainRequest, Notice
from whyword.tasks.classifier import Classifier, require_words
from whyword.tasks.reading import Reading
from whyword.text.words import Passage


class ChooseJob:
    """A checked and tokenised request. `cost` is the tokens that it will run."""

    def __init__(self, classifier: Classifier, request: ChooseRequest, timeout: float | None) -> None:
        self._classifier = classifier
        question = request.question if request.question.strip() else ""
        self._inputs, self._warnings = _pairs(classifier, question, request.options)
        self._rows = list(dict.fromkeys(encoded.row for encoded in self._inputs))
        self.cost = float(count_tokens(self._rows))
        classifier.require_time(self.cost, timeout, "options")

    def run(self, runner: Runner) -> Choice:
        scores = dict(zip(self._rows, runner.logits(self._rows)[:, 0], strict=True))
        logits = np.array([scores[encoded.row] for encoded in self._inputs])
        probabilities = self._classifier.probabilities(logits).tolist()
        return Choice(index=int(logits.argmax()), probabilities=probabilities, warnings=self._warnings)


class QuestionReading(Reading):
    """A question whose labels are its options. A mask applies to the question in every option's row."""

    def _encode(self, request: ExplainRequest) -> tuple[Sequence[str], list[Encoded], list[Notice]]:
        require_words(request.text, "text")
        options = request.options or []
        return _labels(options), *_pairs(self.classifier, request.text, options)

    def _rows(self, variants: Sequence[Passage]) -> list[Row]:
        return self.classifier.tokens.rows([(text, each.passage[1]) for (text,) in variants for each in self.inputs])

    def _relevance(self, runner: Runner, label: int, traces: list[Trace] | None) -> tuple[Floats, float]:
        """Relevance is linear in the output, so the margin's is the option's own less the mean of the others'."""
        traces = traces or self.trace(runner)
        by_option = np.array(
            [
                token_shares(each.passage, self.players, each.spans) @ trace.relevance[:, 0]
                for each, trace in zip(self.inputs, traces, strict=True)
            ]
        )
        margin = self.classifier.margin(np.concatenate([trace.logits for trace in traces]), label)
        return by_option[label] - np.delete(by_option, label, axis=0).mean(axis=0), margin


def _pairs(classifier: Classifier, question: str, options: Sequence[str]) -> tuple[list[Encoded], list[Notice]]:
    """A row for each option, all with the same part of the question, and the first warning of each kind."""
    for index, option in enumerate(options):
        require_words(option, f"options[{index}]")
    tokens = classifier.tokens
    # The longest option leaves the least room, so after this a long question is seldom tokenised whole again.
    seen = tokens.encode((question, max(options, key=len))).passage[0]
    while True:
        inputs = [tokens.encode((seen, option)) for option in options]
        if (shortest := min((encoded.passage[0] for encoded in inputs), key=len)) == seen:
            break
        seen = shortest
    warnings: dict[str, Notice] = {}
    for encoded in inputs:
        for warning in classifier.warnings(replace(encoded, truncated=encoded.truncated or seen != question)):
            warnings.setdefault(warning.code, warning)
    return inputs, list(warnings.values())


def _labels(options: Sequence[str]) -> list[str]:
    """The options' texts. One that comes again is numbered, as in `bank (2)`."""
    labels: list[str] = []
    for option in options:
        label, number = option, 1
        while label in labels or (number > 1 and label in options):
            number += 1
            label = f"{option} ({number})"
        labels.append(label)
    return labels
