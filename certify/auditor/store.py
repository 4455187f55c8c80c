"""An audit's folder: the picks, their values, the sheet, the judgements and the dossier."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from certify.auditor.cases import StoredCases
from certify.auditor.fault_page import example_rows
from certify.auditor.faults import FaultFinder, Faults
from certify.auditor.judgements import write_sheet
from certify.auditor.outcome_standing import OutcomeDraw
from certify.auditor.page import render_audit
from certify.auditor.picking import Described
from certify.auditor.reply_sheet import write_reply_sheet
from certify.auditor.standing import Draw
from certify.errors import InputError
from certify.files import read_bytes, write_file
from certify.formats.audit import (
    ANSWERS,
    AUDIT,
    BASIS,
    CASES,
    EXCHANGES,
    EXHIBITS,
    HEAT_MAPS,
    IMPORTED,
    JUDGEMENTS,
    ORIGIN,
    SHEET,
    SHOWN,
    TURNS,
    Answer,
    Audit,
    Basis,
    Exchange,
    Exchanges,
    Exhibits,
    Imported,
    JudgedAudit,
    Judgement,
    Origin,
    Pick,
    Progress,
)
from certify.formats.documents import Document, Parsed, parse_json
from certify.formats.runs import DOSSIER
from certify.formats.target_settings import Exhibit
from certify.statistics.records import BadEvidence


def read_audit(folder: Path) -> JudgedAudit:
    if not (folder / AUDIT).is_file():
        raise InputError(
            f"{folder}: this holds no {AUDIT}. Name a folder that certify audit wrote."
        )
    return JudgedAudit(
        audit=Document.from_json(folder / AUDIT).parse(Audit),
        judgements=parse_lines(folder / JUDGEMENTS, read_bytes(folder / JUDGEMENTS), Judgement),
        answers=parse_lines(folder / ANSWERS, read_bytes(folder / ANSWERS), Answer),
    )


def parse_lines(path: Path, content: bytes, kind: type[Parsed], before: int = 0) -> list[Parsed]:
    """Parse JSON lines. `before` counts the file's lines ahead of `content`."""
    found = []
    for number, line in enumerate(content.splitlines(), before + 1):
        try:
            found.append(Document(f"{path}:{number}", parse_json(line)).parse(kind))
        except ValueError as error:
            raise InputError(
                f"{path}:{number}: this line is damaged. Restore the file from a copy."
            ) from error
    return found


def append(path: Path, items: Sequence[Judgement | Answer]) -> None:
    """Append lines. The earlier ones stay byte for byte, and a kill leaves all new ones or none."""
    earlier = read_bytes(path)
    lines = b"".join(item.model_dump_json().encode() + b"\n" for item in items)
    write_file(path, earlier + b"\n" * (earlier[-1:] not in (b"", b"\n")) + lines, replace=True)


def write_audit(
    folder: Path,
    audit: Audit,
    described: Described,
    cases: StoredCases,
    origin: Origin,
    draw: Draw | None = None,
) -> Progress | None:
    """Write a new audit's files, and return its progress if it is a certifying one."""
    cells = _cells(cases)[: len(audit.picks)]
    files = _heat_maps(described) | {
        SHEET: write_reply_sheet(audit, described.exchanges)
        if described.exchanges
        else write_sheet(
            audit, audit.picks, cells, {row: heat_map_name(row) for row in described.heat_maps}
        ),
        CASES: cases.to_parquet(),
        AUDIT: audit.to_json(),
        ORIGIN: origin.to_json(),
        JUDGEMENTS: b"",
        ANSWERS: b"",
        IMPORTED: Imported().to_json(),
    }
    if audit.medium != "table":
        files[EXHIBITS] = Exhibits(rows=described.exhibits).model_dump_json().encode()
    if described.exchanges:
        files[EXCHANGES] = Exchanges(rows=described.exchanges).model_dump_json().encode()
    if draw and draw.basis:
        pq.write_table(draw.turns, buffer := io.BytesIO(), store_schema=False)
        files |= {TURNS: buffer.getvalue(), BASIS: draw.basis.to_json()}
    for name, content in files.items():
        write_file(folder / name, content)
    page, progress = render(folder, JudgedAudit(audit=audit, judgements=[]))
    write_file(folder / DOSSIER, page)
    return progress


def add_exhibits(folder: Path, audit: Audit, described: Described) -> None:
    """Store what is shown of further picks. It harms nothing if they never become picks."""
    files = _heat_maps(described)
    if audit.medium != "table":
        rows = read_exhibits(folder, audit) | described.exhibits
        files[EXHIBITS] = Exhibits(rows=rows).model_dump_json().encode()
    for name, content in files.items():
        write_file(folder / name, content, replace=True)


def sheet_of(folder: Path, audit: Audit, picks: Sequence[Pick]) -> bytes:
    """Return a blank sheet for some of the picks."""
    names = {pick.row: heat_map_name(pick.row) for pick in picks}
    maps = {row: name for row, name in names.items() if (folder / name).exists()}
    return write_sheet(audit, picks, _cells(read_cases(folder, list(names))), maps)


