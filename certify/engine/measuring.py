"""The measurement that assessing and replaying share: inputs in, evidence and a report out."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Mask
from certify.dataset.independence import draw_units
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Located, Opened, open_target
from certify.dataset.weights import require_weights_stated, weightless_rows
from certify.engine.calls import has_replies, make_calls, replies_for
from certify.engine.cluster import connected
from certify.engine.copies import Copies, find_copies
from certify.engine.counterexamples import changed_values
from certify.engine.executors import collect_evidence, columns_of_jobs
from certify.engine.exhibits import exhibits
from certify.engine.findings import derive_report
from certify.engine.judged_outcomes import GivenOutcomes, JudgedScorer, served_by
from certify.engine.plan import Job, Plan, make_plan
from certify.engine.replies import with_replies
from certify.engine.responses import recorded_responses
from certify.engine.scoring import Progress
from certify.engine.software import software
from certify.engine.time_order import with_order_notices
from certify.errors import InputError, SettingError
from certify.files import digest_bytes, digest_path, file_state, write_file
from certify.formats.base import now
from certify.formats.report import Report
from certify.formats.runs import RESPONSES
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Attachment, FileFacts, Scoring, Setup
from certify.models.language.keeping import KeptModel
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics.records import DUPLICATE, NO_UNIT, PERIOD, UNIT, UNIT_WEIGHT, WEIGHT
from certify.tables.times import read_periods

log = logging.getLogger("certify")


WriteEvidence = Callable[
    [Located, Opened, Plan, Scoring, Path, Mapping[str, Mask], Mask, Mapping[str, pa.Array]],
    Scoring,
]
Narrow = Callable[[Job, int, Mask], Job]
"""Gets a job, the seed and the rows drawn, and may leave some of the job's rows unscored."""
Search = Callable[[Located, Opened, Mask, list[Notice], Sampling], Copies]
"""Stands in for `find_copies`, where several models can share one search."""


class Attached:
    """Earlier work on the model that bears on its measurement. This base class stands for none."""

    def judged(self, scheme: ResolvedScheme) -> Mapping[str, WriteEvidence]:
        """Return the requirements whose evidence comes from people, each with its writer."""
        return {}

    def outcomes(self, located: Located, opened: Opened) -> GivenOutcomes | None:
        """Return the true outcomes that people gave for a drawn sample, if there is one."""
        return None

    def notices(self, opened: Opened, drawn: Mask) -> list[Notice]:
        """Return what the earlier work says about the rows that are drawn."""
        return []

    def describe(self, setup: Setup) -> list[Attachment]:
        """Return the report's summary of each attachment."""
        return []


@dataclass(frozen=True)
class Gathered:
    """Evidence in a folder, with all that it was made from."""

    folder: Path
    setup: Setup
    opened: Opened
    plan: Plan
    drawn: Mask

    def with_values(self, report: Report, run: Path) -> Report:
        """Return the report with the values of its worst cases and its run's counterexamples."""
        opened, plan = self.opened, self.plan
        cases = [case.row for finding in report.findings for case in finding.cases]
        changed = [item.row for finding in report.findings for item in finding.counterexamples]
        shown: dict[str, object] = {
            "values": with_replies(opened.values_of([*cases, *changed]), run, report),
            "changes": changed_values(run, report),
        }
        if cases and opened.model and opened.dataset.media:
            rows = opened.table.pick(np.array(cases), opened.dataset.needed_columns)
            explainer = plan.background.used_for_media if plan.background else None
            shown["exhibits"] = exhibits(opened.dataset, opened.model, rows, plan.seed, explainer)
        return report.model_copy(update=shown)


def measure(
    located: Located,
    scheme: ResolvedScheme,
    folder: Path,
    options: RunOptions,
    show_values: bool = False,
    attached: Attached | None = None,
) -> Report:
    """Write the evidence into `folder`, and derive the report from it."""
    with gathering(located, scheme, folder, options, attached) as gathered:
        report = derive_report(folder, gathered.setup)
        return gathered.with_values(report, folder) if show_values else report


