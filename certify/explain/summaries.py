"""Sums up each of many texts or images in a few numbers, so that similar ones can be found."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.tables.images import eight_bits, read_image

DIMENSIONS = 32
_LARGEST = 127
_FITTED_ROWS, _ROWS_IN_A_CALL, _FITTED_TEXTS = 2048, 256, 5000
_SIDE, _CELLS = 64, 4

IMAGE_MEASURES = {
    "brightness": "the image's brightness is ",
    "contrast": "the image's contrast is ",
    "detail": "the image's fine detail or noise is ",
    "color": "the image's colorfulness is ",
}
HEAT_MEASURES = {
    "spread": "the hot part of the heat map covers ",
    "edge": "the share of the heat map near the image's edge is ",
}
"""Each is a percentage, which follows these words."""


class Summaries(NamedTuple):
    embeddings: Floats
    """Whole numbers up to 127, close for similar inputs. Without columns if there are none."""
    measures: pd.DataFrame
    """For images, those of `IMAGE_MEASURES` and `HEAT_MEASURES` that could be taken."""


def _whole(values: Floats) -> Floats:
    return np.asarray(np.round(values * (_LARGEST / (np.abs(values).max(initial=0) or 1))))


def _axes(values: Any) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    return np.asarray(randomized_svd(values, min(DIMENSIONS, *values.shape), random_state=0)[2].T)


def _shuffled(count: int) -> Ints:
    return np.argsort(uniform(0, "embeddings", np.arange(count)))


def reduced(embed: Callable[[Ints], Floats], count: int) -> Floats:
    """Return the principal components of what `embed` gives for the rows at some places.

    Each row is embedded once, and only those that the components are fitted on are held in full.
    """
    order = _shuffled(count)
    parts = np.split(order, range(_ROWS_IN_A_CALL, count, _ROWS_IN_A_CALL))
    found = (np.nan_to_num(embed(part), posinf=0, neginf=0) for part in parts)
    first = np.concatenate([next(found) for _ in parts[: _FITTED_ROWS // _ROWS_IN_A_CALL]])
    center, spread = first.mean(axis=0), first.std(axis=0)
    spread = spread + (0.1 * spread.mean() or 1)  # A nearly constant feature must not be blown up.
    axes = _axes((first - center) / spread) / spread[:, None]
    rest = [(values - center) @ axes for values in found]
    own = (first - center) @ axes
    largest = np.abs(own).max()
    return _whole(np.concatenate([own, *rest]).clip(-largest, largest))[np.argsort(order)]


def word_embeddings(vectors: Any) -> Floats:
    """Embed texts by the words that occur together, given their sparse TF-IDF rows."""
    some = vectors[_shuffled(vectors.shape[0])[:_FITTED_TEXTS]]
    shared = np.flatnonzero(np.bincount(some.indices) > 1)
    if not len(shared):
        return np.zeros((vectors.shape[0], 0))
    values = vectors[:, shared] @ _axes(some[:, shared])
    return _whole(values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6))


def small_image(path: str, white: int | None) -> Floats:
    """Return an image's colors from 0 to 1, on a small square."""
    from PIL import Image

    image = eight_bits(read_image(Path(path)), white).convert("RGB")
    return np.asarray(np.array(image.resize((_SIDE, _SIDE), Image.Resampling.BOX)) / 255)


def image_measures(colors: Floats) -> list[float]:
    """Return the percentages of `IMAGE_MEASURES`."""
    red, green, blue = colors.transpose(2, 0, 1)
    gray = (red + green + blue) / 3
    detail = (np.abs(np.diff(gray, axis=0)).mean() + np.abs(np.diff(gray, axis=1)).mean()) / 2
    color = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return [100 * float(value) for value in (gray.mean(), gray.std(), detail, color.mean())]


def appearance(colors: Floats) -> Floats:
    """Return, for each of 4 × 4 cells, its color and its edges in four directions."""
    gray = np.pad(colors.mean(axis=2), 1, mode="edge")
    beside = gray[1:-1, 2:], gray[2:, 1:-1], gray[2:, 2:], gray[2:, :-2]
    edges = np.abs(np.stack(beside, axis=2) - gray[1:-1, 1:-1, None])
    cells = np.dstack([colors, edges]).reshape(_CELLS, _SIDE // _CELLS, _CELLS, _SIDE // _CELLS, -1)
    return np.asarray(cells.mean(axis=(1, 3)).ravel())


def heat_measures(heat: Floats) -> list[float]:
    """Return the percentages of `HEAT_MEASURES`. The edge is the outer sixth on each side."""
    down, across = (
        np.minimum(np.arange(1, n + 1), 5 * n / 6) - np.maximum(np.arange(n), n / 6)
        for n in heat.shape
    )
    inner, total = down.clip(0) @ heat @ across.clip(0), heat.sum()
    return [100 * float((heat > 0.5).mean()), 100 * (1 - inner / total) if total else np.nan]
