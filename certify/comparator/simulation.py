"""Many Thompson experiments at once, as tensors, to see how often the stopping rule is wrong.

An experiment's choices do not depend on the stopping rule. So all experiments make a block of steps
without waiting for the device, and the rule is then applied to all those steps at once. Each random
number follows from the seed, the run, the step and its purpose, so neither the device nor the size
of the blocks changes a result.
"""

import math

import numpy as np
import torch
from torch import Tensor

from certify.bounds.arrays import Floats, Ints
from certify.comparator.bandit import Rule
from certify.comparator.sampler import WORD, Posteriors, halves, philox

UNDECIDED = -1

_CHOOSING, _STOPPING = 0, 1
_THREAD_COUNTERS, _GPU_COUNTERS = 2**16, 2**22
"""Of the generator, in one call. They should fit a core's cache, and outweigh a GPU's launches."""
_MAX_STEPS = 256


class Experiments:
    """The steps of the experiments. In every tensor, the last axis is the one for the runs."""

    def __init__(self, rates: Floats, rows: int, rule: Rule, seed: int, device: str) -> None:
        self._rule, self._seed, self._device, self._arms = rule, seed, device, rates.shape[1]
        self._posteriors = Posteriors(rule.prior, rows, device)
        self._limits = torch.asarray(np.round(rates.T * WORD), dtype=torch.int64, device=device)
        self._purposes = self._numbers(2)
        on_cpu = _THREAD_COUNTERS * torch.get_num_threads()
        self._counters = on_cpu if device == "cpu" else _GPU_COUNTERS
        position = (rule.samples - 1) * rule.percentile / 100
        self._allowed, self._fraction = rule.samples - 1 - math.floor(position), position % 1
        """So many samples lie above the percentile, which is so far towards the least of them."""
        self._first = min(rule.samples, 4 * math.ceil(max(3 * self._allowed + 1, 24) / 4))

    def start(self) -> Tensor:
        """Return the (2, arms, runs) places of the priors."""
        return self._posteriors.start[:, None, None].repeat(1, *self._limits.shape)

    def block(self, runs: int, may_stop: bool) -> int:
        """Return how many steps to make at once."""
        words = self._arms * self._first if may_stop else self._arms + 1
        return max(1, min(_MAX_STEPS, self._counters // (runs * math.ceil(words / 4))))

    def advance(self, places: Tensor, runs: Tensor, steps: Tensor) -> list[Tensor]:
        """Draw an arm in each run at each step, and return the places after each."""
        arms, after = self._arms, []
        words = self._words(_CHOOSING, arms + 1, runs, steps[:, None])
        lost = words[arms, :, None] >= self._limits[:, runs]
        slots = lost * arms + self._numbers(arms)[:, None]
        one = torch.ones_like(runs)[None]
        for picks, slot in zip(halves(words[:arms]).unbind(2), slots, strict=True):
            arm = self._posteriors.ranks(places, picks).max(dim=0, keepdim=True).indices
            places = places.flatten(0, 1).scatter_add(0, slot.gather(0, arm), one).view_as(places)
            after.append(places)
        return after

    def winners(self, places: Tensor, runs: Tensor, steps: Tensor) -> Tensor:
        """Return each run's winner if it stops at its step. The first samples rule out most."""
        bars = self._posteriors.means(places) * self._rule.remaining
        hopeful = torch.zeros_like(runs, dtype=torch.bool)
        for part in self._parts(len(runs), self._first):
            samples = self.samples(places[..., part], runs[part], steps[part], self._first)
            misses = (samples.amax(dim=1, keepdim=True) / samples - 1 >= bars[:, part]).sum(dim=0)
            hopeful[part] = misses.amin(dim=0) <= self._allowed
        chosen, winners = hopeful.nonzero()[:, 0], torch.full_like(runs, UNDECIDED)
        for part in self._parts(len(chosen), self._rule.samples):
            at = chosen[part]
            samples = self.samples(places[..., at], runs[at], steps[at], self._rule.samples)
            winners[at] = self._named(samples, bars[:, at])
        return winners

    def samples(self, places: Tensor, runs: Tensor, steps: Tensor, count: int) -> Tensor:
        """Return the first (count, arms, runs) Monte Carlo draws of each run at its step."""
        words = self._words(_STOPPING, count * self._arms, runs, steps)
        return self._posteriors.draws(places[:, None], halves(words.view(count, self._arms, -1)))

    def _named(self, samples: Tensor, bars: Tensor) -> Tensor:
        best = samples.amax(dim=1)
        leaders = (samples == best[:, None]).sum(dim=0).argmax(dim=0, keepdim=True)
        regrets = best / samples.take_along_dim(leaders[None], dim=1)[:, 0] - 1
        top = regrets.topk(self._allowed + 1, dim=0).values
        below, above = top[self._allowed], top[max(self._allowed - 1, 0)]
        remaining = below + (above - below) * self._fraction  # `quantile` rounds by the device.
        return leaders[0].masked_fill(remaining >= bars.gather(0, leaders)[0], UNDECIDED)

    def _words(self, purpose: int, count: int, runs: Tensor, steps: Tensor) -> Tensor:
        """Return so many random words for each run and step, along a new first axis."""
        numbers = self._numbers(math.ceil(count / 4)).view(-1, *[1] * steps.dim())
        words = philox(self._seed, numbers, steps, runs, self._purposes[purpose])
        return words.transpose(0, 1).flatten(0, 1)[:count]

    def _parts(self, runs: int, samples: int) -> list[slice]:
        size = max(1, 4 * self._counters // (samples * self._arms))
        return [slice(start, start + size) for start in range(0, runs, size)]

    def _numbers(self, count: int) -> Tensor:
        return torch.arange(count, device=self._device)


def replay_experiments(
    rates: Floats, rows: int, rule: Rule, seed: int, device: str
) -> tuple[Ints, Ints]:
    """Return each run's winner and number of draws, given true rates of shape (runs, arms)."""
    experiments = Experiments(rates, rows, rule, seed, device)
    places, runs, made = experiments.start(), torch.arange(len(rates), device=device), 0
    winners, draws = torch.full_like(runs, UNDECIDED), torch.full_like(runs, rows)
    while made < rows and len(runs):
        may_stop = made >= rule.burn_in
        end = min(made + experiments.block(len(runs), may_stop), rows if may_stop else rule.burn_in)
        steps = torch.arange(made + 1, min(end, rows) + 1, device=device)
        after = experiments.advance(places, runs, steps)
        places, made = after[-1], made + len(steps)
        if may_stop:
            each = runs.repeat(len(steps)), steps.repeat_interleave(len(runs))
            named = experiments.winners(torch.cat(after, dim=2), *each).view(len(steps), -1)
            first = torch.where(named == UNDECIDED, made, steps[:, None]).amin(dim=0)
            winner = named.gather(0, (first - steps[0])[None])[0]
            winners[runs], draws[runs] = winner, first
            going = (winner == UNDECIDED).nonzero()[:, 0]
            runs, places = runs[going], places[..., going].contiguous()
    return np.asarray(winners.cpu().numpy()), np.asarray(draws.cpu().numpy())
