"""Sets rows aside for assessing the winner, and recognizes the rows that chose it.

A comparison stores hashes of its rows. Fresh rows can equal some of them by chance, but no more
often than they equal each other. So of the values that occur just twice in both tables together,
the share with one in each table is known beforehand, and a binomial test finds an excess.
"""

import base64
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import bdtrc

from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.independence import cell_hashes, combined, could_be_id, hash_texts, text_hashes
from certify.dataset.joining import join_of
from certify.dataset.targets import Located, Opened, table_facts
from certify.errors import InputError
from certify.files import digest_bytes, digest_file, path_from, write_file
from certify.formats.catalog import SchemeSource, anchored
from certify.formats.comparison import Comparison, Holdout, RowHashes
from certify.formats.target import BOXES, DOCUMENT, JOIN, Join
from certify.formats.target_settings import OTHER_TABLES, Reading, TableReading, is_url
from certify.formats.yaml_text import as_yaml
from certify.hub import hub_name
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.readers import Extract

WINNER = "winner.yaml"


def require_share(share: float) -> None:
    if not 0 <= share < 1:
        raise InputError(
            f"--set-aside is {share:g}, but must be a share from 0 to under 1, like 0.3."
        )


def split(drawn: Mask, share: float, seed: int) -> tuple[Ints, Mask]:
    """Return the comparison's rows or units in a random order, and those that are set aside."""
    require_share(share)
    rows = np.flatnonzero(drawn)
    rows = rows[np.argsort(uniform(seed, "compare", rows), kind="stable")]
    count = int(share * len(rows))
    aside = np.zeros(len(drawn), dtype=bool)
    aside[rows[:count]] = True
    return rows[count:], aside


def store_holdout(
    holdout: Holdout, opened: Opened, aside: Mask, folder: Path | None
) -> tuple[Holdout, Reading | None]:
    if folder is None or not aside.any():
        return holdout, None
    rows, dataset = Extract(opened.table, aside), opened.dataset
    path, reading = rows.save(folder, "set-aside")
    rows.sha256 = digest_file(path)
    dataset = replace(dataset, modality=dataset.modality.for_part(rows))
    digest = table_facts(rows, path.name, dataset).sha256
    return holdout.model_copy(update={"file": path.name, "sha256": digest}), reading


def _reading(winner: Located, copy: Reading | None) -> Reading:
    """Values in the copy are replaced already. The other tables are read as they were before."""
    was = winner.target.read
    others = {
        key: TableReading(**was.of(key).model_dump(exclude=set(OTHER_TABLES)))
        for key in OTHER_TABLES
        if key in winner.paths
    }
    return (copy or Reading()).model_copy(update={"text": was.text, "dates": was.dates, **others})


def _join(winner: Located, table: Table) -> Join | None:
    """The joined table stays as it is, so it keeps the settings that the copy no longer needs."""
    join, joined = winner.target.join, join_of(table)
    if join is None or joined is None:
        return None
    read, was = join.read.model_dump(), winner.target.read
    for key in ("replace", "value_labels"):
        shared = {
            name: value for name, value in getattr(was, key).items() if joined.second.find(name)
        }
        read[key] = shared | read[key]
    return join.model_copy(
        update={"read": TableReading(**read | {"trim": was.trim or read["trim"]})}
    )


def _settings(winner: Located, table: Table, reading: Reading | None, out: Path) -> dict[str, Any]:
    """The target, with every file named as it is found from `out`."""
    own = {"read": _reading(winner, reading), JOIN: _join(winner, table)}
    settings = winner.target.model_copy(update=own).model_dump(exclude_defaults=True)
    if "train_data" not in winner.paths:
        settings.pop("train_data", None)
    for key, path in winner.paths.items():
        name = hub_name(path) or path_from(out, path)
        if key == BOXES:
            settings["reasoning"][BOXES] = name
        elif key == JOIN:
            settings[JOIN]["data"] = name
        elif key.startswith(DOCUMENT):
            settings["documents"][key.removeprefix(DOCUMENT)] = name
        else:
            settings[key] = name
    return settings


def write_winner(
    winner: Located,
    table: Table,
    data: str,
    reading: Reading | None,
    scheme: SchemeSource,
    folder: Path,
    out: Path,
    options: RunOptions,
) -> str:
    """Write a target for the winner on the rows set aside, and return the command to assess it."""
    settings = _settings(winner, table, reading, out) | {"data": data}
    write_file(folder / WINNER, as_yaml(settings))
    if isinstance(scheme, Mapping):
        write_file(folder / "scheme.yaml", as_yaml(anchored(scheme)))
        scheme = out / "scheme.yaml"
    # A bare name that starts with a dash would be read as an option.
    target = f"./{out / WINNER}" if str(out).startswith("-") else out / WINNER
    words = [
        "certify",
        "assess",
        target,
        "--scheme",
        scheme,
        "--attach",
        out,
        "--out",
        f"{out}-run",
    ]
    words += ["--trust-model-code"] if options.trust_model_code else []
    words += ["--allow-host", str(options.allow_host)] if is_url(winner.target.model) else []
    return shlex.join(map(str, words))


