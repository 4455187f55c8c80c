"""A run's HTML pages: the dossier, and the summary of a bias audit."""

import re
import textwrap
from dataclasses import dataclass

from certify.dossier import scope
from certify.dossier.assessment import assumption_list, outline
from certify.dossier.finding import Detail
from certify.dossier.html import render
from certify.dossier.numbers import impact_ratio, reference
from certify.formats.disclosure import published_report
from certify.formats.report import Finding, Group, Report
from certify.formats.runs import DOSSIER, SUMMARY
from certify.formats.scheme import AUDITED_CATEGORIES, AUDITED_RATES, Requirement
from certify.notices import Notice

_SOUNDS_UNKNOWN = re.compile(
    r"unknown|unspecified|undisclosed|decline|prefer not|^not (stated|specified|disclosed)|^\?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Table:
    """One rate, for one set of categories."""

    rate: str
    by: tuple[str, ...]
    requirement: Requirement
    finding: Finding

    @property
    def title(self) -> str:
        return AUDITED_CATEGORIES[self.by]

    @property
    def categories(self) -> list[Group]:
        return [group for group in self.finding.groups if None not in group.group.values()]

    @property
    def unknown(self) -> int:
        return self.individuals - sum((group.n or 0) + group.failed for group in self.categories)

    @property
    def individuals(self) -> int:
        return sum((group.n or 0) + group.failed for group in self.finding.groups)

    @property
    def doubtful(self) -> list[str]:
        """Values that count as categories, but read as if they stood for an unknown one."""
        values = {str(value) for group in self.categories for value in group.group.values()}
        return sorted(filter(_SOUNDS_UNKNOWN.search, values))

    @property
    def notes(self) -> list[str]:
        """The table shows its exclusions itself, without splitting up the unknown categories."""
        notes = self.finding.notices.notes or map(Notice.of, self.finding.notes)
        return [note for note in notes if note.effect != "assumes"]

    @property
    def rows(self) -> list[tuple[Group, str]]:
        best = reference(self.categories)
        return [(group, impact_ratio(group, best, self.requirement)) for group in self.categories]


def render_summary(report: Report) -> bytes:
    report, scheme = published_report(report), report.setup.scheme
    findings = {finding.requirement: finding for finding in report.findings}
    tables = [
        _Table(AUDITED_RATES[spec], by, requirement, findings[requirement.id])
        for (spec, by), requirement in scheme.audited.items()
    ]
    shown = {note for table in tables for note in table.finding.notes}
    further = sum(warning not in shown for warning in report.warnings)
    # A page cuts each long text short, and this one must appear in full.
    about_data = textwrap.wrap(
        report.setup.target.data_description or "", 1000, break_on_hyphens=False
    )
    return render(
        "summary.html",
        setup=report.setup,
        assumptions=assumption_list(report.assumptions),
        tables=tables,
        further=further,
        about_data=about_data,
        scope=scope,
    )


MAX_BYTES = 1_000_000

# For ever smaller dossiers.
DETAILS = (Detail(60, 5, 100), Detail(12, 3, 50), Detail(4, 1, 20), Detail(0, 0, 10))


def render_pages(report: Report) -> dict[str, bytes]:
    """All that a run has for readers, by file name."""
    summary = {SUMMARY: render_summary(report)} if report.setup.scheme.summary else {}
    return {DOSSIER: render_dossier(report), **summary}


def render_dossier(report: Report) -> bytes:
    """The same report always gives the same bytes."""
    for most in DETAILS:
        page = render("dossier.html", outline=outline(report, most))
        if len(page) < MAX_BYTES:
            break
    return page
