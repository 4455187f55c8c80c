"""Settles doubts about the form of an input, such as a date, by giving the model each form.

A doubt stands if the predictions differ. Otherwise it cannot change a verdict, and becomes a note.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints
from certify.dataset.features import DateForm, Feature, Features, require_sure_dates
from certify.errors import SettingError
from certify.files import file_errors, scratch_folder
from certify.models.base import Model, NoPredictions, as_floats, attempt, call
from certify.notices import Notice
from certify.tables.base import Table
from certify.text import listed

MAX_TRIAL_ROWS = 2000
MAX_TRIAL_IMAGES = 256

_TEXT_DOUBTS = ("numbers-as-text", "flags-as-text", "text-as-stated", "column-as-text")


def spread(rows: int, most: int) -> Ints:
    """Row numbers from all over a table, which may be sorted. They follow no short period."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def after_trials(
    notes: list[Notice], features: Features, model: Model, table: Table, rows: int
) -> list[Notice]:
    """Return the notices, with a note in place of each doubt that the trials remove."""

    def settled(note: Notice) -> Notice:
        if note.code == "image-paths":
            chosen = table.pick(spread(rows, MAX_TRIAL_IMAGES), list(features.inputs))
            frame = features.frame(chosen.cells)
            if _ignores_names(model, frame):
                return Notice("image-paths-are-harmless", images=len(frame))
        elif note.code == "spaces-in-input":
            name = note.values["column"]
            if _same(*_in_both_forms(features, model, table, name, str.strip)):
                return Notice("spaces-are-harmless", column=name)
        elif note.code in _TEXT_DOUBTS:
            name = note.values["column"]
            convert = features.inputs[name].column.meaning
            given, other = _in_both_forms(features, model, table, name, convert)
            if _same(given, other) or (np.isnan(other).all() and not np.isnan(given).all()):
                return Notice("text-is-harmless", column=name)
        return note

    return [settled(Notice.of(note)) for note in notes]


def response(model: Model, frame: pd.DataFrame) -> Floats:
    """Return a number for each row: from its probabilities, which show more than a decision."""
    if not model.signature.has_probabilities:
        return as_floats(model.predict(frame))
    probabilities = model.probabilities(frame)
    return np.asarray(probabilities @ np.sqrt(np.arange(probabilities.shape[1])))


def responses(model: Model, frame: pd.DataFrame) -> Floats:
    """Return the same as `response`, with NaN for each row on which the model raises."""
    try:
        return call(partial(response, model), frame, may_give_up=True)
    except NoPredictions:
        return np.full(len(frame), np.nan)


def _same(given: Floats, other: Floats) -> bool:
    return bool(np.allclose(given, other, equal_nan=True))


def _in_both_forms(
    features: Features, model: Model, table: Table, name: str, convert: Callable[[str], object]
) -> tuple[Floats, Floats]:
    """The responses to the first rows whose value `convert` changes, before and after it."""
    frames, count = [], 0
    for rows in table.batches(list(features.inputs)):
        frame = features.frame(rows.cells)
        texts = [value for value in frame[name].dropna().unique() if isinstance(value, str)]
        frames.append(frame[frame[name].isin([text for text in texts if convert(text) != text])])
        if (count := count + len(frames[-1])) >= MAX_TRIAL_ROWS:
            break
    given = pd.concat(frames, ignore_index=True).iloc[spread(count, MAX_TRIAL_ROWS)]
    other = given.copy()
    other[name] = pd.Series(list(map(convert, given[name])), index=given.index)
    if convert is str.strip:
        other[name] = other[name].astype(object)
    return responses(model, given), responses(model, other)


def _ignores_names(model: Model, frame: pd.DataFrame) -> bool:
    """Whether copies of the images, in one folder and with numbers for names, fare the same."""
    paths = list(map(Path, frame.iloc[:, 0]))
    with scratch_folder() as folder, file_errors(folder, "write there"):
        copies = [
            str(shutil.copyfile(path, folder / f"{at}{path.suffix}"))
            for at, path in enumerate(paths)
        ]
        renamed = pd.DataFrame({frame.columns[0]: pd.Series(copies, dtype=object)})
        return _same(responses(model, frame), responses(model, renamed))


def settle_dates(features: Features, model: Model, table: Table, notes: list[Notice]) -> None:
    for name, item in features.inputs.items():
        unknown = name in features.used and not item.is_text and not item.categories
        if unknown and item.column.dates.broken:
            require_sure_dates(item.column, table)
    dated = {
        name: item
        for name, item in features.inputs.items()
        if (item.column.dates.spelling or item.column.dates.stated) and not item.categories
    }
    for item in dated.values():
        if item.column.dates.stated:
            item.as_dates = "iso text" if item.is_text else "dates"
    undecided = {
        name: item
        for name, item in dated.items()
        if not item.is_text and not item.column.dates.stated and name in features.used
    }
    if undecided:
        _try_forms(undecided, features, model, table)
    for name, item in dated.items():
        if item.as_dates != "as written":
            require_sure_dates(item.column, table)
            code = "input-as-dates" if item.as_dates == "dates" else "input-as-iso-text"
            notes.append(Notice(code, column=name))


def _try_forms(
    undecided: dict[str, Feature], features: Features, model: Model, table: Table
) -> None:
    cells = next(table.batches(list(features.inputs), MAX_TRIAL_ROWS)).cells
    complete = ~features.frame(cells).isna().any(axis=1).to_numpy()
    cells = cells.filter(complete) if complete.any() else cells

    def answers(form: DateForm) -> Floats | None:
        for item in undecided.values():
            item.as_dates = form
        found = attempt(partial(response, model), features.frame(cells))
        return None if isinstance(found, Exception) or np.isnan(found).all() else found

    written = answers("as written")
    if written is not None and all(item.column.kind == "other" for item in undecided.values()):
        return  # The file has real dates, and the model takes them.
    dates, iso = answers("dates"), answers("iso text")
    taken = [found for found in (written, dates, iso) if found is not None]
    if not all(np.allclose(taken[0], other, equal_nan=True) for other in taken[1:]):
        name, item = next(iter(undecided.items()))
        require_sure_dates(item.column, table)
        raise SettingError(
            f"The model's predictions depend on the form of the dates in {listed(undecided)}. Say "
            f"what it was trained on: text as in this file, with read: {{text: [{name}]}}; dates, "
            "with "
            f'read: {{dates: {{{name}: "{item.column.dates.spelling}"}}}}; or text like '
            "2024-01-31, with both.",
            "data",
        )
    for item in undecided.values():
        if dates is not None:
            item.as_dates = "dates"
        elif written is not None or iso is None:
            item.as_dates = "as written"