MAX_ROWS = 50_000
"""The first so many shuffled rows stand for all that were used."""
_ALPHA = 1e-4
_MIN_DISTINCT = 30


def _single_precision(numbers: Floats) -> Floats:
    """A copy of the table may have been saved so."""
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32).astype(float)


def _hashes(kind: str, names: Sequence[str], dataset: Dataset, table: Table) -> Hashes:
    """Comparisons store these, so the way in which they are made must stay."""
    if kind == "unit":
        return text_hashes(table, dataset.columns[names[0]])[0]
    rounding, parts = np.asarray if kind == "with ids" else _single_precision, []
    for rows in table.batches(list(names)):
        if kind == "inputs" and dataset.media:
            parts.append(hash_texts([item or "" for item in dataset.media.contents(rows.cells)]))
        else:
            cells = (cell_hashes(dataset.columns[name], rows.cells, rounding) for name in names)
            parts.append(combined(cells, len(rows.numbers)))
    return np.concatenate(parts)


def _inputs(dataset: Dataset) -> list[str]:
    features = dataset.features
    assert features is not None
    if dataset.target.prompt:  # With its options in another order, it is the same question.
        return [dataset.target.prompt]
    return [name for name in features.inputs if name in features.used]


def _bytes(hashes: Hashes) -> bytes:
    return np.sort(hashes).astype("<u8").tobytes()


def hash_rows(candidates: Sequence[Opened], used: Ints) -> list[RowHashes]:
    """Hash the rows by each candidate's inputs, all columns with and without ids, and unit."""
    table, dataset, used = candidates[0].table, candidates[0].dataset, used[:MAX_ROWS]
    head = next(table.batches(size=1000)).cells
    every = sorted(name for name, column in dataset.columns.items() if column.kind != "other")
    plain = [name for name in every if not could_be_id(dataset.columns[name], head)]
    views = {("inputs", tuple(_inputs(item.dataset))): item.dataset for item in candidates}
    if dataset.modality.reads_columns:  # An image's name tells nothing of its content.
        views["columns", tuple(plain)] = dataset
        views |= {("with ids", tuple(every)): dataset} if plain != every else {}
    found = []
    for (kind, names), own in views.items():
        if names:
            hashes = _hashes(kind, names, own, table)
            whole = digest_bytes(_bytes(hashes)) if kind == "columns" else None
            found.append(_stored(kind, names, hashes[used], whole))
    if dataset.target.unit:
        units, present = text_hashes(table, dataset.columns[dataset.target.unit])
        found.append(_stored("unit", [dataset.target.unit], units[used[present[used]]], None))
    return found


def _stored(kind: str, names: Sequence[str], hashes: Hashes, whole: str | None) -> RowHashes:
    packed = base64.b64encode(_bytes(hashes)).decode()
    return RowHashes.model_validate(
        {"kind": kind, "columns": names, "hashes": packed, "table": whole}
    )


def _unpacked(view: RowHashes) -> Hashes:
    return np.frombuffer(base64.b64decode(view.hashes), dtype="<u8").astype(np.uint64)


def _own_columns(view: RowHashes, dataset: Dataset) -> list[str] | None:
    """The columns of this table that stand for the view's. A model's inputs may be renamed."""
    if view.kind == "unit":
        return [dataset.target.unit] if dataset.target.unit else None
    if view.kind == "inputs" and not dataset.modality.reads_columns:
        return _inputs(dataset)
    if all(
        name in dataset.columns and dataset.columns[name].kind != "other" for name in view.columns
    ):
        return view.columns
    is_alike = view.kind == "inputs" and len(_inputs(dataset)) == len(view.columns)
    return _inputs(dataset) if is_alike else None


def _is_excess(matches: int, tries: int, probability: float) -> bool:
    return matches > 0 and bool(bdtrc(matches - 1, tries, min(1.0, probability)) < _ALPHA)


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
    """Yield notices if the comparison's rows are in an assessment's data, or may be."""
    dataset, views = opened.dataset, comparison.compared_rows or []
    shared_units, can_tell = 0, False
    for view in views:
        if (names := _own_columns(view, dataset)) is None:
            continue
        theirs, every = _unpacked(view), _hashes(view.kind, names, dataset, opened.table)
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
            can_tell |= distinct >= max(_MIN_DISTINCT, len(theirs) / 10)
        if is_found:
            yield Notice("chosen-on-these-rows", others=len(comparison.arms) - 1)
            return
    if shared_units:
        yield Notice("chosen-on-these-units", values=shared_units, unit=dataset.target.unit)
    elif not can_tell:
        yield Notice("compared-rows-alike")
