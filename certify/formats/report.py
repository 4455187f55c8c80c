"""What a run stores: `report.json`, and the `manifest.json` that lists its files.

All of a report but its `Setup` follows from that and the evidence alone.
"""

from typing import Literal, Self

from pydantic import Field, model_validator

from certify.formats.assumptions import Assumption
from certify.formats.base import Digest, Format, Id, reject
from certify.formats.media import Exhibit
from certify.formats.setup import Setup
from certify.notices import Notice
from certify.stats.verdicts import Verdict

GroupValues = dict[str, str | None]


class Group(Format):
    """One group or class of a finding."""

    group: GroupValues
    """Its value for each attribute, as text; null where the data has none."""
    rows: int | None = None
    """All its rows in use, where each row is in one group."""
    n: int | None
    """Its rows that were scored."""
    count: int | None
    """Those of them that the spec counts; null for a mean."""
    rate: float | None
    """`count` over `n`, or the mean."""
    lower: float | None
    """A one-sided bound on this group's own rate."""
    upper: float | None
    """The other one."""
    failed: int = 0
    """Its further rows, on which the model gave no answer."""
    excluded: bool = False
    """Whether an assumption leaves it out of the comparison."""
    weight: float | None = None
    """For a projection, its share in real use."""
    withheld: bool = False
    """Only in what is published: its figures are null, or its rate is pooled with small cells."""

    @property
    def is_compared(self) -> bool:
        """Rows whose group is not recorded enter the bounds, but not the estimate."""
        return not self.excluded and None not in self.group.values()


class RowCounts(Format):
    """What became of the data's rows. The numbers add up to all of them."""

    scored: int = 0
    """They enter the estimate."""
    failed: int = 0
    """The model gave no answer. They widen the bounds."""
    unlabelled: int = 0
    """They lack the true outcome that the spec needs. They widen the bounds too."""
    no_unit: int = 0
    """They lack a value for `unit`. So do these."""
    not_applicable: int = 0
    """The spec asks nothing about them."""
    excluded: int = 0
    """They were not drawn or sampled, or served to prepare the score."""


class Case(Format):
    """A row that counts against the model."""

    row: int
    """Its number, from 0."""
    score: float
    """Its score."""
    prediction: str | None
    """The model's answer."""
    label: str | None
    """The true outcome."""
    severity: float | None
    """What the cases are ranked by, as the score function measures it."""


class Notices(Format):
    """A finding's sentences as codes with values. A replay compares these, not the wording."""

    reasons: list[Notice] = Field(default_factory=list)
    """One for each of its `reasons`."""
    notes: list[Notice] = Field(default_factory=list)
    """One for each of its `notes`."""
    remarks: list[Notice] = Field(default_factory=list)
    """One for each of its `remarks`."""


class Finding(Format):
    """The result for one requirement."""

    requirement: Id
    """The requirement's id."""
    spec: str
    """Its spec's id."""
    verdict: Verdict
    """Decided on the bounds."""
    estimate: float | None = None
    """The figure on the scored rows; null where it is undefined."""
    lower: float | None = None
    """A one-sided bound at the scheme's confidence."""
    upper: float | None = None
    """The other one."""
    n: int = 0
    """The rows behind the estimate."""
    rows_needed: int | None = None
    """The size of a fresh sample that would settle an inconclusive finding four times in five."""
    short_group: GroupValues | None = None
    """The group whose size holds the verdict back most."""
    groups: list[Group] = Field(default_factory=list)
    """Every group or class that occurs."""
    lowest: GroupValues | None = None
    """The group or class with the lowest rate, among those behind the estimate."""
    highest: GroupValues | None = None
    """The group with the highest."""
    row_counts: RowCounts = RowCounts()
    """What became of the rows."""
    reasons: list[str] = Field(default_factory=list)
    """Why the finding cannot stand on its bounds alone."""
    notes: list[str] = Field(default_factory=list)
    """Caveats. The report's warnings repeat them."""
    remarks: list[str] = Field(default_factory=list)
    """What else the measure found, such as which test cases fail."""
    notices: Notices = Field(default_factory=Notices)
    """Those three as data."""
    failed_rows: list[int] = Field(default_factory=list)
    """The first rows on which the model gave no answer. The evidence has them all."""
    cases: list[Case] = Field(default_factory=list)
    """The worst rows."""
    withheld: bool = False
    """Only in what is published: the figures leave small cells out, and the bounds are coarse."""

    def without_rows(self) -> Self:
        """With nothing about single rows, so that it can leave the run."""
        return self.model_copy(update={"cases": [], "failed_rows": []})


class Report(Format):
    """The result of an assessment."""

    format: Literal[1, 2] = 2
    """The version of this file's layout, and of the evidence's."""
    verdict: Verdict
    """The worst of the findings' verdicts."""
    rows: int
    """The rows in the data."""
    assumptions: list[Assumption] = Field(default_factory=list)
    """What the verdict rests on without proof."""
    warnings: list[str]
    """What else was noticed, in sentences. The setup and the findings hold it as data."""
    findings: list[Finding]
    """One for each requirement, in the scheme's order."""
    setup: Setup
    """What was assessed."""
    evidence: dict[str, Digest]
    """The digest of each evidence file."""
    values: dict[int, dict[str, str | None]] | None = None
    """The data's values for the worst rows, if they were asked for."""
    exhibits: dict[int, Exhibit] = Field(default_factory=dict)
    """Likewise their texts or images, with explanations."""

    @model_validator(mode="after")
    def _one_finding_each(self) -> Self:
        asked = [(item.id, item.spec) for item in self.setup.scheme.requirements]
        if [(item.requirement, item.spec) for item in self.findings] != asked:
            reject("findings must follow the scheme's requirements, one for each.", "findings")
        return self


class Manifest(Format):
    """The files of a run, and where its inputs were. It is not signed, and nothing trusts it."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    files: dict[str, Digest]
    """The digest of each file that the assessment wrote."""
    sources: dict[str, list[str]]
    """Where to look for each of the target's files: relative to the run, then absolute."""
