"""A classifier whose classes are amounts, such as bail sums, taken as a model of numbers."""

import numpy as np
import pandas as pd

from certify.inputs.models import Model
from certify.notices import Notice
from certify.stats.arrays import Floats


class Amounts(Model):
    def __init__(self, classifier: Model, amounts: Floats) -> None:
        self._classifier, self._amounts = classifier, np.append(amounts, np.nan)
        self.signature = classifier.signature._replace(
            task="regression", classes=(), has_probabilities=False, can_retrain=False, device=None
        )

    def predict(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(
            self._amounts[np.nan_to_num(self._classifier.predict(frame), nan=-1).astype(int)]
        )

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        return self._classifier.inspect(frame)


def as_amounts(model: Model) -> Model:
    """The model as it is, unless it has classes and all of them are numbers."""
    amounts = np.asarray(
        pd.to_numeric(pd.Series(model.signature.classes, dtype=object), errors="coerce"),
        dtype=float,
    )
    return Amounts(model, amounts) if len(amounts) and np.isfinite(amounts).all() else model
