"""A signed claim in words, for the terminal, the public directory and the printed certificate."""

from certify.dossier import declarations, replays, scope
from certify.dossier.figures import exact
from certify.formats.certificate import Basis, Claim
from certify.text import listed, plural


def outcome(claim: Claim) -> str:
    if claim.verdict != "pass":
        return "It gives measurements, and judges nothing."
    if claim.basis.outputs == "endpoint responses":
        return "The endpoint's recorded responses meet the scheme's limits."
    return "The model meets the scheme's limits."


def basis_words(claim: Claim) -> str:
    basis = claim.basis
    parts = [
        {
            "model file": "answers from the model file",
            "endpoint responses": f"it binds the responses of {claim.target.model}, not its model",
            "recorded outputs": "recorded outputs; the model itself was not examined",
        }[basis.outputs],
        {
            "no": "not replayed at signing",
            "sample": "only a sample was replayed by the issuer",
            "every row": "replayed row by row by the issuer",
        }[basis.reproduced],
    ]
    sentences = [replays.sample_words(basis.sample)] if basis.sample else []
    sentences += [replays.threshold_words(basis.on_threshold)] if basis.on_threshold else []
    sentences += replays.skipped_words(basis.not_replayed)
    return " ".join(["; ".join(parts) + "." * bool(sentences), *sentences])


def attempts_words(basis: Basis) -> str | None:
    if not basis.earlier_refusals:
        return None
    return (
        f"The issuer refused {plural(basis.earlier_refusals, 'earlier attempt')} for this model. "
        "The confidence holds for one attempt."
    )


def facts(claim: Claim, fingerprint: str, *, trusted: bool = False) -> list[tuple[str, str]]:
    """Headings with texts. `trusted` says that the reader knows who holds the key."""
    target, scheme, basis, decision = claim.target, claim.scheme, claim.basis, claim.decision
    role = "a certification body" if decision else "the vendor"
    own_seed = "" if basis.issuer_seed is None else f"; the issuer's own was {basis.issuer_seed}"
    threshold = (
        ""
        if target.decision_threshold is None
        else f" at a probability of {exact(target.decision_threshold)} or more"
    )
    lines = [
        ("Id", claim.id),
        ("Issuer", f"{claim.issuer}, as {role}{'' if trusted else ' (both as claimed)'}"),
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
        ("Basis", basis_words(claim)),
        ("Seed", f"{claim.seed}{own_seed}"),
    ]
    lines += [(heading, "; ".join(entries)) for heading, entries in declarations.of_target(target)]
    lines += [("File", f"{key}: {f.name}, SHA-256 {f.sha256}") for key, f in claim.files.items()]
    lines += [
        (item.kind.capitalize(), f"{' '.join(item.summary)} (as it was supplied)")
        for item in claim.attachments
    ]
    if decision:
        details = decision.details
        lines += [
            ("Body's address", details.body_address),
            ("Client", f"{details.client_name}, {details.client_address}"),
            ("Scope", details.scope),
            ("Evaluator", decision.evaluator),
            ("Decided by", decision.decided_by),
        ]
    lines += [("Attempts", attempts_words(basis)), ("Supersedes", claim.supersedes)]
    lines += [("Directory", claim.directory)]
    return [(heading, text) for heading, text in lines if text]
