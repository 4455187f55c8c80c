"""The images and labels of SynImg, from Appendix C.1.2 of the RLAuditor paper."""

from typing import NamedTuple

import numpy as np
import pandas as pd

RELEVANT, CLASSES = 5, 10
GRID, CELL, SHAPE = 4, 8, 5
"""Each shape lies somewhere in a cell of its own."""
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
