"""What a run assessed: the model, the tables, and how each requirement was scored."""

from itertools import pairwise
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from certify.files import digest_bytes, digest_listing, without_git
from certify.formats.base import Digest, Format, Share, reject
from certify.formats.checklist import Answer
from certify.formats.generation import GENERATION
from certify.formats.scheme import ResolvedScheme
from certify.formats.spec import Task
from certify.formats.target import Target
from certify.formats.target_settings import ENDPOINT, Reading, is_url
from certify.notices import Notice


class ServedModel(Format):
    """What an endpoint calls the model that answers, by the server's own word."""

    model_name: str | None = None
    """Its name."""
    model_version: str | None = None
    """Its version, if the server has versions."""

    def __str__(self) -> str:
        name = "an unnamed model" if self.model_name is None else f'"{self.model_name}"'
        return name if self.model_version is None else f'{name} version "{self.model_version}"'


def serves_another(first: ServedModel | None, second: ServedModel | None) -> bool:
    """Return whether both are known and differ. Release 0.1.0 recorded none."""
    return bool(first and second and first != second)


class ModelFacts(Format):
    """The model that was run."""

    name: str
    """Its file's or folder's name, or its URL."""
    kind: str
    """Its format, such as `skops`, or `endpoint` or `in memory`."""
    sha256: Digest | None
    """Its digest; for an endpoint, that of its recorded responses. None for a model in memory."""
    files: dict[str, Digest] = Field(default_factory=dict)
    """For a folder, the digest of each file."""
    inputs: list[str]
    """The columns that it received."""
    saved_with: dict[str, str] = Field(default_factory=dict)
    """The versions of the libraries that saved it, where the file tells."""
    served: ServedModel | None = None
    """For an endpoint, the model that all its responses named. MLflow's name none."""

    @property
    def is_endpoint(self) -> bool:
        return self.kind == ENDPOINT

    @property
    def identity(self) -> str | None:
        """Its digest, or for an endpoint that of its URL."""
        return digest_bytes(self.name.encode()) if self.is_endpoint else self.sha256


def is_same_model(first: ModelFacts | None, second: ModelFacts | None) -> bool:
    """Return whether both are one model, or both stand for recorded outputs."""
    if first is None or second is None:
        return first is second
    if first.files and second.files:
        return digest_listing(without_git(first.files)) == digest_listing(without_git(second.files))
    return first.identity == second.identity and not serves_another(first.served, second.served)


class TableFacts(Format):
    """A table that was read."""

    name: str
    """Its file's name."""
    kind: str
    """Its format, such as `csv`, or `in memory`."""
    sha256: Digest | None
    """The file's digest; none for a table in memory."""
    files: dict[str, Digest] = Field(default_factory=dict)
    """For a folder, the digest of each file."""
    table_sha256: Digest | None = None
    """If it names images, the digest of the table alone. `sha256` then covers their files too."""
    rows: int = Field(ge=1)
    """How many rows it has."""
    read: Reading | None = None
    """How the file was read."""

    @property
    def file_sha256(self) -> str | None:
        return self.table_sha256 or self.sha256


class FileFacts(Format):
    """A further file that the target names, such as a document."""

    name: str
    """Its name."""
    sha256: Digest | None
    """Its digest; none for a model or a table in memory."""


class Plugin(Format):
    """Where a score function comes from that is not certify's own."""

    name: str
    """The installed distribution, or else the module."""
    version: str | None
    """None if no installed distribution provides it."""


class Independence(Format):
    """How far the rows are fresh and separate observations."""

    drawn: int = Field(ge=1)
    """The rows in use. That is all of them, but release 0.1.0 drew one for each `unit`."""
    units: int | None = Field(default=None, ge=0)
    """How many values of `unit` they have; none if the target has no such key."""
    without_unit: int = Field(default=0, ge=0)
    """Those that lack a value for it."""
    effective: int | None = Field(default=None, ge=1)
    """With weights, Kish's effective sample size: of the units, or else of the rows."""
    duplicates: int = Field(ge=0)
    """An estimate of the repeated rows among them that the columns do not explain."""
    in_training: int | None = Field(ge=0)
    """An estimate of those that are in the training data beyond chance; none if not checked."""


