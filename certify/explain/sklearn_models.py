"""Exact SHAP values of a pipeline's final linear or tree step, summed for each input column.

Exact types only: a subclass could mix its columns in any way.

Each row's values must add up to the step's own output. Where they do not, the step was misread,
and the row is left to the method that needs no reading.
"""

import contextlib
import hashlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import ensemble, preprocessing, tree
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC, LinearSVR

from certify.bounds.arrays import Floats, Ints
from certify.models.base import Model
from certify.models.memory_order import by_columns
from certify.models.sklearn_models import SklearnModel, branches, steps_of

_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


class Mixed(Exception):
    """A step may make one column from several inputs."""


def owners_after(step: Any, owners: list[int]) -> list[int]:
    """Given the input behind each column that the step gets, that behind each that it gives."""
    kind = type(step)
    if step is None or kind is str or kind in _ONE_TO_ONE:
        return owners
    if kind is preprocessing.FunctionTransformer and step.func is None:
        return owners
    if kind is Pipeline:
        for _, part in step.steps:
            owners = owners_after(part, owners)
        return owners
    if kind is ColumnTransformer:
        return _branch_owners(step, owners)
    if kind is SimpleImputer:
        empty = [isinstance(value, float) and np.isnan(value) for value in step.statistics_]
        kept = [at for at, gone in enumerate(empty) if step.keep_empty_features or not gone]
        flagged = step.indicator_.features_ if step.indicator_ else ()
        return [owners[at] for at in (*kept, *flagged)]
    if kind.__module__.startswith("sklearn.feature_selection.") and hasattr(step, "get_support"):
        return [owners[at] for at in step.get_support(indices=True)]
    return [int(owner) for owner in np.repeat(owners, _widths(step))]


def _widths(step: Any) -> Any:
    """How many columns an encoder makes of each one."""
    if type(step) is preprocessing.OneHotEncoder:
        return step._n_features_outs
    if type(step) is preprocessing.KBinsDiscretizer:
        return 1 if step.encode == "ordinal" else step.n_bins_
    if type(step) is preprocessing.TargetEncoder:
        return len(step.classes_) if step.target_type_ == "multiclass" else 1
    if type(step) is preprocessing.SplineTransformer:
        return step.n_features_out_ // step.n_features_in_
    raise Mixed


def _branch_owners(step: ColumnTransformer, owners: list[int]) -> list[int]:
    output: list[int] = []
    for name, transformer, positions in branches(step):
        place, given = step.output_indices_[name], [owners[at] for at in positions]
        width = place.stop - place.start
        if not width:
            continue
        made = given[:1] * width if len(set(given)) == 1 else owners_after(transformer, given)
        if (place.start, width) != (len(output), len(made)):
            raise Mixed
        output += made
    return output


_LINEAR = (LinearDiscriminantAnalysis, LinearSVC, LinearSVR)
_TREES = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
_MAX_NODES = 32_767  # shap numbers a tree's nodes and columns with 16 bits.
_CELLS_AT_ONCE = 2_000_000
_MAX_REMEMBERED = 100_000
_ADDS_UP = 1e-4  # shap holds leaves in single precision.

Parts = Callable[[Floats, Floats], Floats]
"""From encoded rows and background to values, of shape (rows, encoded columns, outputs)."""
Passage = tuple[Floats, Floats]
"""For some rows, what the final step gets, and what it gives."""


def predicts_from_probabilities(model: Model) -> bool:
    """Return whether the model's predictions surely depend on its probabilities alone."""
    if not isinstance(model, SklearnModel):
        return False
    return type(steps_of(model.estimator)[-1]).__module__.startswith("sklearn.")


def _linear(step: Any, background: Floats) -> tuple[Parts, int]:
    weights = step.coef_.toarray() if sparse.issparse(step.coef_) else np.atleast_2d(step.coef_)
    return lambda encoded, against: (encoded - against.mean(axis=0))[:, :, None] * weights.T, 0


def _trees(step: Any, background: Floats) -> tuple[Parts, int]:
    """It also returns the number of nodes."""
    import shap

    def single(values: Floats) -> Floats:
        """Rounded as shap rounds thresholds, so that a value on a threshold stays on it."""
        return values.astype(np.float32).astype(float)

    masker = shap.maskers.Independent(single(background), max_samples=len(background))
    explainer = shap.TreeExplainer(step, masker, feature_perturbation="interventional")
    if max(explainer.model.values.shape[1], background.shape[1]) > _MAX_NODES:
        raise ValueError("too large for shap")

    def parts(encoded: Floats, against: Floats) -> Floats:
        # A new explainer for each background would read all the trees again.
        explainer.data, explainer.data_missing = single(against), np.isnan(against)
        values = explainer.shap_values(single(encoded), check_additivity=False)
        return np.asarray(values, dtype=float).reshape(*encoded.shape, -1)

    return parts, int(explainer.model.num_nodes.sum())


