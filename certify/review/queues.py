"""Which case comes next, and why."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.auditor.report import next_rows
from certify.auditor.search import Choice
from certify.bounds.arrays import Ints, Mask
from certify.bounds.draws import uniform
from certify.formats.audit import JudgedAudit
from certify.review.cases import CaseIndex

SECOND_OPINION_EVERY = 5
HELD_SECONDS = 120
"""For so long, a case on one reviewer's screen goes to no other."""
PLANNED_AHEAD = 4
"""The agent's picks at a time. The later ones serve colleagues, and a reviewer who outruns it."""

_SURE = 0.8
_LIKELIEST = {
    "errors": "It is the likeliest error left.",
    "faults": "It is a likely error, and may show another fault.",
}


class Turn(NamedTuple):
    """A case for a reviewer, with the reason why it comes now."""

    place: int
    why: str


@dataclass(frozen=True, eq=False)
class Order:
    """Places in the case index. An order is replaced whole, so nobody waits for a new one."""

    places: Ints
    """Judged rows stay among them, since a judgement can be taken back."""
    whys: dict[int, str] = field(default_factory=dict)
    slices: list[str] = field(default_factory=list)

    @classmethod
    def unjudged(cls, case_index: CaseIndex, showable: Mask) -> "Order":
        """Return the order before any judgement: the picks, and then the riskiest rows."""
        picks = case_index.audit.picks
        whys = {at: _check(case_index, at) for at, pick in enumerate(picks) if pick.explores}
        return cls(_complete(case_index, showable, np.arange(len(picks))), whys)

    @classmethod
    def chosen(
        cls, case_index: CaseIndex, showable: Mask, held: list[int], fixed: Ints, choice: Choice
    ) -> "Order":
        """Return the agent's order. Only a suspected fault goes ahead of the `fixed` picks."""
        find = pd.Index(case_index.rows).get_indexer
        picks, whys, leads = find(pd.Index(choice.picks)), {}, []
        for at, (row, place) in enumerate(zip(choice.picks, picks.tolist(), strict=True)):
            if words := choice.slice_of(row):
                whys[place] = f"A suspected fault: errors seem to gather where {words}."
                leads.append(place)
            elif place in fixed:
                continue
            elif choice.is_like_errors(row):
                whys[place] = "It tests a suspicion: it is like errors that were found."
            elif choice.explores[at]:
                whys[place] = _check(case_index, place)
            else:
                whys[place] = _LIKELIEST[case_index.audit.aim.reward]
        first = [held, leads if len(fixed) else [], fixed, picks, find(pd.Index(choice.ranking))]
        places = np.concatenate([np.asarray(part, dtype=np.int64) for part in first])
        return cls(_complete(case_index, showable, places), whys, choice.leads)


def _complete(case_index: CaseIndex, showable: Mask, first: Ints) -> Ints:
    places = pd.unique(np.append(first, np.argsort(-case_index.risk, kind="stable")))
    return np.asarray(places[showable[places]])


def _check(case_index: CaseIndex, place: int) -> str:
    if case_index.cases.confidence[place] >= _SURE:
        return "A check where the model is sure, to find faults that its confidence hides."
    return "A check on a kind of case that has seldom been judged."


class Queue:
    """Hands out cases, so that two reviewers seldom get the same one."""

    def __init__(self, case_index: CaseIndex, showable: Mask) -> None:
        self._case_index = case_index
        self.order = Order.unjudged(case_index, showable)
        self._showable = showable
        self._held: dict[str, tuple[Turn, float]] = {}

    def held_by(self, reviewer: str) -> int | None:
        return self._held[reviewer][0].place if reviewer in self._held else None

    def busy(self) -> list[int]:
        """Return the cases that are on a reviewer's screen."""
        now = time.monotonic()
        return [turn.place for turn, since in self._held.values() if now - since < HELD_SECONDS]

    def whereabouts(self, row: int, reviewer: str) -> str:
        """Return a sentence on who has an unjudged row, and when this reviewer gets it."""
        place, now = self._case_index.places[row], time.monotonic()
        if self.held_by(reviewer) == place:
            return "That is the case on your screen."
        for name, (turn, since) in self._held.items():
            if turn.place == place and now - since < HELD_SECONDS:
                return (
                    f"{name} has it open. After {HELD_SECONDS // 60} minutes it goes to whoever "
                    "next needs a case."
                )
        return "It goes to whoever next needs a case."

    def hold(self, reviewer: str, turn: Turn) -> Turn:
        self._held[reviewer] = turn, time.monotonic()
        return turn

    def release(self, reviewer: str, place: int) -> None:
        if self.held_by(reviewer) == place:
            del self._held[reviewer]

    def next_for(self, reviewer: str, judged: JudgedAudit) -> Turn | None:
        """Return the reviewer's case: the same until it is judged, so reloading skips nothing."""
        if reviewer in self._held:
            return self.hold(reviewer, self._held[reviewer][0])
        busy, first = self.busy(), None
        for turn in chain(self._second_opinions(reviewer, judged), self.upcoming(judged)):
            if turn.place not in busy:
                return self.hold(reviewer, turn)
            first = first or turn
        return first and self.hold(reviewer, first)

    def upcoming(self, judged: JudgedAudit) -> Iterator[Turn]:
        """Yield the cases that wait for a judgement, in order."""
        order, done, case_index = self.order, judged.judged, self._case_index
        if case_index.audit.certifying:
            for row in next_rows(judged):
                why = "No person judged it." if row in done else "It is next in the drawn order."
                yield Turn(case_index.places[row], why)
            return
        for place in map(int, order.places):
            if case_index.rows[place] not in done:
                is_pick = place < len(case_index.audit.picks)
                likeliest = _LIKELIEST[case_index.audit.aim.reward]
                usual = "It is one of the auditor's picks." if is_pick else likeliest
                yield Turn(place, order.whys.get(place, usual))

    def _second_opinions(self, reviewer: str, judged: JudgedAudit) -> Iterator[Turn]:
        """Yield random rows that only others have judged, by which agreement is measured."""
        own = {item.row for item in judged.standing if item.reviewer == reviewer}
        if len(own) % SECOND_OPINION_EVERY == SECOND_OPINION_EVERY - 1:
            rows = np.array(sorted(judged.judged - own), dtype=np.int64)
            for row in rows[
                np.argsort(uniform(self._case_index.audit.seed, "review/second", rows))
            ]:
                if self._showable[place := self._case_index.places[int(row)]]:
                    yield Turn(place, "It needs a second opinion.")
