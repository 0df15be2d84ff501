"""A batch's results as CSV or Parquet, one row a text."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from whyword.data.files import replacing
from whyword.data.journal import Line
from whyword.data.labels import Label
from whyword.data.tables.writing import LONGEST_CELL, write_csv
from whyword.schema import ModelInfo
from whyword.workflows.batches.gold import has_lone_label

log = logging.getLogger("whyword")

Cells = dict[str, Any]

_EXPLANATION_COLUMNS = {
    **dict.fromkeys(("id", "language", "gold", "text", "text_pair", "prediction"), "string"),
    **dict.fromkeys(("probability", "value"), "double"),
    **dict.fromkeys(("label", "method"), "string"),
    "top_words": "[string]",
    **dict.fromkeys(("rbo_ext", "roc_auc", "comprehensiveness", "sufficiency", "base_value"), "double"),
    "words": "[string]",
    **dict.fromkeys(("scores", "normalised"), "[double]"),
    "ranks": "[int64]",
    "warnings": "[string]",
    **dict.fromkeys(("error_code", "error_message", "model", "fingerprint", "annotator"), "string"),
}
_COUNTERFACTUAL_COLUMNS = {
    "counterfactual_words": "[string]",
    **dict.fromkeys(("counterfactual_text", "counterfactual_text_pair", "counterfactual_prediction"), "string"),
    "counterfactual_probability": "double",
}

_MOST_ROWS_A_GROUP = 2048
_MOST_WORDS_A_GROUP = 1_000_000
_MOST_ROWS_NAMED = 20


def explanation_columns(model: ModelInfo, *, counterfactuals: bool) -> dict[str, str]:
    """Those of `batch`, with their types. `counterfactuals` says whether any row may ask for one."""
    return columns_for(model, _EXPLANATION_COLUMNS) | (_COUNTERFACTUAL_COLUMNS if counterfactuals else {})


def columns_for(model: ModelInfo, columns: Mapping[str, str]) -> dict[str, str]:
    """Without the columns that would be empty or untrue for this kind of model."""
    unused = set() if model.has_values else {"value"}
    if model.is_regression:
        unused |= {"prediction", "probability"}
    return {name: kind for name, kind in columns.items() if name not in unused}


def shared_cells(line: Line, model: ModelInfo) -> Cells:
    """Those that explanations and predictions have alike: the row's tags, and its error or its prediction."""
    cells = {
        "id": None if line["id"] is None else str(line["id"]),
        "language": line["language"],
        "annotator": line.get("annotator"),
        "gold": _label_cell(line["gold"], model),
    }
    if "error" in line:
        return cells | {"error_code": line["error"]["code"], "error_message": line["error"]["message"]}
    prediction = line["prediction"]
    return cells | {
        "text": line["text"],
        "text_pair": line.get("text_pair"),
        "prediction": _label_cell(prediction.get("labels", prediction["label"]), model),
        "value": prediction.get("value"),
        "model": line["provenance"]["model"],
        "fingerprint": line["provenance"]["fingerprint"],
    }


def _label_cell(label: Label | None, model: ModelInfo) -> str | None:
    """A lone label is 1 or 0, since a blank for "no" would be read back as a row without a label."""
    if has_lone_label(model) and label in ([], model.labels, model.labels[0]):
        return "1" if label else "0"
    return "|".join(label) if isinstance(label, list) else label


def explanation_cells(line: Line, model: ModelInfo) -> Cells:
    """A line of `batch`, by `explanation_columns`."""
    cells = shared_cells(line, model)
    if "error" in line:
        return cells
    words = line["words"]
    top_words = [word for word in words if word["rank"] and word["rank"] <= line["settings"]["top_k"]]
    top_words.sort(key=lambda word: word["rank"])
    agreement = line["agreement"] or {}
    erasure = line.get("faithfulness", {}).get("top_words", {})
    return cells | {
        "label": line["label"],
        "probability": line["prediction"]["probabilities"].get(line["label"]),
        "method": line["method"],
        "base_value": line["base_value"],
        "top_words": [word["text"] for word in top_words],
        "rbo_ext": agreement.get("rbo_ext"),
        "roc_auc": agreement.get("roc_auc"),
        "comprehensiveness": erasure.get("comprehensiveness"),
        "sufficiency": erasure.get("sufficiency"),
        "words": [word["text"] for word in words],
        "scores": [word["score"] for word in words],
        "normalised": [word["normalised"] for word in words],
        "ranks": [word["rank"] for word in words],
        "warnings": [warning["code"] for warning in line["warnings"]],
        **_counterfactual_cells(line, model),
    }


def _counterfactual_cells(line: Line, model: ModelInfo) -> Cells:
    counterfactual = line.get("counterfactual")
    if counterfactual is None:
        return {}
    prediction = counterfactual["prediction"]
    return {
        "counterfactual_words": [line["words"][index]["text"] for index in counterfactual["words"]],
        "counterfactual_text": counterfactual["text"],
        "counterfactual_text_pair": counterfactual.get("text_pair"),
        "counterfactual_prediction": _label_cell(prediction.get("labels", prediction["label"]), model),
        "counterfactual_probability": prediction["probabilities"][line["label"]],
    }


def write_table(output: Path, columns: Mapping[str, str], rows: Iterator[Cells]) -> None:
    """As CSV or Parquet, by the suffix. `columns` are those of a `LineFormat`."""
    with replacing(output) as partial:
        if output.suffix.lower() == ".csv":
            long_rows = write_csv(partial, list(columns), (list(map(row.get, columns)) for row in rows))
            _mention_long_rows(output, long_rows)
        else:
            _write_parquet(partial, columns, rows)


def _mention_long_rows(output: Path, numbers: list[int]) -> None:
    if not numbers:
        return
    listed = ", ".join(map(str, numbers[:_MOST_ROWS_NAMED]))
    if len(numbers) > _MOST_ROWS_NAMED:
        listed += f" and {len(numbers) - _MOST_ROWS_NAMED} more"
    log.warning(
        "%s holds every cell whole, but Excel cuts those of more than %s characters, in the rows: %s",
        output,
        f"{LONGEST_CELL:,}",
        listed,
    )


def _write_parquet(path: Path, columns: Mapping[str, str], rows: Iterator[Cells]) -> None:
    import pyarrow
    import pyarrow.parquet

    def arrow_type(name: str) -> Any:
        entry_type = pyarrow.type_for_alias(name.strip("[]"))
        return pyarrow.list_(entry_type) if name.startswith("[") else entry_type

    types = {column: arrow_type(name) for column, name in columns.items()}
    schema = pyarrow.schema(types, metadata={"whyword.format": "1"})
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        while group := _next_group(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _next_group(rows: Iterator[Cells]) -> list[Cells]:
    group = []
    word_count = 0
    for row in rows:
        group.append(row)
        word_count += len(row.get("words") or row.get("text", "").split())
        if len(group) == _MOST_ROWS_A_GROUP or word_count >= _MOST_WORDS_A_GROUP:
            break
    return group
