"""Whether a monitor's new rows are enough to have shown a breach."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from certify.bounds.verdicts import Limit
from certify.formats.monitor import Monitor, Recent, SeenBatch
from certify.monitoring.doubts import Counting
from certify.statistics.streams import Fact

_BEYOND_PERFECT = 0.01
"""A limit that allows no fault at all is plainly missed from here on."""


class Reach(NamedTuple):
    """The requirements, by what the new rows say of a plain breach."""

    ruled_out: list[str]
    left_open: list[str]
    without_rows: list[str]


def plain_breach(limit: Limit, highest: float) -> Limit:
    """Return the limit that is half as far again from a perfect figure."""
    if limit.side == "at_most":
        return Limit(limit.side, 1.5 * limit.value or _BEYOND_PERFECT)
    perfect = 1.0 if limit.value <= 1 else highest
    return Limit(limit.side, limit.value - ((perfect - limit.value) / 2 or _BEYOND_PERFECT))


def reach_of(state: Monitor, fresh: Sequence[SeenBatch], earlier: Iterable[SeenBatch]) -> Reach:
    """Hold the `fresh` batches against each limit. `earlier` are those of earlier records."""
    used: dict[tuple[str, str], int] = {}
    for batch in earlier:
        for name, reading in batch.readings.items():
            used[batch.content, name] = max(reading.n, used.get((batch.content, name), 0))
    batches, found = {batch.start: batch for batch in fresh}, Reach([], [], [])

    def new(name: str) -> Iterator[Recent]:
        """A batch that has only brought more labels counts with the share that those make up."""
        for item in state.deployed.recent.get(name, ()):
            batch = batches.get(item.start)
            if batch and (reading := batch.readings.get(name)) and reading.n:
                share = max(0, 1 - used.get((batch.content, name), 0) / reading.n)
                cells = {key: cell.times(share) for key, cell in item.cells.items()}
                yield item.model_copy(update={"cells": cells})

    for item in state.scheme.requirements:
        counting = Counting(state.scheme, item, state.target)
        if item.limit and counting.stream and not isinstance(counting.stream, Fact):
            if (figure := counting.worst_figure(list(new(item.id)))) is None:
                found.without_rows.append(item.id)
                continue
            breach = plain_breach(item.limit, counting.spec.span(item.parameters)[1])
            (found.ruled_out if breach.holds(figure) else found.left_open).append(item.id)
    return found
