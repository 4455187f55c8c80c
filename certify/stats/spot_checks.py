"""What a check of some random rows can show about all of them."""

from bisect import bisect_left

from scipy.stats import hypergeom


def fewest_caught(rows: int, checked: int, confidence: float) -> int:
    """The fewest bad rows of which a sample without replacement holds one, with this confidence."""

    def is_caught(bad: int) -> bool:
        return bool(hypergeom.pmf(0, rows, bad, checked) <= 1 - confidence)

    return bisect_left(range(rows + 1), True, key=is_caught)
