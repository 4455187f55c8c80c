"""The `Model` interface, rows in and predictions out, and the conversions that adapters share."""

import contextlib
import functools
import logging
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certify.bounds.arrays import Floats, Mask
from certify.errors import InputError, SettingError
from certify.formats.spec import Task
from certify.models.devices import require_sound_device
from certify.models.isolation import BadValue, isolate
from certify.models.limits import OUT_OF_MEMORY, ModelLost
from certify.notices import Notice
from certify.text import cause_of, quoted, visible, without_controls

log = logging.getLogger("certify")

Predictions = NDArray[Any]
"""One for each row: floats for classes and numbers, and objects for any other task."""

_PROBES = 16

MAX_GARBLED_SHARE = 0.05
"""Real data has some new categories and some long texts. More than this share of rows blocks."""


class Signature(NamedTuple):
    """What a model takes and gives, as far as it can be read from the model."""

    task: Task
    classes: Sequence[str] = ()
    inputs: Sequence[str] | None = None
    """The columns in order; None if it was fitted without names."""
    width: int | None = None
    categories: Mapping[str | int, Sequence[object]] = {}
    """For an input, by its name or else its position, the values that it was trained on."""
    ignored: frozenset[str | int] = frozenset()
    """Inputs that provably never reach the part that predicts."""
    has_probabilities: bool = False
    can_retrain: bool = False
    device: str | None = None
    """Where torch runs it. Only such a model has gradients."""
    inspects_values: bool = False
    """Whether `inspect` looks for particular values, and so needs rows from all over the table."""
    predicts_by_name: bool = False
    """Whether it spells out each prediction, so that the order of `classes` does not matter."""
    image_backend: str | None = None
    """The library with which a Hugging Face model's processor prepares images."""
    texts: frozenset[str] = frozenset()
    """Inputs that its file declares as text, whatever their values look like."""
    seed: int | None = None
    """Only for a model that predicts at random: the seed of each row's draw."""
    uncovered_modules: frozenset[str] = frozenset()
    """Those that its file imports, and that are neither in its digest nor installed."""
    start: tuple[str, float] | None = None
    """Only if neither its file nor the target tells whether it takes an offset: the link, which is
    `identity`, `logit` or `other`, and the prediction before any tree, which an offset replaces."""

    @property
    def gives_floats(self) -> bool:
        """Whether its predictions are floats. Those of any other task pass through as objects."""
        return self.task in ("classification", "regression")


class Model(ABC):
    """An adapter writes `predict`, and `probabilities` if it can. Both may raise."""

    signature: Signature

    @abstractmethod
    def predict(self, frame: pd.DataFrame) -> Predictions:
        """Return each row's number, class index or object; NaN or None for no prediction."""

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        """Return, for each row, one probability for each class of the signature."""
        raise NotImplementedError

    def stream(self, frame: pd.DataFrame) -> Iterator[tuple[int, Any]]:
        """For a language model, yield each row's place and reply as soon as that is ready."""
        raise NotImplementedError

    def seconds(self, frame: pd.DataFrame) -> float:
        """Return how long one call of `predict` takes."""
        return seconds_of(self.predict, frame)

    def retrained(self, frame: pd.DataFrame, labels: Floats, seed: int) -> "Model":
        """Return a model that is trained anew in the same way. The classes stay the same."""
        raise NotImplementedError

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        """Return notices about how the model takes these rows. Raise if it would misread them."""
        return []

    @cached_property
    def shown(self) -> dict[bool, object]:
        """Has a key once an exception was shown: True for altered rows. Replicas share it."""
        return {}

    def show_first(self, error: Exception, name: str | None, *, altered: bool = False) -> None:
        """Warn of the model's first exception. It may quote the data, so no report holds it."""
        mark = object()  # Of several threads, only one finds its own.
        if self.shown.setdefault(altered, mark) is mark:
            rows = "rows that were altered to test it" if altered else "rows of the data"
            log.warning(
                "%s raises on some %s: %s", visible(name or "The model"), rows, cause_of(error)
            )


Method = Callable[[pd.DataFrame], Predictions]


is_timed = ContextVar("is_timed", default=False)
"""While this holds, an adapter must not make its model faster than it is in use."""


def seconds_of(method: Method, frame: pd.DataFrame) -> float:
    token, start = is_timed.set(True), time.perf_counter()
    try:
        method(frame)
        return time.perf_counter() - start
    finally:
        is_timed.reset(token)


class NoPredictions(Exception):
    """The model raised on a whole batch, and again on each row that was tried alone."""


def call(
    method: Method,
    frame: pd.DataFrame,
    *,
    may_give_up: bool = False,
    show: Callable[[Exception], None] | None = None,
    skip: Sequence[BadValue] = (),
) -> Predictions:
    """Return one result for each row, and NaN for each row on which the model raises.

    `show` gets the exception before the search for those rows begins. Rows with a value in `skip`
    get NaN untried.
    """
    if skip and (skipped := np.logical_or.reduce([value.matches(frame) for value in skip])).any():
        others = call(method, frame[~skipped], may_give_up=may_give_up, show=show)
        found = np.full(len(frame), np.nan, dtype=others.dtype)
        found[~skipped] = others
        return found
    if not len(frame):
        return np.zeros(0)
    predictions = attempt(method, frame)
    if not isinstance(predictions, Exception):
        return predictions
    if show:
        show(predictions)
    if len(frame) == 1:
        return np.full(1, np.nan)
    if may_give_up and len(frame) > 4 * _PROBES:
        probe(method, frame)
    found = np.full(len(frame), np.nan)
    for places, result in isolate(frame, partial(attempt, method)):
        if not isinstance(result, Exception):
            found = found.astype(np.result_type(found, result), copy=False)
            found[places] = result
    return found


