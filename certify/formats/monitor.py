"""What `monitor` keeps between calls: `monitor.json`. Rows are counted from 0 over all batches."""

from typing import Literal, Self

from pydantic import AwareDatetime, Field

from certify.formats.assumptions import Assumption
from certify.formats.base import Digest, Format, Id
from certify.formats.drift import Drift, DriftTests
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import ServedModel
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.notices import Notice

MONITOR = "monitor.json"
TIMELINE = "timeline.html"

_NOT_ABOUT_USE = ("membership_advantage", "exposed_member", "missing_documents", "unmet_item")
"""The scores that are about the training rows, or about documents."""


def is_about_use(spec: Spec) -> bool:
    """Return whether production rows can bear on a spec at all."""
    return spec.score not in _NOT_ABOUT_USE


class CountedUnits(Format):
    """The units that a test has bet on since it last started anew."""

    hashes: str = ""
    """Four bytes for each, in Base64."""
    skipped: int = Field(default=0, ge=0)
    """How often one of them has returned."""


class Capital(Format):
    """The memory of one sequential test."""

    rows: int = Field(default=0, ge=0)
    """The rows that it has used."""
    held: dict[str, list[float]] = Field(default_factory=dict)
    """For each of its streams, what each bet holds."""
    group_rows: dict[str, int] = Field(default_factory=dict)
    """The rows so far of each group or class."""
    unused: dict[str, tuple[bool, list[float]]] = Field(default_factory=dict)
    """For two groups, the rows that wait for a partner, and whether they are the first's."""
    label_free: list[str] = Field(default_factory=list)
    """The parts that need no true outcome, so that late labels add nothing to them."""
    heaviest: dict[str, float] = Field(default_factory=dict)
    """With weights, the largest so far in each stream."""
    units: dict[str, CountedUnits] = Field(default_factory=dict)
    """With units, those of each stream, or of all pairs of groups together."""
    kept: dict[str, dict[str, float]] = Field(default_factory=dict)
    """For each segment, what steers the next bets, such as the true values' running mean."""
    rates: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """With many groups, each one's counted rows and all its rows. Older rows count less."""
    chosen: dict[str, list[str]] = Field(default_factory=dict)
    """Then also the groups that are paired for the present, for each set of attributes."""
    rows_to_choice: int = Field(default=0, ge=0)
    """The rows until they are chosen anew."""


class Counts(Format):
    """The rows of one group, class or part in one batch.

    With weights or units, a row counts by its part in the effective sample size.
    """

    size: int = 0
    """How many rows, or else units, are known, whatever their weights."""
    scored: float = 0
    """The rows that are known."""
    counted: float = 0
    """Those of them that the spec counts, or the sum of their scores on a scale from 0 to 1."""
    failed: float = 0
    """Further rows, without a prediction."""
    may_count: float = 0
    """Rows without a true outcome that could be counted here."""
    may_not_count: float = 0
    """Those that could belong here, and not be counted."""
    ungrouped: float = 0
    """Rows of which a blank cell leaves open whether they belong to this part."""

    def __add__(self, other: Self) -> Self:
        return self.model_copy(update={name: rows + getattr(other, name) for name, rows in self})

    def times(self, factor: float) -> Self:
        """Return the counts with each row counting so much more."""
        scaled = {name: rows * factor for name, rows in self if name != "size"}
        return self.model_copy(update=scaled)


class Spells(Format):
    """How far the rows of one batch may depend on each other."""

    factor: float = Field(default=1, ge=1)
    """How many times the variance of independent rows is allowed for."""
    blocks: int | None = Field(default=None, ge=1)
    """The independent blocks that they make up, where they are few and plainly a series."""
    is_series: bool = False
    """Whether the batch is plainly a series, or its scores run in order."""


class Recent(Format):
    """What a recent batch leaves in doubt about one requirement."""

    start: int
    """The batch's first row."""
    rows: int
    """How many it has."""
    cells: dict[str, Counts]
    """By the evidence's columns and their values, as JSON."""
    finer: dict[str, dict[str, Counts]]
    """For each attribute, the known rows of the groups that the target's bands or `read` merge."""
    unanswered: int
    """Its rows without a prediction."""
    unlabelled: int
    """Those without a true outcome, unless it has none at all."""
    no_unit: int
    """Those without a unit."""
    with_unitless: dict[str, Counts] = Field(default_factory=dict)
    """If there are any, the `cells` with each of those as a unit of its own."""
    heaviest: float = 1
    """The most that one row or unit counts in `cells`."""
    is_weighted: bool = False
    """Whether its weights differ."""
    has_returning: bool = False
    """Whether some of its units were in an earlier batch."""
    spells: Spells = Spells()
    """What the order of its rows shows."""
    constant: bool
    """Whether it is large, and all its rows got the same prediction."""
    notices: list[Notice]
    """What was noticed about it that can bear on a verdict."""


class Reading(Format):
    """One requirement in one batch, for one model."""

    n: int
    """The rows that could be used."""
    estimate: float | None
    """The figure on this batch alone. It has no bounds, and decides nothing."""
    evidence: float
    """The test's highest capital in the batch, as a share of what raises an alarm."""
    has_small_cell: bool = False
    """Whether a group, class or part has under ten rows. The timeline then withholds `estimate`."""
    without_small_cells: float | None = None
    """The figure that it shows instead."""