class Outcomes(Format):
    """What the model's predictions can be."""

    task: Task
    """Whether they are classes or numbers."""
    classes: list[str]
    """The classes that the model or the data have."""
    favorable: list[str]
    """Those that benefit the person."""
    positive: list[str] = Field(default_factory=list)
    """Those that the model is to detect."""

    @property
    def are_replies(self) -> bool:
        """Whether they are a language model's. A finding is derived without the task's code."""
        return self.task == GENERATION

    @property
    def measured(self) -> list[int]:
        """The places of the classes that precision, recall, AUC and calibration are about."""
        return list(map(self.classes.index, self.positive or self.favorable))

    @property
    def thresholded(self) -> list[int]:
        """The places of those that a threshold or a recorded score is about."""
        return list(map(self.classes.index, self.favorable or self.positive))


class Inflation(Format):
    """A faint dependence between the scores of rows that are near each other."""

    factor: float = Field(ge=1)
    """The variance of their mean, as a multiple of that for independent rows."""
    column: str | None = None
    """The time in which they are near, unless it is the order of the rows."""


class Look(Format):
    """A point, planned before any judgement, at which a fixed draw gives bounds."""

    floor: float = Field(ge=1e-6, le=1)
    """The lowest probability that any row could get of being asked about by then."""
    share: float = Field(ge=0.001, le=1)
    """Its part of α, the accepted chance of a wrong verdict."""


Planned = TypeVar("Planned", bound=Look)


def require_planned(looks: list[Planned]) -> list[Planned]:
    is_rising = all(first.floor < second.floor for first, second in pairwise(looks))
    if not is_rising or sum(look.share for look in looks) > 1 + 1e-9:
        reject("The looks must grow, and their shares add up to at most 1. Restore the file.")
    return looks


Looks = Annotated[list[Look], Field(max_length=5), AfterValidator(require_planned)]


class JudgedOutcomes(Format):
    """The drawn rows whose true outcomes people gave. Each row's evidence has its chance."""

    rows: int = Field(ge=0)
    """How many have been judged, up to the planned look that is read."""
    in_doubt: int = Field(default=0, ge=0)
    """Those of them whose outcome is still not known."""
    look: Look
    """That look."""
    next_look: int | None = Field(default=None, ge=0)
    """The rows that the next look takes, if there is one."""


class PossibleDependence(Inflation):
    """The dependence that scores cannot rule out, in a table that shows itself to be a series."""

    blocks: int | None = Field(default=None, ge=1)
    """The independent blocks that the rows make up, where they are few and plainly a series."""


class Scoring(Format):
    """How the scoring of one requirement went."""

    problem: Notice | None = None
    """Why it could not be measured."""
    notes: list[Notice] = Field(default_factory=list)
    """What its reader needs to know, and what stands in the way of its verdict."""
    remarks: list[Notice] = Field(default_factory=list)
    """What else it found, which is no caveat."""
    held_out: int = Field(default=0, ge=0)
    """The random rows that served to prepare the measure, and so went unscored."""
    sample: int | None = Field(default=None, ge=1)
    """If only some random rows were scored, how many; with `within`, at most in each segment."""
    weights: dict[str, Share] = Field(default_factory=dict)
    """For a projection, each part's share in real use. The rest is what no test row covers."""
    weighed_rows: int | None = Field(default=None, ge=1)
    """The rows of real use that those shares come from, unless they are declared."""
    plugin: Plugin | None = None
    """Where the score function comes from, if it is not certify's own."""
    by_segment: bool = False
    """Whether a row's score depends on its segment, as with each segment's own median."""
    judged_at_rate: float | None = Field(default=None, gt=0, le=1)
    """If an attached audit supplies the evidence, the share of rows that it sent to a person."""
    judged_looks: Looks = Field(default_factory=list)
    """The looks of that audit, if its draw is a fixed one."""
    inflation: Inflation | None = None
    """What a pass must also allow for, although the bounds do not."""
    series: PossibleDependence | None = None
    """What a pass must also allow for, since the table is a series and names no `time`."""
    outcomes: JudgedOutcomes | None = None
    """Present if an attached audit supplies the true outcomes."""
    answer: Answer | None = None
    """For a checklist item, the evaluator's answer."""

    @property
    def is_judged(self) -> bool:
        """Whether people's judgements take the place of labels or of a rule."""
        return bool(self.judged_at_rate or self.outcomes)


