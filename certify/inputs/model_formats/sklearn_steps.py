"""What can be read from a fitted pipeline's steps: where inputs go, and what its encoders know."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

Input = str | int
Origins = Sequence[Input | None]
"""For each column at some step, the model's input that it still is, if it is one."""

_WRAPPED = ("best_estimator_", "regressor_", "estimator_", "_preprocessor")


def branches(step: ColumnTransformer) -> Iterator[tuple[str, Any, list[int]]]:
    """Each transformer that is not dropped, with the positions of the columns that it selects."""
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
    """Whether an encoder gets a column that no input could be followed to."""
    return any(
        (id(encoder), position) not in trace.followed
        for encoder in _encoders(estimator, set())
        for position in range(len(encoder.categories_))
    )


def has_fixed_parts(unfitted: Any) -> bool:
    """Whether fitting this fresh clone would leave some part of it as it was trained before.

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
