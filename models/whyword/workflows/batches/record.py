"""The file beside a batch's output that says which run the output belongs to."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from whyword import fingerprints
from whyword.data.files import replacing
from whyword.data.tables.decoding import reading
from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest
from whyword.workflows.batches.items import BatchItems

RECORD_SUFFIX = ".run"

_UNRECORDED = "unrecorded"
"""The calibrator of a batch that began under format 1."""

_NO_OPTIONS = {"text", "model"}
_DEFAULTS = ExplainRequest(text="").model_dump(mode="json", exclude=_NO_OPTIONS, exclude_none=True)
_DEFAULTS_OF_FORMAT_1 = {
    "method": "shap",
    "unit": "word",
    "samples": 500,
    "long_text": "cut",
    "seed": 0,
    "importance": "absolute",
    "rbo_p": 0.68,
    "top_k": 5,
    "settle": False,
    "faithfulness": False,
}


class Record(BaseModel):
    format: Literal[2] = 2
    input_sha256: str
    rows: int
    layout: dict[str, Any]
    options: dict[str, Any]
    """The request fields that the user gave."""
    defaults: dict[str, Any]
    """What the other fields meant when the batch began. It goes on with these, whatever they mean later."""
    label_is_gold: bool
    """Whether the column `label` was read as the right answers. Format 1 took it for the class to explain."""
    model: str
    fingerprint: str
    calibrator: str | None
    """Its digest, or None for none."""
    tables: list[str] = []
    """The CSV and Parquet files that were written from the output, and so may stand beside it."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        if isinstance(content, dict) and content.get("format") == 1:
            added = {"defaults": _DEFAULTS_OF_FORMAT_1, "label_is_gold": False, "calibrator": _UNRECORDED}
            return {**content, "format": 2, **added}
        return content

    @property
    def began_under_format_1(self) -> bool:
        return self.calibrator == _UNRECORDED

    @classmethod
    def of(cls, items: BatchItems, model: str, fingerprint: str, calibrator: str | None) -> "Record":
        return cls(
            input_sha256=items.sha256,
            rows=len(items),
            layout=_layout(items),
            options=items.defaults.model_dump(mode="json", exclude=_NO_OPTIONS, exclude_unset=True, exclude_none=True),
            defaults=_DEFAULTS,
            label_is_gold=items.label_is_gold,
            model=model,
            fingerprint=fingerprint,
            calibrator=calibrator,
        )

    @classmethod
    def read(cls, output: Path) -> "Record":
        path = record_file(output)
        if not path.exists():
            raise InvalidInput(
                f"{output} is in the way: without {path.name} it is no batch to resume; name another output",
                code="output_exists",
            )
        if (record := cls.stored_at(path)) is None:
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
        with replacing(record_file(output)) as partial:
            partial.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def changes_since(self, earlier: "Record") -> list[str]:
        """What would make this run's rows differ from those of `earlier`."""
        changes = ["the input's content"] if self.input_sha256 != earlier.input_sha256 else []
        if self.model != earlier.model or not fingerprints.matches(earlier.fingerprint, self.fingerprint):
            changes.append(f"the model (was {earlier.model} with fingerprint {earlier.fingerprint})")
        elif earlier.calibrator != self.calibrator and not earlier.began_under_format_1:
            changes.append(f"the calibrator (was {earlier.calibrator or 'none'})")
        settings = earlier.defaults | self.options, earlier.defaults | earlier.options
        # Format 1 guessed an encoding that may now have to be named. The lines' texts show whether it is the same.
        guessed = {"encoding": None} if earlier.began_under_format_1 else {}
        layouts = ({name: value or None for name, value in each.layout.items()} | guessed for each in (self, earlier))
        for now, then in settings, layouts:
            for name in sorted(now | then):
                if now.get(name) != then.get(name):
                    was = "the default" if then.get(name) is None else then[name]
                    changes.append(f"{name} (was {was})")
        return changes


def _layout(items: BatchItems) -> dict[str, Any]:
    lists = {"skip": sorted(items.layout.skip), "annotators": list(items.layout.annotators)}
    return asdict(items.layout) | lists | items.selection


def record_file(output: Path) -> Path:
    return output.with_name(f"{output.name}{RECORD_SUFFIX}")
