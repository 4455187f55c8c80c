"""Streams of scores that are not just 0 or 1: means, regression figures, calibration and rankings.

For the monitor's counts, a row's value is mapped to a scale from 0 to 1, whose ends stand for the
rows in doubt. For its bets, only a loss must have a bound, so a large error counts in full.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints, Mask
from certify.scores.batch import SIDES
from certify.scores.regression import absolute_error, relative_error
from certify.statistics import records as evidence
from certify.statistics.codes import is_among
from certify.statistics.streams import (
    ALL_ROWS,
    POSITION,
    Ends,
    MonitoredStream,
    ShareRows,
    Shares,
    Terms,
    counts_of,
    parts_of,
    statuses,
)
from certify.text import quoted

if TYPE_CHECKING:
    from certify.formats.monitor import Counts

_SEVERITY_PER_SCORE = {absolute_error.__name__: 1, relative_error.__name__: 100}
"""These scores are capped, and their severity is the whole error."""
_DEVIATIONS = 4.0
_SPREADS_PER_DEVIATION = 1.25
"""As in a normal distribution. It only sets what a row in doubt counts as."""
_EARLIER_ROWS = 100
"""How many rows the earlier batches count as, in the running mean of the true values."""
_LARGEST = 1e100
_TENTHS = 10
_BANDS = [*((tenth, tenth + 1) for tenth in range(_TENTHS)), (0, 5), (5, 10)]


@dataclass(frozen=True)
class _WithTerms(MonitoredStream):
    given: Terms | None = None

    def under(self, terms: Terms) -> Self:
        return replace(self, given=terms)

    @property
    def terms(self) -> Terms:
        assert self.given is not None
        return self.given

    @property
    def limit(self) -> float:
        return self.terms.requirement.limit.value if self.terms.requirement.limit else 0.0

    @property
    def span(self) -> tuple[float, float]:
        return self.terms.spec.span(self.terms.requirement.parameters)

    @property
    def deviations(self) -> float:
        given = self.terms.requirement.parameters.get("deviations")
        return float(given) if isinstance(given, int | float) and given else _DEVIATIONS


class Mean(_WithTerms, Shares):
    """One mean, over the range that the spec declares."""

    def scaled(self, scores: Floats | float) -> Floats:
        low, high = self.span
        return np.asarray((scores - low) / (high - low))

    def values(self, records: pa.Table) -> Floats:
        scores = evidence.scores(records)
        if factor := _SEVERITY_PER_SCORE.get(self.terms.spec.score):
            scores = np.fmax(scores, records["severity"].to_numpy().clip(0, _LARGEST) / factor)
        return _if_scored(records, self.scaled(scores))

    def level(self, limit: float, better: str) -> float:
        return super().level(float(self.scaled(limit)), better)

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        low, high = self.span
        return [low + rate * (high - low) for rate in super().figures(rates, better)]

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        values = self.values(records)
        yield ShareRows(
            "", "", np.arange(len(records)), 1 - values if better == "higher" else values
        )


class PartMeans(Mean):
    """One mean for each of several parts that may overlap."""

    def _parts(self, records: pa.Table) -> Iterator[tuple[str, np.ndarray, Floats]]:
        for name, scores in evidence.each(records):
            status = statuses(evidence.part_status(records, name))
            status[np.isnan(scores)] = ""
            yield name, status, np.where(status == "scored", self.scaled(scores), np.nan)

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
        for name, status, values in self._parts(records):
            cell = counts_of(records, np.arange(len(records)), status, values)
            yield json.dumps([["each"], [name]]), cell

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        unlabelled = evidence.has_status(records, evidence.UNLABELLED)
        for name, status, values in self._parts(records):
            at = np.flatnonzero(status == "scored")
            bad = 1 - values[at] if better == "higher" else values[at]
            detail = f"for the {self.terms.spec.part} {quoted(name)}"
            yield ShareRows(name, detail, at, bad, bool(unlabelled[at].any()))


class _TwoSided(_WithTerms, Shares):
    """Means that are each held to the limit on both sides of 0."""

    def level(self, limit: float, better: str) -> float:
        return 0.5

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        least, most = self.span
        ends = (
            (least + low * (most - least), least + high * (most - least)) for low, high in rates
        )
        return [max(high, -low, 0.0) for low, high in ends]


def _both_sides(
    share: ShareRows, limit: float, reach: float, words: tuple[str, str]
) -> Iterator[ShareRows]:
    """`share` holds signed values. One beyond `reach` makes the bets on its batch smaller."""
    for sign, word in zip((1, -1), words, strict=True):
        loss = limit + float(np.max(-sign * share.bad, initial=reach))
        yield share._replace(
            key=f"{share.key} {sign:+}",
            detail=", ".join(filter(None, [share.detail, word])),
            bad=0.5 + (sign * share.bad - limit) / (2 * loss or 1.0),
        )


class PartBiases(_TwoSided, PartMeans):
    """How far the mean of each part lies from 0."""

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        low, high = self.span
        for share in super().shares(records, kept, "lower"):
            signed = share._replace(bad=low + share.bad * (high - low))
            yield from _both_sides(signed, self.limit, max(-low, high), ("above 0", "below 0"))


class Calibration(_TwoSided):
    """Outcome minus probability, in each tenth and each half of the scale of probabilities.

    Each of these is made of an assessment's bands, so it meets the limit if all of those do.
    """

    least_share = 0.05  # Each row is in two bands, so that is a tenth of the rows.

    @property
    def span(self) -> tuple[float, float]:
        return -1.0, 1.0

    def _gaps(self, records: pa.Table) -> Floats:
        return _if_scored(records, _is_on_side(records, SIDES[1]) - evidence.scores(records))

    def _bands(self, records: pa.Table) -> Iterator[tuple[str, Ints]]:
        """A row without a probability may be in any band."""
        stated = evidence.scores(records)
        tenths = (np.arange(1, _TENTHS) / _TENTHS).searchsorted(stated, "right")
        for start, stop in _BANDS:
            at = np.flatnonzero(np.isnan(stated) | ((start <= tenths) & (tenths < stop)))
            yield f"{start / _TENTHS:.0%} to {stop / _TENTHS:.0%}", at

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
        status, values = statuses(records["status"]), 0.5 + self._gaps(records) / 2
        for name, at in self._bands(records):
            yield json.dumps([["band"], [name]]), counts_of(records, at, status[at], values[at])

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        gaps, words = self._gaps(records), ("which are too low", "which are too high")
        for name, at in self._bands(records):
            share = ShareRows(name, f"for probabilities of {name}", at, gaps[at])
            yield from _both_sides(share, self.limit, 1.0, words)


class Bias(_TwoSided):
    """Each group's mean of prediction minus true value."""

    has_groups = True

    @property
    def span(self) -> tuple[float, float]:
        return -super().span[1], super().span[1]

    def divisor(self, records: pa.Table) -> float:
        return 1.0

    def reach(self) -> float:
        return self.span[1]

    def values(self, records: pa.Table) -> Floats:
        return np.asarray(0.5 + _errors(records) / self.divisor(records) / (2 * self.span[1]))

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        share = ShareRows("", "", np.arange(len(records)), _errors(records))
        words = ("where the predictions are too high", "where the predictions are too low")
        return _both_sides(share, self.limit * self.divisor(records), self.reach(), words)


