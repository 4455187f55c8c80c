"""The lines of a draft that say what the columns mean, and what they hold."""

from collections.abc import Iterator, Mapping, Sequence

from certify.authoring import guesses
from certify.authoring.draft import CHOOSE, COLUMN, Choice, Line, Setting
from certify.authoring.layouts import Layout
from certify.authoring.needs import Needs
from certify.dataset.ordering import likely_time
from certify.dataset.weights import likely_weights
from certify.notices import Notice
from certify.tables.columns import Column
from certify.text import amount, listed, plural, quoted

_FEW_VALUES = 12
_FEW_CHOICES = 5


def label_line(label: str | None, reason: str) -> Setting:
    if label is None:
        return Setting("label", COLUMN, "the true outcomes, if you have them")
    return Setting("label", label, f"the true outcomes? A guess: {reason}")


def favorable_line(name: str, outcomes: Sequence[str]) -> Line:
    """Return a proposal only if the words tell it. `name` is that of the outcomes' column."""
    remark = "the outcome that benefits the person"
    if told := guesses.favorable(name, outcomes):
        return Setting("favorable", told, f"{remark}? Going by the words, of {listed(outcomes)}")
    if 1 < len(outcomes) <= _FEW_CHOICES:
        return Choice("favorable", outcomes, remark)
    among = f": {listed(outcomes, word='or')}" if outcomes else ""
    return Setting("favorable", CHOOSE, remark + among)


def positive_line(name: str, outcomes: Sequence[str]) -> Setting:
    remark = "the class to detect, for sensitivity, precision and recall"
    if told := guesses.positive(name, outcomes):
        return Setting("positive", told, f"{remark}? Going by the words, of {listed(outcomes)}")
    return Setting("positive", CHOOSE, remark)


def people_lines(
    columns: Mapping[str, Column], outcomes: Sequence[str], needs: Needs
) -> Iterator[Line]:
    """Yield the protected attributes, the unit and the time, which are none of `outcomes`."""
    others = {name: column for name, column in columns.items() if name not in outcomes}
    asked = needs.attributes if "protected" in needs.keys else {}
    entries, lacking = guesses.protected(others, asked)
    for name, groups in asked.items():
        if name in lacking:
            yield f"The scheme asks about {quoted(name)}, and no column looks like it."
        if groups:
            yield f"For {quoted(name)}, the scheme requires the groups {listed(groups, 20)}."
    entries += [{"name": name, "column": COLUMN} for name in lacking]
    if entries:
        yield Setting("protected", entries, "a guess from their names and values")
    else:
        yield Setting("protected", [COLUMN, COLUMN], "for bands: {column: age, cuts: [40]}")
    known = [*columns, *asked]
    if absent := [name for name in dict.fromkeys(needs.names) if name not in known]:
        yield f"The scheme names {listed(absent)}. Give each a column, or an entry under protected."
    if unit := guesses.unit(columns):
        yield Setting("unit", unit, "a guess: one person seems to fill several rows")
    else:
        yield Setting("unit", COLUMN, "if one person can fill several rows")
    if time := likely_time(list(others.values())):
        yield Setting("time", time, "a guess: it seems to say when each row was observed")
    else:
        yield Setting("time", COLUMN, "if the rows are a series in time, as forecasts are")


def weight_lines(
    columns: Mapping[str, Column], outcomes: Sequence[str], inputs: Sequence[str]
) -> Iterator[Line]:
    """Yield the lines for sampling weights. A run stops at a likely column that is no input."""
    if name := likely_weights(columns, [*outcomes, *inputs]):
        remark = f"whether {quoted(name)} holds sampling weights, which a run needs to know"
        yield Choice("weight", [name, False], remark)
    elif name := likely_weights(columns, outcomes):
        yield Setting("weight", name, "if this input of the model also holds sampling weights")
    else:
        yield Setting("weight", COLUMN, "if some rows stand for more cases than others")
    if name:
        yield Setting("max_weight", CHOOSE, "with weights, the largest that a row could have got")


def content_lines(layout: Layout) -> Iterator[Line]:
    """Yield what the reader made of the table, so that a person can see a misreading."""
    yield f"The data has {plural(layout.rows, 'row')} and these columns:"
    for name, column in layout.columns.items():
        yield f"  {quoted(name)} holds {_content(column)}"
    yield from (note for note in layout.table.notes if Notice.of(note).effect != "note")


def _content(column: Column) -> str:
    if column.doubt:
        return column.doubt.removeprefix("holds ")
    most = _FEW_CHOICES if column.kind == "number" else _FEW_VALUES
    if column.counts is not None and len(column.counts) <= most:
        return listed((value for value, _ in column.counts.most_common()), _FEW_VALUES)
    if column.kind == "number":
        return f"numbers from {amount(column.low)} to {amount(column.high)}"
    return (
        plural(len(column.counts), "different value") if column.counts else "many different values"
    )
