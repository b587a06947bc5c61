"""Estimates how near every chunk is to a query, from the signs of their vectors.

The signs are kept as bit planes, one for each dimension with a bit for each chunk. That lets a
search weigh each dimension by the query's own component and skip those near zero, which is both
faster and more accurate than the Hamming distance, where all count alike.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .stored_vectors import Vector

Bits = NDArray[np.uint8]
Places = NDArray[np.int64]  # of chunks in the planes

_COUNTED_AT_ONCE = 131_072  # bytes of each plane, so that the work stays in the CPU's cache


class Votes(NamedTuple):
    """A number for each chunk, kept as one plane for each binary digit (a bit-sliced index)."""

    digits: Bits  # the lowest first, each a whole number of 64-bit words
    size: int

    def leaders(self, count: int) -> Places:
        """Return the positions of the `count` chunks with the most votes, in ascending order.

        Chunks that tie with the last of them are included, so there may be more than `count`.
        """
        digits = self.digits.view(np.uint64)
        ahead = np.zeros(digits.shape[1], np.uint64)
        level = ~ahead
        for digit in digits[::-1]:
            higher = level & digit
            if np.bitwise_count(ahead | higher).sum() >= count:
                level = higher
            else:
                ahead |= higher
                level ^= higher
        return (
            np.unpackbits((ahead | level).view(np.uint8), count=self.size).view(bool).nonzero()[0]
        )

    def of(self, places: Places) -> NDArray[np.int64]:
        bits = self.digits.take(places >> 3, axis=1) >> (7 - places % 8).astype(np.uint8) & 1
        votes: NDArray[np.int64] = (1 << np.arange(len(bits))) @ bits
        return votes


def count(planes: Bits, size: int, vector: Vector, steps: tuple[float, ...]) -> Votes:
    """Count the votes for each of `size` chunks, as an estimate of its similarity to `vector`.

    Each dimension votes for the chunks that have the same sign there as `vector`. It has 1, 2 or 4
    votes once the magnitude of that component passes the first, second or third of `steps`, which
    are in units of the components' root mean square.
    """
    powers = np.searchsorted(steps, np.abs(vector) * len(vector) ** 0.5) - 1
    components = enumerate(zip(powers.tolist(), (vector > 0).tolist(), strict=True))
    voters = [(dimension, power, sign) for dimension, (power, sign) in components if power >= 0]
    most = sum(1 << power for _, power, _ in voters)
    digits = np.zeros((most.bit_length(), (size + 63) // 64 * 8), np.uint8)
    width = (size + 7) // 8
    for start in range(0, width, _COUNTED_AT_ONCE):
        part = slice(start, min(start + _COUNTED_AT_ONCE, width))
        block, adder = planes[:, part], _Adder(digits[:, part])
        for dimension, power, is_positive in voters:
            adder.add(block[dimension] if is_positive else ~block[dimension], power)
        adder.finish()
    return Votes(digits, size)


class _Adder:
    """Adds planes to the digits that it is given, in place."""

    def __init__(self, digits: Bits) -> None:
        self._digits = list(digits)
        # These buffers are reused, so that they stay in the CPU's cache.
        self._either, self._both = np.empty((2, digits.shape[1]), np.uint8)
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

    def finish(self) -> None:
        for power, digit in enumerate(self._digits):
            if power in self._unpaired:
                self.add(np.zeros_like(digit), power)
