"""Whether a person can foresee what the model will do."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.declared import one_column
from certify.inputs.layout import Layout
from certify.scores.answers import require_favorable
from certify.scores.batch import Batch
from certify.scores.encoding import Encoder
from certify.scores.outcomes import differ, moved, review_tolerance
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.scores.search import one_of
from certify.scores.study import Study
from certify.stats.arrays import Floats
from certify.text import listed, quoted

_FIXED_STEPS = 9
_RANDOM_STEPS = 4
_SURROGATE_ROWS = 4000


def _review_directions(layout: Layout, *, directions: Mapping[str, str]) -> Iterator[str]:
    assert layout.features is not None
    if layout.outcomes.task == "classification":
        require_favorable(layout)
    unused = []
    for name in directions:
        column = layout.columns[one_column(layout.target, name, layout.columns)]
        if column.kind != "number" or column.codes or not column.low < column.high:
            raise DoesNotFit(
                f"A direction needs a column of numbers that vary, and {quoted(name)} is none."
            )
        unused += [name] if column.name not in layout.features.used else []
    if unused:
        yield (
            f"The model does not use {listed(unused, word='or')}, so that direction holds by "
            "construction."
        )


def _reverses(batch: Batch, column: str, sign: int) -> Floats:
    """Whether the answer ever gets worse along a sweep of the column in the given direction."""
    space, inputs = batch.space, batch.inputs
    if column not in space.used:
        return np.zeros(batch.size)
    held = pd.to_numeric(space.pool[column], errors="coerce").to_numpy(float, na_value=np.nan)
    values, first = np.unique(held, return_index=True)
    ladder = first[np.isfinite(values)]
    fixed = np.unique(np.linspace(0, len(ladder) - 1, _FIXED_STEPS).astype(int))
    steps = [np.full(batch.size, donor) for donor in ladder[fixed]]
    for turn in range(_RANDOM_STEPS if len(ladder) > _FIXED_STEPS else 0):
        among = np.flatnonzero(np.isfinite(held))
        steps.append(one_of(among, batch.uniform(f"sweep/{column}/{turn}")))
    own = pd.to_numeric(inputs[column], errors="coerce").to_numpy(float, na_value=np.nan)
    places, answers = [own], [batch.predictions]
    for donors in steps:
        space.lend(inputs, [column], donors)
        places.append(held[donors])
        answers.append(batch.predict(inputs))
    merit = np.column_stack(answers)
    merit = merit if batch.is_regression else batch.is_favorable(merit).astype(float)
    merit[np.isnan(own), 0] = np.nan
    merit = np.take_along_axis(merit, np.argsort(sign * np.column_stack(places), axis=1), axis=1)
    return np.asarray(moved(batch, np.fmax.accumulate(merit, axis=1), merit).any(axis=1), float)


@register(review=_review_directions, alters=True)
def reversed_direction(batch: Batch, *, directions: Mapping[str, str]) -> Scores:
    """For each declared input, 1 where moving it the helpful way can make the answer worse."""
    columns = {n: one_column(batch.layout.target, n, batch.layout.columns) for n in directions}
    return each_of(
        {
            f"{name}, {way}": _reverses(batch, columns[name], 1 if way == "up" else -1)
            for name, way in directions.items()
        }
    )


def _fit_surrogate(study: Study, *, leaves: int) -> tuple[Encoder, Any]:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    batch, encoder = study.held_out_batch(), Encoder(study.space)
    answers = batch.predictions
    known = ~np.isnan(answers)
    kind = DecisionTreeRegressor if batch.is_regression else DecisionTreeClassifier
    tree = kind(max_leaf_nodes=leaves, random_state=0)
    return encoder, tree.fit(encoder(batch.inputs)[known], answers[known])


@register(
    review=review_tolerance,
    prepare=Prepare(_fit_surrogate, lambda layout: min(_SURROGATE_ROWS, layout.rows // 3)),
)
def agrees_with_surrogate(
    batch: Batch, *, prepared: tuple[Encoder, Any], tolerance: float | None = None
) -> Scores:
    """1 where a small tree, fitted to the model's answers on other rows, gives the same answer."""
    encoder, tree = prepared
    return Scores(~differ(batch, tree.predict(encoder(batch.inputs)), batch.predictions, tolerance))
