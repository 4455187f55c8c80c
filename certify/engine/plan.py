"""Decides, before any row is scored, which requirements can be measured and how."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.declared import present_columns
from certify.dataset.extras import Subject
from certify.dataset.sampling import Sampling
from certify.dataset.segments import Segments, bind_segments
from certify.errors import DoesNotFit, InputError, SettingError
from certify.formats import catalog
from certify.formats.declarations import DECLARATIONS, REQUIRED, names_in
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.segments import WITHIN
from certify.formats.setup import Scoring
from certify.formats.spec import SAMPLE, Spec
from certify.formats.target_settings import MODALITY_WORDS, ModalityName
from certify.notices import Notice
from certify.scores.predictions import NEEDS_MODEL, RoundingShift
from certify.scores.preparation import PrepareContext
from certify.scores.registry import ScoreFunction, find_score, with_own
from certify.statistics import find_statistic
from certify.tables.base import Table
from certify.tables.replacements import without_personal_values
from certify.tables.spelling import loose_key
from certify.text import cause_of, joined, listed, quoted, suggestion

if TYPE_CHECKING:
    from certify.explain.tables import Background

log = logging.getLogger("certify")

_SUPPLIED = ("label", "train_data", "test_cases")


def check_spec(spec: Spec) -> None:
    known = catalog.taxonomy().names()
    if spec.property not in known:
        hint = suggestion(spec.property, known) or f" There are {joined(known, 30)}."
        raise SettingError(f"There is no property {quoted(spec.property)}.{hint}", "property")
    statistic, score = find_statistic(spec.statistic), find_score(spec.score)
    taken = score.parameters
    if spec.basis == "machine" and not (score.timed or score.plugin):
        raise SettingError(
            f"{spec.score} does not depend on the machine, so no replay may skip it. Remove basis.",
            "basis",
        )
    if statistic.better not in (None, spec.better):
        raise SettingError(f"For {statistic.name}, better must be {statistic.better}.", "better")
    needs_groups = statistic.compares_groups and statistic.description.needs_groups
    if needs_groups and "protected" not in spec.needs:
        raise SettingError(f"{statistic.name} compares groups. Add protected to needs.", "needs")
    if spec.range != (0, 1) and not statistic.averages:
        raise SettingError(f"range applies to a mean, not to {statistic.name}.", "range")
    if SAMPLE in spec.parameters and not statistic.sampled:
        raise SettingError(f"A {statistic.name} must see every row.", "parameters", SAMPLE)
    if WITHIN in spec.parameters and spec.parameters[WITHIN].type not in (
        "number",
        "whole",
        "text",
    ):
        raise SettingError(
            f"A list under {WITHIN} names segments. Rename it.", "parameters", WITHIN
        )
    own = {SAMPLE, *spec.range, *(["by"] if statistic.compares_groups else [])}
    for name in spec.parameters:
        if name not in taken and name not in own:
            hint = suggestion(name, taken) or f" It takes {joined(taken)}."
            raise SettingError(
                f"{spec.score} has no parameter {quoted(name)}.{hint}", "parameters", name
            )
    for name, parameter in taken.items():
        given = spec.parameters.get(name)
        if parameter.default is parameter.empty and not (
            given and (given.required or given.default is not None or given.type in DECLARATIONS)
        ):
            raise SettingError(
                f"{spec.score} needs {quoted(name)}. Add it to parameters, with a default or "
                '"required: true".',
                "score",
            )


def require_fit(scheme: ResolvedScheme, requirement: Requirement, dataset: Dataset) -> None:
    spec, target = scheme.specs[requirement.spec], dataset.target
    if not dataset.task.fits(spec):
        raise DoesNotFit(
            Notice("other-task", spec=spec.id, expected=spec.tasks[0], task=dataset.task.name)
        )
    if "model" in spec.needs and dataset.features is None:
        raise DoesNotFit(NEEDS_MODEL)
    if target.medium not in spec.inputs and spec.id not in dataset.task.also_fits:
        raise DoesNotFit(_other_modality(spec, target.medium))
    for key in _SUPPLIED:
        is_given = dataset.has_labels if key == "label" else getattr(target, key) is not None
        if key in spec.needs and not is_given:
            raise DoesNotFit(Notice(f"needs-{key}"))
    if _reads_groups(spec, target.medium):
        conditions = scheme.conditions
        for name in [*(requirement.by or conditions.attributes), *conditions.required_groups]:
            if name not in dataset.attributes:
                raise DoesNotFit(Notice("needs-attribute", name=name))
        if not dataset.attributes and "protected" in spec.needs:
            raise DoesNotFit(Notice("needs-protected"))
    if "favorable" in spec.needs and not dataset.favorable:
        raise SettingError(
            f"The requirement {quoted(requirement.id)} needs the outcome that benefits the person. "
            f'Add "favorable: ..." with {listed(dataset.outcomes.classes, 20, "or")}.',
            "favorable",
        )


def _reads_groups(spec: Spec, medium: ModalityName) -> bool:
    return "protected" in spec.needs_for(medium) or spec.described().compares_groups


def _other_modality(spec: Spec, medium: ModalityName) -> Notice:
    fitting = [
        other.id
        for other in catalog.specs().values()
        if other.property == spec.property and other.inputs == [medium]
    ]
    expected = joined((MODALITY_WORDS[item] for item in spec.inputs), word="or")
    if fitting:
        return Notice(
            "other-input-has-specs", expected=expected, given=MODALITY_WORDS[medium], specs=fitting
        )
    return Notice("other-input", expected=expected, given=MODALITY_WORDS[medium])


def require_groups(scheme: ResolvedScheme, dataset: Dataset, table: Table) -> None:
    for name, required in scheme.conditions.required_groups.items():
        attribute = dataset.attributes[name]
        codes = attribute.codes(attribute.examples(table))
        present = {loose_key(attribute.groups[code]) for code in codes}
        if absent := [group for group in required if loose_key(group) not in present]:
            raise DoesNotFit(Notice("required-groups-absent", values=absent, attribute=name))


def settings_for(
    spec: Spec, requirement: Requirement, dataset: Dataset
) -> tuple[dict[str, Any], list[str]]:
    """Return the parameters with the target's declarations, and the columns that they name."""
    settings: dict[str, Any] = dict(requirement.parameters)
    names: list[str] = []
    for name, parameter in spec.parameters.items():
        if parameter.type == "columns":
            names += settings.get(name, [])
        elif (kind := parameter.type) in DECLARATIONS:
            own = getattr(dataset.target, kind)
            asked = parameter.declared(name, settings[name]) if name in settings else type(own)()
            settings[name] = _together(kind, asked, own)
            if not settings[name] and kind in REQUIRED:
                raise DoesNotFit(Notice("needs-declaration", kind=kind, example=REQUIRED[kind]))
            names += [item for item, _ in names_in(kind, settings[name])]
    columns = [c for name in names for c in present_columns(dataset.target, name, dataset.columns)]
    return settings, columns


