"""The stored cases in memory: their groups, their search, and what they have in common."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from certify.evidence.auditor import traits
from certify.evidence.auditor.tables import TableEmbedding
from certify.formats.audit import Audit, Pick
from certify.stats.arrays import Floats, Ints, Mask
from certify.text import amount, quoted
from certify.workflows.audit.cases import StoredCases

_BANDS = 5
_MOST_COMPARED = 100
_UNKNOWN_RISK = 0.2


class Shelf:
    """A case is known by its place. The picks come first, in their order."""

    def __init__(self, audit: Audit, cases: StoredCases) -> None:
        self.audit, self.cases = audit, cases
        self.rows = cases.rows
        self.places = dict(zip(cases.rows.tolist(), range(len(cases.rows)), strict=True))
        self.risk = np.where(np.isnan(cases.risk), _UNKNOWN_RISK, cases.risk)
        self.groups, self.group_of = self._grouped()
        self._cells = pd.concat([cases.identifiers, cases.values], axis=1)

    def __len__(self) -> int:
        return len(self.rows)

    def _grouped(self) -> tuple[list[str], Ints]:
        predictions = self.cases.predictions
        if self.audit.task == "classification":
            names = list(dict.fromkeys([*self.audit.classes, *predictions]))
            return names, pd.Index(names).get_indexer(pd.Index(predictions)).astype(np.int64)
        numbers = np.array(predictions, dtype=float)
        quantiles = np.quantile(numbers, np.arange(1, _BANDS) / _BANDS)
        cuts = np.unique([float(f"{cut:.3g}") for cut in quantiles])
        ends = list(map(amount, cuts))
        middle = (f"over {low} up to {high}" for low, high in pairwise(ends))
        return [f"up to {ends[0]}", *middle, f"over {ends[-1]}"], np.searchsorted(cuts, numbers)

    def pick(self, place: int) -> Pick:
        if place < len(self.audit.picks):
            return self.audit.picks[place]
        confidence = float(self.cases.confidence[place])
        return Pick(
            row=int(self.rows[place]),
            prediction=self.cases.predictions[place],
            confidence=None if np.isnan(confidence) else confidence,
        )

    def cells(self, place: int) -> dict[str, str]:
        return {str(name): _text(column.iloc[place]) for name, column in self._cells.items()}

    def containing(self, keyword: str) -> Mask:
        """The cases that have each of its words in some value, whatever the case of the letters."""
        found = np.ones(len(self), dtype=bool)
        for word in keyword.casefold().split():
            here = np.zeros(len(self), dtype=bool)
            for codes, texts in self._distinct:
                here |= np.array([word in text for text in texts], dtype=bool)[codes]
            found &= here
        return found

    @cached_property
    def _distinct(self) -> list[tuple[Ints, list[str]]]:
        columns = (pd.factorize(column) for _, column in self._cells.items())
        return [(codes, [*(_text(v).casefold() for v in values), ""]) for codes, values in columns]

    def nearest_first(self, place: int) -> Ints:
        """Texts by the cosine of their words, and others by their distance."""
        if self.audit.medium == "text":
            vectors = self._words[0]
            distances = -(vectors @ vectors[place].T).toarray()[:, 0]
        else:
            distances = ((self._vectors - self._vectors[place]) ** 2).sum(axis=1)
        distances[place] = -np.inf
        return np.argsort(distances, kind="stable")

    @cached_property
    def _words(self) -> tuple[Any, list[str]]:
        columns = (self._cells[name].fillna("") for name in self.audit.media_columns)
        return traits.text_vectors([" ".join(texts) for texts in zip(*columns, strict=True)])

    @cached_property
    def _vectors(self) -> Floats:
        if self.audit.medium == "image" or self.cases.values.columns.empty:
            return self.cases.looks
        frame = self.cases.values.iloc[:, :_MOST_COMPARED]
        columns = TableEmbedding.fit(frame).columns
        return np.hstack([item.embed(frame[item.name])[0].astype(np.float32) for item in columns])

    def traits(self) -> traits.Traits:
        answers = [
            (f"the answer is {quoted(name)}", self.group_of == at)
            for at, name in enumerate(self.groups)
        ]
        families = [answers, *traits.of_columns(self.cases.values)]
        if self.audit.medium == "text":
            families.append(traits.of_words(*self._words))
        elif self.audit.medium == "image":
            families.append(traits.of_looks(self.cases.looks, self.rows))
        return traits.Traits.of(families, len(self))


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value)
