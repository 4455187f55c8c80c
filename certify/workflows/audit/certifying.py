"""Turns an attached certifying audit into one requirement's evidence.

Only the judgements are taken as given. The order, the risks and who is asked are drawn again here,
and so again in every replay.
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.errors import DoesNotFit, InputError
from certify.evidence import records as evidence
from certify.evidence.engine import score_batch
from certify.evidence.plan import Plan
from certify.formats.audit import ERRORS_AT, Certifying, JudgedAudit
from certify.formats.report import Scoring
from certify.formats.scheme import ResolvedScheme
from certify.inputs.tables import BATCH_ROWS
from certify.text import joined, plural, quoted
from certify.workflows.audit.draws import draw_turns, with_judgements
from certify.workflows.audit.pool import Pool
from certify.workflows.targets import Located, Opened


class AuditDiffers(InputError):
    """An attached audit is not one that this target and scheme give."""


def settling(audits: list[JudgedAudit], scheme: ResolvedScheme) -> dict[str, JudgedAudit]:
    """The certifying audits, by the requirement that each is to settle."""
    found: dict[str, JudgedAudit] = {}
    for judged in audits:
        if mode := judged.audit.certifying:
            drawn_for, name = mode.requirement, mode.requirement.id
            own = next((item for item in scheme.requirements if item.id == name), None)
            if own is None or (own.spec, own.parameters) != (drawn_for.spec, drawn_for.parameters):
                raise AuditDiffers(
                    f"An attached audit was drawn for {quoted(name)} of another scheme. Assess "
                    "under that scheme."
                )
            if found.setdefault(name, judged) is not judged:
                raise AuditDiffers(
                    f"Two attached audits were drawn for {quoted(name)}. Attach one."
                )
    return found


def write_evidence(
    judged: JudgedAudit,
    located: Located,
    opened: Opened,
    plan: Plan,
    scoring: Scoring,
    folder: Path,
) -> Scoring:
    """`plan` and `scoring` are what the requirement would have had without the audit."""
    audit, mode = judged.audit, judged.audit.certifying
    assert mode is not None
    name = mode.requirement.id
    if audit.data.sha256 != opened.table.sha256:
        raise AuditDiffers(
            f"The audit for {quoted(name)} drew its rows from another table, {audit.data.name}. "
            "Assess that one."
        )
    has_own_rule = mode.level == 2 and (
        located.target.reasoning or {"irrelevant", "forbidden"} & set(mode.requirement.parameters)
    )
    if has_own_rule and scoring.problem:
        return (
            scoring  # People's word adds to a rule, and cannot stand in for one that does not fit.
        )
    turns = draw_turns(
        Pool(located, audit.seed, False, like=opened), mode, audit.auditor, audit.seed
    )
    asked = turns.filter(turns["asked"].to_numpy() & ~evidence.has_status(turns, evidence.FAILED))
    if not _same_picks(judged, asked):
        raise AuditDiffers(
            f"The audit for {quoted(name)} does not have the rows and answers that this target "
            "gives. "
            "Assess with the target that it was drawn from."
        )
    turns = with_judgements(
        turns, judged, _wrong_by_score(name, sorted(judged.judged), opened, plan)
    )
    _write(turns, opened.layout.rows, name, folder)
    return Scoring(notes=[*scoring.notes, *_notes(judged, mode)], judged_at_rate=mode.rate)


def _same_picks(judged: JudgedAudit, asked: pa.Table) -> bool:
    picks, answers = judged.audit.picks, asked["prediction"].to_pylist()
    if [pick.row for pick in picks] != asked["row"].to_pylist():
        return False
    if judged.audit.task == "classification":
        return [pick.prediction for pick in picks] == list(answers)
    try:
        return bool(
            np.allclose([float(pick.prediction) for pick in picks], np.array(answers, dtype=float))
        )
    except ValueError:
        return False


def _wrong_by_score(name: str, rows: list[int], opened: Opened, plan: Plan) -> list[int]:
    """A label or a rule that calls a row wrong is not overruled by a judgement."""
    jobs = tuple(job for job in plan.jobs if job.id == name)
    if not jobs or not rows:
        return []
    picked = opened.table.pick(np.array(rows, dtype=np.int64), opened.layout.needed_columns)
    records = score_batch(
        replace(plan, jobs=jobs), opened.model, picked, np.ones(len(rows), dtype=bool)
    )[name]
    if isinstance(records, DoesNotFit):
        return rows
    return list(picked.numbers[evidence.successes(records, "lower") == 0].tolist())


def _write(turns: pa.Table, rows: int, name: str, folder: Path) -> None:
    places = np.full(rows, -1)
    places[turns["row"].to_numpy()] = np.arange(len(turns))
    writer = evidence.RecordWriter(folder)
    for start in range(0, rows, BATCH_ROWS):
        at = places[start : start + BATCH_ROWS]
        part = turns.take(pa.array(at, mask=at < 0))
        columns = {column: part[column] for column in part.column_names} | {
            "row": np.arange(start, start + len(at)),
            "status": part["status"].fill_null("not_applicable"),
            "label": pa.nulls(len(at), pa.string()),
        }
        writer.append(name, pa.table(columns))
    writer.close()


def _notes(judged: JudgedAudit, mode: Certifying) -> list[str]:
    counts = Counter(item.reviewer for item in judged.standing)
    who = joined(f"{reviewer} ({plural(count, 'row')})" for reviewer, count in counts.items())
    notes = [
        f"{mode.requirement.id} rests on judgements by {who if counts else 'nobody'}, of rows "
        "drawn with "
        f"the audit's seed {judged.audit.seed}. A replay takes the judgements as given."
    ]
    against = (*ERRORS_AT[mode.level], "unsure")
    once = {item.row for item in judged.judgements if item.judgement in against}
    if revised := len(once - judged.rows_called(against)):
        notes.append(
            f"For {mode.requirement.id}, the judgement of {plural(revised, 'row')} was later "
            "changed in the model's favor."
        )
    return notes
