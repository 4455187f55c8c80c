"""Random draws that depend on the seed and the row number alone.

A generator with a state would tie each draw to the batch size and to the order of the work.
Stored runs are replayed with these functions, so their results must never change.
"""

import hashlib

import numpy as np

from certify.bounds.arrays import Floats, Hashes, Ints

_STEP = np.uint64(0x9E3779B97F4A7C15)


def mix(values: Hashes) -> Hashes:
    """Apply the output function of SplitMix64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def uniform(seed: int, purpose: str, rows: Ints) -> Floats:
    """Return a number strictly between 0 and 1 for each row, independent between purposes."""
    key = hashlib.sha256(f"{seed}/{purpose}".encode()).digest()
    state = np.uint64(int.from_bytes(key[:8], "big")) + rows.astype(np.uint64) * _STEP
    return ((mix(state) >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52