def reads_labels(spec: Spec, settings: Mapping[str, Any]) -> bool:
    hazards = settings.get("hazards", {}).values()
    return "label" in spec.needs or any(item.needs_truth for item in hazards)


def _together(kind: str, asked: Any, own: Any) -> Any:
    """The target's can only add to the scheme's."""
    if not isinstance(asked, Mapping):
        return list(dict.fromkeys([*asked, *own]))
    merged = dict(asked)
    for title, item in own.items():
        if kind == "directions" and merged.get(title, item) != item:
            raise DoesNotFit(Notice("opposite-directions", name=title))
        while merged.get(title, item) != item:
            title += " (the target's)"
        merged[title] = item
    return merged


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
    model_is_random: bool = False
    first_rows: Ints | None = field(default=None, compare=False, repr=False)
    """For each row, the first of its unit. So whole units are held out and sampled."""
    segments: Segments | None = field(default=None, compare=False, repr=False)
    sampled_in: Floats | None = field(default=None, compare=False, repr=False)
    """Each segment has a sample, and so a share, of its own. `sampled` is then the lowest."""
    is_weighted: bool = True
    """False if all its scores count equally, whatever the rows' weights."""

    @property
    def is_seeded(self) -> bool:
        return self.score.random or self.model_is_random or self.held_out > 0 or self.sampled < 1

    @property
    def reads_labels(self) -> bool:
        return reads_labels(self.spec, self.parameters)

    def draws(self, seed: int, purpose: str, rows: Ints) -> Floats:
        """Return a random number for each row, which the rows of one unit share."""
        return uniform(seed, purpose, rows if self.first_rows is None else self.first_rows[rows])

    def is_held_out(self, seed: int, rows: Ints) -> Mask:
        return self.draws(seed, f"prepare/{self.id}", rows) < self.held_out

    def is_scored(self, seed: int, rows: Ints) -> Mask:
        scored = ~self.is_held_out(seed, rows) if self.held_out else np.ones(len(rows), dtype=bool)
        if self.sampled < 1:
            scored &= self.draws(seed, SAMPLE, rows) <= self._sampled_share(rows)
        return scored & (self.spot.draws(rows) <= self.spot.share) if self.spot else scored

    def _sampled_share(self, rows: Ints) -> Floats | float:
        if self.segments is None or self.sampled_in is None:
            return self.sampled
        return self.sampled_in[self.segments.index[rows]]


