"""A certificate or a report: our claim about one model, as an in-toto statement."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from certify.bounds.verdicts import Verdict, decide, overall
from certify.errors import InputError
from certify.formats.base import Digest, Format, Moment, Text, day_of, reject
from certify.formats.bundle import Subject
from certify.formats.details import Decision, same_person, unaccepted
from certify.formats.disclosure import published
from certify.formats.report import Finding
from certify.formats.runs import REPORT, RESPONSES, Sample, Tolerance
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import (
    Attachment,
    FileFacts,
    ModelFacts,
    Outcomes,
    Plugin,
    Setup,
    TableFacts,
)
from certify.formats.signed import (
    SignedAssumption,
    SignedAttachment,
    SignedAuditor,
    SignedDecision,
    SignedDetails,
    SignedFile,
    SignedFinding,
    SignedModel,
    SignedOutcomes,
    SignedPlugin,
    SignedSampling,
    SignedTable,
    SignedTarget,
)
from certify.formats.signed_scheme import SignedScheme
from certify.formats.target import Target
from certify.text import listed, quoted

CLAIM_TYPE: Final = "urn:ml-certify:certificate:v1"
"""The same in every format, since other tools select by it. The claim says which format it has."""
REPORT_TYPE: Final = "urn:ml-certify:report:v1"
"""A report has its own, so that a tool which asks for a certificate's does not accept one."""

CLOCK_SKEW = timedelta(minutes=10)
"""How far the assessor's clock may be ahead of the issuer's."""

DIRECTORY_PATTERN = r"^https?://[A-Za-z0-9.:\[\]-]{1,100}/([A-Za-z0-9._~%/-]{0,150}/)?$"

