"""Reads a target's sampling weights, and finds a column of them that the target does not name."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from certify.bounds.arrays import Floats
from certify.dataset.binding import Dataset
from certify.dataset.identifiers import name_words
from certify.errors import InputError, SettingError
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.text import quoted

_WEIGHT = r"(weights?|weighting|wts?|wgts?|wghts?)"
_KIND = (
    "sample|sampling|samp|smp|survey|svy|design|final|fnl|fin|base|person|pers|per|p|household|hh|"
    "respondent|resp|case|row|record|obs|observation|instance|example|population|pop|probability|"
    "prob|inverse|ip|expansion|grossing|analysis|analytic|importance|frequency|freq|f|raking|raked|"
    "post|poststrat|stratification|stratum|strata|calibrated|calibration|adjusted|adj|normalized|"
    "norm|individual|asec|earn|marsup|d|pspw|an|llcp"
)
_WEIGHTS = re.compile(
    rf"({_KIND})*{_WEIGHT}({_KIND}|factor)*\d*"
    r"|p?wgtp|pspwght|ipt?w|wt(mec|int)(\dyr|prp)|wtss\w*|wtfa\w?|wtfinl|(expansion|grossing)factor"
)
"""Of a name's words, joined. `birth_weight` and `weight_kg` are something else."""

_NEXT_TO_NOTHING = 0.01
"""A row with under this share of the mean weight is as good as left out."""
_RANGE = 1e-30, 1e30
"""Of the largest weight. Beyond it, sums of squares are 0 or infinite."""


def looks_like_weights(column: Column) -> bool:
    """Return whether its name says sampling weights, and it holds numbers that differ."""
    varies = (column.kind == "number" and column.low != column.high) or column.mixed
    return varies and bool(_WEIGHTS.fullmatch(name_words(column.name).replace(" ", "")))


def likely_weights(columns: Mapping[str, Column], taken: Collection[str | None]) -> str | None:
    """Return the first column that looks like weights, and is not taken for something else."""
    found = (name for name, column in columns.items() if looks_like_weights(column))
    return next((name for name in found if name not in taken), None)


def unstated_weights(dataset: Dataset, inputs: Collection[str]) -> str | None:
    """Return a column that looks like weights, and is neither an input nor named by the target."""
    target = dataset.target
    taken = [*target.non_inputs, target.prediction, *target.media_columns, *inputs]
    taken += [name for item in target.protected for name in item.columns]
    return likely_weights(dataset.columns, taken)


def require_weights_stated(dataset: Dataset, matters: Callable[[str], bool] = bool) -> None:
    """Stop at a column that looks like sampling weights, unless the model takes it.

    A function that is given every column is not known to take any. `matters` tells whether a
    column could move any figure.
    """
    signature, features = dataset.signature, dataset.features
    is_told = signature and (signature.inputs or signature.width or signature.device)
    inputs = features.used if features and (is_told or dataset.target.features) else ()
    if (
        dataset.target.weight is None
        and (name := unstated_weights(dataset, inputs))
        and matters(name)
    ):
        raise SettingError(must_state(name), "weight")


def must_state(name: str) -> str:
    return (
        f"The column {quoted(name)} looks like sampling weights, without which every figure would "
        f'be wrong. If it is, add "weight: {name}" to the target. If it is not, add '
        '"weight: false".'
    )


def read_weights(table: Table, column: Column, largest: float | None = None) -> Floats:
    """Return each row's weight. `largest` is the one that the target states."""
    name, place = column.name, f"{table.name}: column {quoted(column.name)}"
    column.require_certain()
    if column.kind in ("text", "other", "boolean"):
        row, value = column.first_text or (0, None)
        held = "no number" if value is None else quoted(value)
        raise InputError(
            f"{place} must hold sampling weights, but row {row} (from 0) holds {held}. Correct it."
        )
    weights = np.concatenate([column.numbers(rows.cells) for rows in table.batches([name])])
    for faulty, fault in (
        (np.isnan(weights), "is blank"),
        (np.isinf(weights), "is infinite"),
        (weights < 0, "is negative"),
    ):
        if count := int(faulty.sum()):
            more = f", as in {count - 1:,} more" if count > 1 else ""
            raise InputError(
                f"{place} must hold sampling weights, but the weight {fault} in row "
                f"{faulty.argmax()} (from 0){more}. Give each row a finite weight of 0 or more."
            )
    row = int(weights.argmax())
    heaviest = f"{weights[row]:.15g} in row {row} (from 0)"
    if not weights[row]:
        raise InputError(f"{place} gives every row a weight of 0. Supply the sampling weights.")
    if largest is not None and weights[row] > largest:
        raise SettingError(
            f"max_weight is {largest:.15g}, but {place} has {heaviest}. Correct one of the two.",
            "max_weight",
        )
    if not _RANGE[0] <= weights[row] <= _RANGE[1]:
        raise InputError(f"{place} has its largest weight, {heaviest}, out of range. Rescale it.")
    return weights


def weightless_rows(name: str, weights: Floats) -> Iterator[Notice]:
    if rows := int(np.count_nonzero(weights < _NEXT_TO_NOTHING * weights.mean())):
        yield Notice("weightless-rows", column=name, rows=rows, share=_NEXT_TO_NOTHING)
