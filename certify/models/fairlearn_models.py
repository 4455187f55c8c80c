"""Fairlearn's mitigated models: ExponentiatedGradient, GridSearch and ThresholdOptimizer.

All but GridSearch predict at random. Their own `predict` draws from a stream, so a row's prediction
would depend on its place in the batch. Here each row brings its own draw, in the column `DRAW`.
The chance of a decision is no probability of the outcome, so it is not offered as one.
"""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from certify.bounds.arrays import Floats
from certify.errors import InputError, SettingError
from certify.formats.target import Target
from certify.models.base import Model
from certify.models.further_inputs import FurtherInputs
from certify.models.names import DRAW, class_name, class_names, with_names
from certify.models.sklearn_models import SklearnModel, steps_of
from certify.notices import Notice
from certify.tables.spelling import Matcher
from certify.text import listed, plural

_FITTED = {
    "ExponentiatedGradient": "weights_",
    "GridSearch": "best_idx_",
    "ThresholdOptimizer": "interpolated_thresholder_",
    "InterpolatedThresholder": "estimator_",
}
"""For each mitigator, an attribute that fitting gives it."""


def adapt(item: Any, name: str, target: Target) -> Model | None:
    """Return the model if it is a mitigator or a pipeline that ends in one, and else None."""
    *steps, last = steps_of(item) if type(item) is Pipeline else [item]
    kind = type(last).__name__
    if not type(last).__module__.startswith("fairlearn.") or kind not in _FITTED:
        return None
    if not hasattr(last, _FITTED[kind]):
        raise InputError(f"{name}: the model is not fitted. Call fit first.")
    if kind == "GridSearch":
        best = _behind(steps, last.predictors_[last.best_idx_])
        return GridSearchModel(last, best, name, target)
    if kind == "ExponentiatedGradient":
        return MixtureModel(last, steps, name, target)
    return ThresholdModel(getattr(last, "interpolated_thresholder_", last), steps, name, target)


def _behind(steps: Sequence[Any], estimator: Any) -> Any:
    named = [(str(at), step) for at, step in enumerate([*steps, estimator])]
    return Pipeline(named) if steps else estimator


class GridSearchModel(SklearnModel):
    """The estimator that the search chose."""

    def __init__(self, search: Any, best: Any, name: str, target: Target) -> None:
        is_constant = isinstance(search.predictors_[search.best_idx_], DummyClassifier)
        super().__init__(
            best, name, target.model_copy(update={"classes": []}) if is_constant else target
        )
        self.search = search
        """It holds the training rows, which the check for stored rows must find."""
        self.signature = self.signature._replace(can_retrain=False)
        if is_constant:
            self._classes = pd.Index([0, 1])
            classes = class_names(["0", "1"], target)
            self.signature = self.signature._replace(classes=classes, has_probabilities=False)


class _Randomized(FurtherInputs):
    def __init__(
        self,
        estimator: Any,
        steps: Sequence[Any],
        further: Sequence[str],
        name: str,
        target: Target,
    ) -> None:
        """`estimator` is one that the mitigator calls, and shows what the inputs are."""
        unnamed = target.model_copy(update={"classes": []})
        self._plain = SklearnModel(_behind(steps, estimator), name, unnamed)
        self._steps = [step for step in steps if not isinstance(step, str | None)]
        super().__init__(self._plain, further, target)
        self.signature = self.signature._replace(has_probabilities=False, seed=0)

    def _classify(self, target: Target) -> None:
        classes = class_names(["0", "1"], target)
        self.signature = self.signature._replace(task="classification", classes=classes)

    def _arguments(self, frame: pd.DataFrame) -> Any:
        rows = self._plain.arguments(self.split(frame)[0])
        for step in self._steps:
            rows = step.transform(rows)
        return rows

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        return [*super().inspect(frame), Notice("predicts-at-random")]


class MixtureModel(_Randomized):
    """ExponentiatedGradient, which picks one of its estimators for each row."""

    def __init__(self, mitigator: Any, steps: Sequence[Any], name: str, target: Target) -> None:
        from fairlearn.reductions import ClassificationMoment

        self._mitigator = mitigator
        estimators = list(mitigator.predictors_)
        real = [item for item in estimators if not isinstance(item, DummyClassifier)]
        super().__init__((real or estimators)[0], steps, [], name, target)
        if isinstance(mitigator.constraints, ClassificationMoment):
            self._classify(target)
        else:
            self.signature = self.signature._replace(
                task="regression", classes=class_names((), target)
            )
        # An input that one of them drops, another may have chosen.
        ignored = self.signature.ignored
        for other in real[1:] if ignored else ():
            own = SklearnModel(
                _behind(steps, other), name, target.model_copy(update={"classes": []})
            ).signature
            ignored &= with_names(own, self.signature.inputs or ()).ignored
        self.signature = self.signature._replace(ignored=ignored)

    def predict(self, frame: pd.DataFrame) -> Floats:
        outputs = np.asarray(self._mitigator._pmf_predict(self._arguments(frame)), dtype=float)
        draws = frame[DRAW].to_numpy()
        if self.signature.classes:
            return np.asarray(outputs[:, 1] >= draws, dtype=float)
        shares = np.cumsum(self._mitigator.weights_.to_numpy())
        chosen = np.searchsorted(shares / shares[-1], draws, side="right")
        return np.asarray(outputs[np.arange(len(frame)), chosen])


