"""Scores that alter an image: by ordinary corruption, and by attack."""

import io
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from certify.bounds.arrays import Floats
from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.explain.media import NO_GRADIENTS, beside
from certify.files import scratch_folder
from certify.formats.tolerances import ErrorTolerance, allowed_error
from certify.notices import Notice
from certify.scores.batch import Batch, review_tolerance
from certify.scores.registry import Scores, each_of, register
from certify.tables.images import WHITE, Pixels, is_deep, read_image, to_image, to_pixels

Draws = Callable[[int], Floats]

_AT_ONCE = 32


def _noise(pixels: Pixels, strength: int, draws: Draws) -> Any:
    return pixels + 0.02 * strength * ndtri(draws(pixels.size)).reshape(pixels.shape)


def _blur(pixels: Pixels, strength: int, draws: Draws) -> Any:
    from scipy.ndimage import gaussian_filter

    radius = strength * min(pixels.shape[:2]) / 400
    return gaussian_filter(pixels, (max(radius, 0.3 + 0.1 * strength),) * 2 + (0,))


def _lighter(pixels: Pixels, strength: int, draws: Draws) -> Any:
    return pixels + 0.05 * strength


def _darker(pixels: Pixels, strength: int, draws: Draws) -> Any:
    return pixels - 0.05 * strength


def _contrast(pixels: Pixels, strength: int, draws: Draws) -> Any:
    middle = pixels.mean(axis=(0, 1))
    return middle + (1 - 0.15 * strength) * (pixels - middle)


def _compression(pixels: Pixels, strength: int, draws: Draws) -> Any:
    from PIL import Image

    content = io.BytesIO()
    to_image(pixels).save(content, "JPEG", quality=(70, 50, 30, 20, 10)[strength - 1])
    return to_pixels(Image.open(content))


CORRUPTIONS = {
    _noise: "noise",
    _blur: "blur",
    _lighter: "brightness",
    _darker: "brightness",
    _contrast: "low contrast",
    _compression: "JPEG compression",
}
"""Each with the part of the finding that it counts in."""


@register(review=review_tolerance, random=True)
def unsettled_by_corruption(
    batch: Batch, *, strength: int, tolerance: ErrorTolerance | None = None
) -> Scores:
    """For each corruption, 1 where the file, saved again with it, gets another prediction."""
    inputs, white = batch.inputs, batch.dataset.target.preprocess.white or WHITE
    changed = {name: np.zeros(batch.size, dtype=bool) for name in CORRUPTIONS.values()}
    with scratch_folder() as folder:
        for start in range(0, batch.size, _AT_ONCE):
            part = inputs[start : start + _AT_ONCE]
            for at, path in zip(part.index, part.iloc[:, 0], strict=True):
                image = read_image(Path(path))
                pixels = to_pixels(image, white)
                for kind, (corrupt, name) in enumerate(CORRUPTIONS.items()):
                    worse = corrupt(pixels, strength, partial(batch.stream, name, at))
                    copy = to_image(worse, white if is_deep(image) else None)
                    copy.save(folder / f"{kind} {at - start}.png", compress_level=0)
            own = batch.predictions[part.index]
            for kind, name in enumerate(CORRUPTIONS.values()):
                paths = [str(folder / f"{kind} {at}.png") for at in range(len(part))]
                predictions = batch.predict(pd.DataFrame(paths, part.index, part.columns))
                changed[name][part.index] |= batch.task.differ(predictions, own, tolerance)
    return each_of({name: flags.astype(float) for name, flags in changed.items()})


def _review_attack(
    dataset: Dataset, *, tolerance: ErrorTolerance | None = None
) -> Iterable[Notice]:
    if dataset.signature is None or dataset.signature.device is None:
        raise DoesNotFit(NO_GRADIENTS)
    return review_tolerance(dataset, tolerance=tolerance)


def _attack(model: Any, *arguments: Any) -> Floats:
    from certify.models.neural.attacks import flipped

    return flipped(model, *arguments)


@register(review=_review_attack, random=True)
def flipped_by_gradients(
    batch: Batch, *, budget: float, steps: int, tolerance: ErrorTolerance | None = None
) -> Scores:
    """1 where moving each pixel by at most `budget` levels of 255 changes the prediction."""
    dataset, inputs, answered = batch.dataset, batch.inputs, ~np.isnan(batch.predictions)
    threshold = dataset.target.decision_threshold
    granting = None if threshold is None else (dataset.outcomes.thresholded, threshold)
    goal = allowed_error(tolerance or 0.0, 1.0), granting, isinstance(tolerance, str)
    found, rows = np.full(batch.size, np.nan), np.flatnonzero(answered)
    seeds = (batch.uniform("random changes") * 2**52).astype(np.int64)
    for start in range(0, len(rows), _AT_ONCE):
        part = rows[start : start + _AT_ONCE]
        images = inputs.iloc[part], seeds[part]
        found[part] = beside(batch.model, _attack, *images, budget / 255, steps, *goal)
    return Scores(found)
