"""Every bound assumes fresh, independent rows. This draws them, and looks for copies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.cores import in_order, usable_cores
from certify.errors import SettingError
from certify.evidence.distinct import Counted, Distinct, counted
from certify.formats.scheme import Conditions
from certify.formats.setup import Independence, Setup
from certify.inputs.columns import Column
from certify.inputs.extras import Bound
from certify.inputs.layout import Layout
from certify.inputs.spelling import MARKERS, loose_key
from certify.inputs.tables import BATCH_ROWS, Rows, Table
from certify.notices import Notice
from certify.stats.arrays import Hashes, Mask
from certify.stats.draws import mix, uniform
from certify.stats.rarity import chance_of_each
from certify.text import listed, plural, quoted

_RARE = 0.01  # A row is rare if fewer copies than this are expected by chance.
_FEW_INPUTS = 3  # Fewer columns than this cannot show how often their own values collide.
_SAMPLE = 10_000
_MOST_REPEATED = 1000
_TOLERATED_DUPLICATES = 0.01  # Real data has a few repeats that its columns do not explain.


def _units(layout: Layout, table: Table) -> tuple[Hashes, Mask]:
    """Each row's unit, and whether it has none."""
    column, hashes, blank = layout.columns[layout.target.unit or ""], [], []
    for rows in table.batches([column.name]):
        indices, texts = column.encode(rows.cells)
        hashes.append(_hash_texts([loose_key(text or "") for text in texts])[indices])
        blank.append(np.array([text is None or text.strip() in MARKERS for text in texts])[indices])
    return np.concatenate(hashes), np.concatenate(blank)


def rows_without_unit(layout: Layout, table: Table) -> Mask:
    return _units(layout, table)[1] if layout.target.unit else np.zeros(layout.rows, dtype=bool)


def draw_units(layout: Layout, table: Table, seed: int) -> Mask:
    """One row for each unit, chosen by the seed, and every row that has no unit."""
    if layout.target.unit is None:
        return np.ones(layout.rows, dtype=bool)
    hashes, drawn = _units(layout, table)
    order = np.argsort(uniform(seed, "unit", np.arange(layout.rows)), kind="stable")
    drawn[order[np.unique(hashes[order], return_index=True)[1]]] = True
    return drawn


def independence_notices(setup: Setup) -> Iterator[Notice]:
    found, conditions = setup.independence, setup.scheme.conditions
    if left := setup.data.rows - found.drawn:
        yield Notice("one-row-per-unit", unit=setup.target.unit, drawn=found.drawn, excluded=left)
    yield from copy_notices(found, conditions)


def copy_notices(found: Independence, conditions: Conditions) -> Iterator[Notice]:
    share, most = found.duplicates / found.drawn, conditions.max_duplicates
    if most is not None and share > most:
        yield Notice("too-many-duplicates", share=share, most=most)
    elif share > _TOLERATED_DUPLICATES:
        yield Notice("duplicates", rows=found.duplicates)
    if found.in_training is None:
        yield Notice("overlap-unchecked")
    elif (share := found.in_training / found.drawn) > conditions.max_train_overlap:
        yield Notice("training-overlap", share=share, most=conditions.max_train_overlap)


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
    duplicates = max(_copies(layout, table, drawn, _views(layout, table, table.columns)))
    in_training = None
    if training is not None:
        other, described = training
        shared = [name for name in table.columns if name in described]
        shared = [name for name in shared if name != layout.target.prediction]
        _require_comparable(layout, other, shared)
        views = _views(layout, table, shared)
        others = [row_hashes(other, [described[name] for name in names]) for names in views]
        in_training = max(_copies(layout, table, drawn, views, others))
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


def _views(layout: Layout, table: Table, names: Sequence[str]) -> list[Sequence[str]]:
    """All the columns, and then those without ids, since a copy may have been given a fresh id."""
    head = next(table.batches(names, 1000)).cells
    used = layout.features.used if layout.features else frozenset()
    if len(used) >= _FEW_INPUTS:
        core = [name for name in names if name in used]
    else:
        core = [
            name for name in names if name in used or not could_be_id(layout.columns[name], head)
        ]
    return [names, core] if 0 < len(core) < len(names) else [names]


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


