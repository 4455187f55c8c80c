"""The `Batch` that a score function gets, and the comparison of its predictions."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.declared import one_column
from certify.dataset.feature_domain import FeatureDomain
from certify.errors import DoesNotFit
from certify.formats.tolerances import ErrorTolerance
from certify.models.base import Model, NoPredictions, Predictions, call
from certify.notices import Notice
from certify.scores.counterfactuals import predict_combinations
from certify.scores.predictions import BatchPredictions, require_favorable, require_probabilities
from certify.tables.spelling import Matcher

if TYPE_CHECKING:
    from certify.explain.tables import Background

SIDES = ["negative", "positive"]
"""The parts of a ranking."""

_TINY = 1e-300
_SINGLE_PRECISION = 1e-5


class Batch:
    """One requirement's view of some rows. It notes each one that lacked a prediction or a label.

    Predictions and labels have the type of the task. For classification and regression they are
    floats: the index into `classes`, or the number itself. NaN is none.

    Plug-ins may rely on `size`, `classes`, `is_regression`, `predictions`, `labels`, `inputs`,
    `probability`, `is_favorable`, `predict`, `column` and `uniform`. The constructor and all other
    members serve the shipped scores, and may change in any release.
    """

    def __init__(
        self, shared: BatchPredictions, seed: int | None, wanted: Mask | None = None
    ) -> None:
        self._shared = shared
        self._seed = seed
        self._wanted = np.ones(len(shared.rows.numbers), dtype=bool) if wanted is None else wanted
        self.rows = shared.rows.where(self._wanted)
        self.dataset = shared.dataset
        self.size = len(self.rows.numbers)
        self.classes = self.dataset.outcomes.classes
        self.task = self.dataset.task
        self.is_regression = self.task.is_numeric
        self.unanswered = np.zeros(self.size, dtype=bool)
        self.reply_states = np.full(self.size, np.nan)
        self.read_labels = False
        self.wants_counterexamples = shared.wants_counterexamples

    @property
    def labels(self) -> Predictions:
        """The true outcomes. A score that reads them leaves the rows without one unscored."""
        self.read_labels = True
        return self.known_labels

    @property
    def known_labels(self) -> Predictions:
        """The same, for a score that does not depend on them."""
        return self._shared.labels[self._wanted]

    @property
    def inputs(self) -> pd.DataFrame:
        """The rows as the model receives them, indexed from 0."""
        return self._shared.frame[self._wanted].reset_index(drop=True)

    @property
    def predictions(self) -> Predictions:
        """Computed once for all requirements."""
        return self._noting_gaps(self._shared.predictions[self._wanted])

    @property
    def attributions(self) -> Floats:
        """Each input's SHAP value for the row's prediction, computed once for all scores."""
        values = self._shared.attributions(self._wanted)
        self.unanswered |= np.isnan(values).any(axis=1)
        return values

    @property
    def model(self) -> Model:
        return self._shared.own_model

    @property
    def space(self) -> FeatureDomain:
        return self.background.space

    @property
    def background(self) -> "Background":
        return self._shared.background

    def column(self, name: str) -> "pd.Series[Any]":
        """Return a column that a parameter names, input or not: numbers, or else text."""
        column = self.dataset.columns[one_column(self.dataset.target, name, self.dataset.columns)]
        if column.kind in ("number", "boolean") and not column.codes:
            column.require_certain()
            return pd.Series(column.numbers(self.rows.cells))
        indices, texts = column.encode(self.rows.cells)
        return pd.Series(np.array([text and text.strip() for text in texts], dtype=object)[indices])

    def predict(self, inputs: pd.DataFrame) -> Predictions:
        """Call the model afresh. The index says which of these rows each one was made from."""
        try:
            predictions = self._shared.predict(inputs)
        except NoPredictions as error:
            raise DoesNotFit(Notice("altered-rows-unanswered")) from error
        return self._noting_gaps(predictions, inputs.index.to_numpy())

    def try_to_predict(self, inputs: pd.DataFrame) -> Predictions:
        """Call the model like `predict`, for a score to which a missing prediction is a result."""
        try:
            return self._shared.predict(inputs, quiet=True)
        except NoPredictions:
            return np.full(len(inputs), np.nan)

    def support(self, inputs: pd.DataFrame, classes: Mask | None = None) -> Floats:
        """Return how strongly the model leans to some classes: by default the predicted one.

        That is their probability, if it gives any, and else 0 or 1. For numbers it is the number.
        `inputs` is as for `predict`, and `classes` has one flag for each class.
        """
        if self.is_regression:
            return self.predict(inputs)
        owners = inputs.index.to_numpy()
        if classes is None:
            chosen = self.predictions[:, None] == np.arange(len(self.classes))
        else:
            chosen = np.broadcast_to(classes, (self.size, len(classes)))
        if not self.model.signature.has_probabilities:
            predictions = self.predict(inputs)
            picked = chosen[owners, np.nan_to_num(predictions).astype(int)]
            return np.where(np.isnan(predictions), np.nan, picked)

        def of_chosen(frame: pd.DataFrame) -> Floats:
            probabilities = self._shared.probabilities(frame.reset_index(drop=True))
            flags = chosen[frame.index, : probabilities.shape[1]]
            return np.asarray((probabilities * flags).sum(axis=1))

        def show(error: Exception) -> None:
            self._shared.show(error, altered=not inputs.equals(self.inputs))

        found = call(of_chosen, inputs, show=show, skip=self.dataset.bad_values)
        return self._noting_gaps(found, owners)

    def log_odds(self, inputs: pd.DataFrame, these: Mask, those: Mask) -> Floats:
        """Return the log odds of some classes against others.

        Both masks have a row for each input row.
        """

        def odds(frame: pd.DataFrame) -> Floats:
            probabilities = self._shared.probabilities(frame.reset_index(drop=True))
            count = probabilities.shape[1]
            first, second = (
                (probabilities * flags[frame.index, :count]).sum(axis=1).clip(_TINY)
                for flags in (these, those)
            )
            return np.asarray(np.log(first) - np.log(second))

        found = call(odds, inputs.reset_index(drop=True), skip=self.dataset.bad_values)
        return self._noting_gaps(found, inputs.index.to_numpy())

    def probability(self, classes: Sequence[int]) -> Floats:
        """Return the probability that the model gives these classes together."""
        vocabulary, flags = self.dataset.vocabulary, np.isin(np.arange(len(self.classes)), classes)
        require_probabilities(self.dataset)
        if vocabulary.recorded is None:
            return self.support(self.inputs, flags)
        probability, good = (
            vocabulary.recorded.read(self.rows.cells),
            vocabulary.outcomes.thresholded[0],
        )
        return self._noting_gaps(probability * flags[good] + (1 - probability) * flags[1 - good])

    def predict_counterfactuals(self, attributes: Sequence[str] = ()) -> np.ma.MaskedArray:
        """Return each row's predictions over all combinations of these attributes' values."""
        names = tuple(attributes or self.dataset.attributes)
        key, known = (names, self._wanted.tobytes()), self._shared.counterfactuals
        if key not in known:
            predict = self._shared.predict
            together = self._shared.attempt if self._shared.together else None
            known[key] = predict_combinations(
                self.dataset, names, self.rows, self.inputs, self.predictions, predict, together
            )
        self.unanswered |= np.isnan(known[key].data).any(axis=1)
        return known[key].copy()

    def confidence(self, wanted: Mask) -> Floats:
        """Return the probability of each wanted row's own prediction, if there is one."""
        among_all = self._wanted.copy()
        among_all[self._wanted] = wanted
        return self._shared.confidence(among_all)[self._wanted]

    def is_favorable(self, outcomes: Floats) -> Mask:
        require_favorable(self.dataset)
        return np.isin(outcomes, self.dataset.favorable)

    def uniform(self, purpose: str) -> Floats:
        """Return a random number for each row, the same whatever the batch size or the device."""
        return self._draw(purpose, self.rows.numbers)

    def uniforms(self, purpose: str, count: int) -> Floats:
        """Return so many random numbers for each row."""
        places = (self.rows.numbers.astype(np.int64)[:, None] << 32) + np.arange(count)
        return self._draw(purpose, places)

    def stream(self, purpose: str, row: int, count: int) -> Floats:
        """Return so many random numbers for one of these rows."""
        return self._draw(f"{purpose}/{self.rows.numbers[row]}", np.arange(count))

    def _draw(self, purpose: str, places: Ints) -> Floats:
        if self._seed is None:
            raise ValueError("a score that draws must be registered with random=True")
        return uniform(self._seed, purpose, places)

    def _noting_gaps(self, predictions: Predictions, owners: Ints | None = None) -> Predictions:
        owners = np.arange(self.size) if owners is None else owners
        self.unanswered[owners[self.task.is_missing(predictions)]] = True
        if len(states := self.task.states(predictions)):
            np.fmax.at(self.reply_states, owners, states)
        return predictions


