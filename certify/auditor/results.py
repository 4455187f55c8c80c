"""An audit and a trained auditor as Python users get them."""

import io
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from certify.auditor import printouts, report, store
from certify.auditor.faults import Faults
from certify.auditor.outcome_standing import read_standing
from certify.auditor.reply_sheet import write_reply_sheet
from certify.auditor.rounds import unjudged_picks
from certify.bounds.verdicts import Verdict
from certify.dossier.html import framed
from certify.errors import no_verdict
from certify.formats.audit import Audit, JudgedAudit, Judgement, Progress
from certify.formats.auditor import Auditor
from certify.formats.report import Finding
from certify.text import printed


class ShownAuditor(Auditor):
    """An auditor that prints as sentences."""

    def __repr__(self) -> str:
        return printed(printouts.auditor_printout(self))

    __str__ = __repr__

    def __bool__(self) -> bool:
        raise no_verdict("An auditor", "Look at its trial.")


class ListedFault(NamedTuple):
    """A kind of row on which the model errs more than elsewhere."""

    description: str
    size: int
    """Its rows in the pool."""
    judged: int
    errors: list[int]
    """The numbers of the rows that were judged wrong."""


class ShownAudit(Audit):
    """An audit as it stood after one step. It prints as sentences, and shows its dossier."""

    _folder: Path
    _judged: JudgedAudit
    _progress: Progress | None
    _findings: list[Finding]
    _faults: Faults | None
    _lines: list[str]
    _page: bytes

    @property
    def folder(self) -> Path:
        return self._folder

    @cached_property
    def sheet(self) -> pd.DataFrame:
        """The picks that are still to be judged, in order and indexed by their rows' numbers."""
        if self.question:
            content = write_reply_sheet(self, store.read_exchanges(self._folder, self))
        else:
            content = store.sheet_of(self._folder, self, self.picks)
        sheet = pd.read_csv(io.BytesIO(content), dtype=object, na_filter=False).astype({"row": int})
        return sheet.set_axis(sheet["row"].tolist()).loc[self._waiting].copy()

    @property
    def _waiting(self) -> list[int]:
        if self.certifying:
            return report.next_rows(self._judged)
        return [pick.row for pick in unjudged_picks(self._judged)]

    @property
    def judgements(self) -> list[Judgement]:
        """Each reviewer's latest on each row."""
        return self._judged.standing

    @property
    def errors(self) -> list[int]:
        """The judged rows that are errors, by their numbers."""
        return sorted(report.Errors.of(self._judged).rows & self._judged.judged)

    @property
    def faults(self) -> list[ListedFault]:
        return [
            ListedFault(item.words, item.tally.rows, item.tally.judged, item.tally.errors)
            for item in (self._faults.listed if self._faults else ())
        ]

    @property
    def verdict(self) -> Verdict | None:
        """That of a draw, on the requirements that it was drawn for."""
        return self._progress.finding.verdict if self._progress else None

    @property
    def findings(self) -> list[Finding]:
        return self._findings

    @property
    def finished(self) -> bool:
        """Whether this is a draw that is settled, or that more judgements cannot settle."""
        return bool(self._progress and report.ending(self._judged, self._progress))

    def __repr__(self) -> str:
        then = "Then hand it to certify.audit_judge."
        is_open = self._waiting and not self.finished
        steps = printouts.how_to_judge(self, "its sheet", then) if is_open else []
        return printed([*self._lines, *steps, *(f"Warning: {text}" for text in self.warnings)])

    __str__ = __repr__

    def __bool__(self) -> bool:
        if self.verdict is None:
            raise no_verdict("An audit of picked rows", "Look at its errors and faults.")
        return self.verdict == "pass"

    def _repr_html_(self) -> str:
        return framed(self._page)


def shown(
    folder: Path,
    judged: JudgedAudit,
    lines: Sequence[str] = (),
    faults: Faults | None = None,
) -> ShownAudit:
    """Return the audit with the `lines` on its latest step. Give the `faults` if known."""
    result = ShownAudit(**dict(judged.audit))
    faults = faults or store.find_faults(folder, judged)
    page, progress = store.render(folder, judged, faults)
    result._folder, result._judged, result._faults = folder.absolute(), judged, faults
    result._page, result._progress, result._lines = page, progress, list(lines)
    if judged.standing or not lines:
        result._lines += printouts.judged_lines(judged, progress, faults)
    elif progress:
        result._lines += [f"Warning: {reason}" for reason in report.obstacles(progress)]
    if progress and progress.worded:
        result._findings = read_standing(folder).findings if progress.worded.standing else []
    else:
        result._findings = [progress.finding] if progress else []
    return result
