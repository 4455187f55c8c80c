"""Results as Python users get them: they print as sentences, and show in a notebook."""

import html
from pathlib import Path

from certify.dossier import comparison_sentences, sentences
from certify.dossier.assessment import render_dossier
from certify.dossier.assumed import assumed
from certify.dossier.comparison import render_comparison
from certify.dossier.figures import VERDICT_WORDS, figures_of
from certify.files import StrPath
from certify.formats import runs
from certify.formats.comparison import Comparison
from certify.formats.report import Report


def framed(page: bytes) -> str:
    """A whole page for a notebook's output cell, with its styles kept apart from the notebook's."""
    return (
        f'<iframe title="Dossier" sandbox srcdoc="{html.escape(_without_jumps(page.decode()))}" '
        'style="width:100%;height:44rem;border:1px solid #d5dae1"></iframe>'
    )


def _without_jumps(page: str) -> str:
    """Inside a frame, `#name` would load the notebook itself."""
    return page.replace('<a href="#', '<a href="about:srcdoc#')


class ShownReport(Report):
    def __repr__(self) -> str:
        lines = [f"{VERDICT_WORDS[self.verdict]}. {sentences.headline(self)}"]
        for item in figures_of(self.findings, self.setup.scheme):
            said = sentences.in_full(item, self.setup)
            lines.append(f"- {item.requirement.id}: {item.verdict}. {said}")
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return framed(render_dossier(self))


class ShownComparison(Comparison):
    def __repr__(self) -> str:
        return "\n".join([*comparison_sentences.summary(self), *assumed(self.assumptions)])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return framed(render_comparison(self))


def shown(report: Report) -> Report:
    return ShownReport(**dict(report))


def load_report(run: StrPath) -> Report:
    """The report of a stored run, as it stands. `replay` tells whether it is true."""
    runs.require_run(Path(run))
    return shown(runs.read_report(Path(run)))
