"""The chance that a person would mark a word, or rank it. That predicts people, and is not the model's reason."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from whyword.arrays import Floats
from whyword.bundles.checkpoint import read_json
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.files import replacing
from whyword.schema import Method, parse

log = logging.getLogger("whyword")

CALIBRATOR = "calibrator.json"
FORMAT = 2
"""Format 1 is the same, but that its `method` cannot be `auto`."""


class Logistic(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: list[float]
    bias: float

    def chance(self, features: Floats) -> Floats:
        """[words, features] to [words]."""
        if features.shape[1] != len(self.weights):
            raise UnsupportedModel(f"{CALIBRATOR} has the wrong number of weights; run `whyword calibrate` again")
        return np.asarray(np.exp(-np.logaddexp(0, -(features @ np.array(self.weights) + self.bias))))


class Calibrator(BaseModel):
    """Two logistic regressions on `features.word_features`. One is absent when the data held nothing for it."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    fingerprint: str
    method: Method
    texts: int
    highlight: Logistic | None = None
    keyword: Logistic | None = None

    def apply(self, features: Floats) -> dict[str, Floats]:
        parts = {"highlight": self.highlight, "keyword": self.keyword}
        return {name: part.chance(features) for name, part in parts.items() if part}

    def write(self, folder: Path) -> None:
        with replacing(folder / CALIBRATOR) as partial:
            partial.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @classmethod
    def find(cls, folders: Sequence[Path], fingerprint: str) -> "Calibrator | None":
        """The first one in `folders` that was fitted to the model with this fingerprint."""
        for file in dict.fromkeys(folder / CALIBRATOR for folder in folders):
            if not file.is_file():
                continue
            content = read_json(file)
            if (version := content.get("format")) not in range(1, FORMAT + 1):
                raise UnsupportedModel(
                    f"{file} has format {version!r}, and this whyword reads up to {FORMAT}; upgrade whyword"
                )
            try:
                calibrator = parse(cls, content)
            except InvalidInput as error:
                raise UnsupportedModel(f"{file}: {error.message}") from None
            if calibrator.fingerprint == fingerprint:
                return calibrator
            log.warning("%s was fitted to other weights, and is not used; run `whyword calibrate` again", file)
        return None
