"""The names of a model's inputs and classes, where its format changes them or keeps none."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from certify.errors import SettingError
from certify.formats.target import Target
from certify.models.base import Signature
from certify.tables.spelling import name_key, plain_number
from certify.text import listed

DRAW = "(random draw)"
"""The last column that a model gets if it predicts at random: a number between 0 and 1."""


class UnnamedClasses(SettingError):
    """The model's file does not name its classes, and neither does the target."""

    count = 0


def exported(name: str) -> str:
    """Return a key that is equal for a column and its exported name, as `a-b` and `a_b`."""
    return re.sub(r"\W", "_", name).lstrip("_")


def same_input(one: str, other: str) -> bool:
    """Return whether two names mean one input, whatever their case, spacing or Unicode form."""
    return any(exported(key(one)) == exported(key(other)) for key in (str, name_key))


def source_column(name: str, inputs: Sequence[str], columns: Iterable[str]) -> str:
    """Return the one column that an exporter would have renamed to this input, or else the name."""
    found = [item for item in columns if item not in inputs and same_input(item, name)]
    rivals = [item for item in inputs if same_input(item, name)]
    return found[0] if len(found) == len(rivals) == 1 and "_" in name else name


def input_names(own: Sequence[str] | None, target: Target) -> list[str] | None:
    """Return the model's input names, or the target's `features` if they were made from those."""
    if not own or list(own) == [f"Column_{at}" for at in range(len(own))]:
        return None
    same = list(map(exported, own)) == list(map(exported, target.features))
    return list(target.features if same else own)


def with_names(signature: Signature, names: Sequence[str]) -> Signature:
    """Return the signature with these names for its inputs, if it knows only their positions."""
    if signature.inputs is not None:
        return signature
    name = dict[str | int, str | int](enumerate(names))
    return signature._replace(
        inputs=list(names),
        categories={name[at]: values for at, values in signature.categories.items()},
        ignored=frozenset(name[at] for at in signature.ignored),
    )


def as_stated(frame: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Name the columns as the target states them, for code that picks columns by name.

    `protected` may have spelled them in another way.
    """
    return frame.set_axis(target.features, axis=1) if target.features else frame


def class_name(value: object) -> str:
    return plain_number(str(value)) if "float" in type(value).__name__ else str(value)


def class_names(own: Sequence[str], target: Target) -> list[str]:
    """Return the model's own classes. The target may name those that are only numbered from 0."""
    numbered = list(own) == [str(at) for at in range(len(own))]
    same = set(target.classes) == set(own)
    if not target.classes or target.classes == list(own) or (same and not numbered):
        return list(own)
    if not own:
        raise SettingError("The model answers with numbers. Remove classes.", "classes")
    if same or not numbered:
        raise SettingError(
            f"The model names its own classes, {listed(own)}. Remove classes.", "classes"
        )
    return stated_classes(len(own), target)


def stated_classes(count: int, target: Target) -> list[str]:
    if len(target.classes) == count:
        return list(target.classes)
    numbers = ", ".join(map(str, range(min(count, 12)))) + (", ..." if count > 12 else "")
    if target.classes:
        raise SettingError(
            f"classes lists {len(target.classes)} outcomes, but the model has {count}. List one "
            "for each, in the order of training.",
            "classes",
        )
    error = UnnamedClasses(
        f"The model's file does not name its {count} classes. Add a line that lists the outcomes "
        f'that were coded {numbers} in training, in that order: "classes: [{numbers}]" if the '
        "data has those same numbers.",
        "model",
    )
    error.count = count
    raise error
