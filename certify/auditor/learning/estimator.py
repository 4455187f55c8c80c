"""The estimator of errors, from whose risks a trained agent starts.

A Q-network that meets the same judged cases in every episode learns them by heart, and then finds
fewer errors than the model's own uncertainty does. So the estimator starts from that, and small
networks correct it only for as long as that helps on cases that they have not seen.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from certify.auditor.learning.cases import Cases, Judged, either
from certify.auditor.learning.encoding import Encoding, Singles, uncertainty
from certify.auditor.learning.networks import (
    Shapes,
    Weights,
    adam,
    checked,
    descend,
    fit_curve,
    floats,
    initial,
    layer,
    on_device,
    stored,
    tensor,
)
from certify.auditor.learning.picker import Arrays, Picker, array, under, within
from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats

FOLDS, HIDDEN, BATCH_SIZE = 5, 32, 128
LEARNING_RATE, DECAY = 0.01, 0.1
SPARSITY = 0.3
"""The pull of each input's weights towards zero, over the square root of the number of cases."""
ROUNDS, STEPS, PATIENCE = 40, 25, 8
"""Rounds of so many steps, until so many rounds bring no gain on the held-out folds."""
AVERAGING = 0.03
"""What is kept is a running average of the weights, which moves this far at each step."""
MAX_HELD_OUT = 2000


def _shapes(width: int) -> Shapes:
    return {
        "first": (FOLDS, width, HIDDEN),
        "second": (FOLDS, HIDDEN, HIDDEN),
        "out": (FOLDS, HIDDEN, 1),
    }


def _corrections(weights: Weights, inputs: Tensor) -> Tensor:
    """Return the (FOLDS, n) log odds to add, for inputs (n, width) or (FOLDS, n, width)."""
    hidden = silu(layer(weights, "second", silu(layer(weights, "first", inputs))))
    return layer(weights, "out", hidden)[..., 0]


@dataclass(frozen=True, eq=False)
class Level:
    """One level's curve on the model's uncertainty, and one network for each fold."""

    curve: Floats
    weights: Arrays

    def log_odds(self, inputs: Singles, doubt: Floats, device: str) -> Floats:
        weights = on_device(self.weights, device)
        corrections = floats(_corrections(weights, tensor(inputs, device)))
        return np.asarray(self.curve[0] * doubt + self.curve[1] + corrections)

    def save(self) -> Arrays:
        return self.weights | {"curve": self.curve}

    @classmethod
    def load(cls, arrays: Arrays, width: int) -> "Level":
        return cls(array(arrays, "curve", 2), checked(arrays, _shapes(width)))


@dataclass(eq=False)
class Estimator(Picker):
    """What the strategy `agent` learns with the default preset."""

    strategy = "agent"

    settings: Settings
    encoding: Encoding
    levels: list[Level]

    @classmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        rng, encoding, levels = np.random.default_rng(seed), Encoding.fit(cases, settings), []
        inputs, doubt = encoding.inputs(cases), uncertainty(cases)
        for index, wrong in enumerate(judged.levels.T):
            if not len(known := rng.permutation(np.flatnonzero(~np.isnan(wrong)))):
                continue
            known = known[np.argsort(wrong[known], kind="stable")]  # So each fold gets errors.
            curve = fit_curve(doubt[known], wrong[known], slope=1.0 if index == 0 else 0.0)
            base = curve[0] * doubt[known] + curve[1]
            levels.append(Level(curve, _correct(inputs[known], base, wrong[known], rng, device)))
        return cls(settings, encoding, levels)

    def scores(self, cases: Cases, device: str) -> Floats:
        """Return each case's estimated probability of an error on any level."""
        inputs, doubt = self.encoding.inputs(cases), uncertainty(cases)
        each = [expit(level.log_odds(inputs, doubt, device)).mean(axis=0) for level in self.levels]
        return either(np.column_stack(each))

    def arrays(self) -> Arrays:
        arrays = under("encoding", self.encoding.save())
        for index, level in enumerate(self.levels):
            arrays |= under(f"estimator{index}", level.save())
        return arrays | {"levels": np.array([len(self.levels)], dtype=np.int64)}

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        """An auditor of format 1 also holds a Q-network, which is not read."""
        encoding = Encoding.load(within("encoding", arrays), settings)
        (count,) = array(arrays, "levels", 1, kind="i")
        if count not in (1, 2):
            raise ValueError("An estimator has networks for one or two levels.")
        parts = (within(f"estimator{index}", arrays) for index in range(count))
        return cls(settings, encoding, [Level.load(part, encoding.width) for part in parts])


def _correct(
    inputs: Singles, base: Floats, wrong: Floats, rng: np.random.Generator, device: str
) -> Arrays:
    """Train all folds at once. Case i is held out of the network i % FOLDS."""
    best = initial(_shapes(inputs.shape[1]), rng)
    count = len(wrong)
    if count < 2 * FOLDS:
        return best
    weights, average = on_device(best, device, learning=True), on_device(best, device)
    optimizer = adam(weights, LEARNING_RATE, DECAY)
    x, offset, y = (tensor(values, device) for values in (inputs, base, wrong))
    seen = [np.flatnonzero(np.arange(count) % FOLDS != fold) for fold in range(FOLDS)]
    # Counted from the end, where the errors are, so that the remainder costs none of them.
    starts = count - FOLDS * (1 + rng.permutation(count // FOLDS)[:MAX_HELD_OUT])
    held_out = tensor(starts + (np.arange(FOLDS)[:, None] - count) % FOLDS, device)

    def loss(network: Weights, rows: Tensor) -> Tensor:
        odds = offset[rows] + _corrections(network, x[rows])
        return binary_cross_entropy_with_logits(odds, y[rows])

    least, waited = loss(average, held_out).item(), 0
    for _ in range(ROUNDS):
        draws = np.stack([rng.choice(rows, (STEPS, BATCH_SIZE)) for rows in seen], axis=1)
        for rows in tensor(draws, device):
            size = torch.linalg.vector_norm(weights["first.weight"], dim=2).sum() / FOLDS
            descend(optimizer, loss(weights, rows) + SPARSITY * count**-0.5 * size)
            for name, values in weights.items():
                average[name].lerp_(values.detach(), AVERAGING)
        current = loss(average, held_out).item()
        waited += 1
        if current < least:
            best, least, waited = stored(average), current, 0
        if waited == PATIENCE:
            break
    return best
