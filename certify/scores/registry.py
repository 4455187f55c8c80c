"""What a score function is, and how a spec finds one by its name."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from certify.errors import SettingError
from certify.inputs.layout import Layout
from certify.scores.batch import Batch
from certify.stats.arrays import Floats, Mask
from certify.text import joined, quoted, suggestion


@dataclass(frozen=True)
class Scores:
    """One score for each row of a batch. The engine looks after rows without answers or labels."""

    values: ArrayLike
    """0 or 1, unless `counted` is given."""
    counted: Mask | None = None
    """The rows that the statistic counts, where the values are not 0 or 1."""
    among: Mask | None = None
    """The rows that the spec asks about. This must not depend on the model's answers."""
    parts: tuple[Floats, list[str]] | None = None
    """For a statistic over parts, such as classes: each row's index into the names."""
    severity: Floats | None = None
    """Ranks the rows that count against the model, the worst highest."""


@dataclass(frozen=True)
class Prepare:
    """A step before the scoring, on randomly drawn rows that are then not scored."""

    function: Callable[[Iterable[Batch]], object]
    """Its result reaches the score function as `prepared`. It must be plain data."""
    rows: Callable[[Layout], int]
    """About how many rows it takes for this target; 0 skips it."""


Reviewer = Callable[..., Iterable[str]]


@dataclass(frozen=True)
class ScoreFunction:
    function: Callable[..., Scores]
    review: Reviewer | None
    prepare: Prepare | None
    random: bool
    explains: bool = False

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        found = inspect.signature(self.function).parameters
        return {name: found[name] for name in list(found)[1:] if name != "prepared"}

    def notes(self, layout: Layout, parameters: Mapping[str, Any]) -> list[str]:
        return list(self.review(layout, **parameters)) if self.review else []


Function = TypeVar("Function", bound=Callable[..., Scores])

REGISTERED: dict[str, ScoreFunction] = {}


def score(
    *,
    review: Reviewer | None = None,
    prepare: Prepare | None = None,
    random: bool = False,
    explains: bool = False,
) -> Callable[[Function], Function]:
    """Register a score function under its name.

    `review` gets the layout and the same parameters before any scoring. It raises `DoesNotFit`,
    or returns the caveats that belong to the finding. A score that draws random numbers must
    set `random`, so that a body checks it with a seed of its own. One that reads
    `Batch.attributions` must set `explains`, which implies `random`.
    """

    def register(function: Function) -> Function:
        if function.__name__ in REGISTERED:
            raise ValueError(f"A score function named {function.__name__} is already registered.")
        REGISTERED[function.__name__] = ScoreFunction(
            function, review, prepare, random or explains, explains
        )
        return function

    return register


def find_score(name: str) -> ScoreFunction:
    if name not in REGISTERED:
        hint = suggestion(name, REGISTERED) or f" There are {joined(REGISTERED, 50)}."
        raise SettingError(f"There is no score function {quoted(name)}.{hint}", "score")
    return REGISTERED[name]
