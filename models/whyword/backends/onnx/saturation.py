"""Whether this CPU's int8 products saturate, found by running one."""

import functools

import numpy as np

from whyword.backends.onnx.devices import CPU, open_session

PRODUCT_SOURCE = "g (uint8[m,k] x, int8[k,n] w) => (int32[m,n] y) {y = MatMulInteger(x, w)}"
PRODUCT_GRAPH = bytes.fromhex(
    "08083a640a1a0a01780a0177120179220d4d61744d756c496e74656765723a001201675a150a017812100a0e0802120a0a0312016d0a0312"
    "016b5a150a017712100a0e0803120a0a0312016b0a0312016e62150a017912100a0e0806120a0a0312016d0a0312016e42040a001011"
)
"""`PRODUCT_SOURCE`, compiled. Every start needs it, and the onnx package is slow to import."""

_SIZE = 64
_LARGEST_INPUT = 255
_LARGEST_WEIGHT = 127


@functools.cache
def pairs_saturate() -> bool:
    """Whether two neighbouring products can overflow, as on x86 without VNNI, which adds them in 16 bits."""
    inputs = np.full((_SIZE, _SIZE), _LARGEST_INPUT, np.uint8)
    weights = np.full((_SIZE, _SIZE), _LARGEST_WEIGHT, np.int8)
    (sums,) = open_session(PRODUCT_GRAPH, CPU).run(None, {"x": inputs, "w": weights})
    true_sum = _SIZE * _LARGEST_INPUT * _LARGEST_WEIGHT
    return bool((sums != true_sum).any())
