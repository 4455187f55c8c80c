"""Decides, before any row is scored, which requirements can be measured and how."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from certify.errors import DoesNotFit, InputError, SettingError
from certify.evidence.fit import check_spec, require_fit, require_groups, settings_for
from certify.evidence.statistics import find_statistic
from certify.formats.parameters import SAMPLE
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.setup import Scoring
from certify.formats.spec import Spec
from certify.inputs.explanations import Background
from certify.inputs.extras import Subject
from certify.inputs.layout import Layout
from certify.notices import Notice
from certify.scores.nudges import Nudge
from certify.scores.registry import ScoreFunction, find_score, with_own
from certify.scores.study import Study
from certify.stats.arrays import Floats, Ints, Mask
from certify.stats.draws import uniform

log = logging.getLogger("certify")


class Spot(NamedTuple):
    """The part of a job's rows that a replay scores."""

    seed: int
    share: float

    def draws(self, rows: Ints) -> Floats:
        return uniform(self.seed, "spot check", rows)


NO_ROWS = Spot(0, 0.0)


@dataclass(frozen=True)
class Job:
    """One requirement, ready to be scored."""

    id: str
    spec: Spec
    score: ScoreFunction
    parameters: Mapping[str, Any]
    attributes: tuple[str, ...]
    """Those whose groups the statistic compares."""
    columns: tuple[str, ...] = ()
    """Those that it reads besides the model's inputs, the outcomes and the attributes."""
    held_out: float = 0.0
    """The share of rows that went to the score's `prepare` step."""
    sampled: float = 1.0
    """The share of the others that is scored. Jobs share one draw, and so their work."""
    spot: Spot | None = None

    @property
    def is_seeded(self) -> bool:
        return self.score.random or self.held_out > 0 or self.sampled < 1

    @property
    def reads_labels(self) -> bool:
        hazards = self.parameters.get("hazards", {}).values()
        return "label" in self.spec.needs or any(item.needs_truth for item in hazards)

    def is_held_out(self, seed: int, rows: Ints) -> Mask:
        return uniform(seed, f"prepare/{self.id}", rows) < self.held_out

    def is_scored(self, seed: int, rows: Ints) -> Mask:
        scored = ~self.is_held_out(seed, rows) if self.held_out else np.ones(len(rows), dtype=bool)
        if self.sampled < 1:
            scored &= uniform(seed, SAMPLE, rows) <= self.sampled
        return scored & (self.spot.draws(rows) <= self.spot.share) if self.spot else scored


@dataclass(frozen=True)
class Plan:
    """Plain data: with a model and some rows, it is all that scoring a batch takes."""

    layout: Layout
    seed: int
    jobs: tuple[Job, ...]
    background: Background | None = None
    """The rows that explanations and altered rows draw on, if a job needs them."""
    nudge: Nudge | None = None

    def unsampled(self) -> "Plan":
        """For a caller that chooses the rows itself."""
        return replace(self, jobs=tuple(replace(job, sampled=1.0) for job in self.jobs))

    @property
    def columns(self) -> list[str]:
        further = (name for job in self.jobs for name in job.columns if name in self.layout.columns)
        return list(dict.fromkeys([*self.layout.needed_columns, *further]))


@contextmanager
def as_problem(requirement: str) -> Iterator[None]:
    """A score that raises spoils its own finding and no other."""
    try:
        yield
    except (DoesNotFit, InputError):
        raise
    except Exception as error:
        # The message may quote the data, so it is shown here and stays out of the report.
        log.warning("The score of %s raised %s: %s", requirement, type(error).__name__, error)
        raise DoesNotFit(Notice("score-raised", error=type(error).__name__)) from error


