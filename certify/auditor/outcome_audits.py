"""Starts a draw for true outcomes, and assesses its requirements whenever a look is complete."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from certify.auditor import store
from certify.auditor.basis import with_pool
from certify.auditor.cases import stored_cases
from certify.auditor.origins import AuditTarget, keep_origin, located_of
from certify.auditor.outcome_design import MIN_LOOK, Drawn, Known, figures_for, plan_looks
from certify.auditor.outcome_evidence import given_outcomes
from certify.auditor.outcome_standing import judgements_digest, read_standing
from certify.auditor.picking import describe, require_any
from certify.auditor.pool import UNTOLD_TASK, Pool, reopen_pool
from certify.auditor.run import new_audit, open_pool
from certify.auditor.standing import with_people
from certify.auditor.start import require_independent
from certify.dataset.binding import JudgedRows
from certify.dataset.targets import Located, Opened, locate
from certify.engine.findings import derive_report, run_notices
from certify.engine.judged_outcomes import GivenOutcomes, served_by
from certify.engine.measuring import Attached, gathering
from certify.engine.messages import without_warnings
from certify.engine.plan import Job, make_job
from certify.engine.verdicts import blocking
from certify.errors import CertifyError, DoesNotFit, InputError, SettingError
from certify.files import digest_json, new_folder, scratch_folder, write_file
from certify.formats.audit import Audit, JudgedAudit, Progress
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.generation import GENERATION
from certify.formats.outcome_draws import STANDING, DrawnOutcomes, Figure, OutcomeStanding
from certify.formats.scheme import ResolvedScheme
from certify.formats.target_settings import is_url
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics.assumptions import Assumed
from certify.version import VERSION

log = logging.getLogger("certify")


def start_outcomes(
    target: AuditTarget,
    out: Path,
    *,
    scheme: SchemeSource,
    budget: int,
    show_values: bool,
    options: RunOptions,
) -> tuple[Audit, Progress]:
    """Draw rows for all the requirements that need labels, and write the audit's folder."""
    resolved, located = load_scheme(scheme), located_of(target)
    if located.target.task == GENERATION or is_url(located.target.model):
        raise InputError(
            "For a language model or an endpoint, a draw settles one requirement. Name it with "
            "--requirement."
        )
    with new_folder(out) as folder, model_scope(options.limits):
        pool, _, warnings = open_pool(target, None, budget, options, for_draw=True)
        require_independent(pool, resolved)
        with located.document.locating():
            _require_task(pool)
            known = Known.of(pool)
            asked = dict(_figures(known, resolved, warnings))
        if not asked:
            advice = "No requirement of the scheme can be measured from true outcomes."
            reasons = [str(item) for item in warnings if item.code == "not-drawn-for"]
            raise InputError(" ".join([advice, *(reasons or ["Assess it as it is."])]))
        figures = list({item.to_json(): item for own in asked.values() for item in own}.values())
        least = max(MIN_LOOK, resolved.conditions.min_audited)
        require_any(pool, np.flatnonzero(~known.costless))
        looks = plan_looks(known.wanted(figures)[~known.costless], budget, least)
        mode = DrawnOutcomes(requirements=list(asked), figures=figures, looks=looks)
        rows, counts = Drawn.of(known, mode, options.seed).picks()
        looks = [own.model_copy(update={"picks": n}) for own, n in zip(looks, counts, strict=True)]
        if pool.unanswered:
            turns = pool.dataset.rows
            warnings.append(Notice("unanswered-in-draw", rows=pool.unanswered, turns=turns))
        described, served = (
            describe(pool, rows, None, show_values=show_values),
            resolved.only(asked),
        )
        tolerances = (item.parameters.get("tolerance") for item in served.requirements)
        audit = new_audit(
            pool,
            described.picks,
            options,
            strategy="known probabilities",
            certifying=mode.model_copy(update={"looks": looks}),
            auditor=None,
            tolerance=next(filter(None, tolerances), 0.0) if pool.is_regression else None,
            device="cpu",
            show_values=show_values,
            warnings=list(map(str, warnings)),
        )
        _assess(folder, JudgedAudit(audit=audit, judgements=[]), located, pool, served, options)
        cases = stored_cases(pool, described.predicted, [], None)
        origin = keep_origin(folder, out, target)
        progress = store.write_audit(folder, audit, described, cases, origin)
    assert progress is not None
    return audit, progress


def _require_task(pool: Pool) -> None:
    target, dataset = pool.dataset.target, pool.dataset
    is_untold = not (target.task or target.named_outcomes or pool.is_regression)
    if is_untold and target.prediction and dataset.columns[target.prediction].kind == "number":
        raise SettingError(UNTOLD_TASK, "prediction")


def _figures(
    known: Known, scheme: ResolvedScheme, warnings: list[Notice]
) -> Iterator[tuple[str, list[Figure]]]:
    """Yield what each requirement asks of the draw. One that lacks more than labels is named."""
    opened, blank = known.pool.opened, np.zeros(0)
    dataset = replace(opened.dataset, judged=JudgedRows(blank, blank > 0, blank))
    for requirement in scheme.only(served_by(scheme, dataset)).requirements:
        try:
            job: Job = make_job(scheme, requirement, replace(opened, dataset=dataset).subject)
            job.score.notes(dataset, job.parameters)
            yield requirement.id, list(figures_for(known, requirement, job, scheme.alpha))
        except DoesNotFit as problem:
            warnings.append(
                Notice("not-drawn-for", requirement=requirement.id, reason=str(problem))
            )


@dataclass(frozen=True)
class _Judged(Attached):
    audit: JudgedAudit

    def outcomes(self, located: Located, opened: Opened) -> GivenOutcomes:
        return given_outcomes(self.audit, located, opened)


def _sources(located: Located) -> str:
    return digest_json([VERSION, located.target.model_dump(mode="json")])


def _assess(
    folder: Path,
    judged: JudgedAudit,
    located: Located,
    pool: Pool,
    scheme: ResolvedScheme,
    options: RunOptions,
) -> None:
    """Store the findings that `assess --attach` would give now, by the same code."""
    options = replace(options, seed=judged.audit.seed, progress=None)
    with (
        scratch_folder() as scratch,
        without_warnings(),
        gathering(with_pool(located, pool), scheme, scratch, options, _Judged(judged)) as gathered,
    ):
        report = derive_report(scratch, with_people(gathered.setup, len(judged.judged_by_people)))
    standing = OutcomeStanding(
        scheme=scheme,
        judgements=judgements_digest(judged, scheme),
        sources=_sources(located),
        findings=[item.without_rows() for item in report.findings],
        obstacles=list(blocking(run_notices(report.setup), Assumed.of(located.target, scheme))),
        assumptions=report.assumptions,
    )
    write_file(folder / STANDING, standing.to_json(), replace=True)


def renew_standing(
    folder: Path, judged: JudgedAudit, options: RunOptions, target: Path | None = None
) -> None:
    """Assess again if a look, an outcome in it, the target or the release has changed."""
    path = target or store.find_target(folder)
    if path is None or judged.audit.for_outcomes is None:
        return
    stored = read_standing(folder)
    try:
        located, digest = locate(path), judgements_digest(judged, stored.scheme)
        if (stored.judgements, stored.sources) != (digest, _sources(located)):
            with model_scope(options.limits):
                pool = reopen_pool(path, judged.audit, options)
                _assess(folder, judged, located, pool, stored.scheme, options)
    except CertifyError as error:
        log.warning("The audit's target was not assessed again. %s", error)
