"""The auditor's public Python functions, one for each `audit` command."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from certify.auditor import printouts, store
from certify.auditor.drawing import start_draw
from certify.auditor.judge import judge
from certify.auditor.origins import AuditTarget
from certify.auditor.results import ShownAudit, ShownAuditor, shown
from certify.auditor.rounds import add_round
from certify.auditor.run import run_audit
from certify.auditor.train import choose_settings, train_auditor
from certify.dataset.targets import TargetSource, locate
from certify.engine.scoring import Progress
from certify.errors import InputError
from certify.files import StrPath
from certify.formats.audit import JudgedAudit
from certify.formats.auditor import Auditor
from certify.formats.catalog import SchemeSource
from certify.formats.tolerances import given_tolerance
from certify.models.limits import TIMEOUT
from certify.models.options import RunOptions

log = logging.getLogger("certify")


def audit(
    target: TargetSource = None,
    *,
    budget: int,
    out: StrPath,
    auditor: StrPath | None = None,
    strategy: str | None = None,
    reward: str | None = None,
    planned: int | None = None,
    policy: str | None = None,
    tolerance: float | str | None = None,
    show_values: bool = False,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> ShownAudit:
    """Pick the `budget` rows that are likeliest to be errors, and store the audit in `out`.

    The target is given as for `assess`. No label is read. Fill in the result's `sheet`, and hand it
    to `audit_judge`. `auditor` is the file that `audit_train` wrote.
    """
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        progress=progress,
    )
    picked = run_audit(
        _target(target, settings),
        Path(out),
        budget=budget,
        auditor=_optional(auditor, "auditor"),
        strategy=strategy,
        show_values=show_values,
        options=options,
        tolerance=given_tolerance(tolerance),
        reward=reward,
        planned=planned,
        policy=policy,
    )
    judged = JudgedAudit(audit=picked, judgements=[])
    return shown(Path(out), judged, printouts.picked_lines(picked))


def audit_draw(
    target: TargetSource = None,
    scheme: SchemeSource = "general",
    *,
    out: StrPath,
    requirement: str | None = None,
    auditor: StrPath | None = None,
    design: str | None = None,
    rate: float | None = None,
    budget: int = 5000,
    show_values: bool = False,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    **settings: Any,
) -> ShownAudit:
    """Draw rows with known probabilities, to certify a model without labels.

    With `requirement`, the draw is for that one limit. Without it, it is for true outcomes, which
    serve every requirement that needs labels. The target's model and tables must be files.
    """
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
    )
    drawn, _ = start_draw(
        _target(target, settings),
        Path(out),
        scheme=scheme,
        requirement=requirement,
        auditor=_optional(auditor, "auditor"),
        design=design,
        rate=rate,
        budget=budget,
        show_values=show_values,
        options=options,
    )
    judged = JudgedAudit(audit=drawn, judgements=[])
    return shown(Path(out), judged, printouts.picked_lines(drawn))


def audit_judge(
    folder: StrPath,
    sheet: StrPath | pd.DataFrame | None = None,
    *,
    reviewer: str | None = None,
    labels: StrPath | None = None,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
) -> ShownAudit:
    """Store the judgements in a `reviewer`'s sheet, and return the audit as it then stands.

    The sheet is a file or a DataFrame, with the column `row`, and `judgement` or `true outcome`.
    In place of a sheet, `labels` names a target file whose label column gives the judgements.
    """
    options = RunOptions(
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
    )
    place = _path(folder, "folder")
    rows = sheet if isinstance(sheet, pd.DataFrame) else _optional(sheet, "sheet")
    outcome = judge(place, rows, reviewer, _optional(labels, "labels"), options)
    _warn(outcome.warnings)
    return shown(place, outcome.judged, [printouts.stored_line(outcome.new)], outcome.faults)


def audit_next(
    folder: StrPath,
    *,
    budget: int,
    reward: str | None = None,
    planned: int | None = None,
    target: StrPath | None = None,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
) -> ShownAudit:
    """Add `budget` picks to an audit, knowing its judgements so far.

    `target` names the audit's target file if that has moved.
    """
    options = RunOptions(
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
    )
    place, moved = _path(folder, "folder"), _optional(target, "target")
    added = add_round(place, budget, options, reward=reward, planned=planned, target=moved)
    _warn(added.warnings)
    return shown(place, added.judged, printouts.round_lines(added))


def audit_train(
    target: TargetSource = None,
    *,
    out: StrPath,
    strategy: str = "agent",
    judgements: Sequence[StrPath] | StrPath = (),
    tolerance: float | str | None = None,
    budget: int = 50,
    preset: str = "default",
    state_design: str | None = None,
    explanations: bool = True,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    **settings: Any,
) -> Auditor:
    """Learn from judged rows where the model errs, and write the auditor to the file `out`.

    The target is given as for `assess`, but its model must be a file. `judgements` names the
    folders of earlier audits of the same table.
    """
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
    )
    folders = judgements if isinstance(judgements, list | tuple) else [judgements]
    auditor = train_auditor(
        _target(target, settings),
        Path(out),
        strategy=strategy,
        settings=choose_settings(preset, state_design, budget, explanations),
        tolerance=given_tolerance(tolerance),
        audits=[_path(folder, "judgements") for folder in folders],
        options=options,
    )
    return ShownAuditor(**dict(auditor))


def load_audit(folder: StrPath) -> ShownAudit:
    """Return an audit with the judgements that its folder holds, from sheets and the screen."""
    place = _path(folder, "folder")
    return shown(place, store.read_audit(place))


def _target(target: TargetSource, settings: Mapping[str, Any]) -> AuditTarget:
    is_file = isinstance(target, str | os.PathLike)
    return _path(target, "target") if is_file and not settings else locate(target, settings)


def _path(given: object, key: str) -> Path:
    if isinstance(given, str | os.PathLike):
        return Path(given)
    if isinstance(given, ShownAudit | ShownAuditor):
        raise InputError(f"{key} must be a path, not a result. Give the path that was its out.")
    raise InputError(f"{key} must be a path, not {type(given).__name__}.")


def _optional(given: object, key: str) -> Path | None:
    return None if given is None else _path(given, key)


def _warn(warnings: Sequence[str]) -> None:
    for text in warnings:
        log.warning("%s", text)
