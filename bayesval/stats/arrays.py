"""Short names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Flags = NDArray[np.bool_]
type Ints = NDArray[np.integer[Any]]
