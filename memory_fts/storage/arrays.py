"""Numbers from SQLite to numpy."""

import numpy as np
from numpy.typing import NDArray


def numbers(text: str | None) -> NDArray[np.int64]:
    """Reads the result of group_concat(), which is many times faster than reading rows."""
    return np.fromstring(text or "", np.int64, sep=",")
