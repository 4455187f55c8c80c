"""An endpoint's outputs as numbers. What does not fit the target is an error, never a guess."""

import json
from collections.abc import Sequence

import numpy as np

from certify.formats.endpoint import Endpoint
from certify.inputs.endpoints.protocols import Cells, Mismatch
from certify.inputs.model_formats.chances import improper, likeliest, per_class
from certify.inputs.spelling import Matcher
from certify.stats.arrays import Floats
from certify.text import listed

_ADDS_UP = 0.02  # Some servers round to two places.


class Unexpected(Mismatch):
    """The value is kept apart, since it must be cleared of the token before it is shortened."""

    def __init__(self, value: object, advice: str) -> None:
        super().__init__(advice)
        self.value = json.dumps(value, ensure_ascii=False)


def read_answers(
    settings: Endpoint, classes: Sequence[str], output: Cells, further: Cells | None
) -> Floats:
    """For each row its answer, followed by its probabilities if there are any."""
    if settings.returns == "probabilities":
        chances = _probabilities(output, classes)
        return np.column_stack([likeliest(chances), chances])
    if output.shape[1] != 1:
        raise Unexpected(
            output[0].tolist(),
            'is not one answer. For probabilities, add "returns: probabilities" under endpoint.',
        )
    if not classes:
        return _numbers(output)
    read = _indices if settings.returns == "indices" else _outcomes
    rest = [] if further is None else [_probabilities(further, classes)]
    return np.column_stack([read(output, classes), *rest])


def _numbers(cells: Cells) -> Floats:
    for value in cells.ravel().tolist():
        if value is not None and type(value) not in (int, float):
            raise Unexpected(value, "is no number. Check task and endpoint in the target.")
    numbers = cells.astype(float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _indices(cells: Cells, classes: Sequence[str]) -> Floats:
    numbers = _numbers(cells)
    if len(odd := numbers[~np.isnan(numbers) & ~np.isin(numbers, np.arange(len(classes)))]):
        raise Unexpected(odd[0], f"is no place in classes, from 0 to {len(classes) - 1}.")
    return numbers


def _outcomes(cells: Cells, classes: Sequence[str]) -> Floats:
    matcher = Matcher(classes)

    def index(value: object) -> float:
        if value is None or value != value:
            return np.nan
        found = matcher.find(str(value))
        if found is None:
            raise Unexpected(
                value,
                f"is not among the classes {listed(classes)}. Correct those, or add "
                '"returns: indices" or "returns: probabilities" under endpoint.',
            )
        return found

    return np.array(list(map(index, cells.flat)), dtype=float)


def _probabilities(cells: Cells, classes: Sequence[str]) -> Floats:
    if cells.shape[1] == 1 and any(isinstance(value, list) for value in cells.flat):
        rows = [[None] * len(classes) if row is None else row for row in cells.flat]
        cells = np.array(rows, dtype=object).reshape(len(rows), -1)
    chances = _numbers(cells)
    if np.isnan(chances).all():
        return np.full((len(chances), len(classes)), np.nan)
    if len(classes) == 2:
        chances = per_class(chances)
    odd = improper(chances, _ADDS_UP)
    if chances.shape[1] != len(classes) or odd.any():
        raise Unexpected(
            cells[odd.argmax()].tolist(),
            f"is not a probability for each of {listed(classes)}. Check classes and endpoint in "
            "the target.",
        )
    return chances
