"""What a scheme inherits from the one that it extends, and what counts as loosening that.

A model that passes the child has been shown to meet every limit of the parent. `loosenings`
decides this from the two resolved schemes alone, so it also serves for a stored run or a
certificate. It allows a field to differ only in a way that is listed here.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from certify.errors import SettingError
from certify.formats.scheme import Conditions, Requirement, ResolvedScheme, Scheme
from certify.formats.spec import Spec
from certify.text import listed, quoted

_MAY_RISE = ("confidence", "min_rows", "min_audited")
_MAY_FALL = (
    "valid_for_days",
    "max_unlabelled",
    "max_train_overlap",
    "max_duplicates",
    "exclude_groups_under_rows",
    "exclude_groups_under_share",
    "exclude_unknown_groups",
)
_MAY_GROW = ("attributes", "required_groups", "forbidden_assumptions", "not_law", "not_covered")
_OWN = ("id", "version", "title", "description", "shipped", "ancestry")
_COMPOUND = ("conditions", "requirements", "specs")


def inherited_settings(child: Scheme, parent: ResolvedScheme) -> dict[str, Any]:
    """All but the child's names and requirements: what it states, or else the parent's."""
    if child.id == parent.id and child.version <= parent.version:
        raise SettingError(
            f"The scheme that this one extends is also {quoted(child.id)}. Choose another id.", "id"
        )
    settings = {
        key: _merged(key, child, parent)
        for key in Scheme.model_fields
        if key not in (*_OWN, *_COMPOUND, "extends")
    }
    conditions = {
        key: _merged(key, child.conditions, parent.conditions) for key in Conditions.model_fields
    }
    ancestry = [parent.as_ancestor, *parent.ancestry]
    return {**settings, "conditions": conditions, "ancestry": ancestry}


def _merged(key: str, child: Scheme | Conditions, parent: ResolvedScheme | Conditions) -> Any:
    own, inherited = getattr(child, key), getattr(parent, key)
    if key in _MAY_GROW:
        return _union(inherited, own)
    return own if key in child.model_fields_set else inherited


def _union(inherited: Any, own: Any) -> Any:
    if isinstance(inherited, Mapping):
        both = {key: _union(inherited[key], own[key]) for key in inherited if key in own}
        return {**inherited, **own, **both}
    return list(dict.fromkeys([*inherited, *own])) if isinstance(inherited, list) else own


def restated(entry: Requirement, inherited: Requirement, spec: Spec) -> Requirement:
    """An inherited requirement with what the child's entry for it tightens."""
    changes: dict[str, Any] = {
        "spec": entry.spec or inherited.spec,
        "parameters": {**inherited.parameters, **entry.parameters},
        "clause": entry.clause or inherited.clause,
        "limit_from": entry.limit_from or inherited.limit_from,
    }
    if entry.limit not in (None, inherited.limit):
        changes |= {key: getattr(entry, key) for key in ("at_least", "at_most", "limit_from")}
    requirement = inherited.model_copy(update=changes)
    if requirement.spec == inherited.spec:
        requirement = requirement.resolved(spec)
    for loosening in _in_requirement(requirement, inherited):
        raise loosening
    return requirement


def loosenings(child: ResolvedScheme, parent: ResolvedScheme) -> Iterator[SettingError]:
    """Each way in which the child asks less than the parent, or asks something else."""
    for key in ResolvedScheme.model_fields:
        if key not in (*_OWN, *_COMPOUND) and (key != "summary" or parent.summary):
            yield from _in_setting(getattr(child, key), getattr(parent, key), key)
    for key, value in parent.conditions:
        yield from _in_setting(getattr(child.conditions, key), value, "conditions", key)
    own = {item.id: item for item in child.requirements}
    for item in parent.requirements:
        if item.id not in own:
            yield SettingError(f"The inherited requirement {quoted(item.id)} is missing.")
            continue
        yield from _in_requirement(own[item.id], item)
        if child.specs[own[item.id].spec].model_dump() != parent.specs[item.spec].model_dump():
            yield SettingError(f"The spec of {quoted(item.id)} is not the inherited one.")
    if any(child.audited.get(key, item).id != item.id for key, item in parent.audited.items()):
        yield SettingError(
            "A bias audit's table comes from another than the inherited requirement."
        )


def _in_setting(own: Any, inherited: Any, *keys: str) -> Iterator[SettingError]:
    key = keys[-1]
    if key in _MAY_GROW:
        if lost := list(_lost(own, inherited)):
            message = f"{key} drops or changes the inherited {listed(lost)}. Only add to it."
            yield SettingError(message, *keys)
        return
    if key == "assumptions":
        if added := [name for name in own if name not in inherited]:
            yield SettingError(f"The inherited scheme does not assume {listed(added)}.", *keys)
        return
    if key in _MAY_RISE:
        holds, way = own >= inherited, "Raise it, or remove the line."
    elif key in _MAY_FALL:
        holds, way = _or_endless(own) <= _or_endless(inherited), "Lower it, or remove the line."
    else:
        holds, way = own == inherited, "Remove the line."
    if not holds:
        yield SettingError(
            f"{key} is {_shown(own)}, which is looser than the inherited {_shown(inherited)}. "
            f"{'Remove the line.' if isinstance(own, bool) else way}",
            *keys,
        )


def _lost(own: Any, inherited: Any) -> Iterator[str]:
    for item in inherited:
        if item not in own:
            yield item
        elif isinstance(inherited, Mapping):
            if isinstance(inherited[item], list):
                yield from _lost(own[item], inherited[item])
            elif own[item] != inherited[item]:
                yield item


def _or_endless(value: float | None) -> float:
    return math.inf if value is None else value


def _shown(value: object) -> str:
    return str(value).lower()


def _in_requirement(own: Requirement, inherited: Requirement) -> Iterator[SettingError]:
    name = f"the inherited requirement {quoted(inherited.id)}"
    way = "Remove that, or add a requirement with another id."
    if own.spec != inherited.spec:
        yield SettingError(f"The spec of {name} is {inherited.spec}, and stays so. {way}", "spec")
    for key in {**inherited.parameters, **own.parameters}:
        if own.parameters.get(key) != inherited.parameters.get(key):
            yield SettingError(f"Changing {key} changes what {name} means. {way}", "with", key)
    if inherited.clause not in (None, own.clause):
        yield SettingError(f"The clause of {name} cannot change. {way}", "clause")
    if inherited.limit is None:
        return
    side, value = inherited.limit
    if own.limit is None or own.limit.side != side:
        yield SettingError(f"The limit of {name} is missing. Use {side}.", side)
    elif own.limit.value < value if side == "at_least" else own.limit.value > value:
        yield SettingError(
            f"{side} is {own.limit.value}, which is looser than the {value} of {name}. "
            f"{'Raise' if side == 'at_least' else 'Lower'} it, or remove the line.",
            side,
        )
    elif own.limit.value == value and own.limit_from != inherited.limit_from:
        message = f"The limit of {name} is unchanged, and so is its source. Remove limit_from."
        yield SettingError(message, "limit_from")
