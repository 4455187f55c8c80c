"""One audit folder under review. Any number of threads may call it.

A call raises `InputError`, with words for the reviewer, for what cannot be done. Whatever a call
stores is on the disk before it returns. Reviewers are told apart by the names that they give.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from threading import RLock

import numpy as np

from certify.auditor import judgements, report, store
from certify.auditor.fault_page import fault_lines
from certify.auditor.faults import FaultFinder, Faults
from certify.auditor.outcomes import disputes
from certify.auditor.report import (
    Errors,
    ending,
    next_rows,
    standing_sentences,
    summary,
    until_next_look,
)
from certify.auditor.search import Search, judgements_left
from certify.bounds.arrays import Ints, Mask
from certify.dossier.assessment import assumed
from certify.errors import InputError, SettingError
from certify.files import locked, write_file
from certify.formats import catalog
from certify.formats.audit import ERRORS_AT, Answer, Call, JudgedAudit, Judgement
from certify.formats.base import now
from certify.formats.runs import DOSSIER
from certify.review import queues, stopping, views
from certify.review.cases import CaseIndex, Explainer
from certify.review.journal import Drafts, Journal
from certify.review.queues import Order, Queue, Turn
from certify.review.views import CasePresenter, group_statistics
from certify.text import joined, quoted, visible

_JUDGEMENT_FILTERS: dict[str, tuple[Call, ...]] = {
    **{call: (call,) for call in judgements.CALLS},
    "wrong prediction": ERRORS_AT[1],
    "wrong reasoning": ERRORS_AT[2],
    "error": (*ERRORS_AT[1], *ERRORS_AT[2]),
}
"""The judgements that each of these filters takes in."""
FILTERS = (*_JUDGEMENT_FILTERS, "judged", "not judged", "disputed")
PAGE_SIZE = 50
MAX_LETTERS = {"name": 100, "true outcome": 200, "note": 2000, "answer": 2000}
_AHEAD = 3


class Conflict(InputError):
    """What a request would replace has changed since its page saw it."""

    def __init__(self, words: str, current: views.Case | views.State | Answer) -> None:
        super().__init__(words)
        self.current = current


class Review:
    def __init__(
        self,
        folder: Path,
        case_index: CaseIndex,
        explainer: Explainer | None,
        warnings: list[str],
        device: str,
        assess: stopping.Assess,
    ) -> None:
        self._folder, self._case_index, self._audit = folder, case_index, case_index.audit
        self._explainer, self._warnings = explainer, warnings
        self._lock, self._journal = RLock(), Journal(folder, case_index.audit)
        self._presenter = CasePresenter(folder, case_index, explainer)
        self._showable = self._presenter.showable
        self._queue = Queue(case_index, self._showable)
        self._stopping_rule: stopping.StoppingRule | stopping.LookRule | None = None
        if mode := self._audit.for_one_limit:
            self._stopping_rule = stopping.StoppingRule(folder, mode)
        elif self._audit.for_outcomes:
            self._stopping_rule = stopping.LookRule(folder, assess)
        self._drafts = Drafts()
        self._going_on: set[str] = set()
        self._search: Search | None = None
        self._finder: FaultFinder | None = None
        self._device = device
        self._learned: JudgedAudit | None = None
        self._rendered: tuple[JudgedAudit, bytes] | None = None

    @property
    def judged(self) -> JudgedAudit:
        with self._lock:
            return self._journal.refresh()

    def overview(self) -> views.Overview:
        audit, lost = self._audit, self._explainer and self._explainer.problem
        is_number = audit.task == "regression"
        return views.Overview(
            name=audit.name,
            medium=audit.medium,
            task=audit.task,
            classes=[] if is_number else self._case_index.groups,
            groups=self._case_index.groups,
            columns=self._case_index.columns,
            tolerance=audit.tolerance,
            rows=int(self._showable.sum()),
            picks=len(audit.picks),
            certifying=stopping.instructions(audit),
            needs_number=is_number and audit.for_outcomes is not None,
            needs_class=judgements.lacks_outcome(audit, "wrong prediction"),
            question=audit.question,
            questions={
                key: text
                for key, text in report.QUESTIONS.items()
                if key != "confused_with" or not is_number
            },
            warnings=[*audit.warnings, *self._warnings, *([lost] if lost else [])],
        )

    # The queue

    def state(self, reviewer: str) -> views.State:
        """Return the reviewer's next case and the audit's progress."""
        with self._lock:
            judged = self.judged
            name = self._name(reviewer)
            progress = self._stopping_rule.progress(judged) if self._stopping_rule else None
            end = progress and ending(judged, progress)
            stops = end and name not in self._going_on
            if not self._stopping_rule and self._queue.held_by(name) is None:
                self._hold_a_draft(name, judged)
            turn = None if stops else self._queue.next_for(name, judged)
            ahead = [item.place for item in islice(self._queue.upcoming(judged), _AHEAD)]
            # An idle explainer starts on the first that is asked for, and a busy one on the last.
            for place in [turn.place, *reversed(ahead), turn.place] if turn else ():
                self._presenter.prepare(place)
            return views.State(
                case=self._cases([turn.place], name, blind=True)[0] if turn else None,
                why=turn.why if turn else end or "Every case is judged.",
                judged=len(judged.judged),
                mine=sum(item.reviewer == name for item in judged.standing),
                errors=len(Errors.of(judged).rows & judged.judged),
                revision=self._journal.revision,
                can_undo=bool(self._journal.steps(name)),
                can_go_on=bool(stops and next_rows(judged)),
                verdict=progress.finding.verdict if progress else None,
                bound=self._stopping_rule.bound(progress)
                if self._stopping_rule and progress
                else None,
                waits_for=self._stopping_rule.waiting(judged, self._queue, name)
                if self._stopping_rule and turn
                else None,
                progress=[*standing_sentences(judged, progress), *until_next_look(judged, progress)]
                if progress
                else summary(judged),
                assumptions=assumed(progress.assumptions) if progress else [],
            )

    def _hold_a_draft(self, reviewer: str, judged: JudgedAudit) -> None:
        """The order changes with each judgement, so a case with a note might never come back."""
        own = {item.row for item in judged.standing if item.reviewer == reviewer}
        if rows := [row for row in self._drafts.rows(reviewer) if row not in own]:
            self._queue.hold(reviewer, Turn(self._place(rows[0]), "You began a note on it."))

    def go_on(self, reviewer: str) -> views.State:
        """Bring more cases after a stop. Another target or scheme may need more judgements."""
        with self._lock:
            self._going_on.add(self._name(reviewer))
        return self.state(reviewer)

    def judge(
        self,
        reviewer: str,
        row: int,
        call: str,
        label: str | None = None,
        note: str | None = None,
        seen: int | None = None,
    ) -> views.State:
        """Store a judgement, which replaces the reviewer's earlier one of the row.

        If that one is newer than the revision `seen`, raise `Conflict` instead.
        """
        label, note = _typed(label, "true outcome") or None, _typed(note, "note") or None
        with self._lock, self._journal.writing() as judged:
            name = self._name(reviewer)
            place = self._open_to(name, row)
            pick = self._presenter.explained(place)[0]
            try:
                known = judgements.known_outcomes(self._audit, (j.label for j in judged.standing))
                is_asked = call in ERRORS_AT[1]  # The screen asks before it sends a new class.
                label = judgements.outcome_of(label, self._audit, known, may_be_new=is_asked)
                found = judgements.judgement_of(pick, self._audit, call, label)
            except SettingError as error:
                raise InputError(f"For row {row}, {error}") from error
            if found is None:
                raise InputError(f"Say whether it is {joined(judgements.CALLS, word='or')}.")
            item = Judgement(
                row=row,
                judgement=found,
                label=label,
                note=note,
                reviewer=name,
                at=now(),
                case=None if place < len(self._audit.picks) else pick,
            )
            kept = [j for j in judged.standing if (j.row, j.reviewer) != (row, name)]
            judgements.require_two_outcomes(self._audit, [*kept, item])
            earlier = next((j for j in judged.standing if (j.row, j.reviewer) == (row, name)), None)
            if earlier is None or earlier.content != item.content:
                if earlier and seen is not None and self._journal.has_changed(name, row, seen):
                    raise Conflict(
                        f"Row {row} has been judged under your name meanwhile, perhaps in another "
                        "tab or on the sheet. That judgement is shown with the case. Keep it, or "
                        "judge again to replace it.",
                        self._cases([place], name, blind=True)[0],
                    )
                self._journal.append(item)
            self._drafts.drop_if_saved(name, row, note)
            self._queue.release(name, place)
        return self.state(name)

    def undo(self, reviewer: str, seen: int | None = None) -> views.State:
        """Take back the reviewer's last judgement, which stays on record, and show its case.

        It is the last as of the revision `seen`, so a repeated request takes back no other.
        """
        with self._lock, self._journal.writing():
            name = self._name(reviewer)
            if not (then := self._journal.steps(name, seen)):
                raise InputError("You have no judgement to take back.")
            steps, (_, last, before) = self._journal.steps(name), then[-1]
            if steps[-1:] == then[-1:]:
                nothing = last.model_copy(update=dict.fromkeys(("judgement", "label", "note")))
                restored = (before or nothing).model_copy(update={"undo": True, "at": now()})
                self._journal.append(restored)
                if last.note != restored.note:
                    self._drafts.restore(name, last.row, last.note)
            elif then[-1] in steps:
                raise Conflict(
                    f"Your last judgement is now one of row {steps[-1].judgement.row}, perhaps "
                    "from another tab or the sheet. Undo again to take that back.",
                    self.state(name),
                )
            self._queue.hold(
                name, Turn(self._case_index.places[last.row], "You took your judgement back.")
            )
        return self.state(name)

    def keep_draft(self, reviewer: str, row: int, note: str | None, tab: str, count: int) -> None:
        """Keep a note that is being typed, until it is saved or the review ends."""
        self._place(row)
        note = note and note.encode(errors="replace").decode()
        self._drafts.put(self._name(reviewer), row, note, tab, count)

    def trail(self) -> list[views.Bound]:
        """Return a certifying audit's bounds so far. Each later state adds a point."""
        return self._stopping_rule.trail(self.judged) if self._stopping_rule else []

    # Single cases

    def explained(self, reviewer: str, row: int) -> views.Case:
        """Return a case once it is explained. Other calls go on meanwhile."""
        with self._lock:
            name = self._name(reviewer)
            place = self._open_to(name, row)
        self._presenter.prepare(place, wait=True)
        with self._lock:
            return self._cases([place], name, blind=self._queue.held_by(name) == place)[0]

    def picture(self, reviewer: str, row: int) -> bytes:
        with self._lock:
            place = self._open_to(self._name(reviewer), row)
        return self._presenter.picture(place)

    # Exploring

    def browse(
        self,
        reviewer: str,
        *,
        group: str | None = None,
        keyword: str = "",
        column: str | None = None,
        judgement: str | None = None,
        similar_to: int | None = None,
        start: int = 0,
    ) -> views.Page:
        """Return a page of cases: the most similar first, or else the queue and then the judged.

        In certifying mode there are only the judged, since nobody may look ahead.
        """
        with self._lock:
            name, judged = self._name(reviewer), self.judged
            like = None if similar_to is None else self._open_to(name, similar_to)
        case_index, done = self._case_index, self._mask(judged.judged)
        wanted = case_index.containing(keyword, column)
        wanted &= done if self._stopping_rule else self._showable
        if group is not None:
            wanted &= case_index.group_of == self._group(group)
        if judgement is not None:
            wanted &= self._judged_as(judgement, judged)
        if like is None:
            waiting = self._queue.order.places
            waiting = waiting[~done[waiting]]
            order = np.concatenate([waiting, np.setdiff1d(np.arange(len(case_index)), waiting)])
        else:
            order = case_index.nearest_first(like)
        found, start = order[wanted[order]], max(0, start)
        with self._lock:
            cases = self._cases(found[start : start + PAGE_SIZE].tolist(), name, blind=False)
        return views.Page(cases, len(found), start)

    def statistics(self, reviewer: str) -> views.Statistics:
        with self._lock:
            name, judged = self._name(reviewer), self.judged
        live = [self._presenter.explained(at)[0] for at in self._presenter.explained_places()]
        faults = None if self._stopping_rule else self._faults(judged)
        named = {words for item in faults.listed for words in item.descriptions} if faults else ()
        return views.Statistics(
            groups=list(group_statistics(self._case_index, judged, [*judged.cases, *live], name)),
            faults=fault_lines(faults) if faults else [],
            slices=[words for words in self._queue.order.slices if words not in named],
            reviewers=list(Counter(item.reviewer for item in judged.standing).items()),
            agreements=list(report.agreements(judged)),
            agreement=report.agreement_sentences(judged),
        )

    def answer(
        self,
        reviewer: str,
        group: str,
        confused_with: Sequence[str],
        texts: Mapping[str, str],
        seen: Answer | None = None,
    ) -> Answer:
        """Store the answers to a group's guiding questions. Blanks take earlier ones back.

        `seen` are the earlier ones as the page has them. Any others raise `Conflict`.
        """
        for known in (group, *confused_with):
            self._group(known)
        written = {
            key: _typed(texts.get(key), "answer") for key in ("why", "relies_on", "appropriate")
        }
        with self._lock, self._journal.writing() as judged:
            item = Answer(
                group=group,
                confused_with=list(dict.fromkeys(confused_with)),
                reviewer=self._name(reviewer),
                at=now(),
                **written,
            )
            standing = {(a.group, a.reviewer): a for a in judged.standing_answers}
            earlier = standing.get((group, item.reviewer))
            if earlier is None or earlier != item.model_copy(update={"at": earlier.at}):
                if earlier and earlier != seen:
                    raise Conflict(
                        "Answers have been saved under your name meanwhile, perhaps in another "
                        "tab. The form now holds both. Check them, and save again.",
                        earlier,
                    )
                self._journal.append(item)
                return item
            return earlier

    # Work for the background

    def warm_up(self) -> None:
        """Start the first explanation and load the specs, since each can take seconds."""
        self._presenter.prepare_any()
        if self._stopping_rule:
            dict(catalog.specs())

    def learn(self) -> None:
        """Reorder the queue by all the judgements so far. Only one thread may call this."""
        if self._stopping_rule or self.judged is self._learned:
            return
        index, audit, showable = self._case_index, self._audit, self._showable
        self._search = self._search or Search.resume(self._folder, audit, index.cases, self._device)
        with self._lock:
            judged, held = self.judged, self._queue.busy()
        if judged.standing:
            # Picks by another strategy were asked for, so the agent explores only after them.
            fixed = np.flatnonzero(~self._mask(judged.judged)[: audit.first_picks])
            fixed = fixed[:0] if audit.adaptive else fixed
            taken, count = len(judged.judged.union(index.rows[held].tolist())), queues.PLANNED_AHEAD
            choice = self._search.choose(
                judged,
                count,
                left=count if len(fixed) else judgements_left(audit.aim, taken, count),
                pending=index.rows[held].tolist(),
                allowed=index.rows[showable],
            )
            self._queue.order = Order.chosen(index, showable, held, fixed, choice)
        else:
            self._queue.order = Order.unjudged(index, showable)
        self._learned = judged

    def dossier(self) -> bytes:
        """Return the audit's dossier, and bring the folder's copy up to date."""
        judged, rendered = self.judged, self._rendered
        if rendered is None or rendered[0] is not judged:
            rendered = judged, store.render(self._folder, judged, self._faults(judged))[0]
            with self._lock, locked(self._folder):
                if self._journal.refresh() is judged:
                    write_file(self._folder / DOSSIER, rendered[1], replace=True)
                    self._rendered = rendered
        return rendered[1]

    def _faults(self, judged: JudgedAudit) -> Faults | None:
        if not judged.standing:
            return None
        traits = self._search.traits if self._search else None
        self._finder = self._finder or FaultFinder(self._audit, self._case_index.cases, traits)
        return self._finder.find(judged)

    def _name(self, reviewer: str) -> str:
        """Return the reviewer's name, in its earlier spelling if only case or spacing differ."""
        name = visible(" ".join(_typed(reviewer, "name").split()))
        if not name:
            raise InputError("Give your name, which is stored with each judgement.")
        return judgements.known_name(name, self._journal.judged.judgements)

    def _place(self, row: int) -> int:
        place = self._case_index.places.get(row)
        if place is None or not self._showable[place]:
            raise InputError(f"Row {row} is not in this audit.")
        return place

    def _open_to(self, reviewer: str, row: int) -> int:
        place = self._place(row)
        judged = self._journal.judged
        if (
            self._stopping_rule
            and row not in judged.judged
            and place != self._queue.held_by(reviewer)
        ):
            first = next(self._queue.upcoming(judged))
            if place != first.place:
                raise InputError(f"Row {row} is not next. Cases come in the drawn order.")
        return place

    def _group(self, name: str) -> int:
        if name not in self._case_index.groups:
            raise InputError(f"The model has no prediction {quoted(name)}.")
        return self._case_index.groups.index(name)

    def _mask(self, rows: set[int]) -> Mask:
        numbers: Ints = np.fromiter(rows, np.int64, len(rows))
        return np.isin(self._case_index.rows, numbers)

    def _judged_as(self, wanted: str, judged: JudgedAudit) -> Mask:
        if wanted not in FILTERS:
            raise InputError(f"The judgement to filter by must be {joined(FILTERS, word='or')}.")
        if wanted in ("judged", "not judged"):
            return np.asarray(self._mask(judged.judged) == (wanted == "judged"))
        if wanted == "disputed":
            return self._mask(set(disputes(judged)))
        return self._mask(judged.rows_called(_JUDGEMENT_FILTERS[wanted]))

    def _cases(self, places: list[int], reviewer: str, *, blind: bool) -> list[views.Case]:
        by_place: defaultdict[int, list[Judgement]] = defaultdict(list)
        for item in self._journal.judged.standing:
            by_place[self._case_index.places[item.row]].append(item)
        cases = (self._presenter.case(at, by_place[at], reviewer, blind=blind) for at in places)
        return [
            replace(
                case, draft=self._drafts.get(reviewer, case.row), revision=self._journal.revision
            )
            for case in cases
        ]


def _typed(text: str | None, what: str) -> str:
    if len(text or "") > MAX_LETTERS[what]:
        raise InputError(f"The {what} has more than {MAX_LETTERS[what]:,} characters. Shorten it.")
    return (text or "").encode(errors="replace").decode().strip()