class Attachment(Format):
    """Other work on the same model, bound to the run by its digest. It is not replayed."""

    kind: Literal["comparison", "audit"]
    """What it is."""
    file: str = Field(pattern=r"^attachments/[0-9]+-[a-z]+\.json$")
    """Its copy in the run."""
    sha256: Digest
    """That file's digest."""
    summary: list[str]
    """What it found, in sentences."""
    warnings: list[str]
    """What it means for this assessment, in sentences."""
    notices: list[Notice] = Field(default_factory=list)
    """The same as data. They bear on every finding."""
    judged: int = 0
    """For an audit, the picks that have been judged."""
    answers: list[str] = Field(default_factory=list)
    """For an audit, its reviewers' answers to the guiding questions. They are opinions."""


class Setup(Format):
    """Everything about a run, besides its evidence, that its findings are derived from."""

    assessed_at: AwareDatetime
    """When it started."""
    software: dict[str, str]
    """The versions of certify and of the libraries that computed it."""
    device: Literal["cpu", "cuda"]
    """Where the model ran."""
    seed: int = Field(ge=0)
    """The seed of every random draw."""
    seeded: bool
    """Whether anything was drawn, so that another seed could give other findings."""
    target: Target
    """The target, with file names in place of paths."""
    scheme: ResolvedScheme
    """The scheme with its specs."""
    model: ModelFacts | None
    """None for recorded outputs."""
    data: TableFacts
    """The test data."""
    train_data: TableFacts | None
    """The training data, if it was given."""
    files: dict[str, FileFacts] = Field(default_factory=dict)
    """The target's further files, by key."""
    outcomes: Outcomes
    """What the predictions can be."""
    independence: Independence
    """Duplicates and overlap."""
    max_weight: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """If the rows have weights, the largest possible one: as stated, or else the largest seen."""
    notes: list[Notice]
    """What was noticed while reading the model and the data. It bears on every finding."""
    scoring: dict[str, Scoring]
    """For each requirement, how its scoring went."""
    attachments: list[Attachment] = Field(default_factory=list)
    """The comparisons and audits that were attached."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if set(self.scoring) != {requirement.id for requirement in self.scheme.requirements}:
            reject("scoring must have one entry for each requirement.", "scoring")
        target, drawn = self.target, self.independence.drawn
        measured = [
            item
            for item in self.scheme.requirements
            if not (self.scoring[item.id].problem or self.scoring[item.id].is_judged)
        ]
        needs = {
            need
            for item in measured
            for need in self.scheme.specs[item.spec].needs_for(target.medium)
        }
        for holds, key in (
            ((self.model is None) == (target.model is None), "model"),
            (bool(self.model and self.model.is_endpoint) == is_url(target.model), "model"),
            ((self.train_data is None) == (target.train_data is None), "train_data"),
            (
                (self.independence.in_training is None) == (target.train_data is None),
                "independence",
            ),
            ({key: file.name for key, file in self.files.items()} == target.further_files, "files"),
            (drawn <= self.data.rows if target.unit else drawn == self.data.rows, "independence"),
            (all(getattr(target, need) for need in needs), "scoring"),
            (bool(self.outcomes.favorable) == bool(target.favorable), "outcomes"),
            (bool(self.outcomes.positive) == bool(target.positive), "outcomes"),
        ):
            if not holds:
                reject(f"{key} contradicts the target.", key)
        if not 2000 < self.assessed_at.year < 9000:
            reject("assessed_at is no plausible date.", "assessed_at")
        return self
