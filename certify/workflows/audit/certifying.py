"""Turns an attached certifying audit into one requirement's evidence.

Only the judgements are taken as given. The order, the risks and who is asked are drawn again here,
and so again in every replay.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.dossier.reviewers import by_whom
from certify.errors import DoesNotFit, InputError
from certify.evidence import records as evidence
from certify.evidence.batching import in_batches
from certify.evidence.collecting import collect_evidence
from certify.evidence.engine import score_batch
from certify.evidence.independence import draw_units
from certify.evidence.plan import Plan
from certify.evidence.statistics.judged import standing
from certify.formats.audit import ERRORS_AT, Certifying, JudgedAudit
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Scoring
from certify.inputs.tables import BATCH_ROWS
from certify.text import plural, quoted
from certify.workflows.audit.draws import draw_turns, has_rule, require_judgeable, with_judgements
from certify.workflows.audit.pool import Pool
from certify.workflows.locating import Located
from certify.workflows.targets import Opened


class AuditDiffers(InputError):
    """An attached audit is not one that this target and scheme give."""


@dataclass(frozen=True)
class Settling:
    """An audit with the limit and the level of the scheme that it is assessed under."""

    judged: JudgedAudit
    limit: float | None
    alpha: float


def settling(audits: list[JudgedAudit], scheme: ResolvedScheme) -> dict[str, Settling]:
    """The certifying audits, by the requirement that each is to settle."""
    found: dict[str, Settling] = {}
    for judged in audits:
        if mode := judged.audit.certifying:
            drawn_for, name = mode.requirement, mode.requirement.id
            own = next((item for item in scheme.requirements if item.id == name), None)
            if own is None or (own.spec, own.parameters) != (drawn_for.spec, drawn_for.parameters):
                raise AuditDiffers(
                    f"An attached audit was drawn for {quoted(name)} of another scheme. Assess "
                    "under that scheme."
                )
            if name in found:
                raise AuditDiffers(
                    f"Two attached audits were drawn for {quoted(name)}. Attach one."
                )
            found[name] = Settling(judged, own.at_most, scheme.alpha)
    return found


def write_evidence(
    attached: Settling,
    located: Located,
    opened: Opened,
    plan: Plan,
    scoring: Scoring,
    folder: Path,
) -> Scoring:
    """`plan` and `scoring` are what the requirement would have had without the audit."""
    judged, limit = attached.judged, attached.limit
    audit, mode = judged.audit, judged.audit.certifying
    assert mode is not None
    name = mode.requirement.id
    if audit.data.file_sha256 != opened.data_facts.file_sha256:
        raise AuditDiffers(
            f"The audit for {quoted(name)} drew its rows from another table, {audit.data.name}. "
            "Assess that one."
        )
    if audit.data.sha256 != opened.data_facts.sha256:
        raise AuditDiffers(
            f"The audit for {quoted(name)} was drawn from other image or mask files than those "
            f"that {audit.data.name} names now. Restore them, or draw again."
        )
    pool = Pool(located, audit.seed, False, like=opened)
    turns = draw_turns(pool, mode, audit.auditor, audit.seed)
    asked = turns.filter(turns["asked"].to_numpy() & ~evidence.has_status(turns, evidence.FAILED))
    same_terms = (audit.task, audit.tolerance) == (
        opened.layout.outcomes.task,
        mode.requirement.parameters.get("tolerance"),
    )
    if not same_terms or not _same_picks(judged, asked):
        raise AuditDiffers(
            f"The audit for {quoted(name)} does not have the rows and answers that this target "
            "gives. "
            "Assess with the target that it was drawn from."
        )
    try:
        require_judgeable(pool, mode)
    except DoesNotFit as problem:
        return Scoring(problem=str(problem))
    if scoring.problem and (
        located.target.label if mode.level == 1 else has_rule(opened.layout, mode)
    ):
        return scoring
    plan = replace(plan, jobs=tuple(job for job in plan.jobs if job.id == name)).unsampled()
    turns = with_judgements(turns, judged, _wrong_by_score(sorted(judged.judged), opened, plan))
    if (
        plan.jobs
        and limit is not None
        and standing(turns, mode.rate, attached.alpha, limit).bounds.upper <= limit
    ):
        wrong, rows = _score_every_row(opened, plan, folder)
        if rows and wrong / rows > limit:
            note = (
                f"The audit for {name} was set aside. It would pass, but by the "
                f"{'labels' if mode.level == 1 else 'rule'} alone {wrong:,} of "
                f"{plural(rows, 'row')} "
                "count against the model, which is over the limit."
            )
            return Scoring(notes=[*scoring.notes, note])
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


def _score_every_row(opened: Opened, plan: Plan, folder: Path) -> tuple[int, int]:
    """Write the evidence that there would be without an audit. Returns its errors and its rows.

    Whoever has the labels could draw again until a draw passes by luck. Images with nothing to
    mark are no part of that evidence, so they cannot thin out its errors.
    """
    drawn = draw_units(opened.layout, opened.table, plan.seed)
    if problems := collect_evidence(plan, opened.model, opened.table, drawn, folder):
        raise DoesNotFit(" ".join(problems.values()))
    path = folder / evidence.evidence_name(plan.jobs[0].id)
    wrong, rows = 0, int(drawn.sum())
    for part in evidence.read_records(path, opened.layout.rows):
        wrong += int((evidence.successes(part, "lower") == 0).sum())
        rows -= int(evidence.has_status(part, evidence.NOT_APPLICABLE).sum())
    return wrong, rows


def _wrong_by_score(rows: list[int], opened: Opened, plan: Plan) -> list[int]:
    """A label or a rule that calls a row wrong is not overruled by a judgement."""
    if not plan.jobs or not rows:
        return []
    picked = opened.table.pick(np.array(rows, dtype=np.int64), plan.columns)
    wrong: list[int] = []
    for part in in_batches(picked, opened.layout.batch_rows):
        every = np.ones(len(part.numbers), dtype=bool)
        (records,) = score_batch(plan, opened.model, part, every).values()
        if isinstance(records, DoesNotFit):
            return rows
        wrong += part.numbers[evidence.successes(records, "lower") == 0].tolist()
    return wrong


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
    if not judged.standing:
        return []
    notes = [
        f"{mode.requirement.id} rests on judgements by {by_whom(judged)}, of rows drawn with the "
        f"audit's seed {judged.audit.seed}. A replay takes the judgements as given, and cannot "
        "tell whether other draws were tried."
    ]
    against = (*ERRORS_AT[mode.level], "unsure")
    once = {item.row for item in judged.judgements if item.judgement in against}
    if revised := len(once - judged.rows_called(against)):
        notes.append(
            f"For {mode.requirement.id}, the judgement of {plural(revised, 'row')} was later "
            "changed in the model's favor."
        )
    return notes