def _cells(cases: StoredCases) -> pd.DataFrame:
    return pd.concat([cases.identifiers, cases.values], axis=1)


def _heat_maps(described: Described) -> dict[str, bytes]:
    return {heat_map_name(row): content for row, content in described.heat_maps.items()}


def heat_map_name(row: int) -> str:
    return f"{HEAT_MAPS}/{row}.jpg"


@contextmanager
def _intact(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{path}: this is missing or damaged. Restore it from a copy.") from error


def read_cases(folder: Path, rows: Sequence[int] | None = None) -> StoredCases:
    with _intact(folder / CASES):
        return StoredCases.read(folder / CASES, rows)


def read_all_cases(folder: Path, judged: JudgedAudit) -> StoredCases:
    """Return the picks in their order, and then the other stored cases in the table's."""
    picks = [pick.row for pick in judged.audit.picks]
    with _intact(folder / CASES):
        rows = set(pq.read_table(folder / CASES, columns=["row"])["row"].to_pylist())
    return read_cases(folder, [*picks, *sorted((rows | judged.judged).difference(picks))])


def read_exhibits(folder: Path, audit: Audit) -> dict[int, Exhibit]:
    if audit.medium == "table":
        return {}
    return Document.from_json(folder / EXHIBITS).parse(Exhibits).rows


def read_exchanges(folder: Path, audit: Audit) -> dict[int, Exchange]:
    """Return the picks' prompts and replies, checked to be those that were drawn."""
    if audit.question is None:
        return {}
    rows = Document.from_json(folder / EXCHANGES).parse(Exchanges).rows
    with _intact(folder / EXCHANGES):
        if any(rows[pick.row].sha256 != pick.prediction for pick in audit.picks):
            raise ValueError("these are not the replies that were drawn")
    return rows


def read_turns(folder: Path) -> pa.Table:
    with _intact(folder / TURNS):
        return pq.read_table(folder / TURNS)


def read_basis(folder: Path) -> Basis | None:
    return Document.from_json(folder / BASIS).parse(Basis) if (folder / BASIS).exists() else None


def read_imported(folder: Path, judged: JudgedAudit) -> Imported:
    """An audit of release 0.1.0 has no record of its sheets."""
    if not (folder / IMPORTED).exists():
        return Imported(earlier_lines=len(judged.judgements))
    return Document.from_json(folder / IMPORTED).parse(Imported)


def read_draw(folder: Path) -> Draw:
    return Draw(read_turns(folder), read_basis(folder))


def find_target(folder: Path) -> Path | None:
    """Return the audit's target file, if it is still where it was."""
    if not (folder / ORIGIN).exists():
        return None
    places = [folder / at for at in Document.from_json(folder / ORIGIN).parse(Origin).target]
    return next((place for place in places if place.is_file()), None)


def require_target(folder: Path, audit: Audit) -> Path:
    """Return the audit's target file, or raise to say why there is none."""
    if path := find_target(folder):
        return path
    if not (audit.data.sha256 and (audit.model is None or audit.model.identity)):
        raise InputError("The audit is of an estimator or a DataFrame, and only files are kept.")
    raise InputError("The audit's target is no longer where it was. Give it with --target.")


def find_faults(folder: Path, judged: JudgedAudit) -> Faults | None:
    return FaultFinder(judged.audit, read_cases(folder)).find(judged) if judged.standing else None


def render(
    folder: Path, judged: JudgedAudit, faults: Faults | None = None
) -> tuple[bytes, Progress | None]:
    """Return the dossier, and a certifying audit's progress. Give the `faults` if known."""
    audit = judged.audit
    cases = read_cases(folder, [pick.row for pick in judged.cases])
    faults = faults or find_faults(folder, judged)
    progress = OutcomeDraw(folder).progress(judged) if audit.for_outcomes else None
    if audit.for_one_limit:
        progress = progress_of(folder, read_draw(folder), judged)
    shown, exhibits = {}, {}
    if audit.show_values:
        stored, rows = read_exhibits(folder, audit), cases.rows[:SHOWN].tolist()
        for fault in faults.listed if faults else ():
            rows += example_rows(fault.tally, stored)
        for at in np.flatnonzero(np.isin(cases.rows, rows)):
            row = int(cases.rows[at])
            shown[row] = cases.values[at : at + 1].astype(object).iloc[0].dropna().to_dict()
            if row in stored:
                exhibits[row] = stored[row]
            elif not audit.question:  # A review turned to it, so there is only its text or name.
                shown[row] = cases.identifiers[audit.media_columns].iloc[at].to_dict() | shown[row]
    exchanges = read_exchanges(folder, audit) if audit.show_values else {}
    return render_audit(judged, faults, progress, shown, exhibits, exchanges), progress


def progress_of(
    folder: Path, draw: Draw, judged: JudgedAudit, earlier: Progress | None = None
) -> Progress:
    """Return the draw's progress, and blame the folder's file if its turns are damaged."""
    try:
        with _intact(folder / TURNS):
            return draw.progress(judged, earlier)
    except BadEvidence as error:
        raise InputError(f"{folder / TURNS}: this is damaged. Restore it from a copy.") from error
