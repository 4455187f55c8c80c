"""Scores batches on a Dask cluster, whose workers load the model themselves."""

import logging
import pickle
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from certify.bounds.arrays import Mask
from certify.engine.plan import Job, Plan
from certify.engine.scoring import Results, score_batch
from certify.engine.software import software
from certify.errors import CertifyError, InputError, missing_extra
from certify.files import digest_file
from certify.models.base import Model
from certify.tables.base import Rows, Table
from certify.text import cause_of

if TYPE_CHECKING:
    from certify.models.worker.model import ModelSource, WorkerModel

log = logging.getLogger("certify")

CONNECT_SECONDS = 10
ALONE_SECONDS = 120
"""For so long, it waits on a cluster that has no workers."""


@dataclass(frozen=True)
class ClusterRun:
    """What all the batches of one run have in common."""

    plan: Plan
    source: "ModelSource | None"
    table: Table | None
    """None where each batch brings its rows."""
    files: dict[Path, str]
    versions: dict[str, object]


def versions(plan: Plan, source: "ModelSource | None") -> dict[str, object]:
    """Return the version of each library and plug-in, which every worker must have too."""
    plugins = {job.id: job.score.plugin for job in plan.jobs if job.score.plugin}
    return {**software(plan.dataset, source.facts.kind if source else None), **plugins}


_opened: "dict[tuple[str, int], tuple[ClusterRun, WorkerModel | None]]" = {}
"""By run and thread."""
_verified: dict[str, set[Path]] = {}
_verifying = threading.Lock()


def score(
    run_id: str, content: bytes, start: int, count: int, drawn: NDArray[np.uint8], rows: Rows | None
) -> tuple[int, Results, list[str]]:
    """Score one batch on a Dask worker. Return its size, its results and any warnings."""
    with _on_this_worker() as warnings:
        key = run_id, threading.get_ident()
        if key not in _opened:
            _opened[key] = _open(run_id, pickle.loads(content))
            warnings.clear()  # Loading the model has warned once already.
        run, model = _opened[key]
        if rows is None:
            assert run.table is not None
            rows = run.table.part(run.plan.columns, start, start + count)
        _verify(run_id, run.plan.dataset.modality.file_digests(rows.cells))
        results = score_batch(run.plan, model, rows, np.unpackbits(drawn, count=count) == 1)
        return count, results, warnings


def release(run_id: str) -> None:
    """Close the models that a Dask worker has loaded for this run."""
    _verified.pop(run_id, None)
    for key in [key for key in list(_opened) if key[0] == run_id]:
        if model := _opened.pop(key)[1]:
            model.close()


def _open(run_id: str, run: ClusterRun) -> "tuple[ClusterRun, WorkerModel | None]":
    for name, own in versions(run.plan, run.source).items():
        if own != run.versions.get(name):
            raise InputError(f"it has {name} {own}, but the run has {run.versions.get(name)}.")
    _verify(run_id, run.files)
    model = run.source.load() if run.source else None
    if model:
        if (
            run.plan.dataset.signature
            and model.signature.device != run.plan.dataset.signature.device
        ):
            model.close()
            raise InputError(
                "it would run the model on another device than this machine. Give --device."
            )
        model.use_threads(1)  # Dask runs one batch on each core.
    return run, model


def _verify(run_id: str, files: Mapping[Path, str]) -> None:
    with _verifying:
        done = _verified.setdefault(run_id, set())
        for path in files.keys() - done:
            if digest_file(path) != files[path]:
                raise InputError(f"{path} is not the file that was read here.")
            done.add(path)


@contextmanager
def _on_this_worker() -> Iterator[list[str]]:
    """Collect this thread's warnings, and add the worker's name to an error."""
    warnings, thread = list[str](), threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        warnings.extend([record.getMessage()] if record.thread == thread else [])
        return True

    log.addFilter(keep)
    try:
        yield warnings
    except InputError as error:
        raise InputError(
            f"On the worker {gethostname()}: {error} Each worker needs the same libraries, and the "
            "model and the data at the same paths."
        ) from None
    finally:
        log.removeFilter(keep)


