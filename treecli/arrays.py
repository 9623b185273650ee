"""Names for the array types that cross module borders."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

FeaturesOf = Callable[[slice], Floats]
"""Gives the features (columns, rows) of a slice of some rows."""
