"""scikit-learn estimators and pipelines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from certify.errors import DoesNotFit, InputError, SettingError
from certify.formats.target import Target
from certify.inputs.model_formats.booster_steps import as_category, category_columns, library_of
from certify.inputs.model_formats.boosters import stated_notes
from certify.inputs.model_formats.sklearn_steps import (
    Input,
    Trace,
    has_fixed_parts,
    has_unfollowed_encoders,
    ignored_inputs,
    watching_encoders,
)
from certify.inputs.model_formats.xgboost_models import missing_values
from certify.inputs.model_names import as_stated, class_name, class_names, input_names
from certify.inputs.models import MAX_GARBLED_SHARE, Model, Signature, attempt
from certify.notices import Notice
from certify.stats.arrays import Floats
from certify.text import quoted


class SklearnModel(Model):
    def __init__(self, estimator: Any, name: str, target: Target | None = None) -> None:
        self.estimator = estimator
        self._target = target = target or Target(name=name, data=name, model=name)
        _require_usable(estimator, name)
        own = getattr(estimator, "feature_names_in_", None)
        self._names = None if own is None else list(map(str, own))
        names = input_names(self._names, target) if _renames(estimator) else self._names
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
        """The rows in the form that the estimator was fitted on."""
        if self._missing:
            frame = frame.mask(frame.isin(self._missing))
        if self.signature.inputs is None:
            if len(self._target.media_columns) == 1 and self.signature.width is None:
                return frame.iloc[:, 0]  # A vectorizer would take a table's header for its text.
            by_name = self.signature.width is None
            return as_stated(frame, self._target) if by_name else frame.to_numpy()
        frame = frame.set_axis(list(self.signature.inputs), axis=1)
        for name, known in self._as_categories.items():
            frame[name] = as_category(frame[name], known)
        return frame.set_axis(self._names or [], axis=1)

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        """An encoder that ignores unknown values would hide a column that we read wrongly."""
        received: list[tuple[Any, pd.DataFrame]] = []
        with watching_encoders(self.estimator, lambda *seen: received.append(seen)) as any_:
            if any_:
                attempt(self.predict, frame)
        notes = stated_notes(self._target, self._missing) if self.kind else []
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
                    notes.append(_unseen(column.name, share))
        return list(dict.fromkeys(notes))

    def predict(self, frame: pd.DataFrame) -> Floats:
        answers = np.asarray(self.estimator.predict(self.arguments(frame)))
        if answers.ndim == 2 and answers.shape[1] == 1:
            answers = answers[:, 0]
        if self._classes is None:
            return answers.astype(float)
        indices = self._classes.get_indexer(pd.Index(answers))
        return np.where(indices < 0, np.nan, indices)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(self.estimator.predict_proba(self.arguments(frame)), dtype=float)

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


def _unseen(column: object, share: float) -> Notice:
    """Behind a step that gives an array, a column has only its position for a name."""
    if share > MAX_GARBLED_SHARE:
        return Notice("many-unseen-in-encoder", column=str(column), share=round(share, 4))
    return Notice("few-unseen-in-encoder", column=str(column))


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
