"""The parts of a claim in format 2. Verifiers depend on them, so their keys and types never change.

They share no model with targets, schemes or reports, which gain keys with each release. Each
`of` copies only what is signed. A name that a later release may add to, such as a statistic or an
assumption, is any text here, and a verifier shows it as it stands.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from certify.files import digest_bytes, digest_json
from certify.formats.base import Digest, Format, Id, Text
from certify.formats.generation import GENERATION
from certify.formats.report import Finding
from certify.formats.setup import ServedModel
from certify.formats.target import FURTHER_FILES, Target, system_digest
from certify.formats.target_settings import ENDPOINT

_NOT_CHOICES = {
    *("format", "data_description", "in_use_since"),
    *("data", "train_data", "image_folder", "documents", *FURTHER_FILES),
    *("features", "categories", "endpoint", "read", "assumptions", "system"),
}
"""The target's keys that describe, name files, or say how to load them. The claim has the files'
digests and the assumptions elsewhere. Any other key counts as a choice, so it is published."""

_OF_A_JUDGE = {"rubric", "endpoint"}
_UNPUBLISHED_PARTS: dict[str, Any] = {
    "judge": _OF_A_JUDGE,
    "judges": {"__all__": _OF_A_JUDGE},
    "join": {"read"},
}
"""Only the target's digest covers these parts of a choice. What a judge is told may be a secret,
and the values that `read` replaces may name people."""

SERVED_MODEL = "served_model"
"""The key of `target.choices` that says which model an endpoint's responses named."""
SYSTEM_SHA256, DECODING = "system_sha256", "decoding"
"""Its keys for a language model. The system prompt may be a secret, so only its digest is there."""


class Record(Format):
    """A part with a fixed set of keys."""

    @classmethod
    def of(cls, source: BaseModel, **parts: Any) -> Self:
        """Copy this part's own fields from an object that may have more."""
        fields = {name: getattr(source, name) for name in cls.model_fields if name not in parts}
        return cls.model_validate(fields | parts, from_attributes=True)


class OpenRecord(Format):
    """A part that may have further keys. They are signed, and decide nothing for a verifier."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        return data


class SignedAssumption(Record):
    """Something that the verdict rests on, and that was not checked."""

    id: Id
    """Its name."""
    reason: Text
    """Why it was made."""


class SignedDetails(Record):
    """What a body states besides its name."""

    body_address: Text
    """The certification body's address."""
    client_name: Text | None
    """Who the certificate is granted to."""
    client_address: Text
    """The client's address."""
    scope: Text
    """What is certified, and for which use."""
    data_supplied_by: Literal["vendor", "body", "third party"]
    """Who chose the test data."""
    accepts: list[Id]
    """The assumptions that the body accepts."""


class SignedDecision(Record):
    """Who stands behind a body's signature."""

    evaluator: Text
    """Who evaluated the model."""
    decided_by: Text
    """Who reviewed the evaluation and decided."""
    details: SignedDetails
    """Names, addresses and scope."""


class SignedAuditor(Record):
    """What an independent auditor states besides its name."""

    auditor_address: Text
    """The auditor's address."""
    independence: Text
    """Why it is independent of the client and the vendor, by its own word."""
    client_name: Text
    """Who the audit is for."""
    client_address: Text
    """The client's address."""
    scope: Text | None
    """What was audited, and for which use."""
    evaluator: Text | None
    """Who carried out the audit."""
    data_supplied_by: Literal["client", "vendor", "auditor", "third party"]
    """Who chose the test data."""
    accepts: list[Id]
    """The assumptions that the auditor accepts."""


class SignedAttribute(Record):
    """A protected attribute, and where the data holds it."""

    name: Text | None
    """What schemes call it, if not by its column."""
    column: Text | None
    """The column that holds it, if that has another name."""
    cuts: list[float]
    """Where a number is split into bands."""
    one_hot: list[Text]
    """Columns of 0 and 1, in place of `column`."""


class SignedTarget(Record):
    """The target's names, the choices that can sway a verdict, and a digest of all of it."""

    name: Text
    """The model's name for readers."""
    vendor: Text | None
    """Who supplies the model."""
    intended_use: Text | None
    """What the model is for."""
    model: Text | None
    """The model's file, folder or URL."""
    prediction: Text | None
    """The column of recorded outputs, in place of `model`."""
    label: Text | None
    """The column of true outcomes."""
    favorable: list[Text]
    """The outcomes that benefit the person."""
    protected: list[SignedAttribute]
    """The protected attributes."""
    decision_threshold: float | None
    """A decision is favorable when its probability is at least this."""
    unit: Text | None
    """Rows with one value in this column are not independent."""
    choices: dict[str, JsonValue]
    """Its other settings that can sway a verdict, such as `slices`, by their keys in a target."""
    sha256: Digest
    """The digest of the whole resolved target."""

    @classmethod
    def of_target(cls, target: Target, served: ServedModel | None = None) -> Self:
        stated = target.model_dump(mode="json", exclude_defaults=True)
        named = {*cls.model_fields, *_NOT_CHOICES} - {"choices", "sha256"}
        shown = target.model_dump(mode="json", exclude_defaults=True, exclude=_UNPUBLISHED_PARTS)
        choices = {key: value for key, value in shown.items() if key not in named}
        choices |= {SERVED_MODEL: served.model_dump()} if served else {}
        if target.task == GENERATION and target.model:
            choices[DECODING] = target.decoding.model_dump(mode="json")
        if target.system or (target.task == GENERATION and target.model):
            choices[SYSTEM_SHA256] = system_digest(target)
        return cls.of(target, choices=choices, sha256=digest_json(stated))


