"""Which case comes next: the likeliest error, or in certifying mode the next one drawn."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from certify.dossier.audit import next_rows
from certify.evidence.auditor.online import Lesson
from certify.formats.audit import JudgedAudit
from certify.stats.arrays import Ints, Mask
from certify.stats.draws import uniform
from certify.workflows.review.shelf import Shelf

SECOND_OPINION_EVERY = 5
HELD_SECONDS = 120
"""For so long, a case on one reviewer's screen goes to no other."""
FIRST_CHECKS, LATER_CHECKS_EVERY = range(5, 35, 4), 250
"""After so many judgements, a case on which the model is sure. Doubt alone never leads there."""
LEAD = 0.15
"""What the auditor must have learned of a row, for it to go ahead of the picks."""


class Turn(NamedTuple):
    place: int
    why: str


@dataclass(frozen=True, eq=False)
class Order:
    """Places on the shelf. A new one replaces it whole, so nobody waits while it is worked out."""

    leads: Ints
    rest: Ints
    checks: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    slices: list[tuple[str, Mask]] = field(default_factory=list)

    @classmethod
    def of(
        cls, shelf: Shelf, showable: Mask, waiting: Mask, lesson: Lesson | None = None
    ) -> "Order":
        """Judged rows stay in `rest`, since a judgement can be taken back."""
        worth, picks = lesson.worth if lesson else shelf.risk, len(shelf.audit.picks)
        ranked = np.argsort(-worth, kind="stable")
        rest = np.concatenate([np.arange(picks), ranked[(ranked >= picks) & showable[ranked]]])
        if lesson is None or not waiting.any():
            return cls(rest[:0], rest)
        following = rest[waiting[rest].argmax()]
        leads = waiting & (worth > lesson.base + LEAD) & (worth > worth[following])
        checks = np.argsort(-lesson.suspicion, kind="stable")
        checks = checks[(waiting & (lesson.suspicion > 0))[checks]]
        return cls(ranked[leads[ranked]], rest, checks, lesson.slices)

    @property
    def places(self) -> Ints:
        return np.concatenate([self.leads, self.rest[~np.isin(self.rest, self.leads)]])


class Queue:
    def __init__(self, shelf: Shelf, showable: Mask) -> None:
        self._shelf = shelf
        self.order = Order.of(shelf, showable, showable)
        self._showable = showable
        self._held: dict[str, tuple[Turn, float]] = {}

    def held_by(self, reviewer: str) -> int | None:
        return self._held[reviewer][0].place if reviewer in self._held else None

    def hold(self, reviewer: str, turn: Turn) -> Turn:
        self._held[reviewer] = turn, time.monotonic()
        return turn

    def release(self, reviewer: str, place: int) -> None:
        if self.held_by(reviewer) == place:
            del self._held[reviewer]

    def next_for(self, reviewer: str, judged: JudgedAudit) -> Turn | None:
        """The same until the reviewer has judged it, so reloading the page skips nothing."""
        if reviewer in self._held:
            return self.hold(reviewer, self._held[reviewer][0])
        now = time.monotonic()
        busy = {turn.place for turn, since in self._held.values() if now - since < HELD_SECONDS}
        first = None
        for turn in chain(self._second_opinions(reviewer, judged), self.upcoming(judged)):
            if turn.place not in busy:
                return self.hold(reviewer, turn)
            first = first or turn
        return first and self.hold(reviewer, first)

    def upcoming(self, judged: JudgedAudit) -> Iterator[Turn]:
        order, done, shelf = self.order, judged.judged, self._shelf

        def waiting(places: Ints) -> Iterator[int]:
            return (int(place) for place in places if shelf.rows[place] not in done)

        if shelf.audit.certifying:
            for row in next_rows(judged):
                why = "No person judged it." if row in done else "It is next in the drawn order."
                yield Turn(shelf.places[row], why)
            return
        if len(done) in FIRST_CHECKS or len(done) % LATER_CHECKS_EVERY == LATER_CHECKS_EVERY - 1:
            for place in waiting(order.checks):
                yield Turn(place, "It is a spot check, for errors that the model's doubt hides.")
        for place in waiting(order.leads):
            words = next((words for words, inside in order.slices if inside[place]), None)
            like = f"Errors seem to gather where {words}." if words else "It is like errors found."
            yield Turn(place, like)
        for place in waiting(order.rest):
            is_pick = place < len(shelf.audit.picks)
            why = (
                "It is one of the auditor's picks."
                if is_pick
                else "It is the likeliest error left."
            )
            yield Turn(place, why)

    def _second_opinions(self, reviewer: str, judged: JudgedAudit) -> Iterator[Turn]:
        """Random rows that only others have judged. Without them, agreement would be unknown."""
        own = {item.row for item in judged.standing if item.reviewer == reviewer}
        if len(own) % SECOND_OPINION_EVERY == SECOND_OPINION_EVERY - 1:
            rows = np.array(sorted(judged.judged - own), dtype=np.int64)
            for row in rows[np.argsort(uniform(self._shelf.audit.seed, "review/second", rows))]:
                if self._showable[place := self._shelf.places[int(row)]]:
                    yield Turn(place, "It needs a second opinion.")