class FinalStep:
    def __init__(
        self,
        model: SklearnModel,
        pool: pd.DataFrame,
        count: int,
        method: Callable[[Any, Floats], tuple[Parts, int]],
    ) -> None:
        """The rows of `pool` are dealt into `count` backgrounds, like cards."""
        *encoders, self._last = steps_of(model.estimator)
        self._model, self._pool, self._count = model, pool, count
        self._encoders = [step for step in encoders if not isinstance(step, str | None)]
        owners = list(range(pool.shape[1]))
        for step in self._encoders:
            owners = owners_after(step, owners)
        self._owners = np.array(owners)
        encoded, outputs = self._through(pool.iloc[::count])
        self._outputs = outputs.shape[1]
        self._parts, nodes = method(self._last, encoded)
        self.work = nodes + len(owners) * self._outputs
        self._remembered: dict[bytes, Floats] = {}

    def explain(self, frame: pd.DataFrame, predictions: Floats, drawn: Ints) -> Floats:
        values = np.empty((*frame.shape, self._outputs))
        step = max(1, _CELLS_AT_ONCE // (len(self._owners) * self._outputs))
        for backgrounds in self._backgrounds(np.unique(drawn), step):
            places = np.flatnonzero(np.isin(drawn, list(backgrounds)))
            for part in np.split(places, range(step, len(places), step)):
                values[part] = self._by_input(frame.iloc[part], drawn[part], backgrounds)
        if self._model.signature.task == "regression":
            return values[..., 0]
        if values.shape[2] == 1:
            return np.asarray(values[..., 0] * np.where(predictions == 1, 1, -1)[:, None])
        own: Floats = values[np.arange(len(frame)), :, predictions.astype(int)]
        if not hasattr(self._last, "decision_function"):
            return own
        # A class also wins through what lowers the others' scores.
        return np.asarray(own - (values.sum(axis=2) - own) / (values.shape[2] - 1))

    def _backgrounds(self, wanted: Ints, most_rows: int) -> Iterator[dict[int, Passage]]:
        """Many at once, since a call of the encoders costs far more than a row does."""
        step = max(1, most_rows * self._count // len(self._pool))
        dealt = np.arange(len(self._pool)) % self._count
        for some in np.split(wanted, range(step, len(wanted), step)):
            chosen = np.isin(dealt, some)
            encoded, outputs = self._through(self._pool[chosen])
            members = {index: np.flatnonzero(dealt[chosen] == index) for index in some.tolist()}
            yield {index: (encoded[own], outputs[own]) for index, own in members.items()}

    def _through(self, frame: pd.DataFrame) -> Passage:
        data = self._model.arguments(frame.copy())
        with contextlib.redirect_stdout(sys.stderr):  # Standard output is for results.
            for step in self._encoders:
                data = step.transform(data)
        methods = ("decision_function", "predict_proba", "predict")
        method = next(name for name in methods if hasattr(self._last, name))
        outputs = by_columns(self._last, method, len(frame))(data)
        outputs = np.asarray(outputs, dtype=float).reshape(len(frame), -1)
        encoded = np.ascontiguousarray(data.toarray() if sparse.issparse(data) else data, float)
        return encoded.reshape(len(frame), len(self._owners)), outputs

    def _by_input(
        self, frame: pd.DataFrame, drawn: Ints, backgrounds: dict[int, Passage]
    ) -> Floats:
        values = np.full((*frame.shape, self._outputs), np.nan)
        try:
            encoded, outputs = self._through(frame)
            for index in np.unique(drawn).tolist():
                own = drawn == index
                values[own] = self._checked((encoded[own], outputs[own]), backgrounds[index])
        except MemoryError:
            raise
        except Exception:
            if middle := len(frame) // 2:
                for half in (slice(middle), slice(middle, None)):
                    values[half] = self._by_input(frame.iloc[half], drawn[half], backgrounds)
        return values

    def _checked(self, rows: Passage, background: Passage) -> Floats:
        (encoded, outputs), (against, usual) = rows, background
        values = self._summed(encoded, against, self._pool.shape[1])
        missing = np.abs(outputs - usual.mean(axis=0) - values.sum(axis=1)).max(axis=1)
        allowed = _ADDS_UP * (np.ptp(usual, axis=0).max() + np.abs(values).sum(axis=(1, 2)))
        return np.where((missing <= allowed)[:, None, None], values, np.nan)

    def _summed(self, encoded: Floats, against: Floats, inputs: int) -> Floats:
        """Rows that are the same once encoded, against the same background, are worked out once."""
        if len(self._remembered) > _MAX_REMEMBERED:
            self._remembered.clear()
        prefix = hashlib.sha256(against.tobytes()).digest()
        keys = [hashlib.sha256(prefix + row.tobytes()).digest() for row in encoded]
        if new := {key: at for at, key in enumerate(keys) if key not in self._remembered}:
            parts = self._parts(encoded[list(new.values())], against)
            sums = np.zeros((len(new), inputs, self._outputs))
            for column, owner in enumerate(self._owners):
                sums[:, owner] += parts[:, column]
            self._remembered.update(zip(new, sums, strict=True))
        return np.array([self._remembered[key] for key in keys])


def exact_explainer(model: Model, pool: pd.DataFrame, count: int) -> FinalStep | None:
    """Return an exact explainer, if there is one.

    The model must end in a step that can be read, behind encoders that mix nothing.
    """
    if not isinstance(model, SklearnModel):
        return None
    last = steps_of(model.estimator)[-1]
    if type(last) in _LINEAR or type(last).__module__.startswith("sklearn.linear_model."):
        method = _linear
    elif type(last) in _TREES and _splits_only(last):
        method = _trees
    else:
        return None
    try:
        explainer, first = FinalStep(model, pool, count, method), pool.iloc[::count]
        trial = explainer.explain(first, np.zeros(len(first)), np.zeros(len(first), np.int64))
    except (ImportError, MemoryError):
        raise  # What is installed must never decide the method.
    except Exception:
        return None
    return explainer if np.isfinite(trial).all(axis=1).mean() > 0.5 else None


def _splits_only(step: Any) -> bool:
    """shap reads neither splits on sets of categories nor a model that boosting starts from."""
    by_category = getattr(step, "is_categorical_", None) is not None
    return not by_category and getattr(step, "init", None) is None
