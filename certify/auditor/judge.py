"""Take judgements into an audit's store."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from certify.auditor import store
from certify.auditor.basis import renew_basis
from certify.auditor.faults import Faults
from certify.auditor.judgements import (
    Sheet,
    both_notes,
    is_outcome,
    judgement_of,
    known_name,
    known_outcomes,
    read_sheet,
    require_two_outcomes,
    sheet_name,
)
from certify.auditor.outcome_audits import renew_standing
from certify.auditor.pool import UNTOLD_TASK
from certify.dataset.joining import open_data
from certify.dataset.outcomes import recorded_task
from certify.dataset.targets import locate
from certify.errors import InputError, SettingError
from certify.files import locked, write_file
from certify.formats.audit import (
    IMPORTED,
    JUDGEMENTS,
    LABEL_COLUMN,
    Audit,
    Imported,
    JudgedAudit,
    Judgement,
    Progress,
)
from certify.formats.base import now
from certify.formats.runs import DOSSIER
from certify.formats.target_settings import Reading
from certify.models.options import RunOptions
from certify.tables.columns import as_text, profile
from certify.text import joined, quoted


class Outcome(NamedTuple):
    new: int
    """How many judgements were stored."""
    judged: JudgedAudit
    progress: Progress | None
    warnings: list[str]
    faults: Faults | None


def judge(
    folder: Path,
    sheet: Sheet | None,
    reviewer: str | None,
    labels: Path | None,
    options: RunOptions | None = None,
) -> Outcome:
    """Store what has changed in a sheet, or the judgements that a target's labels give."""
    before, at = store.read_audit(folder), now()
    audit = before.audit
    if sheet is not None and reviewer and reviewer.strip() and not labels:
        given = read_sheet(sheet, audit, reviewer.strip(), at, before.standing)
    elif labels and audit.question:
        raise InputError(f"{folder}: people must judge replies. Give a sheet with --reviewer.")
    elif labels and sheet is None and not reviewer:
        given = _from_labels(labels, audit, at)
    else:
        raise InputError("Give either a sheet with --reviewer NAME, or --labels TARGET.")
    if not given:
        place = labels if sheet is None else sheet_name(sheet)
        raise InputError(f"{place}: no pick is judged there. Fill in at least one.")
    options, target = options or RunOptions(), store.find_target(folder) or labels
    renew_basis(folder, audit, options, target)
    with locked(folder):
        earlier = store.read_audit(folder)
        name = given[0].reviewer if labels else known_name(given[0].reviewer, earlier.judgements)
        given = [item.model_copy(update={"reviewer": name}) for item in given]
        imported = store.read_imported(folder, earlier)
        new, warnings = _changes(given, imported, earlier)
        judged = JudgedAudit(
            audit=earlier.audit, judgements=[*earlier.judgements, *new], answers=earlier.answers
        )
        require_two_outcomes(audit, judged.standing)
        faults = store.find_faults(folder, judged)  # A damaged folder takes no judgements.
        renew_standing(folder, judged, options, target)
        page, progress = store.render(folder, judged, faults)
        store.append(folder / JUDGEMENTS, new)
        latest = {(item.row, item.reviewer): item for item in (*imported.judgements, *given)}
        imported = imported.model_copy(update={"judgements": list(latest.values())})
        write_file(folder / IMPORTED, imported.to_json(), replace=True)
        write_file(folder / DOSSIER, page, replace=True)
        return Outcome(len(new), judged, progress, warnings, faults)


