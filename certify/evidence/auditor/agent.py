"""The RLAuditor: it picks one case after another, each the best by Q in the state so far."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from certify.evidence.auditor import estimator, layers, q_network, states
from certify.evidence.auditor.calibration import apply_curve, fit_curve
from certify.evidence.auditor.cases import Cases, Judged
from certify.evidence.auditor.encoding import CLIP, Encoding, doubt
from certify.evidence.auditor.learning import Task, learn
from certify.evidence.auditor.picker import Batch, Picker, shortlist
from certify.evidence.auditor.rewards import error_chances, rewards
from certify.evidence.auditor.saved import Arrays, array, under, within
from certify.evidence.auditor.settings import Settings
from certify.stats.arrays import Floats, Ints

WINDOW = 2048
"""Each pick is among this many cases: those left that looked best in the learned state."""


@dataclass(eq=False)
class Agent(Picker):
    strategy = "agent"

    settings: Settings
    encoding: Encoding
    start: Floats
    """The learned state: that of all the training cases."""
    unit: Floats
    """What each column of a state is divided by."""
    levels: list[estimator.Level]
    weights: Arrays
    curve: Floats
    """From Q to a chance of error, where there is no estimator."""

    @classmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        rng = np.random.default_rng(seed)
        encoding = Encoding.fit(cases, settings)
        start = states.Means(encoding).add(cases, judged.truth).value()
        unit = np.sqrt((states.entries(cases, settings, judged.truth) ** 2).mean(axis=0))
        unit = np.where(unit > 0, unit, 1) * np.sqrt(encoding.group_count)
        agent = cls(settings, encoding, start, unit, [], {}, np.zeros(2))
        priors = np.zeros(len(cases))
        if settings.estimator:
            inputs = encoding.inputs(cases)
            agent.levels, priors = estimator.fit(inputs, doubt(cases), judged.levels, rng, device)
        task = agent._task(cases, device, priors=priors, truth=judged.truth)
        earned = layers.tensor(rewards(cases, judged, settings), device)
        agent.weights = learn(task, earned, settings, rng, device)
        if not settings.estimator:
            agent.curve = fit_curve(agent.scores(cases, device), error_chances(judged))
        return agent

    def _estimate(self, cases: Cases, device: str) -> Floats:
        return estimator.chances(self.levels, self.encoding.inputs(cases), doubt(cases), device)

    def _task(
        self, cases: Cases, device: str, priors: Floats | None = None, truth: Floats | None = None
    ) -> Task:
        if self.settings.estimator:
            priors = self._estimate(cases, device) if priors is None else priors
            # Given the features again, Q would learn by heart what the estimator took care not to.
            actions = priors[:, None].astype(np.float32)
        else:
            priors, actions = np.zeros(len(cases)), self.encoding.inputs(cases)
        entries = (states.entries(cases, self.settings, truth) / self.unit).clip(-CLIP, CLIP)
        transitions = states.Transitions(
            groups=layers.tensor(self.encoding.groups(cases), device),
            entries=layers.tensor(entries, device),
            start=layers.tensor(self.start / self.unit, device),
            start_count=1.0,
            moving=layers.tensor(states.moving(self.encoding), device),
        )
        return Task(transitions, layers.tensor(actions, device), layers.tensor(priors, device))

    def scores(self, cases: Cases, device: str) -> Floats:
        """Q in the learned state."""
        task = self._task(cases, device)
        state = task.transitions.start.flatten()[None]
        every = torch.arange(len(cases), device=device)[None]
        return layers.floats(task.q(layers.on_device(self.weights, device), state, every)[0])

    def chances(self, cases: Cases, device: str) -> Floats:
        if self.settings.estimator:
            return self._estimate(cases, device)
        return apply_curve(self.curve, self.scores(cases, device))

    def _pick(self, blocks: Iterable[Batch], budget: int, seed: int, device: str) -> Ints:
        pool = states.Means(self.encoding)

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
        start = np.where(states.moving(self.encoding), start, pool.value())
        task = self._task(cases, device)
        transitions = replace(
            task.transitions,
            start=layers.tensor(start / self.unit, device),
            start_count=float(self.settings.learned_start),
        )
        return rows[self._play(replace(task, transitions=transitions), budget, device)]

    def _play(self, task: Task, budget: int, device: str) -> list[int]:
        """One greedy episode among cases that are sorted best first."""
        weights, transitions = layers.on_device(self.weights, device), task.transitions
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
        for index, level in enumerate(self.levels):
            arrays |= under(f"estimator{index}", level.save())
        levels = np.array([len(self.levels)], dtype=np.int64)
        return arrays | {
            "start": self.start,
            "unit": self.unit,
            "curve": self.curve,
            "levels": levels,
        }

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        encoding = Encoding.load(within("encoding", arrays), settings)
        start = array(arrays, "start", encoding.group_count, len(states.moving(encoding)))
        unit = array(arrays, "unit", start.shape[1])
        (count,) = array(arrays, "levels", 1, kind="i")
        if (unit <= 0).any() or count not in ((1, 2) if settings.estimator else (0,)):
            raise ValueError("The agent does not fit its settings.")
        levels = [
            estimator.Level.load(within(f"estimator{index}", arrays), encoding.width)
            for index in range(count)
        ]
        shapes = q_network.shapes(start.size, 1 if settings.estimator else encoding.width)
        weights = layers.checked(within("q", arrays), shapes)
        return cls(settings, encoding, start, unit, levels, weights, array(arrays, "curve", 2))
