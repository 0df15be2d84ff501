"""A bundle: the folder that training hands to serving. docs/formats.md describes it."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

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
    """The content of whyword.json: what the model is, and how to call its graphs."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    name: str
    architecture: str
    fingerprint: str
    layout: Literal["packed", "padded"]
    window: int = Field(ge=_NARROWEST_WINDOW)
    """The most tokens in a row, control tokens included."""
    labels: tuple[str, ...]
    """Empty unless the head is `classify`."""
    multi_label: bool = False
    has_values: bool = False
    """Whether its raw outputs are its answers. It is a regression model or, with `multi_label`, a reranker."""
    pad_id: TokenId = 0
    head: Head | None = None
    """None when the checkpoint has no head that whyword runs."""
    mask_id: TokenId | None = None
    feeds_types: bool = True
    """False if both texts of a pair have the type 0."""
    cuts_start: bool = False
    """Whether `long_text: cut` keeps the end of a text."""
    network: dict[str, Any] = {}
    """The settings of a packed bundle's architecture, from which further graphs are built."""
    checksums: dict[str, str] = {}
    """Of the bundle's other files, by name."""

    @property
    def logits_per_row(self) -> int:
        """A head for multiple choice or masked words gives one."""
        return len(self.labels) or 1

    @property
    def has_softmax(self) -> bool:
        """Whether the logits of one row share a softmax."""
        return self.head == "classify" and not self.multi_label and not self.has_values

    def write(self, folder: Path) -> None:
        """Write it into `folder`, with the checksums of the files that are there. So call it last."""
        checksums = {path.name: checksum(path) for path in sorted(folder.iterdir()) if path.is_file()}
        with_checksums = self.model_copy(update={"checksums": checksums})
        (folder / MANIFEST).write_text(with_checksums.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """The manifest of the bundle in `folder`. One that is wrong, or of a later format, is an `UnsupportedModel`."""
        content = read_json(folder / MANIFEST)
        if content.get("format") not in range(1, FORMAT + 1):
            raise UnsupportedModel(
                f"{folder} is a bundle of format {content.get('format')!r}, and this whyword reads up to {FORMAT}; "
                "upgrade whyword"
            )
        try:
            manifest = parse(cls, content)
            manifest._require_fields_of_its_head()
        except InvalidInput as error:
            raise UnsupportedModel(f"{folder / MANIFEST}: {error.message}") from None
        return manifest

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        """Format 1 does not say which models give values. It held no regression model, but rerankers."""
        if isinstance(content, dict) and isinstance(content.get("labels"), list):
            return {"has_values": len(content["labels"]) == 1, **content}
        return content

    def _require_fields_of_its_head(self) -> None:
        needs_labels = self.head == "classify"
        has_twins = len(set(self.labels)) < len(self.labels)
        if bool(self.labels) != needs_labels or has_twins:
            raise InvalidInput("the head classify needs distinct ones, and no other head has any", field="labels")
        if self.head == "mask" and self.mask_id is None:
            raise InvalidInput("the head mask needs one", field="mask_id")


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


class HeadLabels(NamedTuple):
    """What the outputs of a classification head stand for."""

    labels: tuple[str, ...]
    multi_label: bool
    """Whether each label has a sigmoid of its own."""
    has_values: bool
    """Whether the raw outputs are the answers."""


def read_labels(config: dict[str, Any], classes: int, name: str) -> HeadLabels:
    """Read them from the config.json of the model `name`, as transformers does. Its head has `classes` outputs.

    One output with no `problem_type` is a reranker's. That is a value, of which transformers gives the sigmoid.
    """
    indices = [str(index) for index in range(classes)]
    id2label = config.get("id2label") or {index: f"LABEL_{index}" for index in indices}
    if not isinstance(id2label, dict):
        id2label = {}
    label_by_index = {str(index): str(label) for index, label in id2label.items()}
    labels = tuple(label_by_index.get(index, "") for index in indices)

    names_each_output = set(label_by_index) == set(indices)
    are_distinct = len(set(labels)) == classes
    if classes and not (names_each_output and are_distinct):
        raise UnsupportedModel(
            f"id2label of {name} must give its {classes} outputs one distinct name each: {label_by_index}"
        )
    problem_type = config.get("problem_type") if classes else None
    if problem_type == "regression":
        return HeadLabels(labels, multi_label=False, has_values=True)
    if problem_type == "multi_label_classification":
        return HeadLabels(labels, multi_label=True, has_values=False)
    return HeadLabels(labels, multi_label=classes == 1, has_values=classes == 1)
