"""The protected attributes in words, with those that a scheme leaves untested."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from certify.dossier.numbers import Figures
from certify.dossier.scope import attribute_words
from certify.formats.segments import WITHIN
from certify.formats.target import Protected
from certify.text import joined

_NAMING = ("prohibited", "terms", "directions")
_CONDITIONAL = ("slices", "hazards", "rules")
DECLARED = {*_NAMING, *_CONDITIONAL}
"""The keys of a target under which a requirement can be about an attribute."""


def protected_words(
    protected: Sequence[Protected], items: Sequence[Figures], declared: Mapping[str, Any]
) -> str:
    """Return the attributes, and name those that no limit is about.

    `declared` has the target's keys as JSON. A scheme without any limit judges nothing, and says
    so, so there it is enough that an attribute is measured.
    """
    limited = [item for item in items if item.requirement.limit]
    every = [item.attribute for item in protected]
    covered = {name for item in limited or items for name in _names(item, every, declared)}
    left = [own.attribute for own in protected if not covered & {own.attribute, *own.columns}]
    said = "; ".join(map(attribute_words, protected))
    if not left:
        return said
    which = "requirement with a limit" if limited else "requirement"
    return f"{said}. Not tested: no {which} covers {joined(left, len(left), 'or')}."


def _names(item: Figures, every: list[str], declared: Mapping[str, Any]) -> Iterator[str]:
    """A signed requirement may come from a later release, so this does not validate it."""
    spec, given = item.spec, item.requirement.parameters
    yield from _texts(given.get(WITHIN))
    if item.requirement.by:
        yield from item.requirement.by
        return
    kinds = {name: parameter.type for name, parameter in spec.parameters.items()}
    # Terms stand for the attributes of a text, and nothing changes its other columns.
    has_text = "terms" in kinds.values() and (declared.get("text") or declared.get("prompt"))
    if spec.described().compares_groups or ("attributes" in kinds.values() and not has_text):
        yield from every
    for name, kind in kinds.items():
        for own in (given.get(name), declared.get(kind)) if kind in DECLARED else ():
            if kind in _NAMING:
                yield from _texts(own)
            elif isinstance(own, dict):
                for entry in (entry for entry in own.values() if isinstance(entry, dict)):
                    yield from _texts(entry if kind == "slices" else entry.get("when"))


def _texts(value: object) -> Iterable[str]:
    """The texts in a list, or the keys of a mapping."""
    return [v for v in value if isinstance(v, str)] if isinstance(value, list | dict) else []
