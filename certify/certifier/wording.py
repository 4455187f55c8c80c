"""A signed claim in words, for the terminal, the directory and the printed page."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import JsonValue, TypeAdapter

from certify.certifier.basis import attempts_words, basis_words, seed_words
from certify.dossier import checklist, scope
from certify.dossier.numbers import Figures, exact
from certify.dossier.protected import protected_words
from certify.formats import catalog
from certify.formats.assumptions import MEANINGS
from certify.formats.certificate import AnyClaim, Claim, ClaimV1, Outputs, Role
from certify.formats.report import Finding, Group, RowCounts, Segment
from certify.formats.scheme import Ancestor, Requirement, ResolvedScheme
from certify.formats.signed import (
    DECODING,
    SERVED_MODEL,
    SYSTEM_SHA256,
    SignedAssumption,
    SignedFinding,
    SignedTarget,
)
from certify.formats.signed_scheme import SignedSpec
from certify.formats.spec import Parameter, Spec
from certify.formats.target import Protected, Target
from certify.text import amount, listed, plural

_FORMAT_1 = (
    "1, from certify 0.1.0. It names no assumptions, and its warnings may bear on the verdict."
)

NO_CERTIFICATE = "This is a report, not a certificate."
UNMET = {
    "fail": "The assessment of {subject} failed on {count} of {total}.",
    "inconclusive": "The assessment of {subject} is inconclusive on {count} of {total}.",
}

PDF_CAUTION = (
    "Only the signed file inside the PDF was checked. Anyone can edit what the PDF shows, so rely "
    "on what is stated here."
)


class Assessed(NamedTuple):
    """The words for what a claim is about."""

    meets: str
    subject: str
    mark: str | None
    """What a listing says of it."""
    caution: str | None
    """What follows the outcome wherever that is shown."""


ASSESSED: dict[Outputs, Assessed] = {
    "model file": Assessed("the model meets", "the model", None, None),
    "endpoint responses": Assessed(
        "the endpoint's recorded responses meet",
        "the endpoint's recorded responses",
        "An endpoint’s responses only",
        "The model behind the endpoint was not examined.",
    ),
    "recorded outputs": Assessed(
        "the recorded outputs meet",
        "the recorded outputs",
        "Recorded outputs only",
        "No model was examined.",
    ),
}


ROLES: dict[Role, str] = {
    "vendor": "the vendor",
    "body": "a certification body",
    "auditor": "an independent auditor",
}

TEMPLATES: dict[Outputs, str] = {
    "model file": "Whichever the model's files hold. Their digest covers it",
    "endpoint responses": "The server's own, which was not examined",
}


class Origin(NamedTuple):
    """The words for where a scheme comes from."""

    mark: str
    caution: str | None
    """What follows the outcome wherever that is shown."""


ORIGINS = {
    "shipped": Origin("ships with certify", None),
    "own": Origin(
        "the assessor’s own scheme",
        "The scheme is the assessor’s own, not one that ships with certify, so read what it asks.",
    ),
    "unknown": Origin(
        "unknown scheme",
        "The scheme is said to ship with certify, but this release does not know it, so read what "
        "it asks.",
    ),
}

FactKey = Literal[
    "id",
    "issuer",
    "key",
    "validity",
    "model",
    "intended use",
    "subject",
    "data",
    "sampling",
    "favorable",
    "positive",
    "protected",
    "scheme",
    "extends",
    "limits",
    "not covered",
    "basis",
    "checklist",
    "seed",
    "declaration",
    "settings",
    "generation",
    "file",
    "attachment",
    "body address",
    "independence",
    "client",
    "scope",
    "evaluator",
    "decided by",
    "attempts",
    "supersedes",
    "directory",
    "format",
]


class ClaimFact(NamedTuple):
    """One thing that a claim states. Code picks it by its key, and readers see its heading."""

    key: FactKey
    heading: str
    text: str


def as_shown(claim: AnyClaim) -> Claim:
    """Return the claim in today's format, with small cells withheld."""
    return claim.as_published() if isinstance(claim, ClaimV1) else claim


