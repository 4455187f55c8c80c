"""Scores batches side by side on this machine, each lane with its own copy of the model."""

import copy
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from threading import Condition

from certify.cores import in_order
from certify.evidence.engine import Results, Work, score_batch
from certify.evidence.plan import Job, Plan
from certify.inputs.explanations import Background
from certify.inputs.models import Model
from certify.inputs.workers.model import WorkerModel

PATIENCE = 0.5
"""Seconds of scoring before another copy is loaded, so that a small table never pays for one."""


def can_share(model: Model | None) -> bool:
    """torch and ONNX use all cores by themselves, and an endpoint sets its own pace."""
    return model is None or (isinstance(model, WorkerModel) and not model.has_own_threads)


def groups_of(jobs: Iterable[Job]) -> list[tuple[Job, ...]]:
    """Jobs that share their answers or their explanations stay together. Searches go alone."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        kind = "explains" if job.score.explains else f"own {job.id}" if job.score.random else ""
        groups.setdefault(kind, []).append(job)
    return list(map(tuple, groups.values()))


@dataclass
class _Lane:
    model: WorkerModel
    background: Background | None
    threads: int


class _Lanes:
    """Copies are added as long as work is waiting, and cores and memory last."""

    def __init__(self, model: WorkerModel, background: Background | None, cores: int) -> None:
        self._all = [_Lane(model, background, cores)]
        self._free, self._changed = list(self._all), Condition()
        self._cores, self._count, self._ended = cores, 1, False
        self._due = time.monotonic() + PATIENCE

    @contextmanager
    def taken(self) -> Iterator[_Lane]:
        lane = self._take() or self._open()
        try:
            if lane.threads != (share := self._cores // self._count):
                lane.model.use_threads(share)
                lane.threads = share
            yield lane
        finally:
            with self._changed:
                self._free.append(lane)
                self._changed.notify()

    def _take(self) -> _Lane | None:
        first = self._all[0].model
        with self._changed:
            while not self._free:
                may_grow = self._count < self._cores and time.monotonic() > self._due
                if may_grow and not self._ended and first.leaves_room_for(self._count + 1):
                    self._count += 1
                    return None
                self._changed.wait(0.05)
            return self._free.pop()

    def _open(self) -> _Lane:
        first = self._all[0]
        lane = _Lane(first.model.twin(), copy.copy(first.background), self._cores)
        with self._changed:
            self._all.append(lane)
            if self._ended:
                lane.model.close()
        return lane

    def abort(self) -> None:
        with self._changed:
            self._ended = True
            for lane in self._all:
                lane.model.close()

    def close(self) -> None:
        first, *others = self._all
        for lane in others:
            lane.model.close()
        if first.threads != self._cores and not self._ended:
            first.model.use_threads(self._cores)


def score_in_lanes(
    plan: Plan, model: Model | None, works: Iterable[Work], cores: int
) -> Iterator[tuple[int, Results]]:
    """Each work's rows and results, in the order given. `can_share` must hold for the model."""
    lanes = _Lanes(model, plan.background, cores) if isinstance(model, WorkerModel) else None

    def score(work: Work) -> tuple[int, Results]:
        with lanes.taken() if lanes else nullcontext() as lane:
            own = replace(plan, jobs=work.jobs, background=lane.background if lane else None)
            results = score_batch(own, lane.model if lane else None, work.rows, work.drawn)
        return len(work.drawn), results

    # Each call of a model redirects standard output, and threads would restore it in any order.
    with redirect_stdout(sys.stderr):
        try:
            yield from in_order(score, works, cores, lanes.abort if lanes else lambda: None)
        finally:
            if lanes:
                lanes.close()
