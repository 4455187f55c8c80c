"""Keeps a table's labels from whatever picks or draws its rows."""

from collections.abc import Iterator

import pyarrow as pa

from certify.inputs.features import label_as_input
from certify.inputs.model_files import LoadedModel
from certify.inputs.tables import Table


class WithoutLabels(Table):
    """A table without its labels. A model that insists on the column gets it blank."""

    def __init__(self, table: Table, hidden: str | None, *, blank: bool) -> None:
        super().__init__(table.name, [name for name in table.columns if blank or name != hidden])
        self._hidden = hidden
        self.kind, self.typed, self.reading, self.sha256 = (
            table.kind,
            table.typed,
            table.reading,
            table.sha256,
        )
        self.notes, self.files, self._table = table.notes, table.files, table

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        shown = [name for name in columns if name != self._hidden]
        for rows in self._table.batches(
            shown or [name for name in self.columns if name != self._hidden]
        ):
            blank = pa.nulls(len(rows.numbers), pa.string())
            yield pa.table({name: rows.cells[name] if name in shown else blank for name in columns})


def insists_on(label: str | None, loaded: LoadedModel | None) -> bool:
    """A pipeline that was fitted on a whole table names the label, and then drops it."""
    if loaded is None or label not in (loaded.model.signature.inputs or ()):
        return False
    if label not in loaded.model.signature.ignored:
        raise label_as_input(label)
    return True
