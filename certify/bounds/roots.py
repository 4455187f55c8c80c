"""Finds where a function crosses zero. Importing `scipy.optimize` takes longer than a small run."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

_MAX_STEPS = 100


class _Point(NamedTuple):
    x: float
    y: float


def find_root(
    function: Callable[[float], float],
    start: float,
    end: float,
    xtol: float = 2e-12,
    rtol: float = 4 * sys.float_info.epsilon,
) -> float:
    """Return a root between two ends with opposite signs, to within `xtol + rtol * |root|`.

    This is Brent's method (1973, chapter 4), with the tolerances of scipy's `brentq`.
    """

    def at(x: float) -> _Point:
        y = float(function(x))
        if math.isnan(y):
            raise ValueError(f"The function has no value at {x}.")
        return _Point(x, y)

    last, best = at(float(start)), at(float(end))
    if last.y == 0 or best.y == 0:
        return last.x if last.y == 0 else best.x
    if (last.y < 0) == (best.y < 0):
        raise ValueError(f"The function has the same sign at {start} and at {end}.")
    across, step, step_before = last, 0.0, 0.0  # The root lies between `best` and `across`.
    for _ in range(_MAX_STEPS):
        if (last.y < 0) != (best.y < 0):
            across = last
            step = step_before = best.x - last.x
        if abs(across.y) < abs(best.y):
            last, best, across = best, across, best
        least, half = (xtol + rtol * abs(best.x)) / 2, (across.x - best.x) / 2
        if best.y == 0 or abs(half) < least:
            return best.x
        is_closing_in = abs(step_before) > least and abs(best.y) < abs(last.y)
        guess = _interpolated_step(last, best, across) if is_closing_in else math.inf
        if 2 * abs(guess) < min(abs(step_before), 3 * abs(half) - least):
            step_before, step = step, guess
        else:
            step_before = step = half
        last, best = best, at(best.x + (step if abs(step) > least else math.copysign(least, half)))
    raise RuntimeError(f"No root was found in {_MAX_STEPS} steps.")


def _interpolated_step(last: _Point, best: _Point, across: _Point) -> float:
    """From `best` to the zero of the secant, or of the inverse parabola through three points."""
    try:
        if last.x == across.x:
            return -best.y * (best.x - last.x) / (best.y - last.y)
        to_last, to_across = ((other.y - best.y) / (other.x - best.x) for other in (last, across))
        rise = across.y * to_across - last.y * to_last
        return -best.y * rise / (to_across * to_last * (across.y - last.y))
    except ZeroDivisionError:
        return math.inf
