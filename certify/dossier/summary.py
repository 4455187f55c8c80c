"""The summary of a bias audit's results that New York City's Local Law 144 asks to publish."""

import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from certify.dossier import sampling, scope
from certify.dossier.assessment import assumption_list, scope_section
from certify.dossier.audit_tables import Rates, audit_tables
from certify.dossier.blocks import (
    BREAK,
    Block,
    Box,
    Column,
    Facts,
    Line,
    Outline,
    Paragraph,
    Piece,
    Row,
    Section,
    Subheading,
    Table,
    callout,
    facts,
    line,
    paragraph,
    spaced,
    titled,
)
from certify.dossier.numbers import VERDICT_WORDS, WITHHELD, exact, rounded
from certify.formats.details import AuditorDetails, BiasAudit
from certify.formats.disclosure import published_report
from certify.formats.report import Group, Report
from certify.formats.setup import Setup
from certify.text import listed, plural, shortened

KIND = "Summary of bias audit results · New York City Local Law 144"

_NOT_STATED = spaced(Piece("Not stated by the vendor.", "strong"), "The rule requires it.")
_DEFINITIONS = {
    "selection": "is the share of its applicants who got the favorable outcome.",
    "scoring": (
        "is the share of its applicants who scored better than the median of the whole sample."
    ),
}


class Signer(NamedTuple):
    """What the auditor adds at signing."""

    name: str
    details: AuditorDetails

    @property
    def stated(self) -> BiasAudit:
        return self.details.bias_audit or BiasAudit()


def summary_outline(report: Report, signer: Signer | None = None) -> Outline:
    """Return the summary's content. Without a `signer`, it is the draft that a run holds."""
    tables = audit_tables(report, in_full=signer is not None)
    report = published_report(report)
    setup = report.setup
    return Outline(
        title=f"{setup.target.name}: summary of bias audit results",
        kind=KIND,
        name=setup.target.name,
        blocks=[
            *_cautions(tables, report, signer),
            _facts(setup, signer),
            *(
                Section(part, list(_part(list(own), setup, signer)))
                for part, own in groupby(tables, lambda rates: rates.part)
            ),
            _how_to_read(tables, report, signer),
            *assumption_list(report.assumptions),
            *([_how_to_check()] if signer else scope_section(setup.scheme, 200)),
            _provenance(setup),
        ],
    )


def _cautions(tables: list[Rates], report: Report, signer: Signer | None) -> Iterator[Block]:
    said = [paragraph("These figures are reported, not judged. The law sets no pass mark.")]
    if signer is None:
        draft = (
            "The law requires an independent auditor, whose signing gives the summary to publish. "
            "This page does not show who ran the audit, and it is no finding of legal conformity."
        )
        said.insert(0, titled("Draft.", draft))
    else:
        said.append(paragraph("This is no certificate, and no finding of legal conformity."))
        if report.verdict != "reported":
            own = "The audit’s scheme also has limits of its own, which are not the law’s."
            said.append(paragraph(own, f"Its verdict on those is {VERDICT_WORDS[report.verdict]}."))
    yield Box("callout", said)
    if not all(rates.has_ratios or rates.withheld for rates in tables):
        yield callout(
            Piece("Incomplete.", "strong"),
            "Some of the required impact ratios could not be calculated. The sections below say "
            "why.",
            tone="fail",
        )


def _in_full(text: str | None, *more: Piece) -> Line | None:
    """A page cuts each long piece short, and these texts must appear in full."""
    return spaced(*textwrap.wrap(text, 1000, break_on_hyphens=False), *more) if text else None


