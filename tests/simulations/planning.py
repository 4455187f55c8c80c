"""Draws samples of a planned size, and judges them with the real bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certify.bounds.melded import ratio_bounds
from certify.bounds.outlooks import Outlook, Summary, groups_outlook
from certify.bounds.prospects import prospects
from certify.bounds.sample_size import smallest_size
from certify.bounds.share import Count, share_bounds
from certify.bounds.verdicts import Limit
from certify.bounds.weighted import Weighted, WeightedRows

ALPHA = 0.05
FOUR_FIFTHS = Limit("at_least", 0.8)


class Population(NamedTuple):
    """Each group's true rate of favorable outcomes, and its share of the rows."""

    rates: Sequence[float]
    shares: Sequence[float]

    @classmethod
    def of_equal_groups(cls, rates: Sequence[float]) -> "Population":
        return cls(rates, [1 / len(rates)] * len(rates))

    def draw(self, rows: int, random: np.random.Generator) -> list[Count]:
        sizes = random.multinomial(rows, self.shares)
        return list(map(Count, random.binomial(sizes, self.rates).tolist(), sizes.tolist()))

    def stated(self) -> Outlook:
        cells = [
            Summary(rate, rate, rate, rate * (1 - rate), share, is_count=True)
            for rate, share in zip(self.rates, self.shares, strict=True)
        ]
        return Outlook(cells, 1, ALPHA, FOUR_FIFTHS.value, contrast="ratio", is_stated=True)

    def pilot(self, rows: int, random: np.random.Generator) -> Outlook:
        return groups_outlook("ratio", self.draw(rows, random), rows, FOUR_FIFTHS, ALPHA)

    def passes(self, rows: int, random: np.random.Generator) -> bool:
        return FOUR_FIFTHS.holds(ratio_bounds(self.draw(rows, random), ALPHA).lower)


def planned(outlook: Outlook) -> int | None:
    """The size for a pass, or None where the pilot points to none."""
    (prospect,) = prospects([outlook])
    return smallest_size(prospect.power) if prospect.verdict == "pass" else None


def weighted_count(events: np.ndarray, weights: np.ndarray, heaviest: float) -> Count:
    scores = events.astype(float)
    rows = WeightedRows(np.arange(len(scores)), weights, weights, scores, scores, scores)
    return Count(int(events.sum()), len(events), weighted=Weighted((rows,), heaviest))


def oversampled_passes(
    sizes: Sequence[int],
    weights: Sequence[float],
    rate: float,
    errors: float,
    most_errors: float,
    random: np.random.Generator,
) -> bool:
    """Whether a weighted sample meets a limit on errors, and its strata the four-fifths rule."""
    each = [np.full(size, weight) for size, weight in zip(sizes, weights, strict=True)]
    groups = [Count(int(random.binomial(size, rate)), size) for size in sizes]
    wrong = weighted_count(random.random(sum(sizes)) < errors, np.concatenate(each), max(weights))
    return share_bounds(wrong, ALPHA).upper <= most_errors and FOUR_FIFTHS.holds(
        ratio_bounds(groups, ALPHA).lower
    )
