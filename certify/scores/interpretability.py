"""Whether a person can foresee what the model will do."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from certify.scores.batch import Batch
from certify.scores.encoding import Encoder
from certify.scores.outcomes import beyond_tolerance, differ, review_tolerance
from certify.scores.registry import Prepare, Scores, SetAside, each_of, register
from certify.scores.study import Study
from certify.stats.arrays import Floats, Mask

_SURROGATE_ROWS = 4000


class AnswerKinds(NamedTuple):
    """The model's answers as parts of a finding, so that a common one cannot hide a rare one."""

    names: Mapping[float, str]
    """The kinds that occur, by the index of the class. For numbers, 1 is far from the usual."""
    usual: float | None = None
    tolerance: float = 0.0

    @classmethod
    def given(cls, study: Study, tolerance: float, *further: Floats) -> "AnswerKinds":
        """Return the kinds among the scored rows' answers and any further ones."""
        answers = np.concatenate([*further, *(item.predictions for item in study.scored_batches())])
        answers = answers[~np.isnan(answers)]
        kinds, names = cls({}), list(study.layout.outcomes.classes)
        if study.layout.outcomes.task == "regression":
            kinds = cls({}, float(np.median(answers)) if len(answers) else 0.0, tolerance)
            names = ["near the median", "far from the median"]
        present = np.unique(kinds.of(answers)).tolist() or [0.0]
        return kinds._replace(names={kind: names[int(kind)] for kind in present})

    def of(self, answers: Floats) -> Floats:
        if self.usual is None:
            return answers
        is_far = beyond_tolerance(answers, np.full(len(answers), self.usual), self.tolerance)
        return np.where(np.isnan(answers), np.nan, is_far)

    def scores(self, answers: Floats, values: Mask) -> Scores:
        """A row with no answer, or one of a kind that was not foreseen, is in every part."""
        kinds = self.of(answers)
        is_stray = ~np.isin(kinds, list(self.names))
        return each_of(
            {
                name: np.where((kinds == kind) | is_stray, values, np.nan)
                for kind, name in self.names.items()
            }
        )


class _Surrogate(NamedTuple):
    encoder: Encoder
    tree: Any
    kinds: AnswerKinds


def _fit_surrogate(study: Study, *, leaves: int, tolerance: float | None = None) -> _Surrogate:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    batch, encoder = study.held_out_batch(), Encoder(study.space)
    known = ~np.isnan(batch.predictions)
    answers = batch.predictions[known]
    kinds = AnswerKinds.given(study, tolerance or 0, answers)
    _, members, counts = np.unique(kinds.of(answers), return_inverse=True, return_counts=True)
    kind = DecisionTreeRegressor if batch.is_regression else DecisionTreeClassifier
    tree = kind(max_leaf_nodes=leaves, random_state=0)
    tree.fit(encoder(batch.inputs)[known], answers, sample_weight=1 / counts[members])
    return _Surrogate(encoder, tree, kinds)


@register(
    review=review_tolerance,
    prepare=Prepare(_fit_surrogate, SetAside(_SURROGATE_ROWS, one_in=3)),
)
def agrees_with_surrogate(
    batch: Batch, *, prepared: _Surrogate, tolerance: float | None = None
) -> Scores:
    """For each kind of answer, 1 where a small tree that was fitted on other rows gives it too."""
    foreseen, answers = prepared.tree.predict(prepared.encoder(batch.inputs)), batch.predictions
    return prepared.kinds.scores(answers, ~differ(batch, foreseen, answers, tolerance))
