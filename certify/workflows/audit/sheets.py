"""The CSV sheet on which picks go out to a person, and come back judged."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

import pandas as pd

from certify.errors import InputError, SettingError
from certify.formats.audit import Audit, Judgement
from certify.formats.reading import Reading
from certify.inputs.columns import as_text
from certify.inputs.readers import open_table
from certify.inputs.spelling import NUMBER, plain_number
from certify.text import folded, quoted
from certify.workflows.audit.calls import judgement_of, require_known

_OWN = ["row", "judgement", "true outcome", "note", "model's answer", "confidence", "reasons"]
_ID = "audit"


def _inert(value: object) -> str:
    """A spreadsheet would take some text for a formula. An apostrophe keeps it text."""
    text = "" if value is None or value is pd.NA or value != value else str(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not re.fullmatch(NUMBER, text) else text


def write_sheet(audit: Audit, values: pd.DataFrame, heat_maps: Mapping[int, str]) -> bytes:
    """An image's reasons are the name of its heat map's file."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*_OWN, *(f"data: {name}" for name in values.columns), _ID])
    for pick, cells in zip(audit.picks, values.astype(object).to_numpy().tolist(), strict=True):
        reasons = "; ".join(f"{name} {share:+.0%}" for name, share in pick.reasons)
        reasons = heat_maps.get(pick.row, reasons)
        confidence = "" if pick.confidence is None else f"{pick.confidence:.0%}"
        writer.writerow(
            map(
                _inert,
                [pick.row, "", "", "", pick.prediction, confidence, reasons, *cells, audit.id],
            )
        )
    return text.getvalue().encode("utf-8-sig")


def read_sheet(path: Path, audit: Audit, reviewer: str, at: datetime) -> list[Judgement]:
    """All of the sheet's judgements, or an error. Rows that were left blank are not judged."""
    picks, found = {str(pick.row): pick for pick in audit.picks}, dict[int, Judgement]()
    for cells in _records(path):
        if not any(cells.values()):
            continue
        pick = picks.get(plain_number(cells["row"]))
        if pick is None or cells[_ID] not in ("", audit.id):
            raise InputError(
                f"{path}: row {quoted(cells['row'])} is no pick of this audit. Use the sheet from "
                "its folder."
            )
        label = cells["true outcome"].removeprefix("'") or None
        try:
            require_known(label, audit, cells["judgement"])
            call = judgement_of(pick, audit, cells["judgement"], label)
        except SettingError as error:
            raise InputError(f"{path}: for row {pick.row}, {error}") from error
        if call is None and cells["note"]:
            raise InputError(
                f'{path}: row {pick.row} has a note but no judgement. Add one, such as "unsure".'
            )
        if call is not None:
            if pick.row in found:
                raise InputError(f"{path}: row {pick.row} is judged twice. Remove one line.")
            found[pick.row] = Judgement(
                row=pick.row,
                judgement=call,
                label=label,
                note=cells["note"] or None,
                reviewer=reviewer,
                at=at,
            )
    return list(found.values())


def _records(path: Path) -> Iterator[dict[str, str]]:
    table, wanted = open_table(path, Reading()), [*_OWN[:4], _ID]
    present = {folded(name): name for name in table.columns if folded(name) in wanted}
    if "row" not in present or present.keys().isdisjoint(_OWN[1:3]):
        raise InputError(
            f'{path}: a sheet needs the columns "row" and "judgement". Keep its header.'
        )
    for rows in table.batches(list(present.values())):
        columns = [as_text(rows.cells[name]).to_pylist() for name in present.values()]
        for cells in zip(*columns, strict=True):
            yield dict.fromkeys(wanted, "") | {
                k: (v or "").strip() for k, v in zip(present, cells, strict=True)
            }
