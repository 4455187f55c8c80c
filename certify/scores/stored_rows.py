"""Whether a model's file holds rows of its training data.

A table in the model may have its columns in any order, among others, and scaled. So its columns are
paired with the inputs by content, one by one, for as long as its rows go on matching.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.dataset.extras import Bound
from certify.errors import DoesNotFit
from certify.formats.target_settings import is_url
from certify.models.base import Model
from certify.models.contents import Held, tables_in, tables_in_files
from certify.models.names import DRAW
from certify.models.opening import reloadable
from certify.models.worker.model import ModelSource
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, register

_MAX_MEMBERS = 200_000
_MAX_OUTSIDERS = 20_000
_MAX_INPUTS = 12
"""So many of the most varied inputs are compared."""
_MAX_CANDIDATES = 8
"""For each input, so many of a table's columns are tried."""
_TRIAL_ROWS = 1000
_ROUNDING = 5e-7
_CHANCE = 1e-6
"""A table counts if test rows would match so often with no more than this probability."""


class _Input:
    """One input's distinct values in the training data. A code is an index into them, or -1."""

    def __init__(self, members: "pd.Series[Any]", outsiders: "pd.Series[Any]") -> None:
        self._scalings: list[tuple[float, float]] = []
        if members.dtype.kind in "biuf" and members.notna().any():
            numbers = _numbers(members.to_numpy())
            self._numbers = known = np.unique(numbers[np.isfinite(numbers)])
            self._scalings = [(0.0, 1.0)]
            if len(known) > 1:
                low, median, high = np.nanquantile(numbers, [0.25, 0.5, 0.75])
                self._scalings += [
                    (float(np.nanmean(numbers)), float(np.nanstd(numbers))),
                    (known[0], known[-1] - known[0]),
                    (median, (high - low) or 1.0),
                ]
        else:
            self._texts = pd.Index(_texts(members.dropna().to_numpy())).unique()
        self.members, self.outsiders = (self.codes(s.to_numpy(), 0) for s in (members, outsiders))

    @property
    def is_number(self) -> bool:
        return bool(self._scalings)

    @property
    def readings(self) -> range:
        return range(max(1, len(self._scalings)))

    def codes(self, values: np.ndarray, reading: int) -> Ints:
        """Reading 0 takes the values as they are, and each other one undoes a scaler."""
        if not self.is_number:
            if values.dtype.kind in "biuf":
                return np.full(len(values), -1)
            return self._texts.get_indexer(pd.Index(_texts(values)))
        known, (center, scale) = self._numbers, self._scalings[reading]
        numbers = _numbers(values) * scale + center
        places = ((known[1:] + known[:-1]) / 2).searchsorted(numbers)
        room = _ROUNDING * (np.abs(known[places]) + (abs(center) + scale) * bool(reading))
        return np.where(np.abs(known[places] - numbers) <= room, places, -1)


def _numbers(values: np.ndarray) -> Floats:
    if values.dtype.kind not in "biuf":
        values = pd.to_numeric(pd.Series(_texts(values)), errors="coerce").to_numpy()
    return np.asarray(values, dtype=float)


def _texts(values: np.ndarray) -> list[str]:
    return [str(value).strip() for value in values]


class _Pairing(NamedTuple):
    column: int
    input: _Input
    reading: int


def _keys(keys: Hashes | int, codes: Ints) -> Hashes:
    """Extend each row's key by one more code."""
    return np.asarray(pd.util.hash_array(keys + (codes + 3).astype(np.uint64)))


def _candidates(trial: list[np.ndarray], inputs: list[_Input]) -> Iterator[tuple[_Pairing, Ints]]:
    """Pair each input with the columns that have most of its values."""
    cells = np.concatenate(
        [own if own.dtype.kind in "biuf" else own.astype(object) for own in trial]
    )
    numbers = _numbers(cells)
    for item in inputs:
        for reading in item.readings:
            codes = item.codes(numbers if item.is_number else cells, reading).reshape(
                len(trial), -1
            )
            distinct = (np.diff(np.sort(codes), prepend=-1) > 0).sum(axis=1)
            is_likely = (codes >= 0).mean(axis=1) >= 0.1
            for column in np.argsort(-distinct * is_likely, kind="stable")[:_MAX_CANDIDATES]:
                if is_likely[column]:
                    yield _Pairing(int(column), item, reading), codes[column]