def scheme_of(claim: Claim) -> ResolvedScheme:
    """Return the signed scheme, not validated, since it may be that of a later release."""
    signed = claim.scheme
    return ResolvedScheme.model_construct(
        id=signed.id,
        version=signed.version,
        title=signed.title,
        not_law=signed.not_law,
        not_covered=signed.not_covered,
        shipped=signed.shipped,
        ancestry=[Ancestor(id=a.id, version=a.version, sha256=a.sha256) for a in signed.ancestry],
        requirements=[Requirement.model_construct(**r.model_dump()) for r in signed.requirements],
        specs={},
    )


def figures(claim: Claim) -> list[Figures]:
    specs, confidence = claim.scheme.specs, claim.scheme.confidence
    return [
        Figures(_finding(finding), asked, _spec(specs[asked.spec], asked), confidence)
        for finding, asked in zip(claim.findings, scheme_of(claim).requirements, strict=True)
    ]


def _finding(signed: SignedFinding) -> Finding:
    parts: dict[str, Any] = {
        "groups": [Group(**dict(group)) for group in signed.groups],
        "segments": [Segment(**dict(segment)) for segment in signed.segments],
        "row_counts": RowCounts.model_construct(**signed.row_counts.model_dump()),
    }
    return Finding.model_construct(**dict(signed) | parts)


def _spec(signed: SignedSpec, asked: Requirement) -> Spec:
    """Return a spec with only the keys that the signed format names, whose types are known."""
    ends = [asked.parameters.get(end) if isinstance(end, str) else end for end in signed.range]
    declared: dict[str, dict[str, Any]] = {name: {"type": "text"} for name in asked.parameters}
    declared |= {k: v.model_dump(include={"type", "default"}) for k, v in signed.parameters.items()}
    parameters = {name: Parameter.model_construct(**item) for name, item in declared.items()}
    fields = {name: getattr(signed, name) for name in SignedSpec.model_fields}
    fields["range"] = tuple(ends) if all(isinstance(end, int | float) for end in ends) else (0, 1)
    fields["parameters"] = parameters
    return Spec.model_construct(**fields)


def meaning_of(item: SignedAssumption) -> str | None:
    """Return what an assumption means, or None for one that a later release added."""
    return next((text for name, text in MEANINGS.items() if name == item.id), None)


def reliance_words(claim: Claim) -> str | None:
    """Return the sentence on assumptions that follows the outcome wherever that is shown."""
    if not claim.assumptions:
        return None
    accepted = ", which the issuer accepts" if claim.details else ""
    return f"This rests on {plural(len(claim.assumptions), 'assumption')}{accepted}."


def notes_of(claim: Claim, findings: Iterable[SignedFinding | Finding]) -> list[str]:
    """Return the notes of these findings that no warning or assumption has said already."""
    said = [*claim.warnings, *(item.reason for item in claim.assumptions)]
    notes = dict.fromkeys(note for finding in findings for note in finding.notes)
    return [note for note in notes if not any(note in text for text in said)]


def reasons_of(finding: SignedFinding | Finding) -> list[str]:
    """Return why a finding is inconclusive. Its figures alone may look like a pass."""
    if finding.verdict != "inconclusive":
        return []
    return finding.reasons or ["The data cannot tell on which side of the limit the model lies."]


def withheld_words(claim: Claim) -> str | None:
    """Return the note on withheld figures that follows a table of findings, if it has any."""
    if not any(item.withheld for item in claim.findings):
        return None
    return (
        "Where the range is withheld, so are figures that could give away the outcome of fewer "
        "than ten people. What is shown as measured leaves those out. The verdict counts every row."
    )


def outcome(claim: Claim) -> str:
    """Return what was signed, and say so if that is about no model."""
    words = ASSESSED[claim.basis.outputs]
    said = "It gives measurements, and judges nothing."
    if claim.verdict == "pass":
        said = f"{words.meets.capitalize()} the scheme's limits."
    elif claim.verdict in UNMET:
        count = sum(item.verdict == claim.verdict for item in claim.findings)
        total = plural(len(claim.findings), "requirement")
        said = UNMET[claim.verdict].format(subject=words.subject, count=count, total=total)
    return " ".join(filter(None, [NO_CERTIFICATE * (claim.kind == "report"), said, words.caution]))


def origin(claim: Claim) -> Origin:
    """Tell a shipped scheme by its digest, since `shipped` is only the issuer's word."""
    scheme = claim.scheme
    name = Ancestor(id=scheme.id, version=scheme.version, sha256=claim.scheme_sha256)
    if catalog.is_shipped(name):
        return ORIGINS["shipped"]
    return ORIGINS["unknown" if scheme.shipped else "own"]


