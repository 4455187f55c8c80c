"""What a pilot shows of a limit, as the plain figures from which sample sizes are worked out."""

from collections.abc import Sequence
from typing import NamedTuple

from certify.bounds.melded import Contrast
from certify.bounds.share import Count
from certify.bounds.verdicts import Limit
from certify.bounds.weighted import Weighted

Name = tuple[tuple[str, str | None], ...]
"""A group's value for each attribute."""


class Summary(NamedTuple):
    """One cell, such as a group or a class, with its scores scaled to run from 0 to 1."""

    mean: float
    least: float
    """The mean where the rows in doubt make it lowest."""
    most: float
    """The same where they make it highest."""
    variance: float
    """That of one observation, so that the mean's own is this over `effective`."""
    effective: float
    """The effective sample size."""
    heaviest: float = 1.0
    """How many of those observations the heaviest possible one counts for."""
    is_count: bool = False
    """Whether it is a share of independent rows with equal weights."""

    @classmethod
    def of_count(cls, count: Count) -> "Summary":
        if count.weighted:
            return cls.of_weighted(count.weighted)
        (few, among), (many, total) = count.least, count.most
        least, most = few / max(among, 1), many / max(total, 1)
        rate = count.events / count.n if count.n else (least + most) / 2
        return cls(rate, least, most, rate * (1 - rate), count.total, is_count=True)

    @classmethod
    def of_weighted(cls, cell: Weighted) -> "Summary":
        if cell.mean is None:
            return cls(0.5, 0.0, 1.0, 0.25, 0.0)
        size, total = cell.effective, float(cell.observations.weights.sum())
        heaviest = cell.high.heaviest * size / total
        return cls(cell.mean, *cell.extremes, cell.variance * size, size, heaviest)


class Outlook(NamedTuple):
    """One cell that is held to a limit, or several groups that are held to each other."""

    cells: Sequence[Summary]
    rows: float
    """The rows that the cells come from. In a fresh sample, each cell keeps its share of them."""
    alpha: float
    at_least: float | None = None
    at_most: float | None = None
    """A cell may have both limits."""
    contrast: Contrast | None = None
    """What is limited between groups."""
    parts: int = 1
    """How many such limits divide α among them to declare a failure."""
    is_stated: bool = False
    """Whether the figures are taken as the truth, and not as estimates."""
    groups: Sequence[tuple[Name, float]] = ()
    """Where it is known, each cell's group and that group's share of the rows."""
    kind: object = None
    """Only outlooks of one kind are shrunk together."""


def cell_outlook(
    cell: Summary,
    rows: int,
    limit: Limit,
    alpha: float,
    parts: int = 1,
    span: tuple[float, float] = (0.0, 1.0),
) -> Outlook:
    """Return the outlook for one mean. The limit is on the scale of `span`."""
    level = (limit.value - span[0]) / (span[1] - span[0])
    least, most = (level, None) if limit.side == "at_least" else (None, level)
    return Outlook([cell], rows, alpha, least, most, parts=parts)


def share_outlook(count: Count, rows: int, limit: Limit, alpha: float, parts: int = 1) -> Outlook:
    """Return the outlook for a share."""
    return cell_outlook(Summary.of_count(count), rows, limit, alpha, parts)


def groups_outlook(
    contrast: Contrast, counts: Sequence[Count], rows: int, limit: Limit, alpha: float
) -> Outlook:
    """Return the outlook for a ratio or a gap between two or more groups."""
    cells = [Summary.of_count(count) for count in counts]
    return cell_outlook(cells[0], rows, limit, alpha)._replace(cells=cells, contrast=contrast)
