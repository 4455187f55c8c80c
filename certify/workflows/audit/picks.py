"""Picked rows as a person gets them: with answers, reasons, and what it takes to find them."""

import base64
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.errors import InputError
from certify.formats.audit import SHOWN, Pick
from certify.formats.media import Exhibit
from certify.inputs.columns import as_text
from certify.stats.arrays import Ints
from certify.text import quoted
from certify.workflows.audit.lens import Grounds, Rule
from certify.workflows.audit.pool import Pool

_REASONS = 5


class Described(NamedTuple):
    """All in the order of the picks."""

    picks: list[Pick]
    values: pd.DataFrame
    """The columns that the auditor looks at."""
    identifiers: pd.DataFrame
    exhibits: dict[int, Exhibit]
    """For the page, if it is to show values."""
    heat_maps: dict[int, bytes]
    """An image's reasons, which no cell of the sheet can hold."""


def describe(pool: Pool, numbers: Ints, rule: Rule | None, *, show_values: bool) -> Described:
    """With no `rule`, not even an empty one, the reasons are left out."""
    if not len(numbers):
        raise InputError(
            f"{pool.table.name}: no row with an answer was drawn. Supply more rows, or raise "
            "--rate."
        )
    seen = pool.look(pool.table.pick(numbers))
    if not np.isin(numbers, seen.rows.numbers).all():
        raise InputError(
            f"The model {quoted(pool.layout.target.model)} answers a row only some of the "
            "time. Make it repeatable."
        )
    grounds = Grounds([pd.Series(dtype=float)] * len(numbers), np.full(len(numbers), np.nan))
    has_maps = False
    if rule is not None and pool.lens.can_explain:
        grounds, has_maps = pool.lens.grounds(seen, rule), bool(pool.layout.target.image)
    order = np.searchsorted(seen.rows.numbers, numbers)
    picks = [
        Pick(
            row=int(seen.rows.numbers[at]),
            prediction=pool.answer_text(seen.answers[at]),
            confidence=seen.outputs[at, int(seen.answers[at])] if pool.has_probabilities else None,
            reasons=_main_reasons(grounds.weights[at]),
            breaks_rule=None if np.isnan(grounds.broken[at]) else bool(grounds.broken[at]),
        )
        for at in order
    ]
    on_page = numbers[: SHOWN if show_values else 0]
    wanted = numbers if has_maps else on_page
    shown = pool.lens.exhibits(wanted) if len(wanted) else {}
    return Described(
        picks,
        seen.context.iloc[order].reset_index(drop=True),
        _identifiers(pool, numbers),
        {row: shown[row] for row in on_page.tolist() if row in shown},
        {
            row: base64.b64decode(item.picture)
            for row, item in shown.items()
            if has_maps and item.picture
        },
    )


def _main_reasons(weights: "pd.Series[float]") -> list[tuple[str, float]]:
    shares = weights[weights != 0] / weights.abs().sum()
    main = shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")[:_REASONS]]
    return [(str(name), round(float(share), 4)) for name, share in main.items()]


def _identifiers(pool: Pool, numbers: Ints) -> pd.DataFrame:
    """The ids, dates, texts and files, by which a person finds the case."""
    known = {pool.label, pool.layout.target.prediction, *pool.context_columns}
    names = [name for name in pool.layout.columns if name not in known]
    found = pd.DataFrame(index=pd.RangeIndex(len(numbers)))
    if names:
        rows = pool.table.pick(numbers, names)
        cells = rows.cells.take(np.searchsorted(rows.numbers, numbers))
        for name in names:
            if pa.types.is_timestamp(cells[name].type) or pa.types.is_date(cells[name].type):
                found[name] = cells[name].cast(pa.string()).to_pylist()
            elif pool.layout.columns[name].kind != "other":
                found[name] = as_text(cells[name]).to_pylist()
    return found
