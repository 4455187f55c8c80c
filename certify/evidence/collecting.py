"""Gets every batch scored, wherever that is quickest, and writes the evidence in order."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from certify.cores import usable_cores
from certify.errors import DoesNotFit
from certify.evidence import lanes
from certify.evidence.cluster import Cluster, can_send
from certify.evidence.engine import Progress, Results, Work, score_batch
from certify.evidence.plan import Job, Plan
from certify.evidence.records import RecordWriter
from certify.inputs.models import Model
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.stats.arrays import Mask

Scored = Generator[tuple[int, Results], None, None]
"""For each batch and group of jobs: the number of its rows, and its results."""

_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 4096
_BATCHES = 16
_CACHED_ROWS = 8192
"""Boosted trees are twice as fast on so many rows as on 32,768, which overflow the cache."""


def batch_rows(plan: Plan) -> int:
    """Small enough for memory, and for several cores to get some, but not for a search.

    A search calls the model hundreds of times for each batch, however few rows that has. The size
    is the same on every machine, since the last digits of floats can depend on it.
    """
    most = min(plan.layout.batch_rows, max(1, _MOST_CELLS // max(1, len(plan.columns))))
    if any(job.score.random for job in plan.jobs):
        return most
    if plan.layout.signature and not plan.layout.signature.device:
        most = min(most, _CACHED_ROWS)
    return min(most, max(_FEWEST_ROWS, -(-plan.layout.rows // _BATCHES)))


def _with_flags(records: pa.Table, flags: Mapping[str, Mask]) -> pa.Table:
    for name, rows in flags.items():
        records = records.append_column(name, pa.array(rows[records["row"].to_numpy()]))
    return records


def collect_evidence(
    plan: Plan,
    model: Model | None,
    table: Table,
    drawn: Mask,
    run: Path,
    *,
    unmeasured: Sequence[str] = (),
    flags: Mapping[str, Mask] | None = None,
    batch_size: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> dict[str, Notice]:
    """Write every requirement's evidence. Returns the problems that came up on the way.

    `flags` has, for some of `records.FLAGS`, the rows of the table that it is true for.
    """
    problems: dict[str, Notice] = {}
    raised = {name: rows for name, rows in (flags or {}).items() if rows.any()}
    size = batch_size or batch_rows(plan)

    def works(part: Plan, groups: list[tuple[Job, ...]]) -> Iterator[Work]:
        for rows in table.batches(part.columns, size):
            for group in groups:
                if jobs := tuple(job for job in group if job.id not in problems):
                    yield Work(jobs, rows, drawn[rows.numbers])

    def scored() -> Scored:
        left = plan.jobs
        if cluster and (sent := tuple(filter(can_send, left))):
            part, left = replace(plan, jobs=sent), tuple(job for job in left if not can_send(job))
            yield from cluster.score(part, model, table, drawn, size)
        cores = usable_cores()
        # A timing needs the machine to itself, and a plug-in need not be safe in threads.
        shared = tuple(job for job in left if not (job.score.timed or job.score.plugin))
        if cores > 1 and shared and lanes.can_share(model):
            part = replace(plan, jobs=shared)
            left = tuple(job for job in left if job.score.timed or job.score.plugin)
            each = works(part, lanes.groups_of(shared))
            yield from lanes.score_in_lanes(part, model, each, cores)
        for work in works(replace(plan, jobs=left), [left]) if left else ():
            own = replace(plan, jobs=work.jobs)
            yield len(work.drawn), score_batch(own, model, work.rows, work.drawn)

    done, report = 0, progress or (lambda done, total: None)
    report(0, plan.layout.rows)
    with closing(RecordWriter(run)) as writer, closing(scored()) as batches:
        for requirement in unmeasured:
            writer.discard(requirement)
        for rows, results in batches:
            for requirement, result in results.items():
                if requirement in problems:
                    continue
                if isinstance(result, DoesNotFit):
                    problems[requirement] = Notice.of(result)
                    writer.discard(requirement)
                else:
                    writer.append(requirement, _with_flags(result, raised))
            done += rows * len(results)
            if done < plan.layout.rows * len(plan.jobs):
                report(done // len(plan.jobs), plan.layout.rows)
    report(plan.layout.rows, plan.layout.rows)
    return problems
