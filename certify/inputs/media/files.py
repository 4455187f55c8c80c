"""The image files that a table names. Each is checked and digested before any is scored."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.errors import InputError
from certify.files import digest_file, digest_json
from certify.inputs.columns import Column
from certify.inputs.media.pixels import WHITE, digest_pixels, is_deep, opened, read_image
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.text import plural, quoted

_ORIENTATION = 0x0112
_SAMPLED = 32


class ImageFile(NamedTuple):
    path: str
    sha256: str
    size: tuple[int, int]
    """Width and height, as it is displayed."""
    is_deep: bool

    def picture(self) -> str:
        """The digest of its pixels, or of the file if they are damaged."""
        try:
            return digest_pixels(Path(self.path))
        except InputError:
            return self.sha256


class ImageFiles:
    def __init__(self, folder: Path, table: Table, columns: Sequence[Column]) -> None:
        """The first column has the model's inputs, and any other has masks."""
        self.folder = Path(os.path.abspath(folder))  # noqa: PTH100 - links inside it may lead out
        self.files: dict[str, ImageFile] = {}
        self.masks: list[ImageFile] = []
        """One for each row that names one."""
        for rows in table.batches([column.name for column in columns]):
            for column in columns:
                for row, name in zip(rows.numbers, self.names(column, rows.cells), strict=True):
                    if name is None and column is not columns[0]:
                        continue
                    if name not in self.files:
                        place = f"{table.name}: row {row} (from 0) of column {quoted(column.name)}"
                        self.files[str(name)] = self._examine(name, place)
                    if column is not columns[0]:
                        self.masks.append(self.files[str(name)])

    @staticmethod
    def names(column: Column, cells: pa.Table) -> list[str | None]:
        indices, texts = column.encode(cells)
        return [text and text.strip().replace("\\", "/") for text in (texts[at] for at in indices)]

    def of(self, column: Column, cells: pa.Table) -> list[ImageFile | None]:
        return [self.files[name] if name else None for name in self.names(column, cells)]

    def _examine(self, name: str | None, place: str) -> ImageFile:
        if name is None:
            raise InputError(f"{place} is blank. Name an image file there, or remove the row.")
        path = Path(os.path.normpath(self.folder / name))
        if not path.is_relative_to(self.folder) or "\0" in name or not os.path.isfile(path):  # noqa: PTH113
            raise InputError(
                f"{place} names {quoted(name)}, which is no file in {self.folder}. Correct it, or "
                'add "image_folder: FOLDER" to the target.'
            )
        with opened(path) as image:
            turned = image.getexif().get(_ORIENTATION, 1) in (5, 6, 7, 8)
            size = (image.height, image.width) if turned else image.size
            return ImageFile(str(path), digest_file(path), size, is_deep(image))

    @property
    def sha256(self) -> str:
        return digest_json({name: file.sha256 for name, file in self.files.items()})

    def require_unchanged(self) -> None:
        for file in self.files.values():
            if digest_file(Path(file.path)) != file.sha256:
                raise InputError(f"{file.path}: it changed while it was being read. Assess again.")

    def notes(self, white: int | None) -> Iterator[Notice]:
        """Medical images often use 10 to 14 of their 16 bits."""
        deep = [file.path for file in self.files.values() if file.is_deep]
        deep = deep[:: math.ceil(len(deep) / _SAMPLED) or 1]
        brightest = max((int(np.asarray(read_image(Path(path))).max()) for path in deep), default=0)
        seen = (
            f"In {plural(len(deep), 'inspected 16-bit image')}, the highest value is {brightest:,}"
        )
        if deep and white is None and brightest <= WHITE // 4:
            raise InputError(
                f"{deep[0]}: {seen}, so they would look nearly black. Say what was white in "
                'training, as in "preprocess: {white: 4095}" for 12 bits or 65535 for all 16.'
            )
        if brightest > (white or WHITE):
            yield Notice("bright-pixels-clipped", images=len(deep), highest=brightest, white=white)


def by_short_name(files: Mapping[str, ImageFile]) -> dict[str, set[str]]:
    """The images that each way of naming one could mean: in full, as a file, or without suffix."""
    found: dict[str, set[str]] = {}
    for name in files:
        for key in (name, Path(name).name, Path(name).stem, str(Path(name).with_suffix(""))):
            found.setdefault(key, set()).add(name)
    return found
