"""Networks as plain dictionaries of weights.

`torch.nn` layers draw their first weights from a global generator, on the default device. These
come from the caller's numpy generator, so they are the same on every device.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from certify.evidence.auditor.saved import Arrays, array
from certify.stats.arrays import Floats

Weights = dict[str, Tensor]
Shapes = Mapping[str, tuple[int, ...]]
"""For each layer (inputs, outputs), or (members, inputs, outputs) for an ensemble."""


def tensor(values: NDArray[Any], device: str) -> Tensor:
    dtype = {"f": torch.float32, "b": torch.bool}.get(values.dtype.kind, torch.int64)
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=device)


def floats(values: Tensor) -> Floats:
    return values.detach().cpu().numpy().astype(np.float64)


def initial(shapes: Shapes, rng: np.random.Generator) -> Arrays:
    """The layer called "out" starts at zero, so that an untrained network changes nothing."""
    arrays = {}
    for name, shape in shapes.items():
        bound = 0 if name == "out" else max(shape[-2], 1) ** -0.5
        arrays[f"{name}.weight"] = rng.uniform(-bound, bound, shape).astype(np.float32)
        arrays[f"{name}.bias"] = np.zeros(_bias(shape), np.float32)
    return arrays


def checked(arrays: Arrays, shapes: Shapes) -> Arrays:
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
    return {name: values.detach().cpu().numpy().copy() for name, values in weights.items()}


def layer(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    return inputs @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def adam(weights: Weights, rate: float, decay: float = 0.0) -> torch.optim.Optimizer:
    return torch.optim.AdamW(weights.values(), lr=rate, weight_decay=decay, fused=True)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
