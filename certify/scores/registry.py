"""What a score function is, and how a spec finds one by name, here or in a plug-in.

Only the entry point with the name that a spec asks for is ever imported.
"""

import inspect
import json
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from certify.bounds.arrays import Floats, Mask
from certify.dataset.binding import Dataset
from certify.errors import InputError, SettingError
from certify.formats.setup import Plugin
from certify.notices import Notice
from certify.text import cause_of, joined, quoted, suggestion

GROUP = "certify.scores"
_MOST_USED = ("fairness", "reliability", "performance")


def offered() -> list[str]:
    return [entry.name for entry in entry_points(group=GROUP)]


def load(name: str) -> None:
    entries = list(entry_points(group=GROUP, name=name))
    providers = joined(entry.dist.name for entry in entries if entry.dist)
    if len(entries) > 1:
        raise InputError(f"{providers} each offer the score {quoted(name)}. Uninstall all but one.")
    for entry in entries:
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plug-in {providers} does not load ({cause_of(error)}). Mend or reinstall it."
            ) from error
        if getattr(loaded, "__name__", None) != name:
            raise InputError(
                f"The plug-in {providers} offers {quoted(name)} as {entry.value}. An entry point "
                f'must have its function\'s name: {name} = "MODULE:{name}".'
            )


@cache
def origin(module: str) -> Plugin | None:
    """Return the plug-in that a module belongs to, or None for certify's own scores."""
    package = module.partition(".")[0]
    if package == "certify":
        return None
    for entry in entry_points(group=GROUP):
        if entry.dist and entry.module.partition(".")[0] == package:
            return Plugin(name=entry.dist.name, version=entry.dist.version)
    return Plugin(name=module, version=None)


class Counterexamples(NamedTuple):
    """For each row of a batch, a changed copy on which the model goes wrong, if one was found."""

    changes: Sequence[str | None]
    """As `as_changes` writes them."""
    after: Floats
    """The copy's prediction; NaN where there is no copy."""
    before: Floats | None = None
    """The prediction that it is held against, if that is not the row's own."""


def as_changes(new: Mapping[str, object], old: Mapping[str, object] | None = None) -> str:
    """Return changed inputs as JSON. `old` has their first values, if not the row's own."""
    pairs = {name: [old and str(old[name]), str(value)] for name, value in new.items()}
    return json.dumps(pairs, ensure_ascii=False)


@dataclass(frozen=True)
class Scores:
    """One score for each row of a batch. The engine looks after rows without predictions or labels.

    Plug-ins may rely on `values`, `counted`, `among` and `severity`. The other fields serve the
    shipped scores, and may change in any release.
    """

    values: ArrayLike
    """For a share, 0 or 1 unless `counted` is given."""
    _: KW_ONLY
    counted: Mask | None = None
    """The rows that the statistic counts, where the values are not 0 or 1."""
    among: Mask | None = None
    """The rows that the spec asks about."""
    severity: Floats | None = None
    """Ranks the rows that count against the model, the worst highest."""
    parts: tuple[Floats, list[str]] | None = None
    """Where each row is in one part, such as a class: its index into the names."""
    each: Mapping[str, Floats] | None = None
    """Where a row can be in several, such as slices: for each, the row's score in it, or NaN."""
    unlabelled: Mask | None = None
    """The rows that lack something else which a person must supply, such as a box."""
    details: list[str | None] | None = None
    """What was found for each row, such as a counterexample. Only the evidence holds it."""
    label_decides: Collection[Literal["values", "among", "parts"]] = ("values", "among", "parts")
    """What depends on the true outcome. The rest is known for an unlabelled row too."""
    label_free: Collection[str] = ()
    """The parts in `each` that need no true outcome, although others do."""
    unsure: Mapping[str, Mask] | None = None
    """For parts in `each`, the rows that may not belong there, since a column is blank."""
    counterexamples: Mapping[str, Counterexamples] | None = None
    """By what they count against, such as a rule. A finding shows one of each."""
    compares_answers: bool = False
    """Whether it holds replies' answers against each other, so that an unreadable one matters."""


def each_of(each: Mapping[str, Floats], details: list[str | None] | None = None) -> Scores:
    """Return scores in several parts.

    A row's own is its highest, and a row in none is not asked about.
    """
    highest = np.fmax.reduce(list(each.values()))
    return Scores(highest, among=~np.isnan(highest), each=each, details=details)


