"""How often a model is wrong, and how steady its answers are."""

import numpy as np
from scipy.special import ndtri

from certify.inputs.space import KEEP
from certify.scores.batch import Batch
from certify.scores.outcomes import differ, review_tolerance
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.scores.variants import unscaled_numbers


@register(review=review_tolerance)
def wrong_prediction(batch: Batch, *, tolerance: float | None = None) -> Scores:
    """1 where the prediction is another class than the true one, or too far from the number."""
    predictions, labels = batch.predictions, batch.labels
    wrong = differ(batch, predictions, labels, tolerance)
    severity = np.abs(predictions - labels) if batch.is_regression else batch.confidence(wrong)
    return Scores(wrong, severity=severity)


def _require_scales(study: Study, *, tolerance: float | None = None) -> None:
    study.notes += unscaled_numbers(study, study.space.used, tolerance)


@register(review=review_tolerance, prepare=Prepare(_require_scales), alters=True)
def unsettled_by_noise(
    batch: Batch, *, noise: float, swaps: float, tolerance: float | None = None
) -> Scores:
    """1 where one noisy copy of the row gets another answer."""
    space, noisy = batch.space, batch.inputs
    for name, item in space.quantities.items():
        numbers = item.read(noisy) + noise * item.scale * ndtri(batch.uniform(f"noise/{name}"))
        if item.counts:  # Plain rounding would take all the noise off a small count.
            own = item.read(noisy)
            numbers = own + np.floor(numbers - own + batch.uniform(f"rounding/{name}"))
        if item.low == 0 == space.median(item):  # Here 0 says "none", and is no measurement.
            numbers[item.read(noisy) == 0] = 0
        item.put(noisy, item.valid(numbers))
    for category in space.categories:
        name = category.columns[0]
        donors = space.any_row(batch.uniform(f"donor/{name}"))
        swapped = batch.uniform(f"swap/{name}") < swaps
        space.lend(noisy, category.columns, np.where(swapped, donors, KEEP))
    return Scores(differ(batch, batch.predict(noisy), batch.predictions, tolerance))
