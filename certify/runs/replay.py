"""Computes a stored run again from the model and the data, and compares it row by row."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from certify.auditor.certifying import AuditDiffers
from certify.bounds.arrays import Ints, Mask
from certify.dataset.targets import Located, Opened
from certify.engine.findings import derive_finding
from certify.engine.measuring import Gathered, Narrow, WriteEvidence, gathering, measure
from certify.engine.plan import NO_ROWS, Job
from certify.engine.scoring import Progress
from certify.errors import InputError
from certify.files import StrPath, lists_git, read_bytes, scratch_folder, write_file
from certify.formats.report import Finding, Report
from certify.formats.runs import Dependence, Sample, Tolerance, tolerance_for
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Attachment, ModelFacts, Scoring, Setup
from certify.models.language.keeping import keeping_replies
from certify.models.limits import TIMEOUT, ModelLost
from certify.models.options import RunOptions, require_seed
from certify.models.stored import NeedsTrust
from certify.runs.attachments import Attachments, attached_audits
from certify.runs.differences import (
    Rounding,
    RowDifference,
    as_it_is,
    differing_rows,
    in_format_1,
    max_on_threshold,
    moved_figures,
    on_threshold,
    rounding_of,
)
from certify.runs.earlier_reports import changed_specs, changed_verdict, widened_digest
from certify.runs.earlier_tables import as_first_read
from certify.runs.replayed_notes import other_notes
from certify.runs.replies import asking_again, recorded_replies, serves_another_now, without_model
from certify.runs.rewording import reworded
from certify.runs.sources import find_sources, other_sources
from certify.runs.spot_check import SpotCheck
from certify.runs.stored import MAX_NAMED, Altered, StoredRun, foreign_pages, open_run
from certify.statistics import FindingContext
from certify.statistics.records import evidence_name
from certify.text import visible

log = logging.getLogger("certify")


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    """What the caller asks of a replay. With nothing set, every row is replayed as it was run."""

    model: StrPath | None = None
    data: StrPath | None = None
    train_data: StrPath | None = None
    sample: int | None = None
    """How many random rows of each requirement to compute again."""
    seed: int | None = None
    """A second seed, for which the run's verdicts must hold too."""
    ask_again: bool = False
    """Whether a language model is asked again, so that the verdicts must hold on fresh replies."""

    def __post_init__(self) -> None:
        require_seed(self.seed or 0)

    @property
    def paths(self) -> dict[str, StrPath | None]:
        """Where the files are now, with None for each that has not moved."""
        return {"model": self.model, "data": self.data, "train_data": self.train_data}