def probe(method: Method, frame: pd.DataFrame) -> None:
    """Raise `NoPredictions` if the model refuses every one of a few rows spread over the frame.

    That points to a fault in the setup, and spares a search through all rows, one by one.
    """
    cause = "its predictions are not numbers"
    for row in np.unique(np.linspace(0, len(frame) - 1, _PROBES).astype(int)):
        predictions = attempt(method, frame.iloc[row : row + 1])
        if isinstance(predictions, Exception):
            cause = cause_of(predictions)
        elif not pd.isna(predictions).all():
            return
    raise NoPredictions(cause)


class _PlainOutput:
    """Stands in for standard output, which is for results, while a model runs in this process."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(without_controls(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@functools.cache
def _plain_output(stream: TextIO) -> _PlainOutput:
    """It is never freed: in Python 3.11, that crashes another thread that is printing to it."""
    return _PlainOutput(stream)


def attempt(method: Method, frame: pd.DataFrame) -> Predictions | Exception:
    """Call the model once, and return its results or what it raised."""
    try:
        with contextlib.redirect_stdout(_plain_output(sys.stderr)):
            predictions = method(frame.copy())
        require_sound_device()
        are_objects = isinstance(predictions, np.ndarray) and predictions.dtype == object
        predictions = predictions if are_objects else np.asarray(predictions, dtype=float)
    except ModelLost:
        raise
    except SystemExit as error:
        raise InputError(
            f"The model tried to end the process, with status {quoted(error.code)}. Ask its "
            "vendor for one that raises an exception instead."
        ) from error
    except MemoryError as error:
        raise InputError(f"The model {OUT_OF_MEMORY}") from error
    except Exception as error:
        require_sound_device(error)
        return error
    if predictions.shape != (len(frame),):
        return TypeError(
            f"one prediction for each row is needed, but the shape is {predictions.shape}"
        )
    return predictions if are_objects else np.where(np.isfinite(predictions), predictions, np.nan)


def as_floats(predictions: Predictions) -> Floats:
    """Return floats as they are, and for objects whole numbers that are equal where they are."""
    if predictions.dtype != object:
        return predictions
    hashes = pd.util.hash_array(predictions.astype(str).astype(object)) >> np.uint64(11)
    return np.where(pd.isna(predictions), np.nan, hashes)


def per_class(scores: Floats) -> Floats:
    """Return one column for each class. A single column is the second of two classes."""
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


def likeliest(scores: Floats) -> Floats:
    return np.where(np.isnan(scores).any(axis=1), np.nan, scores.argmax(axis=1))


def improper(probabilities: Floats, slack: float = 5e-3) -> Mask:
    """Return the rows that are no probabilities, even at half precision. NaN proves nothing."""
    return np.asarray(
        (probabilities < -1e-5).any(axis=1) | (np.abs(probabilities.sum(axis=1) - 1) > slack)
    )


def as_numbers(column: "pd.Series[Any]") -> Floats:
    """Return a column as floats. Raise for anything that is neither a number nor blank."""
    if column.dtype.kind in "mM":
        raise TypeError(f"{quoted(column.name)} holds dates or durations, not numbers")
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))


def as_codes(column: "pd.Series[Any]", categories: Sequence[object]) -> Floats:
    """Return each value's position among the categories: NaN if blank, and -1 if absent."""
    positions = {value: at for at, value in enumerate(categories)}
    indices, values = pd.factorize(column)
    return np.array([*(positions.get(value, -1) for value in values), np.nan], dtype=float)[indices]


def require_numbers(column: "pd.Series[Any]", fix: str) -> None:
    try:
        if column.dtype.kind in "mM" or isinstance(column.dtype, pd.CategoricalDtype):
            raise TypeError
        as_numbers(column)
    except (ValueError, TypeError) as error:
        raise SettingError(
            f"The model takes {quoted(column.name)} as numbers, but the data has other values "
            f"there. {fix}",
            "data",
        ) from error


class Amounts(Model):
    def __init__(self, classifier: Model, amounts: Floats) -> None:
        self._classifier, self._amounts = classifier, np.append(amounts, np.nan)
        self.signature = classifier.signature._replace(
            task="regression", classes=(), has_probabilities=False, can_retrain=False, device=None
        )

    def predict(self, frame: pd.DataFrame) -> Floats:
        return np.asarray(
            self._amounts[np.nan_to_num(self._classifier.predict(frame), nan=-1).astype(int)]
        )

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        return self._classifier.inspect(frame)


def as_amounts(model: Model) -> Model:
    """Return a classifier whose classes are all numbers as a regressor, and any other as it is."""
    amounts = np.asarray(
        pd.to_numeric(pd.Series(model.signature.classes, dtype=object), errors="coerce"),
        dtype=float,
    )
    return Amounts(model, amounts) if len(amounts) and np.isfinite(amounts).all() else model
