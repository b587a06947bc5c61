"""Reads numbers from SQLite into numpy arrays."""

import numpy as np
from numpy.typing import NDArray


def numbers(text: str | None) -> NDArray[np.int64]:
    """Parse the result of group_concat(), which is many times faster than fetching rows."""
    return np.fromstring(text or "", np.int64, sep=",")
