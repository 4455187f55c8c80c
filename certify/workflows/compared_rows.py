"""Recognizes the rows that chose a model, whatever their order, their format and their neighbors.

A comparison stores hashes of its rows. Fresh rows can equal some of them by chance, but no more
often than they equal each other. So of the values that occur just twice in both tables together,
the share with one in each table is known beforehand, and a binomial test finds an excess.
"""

import base64
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import bdtrc

from certify.evidence.independence import (
    cell_hashes,
    combined,
    could_be_id,
    hash_texts,
    text_hashes,
)
from certify.files import digest_bytes
from certify.formats.comparison import Comparison, RowHashes
from certify.inputs.layout import Layout
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.stats.arrays import Floats, Hashes, Ints, Mask
from certify.workflows.targets import Opened

MAX_ROWS = 50_000
"""The first so many shuffled rows stand for all that were used."""
_ALPHA = 1e-4
_FEWEST_DISTINCT = 30


def _single_precision(numbers: Floats) -> Floats:
    """A copy of the table may have been saved so."""
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32).astype(float)


def _hashes(kind: str, names: Sequence[str], layout: Layout, table: Table) -> Hashes:
    """Comparisons store these, so the way in which they are made must stay."""
    if kind == "unit":
        return text_hashes(table, layout.columns[names[0]])[0]
    rounding, parts = np.asarray if kind == "with ids" else _single_precision, []
    for rows in table.batches(list(names)):
        if kind == "inputs" and layout.media:
            parts.append(hash_texts([item or "" for item in layout.media.contents(rows.cells)]))
        else:
            cells = (cell_hashes(layout.columns[name], rows.cells, rounding) for name in names)
            parts.append(combined(cells, len(rows.numbers)))
    return np.concatenate(parts)


def _inputs(layout: Layout) -> list[str]:
    features = layout.features
    assert features is not None
    return [name for name in features.inputs if layout.media or name in features.used]


def _bytes(hashes: Hashes) -> bytes:
    return np.sort(hashes).astype("<u8").tobytes()


def hash_rows(candidates: Sequence[Opened], used: Ints) -> list[RowHashes]:
    """By each candidate's inputs, by all columns with and without ids, and by the unit."""
    table, layout, used = candidates[0].table, candidates[0].layout, used[:MAX_ROWS]
    head = next(table.batches(size=1000)).cells
    every = sorted(name for name, column in layout.columns.items() if column.kind != "other")
    plain = [name for name in every if not could_be_id(layout.columns[name], head)]
    views = {("inputs", tuple(_inputs(item.layout))): item.layout for item in candidates}
    if not layout.media:  # An image's name tells nothing of its content.
        views["columns", tuple(plain)] = layout
        views |= {("with ids", tuple(every)): layout} if plain != every else {}
    found = []
    for (kind, names), own in views.items():
        if names:
            hashes = _hashes(kind, names, own, table)
            whole = digest_bytes(_bytes(hashes)) if kind == "columns" else None
            found.append(_stored(kind, names, hashes[used], whole))
    if layout.target.unit:
        units, present = text_hashes(table, layout.columns[layout.target.unit])
        found.append(_stored("unit", [layout.target.unit], units[used[present[used]]], None))
    return found


def _stored(kind: str, names: Sequence[str], hashes: Hashes, whole: str | None) -> RowHashes:
    packed = base64.b64encode(_bytes(hashes)).decode()
    return RowHashes.model_validate(
        {"kind": kind, "columns": names, "hashes": packed, "table": whole}
    )


def _unpacked(view: RowHashes) -> Hashes:
    return np.frombuffer(base64.b64decode(view.hashes), dtype="<u8").astype(np.uint64)


def _own_columns(view: RowHashes, layout: Layout) -> list[str] | None:
    """The columns of this table that stand for the view's. A model's inputs may be renamed."""
    if view.kind == "unit":
        return [layout.target.unit] if layout.target.unit else None
    if view.kind == "inputs" and layout.media:
        return _inputs(layout)
    if all(
        name in layout.columns and layout.columns[name].kind != "other" for name in view.columns
    ):
        return view.columns
    is_alike = view.kind == "inputs" and len(_inputs(layout)) == len(view.columns)
    return _inputs(layout) if is_alike else None


def _is_excess(matches: int, tries: int, chance: float) -> bool:
    return matches > 0 and bool(bdtrc(matches - 1, tries, min(1.0, chance)) < _ALPHA)


def _overlap(theirs: Hashes, ours: Hashes) -> bool:
    values, counts = np.unique(np.concatenate([theirs, ours]), return_counts=True)
    twice, rows = values[counts == 2], len(theirs) + len(ours)
    across = int((np.isin(twice, theirs) & np.isin(twice, ours)).sum())
    return _is_excess(across, len(twice), 2 * len(theirs) * len(ours) / (rows * (rows - 1)))


def _agreement(views: Sequence[RowHashes]) -> float:
    """How often two rows agree but for their ids. Two tables may number their rows alike."""
    plain = next((_unpacked(view) for view in views if view.kind == "columns"), None)
    if plain is None:
        return 0.0
    return float(((np.unique(plain, return_counts=True)[1] / len(plain)) ** 2).sum())


def look_for_rows(comparison: Comparison, opened: Opened, drawn: Mask) -> Iterator[Notice]:
    """What it means for an assessment that the comparison's rows are in its data, or may be."""
    layout, views = opened.layout, comparison.compared_rows or []
    shared_units, can_tell = 0, False
    for view in views:
        if (names := _own_columns(view, layout)) is None:
            continue
        theirs, every = _unpacked(view), _hashes(view.kind, names, layout, opened.table)
        ours = every[drawn]
        if view.kind == "unit":
            shared_units = len(np.intersect1d(theirs, ours))
            continue
        if view.kind == "with ids":
            matches, tries = len(np.intersect1d(theirs, ours)), min(len(theirs), len(ours))
            is_found = _is_excess(matches, tries, _agreement(views))
        else:
            is_same = view.kind == "columns" and (
                digest_bytes(_bytes(every)) == view.table or _bytes(ours) == _bytes(theirs)
            )
            is_found = is_same or _overlap(theirs, ours)
            distinct = int((np.unique(theirs, return_counts=True)[1] == 1).sum())
            can_tell |= distinct >= max(_FEWEST_DISTINCT, len(theirs) / 10)
        if is_found:
            yield Notice("chosen-on-these-rows", others=len(comparison.arms) - 1)
            return
    if shared_units:
        yield Notice("chosen-on-these-units", values=shared_units, unit=layout.target.unit)
    elif not can_tell:
        yield Notice("compared-rows-alike")
