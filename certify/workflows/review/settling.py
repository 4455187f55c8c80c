"""Certifying mode: the bound after each judgement, and when to stop."""

from pathlib import Path

import numpy as np

from certify.dossier import sentences
from certify.dossier.audit import figures
from certify.dossier.figures import exact
from certify.formats.audit import Certifying, JudgedAudit
from certify.formats.report import Finding
from certify.workflows.audit import store
from certify.workflows.review.views import Bound

_POINTS = 30


def brief(mode: Certifying) -> str:
    what, other = ("predictions", "reasoning") if mode.level == 1 else ("reasoning", "prediction")
    return (
        f"This settles {mode.requirement.id}: at most {exact(mode.requirement.at_most or 0)} wrong "
        f'{what}. Cases come in the drawn order, and none can be skipped. "Unsure" counts against '
        f'the model. "Wrong {other}" alone does not count here.'
    )


class Settler:
    def __init__(self, folder: Path, mode: Certifying) -> None:
        self._folder, self._mode, self._turns = folder, mode, store.read_turns(folder)
        self._latest: tuple[JudgedAudit, Finding] | None = None

    def finding(self, judged: JudgedAudit) -> Finding:
        latest = self._latest
        if latest is None or latest[0] is not judged:
            latest = self._latest = judged, store.finding_so_far(self._folder, self._turns, judged)
        return latest[1]

    def bound(self, finding: Finding) -> Bound:
        lower, upper = finding.lower or 0.0, 1.0 if finding.upper is None else finding.upper
        limit = self._mode.requirement.at_most or 0.0
        return Bound(finding.n, finding.estimate, lower, upper, limit, finding.verdict)

    def trail(self, judged: JudgedAudit) -> list[Bound]:
        """The bound as it was after each of some evenly spaced judgements, the last among them."""
        now, bounds = self.finding(judged), []
        for count in np.unique(np.linspace(0, now.n, _POINTS).astype(int))[:-1]:
            rows = {pick.row for pick in judged.audit.picks[:count]}
            lines = [item for item in judged.standing if item.row in rows]
            earlier = JudgedAudit(audit=judged.audit, judgements=lines)
            bounds.append(self.bound(store.finding_so_far(self._folder, self._turns, earlier)))
        return [*bounds, self.bound(now)]

    def progress(self, judged: JudgedAudit) -> list[str]:
        finding = self.finding(judged)
        if finding.estimate is None:
            return []
        return [sentences.finding_sentence(figures(judged, finding))]

    def ending(self, judged: JudgedAudit) -> str | None:
        """Why to stop now, if there is a reason."""
        verdict = self.finding(judged).verdict
        if verdict != "inconclusive":
            return (
                f"Stop here. It is settled: {verdict}. Give this folder to certify assess "
                "--attach, which makes the finding that can be signed."
            )
        if len(judged.judged) == len(judged.audit.picks):
            return (
                "Every drawn row is judged, and it is not settled. That would take a larger "
                "--budget, or more rows."
            )
        return None
