"""scikit-learn estimators and pipelines, also with a booster as the last step."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from certify.bounds.arrays import Floats
from certify.errors import DoesNotFit, InputError, SettingError
from certify.formats.target import Target
from certify.models import lightgbm_models, xgboost_models
from certify.models.base import Model, Signature, attempt
from certify.models.boosters import Categories, stated_notes, unseen_notice
from certify.models.memory_order import by_columns
from certify.models.names import as_stated, class_name, class_names, input_names
from certify.models.offsets import Boosting, no_offset_notes
from certify.models.xgboost_models import missing_values
from certify.notices import Notice
from certify.text import quoted

Input = str | int
Origins = Sequence[Input | None]
"""For each column at some step, the model's input that it still is, if it is one."""

_WRAPPED = ("best_estimator_", "regressor_", "estimator_", "_preprocessor")


def branches(step: ColumnTransformer) -> Iterator[tuple[str, Any, list[int]]]:
    """Yield each transformer that is not dropped, with the positions of its columns."""
    positions = pd.Series(np.arange(step.n_features_in_), getattr(step, "feature_names_in_", None))
    for name, transformer, chosen in step.transformers_:
        if isinstance(transformer, str) and transformer == "drop":
            continue
        if isinstance(chosen, slice):
            by_name = isinstance(chosen.start, str) or isinstance(chosen.stop, str)
        else:
            chosen = np.atleast_1d(np.asarray(chosen)).tolist()
            by_name = any(isinstance(item, str) for item in chosen)
        yield name, transformer, list(positions.loc[chosen] if by_name else positions.iloc[chosen])


def steps_of(estimator: Any) -> list[Any]:
    """Return the steps that a row goes through, with searches and nested pipelines opened."""
    if type(estimator).__module__ == "sklearn.model_selection._search":
        return steps_of(estimator.best_estimator_)
    if type(estimator) is Pipeline:
        return [*(step for _, step in estimator.steps[:-1]), *steps_of(estimator.steps[-1][1])]
    return [estimator]


class Trace:
    """Follows the inputs for as long as they stay unchanged, and notes their known values."""

    def __init__(self, estimator: Any, inputs: Origins) -> None:
        self.categories: dict[Input, list[object]] = {}
        self.followed: set[tuple[int, int]] = set()
        """The encoders, by `id`, and their columns that an input was followed to."""
        self.last: list[tuple[Any, Origins]] = []
        """The steps past which the inputs are lost, with the origins of what they get."""
        self._missing: dict[Input, object] = {}
        self._follow(estimator, inputs)
        for name, marker in self._missing.items():
            if marker is None or (isinstance(marker, str) and name in self.categories):
                self.categories.setdefault(name, []).append(marker)

    def _follow(self, step: Any, origins: Origins) -> Origins:
        """The origins of the step's output; none where they are lost."""
        if not origins or getattr(step, "n_features_in_", len(origins)) != len(origins):
            return []
        if (
            step is None
            or isinstance(step, str)
            or (isinstance(step, FunctionTransformer) and not step.func)
        ):
            return origins
        if isinstance(step, SimpleImputer):
            self._missing |= {name: step.missing_values for name in origins if name is not None}
            return (
                [*origins, *[None] * len(step.indicator_.features_)] if step.indicator_ else origins
            )
        if isinstance(step, Pipeline):
            for _, part in step.steps:
                origins = self._follow(part, origins)
            return origins
        if isinstance(step, ColumnTransformer):
            return self._follow_branches(step, origins)
        for position, values in enumerate(getattr(step, "categories_", ())):
            if (name := origins[position]) is not None and np.asarray(values).dtype.kind != "M":
                self.categories[name] = list(values)
                self.followed.add((id(step), position))
        self.last.append((step, origins))
        for member in _members(step):
            self._follow(member, origins)
        return []

    def _follow_branches(self, step: ColumnTransformer, origins: Origins) -> Origins:
        output: list[Input | None] = [None] * max(
            part.stop for part in step.output_indices_.values()
        )
        for name, transformer, positions in branches(step):
            place = step.output_indices_[name]
            passed = self._follow(transformer, [origins[position] for position in positions])
            if len(passed) == place.stop - place.start:
                output[place] = passed
        return output


