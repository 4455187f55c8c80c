"""An audit's folder: the picks, their values, the sheet, the judgements and the dossier."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from certify.dossier.audit import Errors, render_audit
from certify.errors import InputError
from certify.evidence.patterns import find_patterns
from certify.evidence.statistics.judged import standing
from certify.files import read_bytes, write_file
from certify.formats.audit import (
    AUDIT,
    CASES,
    EXHIBITS,
    HEAT_MAPS,
    JUDGEMENTS,
    SHEET,
    SHOWN,
    SURE,
    Audit,
    Exhibits,
    JudgedAudit,
    Judgement,
)
from certify.formats.documents import Document, parse_json
from certify.formats.media import Exhibit
from certify.formats.report import Finding
from certify.formats.runs import DOSSIER
from certify.inputs.readers import FrameTable
from certify.stats.verdicts import Limit, decide
from certify.workflows.audit.draws import with_judgements
from certify.workflows.audit.picks import Described
from certify.workflows.audit.sheets import write_sheet

TURNS = "turns.parquet"


def read_audit(folder: Path) -> JudgedAudit:
    if not (folder / AUDIT).is_file():
        raise InputError(
            f"{folder}: this holds no {AUDIT}. Name a folder that certify audit wrote."
        )
    audit, path, judgements = (
        Document.from_json(folder / AUDIT).parse(Audit),
        folder / JUDGEMENTS,
        [],
    )
    for number, line in enumerate(read_bytes(path).splitlines(), 1):
        try:
            judgements.append(Document(f"{path}:{number}", parse_json(line)).parse(Judgement))
        except ValueError as error:
            raise InputError(
                f"{path}:{number}: this line is damaged. Restore the file from a copy."
            ) from error
    return JudgedAudit(audit=audit, judgements=judgements)


def append(folder: Path, judgements: Sequence[Judgement]) -> None:
    """The earlier lines stay byte for byte, and a kill leaves all of the new ones or none."""
    earlier = read_bytes(folder / JUDGEMENTS)
    lines = b"".join(item.model_dump_json().encode() + b"\n" for item in judgements)
    write_file(
        folder / JUDGEMENTS,
        earlier + b"\n" * (earlier[-1:] not in (b"", b"\n")) + lines,
        replace=True,
    )


def write_audit(
    folder: Path, audit: Audit, described: Described, turns: pa.Table | None = None
) -> None:
    values, maps = described.values, {row: f"{HEAT_MAPS}/{row}.jpg" for row in described.heat_maps}
    cells = pd.concat([described.identifiers, values], axis=1)
    write_file(folder / SHEET, write_sheet(audit, cells, maps))
    for row, name in maps.items():
        write_file(folder / name, described.heat_maps[row])
    if described.exhibits:
        write_file(folder / EXHIBITS, Exhibits(rows=described.exhibits).to_json())
    cases = (
        pa.table({}) if values.empty else next(FrameTable(values).batches(size=len(values))).cells
    )
    for name, table in ((CASES, cases), (TURNS, turns)):
        if table is not None:
            pq.write_table(table, buffer := io.BytesIO(), store_schema=False)
            write_file(folder / name, buffer.getvalue())
    write_file(folder / AUDIT, audit.to_json())
    write_file(folder / JUDGEMENTS, b"")
    write_file(folder / DOSSIER, render(folder, JudgedAudit(audit=audit, judgements=[]))[0])


@contextmanager
def _intact(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{path}: this is missing or damaged. Restore it from a copy.") from error


def render(folder: Path, judged: JudgedAudit) -> tuple[bytes, Finding | None]:
    """The dossier, and how a certifying audit stands."""
    audit, rows = judged.audit, [pick.row for pick in judged.audit.picks]
    with _intact(folder / CASES):
        cases = pq.read_table(folder / CASES)
        values = cases.to_pandas().set_axis(rows) if cases.num_columns else pd.DataFrame(index=rows)
    sure = sorted(judged.rows_called(SURE))
    wrong = Errors.of(judged).rows
    patterns = find_patterns(values.loc[sure], pd.Index(sure).isin(wrong)) if sure else []
    finding = _standing(folder, judged)
    shown = (
        {row: cells.dropna().to_dict() for row, cells in values[:SHOWN].astype(object).iterrows()}
        if audit.show_values
        else {}
    )
    page = render_audit(judged, list(map(str, patterns)), finding, shown, _exhibits(folder, audit))
    return page, finding


def _exhibits(folder: Path, audit: Audit) -> dict[int, Exhibit]:
    if not audit.show_values or audit.medium == "table":
        return {}
    return Document.from_json(folder / EXHIBITS).parse(Exhibits).rows


def _standing(folder: Path, judged: JudgedAudit) -> Finding | None:
    """A guide for whoever judges. An assessment draws the rows again, and trusts none of this."""
    mode = judged.audit.certifying
    if mode is None:
        return None
    by_rule = {pick.row for pick in judged.audit.picks if pick.breaks_rule and mode.level == 2}
    limit, alpha = mode.requirement.at_most or 0.0, round(1 - mode.confidence, 15)
    with _intact(folder / TURNS):
        turns = with_judgements(pq.read_table(folder / TURNS), judged, by_rule)
        so_far = standing(turns, mode.rate, alpha, limit)
    lower, upper = so_far.bounds
    return Finding(
        requirement=mode.requirement.id,
        spec=mode.requirement.spec,
        verdict=decide(lower, upper, Limit("at_most", limit)),
        estimate=so_far.estimate,
        lower=lower,
        upper=upper,
        n=so_far.judgements,
    )
