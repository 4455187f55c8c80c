"""What a statistic is, how a spec finds one by name, and the tallies that several share."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Ints
from certify.bounds.outlooks import Outlook
from certify.bounds.share import Bounds, Count, share_bounds
from certify.bounds.verdicts import decide
from certify.bounds.weighted import Weighted, pooled
from certify.errors import InputError, SettingError
from certify.formats.descriptions import DESCRIPTIONS, JUDGED_SHARE, Description
from certify.formats.report import Group, GroupValues
from certify.formats.scheme import Requirement
from certify.formats.setup import JudgedOutcomes, Scoring, Setup
from certify.formats.spec import Spec
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.statistics.codes import distinct_rows
from certify.statistics.sampling import design
from certify.statistics.strata import WeightRanges, drawn_shares, merged_ranges, stratum_shares
from certify.statistics.streams import MonitoredStream
from certify.tables.spelling import natural
from certify.text import joined, quoted, suggestion


@dataclass(frozen=True)
class FindingContext:
    """The requirement that is being judged, and the run that it belongs to."""

    requirement: Requirement
    setup: Setup
    supposed: tuple[AssumptionId, ...] = ()
    """Assumptions that nobody has made, to see what they would change."""
    displaced: int = 0
    """The rows with no unit. Each could turn the best unit into the worst."""
    bounded: bool = True
    """False to get only estimates from rows with weights or units, whose bounds are slow."""
    needs_figure: bool = True
    """If false, a comparison of groups may give only its groups and its notes."""
    needs_group_bounds: bool = True
    """If false, it may leave out each group's own bounds, on which no verdict rests."""

    @property
    def assumed(self) -> Assumed:
        """Reviewers see the model's answer, so an outcome that they leave open is no random gap."""
        assumed = Assumed.of(self.setup.target, self.setup.scheme, self.supposed)
        return assumed.without("labels-missing-at-random") if self.judged else assumed

    @property
    def judged(self) -> JudgedOutcomes | None:
        """The drawn rows, if people gave their true outcomes."""
        scoring = self.setup.scoring.get(self.requirement.id)
        return scoring.outcomes if scoring else None

    @property
    def spec(self) -> Spec:
        return self.setup.scheme.specs[self.requirement.spec]

    @property
    def alpha(self) -> float:
        return self.setup.scheme.alpha * self.alpha_share

    @property
    def alpha_share(self) -> float:
        """The part of the scheme's α that is left to it: an audit's looks divide it among them."""
        return self.judged.look.share if self.judged else 1.0

    @property
    def description(self) -> Description:
        """That of the spec's statistic, unless an audit supplies the evidence."""
        return JUDGED_SHARE if self.scoring.judged_at_rate else self.spec.described()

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
    effective_n: float | None = None
    """The effective sample size, if the rows have weights or units."""
    units: int | None = None
    """Then also the independent observations behind the estimate."""

    def of_cells(self, cells: Iterable[Weighted | None]) -> "Measurement":
        """Return it with the sizes of the cells behind its estimate, unless the sample is plain."""
        if (rows := pooled(cells)) is None:
            return self
        return replace(self, effective_n=rows.effective, units=len(rows.observations.units))


Partial = TypeVar("Partial")


