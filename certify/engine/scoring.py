"""Turns one batch of rows into evidence."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.dataset.binding import Dataset
from certify.engine.plan import Job, Plan, as_problem
from certify.engine.segments import segment_column
from certify.errors import DoesNotFit
from certify.formats.generation import REPLY_STATES
from certify.models.base import Model
from certify.scores.batch import Batch
from certify.scores.predictions import BatchPredictions
from certify.scores.registry import Scores, with_own
from certify.statistics import find_statistic, records
from certify.tables.base import Rows

Progress = Callable[[int, int], None]
"""Gets the rows done and the rows in all."""
Results = dict[str, pa.Table | DoesNotFit]


class Work(NamedTuple):
    """Some jobs, for one batch."""

    jobs: tuple[Job, ...]
    rows: Rows
    drawn: Mask


def score_batch(
    plan: Plan,
    model: Model | None,
    rows: Rows,
    drawn: Mask,
    together: bool = False,
    known: BatchPredictions | None = None,
) -> Results:
    """Return each requirement's records for these rows, or why it cannot be measured.

    The result depends on the arguments alone, so this can run in any process. With `together`,
    a few rows' counterfactuals share one call, which is then larger than the batch. A caller that
    has the predictions for all these rows gives them as `known`.
    """
    # Where no row is wanted, one is still scored and dropped, so that the columns are the same.
    in_use = [drawn & job.is_scored(plan.seed, rows.numbers) for job in plan.jobs]
    judged = plan.dataset.judged
    each = [own & judged.sampled[rows.numbers] for own in in_use] if judged else in_use
    kept = _or_first(reduce(np.logical_or, each, np.full_like(drawn, known is not None)))
    shared = known or BatchPredictions(
        plan.dataset, model, rows.where(kept), plan.background, plan.shift, together
    )
    results: Results = {}
    groups = _Groups(plan.dataset, rows)
    for job, wanted, used in zip(plan.jobs, each, in_use, strict=True):
        scored = kept.copy()
        scored[kept] = _or_first(wanted[kept])
        own = shared
        if model and not wanted.any() and (stand_in := plan.dataset.task.stand_in()):
            own = BatchPredictions(plan.dataset, stand_in, shared.rows)
        try:
            with as_problem(job.id):
                status, columns = _score(job, own, scored[kept], plan.seed)
                columns |= groups.columns(job, scored)
        except DoesNotFit as problem:
            results[job.id] = problem
            continue
        statuses = status
        if not wanted.all():
            statuses = np.full(len(drawn), records.EXCLUDED, dtype=float)
            statuses[wanted] = status[wanted[scored]]
            places = pa.array(np.cumsum(scored) - 1, mask=~wanted)
            columns = {name: values.take(places) for name, values in columns.items()}
        if judged:
            statuses[used & ~wanted] = records.NOT_APPLICABLE
            columns |= _statuses_of_rows_not_drawn(columns)
            # They keep their groups, so that no group vanishes.
            columns |= groups.columns(job, np.ones_like(drawn))
        head = {"row": rows.numbers, "status": records.names(statuses, records.STATUSES)}
        results[job.id] = pa.table({**head, **columns, **_segment_columns(job, rows)})
    return results


def _statuses_of_rows_not_drawn(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Those of the parts, for the rows that an audit did not draw."""
    return {
        name: values.cast(pa.string()).fill_null(records.STATUSES[records.NOT_APPLICABLE])
        for name, values in columns.items()
        if name.startswith(records.PART_STATUS)
    }


class _Groups:
    """The groups of a batch's rows, found once for all the jobs that score the same rows."""

    def __init__(self, dataset: Dataset, rows: Rows) -> None:
        self._dataset, self._rows = dataset, rows
        self._known: dict[tuple[str, bytes], dict[str, pa.Array]] = {}

    def columns(self, job: Job, among: Mask) -> dict[str, pa.Array]:
        columns: dict[str, pa.Array] = {}
        for name in job.attributes:
            if (key := (name, among.tobytes())) not in self._known:
                self._known[key] = self._find(name, self._rows.where(among))
            columns |= self._known[key]
        return columns

    def _find(self, name: str, rows: Rows) -> dict[str, pa.Array]:
        attribute = self._dataset.attributes[name]
        columns = {records.group_column(name): attribute.names(rows)}
        for level, groups in enumerate(attribute.finer(rows), 1):
            columns[records.finer_column(name, level)] = groups
        return columns


def _segment_columns(job: Job, rows: Rows) -> dict[str, pa.Array]:
    """Rows that are not scored have these too, so that no segment vanishes."""
    columns = {}
    for name, divisions in job.segments.values.items() if job.segments else ():
        own = segment_column(name)
        for level, values in enumerate(divisions):
            columns[records.finer_column(own, level) if level else own] = values.take(rows.numbers)
    return columns


def _or_first(rows: Mask) -> Mask:
    return rows if rows.any() else np.arange(len(rows)) == 0


