"""Texts and images, explained by their words or by a heat map. Only the rule reads the marks."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit, InputError
from certify.evidence.auditor.media import MediaEmbedding
from certify.formats.media import Exhibit
from certify.inputs.media.explaining import Explanation, MediaExplainer
from certify.inputs.media.words import words_of
from certify.inputs.tables import Rows
from certify.scores.marks import agreement, least_overlap
from certify.stats.arrays import Mask
from certify.workflows.audit.lens import Grounds, Lens, Rule, Seen
from certify.workflows.exhibits import exhibits
from certify.workflows.marking import marked_rows

# A text is put to the model about 120 times, and an image about 4 times.
_MOST_MEDIA_EXPLAINED = {"text": 1000, "image": 4000}

log = logging.getLogger("certify")


class MediaLens(Lens):
    def _inputs(self, rows: Rows) -> pd.DataFrame:
        assert self._layout.features is not None
        return self._layout.features.frame(rows.cells)

    @cached_property
    def _explainer(self) -> MediaExplainer | None:
        """It keeps what it has explained."""
        assert self._model is not None
        try:
            explainer = MediaExplainer(self._model, self._layout.target, self._seed)
            if self._layout.target.image:
                explainer.layer(self._inputs(next(self._table.batches(size=1))))
        except DoesNotFit as problem:
            log.warning("The model's answers cannot be explained. %s", problem)
            return None
        return explainer

    @property
    def can_explain(self) -> bool:
        return self._explainer is not None

    @property
    def most_explained(self) -> int:
        return _MOST_MEDIA_EXPLAINED[self._layout.target.medium]

    def ruled_rows(self) -> Mask:
        return marked_rows(self._layout, self._table) & self.can_explain

    def _explanations(self, seen: Seen, *, embed: bool) -> list[Explanation | None]:
        assert self._explainer is not None
        inputs = self._inputs(seen.rows)
        return self._explainer.explain(inputs, seen.answers, seen.rows.numbers, embed=embed)

    def explain(self, seen: Seen) -> Seen:
        found = [item and item.embeddings for item in self._explanations(seen, embed=True)]
        known = next((own for own in found if own is not None), None)
        if known is None:
            return seen
        blank = np.full(known.shape, np.nan)
        return replace(seen, embeddings=np.stack([blank if own is None else own for own in found]))

    def grounds(self, seen: Seen, rule: Rule) -> Grounds:
        assert self._explainer is not None
        assert self._layout.media is not None
        weights = [pd.Series(dtype=float)] * len(seen.answers)
        if self._layout.target.text:
            texts = self._inputs(seen.rows).to_numpy().tolist()
            weights = list(map(_by_word, texts, self._explanations(seen, embed=False)))
        overlap, empty = np.full(len(weights), np.nan), np.zeros(len(weights), dtype=bool)
        if self._layout.media.is_marked:
            overlap, _, empty = agreement(self._layout, self._explainer, seen.rows, seen.answers)
        least = least_overlap(self._layout, rule.get("min_overlap"))
        return Grounds(weights, np.where(np.isnan(overlap), np.nan, overlap < least), empty)

    def fit(self, seen: Seen) -> MediaEmbedding:
        if seen.embeddings is None:
            raise InputError(
                f"{self._table.name}: no row could be explained, since the model refuses their "
                "variants. Make it answer those, or use --strategy least-confidence."
            )
        return MediaEmbedding.fit(seen.embeddings[np.isfinite(seen.embeddings).all(axis=(1, 2))])

    def exhibits(self, rows: Rows) -> dict[int, Exhibit]:
        assert self._model is not None
        return exhibits(self._layout, self._model, rows, self._seed, self._explainer)


def _by_word(texts: list[str], explanation: Explanation | None) -> "pd.Series[float]":
    """A word that recurs has the sum of its weights."""
    if explanation is None:
        return pd.Series(dtype=float)
    words = pd.Index([word.text for word in words_of(texts)], dtype=object)
    return pd.Series(explanation.weights, words).groupby(level=0, sort=False).sum()
