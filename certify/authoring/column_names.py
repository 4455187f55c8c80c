"""Names the columns of a file with no header, after the training data or the model's inputs."""

from collections.abc import Mapping, Sequence

from certify.authoring.guesses import values_of
from certify.models.base import Signature
from certify.tables.columns import Column
from certify.tables.spelling import group_key, is_placeholder, value_key
from certify.text import listed

_WAY_OUT = "Replace the numbered ones, or run init again with --train-data or --read."


def name_columns(
    signature: Signature | None, training: Mapping[str, Column], columns: Sequence[Column]
) -> tuple[list[str], str]:
    """Return the names, and where they come from. Any other column keeps its own."""
    if len(training) == len(columns) and all(map(_are_alike, training.values(), columns)):
        return list(training), "The names are those of the training data; check their order."
    signature = signature or Signature("classification")
    label, inputs = _label_place(signature, columns), list(signature.inputs or ())
    places = _input_places(signature, columns, label)
    found = {place: name for name, place in places.items()}
    if label is not None and label not in found and "label" not in inputs:
        found[label] = "label"
    names = [found.get(at, column.name) for at, column in enumerate(columns)]
    if lost := [name for name in inputs if name not in places]:
        return names, f"Nothing shows where the model's inputs {listed(lost, 30)} are. {_WAY_OUT}"
    if inputs:
        return names, (
            "The names are the model's inputs, in its order. Check each against the values listed "
            "below, since two columns of numbers that are swapped would go unnoticed."
        )
    return names, f"Nothing tells the names of its columns. {_WAY_OUT}"


def _key(value: object) -> str:
    return group_key(value_key(str(value)))


def _share_among(column: Column, values: Sequence[object]) -> float:
    """The share of its rows that hold one of these values. Placeholders do not count."""
    known = set(map(_key, values))
    counts = {text: n for text, n in (column.counts or {}).items() if not is_placeholder(text)}
    among = sum(n for text, n in counts.items() if _key(text) in known)
    return among / max(1, sum(counts.values()))


def _holds_numbers(column: Column) -> bool:
    is_marked = column.first_text is not None and is_placeholder(column.first_text[1])
    return column.kind in ("number", "boolean", "empty") or (column.mixed and is_marked)


def _are_alike(known: Column, column: Column) -> bool:
    if _holds_numbers(known) or _holds_numbers(column):
        return _holds_numbers(known) == _holds_numbers(column)
    return not values_of(known) or _share_among(column, values_of(known)) > 0.5


def _label_place(signature: Signature, columns: Sequence[Column]) -> int | None:
    """The one column that holds the model's classes, or else the one such at an end."""
    places = [at for at, item in enumerate(columns) if _share_among(item, signature.classes) == 1]
    if len(places) > 1:
        places = [at for at in places if at in (0, len(columns) - 1)]
    return places[0] if len(places) == 1 else None


def _input_places(
    signature: Signature, columns: Sequence[Column], label: int | None
) -> dict[str, int]:
    """Where each input is that has the same place however the inputs are laid out in order."""

    def fits(name: str, column: Column) -> bool:
        if known := signature.categories.get(name):
            return _share_among(column, known) > 0.5
        return _holds_numbers(column) or name in signature.ignored or not signature.categories

    choices = {
        name: [at for at, column in enumerate(columns) if at != label and fits(name, column)]
        for name in signature.inputs or ()
    }
    earliest = _in_order(list(choices.values()))
    latest = _in_order([[-at for at in places] for places in reversed(choices.values())])
    if earliest is not None and latest is not None:
        ends = zip(choices, earliest, reversed(latest), strict=True)
        return {name: first for name, first, last in ends if first == -last}
    # The file has another order than the model, so only its values can identify a column.
    only = [places[0] for places in choices.values() if len(places) == 1]
    return {name: at[0] for name, at in choices.items() if len(at) == 1 and only.count(at[0]) == 1}


def _in_order(choices: Sequence[Sequence[int]]) -> list[int] | None:
    """The lowest rising places, one from each of the choices, or None if there are none."""
    places: list[int] = []
    for own in choices:
        later = [at for at in own if not places or at > places[-1]]
        if not later:
            return None
        places.append(min(later))
    return places