def lead(claim: Claim) -> tuple[FactKey, ...]:
    """Return the keys of the facts that come first: for whom it is, and for what."""
    if claim.details is None:
        return "model", "intended use"
    return "client", "scope" if claim.details.scope else "intended use"


def names(items: Sequence[Figures]) -> list[tuple[str, str | None]]:
    """Return each finding's short name, with its id if another has the same name."""
    found = [scope.short_name(item) for item in items]
    counts = Counter(found)
    return [
        (name, item.requirement.id if counts[name] > 1 else None)
        for name, item in zip(found, items, strict=True)
    ]


def checklist_words(claim: Claim) -> str | None:
    """Return how the checklist was answered, and by whom."""
    if not (items := checklist.items_of(figures(claim))):
        return None
    said = f"Of {plural(len(items), 'item')}: {checklist.tally(items)}."
    if not any(item.answer for item in items):
        return said
    who = "a person of the vendor’s choice, as a self-assessment"
    if signer := claim.decision or claim.auditor:
        who = f"{signer.evaluator}, the issuer’s evaluator"
    return f"{said} Answered by {who}. {checklist.NO_CONFIDENCE}"


def _confidence_words(claim: Claim) -> str:
    judged = [item.is_checklist for item in figures(claim)]
    said = f", at {exact(claim.scheme.confidence)} confidence per attempt"
    return "" if all(judged) else said + " for what was measured" * any(judged)


def _sampling_words(claim: Claim) -> str:
    """Return what counts as one observation, and how the rows are weighted."""
    target, sampling, parts = claim.target, claim.sampling, []
    if sampling and sampling.units is not None:
        lacking = plural(sampling.without_unit, "row")
        parts.append(f"{plural(sampling.units, 'unit')} by {target.unit}")
        parts += [f"{lacking} without one"] if sampling.without_unit else []
    if sampling and sampling.effective is not None and sampling.max_weight is not None:
        parts.append(
            f"weighted by {target.choices.get('weight')}, up to {amount(sampling.max_weight)}"
        )
        if "time" not in target.choices:
            parts.append(f"effective sample size {sampling.effective:,}")
    if time := target.choices.get("time"):
        parts.append(f"in blocks of time by {time}")
    return "; ".join(parts)


def _generation(claim: Claim) -> Iterator[ClaimFact]:
    """Yield what a language model's replies depend on, besides the model and the prompts."""
    choices = claim.target.choices
    if SYSTEM_SHA256 in choices:
        digest = choices[SYSTEM_SHA256]
        said = f"Its text is not published. SHA-256 {digest}" if digest else "None"
        yield ClaimFact("generation", "System prompt", said)
    if isinstance(decoding := choices.get(DECODING), dict):
        if claim.model:
            yield ClaimFact("generation", "Chat template", TEMPLATES[claim.basis.outputs])
        settings = (f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in decoding.items())
        yield ClaimFact("generation", "Decoding", "; ".join(settings))


def _choices(target: SignedTarget) -> Iterator[ClaimFact]:
    """Yield the declarations in words, and every other choice as a target would state it."""
    named = {"prediction": target.prediction, "label": target.label, "unit": target.unit}
    plain = [f"{key}: {value}" for key, value in named.items() if value]
    for key, value in target.choices.items():
        if key in (SERVED_MODEL, SYSTEM_SHA256, DECODING, "positive"):
            continue  # Each has a fact of its own.
        if worded := _declared(key, value):
            for heading, entries in worded:
                yield ClaimFact("declaration", heading, "; ".join(entries))
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            plain.append(f"{key}: {text}")
    yield ClaimFact("settings", "Settings", "; ".join(plain))


def _declared(key: str, value: JsonValue) -> list[tuple[str, list[str]]]:
    """Return headings with entries if this is a declaration in a form that this release knows."""
    if key in Target.model_fields:
        with suppress(ValueError):
            typed = _adapter(key).validate_python(value)
            return list(scope.of_target(Target.model_construct(**{key: typed})))
    return []


@cache
def _adapter(key: str) -> TypeAdapter[Any]:
    annotation: Any = Target.model_fields[key].annotation
    return TypeAdapter(annotation)


def _dates(claim: Claim) -> ClaimFact:
    if claim.kind == "report":
        dates = f"{claim.valid_from}, and out of date after {claim.valid_until}"
        return ClaimFact("validity", "Signed", dates)
    return ClaimFact("validity", "Valid", f"{claim.valid_from} to {claim.valid_until}")