CertificateId = Annotated[
    str, StringConstraints(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
]
DirectoryUrl = Annotated[str, StringConstraints(pattern=DIRECTORY_PATTERN)]
Role = Literal["vendor", "body", "auditor"]
Kind = Literal["certificate", "declaration", "audit report", "report"]
Outputs = Literal["model file", "endpoint responses", "recorded outputs"]


def outputs_of(model: ModelFacts | SignedModel | None) -> Outputs:
    """Return where the predictions came from, as a claim words it."""
    if model is None:
        return "recorded outputs"
    return "endpoint responses" if model.is_endpoint else "model file"


def kind_of(role: Role, verdict: str) -> Kind:
    """Return what a claim is called that is not signed as a report."""
    if verdict == "reported":
        return "audit report"
    return "certificate" if role == "body" else "declaration"


def directory_url(text: str) -> str:
    """Return the address of a public directory as it is signed: ending in a slash."""
    url = text.strip().removesuffix("index.html").rstrip("/") + "/"
    if not re.fullmatch(DIRECTORY_PATTERN, url):
        raise InputError(
            f"--directory is {quoted(text)}. Give the address of the published folder, in ASCII "
            "and with no query, like https://example.org/certificates/."
        )
    return url


def page_of(certificate_id: str) -> str:
    """Return where a certificate's page is in a public directory."""
    return f"certificates/{certificate_id}.html"


class Basis(Format):
    """What the issuer had and did. It is signed as it stands, so its keys never change."""

    data_supplied_by: Literal["vendor", "body", "third party", "client", "auditor"]
    """Who chose the test data, by the issuer's word."""
    outputs: Outputs
    """Where the model's predictions came from."""
    reproduced: Literal["no", "sample", "every row"]
    """How much of the evidence was computed again from model and data at signing."""
    sample: Sample | None = None
    """Present exactly for a sample."""
    tolerance: Tolerance | None = None
    """How far the replay's floats could be from the run's."""
    on_threshold: int = Field(default=0, ge=0)
    """The rows that came out otherwise, but only because rounding decides them."""
    not_replayed: dict[str, str] = Field(default_factory=dict)
    """The requirements that a replay could not confirm, with what each depends on: `person`, ..."""
    issuer_seed: int | None = None
    """The seed of the issuer's own draws, if there were any. A body signs the figures of those."""
    earlier_refusals: int | None = Field(default=None, ge=0)
    """The refused attempts for this model in the issuer's registry; null without a registry."""

    @model_validator(mode="after")
    def _sample_is_stated(self) -> Self:
        if (self.reproduced == "sample") != (self.sample is not None):
            reject("A replay of a sample, and no other, states that sample.", "sample")
        return self


class _ClaimFields(Format):
    id: CertificateId
    """A random UUID."""
    issuer: Text
    """The name that the issuer claims."""
    directory: DirectoryUrl | None = None
    """The issuer's public directory. Nothing fetches it."""
    supersedes: CertificateId | None = None
    """The issuer's earlier certificate that this one replaces."""
    assessed_at: Moment
    """When the model was assessed."""
    issued_at: Moment
    """When this was signed."""
    valid_from: date
    """The first day of validity: that of `issued_at`, in UTC."""
    valid_until: date
    """The last one."""
    basis: Basis
    """What the issuer had and did."""
    scheme_sha256: Digest
    """The scheme's digest."""
    seed: int
    """The run's seed."""
    software: dict[str, str]
    """What computed the run."""
    run_files: dict[str, Digest]
    """The digests of the report, the evidence, the attachments and the dossier."""


class Claim(_ClaimFields):
    """What is signed. A new key here needs a new format, which earlier verifiers refuse."""

    format: Literal[2]
    """The version of this layout."""
    kind: Kind
    """A body's certificate, a vendor's declaration, an audit report that judges nothing, or a
    report, which states any verdict and certifies nothing."""
    role: Role
    """The role that the issuer claims. An auditor signs only reports."""
    verdict: Verdict
    """The run's. Only a report can have `fail` or `inconclusive`."""
    assumptions: list[SignedAssumption]
    """What the verdict rests on without proof. A verifier shows each beside the verdict."""
    decision: SignedDecision | None
    """Present exactly for a body."""
    auditor: SignedAuditor | None = None
    """Present exactly for an auditor."""
    target: SignedTarget
    """What was assessed."""
    outcomes: SignedOutcomes
    """What the model's predictions can be."""
    model: SignedModel | None
    """None for recorded outputs."""
    data: SignedTable
    """The test data."""
    sampling: SignedSampling | None
    """Its units and weights, or null if it has neither."""
    train_data: SignedTable | None
    """The training data, if it was given."""
    files: dict[str, SignedFile]
    """The target's further files, such as documents, by key."""
    plugins: dict[str, SignedPlugin]
    """For each requirement whose score function is not certify's own, where it comes from."""
    scheme: SignedScheme
    """The scheme with its specs."""
    findings: list[SignedFinding] = Field(min_length=1)
    """One for each requirement, in the scheme's order."""
    warnings: list[str]
    """What casts doubt on a figure that is only reported. A verifier shows each."""
    attachments: list[SignedAttachment]
    """The comparisons and audits that were attached."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _require_coherent(self)
        if (self.role == "auditor") != (self.auditor is not None):
            reject("An auditor, and only an auditor, states its independence.")
        if self.decision and same_person(self.decision.evaluator, self.decision.decided_by):
            reject("The evaluator must not be the one who decides.")
        details, assumed = self.details, [item.id for item in self.assumptions]
        if details is None:
            return self
        if details.data_supplied_by != self.basis.data_supplied_by:
            reject("It names two suppliers of the data.")
        if names := unaccepted(
            assumed, details.accepts, details.data_supplied_by, self.outcomes.task
        ):
            reject(f"The {self.role} has not accepted {listed(names)}.")
        return self

    @property
    def details(self) -> SignedDetails | SignedAuditor | None:
        """What a body or an auditor states besides its name."""
        return self.decision.details if self.decision else self.auditor

    @property
    def subject(self) -> SignedModel | SignedTable:
        return self.model or self.data

    @property
    def subject_name(self) -> str:
        return RESPONSES if self.model and self.model.is_endpoint else self.subject.name


class ClaimV1(_ClaimFields):
    """What release 0.1.0 signed. It holds the same models as that release's reports."""

    format: Literal[1] = 1
    """The version of this layout."""
    kind: Literal["certificate", "declaration", "audit report"]
    """A body's certificate, a vendor's declaration, or an audit report that judges nothing."""
    role: Literal["vendor", "body"]
    """The role that the issuer claims."""
    verdict: Literal["pass", "reported"]
    """Nothing else is signed in this format."""
    decision: Decision | None
    """Present exactly for a body."""
    target: Target
    """The resolved target."""
    outcomes: Outcomes
    """What the model's predictions can be."""
    model: ModelFacts | None
    """None for recorded outputs."""
    data: TableFacts
    """The test data."""
    train_data: TableFacts | None
    """The training data, if it was given."""
    files: dict[str, FileFacts] = Field(default_factory=dict)
    """The target's further files, such as documents, by key."""
    plugins: dict[str, Plugin] = Field(default_factory=dict)
    """For each requirement whose score function is not certify's own, where it comes from."""
    scheme: ResolvedScheme
    """The scheme with its specs."""
    findings: list[Finding] = Field(min_length=1)
    """The report's findings, without anything about single rows."""
    warnings: list[str]
    """The report's warnings. In this format, they may bear on the verdict."""
    attachments: list[Attachment] = Field(default_factory=list)
    """The comparisons and audits that were attached."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _require_coherent(self)
        if self.target.assumptions or self.scheme.conditions.assumptions:
            reject("Format 1 cannot hold assumptions.")
        return self

    @property
    def assumptions(self) -> list[SignedAssumption]:
        return []

    @property
    def subject(self) -> ModelFacts | TableFacts:
        return self.model or self.data

    def as_published(self) -> Claim:
        """Return the claim in format 2 and with small cells withheld, for showing it."""
        findings = published(self.findings, self.scheme)
        pairs = zip(self.findings, findings, strict=True)
        dropped = {note for was, now in pairs for note in was.notes if note not in now.notes}
        same = (*_ClaimFields.model_fields, "format", "kind", "role", "verdict")
        return Claim.model_construct(
            **{name: getattr(self, name) for name in same},
            **signed_parts(self, findings),
            assumptions=[],
            decision=SignedDecision.of(self.decision) if self.decision else None,
            plugins={name: SignedPlugin.of(item) for name, item in self.plugins.items()},
            warnings=[text for text in self.warnings if text not in dropped],
        )


AnyClaim = Claim | ClaimV1


def attested(claim: AnyClaim) -> tuple[str, str | None]:
    """Return the name and the digest of a statement's subject.

    A report's is the run and not the model, since cosign can accept a bundle of any predicate type.
    """
    if claim.kind == "report":
        return REPORT, claim.run_files.get(REPORT)
    name = claim.subject_name if isinstance(claim, Claim) else claim.subject.name
    return name, claim.subject.sha256


def signed_parts(source: Setup | ClaimV1, findings: Iterable[Finding]) -> dict[str, Any]:
    """Return the fields of a claim that say what was assessed, and what was found."""
    served = source.model.served if source.model else None
    return {
        "target": SignedTarget.of_target(source.target, served),
        "outcomes": SignedOutcomes.of(source.outcomes),
        "model": source.model and SignedModel.of(source.model),
        "data": SignedTable.of(source.data),
        "sampling": _sampling(source) if isinstance(source, Setup) else None,
        "train_data": source.train_data and SignedTable.of(source.train_data),
        "files": {key: SignedFile.of(file) for key, file in source.files.items()},
        "scheme": SignedScheme.of_scheme(source.scheme),
        "findings": list(map(SignedFinding.of_finding, findings)),
        "attachments": list(map(SignedAttachment.of, source.attachments)),
    }


def _sampling(setup: Setup) -> SignedSampling | None:
    if not (setup.target.unit or setup.target.weight):
        return None
    return SignedSampling.of(setup.independence, max_weight=setup.max_weight)


def _require_coherent(claim: AnyClaim) -> None:
    _require_findings_hold(claim)
    model = claim.model
    if claim.kind != "report" and (
        claim.role == "auditor" or claim.kind != kind_of(claim.role, claim.verdict)
    ):
        reject("The kind does not follow from the role and the verdict.")
    if (claim.role == "body") != (claim.decision is not None):
        reject("A body, and only a body, names an evaluator and a decision maker.")
    if claim.basis.outputs != outputs_of(model):
        reject("The basis does not say where the answers came from.")
    if model and model.is_endpoint and model.sha256 != claim.run_files.get(RESPONSES):
        reject("The subject is not the run's recorded responses.")
    if claim.scheme.digest != claim.scheme_sha256:
        reject("The scheme does not have the stated digest.")
    _require_dates_follow(claim)


def _require_findings_hold(claim: AnyClaim) -> None:
    requirements, findings = claim.scheme.requirements, claim.findings
    if [item.requirement for item in findings] != [item.id for item in requirements] or overall(
        item.verdict for item in findings
    ) != claim.verdict:
        reject("The verdict does not follow from the findings.")
    for index in range(len(requirements)):
        asked, found = requirements[index], findings[index]
        if found.verdict not in _possible_verdicts(claim.kind, has_limit=bool(asked.limit)):
            reject("The verdict does not follow from the findings.")
        if found.spec != asked.spec:
            reject(f"The finding {quoted(asked.id)} is for another spec than its requirement.")
        if (
            asked.limit
            and found.verdict == "pass"
            and (
                found.lower is None
                or found.upper is None
                or decide(found.lower, found.upper, asked.limit) != "pass"
            )
        ):
            reject(f"The finding {quoted(asked.id)} passes without bounds that meet its limit.")


def _possible_verdicts(kind: Kind, *, has_limit: bool) -> tuple[Verdict, ...]:
    if has_limit:
        return ("pass", "fail", "inconclusive") if kind == "report" else ("pass",)
    return ("reported", "inconclusive") if kind == "report" else ("reported",)


def _require_dates_follow(claim: AnyClaim) -> None:
    if claim.valid_from != day_of(claim.issued_at):
        reject("The validity does not start on the day of issue.")
    start = datetime.combine(claim.valid_from, time(), UTC)
    if claim.assessed_at - start >= timedelta(days=1) + CLOCK_SKEW:
        reject("The validity starts before the day of the assessment.")
    if (claim.valid_until - claim.assessed_at.date()).days > claim.scheme.valid_for_days:
        reject("The validity is longer than the scheme allows.")


class _StatementFields(Format):
    type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: list[Subject] = Field(min_length=1, max_length=1)

    def _require_subject(self, claim: AnyClaim) -> Self:
        if self.subject[0].digest != {"sha256": attested(claim)[1]}:
            reject("The subject is not what the claim is about.")
        return self


class Statement(_StatementFields):
    """An in-toto Statement v1. Other tools accept a match with any subject, so it has one."""

    predicateType: Literal["urn:ml-certify:certificate:v1", "urn:ml-certify:report:v1"]
    predicate: Claim

    @model_validator(mode="after")
    def _suits_the_claim(self) -> Self:
        if (self.predicateType == REPORT_TYPE) != (self.predicate.kind == "report"):
            reject("A report, and only a report, has a report's predicate type.")
        return self._require_subject(self.predicate)


class StatementV1(_StatementFields):
    """The same, with a claim in format 1."""

    predicateType: Literal["urn:ml-certify:certificate:v1"]
    predicate: ClaimV1

    @model_validator(mode="after")
    def _subject_is_the_claims(self) -> Self:
        return self._require_subject(self.predicate)


def statement_model(data: Any) -> type[Statement] | type[StatementV1]:
    """Return the model for a parsed payload. A claim that names no format has format 1."""
    claim = data.get("predicate") if isinstance(data, dict) else None
    return StatementV1 if isinstance(claim, dict) and claim.get("format", 1) == 1 else Statement
