"""Monitors a deployed model, one batch of production rows after another.

The whole state is one file that is replaced after each batch. So after a kill, a batch has been
counted either wholly or not at all, and giving it again is always safe.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from certify.bounds.arrays import Mask
from certify.dataset.binding import Dataset
from certify.dataset.candidates import with_model, without_judges
from certify.dataset.joining import with_join
from certify.dataset.targets import Located, TargetSource, locate
from certify.engine.calls import announce_total
from certify.engine.messages import naming, require_text, unrepeated_warnings
from certify.engine.time_order import Orders
from certify.errors import InputError, SettingError
from certify.files import locked, require_file, write_file
from certify.formats.base import now
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.generation import GENERATION
from certify.formats.monitor import MONITOR, TIMELINE, Monitor, SeenBatch
from certify.formats.scheme import ResolvedScheme
from certify.formats.target import JOIN, Target
from certify.models.language.keeping import current_replies, keeping_replies
from certify.models.limits import model_scope, require_none_lost
from certify.models.options import RunOptions
from certify.monitoring.certified import CertificateFiles, open_certified
from certify.monitoring.drift import with_drift, with_reference
from certify.monitoring.identity import (
    BatchIdentity,
    RowHashes,
    content_columns,
    copy_of,
    hash_rows,
)
from certify.monitoring.models import MonitoredModel, Records
from certify.monitoring.state import BatchInfo, BatchResult, advance, enroll, with_revised_scheme
from certify.monitoring.storage import read_state, write_state
from certify.monitoring.summary import headline
from certify.monitoring.timeline import render_timeline
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.readers import Span, has_rows, open_log
from certify.text import joined, plural
from certify.version import VERSION

_FIXED_SETTINGS = (
    "label",
    "favorable",
    "protected",
    "missing_codes",
    "decision_threshold",
    "favorable_scores",
    "prediction",
    "unit",
    "weight",
    "join",
    "positive",
    "positive_scores",
    "reasoning",
    "text",
    "image",
    "preprocess",
    "terms",
    "prompt",
    "match",
    "choices",
    "finish_reason",
)

log = logging.getLogger("certify")


class BatchSource(NamedTuple):
    """A batch as it was given. A DataFrame has the name that its caller chose."""

    rows: Path | pd.DataFrame
    given_name: str = "DataFrame"

    @property
    def name(self) -> str:
        return self.rows.name if isinstance(self.rows, Path) else self.given_name

    @property
    def folder(self) -> Path:
        """Where its images are, unless the target says otherwise."""
        return self.rows.parent if isinstance(self.rows, Path) else Path()

    def __str__(self) -> str:
        return str(self.rows) if isinstance(self.rows, Path) else self.given_name


def run_monitor(
    target: TargetSource,
    batches: Sequence[BatchSource],
    scheme: SchemeSource | CertificateFiles,
    folder: Path,
    candidates: Sequence[str],
    options: RunOptions,
    notify: Callable[[str], None],
    settings: Mapping[str, Any] | None = None,
) -> Monitor:
    """Add the batches to the state in `folder`, and return the new state.

    `notify` gets a line on what was done with each batch.
    """
    located, certified = locate(target, settings), None
    located.require_files(
        located.sources.keys() - {JOIN}, "So a later call could not tell that it is still the same."
    )
    if isinstance(scheme, CertificateFiles):
        certified = open_certified(scheme, located)
        resolved = certified.scheme
    else:
        resolved = load_scheme(scheme)
    _require_no_time(located)
    require_text([*batches, *candidates])
    for path in _paths(batches):
        if not path.is_dir():
            require_file(path)
    with keeping_replies("monitor", folder, *_paths(batches)), model_scope(options.limits):
        with_candidate = partial(with_model, target, settings=settings)
        models = _open_models(located, resolved, candidates, with_candidate, options)
        if certified:
            certified.require_opened(models[0].opened, models[0].served)
            notify(str(certified))
        return _add_batches(located, resolved, models, batches, folder, notify, bool(certified))


def _paths(batches: Sequence[BatchSource]) -> list[Path]:
    return [item.rows for item in batches if isinstance(item.rows, Path)]


def _require_no_time(located: Located) -> None:
    with located.document.locating():
        if located.target.time:
            raise SettingError(
                "The monitor cannot honor time: how long errors stay alike shows only in a whole "
                "series, and it tests rows as they come. Assess the growing series again. Or "
                "replace time with unit, and name a column of periods that are long enough to be "
                "independent, such as weeks.",
                "time",
            )


def _open_models(
    located: Located,
    resolved: ResolvedScheme,
    candidates: Sequence[str],
    with_candidate: Callable[[str], Located],
    options: RunOptions,
) -> list[MonitoredModel]:
    with located.document.locating():  # The target's data may be the live log too.
        table = open_log(located.sources["data"], located.target.read).table
        shared = {"data": with_join(table, located.target, located.sources)}

    def on_shared(item: Located) -> Located:
        return replace(without_judges(item), sources={**item.sources, **shared})

    with unrepeated_warnings():
        name = located.target.model or f"the outputs in column {located.target.prediction}"
        models = [MonitoredModel(name, on_shared(located), resolved, options)]
        for candidate in dict.fromkeys(candidates):
            with naming(candidate):
                own = on_shared(with_candidate(candidate))
                models.append(MonitoredModel(candidate, own, resolved, options))
    for model in models:
        if model.task != models[0].task:
            raise InputError(
                f"{model.name} does {model.task}, but the deployed model does {models[0].task}. "
                "Name a candidate of the same kind."
            )
    return models


def _add_batches(
    located: Located,
    scheme: ResolvedScheme,
    models: Sequence[MonitoredModel],
    batches: Sequence[BatchSource],
    folder: Path,
    notify: Callable[[str], None],
    is_certified: bool,
) -> Monitor:
    target, data = located.target, located.paths.get("data")
    is_log = data is not None and any(path.samefile(data) for path in _paths(batches))
    with locked(folder):
        state = enroll(_open_state(folder, target, scheme, models[0]), models[0], models[1:])
        state = with_reference(state, models[0].opened, is_log, is_certified)
        stored = None
        try:
            for source in batches:
                state = _add_batch(state, models, source, notify)
                require_none_lost()
                state = stored = write_state(folder, state)
        except InputError:
            if state.alarms:
                log.warning("%s", headline(state))
            raise
        finally:
            if (folder / MONITOR).exists():
                page = render_timeline(stored or read_state(folder))
                write_file(folder / TIMELINE, page, replace=True)
    return state


def _open_state(
    folder: Path, target: Target, scheme: ResolvedScheme, deployed: MonitoredModel
) -> Monitor:
    if not (folder / MONITOR).exists():
        if (folder / TIMELINE).exists():
            raise InputError(f"{folder}: {MONITOR} is missing. Restore it, or name a new --state.")
        watched, _ = deployed.watched(None, 0)
        return Monitor(release=VERSION, target=target, scheme=scheme, deployed=watched)
    state = read_state(folder)
    was, is_now = state.target.model_dump(), target.model_dump()
    changed = [key for key in _FIXED_SETTINGS if _setting(was, key) != _setting(is_now, key)]
    is_other = state.scheme.digest != scheme.digest
    may_be_revised = state.release != VERSION and state.scheme.id == scheme.id
    changed += ["scheme"] if is_other and not may_be_revised else []
    if changed:
        raise InputError(
            f"{folder}: its evidence was gathered under another {joined(changed)}. Go back to "
            "that, or name a new --state."
        )
    state = state.model_copy(update={"format": 2, "release": VERSION, "target": target})
    return with_revised_scheme(state, scheme) if is_other else state


def _setting(target: Mapping[str, object], key: str) -> object:
    """To state what was taken for granted changes nothing, nor does a later file to join."""
    value = target.get(key)
    if key in ("favorable_scores", "positive_scores") and target["decision_threshold"] is not None:
        return value or "high"
    if key == "join" and isinstance(value, dict):
        return value["on"]
    return (value or None) if key == "weight" else value


def _add_batch(
    state: Monitor,
    models: Sequence[MonitoredModel],
    source: BatchSource,
    notify: Callable[[str], None],
) -> Monitor:
    """Count a batch's rows. Of a log that has grown, those counted before are left out."""
    table, is_open_ended = open_log(source.rows, state.target.read.of("batches"))
    if not has_rows(table):
        notify(f"{source}: skipped, since it has no rows.")
        return state
    with naming(str(source)):
        table = models[0].joined(table)
    datasets = _bind(models, table, source)
    columns, rows = content_columns(table, datasets[0]), datasets[0].rows
    hashes = _hashes(state, source.name, table, datasets[0], columns)
    if columns not in state.batch_columns:
        state = state.model_copy(update={"batch_columns": [*state.batch_columns, columns]})

    def part(start: int, stop: int) -> _Batch:
        identity = hashes.identity(start, stop)
        if stop - start == rows:
            return _Batch(source, table, models, datasets, identity)
        span = Span(table, start, stop)
        return _Batch(source, span, models, _bind(models, span, source), identity)

    counted = 0
    if not _find(state, hashes.identity()):
        for start, seen in list(hashes.counted_start(source.name, state.batches)):
            identity = hashes.identity(start, start + seen.rows)
            counted = start + seen.rows
            if identity.content != seen.content:
                continue  # Its last value was counted before it was complete.
            if not identity.agrees_with(seen):
                log.warning(
                    "%s: labels that were counted have changed, and stay as counted.", source
                )
            elif (identity.labelled & ~identity.counted(seen)).any():
                state = _add_labels(state, part(start, counted), seen, notify)
    if counted:
        notify(f"{source}: skipped the first {plural(counted, 'row')}, which had been counted.")
    if counted == rows:
        return state
    batch = part(counted, rows)
    # Rows that follow counted ones in their log are new, however like earlier rows they are.
    if (not counted or batch.identity.is_varied) and (seen_as := _find(state, batch.identity)):
        return _add_labels(state, batch, seen_as, notify)
    before_last = hashes.identity(counted, rows - 1).content if is_open_ended else None
    return _add_rows(state, batch, hashes.checksum(counted, rows), before_last, notify)