class SignedOutcomes(Record):
    """What the model's predictions can be."""

    task: Text
    """Such as `classification` or `regression`."""
    classes: list[str]
    """The classes that the model or the data have."""
    favorable: list[str]
    """Those that benefit the person."""


class SignedSampling(Record):
    """What the test data's units and weights amount to. The target names their columns."""

    units: int | None
    """With `unit`, how many there are."""
    without_unit: int
    """The rows that have none."""
    effective: int | None
    """With `weight`, the effective sample size: of the units, or else of the rows."""
    max_weight: float | None
    """Then also the largest weight that the bounds allow for."""


class SignedFile(Record):
    """A file or a folder that the assessment read."""

    name: str
    """Its name."""
    sha256: Digest | None
    """Its digest."""


class SignedModel(SignedFile):
    """The model that was run. An endpoint has its URL as name, and the digest of its responses."""

    kind: str
    """Its format, such as `skops`, or `endpoint`."""
    files: dict[str, Digest]
    """For a folder, the digest of each file."""
    inputs: list[str]
    """The columns that it received."""
    saved_with: dict[str, str]
    """The versions of the libraries that saved it, where the file tells."""

    @property
    def is_endpoint(self) -> bool:
        return self.kind == ENDPOINT

    @property
    def identity(self) -> str | None:
        """What tells it from other models. Of an endpoint, only the URL is known."""
        return digest_bytes(self.name.encode()) if self.is_endpoint else self.sha256


class SignedTable(SignedFile):
    """A table that was read."""

    kind: str
    """Its format, such as `csv`."""
    files: dict[str, Digest]
    """For a folder, the digest of each file."""
    table_sha256: Digest | None
    """If it names images, the digest of the table alone. `sha256` then covers their files too."""
    rows: int = Field(ge=1)
    """How many rows it has."""


class SignedPlugin(Record):
    """Where a score function comes from that is not certify's own."""

    name: str
    """The installed distribution, or else the module."""
    version: str | None
    """None if no installed distribution provides it."""


class SignedAttachment(Record):
    """Other work on the same model, bound to the run by its digest."""

    kind: Text
    """Such as `comparison` or `audit`."""
    file: str
    """Its copy in the run."""
    sha256: Digest
    """That file's digest."""
    summary: list[str]
    """What it found, in sentences."""
    warnings: list[str]
    """What it means for this assessment, in sentences."""
    judged: int
    """For an audit, the picks that have been judged."""
    answers: list[str]
    """For an audit, its reviewers' answers to the guiding questions. They are opinions."""


class SignedGroup(Record):
    """One group or class of a finding."""

    group: dict[str, str | None]
    """Its value for each attribute, as text; null where the data has none."""
    rows: int | None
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
    failed: int
    """Its further rows, on which the model gave no prediction."""
    excluded: bool
    """Whether an assumption leaves it out of the comparison."""
    weight: float | None
    """For a projection, its share in real use."""
    withheld: bool
    """Whether its figures are null, or its rate is pooled, so as not to give away a small cell."""


class SignedSegment(Record):
    """The result in one segment of a requirement that has `within`."""

    segment: dict[str, str | None]
    """Its value for each column, as text; null where the data has none."""
    rows: int
    """All its rows."""
    verdict: Literal["pass", "fail", "inconclusive", "reported"] | None
    """Decided on its bounds; null for rows of unknown segment, and for under ten cases."""
    estimate: float | None
    """The figure on its scored rows."""
    lower: float | None
    """A one-sided bound. The one that declares a failure shares α among the segments."""
    upper: float | None
    """The other one."""
    n: int | None
    """The rows behind the estimate."""
    excluded: bool
    """Whether an assumption lets the requirement pass without it."""
    withheld: bool
    """Whether its figures are null, so as not to give away a small cell."""


class SignedRowCounts(OpenRecord):
    """What became of the data's rows. Each further key counts rows that were not scored."""

    scored: int
    """They enter the estimate."""


class SignedFinding(Record):
    """The result for one requirement, with small cells withheld and nothing about single rows."""

    requirement: Id
    """The requirement's id."""
    spec: str
    """Its spec's id."""
    verdict: Literal["pass", "fail", "inconclusive", "reported"]
    """Decided on the bounds."""
    estimate: float | None = None
    """The figure on the scored rows; null where it is undefined or withheld."""
    lower: float | None = None
    """A one-sided bound at the scheme's confidence."""
    upper: float | None = None
    """The other one."""
    n: int
    """The rows behind the estimate."""
    groups: list[SignedGroup]
    """Every group or class that occurs."""
    lowest: dict[str, str | None] | None
    """The group or class with the lowest rate, among those behind the estimate."""
    highest: dict[str, str | None] | None
    """The group with the highest."""
    segment: dict[str, str | None] | None
    """With `within`, the worst segment that can be named. The figures above are its own."""
    segments: list[SignedSegment]
    """With `within`, every segment that occurs."""
    row_counts: SignedRowCounts
    """What became of the rows."""
    reasons: list[str]
    """Why the finding cannot stand on its bounds alone."""
    notes: list[str]
    """How its rows were counted, and where its scores come from."""
    remarks: list[str]
    """What else the measure found."""
    withheld: bool
    """Whether the figures leave small cells out. The bounds then say only what the verdict does."""

    @classmethod
    def of_finding(cls, finding: Finding) -> Self:
        return cls.of(finding, row_counts=finding.row_counts.model_dump())
