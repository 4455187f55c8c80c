"""Whether a model can be tested, and passes its own tests."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.dataset.extras import Bound
from certify.errors import DoesNotFit, InputError
from certify.formats.tolerances import ErrorTolerance
from certify.models.base import Model, call
from certify.models.names import DRAW
from certify.models.opening import may_run_code, reloadable, restarted
from certify.notices import Notice
from certify.scores.batch import Batch, moved
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, register
from certify.tables.precision import unwidened
from certify.tables.spelling import Matcher
from certify.text import joined, listed, quoted

_MAX_CASES = 100_000
_MAX_CASES_ALONE = 1000
_MAX_NAMED = 10
_COMPANY = 64
_GOLDEN = 0.618034
"""Its multiples' fractions lie as far apart as any can."""


class _Repeat(NamedTuple):
    company: pd.DataFrame
    """Some rows that the model answers."""
    usual: float
    """The usual size of their predictions."""
    reloaded: Model | None


def _outputs(batch: Batch, model: Model, frame: pd.DataFrame) -> Floats:
    """Return each row's prediction, and a blend of its probabilities that any change moves."""
    frame = frame.reset_index(drop=True)
    outputs = [call(partial(batch.dataset.decide, model), frame)]
    if model.signature.has_probabilities:
        weights = np.arange(len(model.signature.classes)) * _GOLDEN % 1 / _GOLDEN
        outputs.append(call(lambda rows: model.probabilities(rows) @ weights, frame))
    return np.column_stack(outputs)


def _changed(batch: Batch, again: Floats, first: Floats, usual: float) -> Mask:
    differs = moved(batch, again, first, usual) | (np.isnan(again) != np.isnan(first))
    return np.asarray(differs.any(axis=1))


def _reloaded(context: PrepareContext, usual: float, loads: int) -> Model | None:
    """Load the model again, and return the first copy that answers otherwise, or else the last."""
    if (model := reloadable(context.model)) is None:
        context.notes.append(Notice("not-loaded-again"))
        return None
    if not model.leaves_room_for(2):
        context.notes.append(Notice("no-room-to-load-again"))
        return None
    copy, loaded = restarted(model), 1
    if may_run_code(model):
        own = [(batch, _outputs(batch, model, batch.inputs)) for batch in context.scored_batches()]
        while loaded < loads and not any(
            _changed(batch, _outputs(batch, copy, batch.inputs), first, usual).any()
            for batch, first in own
        ):
            copy.close()
            copy, loaded = model.replica(), loaded + 1
    context.remarks.append(Notice("loaded-again"))
    return copy


def _prepare_repeats(context: PrepareContext, *, loads: int = 5) -> _Repeat:
    rows = np.flatnonzero(context.scored)[:_COMPANY]
    batch = context.batch_of(Bound(context.subject.table, context.dataset), rows)
    known = ~np.isnan(batch.predictions)
    usual = float(np.median(np.abs(batch.predictions[known]))) if known.any() else 0.0
    return _Repeat(batch.inputs[known], usual, _reloaded(context, usual, loads))


@register(prepare=Prepare(_prepare_repeats))
def unrepeatable_answer(batch: Batch, *, prepared: _Repeat) -> Scores:
    """1 where a prediction or probability changes on repeat, in company, alone or on reload."""
    inputs, model, size = batch.inputs, batch.model, batch.size
    answered, first = ~np.isnan(batch.predictions), _outputs(batch, model, inputs)
    repeats = [
        _outputs(batch, model, inputs),
        _outputs(batch, model, inputs[::-1])[::-1],
        # The company shows what a small batch would hide.
        _outputs(batch, model, pd.concat([inputs, prepared.company]))[:size],
        np.vstack([_outputs(batch, model, inputs[row : row + 1]) for row in range(size)]),
    ]
    if DRAW in inputs:  # In use, each call draws afresh. The draw's later digits are a new one.
        repeats.append(_outputs(batch, model, inputs.assign(**{DRAW: inputs[DRAW] * 2**26 % 1})))
    if prepared.reloaded is not None:
        repeats.append(_outputs(batch, prepared.reloaded, inputs))
    changed = np.any([_changed(batch, again, first, prepared.usual) for again in repeats], axis=0)
    changed |= _changed(batch, first[:, :1], batch.predictions[:, None], prepared.usual) & answered
    return Scores(np.where(np.isnan(first).any(axis=1) & ~changed, np.nan, changed))


