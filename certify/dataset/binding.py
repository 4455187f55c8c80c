"""Binds a target to its table and model: which cells mean what, checked before any scoring."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.dataset.attributes import Attribute, Categories, bind_attribute
from certify.dataset.carriers import Carried, Carriers
from certify.dataset.declared import require_declared_columns
from certify.dataset.features import Features
from certify.dataset.generation import Generation
from certify.dataset.media import MEDIA_MODALITIES, Media
from certify.dataset.modalities import MediaSources, Modality, Tabular
from certify.dataset.outcomes import Vocabulary, require_one_spelling
from certify.dataset.prompts import Prompts, require_prompts
from certify.dataset.tasks import Task, bind_task
from certify.dataset.value_labels import follow_value_labels, settle_value_labels
from certify.formats.setup import Outcomes
from certify.formats.target import Target
from certify.models.base import Model, Predictions, Signature
from certify.models.isolation import BadValue
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.tables.base import Rows, Table
from certify.tables.columns import Column, profile
from certify.tables.precision import meant_probabilities, unwidened
from certify.tables.replacements import without_personal_values

MODALITIES: dict[str, type[Modality]] = {"table": Tabular, "prompt": Prompts, **MEDIA_MODALITIES}
_DEFAULTS = RunOptions()


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """True outcomes that people gave for a drawn sample. Each array has one entry for each row."""

    labels: Floats
    """NaN for a row that was not drawn, or whose outcome is in doubt."""
    sampled: Mask
    chances: Floats
    """The probability with which the row was, or would have been, drawn."""


@dataclass(frozen=True)
class Dataset:
    """Plain data, so that it can be sent to wherever a batch is scored."""

    target: Target
    rows: int
    columns: Mapping[str, Column]
    task: Task
    attributes: Mapping[str, Attribute]
    modality: Modality
    carriers: Carriers | None
    """None unless there is a model that reads a table's columns."""
    notes: list[Notice]
    signature: Signature | None
    bad_values: tuple[BadValue, ...] = ()
    """Rows with one of these are not given to the model, and count as having no prediction."""
    judged: JudgedRows | None = None
    """If present, only its rows are scored, and its outcomes take the place of any labels."""
    label_copies: tuple[str, ...] = ()
    """The inputs that tell the model the true outcome."""

    @property
    def has_labels(self) -> bool:
        return self.target.label is not None or self.judged is not None

    @property
    def features(self) -> Features | None:
        """The model's inputs. None for recorded outputs."""
        return self.modality.features

    @property
    def media(self) -> Media | None:
        """The modality if the model reads texts or images, for work that only those have."""
        return self.modality if isinstance(self.modality, Media) else None

    @property
    def has_probabilities(self) -> bool:
        if self.signature is None:
            return self.vocabulary.scores is not None and self.vocabulary.scores.are_probabilities
        return self.signature.has_probabilities

    @property
    def batch_rows(self) -> int:
        return self.modality.batch_rows

    @property
    def vocabulary(self) -> Vocabulary:
        return self.task.vocabulary

    @property
    def outcomes(self) -> Outcomes:
        return self.vocabulary.outcomes

    @cached_property
    def favorable(self) -> list[int]:
        return [self.outcomes.classes.index(name) for name in self.outcomes.favorable]

    @property
    def needed_columns(self) -> list[str]:
        names = [name for name in (self.target.label, self.target.prediction) if name]
        names += [name for item in self.attributes.values() for name in item.needed_columns]
        names += [*self.task.columns, *(column.name for column in self.modality.marks)]
        return list(dict.fromkeys([*names, *(self.features.inputs if self.features else ())]))

    @property
    def named_values(self) -> dict[str, list[str]]:
        """The columns of groups and outcomes, each with those of its values that a run names."""
        target = self.target
        outcomes = () if self.outcomes.are_replies else (target.label, target.prediction)
        named = {name: self.outcomes.classes for name in outcomes if name}
        for item in self.attributes.values():
            groups = item.groups if isinstance(item, Categories) else []
            named |= dict.fromkeys(item.column_names, groups)
        # Any number of rows with one amount or age may be one unit's.
        return {name: values for name, values in named.items() if values or not target.unit}

    def carried(self, name: str) -> Carried:
        """Return how an attribute or a column reaches a model that reads a table's columns."""
        assert self.carriers is not None
        return self.carriers.of(name)

    def recodings(self, name: str) -> list[str]:
        """Return the used inputs that recode an attribute or a column, besides its own columns."""
        return self.carried(name).recodings if self.carriers else []

    def decide(self, model: Model, frame: pd.DataFrame) -> Predictions:
        """Return the model's predictions, under the target's decision threshold if it has one."""
        threshold = self.target.decision_threshold
        if threshold is None:
            return self.task.predict(model, frame)
        return self.decide_at(model, frame, threshold)

    def decide_at(self, model: Model, frame: pd.DataFrame, threshold: float) -> Floats:
        return self.decide_on(np.asarray(model.probabilities(frame), dtype=float), threshold)

    def decide_on(self, probabilities: Floats, threshold: float) -> Floats:
        good = np.isin(np.arange(probabilities.shape[1]), self.outcomes.thresholded)
        granted = _reaches(probabilities, good, threshold)
        likeliest = np.where(good == granted[:, None], probabilities, -1).argmax(axis=1)
        return np.where(np.isfinite(probabilities).all(axis=1), likeliest, np.nan)

    def recorded_decisions(self, rows: Rows) -> Predictions:
        assert self.vocabulary.recorded is not None
        if (scores := self.vocabulary.scores) is None:
            return self.vocabulary.recorded.read(rows.cells)
        granted = scores.granted(rows.cells)
        return granted if self.outcomes.thresholded[0] == 1 else 1 - granted