@dataclass(frozen=True)
class Replay:
    """The result of a replay. It is true if the run was reproduced."""

    differences: list[str]
    """Everything that differs, in words."""
    rows: dict[str, list[int]] = field(default_factory=dict)
    """For each requirement whose evidence differs, the first such rows."""
    compared: int = 0
    """The rows of the data that were compared, or from which the sample was drawn."""
    skipped: dict[str, Dependence] = field(default_factory=dict)
    """The requirements that it cannot confirm, since they depend on the machine or a person."""
    tolerance: Tolerance | None = None
    """How far floats could differ."""
    on_threshold: int = 0
    """The rows that came out otherwise, but only because rounding decides them."""
    sample: Sample | None = None
    """If only some rows were computed again, how many, and what that could have found."""
    outdated: dict[str, str] = field(default_factory=dict)
    """Those differences that come from a changed spec or rule, by requirement.

    One that concerns the whole run is under `(target)` or `(model)`.
    """
    replies: Literal["recorded", "fresh"] | None = None
    """For a language model: whether only its recorded replies were scored, or fresh ones too."""

    @property
    def is_only_outdated(self) -> bool:
        """Whether the run needs a new assessment, although nothing shows that it was altered."""
        return bool(self.outdated) and len(self.differences) == len(self.outdated)

    @property
    def reproduced(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.reproduced


def replay(
    run: StrPath,
    *,
    model: StrPath | None = None,
    data: StrPath | None = None,
    train_data: StrPath | None = None,
    sample: int | None = None,
    seed: int | None = None,
    ask_again: bool = False,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    batch_size: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Rerun a run. The model and the data are looked for where they were, unless they are given.

    With `sample`, only so many fresh random rows of each requirement are computed again. The run's
    own seed is always used. With another `seed`, its verdicts must hold for that too. An endpoint
    is asked again, which needs `allow_host`.

    Of a language model, the recorded replies are scored again, and no call is made. With
    `ask_again`, the verdicts must also hold on fresh replies.
    """
    options = RunOptions(
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        batch_size=batch_size,
        scheduler=scheduler,
        progress=progress,
    )
    request = ReplayRequest(
        model=model, data=data, train_data=train_data, sample=sample, seed=seed, ask_again=ask_again
    )
    return replay_folder(Path(run), request, options)


def replay_folder(run: Path, request: ReplayRequest, options: RunOptions) -> Replay:
    """Open a stored run, replay it, and check its pages too."""
    try:
        stored = open_run(run)
    except Altered as error:
        return Replay([str(error)])
    result = replay_run(stored, request, options)
    if doubt := foreign_pages(stored):
        return replace(result, differences=[*result.differences, doubt])
    for old, new in reworded(stored.written, stored.report)[:MAX_NAMED]:
        log.warning('Where the run says "%s", read "%s"', visible(old), visible(new))
    if stored.report.format == 1:
        log.warning("The run has format 1, which lists none of the assumptions that it rests on.")
    return result


def replay_run(stored: StoredRun, request: ReplayRequest, options: RunOptions) -> Replay:
    """Compute an opened run again and compare it. The run's seed replaces that of `options`."""
    setup, recorded = stored.report.setup, recorded_replies(stored)
    if recorded is None:
        return _replay_rows(stored, request, options, *find_sources(stored, request.paths))
    if setup.seeded and request.seed not in (None, setup.seed) and not request.ask_again:
        raise InputError("Another --seed needs other replies than the run's. Add --ask-again.")
    located, swapped = find_sources(stored, request.paths, needs_model=request.ask_again)
    with keeping_replies(given=recorded, asks=False):
        whole = replace(request, sample=None, seed=None)
        result = _replay_rows(stored, whole, options, without_model(located, setup), swapped)
    if result and request.ask_again:
        result = replace(result, differences=serves_another_now(stored, located, options))
    are_judged = all(item.judged_at_rate for item in setup.scoring.values())
    if are_judged or not (result and request.ask_again):
        return replace(result, replies="recorded", tolerance=None)
    seed = secrets.randbelow(2**32) if request.seed is None else request.seed
    with scratch_folder() as folder, asking_again(stored, "replay"):
        _, others = measure_again(stored, located, replace(options, seed=seed), folder, timed=False)
    return replace(result, differences=others, replies="fresh", tolerance=None)


def _replay_rows(
    stored: StoredRun,
    request: ReplayRequest,
    options: RunOptions,
    located: Located,
    swapped: list[str],
) -> Replay:
    setup, second_seed = stored.report.setup, request.seed
    spot_check = None if request.sample is None else SpotCheck(request.sample)
    if len(changed_specs(stored.report)) == len(setup.scheme.requirements):
        return _with_outdated(Replay([*swapped, *stored.alterations]), stored.outdated)

    def narrow(job: Job, seed: int, drawn: Mask) -> Job:
        if job.spec.basis == "machine":
            return replace(job, spot=NO_ROWS)
        return spot_check.narrow(job, seed, drawn) if spot_check else job

    stops: list[InputError] = []
    if stored.report.format == 1 and not swapped:
        located, stops = as_first_read(setup, located)
    options = replace(options, waive=stops.append if stored.report.format == 1 else None)
    try:
        with _gather_again(stored, located, replace(options, seed=setup.seed), narrow) as fresh:
            sample = spot_check.sample if spot_check else None
            result = _compare(stored, located, fresh, swapped, sample, stops)
    except InputError as error:
        if isinstance(error, ModelLost) or not (swapped or isinstance(error, AuditDiffers)):
            raise
        cause = [] if isinstance(error, NeedsTrust) else [str(error)]
        return _with_outdated(Replay([*swapped, *cause, *stored.alterations]), stored.outdated)
    if result and result.sample and result.on_threshold:
        log.warning(
            "Some rows lie on a threshold. Only a replay of every row can show that no verdict "
            "depends on them, so that is done now."
        )
        return replay_run(stored, replace(request, sample=None), options)
    options = replace(options, waive=None)
    if result and not result.sample and setup.independence.drawn < setup.data.rows:
        result = _with_outdated(result, _on_every_row(stored, located, options))
    if result and setup.seeded and second_seed is not None and second_seed != setup.seed:
        others = _under_another_seed(stored, located, replace(options, seed=second_seed))
        return replace(result, differences=others)
    return result


def measure_again(
    stored: StoredRun, located: Located, options: RunOptions, folder: Path, *, timed: bool = True
) -> tuple[Report, list[str]]:
    """Measure every requirement into `folder`. Return the report, and how the run's differs.

    Without `timed`, a timing's verdict may differ.
    """
    was, attached = stored.report, _copy_attachments(stored, folder)
    if attached.names and was.setup.model and lists_git(was.setup.model.files):
        raise InputError(
            f"{stored.path}: its attachments know the model by a digest that covers git's files, "
            "and a new certificate's does not. Compare or audit the model with this release, and "
            "assess it again."
        )
    options = replace(options, is_replay=True)
    report = measure(located, was.setup.scheme, folder, options, was.values is not None, attached)
    differences = list(other_sources(was.setup, report.setup, located))
    for old, new in zip(was.findings, report.findings, strict=True):
        is_timing = was.setup.scheme.specs[old.spec].basis == "machine"
        if old.verdict == new.verdict or (is_timing and not timed):
            continue
        if is_timing:
            differences.append(
                f"{old.requirement}: the run says {old.verdict}, but measured on this machine it "
                f"is {new.verdict}."
            )
        elif was.setup.model and was.setup.outcomes.are_replies:
            seed = f" (seed {options.seed})" if report.setup.seeded else ""
            differences.append(
                f"{old.requirement}: the run says {old.verdict}, but on fresh replies{seed} it is "
                f"{new.verdict}."
            )
        elif report.setup.seeded and options.seed != was.setup.seed:
            differences.append(_depends_on_seed(old, new, was.setup.seed, options.seed))
        else:
            differences += changed_verdict(old, new).values()
    setup = report.setup.model_copy(update={"assessed_at": was.setup.assessed_at})
    return report.model_copy(update={"setup": setup}), differences


def _with_outdated(result: Replay, outdated: dict[str, str]) -> Replay:
    return replace(result, differences=[*outdated.values(), *result.differences], outdated=outdated)


@contextmanager
def _gather_again(
    stored: StoredRun, located: Located, options: RunOptions, narrow: Narrow
) -> Iterator[Gathered]:
    with scratch_folder() as folder:
        attached, scheme = _copy_attachments(stored, folder), _replayable(stored.report)
        model = stored.report.setup.model
        if model and (stored.report.format == 1 or lists_git(model.files)):
            attached = _AttachedEarlier(folder, attached.names, model)
        attached = replace(attached, unsure_fails=stored.report.format == 1)
        options = replace(options, is_replay=True)
        with gathering(located, scheme, folder, options, attached, narrow) as fresh:
            yield fresh


@dataclass(frozen=True)
class _AttachedEarlier(Attachments):
    """Attachments that know the model by its digest of release 0.1.0, which may differ today."""

    model: ModelFacts

    def judged(self, scheme: ResolvedScheme) -> Mapping[str, WriteEvidence]:
        """The rows that an audit draws depend on that digest."""

        def write(own: WriteEvidence, located: Located, opened: Opened, *more: Any) -> Scoring:
            assert opened.model_facts is not None
            facts = opened.model_facts.model_copy(update={"sha256": self.model.sha256})
            return own(located, replace(opened, model_facts=facts), *more)

        return {name: partial(write, own) for name, own in super().judged(scheme).items()}

    def describe(self, setup: Setup) -> list[Attachment]:
        return super().describe(setup.model_copy(update={"model": self.model}))


def _replayable(report: Report) -> ResolvedScheme:
    """Return the scheme without the requirements that this release would measure otherwise."""
    scheme, changed = report.setup.scheme, changed_specs(report)
    kept = [item for item in scheme.requirements if item.id not in changed]
    return scheme.model_copy(update={"requirements": kept})


def _copy_attachments(stored: StoredRun, folder: Path) -> Attachments:
    """Copy the attachments, except audits of a requirement that cannot be replayed."""
    names, changed = [], changed_specs(stored.report)
    for name in (item.file for item in stored.report.setup.attachments):
        modes = [item.audit.for_one_limit for item in attached_audits(stored.path, [name])]
        if not any(mode and mode.requirement.id in changed for mode in modes):
            write_file(folder / name, read_bytes(stored.path / name))
            names.append(name)
    return Attachments(folder, names)


def unconfirmed(setup: Setup) -> dict[str, Dependence]:
    """Return the requirements that a replay cannot confirm, with what each depends on."""
    found: dict[str, Dependence] = {}
    for item in setup.scheme.requirements:
        if setup.scheme.specs[item.spec].basis == "machine":
            found[item.id] = "machine"
        elif setup.scoring[item.id].is_judged or setup.scoring[item.id].answer:
            found[item.id] = "person"
    return found


def _compare(
    stored: StoredRun,
    located: Located,
    fresh: Gathered,
    swapped: list[str],
    sample: Sample | None,
    stops: list[InputError],
) -> Replay:
    setup, tolerance = stored.report.setup, tolerance_for(fresh.setup)
    skipped = unconfirmed(setup)
    found, rounded = [], set[int]()
    for name, scoring in fresh.setup.scoring.items():
        problem = scoring.problem or setup.scoring[name].problem
        if not problem and skipped.get(name) != "machine":
            may_excuse = not (swapped or fresh.setup.outcomes.are_replies)
            difference, excused = _compare_rows(stored, fresh, name, tolerance, may_excuse)
            found += [difference] if difference else []
            rounded.update(excused.tolist())
    differences = [*swapped, *map(str, found), *stored.alterations]
    outdated = dict(stored.outdated)
    if stops:
        outdated["(target)"] = " ".join(
            dict.fromkeys(["Today's rules object to this target.", *map(str, stops)])
        )
    if change := widened_digest(stored.report, fresh.setup):
        outdated["(model)"] = change
        setup = setup.model_copy(update={"model": fresh.setup.model})
    others = [] if swapped else list(other_sources(setup, fresh.setup, located))
    if stored.report.format == 1 and not differences:
        for was, now in () if stops else _findings(stored.report, fresh):
            outdated |= changed_verdict(was, now)
    else:
        others += _other_findings(stored.report, fresh, None if differences else tolerance)
    others += islice(other_notes(stored.path, stored.report, fresh, not differences), MAX_NAMED)
    result = Replay(
        differences + others[:MAX_NAMED],
        {difference.requirement: difference.rows for difference in found},
        min(setup.data.rows, fresh.setup.data.rows),
        skipped,
        tolerance,
        len(rounded),
        sample,
    )
    return _with_outdated(result, outdated)


def _compare_rows(
    stored: StoredRun, fresh: Gathered, name: str, tolerance: Tolerance, may_excuse: bool
) -> tuple[RowDifference | None, Ints]:
    """Return how one requirement's evidence differs, and separately its rows on a threshold."""
    plan, model = fresh.plan, fresh.opened.model
    job = next((item for item in plan.jobs if item.id == name), None)

    def unchecked(rows: Ints) -> Mask:
        if job is None:
            return np.zeros(len(rows), dtype=bool)
        whole = replace(job, spot=None).is_scored(plan.seed, rows) & fresh.drawn[rows]
        return whole & ~job.is_scored(plan.seed, rows)

    scoring = fresh.setup.scoring[name]
    form = in_format_1 if stored.report.format == 1 else as_it_is
    allowed = max_on_threshold(scoring.sample or fresh.setup.independence.drawn - scoring.held_out)
    evidence = (fresh.folder / evidence_name(name), fresh.setup.data.rows)
    has_amounts = model is not None and plan.dataset.task.is_numeric
    difference = differing_rows(
        name,
        (stored.path / evidence_name(name), stored.report.setup.data.rows),
        evidence,
        rounding_of(job, evidence, tolerance) if job and has_amounts else Rounding(tolerance),
        unchecked,
        allowed,
        form,
    )
    if not (difference and difference.count <= allowed and job and model and may_excuse):
        return difference, np.zeros(0, dtype=np.int64)
    excused = on_threshold(difference, plan, job, model, fresh.opened.table, form)
    return difference.without(excused), difference.stored["row"].to_numpy()[excused]


def _findings(stored: Report, fresh: Gathered) -> Iterator[tuple[Finding, Finding]]:
    """Yield the run's and the replay's finding, wherever every row was computed again."""
    partly = [job.id for job in fresh.plan.jobs if job.spot]
    for requirement, was in zip(stored.setup.scheme.requirements, stored.findings, strict=True):
        is_timing = stored.setup.scheme.specs[requirement.spec].basis == "machine"
        if requirement.id in fresh.setup.scoring and requirement.id not in partly and not is_timing:
            yield was, derive_finding(fresh.folder, FindingContext(requirement, fresh.setup))


def _other_findings(stored: Report, fresh: Gathered, tolerance: Tolerance | None) -> Iterator[str]:
    """Yield how the findings differ. Without a tolerance, only the verdicts are compared."""
    for was, now in _findings(stored, fresh):
        name = was.requirement
        if was.verdict != now.verdict:
            yield f"{name}: the run says {was.verdict}, but the replay says {now.verdict}."
        elif tolerance and (moved := next(moved_figures(was, now, tolerance), None)):
            yield f"{name}: rounding moves a figure too far: {moved}. Assess on this machine."


def _on_every_row(stored: StoredRun, located: Located, options: RunOptions) -> dict[str, str]:
    """Return the verdicts that change once all rows count, and not one that was drawn per unit."""
    options, found = replace(options, seed=stored.report.setup.seed), dict[str, str]()
    with _gather_again(stored, located, options, _untimed) as fresh:
        for was, now in _findings(stored.report, fresh):
            found |= changed_verdict(was, now)
    return {name: f"{text} Every row of a unit counts now." for name, text in found.items()}


def _untimed(job: Job, seed: int, drawn: Mask) -> Job:
    return replace(job, spot=NO_ROWS) if job.spec.basis == "machine" else job


def _under_another_seed(stored: StoredRun, located: Located, options: RunOptions) -> list[str]:
    def seeded_only(job: Job, seed: int, drawn: Mask) -> Job:
        return _untimed(job, seed, drawn) if job.is_seeded else replace(job, spot=NO_ROWS)

    with _gather_again(stored, located, options, seeded_only) as fresh:
        return list(other_sources(stored.report.setup, fresh.setup, located)) or [
            _depends_on_seed(was, now, stored.report.setup.seed, options.seed)
            for was, now in _findings(stored.report, fresh)
            if was.verdict != now.verdict
        ]


def _depends_on_seed(was: Finding, now: Finding, first: int, second: int) -> str:
    return (
        f"{was.requirement}: the verdict depends on the seed. It is {was.verdict} with seed "
        f"{first}, and {now.verdict} with seed {second}."
    )
