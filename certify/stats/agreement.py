"""How far two people agree on the same rows."""

from collections import Counter
from collections.abc import Sequence


def cohens_kappa(first: Sequence[str], second: Sequence[str]) -> float | None:
    """1 for full agreement and 0 for that of chance. None if both only ever said one same thing."""
    rows, ones, others = len(first), Counter(first), Counter(second)
    by_chance = sum(count * others[call] for call, count in ones.items())
    same = sum(one == other for one, other in zip(first, second, strict=True))
    return None if by_chance == rows**2 else (rows * same - by_chance) / (rows**2 - by_chance)