def _facts(setup: Setup, signer: Signer | None) -> Facts:
    target, favorable = setup.target, setup.outcomes.favorable
    stated = signer.stated if signer else BiasAudit()
    own = signer.details if signer else None
    auditor = f"{signer.name}, {signer.details.auditor_address}" if signer else None
    vendors = Piece("(As stated by the vendor.)", "soft")
    source = _in_full(stated.data_source) or _in_full(target.data_description, vendors)
    distributed = stated.distribution_date or target.in_use_since
    threshold, side = target.decision_threshold, target.favorable_scores
    given = "" if threshold is None else f", given {scope.decision_words(threshold, side)}"
    if setup.model is None:
        basis = "Recorded outputs. The tool itself was not examined."
    elif setup.model.is_endpoint:
        basis = "An endpoint’s responses. The tool itself was not examined."
    else:
        basis = "The tool was run on the data."
    return facts(
        ("Employer", _in_full(f"{own.client_name}, {own.client_address}") if own else None),
        ("Independent auditor", _in_full(auditor)),
        ("Auditor’s statement", _in_full(own.independence) if own else None),
        ("Date of the audit", f"{setup.assessed_at:%Y-%m-%d}"),
        ("Distribution date", str(distributed or "") or _NOT_STATED),
        ("Vendor", target.vendor or "Not stated"),
        ("Use of the tool", target.intended_use or "Not stated"),
        ("Scope of the audit", _in_full(own.scope) if own else None),
        ("Kind of data", stated.data and f"{stated.data.capitalize()} data"),
        ("Source and explanation of the data", source or _NOT_STATED),
        ("Why historical data was not used", _in_full(stated.why_not_historical)),
        ("How the test data was made", _in_full(stated.test_data_origin)),
        ("Individuals assessed", _individuals(setup)),
        ("Sampling weights", sampling.weight_words(setup) if target.weight else None),
        ("Basis", basis),
        ("Favorable outcome", listed(favorable, word="or") + given if favorable else None),
    )


def _individuals(setup: Setup) -> str:
    found, rows = setup.independence, setup.data.rows
    if found.units is None:
        drawn = f", with one record drawn for each from {rows:,}" if setup.target.unit else ""
        return f"{found.drawn:,}{drawn}"
    lacking = f", and {plural(found.without_unit, 'record')} that name no individual"
    named = plural(rows - found.without_unit, "record")
    return f"{found.units:,}, with {named}{lacking if found.without_unit else ''}"


def _part(tables: list[Rates], setup: Setup, signer: Signer | None) -> Iterator[Block]:
    for rates in tables:
        yield from _results(rates)
    if any(group.excluded for rates in tables for group in rates.categories):
        share, first = exact(setup.scheme.conditions.exclude_groups_under_share), tables[0]
        is_counted = not (first.has_units or first.segment or first.withheld)
        whole = f"{first.individuals:,} individuals" if is_counted else "records"
        yield paragraph(
            f"Each excluded category holds less than {share} of the {whole} in the data, so "
            "6 RCNY 5-301(d) allows leaving it out of the impact ratios."
        )
        why = _in_full(signer.stated.why_excluded) if signer else None
        lead = Piece("The auditor’s justification:", "strong"), Piece(" ")
        yield Paragraph([*lead, *(why or line("it is given at signing."))])
    notes = dict.fromkeys(note for rates in tables for note in rates.notes)
    yield from (paragraph(note, soft=True) for note in notes)


def _results(rates: Rates) -> Iterator[Block]:
    yield _table(rates) if rates.categories else Subheading(rates.title)
    if rates.withheld:
        yield paragraph(
            "Withheld from this draft, so as not to give away a category of under ten people."
        )
        return
    if rates.groups:
        lead = "Individuals in an unknown category, who are not in this table: "
        yield Paragraph(line(lead, Piece(f"{rates.unknown:,}", "strong"), "."))
    if rates.doubtful:
        yield titled(
            "Note:",
            f"Only blank values count as unknown. The data also has {listed(rates.doubtful)}, "
            "which this table treats as known.",
        )
    if rates.groups and not rates.has_ratios:
        yield titled(
            "No impact ratios.",
            "They need two categories that are not excluded, and a rate above zero in one.",
        )
    if rates.segment is None:
        yield from (titled("Not settled:", reason) for reason in rates.finding.reasons)


