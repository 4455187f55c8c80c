"""Which input each encoded column comes from, where every one comes from a single input.

Exact types only: a subclass could mix its columns in any way.
"""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from certify.inputs.model_formats.sklearn_steps import branches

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
