"""A search, from each row, for a valid variant on which the model does something it should not.

No one method suits every model, so four take turns on the rows that are left:

1. A torch module's gradients are followed.
2. Each input is tried alone, and all that move the probabilities the right way move together.
3. For models whose probabilities are absent, coarse or misleading, the row is led to the decision
   boundary. There the decisions alone show which way each input pushes.
4. Random variants are tried, and each is kept unless it leads away from the goal.

Only a variant inside the region counts, and only by the model's own prediction to it. Every step
depends on the row and the seed alone, so the batch size changes nothing.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints, Mask
from certify.dataset.feature_domain import KEEP
from certify.explain.media import beside
from certify.scores.batch import Batch
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Counterexamples, as_changes
from certify.scores.variants import Variants, changes, in_calls, intervals, predict

_EXAMINED_ROWS = 4096
_MAX_EXAMPLES = 256
_MAX_RIVALS = 3
_MAX_VALUES = 32
"""Of a category, that are each tried alone. The random variants draw on all."""
_INNER_VALUES = 4
_GRADIENT_STEPS = 12
_ROUNDS = 3
_HALVINGS = 14
_ROUNDING = 1e-6

Measure = Callable[[pd.DataFrame], Floats]


class Hints(NamedTuple):
    """What is learnt about the model beforehand."""

    intervals: dict[str, Floats]
    examples: Ints
    """Some rows of the pool for every kind of prediction."""
    answers: Floats


def gather_hints(context: PrepareContext) -> Hints:
    predictions = predict(context, context.space.pool[:_EXAMINED_ROWS])
    known = np.flatnonzero(np.isfinite(predictions))
    if context.dataset.task.is_numeric:
        places = np.linspace(0, len(known) - 1, min(len(known), _MAX_EXAMPLES)).astype(int)
        examples = known[np.argsort(predictions[known], kind="stable")][places]
    else:
        ranks = pd.Series(predictions[known]).groupby(predictions[known]).cumcount().to_numpy()
        examples = known[np.argsort(ranks, kind="stable")[:_MAX_EXAMPLES]]
    return Hints(intervals(context), examples, predictions[examples])


class Region(NamedTuple):
    """The variants that each row may become. Values are as for `Variants`."""

    start: Floats
    low: Floats
    high: Floats
    """For each row and quantity. One that cannot move has the same at both ends."""
    options: list[Ints]
    """For each category, the rows of the pool that may lend it."""
    max_changed: int
    """How many categories may differ from the start."""
    contains: Callable[[pd.DataFrame], Mask] | None = None
    """Any further test that a variant must meet."""


class Goal(NamedTuple):
    is_reached: Callable[[Ints, Floats], Mask]
    """Gets rows, and a prediction for each."""
    allowed: np.ndarray
    """For each row, a flag for each class that misses the goal, or the two ends of such numbers."""


class Searched(NamedTuple):
    found: Mask
    tried: Mask
    """Whether any variant of the row was inside the region and got a prediction."""
    changes: list[str | None]
    """For each row from which something was found, the changed inputs as JSON."""
    answers: Floats
    """The prediction for each find."""

    @classmethod
    def nothing(cls, size: int) -> "Searched":
        found, tried = np.zeros((2, size), dtype=bool)
        return cls(found, tried, [None] * size, np.full(size, np.nan))

    def add(self, inputs: pd.DataFrame, variants: pd.DataFrame, answers: Floats) -> None:
        """Record finds. Their index says which row of `inputs` each was made from."""
        if len(rows := variants.index.to_numpy()):
            self.found[rows] = self.tried[rows] = True
            self.answers[rows] = answers
            for row, text in zip(rows, changes(inputs.take(rows), variants), strict=True):
                self.changes[row] = text

    @property
    def counterexamples(self) -> Counterexamples:
        made = [text and as_changes(json.loads(text)) for text in self.changes]
        return Counterexamples(made, self.answers)


class _Moves(NamedTuple):
    """Changes to one input each."""

    units: Ints
    values: Floats
    """For each row and move; NaN where it is not to be tried."""


class Search:
    def __init__(self, batch: Batch, hints: Hints, region: Region, goal: Goal) -> None:
        self._batch, self._hints, self._region, self._goal = batch, hints, region, goal
        self._inputs, self._quantities = batch.inputs, list(batch.space.quantities.values())
        self._variants, self._numbers = Variants(batch.space, self._inputs), len(self._quantities)
        self._has_margin = batch.is_regression or batch.dataset.has_probabilities
        self._whole = np.array([item.whole for item in self._quantities], dtype=bool)
        self._scales = np.array([item.scale or 1.0 for item in self._quantities])
        self._lowest = np.fmin(region.low, [item.low for item in self._quantities])
        self._highest = np.fmax(region.high, [item.high for item in self._quantities])
        lends = [bool(region.max_changed and len(options)) for options in region.options]
        self._free = np.hstack([region.low < region.high, np.tile(lends, (batch.size, 1))]) > 0
        self._result = Searched.nothing(batch.size)

    def run(self, wanted: Mask, thorough: Mask, queries: int) -> Searched:
        """Search from the wanted rows. Those that are not `thorough` get random variants only."""
        rows, start = np.flatnonzero(wanted), self._region.start
        self._attempt(rows, start[rows])
        rows, best = self._left(np.flatnonzero(wanted & thorough)), start.copy()
        for rank, aims in enumerate(self._aims(rows).T):
            own = rows[np.isfinite(aims[rows])]
            if self._batch.model.signature.device:
                self._follow_gradients(self._left(own), aims)
            if self._has_margin:
                climbed = self._move_together(self._left(own), aims)
                best = best if rank else climbed
            self._read_boundary(self._left(own), aims, rank)
        self._try_at_random(np.flatnonzero(wanted), best, queries)
        return self._result

    # Asking the model

    def _left(self, rows: Ints) -> Ints:
        return rows[~self._result.found[rows]]

    def _measure(self, measure: Measure, rows: Ints, values: Floats) -> Floats:
        parts = in_calls(len(rows), self._inputs.shape[1])
        results = [measure(self._variants.frame(rows[part], values[part])) for part in parts]
        return np.concatenate([np.zeros(0), *results])

    def _attempt(self, rows: Ints, values: Floats) -> Mask:
        """Judge one variant of each row, and record the finds. Return which variants qualify."""

        def judge(frame: pd.DataFrame) -> Floats:
            owners, predictions = frame.index.to_numpy(), self._batch.predict(frame)
            inside = self._region.contains(frame) if self._region.contains else True
            qualifies = ~np.isnan(predictions) & inside
            new = (
                qualifies & self._goal.is_reached(owners, predictions) & ~self._result.found[owners]
            )
            self._result.tried[owners[qualifies]] = True
            self._result.add(self._inputs, frame[new], predictions[new])
            return np.asarray(qualifies, dtype=float)

        return self._measure(judge, rows, values) > 0

    def _crosses(self, frame: pd.DataFrame) -> Floats:
        """1 for a prediction that would reach the goal. These rows may lie outside the region."""
        predictions = self._batch.try_to_predict(frame)
        reached = self._goal.is_reached(frame.index.to_numpy(), predictions)
        return np.asarray(reached & ~np.isnan(predictions), dtype=float)

    def _margin(self, aims: Floats | None, frame: pd.DataFrame) -> Floats:
        """Higher is nearer to each row's aim, or without one to any prediction that would do."""
        rows, batch = frame.index.to_numpy(), self._batch
        allowed = self._goal.allowed[rows]
        if not batch.is_regression:
            wanted = ~allowed if aims is None else aims[rows, None] == np.arange(allowed.shape[1])
            return batch.log_odds(frame, wanted, allowed)
        predictions = batch.predict(frame)
        if aims is not None:
            return np.asarray(aims[rows] * predictions)
        return np.asarray(np.maximum(allowed[:, 0] - predictions, predictions - allowed[:, 1]))

    def _probe(self, measure: Measure, rows: Ints, points: Floats, moves: _Moves) -> Floats:
        """Measure each move alone, from each row's point."""
        results = np.full(moves.values.shape, np.nan)
        wanted = np.isfinite(moves.values) & (moves.values != points[:, moves.units])
        places, chosen = np.nonzero(wanted & self._free[rows][:, moves.units])
        for part in in_calls(len(places), self._inputs.shape[1]):
            at, move = places[part], chosen[part]
            values = points[at]
            values[np.arange(len(at)), moves.units[move]] = moves.values[at, move]
            results[at, move] = measure(self._variants.frame(rows[at], values))
        return results

    # Making variants

    def _valid(self, rows: Ints, numbers: Floats) -> Floats:
        numbers = np.where(self._whole, np.round(numbers), numbers)
        numbers = numbers.clip(self._lowest[rows], self._highest[rows])
        own = self._region.start[rows, : self._numbers]
        return np.where(self._free[rows, : self._numbers], numbers, own)

    def _limited(self, rows: Ints, values: Floats, worth: Floats) -> Floats:
        """Undo the changes of category that are worth the least, until few enough are left."""
        start, values = self._region.start[rows, self._numbers :], values.copy()
        donors = values[:, self._numbers :]
        ranks = ranks_of(np.where(donors != start, worth[:, self._numbers :], -np.inf))
        values[:, self._numbers :] = np.where(ranks < self._region.max_changed, donors, start)
        return values

    def _moves(self, *numbers: Floats) -> _Moves:
        """Each of these values of each number, and the common values of each category."""
        units = [np.tile(np.arange(self._numbers), len(numbers))]
        values = list(numbers)
        for at, options in enumerate(self._region.options if self._region.max_changed else ()):
            units.append(np.full(len(options[:_MAX_VALUES]), self._numbers + at))
            values.append(np.tile(options[:_MAX_VALUES], (len(numbers[0]), 1)))
        return _Moves(np.concatenate(units), np.hstack(values))

    def _between(self, rows: Ints, known: dict[str, Floats]) -> Callable[[Floats], Floats]:
        """Return a function that picks, for each number, a known value in the region, or NaN."""
        values, first, counts = [np.full(1, np.nan)], *np.zeros((2, len(rows), self._numbers), int)
        offset = 1
        for at, item in enumerate(self._quantities):
            values.append(own := known.get(item.column, np.zeros(0)))
            below = own.searchsorted(self._region.low[rows, at], "left")
            counts[:, at] = own.searchsorted(self._region.high[rows, at], "right") - below
            first[:, at], offset = offset + below, offset + len(own)
        flat = np.concatenate(values)
        return lambda draws: flat[np.where(counts > 0, first + (draws * counts).astype(int), 0)]

    def _distances(self, rows: Ints) -> Floats:
        """From each row to each example, in scaled numbers."""
        from scipy.spatial.distance import cdist

        own = self._region.start[rows, : self._numbers]
        examples = self._examples()[:, : self._numbers]
        if not own.size or not examples.size:
            return np.zeros((len(own), len(examples)))
        return np.asarray(cdist(*(np.nan_to_num(v / self._scales) for v in (own, examples))))

    def _examples(self) -> Floats:
        pool, examples = self._batch.space.pool, self._hints.examples
        numbers = [item.read(pool)[examples] for item in self._quantities]
        return np.column_stack([*numbers, *[examples] * len(self._region.options)]).astype(float)

    def _aims(self, rows: Ints) -> Floats:
        """For each row, the nearest few classes that would do, or 1 and −1 for up and down."""
        batch, allowed = self._batch, self._goal.allowed
        if batch.is_regression:
            return np.where(np.isfinite(allowed), [-1.0, 1.0], np.nan)
        nearness = np.zeros(allowed.shape)
        if allowed.shape[1] > 2 and self._has_margin:
            for index in range(allowed.shape[1]):
                margin = partial(self._margin, np.full(batch.size, index))
                nearness[rows, index] = self._measure(margin, rows, self._region.start[rows])
        elif allowed.shape[1] > 2:
            distances = self._distances(rows)
            for index in range(allowed.shape[1]):
                among = distances[:, self._hints.answers == index]
                nearness[rows, index] = -among.min(axis=1, initial=np.finfo(float).max)
        order = np.argsort(np.where(allowed, np.inf, -np.nan_to_num(nearness)), 1, kind="stable")
        order = order[:, : min(_MAX_RIVALS, allowed.shape[1] - 1)]
        return np.where(np.take_along_axis(allowed, order, axis=1), np.nan, order)

    # The four methods

    def _follow_gradients(self, rows: Ints, aims: Floats) -> None:
        """Projected gradient descent, from a first step that goes all the way to a corner."""
        batch, region, points = self._batch, self._region, self._region.start.copy()
        places = [self._inputs.columns.get_loc(item.column) for item in self._quantities]
        for step in range(_GRADIENT_STEPS if places else 0):
            if not len(rows := self._left(rows)):
                return
            allowed = self._goal.allowed[rows] > 0
            wanted = aims[rows, None] == np.arange(allowed.shape[1])
            frame, settings = (
                self._variants.frame(rows, points[rows]),
                batch.dataset.target.preprocess,
            )
            slopes = beside(batch.model, _slopes, frame, settings, wanted, allowed)[:, places]
            ways = np.sign(np.nan_to_num(slopes)) * (aims[rows, None] if batch.is_regression else 1)
            low, high = region.low[rows], region.high[rows]
            stride = np.maximum((high - low) / (1 + step), self._whole)
            moved = points[rows, : self._numbers] + ways * stride
            points[rows, : self._numbers] = self._valid(rows, moved.clip(low, high))
            self._attempt(rows, points[rows])

    def _move_together(self, rows: Ints, aims: Floats) -> Floats:
        """Climb by finite differences, and return every row's highest point.

        One round settles a model whose inputs add up, however many it has.
        """
        region, margin = self._region, partial(self._margin, aims)
        points, worth = region.start.copy(), np.zeros(region.start.shape)
        usual = np.abs(self._hints.answers).mean() if self._batch.is_regression else 10.0
        for _ in range(_ROUNDS):
            if not len(rows := self._left(rows)):
                break
            pick, count = self._between(rows, self._hints.intervals), _INNER_VALUES
            inner = [pick(np.array((at + 0.5) / count)) for at in range(count)]
            inner = [
                np.where(b == a, np.nan, b) for a, b in zip([np.nan, *inner], inner, strict=False)
            ]
            moves = self._moves(region.low[rows], region.high[rows], *inner)
            here = points[rows]
            base = self._measure(margin, rows, here)
            rounding = _ROUNDING * np.maximum(np.abs(base), usual)
            gains = self._probe(margin, rows, here, moves) - base[:, None]
            values, gains = _best_moves(here, moves, np.round(gains / rounding[:, None]))
            worth[rows] += gains
            helpful, ranks = (gains > 0).sum(axis=1, keepdims=True), ranks_of(gains)
            highest = np.zeros(len(rows))
            for share in (1.0, 0.5, 0.0):
                moving = (gains > 0) & (ranks <= share * helpful - 1) | (gains > 0) & (ranks == 0)
                tried = self._limited(rows, np.where(moving, values, here), worth[rows])
                at = np.flatnonzero((helpful[:, 0] > (share < 1)) & ~self._result.found[rows])
                qualifies = self._attempt(rows[at], tried[at])
                gain = np.round(
                    (self._measure(margin, rows[at], tried[at]) - base[at]) / rounding[at]
                )
                better = qualifies & (gain > highest[at])
                points[rows[at[better]]], highest[at[better]] = tried[at[better]], gain[better]
            adds_up = np.isclose(highest, gains.sum(axis=1), rtol=0.01)
            rows = rows[(highest > 0) & ~adds_up]
        return points

    def _read_boundary(self, rows: Ints, aims: Floats, rank: int) -> None:
        """Find the boundary by halving, and move each input the way that crosses it there.

        This settles a linear model that gives only classes. Rows that come close try again from
        the nearer piece of the boundary that they have found.
        """
        region, numbers = self._region, self._numbers
        rows, beyond = self._other_side(rows, aims, rank)
        for turn in range(_ROUNDS):
            if not len(rows):
                return
            start, low, high = region.start[rows], region.low[rows], region.high[rows]
            edge = self._halve(rows, beyond)
            step = np.maximum(np.minimum((high - low) * 4 / (1 + turn), self._scales), self._whole)
            step = np.where(self._whole, 4 * step, step)
            moves = self._moves(*(self._valid(rows, edge[:, :numbers] + w * step) for w in (1, -1)))
            crossing = self._probe(self._crosses, rows, edge, moves)
            ends = self._moves(high, low)
            values, gains = _best_moves(start, ends, crossing)
            corner = self._limited(rows, np.where(gains > 0, values, start), gains)
            self._attempt(rows, corner)
            beyond, shift = corner.copy(), (corner - start)[:, :numbers]
            beyond[:, :numbers] = self._valid(rows, corner[:, :numbers] + 3 * np.nan_to_num(shift))
            at = np.flatnonzero(~self._result.found[rows])
            at = at[self._measure(self._crosses, rows[at], beyond[at]) > 0]
            rows, beyond = rows[at], beyond[at]

    def _other_side(self, rows: Ints, aims: Floats, rank: int) -> tuple[Ints, Floats]:
        """Return the rows that have a variant, in the region or not, whose prediction would do."""
        batch, region, predictions = self._batch, self._region, self._hints.answers
        start, low, high = region.start[rows], region.low[rows], region.high[rows]
        if batch.is_regression:
            ends = self._goal.allowed[rows]
            fitting = np.where(
                aims[rows, None] > 0, predictions > ends[:, 1:], predictions < ends[:, :1]
            )
        else:
            fitting = predictions == aims[rows, None]
        nearest = np.argsort(np.where(fitting, self._distances(rows), np.inf), 1, kind="stable")
        examples, beyond = self._examples(), start.copy()

        def corner(turn: int, widths: int) -> Floats:
            draws = batch.uniforms(f"corner/{rank}/{turn}", self._numbers)[rows]
            far = np.where(draws < 0.5, low - widths * (high - low), high + widths * (high - low))
            return np.hstack([self._valid(rows, far), start[:, self._numbers :]])

        def example(turn: int) -> Floats:
            values = examples[nearest[:, turn]]
            return np.where(self._free[rows] & np.isfinite(values), values, start)

        candidates = [partial(corner, turn, 1) for turn in range(2)]
        candidates += [partial(example, turn) for turn in range(min(4, len(examples)))]
        candidates += [partial(corner, turn, 16) for turn in range(2, 6)]
        missing = np.arange(len(rows))
        for candidate in candidates:
            if len(missing):
                beyond[missing] = candidate()[missing]
                missing = missing[self._measure(self._crosses, rows[missing], beyond[missing]) == 0]
        return np.delete(rows, missing), np.delete(beyond, missing, axis=0)

    def _halve(self, rows: Ints, beyond: Floats) -> Floats:
        """Return the last point before the boundary, on the way from the start to `beyond`.

        Whole numbers and categories change one at a time, each at a random point of the way.
        """
        start = self._region.start[rows]
        start = np.where(np.isnan(start), beyond, start)
        draws = self._batch.uniforms("on the way", start.shape[1])[rows]
        is_number = np.arange(start.shape[1]) < self._numbers
        is_whole = np.r_[self._whole, np.zeros(len(self._region.options), dtype=bool)]

        def point(share: Floats) -> Floats:
            values = start + share[:, None] * (beyond - start)
            values = np.where(is_whole, np.floor(values + draws), values)
            return np.where(is_number, values, np.where(share[:, None] > draws, beyond, start))

        share = np.zeros(len(rows))
        for turn in range(1, _HALVINGS + 1):
            further = share + 0.5**turn
            share = np.where(self._measure(self._crosses, rows, point(further)) > 0, share, further)
        return point(share)

    def _try_at_random(self, rows: Ints, points: Floats, queries: int) -> None:
        """Change one input, some or all by turns: to an end, to a known value or to any."""
        batch, width = self._batch, self._free.shape[1]
        if not len(rows := self._left(rows)) or not self._free.any():
            return
        real = {item.column: np.unique(item.read(batch.space.pool)) for item in self._quantities}
        known = {name: values[np.isfinite(values)] for name, values in real.items()}
        pick = self._between(np.arange(batch.size), known | self._hints.intervals)
        margin, nearest = partial(self._margin, None), np.zeros(batch.size)
        if self._has_margin:
            nearest[rows] = np.nan_to_num(self._measure(margin, rows, points[rows]), nan=-np.inf)
        turns, counts = self._free.cumsum(axis=1) - 1, self._free.sum(axis=1).clip(1)
        first = (batch.uniform("first input") * counts).astype(np.int64)
        for query in range(queries):
            if not len(rows := self._left(rows)):
                return
            probabilities, draws = (
                batch.uniforms(f"{what}/{query}", width) for what in ("move", "to")
            )
            in_turn = turns == ((first + query // 3) % counts)[:, None]
            moving = (self._free & (in_turn | (probabilities < (0, 0.25, 1)[query % 3])))[rows]
            values = np.where(moving, self._drawn(rows, draws, pick), points[rows])
            values = self._limited(rows, values, moving + probabilities[rows])
            better = self._attempt(rows, values)
            if self._has_margin:
                reached = self._measure(margin, rows, values)
                better &= reached >= nearest[rows] - 10 * _ROUNDING * np.abs(reached)
                nearest[rows[better]] = reached[better]
            points[rows[better]] = values[better]

    def _drawn(self, rows: Ints, draws: Floats, pick: Callable[[Floats], Floats]) -> Floats:
        low, high = self._region.low[rows], self._region.high[rows]
        kinds, places = np.divmod(5 * draws[:, : self._numbers], 1)
        known, kinds = pick(places)[rows], kinds[rows]
        anywhere = self._valid(rows, low + places[rows] * (high - low))
        known = np.where(np.isnan(known), anywhere, known)
        donors = [
            one_of(options, draws[rows, at]) if len(options) else np.full(len(rows), KEEP)
            for at, options in enumerate(self._region.options, self._numbers)
        ]
        numbers = np.select([kinds == 0, kinds == 1, kinds == 2], [low, high, anywhere], known)
        return np.column_stack([numbers, *donors])


def _best_moves(points: Floats, moves: _Moves, gains: Floats) -> tuple[Floats, Floats]:
    """Return, for each row and unit, the value that gains the most, and that gain or else 0."""
    values, best = points.copy(), np.zeros(points.shape)
    for unit, value, gain in zip(moves.units, moves.values.T, gains.T, strict=True):
        better = gain > best[:, unit]
        values[better, unit], best[better, unit] = value[better], gain[better]
    return values, best


def ranks_of(values: Floats) -> Ints:
    """Rank the values in each row, from 0 for the highest."""
    return np.argsort(np.argsort(-values, axis=1, kind="stable"), axis=1)


def _slopes(model: Any, frame: pd.DataFrame, settings: Any, these: Mask, those: Mask) -> Floats:
    from certify.models.neural.adapters import standardized
    from certify.models.neural.attacks import table_slopes

    values = standardized(frame.to_numpy(dtype=float, na_value=np.nan), settings)
    return table_slopes(model.network, values, these, those)


def one_of(values: np.ndarray, draws: Floats) -> np.ndarray:
    return np.asarray(values[(draws * len(values)).astype(int)])
