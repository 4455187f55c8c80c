"""The regions that people marked in images, as boxes or masks."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats, Mask
from certify.errors import InputError, SettingError
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import profile
from certify.tables.images import ImageFile, ImageFiles, by_short_name, read_image
from certify.tables.spelling import loose_key
from certify.text import listed, quoted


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
        """Return about how much of the image its boxes or its mask cover."""
        if self.mask is not None:
            return float(self.pixels(size).mean())
        boxes = np.array(self.boxes) * 64 / np.tile(size, 2)
        return float(Region(tuple(map(tuple, boxes))).pixels((64, 64)).mean())

    def pixels(self, size: tuple[int, int]) -> Mask:
        """Return the region as a mask. `size` is the image's width and height."""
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
    """Return the heat map at the size of the model's view."""
    from PIL import Image

    image = Image.fromarray(heat.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR), dtype=float)


def top_pixels(heat: Floats, region: Mask) -> Mask:
    """Return as many of the hottest pixels as the region has, so a perfect map covers it."""
    values = spread(heat, region.shape)
    least = np.sort(values, axis=None)[-max(1, int(region.sum()))]
    return np.asarray((values >= least) & (values > 0))


def pixel_overlap(heat: Floats, region: Mask) -> float:
    """Return the intersection over union: 0 for a region that the model's crop cuts away."""
    top = top_pixels(heat, region)
    return float((top & region).sum() / max(1, (top | region).sum()))


_IMAGE = ("image_id", "filename", "image")
_KIND = ("class_name", "label", "class")
_SIDES = (("x_min", "xmin"), ("y_min", "ymin"), ("x_max", "xmax"), ("y_max", "ymax"))
_OVERHANG = 1.02


class _Box(NamedTuple):
    row: int
    image: str
    kind: str
    sides: Floats


def _column(table: Table, names: Sequence[str]) -> str:
    if found := next(filter(None, map(table.find, names)), None):
        return found
    raise InputError(f"{table.name}: a table of boxes needs a column {listed(names, word='or')}.")


def _boxes(table: Table, with_kinds: bool) -> Iterator[_Box]:
    names = [_column(table, _IMAGE), _column(table, _KIND if with_kinds else _IMAGE)]
    sides, columns = [_column(table, item) for item in _SIDES], profile(table)[0]
    for side in sides:
        columns[side].require_numbers("of pixels")
    if 0 < max(columns[side].high for side in sides) <= 1:
        raise InputError(f"{table.name}: the boxes are shares of the image. Give them in pixels.")
    for rows in table.batches([*names, *sides]):
        images, kinds = (ImageFiles.names(columns[name], rows.cells) for name in names)
        numbers = np.column_stack([columns[side].numbers(rows.cells) for side in sides])
        for row, image, kind, own in zip(rows.numbers, images, kinds, numbers, strict=True):
            yield _Box(int(row), image or "", kind or "", own)


def _require_inside(box: _Box, size: tuple[int, int], table: str) -> None:
    left, top, right, bottom = box.sides
    if not (left <= right and top <= bottom):
        fault = "lacks a side, or has two in the wrong order. Correct it"
    elif right > _OVERHANG * size[0] + 1 or bottom > _OVERHANG * size[1] + 1:
        fault = (
            f"reaches beyond its image of {size[0]} × {size[1]} pixels. If the images were "
            "resized, scale the boxes with them"
        )
    else:
        return
    raise InputError(f"{table}: the box in row {box.row} (from 0) {fault}.")


def read_boxes(
    table: Table, kinds: Sequence[str], files: Mapping[str, ImageFile], notes: list[Notice]
) -> dict[str, Region]:
    """Return regions by image name. An image with no box of these `kinds` has an empty one."""
    meant, wanted = by_short_name(files), set(map(loose_key, kinds))
    boxes: dict[str, list[tuple[float, ...]]] = {}
    seen, flat = set(), []
    for box in _boxes(table, bool(kinds)):
        seen.add(box.kind)
        names = {box.image} if box.image in files else meant.get(box.image, set())
        if len(names) > 1:
            raise InputError(
                f"{table.name}: {quoted(box.image)} in row {box.row} (from 0) could be "
                f"{listed(sorted(names), word='or')}. Write it as the data does."
            )
        for name in names:
            own = boxes.setdefault(name, [])
            if np.isnan(box.sides).all() or (wanted and loose_key(box.kind) not in wanted):
                continue
            _require_inside(box, files[name].size, table.name)
            if (box.sides[2:] > box.sides[:2]).all():
                own.append(tuple(box.sides.tolist()))
            else:
                flat.append(name)
    if absent := [kind for kind in kinds if loose_key(kind) not in map(loose_key, seen)]:
        message = f"{table.name} has no box of {listed(absent)}. It has {listed(sorted(seen))}."
        raise SettingError(message, "reasoning", "box_classes")
    if not boxes:
        raise InputError(
            f"{table.name}: it names none of the data's images. Check its first column."
        )
    if flat:
        notes.append(Notice("boxes-without-area", rows=len(flat)))
    return {name: Region(tuple(own)) for name, own in boxes.items() if own or name not in flat}
