"""How likely a row is to occur again by chance, given what its columns are like.

A table of three yes-or-no columns repeats itself by nature; one with incomes to the cent does not.
Only a repeat of a rare row suggests that it was pasted, or taken from the training data.
"""

from collections.abc import Sequence

import numpy as np

from certify.stats.arrays import Floats, Hashes, Ints
from certify.stats.draws import mix

_CATEGORY = 50  # A column with at most this many values is taken to have no others.
_PARENTS = 16


def _occurrences(values: Hashes) -> Ints:
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[index])


def chance_of_each(columns: Sequence[Hashes]) -> Floats:
    """For each of some distinct rows, the chance that a fresh row equals it.

    It is a product over the columns, each given whichever earlier column predicts it best. A row
    is left out of its own counts. The choices err on the high side, since real columns depend on
    each other in more ways than this sees.
    """
    size = len(columns[0])
    counted = [(values, _occurrences(values)) for values in columns]
    counted.sort(key=lambda pair: -(1 / pair[1]).sum())
    chance = np.ones(size)
    for position, (values, counts) in enumerate(counted):
        kinds = round((1 / counts).sum())
        if kinds <= _CATEGORY and (kinds < size or size <= _CATEGORY):
            alone = counts / size
        else:  # Good and Turing's estimate for the values that occur once.
            once = (np.count_nonzero(counts == 2) + 1) / (np.count_nonzero(counts == 1) + 1)
            alone = np.where(counts == 1, min(once, 1), counts - 1) / size
        best = alone
        for parent, parent_counts in counted[max(0, position - _PARENTS) : position]:
            together = _occurrences(mix(parent) ^ values)
            best = np.maximum(best, (together - 1 + alone) / parent_counts)
        chance *= best
    return chance
