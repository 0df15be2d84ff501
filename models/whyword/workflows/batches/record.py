"""The file beside a batch's output that says which run the output belongs to."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from whyword import fingerprints
from whyword.data.files import replacing
from whyword.data.tables.decoding import reading
from whyword.errors import InvalidInput
from whyword.workflows.batches.rows import TaggedRows

RECORD_SUFFIX = ".run"

_UNRECORDED = "unrecorded"
"""The calibrator of a batch that began under format 1."""

_DEFAULTS_OF_FORMAT_1 = {
    "method": "shap",
    "unit": "word",
    "samples": 500,
    "long_text": "cut",
    "scale": "probability",
    "seed": 0,
    "importance": "absolute",
    "rbo_p": 0.68,
    "top_k": 5,
    "settle": False,
    "faithfulness": False,
    "counterfactual": False,
}
_FIELDS_OF_FORMAT_1 = (
    *("text", "text_pair", "options", "model", "method", "label", "unit", "words", "samples", "seed", "timeout"),
    *("importance", "rationale", "rbo_p", "top_k", "tolerance", "settle", "faithfulness"),
    *("id", "language", "gold", "annotator", "span", "mask", "weights", "ranges", "rank"),
)


class Record(BaseModel):
    """Everything that decides a batch's results. docs/batch.md lists the fields."""

    format: Literal[2] = 2
    verb: Literal["explain", "predict"] = "explain"
    input_sha256: str
    rows: int
    layout: dict[str, Any]
    options: dict[str, Any]
    """The request fields that the user gave."""
    defaults: dict[str, Any]
    """What the other fields meant when the batch began. It goes on with these, whatever they mean later."""
    fields: list[str]
    """Those that its rows were read for. A column that is named like a later version's field stays the table's own."""
    label_is_gold: bool
    """Whether the column `label` was read as the right answers. Format 1 took it for the class to explain."""
    model: str
    fingerprint: str
    calibrator: str | None
    """Its digest, or None for none."""
    thresholds: dict[str, float] = {}
    """A multi-label model's. The fingerprint covers them, and they are here to say what changed."""
    tables: list[str] = []
    """The CSV and Parquet files that were written from the output, and so may stand beside it."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        if isinstance(content, dict) and content.get("format") == 1:
            added = {
                "defaults": _DEFAULTS_OF_FORMAT_1,
                "fields": list(_FIELDS_OF_FORMAT_1),
                "label_is_gold": False,
                "calibrator": _UNRECORDED,
            }
            return {**content, "format": 2, **added}
        return content

    @property
    def began_under_format_1(self) -> bool:
        return self.calibrator == _UNRECORDED

    @classmethod
    def of(
        cls, items: TaggedRows[Any], model: str, fingerprint: str, calibrator: str | None, thresholds: dict[str, float]
    ) -> "Record":
        """Of a batch that begins now. A calibrator changes no prediction, so only an explanation's is recorded."""
        return cls(
            verb=items.verb,
            input_sha256=items.sha256,
            rows=len(items),
            layout=_layout(items),
            options=items.options,
            defaults=dict(items.stock_defaults),
            fields=items.read_fields,
            label_is_gold=items.label_is_gold,
            model=model,
            fingerprint=fingerprint,
            calibrator=calibrator if items.verb == "explain" else None,
            thresholds=thresholds,
        )

    @classmethod
    def read(cls, output: Path) -> "Record":
        """The one beside `output`. Without one, that file is not a batch's, and is refused."""
        path = record_file(output)
        if not path.exists():
            raise InvalidInput(
                f"{output} is in the way: without {path.name} it is no batch to resume; name another output",
                code="output_exists",
            )
        record = cls.stored_at(path)
        if record is None:
            raise InvalidInput(
                f"{path} is damaged, or a newer whyword wrote it; name another output", code="invalid_file"
            )
        return record

    @classmethod
    def stored_at(cls, path: Path) -> "Record | None":
        """None if that is anything but a record."""
        try:
            with reading(path):
                return cls.model_validate_json(path.read_bytes()) if path.is_file() else None
        except ValidationError:
            return None

    def write(self, output: Path) -> None:
        """Put it beside `output`."""
        with replacing(record_file(output)) as partial:
            partial.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def continuing(self, output: Path) -> "Record":
        """The record of the run that began `output`, unless this run would give other results than that one."""
        earlier = Record.read(output)
        if changes := self.changes_since(earlier):
            raise batch_changed(f"{output} is from a run that differs in {', '.join(changes)}")
        return earlier

    def changes_since(self, earlier: "Record") -> list[str]:
        """What would make this run's rows differ from those of `earlier`."""
        if self.verb != earlier.verb:
            return [f"its work (was to {earlier.verb})"]
        changes = []
        if self.input_sha256 != earlier.input_sha256:
            changes.append("the input's content")
        changed_thresholds = [
            f"the threshold of {label} (was {old})"
            for label, old in earlier.thresholds.items()
            if self.thresholds.get(label, old) != old
        ]
        if self.model == earlier.model and changed_thresholds:
            changes += changed_thresholds
        elif self.model != earlier.model or not fingerprints.matches(earlier.fingerprint, self.fingerprint):
            changes.append(f"the model (was {earlier.model} with fingerprint {earlier.fingerprint})")
        elif earlier.calibrator != self.calibrator and not earlier.began_under_format_1:
            changes.append(f"the calibrator (was {earlier.calibrator or 'none'})")
        changes += _differences(earlier.defaults | self.options, earlier.defaults | earlier.options)

        # Format 1 guessed an encoding that may now have to be named. The lines' texts show whether it is the same.
        ignored = ["encoding"] if earlier.began_under_format_1 else []
        return changes + _differences(_filled(self.layout, ignored), _filled(earlier.layout, ignored))


def record_file(output: Path) -> Path:
    """Where the record of the lines in `output` lies."""
    return output.with_name(f"{output.name}{RECORD_SUFFIX}")


def batch_changed(cause: str) -> InvalidInput:
    """The error for a run whose results would not fit the lines that are there."""
    return InvalidInput(f"{cause}; undo that to resume, or name another output", code="batch_changed")


def _layout(items: TaggedRows[Any]) -> dict[str, Any]:
    lists = {"skip": sorted(items.layout.skip), "annotators": list(items.layout.annotators)}
    return asdict(items.layout) | lists | items.selection


def _filled(layout: dict[str, Any], ignored: list[str]) -> dict[str, Any]:
    return {name: value for name, value in layout.items() if value and name not in ignored}


def _differences(current: dict[str, Any], earlier: dict[str, Any]) -> list[str]:
    differences = []
    for name in sorted(current | earlier):
        old_value = earlier.get(name)
        if current.get(name) != old_value:
            differences.append(f"{name} (was {'the default' if old_value is None else old_value})")
    return differences