def _reaches(probabilities: Floats, good: Mask, threshold: float) -> Mask:
    """Where the good classes' probability, as the model meant it, is at least the threshold."""
    sums = probabilities[:, good].sum(axis=1)
    if (near := np.abs(sums - threshold) < 1e-3).any():
        sums[near] = meant_probabilities(probabilities[near])[:, good].sum(axis=1)
    # In binary, 1 − 0.8 is a little less than 0.2.
    return np.asarray(sums >= unwidened(np.array(threshold))[0] - 1e-15)


def _named(target: Target) -> list[str]:
    names = [name for name in (*target.non_inputs, target.prediction, target.time) if name]
    names += [*target.media_columns, *(target.reasoning.mark_columns if target.reasoning else ())]
    return [*names, *(name for item in target.protected for name in item.columns)]


def _require_read_columns(table: Table) -> None:
    """A misspelt name would leave its column as it is."""
    for key, name in table.unmatched:
        table.require(name, "read", key, name)


def bind(
    target: Target,
    table: Table,
    model: Model | None,
    like: Dataset | None = None,
    sources: MediaSources | None = None,
    options: RunOptions = _DEFAULTS,
) -> Dataset:
    """Bind a target to its table and model, and return the dataset.

    `like` is the dataset of a fuller table, with the classes and groups that this one may lack.
    """
    table.adopt(_named(target))
    for key in ("label", "prediction", "finish_reason", "unit"):
        if name := getattr(target, key):
            table.require(name, key)
    for name in target.media_columns if target.task == Generation.name else ():
        table.require(name, "prompt" if name == target.prompt else "choices")
    if like is None:
        for key in ("weight", "time"):
            if name := getattr(target, key):
                table.require(name, key)
        require_declared_columns(target, table)
        _require_read_columns(table)
    signature = model.signature if model else None
    table.adopt((signature and signature.inputs) or target.features)
    if like is None:
        settle_value_labels(target, table, model)
    else:
        follow_value_labels(table, like.columns)
    columns, count = profile(table)
    if target.prompt:
        require_prompts(table, columns[target.prompt], are_sent=model is not None)
    read, notes = len(table.notes), list[Notice]()
    sources = sources or (like.modality.sources if like else MediaSources())
    kind = MODALITIES[target.medium] if model else Tabular
    modality = kind.bind(target, model, table, columns, sources, notes)
    features = modality.features
    task = bind_task(target, signature, table, columns, notes, like.outcomes if like else None)
    with options.newer_rule():
        require_one_spelling(task.vocabulary)
    known = like.attributes if like else {}
    attributes = {
        item.attribute: bind_attribute(
            target, index, table, columns, notes, known.get(item.attribute)
        )
        for index, item in enumerate(target.protected)
    }
    carriers = None
    if features and modality.reads_columns:
        # A batch can be too small to show a recoding, or all the groups.
        carriers = like.carriers if like else None
        carriers = carriers or Carriers(target, columns, attributes, features, count, table)
    used = [*_named(target), *(features.inputs if features else ())]
    bound = Dataset(target, count, columns, task, attributes, modality, carriers, notes, signature)
    notes[:0] = without_personal_values(table.notes_about(used)[:read], bound.named_values)
    return bound