def _hashes(
    state: Monitor, name: str, table: Table, dataset: Dataset, columns: list[str]
) -> RowHashes:
    """Hash the rows. Columns that were added since they were counted are left out."""

    def is_known(own: RowHashes) -> bool:
        return bool(_find(state, own.identity()) or any(own.counted_start(name, state.batches)))

    hashes = hash_rows(table, dataset)
    fewer = [own for own in state.batch_columns if own and set(own) < set(columns)]
    if not fewer or is_known(hashes):
        return hashes
    others = (hash_rows(table, dataset, own) for own in reversed(fewer))
    return next((own for own in others if own.identity().is_varied and is_known(own)), hashes)


def _bind(models: Sequence[MonitoredModel], table: Table, source: BatchSource) -> list[Dataset]:
    with naming(str(source)):
        datasets = [models[0].bind(table, source.folder)]
        for model in models[1:]:
            with naming(model.name):
                datasets.append(model.bind(table, source.folder))
    return datasets


def _find(state: Monitor, identity: BatchIdentity) -> SeenBatch | None:
    """Return the earlier batch that has these rows, and no other labels."""
    alike = [seen for seen in state.batches if seen.content == identity.content]
    same = [seen for seen in alike if identity.labels() in seen.labels]
    return next(chain(same, filter(identity.agrees_with, alike)), None)


