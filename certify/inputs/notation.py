"""How a column writes its numbers: the decimal mark, and any mark between thousands."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from certify.inputs.cells import all_match
from certify.inputs.spelling import NUMBER
from certify.text import quoted

_PLAIN = f"^({NUMBER}|[-+]?[iI]nf(inity)?)$"
_SPACES = " \u00a0\u202f\u2009"
_TICKS = "'’"
_OTHER = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    marks = (_OTHER[decimal], _SPACES, _TICKS)
    groups = [f"[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+" for mark in marks]
    if decimal == ".":
        groups.append("[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores.
    bare = NUMBER.removeprefix("[-+]?").replace(r"\.", f"[{decimal}]")
    return f"^[-+−]?({bare}|[iI]nf(inity)?|({'|'.join(groups)})([{decimal}][0-9]*)?)$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_ANY = "|".join(_PATTERNS.values())
_ANY_NUMBER = re.compile(_ANY)


def is_decorated(text: str) -> bool:
    """Whether it is a number in a spelling that is not read, such as `(12)`, `12-` or `$12`."""
    return re.fullmatch(r"[-(]?[$€£¥]? ?\d[\d.,\uff0e ]*[$€£¥%]?[-)]?", text) is not None


def is_number(text: str) -> bool:
    return _ANY_NUMBER.match(text.strip()) is not None


@dataclass
class Notation:
    decimal: str = "."
    is_plain: bool = True
    """Whether the numbers can be read as they stand."""
    marks: dict[str, str] = field(default_factory=dict)
    """For each mark that occurs, a value that has it."""
    ruled_out: dict[str, str] = field(default_factory=dict)
    """For each mark that cannot be the decimal one, a value that shows it."""

    def observe(self, texts: pa.Array, typed: bool) -> pa.Array:
        """Take in distinct texts, and return those that are no numbers."""
        others = texts.filter(pc.invert(pc.match_substring_regex(texts, _PLAIN)))
        if typed or (not len(others) and "," in self.ruled_out):
            return others
        if len(others):
            self.is_plain = False
            if len(words := others.filter(pc.invert(pc.match_substring_regex(others, _ANY)))):
                return words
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

    @property
    def sure(self) -> str | None:
        """The decimal mark, if the column's own values leave only one."""
        return _OTHER[next(iter(self.ruled_out))] if len(self.ruled_out) == 1 else None

    @property
    def thousands(self) -> str | None:
        return next((mark for mark in self.marks if mark != self.decimal), None)

    def settle(self, stated: str | None, usual: str | None) -> str | None:
        """Choose the decimal mark, or else say why that cannot be done."""
        if len(self.ruled_out) == 2:
            values = " and ".join(map(quoted, dict.fromkeys(self.ruled_out.values())))
            return f"holds {values}, which mix decimal marks. Write all its numbers in one way."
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
        if self.is_plain:
            return texts
        texts = pc.replace_substring_regex(texts, self._grouping(), "")
        return pc.replace_substring(pc.replace_substring(texts, ",", "."), "−", "-")

    def plain_text(self, text: str) -> str:
        if self.is_plain or not is_number(text):
            return text
        return re.sub(self._grouping(), "", text).replace(",", ".").replace("−", "-")


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(pc.match_substring_regex(texts, pattern))
