"""When two answers differ, and which class a score is about."""

from collections.abc import Iterable

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.inputs.spelling import Matcher
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.stats.arrays import Floats, Mask

SIDES = ["negative", "positive"]
"""The parts of a ranking."""

_SINGLE_PRECISION = 1e-5


def review_tolerance(layout: Layout, *, tolerance: float | None = None) -> Iterable[Notice]:
    if layout.outcomes.task == "regression" and tolerance is None:
        raise DoesNotFit(Notice("needs-tolerance"))
    if layout.outcomes.task == "classification" and tolerance is not None:
        return [Notice("tolerance-unused")]
    return []


def beyond_tolerance(predictions: Floats, labels: Floats, tolerance: float) -> Mask:
    """Allows for rounding: in binary, 1.1 − 1.0 is a little more than 0.1."""
    rounding = 2 * np.spacing(np.maximum(np.abs(predictions), np.abs(labels)))
    return np.asarray(np.abs(predictions - labels) > tolerance + rounding)


def differ(batch: Batch, first: Floats, second: Floats, tolerance: float | None) -> Mask:
    """Another class, or numbers further apart than the tolerance. False where one is missing."""
    return beyond_tolerance(first, second, (tolerance or 0) if batch.is_regression else 0)


def moved(batch: Batch, first: Floats, second: Floats, usual: float = 0.0) -> Mask:
    """Whether two numbers or probabilities differ by more than single precision can explain.

    A number near 0 is rounded like the terms that it sums, so give the `usual` size if known.
    """
    size = np.maximum(np.abs(first), np.abs(second)).clip(usual) if batch.is_regression else 1.0
    return np.asarray(np.abs(first - second) > _SINGLE_PRECISION * size + 1e-12)


def chosen_classes(layout: Layout, outcome: str | None, *, symmetric: bool = False) -> list[int]:
    """The scheme's `outcome`, or the favorable one. If `symmetric`, either of two will do."""
    classes = layout.outcomes.classes
    if outcome is not None:
        if (found := Matcher(classes).find(outcome)) is None:
            raise DoesNotFit(Notice("unknown-outcome", outcome=outcome, classes=classes))
        return [found]
    if layout.favorable or (symmetric and len(classes) == 2):
        return layout.favorable or [1]
    raise DoesNotFit(Notice("needs-outcome"))