def can_send(job: Job) -> bool:
    """Return whether a cluster can score the job.

    A timing is of this machine, and a model that was retrained here cannot leave it.
    """
    try:
        pickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return not job.score.timed


@contextmanager
def connected(address: str | None) -> Iterator["ClusterExecutor | None"]:
    """Yield an executor for the Dask scheduler at this address, or None if there is no address."""
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError as error:
        raise missing_extra("--scheduler needs Dask", "cluster", error) from error
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("--scheduler is empty. Give an address, like tcp://host:8786.")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answers there ({cause_of(error)}). Check the address, "
            "which looks like tcp://host:8786."
        ) from error
    with client:
        yield ClusterExecutor(address, client)


class ClusterExecutor:
    """Scores batches on the workers of a Dask cluster."""

    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client

    @property
    def threads(self) -> int:
        with self._failures():
            return int(sum(self._client.nthreads().values()))

    def score(
        self, plan: Plan, model: Model | None, table: Table, drawn: Mask, size: int
    ) -> Iterator[tuple[int, Results]]:
        """Yield each batch's rows and results, in order. Dask retries a lost worker's batches."""
        from certify.models.worker.model import WorkerModel

        source = model.source if isinstance(model, WorkerModel) else None
        if model is not None and source is None:
            raise InputError(
                "A cluster can run only a model from a file, not an endpoint or one in memory. "
                "Leave out --scheduler."
            )
        shared, files = table.shared() or (None, {})
        if shared is None:
            log.warning(
                "%s cannot be read in parts, so its rows are sent to the cluster. Workers read "
                "Parquet, and plain CSV with one row on each line, by themselves.",
                table.name,
            )
        run = ClusterRun(plan, source, shared, files, versions(plan, source))
        name, waiting = f"certify-{secrets.token_hex(8)}", deque[Any]()
        # As a task, unlike as scattered data, it outlives the worker that held it. No key may be
        # `name` itself, since Dask 2024.8 replaces an argument that equals a key by its result.
        sent = self._client.submit(bytes, pickle.dumps(run), key=f"{name}-run")
        try:
            for start, rows in self._batches(plan, table, size, is_shared=shared is not None):
                used = drawn[start : start + size]
                task = (name, sent, start, len(used), np.packbits(used), rows)
                waiting.append(self._client.submit(score, *task, key=f"{name}-{start}"))
                while len(waiting) > 3 * max(1, self.threads):
                    yield self._result(waiting.popleft())
            while waiting:
                yield self._result(waiting.popleft())
        finally:
            with suppress(Exception):  # The cluster may be gone, and that has been said.
                self._client.cancel([*waiting, sent])
                self._client.run(release, name, on_error="ignore")

    def _batches(
        self, plan: Plan, table: Table, size: int, *, is_shared: bool
    ) -> Iterator[tuple[int, Rows | None]]:
        if is_shared:
            return ((start, None) for start in range(0, plan.dataset.rows, size))
        return ((int(rows.numbers[0]), rows) for rows in table.batches(plan.columns, size))

    def _result(self, future: Any) -> tuple[int, Results]:
        last_seen = time.monotonic()
        with self._failures():
            while True:
                with suppress(TimeoutError):
                    rows, results, warnings = future.result(timeout=1)
                    break
                if self.threads:
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > ALONE_SECONDS:
                    raise InputError(
                        f"{self._address}: the cluster has had no workers for {ALONE_SECONDS} s. "
                        "Start some, and try again."
                    )
        for text in warnings:
            log.warning("%s", text)
        return rows, results

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except CertifyError:
            raise
        except (Exception, CancelledError) as error:
            raise InputError(
                f"{self._address}: the cluster could not score a batch ({cause_of(error)}). Check "
                "that it runs, and that each worker has this release of certify and any plug-ins."
            ) from error
