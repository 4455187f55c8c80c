"""The dossier of an assessment: one HTML file that needs nothing else and stays under 1 MB."""

from itertools import groupby
from typing import NamedTuple

from certify.dossier import charts, scope, sentences
from certify.dossier.bias_audit import render_summary
from certify.dossier.figures import figures_of
from certify.dossier.pages import render
from certify.dossier.ratios import impact_ratio, reference
from certify.formats.report import Finding, Group, Report
from certify.formats.runs import DOSSIER, SUMMARY

MOST_BYTES = 1_000_000

# Groups in a table, worst cases and warnings, for ever smaller dossiers.
_DETAIL = ((60, 5, 100), (12, 3, 50), (4, 1, 20), (0, 0, 10))


class _GroupTable(NamedTuple):
    names: str
    groups: list[Group]
    left_over: int
    best: Group | None
    """The group that impact ratios are taken against, whether or not it is shown."""


def render_pages(report: Report) -> dict[str, bytes]:
    """All that a run has for readers, by file name."""
    summary = {SUMMARY: render_summary(report)} if report.setup.scheme.summary else {}
    return {DOSSIER: render_dossier(report), **summary}


def render_dossier(report: Report) -> bytes:
    """The same report always gives the same bytes."""
    for groups, cases, warnings in _DETAIL:
        page = render(
            "dossier.html",
            report=report,
            setup=report.setup,
            items=figures_of(report.findings, report.setup.scheme),
            most={"groups": groups, "cases": cases, "warnings": warnings},
            sentences=sentences,
            charts=charts,
            scope=scope,
            impact_ratio=impact_ratio,
            group_tables=_group_tables,
        )
        if len(page) < MOST_BYTES:
            break
    return page


def _group_tables(finding: Finding, most: int) -> list[_GroupTable]:
    """One for each attribute, or combination of attributes."""
    tables = []
    for names, members in groupby(finding.groups, key=lambda group: list(group.group)):
        groups = list(members)
        by_rate = sorted(range(len(groups)), key=lambda index: groups[index].rate or 0)
        named = (finding.lowest, finding.highest, finding.short_group)
        order = [index for index, group in enumerate(groups) if group.group in named]
        order += [index for pair in zip(by_rate, reversed(by_rate), strict=True) for index in pair]
        shown = sorted(list(dict.fromkeys(order))[:most])
        kept, left_over = [groups[index] for index in shown], len(groups) - len(shown)
        tables.append(_GroupTable(" × ".join(names), kept, left_over, reference(groups)))
    return tables
