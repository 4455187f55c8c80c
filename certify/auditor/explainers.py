"""Explains an audit's cases, whether rows, texts or images, and judges them by a rule."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.auditor.learning.cases import MediaEmbedding
from certify.auditor.learning.tables import Number, TableEmbedding
from certify.bounds.arrays import Floats, Ints, Mask
from certify.dataset.targets import Opened
from certify.engine.exhibits import exhibits, marked_rows
from certify.errors import DoesNotFit, InputError
from certify.explain.media import MediaExplainer, method_for
from certify.explain.summaries import Summaries
from certify.explain.tables import Explainer, explainer_for
from certify.formats.target_settings import Exhibit
from certify.scores.reasoning import agreement, least_overlap, review_reasoning, wrong_reasoning
from certify.scores.registry import with_own
from certify.tables.base import Rows

log = logging.getLogger("certify")

Embedding = TableEmbedding | MediaEmbedding
Rule = Mapping[str, Any]
"""A requirement's parameters, which add to the target's rule on reasoning."""

NO_COLUMNS = TableEmbedding((Number("", 0.0, 1.0),))
"""For the strategies that look at the model's outputs alone."""


@dataclass(frozen=True)
class PredictedRows:
    """Rows that the model answered."""

    rows: Rows
    context: pd.DataFrame
    """Every column that could mark a slice, whether or not the model reads it."""
    answers: Floats
    outputs: Floats
    attributions: pd.DataFrame | None = None
    """For a table's rows, once they are explained."""
    embeddings: Floats | None = None
    """Likewise for texts and images: of each input, whole and masked by its explanation."""

    def take(self, places: Ints) -> "PredictedRows":
        """Return the rows at these places, without their explanations."""
        rows = Rows(self.rows.numbers[places], self.rows.cells.take(places))
        context = self.context.iloc[places].reset_index(drop=True)
        return PredictedRows(rows, context, self.answers[places], self.outputs[places])

    def where(self, mask: Mask) -> "PredictedRows":
        return self.take(np.flatnonzero(mask))

    @staticmethod
    def join(parts: Sequence["PredictedRows"]) -> "PredictedRows":
        """Return all the parts' rows together, without their explanations."""
        numbers = np.concatenate([part.rows.numbers for part in parts])
        return PredictedRows(
            Rows(numbers, pa.concat_tables([part.rows.cells for part in parts]).combine_chunks()),
            pd.concat([part.context for part in parts], ignore_index=True),
            np.concatenate([part.answers for part in parts]),
            np.concatenate([part.outputs for part in parts]),
        )


class Attributions(NamedTuple):
    """What an auditor's picks were decided on."""

    weights: list["pd.Series[float]"]
    """For each row, the signed weight of each input or word."""
    broken: Floats
    """1 or 0 by the rule on reasoning; NaN where it says nothing."""
    exempt: Mask | bool = False
    """The rows that it can never fault, since there is nothing in them to mark."""


class CaseExplainer(ABC):
    def __init__(self, opened: Opened, seed: int) -> None:
        self._table, self._dataset, self._model = opened.table, opened.dataset, opened.model
        self._seed = seed

    @property
    @abstractmethod
    def can_explain(self) -> bool: ...

    @property
    @abstractmethod
    def max_explained(self) -> int: ...

    @abstractmethod
    def ruled_rows(self) -> Mask:
        """Return the rows that the target's rule can judge. Raise if the rule does not fit."""

    @abstractmethod
    def explain(self, predicted: PredictedRows) -> PredictedRows:
        """Return the rows with what an auditor sees of their explanations."""

    @abstractmethod
    def attribute(self, predicted: PredictedRows, rule: Rule) -> Attributions:
        """Return the rows' attributions and the rule's verdicts, and explain no row twice."""

    @abstractmethod
    def fit(self, predicted: PredictedRows) -> Embedding:
        """Return an embedding that turns rows like these into numbers."""

    def exhibits(self, rows: Rows) -> dict[int, Exhibit]:
        return {}

    def summarize(self, predicted: PredictedRows) -> Summaries:
        """Return the embeddings of any number of texts or images."""
        count = len(predicted.answers)
        return Summaries(np.zeros((count, 0)), pd.DataFrame(index=pd.RangeIndex(count)))

    def cheap_attributions(self, predicted: PredictedRows) -> pd.DataFrame:
        """Return each input's signed percentage of its row's attributions, if all come quickly."""
        return pd.DataFrame(index=pd.RangeIndex(len(predicted.answers)))


# Explaining takes milliseconds a row where it is exact, and ten times that where it is sampled.
_MAX_EXPLAINED = {True: 4000, False: 1000}
_MAX_WORK = 40_000_000
"""About ten seconds. It is counted and not timed, so that every machine gives the same audit."""


