"""A requirement's `within`: the columns whose values divide the rows into segments."""

from typing import Literal, NamedTuple, get_args

from pydantic import JsonValue

from certify.errors import SettingError
from certify.text import folded, joined, quoted, suggestion

WITHIN = "within"
"""The parameter that every spec takes, unless it has one of its own by that name."""
MAX_SEGMENTS = 1000
MAX_COLUMNS = 5

Period = Literal["year", "quarter", "month"]
_EXAMPLE = "like [site] or [{column: date, period: quarter}]"


class Division(NamedTuple):
    """A column or a protected attribute. Dates can be cut into periods."""

    name: str
    period: Period | None = None

    def __str__(self) -> str:
        return f"{self.period} of {self.name}" if self.period else self.name

    def stored(self) -> JsonValue:
        return {"column": self.name, "period": self.period} if self.period else self.name


def divisions(value: JsonValue) -> list[Division]:
    """Return what a value of `within` names, or raise `SettingError`."""
    found = [_division(item) for item in (value if isinstance(value, list) else [value])]
    if not 0 < len(found) <= MAX_COLUMNS:
        raise SettingError(f"{WITHIN} must list 1 to {MAX_COLUMNS} columns, {_EXAMPLE}.")
    if len({folded(item.name) for item in found}) < len(found):
        raise SettingError(f"{WITHIN} lists a column twice. Remove one.")
    return found


def _division(item: JsonValue) -> Division:
    given = item if isinstance(item, dict) else {"column": item}
    name, period = given.get("column"), given.get("period")
    for key in given:
        if key not in ("column", "period"):
            raise SettingError(f"{WITHIN} has no key {quoted(key)}. Write it {_EXAMPLE}.")
    if isinstance(name, bool) or not isinstance(name, str | int) or not str(name).strip():
        raise SettingError(f"{WITHIN} must list columns, {_EXAMPLE}.")
    if "period" not in given:
        return Division(str(name))
    known: tuple[Period, ...] = get_args(Period)
    for choice in known:
        if folded(str(period)) == choice:
            return Division(str(name), choice)
    raise SettingError(
        f"period is {quoted(period)}, but must be {joined(known, word='or')}."
        f"{suggestion(period, known)}"
    )
