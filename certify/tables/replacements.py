"""Says what `read.replace` changed, without a value that could be one person's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from certify.formats.small_cells import MIN_CELL
from certify.notices import Notice
from certify.tables.spelling import name_key, value_key


def without_personal_values(
    notes: Iterable[Notice], named: Mapping[str, Collection[str]] | None = None
) -> list[Notice]:
    """Return a table's notes as a run may publish them, with replaced values only counted.

    `named` has the columns of groups and outcomes, each with the values that a run names anyway.
    In those columns, these values are quoted, and so are those that ten rows or more share.
    """
    public = {name_key(name): set(map(value_key, own)) for name, own in (named or {}).items()}
    kept: list[Notice] = []
    counted: defaultdict[tuple[str, tuple[tuple[str, str], ...]], list[int]] = defaultdict(list)
    for note in notes:
        kind, values = note.code.removeprefix("used-"), note.values
        if kind not in ("value-replaced", "value-blanked"):
            kept.append(note)
            continue
        known = public.get(name_key(values["column"]))
        old, new = (
            known is not None and (values["rows"] >= MIN_CELL or value_key(text or "") in known)
            for text in (values["old"], values["new"])
        )
        if old and (new or not values["new"]):
            kept.append(note)
            continue
        shown: dict[str, str] = {key: values[key] for key in ("column", "about") if key in values}
        code = note.code.replace("value-", "values-")
        if new and values["new"]:
            code, shown = f"{code}-by", shown | {"new": values["new"]}
        counted[code, tuple(shown.items())].append(values["rows"])
    return kept + [
        Notice(code, **dict(about), count=len(rows), rows=sum(rows))
        for (code, about), rows in counted.items()
    ]
