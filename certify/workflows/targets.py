"""From a target file, or its settings in Python, to the opened model and data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import InputError, SettingError
from certify.files import StrPath, file_errors
from certify.formats.documents import Document
from certify.formats.report import ModelFacts
from certify.formats.target import Target
from certify.inputs.amounts import as_amounts
from certify.inputs.layout import Layout, bind
from certify.inputs.model_files import LoadedModel, load_model, other_version
from certify.inputs.models import Model, NoAnswers, probe
from certify.inputs.readers import open_table
from certify.inputs.tables import Table
from certify.text import quoted, suggestion

TargetSource = StrPath | Mapping[str, Any] | None
SOURCE_KEYS = ("model", "data", "train_data")
INSPECTED_ROWS = 2000


@dataclass(frozen=True)
class Located:
    """A target, with what its `model`, `data` and `train_data` stand for."""

    target: Target
    sources: Mapping[str, Any]
    """Each a path, an object in memory, or what has been opened from one of those."""
    document: Document

    @property
    def paths(self) -> dict[str, Path]:
        return {key: value for key, value in self.sources.items() if isinstance(value, Path)}


@dataclass(frozen=True)
class Opened:
    table: Table
    model: Model | None
    model_facts: ModelFacts | None
    layout: Layout

    def values_of(self, wanted: Sequence[int]) -> dict[int, dict[str, str | None]]:
        """Only the columns in use, so never a name that merely stood beside them."""
        rows = self.table.pick(np.array(wanted, dtype=np.int64), self.layout.needed_columns)
        values: dict[int, dict[str, str | None]] = {int(number): {} for number in rows.numbers}
        for name in rows.cells.column_names:
            indices, texts = self.layout.columns[name].encode(rows.cells)
            for number, index in zip(rows.numbers, indices, strict=True):
                values[int(number)][name] = texts[index]
        return values


def locate(source: TargetSource, overrides: Mapping[str, Any] | None = None) -> Located:
    """Paths in a file are relative to that file, and all others to the working folder."""
    if source is None or isinstance(source, Mapping):
        document = Document("target", {"name": "Unnamed model"})
        given, base = {**(source or {}), **(overrides or {})}, Path()
    elif isinstance(source, str | os.PathLike):
        document = Document.from_yaml(Path(source))
        given, base = dict(overrides or {}), Path(source).parent
    else:
        raise InputError("The target must be a file or a mapping. Give an estimator as model=...")
    given = {key: _plain(value) for key, value in given.items()}
    sources = {}
    for key in SOURCE_KEYS:
        if given.get(key) is not None:
            value = given[key]
            is_path = isinstance(value, str | os.PathLike)
            if not is_path and key != "model" and not isinstance(value, pd.DataFrame):
                raise InputError(
                    f"{key} must be a path or a pandas DataFrame, not {type(value).__name__}."
                )
            sources[key] = _path(os.fspath(value), Path(), key) if is_path else value
            given[key] = os.fspath(value) if is_path else type(value).__name__
    if given and isinstance(document.data, dict):
        lines = {keys: n for keys, n in document.lines.items() if not keys or keys[0] not in given}
        document = replace(document, data={**document.data, **given}, lines=lines)
    target = document.parse(Target)
    with document.locating():
        for key in SOURCE_KEYS:
            if key not in sources and getattr(target, key):
                sources[key] = _path(getattr(target, key), base, key)
    names = {key: path.resolve().name for key, path in sources.items() if isinstance(path, Path)}
    return Located(target.model_copy(update=names), sources, document)


def with_model(
    source: TargetSource, model: object, settings: Mapping[str, Any] | None = None
) -> Located:
    """The target with another model in place of its own, or of its recorded outputs."""
    return locate(source, {**(settings or {}), "model": model, "prediction": None})


def _plain(value: Any) -> Any:
    """numpy's and pandas' values as Python's, as in `favorable=model.classes_[1]`."""
    if isinstance(value, np.generic | np.ndarray | pd.Index) and np.ndim(value) < 2:
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _path(text: str, base: Path, key: str) -> Path:
    if "://" in text:
        raise SettingError(f"{key} is a URL. Download it, and give the file's path.", key)
    path = Path(text).expanduser() if text.startswith("~/") else base / text
    with file_errors(path, "look for it"):
        if path.exists():
            return path
        near = [item.name for item in path.parent.glob("*")]
    hint = suggestion(path.name, near) or " A path in a target file is relative to that file."
    raise SettingError(f"{key} is {quoted(text)}, but there is no {path}.{hint}", key)


def open_target(located: Located, *, trust_model_code: bool) -> Opened:
    target, loaded = located.target, located.sources.get("model")
    loaded = loaded if isinstance(loaded, LoadedModel) else None
    table = open_table(located.sources["data"], target.read)
    if target.model is None:
        return Opened(table, None, None, bind(target, table, None))
    model, facts = loaded or load_model(located.sources["model"], trust_code=trust_model_code)
    if target.task == "regression":
        model = as_amounts(model)
    layout = bind(target, table, model)
    assert layout.features is not None
    try:
        first = next(table.batches(list(layout.features.inputs)))
        frame = layout.features.frame(first.cells)
        layout.notes.extend(model.inspect(frame[:INSPECTED_ROWS]))
        probe(partial(layout.decide, model), frame)
    except NoAnswers as error:
        advice = other_version(facts.saved_with.get("scikit-learn"))
        raise SettingError(
            f"The model gives no answer for the rows of {table.name} ({error})."
            + (advice or " It must give one output, from columns as in its training."),
            "model",
        ) from error
    facts = facts.model_copy(update={"name": target.model, "inputs": list(layout.features.inputs)})
    return Opened(table, model, facts, layout)
