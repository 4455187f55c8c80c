"""Explanations of texts and images, and the pictures that show them."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from certify.bounds.arrays import Floats, Ints, Mask
from certify.dataset.annotations import Region, pixel_overlap, spread
from certify.errors import CertifyError, DoesNotFit
from certify.explain.texts import EVALUATIONS, text_embeddings, tokenized, word_attributions
from certify.formats.target import Target
from certify.models.base import Model
from certify.models.worker.model import WorkerModel
from certify.notices import Notice
from certify.tables.images import Pixels, read_image, to_image, to_pixels

NO_GRADIENTS = Notice("needs-gradients")
_ROWS_IN_A_CALL = 32
_MAX_KEPT = 50_000


class Explanation(NamedTuple):
    weights: Floats
    """For a text, each word's SHAP value for the answer. For an image, its Grad-CAM map."""
    embeddings: Floats | None
    """Two vectors, if asked for: of the input, and of the input masked by its explanation."""


def beside(model: Model, function: Callable[..., Any], *arguments: object) -> Any:
    """Call a function of the model itself, in whichever process that is."""
    try:
        if isinstance(model, WorkerModel):
            return model.kept.apply("being examined", function, *arguments)
        return function(model, *arguments)
    except DoesNotFit as problem:
        # Only a message leaves a worker, so the work on tensors names its notice by its code.
        if str(problem) not in ("layers-hidden", "no-layer-bears"):
            raise
        raise DoesNotFit(Notice(str(problem))) from problem


class MediaExplainer:
    def __init__(
        self, model: Model, target: Target, seed: int, evaluations: int = EVALUATIONS
    ) -> None:
        if target.image and model.signature.device is None:
            raise DoesNotFit(NO_GRADIENTS)
        self.model, self._is_text = model, bool(target.text)
        self._layer = target.reasoning and target.reasoning.layer
        self._seed, self._evaluations = seed, evaluations
        self._kept: dict[tuple[object, ...], Explanation | None] = {}

    def explain(
        self, frame: pd.DataFrame, answers: Floats, rows: Ints, *, embed: bool = False
    ) -> list[Explanation | None]:
        """None for a row that has no answer or cannot be explained. `rows` seed the draws."""
        inputs = map(tuple, frame.to_numpy().tolist())
        keys = list(zip(rows.tolist(), answers.tolist(), inputs, strict=True))
        if len(self._kept) > _MAX_KEPT:
            self._kept.clear()
        new = [
            at
            for at, key in enumerate(keys)
            if not np.isnan(answers[at]) and not self._has(key, embed)
        ]
        for start in range(0, len(new), _ROWS_IN_A_CALL):
            part = new[start : start + _ROWS_IN_A_CALL]
            given = frame.iloc[part].reset_index(drop=True), answers[part], embed
            if self._is_text:
                found = beside(
                    self.model, _texts, *given, rows[part], self._seed, self._evaluations
                )
            else:
                found = beside(self.model, _images, *given, self._layer)
            for at, item in zip(part, found, strict=True):
                usable = item and all(v is None or np.isfinite(v).all() for v in item)
                self._kept[keys[at]] = Explanation(*item) if usable else None
        return [self._kept.get(key) for key in keys]

    def _has(self, key: tuple[object, ...], embed: bool) -> bool:
        known = self._kept.get(key)
        return key in self._kept and not (embed and known and known.embeddings is None)

    def layer(self, frame: pd.DataFrame) -> str:
        """The name of the layer that Grad-CAM reads."""
        return str(beside(self.model, _layer, frame[:1], self._layer))

    def overlaps(
        self, paths: Sequence[str], heats: Sequence[Floats], regions: Sequence[Region]
    ) -> Floats:
        """Return two figures for each image: its overlap, and the share of it that is marked."""
        found: list[list[float]] = []
        for start in range(0, len(paths), _ROWS_IN_A_CALL):
            part = slice(start, start + _ROWS_IN_A_CALL)
            found += beside(self.model, _overlaps, paths[part], heats[part], regions[part])
        return np.array(found, dtype=float).reshape(-1, 2)


