"""How a table's rows were sampled: the unit that each belongs to, and its weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.independence import NONE, unit_numbers
from certify.dataset.weights import read_weights
from certify.tables.base import Table


@dataclass(frozen=True)
class Sampling:
    """Each array has one entry for each row, and is None if the target lacks its key."""

    rows: int
    units: Ints | None = None
    """Numbered from 0 in the order of their first rows, with `NONE` for a row that has none."""
    weights: Floats | None = None

    @classmethod
    def of(cls, dataset: Dataset, table: Table) -> "Sampling":
        """Read the units and the weights that the dataset's target names."""
        target, columns = dataset.target, dataset.columns
        units = weights = None
        if target.unit:
            units = unit_numbers(table, columns[target.unit])
        if target.weight:
            table.require(target.weight, "weight")
            weights = read_weights(table, columns[target.weight], target.max_weight)
        return cls(dataset.rows, units, weights)

    @property
    def is_plain(self) -> bool:
        return self.units is None and self.weights is None

    @property
    def without_unit(self) -> Mask:
        return np.zeros(self.rows, dtype=bool) if self.units is None else self.units == NONE

    @property
    def unit_count(self) -> int | None:
        return None if self.units is None else int(self.units.max()) + 1

    @property
    def largest_weight(self) -> float | None:
        return None if self.weights is None else float(self.weights.max())

    @cached_property
    def clusters(self) -> Ints:
        """The units, where each row that has none is one by itself. They too run from 0."""
        if self.units is None:
            return np.arange(self.rows)
        alone = self.without_unit
        return np.where(alone, self.units.max() + np.cumsum(alone), self.units)

    @cached_property
    def shares(self) -> Floats:
        """How much each row counts in a figure for the whole table, on the weights' scale."""
        weights = np.ones(self.rows) if self.weights is None else self.weights
        return np.asarray(weights / np.bincount(self.clusters)[self.clusters])

    @cached_property
    def cluster_weights(self) -> Floats:
        """The mean weight of each cluster's rows."""
        means = np.bincount(self.clusters, self.shares).astype(float)
        # Rounding must not lift a mean above the largest weight.
        return means if self.weights is None else np.minimum(means, self.weights.max())

    def unit_weights(self, copies: Mask) -> Floats:
        """Return for each row its unit's mean weight, which copies of a row do not shift."""
        kept = pd.Series(self.weights).mask(copies).groupby(self.clusters).transform("mean")
        means = np.where(kept.isna(), self.cluster_weights[self.clusters], kept)
        return np.minimum(means, self.largest_weight or 1)

    @property
    def effective(self) -> int | None:
        """Kish's effective sample size, if there are weights."""
        if self.weights is None:
            return None
        return round(float(self.cluster_weights.sum() ** 2 / np.square(self.cluster_weights).sum()))

    def first_rows(self, among: Mask) -> Ints:
        """Return for each row the first of its unit among these rows, or else itself.

        A random draw that goes by this number takes or leaves whole units.
        """
        firsts, rows = np.arange(self.rows), np.flatnonzero(among)
        if self.units is not None:
            firsts[rows] = pd.Series(rows).groupby(self.clusters[rows]).transform("min")
        return firsts

    def one_of_each_unit(self, among: Mask, seed: int, *, weighted: bool) -> Mask:
        """Draw one of these rows from each unit, if `weighted` in proportion to their weights."""
        if self.units is None:
            return among
        rows = np.flatnonzero(among)
        turns = -np.log(uniform(seed, "row of its unit", rows))
        if weighted and self.weights is not None:
            with np.errstate(divide="ignore", over="ignore"):
                turns /= self.weights[rows]
        rows = rows[np.argsort(turns, kind="stable")]
        drawn = np.zeros(self.rows, dtype=bool)
        drawn[rows[np.unique(self.clusters[rows], return_index=True)[1]]] = True
        return drawn

    def plain_sample(self, among: Mask, seed: int, strata: Floats | None = None) -> Mask:
        """Draw rows that are independent and need no weights, at least within each stratum.

        A unit gives one row, which is kept with a probability in proportion to the unit's weight.
        """
        drawn = self.one_of_each_unit(among, seed, weighted=True)
        if self.weights is None:
            return drawn
        weights = self.cluster_weights[self.clusters]
        keys = np.zeros(self.rows) if strata is None else strata
        largest = pd.Series(weights).groupby(keys, dropna=False).transform("max").to_numpy()
        return drawn & (uniform(seed, "kept by weight", np.arange(self.rows)) * largest < weights)
