"""Reads numbers from SQLite into numpy arrays."""

import numpy as np
from numpy.typing import NDArray


def numbers(text: str | None) -> NDArray[np.int64]:
    """Parse the comma-separated integers of a group_concat() into an array.

    Reading numbers in this way is many times faster than fetching a row for each.
    """
    return np.fromstring(text or "", np.int64, sep=",")
