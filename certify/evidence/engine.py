"""Scores the data batch by batch, and writes the evidence."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.errors import DoesNotFit
from certify.evidence import records
from certify.evidence.plan import Job, Plan, as_problem
from certify.inputs.models import Model
from certify.inputs.tables import Rows, Table
from certify.scores.batch import Answers, Batch
from certify.stats.arrays import Floats, Mask

Progress = Callable[[int, int], None]
"""Gets the rows done and the rows in all."""


def score_batch(
    plan: Plan, model: Model | None, rows: Rows, drawn: Mask
) -> dict[str, pa.Table | DoesNotFit]:
    """Each requirement's records for these rows, or why it cannot be measured.

    The result depends on the arguments alone, so this can run in any process.
    """
    # Where no row is drawn, one is still scored and dropped, so that the columns are the same.
    kept = drawn if drawn.any() else np.arange(len(drawn)) == 0
    answers = Answers(plan.layout, model, rows.where(kept), plan.background)
    places = pa.array(np.cumsum(kept) - 1, mask=~drawn)
    results: dict[str, pa.Table | DoesNotFit] = {}
    for job in plan.jobs:
        try:
            with as_problem(job.id):
                status, columns = _score(job, answers, plan.seed)
        except DoesNotFit as problem:
            results[job.id] = problem
            continue
        statuses = np.full(len(drawn), float(records.EXCLUDED))
        statuses[drawn] = status[drawn[kept]]
        if not drawn.all():
            columns = {name: values.take(places) for name, values in columns.items()}
        head = {"row": rows.numbers, "status": records.names(statuses, records.STATUSES)}
        results[job.id] = pa.table({**head, **columns})
    return results


def _score(job: Job, answers: Answers, seed: int) -> tuple[Floats, dict[str, pa.Array]]:
    batch = Batch(answers, seed if job.score.random else None)
    scores = job.score.function(batch, **job.parameters)
    values = np.asarray(scores.values, dtype=float)
    if values.shape != (batch.size,):
        raise ValueError(f"it gave scores of shape {values.shape} for {batch.size} rows")

    status = np.full(batch.size, float(records.SCORED))
    status[batch.unanswered | ~np.isfinite(values)] = records.FAILED
    if scores.among is not None:
        status[~scores.among] = records.NOT_APPLICABLE
    if "label" in job.spec.needs:
        status[np.isnan(answers.labels)] = records.UNLABELLED
    status[job.is_held_out(seed, answers.rows.numbers)] = records.EXCLUDED
    scored = status == records.SCORED
    if scores.counted is None and not np.isin(values[scored], (0, 1)).all():
        raise ValueError("scores other than 0 and 1 must say which rows are counted")

    columns = {"score": records.numbers(np.where(scored, values, np.nan))}
    if scores.counted is not None:
        columns["counted"] = pa.array(scores.counted, pa.bool_(), mask=~scored)
    if scores.severity is not None:
        known = scored & np.isfinite(scores.severity)
        columns["severity"] = records.numbers(np.where(known, scores.severity, np.nan))
    if scores.parts is not None:
        columns["part"] = records.names(*scores.parts)
    for name, outcomes in (("prediction", answers.predictions), ("label", answers.labels)):
        columns[name] = (
            records.numbers(outcomes)
            if batch.is_regression
            else records.names(outcomes, batch.classes)
        )
    for name in job.attributes:
        columns[records.group_column(name)] = batch.layout.attributes[name].names(answers.rows)
    return status, columns


def collect_evidence(
    plan: Plan,
    model: Model | None,
    table: Table,
    drawn: Mask,
    run: Path,
    *,
    unmeasured: list[str],
    batch_size: int,
    progress: Progress | None,
) -> dict[str, str]:
    """Write every requirement's evidence. Returns the problems that came up on the way."""
    problems = {}
    with closing(records.RecordWriter(run)) as writer:
        for requirement in unmeasured:
            writer.discard(requirement)
        for rows in table.batches(plan.layout.needed_columns, batch_size):
            if progress:
                progress(int(rows.numbers[0]), plan.layout.rows)
            for requirement, result in score_batch(plan, model, rows, drawn[rows.numbers]).items():
                if isinstance(result, DoesNotFit):
                    problems[requirement] = str(result)
                    writer.discard(requirement)
                else:
                    writer.append(requirement, result)
            plan = replace(plan, jobs=tuple(job for job in plan.jobs if job.id not in problems))
    if progress:
        progress(plan.layout.rows, plan.layout.rows)
    return problems
