"""Watch a deployed model, one batch of production rows after another.

The whole state is one file that is replaced after each batch. So after a kill, a batch has been
counted either wholly or not at all, and giving it again is always safe.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from certify.bounds.arrays import Mask
from certify.dataset.binding import Dataset
from certify.dataset.targets import Located, locate, with_model
from certify.engine.messages import naming, require_text, unrepeated_warnings
from certify.errors import InputError
from certify.files import locked, require_file, write_file
from certify.formats.base import now
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.monitor import MONITOR, TIMELINE, Monitor, SeenBatch, Watched
from certify.formats.scheme import ResolvedScheme
from certify.formats.target import Target
from certify.models.limits import model_scope, require_none_lost
from certify.models.options import RunOptions
from certify.monitor.models import Identity, Runner, identify
from certify.monitor.state import Feed, Outcome, advance, enroll, with_revised_scheme
from certify.monitor.storage import read_state, write_state
from certify.monitor.timeline import headline, render_timeline
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.readers import has_rows, open_table
from certify.text import joined, plural
from certify.version import VERSION

_MEANING = (
    "label",
    "favorable",
    "protected",
    "decision_threshold",
    "prediction",
    "unit",
    "reasoning",
    "text",
    "image",
    "preprocess",
    "terms",
)

log = logging.getLogger("certify")


def monitor(
    target: Path,
    batches: Sequence[Path],
    scheme: SchemeSource,
    folder: Path,
    candidates: Sequence[str],
    options: RunOptions,
    tell: Callable[[str], None],
) -> Monitor:
    located, resolved = locate(target), load_scheme(scheme)
    require_text([*batches, *candidates])
    for path in batches:
        if not path.is_dir():
            require_file(path)
    with model_scope(options.limits):
        runners = _runners(target, located, resolved, candidates, options)
        return _watch(located.target, resolved, runners, batches, folder, tell)


def _runners(
    target: Path,
    located: Located,
    resolved: ResolvedScheme,
    candidates: Sequence[str],
    options: RunOptions,
) -> list[Runner]:
    with unrepeated_warnings():
        name = located.target.model or f"the outputs in column {located.target.prediction}"
        runners = [Runner(name, located, resolved, options)]
        for candidate in dict.fromkeys(candidates):
            with naming(candidate):
                runners.append(Runner(candidate, with_model(target, candidate), resolved, options))
    for runner in runners:
        if runner.task != runners[0].task:
            raise InputError(
                f"{runner.name} does {runner.task}, but the deployed model does {runners[0].task}. "
                "Name a candidate of the same kind."
            )
    return runners


def _watch(
    target: Target,
    scheme: ResolvedScheme,
    runners: Sequence[Runner],
    batches: Sequence[Path],
    folder: Path,
    tell: Callable[[str], None],
) -> Monitor:
    with locked(folder):
        state = enroll(_open(folder, target, scheme, runners[0]), runners[0], runners[1:])
        try:
            for path in batches:
                state = _take(state, runners, path, tell)
                require_none_lost()
                write_state(folder, state)
        except InputError:
            if state.alarms:
                log.warning("%s", headline(state))
            raise
        finally:
            if (folder / MONITOR).exists():
                write_file(folder / TIMELINE, render_timeline(read_state(folder)), replace=True)
    return state


def _open(folder: Path, target: Target, scheme: ResolvedScheme, deployed: Runner) -> Monitor:
    if not (folder / MONITOR).exists():
        if (folder / TIMELINE).exists():
            raise InputError(f"{folder}: {MONITOR} is missing. Restore it, or name a new --state.")
        watched = Watched(model=deployed.name, sha256=deployed.sha256, since=0)
        return Monitor(release=VERSION, target=target, scheme=scheme, deployed=watched)
    state = read_state(folder)
    was, is_now = state.target.model_dump(), target.model_dump()
    changed = [key for key in _MEANING if was.get(key) != is_now.get(key)]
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


def _take(
    state: Monitor, runners: Sequence[Runner], path: Path, tell: Callable[[str], None]
) -> Monitor:
    table = open_table(path, state.target.read.of("batches"))
    if not has_rows(table):
        tell(f"{path}: skipped, since it has no rows.")
        return state
    with naming(str(path)):
        datasets = [runners[0].bind(table, path.parent)]
        for runner in runners[1:]:
            with naming(runner.name):
                datasets.append(runner.bind(table, path.parent))
    batch = _Batch(path, table, runners, datasets, identify(table, datasets[0]))
    alike = [seen for seen in state.batches if seen.content == batch.identity.content]
    same = [seen for seen in alike if batch.identity.labels() in seen.labels]
    same += [seen for seen in alike if batch.identity.agrees_with(seen)]
    if same:
        return _take_labels(state, batch, same[0], tell)
    start, rows, identity = state.rows, datasets[0].rows, batch.identity
    state, readings, notes = batch.feed(state.model_copy(update={"rows": start + rows}), start)
    if alike:
        notes.append(Notice("batch-relabelled", batch=alike[-1].name))
    seen = SeenBatch(
        name=path.name,
        content=identity.content,
        labels=[identity.labels()] if identity.labelled.any() else [],
        labelled=identity.packed(identity.labelled),
        start=start,
        rows=rows,
        seen_at=now(),
        readings=readings,
    )
    tell(f"{path}: counted as rows {start:,} to {start + rows - 1:,}.")
    return state.model_copy(
        update={"batches": [*state.batches, seen], "warnings": batch.warn(notes)}
    )


@dataclass(frozen=True)
class _Batch:
    """One file, with a layout for each model. The deployed one comes first."""

    path: Path
    table: Table
    runners: Sequence[Runner]
    datasets: Sequence[Dataset]
    identity: Identity

    def feed(self, state: Monitor, start: int, late: Mask | None = None) -> Outcome:
        """A candidate that came after these rows may have been trained on them, so it sits out."""
        since = {item.model: item.since for item in state.candidates}
        taking = [0, *(n for n, r in enumerate(self.runners) if n and since[r.name] <= start)]
        records = (
            self.runners[n].records(self.table, self.datasets[n], start, late is not None)
            for n in taking
        )
        copies = self.runners[0].copies(self.table, self.datasets[0])
        notices = [[*self.datasets[n].notes, *copies] for n in taking]
        feed = Feed(self.path.name, start, self.datasets[0].rows, notices, late)
        found = advance(state, [self.runners[n] for n in taking], zip(*records, strict=True), feed)
        return found._replace(notes=[*notices[0], *found.notes])

    def warn(self, notes: list[Notice]) -> list[str]:
        warnings = list(dict.fromkeys(str(item) for item in notes if item.effect != "assumes"))
        for text in warnings:
            log.warning("%s: %s", self.path, text)
        return warnings


def _take_labels(
    state: Monitor, batch: _Batch, seen: SeenBatch, tell: Callable[[str], None]
) -> Monitor:
    """Of a batch that has been counted, only the labels that it did not have before are new."""
    identity, counted = batch.identity, batch.identity.counted(seen)
    late = identity.labelled & ~counted
    if identity.labels() in seen.labels or not late.any():
        tell(f"{batch.path}: skipped, since these rows were already counted as {seen.name}.")
        return state
    if seen.start < state.deployed.since:
        tell(
            f"{batch.path}: skipped, since another model was deployed for the rows of {seen.name}."
        )
        return state
    state, fresh, notes = batch.feed(state, seen.start, late)
    readings = seen.readings | {name: item for name, item in fresh.items() if item.n}
    updated = seen.model_copy(
        update={
            "labels": [*seen.labels, identity.labels()],
            "labelled": identity.packed(counted | late),
            "readings": readings,
        }
    )
    tell(f"{batch.path}: counted {plural(int(late.sum()), 'new label')} for {seen.name}.")
    batches = [updated if item is seen else item for item in state.batches]
    return state.model_copy(update={"batches": batches, "warnings": batch.warn(notes)})
