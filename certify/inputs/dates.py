"""Which spellings of a date fit every value of a column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from certify.inputs.cells import is_text
from certify.inputs.spelling import MARKERS
from certify.text import quoted

ISO = "ISO8601"

_DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SPELLINGS = (ISO, *(day + time for day in _DAYS for time in _TIMES))
_SHAPE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}\b|[A-Za-z]{3,9} \d{1,2},? \d{4}")


def parse(texts: Sequence[str | None], spelling: str) -> "pd.Series[Any]":
    """NaT for what does not fit. Times with several offsets are all given in UTC."""
    cleaned = pd.Series([text and text.strip() for text in texts], dtype=object)
    try:
        return pd.to_datetime(cleaned, format=spelling, errors="coerce")
    except ValueError:
        return pd.to_datetime(cleaned, format=spelling, errors="coerce", utc=True)


def iso(moment: pd.Timestamp) -> str:
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")


@dataclass
class DateSpelling:
    stated: str | None = None
    fitting: Sequence[str] | None = None
    """The spellings that fit all values so far; None until one is seen."""
    example: str = ""
    """The first value, or else one that does not fit."""
    broken: bool = False
    """Whether it began with a date, but has values that no one spelling fits."""

    @property
    def spelling(self) -> str | None:
        return self.fitting[0] if self.fitting else None

    def observe(self, values: pa.Array) -> None:
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            self.fitting = [ISO]
        elif is_text(values) and self.fitting != []:
            distinct = pc.unique(pc.utf8_trim_whitespace(values)).drop_null()
            present = distinct.filter(pc.invert(pc.is_in(distinct, pa.array(["", *MARKERS]))))
            if len(present):
                self._narrow(present)

    def _narrow(self, present: pa.Array) -> None:
        if self.fitting is None:
            self.example = present[0].as_py()
            usual = _SPELLINGS if _SHAPE.match(self.example) else ()
            choices = [self.stated] if self.stated else usual
            self.fitting = [item for item in choices if _misfit([self.example], item) is None]
        texts = present.to_pylist() if self.fitting else []
        misfits = {item: _misfit(texts, item) for item in self.fitting}
        self.fitting = [item for item, misfit in misfits.items() if misfit is None]
        if misfits and not self.fitting:
            self.broken, self.example = True, next(iter(misfits.values())) or ""

    def doubt(self, column: str) -> str | None:
        """Why the values cannot be turned into dates with certainty."""
        if self.stated and self.fitting == []:
            return (
                f"holds {quoted(self.example)}, which is no date like {quoted(self.stated)}. "
                "Correct the value, or dates under read."
            )
        if self.broken:
            return (
                f"holds dates, but {quoted(self.example)} is not written like the first. Correct "
                f"it, or add read: {{text: [{column}]}} if the model takes them as they are."
            )
        orders = {
            ISO if item.startswith("%Y") else item.replace("%B", "%b")
            for item in self.fitting or ()
        }
        if self.stated or (len(orders) < 2 and "%y" not in (self.spelling or "")):
            return None
        options = " or ".join(f'"{item}"' for item in self.fitting or ())
        return (
            f"holds {quoted(self.example)}, which could be more than one date. Add read: "
            f"{{dates: {{{column}: SPELLING}}}} to the target, with {options}."
        )

    def canonical(self, texts: list[str | None]) -> list[str | None]:
        """Dates in one spelling, and any other text as it is."""
        if self.spelling is None:
            return texts
        pairs = zip(texts, parse(texts, self.spelling), strict=True)
        return [text if pd.isna(moment) else iso(moment) for text, moment in pairs]


def _misfit(texts: list[str], spelling: str) -> str | None:
    try:
        unread = parse(texts, spelling).isna().to_numpy()
    except (ValueError, re.error):  # The stated spelling is none.
        return texts[0]
    return texts[unread.argmax()] if unread.any() else None
