"""Pick the rows of an unlabelled pool that a person should look at."""

import math
import secrets
from pathlib import Path
from typing import Any

from certify.auditor.basis import make_basis
from certify.auditor.cases import PoolSampler, stored_cases
from certify.auditor.draws import draw_turns, require_judgeable, sufficient_rate
from certify.auditor.learning import strategies
from certify.auditor.picking import describe, pick
from certify.auditor.pool import Pool
from certify.auditor.saved import read_auditor
from certify.auditor.standing import Draw
from certify.auditor.store import write_audit
from certify.dataset.targets import locate
from certify.dataset.weights import require_weights_stated
from certify.errors import InputError
from certify.files import new_folder, path_from
from certify.formats.audit import (
    LEVELS,
    Audit,
    Auditor,
    Certifying,
    Deciding,
    Origin,
    Pick,
    Progress,
)
from certify.formats.base import now
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.scheme import ResolvedScheme
from certify.formats.tolerances import ErrorTolerance
from certify.models.devices import choose_device
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.text import listed, quoted

MAX_PICKS = 20_000


def _open(
    target: Path, auditor: Path | None, budget: int, options: RunOptions
) -> tuple[Pool, Auditor | None, list[Notice]]:
    if not 1 <= budget <= MAX_PICKS:
        raise InputError(f"--budget is {budget}, but must be from 1 to {MAX_PICKS:,}.")
    located = locate(target)
    with located.document.locating():
        pool = Pool(located, options)
    warnings = list(pool.dataset.notes)
    return pool, read_auditor(auditor, pool, warnings) if auditor else None, warnings


def _audit(pool: Pool, picks: list[Pick], options: RunOptions, **fields: Any) -> Audit:
    pool.dataset.modality.require_unchanged()
    return Audit(
        id=f"audit-{secrets.token_hex(4)}",
        name=pool.dataset.target.name,
        picks=picks,
        model=pool.opened.model_facts,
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


def _origin(out: Path, target: Path) -> Origin:
    return Origin(target=[path_from(out, target), str(target.absolute())])


def run_audit(
    target: Path,
    out: Path,
    *,
    budget: int,
    auditor: Path | None,
    strategy: str | None,
    show_values: bool,
    options: RunOptions,
    tolerance: ErrorTolerance | None = None,
) -> Audit:
    """Pick the likeliest errors, and write the audit's folder."""
    if isinstance(tolerance, int | float) and not 0 <= tolerance < math.inf:
        raise InputError(f"--tolerance is {tolerance:g}, but must be from 0 up.")
    with new_folder(out) as folder, model_scope(options.limits):
        pool, trained, warnings = _open(target, auditor, budget, options)
        if tolerance is None and trained:
            tolerance = trained.tolerance
        strategy = strategy or (trained.strategy if trained else "least-confidence")
        if not strategies.needs_training(strategy):
            trained = None
        elif trained is None or trained.strategy != strategy:
            raise InputError(
                f"The strategy {strategy} must be trained first: certify audit train --strategy "
                f"{strategy}, then --auditor."
            )
        if trained is None and strategy != "random" and not pool.has_probabilities:
            raise InputError(
                f"The strategy {strategy} needs the probabilities of classes. Use --auditor, or "
                "--strategy random."
            )
        device = choose_device(options.device) if strategy in ("agent", "network") else "cpu"
        sampler = PoolSampler(pool, options.seed)
        numbers = pick(pool, trained, strategy, budget, device, options, warnings, sampler)
        described = describe(pool, numbers, {}, show_values=show_values)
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
        audit = _audit(
            pool,
            described.picks,
            options,
            strategy=strategy,
            auditor=trained and trained.model_copy(update=unlearned),
            tolerance=tolerance if pool.is_regression else None,
            device=device,
            show_values=show_values,
            warnings=list(map(str, warnings)),
        )
        cases = stored_cases(pool, described.predicted, sampler.parts, trained)
        write_audit(folder, audit, described, cases, _origin(out, target))
    return audit


def _require_drawable(pool: Pool, scheme: ResolvedScheme) -> None:
    """Stop before anyone judges rows that could not give a pass."""
    target = pool.dataset.target
    require_weights_stated(pool.dataset)
    if target.time and "independent-rows" not in Assumed.of(target, scheme):
        raise InputError(
            "The bounds of a drawn audit take its rows as independent, so it cannot honor the "
            "target's time. Have the outcomes of whole periods recorded, and assess those. Or "
            "replace time with unit, and name a column of periods that are long enough to be "
            "independent, such as weeks."
        )


def start_certifying(
    target: Path,
    out: Path,
    *,
    scheme: SchemeSource,
    requirement: str,
    rate: float,
    budget: int,
    auditor: Path | None,
    show_values: bool,
    options: RunOptions,
) -> tuple[Audit, Progress]:
    """Draw the rows of a certifying audit and write its folder. Return it and its progress."""
    resolved = load_scheme(scheme)
    eligible = {
        item.id: item for item in resolved.requirements if item.spec in LEVELS and item.limit
    }
    if requirement not in eligible:
        choice = f"Use {listed(eligible, word='or')}." if eligible else "The scheme has none."
        raise InputError(
            f"{quoted(requirement)} is no limit on {listed(LEVELS, word='or')}. {choice}"
        )
    if not 0.01 <= rate <= 1:
        raise InputError(f"--rate is {rate:g}, but must be from 0.01 to 1.")
    with new_folder(out) as folder, model_scope(options.limits):
        pool, trained, warnings = _open(target, auditor, budget, options)
        _require_drawable(pool, resolved)
        if (needed := sufficient_rate(rate, budget, pool)) > rate:
            warnings.append(Notice("rate-raised", rate=needed))
            rate = needed
        mode = Certifying(
            requirement=eligible[requirement],
            confidence=resolved.confidence,
            rate=rate,
            rows=math.ceil(budget / rate),
        )
        rule: dict[str, Any] = dict(mode.requirement.parameters)
        require_judgeable(pool, mode)
        trained = trained and trained.model_copy(update={"picker": None, "media_embedding": None})
        turns = draw_turns(pool, mode, trained, options.seed)
        if weight := pool.dataset.target.weight:
            warnings.append(Notice("drawn-by-weight", column=weight, rows=len(turns)))
        if pool.unanswered:
            warnings.append(Notice("unanswered-in-draw", rows=pool.unanswered, turns=len(turns)))
        wanted = turns["row"].to_numpy()[
            turns["asked"].to_numpy() & ~evidence.has_status(turns, evidence.FAILED)
        ]
        described = describe(
            pool, wanted, rule if mode.level == 2 else None, show_values=show_values
        )
        audit = _audit(
            pool,
            described.picks,
            options,
            strategy="known probabilities",
            certifying=mode,
            auditor=trained,
            tolerance=rule.get("tolerance"),
            device="cpu",
            show_values=show_values,
            warnings=list(map(str, warnings)),
        )
        cases = stored_cases(pool, described.predicted, [], None)
        draw = Draw(turns, make_basis(locate(target), pool, resolved, audit, turns, options))
        progress = write_audit(folder, audit, described, cases, _origin(out, target), draw)
    assert progress is not None
    return audit, progress
