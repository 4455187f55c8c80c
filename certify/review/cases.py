"""An audit's stored cases in memory: their search, their groups and their explanations."""

import logging
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.auditor.case_traits import prediction_groups
from certify.auditor.cases import StoredCases
from certify.auditor.learning.tables import TableEmbedding
from certify.auditor.learning.traits import text_vectors
from certify.auditor.picking import explained_picks
from certify.auditor.pool import Pool
from certify.auditor.reply_sheet import conversation_text
from certify.bounds.arrays import Floats, Ints, Mask
from certify.errors import DoesNotFit, InputError
from certify.formats.audit import Audit, Exchange, Pick
from certify.formats.target_settings import Exhibit
from certify.tables.base import Rows
from certify.text import folded, quoted

log = logging.getLogger("certify")

_MAX_COMPARED = 100
_MAX_WAITING = 200

_LETTER = r"[^\W_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"
"""A letter or digit, except of scripts such as Thai and Chinese, where no space ends a word."""


class CaseIndex:
    """An audit's cases, each known by its place. The picks come first, in their order."""

    def __init__(
        self, audit: Audit, cases: StoredCases, exchanges: Mapping[int, Exchange] | None = None
    ) -> None:
        self.audit, self.cases, self.exchanges = audit, cases, exchanges or {}
        self.rows = cases.rows
        self.places = dict(zip(cases.rows.tolist(), range(len(cases.rows)), strict=True))
        self.risk = cases.starting_risk
        self.groups, self.group_of = self._grouped()
        self._cells = pd.concat([cases.identifiers, cases.values], axis=1)
        self._texts = audit.media_columns if audit.medium == "text" else []
        if exchanges:
            own, self._texts = [exchanges[row] for row in self.places], ["prompt", "reply"]
            said = [(conversation_text(item), item.reply) for item in own]
            self._cells = pd.DataFrame(said, columns=self._texts)

    def __len__(self) -> int:
        return len(self.rows)

    def _grouped(self) -> tuple[list[str], Ints]:
        if self.audit.question:
            return [], np.zeros(len(self), dtype=np.int64)
        return prediction_groups(self.cases, self.audit.classes, self.audit.task == "regression")

    def pick(self, place: int) -> Pick:
        return self.audit.picks[place] if place < len(self.audit.picks) else self.cases.pick(place)

    def cells(self, place: int) -> dict[str, str]:
        return {str(name): _text(column.iloc[place]) for name, column in self._cells.items()}

    @property
    def columns(self) -> list[str]:
        return list(map(str, self._cells.columns))

    def containing(self, keyword: str, column: str | None = None) -> Mask:
        """Return the cases that have each whole word, in this column or in any, in any letter case.

        What is a whole value of a column finds just that value there: `White` is not `Non-White`.
        """
        if column is not None and column not in self.columns:
            raise InputError(f"There is no column {quoted(column)} to search.")
        names, sought = self.columns if column is None else [column], folded(keyword)
        is_value = any(sought in self._values.get(name, ()) for name in names)
        found = np.ones(len(self), dtype=bool)
        for word in [sought] if sought and is_value else sought.split():
            here, has_word = np.zeros(len(self), dtype=bool), _word_test(word)
            for name in names:
                codes, texts = self._distinct[name]
                test = word.__eq__ if word in self._values.get(name, ()) else has_word
                here |= np.array(list(map(test, texts)), dtype=bool)[codes]
            found &= here
        return found

    @cached_property
    def _distinct(self) -> dict[str, tuple[Ints, list[str]]]:
        columns = {str(name): pd.factorize(column) for name, column in self._cells.items()}
        return {
            name: (codes, [*(folded(_text(value)) for value in values), ""])
            for name, (codes, values) in columns.items()
        }

    @cached_property
    def _values(self) -> dict[str, set[str]]:
        """The values of each column of categories or numbers."""
        names = set(map(str, self.cases.values.columns)) - set(self._texts)
        return {name: set(texts) for name, (_, texts) in self._distinct.items() if name in names}

    def nearest_first(self, place: int) -> Ints:
        """Return all places by their distance from this one.

        Texts go by two cosines together: that of their words, and that of their embeddings.
        """
        if self._texts:
            words, embeddings = self._words, self._directions
            distances = -(words @ words[[place]].T).toarray()[:, 0] - embeddings @ embeddings[place]
        else:
            distances = ((self._vectors - self._vectors[place]) ** 2).sum(axis=1)
        distances[place] = -np.inf
        return np.argsort(distances, kind="stable")

    @cached_property
    def _words(self) -> Any:
        columns = (self._cells[name].fillna("") for name in self._texts)
        return text_vectors([" ".join(texts) for texts in zip(*columns, strict=True)])[0]

    @cached_property
    def _directions(self) -> Floats:
        looks = self.cases.looks
        return np.asarray(looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1))

    @cached_property
    def _vectors(self) -> Floats:
        if self.audit.medium == "image" or self.cases.values.columns.empty:
            return self.cases.looks
        frame = self.cases.values.iloc[:, :_MAX_COMPARED]
        columns = TableEmbedding.fit(frame).columns
        return np.hstack([item.embed(frame[item.name])[0].astype(np.float32) for item in columns])


def _word_test(word: str) -> Callable[[str], bool]:
    """Return a test for a whole word or number. A `*` at either end lets it go on there."""
    core = word.strip("*") or word
    pattern = re.escape(core)
    if re.match(_LETTER, word[0]):
        pattern = rf"(?<!{_LETTER})(?!(?<=\d[.,])\d){pattern}"
    if re.match(_LETTER, word[-1]):
        pattern = rf"{pattern}(?!{_LETTER})(?!(?<=\d)[.,]\d)"
    search = re.compile(pattern).search
    return lambda text: core in text and search(text) is not None


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value)


class Explained(NamedTuple):
    pick: Pick
    exhibit: Exhibit | None


class Explainer:
    """Explains cases on the one thread that calls the model. The latest request comes first."""

    def __init__(self, pool: Pool, rows: Ints) -> None:
        self._pool, self._rows = pool, pool.table.pick(rows)
        self._thread, self._lock = ThreadPoolExecutor(1, "explainer"), Lock()
        self._results: dict[int, Future[Explained | None]] = {}
        self._waiting: list[int] = []
        self.problem: str | None = None
        """Why the model can no longer be asked."""

    def ask(self, row: int) -> "Future[Explained | None]":
        """Request a row's explanation, or move an earlier request to the front."""
        with self._lock:
            if row in self._waiting:
                self._waiting.remove(row)
            elif row in self._results:
                return self._results[row]
            self._waiting.append(row)
            result = self._results.setdefault(row, Future())
            if len(self._waiting) > _MAX_WAITING:
                self._results.pop(self._waiting.pop(0)).set_result(None)
        self._thread.submit(self._explain_latest)
        return result

    def known(self) -> list[int]:
        """Return the rows whose requests are done."""
        with self._lock:
            return [row for row, item in self._results.items() if item.done()]

    def peek(self, row: int) -> "Future[Explained | None] | None":
        """Return a row's request if there is one, without making one."""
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
        return Explained(pick, self._pool.explainer.exhibits(rows).get(row))

    def close(self) -> None:
        self.problem = self.problem or "The review has ended."
        self._thread.shutdown()
