"""Estimates how near every chunk is to a query, from the signs of their vectors.

The signs are kept as bit planes, one for each dimension with a bit for each chunk. That lets a
search weigh each dimension by the query's own component and skip those near zero, which is both
faster and more accurate than the Hamming distance, where all count alike.
"""

import numpy as np
from numpy.typing import NDArray

from .vectors_stored import Vector

Bits = NDArray[np.uint8]
Votes = NDArray[np.uint8]

_COUNTED_AT_ONCE = 131_072  # bytes of each plane, so that the work stays in the CPU's cache


def count(planes: Bits, size: int, vector: Vector, steps: tuple[float, ...]) -> Votes:
    """For each of `size` chunks, the summed weight of the dimensions where it has the query's sign.

    A component weighs 1, 2 or 4 from these `steps` on, in units of their root mean square.
    """
    powers = np.searchsorted(steps, np.abs(vector) * len(vector) ** 0.5) - 1
    components = enumerate(zip(powers.tolist(), (vector > 0).tolist(), strict=True))
    voters = [(dimension, power, sign) for dimension, (power, sign) in components if power >= 0]
    digits = sum(1 << power for _, power, _ in voters).bit_length()
    used = planes[:, : (size + 7) // 8]
    votes = np.zeros(used.shape[1] * 8, np.uint8)
    for start in range(0, used.shape[1], _COUNTED_AT_ONCE):
        block = used[:, start : start + _COUNTED_AT_ONCE]
        sums = _Sums(digits, block.shape[1])
        for dimension, power, is_positive in voters:
            sums.add(block[dimension] if is_positive else ~block[dimension], power)
        part = votes[start * 8 : (start + _COUNTED_AT_ONCE) * 8]
        for digit in reversed(sums.finish()[-8:]):  # as many as a byte holds
            part += part
            part += np.unpackbits(digit)
    return votes[:size]


class _Sums:
    """A counter for each bit of a plane, kept as one plane for each binary digit."""

    def __init__(self, digits: int, width: int) -> None:
        self._digits = [np.zeros(width, np.uint8) for _ in range(digits)]
        self._either, self._both = np.empty((2, width), np.uint8)  # reused, so they stay in cache
        self._unpaired: dict[int, Bits] = {}

    def add(self, plane: Bits, power: int) -> None:
        """Add 2 ** power where the plane has a 1. A carry-save adder takes two planes at a time."""
        while power < len(self._digits):
            if (other := self._unpaired.pop(power, None)) is None:
                self._unpaired[power] = plane
                return
            digit, carry = self._digits[power], plane & other
            either = np.bitwise_xor(plane, other, self._either)
            carry |= np.bitwise_and(either, digit, self._both)
            digit ^= either
            plane, power = carry, power + 1

    def finish(self) -> list[Bits]:
        """The digits, lowest first."""
        for power, digit in enumerate(self._digits):
            if power in self._unpaired:
                self.add(np.zeros_like(digit), power)
        return self._digits


def threshold(votes: Votes, chunks: int) -> int:
    """The highest number of votes that so many chunks reach."""
    reached = 0
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        if np.count_nonzero(votes >= reached + bit) >= chunks:
            reached += bit
    return reached
