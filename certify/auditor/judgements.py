"""What a judgement may say, and the CSV sheet on which picks go out and come back judged."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pandas as pd

from certify.auditor.outcomes import ClassNames
from certify.auditor.reply_sheet import answers_to, stored_call
from certify.dataset.outcomes import NO_OUTCOME
from certify.dataset.tasks import TASKS
from certify.errors import InputError, SettingError
from certify.formats.audit import ERRORS_AT, Audit, Call, Judgement, Pick
from certify.formats.target_settings import Reading
from certify.tables.columns import as_text
from certify.tables.readers import open_table
from certify.tables.spelling import NUMBER, Matcher, group_key, loose_key, plain_number
from certify.text import folded, joined, listed, quoted, suggestion

Sheet = Path | pd.DataFrame
CALLS: tuple[Call, ...] = get_args(Call)
_NEW = re.compile(r"(?i)^new\s*:\s*(?=\S)")


def known_name(name: str, judgements: Iterable[Judgement]) -> str:
    """Return a reviewer's name, in its earlier spelling if only case or spacing differ."""
    known = dict.fromkeys(item.reviewer for item in judgements)
    alike = (other for other in known if folded(other) == folded(name))
    return name if name in known else next(alike, name)


def both_notes(first: str | None, second: str | None) -> str | None:
    """Return a note that holds both."""
    if not first or not second:
        return first or second
    return second if first in second else first if second in first else f"{first}\n{second}"


def is_outcome(label: str, audit: Audit) -> bool:
    return bool(label) and (label in audit.classes or label not in NO_OUTCOME)


def known_outcomes(audit: Audit, named: Iterable[str | None]) -> ClassNames:
    """Return the model's classes, and the further outcomes that reviewers have named."""
    if TASKS[audit.task].is_numeric:
        return ClassNames([])
    classes = ClassNames(audit.classes)
    further = (label for label in dict.fromkeys(named) if label and not classes.find(label))
    return ClassNames([*audit.classes, *further])


def outcome_of(
    label: str | None, audit: Audit, known: ClassNames, *, may_be_new: bool
) -> str | None:
    """Return a typed outcome in its known spelling. Raise where it may be a slip."""
    if label is None:
        return None
    if found := known.find(label):
        return found
    if not is_outcome(label, audit):
        raise SettingError(
            f'{quoted(label)} is no true outcome. Leave it blank, and judge "unsure".'
        )
    if named := _named_outcome(audit):
        may_be_new = may_be_new or group_key(label) != group_key(named)
    if not (may_be_new or TASKS[audit.task].is_numeric or audit.question):
        raise SettingError(
            f"the true outcome {quoted(label)} is none of {listed(audit.classes)}."
            f"{suggestion(label, audit.classes)} If it is a class that the model lacks, write "
            f"{quoted(f'new: {label}')} once in the sheet."
        )
    return label


def _named_outcome(audit: Audit) -> str | None:
    """Recorded probabilities name only the favorable outcome. The other is "not" that."""
    return (
        audit.classes[0]
        if audit.deciding.prediction and audit.deciding.favorable and audit.classes
        else None
    )


def require_two_outcomes(audit: Audit, judgements: Iterable[Judgement]) -> None:
    """Raise for a possible misspelling where any other word confirms an unfavorable prediction."""
    known = Matcher(audit.classes)
    others = {
        loose_key(j.label): j.label for j in judgements if j.label and known.find(j.label) is None
    }
    if (named := _named_outcome(audit)) and len(others) > 1:
        raise InputError(
            f"Besides {quoted(named)} there can be one true outcome, but the judgements have "
            f"{listed(others.values())}. Write each outcome in one way."
        )


def judgement_of(pick: Pick, audit: Audit, typed: str, label: str | None) -> Call | None:
    """Return the judgement. A true outcome is enough for Level 1, and must not contradict it."""
    if audit.question and (
        label or folded(typed) not in ("", *answers_to(audit.question).values())
    ):
        words = joined(answers_to(audit.question), word="or")
        raise SettingError(f"a reply has no true outcome and no reasons. Judge it as {words}.")
    call = next((name for name in CALLS if name == folded(typed)), None)
    if typed and call is None:
        hint = suggestion(typed, CALLS)
        raise SettingError(
            f"the judgement {quoted(typed)} must be {joined(CALLS, word='or')}.{hint}"
        )
    wrong = None if label is None else _is_wrong(pick, audit, label)
    if call is None and label is not None:
        if audit.certifying and audit.certifying.level == 2:
            raise SettingError(
                "the true outcome says nothing about reasons. Judge it in the sheet."
            )
        if wrong is None:
            raise SettingError(
                "the true outcome does not settle it, since the audit has no --tolerance. Judge it "
                "in the sheet."
            )
        return "wrong prediction" if wrong else "right"
    if call not in (None, "unsure") and wrong not in (None, call in ERRORS_AT[1]):
        raise SettingError(
            f"the judgement {quoted(call)} contradicts the true outcome {quoted(label)}, since the "
            f"model answered {quoted(pick.prediction)}. Correct one of them."
        )
    return call


def has_two_outcomes(audit: Audit) -> bool:
    """Two recorded classes do not show that there is no third, which the model never predicts."""
    return len(audit.classes) == 2 and bool(audit.model or _named_outcome(audit))


def lacks_outcome(audit: Audit, call: Call | None) -> bool:
    """Return whether the draw needs the true outcome, and this judgement alone does not give it."""
    if not audit.for_outcomes or call in (None, "unsure"):
        return False
    return TASKS[audit.task].is_numeric or (call in ERRORS_AT[1] and not has_two_outcomes(audit))


