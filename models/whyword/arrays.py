"""Names for the array types. Each function states its shapes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Tensor = NDArray[np.float32]
"""A model's weight."""
Masks = NDArray[np.bool_]
"""Which words are present: true for a word that stays, and false for one that is deleted."""
