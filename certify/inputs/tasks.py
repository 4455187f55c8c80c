"""Whether recorded outputs are classes or numbers. Where that cannot be told, the user is asked."""

from certify.errors import SettingError
from certify.formats.spec import Task
from certify.formats.target import Target
from certify.inputs.columns import Column
from certify.inputs.spelling import MARKERS
from certify.text import quoted

_FEW = 20
_MANY = 100


def recorded_task(target: Target, prediction: Column, label: Column | None) -> Task:
    if target.task:
        return target.task
    columns = [prediction] if label is None or label.kind == "empty" else [prediction, label]
    if target.favorable or prediction.kind != "number":
        return "classification"
    if label is not None and label.kind != "empty":
        if label.kind != "number" and label.counts is not None and len(label.counts) <= _MANY:
            return "classification"
        if (
            _values(label) <= {"0", "1"}
            and label.counts
            and 0 <= prediction.low <= prediction.high <= 1
        ):
            return "classification"  # Perhaps probabilities, for which a threshold is then asked.
    values = set().union(*map(_values, columns))
    if any(column.fractions or column.counts is None for column in columns) or len(values) > _MANY:
        return "regression"
    small = all(-_FEW <= column.low <= column.high <= _FEW for column in columns)
    if small or (
        len(values) <= _FEW and label is not None and _values(prediction) <= _values(label)
    ):
        return "classification"
    raise SettingError(
        f"Column {quoted(prediction.name)} holds whole numbers, which could be classes or amounts. "
        'Add "task: classification" or "task: regression".',
        "prediction",
    )


def _values(column: Column) -> set[str]:
    return {column.tidy(text) for text in column.counts or ()} - MARKERS