def _score(
    job: Job, shared: BatchPredictions, wanted: Mask, seed: int
) -> tuple[Floats, dict[str, pa.Array]]:
    batch = Batch(shared, seed if job.score.random else None, wanted)
    scores = with_own(job.score.function, batch, job.parameters)
    if not isinstance(scores, Scores):
        raise TypeError(f"it returned {type(scores).__name__}, not Scores")
    values = np.asarray(scores.values, dtype=float)
    if values.shape != (batch.size,):
        raise ValueError(f"it gave scores of shape {values.shape} for {batch.size} rows")

    states = _reply_states(job, batch, scores, values)
    incomplete = np.isin(states, range(1, len(REPLY_STATES)))
    unknown = batch.unanswered | ~np.isfinite(values)
    if incomplete.any():
        unknown |= incomplete & ~_counts_against(job, scores, values)
    answered = np.where(unknown, records.FAILED, records.SCORED)
    status = answered.astype(float)
    if scores.among is not None:
        # A plug-in's `among` may rest on a prediction that is lacking. Ours see to that.
        doubted = (batch.unanswered | incomplete) & (job.score.plugin is not None)
        status[~np.asarray(scores.among, dtype=bool) & ~doubted] = records.NOT_APPLICABLE
    blank = batch.task.is_missing(batch.known_labels) & (
        batch.read_labels or "label" in job.spec.needs
    )
    if "among" not in scores.label_decides:
        blank &= status != records.NOT_APPLICABLE
    status[blank] = records.UNLABELLED
    known = blank & (answered == records.SCORED) & ("values" not in scores.label_decides)
    if scores.unlabelled is not None:
        status[scores.unlabelled] = records.UNLABELLED
    columns = _score_columns(job, scores, values, (status == records.SCORED) | known)
    if scores.parts is not None:
        parts, names = scores.parts
        hidden = blank & ("parts" in scores.label_decides)
        columns["part"] = records.names(np.where(hidden, np.nan, parts), names)
    columns |= _part_statuses(scores, status, answered.astype(float))
    for name, outcomes in (("prediction", shared.predictions), ("label", shared.labels)):
        columns[name] = batch.task.store(outcomes[wanted])
    if (answers := batch.task.answers(shared.predictions[wanted])) is not None:
        columns[records.REPLY_STATE] = records.names(states, REPLY_STATES)
        columns[records.ANSWER] = pa.array(answers, pa.string())
    for name, found in (scores.counterexamples or {}).items():
        columns[records.CHANGES + name] = pa.array(found.changes, pa.string())
        columns[records.AFTER + name] = batch.task.store(found.after)
        if found.before is not None:
            columns[records.BEFORE + name] = batch.task.store(found.before)
    return status, columns


def _part_statuses(scores: Scores, status: Floats, answered: Floats) -> dict[str, pa.Array]:
    """For the parts in which a row's status can differ from its own."""
    columns, known = {}, [*records.STATUSES, records.NO_GROUP]
    for name in dict.fromkeys([*scores.label_free, *(scores.unsure or {})]):
        own = answered if name in scores.label_free else status
        if scores.unsure and name in scores.unsure:
            own = np.where(scores.unsure[name], known.index(records.NO_GROUP), own)
        columns[records.PART_STATUS + name] = records.names(own, known)
    return columns


def _reply_states(job: Job, batch: Batch, scores: Scores, values: Floats) -> Floats:
    """For each row, the state of the worst reply that the score was given. NaN if it had none.

    A reply without a readable answer is complete for a score that could use its text.
    """
    if batch.read_labels or scores.compares_answers or job.score.plugin:
        return batch.reply_states
    is_read = (batch.reply_states == REPLY_STATES.index("unreadable")) & np.isfinite(values)
    return np.where(is_read, REPLY_STATES.index("complete"), batch.reply_states)


def _counts_against(job: Job, scores: Scores, values: Floats) -> Mask:
    """The rows whose score is the worst there is. No score is that where groups are compared."""
    statistic = find_statistic(job.spec.statistic)
    worst = float(job.spec.better == "lower")
    if not statistic.counts_rows or statistic.compares_groups:
        return np.zeros(len(values), dtype=bool)
    against = np.asarray(values if scores.counted is None else scores.counted) == worst
    for own in (scores.each or {}).values():
        against &= np.isnan(own) | (own == worst)
    return np.asarray(against & (True if scores.among is None else np.asarray(scores.among, bool)))


def _score_columns(job: Job, scores: Scores, values: Floats, scored: Mask) -> dict[str, pa.Array]:
    counted = scores.counted
    if not find_statistic(job.spec.statistic).counts_rows:
        counted = scored if counted is None else counted
    elif counted is None and not np.isin(values[scored], (0, 1)).all():
        raise ValueError("scores other than 0 and 1 must say which rows are counted")
    if find_statistic(job.spec.statistic).averages:
        low, high = job.spec.span(job.parameters)
        if ((values[scored] < low) | (values[scored] > high)).any():
            raise ValueError(f"a score lies outside the spec's range of {low:g} to {high:g}")
    columns = {"score": records.numbers(np.where(scored, values, np.nan))}
    if counted is not None:
        columns["counted"] = pa.array(np.asarray(counted, dtype=bool), mask=~scored)
    if scores.severity is not None:
        severity = np.asarray(scores.severity, dtype=float)
        known = scored & np.isfinite(severity)
        columns["severity"] = records.numbers(np.where(known, severity, np.nan))
    for name, own in (scores.each or {}).items():
        columns[records.EACH + name] = records.numbers(own)
    if scores.details is not None:
        columns["detail"] = pa.array(scores.details, pa.string())
    return columns
