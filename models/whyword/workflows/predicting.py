"""`predict`: classify every row of a table."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict

from whyword.data.journal import Line
from whyword.defaults import DEFAULT_MODEL
from whyword.errors import InvalidInput
from whyword.model import Model
from whyword.schema import Failure, LongText, ModelInfo, Notice, Prediction, parse
from whyword.text.words import Passage
from whyword.version import __version__
from whyword.workflows.batches import flat
from whyword.workflows.batches.recheck import recheck_prediction
from whyword.workflows.batches.run import run_batch
from whyword.workflows.batches.texts import TextItems, TextToClassify
from whyword.workflows.memory import Data, output_path_of
from whyword.workflows.models import AnyModel, ChosenModel, choose_model
from whyword.workflows.reading import ReadingOptions
from whyword.workflows.results import LineFormat, Results

_MOST_TEXTS_A_GROUP = 256
_MOST_CHARACTERS_A_GROUP = 100_000
_PLACE_IN_A_GROUP = re.compile(r"^texts\[\d+\](?P<side>\[\d\])?")
_STARTS_A_CELL = re.compile(r"[;\t\r\n]")
"""For a spreadsheet that expects another separator."""

Item = TypeVar("Item")


class PredictionProvenance(BaseModel):
    """`format` is the line's, and `version` whyword's."""

    model: str
    fingerprint: str
    verb: Literal["predict"] = "predict"
    version: str = __version__
    format: Literal[1] = 1


class _Tags(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str | int | float | None = None
    language: str | None = None
    gold: str | list[str] | None = None


class PredictedRow(_Tags):
    """A line of `predict`'s output."""

    text: str
    text_pair: str | None = None
    prediction: Prediction
    provenance: PredictionProvenance


class UnpredictedRow(_Tags, Failure):
    """The line of a row that failed."""


Predicted: TypeAlias = Results[PredictedRow | UnpredictedRow]


def predict(
    data: Data,
    output: str | os.PathLike[str] | None = None,
    *,
    model: AnyModel | None = None,
    served_model: str | None = None,
    device: str = "auto",
    long_text: LongText | None = None,
    progress: bool = True,
    **options: Any,
) -> Predicted:
    """Classify every row of a file, a list or a data frame. A row that is wrong fails alone.

    `output`, `model` and `served_model` are as for `batch`. `options` are those of `ReadingOptions`.
    """
    output_path = output_path_of(output)
    items = TextItems(data, long_text=long_text, **parse(ReadingOptions, options).selection())
    chosen = choose_model(model, verb="predict", default=DEFAULT_MODEL, served_model=served_model, device=device)
    return predict_items(items, output_path, chosen, progress=progress)


def predict_items(
    items: TextItems, output: Path | None, model: ChosenModel, *, progress: bool = True, keep_streamed: bool = False
) -> Predicted:
    """`predict`, once the data is read and the model is open. `keep_streamed` is that of `Journal`."""
    require_predictable(items, model)

    def recheck(line: Line, _: TextToClassify) -> None:
        if isinstance(model.host, Model):
            recheck_prediction(model.host, line, items.long_text)

    journal, line_format = run_batch(
        items,
        output,
        lambda texts: predict_texts(model, texts, items.long_text),
        model.info,
        lambda _: _line_format(model.info),
        progress=progress,
        keep_streamed=keep_streamed,
        recheck=recheck,
    )
    return Results(journal, line_format, model.info.name, items.frame_index)


def require_predictable(items: TextItems, model: ChosenModel) -> None:
    """Refuse a model that is no classifier, and rows that are questions."""
    if "predict" not in model.info.verbs:
        raise InvalidInput(
            f"{model.info.name} has no classification head; fine-tune it with `whyword train`",
            code="missing_head",
            field="model",
        )
    if items.are_questions:
        raise InvalidInput(
            f"{items.name}: the rows have options, which a classifier cannot choose among; "
            "use `whyword evaluate` or `whyword batch`, or give --skip-columns options"
        )


def predict_texts(
    model: ChosenModel, texts: Iterable[TextToClassify], long_text: LongText | None
) -> Iterator[PredictedRow | Failure]:
    """Lazily and in order. A text that the model refuses fails alone."""
    groups = grouped(
        texts, attrgetter("passage"), most_texts=_MOST_TEXTS_A_GROUP, most_characters=_MOST_CHARACTERS_A_GROUP
    )
    for group in groups:
        yield from _predict_group(model, group, long_text)


def grouped(
    items: Iterable[Item], passage_of: Callable[[Item], Passage], *, most_texts: int, most_characters: int
) -> Iterator[list[Item]]:
    """Lazily and in order. A group ends with the item that reaches either limit."""
    group: list[Item] = []
    characters = 0
    for item in items:
        group.append(item)
        characters += sum(map(len, passage_of(item)))
        if len(group) == most_texts or characters >= most_characters:
            yield group
            group = []
            characters = 0
    if group:
        yield group


def _predict_group(
    model: ChosenModel, texts: Sequence[TextToClassify], long_text: LongText | None
) -> Iterator[PredictedRow | Failure]:
    """A service may come back with other weights, so the model is asked who it is after each group."""
    passages = [text.text if text.text_pair is None else [text.text, text.text_pair] for text in texts]
    results = list(model.host.predict_many(passages, long_text=long_text, model=model.info.name))
    info = model.current_info()
    provenance = PredictionProvenance(model=info.name, fingerprint=info.fingerprint)
    for text, result in zip(texts, results, strict=True):
        if isinstance(result, Failure):
            yield _as_a_rows_failure(result)
        else:
            yield PredictedRow(text=text.text, text_pair=text.text_pair, prediction=result, provenance=provenance)


def _as_a_rows_failure(failure: Failure) -> Failure:
    """A text's place in its group means nothing to the reader of a table."""
    message = _PLACE_IN_A_GROUP.sub(
        lambda place: "text_pair" if place["side"] == "[1]" else "text", failure.error.message
    )
    return Failure(error=Notice(code=failure.error.code, message=message))


def _line_format(model: ModelInfo) -> LineFormat[PredictedRow | UnpredictedRow]:
    prefix, field = ("value_", "values") if model.is_regression else ("probability_", "probabilities")
    label_columns = {label: prefix + _STARTS_A_CELL.sub(_escaped, label) for label in model.labels}
    columns = {
        **dict.fromkeys(("id", "language", "gold", "text", "text_pair", "prediction"), "string"),
        **dict.fromkeys(("value", "probability", *label_columns.values()), "double"),
        "warnings": "[string]",
        **dict.fromkeys(("error_code", "error_message", "model", "fingerprint"), "string"),
    }

    def flatten(line: Line) -> dict[str, Any]:
        cells = flat.shared_cells(line, model)
        if "error" in line:
            return cells
        prediction = line["prediction"]
        cells["probability"] = prediction["probabilities"].get(prediction["label"])
        cells["warnings"] = [warning["code"] for warning in prediction.get("warnings", [])]
        return cells | {column: prediction[field][label] for label, column in label_columns.items()}

    return LineFormat(_parse_line, flat.columns_for(model, columns), flatten)


def _parse_line(line: Line) -> PredictedRow | UnpredictedRow:
    return UnpredictedRow.model_validate(line) if "error" in line else PredictedRow.model_validate(line)


def _escaped(character: re.Match[str]) -> str:
    return quote(character[0])
