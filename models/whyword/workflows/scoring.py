"""From a classifier's predictions for a labelled table to its figures."""

import logging
from collections.abc import Collection, Iterator
from typing import Any

from whyword.data.journal import Line
from whyword.data.labels import Label
from whyword.errors import InvalidInput
from whyword.evaluation.classification import ClassifierEvaluation, LabelledPrediction, score_classifier
from whyword.schema import ModelInfo, quote_some
from whyword.workflows.batches.gold import GoldNames, has_lone_label, label_set
from whyword.workflows.batches.repeats import each_text_once
from whyword.workflows.batches.rows import TaggedRows
from whyword.workflows.batches.texts import TextItems
from whyword.workflows.predicting import Predicted

log = logging.getLogger("whyword")


def require_shared_labels(golds: Collection[Label], model: ModelInfo) -> None:
    """Refuse a table none of whose labels the model has, since every row would count as wrong."""
    gold_names = GoldNames.of(model, golds)
    gold_labels = set[str]().union(*(label_set(gold_names.named(gold) or []) for gold in golds))
    unknown = sorted(gold_labels.difference(model.labels))
    if unknown and gold_labels.isdisjoint(model.labels) and has_lone_label(model):
        raise InvalidInput(
            f"the labels are {quote_some(unknown, 10)}, and {model.name} only says yes or no; "
            "say which is which, with --gold-map YES=1 NO=0, and leave a label's rows out with OLD=",
            code="unknown_label",
            field="gold",
        )
    if unknown and gold_labels.isdisjoint(model.labels):
        raise InvalidInput(
            f"the labels are {quote_some(unknown, 10)}, and {model.name} has {quote_some(model.labels, 10)}; "
            "say which is which, with --gold-map OLD=NEW",
            code="unknown_label",
            field="gold",
        )
    if unknown:
        log.warning(
            "%s has no label %s, so those rows count as wrong; --gold-map OLD=NEW renames one, and OLD= leaves it out",
            model.name,
            quote_some(unknown, 10),
        )


def score_predictions(predicted: Predicted, items: TextItems, model: ModelInfo) -> ClassifierEvaluation:
    """Rows that failed or have no label are counted, and left out of the figures."""
    blank_is_no_label = blank_means_no_label(items, model)
    labelled = []
    unlabelled_rows = 0
    for line in scored_lines(predicted):
        if line["gold"] is None and not blank_is_no_label:
            unlabelled_rows += 1
            continue
        prediction = line["prediction"]
        predicted_labels = label_set(prediction.get("labels", prediction["label"]))
        labelled.append(LabelledPrediction(line["language"], label_set(line["gold"] or []), predicted_labels))

    if labelled and unlabelled_rows:
        log.warning("%d rows have no label, and are left out of the figures", unlabelled_rows)

    by_language: dict[str | None, list[LabelledPrediction]] = {}
    for row in labelled:
        by_language.setdefault(row.language, []).append(row)
    return ClassifierEvaluation(
        model=model.name,
        fingerprint=model.fingerprint,
        multi_label=model.multi_label,
        failed_rows=predicted.failed,
        unlabelled_rows=unlabelled_rows,
        overall=score_classifier(labelled, model.labels, multi_label=model.multi_label) if labelled else None,
        languages=[
            score_classifier(rows, model.labels, multi_label=model.multi_label, language=language)
            for language, rows in by_language.items()
        ],
    )


def blank_means_no_label(items: TaggedRows[Any], model: ModelInfo) -> bool:
    """Whether an empty gold cell says that none of the labels holds. Only a flat file writes an empty list so."""
    return model.multi_label and len(model.labels) > 1 and items.source.flat and bool(items.golds())


def scored_lines(predicted: Predicted) -> Iterator[Line]:
    """Those of the rows that did not fail, and of each text only one annotator's."""
    lines = (line for line in predicted.journal.lines() if "error" not in line)
    return each_text_once(lines, tags_of=lambda line: line, texts_of=lambda line: (line["text"], line.get("text_pair")))
