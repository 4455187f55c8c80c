"""What runs on a Dask worker: it loads the model itself, and reads its own rows."""

import logging
import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.evidence.engine import Results, score_batch
from certify.evidence.plan import Plan
from certify.evidence.software import software
from certify.files import digest_file
from certify.inputs.layout import Layout
from certify.inputs.tables import Rows, Table
from certify.inputs.workers.model import Recipe, WorkerModel


@dataclass(frozen=True)
class Order:
    """What all the batches of one run have in common."""

    plan: Plan
    recipe: Recipe | None
    table: Table | None
    """None where each batch brings its rows."""
    files: dict[Path, str]
    versions: dict[str, object]


def versions(plan: Plan, recipe: Recipe | None) -> dict[str, object]:
    """A run names one version of each, so that must be the one on every worker."""
    plugins = {job.id: job.score.plugin for job in plan.jobs if job.score.plugin}
    return {**software(plan.layout, recipe.facts.kind if recipe else None), **plugins}


_opened: dict[tuple[str, int], tuple[Order, WorkerModel | None]] = {}
"""By run and thread."""
_verified: dict[str, set[Path]] = {}
_verifying = threading.Lock()


def score(
    run: str, content: bytes, start: int, count: int, drawn: NDArray[np.uint8], rows: Rows | None
) -> tuple[int, Results, list[str]]:
    with _on_this_worker() as warnings:
        key = run, threading.get_ident()
        if key not in _opened:
            _opened[key] = _open(run, pickle.loads(content))
            warnings.clear()  # Loading the model has warned once already.
        order, model = _opened[key]
        if rows is None:
            assert order.table is not None
            rows = order.table.part(order.plan.columns, start, start + count)
        _verify(run, _images_of(order.plan.layout, rows))
        results = score_batch(order.plan, model, rows, np.unpackbits(drawn, count=count) == 1)
        return count, results, warnings


def release(run: str) -> None:
    _verified.pop(run, None)
    for key in [key for key in list(_opened) if key[0] == run]:
        if model := _opened.pop(key)[1]:
            model.close()


def _open(run: str, order: Order) -> tuple[Order, WorkerModel | None]:
    for name, own in versions(order.plan, order.recipe).items():
        if own != order.versions.get(name):
            raise InputError(f"it has {name} {own}, but the run has {order.versions.get(name)}.")
    _verify(run, order.files)
    model = order.recipe.load() if order.recipe else None
    if model:
        if (
            order.plan.layout.signature
            and model.signature.device != order.plan.layout.signature.device
        ):
            model.close()
            raise InputError(
                "it would run the model on another device than this machine. Give --device."
            )
        model.use_threads(1)  # Dask runs one batch on each core.
    return order, model


def _images_of(layout: Layout, rows: Rows) -> dict[Path, str]:
    """The digests of the images and masks that these rows name."""
    media = layout.media
    if media is None or media.images is None:
        return {}
    columns = [*(item.column for item in media.features.inputs.values()), *media.marks]
    named = (file for column in columns for file in media.images.of(column, rows.cells))
    return {Path(file.path): file.sha256 for file in named if file}


def _verify(run: str, files: Mapping[Path, str]) -> None:
    with _verifying:
        done = _verified.setdefault(run, set())
        for path in files.keys() - done:
            if digest_file(path) != files[path]:
                raise InputError(f"{path} is not the file that was read here.")
            done.add(path)


@contextmanager
def _on_this_worker() -> Iterator[list[str]]:
    """Collects this thread's warnings, and says where an error arose."""
    warnings, thread = list[str](), threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        warnings.extend([record.getMessage()] if record.thread == thread else [])
        return True

    log = logging.getLogger("certify")
    log.addFilter(keep)
    try:
        yield warnings
    except InputError as error:
        raise InputError(
            f"On the worker {gethostname()}: {error} Each worker needs the same libraries, and the "
            "model and the data at the same paths."
        ) from None
    finally:
        log.removeFilter(keep)
