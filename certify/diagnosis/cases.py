"""A finding's evidence as its statistic saw it, and the two halves of its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints, Mask
from certify.bounds.draws import uniform
from certify.bounds.units import Design
from certify.diagnosis.assessed import Assessed
from certify.dossier.numbers import Figures
from certify.engine.readings import Overview, observe
from certify.engine.segments import segment_column
from certify.formats.report import Finding
from certify.statistics import FindingContext
from certify.statistics import records as evidence
from certify.statistics.sampling import design


@dataclass(frozen=True)
class Cases:
    """One record for each row. Rows outside the finding's segment are excluded."""

    finding: Finding
    context: FindingContext
    records: pa.Table

    @classmethod
    def of(cls, assessed: Assessed, finding: Finding) -> "Cases":
        context = assessed.context(finding)
        records = observe(assessed.evidence(finding), context, Overview())
        for name, value in (finding.segment or {}).items():
            records = evidence.without(records, ~_equal(records, segment_column(name), value))
        return cls(finding, context, records)

    @cached_property
    def figures(self) -> Figures:
        context = self.context
        confidence = context.setup.scheme.confidence
        return Figures(self.finding, context.requirement, context.spec, confidence)

    @cached_property
    def design(self) -> Design | None:
        """Where the target has both, its `unit` counts here and not its `time`."""
        names = self.records.column_names
        kept = [name for name in names if name != evidence.PERIOD or evidence.UNIT not in names]
        return design(self.records.select(kept), self.context)

    @property
    def units(self) -> Ints:
        return self.design.units if self.design else np.arange(len(self.records))

    def among(self, words: str | None = None) -> str | None:
        """Return the rows that it is about in words, given those for a part of them."""
        words = words or self.context.spec.among
        if self.finding.segment:
            return f"{words or 'cases'}{self.figures.in_segment}"
        return words

    def having(self, column: str, value: str | None) -> Mask:
        return _equal(self.records, column, value)


def _equal(records: pa.Table, column: str, value: str | None) -> Mask:
    values = records[column]
    found = pc.is_null(values) if value is None else pc.equal(values, value).fill_null(False)
    return np.asarray(found.to_numpy(), dtype=bool)


def first_half(units: Ints, seed: int) -> Mask:
    """Return the rows of a random half of the units."""
    return uniform(seed, "half for a diagnosis", units) < 0.5