def make_plan(
    scheme: ResolvedScheme, subject: Subject, drawn: Mask, seed: int, judged: Collection[str] = ()
) -> tuple[Plan, dict[str, Scoring]]:
    """`judged` names the requirements for which people supply what the target may lack."""
    background = cache(lambda: Background(subject.layout, subject.table, seed))
    scoring: dict[str, Scoring] = {}

    @contextmanager
    def planning(name: str) -> Iterator[None]:
        try:
            with as_problem(name):
                yield
        except DoesNotFit as problem:
            if name not in judged:
                log.warning("%s cannot be measured: %s", name, problem)
            scoring[name] = Scoring(problem=Notice.of(problem))

    fitting, jobs = [], []
    for requirement in scheme.requirements:  # All that is missing is said before any long work.
        with planning(requirement.id):
            job = _job(scheme, requirement, subject)
            notes = job.score.notes(subject.layout, job.parameters)
            notes += _rewritten(job, subject)
            scoring[job.id] = Scoring(notes=notes, plugin=job.score.plugin)
            fitting.append(job)
    for job in fitting:
        with planning(job.id):
            job, scoring[job.id] = _prepared(job, scoring[job.id], subject, drawn, seed, background)
            jobs.append(job)
    needed = subject.model is not None and any(job.score.needs_background for job in jobs)
    return Plan(subject.layout, seed, tuple(jobs), background() if needed else None), scoring


def _job(scheme: ResolvedScheme, requirement: Requirement, subject: Subject) -> Job:
    spec, layout = scheme.specs[requirement.spec], subject.layout
    try:
        check_spec(spec)
    except SettingError as error:
        raise InputError(f"In the spec {spec.id}: {error}") from error
    require_fit(scheme, requirement, layout)
    if "protected" in spec.needs_for(layout.target.medium):
        require_groups(scheme, layout, subject.table)
    compares_groups = find_statistic(spec.statistic).compares_groups
    attributes = tuple(requirement.by or layout.attributes) if compares_groups else ()
    settings, columns = settings_for(spec, requirement, layout)
    if spec.needs != spec.needs_for(layout.target.medium):  # The scheme's attributes need terms.
        settings.setdefault("by", scheme.conditions.attributes)
    return Job(requirement.id, spec, find_score(spec.score), settings, attributes, tuple(columns))


def _rewritten(job: Job, subject: Subject) -> list[Notice]:
    """The values that the target replaces in columns which only this job reads."""
    listed = [note for note in subject.layout.notes if note.effect == "assumes"]
    notes = subject.table.notes_about(job.columns)
    return [note for note in notes if note.effect == "assumes" and note not in listed]


def _prepared(
    job: Job,
    scoring: Scoring,
    subject: Subject,
    drawn: Mask,
    seed: int,
    background: Callable[[], Background],
) -> tuple[Job, Scoring]:
    prepare, sample = job.score.prepare, job.parameters.get(SAMPLE)
    if prepare is None and sample is None:
        return job, scoring
    rows = np.arange(len(drawn))
    wanted = prepare.rows(subject.layout) if prepare else 0
    job = replace(job, held_out=min(0.5, wanted / int(np.count_nonzero(drawn))))
    held_out = drawn & job.is_held_out(seed, rows)
    facts: dict[str, Any] = {"held_out": int(held_out.sum())}
    if sample is not None and sample < np.count_nonzero(drawn & ~held_out):
        draws = uniform(seed, SAMPLE, rows)[drawn & ~held_out]
        job = replace(job, sampled=float(np.partition(draws, sample - 1)[sample - 1]))
        facts["sample"] = sample
    if prepare is not None:
        study = Study(subject, seed, held_out, drawn & job.is_scored(seed, rows), background)
        prepared = with_own(prepare.function, study, job.parameters)
        job = replace(
            job,
            parameters={**job.parameters, "prepared": prepared},
            columns=(*job.columns, *study.columns),
        )
        facts |= {
            "notes": [*scoring.notes, *study.notes],
            "remarks": study.remarks,
            "weights": study.weights,
            "weighed_rows": study.weighed_rows,
        }
    return job, Scoring(**{**dict(scoring), **facts})
