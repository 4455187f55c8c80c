"""A Python function as a model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.errors import SettingError
from certify.formats.target import Target
from certify.models.base import (
    Model,
    Predictions,
    Signature,
    attempt,
    improper,
    likeliest,
    per_class,
)
from certify.models.names import as_stated, class_name
from certify.notices import Notice
from certify.tables.spelling import Matcher
from certify.text import listed, quoted


class FunctionModel(Model):
    def __init__(self, function: Callable[[pd.DataFrame], Any], target: Target) -> None:
        task = "classification" if target.classes else target.task or "classification"
        if not target.classes and (task == "classification" or target.returns != "answers"):
            raise SettingError(
                'A function does not tell what it can answer. Add "classes: [a, b]" with all its '
                'outcomes, or "task: regression" if it gives amounts.',
                "model",
            )
        if target.returns == "logits":
            raise SettingError("A function must give answers or probabilities.", "returns")
        self._function, self._target = function, target
        self._matcher = Matcher(target.classes)
        # One probability could be that of the second class, or of the one that the target names.
        self._second_is_named = len(target.classes) == 2 and (
            [self._matcher.find(name) for name in target.thresholded] in ([], [1])
        )
        self.signature = Signature(
            task=task,
            classes=target.classes,
            has_probabilities=target.returns == "probabilities",
            predicts_by_name=target.returns == "answers",
        )

    def _call(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The result as a table, with its rows in the order that they were given in."""
        result = self._function(as_stated(frame, self._target).reset_index(drop=True))
        if not isinstance(result, pd.Series | pd.DataFrame):
            if hasattr(result, "detach"):  # A tensor. numpy has no bfloat16.
                result = result.detach().cpu()
                result = (
                    result.float() if str(result.dtype) == "torch.bfloat16" else result
                ).numpy()
            result = result if isinstance(result, np.ndarray) else np.array(result, dtype=object)
        table = pd.DataFrame(np.atleast_1d(result) if isinstance(result, np.ndarray) else result)
        if len(table) != len(frame):
            raise TypeError(f"{len(frame)} rows gave {len(table)} answers")
        in_order = table.index.sort_values().equals(pd.RangeIndex(len(frame)))
        return table.sort_index() if in_order else table

    def predict(self, frame: pd.DataFrame) -> Predictions:
        if self.signature.has_probabilities:
            return likeliest(self.probabilities(frame))
        table = self._call(frame)
        if table.shape[1] != 1:
            raise SettingError(
                f"The function gives {table.shape[1]} values for each row. If they are the "
                'classes\' probabilities, add "returns: probabilities".',
                "model",
            )
        if not self.signature.gives_floats:
            return table.iloc[:, 0].to_numpy(dtype=object)
        if not self.signature.classes:
            return _numbers(table)[:, 0]
        indices, values = pd.factorize(table.iloc[:, 0])
        return np.array([*map(self._index, values), np.nan], dtype=float)[indices]

    def _index(self, prediction: object) -> int:
        index = self._matcher.find(class_name(prediction))
        if index is None:
            raise SettingError(
                f"The function answers {quoted(prediction)}, but classes lists "
                f"{listed(self.signature.classes)}. List every outcome as the function writes it, "
                'or add "returns: probabilities" if that is a probability.',
                "classes",
            )
        return index

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        table, count = self._call(frame), len(self.signature.classes)
        probabilities = _numbers(table)
        named = [self._matcher.find(class_name(name)) for name in table.columns]
        if not isinstance(table.columns, pd.RangeIndex) and set(named) == set(range(count)):
            probabilities = probabilities[:, [named.index(at) for at in range(count)]]
        elif probabilities.shape[1] == 1 and self._second_is_named and not _named(table, named, 0):
            probabilities = per_class(probabilities)
        if probabilities.shape[1] != count:
            raise SettingError(
                f"The function must give one probability for each of the {count} classes. A "
                "single one will do only for the second of two, if that is the favorable one, or "
                "else the positive one.",
                "returns",
            )
        if improper(probabilities).any():
            raise SettingError(
                "The function's probabilities must be from 0 to 1, and add up to 1 in each row.",
                "returns",
            )
        return np.asarray(probabilities)

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        if isinstance(failure := attempt(self.predict, frame), SettingError):
            raise failure
        return []


def _numbers(table: pd.DataFrame) -> Floats:
    """A `ValueError` of ours would pass for the function's own clean refusal."""
    try:
        return np.asarray(table.to_numpy(dtype=float, na_value=np.nan))
    except ValueError as error:
        raise TypeError(f"its predictions are not numbers ({error})") from error


def _named(table: pd.DataFrame, classes: list[int | None], index: int) -> bool:
    return not isinstance(table.columns, pd.RangeIndex) and classes == [index]
