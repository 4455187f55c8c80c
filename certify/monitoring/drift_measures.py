"""Chooses what is tested for drift, reads it from rows, and sorts it into bins.

A measure's bins are those of its values, then one for blanks, then one for rows that it is not
about. Each tested share is a sum of some bins, over a sum of more.
"""

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.bounds.drift import reference_shares
from certify.dataset.binding import Dataset
from certify.dataset.identifiers import name_words, names_a_case, names_a_person
from certify.dataset.joining import join_of
from certify.dataset.media import Images
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Opened
from certify.errors import InputError
from certify.formats.disclosure import MIN_CELL
from certify.formats.drift import Aspect, Measure, Subject
from certify.formats.generation import GENERATION
from certify.models.base import Model, call
from certify.scores.predictions import BatchPredictions
from certify.tables.base import Rows, Table, as_text
from certify.tables.columns import Column
from certify.tables.images import read_image, to_pixels
from certify.tables.spelling import MARKERS, loose_key, name_key

Values = np.ndarray[Any, Any]
"""Floats with NaN for a blank, or else texts with None."""

_REFERENCE_ROWS, _REFERENCE_MEDIA = 50_000, 2000
_QUANTILES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
_MAX_VALUES, _MAX_KNOWN, _MAX_GROUPS, _MIN_GROUP = 12, 300, 30, 30
_COMMON = 0.02
_OF_IMAGES: tuple[Aspect, ...] = ("width", "height", "brightness", "contrast")
_OF_TEXTS: tuple[Aspect, ...] = ("length", "non-letters")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD, _NON_LETTERS = rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+", r"\pN+|[^\pL\pM\pN\s]"
"""A number counts once, so that a counter in a template does not make texts longer."""
_LARGEST = {
    "year": 99,
    "quarter": 4,
    "season": 4,
    "month": 12,
    "week": 53,
    "weekday": 7,
    "day": 366,
    "hour": 24,
    "minute": 1440,
}
"""The parts of the calendar, with the largest number that each can have unless it has a year."""
_CALENDAR = "|".join(_LARGEST)
_PART = re.compile(rf"(?:\w+ )+(?<!per )(?<!last )({_CALENDAR})")
_MOVING = re.compile(
    rf"(\w+ )*(date|datetime|timestamp|ts|(?<=ed )(at|on))|{_CALENDAR}"
    r"|time|period|index|row|unnamed 0|seq|sequence|counter|batch|run"
)
_ID = re.compile(r"(\w+ )*(id|uuid|guid)")


def _fits_calendar(column: Column, numbers: Values, part: str) -> bool:
    """`order_month` does, and so does a count of months that only rises. `pay_month` does not."""
    if numbers.dtype == object or not len(numbers := numbers[np.isfinite(numbers)]):
        return True
    low, high = np.quantile(numbers, [0.05, 0.95])
    has_year = any(1900 * unit <= low <= high < 2100 * unit for unit in (1, 10, 100, 10_000))
    is_part = not column.fractions and (has_year or 0 <= low <= high <= _LARGEST[part])
    return bool(is_part or (np.diff(numbers) >= 0).all())


