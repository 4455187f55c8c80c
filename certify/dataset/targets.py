"""Finds and opens a target's files, and checks that its model and data suit each other."""

import os
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from certify.dataset.binding import Dataset, bind
from certify.dataset.exceptions import with_bad_values
from certify.dataset.extras import Extras, Subject, Version
from certify.dataset.joining import open_data
from certify.dataset.label_copies import label_copies
from certify.dataset.misreadings import mixed_up_classes, unread_inputs
from certify.dataset.modalities import MediaSources
from certify.dataset.offset_columns import require_offset_stated
from certify.dataset.trials import after_trials, spread
from certify.errors import InputError, SettingError
from certify.files import StrPath, digest_json, file_errors
from certify.formats.documents import Document
from certify.formats.generation import GENERATION
from certify.formats.setup import ModelFacts, TableFacts
from certify.formats.target import BOXES, DOCUMENT, FURTHER_FILES, JOIN, Target, split_function
from certify.formats.target_settings import Address, Reading, is_url
from certify.hub import from_hub, hub_name, is_hub_name
from certify.models.base import Model, NoPredictions, as_amounts, probe
from certify.models.language.keeping import kept_for
from certify.models.libraries import other_version, version_notices
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.tables.base import BATCH_ROWS, Table
from certify.tables.readers import open_table
from certify.text import quoted, suggestion

if TYPE_CHECKING:
    from certify.models.loading import LoadedModel

TargetSource = StrPath | Mapping[str, Any] | None
SOURCE_KEYS = ("model", "data", "train_data")
IMAGES = "image_folder"
_MODEL_KEYS = ("model", "previous_model")

INSPECTED_ROWS = 2000
_DEFAULTS = RunOptions()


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

    @property
    def in_memory(self) -> list[str]:
        """The keys that stand for an estimator or a DataFrame, which has no digest."""
        return [key for key, own in self.sources.items() if not isinstance(own, Path | Address)]

    def require_files(self, keys: Container[str], why: str) -> None:
        """Raise if one of these keys stands for an object in memory."""
        for key in (key for key in self.in_memory if key in keys):
            how = (
                'skops.io.dump(model, "model.skops")'
                if key in _MODEL_KEYS
                else f'frame.to_parquet("{key}.parquet")'
            )
            raise InputError(
                f"{key} is an object in memory, which has no digest. {why} Save it, as with "
                f"{how}, and give that file."
            )


def locate(source: TargetSource, overrides: Mapping[str, Any] | None = None) -> Located:
    """Parse a target, apply the overrides, and find the files that it names.

    Paths in a file are relative to that file, and all others to the working folder.
    """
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
            sources[key], given[key] = _given(given[key], key)
    if isinstance(join := given.get(JOIN), Mapping) and join.get("data") is not None:
        sources[JOIN], name = _given(join["data"], JOIN)
        given[JOIN] = {**{key: _plain(value) for key, value in join.items()}, "data": name}
    if isinstance(given.get(IMAGES), os.PathLike):
        given[IMAGES] = os.fspath(given[IMAGES])
    if isinstance(rule := given.get("reasoning"), Mapping) and rule.get(BOXES):
        given["reasoning"] = {**rule, BOXES: str(rule[BOXES])}
    if isinstance(documents := given.get("documents"), Mapping):
        given["documents"] = {name: str(path) for name, path in documents.items()}
    document = document.overridden(given)
    target = document.parse(Target)
    with document.locating():
        for key in (*SOURCE_KEYS, *FURTHER_FILES):
            if key not in sources and getattr(target, key):
                sources[key] = _source(getattr(target, key), base, key)
        if target.join and JOIN not in sources:
            sources[JOIN] = _path(target.join.data, base, JOIN, "data")
        for name, file in target.documents.items():
            start = Path() if "documents" in given else base
            sources[DOCUMENT + name] = _path(file, start, "documents", name)
        for key, judge in target.local_judges.items():
            keys, name = key.split(".", 1), split_function(judge.model or "")[0]
            start = Path() if keys[0] in given else base
            sources[key] = (
                from_hub(name) if is_hub_name(name) else _path(name, start, *keys, "model")
            )
        sources |= _media_sources(target, sources["data"], base, given)
    return Located(_with_names(target, sources), sources, document)


