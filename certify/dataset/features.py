"""Turns a table's cells into the columns that a model was trained to receive."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.dataset.joining import input_notices, own_columns
from certify.errors import InputError, SettingError
from certify.formats.target import Target
from certify.models.base import MAX_GARBLED_SHARE, Signature
from certify.models.names import DRAW, source_column
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column, as_text
from certify.tables.notation import ISO, DateSpelling, Notation, is_decorated, parse
from certify.tables.spelling import MARKERS, Matcher
from certify.text import listed, plural, quoted, suggestion

DateForm = Literal["as written", "dates", "iso text"]

_RARE_VALUES = 0.1
"""Of the categories that a model knows, a sample may lack this share by chance."""


class Feature:
    """One input of the model."""

    def __init__(
        self, column: Column, typed: bool, categories: Sequence[object], is_text: bool
    ) -> None:
        self.column = column
        self.categories = [value for value in categories if not pd.isna(np.array(value))]
        self.as_dates: DateForm = "as written"
        self.is_text = is_text
        self._by_date: dict[str, int] = {}
        self._typed = typed
        self._textual = is_text or any(isinstance(value, str) for value in self.categories)
        self._matcher = Matcher(map(str, self.categories))
        self._missing: object = None if any(value is None for value in categories) else np.nan
        # A CSV file cannot tell an empty text from no value, so the model's own kind is taken.
        knows_empty = any(isinstance(value, str) and not value for value in self.categories)
        only_empty = knows_empty and len(self.categories) == len(categories)
        self._blank = "" if only_empty else self._missing

    def category(self, text: str) -> int | None:
        if self._by_date:
            return self._by_date.get(text)
        found = self._matcher.find(text)
        return self._matcher.find(self.column.tidy(text)) if found is None else found

    def known_dates(self) -> DateSpelling:
        """Return how the model's categories are spelled, if they are dates."""
        spelling = DateSpelling()
        spelling.observe(pa.array(map(str, self.categories), pa.string()))
        return spelling

    def match_dates(self) -> bool:
        """Match values as dates, if the model knows dates as text in another spelling."""
        texts = [text for text in self.column.counts or () if text.strip() not in MARKERS]
        known = list(map(str, self.categories))
        theirs = self.known_dates()
        if not theirs.spelling or theirs.doubt("") or set(texts) <= set(known):
            return False
        places = {day: at for at, day in enumerate(theirs.canonical([*known]))}
        days = zip(texts, self.column.dates.canonical([*texts]), strict=True)
        self._by_date = {text: places[day] for text, day in days if day in places}
        return True

    def _dates(self, cells: pa.Table) -> "pd.Series[Any]":
        indices, texts = self.column.encode(cells)
        if self.as_dates == "dates":
            distinct = parse(texts, self.column.dates.spelling or ISO)
        else:
            days = self.column.dates.canonical(texts)
            distinct = pd.Series([day or self._missing for day in days], dtype=object)
        return distinct.iloc[indices].reset_index(drop=True)

    def _goes_by_spelling(self) -> bool:
        column, known = self.column, bool(self.categories)
        if self._typed:
            return self._textual or (known and column.is_written)
        return self._textual or column.kind == "text" or (column.codes and not known)

    def values(self, cells: pa.Table) -> "pd.Series[Any]":
        if self.as_dates != "as written":
            return self._dates(cells)
        column = self.column
        if self._goes_by_spelling():
            encoded = as_text(cells[column.name]).dictionary_encode(null_encoding="encode")
            values = np.array(list(map(self._value, encoded.dictionary.to_pylist())), dtype=object)
            return pd.Series(values[encoded.indices.to_numpy()], dtype=object)
        if self._typed:
            series: pd.Series[Any] = cells[column.name].to_pandas()
        else:
            series = self._parsed(column.stored(cells))
        if series.dtype == object or (self._missing is None and column.kind == "text"):
            held = series.to_numpy(dtype=object, copy=True)
            held[series.isna().to_numpy()] = self._missing
            return pd.Series(held, dtype=object)
        return series

    def _parsed(self, numbers: Floats) -> "pd.Series[Any]":
        if self.column.kind == "boolean":
            flags = pd.Series(numbers == 1)
            return (
                flags.astype(object).mask(np.isnan(numbers)) if np.isnan(numbers).any() else flags
            )
        if any(isinstance(value, np.float32) for value in self.categories):
            return pd.Series(numbers.astype(np.float32))
        return pd.Series(numbers.astype(np.int64) if self.column.integers else numbers)

    def _value(self, text: str | None) -> object:
        if text is None:
            return self._missing
        if not text.strip() and text not in self.categories:
            return text if self._typed else self._blank
        if not text and not self._typed:
            return self._blank
        found = self.category(text)
        if found is not None:
            return self.categories[found]
        return self._missing if self._stands_for_missing(text) else text

    def _stands_for_missing(self, text: str) -> bool:
        """pandas reads `NA` as missing, so a model trained from a CSV file never saw the word."""
        is_numbers = self.column.kind == "number" or (self.column.mixed and not self.is_text)
        known = bool(self.categories) or is_numbers
        return known and not self._typed and text.strip() in MARKERS

    def varies(self, rows: int) -> bool:
        """Return whether the data has two values that the model can tell apart."""
        column = self.column
        if column.counts is None:
            return True
        seen = set(map(self.category if self.categories else column.tidy, column.counts))
        return len(seen | ({None} if column.counts.total() < rows else set())) > 1

    def untried(self, rows: int) -> Iterator[Notice]:
        """Yield what could keep a measure of this input's influence from finding it."""
        name, counts = self.column.name, self.column.counts
        if not self.varies(rows):
            yield Notice("input-constant", column=name)
        elif counts is not None and (lacking := self._lacking(counts)):
            # Values that are rare show that others are missed by chance.
            rare = sum(count <= max(2, rows / 100) for count in counts.values())
            by_chance = _RARE_VALUES * len(self.categories) + rare
            code = "rare-categories-untried" if lacking <= by_chance else "categories-untried"
            yield Notice(code, column=name, values=lacking)

    def _lacking(self, texts: Iterable[str]) -> int:
        """How many of the model's categories none of these texts stands for."""
        present, known = set(map(self.category, texts)), enumerate(self.categories)
        return sum(at not in present and bool(str(value).strip()) for at, value in known)

    def _untidy(self) -> Iterator[Notice]:
        """The model does not say which values it knows, so nothing can be matched to them."""
        column = self.column
        stays_text = self._goes_by_spelling() or (self._typed and column.is_written)
        if stays_text and column.kind in ("number", "boolean"):
            code = "numbers-as-text" if column.kind == "number" else "flags-as-text"
            yield Notice("text-as-stated" if self.is_text else code, column=column.name)
        if column.kind != "text":
            return
        if column.mixed and column.first_text:
            if not self.is_text:
                yield Notice("column-as-text", column=column.name, row=column.first_text[0])
        elif column.has_spaces and not self.is_text:
            yield Notice("spaces-in-input", column=column.name)

    def _spellings(self, table: Table) -> Iterator[tuple[str, int]]:
        """Each spelling with its rows. Too many for the profile are counted batch by batch."""
        if self.column.counts is not None or self.column.kind == "other":
            yield from (self.column.counts or {}).items()
            return
        for rows in table.batches([self.column.name]):
            indices, texts = self.column.encode(rows.cells)
            yield from ((t, int(n)) for t, n in zip(texts, np.bincount(indices), strict=True) if t)

    def notes(self, table: Table, *, is_protected: bool) -> Iterator[Notice]:
        """Yield notices with counts only, since the values themselves could be personal."""
        if not self.categories:
            yield from self._untidy()
            return
        name, filled, respelled, unseen, markers = self.column.name, 0, 0, 0, 0
        for text, count in self._spellings(table):
            filled += count
            if (found := self.category(text)) is not None:
                respelled += count * (self._textual and self.categories[found] != text)
            elif text.strip() not in MARKERS:
                unseen += count
            elif not self._stands_for_missing(text):
                markers += count  # These are blank in a CSV file, so they block in no format.
        if respelled:
            yield Notice("values-respelled", column=name, rows=respelled)
        # However small a group is, the model must know it under the name that it has in the data.
        renamed = is_protected and unseen and self._lacking(self.column.counts or ())
        if renamed or unseen > MAX_GARBLED_SHARE * filled:
            yield Notice("many-unseen-values", column=name, rows=unseen + markers)
        elif unseen or markers:
            yield Notice("few-unseen-values", column=name, rows=unseen + markers)


