"""Tasks: what a prediction is, when two differ, when one is wrong, and how it is shown and stored.

To add a task, subclass `Task` and decorate it with `register_task`. A target then selects it with
`task: NAME`, for recorded outputs or for a model that is a function.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.dataset.declared import classes_meeting, in_range, meets
from certify.dataset.missing_codes import unknown_scores
from certify.dataset.outcomes import (
    OutcomeColumn,
    Vocabulary,
    bind_classes,
    missing_value_notices,
    recorded_task,
)
from certify.dataset.recorded_scores import RecordedScores, bind_scores
from certify.errors import DoesNotFit, SettingError
from certify.formats.declarations import Condition
from certify.formats.setup import Outcomes
from certify.formats.spec import TASK_NAMES, Spec
from certify.formats.target import Target
from certify.formats.tolerances import ErrorTolerance, allowed_error
from certify.models.base import Model, Predictions, Signature
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.tables.precision import unwidened
from certify.text import quoted


class OutcomeSources(NamedTuple):
    """What a task is bound to."""

    target: Target
    signature: Signature | None
    """None for recorded outputs."""
    table: Table
    columns: Mapping[str, Column]
    label: Column | None
    recorded: Column | None
    known: Outcomes | None
    """Those of a fuller table of the same target."""


@dataclass(frozen=True)
class Task(ABC):
    """A kind of prediction, bound to one target. Labels have the same type as predictions.

    Both come in arrays with one entry for each row: of floats, or else of objects such as texts.
    NaN or None marks a missing one.
    """

    name: ClassVar[str]
    """What targets, specs and reports call it."""
    is_numeric: ClassVar[bool] = False
    """Whether predictions are quantities, which can be ordered and subtracted."""
    calls_ahead: ClassVar[bool] = False
    """Whether a dry run finds the calls to its models, which are then made before the scoring."""
    also_fits: ClassVar[frozenset[str]] = frozenset()
    """The ids of specs that apply although they do not list it. A released spec cannot change."""

    target: Target
    vocabulary: Vocabulary

    @classmethod
    def bind(cls, sources: OutcomeSources, notes: list[Notice]) -> Self:
        """Check the columns of labels and recorded outputs, and return the bound task."""
        if sources.target.named_outcomes:
            key, kind = sources.target.threshold_key, "numbers" if cls.is_numeric else "not classes"
            raise SettingError(
                f"{key} names a class, but the predictions are {kind}. Remove it.", key
            )
        label, recorded = (
            cls.reader(column) if column else None for column in (sources.label, sources.recorded)
        )
        outcomes = Outcomes(task=cls.name, classes=[], favorable=[])
        return cls(sources.target, Vocabulary(outcomes, label, recorded))

    @classmethod
    def reader(cls, column: Column) -> OutcomeColumn:
        """Return what reads a column of labels or recorded outputs. By default it holds numbers."""
        column.require_numbers(f"for {cls.name}")
        return OutcomeColumn(column)

    @property
    def classes(self) -> list[str]:
        return self.vocabulary.outcomes.classes

    def fits(self, spec: Spec) -> bool:
        """Return whether the spec can be measured for this task."""
        return self.name in spec.tasks or spec.id in self.also_fits

    @property
    def columns(self) -> list[str]:
        """Those that it takes to read a label or a recorded output, besides their own."""
        return []

    def predict(self, model: Model, frame: pd.DataFrame) -> Predictions:
        """Return the model's predictions for these inputs."""
        return self.from_model(model.predict(frame))

    def from_model(self, outputs: Predictions) -> Predictions:
        """Return a model's outputs as predictions. An output that is none becomes missing."""
        return outputs

    @staticmethod
    def is_missing(outcomes: Predictions) -> Mask:
        """Return where there is no prediction, or no label."""
        return np.asarray(pd.isna(outcomes))

    def states(self, predictions: Predictions) -> Floats:
        """Return each reply's index into `REPLY_STATES`. Other predictions have no states."""
        return np.empty(0)

    def answers(self, predictions: Predictions) -> list[str | None] | None:
        """Return the answer that was read in each reply. Other predictions hold no answers."""
        return None

    def stand_in(self) -> Model | None:
        """Return what replaces a model whose calls cost money, where no prediction is kept."""
        return None

    def review_tolerance(self, tolerance: ErrorTolerance | None) -> list[Notice]:
        """Return the caveats of a requirement's tolerance, or raise if one is needed."""
        return [] if tolerance is None else [Notice("tolerance-unused")]

    @abstractmethod
    def differ(
        self, first: Predictions, second: Predictions, tolerance: ErrorTolerance | None
    ) -> Mask:
        """Return where two predictions differ. It is false where either is missing."""

    def is_wrong(
        self, predictions: Predictions, labels: Predictions, tolerance: ErrorTolerance | None
    ) -> Mask:
        """Return where a prediction is wrong. It is false where it or the label is missing."""
        return self.differ(predictions, labels, tolerance)

    def errors(self, predictions: Predictions, labels: Predictions) -> Floats:
        """Return how far each prediction is off: by default 1 or 0, and NaN if that is unknown."""
        unknown = self.is_missing(predictions) | self.is_missing(labels)
        return np.where(unknown, np.nan, self.is_wrong(predictions, labels, None))

    def meeting(self, condition: Condition, outcomes: Predictions) -> Mask:
        """Return which outcomes meet the condition of a hazard or a rule."""
        return meets(condition, pd.Series(outcomes))

    def show(self, prediction: Any) -> str:
        """Return one prediction as a reviewer reads it."""
        return str(prediction)

    @abstractmethod
    def store(self, outcomes: Predictions) -> pa.Array:
        """Return a column of evidence: floats or texts, with null for a missing outcome.

        Dossiers show it as it is stored, so they need no code of the task.
        """


