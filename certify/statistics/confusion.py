"""Counts a classifier's confusion matrix from the evidence."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints
from certify.formats.confusion import Confusion, ConfusionCell
from certify.formats.setup import Setup
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext
from certify.statistics.codes import encoded
from certify.statistics.sampling import design

_CELL = ["label", "prediction"]
_OF_DESIGN = (evidence.WEIGHT, evidence.UNIT, evidence.UNIT_WEIGHT, evidence.PERIOD)


def confusion(run: Path, setup: Setup) -> Confusion | None:
    """Return the matrix, if there are true classes and some evidence has every row's prediction."""
    classes = setup.outcomes.classes
    context = next(filter(_covers_all_rows, _contexts(setup)), None)
    if not (classes and setup.target.label and context):
        return None
    path = run / evidence.evidence_name(context.requirement.id)
    with evidence.reading(path):
        parts = [_sums(records, context) for records in _outcomes(path, setup.data.rows)]
    sums = pd.DataFrame({name: np.concatenate([own[name] for own in parts]) for name in parts[0]})
    cells = sums.groupby(_CELL)[["n", "weight"]].sum().join(_shares(sums, len(classes)))
    names = [*classes, None]
    return Confusion(
        classes=classes,
        cells=[
            ConfusionCell(
                label=names[cell["label"]],
                prediction=names[cell["prediction"]],
                n=cell["n"],
                weight=cell["weight"] if setup.max_weight else None,
                share=None if np.isnan(cell["share"]) else cell["share"],
            )
            for cell in cells.reset_index().to_dict("records")
        ],
    )


def _contexts(setup: Setup) -> Iterator[FindingContext]:
    return (FindingContext(item, setup) for item in setup.scheme.requirements)


def _covers_all_rows(context: FindingContext) -> bool:
    scoring = context.scoring
    is_partial = scoring.problem or scoring.sample or scoring.held_out or scoring.is_judged
    return not is_partial and context.spec.basis != "machine"


def _outcomes(path: Path, rows: int) -> Iterator[pa.Table]:
    """A finding checks the file, so only a few of its columns are read again."""
    columns = ["status", *_CELL, *_OF_DESIGN]
    for records in evidence.read_records(path, rows, checked=True, coded=True, columns=columns):
        excluded = evidence.has_status(records, evidence.EXCLUDED)
        yield records.filter(~excluded) if excluded.any() else records


def _places(outcomes: pa.ChunkedArray, classes: list[str]) -> Ints:
    """Each outcome's place among the classes. A missing one comes after them."""
    codes, values = encoded(outcomes)
    places = pc.index_in(values.cast(pa.string()), pa.array(classes, pa.string()))
    return np.append(places.fill_null(len(classes)).to_numpy(), np.int64(len(classes))).take(codes)


def _sums(records: pa.Table, context: FindingContext) -> dict[str, Ints | Floats]:
    """For each cell and unit: its rows, their weight, and the part of that which gives a share.

    Rows that count by themselves are summed under the unit -1.
    """
    classes, sample = context.setup.outcomes.classes, design(records, context)
    labels, predictions = (_places(records[name], classes) for name in _CELL)
    if sample is None:
        codes, n = np.unique(labels * (width := len(classes) + 1) + predictions, return_counts=True)
        cells = {"label": codes // width, "prediction": codes % width, "unit": np.full(len(n), -1)}
        return {**cells, "n": n, "weight": n, "counted": n, "unit_weight": np.ones(len(n))}
    is_alone = sample.by_rows | (sample.units < 0)
    is_displaced = context.setup.target.unit and "independent-rows" not in context.assumed
    rows = pd.DataFrame(
        {
            "label": labels,
            "prediction": predictions,
            "unit": np.where(is_alone, -1, sample.units),
            "n": 1,
            "weight": sample.weights,
            "counted": np.where(bool(is_displaced) & (sample.units < 0), 0, sample.weights),
            "unit_weight": sample.unit_weights,
        }
    )
    sums = {"n": "sum", "weight": "sum", "counted": "sum", "unit_weight": "first"}
    summed = rows.groupby([*_CELL, "unit"], as_index=False).agg(sums)
    return {name: summed[name].to_numpy() for name in summed.columns}


def _shares(sums: pd.DataFrame, none: int) -> "pd.Series[float]":
    """Within a true class, each unit spreads its own weight over its rows' predictions."""
    known = sums[(sums["label"] != none) & (sums["prediction"] != none)].reset_index(drop=True)
    of_unit = known.groupby(["label", "unit"])["counted"].transform("sum")
    spread = (known["unit_weight"] * known["counted"] / of_unit).fillna(0)
    masses = known.assign(share=spread.where(known["unit"] >= 0, known["counted"]))
    cells = masses.groupby(_CELL)["share"].sum()
    return cells / cells.groupby("label").transform("sum")
