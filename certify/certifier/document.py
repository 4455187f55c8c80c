"""A signed claim as a one-page PDF, which carries the signed file and leads to the directory.

The page is worded at several lengths, and the template takes the fullest that fits. Each length
has the whole basis and names every assumption, and says what it leaves out.
"""

import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from certify.bounds.verdicts import WORST_FIRST
from certify.certifier import directory_pages, wording
from certify.certifier.wording import ClaimFact, FactKey
from certify.dossier import checklist
from certify.dossier.assessment import EVIDENCE_ONLY
from certify.dossier.blocks import (
    Banner,
    Block,
    Bullets,
    Entry,
    Facts,
    Overview,
    Paragraph,
    Piece,
    line,
    paragraph,
    spaced,
    titled,
)
from certify.dossier.first_screen import HEADINGS, entry
from certify.dossier.html import render
from certify.dossier.markdown import MARK
from certify.dossier.numbers import VERDICT_WORDS, Figures
from certify.dossier.pdf import typeset
from certify.errors import InputError
from certify.files import scratch_folder, write_file
from certify.formats import runs
from certify.formats.certificate import AnyClaim, Claim, directory_url, page_of
from certify.formats.registry import STATUS_FILE, TRUST_FILE
from certify.runs.export import check_places, write_export
from certify.signing.attachments import read_certificate
from certify.signing.verification import verify
from certify.text import joined, plural, quoted, shortened

log = logging.getLogger("certify")

_Model = TypeVar("_Model", bound=BaseModel)

_CORE: set[FactKey] = {
    "id",
    "issuer",
    "key",
    "validity",
    "model",
    "intended use",
    "subject",
    "data",
    "scheme",
    "sampling",
    "favorable",
    "positive",
    "protected",
    "generation",
    "body address",
    "independence",
    "client",
    "scope",
    "supersedes",
}
_SCOPE: set[FactKey] = {"extends", "limits", "not covered", "evaluator", "decided by"}
_CAVEATS: set[FactKey] = {"basis", "checklist", "attempts", "format"}
_ISSUERS = {
    "vendor": "the vendor, on its own word",
    "body": "a certification body, as claimed",
    "auditor": "an auditor, as claimed",
}
_FIXED_WORDS = 110
"""Room for what a fact says around its names, such as a digest."""
_MODULE_MM = 0.62
"""The side of one square of the QR code."""


class _Length(NamedTuple):
    size: float
    letters: int
    """The greatest length of one name or text."""
    findings: int
    brief: bool
    """Whether findings go without their questions, in two columns."""
    warnings: int
    facts: set[FactKey] | None
    """The keys of the facts that are shown, if not all are."""


_LENGTHS = (
    _Length(10.5, 400, 60, False, 20, None),
    _Length(9.5, 400, 60, False, 20, None),
    _Length(8.5, 400, 60, False, 20, None),
    _Length(8.5, 300, 60, True, 10, None),
    _Length(8.5, 300, 60, True, 10, _CORE | _SCOPE),
    _Length(9, 200, 60, True, 6, _CORE),
    _Length(8.5, 130, 40, True, 3, _CORE),
    _Length(8, 90, 32, True, 3, _CORE),
    _Length(8, 60, 16, True, 2, _CORE),
    _Length(8, 40, 6, True, 1, _CORE),
)


@dataclass(frozen=True)
class _Face:
    """The page's content at one length."""

    size: float
    name: str
    lead: Facts
    banner: Banner
    facts: Facts
    findings: Overview
    brief: bool
    further: list[Paragraph]
    caveats: list[Block]


def render_certificate_pdf(
    claim: AnyClaim, fingerprint: str, signed: bytes, directory: str | None
) -> bytes:
    """Return the one-page PDF, with `signed`, the file that `claim` came from, attached."""
    claim = wording.as_shown(claim)
    address = _address(claim, directory)
    files, width = {_attached_as(claim): signed}, 0.0
    if address:
        files["qr.svg"], width = _qr_code(address)
    items, is_report = wording.figures(claim), claim.kind == "report"
    sheet = {
        "title": f"{claim.kind.capitalize()} {claim.id}",
        "kind": "Report, not a certificate" if is_report else claim.kind.capitalize(),
        "subtitle": f"{'By' if is_report else 'Issued by'} {_ISSUERS[claim.role]}",
        "file": _attached_as(claim),
        "attachment": f"The signed {claim.kind}",
        "faces": [_face(claim, items, fingerprint, length) for length in _LENGTHS],
        "proof": _proof(claim, address),
        "address": address,
        "code_width": width,
    }
    return typeset("certificate.typ", sheet, claim.issued_at, files)


def _render_report_page(claim: AnyClaim, fingerprint: str, directory: str | None) -> bytes:
    """Return a report as one web page, which needs no other file."""
    claim = wording.as_shown(claim)
    proof = _proof(claim, _address(claim, directory), is_pdf=False)
    outline = directory_pages.report(claim, fingerprint, _banner(claim), proof)
    return f"<!-- {MARK} -->\n".encode() + render(outline)


