"""How a column writes its numbers and its dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from certify.tables.base import all_match, is_text
from certify.tables.spelling import MARKERS, NUMBER
from certify.text import quoted

_PLAIN = f"^({NUMBER}|[-+]?[iI]nf(inity)?)$"
_SPACES = " \u00a0\u202f\u2009"
_TICKS = "'’"
_PERCENT = f"[{_SPACES}]?%"
_PLAIN_PERCENT = rf"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+){_PERCENT}$"
_OTHER = {".": ",", ",": "."}
_RESPELLED = {",": ".", "−": "-", "%": "e-2"}
"""With an exponent, 7% is the same float as 0.07, which a division does not ensure."""

ISO = "ISO8601"

_DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
    "%d%b%Y",  # Stata and SAS.
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SPELLINGS = (ISO, *(day + time for day in _DAYS for time in _TIMES), "%d%b%Y:%H:%M:%S")
_SHAPE = re.compile(
    r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}\b|[A-Za-z]{3,9} \d{1,2},? \d{4}|\d\d?[A-Za-z]{3}\d{4}\b"
)


def _pattern(decimal: str) -> str:
    marks = (_OTHER[decimal], _SPACES, _TICKS)
    groups = [f"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+" for mark in marks]
    if decimal == ".":
        groups.append("[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores.
    bare = NUMBER.removeprefix("[-+]?").replace(r"\.", f"[{decimal}]")
    digits = f"([0-9]+|{'|'.join(groups)})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[-+−]?({bare}|[iI]nf(inity)?|({digits})({_PERCENT})?)$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_ANY = "|".join(_PATTERNS.values())
_ANY_NUMBER = re.compile(_ANY)


def is_decorated(text: str) -> bool:
    """Return whether it is a number in a spelling that is not read, such as `(12)` or `$12`."""
    return re.fullmatch(r"[-(]?[$€£¥]? ?\d[\d.,\uff0e ]*[$€£¥%]?[-)]?", text) is not None


def is_number(text: str) -> bool:
    return _ANY_NUMBER.match(text.strip()) is not None


@dataclass
class Notation:
    """A column's decimal mark and its mark between thousands."""

    decimal: str = "."
    is_plain: bool = True
    """Whether the numbers can be read as they stand."""
    marks: dict[str, str] = field(default_factory=dict)
    """For each mark that occurs, a value that has it."""
    ruled_out: dict[str, str] = field(default_factory=dict)
    """For each mark that cannot be the decimal one, a value that shows it."""
    percent: str | None = None
    """A value with a percent sign, if there is one. It is read as a share: `44%` is 0.44."""
    bare: str | None = None
    """A value without that sign, other than zero."""

    def observe(self, texts: pa.Array, typed: bool) -> pa.Array:
        """Take in distinct texts, and return those that are no numbers."""
        others = texts.filter(pc.invert(pc.match_substring_regex(texts, _PLAIN)))
        if typed:
            return self._observe_typed(texts, others)
        self.observe_bare(texts)
        if not len(others) and "," in self.ruled_out:
            return others
        if len(others):
            self.is_plain = False
            if len(words := others.filter(pc.invert(pc.match_substring_regex(others, _ANY)))):
                return words
            self.percent = self.percent or _first(_matching(others, "%"))
        if self.percent:
            texts = pc.replace_substring_regex(texts, _PERCENT, "")
        marked = _matching(texts, f"[.,{_SPACES}{_TICKS}]")
        if not len(marked):
            return marked
        for mark, forms in {".": ".", ",": ",", " ": _SPACES, "'": _TICKS}.items():
            if mark not in self.marks and len(found := _matching(marked, f"[{forms}]")):
                self.marks[mark] = found[0].as_py()
        for mark, pattern in _PATTERNS.items():
            if mark not in self.ruled_out and not all_match(marked, pattern):
                fits = pc.match_substring_regex(marked, pattern)
                self.ruled_out[mark] = marked.filter(pc.invert(fits))[0].as_py()
        return others.slice(0, 0)

    def observe_bare(self, texts: pa.Array) -> None:
        self.bare = self.bare or _first(_matching(texts, "^[^%]*[1-9][^%]*$"))

    def _observe_typed(self, texts: pa.Array, others: pa.Array) -> pa.Array:
        """A format with types has no marks to settle, but may hold percentages as text."""
        self.observe_bare(texts)
        if not len(others):
            return _matching(texts, "[1-9]") if self.percent else others
        if self.bare or not all_match(others, _PLAIN_PERCENT):
            return others
        self.is_plain, self.percent = False, self.percent or _first(others)
        return others.slice(0, 0)

    @property
    def sure(self) -> str | None:
        """Return the decimal mark, if the column's own values leave only one."""
        return _OTHER[next(iter(self.ruled_out))] if len(self.ruled_out) == 1 else None

    @property
    def thousands(self) -> str | None:
        return next((mark for mark in self.marks if mark != self.decimal), None)

    def settle(self, stated: str | None, usual: str | None) -> str | None:
        """Choose the decimal mark, or else say why that cannot be done."""
        if len(self.ruled_out) == 2:
            values = " and ".join(map(quoted, dict.fromkeys(self.ruled_out.values())))
            return f"holds {values}, which mix decimal marks. Write all its numbers in one way."
        if self.percent and self.bare:
            return (
                f"holds {quoted(self.percent)} and {quoted(self.bare)}. Write all its numbers with "
                "a percent sign, or none."
            )
        self.decimal = self.sure or stated or (usual if usual in self.marks else None) or "."
        self.is_plain &= self.decimal == "." or "." not in self.marks
        if stated in self.ruled_out:
            return (
                f"holds {quoted(self.ruled_out[stated])}, which is no number if the decimal mark "
                f'is "{stated}". Correct the value, or decimal under read.'
            )
        mark = next((mark for mark in ".," if mark in self.marks), None)
        if mark is None or self.sure or stated or usual == mark:
            return None
        return (
            f'holds {quoted(self.marks[mark])}, where "{mark}" could mean two things. Add read: '
            f'{{decimal: "{mark}"}} or read: {{thousands: "{mark}"}} to the target.'
        )

    def _grouping(self) -> str:
        return f"[{_OTHER[self.decimal]}{_SPACES}{_TICKS}]"

    def plain(self, texts: pa.Array) -> pa.Array:
        """Return the numbers with a decimal point and no marks between thousands or after them."""
        if self.is_plain:
            return texts
        texts = pc.replace_substring_regex(texts, self._grouping(), "")
        for old, new in _RESPELLED.items():
            texts = pc.replace_substring(texts, old, new)
        return texts

    def plain_text(self, text: str) -> str:
        if self.is_plain or not is_number(text):
            return text
        return re.sub(self._grouping(), "", text).translate(str.maketrans(_RESPELLED))


