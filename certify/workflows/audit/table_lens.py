"""A table's rows, explained by their columns."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.evidence.auditor.tables import TableEmbedding
from certify.inputs.explanations import Explainer, explainer_for
from certify.scores.reasoning import review_reasoning, wrong_reasoning
from certify.scores.registry import with_own
from certify.stats.arrays import Mask
from certify.workflows.audit.lens import Grounds, Lens, Rule, Seen

# Explaining takes milliseconds a row where it is exact, and ten times that where it is sampled.
_MOST_EXPLAINED = {True: 4000, False: 1000}


class TableLens(Lens):
    @cached_property
    def _explainer(self) -> Explainer:
        assert self._model is not None
        return explainer_for(self._layout, self._model, self._table, self._seed)

    @property
    def can_explain(self) -> bool:
        return self._model is not None

    @property
    def most_explained(self) -> int:
        return _MOST_EXPLAINED[self._explainer.is_exact]

    def ruled_rows(self) -> Mask:
        has_rule = self.can_explain and self._layout.target.reasoning is not None
        if has_rule:
            review_reasoning(self._layout)
        return np.full(self._layout.rows, has_rule)

    def explain(self, seen: Seen) -> Seen:
        return replace(seen, attributions=self._attributions(seen))

    def _attributions(self, seen: Seen) -> pd.DataFrame:
        if seen.attributions is not None:
            return seen.attributions
        assert self._layout.features is not None
        inputs = self._layout.features.frame(seen.rows.cells)
        values = self._explainer.explain(inputs, seen.answers, seen.rows.numbers)
        return pd.DataFrame(values, columns=inputs.columns)

    def grounds(self, seen: Seen, rule: Rule) -> Grounds:
        attributions, broken = self._attributions(seen), np.full(len(seen.answers), np.nan)
        with suppress(DoesNotFit):
            values = attributions.to_numpy()
            wrong = with_own(partial(wrong_reasoning, self._layout), values, rule)
            broken = np.where(np.isnan(values).any(axis=1), np.nan, wrong)
        return Grounds([own.dropna() for _, own in attributions.iterrows()], broken)

    def fit(self, seen: Seen) -> TableEmbedding:
        return TableEmbedding.fit(seen.context)
