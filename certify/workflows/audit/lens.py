"""What auditing needs of a medium: how its rows are explained, and judged by a rule."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.evidence.auditor.media import MediaEmbedding
from certify.evidence.auditor.tables import Number, TableEmbedding
from certify.formats.media import Exhibit
from certify.inputs.tables import Rows
from certify.stats.arrays import Floats, Ints, Mask
from certify.workflows.targets import Opened

Embedding = TableEmbedding | MediaEmbedding
Rule = Mapping[str, Any]
"""A requirement's parameters, which add to the target's rule on reasoning."""

NO_COLUMNS = TableEmbedding((Number("", 0.0, 1.0),))
"""For the strategies that look at the model's outputs alone."""


@dataclass(frozen=True)
class Seen:
    """Rows that the model answered."""

    rows: Rows
    context: pd.DataFrame
    """Every column that could mark a slice, whether or not the model reads it."""
    answers: Floats
    outputs: Floats
    attributions: pd.DataFrame | None = None
    """For a table's rows, once they are explained."""
    embeddings: Floats | None = None
    """Likewise for texts and images: of each input, whole and masked by its explanation."""

    def take(self, places: Ints) -> "Seen":
        """Without explanations."""
        rows = Rows(self.rows.numbers[places], self.rows.cells.take(places))
        context = self.context.iloc[places].reset_index(drop=True)
        return Seen(rows, context, self.answers[places], self.outputs[places])

    def where(self, mask: Mask) -> "Seen":
        return self.take(np.flatnonzero(mask))

    @staticmethod
    def join(parts: Sequence["Seen"]) -> "Seen":
        """Without explanations."""
        numbers = np.concatenate([part.rows.numbers for part in parts])
        return Seen(
            Rows(numbers, pa.concat_tables([part.rows.cells for part in parts]).combine_chunks()),
            pd.concat([part.context for part in parts], ignore_index=True),
            np.concatenate([part.answers for part in parts]),
            np.concatenate([part.outputs for part in parts]),
        )


class Grounds(NamedTuple):
    """What an auditor's picks were decided on."""

    weights: list["pd.Series[float]"]
    """For each row, the signed weight of each input or word."""
    broken: Floats
    """1 or 0 by the rule on reasoning; NaN where it says nothing."""
    exempt: Mask | bool = False
    """The rows that it can never fault, since there is nothing in them to mark."""


class Lens(ABC):
    def __init__(self, opened: Opened, seed: int) -> None:
        self._table, self._layout, self._model = opened.table, opened.layout, opened.model
        self._seed = seed

    @property
    @abstractmethod
    def can_explain(self) -> bool: ...

    @property
    @abstractmethod
    def most_explained(self) -> int: ...

    @abstractmethod
    def ruled_rows(self) -> Mask:
        """Those that the target's rule can judge. Raises if the rule does not fit."""

    @abstractmethod
    def explain(self, seen: Seen) -> Seen:
        """With what an auditor sees of their explanations."""

    @abstractmethod
    def grounds(self, seen: Seen, rule: Rule) -> Grounds:
        """What has been explained already is not explained again."""

    @abstractmethod
    def fit(self, seen: Seen) -> Embedding:
        """How rows like these become numbers."""

    def exhibits(self, rows: Rows) -> dict[int, Exhibit]:
        return {}
