"""Reports and verified statements, as the terminal shows them."""

from typing import Any

from certify.certifier.verification import Verification
from certify.cli.terminal import say, table, warn
from certify.dossier import declarations, scope, sentences
from certify.dossier.figures import VERDICT_WORDS, Figures, exact, figures_of
from certify.errors import InvalidCertificate
from certify.formats.certificate import Claim
from certify.formats.report import Report
from certify.text import joined, listed, plural, visible

_UNCHECKED = {
    "model": "that your model is the signed one (--model)",
    "run": "that a run's report and evidence are the signed ones (--run)",
    "dossier": "that your dossier is the signed one (--dossier)",
    "scheme": "that the scheme is the one you expect (--scheme)",
    "status": "whether it has been suspended or withdrawn",
    "issuer": "who holds the key; the issuer's name and role are as claimed",
}


def _findings_table(items: list[Figures]) -> None:
    rows = [
        [
            i.requirement.id,
            i.verdict,
            i.estimate,
            i.bounds,
            i.demand,
            f"{i.finding.n:,}" * i.has_bounds,
        ]
        for i in items
    ]
    table(["Requirement", "Verdict", "Measured", "Plausible range", "Limit", "Rows"], rows)


def show_report(report: Report) -> None:
    for text in report.warnings:
        warn(text)
    items = figures_of(report.findings, report.setup.scheme)
    _findings_table(items)
    say()
    for item in items:
        if item.finding.verdict in ("fail", "inconclusive"):
            say(visible(f"{item.requirement.id}: {sentences.in_full(item, report.setup)}"), "  ")
    say(f"{VERDICT_WORDS[report.verdict]}. {sentences.headline(report)}")


def _facts(claim: Claim, fingerprint: str) -> list[tuple[str, str | None]]:
    target, scheme, basis, decision = claim.target, claim.scheme, claim.basis, claim.decision
    replayed = (
        "replayed row by row by the issuer"
        if basis.reproduced != "no"
        else "not replayed at signing"
    )
    if basis.not_replayed:
        replayed += f", but for {joined(basis.not_replayed, 200)}, which depends on the machine"
    outputs = {
        "model file": "answers from the model file",
        "endpoint responses": f"it binds the responses of {target.model}, not its model",
        "recorded outputs": "recorded outputs; the model itself was not examined",
    }[basis.outputs]
    role = "a certification body" if decision else "the vendor"
    own_seed = "" if basis.issuer_seed is None else f"; the issuer's own was {basis.issuer_seed}"
    threshold = (
        ""
        if target.decision_threshold is None
        else f" at a probability of {exact(target.decision_threshold)} or more"
    )
    facts = [
        ("Id", claim.id),
        ("Issuer", f"{claim.issuer}, as {role} (both as claimed)"),
        ("Key", fingerprint),
        ("Valid", f"{claim.valid_from} to {claim.valid_until}"),
        ("Model", f"{target.name}, from {target.vendor}"),
        ("Intended use", target.intended_use),
        ("Subject", f"{claim.subject_name}, SHA-256 {claim.subject.sha256}"),
        (
            "Data",
            f"{claim.data.name}, {plural(claim.data.rows, 'row')}, supplied by the "
            f"{basis.data_supplied_by}",
        ),
        ("Favorable", listed(claim.outcomes.favorable) + threshold if target.favorable else None),
        ("Protected", "; ".join(map(declarations.attribute_words, target.protected))),
        (
            "Scheme",
            f"{scheme.title} ({scheme.id}, version {scheme.version}), at "
            f"{exact(scheme.confidence)} confidence per attempt",
        ),
        *scope.facts(scheme),
        ("Basis", f"{outputs}; {replayed}"),
        ("Seed", f"{claim.seed}{own_seed}"),
    ]
    facts += [(heading, "; ".join(entries)) for heading, entries in declarations.of_target(target)]
    facts += [("File", f"{key}: {f.name}, SHA-256 {f.sha256}") for key, f in claim.files.items()]
    facts += [
        (item.kind.capitalize(), f"{' '.join(item.summary)} (as it was supplied)")
        for item in claim.attachments
    ]
    if decision:
        details = decision.details
        facts += [
            ("Body's address", details.body_address),
            ("Client", f"{details.client_name}, {details.client_address}"),
            ("Scope", details.scope),
            ("Evaluator", decision.evaluator),
            ("Decided by", decision.decided_by),
        ]
    return facts


def show_verification(result: Verification) -> None:
    claim = result.claim
    is_endpoint = claim.basis.outputs == "endpoint responses"
    meets = "The endpoint's recorded responses meet" if is_endpoint else "The model meets"
    outcome = (
        f"{meets} the scheme's limits."
        if claim.verdict == "pass"
        else "It gives measurements, and judges nothing."
    )
    say(f"Valid {claim.kind}. {outcome}\n")
    for name, value in _facts(claim, result.fingerprint):
        if value:
            say(f"{name:<15} {visible(', '.join(value.strip().splitlines()))}", " " * 16)
    say()
    _findings_table(figures_of(claim.findings, claim.scheme))
    if claim.warnings:
        say("\nSigned warnings:")
        for text in claim.warnings:
            say(f"- {visible(text)}", "  ")
    checked = ["responses" if is_endpoint and name == "model" else name for name in result.checked]
    say(f"\nChecked: {joined(['signature', f'validity on {result.on}', *checked])}.")
    say("Not checked:")
    for name in result.not_checked:
        if not (is_endpoint and name == "model"):
            say(f"- {name}: {_UNCHECKED[name]}", "  ")
    if is_endpoint:
        say("- model: which one is behind the endpoint, then or now; nothing can show that", "  ")


def invalid_json(error: InvalidCertificate) -> dict[str, Any]:
    return {"valid": False, "id": error.id, "role": error.role, "checked": [], "reason": str(error)}


def verification_json(result: Verification) -> dict[str, Any]:
    claim = result.claim.model_dump(mode="json")
    keys = (
        "id",
        "role",
        "kind",
        "verdict",
        "issuer",
        "valid_from",
        "valid_until",
        "basis",
        "warnings",
    )
    return {
        "valid": True,
        **{key: claim[key] for key in keys},
        "fingerprint": result.fingerprint,
        "checked": list(result.checked),
        "not_checked": list(result.not_checked),
        "claim": claim,
    }
