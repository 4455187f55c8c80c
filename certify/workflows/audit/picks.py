"""Picked rows as a person gets them: with answers, reasons, and texts or pictures."""

import base64
from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.errors import InputError
from certify.formats.audit import SHOWN, Pick
from certify.formats.media import Exhibit
from certify.inputs.tables import Rows
from certify.stats.arrays import Ints
from certify.text import quoted
from certify.workflows.audit.lens import Grounds, Rule, Seen
from certify.workflows.audit.pool import Pool

_REASONS = 5


class Described(NamedTuple):
    picks: list[Pick]
    seen: Seen
    """In the order of the picks."""
    exhibits: dict[int, Exhibit]
    """The texts that were explained, and whatever the dossier shows."""
    heat_maps: dict[int, bytes]
    """An image's reasons, which no cell of the sheet can hold."""


def describe(pool: Pool, numbers: Ints, rule: Rule | None, *, show_values: bool) -> Described:
    """With no `rule`, not even an empty one, the reasons are left out."""
    if not len(numbers):
        raise InputError(
            f"{pool.table.name}: no row with an answer was drawn. The model answers too few of "
            "them; certify assess lists the others."
        )
    rows = pool.table.pick(numbers)
    picks, seen = explained_picks(pool, rows, rule)
    order = np.searchsorted(seen.rows.numbers, numbers)
    explains, is_image = rule is not None and pool.lens.can_explain, pool.layout.target.image
    on_page = numbers[: SHOWN if show_values else 0]
    wanted = rows if explains else rows.where(np.isin(rows.numbers, on_page))
    shown = pool.lens.exhibits(wanted) if len(wanted.numbers) else {}
    return Described(
        [picks[at] for at in order],
        seen.take(order),
        {row: shown[row] for row in on_page.tolist()} if is_image else shown,
        {
            row: base64.b64decode(item.picture)
            for row, item in shown.items()
            if explains and item.picture
        },
    )


def explained_picks(pool: Pool, rows: Rows, rule: Rule | None) -> tuple[list[Pick], Seen]:
    seen = pool.look(rows)
    if len(seen.answers) < len(rows.numbers):
        raise InputError(
            f"The model {quoted(pool.layout.target.model)} answers a row only some of the "
            "time. Make it repeatable."
        )
    count = len(seen.answers)
    grounds = Grounds([pd.Series(dtype=float)] * count, np.full(count, np.nan))
    if rule is not None and pool.lens.can_explain:
        grounds = pool.lens.grounds(seen, rule)
    picks = [
        Pick(
            row=int(seen.rows.numbers[at]),
            prediction=pool.answer_text(seen.answers[at]),
            confidence=seen.outputs[at, int(seen.answers[at])] if pool.has_probabilities else None,
            reasons=_main_reasons(grounds.weights[at]),
            breaks_rule=None if np.isnan(grounds.broken[at]) else bool(grounds.broken[at]),
        )
        for at in range(count)
    ]
    return picks, seen


def _main_reasons(weights: "pd.Series[float]") -> list[tuple[str, float]]:
    shares = weights[weights != 0] / weights.abs().sum()
    main = shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")[:_REASONS]]
    return [(str(name), round(float(share), 4)) for name, share in main.items()]
