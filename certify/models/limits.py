"""The terms on which a workflow runs models, and the closing of what it opened.

The terms come from whoever runs the command, and never from a target.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

from certify.errors import InputError

TIMEOUT = 1800.0
MEMORY_SHARE = 0.75
OUT_OF_MEMORY = "ran out of memory. Free some, or for assess, replay and issue lower --batch-size."


class ModelLost(InputError):
    """The model's process or endpoint failed. No row is to blame, so there can be no verdict."""


@dataclass(frozen=True)
class ModelLimits:
    memory: float | None = None
    """Gigabytes for each worker; None for `MEMORY_SHARE` of the machine's or container's."""
    timeout: float = TIMEOUT
    """Seconds for loading, and for each call."""
    host: str | None = None
    """The one host that may be contacted."""
    device: str = "auto"
    """Where a torch model runs."""

    def __post_init__(self) -> None:
        for flag, value in (("memory", self.memory), ("timeout", self.timeout)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--model-{flag} is {value:g}, but must be a number above 0.")


class Guest(Protocol):
    lost: ModelLost | None

    def close(self) -> None: ...


_current: ContextVar[tuple[ModelLimits, list[Guest]] | None] = ContextVar("hosting", default=None)


@contextmanager
def hosting(terms: ModelLimits) -> Iterator[None]:
    """Models that are opened in the block run on these terms, and are closed when it ends."""
    guests: list[Guest] = []
    token = _current.set((terms, guests))
    try:
        yield
        require_none_lost()
    finally:
        _current.reset(token)
        with ExitStack() as closing:
            for guest in guests:
                closing.callback(guest.close)


def current_limits() -> ModelLimits:
    current = _current.get()
    return current[0] if current else ModelLimits()


def admit(guest: Guest) -> None:
    """Outside `hosting`, a guest stays open until it is garbage or the process ends."""
    if current := _current.get():
        current[1].append(guest)


def require_none_lost() -> None:
    """A plug-in's score may have caught the error, and gone on to invent a result."""
    current = _current.get()
    for guest in current[1] if current else ():
        if guest.lost:
            raise guest.lost
