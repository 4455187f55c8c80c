"""Splits a data set into the auditor's judged cases and its pool."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from certify.auditor.learning.cases import Cases, Judged, MediaEmbedding
from certify.scores.reasoning import MIN_OVERLAP
from tests.simulations.examining import Examined

K = 50


@dataclass(frozen=True)
class Split:
    cases: Cases
    judged: Judged
    pool: Cases
    answer_key: Judged
    budgets: tuple[int, ...]
    """K, and any further numbers of picks to report."""

    @classmethod
    def of(
        cls,
        cases: Cases,
        judged: Judged,
        training: np.ndarray,
        pool: np.ndarray,
        budgets: tuple[int, ...] = (K,),
    ) -> "Split":
        return cls(
            cases.take(training),
            judged.take(training),
            cases.take(pool),
            judged.take(pool),
            budgets,
        )


class MediaSet(NamedTuple):
    examined: Callable[[Path], Examined]
    shares: tuple[float, ...]
    """K over the pool's size: as in the paper, and then a larger one where that K is tiny."""
    min_overlap: float = MIN_OVERLAP

    def judged(self, rows: Examined) -> Judged:
        level2 = np.where(np.isnan(rows.overlap), np.nan, rows.overlap < self.min_overlap)
        return Judged(rows.answers != rows.truth, level2, rows.truth)

    def split(self, rows: Examined, seed: int) -> Split:
        training, pool = np.array_split(np.random.default_rng(seed).permutation(len(rows.truth)), 2)
        embedding = MediaEmbedding.fit(rows.embeddings[training])
        cases = embedding.cases(rows.embeddings, rows.outputs, rows.answers, False)
        budgets = tuple(round(share * len(pool)) for share in self.shares)
        return Split.of(cases, self.judged(rows), training, pool, budgets)
