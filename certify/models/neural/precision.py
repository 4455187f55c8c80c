"""Runs a module of bfloat16 or float16 in single precision, which holds its weights exactly.

In half precision, outputs change in the third digit with the batch size and the machine, so no run
would replay. The rounding would also hide the gradients from an attack.
"""

import copy
import itertools
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

HALF = (torch.bfloat16, torch.float16)


def has_half(module: torch.nn.Module) -> bool:
    return any(
        item.dtype in HALF for item in itertools.chain(module.parameters(), module.buffers())
    )


def widened(module: torch.nn.Module) -> torch.nn.Module:
    """Return a copy with single-precision weights. The caller's module keeps its own."""
    # A weight that is computed from others, as by weight_norm, cannot be copied with its gradient.
    held = (item for part in module.modules() for item in vars(part).values())
    memo = {id(item): item.detach() for item in held if isinstance(item, torch.Tensor)}
    return copy.deepcopy(module, memo).float()


class SinglePrecision(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Widens the casts and constants that are written into a module's code or graph."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def __torch_dispatch__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        arguments, options = tree_map(_wide, (arguments, options or {}))
        return function(*arguments, **options)


def _wide(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return value.float() if value.dtype in HALF else value
    return torch.float32 if isinstance(value, torch.dtype) and value in HALF else value
