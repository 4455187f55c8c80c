"""A table of boxes, as VinDr-CXR has it: one row for each box, and an empty one for no finding."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from certify.errors import InputError, SettingError
from certify.inputs.columns import profile
from certify.inputs.media.files import ImageFile, ImageFiles, by_short_name
from certify.inputs.media.regions import Region
from certify.inputs.spelling import loose_key
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.stats.arrays import Floats
from certify.text import listed, quoted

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
    """By image name. An image that is listed with no box of these `kinds` has an empty region."""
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
