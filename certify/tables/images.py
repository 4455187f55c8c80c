"""The image files that a table names, and their pixels."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from certify.errors import InputError
from certify.files import digest_bytes, digest_file, digest_json
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.text import plural, quoted

if TYPE_CHECKING:
    from PIL import Image

MAX_PIXELS = 50_000_000
MAX_BYTES = 200_000_000
WHITE = 65535
_ORIENTATION = 0x0112
_SAMPLED = 32

Pixels = NDArray[np.float32]
"""Height × width × 1 or 3 channels, from 0 to 1."""


@contextmanager
def opened(path: Path) -> "Iterator[Image.Image]":
    """Open an image within the limits on size, reading only its header."""
    from PIL import Image

    too_large = InputError(
        f"{path}: an image has at most {MAX_PIXELS:,} pixels and {MAX_BYTES:,} bytes. Scale it "
        "down."
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(path, formats=["PNG", "JPEG"]) as image:
                if image.width * image.height > MAX_PIXELS or path.stat().st_size > MAX_BYTES:
                    raise too_large
                yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(
            f"{path}: this is damaged, or neither PNG nor JPEG ({quoted(error)}). Save it again "
            "as one of those."
        ) from error


def is_deep(image: "Image.Image") -> bool:
    """Return whether the image has more than 8 bits for each value."""
    return image.mode.startswith("I")


def read_image(path: Path) -> "Image.Image":
    """Return the image as RGB, or as gray with 8 or 16 bits, rotated as its EXIF data says."""
    from PIL import ImageOps

    with opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        return upright if is_deep(upright) or upright.mode == "L" else upright.convert("RGB")


def digest_pixels(path: Path) -> str:
    """Return a digest that is equal for the same picture in any format, with any metadata."""
    image = read_image(path)
    values = np.asarray(image, np.uint16) if is_deep(image) else np.asarray(image.convert("RGB"))
    return digest_bytes(str(values.shape).encode() + values.tobytes())


def to_pixels(image: "Image.Image", white: int | None = None) -> Pixels:
    """Return the image's values from 0 to 1. `white` is the highest one in a 16-bit image."""
    values = np.asarray(image, dtype=np.float32) / ((white or WHITE) if is_deep(image) else 255)
    return np.atleast_3d(values).clip(0, 1)


def to_image(pixels: Pixels, white: int | None = None) -> "Image.Image":
    """Return the pixels as an image, with 16 bits if `white` is given."""
    from PIL import Image

    values = np.round(pixels.clip(0, 1) * (white or 255)).astype(np.uint16 if white else np.uint8)
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def eight_bits(image: "Image.Image", white: int | None) -> "Image.Image":
    """Return the image with 8 bits. Pillow's own conversion turns all values above 255 white."""
    return to_image(to_pixels(image, white)) if is_deep(image) else image


class ImageFile(NamedTuple):
    path: str
    sha256: str
    size: tuple[int, int]
    """Width and height, as it is displayed."""
    is_deep: bool

    def picture(self) -> str:
        """Return the digest of its pixels, or of the file if they are damaged."""
        try:
            return digest_pixels(Path(self.path))
        except InputError:
            return self.sha256


def moved_name(name: str) -> str:
    """Return an image's place in a submission, where a path from outside its folder is no use."""
    plain = Path(os.path.normpath(name))
    if plain.anchor or ".." in plain.parts or ":" in name[:2]:
        return f"named-by-path/{digest_bytes(name.encode())[:32]}/{plain.name}"
    return plain.as_posix()


def find_image(folder: Path, name: str) -> Path | None:
    """Return the file that a table's cell names, if it is inside this absolute folder."""
    for own in () if "\0" in name else (name, moved_name(name)):
        path = Path(os.path.normpath(folder / own))
        if path.is_relative_to(folder) and os.path.isfile(path):  # noqa: PTH113
            return path
    return None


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
        """Return the file that each row names in this column."""
        return [self.files[name] if name else None for name in self.names(column, cells)]

    def _examine(self, name: str | None, place: str) -> ImageFile:
        if name is None:
            raise InputError(f"{place} is blank. Name an image file there, or remove the row.")
        if (path := find_image(self.folder, name)) is None:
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
        """Check the range of 16-bit images, since medical ones often use only 10 to 14 bits."""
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
    """Return the images that each name could mean: in full, as a file, or without suffix."""
    found: dict[str, set[str]] = {}
    for name in files:
        for key in (name, Path(name).name, Path(name).stem, str(Path(name).with_suffix(""))):
            found.setdefault(key, set()).add(name)
    return found
