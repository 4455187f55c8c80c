"""Pick the rows of an unlabelled pool that a person should look at."""

import math
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from certify.auditor.cases import PoolSampler, StoredCases, stored_cases
from certify.auditor.learning import strategies
from certify.auditor.origins import AuditTarget, keep_origin, located_of
from certify.auditor.picking import candidates, describe, pick, require_budget
from certify.auditor.pool import Pool
from certify.auditor.saved import ONE_MODEL, picker_of, read_auditor
from certify.auditor.search import Search, checked_aim, device_for, judgements_at_start
from certify.auditor.store import write_audit
from certify.bounds.arrays import Ints
from certify.errors import InputError
from certify.files import new_folder
from certify.formats.audit import Aim, Audit, Deciding, Pick
from certify.formats.auditor import Auditor
from certify.formats.base import now
from certify.formats.generation import GENERATION
from certify.formats.tolerances import ErrorTolerance
from certify.models.devices import choose_device
from certify.models.language.keeping import KeptModel
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.notices import Notice


def open_pool(
    target: AuditTarget,
    auditor: Path | None,
    budget: int,
    options: RunOptions,
    *,
    for_draw: bool = False,
) -> tuple[Pool, Auditor | None, list[Notice]]:
    require_budget(budget)
    located = located_of(target)
    if auditor:
        located.require_files(["model"], ONE_MODEL)
    with located.document.locating():
        pool = Pool(located, options, for_draw=for_draw)
    if auditor and located.target.task == GENERATION:
        raise InputError("For replies, the target's judge gives the risks. Remove --auditor.")
    warnings = list(pool.dataset.notes)
    return pool, read_auditor(auditor, pool, warnings) if auditor else None, warnings


def new_audit(pool: Pool, picks: list[Pick], options: RunOptions, **fields: Any) -> Audit:
    pool.dataset.modality.require_unchanged()
    facts = pool.opened.model_facts
    if facts and isinstance(pool.model, KeptModel):
        facts = facts.model_copy(update={"served": pool.model.served})
    return Audit(
        id=f"audit-{secrets.token_hex(4)}",
        name=pool.dataset.target.name,
        picks=picks,
        model=facts,
        medium=pool.dataset.target.medium,
        media_columns=pool.dataset.target.media_columns,
        data=pool.opened.data_facts,
        joined=pool.joined(fields["auditor"]),
        deciding=Deciding.of(pool.dataset.target),
        task=pool.dataset.outcomes.task,
        classes=pool.classes,
        picked_at=now(),
        seed=options.seed,
        **fields,
    )


def run_audit(
    target: AuditTarget,
    out: Path,
    *,
    budget: int,
    auditor: Path | None,
    strategy: str | None,
    show_values: bool,
    options: RunOptions,
    tolerance: ErrorTolerance | None = None,
    reward: str | None = None,
    planned: int | None = None,
    policy: str | None = None,
) -> Audit:
    """Pick the likeliest errors, and write the audit's folder."""
    if isinstance(tolerance, int | float) and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance is {tolerance:g}, but must be from 0 up.")
    aim = checked_aim(Aim(), reward, planned, policy)
    if planned is not None and planned < budget:
        raise InputError(f"--planned is {planned}, but must be at least --budget.")
    with new_folder(out) as folder, model_scope(options.limits):
        pool, trained, warnings = open_pool(target, auditor, budget, options)
        if tolerance is None and trained:
            tolerance = trained.tolerance
        strategy = strategy or (trained.strategy if trained else "agent")
        if not strategies.needs_training(strategy):
            trained = None
        elif strategy != (trained.strategy if trained else "agent"):
            raise InputError(
                f"The strategy {strategy} must be trained first: certify audit train --strategy "
                f"{strategy}, then --auditor."
            )
        if trained is None and strategy not in ("agent", "random") and not pool.has_probabilities:
            raise InputError(
                f"The strategy {strategy} needs the probabilities of classes. Use --strategy agent "
                "or random."
            )
        has_network = trained and strategy in ("agent", "network")
        device = choose_device(options.device) if has_network else device_for(aim, options.device)
        # The paper's agent has no estimator to start from, and picks by its own Q.
        adaptive = strategy == "agent" and (not trained or picker_of(trained)[0].settings.estimator)
        if adaptive:
            cases = candidates(pool, trained, budget, device, options, warnings)
            search = Search.start(
                folder, cases, pool, aim, trained=bool(trained), seed=options.seed, device=device
            )
            left = judgements_at_start(aim, budget, trained=bool(trained))
            choice = search.choose(None, budget, left=left)
            numbers = choice.picks
            described = describe(pool, numbers, {}, show_values=show_values)
            described = described._replace(picks=choice.marked(described.picks))
            cases = _picks_first(cases, numbers)
        else:
            sampler = PoolSampler(pool, options.seed)
            numbers = pick(pool, trained, strategy, budget, device, options, warnings, sampler)
            described = describe(pool, numbers, {}, show_values=show_values)
            cases = stored_cases(pool, described.predicted, sampler.parts, trained)
        if keys := [key for key in ("weight", "time") if getattr(pool.dataset.target, key)]:
            warnings.append(Notice("picks-not-weighted", keys=keys))
        if len(numbers) < budget:
            warnings.append(Notice("small-pool", rows=len(numbers)))
        unlearned: dict[str, object] = {
            "picker": None,
            "screen": None,
            "embedding": {},
            "media_embedding": None,
        }
        audit = new_audit(
            pool,
            described.picks,
            options,
            strategy=strategy,
            adaptive=adaptive,
            aim=aim,
            auditor=trained and trained.model_copy(update=unlearned),
            tolerance=tolerance if pool.is_regression else None,
            device=device,
            show_values=show_values,
            warnings=list(map(str, warnings)),
        )
        write_audit(folder, audit, described, cases, keep_origin(folder, out, target))
    return audit


def _picks_first(cases: StoredCases, picks: Ints) -> StoredCases:
    order = np.append(picks, np.setdiff1d(cases.rows, picks))
    return cases.take(pd.Index(cases.rows).get_indexer(pd.Index(order)))