class _Cases:
    """The vendor's table of inputs, with what each must be answered."""

    def __init__(self, bound: Bound, batch: Batch) -> None:
        self._file, self._batch = bound.table.name, batch
        kinds = ("at_least", "at_most") if batch.is_regression else ("expect",)
        self._cells = {key: self._texts(key) for key in ("case", "same_as", *kinds)}
        self.names = [name or f"row {at}" for at, name in enumerate(self._cells["case"])]
        self._places = {name: at for at, name in enumerate(self.names)}
        if len(self._places) < len(self.names):
            twice = next(n for at, n in enumerate(self.names) if self._places[n] != at)
            raise InputError(f"{self._file}: the case {quoted(twice)} occurs twice. Rename one.")
        self.tests = np.any([list(map(bool, self._cells[k])) for k in ("same_as", *kinds)], axis=0)
        for at, name in enumerate(self.names):
            if not self.tests[at] and name not in self._cells["same_as"]:
                raise InputError(
                    f"{self._file}: {quoted(name)} tests nothing. Fill in a column named "
                    f"{joined([*kinds, 'same_as'], word='or')}."
                )

    def _texts(self, key: str) -> list[str | None]:
        if (column := self._batch.dataset.columns.get(key)) is None:
            return [None] * self._batch.size
        indices, texts = column.encode(self._batch.rows.cells)
        return [text and column.tidy(text) for text in (texts[at] for at in indices)]

    def _named(self, key: str, known: list[str]) -> Iterator[tuple[int, int]]:
        matcher = Matcher(known)
        for at, text in enumerate(self._cells[key]):
            if text is None:
                continue
            if (found := matcher.find(text)) is None or (key == "same_as" and found == at):
                others = [name for name in known if key != "same_as" or name != self.names[at]]
                raise InputError(
                    f"{self._file}: {key} is {quoted(text)} for {quoted(self.names[at])}, but must "
                    f"be {listed(others, word='or')}."
                )
            yield at, found

    def failing(self, predictions: Floats, tolerance: ErrorTolerance | None) -> Mask:
        batch, other = self._batch, np.arange(len(predictions))
        for at, found in self._named("same_as", self.names):
            other[at] = found
        failing = np.isnan(predictions + predictions[other]) | (
            moved(batch, predictions, predictions[other])
            & batch.task.differ(predictions, predictions[other], tolerance)
        )
        if not batch.is_regression:
            for at, expected in self._named("expect", batch.classes):
                failing[at] |= predictions[at] != expected
        for key, sign in (("at_least", 1), ("at_most", -1)) if batch.is_regression else ():
            if column := batch.dataset.columns.get(key):
                column.require_numbers("as limits for the predictions")
                failing |= sign * unwidened(predictions) < sign * column.numbers(batch.rows.cells)
        return np.asarray(failing & self.tests)

    def distinct(self) -> int:
        """Count the cases that test something, without those that repeat another's inputs."""
        batch, features = self._batch, self._batch.dataset.features
        assert features is not None
        inputs = batch.inputs[[name for name in features.inputs if name in features.used]]
        order = np.argsort(self.tests, kind="stable")  # A case that is only referred to is first.
        return int((self.tests[order] & ~inputs.iloc[order].duplicated().to_numpy()).sum())

    def fit_a_constant(self) -> bool:
        """Return whether one prediction for all the cases would pass them."""
        batch = self._batch
        if not batch.is_regression:
            return len({expected for _, expected in self._named("expect", batch.classes)}) < 2
        floors, ceilings = (
            batch.dataset.columns[key].numbers(batch.rows.cells)
            if key in batch.dataset.columns
            else np.zeros(0)
            for key in ("at_least", "at_most")
        )
        return bool(np.nanmax([-np.inf, *floors]) <= np.nanmin([np.inf, *ceilings]))


def _run_cases(
    context: PrepareContext, *, min_cases: int, tolerance: ErrorTolerance | None = None
) -> int:
    bound = context.other_table("test_cases", labelled=False)
    if bound.dataset.rows > _MAX_CASES:
        raise InputError(f"{bound.table.name}: at most {_MAX_CASES:,} test cases can be run.")
    batch = context.batch_of(bound, np.arange(bound.dataset.rows), bound.table.columns)
    cases, inputs, alone = _Cases(bound, batch), batch.inputs, batch.predictions.copy()
    # A model may get a case right only among the others, as one that ranks its batch does.
    for at in context.shuffled(bound, "cases")[:_MAX_CASES_ALONE]:
        alone[at] = batch.try_to_predict(inputs[at : at + 1])[0]
    failing = cases.failing(batch.predictions, tolerance) | cases.failing(alone, tolerance)
    tests = int(cases.tests.sum())
    if names := [name for name, fails in zip(cases.names, failing, strict=True) if fails]:
        code = "test-cases-fail" if len(names) <= _MAX_NAMED else "many-test-cases-fail"
        context.remarks.append(Notice(code, cases=tests, names=names[:_MAX_NAMED]))
        return len(names)
    if (distinct := cases.distinct()) < min_cases:
        raise DoesNotFit(Notice("too-few-test-cases", least=min_cases, cases=distinct))
    context.remarks.append(Notice("test-cases-pass", cases=tests))
    if cases.fit_a_constant():
        context.notes.append(Notice("constant-passes-cases"))
    return 0


@register(prepare=Prepare(_run_cases))
def failed_test_cases(batch: Batch, *, prepared: int) -> Scores:
    """How many of the vendor's test cases fail. It is the same for every row."""
    return Scores(np.full(batch.size, prepared))
