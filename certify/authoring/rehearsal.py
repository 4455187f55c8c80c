"""Runs an assessment in a scratch folder, to find its errors and what stands in the way of a pass.

It is the engine's own code, on every row. Only the scores differ: each is the best that a model
could get. So a rehearsal costs one prediction for each row, and does not tell how the model fares.
A language model is never asked, since its calls cost money or hours. They are counted instead.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from certify.authoring.best_case import at_its_best, has_best_case, is_costly
from certify.authoring.stand_in import has_known_inputs, stand_in_reply, with_stand_in
from certify.bounds.arrays import Mask
from certify.dataset.targets import Located, Opened
from certify.dataset.weights import must_state, unstated_weights
from certify.engine.findings import derive_finding, run_notices
from certify.engine.measuring import Gathered, gathering
from certify.engine.plan import Job, make_job
from certify.engine.scoring import score_batch
from certify.errors import DoesNotFit, SettingError
from certify.files import scratch_folder
from certify.formats import catalog
from certify.formats.generation import GENERATION
from certify.formats.report import Finding
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.setup import Setup
from certify.formats.spec import TASK_NAMES, Spec
from certify.models.language.keeping import keeping_replies
from certify.models.options import RunOptions
from certify.models.stored import NeedsTrust
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.registry import ScoreFunction, Scores
from certify.statistics import FindingContext
from certify.tables.columns import profile
from certify.tables.readers import open_other

_EVERY_ROW = "certify-check.every-row"
_TRIED_ROWS = 4
_OF_THE_TARGET = ("needs-", "name-", "value-", "other-", "required-groups-", "opposite-")
"""How the codes begin of the problems that do not depend on the model."""
_OF_THE_MODEL = ("needs-gradients", "needs-columns")


@dataclass(frozen=True)
class Rehearsal:
    setup: Setup
    notices: list[Notice]
    """What was noticed about the model and the data."""
    unanswered: int
    """The rows that got no prediction."""
    findings: Mapping[str, Finding]
    """By requirement. It has none for those that depend on a model which was not loaded."""
    problems: Mapping[str, Notice]
    """Why a requirement cannot be measured."""
    unloaded: str | None
    """The key of a model that may not be loaded or contacted."""
    calls: Mapping[str, int]
    """How many calls an assessment would make, by the name of the language model or judge."""


def rehearse(
    located: Located, scheme: ResolvedScheme, options: RunOptions, *, tries_scores: bool
) -> Rehearsal:
    """Raise what an assessment would. `tries_scores` runs each costly score on a few rows."""
    for unloaded in (None, "previous_model") if located.target.previous_model else (None,):
        try:
            return _rehearse(located, scheme, options, unloaded, tries_scores)
        except NeedsTrust:
            continue
    with located.document.locating():
        located = with_stand_in(located)
    return _rehearse(located, scheme, options, "model", tries_scores=False)


def _rehearse(
    located: Located,
    scheme: ResolvedScheme,
    options: RunOptions,
    unloaded: str | None,
    tries_scores: bool,
) -> Rehearsal:
    is_language = located.target.task == GENERATION
    waiting = None if is_language else unloaded
    apart = [item for item in scheme.requirements if _waits(scheme.specs[item.spec], waiting)]
    kept = [item for item in scheme.requirements if item not in apart]
    jobs: list[Job] = []

    def narrow(job: Job, seed: int, drawn: Mask) -> Job:
        if job.id == _EVERY_ROW:
            names = tuple(item.attribute for item in located.target.protected)
            return replace(
                job, score=ScoreFunction(_read, None, None, False, False), attributes=names
            )
        if is_language:
            return at_its_best(job, is_dry_run=True)
        jobs.append(job)
        return at_its_best(job)

    stated = located.target.weight
    if unloaded == "model" and stated is None:  # Only the model can tell whether it takes them.
        located = replace(located, target=located.target.model_copy(update={"weight": False}))
    staged = _with_every_row(scheme, kept, list(located.target.documents))
    if is_language and located.target.model and kept:  # That would add to the calls.
        staged = scheme
    with (
        keeping_replies(asks=False) as replies,
        replies.dry_run(partial(stand_in_reply, located.target)) as needed,
        scratch_folder() as folder,
        _without_repeats(),
        gathering(located, staged, folder, options, narrow=narrow) as gathered,
    ):
        setup = gathered.setup
        problems = {name: item.problem for name, item in setup.scoring.items() if item.problem}
        problems.pop(_EVERY_ROW, None)
        problems |= _tried(gathered, jobs) if tries_scores else {}
        problems |= dict(_unmet(scheme, apart, gathered.opened))
        if unloaded == "model":
            _read_further_tables(located, gathered.opened)
        unsure = _unsure_weights(gathered.opened) if unloaded == "model" and stated is None else []
        findings = {
            item.id: derive_finding(folder, FindingContext(item, setup))
            for item in staged.requirements
        }
    notices = run_notices(setup)
    if unloaded == "model":
        notices = [item for item in notices if not item.code.startswith(("image-paths", "input"))]
        notices += [*_unsure_columns(gathered.opened), *unsure]
    unanswered = findings.pop(_EVERY_ROW).row_counts.failed if _EVERY_ROW in findings else 0
    calls = Counter[str]()
    for item in needed.values():
        calls[item.model.name] += len(item.new) + item.timed
    return Rehearsal(setup, notices, unanswered, findings, problems, unloaded, +calls)


def _waits(spec: Spec, unloaded: str | None) -> bool:
    """Whether its rows or its preparation depend on the model that is not loaded."""
    if unloaded == "model":
        return is_costly(spec) or spec.score in ("projected_error", "outcome_came_true")
    return unloaded is not None and spec.score == "turned_wrong"


def _with_every_row(
    scheme: ResolvedScheme, kept: list[Requirement], documents: list[str]
) -> ResolvedScheme:
    """The scheme with a requirement that fits any target, so that every row is read."""
    spec = catalog.specs()["legality/required-documents"]
    spec = spec.model_copy(update={"id": "certify-check/every-row", "tasks": list(TASK_NAMES)})
    every_row = Requirement.model_validate(
        {"id": _EVERY_ROW, "spec": spec.id, "with": {"required": documents or ["none"]}}
    )
    changes = {"requirements": [*kept, every_row], "specs": {**scheme.specs, spec.id: spec}}
    return scheme.model_copy(update=changes)


def _read(batch: Batch) -> Scores:
    """The engine adds each row's prediction, label and groups."""
    if (media := batch.dataset.media) and media.is_marked:
        media.annotations(batch.rows.cells)
    return Scores(np.zeros(batch.size))