@contextmanager
def gathering(
    located: Located,
    scheme: ResolvedScheme,
    folder: Path,
    options: RunOptions,
    attached: Attached | None = None,
    narrow: Narrow | None = None,
    search: Search = find_copies,
) -> Iterator[Gathered]:
    """Write the evidence into `folder`. The model stays loaded until the block ends."""
    started, attached = now(), attached or Attached()
    files = _further_files(located)
    with (
        located.document.locating(),
        model_scope(options.limits),
        replies_for(located.target, options) as replies,
        connected(options.scheduler) as cluster,
    ):
        opened = open_target(located, options)
        table, dataset = opened.table, opened.dataset
        device = dataset.signature and dataset.signature.device
        if options.device == "cuda" and not device:
            log.warning("This target has no torch model, so it is measured on the CPU.")
        notes = list(dataset.notes)
        sampling = _read_sampling(located, opened, scheme, options, notes)
        largest = located.target.max_weight or sampling.largest_weight
        columns = _sampling_columns(opened, sampling)
        drawn, of_drawn = np.ones(dataset.rows, dtype=bool), sampling
        if options.replays_format_1:  # Its evidence has one row of each unit.
            drawn, of_drawn = draw_units(dataset, table, options.seed), Sampling(dataset.rows)
        audits = attached.judged(scheme)
        given = attached.outcomes(located, opened)
        served = [item for item in served_by(scheme, dataset) if given and item not in audits]
        others = scheme.only(item.id for item in scheme.requirements if item.id not in served)
        plan, scoring = make_plan(others, opened.subject, drawn, options.seed, audits, of_drawn)
        copies = search(located, opened, drawn, notes, sampling)
        if WEIGHT in columns and UNIT in columns:
            columns[UNIT_WEIGHT] = pa.array(sampling.unit_weights(copies.flags[DUPLICATE]))
        notes += attached.notices(opened, drawn)
        flags = {NO_UNIT: sampling.without_unit, **copies.flags}
        jobs = (job for job in plan.jobs if job.id not in audits)
        scored = replace(
            plan, jobs=tuple(narrow(job, plan.seed, drawn) if narrow else job for job in jobs)
        )

        def score(into: Path, progress: Progress | None = None) -> dict[str, Scoring]:
            found = scoring | {
                name: write(located, opened, plan, scoring[name], into, flags, drawn, columns)
                for name, write in audits.items()
            }
            problems = collect_evidence(
                scored,
                opened.model,
                table,
                drawn,
                into,
                unmeasured=[name for name, item in found.items() if item.problem],
                flags=flags,
                columns=columns_of_jobs(scored, columns, largest),
                batch_size=options.batch_size,
                cluster=cluster,
                progress=progress,
            )
            return found | {name: Scoring(problem=text) for name, text in problems.items()}

        if dataset.task.calls_ahead:
            make_calls(replies, located.target, score, options.progress)
        scoring = score(folder, options.progress)
        scoring = with_order_notices(scoring, scored.jobs, dataset, table, folder)
        scorer = JudgedScorer(scheme.only(served), opened, sampling, flags, columns, largest)
        if given and served:
            scoring |= scorer.write(given, folder, options.batch_size)
            scoring = {item.id: scoring[item.id] for item in scheme.requirements}
        model = opened.model_facts
        digest = replies.write(folder) if has_replies(located.target) else None
        if model and model.is_endpoint and isinstance(opened.model, KeptModel):
            model = model.model_copy(update={"sha256": digest, "served": opened.model.served})
        elif model and model.is_endpoint:
            responses = recorded_responses(folder, scoring, dataset.rows)
            write_file(folder / RESPONSES, responses)
            model = model.model_copy(update={"sha256": digest_bytes(responses)})
        setup = Setup(
            assessed_at=started,
            software=software(dataset, model.kind if model else None),
            device="cuda" if device == "cuda" else "cpu",
            seed=options.seed,
            seeded=not drawn.all() or any(job.is_seeded for job in plan.jobs),
            target=located.target,
            scheme=scheme,
            model=model,
            data=opened.data_facts,
            train_data=copies.train_data,
            files=files,
            outcomes=dataset.outcomes,
            independence=copies.independence,
            max_weight=largest,
            notes=notes,
            scoring=scoring,
        )
        if given and served and located.target.label:
            setup = scorer.checked_by_labels(setup, given.seed, options.batch_size)
        setup = setup.model_copy(update={"attachments": attached.describe(setup)})
        yield Gathered(folder, setup, opened, scored, drawn)
    dataset.modality.require_unchanged()
    tables = {"data": table}
    if opened.extras.is_open("train_data"):
        tables["train_data"] = opened.extras.open("train_data", dataset)
    read = {key: item.sha256 for key, item in tables.items()}
    read |= {key: file.sha256 for key, file in files.items()}
    for key, path in located.paths.items():
        is_untouched = key in tables and tables[key].copied_state == file_state(path)
        if key in read and not is_untouched and digest_path(path) != read[key]:
            raise InputError(f"{path}: the file changed while it was being read. Assess it again.")


def _weights_matter(located: Located, opened: Opened, scheme: ResolvedScheme, name: str) -> bool:
    """They move no attack on training rows that were sampled with the same column."""
    specs = [scheme.specs[item.spec] for item in scheme.requirements]
    scores = {spec.score for spec in specs if spec.described().sampled}
    if not (scores and "train_data" in located.sources):
        return True
    from certify.scores.privacy import ATTACKS

    if scores <= ATTACKS:
        return name not in opened.extras.open("train_data", opened.dataset).columns
    return True


def _read_sampling(
    located: Located,
    opened: Opened,
    scheme: ResolvedScheme,
    options: RunOptions,
    notes: list[Notice],
) -> Sampling:
    dataset = opened.dataset
    try:
        require_weights_stated(dataset, partial(_weights_matter, located, opened, scheme))
    except SettingError as error:
        if options.waive is None:
            raise
        options.waive(error)
    sampling = Sampling.of(dataset, opened.table)
    if dataset.target.weight and sampling.weights is not None:
        notes += weightless_rows(dataset.target.weight, sampling.weights)
    return sampling


def _sampling_columns(opened: Opened, sampling: Sampling) -> dict[str, pa.Array]:
    """Return the evidence's columns that say how each row was sampled."""
    columns = {}
    if sampling.weights is not None:
        columns[WEIGHT] = pa.array(sampling.weights)
    if sampling.units is not None:
        columns[UNIT] = pa.array(sampling.units, mask=sampling.without_unit)
    if time := opened.dataset.target.time:
        columns[PERIOD] = pa.array(read_periods(opened.table, opened.dataset.columns[time]))
    return columns


def _further_files(located: Located) -> dict[str, FileFacts]:
    paths = located.paths
    return {
        key: FileFacts(name=name, sha256=digest_path(paths[key]) if key in paths else None)
        for key, name in located.target.further_files.items()
    }
