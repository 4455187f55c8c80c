"""Checks that a bias audit has all that Local Law 144 asks to publish, and writes those pages."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from certify.certifier.claims import require_accepted
from certify.certifier.recorder import ClericalRefusal
from certify.dossier.audit_tables import CLASS_SPEC, Rates, audit_tables
from certify.dossier.html import render
from certify.dossier.pdf import typeset
from certify.dossier.summary import KIND, Signer, summary_outline
from certify.errors import InputError, Refused
from certify.files import digest_bytes, read_bytes, write_file
from certify.formats import runs
from certify.formats.details import AuditorDetails, BiasAudit
from certify.formats.report import Report
from certify.formats.scheme import AUDITED_CATEGORIES
from certify.runs.export import is_export
from certify.text import group_name, listed, plural, quoted, shortened


def require_whole(report: Report, details: AuditorDetails) -> None:
    """Refuse, with everything at once, if a summary would lack what the rule asks for."""
    if report.setup.scheme.summary is None:
        if details.bias_audit:
            raise InputError(
                "--details has bias_audit, but the run's scheme gives no summary. Remove that, or "
                "assess with nyc-ll144 or nyc-ll144-scoring."
            )
        return
    tables = audit_tables(report, in_full=True)
    unstated = _unstated(report, tables, details.bias_audit or BiasAudit())
    lacks = [
        *(f"In --details, bias_audit needs {text}" for text in unstated),
        *dict.fromkeys(_unmeasured(report, tables)),
    ]
    if lacks:
        try:
            require_accepted(report, details)
        except Refused as refusal:
            lacks.append(str(refusal))
        lead = "The summary for Local Law 144 is not whole, so nothing is signed."
        raise ClericalRefusal("\n".join([lead, *(f"- {text}" for text in lacks)]))


def _unstated(report: Report, tables: list[Rates], stated: BiasAudit) -> Iterator[str]:
    target = report.setup.target
    if not (stated.distribution_date or target.in_use_since):
        yield "distribution_date: when the employer began to use the tool (5-303)."
    if not (stated.data_source or target.data_description):
        yield "data_source: the source and explanation of the data (5-303)."
    if stated.data is None:
        yield "data: historical, or else test with why_not_historical and test_data_origin (5-302)."
    for key, asked in (
        ("why_not_historical", "why historical data was not used"),
        ("test_data_origin", "how the test data was generated and obtained"),
    ):
        if stated.data == "test" and not getattr(stated, key):
            yield f"{key}: {asked} (5-302)."
        elif stated.data == "historical" and getattr(stated, key):
            yield f"data: test, since it has {key}. Otherwise remove that."
    excluded = [group for rates in tables for group in rates.categories if group.excluded]
    if excluded and not stated.why_excluded:
        names = listed(list(dict.fromkeys(group_name(group.group) for group in excluded)))
        yield f"why_excluded: your justification for leaving {names} out of the ratios (5-301(d))."
    if not (target.unit or stated.one_row_each):
        yield (
            "one_row_each: true, if nobody has two rows. Otherwise name the column that identifies "
            "an applicant under unit in the target, and assess again."
        )
    small = [group_name(group.group) for rates in tables for group in rates.small]
    if small and not stated.publish_small_categories:
        yield (
            "publish_small_categories: true. The rule demands every category's figures, and a "
            f"table has fewer than ten people in {listed(list(dict.fromkeys(small)))}, whose "
            "outcomes readers may then tell. To avoid that, assess more applicants or wider jobs."
        )


def _unmeasured(report: Report, tables: list[Rates]) -> Iterator[str]:
    """Yield what only another assessment can mend."""
    found, unit = report.setup.independence, report.setup.target.unit
    if found.without_unit:
        yield (
            f"{quoted(unit or '')} is blank in {plural(found.without_unit, 'row')}, so individuals "
            "cannot be counted. Fill it in, and assess again."
        )
    for rates in tables:
        is_overall = rates.segment is None
        if not rates.groups or (is_overall and not (rates.has_ratios or rates.classification)):
            why = " ".join(rates.finding.reasons) or "They need two categories, and a rate above 0."
            yield f"{rates.title} could not be calculated. {why}"
        if rates.doubtful:
            yield (
                f"The data has {listed(rates.doubtful)} as a category, so the number of unknown "
                "category would be wrong. Make such values blank, and assess again."
            )
        if is_overall and rates.has_units and rates.individuals > (found.units or 0):
            yield (
                f"The rows of one {quoted(unit or '')} differ in sex or race, so an individual "
                "would count twice. Give each the same values in every row, and assess again."
            )
    for part, count in Counter(rates.part for rates in tables).items():
        if count < len(AUDITED_CATEGORIES):
            yield f"{quoted(part)}: the scheme needs it by sex, by race and by both (5-301)."
    classes = report.setup.outcomes.classes
    given = {rates.classification for rates in tables if rates.segment is None}
    selects = any(rates.rate == "selection" for rates in tables)
    if selects and len(classes) > 2 and (lacking := [c for c in classes if c not in given]):
        yield (
            f"The tool gives {len(classes)} classifications, and the rule asks for the tables of "
            f"each (5-301(b)). Extend the scheme with {CLASS_SPEC} for {listed(lacking)}."
        )


def summary_paths(certificate: Path) -> dict[str, Path]:
    """Return where the pages go, by their names in the claim."""
    start = f"{certificate.name.removesuffix('.json')}-summary"
    return {name: certificate.with_name(start + Path(name).suffix) for name in runs.PUBLISHED}


def _require_free(certificate: Path) -> None:
    """Raise unless each page's place is free, or holds a summary whose signed file is not there."""
    bare = certificate.name.removesuffix(".json")
    other = certificate.with_name(f"{bare}.json" if bare == certificate.name else bare)
    for path in summary_paths(certificate).values():
        if path.exists() and other.is_file():
            raise InputError(f"{path}: this is the summary of {other.name}. Choose another --out.")
        if path.exists() and not (is_export(old := read_bytes(path)) or KIND.encode() in old):
            raise InputError(f"{path}: this exists and is no summary. Choose another --out.")


def write_summary(
    report: Report, auditor: str, details: AuditorDetails, certificate: Path
) -> dict[str, str]:
    """Write the page and the PDF beside the signed file's place, and return the digests to sign."""
    require_whole(report, details)
    _require_free(certificate)
    outline = summary_outline(report, Signer(auditor, details))
    pdf = typeset(
        "dossier.typ", outline, report.setup.assessed_at, header=shortened(outline.name, 40)
    )
    pages = dict(zip(runs.PUBLISHED, (render(outline), pdf), strict=True))
    for name, path in summary_paths(certificate).items():
        write_file(path, pages[name], replace=True)
    return {name: digest_bytes(content) for name, content in pages.items()}
