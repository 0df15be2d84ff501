"""A bundle: the folder that training hands to serving. docs/formats.md describes it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from whyword.bundles.integrity import checksum
from whyword.data.json_files import read_json
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.schema import Head, parse

FORMAT = 2
MANIFEST = "whyword.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "weights.bin"
GRAPH = "model.onnx"
LRP_GRAPH = "lrp.onnx"
CALIBRATOR = "calibrator.json"

TokenId = Annotated[int, Field(gt=-(2**31), lt=2**31)]
_NARROWEST_WINDOW = 5  # A pair's control tokens are up to four.


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    name: str
    architecture: str
    fingerprint: str
    layout: Literal["packed", "padded"]
    window: int = Field(ge=_NARROWEST_WINDOW)
    """The most tokens in a row, control tokens included."""
    labels: tuple[str, ...]
    """Empty when the checkpoint has no classification head."""
    multi_label: bool = False
    pad_id: TokenId = 0
    head: Head | None = None
    """None when the checkpoint has no head that whyword runs."""
    mask_id: TokenId | None = None
    feeds_types: bool = True
    """False if both texts of a pair have the type 0."""
    cuts_start: bool = False
    """Whether `long_text: cut` keeps the end of a text."""
    checksums: dict[str, str] = {}
    """Of the bundle's other files, by name."""

    @model_validator(mode="after")
    def _labels_fit_the_head(self) -> "Manifest":
        if (self.head == "classify") != bool(self.labels) or len(set(self.labels)) < len(self.labels):
            raise ValueError("labels: the head classify needs distinct ones, and no other head has any")
        return self

    def write(self, folder: Path) -> None:
        """Call it last: it takes the checksums of the files that are there."""
        checksums = {path.name: checksum(path) for path in sorted(folder.iterdir()) if path.is_file()}
        sealed = self.model_copy(update={"checksums": checksums})
        (folder / MANIFEST).write_text(sealed.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        content = read_json(folder / MANIFEST)
        if content.get("format") not in range(1, FORMAT + 1):
            raise UnsupportedModel(
                f"{folder} is a bundle of format {content.get('format')!r}, and this whyword reads up to {FORMAT}; "
                "upgrade whyword"
            )
        try:
            manifest = parse(cls, content)
        except InvalidInput as error:
            cause = error.message.removeprefix("the request: ")
            raise UnsupportedModel(f"{folder / MANIFEST}: {cause}") from None
        if manifest.head == "mask" and manifest.mask_id is None:
            raise UnsupportedModel(f"{folder / MANIFEST}: mask_id: the head mask needs one")
        return manifest


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_labels(config: dict[str, Any], classes: int, name: str) -> tuple[tuple[str, ...], bool]:
    """The labels of a head with `classes` outputs, and whether each has its own sigmoid, as transformers decides."""
    if config.get("problem_type") == "regression":
        raise UnsupportedModel(f"{name} is a regression model, and has no classes to explain")
    indices = [str(index) for index in range(classes)]
    names = config.get("id2label") or {index: f"LABEL_{index}" for index in indices}
    names = {str(index): str(label) for index, label in names.items()} if isinstance(names, dict) else {}
    labels = tuple(names.get(index, "") for index in indices)
    if classes and (set(names) != set(indices) or len(set(labels)) < classes):
        raise UnsupportedModel(f"id2label of {name} must give its {classes} outputs one distinct name each: {names}")
    return labels, classes == 1 or config.get("problem_type") == "multi_label_classification"
