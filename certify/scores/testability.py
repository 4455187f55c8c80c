"""Whether a model can be tested, and passes its own tests."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit, InputError
from certify.inputs.extras import Bound
from certify.inputs.spelling import Matcher
from certify.scores.batch import Batch
from certify.scores.outcomes import differ, moved
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.stats.arrays import Floats, Mask
from certify.text import joined, listed, plural, quoted

_MOST_CASES = 100_000
_COMPANY = 64


def _company(study: Study) -> tuple[pd.DataFrame, float]:
    """Some rows that the model answers, all indexed 0, and the usual size of their answers."""
    rows = np.flatnonzero(study.scored)[:_COMPANY]
    batch = study.batch_of(Bound(study.subject.table, study.layout), rows)
    known = ~np.isnan(batch.predictions)
    usual = float(np.median(np.abs(batch.predictions[known]))) if known.any() else 0.0
    return batch.inputs[known].rename(index=lambda _: 0), usual


@register(prepare=Prepare(_company))
def unrepeatable_answer(batch: Batch, *, prepared: tuple[pd.DataFrame, float]) -> Scores:
    """1 where the answer or its probability changes on repeat, among other rows, or alone."""
    inputs, answers, (company, usual) = batch.inputs, batch.predictions, prepared
    own = batch.support(inputs)
    changed = np.zeros(batch.size, dtype=bool)
    alone = (inputs[row : row + 1] for row in range(batch.size))
    # The company shows what a small batch would hide.
    for frame in (inputs, inputs[::-1], pd.concat([inputs, company]), *alone):
        rows = frame.index.to_numpy()[: batch.size]
        again = batch.try_to_predict(frame)[: batch.size]
        changed[rows] |= moved(batch, again, answers[rows], usual) | np.isnan(again)
        if batch.layout.has_probabilities and not changed[rows].all():
            changed[rows] |= moved(batch, batch.support(frame)[: batch.size], own[rows])
    return Scores(changed)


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
        if (column := self._batch.layout.columns.get(key)) is None:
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

    def failing(self, answers: Floats, tolerance: float | None) -> Mask:
        batch, other = self._batch, np.arange(len(answers))
        for at, found in self._named("same_as", self.names):
            other[at] = found
        failing = np.isnan(answers + answers[other]) | (
            moved(batch, answers, answers[other])
            & differ(batch, answers, answers[other], tolerance)
        )
        if not batch.is_regression:
            for at, expected in self._named("expect", batch.classes):
                failing[at] |= answers[at] != expected
        for key, sign in (("at_least", 1), ("at_most", -1)) if batch.is_regression else ():
            if column := batch.layout.columns.get(key):
                column.require_numbers("as limits for the answers")
                failing |= sign * answers < sign * column.numbers(batch.rows.cells)
        return np.asarray(failing & self.tests)


def _run_cases(study: Study, *, min_cases: int, tolerance: float | None = None) -> int:
    bound = study.other_table("test_cases", labelled=False)
    if bound.layout.rows > _MOST_CASES:
        raise InputError(f"{bound.table.name}: at most {_MOST_CASES:,} test cases can be run.")
    batch = study.batch_of(bound, np.arange(bound.layout.rows), bound.table.columns)
    cases, answers = _Cases(bound, batch), batch.predictions
    failing = cases.failing(answers, tolerance)
    distinct = int((cases.tests & ~batch.inputs.duplicated().to_numpy()).sum())
    if distinct < min_cases and not failing.any():
        raise DoesNotFit(
            f"The scheme asks for {plural(min_cases, 'distinct test case')}, but there are "
            f"{distinct}."
        )
    names = [name for name, fails in zip(cases.names, failing, strict=True) if fails]
    outcome = f"the model fails {listed(names)}" if names else "the model passes all"
    study.remarks.append(
        f"Of {plural(int(cases.tests.sum()), 'test case')} by the vendor, {outcome}."
    )
    if len(np.unique(answers)) == 1 and not names:
        study.notes.append(
            "All test cases get one answer, so a constant model would pass them too."
        )
    return len(names)


@register(prepare=Prepare(_run_cases))
def failed_test_cases(batch: Batch, *, prepared: int) -> Scores:
    """How many of the vendor's test cases fail. It is the same for every row."""
    return Scores(np.full(batch.size, prepared))
