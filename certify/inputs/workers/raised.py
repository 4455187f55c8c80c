"""Carries an exception out of a worker: its name, its message, and which of a few kinds it is."""

from collections.abc import Iterator
from typing import Any

from certify.errors import CertifyError, DoesNotFit, InputError
from certify.notices import Notice
from certify.text import shortened

_OURS = (InputError, DoesNotFit)
_BUILT_IN = (SystemExit, MemoryError, ImportError, NotImplementedError, ValueError)


def describe(error: BaseException) -> list[Any]:
    known = {*_kinds()}
    kinds = [kind.__name__ for kind in type(error).__mro__ if kind in known]
    details = vars(error) if isinstance(error, CertifyError) else {}
    plain = {key: item for key, item in details.items() if isinstance(item, int | str | tuple)}
    has_notice = len(error.args) == 1 and isinstance(error.args[0], Notice)
    message = error.args[0] if has_notice else shortened(str(error), 10_000)
    return [kinds, type(error).__name__, message, plain]


def rebuild(kinds: list[str], name: str, message: str, details: dict[str, Any]) -> BaseException:
    """The exception's own class may be the model's code, so a namesake stands in for it."""
    known = {kind.__name__: kind for kind in _kinds()}
    base = next((known[kind] for kind in kinds if kind in known), Exception)
    namesake: type[BaseException] = base if name == base.__name__ else type(name, (base,), {})
    error = namesake(message)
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
