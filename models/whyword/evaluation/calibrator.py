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
"""Format 1 differs in two things: its `method` cannot be `auto`, and its `fingerprint` is the short one."""


class Logistic(BaseModel):
    """A fitted logistic regression, with a weight for each feature."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: list[float]
    bias: float

    def chance(self, features: Floats) -> Floats:
        """Each word's probability, [words], from its features, [words, features]."""
        if features.shape[1] != len(self.weights):
            raise UnsupportedModel("the calibrator has the wrong number of weights; run `whyword calibrate` again")
        logits = features @ np.array(self.weights) + self.bias
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))  # The sigmoid, in a form that cannot overflow.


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
        """The words' chances, each [words], under `highlight` and `keyword`, as far as it has those."""
        regressions = {"highlight": self.highlight, "keyword": self.keyword}
        return {name: regression.chance(features) for name, regression in regressions.items() if regression}

    @cached_property
    def digest(self) -> str:
        """Its name in results and in a batch's record."""
        return hashlib.sha256(self.model_dump_json(exclude={"format"}).encode()).hexdigest()[:16]

    def write(self, file: Path) -> None:
        """Store it as JSON. A file of another kind is never replaced."""
        CALIBRATOR.write(file, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def read(cls, file: Path) -> "Calibrator":
        """Open a stored one. A damaged file, or one of a later format, raises `UnsupportedModel`."""
        content = read_json(file)
        version = content.get("format")
        if version not in range(1, FORMAT + 1):
            raise UnsupportedModel(
                f"{file} has format {version!r}, and this whyword reads up to {FORMAT}; upgrade whyword"
            )
        try:
            return parse(cls, content)
        except InvalidInput as error:
            raise UnsupportedModel(f"{file}: {error.message}") from None
