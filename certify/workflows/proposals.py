"""What a table's columns look like they mean. These are only shown, for a person to confirm."""

import re
from collections.abc import Collection, Mapping, Sequence

from certify.inputs.columns import Column
from certify.inputs.spelling import MARKERS, group_key, natural

_LABELS = (
    "label target y outcome class truth actual true intent default defaulted approved hired "
    "selected recid churn fraud survived"
)
_LIKELY_LABELS = "income credit risk price value bond bail salary"
_PREDICTIONS = "prediction predicted pred yhat"
_UNITS = "person customer patient applicant user client subject employee candidate"
_PROTECTED = (
    "sex gender race ethnicity ethnic age religion disability disabled nationality citizenship "
    "marital pregnant pregnancy veteran orientation native foreign caste geschlecht sexe sexo"
)
_NOT_OF_PEOPLE = "housing house building account vehicle car loan"
_GOOD = "approve approved accept accepted hire hired good grant granted pass selected survived"
_BAD = "default defaulted recid churn fraud denied rejected reoffend risk"
_FEW = 50


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _mentions(name: str, words: str) -> bool:
    return not _words(name).isdisjoint(words.split())


def values_of(column: Column) -> list[str]:
    """Its distinct values in order, or none if it has many."""
    values = {column.tidy(text) for text in column.counts or ()} - MARKERS
    return sorted(values, key=natural) if len(values) <= _FEW else []


def prediction(columns: Mapping[str, Column]) -> str | None:
    return next((name for name in columns if _mentions(name, _PREDICTIONS)), None)


def label(
    columns: Mapping[str, Column], inputs: Collection[str], classes: Sequence[str]
) -> tuple[str, str] | None:
    """The likeliest column of true outcomes, and why."""
    taken = {*inputs, prediction(columns), unit(columns)}
    spare = [name for name in columns if name not in taken]
    others = [name for name in spare if not _mentions(name, _PROTECTED)]
    wanted = set(map(group_key, classes))
    fitting = [
        name for name in spare if wanted and set(map(group_key, values_of(columns[name]))) == wanted
    ]
    for names, reason in (
        (fitting if len(fitting) == 1 else [], "it holds the model's classes"),
        (others if inputs and len(others) == 1 else [], "the model does not take it"),
        ([name for name in others if _mentions(name, _LABELS)], "going by its name"),
        ([name for name in others if _mentions(name, _LIKELY_LABELS)], "going by its name"),
        ([name for name in others if len(values_of(columns[name])) == 2], "it has two values"),
    ):
        if names:
            whole = [name for name in names if name.casefold() in _LABELS.split()]
            return (whole or names)[-1], reason
    return None


def favorable(name: str, values: Sequence[str]) -> str | None:
    """Only where the words tell. Nothing does for a bare 0 and 1."""
    good = [value for value in values if value.casefold() in _GOOD.split()]
    if len(good) == 1:
        return good[0]
    if len(values) != 2:
        return None
    if _mentions(name, "income salary"):
        return next((value for value in values if value.startswith(">")), None)
    no, yes = values
    if (no.casefold(), yes.casefold()) not in (("0", "1"), ("no", "yes"), ("false", "true")):
        return None
    if _mentions(name, "no not non") or _mentions(name, _BAD) == _mentions(name, _GOOD):
        return None
    return no if _mentions(name, _BAD) else yes


def unit(columns: Mapping[str, Column]) -> str | None:
    """A column that names people, some of whom may come more than once."""
    for name, column in columns.items():
        words, counts = _words(name) - {"id", "no", "number"}, column.counts
        repeats = counts is None or _FEW < len(counts) < counts.total()
        if len(words) == 1 and words <= set(_UNITS.split()) and repeats:
            return name
    return None


def protected(columns: Mapping[str, Column], outcome: str | None) -> list[object]:
    """Entries for the target's `protected`."""
    names = [
        name
        for name in columns
        if name != outcome and _mentions(name, _PROTECTED) and not _mentions(name, _NOT_OF_PEOPLE)
    ]
    families = _one_hot({name: columns[name] for name in names})
    entries: list[object] = [{"name": name, "one_hot": parts} for name, parts in families.items()]
    for name in names:
        column = columns[name]
        if any(name in parts for parts in families.values()):
            continue
        if _mentions(name, "age") and column.kind == "number" and column.low < 40 <= column.high:
            entries.append({"column": name, "cuts": [40]})
        elif len(values_of(column)) > 1:
            entries.append(name)
    return entries


def _one_hot(columns: Mapping[str, Column]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name, column in columns.items():
        if {value.casefold() for value in values_of(column)} in ({"0", "1"}, {"false", "true"}):
            families.setdefault(re.split(r"[_=:]", name)[0], []).append(name)
    return {name: parts for name, parts in families.items() if len(parts) > 1}
