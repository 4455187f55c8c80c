"""Rows of texts or images as a dossier shows them, with their explanations and annotations."""

from typing import TYPE_CHECKING

import numpy as np

from certify.bounds.arrays import Mask
from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.formats.target_settings import Exhibit
from certify.models.base import Model
from certify.scores.predictions import BatchPredictions
from certify.tables.base import Rows, Table, in_batches

if TYPE_CHECKING:
    from certify.explain.media import MediaExplainer


def marked_rows(dataset: Dataset, table: Table) -> Mask:
    """Return the rows that somebody looked at, even if they found nothing to mark."""
    media, marked = dataset.media, np.zeros(dataset.rows, dtype=bool)
    if media is None or not media.is_marked:
        return marked
    for rows in table.batches(dataset.needed_columns):
        marked[rows.numbers] = [own is not None for own in media.annotations(rows.cells)]
    return marked


def exhibits(
    dataset: Dataset, model: Model, rows: Rows, seed: int, explainer: "MediaExplainer | None" = None
) -> dict[int, Exhibit]:
    """Return the rows as shown, by number. `explainer` may have explained them already."""
    shown: dict[int, Exhibit] = {}
    for part in in_batches(rows, dataset.batch_rows):
        shown |= _of_batch(dataset, model, part, seed, explainer)
    return shown


def _of_batch(
    dataset: Dataset, model: Model, rows: Rows, seed: int, explainer: "MediaExplainer | None"
) -> dict[int, Exhibit]:
    from certify.explain.media import MediaExplainer, method_for

    media, shared = dataset.media, BatchPredictions(dataset, model, rows)
    assert media is not None
    frame, nothing = shared.frame, [None] * len(rows.numbers)
    try:
        explainer = explainer or MediaExplainer(model, dataset.target, seed)
        found = explainer.explain(frame, shared.predictions, rows.numbers)
    except DoesNotFit:
        found = list(nothing)
    method = method_for(dataset.target)
    annotations = media.annotations(rows.cells) if media.is_marked else nothing
    shown = [
        method.exhibit(model, inputs, item.weights if item else None, annotation)
        for inputs, item, annotation in zip(
            frame.to_numpy().tolist(), found, annotations, strict=True
        )
    ]
    return dict(zip(rows.numbers.tolist(), shown, strict=True))
