"""The one file of weights that all graphs of a bundle refer to."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from onnx import TensorProto

from whyword.arrays import Tensor

STORED_DTYPE = "<f4"

_PAGE = 65_536  # ONNX Runtime maps a tensor, and does not copy it, when it starts on a page. Windows' are this large.

WeightReferences = Mapping[str, TensorProto]
"""By each weight's name, its shape and its place in the file of weights."""


def write_weights(tensors: Iterable[tuple[str, Tensor]], path: Path) -> WeightReferences:
    """Write the named tensors one at a time, and return the references by which a graph finds them."""
    references = {}
    with path.open("wb") as file:
        for name, tensor in tensors:
            if tensor.nbytes >= _PAGE:
                to_next_page = -file.tell() % _PAGE
                file.seek(to_next_page, os.SEEK_CUR)
            references[name] = _reference(name, tensor, file_name=path.name, offset=file.tell())
            file.write(np.ascontiguousarray(tensor, dtype=STORED_DTYPE).data)
    return references


def _reference(name: str, tensor: Tensor, *, file_name: str, offset: int) -> TensorProto:
    reference = TensorProto(
        name=name, data_type=TensorProto.FLOAT, dims=tensor.shape, data_location=TensorProto.EXTERNAL
    )
    reference.external_data.add(key="location", value=file_name)
    reference.external_data.add(key="offset", value=str(offset))
    reference.external_data.add(key="length", value=str(tensor.nbytes))
    return reference


def is_reference(tensor: TensorProto) -> bool:
    """Whether its numbers lie in the file of weights, and not in the graph."""
    return tensor.data_location == TensorProto.EXTERNAL