class Alarm(Format):
    """A requirement no longer holds."""

    requirement: Id
    """Its id."""
    row: int
    """The row at which the evidence became sufficient."""
    batch: str
    """That row's file."""
    detail: str = ""
    """The groups or the class that the evidence is strongest for."""
    raised_at: AwareDatetime | None = None
    """When it was raised."""
    reading: Reading | None = None
    """The figure of that batch."""


class Watched(Format):
    """The deployed model, or a candidate to replace it."""

    model: str
    """Its path as it was given, or the column of recorded outputs."""
    sha256: Digest | None
    """Its digest; none for recorded outputs."""
    served: ServedModel | None = None
    """For an endpoint, the model that its responses named."""
    settings: Digest | None = None
    """For a language model, the digest of its URL and name, system prompt and decoding."""
    since: int
    """The first row that this version of it saw."""
    tests: dict[str, Capital] = Field(default_factory=dict)
    """For each requirement, the test of its limit."""
    alarms: list[Alarm] = Field(default_factory=list)
    """Those that have been rejected."""
    recent: dict[str, list[Recent]] = Field(default_factory=dict)
    """For each requirement, the batches that were last taken or given labels, the latest last."""
    better: dict[str, int] = Field(default_factory=dict)
    """The requirements on which a candidate has been shown better, with the row."""
    worse: dict[str, int] = Field(default_factory=dict)
    """Likewise for worse."""
    active: bool = True
    """Whether the latest call named it."""

    def untested(self, scheme: ResolvedScheme) -> list[str]:
        """Return the limits that no row has borne on so far."""
        followed = (item for item in scheme.requirements if is_about_use(scheme.specs[item.spec]))
        limited = [item.id for item in followed if item.limit]
        return [name for name in limited if not self.tests.get(name, Capital()).rows]


class SeenBatch(Format):
    """A batch that has been counted."""

    name: str
    """Its file's name."""
    content: Digest
    """A digest of its values other than the labels, whatever the file's format."""
    checksum: int | None = None
    """A sum over the same values, by which a longer log that holds these rows is found quickly."""
    before_last: Digest | None = None
    """The same digest without the last row, if that row may not have been written in full."""
    copy_of: Digest | None = None
    """The digest of the target's data, if the batch has just those rows."""
    labels: list[Digest]
    """A digest of the labelled rows, for each time that it brought any."""
    labelled: str
    """One bit for each row whose label has been used; packed by zlib, in Base64."""
    start: int
    """Its first row."""
    rows: int
    """How many it has."""
    seen_at: AwareDatetime
    """When it was counted."""
    readings: dict[str, Reading]
    """By requirement."""


class Event(Format):
    """Something for the timeline."""

    row: int
    """Where."""
    at: AwareDatetime
    """When."""
    text: str
    """What."""


class Recommendation(Format):
    """A candidate that has been shown to be better. No certificate covers it."""

    model: str
    """As it was given."""
    better_on: list[str]
    """The requirements."""
    cautions: list[str]
    """What speaks against it."""


class Monitor(Format):
    """The state of one deployment's monitoring."""

    format: Literal[1, 2] = 2
    """The version of this file's layout."""
    release: str | None = None
    """The version of certify that wrote it. Format 1 did not record it."""
    rows: int = 0
    """The rows seen."""
    alarms: list[Alarm] = Field(default_factory=list)
    """The alarms that stand against the deployed model."""
    drift: list[Drift] = Field(default_factory=list)
    """The inputs and outputs that have moved from the target's data, and not come back."""
    doubts: dict[str, list[str]] = Field(default_factory=dict)
    """The requirements whose limit may be broken without an alarm, with the reasons."""
    assumptions: list[Assumption] = Field(default_factory=list)
    """What the alarms, and their absence, rest on without proof."""
    recommendations: list[Recommendation] = Field(default_factory=list)
    """The substitutes that are recommended now."""
    unwatched: dict[str, str] = Field(default_factory=dict)
    """The requirements that could not be monitored in the latest batch, with the reason."""
    warnings: list[str] = Field(default_factory=list)
    """What was noticed in the latest batch."""
    target: Target
    """The target."""
    scheme: ResolvedScheme
    """The scheme with its specs."""
    restarted: dict[str, int] = Field(default_factory=dict)
    """The requirements whose test a revision of the scheme began afresh, with the first row."""
    deployed: Watched
    """The model in use."""
    replaced: list[Watched] = Field(default_factory=list)
    """The models that were in use before it, in order, with their alarms but not their tests."""
    candidates: list[Watched] = Field(default_factory=list)
    """Every candidate that has been named."""
    contests: dict[Literal["better", "worse"], Capital] = Field(default_factory=dict)
    """The tests of the candidates against the deployed model."""
    drift_tests: DriftTests | None = None
    """The tests for drift, with their reference."""
    drift_sample: Capital = Capital()
    """The units and the largest weight that those have met."""
    batches: list[SeenBatch] = Field(default_factory=list)
    """In the order counted."""
    batch_columns: list[list[str]] = Field(default_factory=list)
    """Each set of columns that batches have had, to recognize one that has gained more."""
    events: list[Event] = Field(default_factory=list)
    """In the order in which they happened."""
    digest: Digest | None = None
    """Of all the rest. Damage could otherwise silence an alarm."""