def _pair_columns(columns: list[np.ndarray], inputs: list[_Input]) -> list[_Pairing]:
    """Each step adds the pairing under which most distinct rows match training rows."""
    step = -(-len(columns[0]) // _TRIAL_ROWS)
    left = list(_candidates([column[::step] for column in columns], inputs))
    chosen: list[_Pairing] = []
    own: Hashes | int = 0
    members: Hashes | int = 0
    matches = 0
    while left:
        known = {item: _keys(members, item.members) for item in {pair.input for pair, _ in left}}
        tried = [
            pd.Index(np.unique(_keys(own, codes)[codes >= 0])).isin(known[pair.input]).sum()
            for pair, codes in left
        ]
        if max(tried) <= 0.8 * matches:
            break
        (best, codes), matches = left[int(np.argmax(tried))], max(tried)
        own, members = _keys(own, codes), known[best.input]
        chosen.append(best)
        left = [(p, c) for p, c in left if p.column != best.column and p.input is not best.input]
    return chosen


def _members_in(columns: list[np.ndarray], inputs: list[_Input]) -> Mask | None:
    """Return the training rows that the table has, unless chance explains them."""
    fewest = min(2, len(inputs))
    if len(columns) < fewest or len(pairs := _pair_columns(columns, inputs)) < fewest:
        return None
    keys: list[Hashes | int] = [0, 0, 0]
    for column, item, reading in pairs:
        codes = item.codes(columns[column], reading)
        # A value that no member has must match nothing, not even a member's blank.
        each = (np.where(codes < 0, -2, codes), item.members, item.outsiders)
        keys = list(map(_keys, keys, each))
    own, members, outsiders = np.unique(keys[0]), np.asarray(keys[1]), np.asarray(keys[2])
    is_known = np.all([pair.input.outsiders >= 0 for pair in pairs], axis=0)
    usual = ((np.isin(outsiders, members) & is_known).sum() + 1) / (len(outsiders) + 1)
    matches = int(np.isin(own, members).sum())
    distinct = len(
        pd.DataFrame({p.column: columns[p.column] for p in pairs}).astype(str).drop_duplicates()
    )
    if not matches or betainc(matches, max(distinct, matches) - matches + 1, usual) > _CHANCE:
        return None
    return np.isin(members, own)


class _Found(NamedTuple):
    rows: int
    places: list[str]
    unread: list[str]


def _search(
    model: Model, source: ModelSource | None, members: pd.DataFrame, outsiders: pd.DataFrame
) -> _Found:
    """This runs where the model is."""
    varied = (
        members.drop(columns=DRAW, errors="ignore")
        .nunique()
        .sort_values(ascending=False, kind="stable")
    )
    inputs = [_Input(members[name], outsiders[name]) for name in varied.index[:_MAX_INPUTS]]
    tables: Iterator[Held] = tables_in(model, "the model")
    if source is not None:
        files = tables_in_files(source.path, source.facts, trust_code=source.trust_code)
        tables = itertools.chain(tables, files)
    matched, by_design, places, unread = np.zeros(len(members), dtype=bool), 0, set(), set()
    for table in tables:
        if table.is_unread:
            unread.add(table.place)
        elif table.rows:
            by_design = max(by_design, table.rows)
            places.add(table.place)
        elif table.columns and (found := _members_in(table.columns, inputs)) is not None:
            matched |= found
            places.add(table.place)
    return _Found(max(by_design, int(matched.sum())), sorted(places), sorted(unread))


def _find_rows(context: PrepareContext) -> int:
    features = context.dataset.features
    if features is None or is_url(context.dataset.target.model):
        raise DoesNotFit(Notice("needs-model-file"))
    training = context.other_table("train_data", labelled=False)
    test = Bound(context.subject.table, context.dataset)
    members = context.batch_of(
        training, context.shuffled(training, "members")[:_MAX_MEMBERS]
    ).inputs
    outsiders = context.batch_of(test, context.shuffled(test, "outsiders")[:_MAX_OUTSIDERS]).inputs
    if model := reloadable(context.model):
        found = _Found(
            *model.remote.apply("being searched", _search, model.source, members, outsiders)
        )
    else:
        found = _search(context.model, None, members, outsiders)
    if found.places:
        context.remarks.append(Notice("rows-stored-in", places=found.places))
    if found.unread:
        context.notes.append(Notice("contents-unread", places=found.unread))
    return found.rows


@register(prepare=Prepare(_find_rows))
def stored_training_rows(batch: Batch, *, prepared: int) -> Scores:
    """How many training rows the model holds. It is the same for every row."""
    return Scores(np.full(batch.size, prepared))
