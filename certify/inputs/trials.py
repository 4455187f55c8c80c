"""Settles doubts about the form of an input by asking the model in the other form too.

A doubt stands if the answers differ. Otherwise it cannot change a verdict, and becomes a note.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from certify.files import file_errors, scratch_folder
from certify.inputs.features import Features
from certify.inputs.models import Model, NoAnswers, call
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.stats.arrays import Floats, Ints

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
    """The notices, with a note in place of each doubt that the model's answers remove."""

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
    """One number for each row. A probability shows a difference that a decision could hide."""
    if not model.signature.has_probabilities:
        return model.predict(frame)
    probabilities = model.probabilities(frame)
    return np.asarray(probabilities @ np.sqrt(np.arange(probabilities.shape[1])))


def responses(model: Model, frame: pd.DataFrame) -> Floats:
    """Like `response`, with NaN for each row on which the model raises."""
    try:
        return call(partial(response, model), frame, may_give_up=True)
    except NoAnswers:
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
