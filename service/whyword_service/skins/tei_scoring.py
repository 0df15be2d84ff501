"""The work behind TEI's `/predict` and `/rerank`: its ways with a long text, and its scores."""

from operator import attrgetter
from typing import Literal

from pydantic import Field, RootModel
from scipy.special import expit

from whyword.arrays import Floats
from whyword.backends.runner import Runner
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import PredictRequest
from whyword.schema.replies import Reply
from whyword.tasks.classifier import Classifier
from whyword.tasks.job import Job
from whyword.tasks.predict import WindowedPassages
from whyword.text.words import Passage

ReplyShape = Literal["labels", "labels of each", "ranks", "ranks with texts"]


class ScoringRequest(PredictRequest):
    """Each of its `texts` is a list: one text, or the two of a pair."""

    shape: ReplyShape
    raw_scores: bool
    truncate: bool | None
    """True cuts a long text, and False refuses it. With None it is read whole."""
    cuts_start: bool


class _LabelScore(Reply):
    score: float
    label: str


class _Rank(Reply):
    index: int
    text: str | None = Field(exclude_if=lambda text: text is None)
    score: float


_Labels = RootModel[list[_LabelScore]]
_LabelsOfEach = RootModel[list[_Labels]]
_Ranks = RootModel[list[_Rank]]


class ScoringJob(Job[_Labels | _LabelsOfEach | _Ranks]):
    """As in TEI, a text may be blank, and one side of a pair may be empty."""

    is_urgent = True

    def __init__(self, classifier: Classifier, request: ScoringRequest, timeout: float | None) -> None:
        self._classifier = classifier
        self._request = request
        passages = [self._passage_to_read(tuple(texts), index) for index, texts in enumerate(request.texts)]
        self._passages = WindowedPassages(classifier, passages, long_text=None)
        self.cost = self._passages.cost
        classifier.require_time(self.cost, timeout, "texts")

    def run(self, runner: Runner) -> _Labels | _LabelsOfEach | _Ranks:
        scores_by_passage = self._passages.read(runner, lambda _, logits: self._scores(logits))
        match self._request.shape:
            case "labels":
                return self._best_labels_first(scores_by_passage[0])
            case "labels of each":
                return _LabelsOfEach([self._best_labels_first(scores) for scores in scores_by_passage])
            case _:
                return self._best_texts_first(scores_by_passage)

    def _passage_to_read(self, passage: Passage, index: int) -> Passage:
        tokens = self._classifier.backend.tokens
        if not any(passage):
            raise InvalidInput("the text is empty", code="blank_text", field=self._field_of(index))
        if self._request.truncate:
            return tokens.cut(passage, cuts_start=self._request.cuts_start)
        if self._request.truncate is False and tokens.exceeds_window(passage):
            raise TooLarge(
                f"the model reads {tokens.window} tokens at once, and this has more; "
                "leave out `truncate` to have it read whole, or set it to true",
                field=self._field_of(index),
            )
        return passage

    def _field_of(self, index: int) -> str:
        match self._request.shape:
            case "labels":
                return "inputs"
            case "labels of each":
                return f"inputs[{index}]"
            case _:
                return f"texts[{index}]"

    def _scores(self, logits: Floats) -> list[float]:
        """TEI takes the sigmoid of any single output. Several values have no probabilities, and stay as they are."""
        if self._request.raw_scores:
            scores = logits
        elif len(logits) == 1:
            scores = expit(logits)
        elif self._classifier.description.is_regression:
            scores = logits
        else:
            scores = self._classifier.probabilities(logits)
        return list(map(float, scores))

    def _best_labels_first(self, scores: list[float]) -> _Labels:
        labels = self._classifier.description.labels
        entries = [_LabelScore(score=score, label=label) for score, label in zip(scores, labels, strict=True)]
        return _Labels(sorted(entries, key=attrgetter("score"), reverse=True))

    def _best_texts_first(self, scores_by_pair: list[list[float]]) -> _Ranks:
        returns_texts = self._request.shape == "ranks with texts"
        ranks = []
        for index, (score,) in enumerate(scores_by_pair):
            text = self._request.texts[index][1] if returns_texts else None
            ranks.append(_Rank(index=index, text=text, score=score))
        return _Ranks(sorted(ranks, key=attrgetter("score"), reverse=True))
