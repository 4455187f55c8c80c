"""Proposes `trim` and `replace` for values that are spelled otherwise than the model knows them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from certify.authoring.guesses import values_of
from certify.models.base import Signature
from certify.tables.columns import Column
from certify.tables.spelling import Matcher, group_key
from certify.text import joined, listed, quoted

_MARK = "?"
_SIGNED = "A run that replaces values lists the assumption rewritten-data beside its verdict."


def tidying(
    columns: Mapping[str, Column],
    signature: Signature | None,
    label: str | None,
    classes: Sequence[str],
    read: Mapping[str, Any],
) -> tuple[dict[str, Any], list[str]]:
    """Return `read` with the proposed settings, and a remark on each.

    `classes` spells the outcomes as the model, its recorded outputs or its training data do.
    """
    read, remarks, stated = dict(read), [], read.get("replace", {})
    if "trim" not in read and _needs_trimming(columns, signature):
        read["trim"] = True
        remarks.append("Texts have spaces around them, which trim removes.")
    changes: dict[str, Mapping[str, str | None]] = {}
    if label and label not in stated and (spellings := _respelled(columns[label], classes)):
        changes[label] = spellings
        pairs = joined(f"{quoted(old)} as {quoted(new)}" for old, new in spellings.items())
        remarks.append(f"This REWRITES THE LABELS to match the predictions, and reads {pairs}.")
    if marked := [name for name in _marked(columns, signature) if name not in (label, *stated)]:
        changes |= {name: {_MARK: None} for name in marked}
        remarks.append(f'In {listed(marked)}, "{_MARK}" seems to stand for a blank.')
    if changes:
        read["replace"] = {**stated, **changes}
        remarks.append(_SIGNED)
    return read, remarks


def _needs_trimming(columns: Mapping[str, Column], signature: Signature | None) -> bool:
    known = [
        value for values in (signature.categories.values() if signature else ()) for value in values
    ]
    if any(isinstance(value, str) and value != value.strip() for value in known):
        return False
    return any(column.has_spaces and bool(values_of(column)) for column in columns.values())


def _respelled(label: Column, classes: Sequence[str]) -> dict[str, str]:
    """The labels that match no class as they are, and exactly one without closing punctuation."""
    matcher, found = Matcher(classes), {}
    for value in values_of(label):
        alike = [name for name in classes if group_key(name) == group_key(value)]
        if matcher.find(value) is None and len(alike) == 1:
            found[value] = alike[0].strip()
    return found


def _marked(columns: Mapping[str, Column], signature: Signature | None) -> Iterator[str]:
    """The columns in which the mark stands among numbers, or among categories that lack it."""
    for name, column in columns.items():
        if signature and signature.inputs and name not in signature.inputs:
            continue
        if known := signature and signature.categories.get(name):
            is_known = _MARK in (str(value).strip() for value in known)
            is_marked = not is_known and _MARK in map(str.strip, column.counts or ())
        else:
            is_marked = column.mixed and (column.first_text or (0, ""))[1] == _MARK
        if is_marked:
            yield name
