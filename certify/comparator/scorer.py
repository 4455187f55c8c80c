"""Scores candidates on shuffled units as a comparison asks for them, and on no others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.share import Count
from certify.comparator.units import Units
from certify.dataset.independence import hash_texts
from certify.engine.plan import Plan
from certify.engine.readings import decisions
from certify.engine.scoring import Progress, score_batch
from certify.errors import DoesNotFit
from certify.formats.comparison import Example
from certify.formats.generation import GENERATION
from certify.formats.report import GroupValues
from certify.models.base import Model
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.counterfactuals import combinations_of
from certify.scores.fairness import protected_variance
from certify.scores.performance import right_prediction
from certify.scores.predictions import BatchPredictions
from certify.scores.reliability import wrong_prediction
from certify.statistics import records as evidence
from certify.tables.base import BATCH_ROWS, Rows, Table, in_batches
from certify.text import amount


class Outcome(IntEnum):
    """What became of one row for one candidate."""

    UNSEEN = 0
    SUCCESS = 1
    FAILURE = 2
    UNANSWERED = 3
    NOT_ASKED = 4
    SUCCESS_IF_ASKED = 5
    """The row has no true outcome, which decides only whether the spec asks about it."""
    FAILURE_IF_ASKED = 6
    UNLABELLED = 7
    NO_UNIT = 8


_FOR_THE_RACE = np.array([np.nan, 1, 0, 0, *[np.nan] * 5])
_AT_LEAST = np.array([0, 1, 0, 0, 0, 1, 0, 0, 0])
_AT_MOST = np.array([1, 1, 0, 0, 1, 1, 0, 1, 1])
_LEAST = np.array([np.nan, 1, 0, 0, np.nan, np.nan, 0, 0, np.nan])
_MOST = np.array([np.nan, 1, 0, 1, np.nan, 1, np.nan, 1, np.nan])
"""For a bound on an arm's own figure. NaN where the worst case is that the row does not count."""
_BY_PREDICTION = (wrong_prediction, right_prediction)
"""With these scores, two equal predictions fare alike whatever the true outcome is."""


@dataclass
class Candidate:
    """A model with a plan of one job, and what has been seen of it."""

    model: Model | None
    plan: Plan
    notes: Sequence[Notice] = ()
    answers: set[object] = field(default_factory=set)
    worst: dict[str, object] | None = None
    """The record of the worst row so far."""


