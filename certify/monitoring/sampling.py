"""Lets the sequential tests bet on weighted rows, and on each unit only once.

A unit's rows in one batch make one observation. Its later rows resemble those, so capital that has
bet on a unit never bets on it again. Where most units return, a test gives up its capital and
starts anew on what is still to be paid in. The shares of α of all those starts add up to α, so the
guarantee holds however they depend on each other.
"""

import base64
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.bounds.draws import mix, uniform
from certify.dataset.binding import Dataset
from certify.dataset.independence import text_hashes
from certify.dataset.sampling import Sampling
from certify.formats.monitor import Capital, CountedUnits
from certify.formats.target import Target
from certify.statistics.records import NO_UNIT, UNIT, UNIT_WEIGHT, WEIGHT
from certify.statistics.streams import POSITION
from certify.tables.base import Table

_MAX_UNITS = 100_000
"""A test that remembers more starts anew, so that the state stays small."""
_WORTH_A_START = 20
"""Fewer returning units can hardly raise an alarm by themselves."""
_MIN_SKIPPED = 1000


def sampling_columns(
    sampling: Sampling, dataset: Dataset, table: Table, start: int
) -> dict[str, pa.Array]:
    """Return what a batch's records say of its units and weights. `start` is its first row.

    A unit is a hash that is the same in every batch. A row that has none gets one of its own.
    """
    columns: dict[str, np.ndarray] = {NO_UNIT: sampling.without_unit}
    if not sampling.is_plain:
        columns[WEIGHT] = np.ones(dataset.rows) if sampling.weights is None else sampling.weights
        columns[UNIT_WEIGHT] = sampling.cluster_weights[sampling.clusters]
    if dataset.target.unit:
        hashes, present = text_hashes(table, dataset.columns[dataset.target.unit])
        alone = mix(np.arange(start, start + dataset.rows, dtype=np.uint64))
        columns[UNIT] = np.where(present, hashes, alone).view(np.int64)
    return {name: pa.array(values) for name, values in columns.items()}


def with_positions(records: pa.Table) -> pa.Table:
    """Return the records with the position at which each one's unit is bet on.

    That is a random one of its rows. By their first rows, large units would come first.
    """
    positions = np.arange(len(records))
    if UNIT in records.column_names:
        order = np.argsort(uniform(0, "monitor/unit", records["row"].to_numpy()))
        units = records[UNIT].to_numpy()[order]
        _, first, index = np.unique(units, return_index=True, return_inverse=True)
        positions[order] = order[first][index]
    return records.append_column(POSITION, pa.array(positions))


class Observations(NamedTuple):
    """Rows or units, by rising position."""

    positions: Ints
    scores: Floats
    weights: Floats
    units: Hashes | None

    def where(self, kept: Mask) -> "Observations":
        units = None if self.units is None else self.units[kept]
        return Observations(self.positions[kept], self.scores[kept], self.weights[kept], units)


def observations(records: pa.Table, at: Ints, scores: Floats) -> Observations:
    """Return each unit's weighted mean of the scores, which are those of the records `at`."""
    positions = records[POSITION].to_numpy()[at]
    if WEIGHT not in records.column_names:
        return Observations(positions, scores, np.ones(len(at)), None)
    weights = records[WEIGHT].to_numpy()[at]
    positions, at, scores, weights = (own[weights > 0] for own in (positions, at, scores, weights))
    positions, first, index = np.unique(positions, return_index=True, return_inverse=True)
    means = np.bincount(index, weights * scores) / np.bincount(index, weights)
    units = records[UNIT].to_numpy()[at[first]] if UNIT in records.column_names else None
    return Observations(
        positions,
        means,
        records[UNIT_WEIGHT].to_numpy()[at[first]],
        None if units is None else units.view(np.uint64),
    )


def drawn_rows(records: pa.Table, at: Ints) -> Ints:
    """Return one of these rows for each unit, drawn in proportion to its weight."""
    if UNIT not in records.column_names:
        return at
    draws = uniform(0, "monitor/row", records["row"].to_numpy()[at])
    with np.errstate(divide="ignore"):
        at = at[np.argsort(-np.log(draws) / records[WEIGHT].to_numpy()[at])]
    return np.sort(at[np.unique(records[UNIT].to_numpy()[at], return_index=True)[1]])


class Admitted(NamedTuple):
    is_new: Mask
    starts_anew: bool
    """Whether the test must first give up its capital."""


class SampleMemory:
    """The units that a test has bet on, and the largest weights that it has met."""

    def __init__(self, stored: Capital, target: Target | None) -> None:
        self.heaviest, self.units = dict(stored.heaviest), dict(stored.units)
        self._stated = (target and target.max_weight) or 0.0
        self.is_sampled = bool(target and (target.weight or target.unit))
        """False for a plain sample, of which there is nothing to remember."""
        self.has_returning = False
        """Whether any of the units that it was asked about had been bet on before."""
        self.is_uneven = False
        """Whether any of the weights that it was asked about was less than the largest."""

    def relative(self, name: str, weights: Floats) -> Floats:
        """Return these weights as shares of the largest that their stream could have."""
        if not self.is_sampled:
            return weights
        heaviest = float(weights.max(initial=self.heaviest.get(name, 0.0)))
        self.heaviest[name] = heaviest
        shares = weights / (max(heaviest, self._stated) or 1.0)
        self.is_uneven |= bool((shares < 1).any())
        return shares

    def admit(self, name: str, units: Hashes) -> Admitted:
        """Return which of these distinct units may be bet on, and remember them.

        That depends on the units alone, never on their scores. Two that share the 32 bits which
        are kept count as one.
        """
        stored = self.units.get(name, CountedUnits())
        known = np.frombuffer(base64.b64decode(stored.hashes), dtype="<u4")
        own = (units >> np.uint64(32)).astype("<u4")
        is_new = ~np.isin(own, known)
        returning = len(own) - int(is_new.sum())
        self.has_returning |= returning > 0
        skipped = stored.skipped + returning
        starts_anew = (
            (returning >= _WORTH_A_START and 2 * returning > len(own))
            or skipped >= max(len(known), _MIN_SKIPPED)
            or len(known) > _MAX_UNITS
        )
        if starts_anew:
            known, skipped, is_new = known[:0], 0, np.ones(len(own), dtype=bool)
        kept = np.concatenate([known, own[is_new]])[-_MAX_UNITS - 1 :].astype("<u4")
        self.units[name] = CountedUnits(
            hashes=base64.b64encode(kept.tobytes()).decode(), skipped=skipped
        )
        return Admitted(is_new, starts_anew)

    def forget(self, name: str) -> None:
        self.heaviest.pop(name, None)
        self.units.pop(name, None)
