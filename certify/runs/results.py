"""Results as Python users get them: they print as sentences, and show in a notebook."""

from pathlib import Path

from certify.dossier import sentences
from certify.dossier.assessment import assumed
from certify.dossier.html import framed
from certify.dossier.numbers import VERDICT_WORDS, figures_of
from certify.dossier.pages import render_dossier
from certify.files import StrPath
from certify.formats import runs
from certify.formats.report import Report


class ShownReport(Report):
    def __repr__(self) -> str:
        lines = [f"{VERDICT_WORDS[self.verdict]}. {sentences.headline(self)}"]
        lines += assumed(self.assumptions)
        for item in figures_of(self.findings, self.setup.scheme, self.setup.outcomes.task):
            said = sentences.in_full(item, self.setup)
            lines.append(f"- {item.requirement.id}: {item.verdict}. {said}")
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])

    __str__ = __repr__

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def _repr_html_(self) -> str:
        return framed(render_dossier(self))


def shown(report: Report) -> Report:
    """Return the report in a form that prints as sentences and shows in a notebook."""
    return ShownReport(**dict(report))


def load_report(run: StrPath) -> Report:
    """Return a stored run's report without checking it. `replay` tells whether it is true."""
    runs.require_run(Path(run))
    return shown(runs.read_report(Path(run)))
