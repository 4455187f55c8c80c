"""Gets every batch scored, here or on a cluster, and writes the evidence in order."""

import copy
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Condition
from typing import TYPE_CHECKING, cast

import pyarrow as pa

from certify.bounds.arrays import Mask
from certify.cores import in_order, usable_cores
from certify.engine.cluster import ClusterExecutor, can_send
from certify.engine.plan import Job, Plan
from certify.engine.scoring import Progress, Results, Work, score_batch
from certify.errors import DoesNotFit
from certify.models.base import Model
from certify.notices import Notice
from certify.statistics.records import UNIT_WEIGHT, WEIGHT, RecordWriter
from certify.tables.base import Table

if TYPE_CHECKING:
    from certify.explain.tables import Background
    from certify.models.worker.model import WorkerModel

Scored = Generator[tuple[int, Results], None, None]
"""For each batch and group of jobs: the number of its rows, and its results."""

PATIENCE = 0.5
"""Seconds of scoring before another replica is loaded, so that a small table never pays for one."""

_MAX_CELLS = 2_000_000
_MIN_ROWS = 4096
_BATCHES = 16
_CACHED_ROWS = 8192
"""Boosted trees are twice as fast on so many rows as on 32,768, which overflow the cache."""


def can_replicate(model: Model | None) -> bool:
    """Return whether replicas of the model would speed up scoring.

    torch uses all cores by itself, and an endpoint sets its own pace.
    """
    if model is None:
        return True
    from certify.models.worker.model import WorkerModel

    return isinstance(model, WorkerModel) and not model.has_own_threads


