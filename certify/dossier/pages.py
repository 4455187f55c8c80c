"""A run's HTML pages: the dossier, and the summary of a bias audit."""

from certify.dossier.assessment import outline
from certify.dossier.finding import Detail
from certify.dossier.html import render
from certify.formats.report import Report
from certify.formats.runs import DOSSIER, SUMMARY

MAX_BYTES = 1_000_000

DETAILS = (Detail(60, 5, 100), Detail(12, 3, 50), Detail(4, 1, 20), Detail(0, 0, 10))
"""The levels of detail, from the fullest down. A dossier takes the first that fits `MAX_BYTES`."""


def render_pages(report: Report) -> dict[str, bytes]:
    """Return a run's pages by file name."""
    pages = {DOSSIER: render_dossier(report)}
    if report.setup.scheme.summary:
        from certify.dossier.summary import summary_outline

        pages[SUMMARY] = render(summary_outline(report))
    return pages


def render_dossier(report: Report) -> bytes:
    """Return the dossier as HTML. The same report always gives the same bytes."""
    for most in DETAILS:
        page = render(outline(report, most))
        if len(page) < MAX_BYTES:
            break
    return page