@dataclass(frozen=True)
class Features:
    """All the inputs, in the model's order."""

    inputs: Mapping[str, Feature]
    used: frozenset[str]
    """The inputs that can reach the part of the model that predicts."""
    seed: int | None = None
    """Only for a model that predicts at random."""

    def frame(self, cells: pa.Table, numbers: Ints | None = None) -> pd.DataFrame:
        """Return the rows as the model gets them. `numbers` are theirs in the table.

        A model that predicts at random gets each row's draw as a last column. So the draw stays
        with the row, however that is batched, copied or altered.
        """
        frame = pd.DataFrame({name: item.values(cells) for name, item in self.inputs.items()})
        if self.seed is not None:
            numbers = np.arange(len(frame)) if numbers is None else numbers
            frame[DRAW] = uniform(self.seed, "prediction", numbers)
        return frame


def label_as_input(label: str | None) -> SettingError:
    return SettingError(
        f"The model takes the label {quoted(label)} as an input, so it is told the outcome. "
        "Train it without that column.",
        "label",
    )


def bind_features(
    signature: Signature,
    target: Target,
    table: Table,
    columns: Mapping[str, Column],
    notes: list[Notice],
) -> Features:
    names = _input_names(signature, target, table, notes)
    keys: Sequence[str | int] = signature.inputs or range(len(names))
    used = frozenset(
        name for name, key in zip(names, keys, strict=True) if key not in signature.ignored
    )
    if target.label in used:
        raise label_as_input(target.label)
    texts = [table.find(name) for name in target.read.text]
    for index, name in enumerate(target.read.text):
        if texts[index] is None:
            table.require(name, "read", "text", index)
    texts += map(table.find, target.join.read.text if target.join else ())
    notes += input_notices(table, [name for name in names if name in used])
    protected = {table.find(name) for item in target.protected for name in item.columns}
    inputs = {}
    for name, key in zip(names, keys, strict=True):
        categories = signature.categories.get(key, ())
        is_declared = key in signature.texts and not categories
        column, typed = columns[name], table.origin(name).typed
        if typed and column.notation.percent:  # The model was trained on this very text.
            column = replace(column, kind="text", notation=Notation())
        inputs[name] = Feature(column, typed, categories, name in texts or is_declared)
        _require_readable(inputs[name], table)
        if name in used:
            found = inputs[name].notes(table, is_protected=name in protected)
            # Nobody need answer for what the model's own file says.
            notes.extend(n for n in found if not (is_declared and n.code == "text-as-stated"))
    return Features(inputs, used, signature.seed)


