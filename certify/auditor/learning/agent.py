"""The RLAuditor: its state, its training by Double DQN (the paper's Algorithm 1), and its picks.

A state has one row for each predicted class, or each bin of a regression. A row is the mean of the
`entries` of the cases seen in that class, so it is held as a sum and a count.

An episode draws fresh candidates for each step, none of them twice, and picks one. A state follows
from the picks before it, so the replay memory holds picks and not states.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from certify.auditor.learning import networks
from certify.auditor.learning.cases import Cases, Judged, error_probabilities, rewards
from certify.auditor.learning.encoding import CLIP, Encoding, entries
from certify.auditor.learning.networks import apply_curve, fit_curve
from certify.auditor.learning.picker import Arrays, Batch, Picker, array, shortlist, under, within
from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats, Ints

LONGEST_EPISODE = 100
NEXT_CANDIDATES = 8
"""How many of the next step's candidates a target is the best of."""

WINDOW = 2048
"""Each pick is among this many cases: those left that looked best in the learned state."""


def moving(encoding: Encoding) -> Floats:
    """Return 1 for each column that a pick changes. The static design holds φ_class still."""
    columns = np.ones(entries(encoding.no_cases(), encoding.settings).shape[1])
    if encoding.settings.state == "static":
        columns[: encoding.features if encoding.is_regression else encoding.classes] = 0
    return columns


class Means:
    """The state after all the cases that are added, over any number of batches."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._sums = np.zeros((encoding.group_count, len(moving(encoding))))
        self._counts = np.zeros((encoding.group_count, 1))

    def add(self, cases: Cases, truth: Floats | None = None) -> "Means":
        groups = self._encoding.groups(cases)
        np.add.at(self._sums, groups, entries(cases, self._encoding.settings, truth))
        np.add.at(self._counts, groups, 1)
        return self

    def value(self) -> Floats:
        return self._sums / np.maximum(self._counts, 1)


@dataclass(frozen=True, eq=False)
class Transitions:
    """The states that picks among a fixed set of cases lead to."""

    groups: Tensor
    """(cases,)"""
    entries: Tensor
    """(cases, columns)"""
    start: Tensor
    """(groups, columns)"""
    start_count: float
    """How many cases the start counts for, in each row."""
    moving: Tensor
    """(columns,)"""

    def after(self, picks: Tensor, made: Tensor) -> Tensor:
        """Return the (n, groups × columns) states after the first `made` of each row's picks."""
        device = picks.device
        counted = torch.arange(picks.shape[1], device=device) < made[:, None]
        rows = torch.arange(len(self.start), device=device)[:, None]
        members = ((self.groups[picks][:, None] == rows) & counted[:, None]).float()
        return self.of(members @ self.entries[picks], members.sum(dim=2, keepdim=True))

    def of(self, sums: Tensor, counts: Tensor) -> Tensor:
        """Return the states, given the picks' sums (n, groups, columns) and counts."""
        shift = (sums - counts * self.start) / (counts + self.start_count).clamp(min=1)
        return (self.start + self.moving * shift).flatten(1)


@dataclass(frozen=True, eq=False)
class Task:
    """The cases among which the agent picks."""

    transitions: Transitions
    actions: Tensor
    """(cases, width)"""

    def q(self, weights: networks.Weights, states: Tensor, cases: Tensor) -> Tensor:
        """Return the (n, m) values of picking each of m cases in each of n states."""
        return networks.q_values(weights, states, self.actions[cases])


