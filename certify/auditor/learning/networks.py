"""The networks: the Q-network of the paper's Appendix B.4, and the estimator of errors.

`torch.nn` layers draw their first weights from a global generator, on the default device. These
come from the caller's numpy generator, so they are the same on every device.

A Q-network that meets the same judged cases in every episode learns them by heart, and then finds
fewer errors than the model's own uncertainty does. So the estimator starts from that, and small
networks correct it only for as long as that helps on cases that they have not seen.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from certify.auditor.learning.cases import either
from certify.auditor.learning.encoding import Singles
from certify.auditor.learning.picker import Arrays, array
from certify.bounds.arrays import Floats

Weights = dict[str, Tensor]
Shapes = Mapping[str, tuple[int, ...]]
"""For each layer (inputs, outputs), or (members, inputs, outputs) for an ensemble."""

FOLDS, HIDDEN, BATCH_SIZE = 5, 32, 128
LEARNING_RATE, DECAY = 0.01, 0.1
SPARSITY = 0.3
"""The pull of each input's weights towards zero, over the square root of the number of cases."""
ROUNDS, STEPS, PATIENCE = 40, 25, 8
"""Rounds of so many steps, until so many rounds bring no gain on the held-out folds."""
AVERAGING = 0.03
"""What is kept is a running average of the weights, which moves this far at each step."""
MAX_HELD_OUT = 2000


def tensor(values: NDArray[Any], device: str) -> Tensor:
    dtype = {"f": torch.float32, "b": torch.bool}.get(values.dtype.kind, torch.int64)
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=device)


def floats(values: Tensor) -> Floats:
    return values.detach().cpu().numpy().astype(np.float64)


def initial(shapes: Shapes, rng: np.random.Generator) -> Arrays:
    """Draw the first weights. "out" starts at zero, so an untrained network changes nothing."""
    arrays = {}
    for name, shape in shapes.items():
        bound = 0 if name == "out" else max(shape[-2], 1) ** -0.5
        arrays[f"{name}.weight"] = rng.uniform(-bound, bound, shape).astype(np.float32)
        arrays[f"{name}.bias"] = np.zeros(_bias(shape), np.float32)
    return arrays


def checked(arrays: Arrays, shapes: Shapes) -> Arrays:
    """Return the layers' arrays, and raise ValueError unless they have these shapes."""
    return {
        key: array(arrays, key, *size)
        for name, shape in shapes.items()
        for key, size in ((f"{name}.weight", shape), (f"{name}.bias", _bias(shape)))
    }


def _bias(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:-2], 1, shape[-1])


def on_device(arrays: Arrays, device: str, *, learning: bool = False) -> Weights:
    return {name: tensor(v, device).requires_grad_(learning) for name, v in arrays.items()}


def stored(weights: Weights) -> Arrays:
    """Copy weights from their device into arrays."""
    return {name: values.detach().cpu().numpy().copy() for name, values in weights.items()}


def layer(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    return inputs @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def adam(weights: Weights, rate: float, decay: float = 0.0) -> torch.optim.Optimizer:
    return torch.optim.AdamW(weights.values(), lr=rate, weight_decay=decay, fused=True)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """Take one step of gradient descent."""
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()


def shapes(state: int, action: int) -> Shapes:
    """Return the Q-network's layers, for states and actions of these widths."""
    return {
        "state": (state, 128),
        "action": (action, 64),
        "joint_state": (128, 64),
        "joint_action": (64, 64),
        "hidden": (64, 32),
        "out": (32, 1),
    }


def q_values(weights: Weights, states: Tensor, actions: Tensor) -> Tensor:
    """Return the (n, m) values of m actions (n, m, width) in each of n states (n, width).

    The layer on the concatenated features is split in two, so that a state is not computed again
    for each action.
    """
    state = layer(weights, "joint_state", layer(weights, "state", states).relu())
    action = layer(weights, "joint_action", layer(weights, "action", actions).relu())
    hidden = layer(weights, "hidden", (state[:, None] + action).relu()).relu()
    return layer(weights, "out", hidden)[..., 0]


def fit_curve(scores: Floats, wrong: Floats, *, slope: float = 0.0) -> Floats:
    """Fit the log odds' slope and intercept. With few cases they stay near `slope` and 0."""
    design = np.column_stack([scores, np.ones(len(scores))])
    prior = np.array([slope, 0.0])
    precision = np.array([4.0 if slope else 0.1, 0.25])

    def loss(curve: Floats) -> tuple[float, Floats]:
        odds, pull = design @ curve, precision * (curve - prior)
        value = (np.logaddexp(0, odds) - wrong * odds).sum() + pull @ (curve - prior) / 2
        return float(value), design.T @ (expit(odds) - wrong) + pull

    return np.asarray(minimize(loss, prior, jac=True, method="BFGS").x)


def apply_curve(curve: Floats, scores: Floats) -> Floats:
    """Turn scores into probabilities."""
    return np.asarray(expit(curve[0] * scores + curve[1]))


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

    def log_odds(self, inputs: Singles, uncertainty: Floats, device: str) -> Floats:
        weights = on_device(self.weights, device)
        corrections = floats(_corrections(weights, tensor(inputs, device)))
        return np.asarray(self.curve[0] * uncertainty + self.curve[1] + corrections)

    def save(self) -> Arrays:
        return self.weights | {"curve": self.curve}

    @classmethod
    def load(cls, arrays: Arrays, width: int) -> "Level":
        return cls(array(arrays, "curve", 2), checked(arrays, _shapes(width)))


def probabilities(levels: list[Level], inputs: Singles, uncertainty: Floats, device: str) -> Floats:
    """Return each case's estimated probability of an error on any level."""
    each = [expit(level.log_odds(inputs, uncertainty, device)).mean(axis=0) for level in levels]
    return either(np.column_stack(each))


def fit(
    inputs: Singles, uncertainty: Floats, judgements: Floats, rng: np.random.Generator, device: str
) -> tuple[list[Level], Floats]:
    """Fit each level that has judgements. Return those, and the out-of-fold probabilities."""
    levels, out_of_fold = [], []
    for index, wrong in enumerate(judgements.T):
        known = rng.permutation(np.flatnonzero(~np.isnan(wrong)))
        if not len(known):
            continue
        known = known[
            np.argsort(wrong[known], kind="stable")
        ]  # Each fold gets its share of errors.
        folds = np.zeros(len(wrong), np.int64)
        folds[known] = np.arange(len(known)) % FOLDS
        curve = fit_curve(uncertainty[known], wrong[known], slope=1.0 if index == 0 else 0.0)
        base = curve[0] * uncertainty[known] + curve[1]
        levels.append(Level(curve, _correct(inputs[known], base, wrong[known], rng, device)))
        out_of_fold.append(
            expit(levels[-1].log_odds(inputs, uncertainty, device)[folds, range(len(folds))])
        )
    return levels, either(np.column_stack(out_of_fold))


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