def _members(step: Any) -> list[Any]:
    """The fitted estimators that get this one's input as it is."""
    if isinstance(step, FeatureUnion):
        return [part for _, part in step.transformer_list]
    if hasattr(step, "named_estimators_"):
        return list(step.estimators_)
    if hasattr(step, "calibrated_classifiers_"):
        return [item.estimator for item in step.calibrated_classifiers_]
    return [getattr(step, name) for name in _WRAPPED if getattr(step, name, None) is not None]


def ignored_inputs(step: Any, inputs: Sequence[Input]) -> frozenset[Input]:
    """Exact types only: a subclass could do anything with the columns that it seems to drop."""
    if type(step) is Pipeline:
        return ignored_inputs(step.steps[0][1], inputs)
    if type(step) is ColumnTransformer:
        return frozenset(inputs) - {inputs[at] for _, _, chosen in branches(step) for at in chosen}
    if type(step).__module__ == "sklearn.model_selection._search":
        return ignored_inputs(step.best_estimator_, inputs)
    return frozenset()


def _encoders(item: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(item, list | tuple):
        for part in item:
            yield from _encoders(part, seen)
    elif id(item) not in seen and (isinstance(item, BaseEstimator) or hasattr(item, "calibrators")):
        seen.add(id(item))
        if hasattr(item, "categories_") and hasattr(item, "transform"):
            yield item
        yield from _encoders(list(vars(item).values()), seen)


def has_unfollowed_encoders(estimator: Any, trace: Trace) -> bool:
    """Return whether an encoder gets a column that no input could be followed to."""
    return any(
        (id(encoder), position) not in trace.followed
        for encoder in _encoders(estimator, set())
        for position in range(len(encoder.categories_))
    )


def has_fixed_parts(unfitted: Any) -> bool:
    """Return whether fitting this fresh clone would leave some part of it as it was trained before.

    Such a part can be frozen, marked as prefit, or held by a function that a step calls.
    """
    pending, seen = [unfitted], {}
    while pending:
        item = pending.pop()
        if id(item) in seen or isinstance(item, type | ModuleType):
            continue
        seen[id(item)] = item
        if _is_fixed(item):
            return True
        if isinstance(item, list | tuple | dict):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, MethodType):
            pending.append(item.__self__)
        elif isinstance(item, partial):
            pending += [item.func, item.args, item.keywords]
        elif isinstance(item, FunctionType):
            used = inspect.getclosurevars(item)
            held = [*used.nonlocals.values(), *used.globals.values(), *(item.__defaults__ or ())]
            pending += [part for part in held if hasattr(type(part), "fit")]
        else:
            pending.append(getattr(item, "__dict__", None))
    return False


def _is_fixed(item: Any) -> bool:
    if type(item).__name__ == "Booster":
        return True
    if not hasattr(type(item), "fit"):
        return False
    state = getattr(item, "__dict__", {})
    learned = state.keys() - inspect.signature(type(item).__init__).parameters.keys()
    return (
        isinstance(item, FrozenEstimator)
        or state.get("prefit") is True
        or (isinstance(state.get("cv"), str) and state["cv"] == "prefit")
        or any(name.endswith("_") and not name.startswith("_") for name in learned)
    )


