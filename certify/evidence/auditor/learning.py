"""Double DQN over episodes that run side by side: the paper's Algorithm 1.

An episode draws fresh candidates for each step, none of them twice, and picks one. A state follows
from the picks before it, so the replay memory holds picks and not states.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from certify.evidence.auditor import layers, q_network
from certify.evidence.auditor.saved import Arrays
from certify.evidence.auditor.settings import Settings
from certify.evidence.auditor.states import Transitions
from certify.stats.arrays import Ints

LONGEST_EPISODE = 100
NEXT_CANDIDATES = 8
"""How many of the next step's candidates a target is the best of."""


@dataclass(frozen=True, eq=False)
class Task:
    """The cases among which the agent picks."""

    transitions: Transitions
    actions: Tensor
    """(cases, width)"""
    priors: Tensor
    """(cases,) the part of Q that the network does not have to learn."""

    def q(self, weights: layers.Weights, states: Tensor, cases: Tensor) -> Tensor:
        """(n, m) values of picking each of m cases in each of n states."""
        return self.priors[cases] + q_network.q_values(weights, states, self.actions[cases])


def learn(
    task: Task, rewards: Tensor, settings: Settings, rng: np.random.Generator, device: str
) -> Arrays:
    count, after = len(rewards), task.transitions.after
    steps = min(settings.budget, LONGEST_EPISODE, max(count // 4, 1))
    choices = min(settings.candidates, count // steps)

    def tensor(values: Ints) -> Tensor:
        return layers.tensor(values, device)

    shapes = q_network.shapes(task.transitions.start.numel(), task.actions.shape[1])
    first = layers.initial(shapes, rng)
    online, target = layers.on_device(first, device, learning=True), layers.on_device(first, device)
    optimizer = layers.adam(online, settings.learning_rate)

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
        layers.descend(optimizer, mse_loss(value, rewards[pick] + settings.discount * future))

    def plan(running: slice, taken: int) -> tuple[Tensor, Tensor]:
        """Which of these episodes exploit at each step, and the sample of each update meanwhile.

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
    return layers.stored(online)


def _due(taken: int, more: int, every: int) -> int:
    """How often something that happens every so many steps falls due in the next ones."""
    return (taken + more) // every - taken // every
