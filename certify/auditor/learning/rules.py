"""The baselines that need no training."""

from typing import ClassVar, Self

import numpy as np

from certify.auditor.learning.cases import Cases, Judged
from certify.auditor.learning.encoding import masked
from certify.auditor.learning.picker import Arrays, Picker
from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats
from certify.errors import InputError


class Rule(Picker):
    needs_probabilities: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @classmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        return cls(settings)

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        return cls(settings)

    def arrays(self) -> Arrays:
        return {}

    @classmethod
    def check_applicable(cls, cases: Cases) -> None:
        if cls.needs_probabilities and cases.is_regression:
            raise InputError(
                f"The strategy {cls.strategy} needs class probabilities, and a regression has "
                "none. Use agent, ranker, network or random."
            )

    def probabilities(self, cases: Cases, device: str) -> Floats:
        self.check_applicable(cases)
        return 1 - cases.confidence


class Random(Rule):
    """Every case ties, so the order is random."""

    strategy = "random"
    needs_probabilities = False

    def scores(self, cases: Cases, device: str) -> Floats:
        return np.zeros(len(cases))

    def probabilities(self, cases: Cases, device: str) -> Floats:
        return np.full(len(cases), 0.5)


class LeastConfidence(Rule):
    strategy = "least-confidence"

    def scores(self, cases: Cases, device: str) -> Floats:
        return self.probabilities(cases, device)


class GradientLength(Rule):
    """The paper's equation 2, for a softmax layer on the masked features.

    Were class i the label, that layer's gradient would be the outer product of p − onehot(i) with
    [ψ, 1]. So the model's own weights are not needed.
    """

    strategy = "gradient-length"

    def scores(self, cases: Cases, device: str) -> Floats:
        self.check_applicable(cases)
        p = cases.outputs
        distances = np.sqrt(((p**2).sum(axis=1, keepdims=True) - 2 * p + 1).clip(0))
        lengths = np.sqrt((masked(cases) ** 2).sum(axis=1) + 1)
        return np.asarray((p * distances).sum(axis=1) * lengths)
