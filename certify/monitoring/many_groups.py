"""Chooses which groups to pair, where there are too many to hold each against every other.

The groups with the lowest and the highest rates so far are paired with each other, and with all the
rest as one group. That group's rate lies between the lowest and the highest, so it meets any limit
that they meet. The choice rests on earlier rows alone, so it needs no share of α.
"""

import math
from collections.abc import Iterator, Mapping

from certify.formats.monitor import Capital

ALL_PAIRS_UP_TO = 60
_AT_EACH_END = 5
_FADING = 0.95
"""What is left of the earlier rows at each new choice, so that a change comes to the top."""
_MIN_PERIOD, _ROWS_PER_GROUP = 500, 5


class GroupChoice:
    """The groups' running rates, and the groups that are paired for the present."""

    def __init__(self, stored: Capital) -> None:
        self.rates, self.chosen = dict(stored.rates), dict(stored.chosen)
        self.rows_left = stored.rows_to_choice

    def periods(self, rows: int, groups: int) -> Iterator[tuple[int, int]]:
        """Divide so many rows into spans. Each choice is forgotten when its period is over."""
        start = 0
        while start < rows:
            if not self.rows_left:
                self.rows_left, self.chosen = max(_MIN_PERIOD, _ROWS_PER_GROUP * groups), {}
                self.rates = {
                    key: (round(counted * _FADING, 3), round(size * _FADING, 3))
                    for key, (counted, size) in self.rates.items()
                }
            stop = min(rows, start + self.rows_left)
            self.rows_left -= stop - start
            yield start, stop
            start = stop

    def choose(self, table: str, groups: Mapping[str, object]) -> None:
        """Choose the groups that lie the most standard errors below and above the common rate."""
        rates = {key: self.rates.get(key, (0.0, 0.0)) for key in groups}
        counted, rows = map(sum, zip(*rates.values(), strict=True))
        common = counted / rows if rows else 0.0
        order = sorted(
            rates, key=lambda k: (rates[k][0] - common * rates[k][1]) / math.sqrt(rates[k][1] + 1)
        )
        self.chosen[table] = sorted({*order[:_AT_EACH_END], *order[-_AT_EACH_END:]})

    def count(self, group: str, counted: float, rows: float) -> None:
        before = self.rates.get(group, (0.0, 0.0))
        self.rates[group] = before[0] + counted, before[1] + rows