class Statistic(ABC, Generic[Partial]):
    """Turns a requirement's evidence into an estimate with bounds.

    Partial results of batches merge, so no statistic needs all the evidence at once. Subclass this
    and register the class with `@statistic`. The description of one that ships belongs in
    `certify.formats.descriptions`, where `verify` finds it without importing this package.
    """

    description: Description
    """Its name, unit, sentence and method, and what may be published of its cells."""
    stream: MonitoredStream | None = None
    """How it reads rows as they arrive. Without one, it cannot be monitored."""
    better: Literal["lower", "higher"] | None = None
    """The only direction that it can be judged in, if there is one."""
    counts_rows = True
    """False where the scores themselves are used, and may be any number."""
    averages = False
    """Whether the scores must lie in the spec's range."""
    takes_codes = False
    """Whether statuses, groups and classes may come as dictionary arrays, which is faster."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def compares_groups(self) -> bool:
        return self.description.compares_groups

    @property
    def sampled(self) -> bool:
        return self.description.sampled

    @property
    def is_per_row(self) -> bool:
        """Whether each row is a success or a failure, so that models can be compared on it."""
        return self.stream is not None and self.stream.is_per_row

    @abstractmethod
    def accumulate(self, records: pa.Table, context: FindingContext) -> Partial:
        """Return the partial result of one batch of evidence."""

    @abstractmethod
    def merge(self, first: Partial, second: Partial) -> Partial:
        """Return the partial result of two runs of rows together."""

    @abstractmethod
    def measure(self, partial: Partial, context: FindingContext) -> list[Measurement]:
        """Return the measurements, of which the worst decides.

        Their bounds must count each row in doubt in the worst way.
        """


REGISTERED: dict[str, Statistic[Any]] = {}

Class = TypeVar("Class", bound=type[Statistic[Any]])


def statistic(cls: Class) -> Class:
    """Register a statistic under the name in its description."""
    name = cls.description.name
    if name in REGISTERED or DESCRIPTIONS.setdefault(name, cls.description) != cls.description:
        raise InputError(
            f"{cls.__module__}: there is a statistic {quoted(name)} already. Give yours another "
            "name."
        )
    REGISTERED[name] = cls()
    return cls


def find_statistic(name: str) -> Statistic[Any]:
    """Return the registered statistic that a spec names."""
    if name not in REGISTERED:
        hint = suggestion(name, REGISTERED) or f" There are {joined(REGISTERED)}."
        raise SettingError(f"There is no statistic {quoted(name)}.{hint}", "statistic")
    return REGISTERED[name]


Columns = tuple[str, ...]
Values = tuple[str | None, ...]
Key = tuple[Columns, Values, str, bool | None]


class Tally(Counter[Key]):
    """Rows by the grouping, their values in it, their status and whether they would be counted."""

    weighted: dict[tuple[Columns, Values], Weighted]
    """Each cell's rows one by one, if they have weights or units."""
    weights: dict[Columns, WeightRanges]
    """For each grouping, the range of the weights in each protected group."""
    chances: dict[Columns, WeightRanges]
    """The same for the rows' chances to be drawn by an audit."""


@dataclass
class Cell:
    """The rows of one group that are in use."""

    events: int = 0
    scored: int = 0
    failed: int = 0
    rows: int = 0
    stray_events: int = 0
    """Rows that could be further events here: unlabelled ones, and those of an unknown group."""
    stray_misses: int = 0
    """Rows that could be further rows here, and no events."""
    displaced: int = 0
    weighted: Weighted | None = None
    is_lighter: bool = False
    """Whether its group's one weight is taken as the largest possible there, below the table's."""

    @property
    def count(self) -> Count:
        strays = self.stray_events, self.stray_misses
        return Count(self.events, self.scored, self.failed, *strays, self.displaced, self.weighted)

    def with_strays(self, others: Iterable["Cell"]) -> "Cell":
        """Return this cell, given that any of the others' rows may belong to it."""
        cell = replace(self)
        for other in others:
            cell.stray_events += other.events + other.failed + other.stray_events
            cell.stray_misses += other.scored - other.events + other.failed + other.stray_misses
            cell.is_lighter |= other.is_lighter
            if other.weighted:
                cell.weighted = pooled([cell.weighted, other.weighted.as_strays()])
        return cell

    def describe(self, values: GroupValues, alpha: float | None, excluded: bool = False) -> Group:
        """Return the cell as a report lists it, with its rate and, given an α, its bounds."""
        lower, upper = (None, None) if alpha is None else share_bounds(self.count, alpha)
        return Group(
            group=values,
            rows=self.rows,
            n=self.scored,
            units=self.weighted.units if self.weighted else None,
            count=self.events,
            rate=self.count.rate,
            lower=lower,
            upper=upper,
            failed=self.failed,
            excluded=excluded,
        )


class Tallying(Statistic[Tally]):
    takes_codes = True

    @abstractmethod
    def groupings(self, context: FindingContext) -> list[Columns]:
        """Return the sets of evidence columns by which rows are counted."""

    def accumulate(self, records: pa.Table, context: FindingContext) -> Tally:
        tally, flags = Tally(), evidence.would_count(records)
        for columns in self.groupings(context):
            keys = [*(records[name] for name in columns), records["status"], flags]
            for (*values, status, counted), rows in distinct_rows(keys):
                tally[columns, tuple(values), status, counted] += rows
        tally.weighted = dict(_weighted_cells(records, self.groupings(context), context))
        tally.weights, tally.chances = (
            {columns: _ranges(records, columns, name) for columns in self.groupings(context)}
            for name in (evidence.WEIGHT, evidence.CHANCE)
        )
        return tally

    def merge(self, first: Tally, second: Tally) -> Tally:
        both = Tally(first + second)
        both.weighted = dict(first.weighted)
        for key, rows in second.weighted.items():
            both.weighted[key] = both.weighted[key] + rows if key in both.weighted else rows
        both.weights, both.chances = (
            {columns: merged_ranges(own, others[columns]) for columns, own in ranges.items()}
            for ranges, others in ((first.weights, second.weights), (first.chances, second.chances))
        )
        return both


