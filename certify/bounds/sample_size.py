"""How large a fresh sample must be for a verdict to become likely.

Sizes count the data's rows, of which each part (a group, a class) keeps its share.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from certify.bounds.outlooks import Outlook
from certify.bounds.prospects import power_of_all, prospects

POWER = 0.8
MAX_ROWS = 10**9
_SIZES = sorted({digits * 10**zeros for digits in range(1, 101) for zeros in range(8)})
"""The numbers with two significant digits. More would be false precision."""


def rows_needed(outlooks: Sequence[Outlook | None]) -> int | None:
    """Return the rows at which all of these pass, or any of them fails, four times in five."""
    known = prospects([outlook for outlook in outlooks if outlook is not None])
    if failing := [item for item in known if item.verdict == "fail"]:
        return smallest_size(lambda rows: max(item.power(rows) for item in failing))
    if not known or None in outlooks or not all(item.verdict for item in known):
        return None
    return smallest_size(lambda rows: power_of_all(known, rows))


def smallest_size(power: Callable[[int], float], least: int = 1) -> int | None:
    """Return the first size from `least` on that has enough power, or None if none has."""
    sizes = [least, *(size for size in _SIZES if size > least)]
    short, enough = -1, 0
    while power(sizes[enough]) < POWER:
        if enough == len(sizes) - 1:
            return None
        short, enough = enough, min(bisect_left(sizes, 4 * sizes[enough]), len(sizes) - 1)
    return sizes[bisect_left(sizes, True, short + 1, enough, key=lambda n: power(n) >= POWER)]
