"""A column of recorded scores that a threshold turns into decisions: its scale and direction."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats
from certify.dataset.missing_codes import Spread, unknown_scores
from certify.errors import SettingError
from certify.formats.target import Target
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.tables.precision import unwidened
from certify.text import amount, quoted

_RISK_WORDS = re.compile(r"(?<![a-z])(risk|fraud|default|recid)", re.IGNORECASE)
_MIN_SHARE_UP_TO_ONE = 0.05


@dataclass(frozen=True)
class RecordedScores:
    """Scores on any scale. The threshold belongs to the scores above it."""

    column: Column
    threshold: float
    is_risk: bool
    """Whether low scores lead to the threshold's outcome: the favorable, or else positive one."""
    are_probabilities: bool
    missing_codes: tuple[float, ...] = ()

    def numbers(self, cells: pa.Table) -> Floats:
        """Return the scores as recorded, with NaN where there is none."""
        numbers = self.column.numbers(cells)
        return np.where(
            np.isfinite(numbers) & ~np.isin(numbers, self.missing_codes), numbers, np.nan
        )

    def merits(self, cells: pa.Table) -> Floats:
        """Return numbers that rank the rows as the scores do, highest for that outcome."""
        return -self.numbers(cells) if self.is_risk else self.numbers(cells)

    def granted(self, cells: pa.Table) -> Floats:
        """Return 1 where the decision is that outcome, 0 where it is not, and NaN for no score."""
        numbers = self.numbers(cells)
        return np.where(np.isnan(numbers), np.nan, (numbers >= self.threshold) != self.is_risk)

    def read(self, cells: pa.Table) -> Floats:
        """Return that outcome's probability. It is NaN for scores on another scale."""
        if not self.are_probabilities:
            return np.full(len(cells), np.nan)
        numbers = self.numbers(cells)
        return (1 - numbers).round(15) if self.is_risk else numbers


def bind_scores(
    target: Target, column: Column, table: Table, notes: list[Notice], *, whole: bool
) -> RecordedScores:
    """Return the scores, unless the threshold seems to be on another scale.

    A table that is not the whole, such as a monitor's batch, may hold a narrow range by chance.
    """
    threshold = target.decision_threshold
    assert threshold is not None
    column.require_numbers("for decision_threshold")
    codes, (low, high) = unknown_scores(target, column, table, notes)
    fits, is_share = bool(low >= 0 and high <= 1), 0 <= threshold <= 1
    span = (
        f"decision_threshold is {amount(threshold)}, but column {quoted(column.name)} runs from "
        f"{amount(low)} to {amount(high)}. Give the threshold on that scale"
    )
    if is_share and not fits and not target.score_side:
        key = f"{target.threshold_key}_scores"
        raise SettingError(
            f'{span}. If it is, add "{key}: high" or "{key}: low".',
            "decision_threshold",
        )
    is_beyond = fits and not is_share and column.kind != "empty"
    if whole and (is_beyond or (0 < threshold < 1 and _are_percentages(column, table, low, high))):
        raise SettingError(f"{span}.", "decision_threshold")
    threshold = float(unwidened(np.array(threshold))[0])
    is_risk = target.score_side == "low"
    return RecordedScores(column, threshold, is_risk, fits and is_share, tuple(codes))


def _are_percentages(column: Column, table: Table, low: float, high: float) -> bool:
    """Whether the scores spread from 0 to 100, and hardly any could be a probability."""
    if not (low >= 0 and 10 < high <= 100):
        return False
    values, rows = Spread.of(column, table)
    return bool(rows[(values >= 0) & (values <= 1)].sum() < _MIN_SHARE_UP_TO_ONE * rows.sum())


def is_named_as_risk(name: str) -> bool:
    """Return whether a column's name suggests that its high scores are the bad ones."""
    return bool(_RISK_WORDS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
