"""Chooses, for each column with value labels, whether its codes or its labels are read.

The model decides for its inputs and its classes. Elsewhere the target's own words do, and then the
labels are preferred, since they name groups and outcomes.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.dataset.joining import own_columns
from certify.dataset.missing_codes import stated_codes
from certify.dataset.trials import MAX_TRIAL_ROWS, response, spread
from certify.errors import SettingError
from certify.formats.target import Target
from certify.models.base import Model, attempt
from certify.notices import Notice
from certify.tables.base import Table, as_text
from certify.tables.columns import Column
from certify.tables.joined import JoinedTable
from certify.tables.labelled import Form, LabelledTable, ValueLabels
from certify.tables.readers import Extract
from certify.tables.spelling import Matcher, is_placeholder
from certify.text import listed, quoted

_NO_ANSWER = re.compile(r"(?i)(do ?n.?t|does ?n.?t|do not) know|dk|not (ascertained|answered|sure)")
_MAX_SHOWN = 20
_ADVICE = "Add read: {{value_labels: {{{}: codes}}}}, or the same with labels."


def settle_value_labels(target: Target, table: Table, model: Model | None) -> None:
    """Choose the form of each labelled column in use."""
    for source in _labelled(table):
        _settle(target, source, table, model)


def _settle(target: Target, source: LabelledTable, table: Table, model: Model | None) -> None:
    """`source` is one of the files that `table` is read from."""
    inputs = _inputs(target, source, model, own_columns(table))
    if model:
        _settle_inputs(source, model, inputs)
    outcomes = [name for name in (target.prediction, target.label) if name and source.has(name)]
    elsewhere = (
        target.prediction and target.prediction not in outcomes and table.find(target.prediction)
    )
    _settle_outcomes(
        target,
        source,
        model,
        outcomes,
        _values(table, elsewhere) if elsewhere and target.decision_threshold is None else [],
    )
    for item in target.protected:
        for name in filter(source.has, item.columns):
            if _is_open(source, name):
                as_numbers = item.cuts or item.one_hot
                source.choose(name, "codes" if as_numbers else _by_target(source, name))
            _check_codes(target, source, name)
    for name in outcomes:
        _check_codes(target, source, name)
        _check_named_outcomes(target, source, name)


def follow_value_labels(table: Table, columns: Mapping[str, Column]) -> None:
    """Read a further table's labelled columns as those of the test data were read."""
    for source, (name, column) in product(_labelled(table), columns.items()):
        if source.has(name) and _is_open(source, name):
            usual: Form = "codes" if column.kind == "number" else "labels"
            source.choose(name, _matching(source, name, column.counts or (), on_tie=usual) or usual)


def _labelled(table: Table) -> list[LabelledTable]:
    whole = table.whole if isinstance(table, Extract) else table
    files = [whole.first, whole.second] if isinstance(whole, JoinedTable) else [whole]
    return [file for file in files if isinstance(file, LabelledTable)]


def _is_open(table: LabelledTable, name: str) -> bool:
    return table.labels_of(name) is not None and table.chosen(name) is None


def _labels(table: LabelledTable, name: str) -> ValueLabels:
    labels = table.labels_of(name)
    assert labels is not None
    return labels


def _is_stated(table: LabelledTable, name: str) -> bool:
    return name in map(table.find, table.stated.value_labels)


def _matching(
    table: LabelledTable, name: str, known: Iterable[object], on_tie: Form | None = None
) -> Form | None:
    """Return the form with more of the known values, or None if neither has any."""
    matcher, labels = Matcher(map(str, known)), _labels(table, name)
    pairs = labels.meanings.items()
    by_code, by_label = ({matcher.find(pair[at]) for pair in pairs} - {None} for at in (0, 1))
    if len(by_code) != len(by_label):
        return "codes" if len(by_code) > len(by_label) else "labels"
    if by_code and on_tie is None:
        raise SettingError(
            f"Column {quoted(name)} has the codes {listed(labels.meanings)} with the labels "
            f"{listed(labels.meanings.values())}, and either could be meant. "
            + _ADVICE.format(name),
            "data",
        )
    return on_tie if by_code else None


def _by_target(table: LabelledTable, name: str) -> Form:
    return _matching(table, name, table.changes(name)) or "labels"


def _inputs(
    target: Target, table: LabelledTable, model: Model | None, own: Sequence[str]
) -> dict[str, str | int]:
    """The columns that the model takes, each with its key in the model's signature."""
    if model is None or target.medium != "table":
        return {}
    named = model.signature.inputs
    others = [name for name in own if name not in target.non_inputs]
    found = map(table.find, named or target.features or others)
    return {name: named[at] if named else at for at, name in enumerate(found) if name}


def _settle_inputs(table: LabelledTable, model: Model, inputs: Mapping[str, str | int]) -> None:
    untold = []
    for name, key in inputs.items():
        if not table.labels_of(name) or key in model.signature.ignored or _is_stated(table, name):
            continue
        if form := _matching(table, name, model.signature.categories.get(key, ())):
            table.choose(name, form)
        else:
            untold.append(name)
    if untold:
        for name, form in _by_trial(table, model, list(inputs), untold).items():
            table.choose(name, form)


