"""The geometry of charts: an estimate with its bounds and its limit, and small line charts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from certify.dossier.blocks import Chart, LineChart, Mark
from certify.dossier.numbers import Figures, Unit, exact

_MARGIN = 4.0
_NARROWEST = 300
"""The pixels of an axis on a phone."""
_LETTER = 7.5
"""The pixels of a digit in a tick's label."""
_MAX_POINTS = 300


class Scale(NamedTuple):
    """Positions are percentages of the picture's width, so that text keeps its size."""

    low: float
    high: float
    step: float

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(_MARGIN + share * (100 - 2 * _MARGIN), 2)

    def anchor(self, value: float) -> str:
        """Return how to align a label so that it stays inside the picture."""
        return "start" if self.at(value) < 28 else "end" if self.at(value) > 72 else "middle"

    @property
    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [round(self.low + index * self.step, 12) for index in range(count + 1)]


def scale_for(item: Figures) -> Scale:
    """Return a scale from the ideal value to just past the worst one shown."""
    finding, limit = item.finding, item.requirement.limit
    values = [finding.lower, finding.upper, finding.estimate, limit.value if limit else None]
    shown = [value for value in values if value is not None]
    if item.span != (0, 1) or not 0 <= min(shown) <= max(shown) <= 1:
        low, high = min(0, *shown), max(0, *shown)
        step = round_step(max(1.1 * (high - low), 1e-6))
        return Scale(
            math.floor(low / step) * step, (math.floor(high / step + 1e-9) + 1) * step, step
        )
    higher = item.spec.better == "higher"
    reach = max(1.2 * (1 - min(shown) if higher else max(shown)), 1e-6)
    step = min(round_step(reach), 0.2)
    span = min(math.ceil(reach / step) * step, 1.0)
    return Scale(1 - span, 1.0, step) if higher else Scale(0.0, span, step)


def round_step(reach: float) -> float:
    """Return the smallest round step of which five cover the reach."""
    power = 10.0 ** math.floor(math.log10(reach / 5))
    return next(m * power for m in (1, 2, 5, 10) if m * power * 5 >= reach)


def range_chart(item: Figures) -> Chart:
    """Return the chart of a finding's estimate, bounds and limit."""
    finding, limit, scale = item.finding, item.requirement.limit, scale_for(item)
    axis = (scale.at(scale.low), scale.at(scale.high))

    estimate = finding.estimate or 0
    caption = f"The bar covers what is plausible, given the luck of the sample: {item.bounds}."
    edge, hatched = None, None
    if limit:
        at = scale.at(limit.value)  # Its label stands beside the line, on the side with more room.
        edge = Mark(at, f"Limit: {item.limit}", "start" if at < 50 else "end")
        hatched = (axis[0], edge.at) if limit.side == "at_least" else (edge.at, axis[1])
        caption += " All of it must lie outside the hatched area."
    return Chart(
        description=f"Measured {item.estimate}; plausible from {item.bounds}; {item.limit}",
        caption=caption,
        axis=axis,
        ticks=_ticks(scale, item.unit),
        bounds=(scale.at(finding.lower or 0), scale.at(finding.upper or 0)),
        estimate=Mark(scale.at(estimate), f"Measured: {item.estimate}", scale.anchor(estimate)),
        limit=edge,
        hatched=hatched,
    )


def _ticks(scale: Scale, unit: Unit) -> list[Mark]:
    """Label as many ticks as have room on a phone. Long labels at the ends point inward."""
    texts = [exact(tick, unit.on_axis) for tick in scale.ticks]
    letters, last = max(map(len, texts)), len(texts) - 1
    ends = {0: "start", last: "end"} if letters > 4 else {}
    room = _LETTER * (letters + 1) * (1.5 if ends else 1)
    every = min(math.ceil(room * last / _NARROWEST), last)
    return [
        Mark(scale.at(tick), "" if index % every else text, ends.get(index, "middle"))
        for index, (tick, text) in enumerate(zip(scale.ticks, texts, strict=True))
    ]


class Series(NamedTuple):
    """Values to plot. Their coordinates run from 0 to 100, with y downward as in SVG."""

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
        """Return the coordinates. A long series keeps only the extremes of each stretch."""
        pairs = list(zip(self.xs, self.ys, strict=True))
        step = math.ceil(2 * len(pairs) / _MAX_POINTS)
        if len(pairs) > _MAX_POINTS:
            stretches = [pairs[start : start + step] for start in range(0, len(pairs), step)]
            pairs = sorted(
                {pick(part, key=lambda pair: pair[1]) for part in stretches for pick in (min, max)}
            )
        return [(self.x(x), self.y(y)) for x, y in pairs]


def line_chart(series: Series, description: str, height: int) -> LineChart:
    """Return a bare curve, for a table's cell."""
    return LineChart(description, height, series.points)


def _place(value: float, low: float, high: float) -> float:
    return round(100 * min(max((value - low) / ((high - low) or 1), 0), 1), 2)