def _changes(
    given: list[Judgement], imported: Imported, judged: JudgedAudit
) -> tuple[list[Judgement], list[str]]:
    """Return the lines to store for one reviewer's sheet, and where it differs from the screen."""
    name = given[0].reviewer
    standing = {j.row: j for j in judged.standing if j.reviewer == name}
    last = {j.row: j for j in imported.judgements if j.reviewer == name}
    known = known_outcomes(judged.audit, (item.label for item in given))
    older = {  # Release 0.1.0 stored an outcome as it was typed.
        (j.row, (j.judgement, j.label and (known.find(j.label) or j.label), j.note))
        for j in judged.judgements[: imported.earlier_lines]
        if j.reviewer == name
    }
    new, kept, replaced = [], [], []
    for item in given:
        stands = standing.get(item.row)
        before = last.get(item.row, item if (item.row, item.content) in older else None)
        if stands is None:
            merged = None if before and before.content == item.content else item
        else:
            merged = _merged(before, item, stands)
        if merged and (stands is None or merged.content != stands.content):
            new.append(merged)
        if merged is None or merged.judgement != item.judgement:
            kept.append(item.row)
        elif stands and _call(stands) not in (_call(merged), before and _call(before)):
            replaced.append(item.row)
    return new, [
        f"For row{'s' * (len(rows) > 1)} {joined(rows)}, {words}"
        for rows, words in (
            (kept, "the sheet is out of date. What you changed later stays as it is."),
            (replaced, "the sheet replaces another judgement of yours, which stays on record."),
        )
        if rows
    ]


def _call(item: Judgement) -> tuple[str | None, str | None]:
    return item.judgement, item.label


def _merged(before: Judgement | None, sheet: Judgement, stands: Judgement) -> Judgement:
    """Return what stands, with what has changed on the sheet since it said `before`."""
    called, label, noted = before.content if before else (None, None, None)
    call = stands if (called, label) == _call(sheet) else sheet
    if sheet.judgement == stands.judgement and sheet.label == label:
        call = stands
    if sheet.note == noted:
        note = stands.note
    else:
        note = sheet.note if stands.note == noted else both_notes(stands.note, sheet.note)
    return sheet.model_copy(update={"judgement": call.judgement, "label": call.label, "note": note})


def _from_labels(path: Path, audit: Audit, at: datetime) -> list[Judgement]:
    """Return judgements from a target's labels. The column is named as their reviewer."""
    located = locate(path)
    forms = (audit.data.read or Reading()).value_labels
    reading = located.target.read.model_copy(update={"value_labels": forms})
    target = located.target.model_copy(update={"read": reading})
    with located.document.locating():
        table, column = open_data(target, located.sources), target.label
    if (
        column is None
        or column == audit.deciding.prediction
        or table.sha256 != audit.data.file_sha256
    ):
        raise InputError(
            f"{path}: --labels needs a target with a label, on the table that was audited."
        )
    if located.target.read.replace != (audit.data.read or Reading()).replace:
        raise InputError(
            f"{path}: this target replaces other values than the audit's did, which no assessment "
            "would show. Give both the same read: replace, and pick again."
        )
    with located.document.locating():
        table.require(column, "label")
    columns = profile(table)[0]
    columns[column].require_certain()
    recorded = columns.get(audit.deciding.prediction or "")
    if recorded and recorded_task(located.target, recorded, columns[column]) != audit.task:
        raise InputError(f"{path}: {UNTOLD_TASK} Then pick again.")
    rows = table.pick(np.array([pick.row for pick in audit.picks], dtype=np.int64), [column])
    labels, found = (
        dict(zip(rows.numbers.tolist(), as_text(rows.cells[column]).to_pylist(), strict=True)),
        [],
    )
    for pick in audit.picks:
        label = (labels[pick.row] or "").strip()
        if is_outcome(label, audit):
            label = label if label in audit.classes else columns[column].tidy(label)
            try:
                judgement = judgement_of(pick, audit, "", label)
            except SettingError as error:
                raise InputError(f"{table.name}: for row {pick.row}, {error}") from error
            assert judgement is not None
            found.append(
                Judgement(
                    row=pick.row,
                    judgement=judgement,
                    label=label,
                    reviewer=LABEL_COLUMN + quoted(column),
                    at=at,
                )
            )
    return found
