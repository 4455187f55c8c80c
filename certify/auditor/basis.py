"""Works out what an assessment would add to a drawn audit's judgements, and keeps it current."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.auditor import store
from certify.auditor.certifying import (
    has_own_score,
    known_errors,
    over_the_limit,
    scoring_of_replies,
    write_turns,
)
from certify.auditor.pool import Pool, reopen_pool
from certify.auditor.standing import with_people
from certify.bounds.arrays import Ints, Mask
from certify.dataset.independence import rows_without_unit
from certify.dataset.targets import Located, Opened, locate
from certify.engine.copies import find_copies
from certify.engine.findings import derive_finding
from certify.engine.measuring import Attached, Gathered, WriteEvidence, gathering
from certify.engine.messages import without_warnings
from certify.engine.plan import NO_ROWS, Job, Plan
from certify.errors import CertifyError
from certify.files import locked, scratch_folder, write_file
from certify.formats import catalog
from certify.formats.audit import BASIS, Audit, Basis, ByScore, Certifying
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Scoring
from certify.formats.target_settings import is_url
from certify.models.limits import model_scope
from certify.models.loading import LoadedModel
from certify.models.options import RunOptions
from certify.statistics import FindingContext
from certify.statistics import records as evidence
from certify.version import VERSION

log = logging.getLogger("certify")


@dataclass(frozen=True)
class _Unjudged(Attached):
    """A draw's replies stand in for the scoring, so that no model or judge is asked again."""

    mode: Certifying
    turns: pa.Table

    def judged(self, scheme: ResolvedScheme) -> Mapping[str, WriteEvidence]:
        def write(
            _: Located, opened: Opened, plan: Plan, own: Scoring, folder: Path, *more: object
        ) -> Scoring:
            scoring = scoring_of_replies(opened, scheme, self.mode)
            write_turns(self.turns, opened.dataset.rows, {}, self.mode.requirement.id, folder)
            return scoring

        return {self.mode.requirement.id: write} if self.mode.replies else {}


def make_basis(
    located: Located,
    pool: Pool,
    scheme: ResolvedScheme,
    audit: Audit,
    turns: pa.Table,
    options: RunOptions,
) -> Basis:
    """Assess the requirement as if nobody judged. Only here are the labels read, after the draw."""
    mode = audit.for_one_limit
    assert mode is not None
    name, own = mode.requirement.id, with_pool(located, pool)
    scheme = scheme.model_copy(
        update={"requirements": [item for item in scheme.requirements if item.id == name]}
    )

    def every_row(job: Job, seed: int, drawn: Mask) -> Job:
        # An endpoint's audit cannot be attached, so its calls would be spent for nothing.
        return replace(job, sampled=1.0, spot=NO_ROWS if is_url(own.target.model) else None)

    options, attached = replace(options, seed=audit.seed), _Unjudged(mode, turns)
    with (
        scratch_folder() as folder,
        without_warnings(),
        gathering(own, scheme, folder, options, attached, every_row) as gathered,
    ):
        opened, setup = gathered.opened, gathered.setup
        scoring, wrong, by_score = setup.scoring[name], np.zeros(0, dtype=np.int64), None
        if not (scoring.problem or mode.replies):
            wrong, by_score = _by_score(gathered, mode)
        elif not (mode.replies or has_own_score(opened.dataset, mode)):
            scoring = Scoring()
        flags = find_copies(own, opened, gathered.drawn, []).flags
        no_unit = rows_without_unit(opened.dataset, opened.table)
    drawn = np.sort(turns["row"].to_numpy())
    flagged = {flag: drawn[rows[drawn]] for flag, rows in flags.items()}
    flagged[evidence.NO_UNIT] = np.flatnonzero(no_unit)
    scoring = (
        scoring
        if scoring.problem
        else Scoring(notes=scoring.notes, judged_at_rate=mode.rate, judged_looks=mode.looks)
    )
    return Basis(
        target=located.target,
        setup=setup.model_copy(update={"scoring": {name: scoring}}),
        wrong=np.intersect1d(wrong, [pick.row for pick in audit.picks]).tolist(),
        flagged={flag: rows.tolist() for flag, rows in flagged.items() if len(rows)},
        by_score=by_score,
    )


def with_pool(located: Located, pool: Pool) -> Located:
    """Return the target on the pool's open model and table, which may lack the labels."""
    target, sources = located.target, {**located.sources, "data": pool.labelled_table}
    if pool.model and pool.opened.model_facts:
        sources["model"] = LoadedModel(pool.model, pool.opened.model_facts)
    if target.label and not pool.labelled_table.has(target.label):
        target = target.model_copy(update={"label": None})
    return replace(located, target=target, sources=sources)


def _by_score(gathered: Gathered, mode: Certifying) -> tuple[Ints, ByScore | None]:
    """Return the rows that labels or rule call wrong, and their finding if they are too many."""
    setup, name = gathered.setup, mode.requirement.id
    errors = known_errors(gathered.folder, name, gathered.opened, mode)
    (requirement,) = setup.scheme.requirements
    note = over_the_limit(mode, errors, requirement.at_most)
    if note is None:
        return errors.rows, None
    scoring = {name: Scoring(notes=[*setup.scoring[name].notes, note])}
    findings = []
    for judged in (0, setup.scheme.conditions.min_audited):
        own = with_people(setup.model_copy(update={"scoring": scoring}), judged)
        findings.append(
            derive_finding(gathered.folder, FindingContext(requirement, own)).without_rows()
        )
    return errors.rows, ByScore(unaudited=findings[0], audited=findings[1])


def renew_basis(
    folder: Path, audit: Audit, options: RunOptions, target: Path | None = None
) -> None:
    """Compute the basis again if there is none, or if the target or the release has changed."""
    if audit.for_one_limit is None:
        return
    stored = store.read_basis(folder)
    path = target or store.find_target(folder)
    if path is None:
        return
    try:
        located = locate(path)
        is_ours = stored and stored.setup.software.get("certify") == VERSION
        if stored and is_ours and stored.target == located.target:
            return
        with model_scope(options.limits):
            pool = reopen_pool(path, audit, options)
            scheme = _todays(stored.setup.scheme if stored else None, audit.for_one_limit)
            basis = make_basis(located, pool, scheme, audit, store.read_turns(folder), options)
    except CertifyError as error:
        log.warning("The audit's target was not checked again. %s", error)
        return
    with locked(folder):
        write_file(folder / BASIS, basis.to_json(), replace=True)


def _todays(scheme: ResolvedScheme | None, mode: Certifying) -> ResolvedScheme:
    """Return the scheme with today's spec. Without one, build it from the draw's requirement."""
    spec = catalog.specs()[mode.requirement.spec]
    parts = {"requirements": [mode.requirement.resolved(spec)], "specs": {spec.id: spec}}
    if scheme:
        return scheme.model_copy(update=parts)
    names = {"id": "audit", "version": 1, "title": "The audit's requirement"}
    return ResolvedScheme.model_validate({**names, "confidence": mode.confidence, **parts})