def _address(claim: Claim, directory: str | None) -> str | None:
    """A report has no page in a directory, but the checker there takes it."""
    return directory and directory + (
        "verify.html" if claim.kind == "report" else page_of(claim.id)
    )


def _attached_as(claim: Claim) -> str:
    return runs.SIGNED_REPORT if claim.kind == "report" else runs.CERTIFICATE


def _banner(claim: Claim) -> Banner:
    """A report of a pass gets neither a certificate's tick nor its color."""
    warned = f"Signed with {plural(len(claim.warnings), 'warning')}." if claim.warnings else None
    cautions = (wording.origin(claim).caution, wording.reliance_words(claim), warned)
    doubts = [Piece(text, "strong") for text in cautions if text]
    said = spaced(wording.outcome(claim), *doubts)
    if claim.kind == "report" and claim.verdict == "pass":
        return Banner("reported", "Report only", said)
    return Banner(claim.verdict, VERDICT_WORDS[claim.verdict], said)


def _qr_code(address: str) -> tuple[bytes, float]:
    """Return the code as SVG, with its width in millimeters."""
    import segno

    code, drawn = segno.make_qr(address, error="m"), io.BytesIO()
    code.save(drawn, kind="svg", light="#fff")
    return drawn.getvalue(), code.symbol_size()[0] * _MODULE_MM


def _face(claim: Claim, items: list[Figures], fingerprint: str, most: _Length) -> _Face:
    short = _with_short_names(claim, most.letters)
    # Whoever holds the paper does not know who holds the key, whatever its printer knew.
    facts = [fact for fact in wording.keyed_facts(short, fingerprint) if fact.key != "directory"]
    others = [fact for fact in facts if fact.key not in _CAVEATS]
    shown = [fact for fact in others if most.facts is None or fact.key in most.facts]
    omitted = list(dict.fromkeys(quoted(fact.heading) for fact in others if fact not in shown))
    answers = checklist.items_of(items)
    measured = [item for item in items if not item.is_checklist]
    kept = sorted(measured, key=lambda item: WORST_FIRST.index(item.finding.verdict))[
        : most.findings
    ]
    if more := len(measured) - len(kept):
        omitted.insert(0, plural(more, "more requirement"))
    entries = [
        _entry(item, *name, most)
        for item, name in zip(items, wording.names(items), strict=True)
        if any(item is other for other in kept)
    ]
    entries += [checklist.entry(answers)] if answers else []
    said = f"Left out for room, and in the signed file: {joined(omitted, len(omitted))}."
    further = [wording.withheld_words(claim), said if omitted else None]
    first = wording.lead(claim)
    return _Face(
        size=most.size,
        name=short.target.name,
        lead=Facts([(fact.heading, _fact(fact, most)) for fact in shown if fact.key in first]),
        banner=_banner(claim),
        facts=Facts([(fact.heading, _fact(fact, most)) for fact in shown if fact.key not in first]),
        findings=Overview(HEADINGS, [(None, entries)]),
        brief=most.brief,
        further=[paragraph(text, soft=True) for text in further if text],
        caveats=_caveats(claim, items, {fact.key: fact.text for fact in facts}, most),
    )


def _with_short_names(claim: Claim, letters: int) -> Claim:
    """Return the claim with its names cut short, so that the words after them survive."""

    def cut(item: _Model, *keys: str, **parts: Any) -> _Model:
        texts = {key: shortened(text, letters) for key in keys if (text := getattr(item, key))}
        return item.model_copy(update=texts | parts)

    decision = claim.decision and cut(
        claim.decision, details=cut(claim.decision.details, "client_name")
    )
    return cut(
        claim,
        "issuer",
        decision=decision,
        auditor=claim.auditor and cut(claim.auditor, "client_name"),
        target=cut(claim.target, "name", "vendor", "model"),
        model=claim.model and cut(claim.model, "name"),
        data=cut(claim.data, "name"),
        scheme=cut(claim.scheme, "title", "id"),
    )


def _fact(fact: ClaimFact, most: _Length) -> list[Piece]:
    key, text = fact.key, fact.text
    if key == "subject" or (key == "generation" and "SHA-256" in text):
        words, _, digest = text.rpartition(" ")
        return spaced(words, Piece(digest, "code"))
    if key in ("id", "key", "supersedes"):
        return line(Piece(text, "code"))
    if key in ("issuer", "model", "data", "scheme"):
        return line(text)
    return line(shortened(text, most.letters + _FIXED_WORDS))


def _entry(item: Figures, name: str, requirement: str | None, most: _Length) -> Entry:
    full = entry(item)
    letters = most.letters // 3 if most.brief else most.letters
    first, *rest = line(name) if most.brief else full.name
    apart = [Piece(" "), Piece(requirement, "soft")] if requirement else []
    cut = [replace(piece, text=shortened(piece.text, letters)) for piece in (first, *apart, *rest)]
    return full._replace(name=cut, question=shortened(item.question, letters))


