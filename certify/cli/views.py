"""Reports and verified statements, as the terminal shows them."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from certify.cli.terminal import say, table, warn
from certify.dossier import first_screen, scope, sentences
from certify.dossier.blocks import Table
from certify.dossier.numbers import VERDICT_WORDS, Figures, figures_of
from certify.dossier.segments import segment_table
from certify.errors import InvalidCertificate
from certify.formats.assumptions import Assumption, assumption_words
from certify.formats.report import Report
from certify.text import joined, visible

if TYPE_CHECKING:
    from certify.formats.signed import SignedAssumption
    from certify.signing.verification import SchemeMatch, Verification

_MAX_SEGMENTS = 12
_UNCHECKED = {
    "printed text": "what the PDF shows, which is not signed; compare it with the above",
    "model": "that your model is the signed one (--model)",
    "run": "that a run's report and evidence are the signed ones (--run)",
    "dossier": "that your dossier is the signed one (--dossier)",
    "scheme": "that the scheme is the one you expect (--scheme)",
    "status": "whether it has been suspended or withdrawn (--status)",
    "issuer": "who holds the key; the issuer's name and role are as claimed (--trust)",
}
_WITHOUT_MODEL = {
    "endpoint responses": ("responses", "which one is behind the endpoint, then or now"),
    "recorded outputs": ("outputs", "which one gave the recorded outputs"),
}


def _findings_table(items: list[Figures], summary: str | None) -> None:
    """A bias audit's ids, such as `sex`, do not say what is measured, so their names follow."""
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
    if summary:
        say()
        for item in items:
            say(visible(f"{item.requirement.id}: {scope.short_name(item)}"), "  ")
    for item in items:
        for block in segment_table(item, _MAX_SEGMENTS):
            if isinstance(block, Table):
                say()
                say(visible(f"{item.requirement.id}: {item.worst_segment}"), "  ")
                headings, *segments = ([visible(text) for text in row] for row in block.texts)
                table(headings, segments)
                if more := len(item.finding.segments) - len(segments):
                    say(f"There are {more:,} more. Shown here are the worst.")


def show_report(report: Report) -> None:
    """Print a report's warnings, findings, verdict and assumptions."""
    for text in report.warnings:
        warn(text)
    items = figures_of(report.findings, report.setup.scheme, report.setup.outcomes.task)
    _findings_table(items, report.setup.scheme.summary)
    say()
    unanswered: dict[str, list[str]] = {}
    for _, item in first_screen.in_order(items):
        if item.is_checklist and item.finding.reasons:
            unanswered.setdefault(" ".join(item.finding.reasons), []).append(item.requirement.id)
        elif item.finding.verdict in first_screen.UNMET:
            say(visible(f"{item.requirement.id}: {sentences.in_full(item, report.setup)}"), "  ")
    for reason, names in unanswered.items():
        say(visible(f"{joined(names, 3)}: {reason}"), "  ")
    say(f"{VERDICT_WORDS[report.verdict]}. {sentences.headline(report)}")
    _show_assumptions(report.assumptions)


def _show_assumptions(assumptions: "Iterable[Assumption | SignedAssumption]") -> None:
    for item in assumptions:
        words = assumption_words(item.id, item.reason)
        say(f"Assumed: {visible(' '.join(words.split()))}", "  ")


def _show_list(heading: str, texts: list[str]) -> None:
    if texts:
        say(f"\n{heading}:")
    for text in texts:
        say(f"- {visible(text)}", "  ")


def _match_words(match: "SchemeMatch") -> str:
    earlier = " with shipped schemes and specs as they were at signing. Some have newer versions"
    return f"{match.id} version {match.version}{'' if match.current else ',' + earlier}"


def show_verification(result: "Verification") -> None:
    """Print what a valid certificate states, and what was and was not checked."""
    from certify.certifier import wording

    claim = wording.as_shown(result.claim)
    outputs = claim.basis.outputs
    reliance = wording.reliance_words(claim) or ""
    opening = "Genuine report" if claim.kind == "report" else f"Valid {claim.kind}"
    say(f"{opening}. {wording.outcome(claim)} {reliance}".strip())
    _show_assumptions(claim.assumptions)
    for caution in (wording.origin(claim).caution, result.from_pdf and wording.PDF_CAUTION):
        if caution:
            say(caution)
    say()
    for name, value in wording.facts(claim, result.fingerprint, trusted="issuer" in result.checked):
        say(f"{name:<15} {visible(', '.join(value.strip().splitlines()))}", " " * 16)
    if result.scheme:
        say(f"{'Matches':<15} {_match_words(result.scheme)}", " " * 16)
    if listed := result.status_list:
        say(
            f"{'Status':<15} in force, by list {listed.number} of {listed.issued_at:%Y-%m-%d}, "
            f"which is good until {listed.valid_until}",
            " " * 16,
        )
    say()
    _findings_table(wording.figures(claim), claim.scheme.summary)
    if withheld := wording.withheld_words(claim):
        say(withheld)
    reasons = [f"{f.requirement}: {text}" for f in claim.findings for text in wording.reasons_of(f)]
    _show_list("Why it is inconclusive", reasons)
    _show_list("Signed warnings", claim.warnings)
    _show_list("Notes on the findings", wording.notes_of(claim, claim.findings))
    subject, no_model = _WITHOUT_MODEL.get(outputs, ("model", None))
    checked = [subject if name == "model" else name for name in result.checked]
    say(f"\nChecked: {joined(['signature', f'validity on {result.on}', *checked])}.")
    say("Not checked:")
    for name in result.not_checked:
        if name == "model" and no_model:
            say(f"- {subject}: that your file of {subject} is the signed one (--model)", "  ")
        else:
            say(f"- {name}: {_UNCHECKED[name]}", "  ")
    if no_model:
        say(f"- model: {no_model}; nothing can show that", "  ")


def invalid_json(error: InvalidCertificate) -> dict[str, Any]:
    """Return what `verify --json` prints for an invalid certificate."""
    return {"valid": False, "id": error.id, "role": error.role, "checked": [], "reason": str(error)}


def verification_json(result: "Verification", refusal: InvalidCertificate | None) -> dict[str, Any]:
    """Return what `verify --json` prints for a genuine file. `valid` goes with the exit code 0."""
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
        "valid": refusal is None,
        **({"reason": str(refusal)} if refusal else {}),
        **{key: claim[key] for key in keys},
        "assumptions": [item.model_dump() for item in result.claim.assumptions],
        "fingerprint": result.fingerprint,
        "scheme": result.scheme and asdict(result.scheme),
        "checked": list(result.checked),
        "not_checked": list(result.not_checked),
        "status_list": result.status_list
        and result.status_list.model_dump(mode="json", exclude={"certificates", "format"}),
        "claim": claim,
    }
