"""The series in a requirement's evidence whose dependence over time would undo its bounds."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints, Mask
from certify.formats import descriptions
from certify.formats.spec import Spec
from certify.scores.batch import SIDES
from certify.statistics import records as evidence
from certify.statistics.base import find_statistic
from certify.statistics.codes import is_among

MAX_CELLS = 50
"""Of more groups or parts, only the largest are looked at. The others are too small to tell."""


def whole_series(records: pa.Table, spec: Spec) -> list[Floats]:
    """Return what is summed over all rows, with NaN for the rows that have none."""
    scored = evidence.has_status(records, evidence.SCORED)
    values = evidence.scores(records)
    if spec.statistic in (descriptions.CONCORDANCE.name, descriptions.EACH_BAND.name):
        is_positive = is_among(records["part"], [SIDES[1]])
        values = _surprises(values, is_positive, scored, spec)
    elif "counted" in records.column_names and find_statistic(spec.statistic).counts_rows:
        values = evidence.counted(records).astype(float)
    found = [values]
    if spec.statistic in (descriptions.GROUP_BIAS.name, descriptions.RELATIVE_BIAS.name):
        found = [errors] if (errors := signed_errors(records)) is not None else found
    # Errors beyond a tolerance can be too rare to show that they come in spells. Their sizes do.
    if "label" in spec.needs and len(np.unique(values[scored][:1000])) <= 2:
        found += [np.abs(errors)] if (errors := signed_errors(records)) is not None else []
    return [np.where(scored, item, np.nan) for item in found]


def _surprises(scores: Floats, is_positive: Mask, scored: Mask, spec: Spec) -> Floats:
    """Outcomes less their probabilities, or else how well each row is ranked for its side."""
    if spec.statistic == descriptions.EACH_BAND.name:
        return np.asarray(is_positive - scores)
    found = np.zeros(len(scores))
    for sign, side in ((1, is_positive), (-1, ~is_positive)):
        own, others = scored & side, np.sort(scores[scored & ~side])
        if own.any() and len(others):
            places = others.searchsorted(scores[own]) + others.searchsorted(scores[own], "right")
            found[own] = sign * (places - places.mean()) / len(others) / own.mean()
    return found


def signed_errors(records: pa.Table) -> Floats | None:
    """Return predictions less true outcomes, if those are numbers."""
    if not all(pa.types.is_floating(records[name].type) for name in ("prediction", "label")):
        return None
    return np.asarray(records["prediction"].to_numpy() - records["label"].to_numpy(), dtype=float)


def part_series(records: pa.Table) -> list[Floats]:
    """Return the scores of the largest parts that have their own, such as slices."""
    scored = evidence.has_status(records, evidence.SCORED)
    found = [np.where(scored, values, np.nan) for _, values in evidence.each(records)]
    return sorted(found, key=lambda values: np.isnan(values).sum())[:MAX_CELLS]


def cell_rows(records: pa.Table, most: int = MAX_CELLS) -> Iterator[Ints]:
    """Yield the rows of each of the largest groups and classes."""
    for name in records.column_names:
        if name == "part" or name.startswith(evidence.group_column("")):
            names = records[name].cast(pa.string()).combine_chunks()
            codes = names.dictionary_encode().indices.fill_null(-1).to_numpy()
            sizes = np.bincount(codes[codes >= 0])
            for code in np.argsort(-sizes, kind="stable")[:most] if len(sizes) > 1 else ():
                yield np.flatnonzero(codes == code)