def always_moves(column: Column, numbers: Values, rows: int, is_input: bool) -> bool:
    """Return whether a column is an id, a date or a counter. `numbers` are in the table's order."""
    words = name_words(column.name)
    if column.kind == "other" or column.dates.spelling or column.dates.broken:
        return True
    if _MOVING.fullmatch(words) or (_ID.fullmatch(words) and not is_input):
        return True
    if (part := _PART.fullmatch(words)) and _fits_calendar(column, numbers, part[1]):
        return True
    if names_a_person(column) or names_a_case(column, rows):
        return True
    if numbers.dtype == object or len(numbers := numbers[~np.isnan(numbers)]) < 2 * MIN_CELL:
        return False
    if any(9e8 * unit < column.low <= column.high < 22e8 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True  # Seconds since 1970, or parts of them.
    if column.fractions or len(np.unique(numbers)) < len(numbers):
        return False
    repeats_by_chance = len(numbers) ** 2 / 2 / (np.ptp(numbers) + 1)
    return bool(repeats_by_chance > 7 or (np.diff(numbers) > 0).all())


class Reader:
    """Reads subjects from some rows. The model is asked at most once for each kind of output."""

    def __init__(self, dataset: Dataset, model: Model | None, rows: Rows) -> None:
        self._dataset, self._model, self._rows = dataset, model, rows
        self._outputs = BatchPredictions(dataset, model, rows)

    def read(self, subject: Subject, as_numbers: bool) -> Values:
        if subject.aspect == "decision":
            return self._decisions
        if subject.aspect == "score":
            return self._scores
        if subject.aspect in _OF_IMAGES:
            return self._images[:, _OF_IMAGES.index(subject.aspect)]
        column, cells = self._dataset.columns[subject.column], self._rows.cells
        if subject.aspect in _OF_TEXTS:
            texts = as_text(cells[column.name]).fill_null("")
            sizes = pc.count_substring_regex(texts, _WORD).to_numpy().astype(float)
            sizes[sizes == 0] = np.nan
            if subject.aspect == "length":
                return np.asarray(sizes)
            return np.asarray(pc.count_substring_regex(texts, _NON_LETTERS).to_numpy() / sizes)
        if as_numbers and column.kind in ("number", "boolean") and not column.doubt:
            return column.numbers(cells)
        indices, spellings = column.encode(cells)
        if as_numbers:
            parsed = pd.to_numeric(pd.Series(spellings, dtype=object), errors="coerce")
            return np.asarray(parsed, dtype=float)[indices]
        tidy = [None if not t or t.strip() in MARKERS else column.tidy(t) for t in spellings]
        return np.array(tidy, dtype=object)[indices]

    def groups(self, attribute: str) -> Values:
        names = self._dataset.attributes[attribute].names(self._rows)
        return np.array(names.to_pylist(), dtype=object)

    @cached_property
    def _decisions(self) -> Values:
        found = self._outputs.predictions
        if self._dataset.task.is_numeric:
            return _steady(found)
        classes = np.array([*self._dataset.outcomes.classes, None], dtype=object)
        return np.asarray(classes[np.nan_to_num(found, nan=-1).astype(int)])

    @cached_property
    def _scores(self) -> Floats:
        dataset, model = self._dataset, self._model
        if dataset.vocabulary.scores:
            return dataset.vocabulary.scores.numbers(self._rows.cells)
        assert model is not None

        def score(frame: pd.DataFrame) -> Floats:
            found, named = np.asarray(model.probabilities(frame)), dataset.outcomes.thresholded
            return np.asarray(found[:, named].sum(axis=1) if named else found.max(axis=1))

        return _steady(call(score, self._outputs.frame, skip=dataset.bad_values))

    @cached_property
    def _images(self) -> Floats:
        media, target = self._dataset.modality, self._dataset.target
        assert isinstance(media, Images)
        files = media.images.of(self._dataset.columns[str(target.image)], self._rows.cells)
        found = np.full((len(files), len(_OF_IMAGES)), np.nan)
        for at, file in enumerate(files):
            try:
                if file:
                    pixels = to_pixels(read_image(Path(file.path)), target.preprocess.white)
                    found[at] = *file.size, pixels.mean(), pixels.std()
            except InputError:
                continue  # A damaged image counts as a blank.
        return found


def _steady(numbers: Floats) -> Floats:
    """Drop the digits in which a model's outputs differ from machine to machine."""
    fractions, exponents = np.frexp(np.asarray(numbers, dtype=float))
    return np.asarray(np.ldexp(np.round(fractions * 2**20) / 2**20, exponents))


def _subjects(opened: Opened, ignored: Sequence[str]) -> Iterator[Subject]:
    """The outputs, then the inputs. Of recorded outputs, any other column may be an input."""
    dataset, target = opened.dataset, opened.dataset.target
    if dataset.task.name != GENERATION:
        yield Subject(column=target.prediction or "decision", aspect="decision")
        if dataset.vocabulary.scores or (dataset.has_probabilities and not dataset.task.is_numeric):
            yield Subject(column=target.prediction or "score", aspect="score")
    elif target.prediction:
        yield from (Subject(column=target.prediction, aspect=aspect) for aspect in _OF_TEXTS)
    names = [name for item in dataset.attributes.values() for name in item.column_names]
    if media := [target.prompt] if target.prompt else target.media_columns:
        names = [*media, *names]
    elif dataset.features:
        names = [*(n for n in dataset.features.inputs if n in dataset.features.used), *names]
    else:
        second = (joined := join_of(opened.table)) and joined.second
        apart = (*target.non_inputs, target.prediction, target.finish_reason)
        names += [n for n in dataset.columns if n not in apart and not (second and second.find(n))]
    for name in dict.fromkeys(names):
        aspects = (_OF_IMAGES if target.image else _OF_TEXTS) if name in media else ["value"]
        if name_key(name) not in map(name_key, ignored):
            yield from (Subject(column=name, aspect=aspect) for aspect in aspects)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits above `low` and up to `high`."""
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-top - 1, 17 - top):
        if low < (near := round(low / 2 + high / 2, digits)) <= high:
            return near + 0.0
    return high


def cuts_of(numbers: Floats) -> list[float]:
    """Return round numbers near some quantiles, and on both sides of a value that is common."""
    ordered = np.sort(numbers[np.isfinite(numbers)])
    count, cuts = len(ordered), set()
    reach = max(_COMMON * count, MIN_CELL / 2)
    for middle in np.multiply(_QUANTILES, count) if count else ():
        low, high = (
            float(ordered[int(np.clip(middle + by, 0, count - 1))]) for by in (-reach, reach)
        )
        if low < high:
            cuts.add(_roundest(low, high))
            continue
        below, above, step = ordered[ordered < low], ordered[ordered > low], abs(low) / 100 or 0.01
        cuts.add(_roundest(float(below[-1]) if len(below) else low - step, low))
        cuts.add(_roundest(low, float(above[0]) if len(above) else low + step))
    return sorted(cuts)


def _hash(text: str) -> int:
    return zlib.crc32(loose_key(text).encode(errors="replace"))


def bin_count(measure: Measure) -> int:
    """Categories have two bins besides their `values`: for rare ones, and for new ones."""
    return (len(measure.cuts) + 1 if measure.cuts else len(measure.values) + 2) + 2


def bins_of(measure: Measure, values: Values, groups: Values | None = None) -> Ints:
    """Return each row's bin. `groups` are the rows' values of the measure's attribute."""
    count = bin_count(measure)
    blank = count - 2 if measure.tests_blanks else count - 1
    if measure.cuts:
        bins = np.where(np.isnan(values), blank, np.searchsorted(measure.cuts, values, "right"))
    else:
        indices, texts = pd.factorize(values)
        places = dict.fromkeys(measure.known or (), len(measure.values))
        places |= {_hash(text): at for at, text in enumerate(measure.values)}
        bins = np.array([*(places.get(_hash(str(t)), count - 3) for t in texts), blank])[indices]
    if measure.group:
        bins = np.where(groups == measure.group[1], bins, count - 1)
    return bins.astype(np.uint8)


def shares_of(measure: Measure) -> tuple[Floats, Floats]:
    """Return which bins (rows) each share (columns) counts, and out of which."""
    bins, count = np.arange(bin_count(measure)), bin_count(measure)
    counted = [bins <= at for at in range(len(measure.cuts))]
    counted += [bins == at for at in range(len(measure.values))]
    counted += [bins == count - 3] * (measure.known is not None)
    among = [bins < count - 2] * len(counted) + [bins < count - 1] * measure.tests_blanks
    counted += [bins == count - 2] * measure.tests_blanks
    return np.array(counted, float).reshape(-1, count).T, np.array(among, float).reshape(
        -1, count
    ).T


def tally(measure: Measure, bins: Ints, places: Ints, count: int, weights: Floats) -> Floats:
    """Return the weighted hits and totals of each share, for each of `count` places."""
    width = bin_count(measure)
    sums = np.bincount(places * width + bins, weights, count * width).reshape(count, width)
    return np.array([sums @ matrix for matrix in shares_of(measure)])


class ReferenceSample(NamedTuple):
    """The units of the reference's rows, from 0, and what each row counts."""

    units: Ints
    weights: Floats

    def common(self, values: Values) -> "pd.Series[int]":
        """The units that have each value, under its first spelling, the most first."""
        indices, texts = pd.factorize(values)
        first: dict[int, str] = {}
        merged = np.array([*(first.setdefault(_hash(t), t) for t in texts), None], dtype=object)
        units = pd.Series(self.units).groupby(merged[indices]).nunique()
        return units.sort_values(ascending=False, kind="stable")

    def cuts(self, numbers: Floats) -> list[float]:
        """Cuts are published, so each unit counts once, and a few people's values give none."""
        known = np.flatnonzero(np.isfinite(numbers))
        each = numbers[known[np.unique(self.units[known], return_index=True)[1]]]
        return cuts_of(each) if len(each) >= MIN_CELL else []

    def measured(self, measure: Measure, bins: Ints) -> Measure:
        hits, totals = tally(measure, bins, self.units, int(self.units.max()) + 1, self.weights)
        was, sizes = reference_shares(hits, totals)
        people = np.array([(hits > 0).sum(axis=0), (totals - hits > 1e-9 * totals).sum(axis=0)])
        small = np.flatnonzero(is_small(*people)).tolist()
        return measure.model_copy(
            update={"was": was.tolist(), "sizes": sizes.tolist(), "small": small}
        )

    def of_categories(self, measure: Measure, values: Values) -> Measure:
        """Values that only one unit has tell how many new ones to expect, after Good and Turing."""
        units = self.common(values)
        named = units[units >= max(MIN_CELL, _COMMON * units.sum())].index[:_MAX_VALUES].tolist()
        known = sorted(map(_hash, units.index)) if 0 < len(units) <= _MAX_KNOWN else None
        measure = measure.model_copy(update={"values": named, "known": known})
        repeated = known and list(map(_hash, units.index[units > 1]))
        return self.measured(
            measure, bins_of(measure.model_copy(update={"known": repeated}), values)
        )


def is_small(hits: Values, misses: Values) -> Values:
    """Return where a share of these people would give away a small cell."""
    fewer = np.minimum(hits, misses)
    return np.asarray((hits + misses < MIN_CELL) | ((fewer > 0) & (fewer < MIN_CELL)))


class Reference(NamedTuple):
    measures: list[Measure]
    left_out: list[str]
    rows: int


def take_reference(opened: Opened, ignored: Sequence[str]) -> Reference:
    """Measure the target's data, or random units of it if it is large."""
    dataset, sampling = opened.dataset, Sampling.of(opened.dataset, opened.table)
    most = _REFERENCE_MEDIA if dataset.media else _REFERENCE_ROWS
    drawn = uniform(0, "drift/reference", sampling.clusters) < most / dataset.rows
    drawn |= sampling.clusters == (-1 if drawn.any() else 0)
    subjects = list(_subjects(opened, ignored))
    numeric = {n for n, c in dataset.columns.items() if c.kind == "number" and not c.codes}
    parts: list[list[Values]] = []
    for rows in opened.table.batches(_columns(dataset, subjects), dataset.batch_rows):
        if drawn[rows.numbers].any():
            reader = Reader(dataset, opened.model, rows.where(drawn[rows.numbers]))
            parts.append([reader.read(item, item.column in numeric) for item in subjects])
            parts[-1] += map(reader.groups, dataset.attributes)
    read = list(map(np.concatenate, zip(*parts, strict=True)))
    groups = dict(zip(dataset.attributes, read[len(subjects) :], strict=True))
    sample = ReferenceSample(pd.factorize(sampling.clusters[drawn])[0], sampling.shares[drawn])
    protected = {name for item in dataset.attributes.values() for name in item.column_names}
    inputs = dataset.features.used if dataset.features else frozenset()
    measures, left_out = [], list(ignored)
    for subject, values in zip(subjects, read, strict=False):
        name, is_input = subject.column, subject.column in inputs
        # Blank groups are the matter of doubts, and a blank score makes a blank decision.
        tests_blanks = subject.aspect in ("value", "decision", "length", "brightness")
        tests_blanks &= is_input or name not in protected
        measure = Measure(**dict(subject), tests_blanks=tests_blanks)
        is_plain = subject.aspect == "value" and name not in protected
        if is_plain and always_moves(dataset.columns[name], values, dataset.rows, is_input):
            left_out.append(name)
            measures += [sample.measured(measure, bins_of(measure, values))] if is_input else []
        elif values.dtype == object and subject.aspect != "decision":
            measures.append(sample.of_categories(measure, values))
        else:
            measures += _of_numbers_or_decisions(measure, values, dataset, sample, groups)
    return Reference([item for item in measures if item.was], left_out, int(drawn.sum()))


def _of_numbers_or_decisions(
    measure: Measure,
    values: Values,
    dataset: Dataset,
    sample: ReferenceSample,
    groups: dict[str, Values],
) -> Iterator[Measure]:
    if values.dtype == object:
        classes, units = dataset.outcomes.classes, sample.common(values)
        named = [classes[at] for at in dataset.outcomes.thresholded]
        named = list(dict.fromkeys([*named, *units.index, *classes]))
        measure = measure.model_copy(
            update={"values": named[: 1 if len(named) == 2 else _MAX_VALUES]}
        )
    else:
        measure = measure.model_copy(update={"cuts": sample.cuts(values)})
    yield sample.measured(measure, bins_of(measure, values))
    for attribute, own in groups.items() if measure.aspect == "decision" else ():
        units = sample.common(own)
        for name in units[units >= _MIN_GROUP].index[:_MAX_GROUPS] if len(units) > 1 else ():
            within = measure.model_copy(update={"group": (attribute, name), "tests_blanks": False})
            yield sample.measured(within, bins_of(within, values, own))


def _columns(dataset: Dataset, subjects: Sequence[Subject]) -> list[str]:
    own = (item.column for item in subjects if item.column in dataset.columns)
    return [*dataset.needed_columns, *own]


def sort_rows(
    measures: Sequence[Measure], table: Table, dataset: Dataset, model: Model | None
) -> list[Ints]:
    """Return each measure's bins for a batch. A column that it lacks is blank."""
    spelled = {name_key(name): name for name in dataset.columns}
    own = [
        item.model_copy(update={"column": spelled.get(name_key(item.column), item.column)})
        for item in measures
    ]
    parts = []
    for rows in table.batches(_columns(dataset, own), dataset.batch_rows):
        reader, found = Reader(dataset, model, rows), []
        groups = {name: reader.groups(name) for name in {m.group[0] for m in own if m.group}}
        for item in own:
            is_there = item.column in dataset.columns or item.aspect in ("decision", "score")
            blanks = np.full(len(rows.numbers), np.nan)
            values = reader.read(item, bool(item.cuts)) if is_there else blanks
            found.append(bins_of(item, values, groups[item.group[0]] if item.group else None))
        parts.append(found)
    return list(map(np.concatenate, zip(*parts, strict=True)))
