"""One pass over a pool in bounded memory, which every strategy shares, and its stored form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from certify.auditor.learning.cases import Cases, Judged
from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.errors import InputError

Arrays = dict[str, NDArray[Any]]
Saved = tuple[dict[str, Any], Arrays]

Batch = tuple[Ints, Cases]
FORMAT = 1
BLOCK = 4096
RISK_FLOOR = 0.001
"""No finite sample shows that a case is surely right, or surely wrong."""


def array(
    arrays: Mapping[str, NDArray[Any]], name: str, *shape: int | None, kind: str = "f"
) -> NDArray[Any]:
    """Return the finite array of this name and shape, in which `None` stands for any length."""
    values = arrays.get(name)
    if (
        not isinstance(values, np.ndarray)
        or values.dtype.kind != kind
        or values.ndim != len(shape)
        or any(want not in (None, got) for want, got in zip(shape, values.shape, strict=True))
        or not np.isfinite(values).all()
    ):
        raise ValueError(f'The array "{name}" is missing or malformed.')
    return values


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays with a prefix before each name."""
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def within(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return the arrays that have this prefix, without it."""
    start = f"{prefix}."
    return {name[len(start) :]: v for name, v in arrays.items() if name.startswith(start)}


class Picker(ABC):
    """A strategy, ready to run. It is given cases only, so it cannot read a label."""

    strategy: ClassVar[str]
    settings: Settings

    @classmethod
    @abstractmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        """Learn from cases that are all judged on at least one level."""

    @classmethod
    @abstractmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        """Rebuild the strategy from its `arrays`, and raise ValueError if they are malformed."""

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def scores(self, cases: Cases, device: str) -> Floats:
        """Return a score for each case. Higher ones are picked sooner."""

    def probabilities(self, cases: Cases, device: str) -> Floats:
        return self.scores(cases, device)

    def risk(self, cases: Cases, *, device: str = "cpu") -> Floats:
        """Return each case's probability of being an error on a level that was trained on."""
        parts = [
            self.probabilities(cases.take(slice(start, start + BLOCK)), device)
            for start in range(0, len(cases), BLOCK)
        ]
        return np.concatenate([np.empty(0), *parts]).clip(RISK_FLOOR, 1 - RISK_FLOOR)

    def pick(
        self, batches: Iterable[Batch], budget: int, *, seed: int, device: str = "cpu"
    ) -> Ints:
        """Return row numbers in the order chosen: `budget` of them, or all of a smaller pool."""
        if budget < 1:
            raise InputError(f"The budget is {budget}, but must be at least 1.")
        return self._pick(_blocks(batches), budget, seed, device)

    def _pick(self, blocks: Iterable[Batch], budget: int, seed: int, device: str) -> Ints:
        best = shortlist(blocks, lambda cases: self.scores(cases, device), budget, seed)
        return np.empty(0, np.int64) if best is None else best[0]

    def save(self) -> Saved:
        header = {"format": FORMAT, "strategy": self.strategy, "settings": asdict(self.settings)}
        return header, self.arrays()


def shortlist(
    blocks: Iterable[Batch], score: Callable[[Cases], Floats], size: int, seed: int
) -> Batch | None:
    """Return the best rows, best first, with ties broken at random. An empty pool gives None."""
    best: Batch | None = None
    scores = np.empty(0)
    for block in blocks:
        scores = np.concatenate([scores, score(block[1])])
        rows, cases = block if best is None else _join([best, block])
        order = np.lexsort((uniform(seed, "auditor/ties", rows), -scores))
        first_of_each_row = np.sort(np.unique(rows[order], return_index=True)[1])
        kept = order[first_of_each_row[:size]]
        best, scores = (rows[kept], cases.take(kept)), scores[kept]
    return best


def _join(batches: list[Batch]) -> Batch:
    rows, cases = zip(*batches, strict=True)
    return np.concatenate(rows), Cases.join(cases)


def _blocks(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Cut the pool anew at fixed places, because rounding can vary with the size of a matrix."""
    waiting: list[Batch] = []
    room = BLOCK
    for rows, cases in batches:
        if len(rows) != len(cases):
            raise ValueError("There must be one row number for each case.")
        start = 0
        while start < len(rows):
            part = slice(start, min(start + room, len(rows)))
            waiting.append((np.asarray(rows[part], dtype=np.int64), cases.take(part)))
            room, start = room - (part.stop - start), part.stop
            if not room:
                yield _join(waiting)
                waiting, room = [], BLOCK
    if waiting:
        yield _join(waiting)
