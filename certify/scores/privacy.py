"""Whether a model's predictions give away who was in its training data.

A member is a training row, and an outsider is a test row. The attacker knows a row's inputs and
true outcome. Both attacks compare members with outsiders of the same true outcome, so that another
balance of classes in training is not taken for a leak. Each unit gives one outsider, so that the
outsiders are independent.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.extras import Bound
from certify.errors import DoesNotFit
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, SetAside, register
from certify.scores.variants import Encoder

_FITTING_ROWS = 2000
_MIN_ROWS = 20
_MAX_MEMBERS = 40_000
_STRATA = 5
"""Amounts are compared within so many ranges."""
_UNMATCHED = 0.005
"""Pairing stops before a larger share of the members has no outsider of its true outcome left."""
_MIN_OUTSIDERS = 300
"""With fewer, even a threshold above them all may accuse one new outsider in a hundred."""
_MAX_UNLABELLED = 0.05


class _Rows(NamedTuple):
    """Some of a batch's rows, in any order."""

    batch: Batch
    places: Ints

    def part(self, which: slice | Mask) -> "_Rows":
        return self._replace(places=self.places[which])

    @property
    def size(self) -> int:
        return len(self.places)

    @property
    def labels(self) -> Floats:
        return self.batch.labels[self.places]

    @property
    def predictions(self) -> Floats:
        return self.batch.predictions[self.places]

    @property
    def inputs(self) -> pd.DataFrame:
        return self.batch.inputs.iloc[self.places]

    @classmethod
    def of(cls, batch: Batch) -> "_Rows":
        return cls(batch, np.arange(batch.size))


def _shuffled(context: PrepareContext, bound: Bound, numbers: Ints) -> _Rows:
    batch = context.batch_of(bound, numbers)
    purpose = f"membership/{bound.dataset is context.dataset}"
    return _Rows(batch, np.argsort(uniform(context.seed, purpose, batch.rows.numbers)))


def _comparable(context: PrepareContext, training: Bound) -> Mask:
    """Return test rows that are independent, and sampled like the training rows.

    The figures are about members, so the test rows' weights do not apply to the scores.
    """
    dataset, sampling, name = context.dataset, context.sampling, context.dataset.target.weight
    in_use, context.is_weighted = context.held_out | context.scored, False
    if not name or name in training.dataset.columns:
        context.notes += [Notice("attack-unweighted", column=name)] if name else []
        return sampling.one_of_each_unit(in_use, context.seed, weighted=False)
    context.notes.append(Notice("attack-on-plain-sample", column=name))
    label, classes = dataset.vocabulary.label, None
    if label and dataset.target.label and not dataset.task.is_numeric:
        batches = context.subject.table.batches([dataset.target.label])
        classes = np.concatenate([label.read(rows.cells) for rows in batches])
    return sampling.plain_sample(in_use, context.seed, classes)


def _sides(context: PrepareContext) -> tuple[_Rows, _Rows, _Rows]:
    """Return the outsiders that the attacker knows, those that are scored, and the members."""
    training = context.other_table("train_data", labelled=True)
    rows = _comparable(context, training)
    known, scored = (_outsiders(context, rows & own) for own in (context.held_out, context.scored))
    return known, scored, _members(context, training, known, scored)


def _outsiders(context: PrepareContext, wanted: Mask) -> _Rows:
    if (count := int(wanted.sum())) < _MIN_ROWS // 2:
        raise DoesNotFit(Notice("too-few-held-out", rows=count))
    return _shuffled(context, Bound(context.subject.table, context.dataset), np.flatnonzero(wanted))


def _contents(rows: _Rows) -> Hashes:
    inputs = rows.inputs
    numbers = inputs.select_dtypes(["number", "bool"]).columns
    hashed = pd.util.hash_pandas_object(inputs.astype(dict.fromkeys(numbers, float)), index=False)
    return np.asarray(hashed, dtype=np.uint64)


def _members(context: PrepareContext, training: Bound, *outsiders: _Rows) -> _Rows:
    """Return training rows in random order, without the copies that oversampling makes.

    An attack would learn those by heart. Inputs that outsiders have too are simply common.
    """
    members = _shuffled(context, training, context.shuffled(training, "members")[:_MAX_MEMBERS])
    contents = _contents(members)
    is_common = np.isin(contents, np.concatenate(list(map(_contents, outsiders))))
    members = members.part(is_common | ~pd.Series(contents).duplicated().to_numpy())
    if members.size < 2 * _MIN_ROWS:
        raise DoesNotFit(Notice("too-few-members", least=2 * _MIN_ROWS, rows=members.size))
    return members


