"""A model for image files: a Hugging Face one with its own processor, or any torch module."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from certify.formats.media import Preprocess
from certify.inputs.media.pixels import Pixels, eight_bits, is_deep, read_image, to_pixels
from certify.inputs.neural.base import NeuralModel, standardized
from certify.inputs.neural.network import Network, alike, images_at_once
from certify.stats.arrays import Floats, Mask

Preparer = Callable[[Image.Image], np.ndarray]
"""From an image to the channels × height × width that the module takes."""

_DECODED_AT_ONCE = 64


class ImageNetwork(NeuralModel):
    """Whatever `prepare` does to an image's geometry, it does to a region's too."""

    def __init__(self, network: Network, prepare: Preparer, *, gives_logits: bool) -> None:
        super().__init__(network, gives_logits=gives_logits)
        self.prepare = prepare
        self.layers: dict[str | None, str] = {}
        """The layers that Grad-CAM has found, by the name that was asked for."""

    def stacks(self, frame: pd.DataFrame) -> Iterator[tuple[list[int], np.ndarray]]:
        """The prepared images in stacks of one shape, with their places in the frame."""
        paths = frame.iloc[:, 0].tolist()
        for start in range(0, len(paths), _DECODED_AT_ONCE):
            images = [read_image(Path(path)) for path in paths[start : start + _DECODED_AT_ONCE]]
            for places, stack in alike(list(map(self.prepare, images))):
                yield [start + at for at in places], stack

    def _raw(self, frame: pd.DataFrame) -> Floats:
        outputs: dict[int, Floats] = {}
        for places, stack in self.stacks(frame):
            outputs |= zip(places, self.network.outputs(stack, images_at_once(stack)), strict=True)
        return np.array([outputs[at] for at in range(len(frame))])

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """What black and white become, in each channel."""
        black, white = (self.prepare(Image.new("RGB", (256, 256), c)) for c in ("black", "white"))
        middle = np.s_[:, black.shape[1] // 2, black.shape[2] // 2, None, None]
        return black[middle], white[middle]

    def view(self, image: Image.Image) -> Pixels:
        """The image as the model sees it."""
        black, white = self.extremes
        return np.asarray((self.prepare(image) - black) / (white - black)).transpose(1, 2, 0)

    def follow(self, region: Mask) -> Mask:
        """Where a region of the original lies in the model's view. A tiny one keeps a pixel."""
        cover = self.view(Image.fromarray(region).convert("RGB")).mean(axis=2)
        return np.asarray((cover >= min(0.5, cover.max())) & (cover > 1e-3))


def with_processor(processor: Any, white: int | None) -> Preparer:
    def prepare(image: Image.Image) -> np.ndarray:
        given = eight_bits(image, white).convert("RGB")
        return np.asarray(
            processor(given, return_tensors="np")["pixel_values"][0], dtype=np.float32
        )

    return prepare


def with_settings(settings: Preprocess) -> Preparer:
    """As torchvision's Resize, CenterCrop, ToTensor and Normalize do for a Pillow image."""

    def prepare(image: Image.Image) -> np.ndarray:
        if is_deep(image):
            image = Image.fromarray(to_pixels(image, settings.white)[..., 0])
        else:
            image = image.convert("L" if settings.channels == 1 else "RGB")
        image = _cropped(_resized(image, settings.size), settings.crop)
        pixels = np.asarray(image)[..., None] if image.mode == "F" else to_pixels(image)
        pixels = np.broadcast_to(pixels, (*pixels.shape[:2], settings.channels))
        return standardized(pixels, settings).transpose(2, 0, 1)

    return prepare


def _resized(image: Image.Image, size: list[int]) -> Image.Image:
    if not size:
        return image
    width, height = (size[0] * side // min(image.size) for side in image.size)
    if size[1:]:
        height, width = size
    if width * height > 4096**2:
        raise ValueError("the image is too long and thin to be resized")
    return image.resize((width, height), Image.Resampling.BILINEAR)


def _cropped(image: Image.Image, crop: list[int]) -> Image.Image:
    if not crop:
        return image
    height, width = crop[0], crop[-1]
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))
