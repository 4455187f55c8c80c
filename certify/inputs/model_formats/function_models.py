"""A Python function that takes a data frame and gives one answer for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import SettingError
from certify.formats.target import Target
from certify.inputs.model_formats.chances import improper, likeliest, per_class
from certify.inputs.model_names import as_stated, class_name
from certify.inputs.models import Model, Signature, attempt
from certify.inputs.spelling import Matcher
from certify.notices import Notice
from certify.stats.arrays import Floats
from certify.text import listed, quoted


class FunctionModel(Model):
    def __init__(self, function: Callable[[pd.DataFrame], Any], target: Target) -> None:
        if not target.classes and (target.task != "regression" or target.returns != "answers"):
            raise SettingError(
                'A function does not tell what it can answer. Add "classes: [a, b]" with all its '
                'outcomes, or "task: regression" if it gives amounts.',
                "model",
            )
        if target.returns == "logits":
            raise SettingError("A function must give answers or probabilities.", "returns")
        self._function, self._target = function, target
        self._matcher = Matcher(target.classes)
        # One probability could be that of the second class, or that of the favorable one.
        self._second_is_favorable = len(target.classes) == 2 and (
            [self._matcher.find(name) for name in target.favorable] in ([], [1])
        )
        self.signature = Signature(
            task="classification" if target.classes else "regression",
            classes=target.classes,
            has_probabilities=target.returns == "probabilities",
            answers_by_name=target.returns == "answers",
        )

    def _call(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The result as a table, with its rows in the order that they were given in."""
        result = self._function(as_stated(frame, self._target).reset_index(drop=True))
        if not isinstance(result, pd.Series | pd.DataFrame):
            result = result.detach().cpu().numpy() if hasattr(result, "detach") else result
            result = result if isinstance(result, np.ndarray) else np.array(result, dtype=object)
        table = pd.DataFrame(np.atleast_1d(result) if isinstance(result, np.ndarray) else result)
        if len(table) != len(frame):
            raise TypeError(f"{len(frame)} rows gave {len(table)} answers")
        in_order = table.index.sort_values().equals(pd.RangeIndex(len(frame)))
        return table.sort_index() if in_order else table

    def predict(self, frame: pd.DataFrame) -> Floats:
        if self.signature.has_probabilities:
            return likeliest(self.probabilities(frame))
        table = self._call(frame)
        if table.shape[1] != 1:
            raise SettingError(
                f"The function gives {table.shape[1]} values for each row. If they are the "
                'classes\' probabilities, add "returns: probabilities".',
                "model",
            )
        if not self.signature.classes:
            return _numbers(table)[:, 0]
        indices, values = pd.factorize(table.iloc[:, 0])
        return np.array([*map(self._index, values), np.nan], dtype=float)[indices]

    def _index(self, answer: object) -> int:
        index = self._matcher.find(class_name(answer))
        if index is None:
            raise SettingError(
                f"The function answers {quoted(answer)}, but classes lists "
                f"{listed(self.signature.classes)}. List every outcome as the function writes it, "
                'or add "returns: probabilities" if that is a probability.',
                "classes",
            )
        return index

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        table, count = self._call(frame), len(self.signature.classes)
        chances = _numbers(table)
        named = [self._matcher.find(class_name(name)) for name in table.columns]
        if not isinstance(table.columns, pd.RangeIndex) and set(named) == set(range(count)):
            chances = chances[:, [named.index(at) for at in range(count)]]
        elif chances.shape[1] == 1 and self._second_is_favorable and not _named(table, named, 0):
            chances = per_class(chances)
        if chances.shape[1] != count:
            raise SettingError(
                f"The function must give one probability for each of the {count} classes. A "
                "single one will do only for the second of two, if that is the favorable one.",
                "returns",
            )
        if improper(chances).any():
            raise SettingError(
                "The function's probabilities must be from 0 to 1, and add up to 1 in each row.",
                "returns",
            )
        return np.asarray(chances)

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        if isinstance(failure := attempt(self.predict, frame), SettingError):
            raise failure
        return []


def _numbers(table: pd.DataFrame) -> Floats:
    """A `ValueError` of ours would pass for the function's own clean refusal."""
    try:
        return np.asarray(table.to_numpy(dtype=float, na_value=np.nan))
    except ValueError as error:
        raise TypeError(f"its answers are not numbers ({error})") from error


def _named(table: pd.DataFrame, classes: list[int | None], index: int) -> bool:
    return not isinstance(table.columns, pd.RangeIndex) and classes == [index]
