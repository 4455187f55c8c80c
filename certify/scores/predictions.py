"""The predictions for one batch, which all requirements share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.formats.runs import Tolerance
from certify.models.base import Model, Predictions, attempt, call
from certify.notices import Notice
from certify.tables.base import Rows

if TYPE_CHECKING:
    from certify.explain.tables import Background


@dataclass(frozen=True)
class RoundingShift:
    """Moves a model's outputs by a replay's tolerance, to find the scores that rounding decides."""

    tolerance: Tolerance
    way: int
    """1 for up, and -1 for down."""

    def moved(self, values: Floats) -> Floats:
        room = self.tolerance.absolute + self.tolerance.relative * np.abs(values)
        return np.asarray(values + self.way * room)

    def tilted(self, attributions: Floats) -> Floats:
        """Return the attributions with ties broken in the order of their columns, or against it."""
        slope = np.linspace(-1, 1, attributions.shape[1])
        return np.asarray(attributions * (1 + self.way * self.tolerance.relative * slope))

    def decide(self, dataset: Dataset, model: Model, frame: pd.DataFrame) -> Predictions:
        if (threshold := dataset.target.decision_threshold) is not None:
            return dataset.decide_at(model, frame, float(self.moved(np.array(threshold))))
        predictions = dataset.decide(model, frame)
        if dataset.task.is_numeric:
            return self.moved(predictions)
        if not model.signature.has_probabilities:
            return predictions
        probabilities = model.probabilities(frame)
        best = probabilities.max(axis=1, keepdims=True)
        tied = best - probabilities <= np.abs(self.moved(best) - best)
        own = tied[np.arange(len(frame)), np.nan_to_num(predictions).astype(int)]
        own &= ~np.isnan(predictions)
        order = self.way * np.arange(probabilities.shape[1])
        return np.where(own, np.where(tied, order, -np.inf).argmax(axis=1), predictions)


NEEDS_MODEL = Notice("needs-model")


def require_probabilities(dataset: Dataset) -> None:
    if not dataset.has_probabilities:
        code = "needs-probabilities" if dataset.features else "needs-recorded-probabilities"
        raise DoesNotFit(Notice(code))


def require_favorable(dataset: Dataset) -> None:
    if not dataset.favorable:
        raise DoesNotFit(Notice("needs-favorable"))


class BatchPredictions:
    """One batch's inputs, labels, predictions and attributions, each computed at most once."""

    wants_counterexamples = True
    """False where only the figure is needed."""

    def __init__(
        self,
        dataset: Dataset,
        model: Model | None,
        rows: Rows,
        background: "Background | None" = None,
        shift: RoundingShift | None = None,
        together: bool = False,
    ) -> None:
        self.together = together
        self._shift = shift
        self._background = background
        self.dataset = dataset
        self.model = model
        self.rows = rows
        self.counterfactuals: dict[object, np.ma.MaskedArray] = {}
        self._confidence = np.full(len(rows.numbers), np.nan)
        self._explained = np.zeros(len(rows.numbers), dtype=bool)

    @property
    def own_model(self) -> Model:
        if self.model is None:
            raise DoesNotFit(NEEDS_MODEL)
        return self.model

    @property
    def background(self) -> "Background":
        if self._background is None:
            raise ValueError("this score must be registered with alters=True or explains=True")
        return self._background

    @cached_property
    def labels(self) -> Predictions:
        if judged := self.dataset.judged:
            return judged.labels[self.rows.numbers]
        label = self.dataset.vocabulary.label
        return label.read(self.rows.cells) if label else np.full(len(self.rows.numbers), np.nan)

    @cached_property
    def frame(self) -> pd.DataFrame:
        if self.dataset.features is None:
            raise DoesNotFit(NEEDS_MODEL)
        return self.dataset.features.frame(self.rows.cells, self.rows.numbers)

    @cached_property
    def predictions(self) -> Predictions:
        if self.model is None:
            return self.dataset.recorded_decisions(self.rows)
        frame = self.frame.reset_index(drop=True)
        return call(self._decide, frame, show=self.show, skip=self.dataset.bad_values)

    @cached_property
    def _attributions(self) -> Floats:
        return np.full(self.frame.shape, np.nan)

    def attributions(self, wanted: Mask) -> Floats:
        model = self.own_model
        if (new := wanted & ~self._explained).any():
            self._attributions[new] = self.background.explainer(model).explain(
                self.frame[new], self.predictions[new], self.rows.numbers[new]
            )
            self._explained |= new
        values = self._attributions[wanted]
        return self._shift.tilted(values) if self._shift else values

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        probabilities = self.own_model.probabilities(frame)
        return self._shift.moved(probabilities).clip(0, 1) if self._shift else probabilities

    @property
    def _decide(self) -> Callable[[pd.DataFrame], Floats]:
        decide = partial(self._shift.decide, self.dataset) if self._shift else self.dataset.decide
        return partial(decide, self.own_model)

    def show(self, error: Exception, *, altered: bool = False) -> None:
        self.own_model.show_first(error, self.dataset.target.model, altered=altered)

    def predict(self, frame: pd.DataFrame, *, quiet: bool = False) -> Predictions:
        """Return predictions for altered rows. Raise `NoPredictions` if there seem to be none."""
        show = None if quiet else partial(self.show, altered=True)
        frame, skip = frame.reset_index(drop=True), self.dataset.bad_values
        return call(self._decide, frame, may_give_up=True, show=show, skip=skip)

    def attempt(self, frame: pd.DataFrame) -> Floats | Exception:
        return attempt(self._decide, frame)

    def confidence(self, wanted: Mask) -> Floats:
        dataset, model = self.dataset, self.model
        if dataset.vocabulary.recorded and dataset.target.decision_threshold is not None:
            probability = dataset.vocabulary.recorded.read(self.rows.cells)
            self._confidence = np.where(
                self.predictions == dataset.outcomes.thresholded[0], probability, 1 - probability
            )
        elif model is not None and model.signature.has_probabilities:

            def of_own_prediction(frame: pd.DataFrame) -> Floats:
                predictions = self.predictions[frame.index].astype(int)
                return np.asarray(model.probabilities(frame)[np.arange(len(frame)), predictions])

            new = wanted & np.isnan(self._confidence) & ~np.isnan(self.predictions)
            self._confidence[new] = call(of_own_prediction, self.frame[new], show=self.show)
        return np.where(wanted, self._confidence, np.nan)