class RelativeBias(Bias):
    """The same over the true values' spread: in the target's data or the batch, if that is more."""

    reads_true_values = True

    @property
    def span(self) -> tuple[float, float]:
        most = self.deviations * _SPREADS_PER_DEVIATION
        return -most, most

    def divisor(self, records: pa.Table) -> float:
        own = _mean(records, np.abs(_distances(records)))
        return max(self.terms.true_values.spread, own) or 1.0

    def reach(self) -> float:
        return self.terms.true_values.reach(self.deviations)


class RSquared(_WithTerms, Shares):
    """The limit L holds while the mean squared error is at most 1 − L times the variance.

    The mean square around any number that is fixed beforehand is at least that variance. The
    running mean of the earlier rows is such a number, and follows the true values if they move.
    """

    reads_true_values = True

    def values(self, records: pa.Table) -> Floats:
        variance = _mean(records, _distances(records) ** 2) or self.terms.true_values.deviation**2
        return np.asarray(_errors(records) ** 2 / (variance or 1.0) / self.deviations**2)

    def level(self, limit: float, better: str) -> float:
        return 0.5

    def figures(self, rates: Sequence[Ends], better: str) -> list[float]:
        return [1 - high * self.deviations**2 for _, high in rates]

    def shares(self, records: pa.Table, kept: dict[str, float], better: str) -> Iterator[ShareRows]:
        labels, known = _numbers(records, "label"), self.terms.true_values
        index = np.unique(records[POSITION].to_numpy(), return_inverse=True)[1]
        weights = parts_of(records, np.arange(len(records)), np.ones(len(records), dtype=bool))
        weights /= weights.sum() / (index.max() + 1) or 1.0
        sums, sizes = (
            _EARLIER_ROWS * start + np.append(0, np.cumsum(np.bincount(index, weights * own)))
            for start, own in ((kept.get("mean", known.mean), labels), (1, 1))
        )
        means = sums / sizes
        kept["mean"] = float(means[-1])
        allowed = 1 - self.limit
        gains = _errors(records) ** 2 - allowed * (labels - means[index]) ** 2
        loss = float(np.max(-gains, initial=allowed * known.reach(self.deviations) ** 2))
        yield ShareRows("", "", np.arange(len(records)), 0.5 + gains / (2 * loss or 1.0))


