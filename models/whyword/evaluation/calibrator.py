"""The chance that a person would mark a word, or rank it. That predicts people, and is not the model's reason."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from whyword.arrays import Floats
from whyword.data.json_files import read_json
from whyword.data.overwriting import CALIBRATOR
from whyword.errors import InvalidInput, UnsupportedModel
from whyword.schema import MethodName, parse

FORMAT = 2
"""Format 1 is the same, but that its `method` cannot be `auto`, and its `fingerprint` is the short one."""


class Logistic(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: list[float]
    bias: float

    def chance(self, features: Floats) -> Floats:
        """[words, features] to [words]."""
        if features.shape[1] != len(self.weights):
            raise UnsupportedModel("the calibrator has the wrong number of weights; run `whyword calibrate` again")
        return np.asarray(np.exp(-np.logaddexp(0, -(features @ np.array(self.weights) + self.bias))))


class Calibrator(BaseModel):
    """Two logistic regressions on `features.word_features`. One is absent when the data held nothing for it."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    fingerprint: str
    method: MethodName
    texts: int
    highlight: Logistic | None = None
    keyword: Logistic | None = None

    @property
    def reads_traces(self) -> bool:
        """Whether it was fitted to the LRP graph's pass, which serves every method, and not to one method's scores."""
        return self.method == "lrp"

    def apply(self, features: Floats) -> dict[str, Floats]:
        parts = {"highlight": self.highlight, "keyword": self.keyword}
        return {name: part.chance(features) for name, part in parts.items() if part}

    @cached_property
    def digest(self) -> str:
        """Its name in results and in a batch's record."""
        return hashlib.sha256(self.model_dump_json(exclude={"format"}).encode()).hexdigest()[:16]

    def write(self, file: Path) -> None:
        CALIBRATOR.write(file, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def read(cls, file: Path) -> "Calibrator":
        content = read_json(file)
        if (version := content.get("format")) not in range(1, FORMAT + 1):
            raise UnsupportedModel(
                f"{file} has format {version!r}, and this whyword reads up to {FORMAT}; upgrade whyword"
            )
        try:
            return parse(cls, content)
        except InvalidInput as error:
            raise UnsupportedModel(f"{file}: {error.message}") from None
