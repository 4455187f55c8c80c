"""Many Thompson experiments at once, as tensors, to see how often the stopping rule is wrong.

Random numbers are drawn on the CPU, so that the device does not change them. Runs are chosen by
their numbers and not by masks, since each use of a mask waits for the device.
"""

import math

import numpy as np
import torch

from certify.bounds.arrays import Floats, Ints
from certify.comparator.bandit import Rule

UNDECIDED = -1


class _Sampler:
    def __init__(self, seed: int, device: str) -> None:
        self._random = torch.Generator(device="cpu").manual_seed(seed)
        self._device = device

    def uniform(self, shape: torch.Size) -> torch.Tensor:
        return torch.rand(shape, generator=self._random, device="cpu").to(self._device)

    def _gamma(self, shapes: torch.Tensor) -> torch.Tensor:
        """Draw from gamma distributions with shapes of at least 1, by Marsaglia and Tsang."""
        scale = shapes - 1 / 3
        normal = torch.randn(shapes.shape, generator=self._random, device="cpu").to(self._device)
        step = normal * torch.rsqrt(9 * scale)
        # This is 1 − v + log v for v = (1 + step)³, in a form that keeps its digits.
        bend = 3 * (torch.log1p(step) - step) - step * step * (3 + step)
        refused = ~(self.uniform(shapes.shape).log() < normal * normal / 2 + scale * bend)
        values = scale * (1 + step) ** 3
        again = refused.nonzero(as_tuple=True)
        if len(again[0]):
            values[again] = self._gamma(shapes[again])
        return values

    def beta(self, counts: torch.Tensor, samples: int) -> torch.Tensor:
        """Return (runs, samples, arms) draws, given (runs, arms, 2) wins and losses."""
        pair = self._gamma(counts[:, None].expand(-1, samples, -1, -1))
        return pair[..., 0] / (pair[..., 0] + pair[..., 1])


def _stops(counts: torch.Tensor, rule: Rule, sampler: _Sampler) -> torch.Tensor:
    """Return each run's winner if it stops now. The first few samples rule out most runs."""
    bars = rule.remaining * counts[..., 0] / counts.sum(dim=2)
    allowed = rule.samples - 1 - math.floor((rule.samples - 1) * rule.percentile / 100)
    winners = torch.full_like(counts[:, 0, 0], UNDECIDED, dtype=torch.int64)

    first = sampler.beta(counts, min(rule.samples, max(3 * allowed + 1, rule.samples // 4)))
    misses = (first.amax(dim=2, keepdim=True) / first - 1 >= bars[:, None]).sum(dim=1)
    hopeful = (misses <= allowed).any(dim=1).nonzero()[:, 0]
    if not len(hopeful):
        return winners
    rest = sampler.beta(counts[hopeful], rule.samples - first.shape[1])
    samples = torch.cat([first[hopeful], rest], dim=1)
    best = samples.amax(dim=2, keepdim=True)
    leaders = (samples == best).sum(dim=1).argmax(dim=1, keepdim=True)
    own = samples.take_along_dim(leaders[:, None], dim=2)
    remaining = (best / own - 1)[..., 0].quantile(rule.percentile / 100, dim=1)
    done = remaining < bars[hopeful].take_along_dim(leaders, dim=1)[:, 0]
    winners[hopeful] = leaders[:, 0].masked_fill(~done, UNDECIDED)
    return winners


def replay_experiments(
    rates: Floats, rows: int, rule: Rule, seed: int, device: str
) -> tuple[Ints, Ints]:
    """Return each run's winner and number of draws, given true rates of shape (runs, arms)."""
    sampler = _Sampler(seed, device)
    truth = torch.tensor(rates, dtype=torch.float32, device=device)
    counts = torch.tensor(rule.prior, dtype=torch.float32, device=device).repeat(*rates.shape, 1)
    running = torch.arange(len(rates), device=device)
    winners, draws = torch.full_like(running, UNDECIDED), torch.full_like(running, rows)
    for draw in range(1, rows + 1):
        each = torch.arange(len(running), device=device)
        arms = sampler.beta(counts, 1)[:, 0].argmax(dim=1)
        lost = sampler.uniform(arms.shape) >= truth[running, arms]
        counts[each, arms, lost.long()] += 1
        if draw > rule.burn_in:
            named = _stops(counts, rule, sampler)
            winners[running] = named
            draws[running] = draw
            going = (named == UNDECIDED).nonzero()[:, 0]
            running, counts = running[going], counts[going]
            if not len(running):
                break
    return np.asarray(winners.cpu().numpy()), np.asarray(draws.cpu().numpy())
