"""Names for the units and array types that every package shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Seconds: TypeAlias = float
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Arrays: TypeAlias = dict[str, NDArray[Any]]
"""Named arrays, as a safetensors file holds them."""

SAMPLE_RATE = 16_000
"""All audio is resampled to this rate when it is decoded."""

NO_TIME: Seconds = 1e15
"""A file's times are below this, so that their sums cannot overflow."""
