"""What a score's `prepare` step sees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.extras import Bound, Subject
from certify.dataset.feature_domain import FeatureDomain
from certify.dataset.sampling import Sampling
from certify.dataset.segments import Segments
from certify.errors import DoesNotFit
from certify.formats.checklist import Answer
from certify.models.base import Model
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.predictions import NEEDS_MODEL, BatchPredictions

if TYPE_CHECKING:
    from certify.explain.tables import Background

_MIN_ROWS = 10


@dataclass
class PrepareContext:
    subject: Subject
    seed: int
    held_out: Mask
    """The rows that are set aside for this step. They are whole units."""
    scored: Mask
    """The rows that will be scored."""
    background: "Callable[[], Background]"
    sampling: Sampling
    notes: list[Notice] = field(default_factory=list)
    """What the finding's reader must know. One that blocks keeps it from passing."""
    remarks: list[Notice] = field(default_factory=list)
    """What else its reader may want to know."""
    weights: dict[str, float] = field(default_factory=dict)
    """For a projection, each part's share in real use."""
    weighed_rows: int | None = None
    """The rows that those shares come from, unless they are declared."""
    columns: list[str] = field(default_factory=list)
    """Further columns that the score will read."""
    segments: Segments | None = None
    """Each row's segment, if the requirement has `within`."""
    by_segment: bool = False
    """Whether the step makes a row's score depend on its segment."""
    is_weighted: bool = True
    """False if the scores stand for other rows than the test data's, so no weight applies."""
    requirement: str = ""
    """The id of the requirement that is being prepared."""
    answer: Answer | None = None
    """For a checklist item, the evaluator's answer."""

    @property
    def dataset(self) -> Dataset:
        return self.subject.dataset

    @property
    def model(self) -> Model:
        if self.subject.model is None:
            raise DoesNotFit(NEEDS_MODEL)
        return self.subject.model

    @property
    def space(self) -> FeatureDomain:
        return self.background().space

    def held_out_batch(self, fewest: int = _MIN_ROWS) -> Batch:
        numbers = np.flatnonzero(self.held_out)
        if len(numbers) < fewest:
            raise DoesNotFit(Notice("too-few-held-out", rows=len(numbers)))
        return self.batch_of(Bound(self.subject.table, self.dataset), numbers)

    def shares_of(self, batch: Batch) -> Floats:
        """Return how much each of these test rows counts, by its weight and its unit's size."""
        return self.sampling.shares[batch.rows.numbers]

    def scored_batches(self) -> Iterator[Batch]:
        for rows in self.subject.table.batches(self.dataset.needed_columns):
            if (wanted := self.scored[rows.numbers]).any():
                yield Batch(
                    BatchPredictions(self.dataset, self.subject.model, rows.where(wanted)),
                    self.seed,
                )

    def other_table(self, key: str, *, labelled: bool) -> Bound:
        bound = self.subject.extras.table(key, self.dataset, self.model, labelled=labelled)
        self.notes += [Notice.of(note).about(key) for note in bound.dataset.notes]
        return bound

    def shuffled(self, bound: Bound, purpose: str) -> Ints:
        return np.argsort(uniform(self.seed, purpose, np.arange(bound.dataset.rows)), kind="stable")

    def batch_of(self, bound: Bound, numbers: Ints, columns: Sequence[str] = ()) -> Batch:
        """These rows, in their table's order."""
        rows = bound.table.pick(numbers, columns or bound.dataset.needed_columns)
        return Batch(BatchPredictions(bound.dataset, self.subject.model, rows), self.seed)
