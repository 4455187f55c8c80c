"""A table whose columns may hold codes with value labels, as Stata, SPSS and R write them.

Such a column is read as its codes or as its labels, and in the same way on every pass.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from certify.errors import InputError, SettingError
from certify.formats.target_settings import Reading
from certify.tables.base import Table, as_text, distinct_names, plain
from certify.tables.spelling import value_key
from certify.text import quoted

Form = Literal["labels", "codes"]
Labels = Mapping[object, str]
"""The label of each code."""


class Variable(NamedTuple):
    name: str
    cells: pa.Array
    labels: Labels | None = None


class ValueLabels:
    """The codes that a column holds, and the label of each. A code with none is its own label."""

    def __init__(self, cells: pa.Array, labels: Labels) -> None:
        self._values = pc.unique(plain(cells)).drop_null()
        self.codes: list[str] = as_text(self._values).to_pylist()
        found = [labels.get(value, "").strip() for value in self._values.to_pylist()]
        self.is_complete = all(found)
        uses = Counter(label or code for code, label in zip(self.codes, found, strict=True))
        # Two codes with one label stay two values.
        self.labels = [
            f"{label} ({code})" if label and uses[label] > 1 else label or code
            for code, label in zip(self.codes, found, strict=True)
        ]
        self.meanings = {
            code: label
            for code, label in zip(self.codes, self.labels, strict=True)
            if value_key(code) != value_key(label)
        }
        """The labels that say something else than their codes."""

    def of(self, cells: pa.Array | pa.ChunkedArray) -> pa.Array:
        return pa.array(self.labels, pa.string()).take(pc.index_in(plain(cells), self._values))


class LabelledTable(Table):
    """Until its form is chosen, a column is read as labels if each of its codes has one."""

    def __init__(
        self, name: str, kind: str, variables: Sequence[Variable], stated: Reading
    ) -> None:
        if not variables:
            raise InputError(f"{name}: the table has no columns. Supply the test cases.")
        super().__init__(name, distinct_names([variable.name for variable in variables]))
        self.kind = kind
        self._held = pa.table([variable.cells for variable in variables], names=self.columns)
        self._labels = {
            column: labels
            for column, variable in zip(self.columns, variables, strict=True)
            if variable.labels and (labels := ValueLabels(variable.cells, variable.labels)).meanings
        }
        self._forms: dict[str, Form] = {}
        for wanted, form in stated.value_labels.items():
            if (column := self.find(wanted)) and self.labels_of(column):
                self.choose(column, form)

    def labels_of(self, column: str) -> ValueLabels | None:
        return self._labels.get(self._sources[column])

    def chosen(self, column: str) -> Form | None:
        return self._forms.get(self._sources[column])

    def choose(self, column: str, form: Form) -> None:
        """Fix how a labelled column is read, and record that."""
        if self._forms.setdefault(self._sources[column], form) != form:
            raise SettingError(
                f"One model takes the codes of column {quoted(column)}, and another its labels. "
                "Assess each by itself.",
                "model",
            )
        self.record(value_labels=dict(self._forms))

    def as_stored(self, columns: list[str]) -> pa.Table:
        """Return the columns with their codes."""
        return self._held.select([self._sources[name] for name in columns]).rename_columns(columns)

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        yield pa.table(list(map(self._column, columns)), names=columns)

    def _column(self, source: str) -> pa.Array | pa.ChunkedArray:
        cells, labels = self._held[source], self._labels.get(source)
        if labels is None:
            return cells
        form = self._forms.get(source, "labels" if labels.is_complete else "codes")
        return labels.of(cells) if form == "labels" else cells