def _strata_edges(members: _Rows) -> Floats:
    """Return the edges between the true outcomes within which rows are compared."""
    if not members.batch.is_regression:
        return np.arange(0.5, len(members.batch.classes), dtype=np.float64)
    labels = members.labels[~np.isnan(members.labels)]
    if not len(labels):
        raise DoesNotFit(Notice("too-few-rows-for-attack"))
    return np.unique(np.quantile(labels, np.arange(1, _STRATA) / _STRATA))


def _strata(edges: Floats, labels: Floats) -> Floats:
    return np.where(np.isnan(labels), np.nan, edges.searchsorted(labels))


def _clues(rows: _Rows, labels: Floats, edges: Floats) -> Floats:
    """Return what the attacker sees, if these are the true outcomes. The stratum comes first."""
    batch, predictions, strata = rows.batch, rows.predictions, _strata(edges, labels)
    if batch.is_regression:
        return np.column_stack([strata, np.abs(predictions - labels)])
    inputs, of_truth = rows.inputs, np.full(rows.size, np.nan)
    for label in np.unique(labels[~np.isnan(labels)]):
        own = labels == label
        of_truth[own] = batch.support(inputs[own], np.arange(len(batch.classes)) == label)
    right = np.where(np.isnan(predictions), np.nan, predictions == labels)
    return np.column_stack([strata, of_truth, right, batch.support(inputs)]).round(9)


def _assumed_labels(rows: _Rows, *, are_members: bool) -> Floats:
    """Fill each blank with the true outcome that is easiest to attack, so that blanks hide none."""
    batch, guesses = rows.batch, rows.predictions
    if not are_members:
        guesses = np.full(rows.size, np.nan) if batch.is_regression else guesses + 1
        guesses %= max(1, len(batch.classes))
    return np.where(np.isnan(rows.labels), guesses, rows.labels)


def _fit(classifier: Any, members: Floats, outsiders: Floats) -> Any:
    """Fit it to tell members' clues from outsiders', who weigh the same in each stratum."""
    sides = [clues[~np.isnan(clues).any(axis=1)] for clues in (outsiders, members)]
    shared = np.intersect1d(sides[0][:, 0], sides[1][:, 0])
    sides = [clues[np.isin(clues[:, 0], shared)] for clues in sides]
    if min(map(len, sides)) < _MIN_ROWS // 2:
        raise DoesNotFit(Notice("too-few-rows-for-attack"))
    strata = [clues[:, 0].astype(int) for clues in sides]
    outside, inside = map(np.bincount, strata)
    weights = np.append(inside[strata[0]] / outside[strata[0]], np.ones(len(strata[1])))
    is_member = np.repeat([0.0, 1.0], list(map(len, sides)))
    return classifier.fit(np.vstack(sides), is_member, sample_weight=weights)


class _Pairs(NamedTuple):
    tree: Any
    edges: Floats
    rows: Ints
    """The test rows that enter the figure, in order."""
    partners: Floats
    """For each, whether the attack calls its partner a member; NaN if that is not known."""
    unlabelled: Mask
    """For each, whether its partner has no true outcome."""
    alone: Mask
    """For each, whether it only stands in for an outsider, of which its partner found none."""


def _calls_member(tree: Any, rows: _Rows, edges: Floats) -> Floats:
    clues = _clues(rows, rows.labels, edges)
    return np.where(np.isnan(clues).any(axis=1), np.nan, tree.predict(np.nan_to_num(clues)))


def _match(members: Floats, outsiders: Floats) -> Ints:
    """Give the first members each the next outsider of its stratum, or else -1."""
    found = np.full(min(len(members), int(np.count_nonzero(~np.isnan(outsiders)))), -1)
    members = members[: len(found)]
    for stratum in np.unique(members[~np.isnan(members)]):
        own, others = np.flatnonzero(members == stratum), np.flatnonzero(outsiders == stratum)
        found[own[: len(others)]] = others[: len(own)]
    unmatched = np.cumsum((found < 0) & ~np.isnan(members))
    allowed = np.flatnonzero(unmatched <= _UNMATCHED * np.arange(1, len(found) + 1))
    return found[: int(allowed.max(initial=-1)) + 1]


def _places(rows: Ints, batch: Batch) -> tuple[Ints, Mask]:
    """Return where the batch's rows are among these sorted ones, and whether they are at all."""
    places = rows.searchsorted(batch.rows.numbers).clip(max=len(rows) - 1)
    return places, rows[places] == batch.rows.numbers


