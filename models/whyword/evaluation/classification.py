"""A classifier's accuracy, precision, recall and F1, beside a baseline that needs no model."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import BaseModel

from whyword.errors import InvalidInput
from whyword.evaluation.statistics import Estimate, proportion


class LabelledPrediction(NamedTuple):
    """One text's right labels and predicted ones. A single label is a set of one."""

    language: str | None
    gold: frozenset[str]
    predicted: frozenset[str]


class LabelScore(BaseModel):
    """Fractions, and higher is better. One with nothing to divide by is null."""

    label: str
    support: int
    """The texts that have this label."""
    precision: float | None
    recall: float | None
    f1: float | None


class ClassifierScore(BaseModel):
    """Of the labelled texts of one language, or of all."""

    language: str | None
    count: int
    accuracy: Estimate
    majority: Estimate
    """The accuracy of always giving the answer that is most often right among these texts."""
    macro_f1: float | None
    """The mean over the labels that were right or predicted at least once."""
    labels: list[LabelScore]


class ClassifierEvaluation(BaseModel):
    """What `whyword evaluate --json` writes for a labelled table."""

    format: Literal[1] = 1
    model: str
    fingerprint: str
    verb: Literal["predict"] = "predict"
    multi_label: bool
    failed_rows: int
    unlabelled_rows: int
    overall: ClassifierScore | None
    """Null if no row has both a label and a prediction."""
    languages: list[ClassifierScore]


def score_classifier(
    predictions: Sequence[LabelledPrediction], labels: Sequence[str], *, multi_label: bool, language: str | None = None
) -> ClassifierScore:
    """Score one or more predictions of a model with those `labels`. Gold labels that it lacks follow its own."""
    golds = [prediction.gold for prediction in predictions]
    majority_answer = _majority_answer(golds, multi_label)
    accuracy = proportion([is_right(predicted, gold, multi_label) for _, gold, predicted in predictions])
    majority = proportion([is_right(majority_answer, gold, multi_label) for gold in golds])
    if accuracy is None or majority is None:
        raise InvalidInput("there are none to score", field="predictions")
    label_scores = _label_scores(predictions, labels)
    f1_scores = [score.f1 for score in label_scores if score.f1 is not None]
    return ClassifierScore(
        language=language,
        count=len(predictions),
        accuracy=accuracy,
        majority=majority,
        macro_f1=fmean(f1_scores) if f1_scores else None,
        labels=label_scores,
    )


def is_right(answer: frozenset[str], gold: frozenset[str], multi_label: bool) -> bool:
    """A multi-label model must name exactly the right labels, and any other one of them."""
    return answer == gold if multi_label else bool(answer & gold)


def _majority_answer(golds: Sequence[frozenset[str]], multi_label: bool) -> frozenset[str]:
    single_labels = (frozenset([label]) for gold in golds for label in gold)
    answers = Counter(golds if multi_label else single_labels)
    return max(answers, key=answers.__getitem__, default=frozenset())


def _label_scores(predictions: Sequence[LabelledPrediction], labels: Sequence[str]) -> list[LabelScore]:
    times_gold = Counter[str]()
    times_predicted = Counter[str]()
    times_both = Counter[str]()
    for _, gold, predicted in predictions:
        times_gold.update(gold)
        times_predicted.update(predicted)
        times_both.update(gold & predicted)
    return [
        LabelScore(
            label=label,
            support=times_gold[label],
            precision=_ratio(times_both[label], times_predicted[label]),
            recall=_ratio(times_both[label], times_gold[label]),
            f1=_ratio(2 * times_both[label], times_gold[label] + times_predicted[label]),
        )
        for label in [*labels, *sorted(times_gold.keys() - set(labels))]
    ]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
