"""A target's rows as the auditor sees them, without their labels."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.auditor.explainers import (
    NO_COLUMNS,
    CaseExplainer,
    Embedding,
    MediaCaseExplainer,
    PredictedRows,
    TableCaseExplainer,
)
from certify.auditor.learning.cases import Cases, MediaEmbedding
from certify.auditor.learning.tables import TableEmbedding
from certify.bounds.arrays import Floats, Ints
from certify.dataset.features import Feature, label_as_input
from certify.dataset.generation import Generation
from certify.dataset.independence import could_be_id
from certify.dataset.joining import join_of, joined_facts, open_data
from certify.dataset.numbered_classes import open_with_classes
from certify.dataset.targets import Located, Opened, locate, open_target
from certify.dataset.tasks import Classification, Regression
from certify.dataset.value_labels import settle_value_labels
from certify.errors import InputError, SettingError
from certify.formats.audit import Audit, Deciding
from certify.formats.auditor import Auditor
from certify.formats.generation import GENERATION
from certify.formats.setup import FileFacts, is_same_model
from certify.models.limits import require_none_lost
from certify.models.loading import LoadedModel
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.scores.predictions import BatchPredictions
from certify.tables.base import Rows, Table, in_batches
from certify.tables.spelling import Matcher
from certify.text import listed


class WithoutLabels(Table):
    """A table without its labels. A model that insists on the column gets it blank."""

    def __init__(self, table: Table, hidden: str | None, *, blank: bool) -> None:
        super().__init__(table.name, [name for name in table.columns if blank or name != hidden])
        self._hidden = hidden
        self.kind, self.typed, self.reading, self.sha256 = (
            table.kind,
            table.typed,
            table.reading,
            table.sha256,
        )
        self.notes, self.files, self._table = table.notes, table.files, table
        self.whole = table

    def notes_about(self, used: Iterable[str]) -> list[Notice]:
        return self._table.notes_about(name for name in used if name != self._hidden)

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        shown = [name for name in columns if name != self._hidden]
        for rows in self._table.batches(
            shown or [name for name in self.columns if name != self._hidden]
        ):
            blank = pa.nulls(len(rows.numbers), pa.string())
            yield pa.table({name: rows.cells[name] if name in shown else blank for name in columns})


def insists_on(label: str | None, loaded: LoadedModel | None) -> bool:
    """Return whether the model asks for the label's column, only to drop it.

    A pipeline that was fitted on a whole table does so.
    """
    if loaded is None or label not in (loaded.model.signature.inputs or ()):
        return False
    if label not in loaded.model.signature.ignored:
        raise label_as_input(label)
    return True


UNTOLD_TASK = (
    "Without labels it cannot be told whether the recorded outputs are classes or amounts. Add "
    '"task: classification" or "task: regression" to the target.'
)


class Pool:
    def __init__(
        self,
        located: Located,
        options: RunOptions,
        like: Opened | None = None,
        *,
        for_draw: bool = False,
    ) -> None:
        """`like` is the same target already opened, which saves loading the model again."""
        target, sources = located.target, dict(located.sources)
        if target.task == GENERATION and not for_draw:
            raise SettingError(
                "A language model's replies can only be drawn. Use certify audit draw.", "task"
            )
        table = like.table if like else open_data(target, sources)
        if like and like.model and like.model_facts:
            sources["model"] = LoadedModel(like.model, like.model_facts)
        elif target.model:
            sources["model"], target = open_with_classes(
                sources["model"], target, table, trust_code=options.trust_model_code
            )
        table.adopt([target.label] if target.label else [])
        loaded = sources.get("model")
        settle_value_labels(target, table, loaded.model if loaded else None)
        self.label, self.labelled_table = target.label, table
        sources["data"] = WithoutLabels(table, target.label, blank=insists_on(target.label, loaded))
        self.opened = open_target(
            replace(located, target=target.model_copy(update={"label": None}), sources=sources),
            options,
        )
        self.table, self.dataset, self.model = (
            self.opened.table,
            self.opened.dataset,
            self.opened.model,
        )
        if like and like.dataset.task.name != self.dataset.task.name:
            raise SettingError(UNTOLD_TASK, "prediction")
        if not isinstance(self.dataset.task, Classification | Regression | Generation):
            raise SettingError(
                f"An audit needs classes or numbers, but the task is {self.dataset.task.name}.",
                "task",
            )
        self.is_regression = self.dataset.task.is_numeric
        self.has_probabilities = self.dataset.has_probabilities
        self.classes = list(self.dataset.outcomes.classes)
        self.unanswered = 0
        self.explainer: CaseExplainer = (
            MediaCaseExplainer if self.dataset.media else TableCaseExplainer
        )(self.opened, options.seed)
        marks = target.reasoning.mark_columns if target.reasoning else []
        self._no_features = {target.label, *target.media_columns, *marks}

    @cached_property
    def context_columns(self) -> list[str]:
        target, head = self.dataset.target, next(self.table.batches(size=1000)).cells
        return [
            name
            for name, column in self.dataset.columns.items()
            if name not in (target.prediction, target.unit, target.weight, *self._no_features)
            and (
                name in self.dataset.needed_columns
                or not (column.kind == "other" or column.doubt or could_be_id(column, head))
            )
        ]

    def joined(self, auditor: Auditor | None) -> FileFacts | None:
        """Return the joined table if it bears on which rows are picked. Late labels do not."""
        table, dataset = join_of(self.table), self.dataset
        used = [*dataset.target.non_inputs, *(dataset.features.inputs if dataset.features else ())]
        if table and (auditor or any(table.adds(name) or table.fills(name) for name in used)):
            return joined_facts(table)
        return None

    def also_show(self, embedding: TableEmbedding) -> list[str]:
        """Add the columns that an auditor learned from, and return those that this table lacks."""
        known = [column.name for column in embedding.columns if embedding != NO_COLUMNS]
        usable = self.dataset.columns.keys() - self._no_features
        present = [name for name in known if name in usable]
        self.context_columns = list(dict.fromkeys([*self.context_columns, *present]))
        return [name for name in known if name not in present]

    def predict(self, rows: Rows) -> PredictedRows:
        parts = [
            BatchPredictions(self.dataset, self.model, part)
            for part in in_batches(rows, self.dataset.batch_rows)
        ]
        decided = np.concatenate([part.predictions for part in parts])
        outputs = np.concatenate([self._outputs(part) for part in parts])
        answered = ~np.isnan(decided)
        self.unanswered += int((~answered).sum())
        rows = rows.where(answered)
        columns = [self.dataset.columns[name] for name in self.context_columns]
        context = pd.DataFrame(
            {
                c.name: Feature(c, self.table.origin(c.name).typed, (), False).values(rows.cells)
                for c in columns
            },
            index=pd.RangeIndex(len(rows.numbers)),
        )
        return PredictedRows(rows, context, decided[answered], outputs)

    def _outputs(self, shared: BatchPredictions) -> Floats:
        answered = ~np.isnan(shared.predictions)
        decided = shared.predictions[answered]
        if self.is_regression:
            return decided[:, None]
        certain = np.eye(max(2, len(self.classes)))[decided.astype(int)]
        if not self.has_probabilities or not answered.any():
            return np.asarray(certain)
        if self.model is None:
            sure = shared.confidence(answered)[answered, None]
            return np.asarray(np.where(certain == 1, sure, 1 - sure))
        with suppress(Exception):  # A model may answer, and still have no probabilities to give.
            probabilities = self.model.probabilities(shared.frame[answered])
            return np.asarray(
                np.where(
                    np.isfinite(probabilities).all(axis=1, keepdims=True), probabilities, certain
                )
            )
        require_none_lost()
        return np.asarray(certain)

    def cases(self, seen: PredictedRows, embedding: Embedding, classes: Sequence[str]) -> Cases:
        """Return the rows as cases, with outputs in the order of the auditor's `classes`."""
        outputs, predictions = seen.outputs, seen.answers
        if not self.is_regression:
            places = self._places(classes)
            outputs = np.zeros((len(predictions), max(2, len(classes))))
            outputs[:, places], predictions = (
                seen.outputs[:, : len(places)],
                places[predictions.astype(int)].astype(float),
            )
        if isinstance(embedding, MediaEmbedding):
            unexplained = np.full((len(predictions), *embedding.centers.shape), np.nan)
            found = unexplained if seen.embeddings is None else seen.embeddings
            return embedding.cases(found, outputs, predictions, self.is_regression)
        context = seen.context.reindex(columns=[column.name for column in embedding.columns])
        attributions = None if seen.attributions is None else seen.attributions.fillna(0)
        return embedding.cases(context, outputs, predictions, attributions, self.is_regression)

    def _places(self, classes: Sequence[str]) -> Ints:
        found = [Matcher(classes).find(name) for name in self.classes]
        if unknown := [name for name, at in zip(self.classes, found, strict=True) if at is None]:
            raise InputError(
                f"The auditor does not know the prediction {listed(unknown)}. Train it on data "
                "that has it."
            )
        return np.array(found, dtype=np.int64)

    def prediction_text(self, prediction: float) -> str:
        return self.dataset.task.show(prediction)


def reopen_pool(target: Path, audit: Audit, options: RunOptions) -> Pool:
    """Open an audit's pool, and raise unless the model and the data are those audited."""
    located = locate(target)
    with located.document.locating():
        pool = Pool(located, replace(options, seed=audit.seed), for_draw=True)
    facts = pool.opened.model_facts
    if (
        not is_same_model(facts, audit.model)
        or pool.opened.data_facts.sha256 != audit.data.sha256
        or not audit.has_joined(pool.joined(audit.auditor))
        or Deciding.of(located.target) != audit.deciding
    ):
        raise InputError(
            f"{target}: its model, data or decision threshold is not the one that was audited. "
            "Give the right one with --target."
        )
    return pool
