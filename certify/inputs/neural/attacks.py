"""Projected gradient descent (Madry et al., 2018) on the pixels that an image model sees."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from certify.inputs.neural.base import Network, to_numpy
from certify.inputs.neural.images import ImageNetwork
from certify.stats.arrays import Floats


def _attack(
    network: Network, image: Tensor, limits: tuple[Tensor, Tensor], steps: int, tolerance: float
) -> float:
    """One image at a time: a gradient's sign would magnify the rounding of other batch sizes."""
    low, high = limits
    with torch.no_grad():
        before = network.scores(network.raw(image))[0]
    own = before.argmax()
    for way in (1,) if network.classes else (1, -1):
        changed = image
        for step in range(steps + 1):
            changed = changed.detach().requires_grad_()
            scores = network.scores(network.raw(changed))[0]
            if network.classes:
                is_own = torch.arange(len(scores), device=network.device) == own
                gain = scores.masked_fill(is_own, -torch.inf).max() - scores[own]
            else:
                gain = way * (scores[0] - before[0]) - tolerance
            if not (reached := float(gain.detach())) <= 0:
                return 1.0 if reached > 0 else np.nan
            if step < steps:
                (slope,) = torch.autograd.grad(gain, changed)
                if not step and not slope.any():
                    return np.nan
                stride = min(1.0, 1.25 / steps) * (high - low)
                changed = (changed + stride * slope.sign()).clamp(low, high)
    return 0.0


def flipped(
    model: ImageNetwork, frame: pd.DataFrame, budget: float, steps: int, tolerance: float
) -> Floats:
    """1 where the answer changes, and NaN where there is no gradient to follow."""
    network, found = model.network, np.zeros(len(frame))
    black, white = map(network.tensor, model.extremes)
    reach = budget * (white - black).abs()
    darkest, lightest = torch.minimum(black, white), torch.maximum(black, white)
    for places, stack in model.stacks(frame):
        for place, image in zip(places, network.tensor(stack).split(1), strict=True):
            low = torch.minimum(image, torch.maximum(image - reach, darkest))
            high = torch.maximum(image, torch.minimum(image + reach, lightest))
            with torch.enable_grad():
                found[place] = _attack(network, image, (low, high), steps, tolerance)
    return found
