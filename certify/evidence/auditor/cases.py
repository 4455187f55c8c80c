"""What the auditor sees of a model, whatever its input, and what is known to be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.errors import InputError
from certify.stats.arrays import Floats, Ints, Mask

Selection = Ints | Mask | slice


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows that the model answered. Nothing here is a label."""

    outputs: Floats
    """(n, classes) probabilities, or (n, 1) predicted numbers."""
    answers: Floats
    """(n,) the index of the class decided, or the number."""
    features: Floats
    """(n, d) the unmasked embedding."""
    attributions: Floats
    """(n, d) each feature's part in the answer. Zeros where there is no explanation."""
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
            raise ValueError("An answer is not the index of a class.")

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
