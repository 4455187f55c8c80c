"""The chance of an error on each level, on which the default agent's Q builds.

A Q-network that meets the same judged cases in every episode learns them by heart, and then finds
fewer errors than the model's own doubt does. So this starts from that doubt, and small networks
correct it only for as long as that helps on cases that they have not seen.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from certify.evidence.auditor import layers
from certify.evidence.auditor.calibration import fit_curve
from certify.evidence.auditor.encoding import Singles
from certify.evidence.auditor.rewards import either
from certify.evidence.auditor.saved import Arrays, array
from certify.stats.arrays import Floats

FOLDS, HIDDEN, BATCH_SIZE = 5, 32, 128
LEARNING_RATE, DECAY = 0.01, 0.1
SPARSITY = 0.3
"""The pull of each input's weights towards zero, over the square root of the number of cases."""
ROUNDS, STEPS, PATIENCE = 40, 25, 8
"""Rounds of so many steps, until so many rounds bring no gain on the held-out folds."""
AVERAGING = 0.03
"""What is kept is a running average of the weights, which moves this far at each step."""
MOST_HELD_OUT = 2000


def _shapes(width: int) -> layers.Shapes:
    return {
        "first": (FOLDS, width, HIDDEN),
        "second": (FOLDS, HIDDEN, HIDDEN),
        "out": (FOLDS, HIDDEN, 1),
    }


def _corrections(weights: layers.Weights, inputs: Tensor) -> Tensor:
    """(FOLDS, n) log odds to add, for inputs that are shared (n, width) or (FOLDS, n, width)."""
    hidden = silu(layers.layer(weights, "second", silu(layers.layer(weights, "first", inputs))))
    return layers.layer(weights, "out", hidden)[..., 0]


@dataclass(frozen=True, eq=False)
class Level:
    """One level's curve on the model's doubt, and one network for each fold."""

    curve: Floats
    weights: Arrays

    def log_odds(self, inputs: Singles, doubt: Floats, device: str) -> Floats:
        weights = layers.on_device(self.weights, device)
        corrections = layers.floats(_corrections(weights, layers.tensor(inputs, device)))
        return np.asarray(self.curve[0] * doubt + self.curve[1] + corrections)

    def save(self) -> Arrays:
        return self.weights | {"curve": self.curve}

    @classmethod
    def load(cls, arrays: Arrays, width: int) -> "Level":
        return cls(array(arrays, "curve", 2), layers.checked(arrays, _shapes(width)))


def chances(levels: list[Level], inputs: Singles, doubt: Floats, device: str) -> Floats:
    each = [expit(level.log_odds(inputs, doubt, device)).mean(axis=0) for level in levels]
    return either(np.column_stack(each))


def fit(
    inputs: Singles, doubt: Floats, judgements: Floats, rng: np.random.Generator, device: str
) -> tuple[list[Level], Floats]:
    """The levels that have judgements, and each case's chance by the networks blind to it."""
    levels, blind = [], []
    for index, wrong in enumerate(judgements.T):
        known = rng.permutation(np.flatnonzero(~np.isnan(wrong)))
        if not len(known):
            continue
        known = known[
            np.argsort(wrong[known], kind="stable")
        ]  # Each fold gets its share of errors.
        folds = np.zeros(len(wrong), np.int64)
        folds[known] = np.arange(len(known)) % FOLDS
        curve = fit_curve(doubt[known], wrong[known], slope=1.0 if index == 0 else 0.0)
        base = curve[0] * doubt[known] + curve[1]
        levels.append(Level(curve, _correct(inputs[known], base, wrong[known], rng, device)))
        blind.append(expit(levels[-1].log_odds(inputs, doubt, device)[folds, range(len(folds))]))
    return levels, either(np.column_stack(blind))


def _correct(
    inputs: Singles, base: Floats, wrong: Floats, rng: np.random.Generator, device: str
) -> Arrays:
    """Train all folds at once. Case i is held out of the network i % FOLDS."""
    best = layers.initial(_shapes(inputs.shape[1]), rng)
    count = len(wrong)
    if count < 2 * FOLDS:
        return best
    weights, average = layers.on_device(best, device, learning=True), layers.on_device(best, device)
    optimizer = layers.adam(weights, LEARNING_RATE, DECAY)
    x, offset, y = (layers.tensor(values, device) for values in (inputs, base, wrong))
    seen = [np.flatnonzero(np.arange(count) % FOLDS != fold) for fold in range(FOLDS)]
    # Counted from the end, where the errors are, so that the remainder costs none of them.
    starts = count - FOLDS * (1 + rng.permutation(count // FOLDS)[:MOST_HELD_OUT])
    held_out = layers.tensor(starts + (np.arange(FOLDS)[:, None] - count) % FOLDS, device)

    def loss(network: layers.Weights, rows: Tensor) -> Tensor:
        odds = offset[rows] + _corrections(network, x[rows])
        return binary_cross_entropy_with_logits(odds, y[rows])

    least, waited = loss(average, held_out).item(), 0
    for _ in range(ROUNDS):
        draws = np.stack([rng.choice(rows, (STEPS, BATCH_SIZE)) for rows in seen], axis=1)
        for rows in layers.tensor(draws, device):
            size = torch.linalg.vector_norm(weights["first.weight"], dim=2).sum() / FOLDS
            layers.descend(optimizer, loss(weights, rows) + SPARSITY * count**-0.5 * size)
            for name, values in weights.items():
                average[name].lerp_(values.detach(), AVERAGING)
        current = loss(average, held_out).item()
        waited += 1
        if current < least:
            best, least, waited = layers.stored(average), current, 0
        if waited == PATIENCE:
            break
    return best
