"""The paper's supervised baseline: the Q-network without a state, fitted to the rewards."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from certify.auditor.learning import networks
from certify.auditor.learning.cases import Cases, Judged, error_probabilities, rewards
from certify.auditor.learning.encoding import Encoding, paper_settings
from certify.auditor.learning.networks import apply_curve, fit_curve
from certify.auditor.learning.picker import Arrays, Picker, array, under, within
from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats

EPOCHS, BATCH_SIZE, LEARNING_RATE = 200, 128, 0.001
MAX_UPDATES = 10_000
"""Large sets get fewer epochs."""


def _shapes(width: int) -> networks.Shapes:
    return {name: shape for name, shape in networks.shapes(0, width).items() if "state" not in name}


def _values(weights: networks.Weights, inputs: Tensor) -> Tensor:
    for name in ("action", "joint_action", "hidden"):
        inputs = networks.layer(weights, name, inputs).relu()
    return networks.layer(weights, "out", inputs)[:, 0]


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
        encoding = Encoding.fit(cases, paper_settings(settings))
        inputs = networks.tensor(encoding.inputs(cases), device)
        targets = networks.tensor(rewards(cases, judged, settings), device)
        first = networks.initial(_shapes(encoding.width), rng)
        weights = networks.on_device(first, device, learning=True)
        optimizer = networks.adam(weights, LEARNING_RATE)
        for _ in range(min(EPOCHS, math.ceil(MAX_UPDATES * BATCH_SIZE / len(cases)))):
            order = networks.tensor(rng.permutation(len(cases)), device)
            for rows in torch.split(order, BATCH_SIZE):
                miss = _values(weights, inputs[rows]) - targets[rows]
                networks.descend(optimizer, miss.square().mean())
        curve = fit_curve(networks.floats(_values(weights, inputs)), error_probabilities(judged))
        return cls(settings, encoding, networks.stored(weights), curve)

    def scores(self, cases: Cases, device: str) -> Floats:
        inputs = networks.tensor(self.encoding.inputs(cases), device)
        return networks.floats(_values(networks.on_device(self.weights, device), inputs))

    def probabilities(self, cases: Cases, device: str) -> Floats:
        return apply_curve(self.curve, self.scores(cases, device))

    def arrays(self) -> Arrays:
        return under("encoding", self.encoding.save()) | self.weights | {"curve": self.curve}

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        encoding = Encoding.load(within("encoding", arrays), paper_settings(settings))
        weights = networks.checked(arrays, _shapes(encoding.width))
        return cls(settings, encoding, weights, array(arrays, "curve", 2))
