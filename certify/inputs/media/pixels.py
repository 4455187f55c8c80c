"""Reads a PNG or a JPEG file as it is displayed, with nothing lost of 16 bits."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from certify.errors import InputError
from certify.files import digest_bytes
from certify.text import quoted

MOST_PIXELS = 50_000_000
MOST_BYTES = 200_000_000
WHITE = 65535

Pixels = NDArray[np.float32]
"""Height × width × 1 or 3 channels, from 0 to 1."""


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Only the header has been read."""
    too_large = InputError(
        f"{path}: an image has at most {MOST_PIXELS:,} pixels and {MOST_BYTES:,} bytes. Scale it "
        "down."
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(path, formats=["PNG", "JPEG"]) as image:
                if image.width * image.height > MOST_PIXELS or path.stat().st_size > MOST_BYTES:
                    raise too_large
                yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(
            f"{path}: this is damaged, or neither PNG nor JPEG ({quoted(error)}). Save it again "
            "as one of those."
        ) from error


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def read_image(path: Path) -> Image.Image:
    """RGB, or gray with 8 or 16 bits, turned as its EXIF data says."""
    with opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        return upright if is_deep(upright) or upright.mode == "L" else upright.convert("RGB")


def digest_pixels(path: Path) -> str:
    """Equal for files that show the same picture, whatever their format and metadata."""
    image = read_image(path)
    values = np.asarray(image, np.uint16) if is_deep(image) else np.asarray(image.convert("RGB"))
    return digest_bytes(str(values.shape).encode() + values.tobytes())


def to_pixels(image: Image.Image, white: int | None = None) -> Pixels:
    values = np.asarray(image, dtype=np.float32) / ((white or WHITE) if is_deep(image) else 255)
    return np.atleast_3d(values).clip(0, 1)


def to_image(pixels: Pixels, white: int | None = None) -> Image.Image:
    """With 16 bits if `white` is given."""
    values = np.round(pixels.clip(0, 1) * (white or 255)).astype(np.uint16 if white else np.uint8)
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def eight_bits(image: Image.Image, white: int | None) -> Image.Image:
    """Pillow's own conversion would turn all values above 255 white."""
    return to_image(to_pixels(image, white)) if is_deep(image) else image
