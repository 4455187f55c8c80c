"""One requirement's chance of a pass in a table of any size, under the scheme's conditions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from certify.bounds.outlooks import Name, Outlook
from certify.bounds.prospects import Oversampling, Prospect, power_of_all, prospects
from certify.bounds.sample_size import MAX_ROWS, POWER, smallest_size
from certify.formats.scheme import Conditions
from certify.statistics.coverage import is_excluded
from certify.text import plural

_Kept = tuple[tuple[int, ...], ...]
_WORTH_TELLING = 0.05
"""Cells that are not shrunk together, as bands of probability, make any smaller chance too low."""
_UNSEEN = "The pilot has no scored row of some group, class or slice. Use a larger pilot."


def none_held_out(rows: int) -> float:
    return 0.0


@dataclass(frozen=True)
class Need:
    """What a requirement asks of a sample. By default it passes at any size."""

    requirement: str
    conditions: Conditions
    outlooks: Sequence[Outlook] = ()
    """Their rows count those that were scored."""
    obstacles: Sequence[str] = ()
    """What keeps it from a pass at any size."""
    unknown: str | None = None
    """Why no size can be told, although one may exist."""
    pilot_fails: bool = False
    """Whether the pilot's own bounds show that the limit is missed."""
    sample: int | None = None
    smallest_segment: float = 1.0
    """Its share of the rows. Each segment has a sample of its own, and this one fills its last."""
    held_out: Callable[[int], float] = none_held_out
    """How many rows of a table of this size serve to prepare the score."""
    _known: dict[_Kept, list[Prospect]] = field(default_factory=dict)

    @cached_property
    def rows(self) -> int | None:
        """The size that it needs alone."""
        if self.obstacles or not self.outlooks:
            return None
        return smallest_size(self.power, self.conditions.min_rows)

    @property
    def chance_met(self) -> float | None:
        if self.obstacles or not self.outlooks or self._is_stated:
            return None
        members = self._prospects(self._scored(self.rows or MAX_ROWS), None)
        if not members or any(item.is_unseen for item in members):
            return None
        chance = round(math.prod(item.chance_met for item in members), 2)
        return chance if chance >= _WORTH_TELLING or self.pilot_fails else None

    @property
    def status(self) -> Literal["sized", "any size", "no size", "unknown"]:
        if self.rows:
            return "sized"
        if not self.reasons:
            return "any size"
        is_unknown = self.reasons[0] in (self.unknown, _UNSEEN, _unsettled(self.chance_met))
        return "unknown" if is_unknown else "no size"

    def power(self, rows: int, oversampling: Oversampling | None = None) -> float:
        return self._power(self._scored(rows), oversampling)

    @cached_property
    def reasons(self) -> list[str]:
        """Return why no size will do, or nothing if one will."""
        if self.obstacles or not self.outlooks or self.rows:
            return [self.unknown] if self.unknown else list(map(str, self.obstacles))
        members = self._prospects(MAX_ROWS, None)
        if any(item.verdict == "fail" for item in members):
            if not (self._is_stated or self.pilot_fails):
                return [_unsettled(self.chance_met)]
            what = "figure" if self._is_stated else "pilot"
            return [f"The {what} misses the limit. More rows would only make the failure certain."]
        if any(item.is_unseen for item in members):
            return [_UNSEEN]
        if self.sample and (scored := smallest_size(lambda rows: self._power(rows, None))):
            enough = math.ceil(scored * self.smallest_segment)
            return [
                f"The scheme scores only {plural(self.sample, 'row')}, which is too few for a "
                f"chance of {POWER:.0%}. Its sample would have to be {enough:,}."
            ]
        if any(cell.most > cell.least for item in self.outlooks for cell in item.cells):
            return [
                "The rows that lack a prediction, a true outcome, a group or a unit use up the "
                "room that the limit leaves. More rows of the same kind would not help."
            ]
        if not self._is_stated:
            return [_unsettled(self.chance_met)]
        return ["The figure lies so near the limit that more rows would not help."]

    @property
    def _is_stated(self) -> bool:
        return any(item.is_stated for item in self.outlooks)

    def _scored(self, rows: int) -> float:
        return min(rows - self.held_out(rows), (self.sample or rows) / self.smallest_segment)

    def _power(self, scored: float, oversampling: Oversampling | None) -> float:
        members = self._prospects(scored, oversampling)
        if not members or any(item.verdict != "pass" for item in members):
            return 0.0
        return power_of_all(members, scored, oversampling)

    def _prospects(self, scored: float, oversampling: Oversampling | None) -> list[Prospect]:
        """There are none if the scheme would leave fewer than two groups to compare."""
        kept: _Kept = ()
        if self.conditions.exclude_groups_under_rows:
            for item in self.outlooks:
                if item.groups and len(self._compared(item, scored, oversampling, -2)) < 2:
                    return []
            kept = tuple(self._compared(item, scored, oversampling, 2) for item in self.outlooks)
        if kept not in self._known:
            outlooks = list(map(_narrowed, self.outlooks, kept)) if kept else self.outlooks
            self._known[kept] = prospects(outlooks)
        return self._known[kept]

    def _compared(
        self, outlook: Outlook, scored: float, oversampling: Oversampling | None, luck: int
    ) -> tuple[int, ...]:
        """The groups with enough rows, if each has `luck` standard deviations more than is due."""
        conditions = self.conditions.model_copy(update={"exclude_groups_under_share": 0.0})

        def is_compared(name: Name, share: float) -> bool:
            rows = scored * share * (oversampling.gain(name) or 1 if oversampling else 1)
            return not is_excluded(dict(name), int(rows + luck * math.sqrt(rows)), conditions, 1)

        return tuple(at for at, group in enumerate(outlook.groups) if is_compared(*group))


def _unsettled(chance_met: float | None) -> str:
    chance = f" The chance that the model meets it is {chance_met:.0%}." if chance_met else ""
    return (
        "The pilot's figure is not within the limit, but that may be its own noise."
        f"{chance} A larger pilot would tell."
    )


def _narrowed(outlook: Outlook, kept: Sequence[int]) -> Outlook:
    if not outlook.groups:
        return outlook
    cells, groups = [outlook.cells[at] for at in kept], [outlook.groups[at] for at in kept]
    return outlook._replace(cells=cells, groups=groups)