def job_groups(jobs: Iterable[Job]) -> list[tuple[Job, ...]]:
    """Group the jobs that share their predictions or explanations. Each search stands alone."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        kind = "explains" if job.score.explains else f"own {job.id}" if job.score.random else ""
        groups.setdefault(kind, []).append(job)
    return list(map(tuple, groups.values()))


@dataclass
class _Replica:
    model: "WorkerModel"
    background: "Background | None"
    threads: int


class _ReplicaPool:
    """Lends out replicas of a model, and loads more while work waits and cores and memory last."""

    def __init__(
        self, model: "WorkerModel", background: "Background | None", cores: int, works: int
    ) -> None:
        self._all = [_Replica(model, background, cores)]
        self._free, self._changed = list(self._all), Condition()
        self._cores, self._count, self._ended = cores, 1, False
        self._most = min(cores, works)
        self._due = time.monotonic() + PATIENCE

    @contextmanager
    def taken(self) -> Iterator[_Replica]:
        replica = self._take() or self._open()
        try:
            if replica.threads != (share := self._share()):
                replica.model.use_threads(share)
                replica.threads = share
            yield replica
        finally:
            with self._changed:
                self._free.append(replica)
                self._changed.notify()

    def _share(self) -> int:
        """Return a replica's threads. The replicas still to come count too.

        A long job keeps its threads, and they spin while they wait for one that has no core.
        """
        fitting = filter(self._all[0].model.leaves_room_for, range(1, self._most + 1))
        return self._cores // max([self._count, *fitting])

    def _take(self) -> _Replica | None:
        first = self._all[0].model
        with self._changed:
            while not self._free:
                may_grow = self._count < self._cores and time.monotonic() > self._due
                if may_grow and not self._ended and first.leaves_room_for(self._count + 1):
                    self._count += 1
                    return None
                self._changed.wait(0.05)
            return self._free.pop()

    def _open(self) -> _Replica:
        first = self._all[0]
        replica = _Replica(first.model.replica(), copy.copy(first.background), self._cores)
        with self._changed:
            self._all.append(replica)
            if self._ended:
                replica.model.close()
        return replica

    def abort(self) -> None:
        with self._changed:
            self._ended = True
            for replica in self._all:
                replica.model.close()

    def close(self) -> None:
        first, *others = self._all
        for replica in others:
            replica.model.close()
        if first.threads != self._cores and not self._ended:
            first.model.use_threads(self._cores)


@dataclass(frozen=True)
class LocalExecutor:
    """Scores batches on this machine's cores, each thread with a replica of the model."""

    cores: int

    def score(self, plan: Plan, model: Model | None, works: Iterable[Work], size: int) -> Scored:
        """Yield each work's rows and results, in order. `can_replicate` must hold for the model."""
        groups, batches = len(job_groups(plan.jobs)), -(-plan.dataset.rows // size)
        pool = (
            _ReplicaPool(cast("WorkerModel", model), plan.background, self.cores, groups * batches)
            if model is not None
            else None
        )

        def score_work(work: Work) -> tuple[int, Results]:
            with pool.taken() if pool else nullcontext() as replica:
                own, background = (replica.model, replica.background) if replica else (None, None)
                part = replace(plan, jobs=work.jobs, background=background)
                return len(work.drawn), score_batch(part, own, work.rows, work.drawn)

        # No core should idle behind a long search while the batch's other jobs wait.
        further = groups - 1
        # Each call of a model redirects standard output, and threads would restore it in any order.
        with redirect_stdout(sys.stderr):
            try:
                yield from in_order(
                    score_work, works, self.cores, pool.abort if pool else lambda: None, further
                )
            finally:
                if pool:
                    pool.close()


def batch_rows(plan: Plan) -> int:
    """Return the rows in a batch: few enough for memory, and for several cores to get some.

    A search gets large batches, since it calls the model hundreds of times for each, however small.
    The size is the same on every machine, since the last digits of floats can depend on it.
    """
    largest = min(plan.dataset.batch_rows, max(1, _MAX_CELLS // max(1, len(plan.columns))))
    if any(job.score.random for job in plan.jobs):
        return largest
    if plan.dataset.signature and not plan.dataset.signature.device:
        largest = min(largest, _CACHED_ROWS)
    return min(largest, max(_MIN_ROWS, -(-plan.dataset.rows // _BATCHES)))


def _with_flags(records: pa.Table, flags: Mapping[str, Mask]) -> pa.Table:
    for name, rows in flags.items():
        records = records.append_column(name, pa.array(rows[records["row"].to_numpy()]))
    return records


def _with_columns(records: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    for name, values in columns.items():
        records = records.append_column(name, values.take(records["row"].combine_chunks()))
    return records


def columns_of_jobs(
    plan: Plan, columns: Mapping[str, pa.Array], largest: float | None
) -> dict[str, dict[str, pa.Array]]:
    """Return the sampling's columns for each job. To one that takes no weights, all are alike."""
    weights = columns.keys() & {WEIGHT, UNIT_WEIGHT}
    alike = {name: pa.repeat(largest, len(columns[name])) for name in weights}
    return {job.id: {**columns, **({} if job.is_weighted else alike)} for job in plan.jobs}


def collect_evidence(
    plan: Plan,
    model: Model | None,
    table: Table,
    drawn: Mask,
    run: Path,
    *,
    unmeasured: Sequence[str] = (),
    flags: Mapping[str, Mask] | None = None,
    columns: Mapping[str, Mapping[str, pa.Array]] | None = None,
    batch_size: int | None = None,
    cluster: ClusterExecutor | None = None,
    progress: Progress | None = None,
) -> dict[str, Notice]:
    """Write every requirement's evidence, and return the problems that came up.

    `flags` has, for some of `records.FLAGS`, the rows of the table that it is true for. `columns`
    has, by requirement, what else its evidence says about each row, such as its unit and weight.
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
        has_calls = model is not None or plan.dataset.target.judge or plan.dataset.target.judges
        cores = usable_cores() if has_calls or plan.dataset.rows > size else 1
        # A timing needs the machine to itself, and a plug-in need not be safe in threads.
        shared = tuple(job for job in left if not (job.score.timed or job.score.plugin))
        if cores > 1 and shared and can_replicate(model):
            part = replace(plan, jobs=shared)
            left = tuple(job for job in left if job.score.timed or job.score.plugin)
            each = works(part, job_groups(shared))
            yield from LocalExecutor(cores).score(part, model, each, size)
        for work in works(replace(plan, jobs=left), [left]) if left else ():
            own = replace(plan, jobs=work.jobs)
            yield len(work.drawn), score_batch(own, model, work.rows, work.drawn)

    done, report = 0, progress or (lambda done, total: None)
    report(0, plan.dataset.rows)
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
                    records = _with_columns(result, columns[requirement] if columns else {})
                    writer.append(requirement, _with_flags(records, raised))
            done += rows * len(results)
            if done < plan.dataset.rows * len(plan.jobs):
                report(done // len(plan.jobs), plan.dataset.rows)
    report(plan.dataset.rows, plan.dataset.rows)
    return problems
