"""Bounds how far a model's ratio or gap between groups can be behind the best model's.

A model's figure is its worst contrast, over all ordered pairs of groups. Take the pair that is
truly its worst. A rival's figure is no better than the rival's contrast for that same pair, so
either of two bounds limits the rival's lead:

- the paired bound on the difference of the two contrasts, which is tight where models mostly agree;
- the upper bound on the rival's figure, less the lower bound on the model's own contrast.

Every pair must be cleared, so the pairs of groups need not share α. Half of α is shared by the
pairs of models, and a quarter by each other kind of bound. The results then hold all at once,
however the contenders were picked.

The bounds on contrasts meld Gaffke's distributions, as `melded` does, but by Monte Carlo: a row or
unit gets the same exponential factor in every model and group, which is what pairs them. Each
group has one more observation, unseen, that goes against the model and for its rival.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from certify.bounds.arrays import Floats
from certify.bounds.melded import Contrast, gap_bounds, ratio_bounds
from certify.bounds.share import Count
from certify.bounds.weighted import Observations, Weighted

_MIN_DRAWS, _USUAL_MAX_DRAWS = 4000, 40_000
_FACTORS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class GroupRows:
    """One group's rows under one model. A row or unit has the same number under every model."""

    count: Count
    rows: Weighted


GroupTable = Sequence[Sequence[GroupRows]]
"""For each model, the same two or more groups, which are compared with each other."""


def _levels(models: int, alpha: float) -> tuple[float, float]:
    """The level of each paired bound, and of each bound on one model."""
    return alpha / (models * (models - 1)), alpha / (4 * (models - 1))


def draws_needed(models: int, alpha: float) -> int:
    """Return the number of Monte Carlo draws. A bound needs at least one beyond it."""
    level = min(_levels(models, alpha))
    return max(_MIN_DRAWS, min(math.ceil(20 / level), _USUAL_MAX_DRAWS), math.ceil(1 / level))


def _ends(cell: Weighted) -> Iterator[Observations]:
    """The observations with the rows in doubt at their lowest, and at their highest."""
    for scores in (cell.rows.least, cell.rows.most):
        yield replace(cell, parts=(cell.rows._replace(scores=scores),)).observations


def _draw_rates(table: GroupTable, draws: int, random: np.random.Generator) -> Floats:
    """Return draws of each rate: by low or high end, model, group and draw."""
    cells = [group.rows for groups in table for group in groups]
    shape = len(table), len(table[0])
    ends = [end for cell in cells for end in _ends(cell)]
    places = np.repeat(np.arange(len(ends)), [len(end.units) for end in ends])
    units, scores, weights = map(np.concatenate, zip(*ends, strict=True))
    known, index = np.unique(units, return_inverse=True)
    terms = csr_array(
        (np.r_[weights * scores, weights], (np.tile(index, 2), np.r_[places, places + len(ends)])),
        shape=(len(known), 2 * len(ends)),
    )
    # The factors of equal observations add up to one gamma variable.
    keys = terms @ random.random(terms.shape[1])
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    distinct = terms[first].T.tocsr()
    heaviest = np.array([cell.heaviest for cell in cells])
    np.maximum.at(heaviest, places // 2, weights)
    largest = heaviest.reshape(shape).max(axis=0)[:, None]
    displaced = max(cell.displaced for cell in cells)

    rates = np.empty((2, *shape, draws), dtype=np.float32)
    step = max(1, _FACTORS_AT_ONCE // max(distinct.shape))
    for start in range(0, draws, step):
        size = min(step, draws - start)
        sums = distinct @ random.standard_gamma(counts[:, None], (len(counts), size))
        events, totals = np.moveaxis(sums.reshape(2, *shape, 2, size), 3, 1)
        unseen = largest * random.standard_exponential((shape[1], size))
        turned = largest * random.standard_gamma(displaced, (shape[1], size))
        rates[0, ..., start : start + size] = (events[0] - turned) / (totals[0] + unseen)
        rates[1, ..., start : start + size] = (events[1] + turned + unseen) / (totals[1] + unseen)
    return np.asarray(rates.clip(0, 1))


def _combine(contrast: Contrast, first: Floats, second: Floats) -> Floats:
    """Return the contrast of two rates, turned so that higher is better."""
    with np.errstate(divide="ignore", over="ignore"):
        return first / second if contrast == "ratio" else first - second


def _smallest(values: Floats, rank: int) -> Floats:
    return np.asarray(np.partition(values, rank - 1, axis=-1)[..., rank - 1])


def _ceiling(contrast: Contrast, groups: Sequence[GroupRows], alpha: float) -> float:
    counts = [group.count for group in groups]
    if contrast == "ratio":
        return ratio_bounds(counts, alpha).upper
    return -gap_bounds(counts, alpha).lower


def shortfalls(
    contrast: Contrast,
    tables: Sequence[GroupTable],
    contenders: Sequence[int],
    alpha: float,
    seed: int,
    floor: float = 0.0,
) -> dict[int, float]:
    """Return for each contender the most by which another one's figure can be better.

    The worst of the tables gives a model's figure. 0 says that no other contender is better. No
    result is below `floor`, so a negative one can show by how much a contender leads.
    """
    models, random = len(tables[0]), np.random.default_rng([seed, 3])
    levels, draws = _levels(models, alpha), draws_needed(models, alpha)
    paired_rank, own_rank = (max(1, int(level * (draws + 1))) for level in levels)
    ceilings = {
        model: min(_ceiling(contrast, table[model], levels[1] / len(tables)) for table in tables)
        for model in contenders
    }
    found = dict.fromkeys(contenders, floor)
    for table in tables:
        low, high = _draw_rates(table, draws, random)
        for model in contenders:
            rivals = [rival for rival in contenders if rival != model]
            top = max((ceilings[rival] for rival in rivals), default=-math.inf)
            # Each rate at half the level gives a floor, which spares most pairs a closer look.
            half = (own_rank + 1) // 2
            least, most = _smallest(low[model], half), -_smallest(-high[model], half)
            floors = _combine(contrast, least[:, None], most[None, :])
            np.fill_diagonal(floors, np.inf)
            for i, j in zip(*np.divmod(floors.argsort(axis=None), len(floors)), strict=True):
                if top - floors[i, j] <= found[model]:
                    break
                own = _combine(contrast, low[model, i], high[model, j])
                lower = float(_smallest(own, own_rank))
                for rival in rivals:
                    if (unpaired := ceilings[rival] - lower) > found[model]:
                        behind = own - _combine(contrast, high[rival, i], low[rival, j])
                        paired = -float(_smallest(behind, paired_rank))
                        found[model] = max(found[model], min(unpaired, paired))
    return found
