"""A batch's results as CSV or Parquet, one row a text."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from whyword.data.files import replacing
from whyword.data.journal import read_lines
from whyword.data.tables.writing import LONGEST_CELL, write_csv

log = logging.getLogger("whyword")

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
_ROWS_A_GROUP, _WORDS_A_GROUP = 2048, 1_000_000
_MOST_ROWS_NAMED = 20


def write(lines: Path, output: Path) -> None:
    rows = (_flatten(line) for line, _ in read_lines(lines))
    with replacing(output) as partial:
        if output.suffix.lower() == ".csv":
            long_rows = write_csv(partial, list(_COLUMNS), ([row[name] for name in _COLUMNS] for row in rows))
            _mention_long_rows(output, long_rows)
        else:
            _write_parquet(rows, partial)


def _mention_long_rows(output: Path, numbers: list[int]) -> None:
    if numbers:
        listed = ", ".join(map(str, numbers[:_MOST_ROWS_NAMED]))
        more = f" and {len(numbers) - _MOST_ROWS_NAMED} more" if numbers[_MOST_ROWS_NAMED:] else ""
        log.warning(
            "%s holds every cell whole, but Excel cuts those of more than %s characters, in the rows: %s%s",
            output,
            f"{LONGEST_CELL:,}",
            listed,
            more,
        )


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
        while group := _next_group(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _next_group(rows: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    group, word_count = [], 0
    for row in rows:
        group.append(row)
        word_count += len(row["words"] or ())
        if len(group) == _ROWS_A_GROUP or word_count >= _WORDS_A_GROUP:
            break
    return group
