"""A packed bundle's network and weights, on which further graphs can be built."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx.external_data_helper import ExternalDataInfo

from whyword.arrays import Tensor
from whyword.bundles.graphs.network import Network
from whyword.bundles.graphs.weights_file import STORED_DTYPE, WeightReferences


@dataclass(frozen=True)
class StoredModel:
    """All that is needed to build another graph for the bundle in `folder`."""

    folder: Path
    network: Network
    weights: WeightReferences
    classes: int
    """The logits of a row."""
    has_rivals: bool
    """Whether a row's logits share a softmax. A sigmoid's logit has no rivals, and nor has an option's score."""

    def tensor(self, name: str) -> Tensor:
        """Load one weight from the bundle's file."""
        reference = self.weights[name]
        stored_at = ExternalDataInfo(reference)
        file = self.folder / stored_at.location
        numbers = np.fromfile(file, STORED_DTYPE, count=math.prod(reference.dims), offset=stored_at.offset or 0)
        return numbers.reshape(reference.dims)
