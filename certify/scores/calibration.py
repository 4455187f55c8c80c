"""Whether a model's probabilities can be taken at their word."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.scores.answers import require_probabilities
from certify.scores.batch import Batch
from certify.scores.outcomes import chosen_classes
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.scores.study import Study
from certify.stats.arrays import Floats
from certify.text import listed

_ROWS_FOR_BANDS = 1000


def _classes(layout: Layout, outcome: str | None) -> list[int] | None:
    """None stands for each row's own answer."""
    if outcome is None and not layout.favorable and len(layout.outcomes.classes) > 2:
        return None
    return chosen_classes(layout, outcome, symmetric=True)


def _review(layout: Layout, *, outcome: str | None = None) -> Iterator[str]:
    require_probabilities(layout)
    if (classes := _classes(layout, outcome)) is None:
        yield "The probabilities are those that the model gives its own answer."
    elif classes != layout.favorable:
        yield (
            f"The probabilities are those of {listed(layout.outcomes.classes[i] for i in classes)}."
        )


def _chances(batch: Batch, classes: list[int] | None) -> Floats:
    return batch.support(batch.inputs) if classes is None else batch.probability(classes)


def _edges(study: Study, *, bands: int, outcome: str | None = None) -> list[float]:
    """Bands with about equally many rows. An edge lies between two values, never on one."""
    chances = _chances(study.held_out_batch(), _classes(study.layout, outcome))
    chances = np.sort(np.round(chances[~np.isnan(chances)], 6))
    if not len(chances):
        raise DoesNotFit("The model gives no probabilities for these rows.")
    values = np.unique(chances)
    marks = chances[(np.arange(1, bands) * len(chances) - 1) // bands]
    below = np.unique(values.searchsorted(marks))
    return [float(values[at] + values[at + 1]) / 2 for at in below if at + 1 < len(values)]


def _names(edges: list[float]) -> list[str]:
    for digits in range(2, 9):
        ends = ["0%", *(f"{float(f'{edge * 100:.{digits}g}'):g}%" for edge in edges), "100%"]
        if len(set(ends)) == len(ends):
            break
    return [f"{low} to {high}" for low, high in pairwise(ends)]


@register(
    review=_review, prepare=Prepare(_edges, lambda layout: min(_ROWS_FOR_BANDS, layout.rows // 5))
)
def miscalibration(batch: Batch, *, prepared: list[float], outcome: str | None = None) -> Scores:
    """Outcome minus probability, in the row's band. A row without one could be in any band."""
    classes = _classes(batch.layout, outcome)
    chances = _chances(batch, classes)
    came = batch.labels == batch.predictions if classes is None else np.isin(batch.labels, classes)
    surprise, band = came - np.nan_to_num(chances).clip(0, 1), np.searchsorted(prepared, chances)
    return each_of(
        {
            name: np.where((band == index) | np.isnan(chances), surprise, np.nan)
            for index, name in enumerate(_names(prepared))
        }
    )
