"""An image as the model sees it, beside its heat map, both with the marked region's outline."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from certify.inputs.media.pixels import Pixels, read_image, to_image, to_pixels
from certify.inputs.media.regions import Region, spread
from certify.stats.arrays import Floats, Mask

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