def _group_columns(columns: Columns) -> list[str]:
    return [name for name in columns if name.startswith(evidence.group_column(""))]


def _ranges(records: pa.Table, columns: Columns, of: str) -> WeightRanges:
    """Rows that the spec does not ask about count too, since they show how the sample was drawn."""
    names = _group_columns(columns)
    if of not in records.column_names or not (names or of == evidence.CHANCE):
        return {}
    used = records.select([*names, of]).filter(~evidence.has_status(records, evidence.EXCLUDED))
    found = used.group_by(names).aggregate([(of, "min"), (of, "max")]).to_pylist() if used else []
    return {
        tuple(row[name] for name in names): (row[f"{of}_min"], row[f"{of}_max"]) for row in found
    }


def _weighted_cells(
    records: pa.Table, groupings: list[Columns], context: FindingContext
) -> Iterator[tuple[tuple[Columns, Values], Weighted]]:
    if (sampled := design(records, context)) is None:
        return
    flags = evidence.would_count(records).cast(pa.float64()).to_numpy()
    is_scored = evidence.has_status(records, evidence.SCORED)
    is_unlabelled = evidence.has_status(records, evidence.UNLABELLED)
    scores = np.where(is_scored, flags == 1, np.nan)
    least, most = (np.where(is_unlabelled & (flags == 1 - end), np.nan, end) for end in (0, 1))
    places = np.flatnonzero(is_scored | evidence.unknown(records))
    for columns in groupings:
        for values, own in places_of(records.select(columns).take(places), len(places)):
            at = places[own]
            yield (columns, values), sampled.cell(at, scores[at], least[at], most[at])


def places_of(keys: pa.Table, rows: int) -> Iterator[tuple[Values, Ints]]:
    """Yield each combination of values with the places of its rows."""
    if not (names := keys.column_names):
        yield (), np.arange(rows)
        return
    placed = keys.append_column("at", [np.arange(rows)])
    found = placed.group_by(names, use_threads=False).aggregate([("at", "list")])
    for values, own in zip(found.select(names).to_pylist(), found["at_list"], strict=True):
        yield tuple(values.values()), own.values.to_numpy()


def cells(tally: Tally, columns: Columns, context: FindingContext) -> dict[Values, Cell]:
    """Return the cells of one grouping, in natural order with the unknown values last."""
    found: dict[Values, Cell] = defaultdict(lambda: Cell(displaced=context.displaced))
    for (grouping, values, status, counted), rows in tally.items():
        if grouping == columns and status != "excluded":
            cell = found[values]
            cell.rows += rows
            cell.events += rows * (status == "scored" and bool(counted))
            cell.scored += rows * (status == "scored")
            cell.failed += rows * (status == "failed")
            cell.stray_events += rows * (status == "unlabelled" and counted is not False)
            cell.stray_misses += rows * (status == "unlabelled" and counted is not True)
    # A row with no unit could belong to any group, with any weight.
    strata = {} if context.displaced else stratum_shares(tally.weights.get(columns, {}))
    drawn: dict[Values, float] = {}
    if context.judged and not context.displaced:
        drawn = drawn_shares(tally.chances[columns], context.judged.look.floor)
    for values, cell in found.items():
        if own := tally.weighted.get((columns, values)):
            group = values[: len(_group_columns(columns))]
            heaviest = own.heaviest * strata.get(group, 1.0) * drawn.get(group, 1.0)
            cell.is_lighter = strata.get(group, 1.0) < 1
            cell.weighted = replace(own, heaviest=heaviest, displaced=context.displaced)
    return {values: found[values] for values in in_natural_order(found)}


def in_natural_order(keys: Iterable[Values]) -> list[Values]:
    """Sort the values of cells, with the unknown ones last."""
    return sorted(keys, key=lambda values: [(v is None, natural(v or "")) for v in values])


def marked(group: Group, bounds: Bounds, context: FindingContext) -> Group:
    """Return a group with whether it is shown to miss the limit, by bounds that share α."""
    if (limit := context.requirement.limit) is None:
        return group
    is_found = context.spec.strict and bool(group.count)
    return group.model_copy(update={"misses": is_found or decide(*bounds, limit) == "fail"})


def least_known(groups: Sequence[Group]) -> GroupValues:
    """Return the group whose bounds lie furthest apart."""
    return max(groups, key=lambda group: (group.upper or 0) - (group.lower or 0)).group