@dataclass(frozen=True)
class Plan:
    """Plain data: with a model and some rows, it is all that scoring a batch takes."""

    dataset: Dataset
    seed: int
    jobs: tuple[Job, ...]
    background: "Background | None" = None
    """The rows that explanations and altered rows draw on, if a job needs them."""
    shift: RoundingShift | None = None

    def unsampled(self) -> "Plan":
        """Return the plan without sampling, for a caller that chooses the rows itself."""
        return replace(self, jobs=tuple(replace(job, sampled=1.0) for job in self.jobs))

    @property
    def columns(self) -> list[str]:
        further = (
            name for job in self.jobs for name in job.columns if name in self.dataset.columns
        )
        return list(dict.fromkeys([*self.dataset.needed_columns, *further]))


@contextmanager
def as_problem(requirement: str) -> Iterator[None]:
    """Turn an exception into `DoesNotFit`, so that a score spoils its own finding and no other."""
    try:
        yield
    except (DoesNotFit, InputError):
        raise
    except Exception as error:
        # The message may quote the data, so it is shown here and stays out of the report.
        log.warning("The score of %s raised %s", requirement, cause_of(error))
        raise DoesNotFit(Notice("score-raised", error=type(error).__name__)) from error


def make_plan(
    scheme: ResolvedScheme,
    subject: Subject,
    drawn: Mask,
    seed: int,
    judged: Collection[str] = (),
    sampling: Sampling | None = None,
) -> tuple[Plan, dict[str, Scoring]]:
    """Return the plan, and what is known of each requirement before the scoring.

    `judged` names the requirements for which people supply what the target may lack. Without a
    `sampling`, the rows that are drawn count as a plain sample.
    """
    sampling = sampling or Sampling(len(drawn))
    first_rows = cache(lambda: None if sampling.units is None else sampling.first_rows(drawn))
    background = cache(lambda: _background(subject, seed))
    scoring: dict[str, Scoring] = {}

    @contextmanager
    def planning(name: str) -> Iterator[None]:
        try:
            with as_problem(name):
                yield
        except DoesNotFit as problem:
            if name not in judged and all(name != item.id for item in scheme.checklist):
                log.warning("%s cannot be measured: %s", name, problem)
            scoring[name] = Scoring(problem=Notice.of(problem))

    fitting, jobs, copies = [], [], subject.dataset.label_copies
    for requirement in scheme.requirements:  # All that is missing is said before any long work.
        with planning(requirement.id):
            job = make_job(scheme, requirement, subject)
            notes = job.score.notes(subject.dataset, job.parameters)
            notes += _rewritten(job, subject)
            if job.reads_labels:
                notes += [Notice("input-copies-label", column=name) for name in copies]
            notes += job.segments.notes if job.segments else []
            scoring[job.id] = Scoring(notes=notes, plugin=job.score.plugin)
            fitting.append(job)
    for job in fitting:
        with planning(job.id):
            is_settled = job.id in judged and "judging" in job.parameters  # No judge is opened.
            if (job.score.prepare and not is_settled) or job.parameters.get(SAMPLE) is not None:
                job = replace(job, first_rows=first_rows())
                job, scoring[job.id] = _prepared(
                    job, scoring[job.id], subject, drawn, seed, background, sampling
                )
            jobs.append(job)
    needed = subject.model is not None and any(job.score.needs_background for job in jobs)
    return Plan(subject.dataset, seed, tuple(jobs), background() if needed else None), scoring


