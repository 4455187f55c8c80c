"""Loads a model again, as a restart of its service would."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from certify.inputs.models import Model
from certify.inputs.workers.model import WorkerModel

_HASH_SEED = "PYTHONHASHSEED"


def reloadable(model: Model) -> WorkerModel | None:
    """Return the model if it was loaded from a file."""
    return model if isinstance(model, WorkerModel) and model.recipe else None


def may_run_code(model: WorkerModel) -> bool:
    return bool(model.recipe and model.recipe.trust_code)


def restarted(model: WorkerModel) -> WorkerModel:
    """Load a copy that shares no random state with this one.

    Forked workers share Python's hash seed, and the state of any library that was imported before
    the fork. Only a model's own code, or torch, could draw on those.
    """
    if not (may_run_code(model) or model.signature.device):
        return model.twin()
    with _new_interpreter():
        return model.twin()


@contextmanager
def _new_interpreter() -> Iterator[None]:
    """Workers are forked from a new process whenever their environment has changed."""
    before = os.environ.get(_HASH_SEED)
    os.environ[_HASH_SEED] = str(1 + secrets.randbelow(2**32 - 1))
    try:
        yield
    finally:
        if before is None:
            del os.environ[_HASH_SEED]
        else:
            os.environ[_HASH_SEED] = before
