"""What a score function sees: some rows, and the ways to put them to the model."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from certify.inputs.explanations import Background
from certify.inputs.layout import Layout
from certify.inputs.models import Model, call
from certify.inputs.tables import Rows
from certify.scores.counterfactuals import predict_combinations
from certify.stats.arrays import Floats, Mask
from certify.stats.draws import uniform


class Answers:
    """The work on one batch that all requirements share."""

    def __init__(
        self, layout: Layout, model: Model | None, rows: Rows, background: Background | None = None
    ) -> None:
        self._background = background
        self.layout = layout
        self.model = model
        self.rows = rows
        self.counterfactuals: dict[tuple[str, ...], np.ma.MaskedArray] = {}
        self._confidence = np.full(len(rows.numbers), np.nan)

    @cached_property
    def labels(self) -> Floats:
        label = self.layout.vocabulary.label
        return label.read(self.rows.cells) if label else np.full(len(self.rows.numbers), np.nan)

    @cached_property
    def frame(self) -> pd.DataFrame:
        assert self.layout.features is not None
        return self.layout.features.frame(self.rows.cells)

    @cached_property
    def predictions(self) -> Floats:
        if self.model is None:
            return self.layout.recorded_decisions(self.rows)
        return self.predict(self.frame)

    @cached_property
    def attributions(self) -> Floats:
        if self._background is None or self.model is None:
            raise ValueError("a score that explains must be registered with explains=True")
        explainer = self._background.explainer(self.model)
        return explainer.explain(self.frame, self.predictions, self.rows.numbers)

    def predict(self, frame: pd.DataFrame, *, may_give_up: bool = False) -> Floats:
        assert self.model is not None
        return call(partial(self.layout.decide, self.model), frame, may_give_up=may_give_up)

    def confidence(self, wanted: Mask) -> Floats:
        layout, model = self.layout, self.model
        if layout.vocabulary.recorded and layout.target.decision_threshold is not None:
            chance = layout.vocabulary.recorded.read(self.rows.cells)
            self._confidence = np.where(self.predictions == layout.favorable[0], chance, 1 - chance)
        elif model is not None and model.signature.has_probabilities:

            def of_own_answer(frame: pd.DataFrame) -> Floats:
                answers = self.predictions[frame.index].astype(int)
                return np.asarray(model.probabilities(frame)[np.arange(len(frame)), answers])

            new = wanted & np.isnan(self._confidence) & ~np.isnan(self.predictions)
            self._confidence[new] = call(of_own_answer, self.frame[new])
        return np.where(wanted, self._confidence, np.nan)


class Batch:
    """One requirement's view of a batch. It notes each row for which an answer was missing.

    Outcomes are floats: the number itself, or the index into `classes`. NaN is none.
    """

    def __init__(self, answers: Answers, seed: int | None) -> None:
        self._answers = answers
        self._seed = seed
        self.layout = answers.layout
        self.size = len(answers.rows.numbers)
        self.classes = self.layout.outcomes.classes
        self.is_regression = self.layout.outcomes.task == "regression"
        self.unanswered = np.zeros(self.size, dtype=bool)

    @property
    def labels(self) -> Floats:
        return self._answers.labels.copy()

    @property
    def inputs(self) -> pd.DataFrame:
        """The rows as the model receives them."""
        return self._answers.frame.copy()

    @property
    def predictions(self) -> Floats:
        """Computed once for all requirements."""
        return self._noting_gaps(self._answers.predictions.copy())

    @property
    def attributions(self) -> Floats:
        """Each input's SHAP value for the row's own answer. Computed once for all requirements."""
        values = self._answers.attributions.copy()
        self.unanswered |= np.isnan(values).any(axis=1)
        return values

    def predict(self, inputs: pd.DataFrame) -> Floats:
        """A fresh call of the model, never cached, with one row of inputs for each row here."""
        return self._noting_gaps(self._answers.predict(inputs))

    def predict_counterfactuals(self, attributes: Sequence[str] = ()) -> np.ma.MaskedArray:
        """Each row's predictions over all combinations of these protected attributes' values."""
        answers, names = self._answers, tuple(attributes or self.layout.attributes)
        if names not in answers.counterfactuals:
            answers.counterfactuals[names] = predict_combinations(
                self.layout,
                names,
                answers.rows,
                answers.frame,
                answers.predictions,
                partial(answers.predict, may_give_up=True),
            )
        self.unanswered |= np.isnan(answers.counterfactuals[names].data).any(axis=1)
        return answers.counterfactuals[names].copy()

    def confidence(self, wanted: Mask) -> Floats:
        """For the wanted rows, the probability that the model gives its own answer, if any."""
        return self._answers.confidence(wanted)

    def is_favorable(self, outcomes: Floats) -> Mask:
        return np.isin(outcomes, self.layout.favorable)

    def uniform(self, purpose: str) -> Floats:
        """A random number for each row, the same whatever the batch size or the device."""
        if self._seed is None:
            raise ValueError("a score that draws must be registered with random=True")
        return uniform(self._seed, purpose, self._answers.rows.numbers)

    def _noting_gaps(self, answers: Floats) -> Floats:
        self.unanswered |= np.isnan(answers)
        return answers
