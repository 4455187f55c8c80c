"""Scores candidates on shuffled rows as a comparison asks for them, and on no others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.errors import DoesNotFit
from certify.evidence import records as evidence
from certify.evidence.batching import in_batches
from certify.evidence.engine import Progress, score_batch
from certify.evidence.plan import Plan
from certify.formats.comparison import Example
from certify.formats.report import GroupValues
from certify.inputs.models import Model
from certify.inputs.tables import BATCH_ROWS, Rows, Table
from certify.scores.answers import Answers
from certify.scores.batch import Batch
from certify.scores.counterfactuals import combinations_of
from certify.scores.fairness import protected_variance
from certify.stats.arrays import Floats, Ints
from certify.text import amount


@dataclass
class Candidate:
    """A model with a plan of one job, and what has been seen of it."""

    model: Model | None
    plan: Plan
    notes: Sequence[str] = ()
    scored: int = 0
    unanswered: int = 0
    constant: bool = False
    answers: set[object] = field(default_factory=set)
    worst: dict[str, object] | None = None
    """The record of the worst row so far."""


class Arena:
    def __init__(
        self, table: Table, order: Ints, candidates: Sequence[Candidate], progress: Progress | None
    ) -> None:
        self._table, self._order, self._candidates = table, order, candidates
        self._progress, self._reached = progress, 0
        self._columns = [name for item in candidates for name in item.plan.columns]
        self._window = range(0)
        self._held: Rows | None = None

    def _rows(self, places: Ints) -> Rows:
        """Some of the shuffled rows. One window of them is in memory at a time."""
        start, stop = int(places[0]), int(places[-1]) + 1
        if self._held is None or start not in self._window or stop > self._window.stop:
            self._window = range(start, start + max(stop - start, 2 * BATCH_ROWS))
            self._held = self._table.pick(self._order[start : self._window.stop], self._columns)
        numbers = self._order[places]
        return Rows(numbers, self._held.cells.take(np.searchsorted(self._held.numbers, numbers)))

    def pick(self, arm: int, places: Ints) -> Floats:
        candidate = self._candidates[arm]
        parts = in_batches(self._rows(places), candidate.plan.layout.batch_rows)
        outcomes = np.concatenate([self._score(candidate, part) for part in parts])
        self._reached = max(self._reached, int(places[-1]) + 1)
        if self._progress:
            self._progress(self._reached, len(self._order))
        return outcomes

    @staticmethod
    def _score(candidate: Candidate, rows: Rows) -> Floats:
        job, every = candidate.plan.jobs[0], np.ones(len(rows.numbers), dtype=bool)
        records = score_batch(candidate.plan, candidate.model, rows, every, together=True)[job.id]
        if isinstance(records, DoesNotFit):
            raise records
        outcomes = evidence.successes(records, job.spec.better)
        failed = evidence.has_status(records, evidence.FAILED)
        candidate.scored += len(rows.numbers)
        candidate.unanswered += int(failed.sum())
        candidate.answers.update(pc.unique(records["prediction"].drop_null())[:2].to_pylist())
        candidate.worst = _worst(candidate.worst, records.filter((outcomes == 0) & ~failed))
        return outcomes

    def is_constant(self, arm: int, rows: int) -> bool:
        """Whether its first answers are all alike. A few draws cannot tell, so this looks on."""
        candidate, start, rows = self._candidates[arm], 0, min(rows, len(self._order))
        if len(candidate.answers) > 1:
            return False
        seen: set[float] = set()
        while start < rows and len(seen) < 2:
            stop = min(rows, 2 * start + 16, start + candidate.plan.layout.batch_rows)
            said = Answers(
                candidate.plan.layout, candidate.model, self._rows(np.arange(start, stop))
            ).predictions
            seen.update(said[~np.isnan(said)].tolist())
            start = stop
        return len(seen) == 1

    def example(self, arm: int) -> Example | None:
        candidate = self._candidates[arm]
        if candidate.worst is None:
            return None
        layout, job, worst = candidate.plan.layout, candidate.plan.jobs[0], candidate.worst
        answers: list[tuple[GroupValues, object]] = [({}, worst["prediction"])]
        if job.score.function is protected_variance and layout.media is None:
            rows = self._table.pick(np.array([worst["row"]], dtype=np.int64), layout.needed_columns)
            names = job.parameters.get("by") or list(layout.attributes)
            batch = Batch(Answers(layout, candidate.model, rows, together=True), None)
            outcomes = batch.predict_counterfactuals(names)
            classes = layout.outcomes.classes
            said = [
                classes[int(x)] if classes and x == x else float(x) for x in outcomes.data[0, :-1]
            ]
            answers = list(zip(combinations_of(layout, names), said, strict=True))
        return Example.model_validate(
            {
                "arm": arm,
                "row": worst["row"],
                "score": worst["score"],
                "label": _shown(worst["label"]),
                "answers": [(values, _shown(answer)) for values, answer in answers],
            }
        )


def _worst(so_far: dict[str, object] | None, bad: pa.Table) -> dict[str, object] | None:
    if "severity" in bad.column_names:
        bad = bad.take(pc.sort_indices(bad["severity"], sort_keys=[("", "descending")]))
    found = [record for record in (so_far, *bad.slice(0, 1).to_pylist()) if record]
    return max(found, key=lambda record: float(str(record.get("severity") or 0)), default=None)


def _shown(outcome: object) -> object:
    return amount(outcome) if isinstance(outcome, float) else outcome
