"""A batch's results as CSV or Parquet, one row a text."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from whyword.errors import InvalidInput
from whyword.files import replacing
from whyword.journal import read_lines
from whyword.text.tables.writing import write_csv

_COLUMNS = {
    **dict.fromkeys(("id", "language", "gold", "text", "text_pair", "prediction"), "string"),
    "probability": "double",
    **dict.fromkeys(("label", "method"), "string"),
    "top_words": "[string]",
    **dict.fromkeys(("rbo_ext", "roc_auc", "comprehensiveness", "sufficiency", "base_value"), "double"),
    "words": "[string]",
    **dict.fromkeys(("scores", "normalised"), "[double]"),
    "ranks": "[int64]",
    "warnings": "[string]",
    **dict.fromkeys(("error_code", "error_message", "model", "fingerprint", "annotator"), "string"),
}
_ROW_GROUP = 2048


def lines_file(output: Path) -> Path:
    """Where the JSON lines of `output` go."""
    suffix = output.suffix.lower()
    if suffix in (".xlsx", ".xls", ".tsv"):
        raise InvalidInput(f"{output}: results are written as .jsonl, .csv or .parquet; name one of those")
    return output.with_suffix(".jsonl") if suffix in (".csv", ".parquet") else output


def write(lines: Path, output: Path) -> None:
    rows = (_flatten(line) for line, _ in read_lines(lines))
    with replacing(output) as partial:
        if output.suffix.lower() == ".csv":
            write_csv(partial, list(_COLUMNS), ([row[name] for name in _COLUMNS] for row in rows))
        else:
            _write_parquet(rows, partial)


def _flatten(line: dict[str, Any]) -> dict[str, Any]:
    gold = line["gold"]
    row = dict.fromkeys(_COLUMNS) | {
        "id": None if line["id"] is None else str(line["id"]),
        "language": line["language"],
        "annotator": line.get("annotator"),
        "gold": "|".join(gold) if isinstance(gold, list) else gold,
    }
    if error := line.get("error"):
        return row | {"error_code": error["code"], "error_message": error["message"]}
    prediction, words = line["prediction"], line["words"]
    top = sorted((w for w in words if w["rank"] and w["rank"] <= line["settings"]["top_k"]), key=lambda w: w["rank"])
    return row | {
        **{name: line.get(name) for name in ("text", "text_pair", "label", "method", "base_value")},
        "prediction": "|".join(prediction.get("labels", [prediction["label"]])),
        "probability": prediction["probabilities"][line["label"]],
        "top_words": [word["text"] for word in top],
        **{name: (line["agreement"] or {}).get(name) for name in ("rbo_ext", "roc_auc")},
        **line.get("faithfulness", {}).get("top_words", {}),
        "words": [word["text"] for word in words],
        "scores": [word["score"] for word in words],
        "normalised": [word["normalised"] for word in words],
        "ranks": [word["rank"] for word in words],
        "warnings": [warning["code"] for warning in line["warnings"]],
        **{name: line["provenance"][name] for name in ("model", "fingerprint")},
    }


def _write_parquet(rows: Iterator[dict[str, Any]], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    def kind(name: str) -> Any:
        return pyarrow.list_(kind(name[1:-1])) if name.startswith("[") else pyarrow.type_for_alias(name)

    schema = pyarrow.schema({column: kind(name) for column, name in _COLUMNS.items()}, metadata={"whyword.format": "1"})
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROW_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
