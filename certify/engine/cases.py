"""The rows that count most against the model, from a requirement's evidence."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Mask
from certify.engine.readings import Reading
from certify.engine.segments import segment_column
from certify.formats.report import Case
from certify.statistics import FindingContext
from certify.statistics import records as evidence
from certify.statistics.codes import is_among
from certify.text import amount

MAX_CASES = 5


def worst_cases(path: Path, reading: Reading, context: FindingContext) -> list[Case]:
    """Return the worst rows behind the reading's estimate."""
    if reading.worst.against is None:
        return []
    is_counted, columns = reading.worst.against
    columns = {**columns, **{segment_column(k): v for k, v in (reading.segment or {}).items()}}
    cases, are_replies = list[Case](), context.setup.outcomes.are_replies
    for records in evidence.read_records(path, context.setup.data.rows, checked=True, coded=True):
        mask = evidence.has_status(records, evidence.SCORED) & (
            evidence.counted(records) == is_counted
        )
        mask &= matching(records, columns)
        places = np.flatnonzero(mask)
        if "severity" in records.column_names:  # Those without one sort last, as NaN.
            severities = records["severity"].to_numpy()
            if len(cases) == MAX_CASES:
                places = places[severities[places] > _severity(cases[-1])]
            places = places[np.argsort(-severities[places], kind="stable")]
        cases += [_case(own, are_replies) for own in records.take(places[:MAX_CASES]).to_pylist()]
        cases = sorted(cases, key=lambda case: (-_severity(case), case.row))[:MAX_CASES]
        if len(cases) == MAX_CASES and _severity(cases[-1]) >= reading.overview.severest:
            break  # No later row can be worse.
    return cases


def _severity(case: Case) -> float:
    return -np.inf if case.severity is None else case.severity


def matching(records: pa.Table, columns: Mapping[str, str | float | None]) -> Mask:
    """Return the rows that have these values."""
    mask = np.ones(len(records), dtype=bool)
    for name, value in columns.items():
        if isinstance(value, str):
            mask &= is_among(records[name], [value])
            continue
        matches = pc.is_null(records[name]) if value is None else pc.equal(records[name], value)
        mask &= matches.fill_null(False).to_numpy()
    return mask


def shown_outcome(value: str | float | None) -> str | None:
    return amount(value) if isinstance(value, float) else value


def _case(record: dict[str, Any], are_replies: bool) -> Case:
    shown = {name: shown_outcome(record[name]) for name in ("prediction", "label")}
    if are_replies:  # Replies and references may be confidential.
        shown = {"prediction": None, "label": None, "state": record.get(evidence.REPLY_STATE)}
    fields = {name: record.get(name) for name in ("row", "score", "severity")}
    return Case.model_validate({**fields, **shown})
