"""What a person marked in an image, and how far a heat map agrees with it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from certify.errors import InputError
from certify.inputs.media.pixels import read_image
from certify.stats.arrays import Floats, Mask


def _read_mask(path: str) -> Mask:
    values = np.atleast_3d(np.asarray(read_image(Path(path)))).max(axis=2)
    # JPEG leaves faint noise around every edge.
    return np.asarray(values > (127 if Path(path).suffix.lower() != ".png" else 0))


class Region(NamedTuple):
    boxes: tuple[tuple[float, ...], ...] = ()
    """Each as left, top, right and bottom, in the original's pixels."""
    mask: str | None = None
    """In their place, the path of an image that is not black where it matters."""

    def is_empty(self) -> bool:
        return not (self.boxes if self.mask is None else _read_mask(self.mask).any())

    def share(self, size: tuple[int, int]) -> float:
        """About how much of the image its boxes or its mask cover."""
        if self.mask is not None:
            return float(self.pixels(size).mean())
        boxes = np.array(self.boxes) * 64 / np.tile(size, 2)
        return float(Region(tuple(map(tuple, boxes))).pixels((64, 64)).mean())

    def pixels(self, size: tuple[int, int]) -> Mask:
        """`size` is the image's width and height."""
        if self.mask is not None:
            mask = _read_mask(self.mask)
            height, width = mask.shape
            if (width, height) != size:
                raise InputError(
                    f"{self.mask}: the mask has {width} × {height} pixels, but its image "
                    f"{size[0]} × {size[1]}. Save it at the image's size."
                )
            return mask
        inside = np.zeros(size[::-1], dtype=bool)
        for left, top, right, bottom in np.maximum(self.boxes, 0).reshape(-1, 4):
            inside[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
        return inside


def spread(heat: Floats, shape: tuple[int, ...]) -> Floats:
    """The heat map at the size of the model's view."""
    image = Image.fromarray(heat.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR), dtype=float)


def top_pixels(heat: Floats, region: Mask) -> Mask:
    """As many of the hottest pixels as the region has, so that a perfect map overlaps it wholly."""
    values = spread(heat, region.shape)
    least = np.sort(values, axis=None)[-max(1, int(region.sum()))]
    return np.asarray((values >= least) & (values > 0))


def pixel_overlap(heat: Floats, region: Mask) -> float:
    """Intersection over union. It is 0 for a region that the model's crop has cut away."""
    top = top_pixels(heat, region)
    return float((top & region).sum() / max(1, (top | region).sum()))
