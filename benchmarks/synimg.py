"""SynImg, rebuilt from Appendix C.1.2 of the RLAuditor paper.

The paper gives the formulas of the labels, but not how an image is drawn, nor the threshold of its
Level 2 rule. NOISE and MIN_OVERLAP are set so that the model's accuracy and the Random row come
near the paper's, and for nothing else. Changing them to suit a strategy would void the benchmark.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn

from benchmarks.examining import Examined, examine
from benchmarks.fitting import fit

NOISE = 0.257
"""Standard deviation of each pixel. A shape's brightness is between 0.5 and 1."""
TRAINING_NOISE = 0.2
"""With more, training may or may not get stuck, and the accuracy jumps past the paper's."""
MIN_OVERLAP = 0.21
RELEVANT, CLASSES = 5, 10
GRID, CELL, SHAPE = 4, 8, 5
"""Each shape lies somewhere in a cell of its own."""
TRAINING_ROWS, EPOCHS, ROWS = 18_000, 4, 12_000

_DRAWN = """
..#.. ##### #...# ..#.. ..#.. ##### #.... #...# .###. ##### #...# ..... ....# #.#.# #...#
..#.. #...# .#.#. .#.#. ..#.. ..#.. #.... #...# ##### ...#. #...# ##### ...#. ..... #...#
##### #...# ..#.. #...# .###. ..#.. #.... ##### ##### ..#.. #...# ..... ..#.. #.#.# .#.#.
..#.. #...# .#.#. .#.#. .###. ..#.. #.... #...# ##### .#... #...# ##### .#... ..... .#.#.
..#.. ##### #...# ..#.. ##### ..#.. ##### #...# .###. ##### .###. ..... #.... #.#.# ..#..
"""
SHAPES = (np.array([*"".join(_DRAWN.split())]) == "#").reshape(SHAPE, -1, SHAPE).swapaxes(0, 1)


class Rows(NamedTuple):
    images: np.ndarray
    """Gray, with 8 bits."""
    present: np.ndarray
    """(n, 15) whether each shape is there."""
    corners: np.ndarray
    """(n, 15, 2) its left and top."""
    truth: np.ndarray


def concepts(present: np.ndarray) -> np.ndarray:
    """The paper calls them binary, so a sum of 2 is read as 1."""
    q1, q2, q3, q4, q5 = present[:, :RELEVANT].T.astype(int)
    return (
        np.column_stack([1 - q1 * q3 + q4, q2 + q3 * q4, q4 * q5 + q2 * q3, q1 ^ q2, q2 + q5]) > 0
    )


def labels(present: np.ndarray) -> np.ndarray:
    return concepts(present) @ [16, 8, 4, 2, 1] % CLASSES


def draw(count: int, noise: float, rng: np.random.Generator) -> Rows:
    present = rng.random((count, len(SHAPES))) < 0.5
    cells = rng.random((count, GRID**2)).argsort(axis=1)[:, : len(SHAPES)]
    corners = CELL * np.stack(np.divmod(cells, GRID), axis=2)
    corners += rng.integers(CELL - SHAPE, size=corners.shape)
    images = rng.normal(0, noise, (count, GRID * CELL, GRID * CELL))
    for row, shape in np.argwhere(present):
        left, top = corners[row, shape]
        images[row, top : top + SHAPE, left : left + SHAPE] += rng.uniform(0.5, 1) * SHAPES[shape]
    pixels = np.round(255 * images.clip(0, 1)).astype(np.uint8)
    return Rows(pixels, present, corners, labels(present))


def boxes(rows: Rows) -> pd.DataFrame:
    """Around each relevant shape. An image is named by its row, and listed even without one."""
    images, shapes = np.nonzero(rows.present[:, :RELEVANT])
    corners = rows.corners[images, shapes]
    sides = np.hstack([corners, corners + SHAPE])
    table = pd.DataFrame(sides, columns=["x_min", "y_min", "x_max", "y_max"])
    bare = np.setdiff1d(np.arange(len(rows.present)), images)
    table = table.astype("Int64").reindex(range(len(images) + len(bare)))
    return table.assign(image_id=[f"{row}.png" for row in (*images, *bare)])


def _convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


@cache
def model() -> nn.Module:
    """The audited model: five layers, fitted on images of its own, and the same for every seed."""
    rows = draw(TRAINING_ROWS, TRAINING_NOISE, np.random.default_rng([1, 0]))
    images = torch.tensor(rows.images)[:, None] / 255
    torch.manual_seed(0)
    network = nn.Sequential(
        *_convolution(1, 16),
        nn.MaxPool2d(2),
        *_convolution(16, 32),
        *_convolution(32, 32),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 64),
        nn.ReLU(),
        nn.Linear(64, CLASSES),
    ).to(memory_format=torch.channels_last)
    return fit(network, lambda part: network(images[part]), torch.tensor(rows.truth), EPOCHS, 0.01)


def examined(seed: int = 0) -> Examined:
    """The benchmark's images are those of seed 0. Calibrate and tune on others."""
    rows = draw(ROWS, NOISE, np.random.default_rng([2, seed]))
    names = [f"{row}.png" for row in range(ROWS)]
    with TemporaryDirectory() as folder:
        for name, image in zip(names, rows.images, strict=True):
            Image.fromarray(image).save(Path(folder, name))
        boxes(rows).to_csv(Path(folder, "boxes.csv"), index=False)
        target = {
            "model": model(),
            "data": pd.DataFrame({"file": names, "y": rows.truth.astype(str)}),
            "image": "file",
            "image_folder": folder,
            "label": "y",
            "classes": list(map(str, range(CLASSES))),
            "preprocess": {"channels": 1},
            "reasoning": {"boxes": Path(folder, "boxes.csv")},
        }
        return examine(target)
