"""What a worker sends back: values and exceptions as JSON, never as a pickle."""

import base64
import datetime
import json
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import IO, Any

import numpy as np
import pandas as pd

from certify.errors import CertifyError, DoesNotFit, InputError
from certify.notices import Notice
from certify.text import shortened, without_controls

_OURS = (InputError, DoesNotFit)
_BUILT_IN = (SystemExit, MemoryError, ImportError, NotImplementedError, ValueError)

MAX_BYTES = 2**31
_PLAIN_KINDS = "biufMmSU"
_MISSING = {"NA": pd.NA, "NaT": pd.NaT}


def describe(error: BaseException) -> list[Any]:
    """Return an exception as plain data, which `rebuild` takes."""
    known = {*_kinds()}
    kinds = [kind.__name__ for kind in type(error).__mro__ if kind in known]
    details = vars(error) if isinstance(error, CertifyError) else {}
    plain = {key: item for key, item in details.items() if isinstance(item, int | str | tuple)}
    has_notice = len(error.args) == 1 and isinstance(error.args[0], Notice)
    message = error.args[0] if has_notice else shortened(str(error), 10_000)
    return [kinds, type(error).__name__, message, plain]


def rebuild(kinds: list[str], name: str, message: str, details: dict[str, Any]) -> BaseException:
    """Return an exception like the one described.

    Its own class may be the model's code, so a new class of that name stands in for it.
    """
    known = {kind.__name__: kind for kind in _kinds()}
    base = next((known[kind] for kind in kinds if kind in known), Exception)
    stand_in: type[BaseException] = base if name == base.__name__ else type(name, (base,), {})
    error = stand_in(message if isinstance(message, Notice) else without_controls(message))
    vars(error).update({key: item for key, item in details.items() if key != "exit_code"})
    return error


def _kinds() -> Iterator[type[BaseException]]:
    pending: list[type[BaseException]] = list(_OURS)
    while pending:
        kind = pending.pop()
        if kind.__module__.startswith("certify.") and kind.__module__ != __name__:
            yield kind
            pending += kind.__subclasses__()
    yield from _BUILT_IN


def send(stream: IO[bytes], content: bytes) -> None:
    """Write one message, preceded by its length."""
    stream.write(len(content).to_bytes(8))
    stream.write(content)
    stream.flush()


def receive(stream: IO[bytes], max_bytes: int | None = None) -> bytes:
    """Read one message, or raise `EOFError` if the stream ends first."""
    head = stream.read(8)
    size = int.from_bytes(head)
    if max_bytes is not None and size > max_bytes:
        raise ValueError("the message is too long")
    content = stream.read(size)
    if len(head) < 8 or len(content) < size:
        raise EOFError
    return content


def encode(value: object) -> bytes:
    return json.dumps(_tagged(value)).encode()


def decode(content: bytes) -> Any:
    return json.loads(content, object_hook=lambda item: _BUILDERS[item["is"]](*item["of"]))


def _tagged(value: object) -> object:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return list(map(_tagged, value))
    tag, *parts = _parts(value)
    return {"is": tag, "of": _tagged(parts)}


def _parts(value: Any) -> tuple[Any, ...]:
    """Return a value's tag and parts. Types stay exact, since the model gets categories back."""
    match value:
        case Notice():
            return "notice", value.stored()
        case np.ndarray() if value.dtype.kind in _PLAIN_KINDS:
            return "array", value.dtype.str, value.shape, value.tobytes()
        case np.ndarray() if value.ndim == 1:
            return "objects", *value
        case np.generic():
            return "scalar", np.asarray(value)
        case bytes():
            return "bytes", base64.b64encode(value).decode()
        case tuple() | range() | pd.Index() | pd.Series() | pd.api.extensions.ExtensionArray():
            return "tuple", *value
        case set() | frozenset():
            return "set", *value
        case Mapping():
            return "mapping", *value.items()
        case _ if value is pd.NA or value is pd.NaT:
            return "missing", "NA" if value is pd.NA else "NaT"
        case pd.Timestamp():
            return "timestamp", value.isoformat()
        case pd.Timedelta():
            return "timedelta", value.to_timedelta64()
        case pd.Interval():
            return "interval", value.left, value.right, value.closed
        case datetime.date() | datetime.time() | Decimal():
            return type(value).__name__, str(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot leave the model's process")


def _array(kind: str, shape: tuple[int, ...], content: bytes) -> Any:
    if np.dtype(kind).kind not in _PLAIN_KINDS:
        raise ValueError("the array does not hold plain values")
    return np.frombuffer(content, dtype=kind).reshape(shape).copy()


_BUILDERS: dict[str, Callable[..., object]] = {
    "notice": Notice.of,
    "array": _array,
    "objects": lambda *items: np.fromiter(items, dtype=object, count=len(items)),
    "scalar": lambda array: array[()],
    "bytes": base64.b64decode,
    "tuple": lambda *items: items,
    "set": lambda *items: frozenset(items),
    "mapping": lambda *pairs: dict(pairs),
    "missing": _MISSING.__getitem__,
    "timestamp": pd.Timestamp,
    "timedelta": pd.Timedelta,
    "interval": pd.Interval,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "Decimal": Decimal,
}