# These run beside the model.


def _texts(
    model: Model,
    frame: pd.DataFrame,
    answers: Floats,
    embed: bool,
    rows: Ints,
    seed: int,
    evaluations: int,
) -> list[Explanation | None]:
    found: list[Explanation | None] = []
    for (_, texts), answer, row in zip(frame.iterrows(), answers, rows, strict=True):
        output = int(answer) if model.signature.classes else 0
        try:
            text = tokenized(model, texts)
            weights = word_attributions(text, output, seed, int(row), evaluations)
            found.append(Explanation(weights, text_embeddings(text, weights) if embed else None))
        except (CertifyError, MemoryError):
            raise
        except Exception:  # The model refuses some of the text's variants.
            found.append(None)
    return found


def _images(
    model: Any, frame: pd.DataFrame, answers: Floats, embed: bool, layer: str | None
) -> Any:
    from certify.explain.grad_cam import heat_maps

    found = dict(heat_maps(model, frame, answers, layer, embed))
    return [found[at] for at in range(len(frame))]


def _layer(model: Any, frame: pd.DataFrame, asked: str | None) -> str:
    from certify.explain.grad_cam import layer_name

    return layer_name(model, frame, asked)


def _overlaps(
    model: Any, paths: Sequence[str], heats: Sequence[Floats], regions: Sequence[Region]
) -> list[list[float]]:
    """The overlap is 0 where the heat is no denser inside the marks than outside them.

    Large marks overlap with any map, so that much is asked besides the intersection over union.
    """
    found = []
    for path, heat, region in zip(paths, heats, regions, strict=True):
        inside = model.follow(region.pixels(read_image(Path(path)).size))
        values, share = spread(heat, inside.shape), float(inside.mean())
        is_denser = share == 1 or values[inside].sum() > (1 + 1e-6) * share * values.sum()
        found.append([pixel_overlap(heat, inside) if is_denser else 0.0, share])
    return found


_SIDE = 224
_GAP = 6
_STOPS = (0, 0.35, 0.7, 1)
_COLORS = np.array([(0, 0, 0.15), (0.45, 0.05, 0.5), (0.95, 0.35, 0.1), (1, 1, 0.6)])
"""They grow lighter all the way, so that the map also reads in gray."""


def _outlined(pixels: Pixels, region: Mask | None) -> Pixels:
    from scipy.ndimage import binary_dilation

    if region is None:
        return pixels
    result, near = pixels.copy(), binary_dilation(region, iterations=2)
    result[binary_dilation(near) & ~near] = 0
    result[near & ~region] = (0.2, 1, 1)
    return result


def picture(
    model: Any, path: str, heat: Floats | None, region: Region | None, white: int | None
) -> bytes:
    """As JPEG. A model whose preprocessing is unknown is taken to see the whole image."""
    image, follows = read_image(Path(path)), hasattr(model, "follow")
    view = to_image(model.view(image) if follows else to_pixels(image, white)).convert("RGB")
    width, height = (max(1, round(_SIDE * side / max(view.size))) for side in view.size)
    way = Image.Resampling.NEAREST if max(view.size) < _SIDE else Image.Resampling.LANCZOS
    panels, inside = [to_pixels(view.resize((width, height), way))], None
    if region is not None:
        inside = model.follow(region.pixels(image.size)) if follows else region.pixels(image.size)
        shown = Image.fromarray(inside.astype(np.float32)).resize(
            (width, height), Image.Resampling.BOX
        )
        inside = np.asarray(shown) > 0
    if heat is not None:
        values = spread(heat, (height, width))
        colors = np.stack([np.interp(values, _STOPS, channel) for channel in _COLORS.T], axis=2)
        panels.append(
            (0.35 * panels[0].mean(axis=2, keepdims=True) + 0.65 * colors).astype(np.float32)
        )
    gap = np.ones((height, _GAP, 3), dtype=np.float32)
    parts = [part for panel in panels for part in (_outlined(panel, inside), gap)]
    content = io.BytesIO()
    to_image(np.hstack(parts[:-1])).save(content, "JPEG", quality=75)
    return content.getvalue()