class Rankings(_WithTerms):
    """Pairs of one row from each side. A pair scores 1 if it is ranked rightly, and ½ if tied."""

    def sides(self, records: pa.Table) -> list[Ints]:
        """Return the scored rows that should rank low, and those that should rank high."""
        scored = evidence.has_status(records, evidence.SCORED)
        return [np.flatnonzero(scored & _is_on_side(records, side)) for side in SIDES]

    def cells(
        self, records: pa.Table, groupings: Sequence[Sequence[str]]
    ) -> "Iterator[tuple[str, Counts]]":
        """The rows of the rarer side, which sets the precision, each with its rank in the other."""
        from certify.formats.monitor import Counts

        status, scores = statuses(records["status"]), evidence.scores(records)
        for name in evidence.status_columns(records)[1:] if not self.terms.skips_ungrouped else ():
            status[statuses(records[name]) == evidence.NO_GROUP] = evidence.NO_GROUP
        sides = [at[status[at] == "scored"] for at in self.sides(records)]
        rare = int(len(sides[1]) <= len(sides[0]))
        own, other = sides[rare], sides[1 - rare]
        values = np.full(len(records), np.nan)
        weights = parts_of(records, other, np.ones(len(other), dtype=bool))
        if weights.sum():
            order = np.argsort(scores[other])
            below = np.append(0, np.cumsum(weights[order])) / weights.sum()
            ranked = scores[other][order]
            beats = sum(below[ranked.searchsorted(scores[own], end)] for end in ("left", "right"))
            values[own] = beats / 2 if rare else 1 - beats / 2
        is_other = _is_on_side(records, SIDES[1 - rare]) & np.isin(status, ("scored", "failed"))
        is_ranked = ~is_other & ((status != "scored") | ~np.isnan(values))
        cell, rest = (
            counts_of(records, at, status[at], np.where(is_other, 0, values)[at])
            for at in (np.flatnonzero(is_ranked), np.flatnonzero(is_other))
        )
        worth = cell.scored / rest.scored if cell.scored and rest.scored else 1.0
        yield ALL_ROWS, cell + Counts(failed=rest.failed * worth)


def _is_on_side(records: pa.Table, side: str) -> Mask:
    return is_among(records["part"], [side])


def _if_scored(records: pa.Table, values: Floats) -> Floats:
    return np.where(evidence.has_status(records, evidence.SCORED), values, np.nan)


def _numbers(records: pa.Table, column: str) -> Floats:
    return _if_scored(records, records[column].to_numpy().clip(-_LARGEST, _LARGEST))


def _errors(records: pa.Table) -> Floats:
    return _numbers(records, "prediction") - _numbers(records, "label")


def _mean(records: pa.Table, values: Floats) -> float:
    """The weighted mean of the values that are known, or 0 if there are none."""
    at = np.flatnonzero(~np.isnan(values))
    weights = parts_of(records, at, np.ones(len(at), dtype=bool))
    return float(weights @ values[at] / (weights.sum() or 1.0))


def _distances(records: pa.Table) -> Floats:
    """Subtracting one true value first leaves exactly 0 where all are equal."""
    labels = _numbers(records, "label")
    shifted = labels - np.fmin.reduce(labels, initial=np.nan)
    return np.asarray(shifted - _mean(records, shifted))