def learn(
    task: Task, rewards: Tensor, settings: Settings, rng: np.random.Generator, device: str
) -> Arrays:
    """Train a Q-network on the task by Double DQN, and return its weights."""
    count, after = len(rewards), task.transitions.after
    steps = min(settings.budget, LONGEST_EPISODE, max(count // 4, 1))
    choices = min(settings.candidates, count // steps)

    def tensor(values: Ints) -> Tensor:
        return networks.tensor(values, device)

    shapes = networks.shapes(task.transitions.start.numel(), task.actions.shape[1])
    first = networks.initial(shapes, rng)
    online, target = (
        networks.on_device(first, device, learning=True),
        networks.on_device(first, device),
    )
    optimizer = networks.adam(online, settings.learning_rate)

    # The memory: each episode's candidates and picks. Picks start as random ones, which is what
    # the warm-up episodes keep.
    warm = math.ceil(settings.warm_up / steps)
    episodes = warm + settings.episodes
    drawn = [rng.choice(count, (steps, choices), replace=False) for _ in range(episodes)]
    candidates = tensor(np.stack(drawn))
    picks = candidates[:, :, 0].clone()
    played = np.zeros(episodes, np.int64)
    played[:warm] = steps

    def update(episode: Tensor, step: Tensor) -> None:
        history, pick = picks[episode], picks[episode, step]
        with torch.no_grad():
            # The online network chooses the next pick, and the target network values it.
            following = after(history, step + 1)
            options = candidates[episode, (step + 1) % steps, :NEXT_CANDIDATES]
            best = options.gather(1, task.q(online, following, options).argmax(1, keepdim=True))
            future = task.q(target, following, best)[:, 0] * (step + 1 < steps)
        value = task.q(online, after(history, step), pick[:, None])[:, 0]
        networks.descend(optimizer, mse_loss(value, rewards[pick] + settings.discount * future))

    def plan(running: slice, taken: int) -> tuple[Tensor, Tensor]:
        """Draw which episodes exploit at each step, and the sample for each update meanwhile.

        No draw depends on the network, so all reach the device together, and no step waits for it.
        """
        size, exploits, samples = running.stop - running.start, [], []
        for step in range(steps):
            exploits.append(rng.random(size) >= settings.exploration)
            played[running] += 1
            for _ in range(_due(taken + step * size, size, settings.update_every)):
                sample = rng.choice(episodes, settings.batch_size, p=played / played.sum())
                samples.append((sample, rng.integers(played[sample])))
        return tensor(np.array(exploits, np.int64)), tensor(np.array(samples, np.int64))

    taken = 0
    for start in range(warm, episodes, settings.parallel):
        running = slice(start, min(start + settings.parallel, episodes))
        size = running.stop - start
        exploits, samples = plan(running, taken)
        for step in range(steps):
            with torch.no_grad():
                options = candidates[running, step]
                states = after(picks[running], torch.full((size,), step, device=device))
                greedy = task.q(online, states, options).argmax(1)
            picks[running, step] = options.gather(1, (greedy * exploits[step])[:, None])[:, 0]
            updates = _due(taken, size, settings.update_every)
            for sample in samples[:updates]:
                update(*sample)
            if _due(taken, size, settings.target_every):
                target = {name: values.detach().clone() for name, values in online.items()}
            taken, samples = taken + size, samples[updates:]
    return networks.stored(online)


def _due(taken: int, more: int, every: int) -> int:
    """Return how often something that happens every so many steps falls due in the next ones."""
    return (taken + more) // every - taken // every


@dataclass(eq=False)
class Agent(Picker):
    """What the strategy `agent` learns with the preset `paper`."""

    strategy = "agent"

    settings: Settings
    encoding: Encoding
    start: Floats
    """The learned state: that of all the training cases."""
    unit: Floats
    """What each column of a state is divided by."""
    weights: Arrays
    curve: Floats
    """From Q to a probability of error."""

    @classmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        rng = np.random.default_rng(seed)
        encoding = Encoding.fit(cases, settings)
        start = Means(encoding).add(cases, judged.truth).value()
        unit = np.sqrt((entries(cases, settings, judged.truth) ** 2).mean(axis=0))
        unit = np.where(unit > 0, unit, 1) * np.sqrt(encoding.group_count)
        agent = cls(settings, encoding, start, unit, {}, np.zeros(2))
        task = agent._task(cases, device, judged.truth)
        earned = networks.tensor(rewards(cases, judged, settings), device)
        agent.weights = learn(task, earned, settings, rng, device)
        agent.curve = fit_curve(agent.scores(cases, device), error_probabilities(judged))
        return agent

    def _task(self, cases: Cases, device: str, truth: Floats | None = None) -> Task:
        actions = self.encoding.inputs(cases)
        scaled = (entries(cases, self.settings, truth) / self.unit).clip(-CLIP, CLIP)
        transitions = Transitions(
            groups=networks.tensor(self.encoding.groups(cases), device),
            entries=networks.tensor(scaled, device),
            start=networks.tensor(self.start / self.unit, device),
            start_count=1.0,
            moving=networks.tensor(moving(self.encoding), device),
        )
        return Task(transitions, networks.tensor(actions, device))

    def scores(self, cases: Cases, device: str) -> Floats:
        """Return each case's Q-value in the learned state."""
        task = self._task(cases, device)
        state = task.transitions.start.flatten()[None]
        every = torch.arange(len(cases), device=device)[None]
        return networks.floats(task.q(networks.on_device(self.weights, device), state, every)[0])

    def probabilities(self, cases: Cases, device: str) -> Floats:
        return apply_curve(self.curve, self.scores(cases, device))

    def _pick(self, blocks: Iterable[Batch], budget: int, seed: int, device: str) -> Ints:
        pool = Means(self.encoding)

        def score(cases: Cases) -> Floats:
            scores = self.scores(cases, device)
            if self.settings.state == "static":
                pool.add(cases)
            return scores

        best = shortlist(blocks, score, budget + WINDOW, seed)
        if best is None:
            return np.empty(0, np.int64)
        rows, cases = best
        start = self.start if self.settings.learned_start else np.zeros_like(self.start)
        start = np.where(moving(self.encoding), start, pool.value())
        task = self._task(cases, device)
        transitions = replace(
            task.transitions,
            start=networks.tensor(start / self.unit, device),
            start_count=float(self.settings.learned_start),
        )
        return rows[self._play(replace(task, transitions=transitions), budget, device)]

    def _play(self, task: Task, budget: int, device: str) -> list[int]:
        """Play one greedy episode among cases that are sorted best first."""
        weights, transitions = networks.on_device(self.weights, device), task.transitions
        sums = torch.zeros_like(transitions.start)
        counts = torch.zeros_like(sums[:, :1])
        places = torch.arange(len(task.actions), device=device)
        left, picks = places, places[:budget].clone()
        for turn in range(len(picks)):  # No step reads a value, which would wait for the device.
            state = transitions.of(sums[None], counts[None])
            best = task.q(weights, state, left[None, :WINDOW]).argmax(dim=1)
            pick, left = (
                left[best],
                torch.where(places[: len(left) - 1] < best, left[:-1], left[1:]),
            )
            sums[transitions.groups[pick]] += transitions.entries[pick]
            counts[transitions.groups[pick]] += 1
            picks[turn : turn + 1] = pick
        return picks.tolist()

    def arrays(self) -> Arrays:
        arrays = under("encoding", self.encoding.save()) | under("q", self.weights)
        return arrays | {"start": self.start, "unit": self.unit, "curve": self.curve}

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        encoding = Encoding.load(within("encoding", arrays), settings)
        start = array(arrays, "start", encoding.group_count, len(moving(encoding)))
        unit = array(arrays, "unit", start.shape[1])
        if (unit <= 0).any():
            raise ValueError("The agent does not fit its settings.")
        weights = networks.checked(within("q", arrays), networks.shapes(start.size, encoding.width))
        return cls(settings, encoding, start, unit, weights, array(arrays, "curve", 2))
