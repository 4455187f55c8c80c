"""A finding's numbers as text. Rounding never makes one seem to lie on the limit's other side."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import NamedTuple

from certify.dossier.names import SPEC_WORDS
from certify.formats.descriptions import Description
from certify.formats.generation import GENERATION
from certify.formats.report import Finding, Group
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.spec import Spec
from certify.text import amount, group_name, quoted

VERDICT_WORDS = {
    "pass": "Pass",
    "fail": "Fail",
    "inconclusive": "Inconclusive",
    "reported": "Reported",
}
_ANSWER_WORDS = VERDICT_WORDS | {"pass": "Met", "fail": "Not met", "inconclusive": "Unanswered"}

WITHHELD = "withheld"


class Unit(NamedTuple):
    scale: int
    digits: int
    suffix: str

    @property
    def on_axis(self) -> "Unit":
        """The same, short enough for a chart's ticks."""
        return self._replace(suffix=self.suffix.removesuffix(" points"))


PERCENT = Unit(100, 1, "%")
POINTS = Unit(100, 1, " points")
_NUMBER = Unit(1, 2, "")
_RATIO = Unit(1, 3, "")
_UNITS = {
    "percent": PERCENT,
    "points": POINTS,
    "number": _NUMBER,
    "count": Unit(1, 0, ""),
}
_FOUR_FIFTHS = 0.8
_TOO_LONG = 10**15


def exact(value: float, unit: Unit = PERCENT) -> str:
    """Write a limit or a confidence level with all the digits that its author gave it."""
    number = (Decimal(f"{value:.12g}") * unit.scale).normalize()
    if unit.scale == 1 and -int(number.as_tuple().exponent) < unit.digits:
        return f"{number:.{unit.digits}f}{unit.suffix}"
    return f"{number:,f}{unit.suffix.removesuffix('s') if number == 1 else unit.suffix}"


def rounded(
    value: float, unit: Unit = PERCENT, way: str = ROUND_HALF_EVEN, limit: float | None = None
) -> str:
    """Write a figure with the fewest digits that keep it on its own side of the limit."""
    number = Decimal(f"{value:.12g}") * unit.scale
    if abs(number) >= _TOO_LONG:
        return f"{number.normalize():e}{unit.suffix}"
    marks = [Decimal(f"{limit:.12g}") * unit.scale] if limit is not None else []
    if way == ROUND_HALF_EVEN and unit.digits:
        marks += [Decimal(0), Decimal(unit.scale)]
    for digits in range(unit.digits, unit.digits + 9):
        shown = number.quantize(Decimal(10) ** -digits, way)
        if all(shown.compare(mark) == number.compare(mark) for mark in marks):
            break
    return f"{shown + 0:,f}{unit.suffix}"


def for_task(text: str, task: str | None) -> str:
    """Return a spec's text without what it says of another kind of model than this one.

    That is a clause ", or for numbers …", and all from a sentence that opens with "For regression"
    or "For classification" up to the next such.
    """
    if task is None:
        return text
    if task != "regression":
        text = re.sub(r", or for numbers [^.?]*", "", text)
    general, *own = re.split(r"(?<=[.?]) (?=For (?:regression|classification)\b)", text)
    return " ".join([general, *(part for part in own if part.startswith(f"For {task}"))])


