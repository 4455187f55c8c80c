"""A target's rows as the auditor sees them. The label column is not there to be read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.errors import DoesNotFit, InputError, SettingError
from certify.evidence.auditor.cases import Cases
from certify.evidence.auditor.tables import TableEmbedding
from certify.evidence.independence import could_be_id
from certify.formats.audit import Pick
from certify.inputs.columns import as_text
from certify.inputs.explanations import Explainer, explainer_for
from certify.inputs.features import Feature
from certify.inputs.hosting import require_none_lost
from certify.inputs.model_files import LoadedModel
from certify.inputs.opening import open_model
from certify.inputs.readers import open_table
from certify.inputs.spelling import Matcher
from certify.inputs.tables import Rows
from certify.scores.answers import Answers
from certify.scores.reasoning import wrong_reasoning
from certify.stats.arrays import Floats, Ints, Mask
from certify.text import listed, quoted
from certify.workflows.audit.hiding import WithoutLabels, insists_on
from certify.workflows.locating import Located
from certify.workflows.targets import Opened, open_target

UNTOLD_TASK = (
    "Without labels it cannot be told whether the recorded outputs are classes or amounts. Add "
    '"task: classification" or "task: regression" to the target.'
)

_REASONS = 5
# Explaining takes milliseconds a row where it is exact, and ten times that where it is sampled.
_MOST_EXPLAINED = {True: 4000, False: 1000}


@dataclass(frozen=True)
class Seen:
    """Rows that the model answered."""

    rows: Rows
    context: pd.DataFrame
    """Every column that could mark a slice, whether or not the model reads it."""
    answers: Floats
    outputs: Floats
    attributions: pd.DataFrame | None


class Pool:
    def __init__(
        self, located: Located, seed: int, trust_model_code: bool, like: Opened | None = None
    ) -> None:
        """`like` is the same target already opened, which saves loading the model again."""
        target, sources = located.target, dict(located.sources)
        if like and like.model and like.model_facts:
            sources["model"] = LoadedModel(like.model, like.model_facts)
        elif target.model:
            sources["model"] = open_model(
                sources["model"], located.target, trust_code=trust_model_code
            )
        table = like.table if like else open_table(sources["data"], target.read)
        table.adopt([target.label] if target.label else [])
        self._label = target.label
        sources["data"] = WithoutLabels(
            table, target.label, blank=insists_on(target.label, sources.get("model"))
        )
        self.opened = open_target(
            replace(located, target=target.model_copy(update={"label": None}), sources=sources),
            trust_model_code=trust_model_code,
        )
        self.table, self.layout, self.model = (
            self.opened.table,
            self.opened.layout,
            self.opened.model,
        )
        if like and like.layout.outcomes.task != self.layout.outcomes.task:
            raise SettingError(UNTOLD_TASK, "prediction")
        self.is_regression = self.layout.outcomes.task == "regression"
        self.classes = list(self.layout.outcomes.classes)
        self.unanswered = 0
        self._seed = seed

    @cached_property
    def context_columns(self) -> list[str]:
        target, head = self.layout.target, next(self.table.batches(size=1000)).cells
        return [
            name
            for name, column in self.layout.columns.items()
            if name not in (target.prediction, target.unit, self._label)
            and (
                name in self.layout.needed_columns
                or not (column.kind == "other" or column.doubt or could_be_id(column, head))
            )
        ]

    def also_show(self, embedding: TableEmbedding) -> list[str]:
        """Add the columns that an auditor learned from. Returns those that this table lacks."""
        known = [column.name for column in embedding.columns]
        present = [name for name in known if name in self.layout.columns]
        self.context_columns = list(dict.fromkeys([*self.context_columns, *present]))
        return [name for name in known if name not in present]

    @property
    def has_probabilities(self) -> bool:
        if self.model is None:
            return self.layout.target.decision_threshold is not None
        return self.model.signature.has_probabilities

    @cached_property
    def explainer(self) -> Explainer:
        assert self.model is not None
        return explainer_for(self.layout, self.model, self.table, self._seed)

    @property
    def most_explained(self) -> int:
        return _MOST_EXPLAINED[self.explainer.is_exact]

    def look(self, rows: Rows, *, explain: bool) -> Seen:
        answers = Answers(self.layout, self.model, rows)
        answered = ~np.isnan(answers.predictions)
        decided, rows = answers.predictions[answered], rows.where(answered)
        columns = [self.layout.columns[name] for name in self.context_columns]
        context = pd.DataFrame(
            {c.name: Feature(c, self.table.typed, (), False).values(rows.cells) for c in columns},
            index=pd.RangeIndex(len(decided)),
        )
        attributions = None
        if explain and self.model is not None and answered.any():
            inputs = answers.frame[answered].reset_index(drop=True)
            attributions = pd.DataFrame(
                self.explainer.explain(inputs, decided, rows.numbers), columns=inputs.columns
            )
        self.unanswered += int((~answered).sum())
        return Seen(rows, context, decided, self._outputs(answers, answered), attributions)

    def _outputs(self, answers: Answers, answered: Mask) -> Floats:
        decided = answers.predictions[answered]
        if self.is_regression:
            return decided[:, None]
        certain = np.eye(max(2, len(self.classes)))[decided.astype(int)]
        if not self.has_probabilities or not answered.any():
            return np.asarray(certain)
        if self.model is None:
            sure = answers.confidence(answered)[answered, None]
            return np.asarray(np.where(certain == 1, sure, 1 - sure))
        with suppress(Exception):  # A model may answer, and still have no probabilities to give.
            chances = self.model.probabilities(answers.frame[answered])
            return np.asarray(
                np.where(np.isfinite(chances).all(axis=1, keepdims=True), chances, certain)
            )
        require_none_lost()
        return np.asarray(certain)

    def cases(self, seen: Seen, embedding: TableEmbedding, classes: Sequence[str]) -> Cases:
        """`classes` is the order in which the auditor knows the outputs."""
        outputs, answers = seen.outputs, seen.answers
        if not self.is_regression:
            places = self._places(classes)
            outputs = np.zeros((len(answers), max(2, len(classes))))
            outputs[:, places], answers = (
                seen.outputs[:, : len(places)],
                places[answers.astype(int)].astype(float),
            )
        context = seen.context.reindex(columns=[column.name for column in embedding.columns])
        attributions = None if seen.attributions is None else seen.attributions.fillna(0)
        return embedding.cases(context, outputs, answers, attributions, self.is_regression)

    def _places(self, classes: Sequence[str]) -> Ints:
        found = [Matcher(classes).find(name) for name in self.classes]
        if unknown := [name for name, at in zip(self.classes, found, strict=True) if at is None]:
            raise InputError(
                f"The auditor does not know the answer {listed(unknown)}. Train it on data that "
                "has it."
            )
        return np.array(found, dtype=np.int64)

    def breaks_rule(self, seen: Seen, **rule: Any) -> Floats:
        """1 or 0 by the rule on reasoning; NaN if there is none, or no explanation."""
        if seen.attributions is not None:
            with suppress(DoesNotFit):
                values = seen.attributions.to_numpy()
                return np.where(
                    np.isnan(values).any(axis=1),
                    np.nan,
                    wrong_reasoning(self.layout, values, **rule),
                )
        return np.full(len(seen.answers), np.nan)

    def identifiers(self, numbers: Ints) -> pd.DataFrame:
        """The ids and dates that the auditor does not look at, by which a person finds the case."""
        known = {self._label, self.layout.target.prediction, *self.context_columns}
        names = [name for name in self.layout.columns if name not in known]
        found = pd.DataFrame(index=pd.RangeIndex(len(numbers)))
        if names:
            rows = self.table.pick(numbers, names)
            cells = rows.cells.take(np.searchsorted(rows.numbers, numbers))
            for name in names:
                if pa.types.is_timestamp(cells[name].type) or pa.types.is_date(cells[name].type):
                    found[name] = cells[name].cast(pa.string()).to_pylist()
                elif self.layout.columns[name].kind != "other":
                    found[name] = as_text(cells[name]).to_pylist()
        return found

    def answer_text(self, answer: float) -> str:
        return f"{answer:.10g}" if self.is_regression else self.classes[int(answer)]

    def describe(
        self, numbers: Ints, *, explain: bool, **rule: Any
    ) -> tuple[list[Pick], pd.DataFrame]:
        """These rows for a person, in this order, with their values."""
        if not len(numbers):
            raise InputError(
                f"{self.table.name}: no row with an answer was drawn. Supply more rows, or raise "
                "--rate."
            )
        seen = self.look(self.table.pick(numbers), explain=explain)
        broken, order, picks = (
            self.breaks_rule(seen, **rule),
            np.searchsorted(seen.rows.numbers, numbers),
            [],
        )
        if not np.isin(numbers, seen.rows.numbers).all():
            raise InputError(
                f"The model {quoted(self.layout.target.model)} answers a row only some of the "
                "time. Make it repeatable."
            )
        for at in order:
            weights = (
                pd.Series(dtype=float)
                if seen.attributions is None
                else seen.attributions.iloc[at].dropna()
            )
            weights = weights[weights != 0] / weights.abs().sum()
            main = weights.iloc[np.argsort(-weights.abs().to_numpy(), kind="stable")[:_REASONS]]
            picks.append(
                Pick(
                    row=int(seen.rows.numbers[at]),
                    prediction=self.answer_text(seen.answers[at]),
                    confidence=seen.outputs[at, int(seen.answers[at])]
                    if self.has_probabilities
                    else None,
                    reasons=[(str(name), round(float(share), 4)) for name, share in main.items()],
                    breaks_rule=None if np.isnan(broken[at]) else bool(broken[at]),
                )
            )
        return picks, seen.context.iloc[order].reset_index(drop=True)
