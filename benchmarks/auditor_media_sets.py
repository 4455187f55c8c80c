"""The auditor benchmark's texts and images. Each has one model; a seed splits the rows in half."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import bccd, esnli, snips, synimg
from benchmarks.auditor_sets import Split
from benchmarks.examining import Examined
from certify.auditor.learning.cases import Judged, MediaEmbedding
from certify.scores.reasoning import MIN_OVERLAP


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


MEDIA_SETS = {
    "SynImg": MediaSet(lambda _: synimg.examined(), (500 / 12_000,), synimg.MIN_OVERLAP),
    "e-SNLI": MediaSet(esnli.examined, (50 / 9842, 0.1)),
    "Snips": MediaSet(snips.examined, (0.05,)),  # The paper has no K for it.
    "BCCD": MediaSet(bccd.examined, (1000 / 8654,)),
}
