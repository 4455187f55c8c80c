"""Tests candidates against the deployed model, on the differences between them row by row.

All candidates and requirements draw on one bank, so the chance of ever showing an equally good
model to be better is at most α, however many join or are retrained on the way.
"""

import json
from collections.abc import Container, Mapping

import numpy as np

from certify.formats.monitor import Capital
from certify.stats.alarms import Bank, Stream
from certify.stats.arrays import Floats

Pairing = tuple[str, str]
"""A candidate and a requirement."""

_RESERVE = 10  # Capital above this many times the proof is given up, so a proof can fade again.


class Contest:
    """Shows candidates to be better or, given negated differences, worse."""

    def __init__(self, stored: Capital, alpha: float) -> None:
        self._bank, self._alpha = Bank(stored.rows, dict(stored.held)), alpha

    @property
    def capital(self) -> Capital:
        return Capital(rows=self._bank.rows, held=self._bank.capital)

    def forget(self, candidate: str, but: Container[str] = ()) -> None:
        for name in list(self._bank.capital):
            model, requirement = json.loads(name)
            if model == candidate and requirement not in but:
                del self._bank.capital[name]

    def observe(self, differences: Mapping[Pairing, Floats]) -> None:
        """Each array has one entry for each row, and NaN where the row was not asked about."""
        usable = {
            key: ~np.isnan(values)
            for key, values in differences.items()
            if not np.isnan(values).all()
        }
        if not usable:
            return
        used = np.logical_or.reduce(list(usable.values()))
        streams = {
            json.dumps(key): Stream(np.flatnonzero(mask[used]), differences[key][mask], 1.0)
            for key, mask in usable.items()
        }
        self._bank.feed(int(used.sum()), streams)
        for name in streams:
            self._bank.capital[name] = [
                min(held, _RESERVE / self._alpha) for held in self._bank.capital[name]
            ]

    def is_shown(self, key: Pairing, already: bool) -> bool:
        """A proof takes a capital of 1/α, and stands until that has fallen back to 1."""
        held = sum(self._bank.capital.get(json.dumps(key), ()))
        return held > 1 if already else held >= 1 / self._alpha
