"""When a cell has too few cases for its outcome to be published."""

from certify.formats.spec import Spec

MIN_CELL = 10

Key = frozenset[tuple[str, str | None]]
"""The values that name a cell or a segment."""


def cases(rows: int | None, units: int | None) -> int:
    """Return the people behind some rows: the units, where there are any."""
    return units or rows or 0


def is_by_outcome(spec: Spec) -> bool:
    """Return whether an outcome selects the rows of each of its groups."""
    statistic = spec.described()
    return statistic.compares_groups and (bool(spec.among) or statistic.splits_groups)


def is_small(n: int, units: int | None, size: int, by_outcome: bool) -> bool:
    """Return whether a cell is small. Of its `size` rows, `n` were scored, and those make `units`.

    Where an outcome selects the rows, those that it leaves out are a cell too.
    """
    least = MIN_CELL * n / units if units else MIN_CELL
    return 0 < n < least or (by_outcome and (size < least or 0 < size - n < least))
