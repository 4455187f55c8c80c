"""Cases as the auditor sees them, whatever their input, and the rewards that judgements give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats, Ints, Mask
from certify.errors import InputError

Selection = Ints | Mask | slice

LARGE_ERROR = 0.9
"""Where nobody said which numbers are wrong, those past this quantile of the errors are."""

COMPONENTS, MIN_COMPONENTS = 32, 4
ROWS_FOR_A_COMPONENT = 20
"""With fewer, a strategy finds patterns in the judged cases that are only noise."""


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows that the model predicted. Nothing here is a label."""

    outputs: Floats
    """(n, classes) probabilities, or (n, 1) predicted numbers."""
    answers: Floats
    """(n,) the index of the class decided, or the number."""
    features: Floats
    """(n, d) the unmasked embedding."""
    attributions: Floats
    """(n, d) each feature's part in the prediction. Zeros where there is no explanation."""
    is_regression: bool = False
    is_embedded: bool = False
    """Whether `attributions` is instead the embedding of the input masked by its explanation."""

    def __post_init__(self) -> None:
        for name in ("outputs", "answers", "features", "attributions"):
            values = np.asarray(getattr(self, name), dtype=float)
            if not np.isfinite(values).all():
                raise InputError(f"The auditor cannot use {name} that are blank or infinite.")
            object.__setattr__(self, name, values)
        if (
            (self.outputs.ndim, self.answers.ndim, self.features.ndim) != (2, 1, 2)
            or self.attributions.shape != self.features.shape
            or not len(self.outputs) == len(self.answers) == len(self.features)
            or (self.outputs.shape[1] != 1 if self.is_regression else self.outputs.shape[1] < 2)
        ):
            raise ValueError("The arrays of the cases do not have matching shapes.")
        if not self.is_regression and not np.isin(self.answers, range(self.classes)).all():
            raise ValueError("A prediction is not the index of a class.")

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def classes(self) -> int:
        """The number of outputs: 1 for regression."""
        return int(self.outputs.shape[1])

    @property
    def confidence(self) -> Floats:
        """The probability of the class decided, which need not be the likeliest one."""
        return self.outputs[np.arange(len(self)), self.answers.astype(np.int64)].clip(0, 1)

    def take(self, indices: Selection) -> "Cases":
        return Cases(
            self.outputs[indices],
            self.answers[indices],
            self.features[indices],
            self.attributions[indices],
            self.is_regression,
            self.is_embedded,
        )

    @staticmethod
    def join(parts: Sequence["Cases"]) -> "Cases":
        return Cases(
            np.concatenate([part.outputs for part in parts]),
            np.concatenate([part.answers for part in parts]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.attributions for part in parts]),
            parts[0].is_regression,
            parts[0].is_embedded,
        )


@dataclass(frozen=True, eq=False)
class Judged:
    """What is known of each case, with NaN for what is not."""

    level1: Floats
    """1 where the prediction is wrong, 0 where it is right."""
    level2: Floats
    """1 where the reasoning is wrong, 0 where it is right."""
    truth: Floats
    """The index of the true class, or the true number."""

    def __post_init__(self) -> None:
        for name in ("level1", "level2", "truth"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=float))
        if self.truth.ndim != 1 or not self.level1.shape == self.level2.shape == self.truth.shape:
            raise ValueError("The arrays of the judgements do not have matching shapes.")
        if not np.isin(self.levels[~np.isnan(self.levels)], (0, 1)).all():
            raise ValueError("A judgement must be 0, 1 or NaN.")
        if np.isinf(self.truth).any():
            raise InputError("The auditor cannot use labels that are infinite.")

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def levels(self) -> Floats:
        """(n, 2) both levels side by side."""
        return np.column_stack([self.level1, self.level2])

    @property
    def known(self) -> Mask:
        """The cases judged on at least one level."""
        return ~(np.isnan(self.level1) & np.isnan(self.level2))

    @property
    def errors(self) -> Mask:
        return np.asarray((self.level1 == 1) | (self.level2 == 1))

    @property
    def level2_only(self) -> Mask:
        return np.asarray((self.level2 == 1) & (self.level1 != 1))

    def take(self, indices: Selection) -> "Judged":
        return Judged(self.level1[indices], self.level2[indices], self.truth[indices])


def judged_cases(cases: Cases, judged: Judged) -> tuple[Cases, Judged]:
    """Return the cases of which anything is known, with Level 1 filled in from the truth."""
    if len(cases) != len(judged):
        raise ValueError("There must be one judgement for each case.")
    miss = np.abs(cases.answers - judged.truth)
    labelled = ~np.isnan(miss)
    if not cases.is_regression:
        derived = labelled & np.isnan(judged.level1)
        judged = replace(judged, level1=np.where(derived, miss > 0, judged.level1))
    elif labelled.any() and np.isnan(judged.level1).all():
        large = miss > np.quantile(miss[labelled], LARGE_ERROR)
        judged = replace(judged, level1=np.where(labelled, large, np.nan))
    if not judged.known.any():
        raise InputError("No case is judged, so there is nothing to learn from. Supply labels.")
    return cases.take(judged.known), judged.take(judged.known)


def either(probabilities: Floats) -> Floats:
    """Return the probability of an error on any level, given one column for each."""
    return np.asarray(1 - (1 - probabilities).prod(axis=1))


def error_probabilities(judged: Judged) -> Floats:
    """Return 1 for an error and 0 for none. A level that is unknown counts at its average."""
    return either(_filled(judged.levels))


def rewards(cases: Cases, judged: Judged, settings: Settings) -> Floats:
    """Return the reward for picking each case."""
    miss = np.abs(cases.answers - judged.truth)
    if not (cases.is_regression and settings.graded and (miss > 0).any()):
        return error_probabilities(judged)
    # A mean of 1 frees the reward of the label's unit, and sets it against Level 2's reward of 1.
    graded = (miss / np.nanmax(miss)) ** settings.exponent
    graded /= np.nanmean(graded)
    return np.asarray(_filled(np.column_stack([graded, judged.level2])).sum(axis=1))


def _filled(levels: Floats) -> Floats:
    """Fill unknown levels with their mean.

    Dropping half-judged cases would keep only their errors; zeros would call them right.
    """
    known = ~np.isnan(levels)
    means = np.nansum(levels, axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, levels, means)


@dataclass(frozen=True, eq=False)
class MediaEmbedding:
    """The principal components of each of the two kinds of embedding."""

    centers: Floats
    """(2, d)"""
    axes: Floats
    """(2, d, components)"""

    @classmethod
    def fit(cls, embeddings: Floats) -> "MediaEmbedding":
        """Find the principal components of (n, 2, d) embeddings, leaving out rows of NaN."""
        embeddings = embeddings[np.isfinite(embeddings).all(axis=(1, 2))]
        if not len(embeddings):
            raise InputError("No row could be explained, so the auditor has nothing to learn from.")
        centers = embeddings.mean(axis=0)
        directions = np.linalg.svd((embeddings - centers).swapaxes(0, 1), full_matrices=False)[2]
        count = min(COMPONENTS, max(MIN_COMPONENTS, len(embeddings) // ROWS_FOR_A_COMPONENT))
        return cls(centers, directions[:, :count].swapaxes(1, 2))

    def cases(
        self, embeddings: Floats, outputs: ArrayLike, answers: ArrayLike, is_regression: bool
    ) -> Cases:
        """Project embeddings to cases. A row of NaN is an input that could not be explained."""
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
        """Load an embedding, and raise ValueError if it is malformed."""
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