TASKS: dict[str, type[Task]] = {}

Registered = TypeVar("Registered", bound=type[Task])


def register_task(task: Registered) -> Registered:
    """Register a task under its name, which targets, specs and reports may then use."""
    if task.name in TASKS:
        raise ValueError(f"the task {task.name} is already in {TASKS[task.name].__module__}")
    TASKS[task.name] = task
    if task.name not in TASK_NAMES:
        TASK_NAMES.append(task.name)
    return task


def bind_task(
    target: Target,
    signature: Signature | None,
    table: Table,
    columns: Mapping[str, Column],
    notes: list[Notice],
    known: Outcomes | None = None,
) -> Task:
    """Tell the target's task from its model or its recorded outputs, and bind that."""
    label = columns[target.label] if target.label else None
    recorded = columns[target.prediction] if target.prediction else None
    if recorded is not None and recorded.kind == "empty" and not recorded.counts and not known:
        raise SettingError(
            f"Column {quoted(recorded.name)} is blank in every row. Fill it in.", "prediction"
        )
    if signature is not None:
        name = signature.task
        if target.task not in (None, name):
            raise SettingError(
                f"task is {target.task}, but the model does {name}. Remove task.", "task"
            )
    else:
        assert recorded is not None
        name = known.task if known else recorded_task(target, recorded, label)
    sources = OutcomeSources(target, signature, table, columns, label, recorded, known)
    return TASKS[name].bind(sources, notes)


def beyond_tolerance(first: Floats, second: Floats, tolerance: ErrorTolerance) -> Mask:
    """Return where numbers are further apart than the tolerance. A percentage is of the second.

    It allows for rounding: in binary, 1.1 − 1.0 is a little more than 0.1. A float32 counts as
    the number that it stands for.
    """
    first, second = unwidened(first), unwidened(second)
    rounding = 2 * np.spacing(np.maximum(np.abs(first), np.abs(second)))
    return np.asarray(np.abs(first - second) > allowed_error(tolerance, second) + rounding)


@register_task
class Classification(Task):
    """A prediction is the index of its class, as a float."""

    name = "classification"

    @classmethod
    def bind(cls, sources: OutcomeSources, notes: list[Notice]) -> Self:
        target, label, recorded = sources.target, sources.label, sources.recorded
        outputs: Column | RecordedScores | None = recorded
        if recorded is not None and target.decision_threshold is not None:
            outputs = bind_scores(target, recorded, sources.table, notes, whole=not sources.known)
        return cls(
            target, bind_classes(target, sources.signature, label, outputs, notes, sources.known)
        )

    def differ(self, first: Floats, second: Floats, tolerance: ErrorTolerance | None) -> Mask:
        return np.asarray(np.abs(first - second) > 0)

    def meeting(self, condition: Condition, outcomes: Floats) -> Mask:
        return np.isin(outcomes, np.flatnonzero(classes_meeting(condition, self.classes)))

    def show(self, prediction: Any) -> str:
        return self.classes[int(prediction)]

    def store(self, outcomes: Floats) -> pa.Array:
        missing = np.isnan(outcomes)
        codes = pa.array(np.where(missing, 0, outcomes).astype(np.int32), mask=missing)
        return pa.DictionaryArray.from_arrays(codes, pa.array(self.classes, pa.string()))


@register_task
class Regression(Task):
    """A prediction is the number itself."""

    name = "regression"
    is_numeric = True

    @classmethod
    def bind(cls, sources: OutcomeSources, notes: list[Notice]) -> Self:
        task = super().bind(sources, notes)
        if sources.label and sources.recorded:
            notes += missing_value_notices(sources.label, sources.recorded)
        if sources.recorded is None:
            return task
        codes, _ = unknown_scores(
            sources.target, sources.recorded, sources.table, notes, sources.label
        )
        recorded = OutcomeColumn(sources.recorded, missing_codes=tuple(codes))
        return replace(task, vocabulary=replace(task.vocabulary, recorded=recorded))

    def review_tolerance(self, tolerance: ErrorTolerance | None) -> list[Notice]:
        if tolerance is None:
            raise DoesNotFit(Notice("needs-tolerance"))
        return []

    def differ(self, first: Floats, second: Floats, tolerance: ErrorTolerance | None) -> Mask:
        return beyond_tolerance(first, second, tolerance or 0)

    def errors(self, predictions: Floats, labels: Floats) -> Floats:
        return predictions - labels

    def meeting(self, condition: Condition, outcomes: Floats) -> Mask:
        return in_range(condition, outcomes)

    def show(self, prediction: Any) -> str:
        return f"{prediction:.10g}"

    def store(self, outcomes: Floats) -> pa.Array:
        return pa.array(outcomes, pa.float64(), mask=np.isnan(outcomes))
