"""Carries an exception out of a worker: its name, its message, and which of a few kinds it is."""

from typing import Any

from certify.errors import DoesNotFit, InputError, SettingError
from certify.inputs.model_files import NeedsTrust
from certify.text import shortened

# The most specific come first.
_KINDS: tuple[type[BaseException], ...] = (
    NeedsTrust,
    SettingError,
    InputError,
    DoesNotFit,
    SystemExit,
    MemoryError,
    ImportError,
    NotImplementedError,
    ValueError,
)


def describe(error: BaseException) -> list[Any]:
    kind = next((kind for kind in _KINDS if isinstance(error, kind)), Exception)
    keys = error.keys if isinstance(error, SettingError) else ()
    return [kind.__name__, type(error).__name__, shortened(str(error), 10_000), *keys]


def rebuild(kind: str, name: str, message: str, *keys: str | int) -> BaseException:
    """The exception's own class may be the model's code, so a namesake stands in for it."""
    base = next((known for known in _KINDS if known.__name__ == kind), Exception)
    namesake: type[BaseException] = base if name == kind else type(name, (base,), {})
    return namesake(message, *keys)
