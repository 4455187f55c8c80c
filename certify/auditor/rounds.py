"""Adds a round of picks to an audit, knowing the judgements so far.

`audit.json` is the one file whose change makes the round. What is written before it harms nothing,
and what is left to do after it, the next call does.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from certify.auditor import store
from certify.auditor.judgements import read_sheet
from certify.auditor.picking import describe, require_budget
from certify.auditor.pool import reopen_pool
from certify.auditor.search import Search, checked_aim, judgements_left
from certify.bounds.arrays import Ints
from certify.errors import CertifyError, InputError
from certify.files import file_errors, locked, write_file
from certify.formats.audit import AUDIT, SHEET, Audit, JudgedAudit, Pick, Round
from certify.formats.base import now
from certify.formats.runs import DOSSIER
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.text import plural

_REVIEW_LOCKS = ".review-*.lock"


class Added(NamedTuple):
    judged: JudgedAudit
    """With the new round."""
    earlier_sheet: Path | None
    """Where the last sheet is now."""
    leads: list[str]
    """Where the agent has come to expect errors."""
    warnings: list[str]


def add_round(
    folder: Path,
    budget: int,
    options: RunOptions,
    *,
    reward: str | None = None,
    planned: int | None = None,
    target: Path | None = None,
) -> Added:
    """Have the agent pick further rows, and write a sheet of all the picks that are not judged."""
    require_budget(budget)
    if store.read_audit(folder).audit.certifying:
        raise InputError(
            f"{folder}: these rows were drawn at random to certify an error rate, which picked "
            "rows would spoil. Go on with its sheet, or look for errors with certify audit run."
        )
    with locked(folder):
        _require_no_review(folder)
        judged = store.read_audit(folder)
        if _new_sheet(folder, judged.audit).exists():
            stopped = "The last round was stopped before its sheet was in place, so this only "
            return Added(judged, _finish(folder, judged), [], [f"{stopped}finishes that round."])
        aim = checked_aim(judged.audit.aim, reward, planned)
        _require_handed_in(folder, judged)
        audit = judged.audit.model_copy(update={"aim": aim, "format": 2})
        cases = store.read_all_cases(folder, judged)
        taken = judged.judged | {pick.row for pick in audit.picks}
        if len(taken) == len(cases.rows):
            raise InputError(f"{folder}: no row is left to pick. {_used_up(audit, len(taken))}")
        search = Search.resume(folder, audit, cases, options.device)
        left = judgements_left(aim, len(taken), budget)
        choice = search.choose(judged, budget, left=left, pending=taken)
        warnings = _warnings(judged, len(choice.picks), budget, len(cases.rows))
        explained = _with_reasons(folder, audit, choice.picks, target, options, warnings)
        picks = choice.marked(explained) if explained else choice.plain_picks()
        added = Round(picks=len(picks), judged=len(judged.judged), at=now())
        audit = audit.model_copy(
            update={"picks": [*audit.picks, *picks], "rounds": [*audit.rounds, added]}
        )
        judged = JudgedAudit(audit=audit, judgements=judged.judgements, answers=judged.answers)
        sheet = store.sheet_of(folder, audit, unjudged_picks(judged))
        write_file(_new_sheet(folder, audit), sheet, replace=True)
        write_file(folder / AUDIT, audit.to_json(), replace=True)
        return Added(judged, _finish(folder, judged), choice.leads, warnings)


def unjudged_picks(judged: JudgedAudit) -> list[Pick]:
    done = judged.judged
    return [pick for pick in judged.audit.picks if pick.row not in done]


def _new_sheet(folder: Path, audit: Audit) -> Path:
    """Where the latest round's sheet waits until the round is stored."""
    return folder / f".round-{len(audit.rounds) + 1}.csv"


