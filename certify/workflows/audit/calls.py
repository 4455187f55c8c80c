"""What a judgement may say, from a sheet or on the screen, and how it fits its true outcome."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import get_args

from certify.errors import InputError, SettingError
from certify.formats.audit import ERRORS_AT, Audit, Call, Judgement, Pick
from certify.inputs.outcomes import NO_OUTCOME
from certify.inputs.spelling import NUMBER, Matcher, loose_key
from certify.text import folded, joined, listed, quoted, suggestion

CALLS: tuple[Call, ...] = get_args(Call)


def is_outcome(label: str, audit: Audit) -> bool:
    return bool(label) and (label in audit.classes or label not in NO_OUTCOME)


def require_known(label: str | None, audit: Audit, typed: str) -> None:
    """An outcome that the model never answers may be true, if the judgement bears it out."""
    if label is None or Matcher(audit.classes).find(label) is not None:
        return
    if not is_outcome(label, audit):
        raise SettingError(
            f'{quoted(label)} is no true outcome. Leave it blank, and judge "unsure".'
        )
    meant = folded(typed) in ERRORS_AT[1] or _named_outcome(audit) is not None
    if not meant and (hint := suggestion(label, audit.classes)):
        raise SettingError(
            f"the true outcome {quoted(label)} is none of {listed(audit.classes)}.{hint} If it is "
            'another one, also judge "wrong prediction".'
        )


def _named_outcome(audit: Audit) -> str | None:
    """Recorded probabilities name only the favorable outcome. The other is "not" that."""
    return (
        audit.classes[0]
        if audit.deciding.prediction and audit.deciding.favorable and audit.classes
        else None
    )


def require_two_outcomes(audit: Audit, judgements: Iterable[Judgement]) -> None:
    """Where any other word confirms an unfavorable answer, a misspelling would hide an error."""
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
    """A true outcome alone is enough for Level 1. It must not contradict the judgement."""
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


def _is_wrong(pick: Pick, audit: Audit, label: str) -> bool | None:
    if audit.task == "regression":
        if not re.fullmatch(NUMBER, pick.prediction):
            raise SettingError("the audit's copy of the answer is damaged. Restore audit.json.")
        if not re.fullmatch(NUMBER, label):
            raise SettingError(
                f"the true outcome {quoted(label)} must be a number, written like 1200.5."
            )
        if audit.tolerance is None:
            return None
        # In binary, 1.1 − 1.0 is a little more than 0.1.
        return abs(Decimal(label) - Decimal(pick.prediction)) > Decimal(str(audit.tolerance))
    if (found := Matcher(audit.classes).find(label)) is not None:
        return audit.classes[found] != pick.prediction
    named = _named_outcome(audit)
    return named is None or pick.prediction == named
