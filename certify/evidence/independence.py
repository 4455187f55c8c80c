"""Every bound assumes fresh, independent rows. This draws them, and looks for copies."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.errors import SettingError
from certify.formats.setup import Independence
from certify.inputs.columns import Column
from certify.inputs.extras import Bound
from certify.inputs.layout import Layout
from certify.inputs.spelling import MARKERS, loose_key
from certify.inputs.tables import Table
from certify.stats.arrays import Hashes, Ints, Mask
from certify.stats.draws import mix, uniform
from certify.stats.rarity import chance_of_each
from certify.text import listed, plural, quoted

_RARE = 0.01  # A row is rare if fewer copies than this are expected by chance.
_FEW_INPUTS = 3  # Fewer columns than this cannot show how often their own values collide.
_SAMPLE = 10_000
_MOST_REPEATED = 1000


def draw_units(layout: Layout, table: Table, seed: int, notes: list[str]) -> Mask:
    """One row for each unit, chosen by the seed. Rows with no unit could all be one person."""
    if layout.target.unit is None:
        return np.ones(layout.rows, dtype=bool)
    column = layout.columns[layout.target.unit]
    parts, blank = [], 0
    for rows in table.batches([column.name]):
        indices, texts = column.encode(rows.cells)
        parts.append(_hash_texts([loose_key(text or "") for text in texts])[indices])
        blank += int(np.array([text is None for text in texts])[indices].sum())
    order = np.argsort(uniform(seed, "unit", np.arange(layout.rows)), kind="stable")
    drawn = np.zeros(layout.rows, dtype=bool)
    drawn[order[np.unique(np.concatenate(parts)[order], return_index=True)[1]]] = True
    if blank > 1:
        notes.append(
            f"{plural(blank, 'row')} with no {quoted(column.name)} were taken as one unit."
        )
    return drawn


def shared_units(
    layout: Layout, table: Table, training: Table, columns: Mapping[str, Column]
) -> list[str]:
    """Only a warning, since the two tables may number their units separately."""
    unit = layout.target.unit
    if unit is None or unit not in columns:
        return []
    shared = np.intersect1d(
        row_hashes(table, [layout.columns[unit]]), row_hashes(training, [columns[unit]])
    )
    if not len(shared):
        return []
    return [
        f"The training data shares {plural(len(shared), 'value')} of {quoted(unit)} with the test "
        "data. The model may do better on those than on new ones."
    ]


def measure_independence(
    layout: Layout, table: Table, drawn: Mask, training: tuple[Table, Mapping[str, Column]] | None
) -> Independence:
    if layout.media is not None and training is None:
        return copied_media(Bound(table, layout), drawn, None)
    duplicates = max(
        _Sample(table, [layout.columns[name] for name in names], drawn).duplicates()
        for names in _views(layout, table, table.columns)
    )
    in_training = None
    if training is not None:
        other, described = training
        shared = [name for name in table.columns if name in described]
        shared = [name for name in shared if name != layout.target.prediction]
        _require_comparable(layout, other, shared)
        in_training = max(
            _Sample(table, [layout.columns[name] for name in names], drawn).found_in(
                row_hashes(other, [described[name] for name in names])
            )
            for names in _views(layout, table, shared)
        )
    return Independence(drawn=int(drawn.sum()), duplicates=duplicates, in_training=in_training)


def copied_media(data: Bound, drawn: Mask, training: Bound | None) -> Independence:
    """No image, and no text of some length, occurs twice by chance."""
    hashes, telling = _contents(data)
    hashes = hashes[telling & drawn]
    return Independence(
        drawn=int(drawn.sum()),
        duplicates=len(hashes) - len(np.unique(hashes)),
        in_training=int(np.isin(hashes, _contents(training)[0]).sum()) if training else None,
    )


def _contents(data: Bound) -> tuple[Hashes, Mask]:
    media, hashes, telling = data.layout.media, [], list[bool]()
    assert media is not None
    for rows in data.table.batches(list(media.features.inputs)):
        contents = media.contents(rows.cells)
        hashes.append(_hash_texts([content or "" for content in contents]))
        telling += map(bool, contents)
    return np.concatenate(hashes), np.array(telling)


def _require_comparable(layout: Layout, training: Table, shared: list[str]) -> None:
    used = sorted(layout.features.used) if layout.features else []
    missing = [name for name in used if name not in shared]
    if missing or not shared:
        raise SettingError(
            f"{training.name} lacks the columns {listed(missing or layout.columns)}, so it cannot "
            "be compared with the test data. Give both tables the same column names.",
            "train_data",
        )


def _views(layout: Layout, table: Table, names: Sequence[str]) -> Iterator[Sequence[str]]:
    """All the columns, and then those without ids, since a copy may have been given a fresh id."""
    yield names
    head = next(table.batches(names, 1000)).cells
    used = layout.features.used if layout.features else frozenset()
    if len(used) >= _FEW_INPUTS:
        core = [name for name in names if name in used]
    else:
        core = [
            name for name in names if name in used or not could_be_id(layout.columns[name], head)
        ]
    if 0 < len(core) < len(names):
        yield core


def could_be_id(column: Column, head: pa.Table) -> bool:
    distinct = len(column.encode(head)[1]) == head.num_rows
    if column.counts is not None:
        distinct = distinct and max(column.counts.values(), default=1) == 1
    return distinct and not column.fractions


def _hash_texts(texts: list[str]) -> Hashes:
    return pd.util.hash_array(np.array(texts, dtype=object), categorize=False)


def _cell_hashes(column: Column, cells: pa.Table) -> Hashes:
    """Equal for equal values, whichever format and spelling each table has them in."""
    if column.kind in ("number", "boolean"):
        return _hash_numbers(column.numbers(cells))
    indices, texts = column.encode(cells)
    texts = column.dates.canonical(texts)
    keys = ["nan" if text is None or text.strip() in MARKERS else loose_key(text) for text in texts]
    hashes = _hash_texts(keys)
    numbers = pd.to_numeric(np.array(keys, dtype=object), errors="coerce").astype(float)
    numeric = ~np.isnan(numbers) | (np.array(keys, dtype=object) == "nan")
    return np.where(numeric, _hash_numbers(numbers), hashes)[indices]


def _hash_numbers(numbers: np.ndarray) -> Hashes:
    """Without the last bits, which text and other parsers do not preserve."""
    bits = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)
    return mix(((bits + np.uint64(1 << 11)) >> np.uint64(12)) + np.uint64(1))


def row_hashes(table: Table, columns: list[Column]) -> Hashes:
    parts = []
    for rows in table.batches([column.name for column in columns]):
        hashes = np.zeros(len(rows.numbers), dtype=np.uint64)
        for column in columns:
            hashes = mix(hashes) ^ _cell_hashes(column, rows.cells)
        parts.append(mix(hashes))
    return np.concatenate(parts)


class _Sample:
    """The distinct rows in use. Rarity is worked out for a sample of them, and only if needed."""

    def __init__(self, table: Table, columns: list[Column], drawn: Mask) -> None:
        self._table, self._columns = table, columns
        hashes = row_hashes(table, columns)[drawn]
        self._hashes, first, self._copies = np.unique(hashes, return_index=True, return_counts=True)
        self._first = np.flatnonzero(drawn)[first]

    def duplicates(self) -> int:
        """Only distinct rows count as tries, or else enough pasting would explain itself."""
        return self._among_rare(self._copies - 1, len(self._copies))

    def found_in(self, others: Hashes) -> int:
        return self._among_rare(self._copies * np.isin(self._hashes, others), len(others))

    def _among_rare(self, matches: Ints, tries: int) -> int:
        """The matches that fall on rows which so many tries should not have hit by chance."""
        if not matches.any():
            return 0
        weights = np.zeros(len(matches))
        most = np.argsort(-matches, kind="stable")[:_MOST_REPEATED]
        weights[most] = 1
        for stratum in (matches > 0, matches == 0):
            rest = np.flatnonzero(stratum & (weights == 0))  # In hash order, which is a random one.
            weights[rest[:_SAMPLE]] = max(1, len(rest) / _SAMPLE)
        chosen = np.flatnonzero(weights)
        chosen = chosen[np.argsort(self._first[chosen])]
        cells = self._table.pick(self._first[chosen], [c.name for c in self._columns]).cells
        chance = chance_of_each([_cell_hashes(column, cells) for column in self._columns])
        estimate = round(float((weights * matches)[chosen] @ (tries * chance < _RARE)))
        return min(estimate, int(matches.sum()))
