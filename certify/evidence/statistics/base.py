"""What a statistic is, and how a spec finds one by its name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import pyarrow as pa

from certify.errors import SettingError
from certify.evidence.assumptions import Assumed
from certify.formats.report import Group, GroupValues
from certify.formats.scheme import Requirement
from certify.formats.setup import Scoring, Setup
from certify.formats.spec import Spec
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.stats.sample_size import Outlook
from certify.stats.share import Bounds
from certify.text import joined, quoted, suggestion


@dataclass(frozen=True)
class Terms:
    """The requirement that is being judged, and the run that it belongs to."""

    requirement: Requirement
    setup: Setup
    supposed: tuple[AssumptionId, ...] = ()
    """Assumptions that nobody has made, to see what they would change."""
    displaced: int = 0
    """The rows with no unit. Each could stand in place of its unit's drawn row."""

    @property
    def assumed(self) -> Assumed:
        return Assumed.of(self.setup.target, self.setup.scheme, self.supposed)

    @property
    def spec(self) -> Spec:
        return self.setup.scheme.specs[self.requirement.spec]

    @property
    def alpha(self) -> float:
        return self.setup.scheme.alpha

    @property
    def rows(self) -> int:
        return self.setup.independence.drawn

    @property
    def scoring(self) -> Scoring:
        return self.setup.scoring[self.requirement.id]

    @property
    def size(self) -> int:
        """What `rows_needed` is compared with: the sample, or else all rows in use."""
        return self.scoring.sample or self.rows


@dataclass(frozen=True)
class Measurement:
    """An estimate with its bounds. A finding has one, or one for each attribute."""

    estimate: float | None
    bounds: Bounds | None
    n: int
    groups: Sequence[Group] = ()
    lowest: GroupValues | None = None
    highest: GroupValues | None = None
    short_group: GroupValues | None = None
    obstacles: Sequence[Notice] = ()
    """What stands in the way of a pass, whatever the bounds say."""
    notes: Sequence[Notice] = ()
    remarks: Sequence[Notice] = ()
    would_help: Sequence[AssumptionId] = ()
    """The assumptions that would narrow its bounds, or remove an obstacle."""
    outlooks: Sequence[Outlook | None] = ()
    against: tuple[bool, Mapping[str, str | float | None]] | None = None
    """The rows that count against the model: whether they are counted, and their columns."""


Partial = TypeVar("Partial")


class Statistic(ABC, Generic[Partial]):
    """Partial results of batches merge, so no statistic needs all the evidence at once."""

    name: str
    better: Literal["lower", "higher"] | None = None
    """The only direction that it can be judged in, if there is one."""
    compares_groups = False
    counts_rows = True
    """False where the scores themselves are used, and may be any number."""
    averages = False
    """Whether the scores must lie in the spec's range."""
    sampled = True
    """False for a fact that does not depend on which rows were drawn."""
    row_by_row: Literal["share", "parts", "each", "ratio", "gap", "fact"] | None = None
    """How it reads as rows arrive. Any of these can be monitored, and a share can be compared."""

    @abstractmethod
    def accumulate(self, records: pa.Table, terms: Terms) -> Partial: ...

    @abstractmethod
    def merge(self, first: Partial, second: Partial) -> Partial: ...

    @abstractmethod
    def measure(self, partial: Partial, terms: Terms) -> list[Measurement]: ...


REGISTERED: dict[str, Statistic[Any]] = {}

Class = TypeVar("Class", bound=type[Statistic[Any]])


def statistic(cls: Class) -> Class:
    REGISTERED[cls.name] = cls()
    return cls


def find_statistic(name: str) -> Statistic[Any]:
    if name not in REGISTERED:
        hint = suggestion(name, REGISTERED) or f" There are {joined(REGISTERED)}."
        raise SettingError(f"There is no statistic {quoted(name)}.{hint}", "statistic")
    return REGISTERED[name]