def review_tolerance(
    dataset: Dataset, *, tolerance: ErrorTolerance | None = None
) -> Iterable[Notice]:
    """Review a score whose only demand is the tolerance that the task needs."""
    return dataset.task.review_tolerance(tolerance)


def moved(batch: Batch, first: Floats, second: Floats, usual: float = 0.0) -> Mask:
    """Return whether two numbers or probabilities differ by more than single precision can explain.

    A number near 0 is rounded like the terms that it sums, so give the `usual` size if known.
    """
    size = np.maximum(np.abs(first), np.abs(second)).clip(usual) if batch.is_regression else 1.0
    return np.asarray(np.abs(first - second) > _SINGLE_PRECISION * size + 1e-12)


def chosen_classes(dataset: Dataset, outcome: str | None, *, symmetric: bool = False) -> list[int]:
    """Return the scheme's `outcome`, or else the positive one, or else the favorable one.

    If `symmetric`, either of two does.
    """
    classes = dataset.outcomes.classes
    if outcome is not None:
        if (found := Matcher(classes).find(outcome)) is None:
            raise DoesNotFit(Notice("unknown-outcome", outcome=outcome, classes=classes))
        return [found]
    if dataset.outcomes.measured or (symmetric and len(classes) == 2):
        return dataset.outcomes.measured or [1]
    raise DoesNotFit(Notice("needs-outcome"))


def review_outcome(dataset: Dataset, *, outcome: str | None = None) -> Iterable[Notice]:
    """Review a score whose only demand is an outcome to measure."""
    chosen_classes(dataset, outcome)
    return []