def _pair_rows(context: PrepareContext) -> _Pairs:
    from sklearn.tree import DecisionTreeClassifier

    known, outsiders, members = _sides(context)
    edges, fitting = _strata_edges(members), min(_FITTING_ROWS, members.size // 2)
    learned, members = members.part(slice(fitting)), members.part(slice(fitting, None))
    tree = _fit(
        DecisionTreeClassifier(max_leaf_nodes=8, min_weight_fraction_leaf=0.02, random_state=0),
        _clues(learned, _assumed_labels(learned, are_members=True), edges),
        _clues(known, _assumed_labels(known, are_members=False), edges),
    )

    blank = np.isnan(outsiders.labels)
    found = _match(_strata(edges, members.labels), _strata(edges, outsiders.labels))
    if not (matched := found >= 0).any():
        raise DoesNotFit(Notice("too-few-rows-for-attack"))
    members = members.part(slice(len(found)))
    # Any spare row can hold the call on a member who found no partner.
    found[~matched] = np.setdiff1d(np.flatnonzero(~blank), found)[: np.count_nonzero(~matched)]
    # An unlabelled outsider that was passed over may have belonged in a pair.
    passed = np.flatnonzero(blank[: found[matched].max()])
    numbers = outsiders.batch.rows.numbers[outsiders.places[np.append(found, passed)]]
    order = np.argsort(numbers)
    return _Pairs(
        tree,
        edges,
        numbers[order],
        np.append(_calls_member(tree, members, edges), np.full(len(passed), np.nan))[order],
        np.append(np.isnan(members.labels), np.ones(len(passed), dtype=bool))[order],
        np.append(~matched, np.zeros(len(passed), dtype=bool))[order],
    )


@register(prepare=Prepare(_pair_rows, SetAside(_FITTING_ROWS, one_in=3)), random=True)
def membership_advantage(batch: Batch, *, prepared: _Pairs) -> Scores:
    """For a member and an outsider of one true outcome, the call on the first less the second."""
    places, paired = _places(prepared.rows, batch)
    calls = _calls_member(prepared.tree, _Rows.of(batch), prepared.edges)
    return Scores(
        prepared.partners[places] - np.where(prepared.alone[places], 0, calls),
        among=paired,
        unlabelled=paired & prepared.unlabelled[places],
        label_decides=["values"],
    )


class _Reference(NamedTuple):
    """The attacker's own model, which tells how hard a row is for one that has not seen it."""

    encoder: Encoder
    trees: Any

    def fit_of(self, rows: _Rows, labels: Floats) -> Floats:
        """Return its probability of each true outcome, or for amounts its error."""
        inputs = self.encoder(rows.inputs)
        if rows.batch.is_regression:
            return np.asarray(np.abs(self.trees.predict(inputs) - labels))
        is_true = self.trees.classes_ == labels[:, None]
        return np.asarray((self.trees.predict_proba(inputs) * is_true).sum(axis=1))


def _fit_reference(context: PrepareContext, rows: _Rows) -> _Reference | None:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    rows = rows.part(~np.isnan(rows.labels))
    if not context.dataset.modality.reads_columns or len(np.unique(rows.labels)) < 2:
        return None
    kind = (
        HistGradientBoostingRegressor
        if rows.batch.is_regression
        else HistGradientBoostingClassifier
    )
    trees = kind(
        max_iter=60, max_leaf_nodes=8, l2_regularization=1.0, early_stopping=False, random_state=0
    )
    encoder = Encoder(context.space)
    return _Reference(encoder, trees.fit(encoder(rows.inputs), rows.labels))


@dataclass(frozen=True)
class _Attack:
    seed: int
    edges: Floats
    reference: _Reference | None
    trees: Any = None
    threshold: float = np.inf

    def clues(self, rows: _Rows, labels: Floats) -> Floats:
        clues = _clues(rows, labels, self.edges)
        if self.reference is None:
            return clues
        expected = self.reference.fit_of(rows, labels)
        return np.column_stack([clues, expected, clues[:, 1] - expected]).round(9)

    def suspicion(self, rows: _Rows, labels: Floats) -> Floats:
        """Return the log odds of being a member; NaN without a prediction or a true outcome.

        Ties are broken at random. Else a few outsiders would shield all members with their odds.
        """
        clues = self.clues(rows, labels)
        odds = self.trees.decision_function(np.nan_to_num(clues))
        odds += 1e-4 * uniform(self.seed, "ties", rows.batch.rows.numbers[rows.places])
        return np.where(np.isnan(clues).any(axis=1), np.nan, odds)

    def accuses(self, rows: _Rows, labels: Floats) -> Floats:
        odds = self.suspicion(rows, labels)
        return np.where(np.isnan(odds), np.nan, odds > self.threshold)

    def may_accuse(self, unlabelled: _Rows) -> Mask:
        """Return whether some true outcome would have each row accused."""
        if unlabelled.batch.is_regression or not unlabelled.size:
            return np.ones(unlabelled.size, dtype=bool)
        each = [
            self.accuses(unlabelled, np.full(unlabelled.size, float(label))) != 0
            for label in range(len(unlabelled.batch.classes))
        ]
        return np.asarray(np.any(each, axis=0))


def _threshold(
    context: PrepareContext, attack: _Attack, outsiders: _Rows, members: _Rows, accused: float
) -> float:
    """Return the odds that at most this share of outsiders exceed, in the members' mix.

    An outsider without a prediction or a true outcome is taken not to exceed them.
    """
    odds = attack.suspicion(outsiders, outsiders.labels)
    odds, strata = odds[known := ~np.isnan(odds)], _strata(attack.edges, outsiders.labels)[known]
    inside, size = _strata(attack.edges, members.labels), len(attack.edges) + 1
    mix = np.bincount(inside[~np.isnan(inside)].astype(int), minlength=size) / members.size
    counts = np.bincount(strata.astype(int), minlength=size)
    if not len(odds):
        raise DoesNotFit(Notice("too-few-rows-for-attack"))
    if (lack := _MIN_OUTSIDERS * float((mix / (counts + 1)).max())) > 1:
        least = int(np.ceil(1.25 * lack * context.dataset.rows / 100)) * 100
        context.notes.append(Notice("too-few-outsiders", least=least))
    order = np.argsort(-odds, kind="stable")
    weights = np.cumsum(
        (mix / np.maximum(counts + np.count_nonzero(~known), 1))[strata[order].astype(int)]
    )
    return float(odds[order][min(len(odds) - 1, int(weights.searchsorted(accused, "right")))])


class _Exposure(NamedTuple):
    rows: Ints
    """The test rows that each stand for one member in the evidence, in order."""
    exposed: Floats
    """For each, whether the attack accuses that member; NaN if the model gave no prediction."""
    unlabelled: Mask
    """For each, whether that hinges on a true outcome that the member lacks."""


def _single_out(context: PrepareContext, *, accused: float) -> _Exposure:
    from sklearn.ensemble import HistGradientBoostingClassifier

    known, outsiders, members = _sides(context)
    attack = _Attack(
        context.seed, _strata_edges(members), _fit_reference(context, known.part(slice(0, None, 2)))
    )
    if attack.reference is not None:
        known = known.part(slice(1, None, 2))
    fitting = min(2 * _FITTING_ROWS, members.size // 2)
    learned, members = members.part(slice(fitting)), members.part(slice(fitting, None))
    trees = _fit(
        HistGradientBoostingClassifier(
            max_iter=60,
            max_leaf_nodes=6,
            min_samples_leaf=10,
            l2_regularization=1.0,
            early_stopping=False,
            random_state=0,
        ),
        attack.clues(learned, _assumed_labels(learned, are_members=True)),
        attack.clues(known, _assumed_labels(known, are_members=False)),
    )
    attack = replace(attack, trees=trees)
    # The margin keeps rounding from moving a row with the threshold's own odds across it.
    attack = replace(
        attack, threshold=_threshold(context, attack, outsiders, members, accused) + 1e-9
    )

    is_labelled = ~np.isnan(outsiders.batch.labels)
    rows = outsiders.batch.rows.numbers[is_labelled][: members.size]
    members = members.part(slice(len(rows)))
    calls, blank = attack.accuses(members, members.labels), np.isnan(members.labels)
    unlabelled = blank.copy()
    if blank.mean() <= _MAX_UNLABELLED:  # Else an assumption would leave out only the exposed.
        unlabelled[blank] = attack.may_accuse(members.part(blank))
    context.remarks.append(Notice("attack-tried", outsiders=int(is_labelled.sum())))
    share = float(np.isnan(np.append(known.batch.labels, outsiders.labels)).mean())
    if share > _MAX_UNLABELLED:
        context.notes.append(Notice("outsiders-unlabelled", share=round(share, 3)))
    return _Exposure(rows, np.where(blank, 0, calls), unlabelled)


@register(
    prepare=Prepare(_single_out, SetAside(4 * _FITTING_ROWS, one_in=2)),
    random=True,
)
def exposed_member(batch: Batch, *, prepared: _Exposure) -> Scores:
    """1 if the attack accuses the training row that this test row stands for."""
    places, paired = _places(prepared.rows, batch)
    return Scores(
        prepared.exposed[places],
        among=paired,
        unlabelled=paired & prepared.unlabelled[places],
        label_decides=["values"],
    )


ATTACKS = frozenset({membership_advantage.__name__, exposed_member.__name__})
"""The scores whose figures are about the training rows."""
