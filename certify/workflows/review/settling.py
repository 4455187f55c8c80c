"""Certifying mode: the bound after each judgement, and when to stop."""

from pathlib import Path

import numpy as np

from certify.dossier.figures import exact
from certify.formats.audit import Certifying, JudgedAudit, Progress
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
        self._folder, self._mode, self._guide = folder, mode, store.read_guide(folder)
        self._latest: tuple[JudgedAudit, Progress] | None = None

    def progress(self, judged: JudgedAudit) -> Progress:
        latest = self._latest
        if latest is None or latest[0] is not judged:
            latest = self._latest = judged, store.progress_of(self._folder, self._guide, judged)
        return latest[1]

    def bound(self, progress: Progress) -> Bound:
        own, limit = progress.by_judgements, self._mode.requirement.at_most or 0.0
        lower, upper = own.lower or 0.0, 1.0 if own.upper is None else own.upper
        return Bound(own.n, own.estimate, lower, upper, limit, progress.finding.verdict)

    def trail(self, judged: JudgedAudit) -> list[Bound]:
        """The bound as it was after each of some evenly spaced judgements, the last among them."""
        now, bounds = self.bound(self.progress(judged)), []
        for count in np.unique(np.linspace(0, now.judgements, _POINTS).astype(int))[:-1]:
            rows = {pick.row for pick in judged.audit.picks[:count]}
            lines = [item for item in judged.judgements if item.row in rows]
            earlier = JudgedAudit(audit=judged.audit, judgements=lines)
            bounds.append(self.bound(store.progress_of(self._folder, self._guide, earlier)))
        return [*bounds, now]
