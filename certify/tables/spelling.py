"""When two spellings mean the same value."""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal

from certify.notices import Notice
from certify.text import folded

NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?"
TRUTH = {"true": "1", "false": "0"}

# What other software writes for "no value". Among numbers these are missing; among groups, text.
ERROR_CELLS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)
_DOTS = {f".{letter}" for letter in ("", "_", *string.ascii_letters)}  # Stata, SAS and SPSS.
MARKERS = ERROR_CELLS | _DOTS | {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "<NA>"}

_PLACEHOLDER = re.compile(
    r"unknown|missing|undefined|unspecified|undisclosed|declined|refused|no[ _](answer|data)"
    r"|not[ _](known|recorded|available|stated|specified|given|provided|disclosed|reported)"
    r"|(prefers? not|declined?|refused?) to (say|answer|state|disclose|(self.)?identify)"
    r"|n\.?/?a\.?|nan|null|none|\(blank\)|[-–—.?]+"
)
_MISSING_NUMBER = re.compile(r"-1|-9+|99+")


def is_placeholder(text: str) -> bool:
    """Return whether it is a word that people and programs write where they have no value."""
    if text[-1:].isdigit():
        return False
    return text.strip() in MARKERS or bool(_PLACEHOLDER.fullmatch(folded(text)))


def may_be_missing(text: str) -> bool:
    """Return whether it is a placeholder, or a number such as -999 that often serves as one."""
    return is_placeholder(text) or bool(_MISSING_NUMBER.fullmatch(plain_number(text.strip())))


def missing_codes(groups: Collection[str]) -> list[str]:
    """Return the groups that may stand for no value. A number does only beside two others."""
    codes = sorted(filter(may_be_missing, groups))
    return codes if len(groups) - len(codes) > 1 else list(filter(is_placeholder, codes))


def plain_number(text: str) -> str:
    """Return `1` for `1.0` and `+1e0`. Anything that is no number stays as it is."""
    if not re.fullmatch(NUMBER, text):
        return text
    digits = f"{Decimal(text):f}"
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def value_key(text: str) -> str:
    """Return a key that is equal for `1`, `1.0` and `TRUE`, but not for `yes` and `Yes`."""
    text = unicodedata.normalize("NFC", text.strip())
    return TRUTH.get(text.lower()) or plain_number(text)


def code_key(text: str) -> str:
    """Return a key that is equal for `1` and `1.0`, not for `1.1` and `1.10`, or `1` and `01`."""
    text = text.strip()
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]*)(\.0*)?", text):
        return plain_number(text)
    is_number = re.fullmatch(NUMBER, text)
    return re.sub(r"^(-?)\.", r"\g<1>0.", text.removeprefix("+")) if is_number else text


def twin_numbers(texts: Iterable[str]) -> frozenset[str]:
    """Return the numbers that several of these codes spell, as `1.1` and `1.10` do."""
    codes = {code_key(text) for text in texts if re.fullmatch(NUMBER, text.strip())}
    return frozenset(key for key, count in Counter(map(plain_number, codes)).items() if count > 1)


def class_key(text: str, twins: Collection[str]) -> str:
    """Return `loose_key`, but keep apart the codes that spell one of these numbers."""
    key = loose_key(text)
    return code_key(text) if key in twins and re.fullmatch(NUMBER, text.strip()) else key


def loose_key(text: str) -> str:
    """Return `value_key` without letter case and spacing."""
    if text.isascii() and text.isalnum() and text[0].isalpha():  # Most are, and this is quick.
        return TRUTH.get(key := text.lower(), key)
    return folded(value_key(text))


def name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, spacing or Unicode form."""
    return folded(unicodedata.normalize("NFKC", name).replace("\ufeff", "").replace("\u200b", ""))


def group_key(text: str) -> str:
    """Return a key that also ignores full-width letters and closing punctuation."""
    text = folded(unicodedata.normalize("NFKC", text))
    return text.rstrip(".,;: ") or text


class Matcher:
    """Finds a value among known ones, loosening the match only while it stays unambiguous."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = list(known)
        self._levels: list[tuple[Callable[[str], str], dict[str, list[int]]]] = []
        for key in (str, value_key, loose_key):
            indices = defaultdict(list)
            for index, value in enumerate(self._known):
                indices[key(value)].append(index)
            self._levels.append((key, dict(indices)))

    def find(self, text: str) -> int | None:
        for key, indices in self._levels:
            if found := indices.get(key(text)):
                return found[0] if len(found) == 1 else None
        return None


def merge_spellings(counts: Mapping[str, int], key: Callable[[str], str]) -> list[list[str]]:
    """Return the spellings of each value, its most common one first."""
    merged = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text != text.strip(), text)):
        merged[key(text)].append(text)
    return list(merged.values())


def merge_note(column: str, spellings: list[str], name: str) -> Notice:
    return Notice("spellings-merged", column=column, spellings=spellings, name=name)


def natural(text: str) -> tuple[bool, Decimal, str]:
    """Return a sort key that puts 9 before 10."""
    number = re.fullmatch(NUMBER, text)
    return not number, Decimal(text) if number else Decimal(0), text