class ThresholdModel(_Randomized):
    """ThresholdOptimizer, which has thresholds for each group, and so takes that as an input."""

    def __init__(self, thresholder: Any, steps: Sequence[Any], name: str, target: Target) -> None:
        self._thresholder = thresholder
        self._groups = list(thresholder.interpolation_dict)
        columns = target.sensitive_features or _protected_columns(self._groups, target)
        parts = [_parts(group) if columns[1:] else [group] for group in self._groups]
        if any(len(own) != len(columns) for own in parts):
            raise SettingError(
                f"The model's groups are {listed(self._groups)}, which do not come from "
                f"{plural(len(columns), 'column')}. List those that it was fitted with.",
                "sensitive_features",
            )
        super().__init__(thresholder.estimator_, steps, columns, name, target)
        self._classify(target)
        values = [list(dict.fromkeys(column)) for column in zip(*parts, strict=True)]
        if not target.sensitive_features and any(
            set(a) & set(b) for a, b in combinations(values, 2)
        ):
            raise SettingError(
                f"The model's groups are {listed(self._groups)}, which do not show the order of "
                f"{listed(columns)}. List them under sensitive_features, in the order of training.",
                "model",
            )
        self._matchers = [Matcher(map(class_name, own)) for own in values]
        self._by_codes = {tuple(map(list.index, values, own)): at for at, own in enumerate(parts)}
        are_words = [all(map(_is_word, own)) for own in values]
        self._notice = "sensitive-features" if all(are_words) else "sensitive-codes"
        # A column of numbers that the estimator reads too must stay one.
        known: dict[str | int, Sequence[object]] = {
            column: own
            for column, own, is_word, at in zip(
                self.further, values, are_words, self._places, strict=True
            )
            if is_word or at >= self._width
        }
        self.signature = self.signature._replace(categories={**known, **self.signature.categories})

    def _group_indices(self, frame: pd.DataFrame) -> list[int]:
        codes = []
        for matcher, column in zip(self._matchers, self.split(frame)[1], strict=True):
            indices, values = pd.factorize(column)
            found = [matcher.find(class_name(value)) for value in values]
            codes.append(np.array([*found, None], dtype=object)[indices])
        return [self._by_codes.get(own, -1) for own in zip(*codes, strict=True)]

    def predict(self, frame: pd.DataFrame) -> Floats:
        """A row of an unknown group has no prediction. Fairlearn would silently give it 0."""
        indices = np.array(self._group_indices(frame))
        if len(frame) == 1 and indices[0] < 0:
            raise ValueError(
                f"its groups are {listed(self._groups)}, and by {listed(self.further)} the row is "
                "in none; name their columns under sensitive_features, in the order of training"
            )
        chances = self._thresholder._pmf_predict(
            self._arguments(frame), sensitive_features=np.array(self._groups, dtype=object)[indices]
        )[:, 1]
        return np.where(indices < 0, np.nan, chances >= frame[DRAW].to_numpy())

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        return [*super().inspect(frame), Notice(self._notice, columns=self.further)]


def _is_word(value: object) -> bool:
    return isinstance(value, str) and not re.fullmatch(r"-?[0-9.]+|True|False", value)


def _parts(group: object) -> list[Any]:
    """Fairlearn joins several columns with commas, and escapes those in a value."""
    parts = re.findall(r"((?:\\.|[^\\,])*),", f"{group},", re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]


def _protected_columns(groups: Sequence[object], target: Target) -> list[str]:
    """Return the protected columns if they are as many as the model takes."""
    columns = [item.columns[0] for item in target.protected if not item.one_hot]
    unbanded = [item.columns[0] for item in target.protected if not (item.one_hot or item.cuts)]
    counts = {len(_parts(group)) for group in groups}
    count = counts.pop() if len(counts) == 1 else 1
    for chosen in (columns, unbanded):
        if len(chosen) == count:
            return chosen
    raise SettingError(
        f"The model has thresholds for the groups {listed(groups)}. Name the column that holds "
        'them, as "sensitive_features: COLUMN", or list several in the order of training.',
        "model",
    )