def _combined(cells: Iterable[Hashes], rows: int) -> Hashes:
    hashes = np.zeros(rows, dtype=np.uint64)
    for column in cells:
        hashes = mix(hashes) ^ column
    return mix(hashes)


def row_hashes(table: Table, columns: list[Column]) -> Hashes:
    return np.concatenate(
        [
            _combined((_cell_hashes(column, rows.cells) for column in columns), len(rows.numbers))
            for rows in table.batches([column.name for column in columns])
        ]
    )


def _copies(
    layout: Layout,
    table: Table,
    drawn: Mask,
    views: Sequence[Sequence[str]],
    others: Sequence[Hashes] | None = None,
) -> list[int]:
    """For each view, the rows in use that repeat each other, or else that are among the others."""

    def hashed(rows: Rows) -> list[Counted]:
        cells = {name: _cell_hashes(layout.columns[name], rows.cells) for name in views[0]}
        used, size = drawn[rows.numbers], len(rows.numbers)
        each = (_combined(map(cells.__getitem__, names), size) for names in views)
        return [counted(hashes[used], rows.numbers[used]) for hashes in each]

    with ExitStack() as stack:
        tallies = [stack.enter_context(closing(Distinct(layout.rows))) for _ in views]
        threads = usable_cores() if layout.rows > BATCH_ROWS else 1
        for parts in in_order(hashed, table.batches(views[0]), threads):
            for tally, part in zip(tallies, parts, strict=True):
                tally.add(part)
        return [
            _among_rare(
                table,
                [layout.columns[name] for name in names],
                tally,
                None if others is None else others[at],
            )
            for at, (names, tally) in enumerate(zip(views, tallies, strict=True))
        ]


def _among_rare(table: Table, columns: list[Column], tally: Distinct, others: Hashes | None) -> int:
    """The matches that fall on rows which so many tries should not have hit by chance.

    Only distinct rows count as tries, or else enough pasting would explain itself. Rarity is worked
    out for the most repeated rows and a sample of the rest, in hash order, which is a random one.
    """
    kept, sizes, total = [], np.zeros(2, dtype=np.int64), 0
    for part in tally.parts():
        found = (
            part["copies"] - 1 if others is None else part["copies"] * np.isin(part["hash"], others)
        )
        strata = [np.flatnonzero(found > 0), np.flatnonzero(found == 0)]
        most = strata[0][np.argsort(-found[strata[0]], kind="stable")[:_MOST_REPEATED]]
        places = np.unique(
            np.concatenate([most, *(at[: _SAMPLE + _MOST_REPEATED] for at in strata)])
        )
        kept.append((found[places], part["first"][places]))
        sizes, total = (
            sizes + np.array([len(at) for at in strata], dtype=np.int64),
            total + int(found.sum()),
        )
    if not total:
        return 0
    matches, first = map(np.concatenate, zip(*kept, strict=True))
    weights = np.zeros(len(matches))
    weights[np.argsort(-matches, kind="stable")[:_MOST_REPEATED]] = 1
    for stratum, size in zip((matches > 0, matches == 0), sizes, strict=True):
        left = size - np.count_nonzero(weights[stratum])
        weights[np.flatnonzero(stratum & (weights == 0))[:_SAMPLE]] = max(1, left / _SAMPLE)
    chosen = np.flatnonzero(weights)
    chosen = chosen[np.argsort(first[chosen])]
    cells = table.pick(first[chosen], [column.name for column in columns]).cells
    chance = chance_of_each([_cell_hashes(column, cells) for column in columns])
    tries = int(sizes.sum()) if others is None else len(others)
    return min(total, round(float((weights * matches)[chosen] @ (tries * chance < _RARE))))
