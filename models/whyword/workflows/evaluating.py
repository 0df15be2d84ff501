"""`evaluate`: score a classifier or a regression model on a labelled table, or a model on questions or probes."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from whyword.data.clashes import require_apart
from whyword.data.corpora.questions import Question
from whyword.data.overwriting import EVALUATION
from whyword.defaults import DEFAULT_CHOOSER, DEFAULT_MODEL, DEFAULT_PROBER
from whyword.errors import InvalidInput
from whyword.evaluation.answers import Evaluation
from whyword.evaluation.classification import ClassifierEvaluation
from whyword.evaluation.regression import ValueEvaluation
from whyword.schema import LongText, Masking, parse
from whyword.views.grids import Grid
from whyword.views.plain_tables import tables_as_text
from whyword.workflows.answering import answer_questions
from whyword.workflows.batches.gold import GoldNames
from whyword.workflows.batches.outputs import Outputs
from whyword.workflows.batches.texts import TextItems
from whyword.workflows.evaluation_data import EvaluationReader, paths_of
from whyword.workflows.evaluation_tables import classifier_tables, question_tables, value_tables
from whyword.workflows.memory import Data, output_path_of
from whyword.workflows.models import AnyModel, choose_model
from whyword.workflows.predicting import predict_items
from whyword.workflows.reading import ReadingOptions
from whyword.workflows.results import Results
from whyword.workflows.scoring import require_shared_labels, score_predictions
from whyword.workflows.scoring_values import require_numbers, score_values

log = logging.getLogger("whyword")

_NOTHING_TO_SCORE = "give --predictions FILE.jsonl to write the model's"


class Evaluated(Results[Any]):
    """The model's `figures`, and its prediction or answer for each row."""

    def __init__(self, rows: Results[Any], figures: Evaluation | ClassifierEvaluation | ValueEvaluation) -> None:
        super().__init__(rows.journal, rows.line_format, rows.model, rows.frame_index)
        self.figures = figures

    def tables(self) -> dict[str, Grid]:
        """The figures, by title."""
        if isinstance(self.figures, Evaluation):
            return question_tables(self.figures)
        if isinstance(self.figures, ValueEvaluation):
            return value_tables(self.figures)
        return classifier_tables(self.figures)

    def __repr__(self) -> str:
        return f"{tables_as_text(self.tables())}\n\n{super().__repr__()}".lstrip()


def evaluate(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    model: AnyModel | None = None,
    served_model: str | None = None,
    device: str = "auto",
    json: str | os.PathLike[str] | None = None,
    long_text: LongText | None = None,
    max_options: int | None = None,
    masking: Masking = "token",
    progress: bool = True,
    **options: Any,
) -> Evaluated:
    """Accuracy by language, with intervals and beside baselines. For a classifier, also each label's F1.

    For a model that gives values, and a table of numbers, the figures are correlations and errors.

    `data` is a labelled table as for `predict`, or holds questions or probes. Those may also be a list of `Path`s,
    and `max_options` and `masking` are for them. `output` keeps each row's prediction, so that the same call resumes,
    and `json` gets the figures. `model` and `served_model` are as for `batch`, and `options` those of `ReadingOptions`.
    """
    reading = parse(ReadingOptions, options)
    if masking not in get_args(Masking):
        raise InvalidInput(f"must be token or word, and not {masking!r}", field="masking")
    output_path = output_path_of(output)
    json_path = output_path_of(json, field="json")
    require_apart([json_path, output_path], paths_of(data))
    if json_path:
        EVALUATION.require_room(json_path)
    rows = EvaluationReader(reading, long_text, max_options).read(data)

    if isinstance(rows, TextItems):
        _require_labels(rows, output_path)
        prediction_files = Outputs.named(output_path).paths if output_path else []
        require_apart([json_path], [*rows.files, *prediction_files])
        chosen = choose_model(model, verb="predict", default=DEFAULT_MODEL, served_model=served_model, device=device)
        golds = rows.golds()
        has_gold_values = GoldNames.of(chosen.info, golds).are_values
        if has_gold_values:
            require_numbers(rows, chosen.info)
        elif chosen.info.labels:
            require_shared_labels(golds, chosen.info)
        predicted = predict_items(rows, output_path, chosen, progress=progress, keep_streamed=True)
        if has_gold_values:
            evaluated = Evaluated(predicted, score_values(predicted, chosen.info))
        else:
            evaluated = Evaluated(predicted, score_predictions(predicted, rows, chosen.info))
    else:
        _require_answers(rows, output_path)
        are_probes = not any(question.text or question.keys for question in rows)
        verb = "probe" if are_probes else "choose"
        default = DEFAULT_PROBER if are_probes else DEFAULT_CHOOSER
        chosen = choose_model(model, verb=verb, default=default, served_model=served_model, device=device)
        evaluated = Evaluated(*answer_questions(rows, output_path, chosen, masking=masking, progress=progress))

    if json_path:
        EVALUATION.write(json_path, evaluated.figures.model_dump_json(indent=2) + "\n")
    return evaluated


def _require_labels(items: TextItems, output: Path | None) -> None:
    if output is None and not items.golds():
        raise InvalidInput(
            f"{items.name}: no row has a label to score; call their column gold or label, name it with --gold-column, "
            f"or {_NOTHING_TO_SCORE}"
        )


def _require_answers(questions: Sequence[Question], output: Path | None) -> None:
    open_count = sum(question.answer is None for question in questions)
    if open_count == len(questions) and output is None:
        raise InvalidInput(f"no row has an answer to score; {_NOTHING_TO_SCORE}")
    if 0 < open_count < len(questions):
        log.warning("%d rows have no answer, and are left out of the figures", open_count)