def _first(texts: pa.Array) -> str | None:
    return str(texts[0].as_py()) if len(texts) else None


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(pc.match_substring_regex(texts, pattern))


def parse(texts: Sequence[str | None], spelling: str) -> "pd.Series[Any]":
    """Return the dates, with NaT for what does not fit. Mixed offsets are converted to UTC."""
    cleaned = pd.Series([text and text.strip() for text in texts], dtype=object)
    try:
        return pd.to_datetime(cleaned, format=spelling, errors="coerce")
    except ValueError:
        return pd.to_datetime(cleaned, format=spelling, errors="coerce", utc=True)


def iso(moment: pd.Timestamp) -> str:
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")


@dataclass
class DateSpelling:
    """The formats, such as `%d/%m/%Y`, in which a column's values can be read as dates."""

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
            self.fitting = [
                item for item in choices if _first_mismatch([self.example], item) is None
            ]
        texts = present.to_pylist() if self.fitting else []
        mismatches = {item: _first_mismatch(texts, item) for item in self.fitting}
        self.fitting = [item for item, mismatch in mismatches.items() if mismatch is None]
        if mismatches and not self.fitting:
            self.broken, self.example = True, next(iter(mismatches.values())) or ""

    def doubt(self, column: str) -> str | None:
        """Return why the values cannot be turned into dates with certainty, if so."""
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
        """Return dates in one spelling, and any other text as it is."""
        if self.spelling is None:
            return texts
        pairs = zip(texts, parse(texts, self.spelling), strict=True)
        return [text if pd.isna(moment) else iso(moment) for text, moment in pairs]


def _first_mismatch(texts: list[str], spelling: str) -> str | None:
    try:
        unread = parse(texts, spelling).isna().to_numpy()
    except (ValueError, re.error):  # The stated spelling is none.
        return texts[0]
    return texts[unread.argmax()] if unread.any() else None
