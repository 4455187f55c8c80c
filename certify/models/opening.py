"""Opens a model where it is to run: in a worker, at its endpoint, or in this process."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from certify.formats.target import Target
from certify.formats.target_settings import Address
from certify.models.base import Model
from certify.models.limits import current_limits
from certify.models.loading import LoadedModel, load_model
from certify.models.worker.model import WorkerModel, load_in_worker

_HASH_SEED = "PYTHONHASHSEED"


def open_model(source: object, target: Target, *, trust_code: bool) -> LoadedModel:
    """Open a model under the current scope's limits. One that is already open is returned as is."""
    if isinstance(source, LoadedModel):
        return source
    if isinstance(source, Address):
        from certify.models.endpoints import connect

        return connect(source, target)
    if isinstance(source, Path):
        return load_in_worker(source, target, trust_code, current_limits())
    return load_model(source, target, trust_code=trust_code, device=current_limits().device)


def reloadable(model: Model) -> WorkerModel | None:
    """Return the model if it was loaded from a file."""
    return model if isinstance(model, WorkerModel) and model.source else None


def may_run_code(model: WorkerModel) -> bool:
    """Return whether the model was loaded with trust in its code."""
    return bool(model.source and model.source.trust_code)


def restarted(model: WorkerModel) -> WorkerModel:
    """Load a copy that shares no random state with this one.

    Forked workers share Python's hash seed, and the state of any library that was imported before
    the fork. Only a model's own code, or torch, could draw on those.
    """
    if not (may_run_code(model) or model.signature.device):
        return model.replica()
    with _new_interpreter():
        return model.replica()


@contextmanager
def _new_interpreter() -> Iterator[None]:
    """Change the hash seed in the block, so that workers are forked from a new process."""
    before = os.environ.get(_HASH_SEED)
    os.environ[_HASH_SEED] = str(1 + secrets.randbelow(2**32 - 1))
    try:
        yield
    finally:
        if before is None:
            del os.environ[_HASH_SEED]
        else:
            os.environ[_HASH_SEED] = before
