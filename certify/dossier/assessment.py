"""The dossier of an assessment: one HTML file that needs nothing else and stays under 1 MB."""

from certify.dossier.bias_audit import render_summary
from certify.dossier.finding import Detail
from certify.dossier.outline import outline
from certify.dossier.pages import render
from certify.formats.report import Report
from certify.formats.runs import DOSSIER, SUMMARY

MOST_BYTES = 1_000_000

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
        if len(page) < MOST_BYTES:
            break
    return page
