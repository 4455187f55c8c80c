"""Sends batches to a Dask cluster. `cluster_tasks` is what runs there."""

import logging
import pickle
import secrets
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from certify.errors import CertifyError, InputError, missing_extra
from certify.evidence import cluster_tasks
from certify.evidence.cluster_tasks import Order
from certify.evidence.engine import Results
from certify.evidence.plan import Job, Plan
from certify.inputs.models import Model
from certify.inputs.tables import Rows, Table
from certify.inputs.workers.model import WorkerModel
from certify.stats.arrays import Mask
from certify.text import cause_of

CONNECT_SECONDS = 10
ALONE_SECONDS = 120
"""For so long, it waits on a cluster that has no workers."""

log = logging.getLogger("certify")


def can_send(job: Job) -> bool:
    """A timing is of this machine, and a model that was retrained here cannot leave it."""
    try:
        pickle.dumps(job)
    except (pickle.PicklingError, TypeError, AttributeError):
        return False
    return not job.score.timed


@contextmanager
def connected(address: str | None) -> Iterator["Cluster | None"]:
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
        yield Cluster(address, client)


class Cluster:
    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client

    @property
    def threads(self) -> int:
        with self._failures():
            return int(sum(self._client.nthreads().values()))

    def score(
        self, plan: Plan, model: Model | None, table: Table, drawn: Mask, size: int
    ) -> Iterator[tuple[int, Results]]:
        """Each batch's rows and results, in order. Dask gives a lost worker's batches to others."""
        recipe = model.recipe if isinstance(model, WorkerModel) else None
        if model is not None and recipe is None:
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
        order = Order(plan, recipe, shared, files, cluster_tasks.versions(plan, recipe))
        name, waiting = f"certify-{secrets.token_hex(8)}", deque[Any]()
        # As a task, unlike as scattered data, it outlives the worker that held it.
        sent = self._client.submit(bytes, pickle.dumps(order), key=name)
        try:
            for start, rows in self._batches(plan, table, size, is_shared=shared is not None):
                used = drawn[start : start + size]
                task = (name, sent, start, len(used), np.packbits(used), rows)
                waiting.append(
                    self._client.submit(cluster_tasks.score, *task, key=f"{name}-{start}")
                )
                while len(waiting) > 3 * max(1, self.threads):
                    yield self._result(waiting.popleft())
            while waiting:
                yield self._result(waiting.popleft())
        finally:
            with suppress(Exception):  # The cluster may be gone, and that has been said.
                self._client.cancel([*waiting, sent])
                self._client.run(cluster_tasks.release, name, on_error="ignore")

    def _batches(
        self, plan: Plan, table: Table, size: int, *, is_shared: bool
    ) -> Iterator[tuple[int, Rows | None]]:
        if is_shared:
            return ((start, None) for start in range(0, plan.layout.rows, size))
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
