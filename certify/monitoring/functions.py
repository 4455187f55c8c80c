"""The monitor's public Python functions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from certify.dataset.targets import TargetSource
from certify.errors import InputError
from certify.files import StrPath
from certify.formats.catalog import SchemeSource
from certify.formats.monitor import MONITOR, Monitor
from certify.models.limits import TIMEOUT
from certify.models.options import RunOptions
from certify.monitoring.certified import limits_from
from certify.monitoring.results import shown
from certify.monitoring.run import BatchSource, run_monitor
from certify.monitoring.storage import read_state

Batches = StrPath | pd.DataFrame | Sequence[StrPath | pd.DataFrame] | Mapping[str, pd.DataFrame]


def monitor(
    target: TargetSource = None,
    batches: Batches = (),
    *,
    state: StrPath,
    scheme: SchemeSource | None = None,
    certificate: StrPath | None = None,
    key: StrPath | None = None,
    trust: StrPath | None = None,
    status: StrPath | None = None,
    candidate: Sequence[StrPath] | StrPath = (),
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    **settings: Any,
) -> Monitor:
    """Count batches of production rows into the folder `state`, and test the limits on them.

    `batches` is a file or a DataFrame, a list of those with the oldest first, or a mapping from
    names to DataFrames. Rows that were counted before are skipped. The limits come from either
    `scheme` or `certificate`. The target is given as for `assess`, but its model and its data must
    be files. The result is true if there is no alarm, doubt or drift, and every limit is watched.
    """
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
    )
    limits, notes = limits_from(scheme, certificate, key, trust, status), list[str]()
    sources, candidates = _sources(batches), _candidates(candidate)
    folder, notify = Path(state), notes.append
    result = run_monitor(target, sources, limits, folder, candidates, options, notify, settings)
    return shown(result, notes)


def load_monitor(state: StrPath) -> Monitor:
    """Return the state that is stored in a monitor's folder, without counting any rows."""
    if not (Path(state) / MONITOR).is_file():
        raise InputError(f"{state}: this holds no {MONITOR}. Name the folder of a monitor's state.")
    return shown(read_state(Path(state)))


def _sources(batches: Batches) -> list[BatchSource]:
    if isinstance(batches, Mapping):
        if not all(isinstance(rows, pd.DataFrame) for rows in batches.values()):
            raise InputError("A mapping of batches must hold DataFrames. Give files as a list.")
        found = [BatchSource(rows, str(name)) for name, rows in batches.items()]
    else:
        found = list(map(_source, _each(batches)))
    if not found:
        raise InputError(
            "There is no batch. Give files or DataFrames, or read the state with load_monitor."
        )
    return found


def _each(given: object) -> Sequence[Any]:
    """A DataFrame and a pipeline can be iterated over too, but each is one item."""
    return list(given) if isinstance(given, list | tuple | Iterator) else [given]


def _source(batch: object) -> BatchSource:
    if isinstance(batch, pd.DataFrame):
        return BatchSource(batch)
    if isinstance(batch, str | os.PathLike):
        return BatchSource(Path(batch))
    raise InputError(f"A batch must be a path or a pandas DataFrame, not {type(batch).__name__}.")


def _candidates(given: object) -> list[str]:
    each = _each(given)
    if not all(isinstance(item, str | os.PathLike) for item in each):
        raise InputError(
            "A candidate must be a file, so that a later call can tell that it is still the same. "
            'Save it, as with skops.io.dump(model, "candidate.skops"), and give that file.'
        )
    return list(map(os.fspath, each))
