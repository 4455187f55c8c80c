"""Watch a deployed model, one batch of production rows after another.

The whole state is one file that is replaced after each batch. So after a kill, a batch has been
counted either wholly or not at all, and giving it again is always safe.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from certify.dossier.timeline import render_timeline
from certify.errors import InputError
from certify.files import locked, require_file, write_file
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.documents import Document
from certify.formats.monitor import MONITOR, TIMELINE, Monitor, SeenBatch, Watched
from certify.formats.scheme import ResolvedScheme
from certify.formats.target import Target
from certify.inputs.readers import open_table
from certify.text import joined
from certify.workflows.measuring import Options
from certify.workflows.production import Runner, identify
from certify.workflows.standings import unrepeated_warnings
from certify.workflows.targets import locate, with_model
from certify.workflows.watching import advance, enroll, now

_MEANING = (
    "label",
    "favorable",
    "protected",
    "decision_threshold",
    "prediction",
    "unit",
    "reasoning",
)

log = logging.getLogger("certify")


def monitor(
    target: Path,
    batches: Sequence[Path],
    scheme: SchemeSource,
    folder: Path,
    candidates: Sequence[str],
    options: Options,
    tell: Callable[[str], None],
) -> Monitor:
    located, resolved = locate(target), load_scheme(scheme)
    for path in batches:
        require_file(path)
    with unrepeated_warnings():
        name = located.target.model or f"the outputs in column {located.target.prediction}"
        runners = [Runner(name, located, resolved, options)]
        runners += [
            Runner(path, with_model(target, path), resolved, options)
            for path in dict.fromkeys(candidates)
        ]
    with locked(folder):
        state = enroll(_open(folder, located.target, resolved, runners[0]), runners[0], runners[1:])
        try:
            for path in batches:
                state = _take(state, runners, path, tell)
                write_file(folder / MONITOR, state.to_json(), replace=True)
        finally:
            if (folder / MONITOR).exists():
                write_file(folder / TIMELINE, render_timeline(_read(folder)), replace=True)
    return state


def _read(folder: Path) -> Monitor:
    return Document.from_json(folder / MONITOR).parse(Monitor)


def _open(folder: Path, target: Target, scheme: ResolvedScheme, deployed: Runner) -> Monitor:
    if not (folder / MONITOR).exists():
        if (folder / TIMELINE).exists():
            raise InputError(f"{folder}: {MONITOR} is missing. Restore it, or name a new --state.")
        watched = Watched(model=deployed.name, sha256=deployed.sha256, since=0)
        return Monitor(target=target, scheme=scheme, deployed=watched)
    state = _read(folder)
    was, is_now = state.target.model_dump(), target.model_dump()
    changed = [key for key in _MEANING if was.get(key) != is_now.get(key)]
    changed += ["scheme"] if state.scheme.digest != scheme.digest else []
    if changed:
        raise InputError(
            f"{folder}: its evidence was gathered under another {joined(changed)}. Go back to "
            "that, "
            "or name a new --state."
        )
    return state.model_copy(update={"target": target})


def _take(
    state: Monitor, runners: Sequence[Runner], path: Path, tell: Callable[[str], None]
) -> Monitor:
    table = open_table(path, state.target.read)
    layouts = [runner.bind(table) for runner in runners]
    identity, batches = identify(table, layouts[0]), list(state.batches)
    for seen in batches:
        if identity.content in (seen.content, seen.unlabelled_content):
            tell(f"{path}: skipped, since these rows were already counted as {seen.name}.")
            return state
    waiting = next(
        (
            seen
            for seen in batches
            if seen.content == seen.unlabelled_content == identity.without_labels
        ),
        None,
    )
    start, rows = waiting.start if waiting else state.rows, layouts[0].rows
    parts = zip(
        *(
            runner.records(table, layout, start, waiting is not None)
            for runner, layout in zip(runners, layouts, strict=True)
        ),
        strict=True,
    )
    state = state.model_copy(update={"rows": max(state.rows, start + rows)})
    state, readings = advance(state, runners, parts, path.name, start + rows - 1)
    if waiting:
        readings = waiting.readings | {name: item for name, item in readings.items() if item.n}
        batches[batches.index(waiting)] = waiting.model_copy(
            update={"content": identity.content, "readings": readings}
        )
        tell(f"{path}: counted the labels for the {rows:,} rows of {waiting.name}.")
    else:
        unlabelled = None if identity.has_labels else identity.without_labels
        batches.append(
            SeenBatch(
                name=path.name,
                content=identity.content,
                unlabelled_content=unlabelled,
                start=start,
                rows=rows,
                seen_at=now(),
                readings=readings,
            )
        )
        tell(f"{path}: counted as rows {start:,} to {start + rows - 1:,}.")
    warnings = list(dict.fromkeys(layouts[0].notes))
    for text in warnings:
        log.warning("%s: %s", path, text)
    return state.model_copy(update={"batches": batches, "warnings": warnings})
