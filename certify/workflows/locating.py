"""From a target file, or its settings in Python, to the files that it names."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import InputError, SettingError
from certify.files import StrPath, file_errors
from certify.formats.documents import Document
from certify.formats.endpoint import Address, is_url
from certify.formats.target import BOXES, DOCUMENT, FURTHER_FILES, Target, split_function
from certify.hub import from_hub, hub_name, is_hub_name
from certify.text import quoted, suggestion

TargetSource = StrPath | Mapping[str, Any] | None
SOURCE_KEYS = ("model", "data", "train_data")
IMAGES = "image_folder"
_MODEL_KEYS = ("model", "previous_model")


@dataclass(frozen=True)
class Located:
    """A target, with what each of the files that it names stands for."""

    target: Target
    sources: Mapping[str, Any]
    """Each a path, an address, an object in memory, or what has been opened from one of those."""
    document: Document

    @property
    def paths(self) -> dict[str, Path]:
        return {key: value for key, value in self.sources.items() if isinstance(value, Path)}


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
    for key in (*SOURCE_KEYS, *FURTHER_FILES):
        if given.get(key) is not None:
            value = given[key]
            is_path = isinstance(value, str | os.PathLike)
            if not is_path and key not in _MODEL_KEYS and not isinstance(value, pd.DataFrame):
                raise InputError(
                    f"{key} must be a path or a pandas DataFrame, not {type(value).__name__}."
                )
            sources[key] = _source(os.fspath(value), Path(), key) if is_path else value
            given[key] = os.fspath(value) if is_path else type(value).__name__
    if isinstance(given.get(IMAGES), os.PathLike):
        given[IMAGES] = os.fspath(given[IMAGES])
    if isinstance(rule := given.get("reasoning"), Mapping) and rule.get(BOXES):
        given["reasoning"] = {**rule, BOXES: str(rule[BOXES])}
    if isinstance(documents := given.get("documents"), Mapping):
        given["documents"] = {name: str(path) for name, path in documents.items()}
    if given and isinstance(document.data, dict):
        lines = {keys: n for keys, n in document.lines.items() if not keys or keys[0] not in given}
        document = replace(document, data={**document.data, **given}, lines=lines)
    target = document.parse(Target)
    with document.locating():
        for key in (*SOURCE_KEYS, *FURTHER_FILES):
            if key not in sources and getattr(target, key):
                sources[key] = _source(getattr(target, key), base, key)
        for name, file in target.documents.items():
            start = Path() if "documents" in given else base
            sources[DOCUMENT + name] = _path(file, start, "documents", name)
        sources |= _media_sources(target, sources["data"], base, given)
    return Located(_with_names(target, sources), sources, document)


def _media_sources(
    target: Target, data: object, base: Path, given: Mapping[str, Any]
) -> dict[str, Path]:
    found = {}
    if target.image_folder:
        start = Path() if "image_folder" in given else base
        found[IMAGES] = _path(target.image_folder, start, "image_folder")
    elif target.image:
        found[IMAGES] = data.parent if isinstance(data, Path) else Path()
    if target.reasoning and target.reasoning.boxes:
        start = Path() if "reasoning" in given else base
        found[BOXES] = _path(target.reasoning.boxes, start, "reasoning", BOXES)
    return found


def _with_names(target: Target, sources: Mapping[str, Any]) -> Target:
    """What is stored and signed holds no path of this machine."""
    names: dict[str, Any] = {
        key: hub_name(path) or path.resolve().name
        for key, path in sources.items()
        if isinstance(path, Path)
    }
    names["documents"] = {name: names.pop(DOCUMENT + name) for name in target.documents}
    if not target.image_folder:
        names.pop(IMAGES, None)
    if target.reasoning and BOXES in names:
        names["reasoning"] = target.reasoning.model_copy(update={BOXES: names.pop(BOXES)})
    return target.model_copy(update=names)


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


def _source(text: str, base: Path, key: str) -> Path | Address:
    if key in _MODEL_KEYS and is_hub_name(text):
        return from_hub(text)
    return Address.parse(text) if key == "model" and is_url(text) else _path(text, base, key)


def _path(text: str, base: Path, *keys: str) -> Path:
    key = keys[-1]
    text = split_function(text)[0] if keys == ("model",) else text
    if is_url(text):
        raise SettingError(f"{key} is a URL. Download it, and give the file's path.", *keys)
    path = Path(text).expanduser() if text.startswith("~/") else base / text
    with file_errors(path, "look for it"):
        if path.exists():
            return path
        near = [item.name for item in path.parent.glob("*")]
    hint = suggestion(path.name, near) or " A path in a target file is relative to that file."
    if key in _MODEL_KEYS and re.fullmatch(r"[\w-]+/[\w-]+", text):
        hint += f" For a model on the Hugging Face hub, write hf://{text}."
    raise SettingError(f"{key} is {quoted(text)}, but there is no {path}.{hint}", *keys)