def _require_readable(feature: Feature, table: Table) -> None:
    column = feature.column
    if not feature.is_text and not any(isinstance(value, str) for value in feature.categories):
        column.require_certain()
        if column.kind == "number" and (percent := column.notation.percent):
            raise InputError(
                f"{table.name}: column {quoted(column.name)} holds {quoted(percent)}, and the "
                "model could take percentages on either scale. Write them as it was trained, such "
                "as 44 or 0.44, or list the column under read: {text: [COLUMN]}."
            )
        if column.mixed and column.first_text and is_decorated(column.first_text[1]):
            column.require_numbers("written plainly (or be under read: {text: [COLUMN]})")
    if feature.categories and column.dates.spelling and feature.match_dates():
        require_sure_dates(column, table)
    elif column.kind == "number" and feature.known_dates().spelling:
        raise InputError(
            f"{table.name}: the model knows column {quoted(column.name)} as dates, but it holds "
            "numbers. Save them as dates, such as 2024-01-31."
        )


def require_sure_dates(column: Column, table: Table) -> None:
    """Stop unless the column's dates can be read in one way only, and record that way."""
    if doubt := column.dates.doubt(column.name):
        raise InputError(f"{table.name}: column {quoted(column.name)} {doubt}")
    if column.kind == "text" and not column.dates.stated:
        recorded = table.reading.dates if table.reading else {}
        table.record(dates={**recorded, column.name: column.dates.spelling})


def _agree(target: Target, inputs: Sequence[str]) -> bool:
    """`features` leaves out what the model takes besides the columns that it was fitted on."""
    further = [*(target.offset or ()), target.exposure, *target.sensitive_features]
    further += [name for item in target.protected for name in item.columns]
    count = len(target.features)
    return target.features == list(inputs[:count]) and set(inputs[count:]) <= set(further)


def _input_names(
    signature: Signature, target: Target, table: Table, notes: list[Notice]
) -> list[str]:
    if signature.inputs is not None:
        if target.features and not _agree(target, signature.inputs):
            raise SettingError(
                f"The model names its own inputs, {listed(signature.inputs)}. Remove features.",
                "features",
            )
        found = {
            name: table.find(name)
            or table.find(source_column(name, signature.inputs, table.columns))
            for name in signature.inputs
        }
        names = [column for column in found.values() if column]
        uses = Counter(names)
        missing = [
            name for name, at in found.items() if at is None or (uses[at] > 1 and at != name)
        ]
        if missing:
            spare = [name for name in table.columns if name not in signature.inputs]
            hint = suggestion(missing[0], spare)
            raise SettingError(
                f"The model needs {listed(missing, 30)}, which {table.name} lacks.{hint} Add or "
                "rename the columns.",
                "data",
            )
        return names
    for index, name in enumerate(target.features):
        if table.find(name) is None:
            table.require(name, "features", index)
    others = [name for name in own_columns(table) if name not in target.non_inputs]
    names = [table.find(name) or name for name in target.features] or others
    if signature.width not in (None, len(names)):
        raise SettingError(
            f"The model takes {plural(signature.width or 0, 'column')} without names, not "
            f'{len(names)}. List them in the order of training, as "features: [a, b]".',
            "features" if target.features else "model",
        )
    if not target.features:
        # A function finds its columns by name. A matrix has only their order.
        by_position = len(names) > 1 and (signature.width or signature.device)
        code = "input-order-guessed" if by_position else "inputs-by-name"
        notes.append(Notice(code, columns=names))
    return names
