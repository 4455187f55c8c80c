"""What the two ways of comparing models have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field

from certify.stats.arrays import Floats, Ints

Pull = Callable[[int, int, int], Floats]
"""Scores an arm on the shuffled rows from `start` up to `stop`: 1 for a success and 0 for a
failure, or NaN for a row that the spec asks no arm about."""
Pick = Callable[[int, Ints], Floats]
"""The same, for the shuffled rows at these places, which ascend."""


@dataclass
class Race:
    """How a comparison went."""

    draws: Ints
    successes: Ints
    winner: int | None = None
    rows: int = 0
    """How many rows were gone through."""
    history: list[tuple[int, list[int], float]] = field(default_factory=list)
    """Now and then: the rows so far, each arm's draws, and the figure that decides when to stop."""

    def note(self, figure: float) -> None:
        self.history.append((self.rows, self.draws.tolist(), float(figure)))