def _by_trial(
    table: LabelledTable, model: Model, inputs: list[str], untold: Sequence[str]
) -> dict[str, Form]:
    """Give a model that does not list its values each form, and see which it accepts."""
    stored = table.as_stored(inputs)
    stored = stored.take(spread(len(stored), MAX_TRIAL_ROWS))
    fixed = [name for name in inputs if table.chosen(name) == "labels" and name not in untold]

    def answers(labelled: Sequence[str]) -> Floats | None:
        frame = stored.to_pandas()
        for name in (*fixed, *labelled):
            frame[name] = pd.Series(_labels(table, name).of(stored[name]).to_pylist(), dtype=object)
        # A model may refuse the rows that have a blank, whatever the form of the others.
        whole = frame.dropna()
        found = attempt(partial(response, model), whole if len(whole) else frame)
        return None if isinstance(found, Exception) or np.isnan(found).all() else found

    complete = [name for name in untold if _labels(table, name).is_complete]
    if (on_codes := answers([])) is None:
        tried = (names for names in (complete, untold) if names and answers(names) is not None)
        labelled = next(tried, [])
        return {name: "labels" if name in labelled else "codes" for name in untold}
    for name in untold:
        on_labels = answers([name])
        if on_labels is not None and not np.allclose(on_codes, on_labels, equal_nan=True):
            raise SettingError(
                f"Column {quoted(name)} has value labels. The model accepts both its codes and its "
                f"labels, and predicts differently. Say which it was trained on. "
                + _ADVICE.format(name),
                "data",
            )
    return {name: table.chosen(name) or "codes" for name in untold}


def _settle_outcomes(
    target: Target,
    table: LabelledTable,
    model: Model | None,
    names: Sequence[str],
    recorded: list[str],
) -> None:
    """The labels must be spelled as the predictions are, which another file may have `recorded`."""
    known = list(model.signature.classes) if model else recorded
    is_amount = "regression" in (target.task, model and model.signature.task)
    is_scored = target.decision_threshold is not None
    if not model and not is_scored:
        for name in names:
            if not _is_open(table, name):
                known += _values(table, name)
    for name in names:
        if not _is_open(table, name):
            continue
        if is_amount or (is_scored and name == target.prediction):
            table.choose(name, "codes")
            continue
        usual = _by_target(table, name) if _labels(table, name).is_complete else "codes"
        form = _matching(table, name, known) or _matching(table, name, target.named_outcomes)
        table.choose(name, form or usual)
        known += [] if model else _values(table, name)


def _values(table: Table, name: str) -> list[str]:
    batches = table.batches([name])
    return list(
        {v for rows in batches for v in as_text(rows.cells[name]).unique().to_pylist() if v}
    )


def _check_named_outcomes(target: Target, table: LabelledTable, name: str) -> None:
    """They are signed as they are written, so they must be spelled as the predictions are."""
    if (labels := table.labels_of(name)) is None:
        return
    read, other = labels.codes, labels.labels
    if table.chosen(name) == "labels":
        read, other = other, read
    known = Matcher([*read, *filter(None, table.changes(name).values())])
    for wanted in target.named_outcomes:
        key = "favorable" if wanted in target.favorable else "positive"
        if wanted in other and known.find(wanted) is None:
            raise SettingError(
                f"{key} is {quoted(wanted)}, but column {quoted(name)} is read as its "
                f"{table.chosen(name)}, as the predictions are. Write "
                f"{key}: {quoted(read[other.index(wanted)])}.",
                key,
            )


def _check_codes(target: Target, table: LabelledTable, name: str) -> None:
    """Say what the codes of a group or an outcome mean, and stop at one that means no value."""
    if table.chosen(name) != "codes":
        return
    meanings = _labels(table, name).meanings
    shown = [f"{code} for {meanings[code]}" for code in sorted(meanings)[:_MAX_SHOWN]]
    if (note := Notice("read-as-codes", column=name, meanings=shown)) not in table.notes:
        table.notes.append(note)
    is_group = any(name in item.columns for item in target.protected)
    held = [item for item in target.protected if name in item.columns]
    stated = [code for item in held for code in stated_codes(target, item)]
    replaced = Matcher({*table.changes(name), *stated})
    for code, label in meanings.items():
        # As an outcome, "refused" is a decision like any other.
        is_decision = not is_group and re.match("(?i)declined|refused|none", label)
        is_blank = (is_placeholder(label) and not is_decision) or _NO_ANSWER.fullmatch(label)
        if is_blank and replaced.find(code) is None and not _is_stated(table, name):
            raise SettingError(
                f"In column {quoted(name)}, the code {code} is labelled {quoted(label)}, but is "
                f"not declared as missing. To read it as blank, add read: {{replace: {{{name}: "
                f"{{{code}: null}}}}}}. If it is a value, add read: {{value_labels: {{{name}: "
                "codes}}.",
                "data",
            )