def _finish(folder: Path, judged: JudgedAudit) -> Path | None:
    """Put the new sheet in place. The old one may hold anything, so it is only ever renamed."""
    write_file(folder / DOSSIER, store.render(folder, judged)[0], replace=True)
    kept = None
    with file_errors(folder / SHEET, "rename it. Close it, and run this again"):
        if (folder / SHEET).exists():
            kept = folder / f"sheet-{len(judged.audit.rounds)}.csv"
            while kept.exists():
                kept = kept.with_stem(f"{kept.stem}-again")
            (folder / SHEET).rename(kept)
        _new_sheet(folder, judged.audit).rename(folder / SHEET)
    return kept


def _require_handed_in(folder: Path, judged: JudgedAudit) -> None:
    """Raise if the sheet has answers that the agent would not know."""
    sheet = folder / SHEET
    if not sheet.exists():
        return
    way_out = f"certify audit judge {folder} {sheet} --reviewer NAME"
    try:
        given = read_sheet(sheet, judged.audit, "anyone", now(), judged.judgements)
    except InputError as error:
        raise InputError(f"{error} Then hand it in, or move it out of the folder.") from error
    lines = [*judged.judgements, *store.read_imported(folder, judged).judgements]
    known = {(item.row, item.judgement, item.note) for item in lines}
    if new := sum((item.row, item.judgement, item.note) not in known for item in given):
        raise InputError(
            f"{sheet}: this has {plural(new, 'answer')} that nobody has handed in. Move it out of "
            f"the folder, or first run: {way_out}"
        )


def _used_up(audit: Audit, kept: int) -> str:
    if kept == audit.data.rows:
        return "The pool is used up."
    return (
        f"The folder keeps {kept:,} of the pool's {audit.data.rows:,} rows: those with a "
        "prediction, one for each unit, and of a large pool only a part."
    )


def _warnings(judged: JudgedAudit, picked: int, budget: int, kept: int) -> list[str]:
    audit, warnings = judged.audit, []
    if len(judged.judged) <= (audit.rounds[-1].judged if audit.rounds else 0):
        warnings.append("No further row has been judged since the last round.")
    if picked < budget:
        warnings.append(f"That leaves no row to pick. {_used_up(audit, kept)}")
    return warnings


def _with_reasons(
    folder: Path,
    audit: Audit,
    rows: Ints,
    target: Path | None,
    options: RunOptions,
    warnings: list[str],
) -> list[Pick] | None:
    """Return the picks with their reasons if the model can be had, and store their exhibits."""
    if audit.model is None and target is None:
        return None
    try:
        path = target or store.require_target(folder, audit)
        with model_scope(options.limits):
            pool = reopen_pool(path, audit, options)
            described = describe(pool, rows, {}, show_values=audit.show_values)
            pool.dataset.modality.require_unchanged()
    except CertifyError as error:
        if target or audit.medium == "image":  # The folder has only the earlier picks' images.
            raise
        warnings.append(f"Without the model, the new picks have no reasons. {error}")
        return None
    store.add_exhibits(folder, audit, described)
    return described.picks


@contextmanager
def under_review(folder: Path) -> Iterator[None]:
    """Keep rounds from being added while a review runs, since it would not see their picks."""
    from filelock import FileLock

    path = folder / _REVIEW_LOCKS.replace("*", secrets.token_hex(4))
    lock = FileLock(path, thread_local=False)
    with locked(folder), file_errors(folder, "write there"):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        path.unlink(missing_ok=True)


def _require_no_review(folder: Path) -> None:
    from filelock import FileLock, Timeout

    for path in folder.glob(_REVIEW_LOCKS):
        with file_errors(folder, "write there"):
            try:
                with FileLock(path, timeout=0):
                    pass
            except Timeout:
                raise InputError(
                    f"{folder}: a review screen has this audit open, and the agent picks there "
                    "after each judgement. Go on there, or end it with Ctrl-C and run this again."
                ) from None
            path.unlink(missing_ok=True)  # Its review was killed.