def _given(value: Any, key: str) -> tuple[Any, str]:
    """Return what a caller's value stands for, and its name in the target."""
    if isinstance(value, str | os.PathLike):
        return _source(os.fspath(value), Path(), key), os.fspath(value)
    if key not in _MODEL_KEYS and not isinstance(value, pd.DataFrame):
        raise InputError(f"{key} must be a path or a pandas DataFrame, not {type(value).__name__}.")
    return value, type(value).__name__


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
    """Return the target with names for paths, so that nothing signed holds a local path."""
    paths = {key: path for key, path in sources.items() if isinstance(path, Path)}
    return with_names(target, {key: hub_name(at) or at.resolve().name for key, at in paths.items()})


def with_names(target: Target, given: Mapping[str, str]) -> Target:
    """Return the target with these names or paths for its files, by the keys of its sources."""
    names: dict[str, Any] = dict(given)
    names["documents"] = {name: names.pop(DOCUMENT + name) for name in target.documents}
    judges = {
        key: judge.named(names.pop(key), split_function(judge.model or "")[1])
        for key, judge in target.local_judges.items()
    }
    names["judge"] = judges.get("judge", target.judge)
    names["judges"] = {k: judges.get(f"judges.{k}", own) for k, own in target.judges.items()}
    if not target.image_folder:
        names.pop(IMAGES, None)
    if target.join and JOIN in names:
        names[JOIN] = target.join.model_copy(update={"data": names[JOIN]})
    if target.reasoning and BOXES in names:
        names["reasoning"] = target.reasoning.model_copy(update={BOXES: names.pop(BOXES)})
    return target.model_copy(update=names)


def _plain(value: Any) -> Any:
    """Return numpy's and pandas' values as Python's, as for `favorable=model.classes_[1]`."""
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


@dataclass(frozen=True)
class Opened:
    """A target's table and model, open and bound to each other."""

    table: Table
    model: Model | None
    model_facts: ModelFacts | None
    dataset: Dataset
    extras: Extras

    @property
    def subject(self) -> Subject:
        return Subject(self.dataset, self.model, self.table, self.extras)

    @property
    def data_facts(self) -> TableFacts:
        return table_facts(self.table, self.dataset.target.data, self.dataset)

    def values_of(self, wanted: Sequence[int]) -> dict[int, dict[str, str | None]]:
        """Return these rows' values, in the columns in use and so in no other personal ones."""
        rows = self.table.pick(np.array(wanted, dtype=np.int64), self.dataset.needed_columns)
        values: dict[int, dict[str, str | None]] = {int(number): {} for number in rows.numbers}
        for name in rows.cells.column_names:
            indices, texts = self.dataset.columns[name].encode(rows.cells)
            for number, index in zip(rows.numbers, indices, strict=True):
                values[int(number)][name] = texts[index]
        return values


def table_facts(table: Table, name: str | None, content: Dataset | int) -> TableFacts:
    """Return what a report states about a table. `content` is its dataset, or its row count."""
    images = None if isinstance(content, int) else content.modality.files_sha256
    covered = table.sha256 and images and digest_json([table.sha256, images])
    return TableFacts(
        name=name or "",
        kind=table.kind,
        sha256=covered or table.sha256,
        table_sha256=table.sha256 if covered else None,
        files=table.files,
        rows=content if isinstance(content, int) else content.rows,
        read=table.reading,
    )


def _open_previous(
    located: Located, table: Table, options: RunOptions
) -> tuple[Version, ModelFacts]:
    target = located.target.model_copy(update={"model": located.target.previous_model})
    sources = {
        "model": located.sources["previous_model"],
        "data": table,
        IMAGES: located.sources.get(IMAGES),
    }
    try:
        opened = open_target(Located(target, sources, located.document), options)
    except SettingError as error:
        raise SettingError(f"With {target.model}: {error}", "previous_model") from error
    assert opened.model is not None
    assert opened.model_facts is not None
    return Version(opened.model, opened.dataset), opened.model_facts


