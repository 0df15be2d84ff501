"""From a model's values for a table of numbers to its figures."""

import logging
import shlex
from collections.abc import Sequence

import numpy as np

from whyword.data.journal import Line
from whyword.data.labels import Label, as_values, has_doubtful_comma
from whyword.errors import InvalidInput
from whyword.evaluation.regression import TargetScore, ValueEvaluation, score_target
from whyword.schema import ModelInfo, quote_some
from whyword.workflows.batches.texts import TextItems
from whyword.workflows.predicting import Predicted
from whyword.workflows.scoring import scored_lines

log = logging.getLogger("whyword")

_LONGEST_NAME = 40


def require_numbers(items: TextItems, model: ModelInfo) -> None:
    """Refuse a table whose right answers are not a number for each of the model's targets."""
    for place, gold in items.placed_golds():
        values = as_values(gold)
        if values is None or len(values) != len(model.labels):
            raise InvalidInput(f"{items.name}, {place}: {_why_no_values(gold, model)}", field="gold")


def score_values(predicted: Predicted, model: ModelInfo) -> ValueEvaluation:
    """Rows that failed or have no right value are counted, and left out of the figures."""
    labelled = []
    unlabelled_rows = 0
    for line in scored_lines(predicted):
        if line["gold"] is None:
            unlabelled_rows += 1
        else:
            labelled.append({"language": line["language"], "gold": line["gold"], **line["prediction"]})
    if labelled and unlabelled_rows:
        log.warning("%d rows have no value, and are left out of the figures", unlabelled_rows)

    by_language: dict[str | None, list[Line]] = {}
    for row in labelled:
        by_language.setdefault(row["language"], []).append(row)
    return ValueEvaluation(
        model=model.name,
        fingerprint=model.fingerprint,
        failed_rows=predicted.failed,
        unlabelled_rows=unlabelled_rows,
        targets=_target_scores(labelled, model, None) if labelled else [],
        languages=[score for language, rows in by_language.items() for score in _target_scores(rows, model, language)],
    )


def _target_scores(rows: Sequence[Line], model: ModelInfo, language: str | None) -> list[TargetScore]:
    golds = np.array([as_values(row["gold"]) for row in rows])  # [texts, targets]
    scores = []
    for target, gold in zip(model.labels, golds.T, strict=True):
        predicted = np.array([row["values"][target] for row in rows])
        scores.append(score_target(gold, predicted, target=target, language=language, has_unit=model.is_regression))
    return scores


def _why_no_values(gold: Label, model: ModelInfo) -> str:
    written = gold if isinstance(gold, str) else "|".join(gold)
    cause = f"{model.name} predicts values, so {quote_some([written])} must be"
    if len(model.labels) > 1:
        return f"{cause} a list with a number for each of {quote_some(model.labels, 10)}, such as 3.5|2"
    cause += " a number, such as 3.5"
    if has_doubtful_comma(written):
        thousands, decimals = written.replace(",", ""), written.replace(",", ".")
        return f"{cause}; its comma can be read in two ways, so write {thousands} or {decimals}"
    if isinstance(gold, list) or len(gold) > _LONGEST_NAME:
        return cause
    return f"{cause}; --gold-map {shlex.quote(f'{gold}=')} leaves such rows out, and NAME=NUMBER gives a name a number"
