"""Whether a model's answers give away who was in its training data."""

from typing import Any, NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.scores.batch import Batch
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.stats.arrays import Floats, Ints
from certify.stats.draws import uniform

_FITTING_ROWS = 2000
_FEWEST_ROWS = 20


class _Attack(NamedTuple):
    tree: Any
    rows: Ints
    """The test rows that have a partner among the training rows, in order."""
    partners: Floats
    """For each, whether the attack calls its partner a member."""
    labelled: np.ndarray


def _clues(batch: Batch) -> Floats:
    """What an attacker sees who knows a person's inputs and true outcome."""
    labels, answers = batch.labels, batch.predictions
    if batch.is_regression:
        return np.column_stack([labels, np.abs(answers - labels)])
    right = np.where(np.isnan(answers), np.nan, answers == labels)
    sureness = batch.support(batch.inputs)
    return np.column_stack([labels, right, sureness, (2 * right - 1) * sureness])


def _calls_member(tree: Any, clues: Floats) -> Floats:
    return np.where(np.isnan(clues).any(axis=1), np.nan, tree.predict(np.nan_to_num(clues)))


def _fit_attack(study: Study) -> _Attack:
    from sklearn.tree import DecisionTreeClassifier

    training = study.other_table("train_data", labelled=True)
    order = study.shuffled(training, "membership")
    fitting = min(_FITTING_ROWS, len(order) // 2)
    if fitting < _FEWEST_ROWS:
        raise DoesNotFit(f"train_data needs {2 * _FEWEST_ROWS} rows, but has {len(order):,}.")
    sides = [_clues(b) for b in (study.held_out_batch(), study.batch_of(training, order[:fitting]))]
    sides = [clues[~np.isnan(clues).any(axis=1)] for clues in sides]
    if min(map(len, sides)) < _FEWEST_ROWS // 2:
        raise DoesNotFit("Too few rows have both an answer and a true outcome to learn an attack.")
    tree = DecisionTreeClassifier(
        max_leaf_nodes=8, min_weight_fraction_leaf=0.02, class_weight="balanced", random_state=0
    ).fit(np.vstack(sides), np.repeat([0.0, 1.0], list(map(len, sides))))

    rows = np.flatnonzero(study.scored)
    rows = rows[np.argsort(uniform(study.seed, "partners", rows))][: len(order) - fitting]
    members = order[fitting:][: len(rows)]
    batch = study.batch_of(training, members)
    places = batch.rows.numbers.searchsorted(members)
    calls, labelled = _calls_member(tree, _clues(batch)), ~np.isnan(batch.labels)
    return _Attack(tree, np.sort(rows), calls[places], labelled[places])


@register(
    prepare=Prepare(_fit_attack, lambda layout: min(_FITTING_ROWS, layout.rows // 3)), random=True
)
def membership_advantage(batch: Batch, *, prepared: _Attack) -> Scores:
    """Each test row is paired with a training row: the attack's call on that, less on this."""
    places = prepared.rows.searchsorted(batch.rows.numbers).clip(max=len(prepared.rows) - 1)
    return Scores(
        prepared.partners[places] - _calls_member(prepared.tree, _clues(batch)),
        among=(prepared.rows[places] == batch.rows.numbers) & prepared.labelled[places],
    )
