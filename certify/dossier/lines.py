"""Small line charts. Each holds one line, so that none has to be told from another by color."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_MOST_POINTS = 300


@dataclass(frozen=True)
class Line:
    """Coordinates run from 0 to 100, with y downward as in SVG."""

    xs: Sequence[float]
    ys: Sequence[float]
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    def x(self, value: float) -> float:
        return _place(value, *self.x_range)

    def y(self, value: float) -> float:
        return round(100 - _place(value, *self.y_range), 2)

    @property
    def points(self) -> list[tuple[float, float]]:
        """A long series keeps the lowest and the highest point of each stretch."""
        pairs = list(zip(self.xs, self.ys, strict=True))
        step = math.ceil(2 * len(pairs) / _MOST_POINTS)
        if len(pairs) > _MOST_POINTS:
            stretches = [pairs[start : start + step] for start in range(0, len(pairs), step)]
            pairs = sorted(
                {pick(part, key=lambda pair: pair[1]) for part in stretches for pick in (min, max)}
            )
        return [(self.x(x), self.y(y)) for x, y in pairs]


def _place(value: float, low: float, high: float) -> float:
    return round(100 * min(max((value - low) / ((high - low) or 1), 0), 1), 2)