def _caveats(
    claim: Claim, items: list[Figures], facts: dict[FactKey, str], most: _Length
) -> list[Block]:
    supplied = sum(item.spec.basis not in ("measured", "machine", "person") for item in items)
    plugged = len(claim.plugins)
    basis = shortened(facts["basis"], most.letters + 700)
    blocks: list[Block] = [
        titled(
            "Assumed.",
            wording.meaning_of(item),
            shortened(item.reason, 2 * most.letters),
            Piece(f"({item.id})", "soft"),
        )
        for item in claim.assumptions
    ]
    blocks += [
        titled(
            "Basis.",
            basis[0].upper() + basis[1:] + "." * (basis[-1] not in ".…"),
            f"The data was supplied by the {claim.basis.data_supplied_by}.",
            f"Supplied, not measured: {plural(supplied, 'requirement')}." if supplied else None,
            f"Scored by a plug-in: {plural(plugged, 'requirement')}." if plugged else None,
            facts.get("attempts"),
            f"Format {facts['format']}" if "format" in facts else None,
        )
    ]
    if "checklist" in facts:
        blocks.append(titled("Checklist.", shortened(facts["checklist"], most.letters + 250)))
    if count := len(claim.warnings):
        shown = [shortened(text, 2 * most.letters) for text in claim.warnings[: most.warnings]]
        rest = f"The signed file has the other {count - len(shown):,}." * (count > len(shown))
        blocks += [
            titled(f"{plural(count, 'signed warning')}.", rest),
            Bullets([line(text) for text in shown]),
        ]
    return blocks


def _proof(claim: Claim, address: str | None, *, is_pdf: bool = True) -> list[Paragraph]:
    """Say how to check it. Only a certificate that is in a registry has a published status."""
    is_report, signed = claim.kind == "report", _attached_as(claim)
    if is_report or claim.basis.earlier_refusals is None:
        needs = "Ask the issuer for the public key that is named above, and save it as issuer.pub."
        flags = "--key issuer.pub" + " --report" * is_report
    else:
        needs = (
            "It may since have been suspended or withdrawn. Get the current "
            f"{TRUST_FILE} and {STATUS_FILE} from the issuer’s own site."
        )
        flags = f"--trust {TRUST_FILE} --status {STATUS_FILE}"
    name, steps = signed, f"which the issuer has. {needs} Then run this"
    if is_pdf:
        name = "report.pdf" if is_report else "certificate.pdf"
        steps = f"which is attached to the PDF. {needs} Save this PDF as {name}, run this"
    lines = [
        titled(
            "This page proves nothing by itself.",
            f"Anyone can print or edit one. What is signed is {signed}, {steps}, and compare:",
        ),
        paragraph(Piece(f"certify verify {name} {flags}", "code")),
    ]
    if address:
        unsigned = "" if claim.directory else ", which is not signed"
        lines += [
            paragraph(
                f"Or check it in a browser at this address{unsigned}, if the site is the issuer’s:"
            ),
            paragraph(Piece(address, "code")),
        ]
    cut = "Shortened texts end in “…”." if is_pdf else None
    return [*lines, paragraph(EVIDENCE_ONLY, cut, soft=True)]


def export_certificate(
    certificate: Path,
    paths: Sequence[Path],
    *,
    key: Path | None = None,
    trust: Path | None = None,
    status: Path | None = None,
    directory: str | None = None,
    overwrite: bool = False,
) -> str:
    """Write the files and return the claim's kind. Raise `InvalidCertificate` unless it holds."""
    signed = read_certificate(certificate).content
    given = None if directory is None else directory_url(directory)
    with scratch_folder() as folder:  # So the bytes that are attached are those that were verified.
        write_file(folder / runs.CERTIFICATE, signed)
        result = verify(folder / runs.CERTIFICATE, key=key, trust=trust, status=status, report=True)
    claim = result.claim
    endings = (".pdf", ".html") if claim.kind == "report" else (".pdf",)
    for path in paths:
        if path.suffix.lower() not in endings:
            what = (
                "report is exported only as PDF or as a page"
                if claim.kind == "report"
                else "certificate is exported only as PDF"
            )
            raise InputError(
                f"{path}: a {what}, so end the name in {joined(endings, word='or')}. For JUnit or "
                "Markdown, name the run's folder."
            )
    check_places(paths, overwrite)
    if claim.directory and given not in (None, claim.directory):
        raise InputError(
            f"--directory is {given}, but the {claim.kind} was signed with {claim.directory}. "
            "Leave out --directory."
        )
    if not (claim.directory or given or claim.kind == "report"):
        log.warning(
            "The page has no QR code, since the %s names no public directory. If it is listed in "
            "one, add --directory URL.",
            claim.kind,
        )
    address = claim.directory or given
    pdf = partial(render_certificate_pdf, claim, result.fingerprint, signed, address)
    page = partial(_render_report_page, claim, result.fingerprint, address)
    for path in paths:
        write_export(path, pdf if path.suffix.lower() == ".pdf" else page, overwrite)
    return claim.kind
