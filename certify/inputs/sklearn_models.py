"""scikit-learn estimators and pipelines, and what can be read from their fitted steps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from certify.errors import InputError
from certify.inputs.models import Model, Signature
from certify.inputs.spelling import plain_number
from certify.stats.arrays import Floats

Input = str | int


class SklearnModel(Model):
    def __init__(self, estimator: Any, name: str) -> None:
        self.estimator = estimator
        _require_usable(estimator, name)
        names = getattr(estimator, "feature_names_in_", None)
        width = getattr(estimator, "n_features_in_", None)
        inputs: list[Input] = list(range(width or 0)) if names is None else list(map(str, names))
        classes = getattr(estimator, "classes_", ())
        self._classes = pd.Index(classes) if len(classes) else None
        self.signature = Signature(
            task="regression" if self._classes is None else "classification",
            classes=[
                plain_number(str(c)) if isinstance(c, float | np.floating) else str(c)
                for c in classes
            ],
            inputs=None if names is None else list(map(str, names)),
            width=width,
            categories=dict(_categories(estimator, inputs)),
            ignored=_ignored(estimator, inputs),
            has_probabilities=hasattr(estimator, "predict_proba"),
        )

    def _input(self, frame: pd.DataFrame) -> Any:
        if self.signature.inputs is not None or self.signature.width is None:
            return frame
        return frame.to_numpy()

    def predict(self, frame: pd.DataFrame) -> Floats:
        answers = np.asarray(self.estimator.predict(self._input(frame)))
        if answers.ndim == 2 and answers.shape[1] == 1:
            answers = answers[:, 0]
        if self._classes is None:
            return answers.astype(float)
        indices = self._classes.get_indexer(pd.Index(answers))
        return np.where(indices < 0, np.nan, indices)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(self.estimator.predict_proba(self._input(frame)), dtype=float)


def _require_usable(estimator: Any, name: str) -> None:
    if isinstance(estimator, type) or not callable(getattr(estimator, "predict", None)):
        raise InputError(
            f"{name}: this is a {type(estimator).__name__}, which cannot predict. "
            "Supply the fitted pipeline itself."
        )
    if type(estimator).__module__.startswith("sklearn."):
        try:
            check_is_fitted(estimator)
        except NotFittedError as error:
            raise InputError(f"{name}: the model is not fitted. Call fit first.") from error
        if not is_classifier(estimator) and not is_regressor(estimator):
            raise InputError(f"{name}: only classifiers and regressors can be assessed.")
    if any(np.ndim(item) for item in getattr(estimator, "classes_", ())):
        raise InputError(f"{name}: the model predicts several outputs. Assess one model for each.")


def _branches(
    step: ColumnTransformer, inputs: Sequence[Input]
) -> Iterator[tuple[Any, list[Input]]]:
    """Each transformer that is not dropped, with the inputs that it selects."""
    positions = pd.Series(np.arange(len(inputs)), index=pd.Index(list(inputs)))
    for _, transformer, chosen in step.transformers_:
        if isinstance(transformer, str) and transformer == "drop":
            continue
        if isinstance(chosen, slice):
            by_name = isinstance(chosen.start, str) or isinstance(chosen.stop, str)
        else:
            chosen = np.atleast_1d(np.asarray(chosen)).tolist()
            by_name = any(isinstance(item, str) for item in chosen)
        picked = positions.loc[chosen] if by_name else positions.iloc[chosen]
        yield transformer, [inputs[position] for position in picked]


def _categories(step: Any, inputs: Sequence[Input]) -> Iterator[tuple[Input, list[object]]]:
    """The known values of every input that reaches an encoder unchanged."""
    if isinstance(step, Pipeline):
        later = (part for _, part in step.steps if not isinstance(part, SimpleImputer))
        yield from _categories(next(later, None), inputs)
    elif isinstance(step, ColumnTransformer):
        if step.n_features_in_ == len(inputs):
            for transformer, chosen in _branches(step, inputs):
                yield from _categories(transformer, chosen)
    elif hasattr(step, "categories_"):
        if len(step.categories_) == len(inputs):
            for name, values in zip(inputs, step.categories_, strict=True):
                yield name, np.asarray(values).tolist()
    elif hasattr(step, "calibrated_classifiers_"):
        yield from _categories(step.calibrated_classifiers_[0].estimator, inputs)
    else:
        for wrapped in ("best_estimator_", "regressor_", "estimator_", "_preprocessor"):
            if getattr(getattr(step, wrapped, None), "n_features_in_", None) == len(inputs):
                yield from _categories(getattr(step, wrapped), inputs)
                break


def _ignored(step: Any, inputs: Sequence[Input]) -> frozenset[Input]:
    """Exact types only: a subclass could do anything with the columns that it seems to drop."""
    if type(step) is Pipeline:
        return _ignored(step.steps[0][1], inputs)
    if type(step) is ColumnTransformer:
        used = {name for _, chosen in _branches(step, inputs) for name in chosen}
        return frozenset(inputs) - used
    if type(step).__module__ == "sklearn.model_selection._search":
        return _ignored(step.best_estimator_, inputs)
    return frozenset()
