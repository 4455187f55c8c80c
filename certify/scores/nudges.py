"""Moves a model's outputs by as much as rounding could, to find the rows that rounding decides."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from certify.formats.replay import Tolerance
from certify.inputs.layout import Layout
from certify.inputs.models import Model
from certify.stats.arrays import Floats


@dataclass(frozen=True)
class Nudge:
    tolerance: Tolerance
    way: int
    """1 for up, and -1 for down."""

    def moved(self, values: Floats) -> Floats:
        room = self.tolerance.absolute + self.tolerance.relative * np.abs(values)
        return np.asarray(values + self.way * room)

    def tilted(self, attributions: Floats) -> Floats:
        """Equal attributions fall in the order of their columns, or against it."""
        slope = np.linspace(-1, 1, attributions.shape[1])
        return np.asarray(attributions * (1 + self.way * self.tolerance.relative * slope))

    def decide(self, layout: Layout, model: Model, frame: pd.DataFrame) -> Floats:
        if (threshold := layout.target.decision_threshold) is not None:
            return layout.decide_at(model, frame, float(self.moved(np.array(threshold))))
        answers = model.predict(frame)
        if layout.outcomes.task == "regression":
            return self.moved(answers)
        if not model.signature.has_probabilities:
            return answers
        chances = model.probabilities(frame)
        best = chances.max(axis=1, keepdims=True)
        tied = best - chances <= np.abs(self.moved(best) - best)
        own = tied[np.arange(len(frame)), np.nan_to_num(answers).astype(int)] & ~np.isnan(answers)
        order = self.way * np.arange(chances.shape[1])
        return np.where(own, np.where(tied, order, -np.inf).argmax(axis=1), answers)
