"""Tells when two names stand for one group, such as `F` and `Female`, or may do so."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from certify.tables.spelling import NUMBER, code_key, is_placeholder, plain_number

_SAME = {
    "female": "female females woman women fem weiblich féminin femme mujer femenino feminino",
    "male": "male males man men masc männlich masculin homme hombre masculino",
    "1": "yes true",
    "0": "no false",
}
_INITIALS = {"f": "female", "w": "female", "m": "male", "y": "1", "n": "0"}
_KIN = (
    "white caucasian",
    "black africanamerican blackorafricanamerican",
    "hispanic latino latina latinx hispanicorlatino",
    "nativeamerican americanindian americanindianoralaskanative",
    "nonbinary nb enby",
)
_WRAPPED = re.compile(r"""b?['"](.+)['"]|\d+ ?[-.:=)] ?(\D+)""")
"""A name in quotes, as Python prints bytes, or after its code, as in `2. Female`."""
_MAX_ABBREVIATION = 4
_MISSPELT = 0.82


def _letters(name: str) -> str:
    """Without accents, and without what parts two words. Signs stay: `A+` is not `A-`."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    plain = plain.replace(" & ", " and ").rstrip(".")
    plain = re.sub(
        r"(?<=\d)\s*(?:[-\u2010-\u2014]|to)\s*(?=\d)", "-", plain
    )  # A range, as 25 - 34.
    plain = re.sub(r"(?<=[<>=≤≥])\s+|\s+(?=\+)", "", plain)
    return re.sub(r"(?<=[^\W\d_])[-\u2010–—_/,.'’\s]+(?=[^\W\d_])", "", plain)


_WORDS = {_letters(word): key for key, words in _SAME.items() for word in words.split()}
_KINDS = {word: kind for kind in _KIN for word in kind.split()}


def joining_keys(names: Sequence[str]) -> list[str]:
    """Return a key for each name, which is equal where they surely are one group."""
    letters = [_letters(name) for name in names]
    keys = [_WORDS.get(text, code_key(text)) for text in letters]
    if "h" in letters:  # Beside hombre or homme, M may be mujer.
        return keys
    words = [(word, key) for word, key in zip(letters, keys, strict=True) if word[1:]]
    usual = {key for word, key in words if word in _WORDS}
    for at, text in enumerate(letters):
        if key := _INITIALS.get(text):
            meant = {other for word, other in words if word.startswith(text)}
            family = {"0", "1"} if key.isdigit() else {"female", "male"}
            if meant == {key} or (not meant and usual & family):
                keys[at] = key
    return keys


def is_initial(name: str) -> bool:
    return len(_letters(name)) == 1


def _abbreviates(short: str, name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", name.casefold()))
    if len(words) > 1:
        main = [word for word in words if word not in ("or", "and", "of")]
        return short == "".join(word[0] for word in main) or (
            len(short) == 1 and len(words[0]) > 1 and words[0].startswith(short)
        )
    return bool(words) and _letters(name).startswith(short) and len(words[0]) > len(short) + 1


def doubtful_pairs(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of distinct groups whose names may stand for one."""
    known = {_letters(name): name for name in names if not is_placeholder(name)}
    kin: defaultdict[str, list[str]] = defaultdict(list)
    usual = [text for text in known if len(text) > 3 and (text in _WORDS or text in _KINDS)]
    two_valued = [name for text, name in known.items() if text in _WORDS or text in ("f", "m")]
    words = {text: name for text, name in known.items() if not re.search(r"\d", text)}
    for text, name in known.items():
        if re.fullmatch(NUMBER, text):
            kin[plain_number(text)].append(name)
            if text in ("0", "1", "2") and two_valued:
                yield name, two_valued[0]
            continue
        if (found := _WRAPPED.fullmatch(name)) and (
            inner := _letters(found[1] or found[2])
        ) in known:
            yield name, known[inner]
        kin[_KINDS.get(text, text.removesuffix("s") if len(text) > 3 else text)].append(name)
        if len(text) <= _MAX_ABBREVIATION and text.isascii() and text.isalpha():
            longer = (other for key, other in words.items() if key[:1] == text[0] and key != text)
            yield from ((name, other) for other in longer if _abbreviates(text, other))
        if text not in _WORDS and text not in _KINDS:
            near = [word for word in usual if abs(len(word) - len(text)) <= 1]
            yield from ((name, known[word]) for word in get_close_matches(text, near, 1, _MISSPELT))
    yield from ((same[0], other) for same in kin.values() for other in same[1:])
