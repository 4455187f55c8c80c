"""Texts and images as cases: embeddings of the input, whole and masked by its explanation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from certify.errors import InputError
from certify.evidence.auditor.cases import Cases
from certify.stats.arrays import Floats

COMPONENTS, FEWEST_COMPONENTS = 32, 4
ROWS_FOR_A_COMPONENT = 20
"""With fewer, a strategy finds patterns in the judged cases that are only chance."""


@dataclass(frozen=True, eq=False)
class MediaEmbedding:
    """The principal components of each of the two kinds of embedding."""

    centers: Floats
    """(2, d)"""
    axes: Floats
    """(2, d, components)"""

    @classmethod
    def fit(cls, embeddings: Floats) -> "MediaEmbedding":
        """`embeddings` is (n, 2, d), as explanations give them. Rows of NaN are left out."""
        embeddings = embeddings[np.isfinite(embeddings).all(axis=(1, 2))]
        if not len(embeddings):
            raise InputError("No row could be explained, so the auditor has nothing to learn from.")
        centers = embeddings.mean(axis=0)
        directions = np.linalg.svd((embeddings - centers).swapaxes(0, 1), full_matrices=False)[2]
        count = min(COMPONENTS, max(FEWEST_COMPONENTS, len(embeddings) // ROWS_FOR_A_COMPONENT))
        return cls(centers, directions[:, :count].swapaxes(1, 2))

    def cases(
        self, embeddings: Floats, outputs: ArrayLike, answers: ArrayLike, is_regression: bool
    ) -> Cases:
        """A row of NaN stands for an input that could not be explained."""
        if embeddings.shape[1:] != self.centers.shape:
            raise InputError("The auditor was trained for another model. Train it for this one.")
        whole, masked = np.nan_to_num(embeddings - self.centers).swapaxes(0, 1) @ self.axes
        predicted = np.asarray(outputs, dtype=float).reshape(len(embeddings), -1)
        decided = np.asarray(answers, dtype=float)
        return Cases(predicted, decided, whole, masked, is_regression, is_embedded=True)

    def to_json(self) -> dict[str, Any]:
        return {"centers": self.centers.tolist(), "axes": self.axes.tolist()}

    @classmethod
    def from_json(cls, content: object) -> "MediaEmbedding":
        """Raises ValueError on anything malformed."""
        match content:
            case {"centers": [_, _] as centers, "axes": [_, _] as axes}:
                try:
                    found = cls(np.array(centers, dtype=float), np.array(axes, dtype=float))
                except TypeError as error:
                    raise ValueError("The embedding does not hold numbers.") from error
                fits = found.axes.ndim == 3 and found.axes.shape[:2] == found.centers.shape
                if fits and np.isfinite(found.axes).all() and np.isfinite(found.centers).all():
                    return found
        raise ValueError("The embedding is malformed.")
