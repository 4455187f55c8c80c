"""The Q-network of the paper's Appendix B.4, and the parts that all networks here share.

`torch.nn` layers draw their first weights from a global generator, on the default device. These
come from the caller's numpy generator, so they are the same on every device.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

from certify.auditor.learning.picker import Arrays, array
from certify.bounds.arrays import Floats

Weights = dict[str, Tensor]
Shapes = Mapping[str, tuple[int, ...]]
"""For each layer (inputs, outputs), or (members, inputs, outputs) for an ensemble."""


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
