"""The decision rule: a verdict comes from the bounds, never from the estimate."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Verdict = Literal["pass", "fail", "inconclusive", "reported"]


class Limit(NamedTuple):
    side: Literal["at_least", "at_most"]
    value: float

    def holds(self, figure: float) -> bool:
        return figure >= self.value if self.side == "at_least" else figure <= self.value


def decide(lower: float, upper: float, limit: Limit) -> Verdict:
    """Return pass if both bounds meet the limit, fail if neither does, and else inconclusive."""
    if limit.holds(lower) and limit.holds(upper):
        return "pass"
    if not limit.holds(lower) and not limit.holds(upper):
        return "fail"
    return "inconclusive"


WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass", "reported")


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst of these verdicts."""
    return min(verdicts, key=WORST_FIRST.index)