class CandidateScorer:
    def __init__(
        self,
        table: Table,
        units: Units,
        candidates: Sequence[Candidate],
        progress: Progress | None,
        no_unit: Mask,
        excuses_labels: bool,
    ) -> None:
        """`no_unit` has the table's rows that are in doubt for lack of a unit."""
        self._table, self._order, self._candidates = table, units.rows, candidates
        self._units, self._weights = units, np.zeros(len(units))
        self._progress, self._reached = progress, 0
        self._no_unit, self._excuses_labels = no_unit, excuses_labels
        self._columns = [name for item in candidates for name in item.plan.columns]
        self._window = range(0)
        self._held: Rows | None = None
        self._outcomes = np.zeros((len(candidates), len(units.rows)), dtype=np.int8)
        self._unlabelled_predictions = np.zeros(self._outcomes.shape, dtype=np.uint64)

    def _rows(self, positions: Ints) -> Rows:
        """Some of the shuffled rows. One window of them is in memory at a time."""
        start, stop = int(positions[0]), int(positions[-1]) + 1
        if self._held is None or start not in self._window or stop > self._window.stop:
            self._window = range(start, start + max(stop - start, 2 * BATCH_ROWS))
            self._held = self._table.pick(self._order[start : self._window.stop], self._columns)
        numbers = self._order[positions]
        return Rows(numbers, self._held.cells.take(np.searchsorted(self._held.numbers, numbers)))

    def pick(self, arm: int, places: Ints) -> Floats:
        """Return each unit's share of successes, or NaN if none of its rows counts.

        A row without a prediction is a failure.
        """
        positions, done = self._units.positions(places)[0], 0
        unseen = positions[self._outcomes[arm, positions] == Outcome.UNSEEN]
        while done < len(unseen):
            some = self._rows(unseen[done : done + BATCH_ROWS])
            for rows in in_batches(some, self._candidates[arm].plan.dataset.batch_rows):
                self._score(arm, rows, unseen[done : done + len(rows.numbers)])
                done += len(rows.numbers)
        self._reached = max(self._reached, int(positions[-1]) + 1)
        if self._progress:
            self._progress(self._reached, len(self._order))
        values = _FOR_THE_RACE[self._outcomes[arm, positions]]
        means, self._weights[places] = self._units.means(places, values)
        return means

    def outcomes(self, arm: int) -> Floats:
        """Return each row's success or failure by position, with NaN for any other row."""
        return np.asarray(_FOR_THE_RACE[self._outcomes[arm]])

    def rate_by_rows(self, arm: int) -> float:
        """Return the weighted share of successes among the scored rows, whatever their units."""
        outcomes = self.outcomes(arm)
        known = ~np.isnan(outcomes)
        return float(np.average(outcomes[known], weights=self._units.weights[known]))

    def regroup(self, units: Units) -> None:
        """Go on with other units of the same rows."""
        self._units, self._weights = units, np.zeros(len(units))

    def weights(self, start: int, stop: int) -> Floats:
        """Return the weights of units that were just scored, as shares of the largest."""
        return self._weights[start:stop]

    def _score(self, arm: int, rows: Rows, positions: Ints) -> None:
        candidate = self._candidates[arm]
        job, every = candidate.plan.jobs[0], np.ones(len(rows.numbers), dtype=bool)
        records = score_batch(candidate.plan, candidate.model, rows, every, together=True)[job.id]
        if isinstance(records, DoesNotFit):
            raise records
        outcomes = _outcomes(records, job.spec.better, self._excuses_labels)
        outcomes[self._no_unit[rows.numbers]] = Outcome.NO_UNIT
        self._outcomes[arm, positions] = outcomes
        if (blank := outcomes == Outcome.UNLABELLED).any() and job.score.function in _BY_PREDICTION:
            said = records["prediction"].filter(blank).to_pylist()
            hashes = hash_texts(list(map(str, said)))
            hashes[[item is None for item in said]] = 0
            self._unlabelled_predictions[arm, positions[blank]] = hashes
        decided = decisions(records, job.spec, candidate.plan.dataset.target)
        candidate.answers.update(pc.unique(decided)[:2].to_pylist())
        candidate.worst = _worst(candidate.worst, records.filter(outcomes == Outcome.FAILURE))

    def reach(self, arm: int, places: range) -> None:
        """Score those of these units that the candidate has not seen."""
        firsts = self._units.starts[places.start : places.stop]
        unseen = places.start + np.flatnonzero(self._outcomes[arm, firsts] == Outcome.UNSEEN)
        for start in range(0, len(unseen), BATCH_ROWS):
            self.pick(arm, unseen[start : start + BATCH_ROWS])

    def score_all(self, arm: int) -> None:
        self.reach(arm, range(len(self._units)))

    def _seen(self, arm: int, stop: int | None, without: Mask | None) -> np.ndarray:
        """Each row's outcome up to a unit's place. The rows to do `without` count as unseen."""
        outcomes = self._outcomes[arm, : self._units.starts[-1 if stop is None else stop]]
        if without is None:
            return outcomes
        return np.where(without[self._order[: len(outcomes)]], int(Outcome.UNSEEN), outcomes)

    def tally(self, arm: int, stop: int | None = None, without: Mask | None = None) -> list[int]:
        """Count the rows of each `Outcome`, up to a unit's place and `without` some rows."""
        return list(map(int, np.bincount(self._seen(arm, stop, without), minlength=len(Outcome))))

    def scored(self, arm: int) -> int:
        """Return the number of rows that the candidate has been run on."""
        return int(np.count_nonzero(self._outcomes[arm]))

    def count(
        self,
        arm: int,
        stop: int | None = None,
        without: Mask | None = None,
        *,
        unanswered_fail: bool = False,
    ) -> Count:
        """Return the successes, with the rows in doubt as an assessment counts them."""
        rows = self.tally(arm, stop, without)
        failing = rows[Outcome.UNANSWERED] * unanswered_fail
        count = Count(
            rows[Outcome.SUCCESS],
            rows[Outcome.SUCCESS] + rows[Outcome.FAILURE] + failing,
            rows[Outcome.UNANSWERED] - failing + rows[Outcome.UNLABELLED],
            rows[Outcome.SUCCESS_IF_ASKED],
            rows[Outcome.FAILURE_IF_ASKED],
            rows[Outcome.NO_UNIT],
        )
        if self._units.is_plain:
            return count
        outcomes = self._seen(arm, stop, without)
        at = np.flatnonzero(outcomes)
        own = outcomes[at]
        own[(own == Outcome.UNANSWERED) & unanswered_fail] = Outcome.FAILURE
        known = np.where(own <= Outcome.FAILURE, _FOR_THE_RACE[own], np.nan)
        cell = self._units.cell(at, known, _LEAST[own], _MOST[own])
        return count._replace(weighted=replace(cell, displaced=count.displaced))

    def draws(self, arm: int) -> tuple[int, int]:
        """Return the successes and the draws among all the units that have been scored."""
        count = self.count(arm, unanswered_fail=True)
        if count.weighted is None:
            return count.events, count.n
        scores = count.weighted.observations.scores
        return round(float(scores.sum())), len(scores)

    @property
    def lacks_labels(self) -> bool:
        seen = self._outcomes[:, : self._reached]
        return bool(((seen >= Outcome.SUCCESS_IF_ASKED) & (seen != Outcome.NO_UNIT)).any())

    @property
    def lacks_units(self) -> bool:
        return bool((self._outcomes[:, : self._reached] == Outcome.NO_UNIT).any())

    @property
    def asks_apart(self) -> bool:
        """Whether the spec has asked one candidate about a row, and another not."""
        seen = self._outcomes[:, : self._reached]
        left_out = seen == Outcome.NOT_ASKED
        asked = (seen != Outcome.UNSEEN) & (seen != Outcome.UNANSWERED) & ~left_out
        return bool((left_out.any(axis=0) & asked.any(axis=0)).any())

    def worst_gains(self, arm: int, rival: int, places: range, epsilon: float) -> Floats:
        """On each unit that is asked about, the least that a bet on `arm` can have gained."""
        for each in (arm, rival):
            self.reach(each, places)
        units = np.arange(places.start, places.stop)
        positions, index = self._units.positions(units)
        pair = np.ix_(np.array([arm, rival]), positions)
        (own, theirs), (said, answered) = self._outcomes[pair], self._unlabelled_predictions[pair]
        differences = (_AT_LEAST[own] - _AT_MOST[theirs]).astype(float)
        differences[(said == answered) & (said != 0)] = 0
        is_sure = own < Outcome.SUCCESS_IF_ASKED
        differences = np.where(is_sure, differences, np.minimum(differences, 0))
        differences[(own == Outcome.NOT_ASKED) & (theirs == Outcome.NOT_ASKED)] = np.nan
        means, weights = self._units.means(units, differences)
        # A tie that may not be asked about must not thin out its unit's losses.
        is_open = np.isin(own, (Outcome.SUCCESS_IF_ASKED, Outcome.FAILURE_IF_ASKED))
        without_ties = np.where(is_open & (differences == 0), np.nan, differences)
        means = np.fmin(means, self._units.means(units, without_ties)[0])
        no_unit = index[own == Outcome.NO_UNIT]
        means[no_unit], weights[no_unit] = -1, 1
        return np.asarray(((means + epsilon) * weights)[~np.isnan(means)])

    def is_constant(self, arm: int, rows: int) -> bool:
        """Return whether its first predictions are all alike.

        A few draws cannot tell, so this looks on.
        """
        candidate, start, rows = self._candidates[arm], 0, min(rows, len(self._order))
        if len(candidate.answers) > 1:
            return False
        dataset, seen = candidate.plan.dataset, set[object]()
        if not dataset.modality.trial_rows:  # Each call costs money.
            rows = min(rows, dataset.batch_rows)
        while start < rows and len(seen) < 2:
            stop = min(rows, 2 * start + 16, start + dataset.batch_rows)
            batch = BatchPredictions(dataset, candidate.model, self._rows(np.arange(start, stop)))
            if dataset.task.name == GENERATION:
                seen |= {getattr(reply, "answer", None) for reply in batch.predictions} - {None}
            else:
                seen.update(dataset.task.store(batch.predictions).drop_null().to_pylist())
            start = stop
        return len(seen) == 1

    def example(self, arm: int) -> Example | None:
        candidate = self._candidates[arm]
        if candidate.worst is None:
            return None
        dataset, job, worst = candidate.plan.dataset, candidate.plan.jobs[0], candidate.worst
        answers: list[tuple[GroupValues, object]] = [({}, worst["prediction"])]
        if job.score.function is protected_variance and dataset.modality.reads_columns:
            rows = self._table.pick(
                np.array([worst["row"]], dtype=np.int64), dataset.needed_columns
            )
            names = job.parameters.get("by") or list(dataset.attributes)
            batch = Batch(BatchPredictions(dataset, candidate.model, rows, together=True), None)
            outcomes = batch.predict_counterfactuals(names)
            classes = dataset.outcomes.classes
            said = [
                classes[int(x)] if classes and x == x else float(x) for x in outcomes.data[0, :-1]
            ]
            answers = list(zip(combinations_of(dataset, names), said, strict=True))
        return Example.model_validate(
            {
                "arm": arm,
                "row": worst["row"],
                "score": worst["score"],
                "label": _shown(worst["label"]),
                "answers": [(values, _shown(prediction)) for values, prediction in answers],
            }
        )


