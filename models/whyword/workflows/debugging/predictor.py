"""All that `debug` asks of a model. Nothing is asked twice."""

from collections.abc import Sequence
from typing import Any

from whyword.errors import InvalidInput
from whyword.evaluation.debugging.outcomes import Answer
from whyword.schema import ExplainRequest, Explanation, Failure, LongText
from whyword.text.blanks import is_blank
from whyword.text.words import Passage
from whyword.version import __version__
from whyword.workflows.batches.texts import TextToClassify
from whyword.workflows.debugging.memo import Memo
from whyword.workflows.debugging.table import digest_of
from whyword.workflows.models import ChosenModel
from whyword.workflows.predicting import predict_texts

_PROBED_PASSAGES = 4


class Predictor:
    """A wrapped model's fingerprint may be the user's word for it, so more tells its answers apart in the memo.

    That is its `role` in the run, and its answers for a few of the `probes`, which are run at once.
    """

    def __init__(
        self, model: ChosenModel, memo: Memo, *, role: str, long_text: LongText | None, probes: Sequence[Passage]
    ) -> None:
        self.info = model.info
        self.first_refusal: str | None = None
        self._model = model
        self._memo = memo
        self._long_text = long_text
        probed = self._predict(probes[:_PROBED_PASSAGES])
        self._signature = digest_of([__version__, role, self.info.fingerprint, long_text, probed]).hex()

    def answers(self, passages: Sequence[Passage]) -> list[Answer | None]:
        """None for a passage that the model refuses, or that an edit has left blank."""
        stored = self._memo.answers(["predict", self._signature], passages, self._predict)
        return [None if answer is None else Answer(answer[0], frozenset(answer[1])) for answer in stored]

    def relevances(self, passages: Sequence[Passage], labels: Sequence[str]) -> list[list[float] | None]:
        """The score that `lrp` gives each word of a passage, for that passage's label."""

        def trace(questions: Sequence[tuple[Passage, str]]) -> list[list[float] | None]:
            explanations = self._explain(questions, method="lrp", precision="fast")
            return [None if explanation is None else _scores(explanation) for explanation in explanations]

        return self._memo.answers(["lrp", self._signature], list(zip(passages, labels, strict=True)), trace)

    def explanation(self, passage: Passage, label: str, *, seed: int) -> Explanation | None:
        """By the default method. None if the model refuses."""

        def explain(questions: Sequence[tuple[Passage, str]]) -> list[dict[str, Any] | None]:
            explanations = self._explain(questions, seed=seed)
            return [None if explanation is None else _without_text(explanation) for explanation in explanations]

        (stored,) = self._memo.answers(["explain", self._signature, seed], [(passage, label)], explain)
        return None if stored is None else _with_text(stored, passage)

    def _predict(self, passages: Sequence[Passage]) -> list[tuple[list[float], list[str]] | None]:
        readable = [passage for passage in passages if not any(map(is_blank, passage))]
        texts = [TextToClassify(**_text_fields(passage)) for passage in readable]
        answers = {}
        for passage, reply in zip(readable, predict_texts(self._model, texts, self._long_text), strict=True):
            if isinstance(reply, Failure):
                self.first_refusal = self.first_refusal or reply.error.message
                continue
            if reply.provenance.fingerprint != self.info.fingerprint:
                raise InvalidInput(f"{self.info.name} changed during the run; run it again", code="batch_changed")
            probabilities = [reply.prediction.probabilities[label] for label in self.info.labels]
            answers[passage] = probabilities, reply.prediction.chosen_labels()
        return [answers.get(passage) for passage in passages]

    def _explain(self, questions: Sequence[tuple[Passage, str]], **options: Any) -> list[Explanation | None]:
        shared = {"model": self.info.name, "long_text": self._long_text, **options}
        requests = [ExplainRequest(label=label, **_text_fields(passage), **shared) for passage, label in questions]
        replies = self._model.host.explain_many(requests)
        return [reply if isinstance(reply, Explanation) else None for reply in replies]


def _text_fields(passage: Passage) -> dict[str, Any]:
    return dict(zip(("text", "text_pair"), passage, strict=False))


def _scores(explanation: Explanation) -> list[float]:
    return [word.score or 0 for word in explanation.words]


def _without_text(explanation: Explanation) -> dict[str, Any]:
    return explanation.model_dump(exclude={"text": True, "text_pair": True, "words": {"__all__": {"text"}}})


def _with_text(stored: dict[str, Any], passage: Passage) -> Explanation:
    for word in stored["words"]:
        word["text"] = passage[word["segment"]][word["start"] : word["end"]]
    return Explanation.model_validate(stored | _text_fields(passage))
