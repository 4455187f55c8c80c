"""How a drawn audit stands during its review, which tells when to stop judging."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from certify.auditor import store
from certify.auditor.outcome_standing import OutcomeDraw, judgements_digest, read_standing
from certify.dossier.numbers import exact
from certify.formats.audit import Audit, Certifying, JudgedAudit, Progress
from certify.review.queues import Queue
from certify.review.views import Bound
from certify.text import joined, plural

Assess = Callable[[JudgedAudit], None]
_POINTS = 30


def instructions(audit: Audit) -> str | None:
    """Return the sentences that tell a reviewer what a drawn audit settles."""
    if audit.for_outcomes:
        what = "number" if audit.task == "regression" else "outcome"
        return (
            f"This settles {joined(audit.drawn_for)}. What counts is each case's true {what}, and "
            'none can be skipped. "Unsure" counts in the worst way, and so does an outcome that is '
            "changed later."
        )
    if (mode := audit.for_one_limit) is None:
        return None
    limit = f"This settles {mode.requirement.id}: at most {exact(mode.requirement.at_most or 0)}"
    order = 'come in the drawn order, and none can be skipped. "Unsure" counts against a pass.'
    if mode.replies:
        return f'{limit} "{mode.replies.question.against}". Replies {order}'
    what, other = ("predictions", "reasoning") if mode.level == 1 else ("reasoning", "prediction")
    return f'{limit} wrong {what}. Cases {order} "Wrong {other}" alone does not count here.'


class StoppingRule:
    """Follows a certifying audit's bound, which tells when enough rows are judged."""

    def __init__(self, folder: Path, mode: Certifying) -> None:
        self._folder, self._mode, self._draw = folder, mode, store.read_draw(folder)
        self._latest: tuple[JudgedAudit, Progress] | None = None

    def progress(self, judged: JudgedAudit) -> Progress:
        latest = self._latest
        if latest is None or latest[0] is not judged:
            found = store.progress_of(self._folder, self._draw, judged, latest and latest[1])
            latest = self._latest = judged, found
        return latest[1]

    def bound(self, progress: Progress) -> Bound:
        own, limit = progress.by_judgements, self._mode.requirement.at_most or 0.0
        lower, upper = own.lower or 0.0, 1.0 if own.upper is None else own.upper
        look = progress.next_look and self._mode.picks_by_look[progress.next_look.number - 1]
        return Bound(
            own.n, own.estimate, lower, upper, limit, progress.finding.verdict, look or None
        )

    def waiting(self, judged: JudgedAudit, queue: Queue, reviewer: str) -> str | None:
        """Return why some judgements do not count yet, if an earlier row holds them back."""
        if (row := self._draw.waits_for(judged)) is None:
            return None
        rows = [pick.row for pick in judged.audit.picks]
        if not (later := len(judged.judged.intersection(rows[rows.index(row) :]))):
            return None
        return (
            f"{plural(later, 'judged row')} {'is' if later == 1 else 'are'} not in the chart yet. "
            f"Rows count in the drawn order, so it waits for row {row}. "
            + queue.whereabouts(row, reviewer)
        )

    def trail(self, judged: JudgedAudit) -> list[Bound]:
        """Return the bound after each of some evenly spaced judgements, the last among them."""
        progress, bounds = self.progress(judged), []
        now = self.bound(progress)
        steps = [end - before for end in self._mode.picks_by_look for before in (1, 0)]
        counts = np.unique([*np.linspace(0, now.judgements, _POINTS).astype(int), *steps])
        for count in counts[counts < now.judgements]:
            rows = {pick.row for pick in judged.audit.picks[:count]}
            lines = [item for item in judged.judgements if item.row in rows]
            earlier = JudgedAudit(audit=judged.audit, judgements=lines)
            progress = store.progress_of(self._folder, self._draw, earlier, progress)
            bounds.append(self.bound(progress))
        return [*bounds, now]


class LookRule:
    """Has the requirements assessed whenever a look is complete. No bound exists in between."""

    def __init__(self, folder: Path, assess: Assess) -> None:
        self._draw, self._assess = OutcomeDraw(folder), assess
        self._scheme = read_standing(folder).scheme
        self._assessed: str | None = None
        self._latest: tuple[JudgedAudit, Progress] | None = None

    def progress(self, judged: JudgedAudit) -> Progress:
        if self._latest is None or self._latest[0] is not judged:
            if (digest := judgements_digest(judged, self._scheme)) != self._assessed:
                self._assess(judged)
                self._assessed = digest
            self._latest = judged, self._draw.progress(judged)
        return self._latest[1]

    def bound(self, progress: Progress) -> None:
        return None

    def waiting(self, judged: JudgedAudit, queue: Queue, reviewer: str) -> None:
        """The progress says how many rows the next look still takes."""

    def trail(self, judged: JudgedAudit) -> list[Bound]:
        return []