def make_job(scheme: ResolvedScheme, requirement: Requirement, subject: Subject) -> Job:
    """Return the requirement's job, not yet prepared. Raise `DoesNotFit` if a need is not met."""
    spec, dataset = scheme.specs[requirement.spec], subject.dataset
    try:
        check_spec(spec)
    except SettingError as error:
        raise InputError(f"In the spec {spec.id}: {error}") from error
    require_fit(scheme, requirement, dataset)
    if _reads_groups(spec, dataset.target.medium):
        require_groups(scheme, dataset, subject.table)
    compares_groups = find_statistic(spec.statistic).compares_groups
    attributes = tuple(requirement.by or dataset.attributes) if compares_groups else ()
    settings, columns = settings_for(spec, requirement, dataset)
    if spec.needs != spec.needs_for(dataset.target.medium):  # The scheme's attributes need terms.
        settings.setdefault("by", scheme.conditions.attributes)
    if spec.score == "flagged_by_judge":
        from certify.scores.judged import judging_of

        settings["judging"] = judging = judging_of(scheme, requirement, dataset.target)
        columns += judging.columns(dataset)
    segments = None
    if requirement.within:
        segments = bind_segments(requirement.within, dataset, subject.table)
        columns += segments.columns
        del settings[WITHIN]
    job = Job(requirement.id, spec, find_score(spec.score), settings, attributes, tuple(columns))
    return replace(
        job,
        segments=segments,
        model_is_random=bool(dataset.signature and dataset.signature.seed is not None),
    )


def _rewritten(job: Job, subject: Subject) -> list[Notice]:
    """The values that the target replaces in columns which only this job reads."""
    listed = [note for note in subject.dataset.notes if note.effect == "assumes"]
    segments = dict.fromkeys(job.segments.columns if job.segments else (), ())
    named = {**segments, **subject.dataset.named_values}
    notes = without_personal_values(subject.table.notes_about(job.columns), named)
    return [note for note in notes if note.effect == "assumes" and note not in listed]


def _background(subject: Subject, seed: int) -> "Background":
    from certify.explain.tables import Background

    return Background(subject.dataset, subject.table, seed)


def _prepared(
    job: Job,
    scoring: Scoring,
    subject: Subject,
    drawn: Mask,
    seed: int,
    background: "Callable[[], Background]",
    sampling: Sampling,
) -> tuple[Job, Scoring]:
    prepare, sample = job.score.prepare, job.parameters.get(SAMPLE)
    rows = np.arange(len(drawn))
    wanted = prepare.rows(subject.dataset) if prepare else 0
    job = replace(job, held_out=min(0.5, wanted / int(np.count_nonzero(drawn))))
    held_out = drawn & job.is_held_out(seed, rows)
    facts: dict[str, Any] = {"held_out": int(held_out.sum())}
    is_first = True if job.first_rows is None else job.first_rows == rows
    if sample is not None and job.segments:
        free = rows[drawn & ~held_out]
        shares = job.segments.thresholds(free, job.draws(seed, SAMPLE, free), sample)
        job = replace(job, sampled=float(shares.min()), sampled_in=shares)
        facts["sample"] = sample if job.sampled < 1 else None
    elif sample is not None and sample < np.count_nonzero(left := drawn & ~held_out & is_first):
        draws = job.draws(seed, SAMPLE, rows)[left]
        job = replace(job, sampled=float(np.partition(draws, sample - 1)[sample - 1]))
        facts["sample"] = sample
    if prepare is not None:
        context = PrepareContext(
            subject, seed, held_out, drawn & job.is_scored(seed, rows), background, sampling
        )
        context.segments, context.requirement = job.segments, job.id
        prepared = with_own(prepare.function, context, job.parameters)
        job = replace(
            job,
            parameters={**job.parameters, "prepared": prepared},
            columns=(*job.columns, *context.columns),
            is_weighted=context.is_weighted,
        )
        facts |= {
            "notes": [*scoring.notes, *context.notes],
            "remarks": context.remarks,
            "weights": context.weights,
            "weighed_rows": context.weighed_rows,
            "by_segment": context.by_segment,
            "answer": context.answer,
        }
    return job, Scoring(**{**dict(scoring), **facts})
