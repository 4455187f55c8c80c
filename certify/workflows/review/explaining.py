"""Explains the cases that the audit did not, with the model that it was made from."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.formats.audit import Pick
from certify.formats.media import Exhibit
from certify.inputs.tables import Rows
from certify.stats.arrays import Ints
from certify.workflows.audit.picks import explained_picks
from certify.workflows.audit.pool import Pool

_MOST_WAITING = 200

log = logging.getLogger("certify")


class Explained(NamedTuple):
    pick: Pick
    exhibit: Exhibit | None


class Explainer:
    """One thread alone calls the model. What was asked for last is explained first."""

    def __init__(self, pool: Pool, rows: Ints) -> None:
        self._pool, self._rows = pool, pool.table.pick(rows)
        self._thread, self._lock = ThreadPoolExecutor(1, "explainer"), Lock()
        self._results: dict[int, Future[Explained | None]] = {}
        self._waiting: list[int] = []
        self.problem: str | None = None
        """Why the model can no longer be asked."""

    def ask(self, row: int) -> "Future[Explained | None]":
        with self._lock:
            if row in self._waiting:
                self._waiting.remove(row)
            elif row in self._results:
                return self._results[row]
            self._waiting.append(row)
            result = self._results.setdefault(row, Future())
            if len(self._waiting) > _MOST_WAITING:
                self._results.pop(self._waiting.pop(0)).set_result(None)
        self._thread.submit(self._explain_latest)
        return result

    def known(self) -> list[int]:
        with self._lock:
            return [row for row, item in self._results.items() if item.done()]

    def peek(self, row: int) -> "Future[Explained | None] | None":
        return self._results.get(row)

    def _explain_latest(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            row = self._waiting.pop()
            result = self._results[row]
        found = None
        try:
            found = None if self.problem else self._explain(row)
        except DoesNotFit:
            pass
        except Exception as error:  # The review goes on without the model.
            self.problem = f"No more cases can be explained. {error}"
            log.warning("%s", self.problem)
        result.set_result(found)

    def _explain(self, row: int) -> Explained:
        at = np.searchsorted(self._rows.numbers, [row])
        rows = Rows(self._rows.numbers[at], self._rows.cells.take(at))
        (pick,), _ = explained_picks(self._pool, rows, {})
        return Explained(pick, self._pool.lens.exhibits(rows).get(row))

    def close(self) -> None:
        self.problem = self.problem or "The review has ended."
        self._thread.shutdown()