def _is_wrong(pick: Pick, audit: Audit, label: str) -> bool | None:
    if TASKS[audit.task].is_numeric:
        if not re.fullmatch(NUMBER, pick.prediction):
            raise SettingError("the audit's copy of the answer is damaged. Restore audit.json.")
        if not re.fullmatch(NUMBER, label):
            raise SettingError(
                f"the true outcome {quoted(label)} must be a number, written like 1200.5."
            )
        if audit.tolerance is None:
            return None
        # In binary, 1.1 − 1.0 is a little more than 0.1.
        allowed = Decimal(str(audit.tolerance).removesuffix("%"))
        if isinstance(audit.tolerance, str):
            allowed *= abs(Decimal(label)) / 100
        return abs(Decimal(label) - Decimal(pick.prediction)) > allowed
    if (found := Matcher(audit.classes).find(label)) is not None:
        return audit.classes[found] != pick.prediction
    named = _named_outcome(audit)
    return named is None or pick.prediction == named


_OWN = ["row", "judgement", "true outcome", "note", "model's answer", "confidence", "reasons"]
_ID = "audit"


def _inert(value: object) -> str:
    """A spreadsheet would take some text for a formula. An apostrophe keeps it text."""
    text = "" if value is None or value is pd.NA or value != value else str(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not re.fullmatch(NUMBER, text) else text


def _until_looks(audit: Audit) -> list[str]:
    """Return for each of a fixed draw's picks how many more judgements its look takes."""
    ends = audit.certifying.picks_by_look if audit.certifying else []
    return [
        f"{left:,} more to judge" if left else f"look {number} of {len(ends)}: hand the sheet in"
        for number, (start, end) in enumerate(pairwise([0, *ends]), 1)
        for left in reversed(range(end - start))
    ]


def write_sheet(
    audit: Audit, picks: Iterable[Pick], values: pd.DataFrame, heat_maps: Mapping[int, str]
) -> bytes:
    """Return the sheet for reviewers. An image's reasons are the name of its heat map's file."""
    writer = csv.writer(text := io.StringIO())
    values = values.add_prefix("data: ")
    if until := _until_looks(audit):
        values.insert(0, "until the next look", until)
    writer.writerow([*_OWN, *values.columns, _ID])
    for pick, cells in zip(picks, values.astype(object).to_numpy().tolist(), strict=True):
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


def sheet_name(sheet: Sheet) -> str:
    return "DataFrame" if isinstance(sheet, pd.DataFrame) else str(sheet)


def read_sheet(
    sheet: Sheet, audit: Audit, reviewer: str, at: datetime, earlier: Iterable[Judgement]
) -> list[Judgement]:
    """All of the sheet's judgements, or an error. Rows that were left blank are not judged."""
    picks, found = {str(pick.row): pick for pick in audit.picks}, dict[int, Judgement]()
    records, name = list(_records(sheet)), sheet_name(sheet)
    written = (cells["true outcome"] for cells in records)
    declared = (_NEW.sub("", text) for text in written if _NEW.match(text))
    named = [*(item.label for item in earlier), *(x for x in declared if is_outcome(x, audit))]
    known = known_outcomes(audit, named)
    for cells in records:
        if not any(cells.values()):
            continue
        pick = picks.get(plain_number(cells["row"]))
        if pick is None or cells[_ID] not in ("", audit.id):
            raise InputError(
                f"{name}: row {quoted(cells['row'])} is no pick of this audit. Use the sheet from "
                "its folder."
            )
        label = cells["true outcome"].removeprefix("'") or None
        try:
            typed = cells["judgement"]
            typed = stored_call(audit.question, typed) if audit.question else typed
            label = label and (known.find(label) or _NEW.sub("", label))
            label = outcome_of(label, audit, known, may_be_new=False)
            call = judgement_of(pick, audit, typed, label)
            if label is None and lacks_outcome(audit, call):
                raise SettingError(
                    f'{quoted(call)} does not say what is true. Fill in "true outcome", or judge '
                    'it "unsure".'
                )
        except SettingError as error:
            raise InputError(f"{name}: for row {pick.row}, {error}") from error
        if call is None and cells["note"]:
            raise InputError(
                f'{name}: row {pick.row} has a note but no judgement. Add one, such as "unsure".'
            )
        if call is not None:
            if pick.row in found:
                raise InputError(f"{name}: row {pick.row} is judged twice. Remove one line.")
            found[pick.row] = Judgement(
                row=pick.row,
                judgement=call,
                label=label,
                note=cells["note"] or None,
                reviewer=reviewer,
                at=at,
            )
    return list(found.values())


def _records(sheet: Sheet) -> Iterator[dict[str, str]]:
    table, wanted = open_table(sheet, Reading(footer_rows=0)), [*_OWN[:4], _ID]
    table.require_unambiguous(wanted)
    present = {folded(name): name for name in table.columns if folded(name) in wanted}
    if "row" not in present or present.keys().isdisjoint(_OWN[1:3]):
        raise InputError(
            f'{sheet_name(sheet)}: a sheet needs the columns "row" and "judgement". Keep its '
            "header."
        )
    for rows in table.batches(list(present.values())):
        columns = [as_text(rows.cells[name]).to_pylist() for name in present.values()]
        for cells in zip(*columns, strict=True):
            yield dict.fromkeys(wanted, "") | {
                k: (v or "").strip() for k, v in zip(present, cells, strict=True)
            }