@contextmanager
def _without_repeats() -> Iterator[None]:
    """The plan warns of each requirement that cannot be measured, which the result says too."""

    def is_new(record: logging.LogRecord) -> bool:
        return "cannot be measured" not in str(record.msg)

    logging.getLogger("certify").addFilter(is_new)
    try:
        yield
    finally:
        logging.getLogger("certify").removeFilter(is_new)


def _tried(gathered: Gathered, jobs: list[Job]) -> dict[str, Notice]:
    """Some scores find out only on their first rows that they cannot be measured."""
    skipped = [job for job in jobs if is_costly(job.spec) and has_best_case(job.spec)]
    tried = tuple(replace(job, held_out=0.0) for job in skipped if not job.score.timed)
    if not tried:
        return {}
    plan, opened = replace(gathered.plan, jobs=tried).unsampled(), gathered.opened
    rows = opened.table.pick(np.flatnonzero(gathered.drawn)[:_TRIED_ROWS], plan.columns)
    results = score_batch(plan, opened.model, rows, gathered.drawn[rows.numbers])
    return {name: Notice.of(item) for name, item in results.items() if isinstance(item, DoesNotFit)}


def _unmet(
    scheme: ResolvedScheme, requirements: list[Requirement], opened: Opened
) -> Iterator[tuple[str, Notice]]:
    for requirement in requirements:
        try:
            job = make_job(scheme, requirement, opened.subject)
            job.score.notes(opened.dataset, job.parameters)
        except DoesNotFit as error:
            problem = Notice.of(error)
            if problem.code.startswith(_OF_THE_TARGET) and problem.code not in _OF_THE_MODEL:
                yield requirement.id, problem


def _read_further_tables(located: Located, opened: Opened) -> None:
    """The requirements that would read these wait for the model."""
    assert opened.model is not None
    for key in ("deployment_data", "test_cases"):
        if key in located.sources and has_known_inputs(located.target):
            opened.extras.table(key, opened.dataset, opened.model, labelled=False)
        elif key in located.sources:
            profile(open_other(located.sources[key], located.target.read, key, ()))


def _unsure_weights(opened: Opened) -> list[Notice]:
    """Stop as an assessment would, where the target tells that the model does not take them."""
    target = opened.dataset.target
    name = unstated_weights(opened.dataset, [opened.table.find(n) or n for n in target.features])
    if name and has_known_inputs(target):
        raise SettingError(must_state(name), "weight")
    unless = "Unless the model takes it, an assessment will stop."
    return [Notice.of(f"{must_state(name)} {unless}")] if name else []


def _unsure_columns(opened: Opened) -> list[Notice]:
    """Each is an error if the model takes that column, which only the model can tell."""
    return [
        Notice.of(f'If the model takes it, column "{name}" is an error: it {column.doubt}')
        for name, column in opened.dataset.columns.items()
        if column.doubt and not has_known_inputs(opened.dataset.target)
    ]
