"""A model that lives in a worker, behind the interface of any other.

To pass on a further method that gives numbers, add it to `Model` and one line like `predict`'s.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.errors import CertifyError, InputError
from certify.formats.setup import ModelFacts
from certify.formats.target import Target
from certify.models.base import Model, Predictions, Signature, as_amounts
from certify.models.devices import make_repeatable
from certify.models.limits import ModelLimits, close_with_scope
from certify.models.loading import LoadedModel, load_model
from certify.models.worker import processes
from certify.models.worker.client import RemoteObject, Worker
from certify.notices import Notice
from certify.text import cause_of

_MAX_MEMORY_SHARE = 0.7
"""All copies of a model together may have used this share of the memory that one may."""


class ModelSource(NamedTuple):
    """All that it takes to load the same model again, here or on another machine."""

    path: Path
    target: Target
    trust_code: bool
    limits: ModelLimits
    facts: ModelFacts

    def load(self) -> "WorkerModel":
        """Load the model in a new worker, and raise if its files have changed."""
        model, facts = load_in_worker(self.path, self.target, self.trust_code, self.limits)
        assert isinstance(model, WorkerModel)
        if (facts.sha256, facts.files) != (self.facts.sha256, self.facts.files):
            model.close()
            raise InputError(f"{self.path}: this is not the model that was first read there.")
        return model


class WorkerModel(Model):
    def __init__(self, remote: RemoteObject | None, source: ModelSource | None = None) -> None:
        """A model that was retrained has no file, and so no source."""
        assert remote is not None
        self.remote, self.source = remote, source
        self.signature = Signature(*remote.apply("loading", getattr, "signature"))

    def predict(self, frame: pd.DataFrame) -> Predictions:
        if self.signature.gives_floats:
            return self._numbers("predict", frame)
        return np.asarray(self.remote.apply("answering", _call, "predict", frame), dtype=object)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        return self._numbers("probabilities", frame)

    def stream(self, frame: pd.DataFrame) -> Iterator[tuple[int, Any]]:
        """Each step is a call of its own, and so has the whole limit on time."""
        items = self.remote.keep("answering", _call, "stream", frame)
        assert items is not None
        while item := items.apply("answering", next, None):
            yield item

    def seconds(self, frame: pd.DataFrame) -> float:
        return float(self._numbers("seconds", frame))

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        return list(map(Notice.of, self.remote.apply("answering", _call, "inspect", frame)))

    def retrained(self, frame: pd.DataFrame, labels: Floats, seed: int) -> Model:
        return WorkerModel(self.remote.keep("retraining", _call, "retrained", frame, labels, seed))

    @property
    def has_own_threads(self) -> bool:
        return bool(self.signature.device or not self.source)

    def replica(self) -> "WorkerModel":
        """Load the same model in a further worker."""
        assert self.source is not None
        replica = self.source.load()
        replica.shown = self.shown
        return replica

    def leaves_room_for(self, copies: int) -> bool:
        """Return whether so many copies together would stay well within the limit on memory."""
        return copies * self.remote.worker.share_of_memory < _MAX_MEMORY_SHARE

    def use_threads(self, count: int) -> None:
        self.remote.apply("starting", _use_threads, count)

    def close(self) -> None:
        self.remote.worker.close()

    def __reduce__(self) -> NoReturn:
        raise pickle.PicklingError("a model in a worker stays with the process that started it")

    def _numbers(self, method: str, *arguments: object) -> Floats:
        return np.asarray(self.remote.apply("answering", _numbers, method, *arguments), dtype=float)


def load_in_worker(
    path: Path, target: Target, trust_code: bool, limits: ModelLimits
) -> LoadedModel:
    """Start a worker, and load the model in it."""
    if path.suffix == ".skops":  # It takes seconds, which no later worker should pay again.
        processes.imported.add("skops.io")
    worker = Worker(str(path), limits)
    close_with_scope(worker)
    try:
        loaded = RemoteObject(worker).keep(
            "loading", _load, path, target, trust_code, limits.device
        )
        assert loaded is not None
        facts = ModelFacts.model_validate_json(loaded.apply("loading", _facts))
        source = ModelSource(path.absolute(), target, trust_code, limits, facts)
        return LoadedModel(WorkerModel(loaded.keep("loading", getattr, "model"), source), facts)
    except Exception as error:
        worker.close()
        if isinstance(error, CertifyError):
            raise
        raise InputError(
            f"{path}: the model does not load ({cause_of(error)}). Save it again."
        ) from error


# These run in the worker.


def _load(_: None, path: Path, target: Target, trust_code: bool, device: str) -> LoadedModel:
    try:
        loaded = load_model(path, target, trust_code=trust_code, device=device)
    except InputError as error:
        cause = error.__cause__
        if not isinstance(cause, AttributeError) or "'__main__'" not in str(cause):
            raise
        raise InputError(
            f"{path}: the model needs code from the script or notebook that saved it "
            f"({cause_of(cause)}). Move that code into a module, import it "
            "from there, and save the model again. To certify the code too, supply a folder with "
            '"function: MODULE:predict".'
        ) from error
    make_repeatable()  # Also for a function that runs torch by itself.
    if target.task == "regression":  # Wrapped here, so that `seconds` times no round trip.
        return loaded._replace(model=as_amounts(loaded.model))
    return loaded


def _use_threads(_: Model, count: int) -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(count)
    os.environ["LOKY_MAX_CPU_COUNT"] = str(count)  # For an estimator with n_jobs=-1.
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(count)


def _facts(loaded: LoadedModel) -> str:
    return loaded.facts.model_dump_json()


def _call(model: Model, method: str, *arguments: object) -> Any:
    return getattr(model, method)(*arguments)


def _numbers(model: Model, method: str, *arguments: object) -> Floats:
    return np.asarray(_call(model, method, *arguments), dtype=float)