@contextmanager
def watching_encoders(estimator: Any, see: Callable[[Any, pd.DataFrame], None]) -> Iterator[bool]:
    """Show `see` what each encoder receives while the block runs, however it got there.

    Yields whether there are any.
    """

    def watched(encoder: Any, transform: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(values: Any, *arguments: Any, **options: Any) -> Any:
            see(encoder, pd.DataFrame(values))
            return transform(values, *arguments, **options)

        return wrapper

    encoders = list(_encoders(estimator, set()))
    try:
        for encoder in encoders:
            vars(encoder)["transform"] = watched(encoder, encoder.transform)
        yield bool(encoders)
    finally:
        for encoder in encoders:
            vars(encoder).pop("transform", None)


def library_of(step: Any) -> str | None:
    """Return `xgboost` or `lightgbm` for their wrappers, told without importing either."""
    modules = {kind.__module__ for kind in type(step).__mro__}
    return next((name for name in ("xgboost", "lightgbm") if f"{name}.sklearn" in modules), None)


def category_columns(step: Any, origins: Sequence[str | int | None], target: Target) -> Categories:
    """Return the inputs that a wrapper was given as pandas categories, if they are known."""
    if not library_of(step) or not any(isinstance(name, str) for name in origins):
        return {}
    names = [name if isinstance(name, str) else f"column {at}" for at, name in enumerate(origins)]
    if library_of(step) == "xgboost":
        booster = step.get_booster()
        return xgboost_models.categories_of(booster, names, target) if booster.feature_names else {}
    if not step.booster_.pandas_categorical:
        return {}
    return lightgbm_models.categories_of(step.booster_, names, target)


def as_category(column: "pd.Series[Any]", known: Sequence[object]) -> "pd.Series[Any]":
    """Return the values as categories. Unseen ones stay, for the model's library to treat."""
    values = column.astype(object)
    categories = pd.Index(list(dict.fromkeys([*known, *values.dropna().unique()])))
    codes = categories.astype(object).get_indexer(pd.Index(values, dtype=object))
    return pd.Series(pd.Categorical.from_codes(codes, categories), index=column.index)


class SklearnModel(Model):
    def __init__(self, estimator: Any, name: str, target: Target | None = None) -> None:
        self.estimator = estimator
        self._target = target = target or Target(name=name, data=name, model=name)
        _require_usable(estimator, name)
        own = getattr(estimator, "feature_names_in_", None)
        fitted = None if own is None else list(map(str, own))
        names = input_names(fitted, target) if _renames(estimator) else fitted
        self._names = pd.Index(fitted or [])
        self._inputs = None if names is None else pd.Index(names)
        width = getattr(estimator, "n_features_in_", None)
        inputs: list[Input] = list(range(width or 0) if names is None else names)
        classes = getattr(estimator, "classes_", ())
        self._classes = pd.Index(classes) if len(classes) else None
        trace = Trace(estimator, inputs)
        self._followed = trace.followed
        self._as_categories = _booster_categories(trace, target)
        alone = (
            estimator[0] if isinstance(estimator, Pipeline) and len(estimator) == 1 else estimator
        )
        # Behind other steps, XGBoost gets a sparse matrix just as it did in training.
        bare = library_of(alone) == "xgboost"
        self._missing = missing_values(alone.get_booster(), target) if bare else []
        self.kind = "xgboost wrapper" if bare else "category columns" if self._as_categories else ""
        self.boosting: Boosting | None = None
        """Set for an estimator that ends in a booster."""
        self.signature = Signature(
            task="regression" if self._classes is None else "classification",
            classes=class_names(list(map(class_name, classes)), target),
            inputs=names,
            width=width,
            categories={**trace.categories, **self._as_categories},
            ignored=ignored_inputs(estimator, inputs),
            has_probabilities=hasattr(estimator, "predict_proba"),
            can_retrain=hasattr(estimator, "fit") and hasattr(estimator, "get_params"),
            inspects_values=has_unfollowed_encoders(estimator, trace),
        )

    def arguments(self, frame: pd.DataFrame) -> Any:
        """Return the rows in the form that the estimator was fitted on."""
        if self._missing:
            frame = frame.mask(frame.isin(self._missing))
        if self._inputs is None:
            if len(self._target.media_columns) == 1 and self.signature.width is None:
                return frame.iloc[:, 0]  # A vectorizer would take a table's header for its text.
            by_name = self.signature.width is None
            return as_stated(frame, self._target) if by_name else frame.to_numpy()
        frame = frame.set_axis(self._inputs, axis=1)
        for name, known in self._as_categories.items():
            frame[name] = as_category(frame[name], known)
        return frame.set_axis(self._names, axis=1)

    def before_last_step(self, frame: pd.DataFrame) -> Any:
        """Return the rows as the last step of a pipeline gets them."""
        rows = self.arguments(frame)
        for step in steps_of(self.estimator)[:-1]:
            rows = rows if isinstance(step, str | None) else step.transform(rows)
        return rows

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        """Return notices of unknown values, which an encoder could hide by ignoring them."""
        received: list[tuple[Any, pd.DataFrame]] = []
        with watching_encoders(self.estimator, lambda *seen: received.append(seen)) as any_:
            if any_:
                attempt(self.predict, frame)
        notes = stated_notes(self._target, self._missing) if self.kind else []
        notes += no_offset_notes(self.boosting, self._target)
        for encoder, values in received:
            for position, known in enumerate(encoder.categories_[: values.shape[1]]):
                column, known = values.iloc[:, position].dropna(), pd.Series(known).dropna()
                if (id(encoder), position) in self._followed or column.empty or known.empty:
                    continue
                name = quoted(column.name) if isinstance(column.name, str) else "a column"
                wants_text = isinstance(known.iloc[0], str)
                if all(isinstance(value, str) != wants_text for value in column.unique()):
                    fix = (
                        "List it under read: {text: [COLUMN]} in the target, or supply"
                        if wants_text
                        else "Supply"
                    )
                    raise SettingError(
                        f"The model was trained on {name} as "
                        f"{'text' if wants_text else 'numbers or dates'}, "
                        f"but the data has it otherwise. {fix} Parquet with the types used in "
                        "training.",
                        "data",
                    )
                if share := float((~column.isin(known)).mean()):
                    notes.append(unseen_notice(column.name, share))
        return list(dict.fromkeys(notes))

    def predict(self, frame: pd.DataFrame) -> Floats:
        predictions = np.asarray(self._answer("predict", frame))
        if predictions.ndim == 2 and predictions.shape[1] == 1:
            predictions = predictions[:, 0]
        if self._classes is None:
            return predictions.astype(float)
        indices = self._classes.get_indexer(pd.Index(predictions))
        return np.where(indices < 0, np.nan, indices)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(self._answer("predict_proba", frame), dtype=float)

    def _answer(self, method: str, frame: pd.DataFrame) -> Any:
        return by_columns(self.estimator, method, len(frame))(self.arguments(frame))

    def retrained(self, frame: pd.DataFrame, labels: Floats, seed: int) -> Model:
        fresh = clone(self.estimator)
        if fresh is self.estimator or has_fixed_parts(fresh):
            raise DoesNotFit(Notice("part-is-not-retrained"))
        seeds = [name for name in fresh.get_params() if name.split("__")[-1] == "random_state"]
        fresh.set_params(**dict.fromkeys(seeds, seed % 2**32))
        if (kinds := getattr(self.estimator, "is_categorical_", None)) is not None:
            fresh.set_params(categorical_features=kinds)  # Our rows lack the category dtype.
        truths = labels if self._classes is None else self._classes[labels.astype(int)].to_numpy()
        fresh.fit(self.arguments(frame), truths)
        model = SklearnModel(fresh, "the retrained model", self._target)
        if model.signature.classes != self.signature.classes:
            raise ValueError("the training data lacks one of the model's classes")
        return model


def _renames(estimator: Any) -> bool:
    """LightGBM writes spaces in names as underscores, and makes names up where it had none."""
    first = estimator.steps[0][1] if isinstance(estimator, Pipeline) else estimator
    return library_of(first) == "lightgbm"


def _booster_categories(trace: Trace, target: Target) -> dict[Input, Sequence[object]]:
    return {
        name: values
        for step, origins in trace.last
        for at, values in category_columns(step, origins, target).items()
        if (name := origins[at]) is not None
    }


def _require_usable(estimator: Any, name: str) -> None:
    if isinstance(estimator, type) or not callable(getattr(estimator, "predict", None)):
        raise InputError(
            f"{name}: this is a {type(estimator).__name__}, which cannot predict. "
            "Supply the fitted pipeline itself."
        )
    if type(estimator).__module__.startswith("sklearn.") or library_of(estimator):
        try:
            check_is_fitted(estimator)
        except NotFittedError as error:
            raise InputError(f"{name}: the model is not fitted. Call fit first.") from error
        if not is_classifier(estimator) and not is_regressor(estimator):
            raise InputError(f"{name}: only classifiers and regressors can be assessed.")
    if any(np.ndim(item) for item in getattr(estimator, "classes_", ())):
        raise InputError(f"{name}: the model predicts several outputs. Assess one model for each.")