def _add_rows(
    state: Monitor,
    batch: "_Batch",
    checksum: int,
    before_last: str | None,
    notify: Callable[[str], None],
) -> Monitor:
    start, rows, identity = state.rows, batch.datasets[0].rows, batch.identity
    alike = [seen for seen in state.batches if seen.content == identity.content]
    state, readings, notes = batch.observe(state.model_copy(update={"rows": start + rows}), start)
    model = batch.models[0].opened.model
    state = with_drift(state, model, batch.table, batch.datasets[0], batch.source.name)
    if alike and not identity.agrees_with(alike[-1]):
        notes.append(Notice("batch-relabelled", batch=alike[-1].name))
    seen = SeenBatch(
        name=batch.source.name,
        content=identity.content,
        checksum=checksum,
        before_last=before_last,
        copy_of=copy_of(identity, batch.models[0].opened),
        labels=[identity.labels()] if identity.labelled.any() else [],
        labelled=identity.packed(identity.labelled),
        start=start,
        rows=rows,
        seen_at=now(),
        readings=readings,
    )
    notify(f"{batch.source}: counted as rows {start:,} to {start + rows - 1:,}.")
    return state.model_copy(
        update={"batches": [*state.batches, seen], "warnings": batch.warn(notes)}
    )


@dataclass(frozen=True)
class _Batch:
    """One batch, with a dataset for each model. The deployed one comes first."""

    source: BatchSource
    table: Table
    models: Sequence[MonitoredModel]
    datasets: Sequence[Dataset]
    identity: BatchIdentity

    def observe(self, state: Monitor, start: int, late: Mask | None = None) -> BatchResult:
        """Feed the rows to the tests. A candidate that joined later may know them, so it skips."""
        since = {item.model: item.since for item in state.candidates}
        included = [
            0,
            *(n for n, model in enumerate(self.models) if n and since[model.name] <= start),
        ]

        def records() -> Iterator[tuple[Records, ...]]:
            each = (
                self.models[n].records(self.table, self.datasets[n], start, late is not None)
                for n in included
            )
            return zip(*each, strict=True)

        if self.models[0].task == GENERATION and (replies := current_replies()):
            with replies.dry_run() as needed:
                list(records())
            announce_total(needed.values(), is_exact=True)
        copies = self.models[0].copies(self.table, self.datasets[0])
        notices = [[*self.datasets[n].notes, *copies] for n in included]
        orders = [Orders(self.datasets[n], self.table) for n in included]
        info = BatchInfo(self.source.name, start, self.datasets[0].rows, notices, orders, late)
        found = advance(state, [self.models[n] for n in included], records(), info)
        return found._replace(notes=[*notices[0], *found.notes])

    def warn(self, notes: list[Notice]) -> list[str]:
        # The joined table serves every batch, so most of its rows are for others.
        shown = (item for item in notes if item.effect != "assumes" and item.code != "join-unused")
        warnings = list(dict.fromkeys(map(str, shown)))
        for text in warnings:
            log.warning("%s: %s", self.source, text)
        return warnings


