"""The paper's supervised baseline: the Q-network without a state, fitted to the rewards."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from certify.evidence.auditor import layers, q_network
from certify.evidence.auditor.calibration import apply_curve, fit_curve
from certify.evidence.auditor.cases import Cases, Judged
from certify.evidence.auditor.encoding import Encoding, papers_view
from certify.evidence.auditor.picker import Picker
from certify.evidence.auditor.rewards import error_chances, rewards
from certify.evidence.auditor.saved import Arrays, array, under, within
from certify.evidence.auditor.settings import Settings
from certify.stats.arrays import Floats

EPOCHS, BATCH_SIZE, LEARNING_RATE = 200, 128, 0.001
MOST_UPDATES = 10_000
"""Large sets get fewer epochs."""


def _shapes(width: int) -> layers.Shapes:
    return {
        name: shape for name, shape in q_network.shapes(0, width).items() if "state" not in name
    }


def _values(weights: layers.Weights, inputs: Tensor) -> Tensor:
    for name in ("action", "joint_action", "hidden"):
        inputs = layers.layer(weights, name, inputs).relu()
    return layers.layer(weights, "out", inputs)[:, 0]


@dataclass(eq=False)
class Network(Picker):
    strategy = "network"

    settings: Settings
    encoding: Encoding
    weights: Arrays
    curve: Floats

    @classmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        rng = np.random.default_rng(seed)
        encoding = Encoding.fit(cases, papers_view(settings))
        inputs = layers.tensor(encoding.inputs(cases), device)
        targets = layers.tensor(rewards(cases, judged, settings), device)
        first = layers.initial(_shapes(encoding.width), rng)
        weights = layers.on_device(first, device, learning=True)
        optimizer = layers.adam(weights, LEARNING_RATE)
        for _ in range(min(EPOCHS, math.ceil(MOST_UPDATES * BATCH_SIZE / len(cases)))):
            order = layers.tensor(rng.permutation(len(cases)), device)
            for rows in torch.split(order, BATCH_SIZE):
                miss = _values(weights, inputs[rows]) - targets[rows]
                layers.descend(optimizer, miss.square().mean())
        curve = fit_curve(layers.floats(_values(weights, inputs)), error_chances(judged))
        return cls(settings, encoding, layers.stored(weights), curve)

    def scores(self, cases: Cases, device: str) -> Floats:
        inputs = layers.tensor(self.encoding.inputs(cases), device)
        return layers.floats(_values(layers.on_device(self.weights, device), inputs))

    def chances(self, cases: Cases, device: str) -> Floats:
        return apply_curve(self.curve, self.scores(cases, device))

    def arrays(self) -> Arrays:
        return under("encoding", self.encoding.save()) | self.weights | {"curve": self.curve}

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        encoding = Encoding.load(within("encoding", arrays), papers_view(settings))
        weights = layers.checked(arrays, _shapes(encoding.width))
        return cls(settings, encoding, weights, array(arrays, "curve", 2))