class TableCaseExplainer(CaseExplainer):
    @cached_property
    def _explainer(self) -> Explainer:
        assert self._model is not None
        return explainer_for(self._dataset, self._model, self._table, self._seed)

    @property
    def can_explain(self) -> bool:
        return self._model is not None

    @property
    def max_explained(self) -> int:
        return _MAX_EXPLAINED[self._explainer.is_exact]

    def ruled_rows(self) -> Mask:
        has_rule = self.can_explain and self._dataset.target.reasoning is not None
        if has_rule:
            review_reasoning(self._dataset)
        return np.full(self._dataset.rows, has_rule)

    def explain(self, predicted: PredictedRows) -> PredictedRows:
        return replace(predicted, attributions=self._attributions(predicted))

    def _attributions(self, predicted: PredictedRows) -> pd.DataFrame:
        if predicted.attributions is not None:
            return predicted.attributions
        assert self._dataset.features is not None
        inputs = self._dataset.features.frame(predicted.rows.cells, predicted.rows.numbers)
        values = self._explainer.explain(inputs, predicted.answers, predicted.rows.numbers)
        return pd.DataFrame(values, columns=inputs.columns)

    def attribute(self, predicted: PredictedRows, rule: Rule) -> Attributions:
        attributions, broken = (
            self._attributions(predicted),
            np.full(len(predicted.answers), np.nan),
        )
        with suppress(DoesNotFit):
            values = attributions.to_numpy()
            wrong = with_own(partial(wrong_reasoning, self._dataset), values, rule)
            broken = np.where(np.isnan(values).any(axis=1), np.nan, wrong)
        return Attributions([own.dropna() for _, own in attributions.iterrows()], broken)

    def cheap_attributions(self, predicted: PredictedRows) -> pd.DataFrame:
        rows = predicted.rows
        if not self.can_explain or self._explainer.exact_work * len(rows.numbers) > _MAX_WORK:
            return super().cheap_attributions(predicted)
        assert self._dataset.features is not None
        inputs = self._dataset.features.frame(rows.cells, rows.numbers)
        found = self._explainer.explain(inputs, predicted.answers, rows.numbers, only_exact=True)
        values = np.nan_to_num(found)
        shares = 100 * values / np.abs(values).sum(axis=1, keepdims=True).clip(1e-300)
        return pd.DataFrame(shares.round().astype(np.int8), columns=list(map(str, inputs)))

    def fit(self, predicted: PredictedRows) -> TableEmbedding:
        return TableEmbedding.fit(predicted.context)


# A text is put to the model about 120 times, and an image about 4 times.
_MAX_MEDIA_EXPLAINED = {"text": 1000, "image": 4000}


class MediaCaseExplainer(CaseExplainer):
    def _inputs(self, rows: Rows) -> pd.DataFrame:
        assert self._dataset.features is not None
        return self._dataset.features.frame(rows.cells)

    @cached_property
    def _explainer(self) -> MediaExplainer | None:
        """It keeps what it has explained."""
        assert self._model is not None
        try:
            explainer = MediaExplainer(self._model, self._dataset.target, self._seed)
            explainer.layer(self._inputs(next(self._table.batches(size=1))))
        except DoesNotFit as problem:
            log.warning("The model's predictions cannot be explained. %s", problem)
            return None
        return explainer

    @property
    def can_explain(self) -> bool:
        return self._explainer is not None

    @property
    def max_explained(self) -> int:
        return _MAX_MEDIA_EXPLAINED[self._dataset.target.medium]

    def ruled_rows(self) -> Mask:
        return marked_rows(self._dataset, self._table) & self.can_explain

    def explain(self, predicted: PredictedRows) -> PredictedRows:
        assert self._explainer is not None
        inputs = self._inputs(predicted.rows)
        explanations = self._explainer.explain(
            inputs, predicted.answers, predicted.rows.numbers, embed=True
        )
        found = [item and item.embeddings for item in explanations]
        known = next((own for own in found if own is not None), None)
        if known is None:
            return predicted
        blank = np.full(known.shape, np.nan)
        return replace(
            predicted, embeddings=np.stack([blank if own is None else own for own in found])
        )

    def attribute(self, predicted: PredictedRows, rule: Rule) -> Attributions:
        assert self._explainer is not None
        inputs = self._inputs(predicted.rows)
        weights = self._explainer.named_weights(inputs, predicted.answers, predicted.rows.numbers)
        overlap, empty = np.full(len(weights), np.nan), np.zeros(len(weights), dtype=bool)
        if self._dataset.modality.is_marked:
            overlap, _, empty = agreement(
                self._dataset, self._explainer, predicted.rows, predicted.answers
            )
        least = least_overlap(self._dataset, rule.get("min_overlap"))
        return Attributions(weights, np.where(np.isnan(overlap), np.nan, overlap < least), empty)

    def summarize(self, predicted: PredictedRows) -> Summaries:
        assert self._model is not None
        method = method_for(self._dataset.target)
        return method.summarize(self._model, self._inputs(predicted.rows), predicted.answers)

    def fit(self, predicted: PredictedRows) -> MediaEmbedding:
        if predicted.embeddings is None:
            raise InputError(
                f"{self._table.name}: no row could be explained, since the model refuses their "
                "variants. Make it answer those, or use --strategy least-confidence."
            )
        return MediaEmbedding.fit(predicted.embeddings)

    def exhibits(self, rows: Rows) -> dict[int, Exhibit]:
        assert self._model is not None
        return exhibits(self._dataset, self._model, rows, self._seed, self._explainer)
