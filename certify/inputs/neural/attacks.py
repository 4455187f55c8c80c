"""Projected gradient descent (Madry et al., 2018) on the pixels that an image model sees."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from certify.inputs.neural.network import Network, enough_memory
from certify.stats.arrays import Floats

if TYPE_CHECKING:  # The work on tensors must import without these.
    import pandas as pd

    from certify.inputs.neural.images import ImageNetwork

Threshold = tuple[list[int], float] | None
"""The favorable classes, and the probability from which they are granted."""
Gain = Callable[[Tensor], Tensor]
"""From a row's scores to a number that is above 0 once the answer has changed."""


def _goals(network: Network, before: Tensor, tolerance: float, threshold: Threshold) -> list[Gain]:
    if not network.classes:
        return [partial(lambda way, s: way * (s[0] - before[0]) - tolerance, w) for w in (1, -1)]
    places = torch.arange(len(before), device=network.device)
    rivals, goals = places >= 0, list[Gain]()
    if threshold is not None:
        good = torch.isin(places, network.tensor(np.array(threshold[0])))
        inside, outside = places[good], places[~good]  # A mask would wait for the device each step.

        def above(scores: Tensor) -> Tensor:
            odds = scores[inside].logsumexp(0) - scores[outside].logsumexp(0)
            return odds - float(logit(threshold[1]))

        granted = bool(above(before) >= 0)
        goals.append((lambda scores: -above(scores)) if granted else above)
        rivals = good == granted
    own = before.masked_fill(~rivals, -torch.inf).argmax(dim=0, keepdim=True)
    if len(others := places[rivals & (places != own)]):
        goals.append(lambda scores: scores[others].max() - scores[own][0])
    return goals


def _reaches(
    network: Network, image: Tensor, low: Tensor, high: Tensor, steps: int, goal: Gain
) -> float:
    """One image at a time: a gradient's sign would magnify the rounding of other batch sizes."""
    stride = min(1.0, 1.25 / steps) * (high - low)
    for step in range(steps + 1):
        image = image.detach().requires_grad_()
        gain = goal(network.scores(network.raw(image))[0])
        if not (reached := float(gain.detach())) <= 0:
            return 1.0 if reached > 0 else np.nan
        if step < steps:
            slope = torch.autograd.grad(gain, image)[0] if gain.requires_grad else 0 * image
            if not step and not slope.any():
                return np.nan
            image = (image + stride * slope.sign()).clamp(low, high)
    return 0.0


@enough_memory()
def flipped(
    model: "ImageNetwork",
    frame: "pd.DataFrame",
    budget: float,
    steps: int,
    tolerance: float,
    threshold: Threshold,
) -> Floats:
    """1 where the answer changes, and NaN where there is no gradient to follow."""
    network, found = model.network, np.zeros(len(frame))
    black, white = map(network.tensor, model.extremes)
    reach = budget * (white - black).abs()
    darkest, lightest = torch.minimum(black, white), torch.maximum(black, white)
    for places, stack in model.stacks(frame):
        for place, pixels in zip(places, stack, strict=True):
            image = network.tensor(pixels[None])
            low = torch.minimum(image, torch.maximum(image - reach, darkest))
            high = torch.maximum(image, torch.minimum(image + reach, lightest))
            before = network.scores(network.raw(image))[0].detach()
            with torch.enable_grad():
                goals = _goals(network, before, tolerance, threshold)
                results = [_reaches(network, image, low, high, steps, goal) for goal in goals]
            found[place] = 1.0 if 1.0 in results else np.max(results)
    return found