def _outcomes(records: pa.Table, better: str, excuses_labels: bool) -> Ints:
    would_count = evidence.would_count(records)
    is_known = would_count.is_valid().to_numpy()
    went_well = would_count.fill_null(False).to_numpy() == (better == "higher")
    unlabelled = evidence.has_status(records, evidence.UNLABELLED) & (not excuses_labels)
    choices = [
        (evidence.has_status(records, evidence.FAILED), Outcome.UNANSWERED),
        (evidence.has_status(records, evidence.SCORED) & went_well, Outcome.SUCCESS),
        (evidence.has_status(records, evidence.SCORED), Outcome.FAILURE),
        (unlabelled & is_known & went_well, Outcome.SUCCESS_IF_ASKED),
        (unlabelled & is_known, Outcome.FAILURE_IF_ASKED),
        (unlabelled, Outcome.UNLABELLED),
    ]
    conditions, outcomes = [rows for rows, _ in choices], [int(item) for _, item in choices]
    return np.select(conditions, outcomes, int(Outcome.NOT_ASKED))


def _worst(so_far: dict[str, object] | None, bad: pa.Table) -> dict[str, object] | None:
    if "severity" in bad.column_names:
        bad = bad.take(pc.sort_indices(bad["severity"], sort_keys=[("", "descending")]))
    found = [record for record in (so_far, *bad.slice(0, 1).to_pylist()) if record]
    return max(found, key=lambda record: float(str(record.get("severity") or 0)), default=None)


def _shown(outcome: object) -> object:
    return amount(outcome) if isinstance(outcome, float) else outcome
