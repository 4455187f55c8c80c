"""Decides, before any row is scored, which requirements can be measured and how."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certify.errors import DoesNotFit, InputError, SettingError
from certify.evidence.statistics import find_statistic
from certify.formats.report import Scoring
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.spec import Spec
from certify.inputs.explanations import Background
from certify.inputs.layout import Layout
from certify.inputs.models import Model
from certify.inputs.spelling import loose_key
from certify.inputs.tables import Table
from certify.scores.batch import Answers, Batch
from certify.scores.registry import ScoreFunction, find_score
from certify.stats.arrays import Ints, Mask
from certify.stats.draws import uniform
from certify.text import listed, quoted

log = logging.getLogger("certify")


@dataclass(frozen=True)
class Job:
    """One requirement, ready to be scored."""

    id: str
    spec: Spec
    score: ScoreFunction
    parameters: Mapping[str, Any]
    attributes: tuple[str, ...]
    """Those whose groups the statistic compares."""
    held_out: float = 0.0
    """The share of rows that went to the score's `prepare` step."""

    def is_held_out(self, seed: int, rows: Ints) -> Mask:
        return uniform(seed, f"prepare/{self.id}", rows) < self.held_out


@dataclass(frozen=True)
class Plan:
    """Plain data: with a model and some rows, it is all that scoring a batch takes."""

    layout: Layout
    seed: int
    jobs: tuple[Job, ...]
    background: Background | None = None
    """What explanations are measured against, if a job needs them."""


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
        raise DoesNotFit(f"Its score function raised {type(error).__name__}.") from error


def make_plan(
    scheme: ResolvedScheme,
    layout: Layout,
    model: Model | None,
    table: Table,
    drawn: Mask,
    seed: int,
    judged: Collection[str] = (),
) -> tuple[Plan, dict[str, Scoring]]:
    """`judged` names the requirements for which people supply what the target may lack."""
    jobs, scoring = [], {}
    for requirement in scheme.requirements:
        spec = scheme.specs[requirement.spec]
        score = find_score(spec.score)
        compares_groups = find_statistic(spec.statistic).compares_groups
        try:
            _require_fit(scheme, requirement, layout)
            if "protected" in spec.needs:
                _require_groups(scheme, layout, table)
            attributes = tuple(requirement.by or layout.attributes) if compares_groups else ()
            job = Job(requirement.id, spec, score, requirement.parameters, attributes)
            with as_problem(job.id):
                notes = score.notes(layout, job.parameters)
                jobs.append(_prepared(job, layout, model, table, drawn, seed))
            scoring[job.id] = Scoring(notes=notes)
        except DoesNotFit as problem:
            if requirement.id not in judged:
                log.warning("%s cannot be measured: %s", requirement.id, problem)
            scoring[requirement.id] = Scoring(problem=str(problem))
    explains = model is not None and any(job.score.explains for job in jobs)
    background = Background(layout, table, seed) if explains else None
    return Plan(layout, seed, tuple(jobs), background), scoring


def _require_fit(scheme: ResolvedScheme, requirement: Requirement, layout: Layout) -> None:
    spec, target = scheme.specs[requirement.spec], layout.target
    if layout.outcomes.task not in spec.tasks:
        raise DoesNotFit(f"{spec.id} is for {spec.tasks[0]}, but this is {layout.outcomes.task}.")
    if "model" in spec.needs and layout.features is None:
        raise DoesNotFit("It needs the model itself, but the target has only recorded outputs.")
    if "label" in spec.needs and target.label is None:
        raise DoesNotFit('It needs the true outcomes. Add "label: COLUMN" to the target.')
    if "protected" in spec.needs:
        conditions = scheme.conditions
        for name in [*(requirement.by or conditions.attributes), *conditions.required_groups]:
            if name not in layout.attributes:
                raise DoesNotFit(
                    f"The scheme asks about {quoted(name)}, which the target does not list under "
                    f"protected. Add it there, as {{name: {name}, column: COLUMN}}."
                )
        if not layout.attributes:
            raise DoesNotFit('It needs protected attributes. Add "protected: [...]" to the target.')
    if "favorable" in spec.needs and not layout.favorable:
        raise SettingError(
            f"The requirement {quoted(requirement.id)} needs the outcome that benefits the person. "
            f'Add "favorable: ..." with {listed(layout.outcomes.classes, 20, "or")}.',
            "favorable",
        )


def _require_groups(scheme: ResolvedScheme, layout: Layout, table: Table) -> None:
    for name, required in scheme.conditions.required_groups.items():
        attribute = layout.attributes[name]
        codes = attribute.codes(attribute.examples(table))
        present = {loose_key(attribute.groups[code]) for code in codes}
        if absent := [group for group in required if loose_key(group) not in present]:
            raise DoesNotFit(
                f"The scheme requires {listed(absent)} for {quoted(name)}, but the data has no "
                "such rows."
            )


def _prepared(
    job: Job, layout: Layout, model: Model | None, table: Table, drawn: Mask, seed: int
) -> Job:
    prepare = job.score.prepare
    wanted = prepare.rows(layout) if prepare else 0
    if prepare is None or not wanted:
        return job
    job = replace(job, held_out=min(0.5, wanted / int(np.count_nonzero(drawn))))
    held = (
        rows.where(drawn[rows.numbers] & job.is_held_out(seed, rows.numbers))
        for rows in table.batches(layout.needed_columns)
    )
    batches = (Batch(Answers(layout, model, rows), seed) for rows in held if len(rows.numbers))
    return replace(job, parameters={**job.parameters, "prepared": prepare.function(batches)})