def facts(claim: Claim, fingerprint: str, *, trusted: bool = False) -> list[tuple[str, str]]:
    """Return the claim's facts as headings with texts, for a view that shows them all."""
    return [(fact.heading, fact.text) for fact in keyed_facts(claim, fingerprint, trusted=trusted)]


def keyed_facts(claim: Claim, fingerprint: str, *, trusted: bool = False) -> list[ClaimFact]:
    """Return what the claim states. `trusted` says that the reader knows who holds the key."""
    target, scheme, basis, decision = claim.target, claim.scheme, claim.basis, claim.decision
    side = target.choices.get("favorable_scores") or target.choices.get("positive_scores")
    threshold = (
        ""
        if target.decision_threshold is None
        else f" {scope.decision_words(target.decision_threshold, side)}"
    )
    protected = [Protected.model_construct(**dict(item)) for item in target.protected]
    favorable = listed(claim.outcomes.favorable) + threshold if target.favorable else None
    named = target.choices.get("positive")
    positive = named and listed(map(str, named if isinstance(named, list) else [named]))
    rules = scheme_of(claim)
    lines: list[tuple[FactKey, str, str | None]] = []
    if details := claim.details:
        lines += [
            ("client", "Client", f"{details.client_name}, {details.client_address}"),
            ("scope", "Scope", details.scope),
        ]
    lines += [
        ("id", "Id", claim.id),
        (
            "issuer",
            "Issuer",
            f"{claim.issuer}, as {ROLES[claim.role]}{'' if trusted else ' (both as claimed)'}",
        ),
        ("key", "Key", fingerprint),
        _dates(claim),
        ("model", "Model", f"{target.name}, from {target.vendor}"),
        ("intended use", "Intended use", target.intended_use),
        ("subject", "Subject", f"{claim.subject_name}, SHA-256 {claim.subject.sha256}"),
        (
            "data",
            "Data",
            f"{claim.data.name}, {plural(claim.data.rows, 'row')}, supplied by the "
            f"{basis.data_supplied_by}",
        ),
        ("sampling", "Sample", _sampling_words(claim)),
        ("favorable", "Favorable", favorable),
        (
            "positive",
            "Positive class",
            f"{positive}{'' if favorable else threshold}" if positive else None,
        ),
        ("protected", "Protected", protected_words(protected, figures(claim), target.choices)),
        (
            "scheme",
            "Scheme",
            f"{scheme.title} ({scheme.id}, version {scheme.version}; {origin(claim).mark})"
            f"{_confidence_words(claim)}",
        ),
        ("extends", "Extends", scope.ancestry_words(rules)),
        ("limits", "Limits", " ".join(scope.statements(rules))),
    ]
    for clause, what in scheme.not_covered.items():
        lines.append(("not covered", "Not covered", f"{clause}: {what}"))
    lines.append(("checklist", checklist.NAME, checklist_words(claim)))
    lines += [("basis", "Basis", basis_words(claim)), ("seed", "Seed", seed_words(claim))]
    lines += _generation(claim)
    lines += _choices(target)
    for name, file in claim.files.items():
        lines.append(("file", "File", f"{name}: {file.name}, SHA-256 {file.sha256}"))
    for item in claim.attachments:
        summary = f"{' '.join(item.summary)} (as it was supplied)"
        lines.append(("attachment", item.kind.capitalize(), summary))
    if decision:
        lines += [
            ("body address", "Body's address", decision.details.body_address),
            ("evaluator", "Evaluator", decision.evaluator),
            ("decided by", "Decided by", decision.decided_by),
        ]
    if auditor := claim.auditor:
        lines += [
            ("body address", "Auditor", f"{claim.issuer}, {auditor.auditor_address}"),
            ("independence", "Independence", f"In the auditor's own words: {auditor.independence}"),
            ("evaluator", "Evaluator", auditor.evaluator),
        ]
    lines += [
        ("attempts", "Attempts", attempts_words(basis)),
        ("supersedes", "Supersedes", claim.supersedes),
        ("directory", "Directory", claim.directory),
        ("format", "Format", _FORMAT_1 if int(claim.format) == 1 else None),
    ]
    return [ClaimFact(key, heading, text) for key, heading, text in lines if text]