@dataclass(frozen=True)
class SetAside:
    """One row in `one_in`, up to `most`. Unlike a lambda, it can be sent to a cluster."""

    most: int = 0
    one_in: int = 1

    def __call__(self, dataset: Dataset) -> int:
        return min(self.most, dataset.rows // self.one_in)


@dataclass(frozen=True)
class Prepare:
    """A step before the scoring."""

    function: Callable[..., object]
    """Gets a `PrepareContext`. Its result must pickle, and reaches the score as `prepared`."""
    rows: Callable[[Dataset], int] = SetAside()
    """About how many random rows it takes for itself. They are then not scored."""


Reviewer = Callable[..., Iterable[Notice]]
Result = TypeVar("Result")


def with_own(function: Callable[..., Result], first: object, given: Mapping[str, Any]) -> Result:
    """Call a score's function with those of the parameters that it takes."""
    taken = inspect.signature(function).parameters
    return function(first, **{name: value for name, value in given.items() if name in taken})


@dataclass(frozen=True)
class ScoreFunction:
    function: Callable[..., Scores]
    review: Reviewer | None
    prepare: Prepare | None
    random: bool
    needs_background: bool
    timed: bool = False
    explains: bool = False

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Those of the score, its review and its `prepare` step together."""
        found: dict[str, inspect.Parameter] = {}
        for function in (self.review, self.prepare and self.prepare.function, self.function):
            found |= list(inspect.signature(function).parameters.items())[1:] if function else []
        return {name: item for name, item in found.items() if name != "prepared"}

    @property
    def plugin(self) -> Plugin | None:
        return origin(self.function.__module__)

    def notes(self, dataset: Dataset, parameters: Mapping[str, Any]) -> list[Notice]:
        return list(with_own(self.review, dataset, parameters)) if self.review else []


Function = TypeVar("Function", bound=Callable[..., Scores])

REGISTERED: dict[str, ScoreFunction] = {}


def load_shipped(until: str | None = None) -> None:
    """Register the shipped scores, or only as many of their modules as it takes to find one."""
    modules = [item.name for item in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for module in dict.fromkeys([*_MOST_USED, *modules]):
        if until in REGISTERED:
            return
        import_module(f"certify.scores.{module}")


def register(
    *,
    review: Reviewer | None = None,
    prepare: Prepare | None = None,
    random: bool = False,
    explains: bool = False,
    alters: bool = False,
    timed: bool = False,
) -> Callable[[Function], Function]:
    """Register a score function under its name.

    `review` gets the dataset before any scoring. It raises `DoesNotFit`, or returns the caveats
    that belong to the finding. A score that draws random numbers must set `random`, so that a
    body checks it with a seed of its own. One that reads `Batch.attributions` sets `explains`,
    and one that reads `Batch.space` sets `alters`. Both imply `random`. One that reads the clock
    sets `timed`, without which no spec may ask a replay to skip it.
    """

    def add(function: Function) -> Function:
        name, earlier = function.__name__, REGISTERED.get(function.__name__)
        if earlier and earlier.function.__module__ != function.__module__:
            raise InputError(
                f"{function.__module__}: the score function {name} is already in "
                f"{earlier.function.__module__}. Give yours another name."
            )
        draws_rows = explains or alters
        REGISTERED[name] = ScoreFunction(
            function, review, prepare, random or draws_rows, draws_rows, timed, explains
        )
        return function

    return add


@overload
def score(function: Function, /) -> Function: ...
@overload
def score(*, random: bool = False) -> Callable[[Function], Function]: ...
def score(
    function: Function | None = None, /, *, random: bool = False
) -> Function | Callable[[Function], Function]:
    """Register a function from a `Batch` and a spec's parameters to `Scores`, under its name.

    Set `random` if it calls `Batch.uniform`.
    """
    load_shipped()  # So that a name of theirs is refused.
    add = register(random=random)
    return add if function is None else add(function)


def find_score(name: str) -> ScoreFunction:
    if name not in REGISTERED:
        load_shipped(until=name)
    if name not in REGISTERED:
        load(name)
    if name not in REGISTERED:
        hint = suggestion(name, [*REGISTERED, *offered()])
        raise SettingError(
            f"There is no score function {quoted(name)}.{hint} If it is a plug-in's, install that.",
            "score",
        )
    return REGISTERED[name]
