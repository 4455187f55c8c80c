"""Plain conditions on a table's columns, such as "age over 60", from which patterns are built.

They come from the columns alone, never from which rows are wrong.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from certify.stats.arrays import Floats, Mask
from certify.text import shortened, visible

_MOST_VALUES = 30
_FEW_NUMBERS = 12
_ROWS_FOR_A_CUT = 8
_MOST_CUTS = 24

Condition = tuple[str, Mask]


def conditions(frame: pd.DataFrame) -> Iterator[Condition]:
    for label, column in frame.items():
        name = _shown(label)
        texts = column.astype(object).map(str).str.strip()
        blank = (column.isna() | (texts == "")).to_numpy(dtype=bool)
        numbers = _numbers(texts.mask(blank))
        if numbers is None:
            yield from _on_values(name, texts.mask(blank))
        else:
            yield from _on_numbers(name, numbers)
        yield f"{name} is blank", blank
        yield f"{name} is not blank", ~blank


def _shown(value: object) -> str:
    return visible(shortened(str(value), 60))


def _numbers(texts: "pd.Series[Any]") -> Floats | None:
    """None for text, and for codes with leading zeros."""
    try:
        numbers = texts.to_numpy(dtype=object, na_value=np.nan).astype(float)
    except ValueError:
        return None
    return None if np.isnan(numbers).all() or texts.str.match(r"0\d", na=False).any() else numbers


def _on_values(name: str, texts: "pd.Series[Any]") -> Iterator[Condition]:
    codes, values = pd.factorize(texts, sort=True)
    counts = np.bincount(codes[codes >= 0])
    common = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    yield from ((f"{name} is {_shown(values[code])}", codes == code) for code in common)
    yield from ((f"{name} is not {_shown(values[code])}", codes != code) for code in common)


def _on_numbers(name: str, numbers: Floats) -> Iterator[Condition]:
    finite = numbers[np.isfinite(numbers)]
    values = np.unique(finite)
    cuts = values[:-1]
    if len(values) <= _FEW_NUMBERS and all(float(f"{value:.6g}") == value for value in values):
        yield from ((f"{name} is {_figure(value)}", numbers == value) for value in values)
    else:
        cuts = _round_cuts(finite)
    for cut in cuts:
        yield f"{name} over {_figure(cut)}", numbers > cut
        yield f"{name} up to {_figure(cut)}", numbers <= cut


def _round_cuts(numbers: Floats) -> Floats:
    """Quantiles, each moved to the roundest number that keeps it apart from its neighbors."""
    count = int(np.clip(len(numbers) // _ROWS_FOR_A_CUT, 3, _MOST_CUTS))
    tails = [0.01, 0.02, 0.98, 0.99] if count == _MOST_CUTS else []
    marks = np.unique(np.quantile(numbers, [*np.linspace(0, 1, count + 2), *tails]))
    if len(marks) < 2:
        return marks
    gaps = np.diff(marks)
    room = 1.5 * np.minimum(gaps, np.append(gaps[0], gaps[:-1]))
    if (numbers == np.round(numbers)).all():
        room = np.maximum(room, 1)
    powers = 10 ** np.floor(np.log10(room))
    steps = powers * np.where(room >= 5 * powers, 5, 1)
    cuts = np.round(marks[:-1] / steps) * steps
    return np.unique([float(f"{cut:.12g}") for cut in cuts])


def _figure(value: float) -> str:
    """In full, so that the words select the same rows; and a year without a comma."""
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.12g}"