@dataclass(frozen=True)
class Figures:
    """A finding together with what it was held to."""

    finding: Finding
    requirement: Requirement
    spec: Spec
    confidence: float
    task: str | None = None
    """The kind of model, if the spec's texts are to speak of that alone."""

    @property
    def statistic(self) -> Description:
        return self.spec.described()

    @property
    def has_replies(self) -> bool:
        """Whether it is about a language model."""
        return self.task == GENERATION

    @property
    def is_checklist(self) -> bool:
        """Whether a person answers it, so that it has no figure and no confidence level."""
        return self.spec.basis == "person"

    @property
    def answer(self) -> str:
        """For a checklist item: who answered what, and on which document."""
        return " ".join(self.finding.remarks)

    @property
    def prediction(self) -> str:
        """What a row got, or lacks."""
        return "usable reply" if self.has_replies else "prediction"

    @property
    def question(self) -> str:
        """What heads the finding. A title such as "Declared rules hold" would read as a result."""
        if self.is_checklist:
            return str(self.requirement.parameters.get("question", self.spec.question))
        asked = for_task(self.spec.question, self.task)
        return asked.partition("?")[0].strip().removesuffix(".") + "?"

    @property
    def explanation(self) -> str:
        """What the spec adds to its question, such as how to read the figure."""
        if self.is_checklist:
            only_if = self.requirement.parameters.get("only_if")
            return f"It applies only if {str(only_if).rstrip('.')}." if only_if else ""
        return for_task(self.spec.question, self.task).partition("?")[2].strip()

    @property
    def unit(self) -> Unit:
        unit = _UNITS.get(self.spec.shown_as or self.statistic.unit, PERCENT)
        if unit is _NUMBER and self.span != (0, 1):  # Three digits of the largest figure.
            largest = max(abs(self.finding.upper or 0), abs(self.finding.lower or 0), 1e-9)
            return unit._replace(digits=min(9, max(0, 2 - math.floor(math.log10(largest)))))
        return unit

    @property
    def counts(self) -> str:
        """The spec's words, with each `{parameter}` filled in."""
        text = self.spec.counts
        for name, value in self.requirement.parameters.items():
            text = text.replace(
                f"{{{name}}}", amount(value) if isinstance(value, float) else str(value)
            )
        return text

    @property
    def span(self) -> tuple[float, float]:
        return self.spec.span(self.requirement.parameters)

    def group_figure(self, value: float | None, way: str = ROUND_HALF_EVEN) -> str:
        """Write a group's rate, or its mean."""
        unit = self.unit if self.statistic.has_means else PERCENT
        return "none" if value is None else rounded(value, unit, way)

    def group_rate(self, group: Group) -> str:
        if not group.withheld:
            return self.group_figure(group.rate)
        return WITHHELD if group.rate is None else f"about {self.group_figure(group.rate)}"

    def group_range(self, group: Group) -> str:
        if group.withheld:
            return WITHHELD
        lower = self.group_figure(group.lower, ROUND_FLOOR).removesuffix(" points")
        return f"{lower} to {self.group_figure(group.upper, ROUND_CEILING)}"

    @property
    def in_segment(self) -> str:
        """The clause that names the segment which the figures are for; empty without one."""
        segment = self.finding.segment
        return f", in the segment {group_name(segment)}" if segment else ""

    @property
    def is_segment_withheld(self) -> bool:
        """Whether the finding's segment has no figure. It then need not be the worst."""
        finding = self.finding
        return any(own.withheld for own in finding.segments if own.segment == finding.segment)

    @property
    def worst_segment(self) -> str:
        """The sentence that says which segment the figures are for; empty without segments."""
        finding = self.finding
        count = sum(None not in item.segment.values() for item in finding.segments)
        if finding.segment is None:
            is_hidden = finding.withheld and count
            return "The worst segment has too few cases to be named." if is_hidden else ""
        name = quoted(group_name(finding.segment))
        if None in finding.segment.values():
            return f"The worst result is among the rows with {name}."
        if count == 1:
            return f"The only segment is {name}."
        if self.is_segment_withheld:
            return f"Which of {count:,} segments is the worst is withheld."
        if finding.withheld:
            return f"Of {count:,} segments, the worst that can be shown is {name}."
        return f"The worst of {count:,} segments is {name}."

    @property
    def verdict(self) -> str:
        if self.is_checklist and self.finding.row_counts.not_applicable:
            return "Does not apply"
        return (_ANSWER_WORDS if self.is_checklist else VERDICT_WORDS)[self.finding.verdict]

    def _show(self, value: float | None, way: str) -> str:
        limit = self.requirement.limit
        if value is None:
            return WITHHELD if self.finding.withheld else "none"
        return rounded(value, self.unit, way, limit and limit.value)

    @property
    def estimate(self) -> str:
        if self.is_checklist:
            return "not measured"
        return self._show(self.finding.estimate, ROUND_HALF_EVEN)

    @property
    def lower(self) -> str:
        return self._show(self.finding.lower, ROUND_FLOOR)

    @property
    def upper(self) -> str:
        return self._show(self.finding.upper, ROUND_CEILING)

    @property
    def has_bounds(self) -> bool:
        finding = self.finding
        return finding.lower is not None and self.statistic.sampled and not finding.withheld

    @property
    def bounds(self) -> str:
        if self.finding.withheld:
            return WITHHELD
        return (
            f"{self.lower.removesuffix(' points')} to {self.upper}" if self.has_bounds else "none"
        )

    @property
    def limit(self) -> str:
        limit = self.requirement.limit
        if limit is None:
            return "no limit"
        if self.is_checklist:
            return "met"
        return f"{limit.side.replace('_', ' ')} {exact(limit.value, self.unit)}"

    @property
    def demand(self) -> str:
        """The limit, with what a strict spec adds to it."""
        strict = self.spec.strict and self.requirement.limit
        return f"none found, and {self.limit}" if strict else self.limit


def figures_of(
    findings: list[Finding], scheme: ResolvedScheme, task: str | None = None
) -> list[Figures]:
    """Pair each finding with its requirement and spec."""
    specs = dict(scheme.specs)
    for name in specs.keys() & SPEC_WORDS.keys() if task == GENERATION else ():
        specs[name] = specs[name].model_copy(update=SPEC_WORDS[name])
    return [
        Figures(finding, requirement, specs[requirement.spec], scheme.confidence, task)
        for finding, requirement in zip(findings, scheme.requirements, strict=True)
    ]


def reference(groups: Sequence[Group]) -> Group | None:
    """Return the group with the highest rate, or None if no ratio can be taken against it."""
    compared = [group for group in groups if group.rate is not None and group.is_compared]
    best = max(compared, key=lambda group: group.rate or 0, default=None)
    return best if len(compared) > 1 and best and best.rate else None


def impact_ratio(group: Group, best: Group | None, requirement: Requirement) -> str:
    """Write a group's rate over that of the best group.

    Readers hold a ratio without a limit against four fifths, so rounding never crosses that.
    """
    if group.is_compared and group.withheld and group.rate is None:
        return WITHHELD
    if not group.is_compared or group.rate is None or best is None or not best.rate:
        return "none"
    limit = requirement.limit
    ratio = rounded(group.rate / best.rate, _RATIO, limit=limit.value if limit else _FOUR_FIFTHS)
    is_pooled = (group.withheld or best.withheld) and group != best
    return f"about {ratio}" if is_pooled else ratio