def _table(rates: Rates) -> Table:
    def row(group: Group, ratio: str) -> Row:
        counts = rates.applicants(group), group.n, group.count
        applicants, records, count = (WITHHELD if n is None else f"{n:,}" for n in counts)
        failed = [BREAK, Piece(f"and {group.failed:,} with no result", "soft")]
        return Row(
            [
                *(line(shortened(group.group[name] or "", 200)) for name in rates.by),
                *([line(applicants)] if rates.has_units else []),
                line(records, *(failed if group.failed else ())),
                line(count),
                line("none" if group.rate is None else rounded(group.rate)),
                line("excluded" if group.excluded else ratio),
            ]
        )

    counted = "Selected" if rates.rate == "selection" else "Better than the median"
    columns = [
        *(Column("Sex" if name == "sex" else "Race/ethnicity", "name") for name in rates.by),
        Column("Applicants"),
        *([Column("Records")] if rates.has_units else []),
        Column(f"Records {counted.lower()}" if rates.has_units else counted),
        Column(f"{rates.rate.capitalize()} rate"),
        Column("Impact ratio"),
    ]
    return Table(
        rates.title, columns, [row(*item) for item in rates.rows], row_headings=len(rates.by)
    )


def _how_to_read(tables: list[Rates], report: Report, signer: Signer | None) -> Section:
    blocks = [
        paragraph("A category’s", Piece(f"{rate} rate", "strong"), definition)
        for rate, definition in _DEFINITIONS.items()
        if any(rates.rate == rate for rates in tables)
    ]
    blocks.append(
        paragraph(
            "Its",
            Piece("impact ratio", "strong"),
            "is that rate over the highest rate among the categories that are not excluded. In a "
            "small category, chance moves both a lot; the audit’s dossier gives plausible ranges. "
            "A category that does not occur in the data is not listed.",
        )
    )
    if any(rates.classification for rates in tables):
        blocks.append(paragraph("For a classification, those who were given it count as selected."))
    if any(rates.segment for rates in tables):
        blocks.append(paragraph("Someone in several jobs or segments counts once in each."))
    if signer and not report.setup.target.unit:
        blocks.append(paragraph("The auditor states that each individual has one record."))
    if any(rates.has_units for rates in tables):
        blocks.append(
            titled(
                "Several records.",
                "Each applicant counts once. One with several records enters a rate with the share "
                "of them that are counted, so a rate can differ from the share of all records.",
            )
        )
    elif report.setup.independence.units is not None:
        blocks.append(titled("Several records.", "The tables count records, not individuals."))
    if report.setup.target.weight:
        blocks.append(
            titled(
                "Weights.",
                "The rates and ratios are weighted, so they estimate those of the population that "
                "the data was sampled from. The counts are not, so a rate can differ from the "
                "share that they give.",
            )
        )
    shown = {note for rates in tables for note in rates.finding.notes}
    if further := sum(warning not in shown for warning in report.warnings):
        blocks.append(titled(f"The dossier has {plural(further, 'further warning')}."))
    return Section("How to read this", blocks, short=True)


def _how_to_check() -> Section:
    blocks = [
        paragraph(
            "The auditor signed this document’s SHA-256 digest. Get the signed file that is "
            "published with it, and the auditor’s public key from the auditor. Then run this, with "
            "the names under which you saved the three:"
        ),
        paragraph(Piece("certify verify SIGNED --report --key KEY --dossier THIS-FILE", "code")),
        paragraph(
            "That shows that nothing here has changed since signing. It does not show that the "
            "auditor is independent, that the statements about the data are true, that the "
            "categories are those of the EEO-1 report, or that applicants were given notice."
        ),
    ]
    return Section("How to check this", blocks, short=True)


def _provenance(setup: Setup) -> Paragraph:
    scheme, digest = setup.scheme, setup.data.sha256
    pieces = line(
        "Scheme: ",
        scheme.title,
        f" ({scheme.id}, version {scheme.version})",
        f", which extends {scope.ancestry_words(scheme)}." if scheme.ancestry else ".",
        *((" The data’s SHA-256 digest is ", Piece(digest, "code"), ".") if digest else ()),
    )
    return Paragraph(pieces, soft=True)