def _to_inspect(model: Model, dataset: Dataset, table: Table, first: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that the model's `inspect` gets. `first` holds the table's first batch."""
    assert dataset.features is not None
    if not model.signature.inspects_values:
        return first[:INSPECTED_ROWS]
    if len(first) == dataset.rows:
        return first
    rows = table.pick(spread(dataset.rows, BATCH_ROWS), list(dataset.features.inputs))
    return dataset.features.frame(rows.cells)


def _open_model(
    located: Located, table: Table, options: RunOptions
) -> tuple["LoadedModel", Target]:
    """Release 0.1.0 took every booster to have no offset, so a replay of its runs does too."""
    from certify.dataset.numbered_classes import open_with_classes

    load = partial(
        open_with_classes,
        located.sources["model"],
        table=table,
        trust_code=options.trust_model_code,
    )
    try:
        return load(located.target)
    except SettingError as error:
        if options.waive is None:
            raise
        loaded = load(located.target.model_copy(update={"offset": False}))
        options.waive(error)
        return loaded


def _bind(
    target: Target, table: Table, model: Model | None, sources: MediaSources, options: RunOptions
) -> Dataset:
    """Release 0.1.0 took a code such as 999 as a number, so a replay of its runs does too."""
    dataset = bind(target, table, model, sources=sources, options=options)
    codes = [note for note in dataset.notes if note.code in ("code-as-no-score", "code-as-unknown")]
    if not (codes and options.waive):
        return dataset
    for note in codes:
        options.waive(InputError(note))
    stated = {**target.assumptions, "codes-are-values": "The run took them so."}
    target = target.model_copy(update={"assumptions": stated})
    return bind(target, table, model, sources=sources, options=options)


def _about_files(model: Model, facts: ModelFacts) -> list[Notice]:
    modules = sorted(model.signature.uncovered_modules)
    uncovered = [Notice("modules-not-covered", modules=modules)] if modules else []
    return [*version_notices(facts), *uncovered]


def _tried(
    dataset: Dataset, loaded: "LoadedModel", table: Table, options: RunOptions, all_rows: bool
) -> Dataset:
    """Return the dataset with what calls of the model show about the way it reads its inputs."""
    (model, facts), features = loaded, dataset.features
    assert features is not None
    try:
        first = next(table.batches(list(features.inputs)))
        frame = features.frame(first.cells)
        inspected = model.inspect(_to_inspect(model, dataset, table, frame))
        probe(partial(dataset.decide, model), frame)
    except NoPredictions as error:
        advice = other_version(facts.saved_with)
        raise SettingError(
            f"The model gives no prediction for the rows of {table.name} ({error})."
            + (advice or " It must give one output, from columns as in its training."),
            "model",
        ) from error
    if all_rows:
        dataset = with_bad_values(dataset, model, table, may_stop=not options.is_replay)
    dataset.notes[:] = after_trials(dataset.notes, features, model, table, dataset.rows)
    dataset.notes.extend([*inspected, *_about_files(model, facts)])
    dataset.notes.extend(unread_inputs(dataset, model, table))
    dataset.notes.extend(mixed_up_classes(dataset, model, table))
    with options.newer_rule():
        require_offset_stated(dataset, model, table)
    copies = label_copies(dataset, model, table)
    return replace(dataset, label_copies=copies) if copies else dataset


def open_target(
    located: Located, options: RunOptions = _DEFAULTS, *, all_rows: bool = True
) -> Opened:
    """Open the target's table and model, and check that they suit each other.

    Call it inside `model_scope`, which sets the model's limits and closes it. Without `options`,
    no model that can run code is loaded. Without `all_rows`, some will be kept from the model, so
    it is not tried on a sample of them.
    """
    target = located.target
    table = open_data(target, located.sources)
    previous = cache(partial(_open_previous, located, table, options))
    trust = options.trust_model_code
    if target.model is None:
        dataset = _bind(target, table, None, MediaSources(), options)
        with options.newer_rule():
            dataset.notes.extend(mixed_up_classes(dataset, None, table))
        return Opened(table, None, None, dataset, Extras(located.sources, None, previous, trust))
    (model, facts), target = _open_model(located, table, options)
    if target.task == "regression":
        model = as_amounts(model)
    if target.task == GENERATION:
        model = kept_for(target, model, facts, located.sources["model"])
    if model.signature.seed is not None:
        model.signature = model.signature._replace(seed=options.seed)
    boxes = open_table(located.sources[BOXES], Reading()) if BOXES in located.sources else None
    dataset = _bind(target, table, model, MediaSources(located.sources.get(IMAGES), boxes), options)
    features = dataset.features
    assert features is not None
    if dataset.modality.trial_rows:
        from certify.models.loading import LoadedModel

        dataset = _tried(dataset, LoadedModel(model, facts), table, options, all_rows)
    else:
        dataset.notes.extend(_about_files(model, facts))
    if facts.is_endpoint:
        dataset.notes.append(Notice("endpoint"))
    if facts.is_endpoint and target.task != GENERATION:  # A language model has not been asked yet.
        from certify.models.endpoints import with_served_model

        facts = with_served_model(facts, model)
    facts = facts.model_copy(update={"name": target.model, "inputs": list(features.inputs)})
    return Opened(table, model, facts, dataset, Extras(located.sources, facts, previous, trust))
