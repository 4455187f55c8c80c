"""Pairs the rows or units of two groups, so that their outcomes can be held against each other.

The two of a pair are independent, so a gain that is multiplied by both weights averages at most 0
just where the two weighted rates meet the limit.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from certify.bounds.alarms import Unused, pair_up
from certify.bounds.arrays import Floats, Ints
from certify.formats.monitor import Capital
from certify.monitoring.sampling import Observations, SampleMemory

_WEIGHTS = " weights"


class Paired(NamedTuple):
    positions: Ints
    """Where each pair is completed."""
    scores: Floats
    """Two for each pair, with the first group's first."""
    weights: Floats


class Pairs:
    """Keeps the observations that still wait for a partner."""

    def __init__(self, stored: Capital, memory: SampleMemory) -> None:
        self._unused = {name: Unused(*rest) for name, rest in stored.unused.items()}
        self._memory = memory

    @property
    def unused(self) -> dict[str, tuple[bool, list[float]]]:
        """What waits, as the state stores it."""
        waiting = {name: rest for name, rest in self._unused.items() if rest.values}
        return {name: (rest.first, list(rest.values)) for name, rest in waiting.items()}

    def clear(self, prefix: str = "") -> None:
        """Drop what waits, in the streams whose names start so."""
        self._unused = {k: rest for k, rest in self._unused.items() if not k.startswith(prefix)}

    def of(self, groups: Mapping[str, Observations]) -> Paired:
        """Return the pairs that these observations of two groups complete."""
        name, (first, second) = "".join(groups), _apart(*groups.values())
        positions = np.concatenate([first.positions, second.positions])
        order = np.argsort(positions)
        is_first, waiting = order < len(first.positions), self._unused.get(name, Unused())
        scores = np.concatenate([first.scores, second.scores])[order]
        at, pairs, self._unused[name] = pair_up(is_first, scores, waiting)
        if not self._memory.is_sampled:
            return Paired(positions[order][at], pairs, np.ones(len(at)))
        shares = [
            self._memory.relative(name + key, own.weights)
            for key, own in zip(groups, (first, second), strict=True)
        ]
        # Release 0.1.0 left rows waiting that have no weights.
        unweighted = waiting._replace(values=[1.0] * len(waiting.values))
        _, weights, self._unused[name + _WEIGHTS] = pair_up(
            is_first, np.concatenate(shares)[order], self._unused.get(name + _WEIGHTS, unweighted)
        )
        return Paired(positions[order][at], pairs, weights.prod(axis=1))


def _apart(first: Observations, second: Observations) -> list[Observations]:
    """A unit with rows in both groups serves one, chosen by its hash, at twice its weight."""
    if first.units is None or second.units is None:
        return [first, second]
    found = []
    for side, (own, units, others) in enumerate(
        [(first, first.units, second.units), (second, second.units, first.units)]
    ):
        in_both = np.isin(units, others)
        doubled = own._replace(weights=own.weights * (1 + in_both))
        found.append(doubled.where(~in_both | (units % np.uint64(2) == side)))
    return found
