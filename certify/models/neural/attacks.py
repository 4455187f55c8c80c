"""Gradients for attacks: projected descent on pixels (Madry et al., 2018), and a table's slopes."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.models.neural.network import TABLE_ROWS, Network, to_numpy, working_device

if TYPE_CHECKING:  # The work on tensors must import without these.
    import pandas as pd

    from certify.models.neural.adapters import ImageNetwork

Threshold = tuple[list[int], float] | None
"""The classes that a threshold is about, and the probability from which they are predicted."""
Gain = Callable[[Tensor], Tensor]
"""From a row's scores to a number that is above 0 once the prediction has changed."""

_MAX_RIVALS = 3
_RANDOM_CHANGES = 8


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
    others = places[rivals & (places != own)]
    if len(others):
        goals.append(lambda scores: scores[others].max() - scores[own][0])
    # The class with the next highest score need not be the easiest to reach.
    for rival in others[before[others].argsort(descending=True, stable=True)][1:_MAX_RIVALS]:
        goals.append(partial(lambda at, s: s[at][0] - s[own][0], rival[None]))
    return goals


def _reaches(
    network: Network, image: Tensor, box: tuple[Tensor, Tensor], steps: int, seed: int, goal: Gain
) -> float:
    """One image at a time: a gradient's sign would magnify the rounding of other batch sizes."""
    low, high = box
    stride, point = min(1.0, 1.25 / steps) * (high - low), image
    for step in range(steps + 1):
        point = point.detach().requires_grad_()
        gain = goal(network.scores(network.raw(point))[0])
        if not (reached := float(gain.detach())) <= 0:
            return 1.0 if reached > 0 else np.nan
        if step < steps:
            slope = torch.autograd.grad(gain, point)[0] if gain.requires_grad else 0 * point
            if not step:
                gap, first_slope = -reached, slope.detach()
            point = (point + stride * slope.sign()).clamp(low, high)
    return _checked(network, box, first_slope, gap, seed, goal)


@torch.no_grad()
def _checked(
    network: Network, box: tuple[Tensor, Tensor], slope: Tensor, gap: float, seed: int, goal: Gain
) -> float:
    """Judge an attack that failed: 0 if its gradient can be believed, and NaN if not.

    Rounding inside a model hides its real slope (Athalye et al., 2018). Random changes show that:
    the gradient then fails to predict their effect, although that is large enough to matter.
    """
    low, high = box
    draws = uniform(seed, "pixels", np.arange(_RANDOM_CHANGES * low.numel()))
    upward = network.tensor(draws.reshape(_RANDOM_CHANGES, *low.shape[1:]) < 0.5)
    ends = torch.where(upward, high, low), torch.where(upward, low, high)
    first, second = (
        to_numpy(torch.stack([goal(network.scores(network.raw(one[None]))[0]) for one in end]))
        for end in ends
    )
    if max(first.max(), second.max()) > 0:
        return 1.0
    effects, predicted = first - second, to_numpy(((ends[0] - ends[1]) * slope).flatten(1).sum(1))
    size = np.sqrt(np.mean(effects**2))
    misleads = np.sqrt(np.mean((effects - predicted) ** 2)) > 0.9 * size
    could_reach = size / 2 * np.sqrt(low.numel()) >= gap  # By Cauchy-Schwarz, for a linear model.
    return np.nan if not slope.any() or not np.isfinite(size) or (misleads and could_reach) else 0.0


@working_device()
def flipped(
    model: "ImageNetwork",
    frame: "pd.DataFrame",
    seeds: Ints,
    budget: float,
    steps: int,
    tolerance: float,
    threshold: Threshold,
    is_relative: bool = False,
) -> Floats:
    """Return 1 where the prediction changes, and NaN where there is no gradient to follow.

    If `is_relative`, the tolerance is a share of the prediction's size.
    """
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
                room = tolerance * abs(float(before[0])) if is_relative else tolerance
                goals = _goals(network, before, room, threshold)
                for goal in goals:
                    result = _reaches(network, image, (low, high), steps, int(seeds[place]), goal)
                    found[place] = 1.0 if result == 1 else found[place] + result
                    if result == 1:
                        break
    return found


def table_slopes(network: Network, values: Floats, these: Mask, those: Mask) -> Floats:
    """Return each row's gradient of the log odds of some classes against others, or of its number.

    It is 0 where the module has none. A search that asks for it has other ways to go on.
    """

    def slopes(part: slice) -> Floats:
        inputs = network.tensor(values[part]).requires_grad_()
        scores = network.scores(network.raw(inputs))
        if network.classes:
            first, second = (
                scores.masked_fill(network.tensor(~flags[part]), -torch.inf).logsumexp(1)
                for flags in (these, those)
            )
            scores = first - second
        return to_numpy(torch.autograd.grad(scores.sum(), inputs)[0])

    try:
        with torch.enable_grad():
            return np.concatenate(list(network.in_parts("gradients", values, TABLE_ROWS, slopes)))
    except RuntimeError:
        return np.zeros(values.shape)
