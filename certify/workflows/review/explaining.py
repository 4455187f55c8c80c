"""Explains the cases that the audit did not, with the model that it was made from."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from certify.errors import DoesNotFit, InputError
from certify.formats.audit import ORIGIN, Audit, Deciding, Origin, Pick
from certify.formats.documents import Document
from certify.formats.media import Exhibit
from certify.inputs.tables import Rows
from certify.stats.arrays import Ints
from certify.workflows.audit.picks import explained_picks
from certify.workflows.audit.pool import Pool
from certify.workflows.locating import locate

_MOST_WAITING = 200

log = logging.getLogger("certify")


class Explained(NamedTuple):
    pick: Pick
    exhibit: Exhibit | None


def open_pool(folder: Path, audit: Audit, target: Path | None, trust_model_code: bool) -> Pool:
    """Raises unless the model and the data are those that were audited."""
    if target is None:
        places = [folder / at for at in Document.from_json(folder / ORIGIN).parse(Origin).target]
        target = next((place for place in places if place.is_file()), None)
    if target is None:
        raise InputError("The audit's target is no longer where it was. Give it with --target.")
    located = locate(target)
    with located.document.locating():
        pool = Pool(located, audit.seed, trust_model_code)
    facts = pool.opened.model_facts
    if (
        (facts and facts.identity) != (audit.model and audit.model.identity)
        or pool.opened.data_facts.sha256 != audit.data.sha256
        or Deciding.of(located.target) != audit.deciding
    ):
        raise InputError(
            f"{target}: its model, data or decision threshold is not the one that was audited. "
            "Give the right one with --target."
        )
    return pool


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