def _add_labels(
    state: Monitor, batch: _Batch, seen: SeenBatch, notify: Callable[[str], None]
) -> Monitor:
    """Count the labels that a batch did not have when it was counted before."""
    identity, counted = batch.identity, batch.identity.counted(seen)
    late = identity.labelled & ~counted
    if identity.labels() in seen.labels or not late.any():
        notify(f"{batch.source}: skipped, since these rows were already counted as {seen.name}.")
        if identity.could_recur and isinstance(batch.source.rows, pd.DataFrame):
            log.warning(  # From Python, nothing else shows unless the result is printed.
                "%s: skipped, since its few rows equal some that were counted. If they are new, "
                "add a column with a time or an id.",
                batch.source,
            )
        return state
    if seen.start < state.deployed.since:
        notify(
            f"{batch.source}: skipped, since another model was deployed for the rows of "
            f"{seen.name}."
        )
        return state
    state, fresh, notes = batch.observe(state, seen.start, late)
    readings = seen.readings | {name: item for name, item in fresh.items() if item.n}
    updated = seen.model_copy(
        update={
            "labels": [*seen.labels, identity.labels()],
            "labelled": identity.packed(counted | late),
            "readings": readings,
        }
    )
    notify(f"{batch.source}: counted {plural(int(late.sum()), 'new label')} for {seen.name}.")
    batches = [updated if item is seen else item for item in state.batches]
    return state.model_copy(update={"batches": batches, "warnings": batch.warn(notes)})
