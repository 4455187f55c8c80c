"""Shows a text or an image with its explanation and its annotation."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from certify.bounds.arrays import Floats, Mask
from certify.dataset.annotations import Region, spread
from certify.formats.target_settings import Exhibit, Span
from certify.tables.images import Pixels, read_image, to_image, to_pixels
from certify.tables.words import words_of

_MAX_WORDS = 300
_SIDE = 224
_GAP = 6
_STOPS = (0, 0.35, 0.7, 1)
_COLORS = np.array([(0, 0, 0.15), (0.45, 0.05, 0.5), (0.95, 0.35, 0.1), (1, 1, 0.6)])
"""They grow lighter all the way, so that the map also reads in gray."""


def text_exhibit(texts: Sequence[str], attributions: Floats | None, flags: Mask | None) -> Exhibit:
    """Return a row's texts with each word's weight and highlight."""
    words = words_of(texts)
    weights = np.zeros(len(words)) if attributions is None else attributions
    weights = weights / max(np.abs(weights).max(initial=0), 1e-9)

    def spans(part: int) -> Iterator[Span]:
        own, end = [at for at, word in enumerate(words) if word.part == part], 0
        for at in own[:_MAX_WORDS]:
            yield Span(
                before=texts[part][end : words[at].start],
                word=words[at].text,
                weight=round(float(weights[at]), 2),
                marked=flags is not None and bool(flags[at]),
            )
            end = words[at].end
        yield Span(before=" …" if own[_MAX_WORDS:] else texts[part][end:], word="")

    parts = [list(spans(part)) for part in range(len(texts))]
    return Exhibit(texts=parts, explained=attributions is not None, marked=flags is not None)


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
    """Return a JPEG. A model whose preprocessing is unknown is taken to see the whole image."""
    from PIL import Image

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
