"""Scores for fairness: between groups, under counterfactuals, and through proxies."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.bounds.concordance import Concordance
from certify.bounds.draws import uniform
from certify.bounds.weighted import weighted_median
from certify.dataset.attributes import SMALL_SHARE, UNKNOWN, codes_of
from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.formats.tolerances import ErrorTolerance
from certify.notices import Notice
from certify.scores.attribute_effects import by_attribute
from certify.scores.batch import SIDES, Batch, chosen_classes, review_outcome, review_tolerance
from certify.scores.counterfactuals import (
    essential_count,
    review_combinations,
    review_recodings,
    review_values,
)
from certify.scores.predictions import require_probabilities
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, SetAside, register
from certify.scores.texts import Terms, chosen_terms, predict_with_terms
from certify.scores.variants import Encoder, RankedClassifier, RankingEncoder


@register()
def favorable_decision(batch: Batch) -> Scores:
    """1 where the decision is favorable. The statistic compares the groups."""
    merited = batch.is_favorable(batch.known_labels)
    return Scores(batch.is_favorable(batch.predictions), severity=np.where(merited, 1.0, np.nan))


@register(review=review_outcome)
def given_outcome(batch: Batch, *, outcome: str | None = None) -> Scores:
    """1 where the prediction is this outcome, whether or not that is favorable."""
    return Scores(np.isin(batch.predictions, chosen_classes(batch.dataset, outcome)))


@register()
def merited_favorable_decision(batch: Batch) -> Scores:
    """The same, among the rows whose true outcome is favorable."""
    merited = batch.is_favorable(batch.labels)
    return Scores(batch.is_favorable(batch.predictions), among=merited, label_decides=["among"])


@register()
def favorable_decision_by_truth(batch: Batch) -> Scores:
    """The same, apart for the rows whose true outcome is favorable and for the others."""
    merited = np.where(np.isnan(batch.labels), np.nan, batch.is_favorable(batch.labels))
    return Scores(
        batch.is_favorable(batch.predictions),
        parts=(merited, ["unfavorable", "favorable"]),
        label_decides=["parts"],
    )


def _ratings(batch: Batch) -> Floats:
    if scores := batch.dataset.vocabulary.scores:
        return np.where(np.isnan(batch.predictions), np.nan, scores.numbers(batch.rows.cells))
    return batch.predictions if batch.is_regression else batch.probability(batch.dataset.favorable)


def _is_high_best(dataset: Dataset, best: str) -> bool:
    """Either the scheme or the target can say that low scores are the good ones."""
    return "low" not in (best, dataset.target.favorable_scores)


def _review_ratings(dataset: Dataset, *, best: str) -> Iterable[Notice]:
    if (best, dataset.target.favorable_scores) == ("low", "high"):
        raise DoesNotFit(Notice("best-scores-differ"))
    if not dataset.task.is_numeric and dataset.vocabulary.scores is None:
        require_probabilities(dataset)
        chosen_classes(dataset, None)
    target = dataset.target
    if dataset.task.is_numeric and target.prediction and best == "high" and not target.score_side:
        return [Notice("direction-not-stated", column=target.prediction, key="favorable")]
    return []


def _median_rating(context: PrepareContext, *, best: str) -> float | Floats:
    """With segments, each row gets the median of its own."""
    parts = [(_ratings(batch), context.shares_of(batch)) for batch in context.scored_batches()]
    ratings, shares = map(np.concatenate, zip(*parts, strict=True))
    if not (known := ~np.isnan(ratings) & (shares > 0)).any():
        raise DoesNotFit(Notice("no-ratings"))
    ratings, shares = ratings[known], shares[known]
    side = "above" if _is_high_best(context.dataset, best) else "below"
    if context.segments:
        members = context.segments.members(np.flatnonzero(context.scored)[known])
        medians = [weighted_median(ratings[at], shares[at]) if len(at) else 0.0 for at in members]
        context.by_segment = True
        context.notes.append(Notice("median-rating-by-segment", side=side))
        return np.array(medians)[context.segments.index]
    median = weighted_median(ratings, shares)
    context.notes.append(Notice("median-rating", side=side, median=median))
    return median


@register(review=_review_ratings, prepare=Prepare(_median_rating))
def good_score(batch: Batch, *, prepared: float | Floats, best: str) -> Scores:
    """1 where the number, or the favorable outcome's probability, is better than the median."""
    ratings = _ratings(batch)
    median = prepared[batch.rows.numbers] if isinstance(prepared, np.ndarray) else prepared
    return Scores(ratings > median if _is_high_best(batch.dataset, best) else ratings < median)


def _taken(dataset: Dataset, by: Sequence[str]) -> list[str]:
    """The attributes that reach the model, in their own columns or recoded."""
    return [name for name in by or dataset.attributes if dataset.carried(name).inputs]


def _review_variance(
    dataset: Dataset,
    *,
    by: Sequence[str] = (),
    threshold: float | None = None,
    terms: Terms | None = None,
) -> Iterator[Notice]:
    names = list(by or dataset.attributes)
    if dataset.task.is_numeric and threshold is None:
        raise DoesNotFit(Notice("needs-variance-threshold"))
    if dataset.target.text:
        chosen_terms(terms or {}, by)
        yield Notice("only-texts-with-terms")
        return
    for name in names:
        if name in dataset.carried(name).own and name not in dataset.attributes[name].column_names:
            raise DoesNotFit(Notice("attribute-mapped-elsewhere", name=name))
    yield from review_values(dataset, names)
    yield from review_combinations(dataset, names)


def _variance(batch: Batch, predictions: np.ma.MaskedArray, by: Sequence[str]) -> Floats:
    """Where values are tried in turn, one attribute's many must not dilute another's effect."""
    names, sets = by or list(batch.dataset.attributes), [predictions]
    if not batch.dataset.target.text and (count := essential_count(batch.dataset, names)):
        sets += [predictions[:, :count], *(batch.predict_counterfactuals([name]) for name in names)]
    # Centered on the row's own prediction, so that equal predictions give exactly 0.
    each = [np.ma.filled((item - batch.predictions[:, None]).var(axis=1), np.nan) for item in sets]
    return np.asarray(np.max(each, axis=0))


@register(review=_review_variance)
def protected_variance(
    batch: Batch,
    *,
    by: Sequence[str] = (),
    threshold: float | None = None,
    terms: Terms | None = None,
) -> Scores:
    """Variance of each row's prediction over all combinations of protected values.

    For classes, 1 where any combination changes the decision.
    """
    chosen = chosen_terms(terms or {}, by) if batch.dataset.target.text else None
    if chosen:
        predictions, among = predict_with_terms(batch, chosen)
    else:
        predictions, among = batch.predict_counterfactuals(by), None
    if batch.is_regression and threshold is not None:
        variance = _variance(batch, predictions, by)
        counted = variance >= threshold
        scores = Scores(variance, counted=counted, among=among, severity=variance)
    else:
        changed = np.ma.filled((predictions != batch.predictions[:, None]).mean(axis=1), np.nan)
        counted, threshold = changed > 0, None
        scores = Scores(counted, among=among, severity=changed)
    if not batch.wants_counterexamples:
        return scores
    found = by_attribute(batch, predictions, counted & ~batch.unanswered, by, chosen, threshold)
    return replace(scores, counterexamples=found)


def _review_inputs(dataset: Dataset, *, by: Sequence[str] = ()) -> Iterator[Notice]:
    if taken := _taken(dataset, by):
        yield Notice("attributes-used", names=taken)
    yield from review_recodings(dataset, by or list(dataset.attributes))


@register(review=_review_inputs)
def protected_inputs(batch: Batch, *, by: Sequence[str] = ()) -> Scores:
    """How many protected attributes reach the model. It is the same for every row."""
    count = len(_taken(batch.dataset, by))
    return Scores(np.full(batch.size, count), counted=np.full(batch.size, count > 0))


_REFERENCE_ROWS = 2000
_HELD_OUT_ROWS = 12_000
_ROWS_OF_A_SIDE = 2000
_MAX_GROUPS = 50
_MAX_FINER_GROUPS = 15
_MIN_MEMBERS = 5


def _review_neighbors(
    dataset: Dataset, *, by: Sequence[str] = (), tolerance: ErrorTolerance | None = None
) -> Iterator[Notice]:
    yield from review_tolerance(dataset, tolerance=tolerance)
    yield from review_recodings(dataset, by or list(dataset.attributes))


def _index_neighbors(
    context: PrepareContext, *, by: Sequence[str] = ()
) -> tuple[Encoder, Any, Floats]:
    from sklearn.neighbors import BallTree

    dataset = context.dataset
    protected = [item for name in by or dataset.attributes for item in dataset.carried(name).inputs]
    batch, encoder = context.held_out_batch(), Encoder(context.space, protected)
    predictions = batch.predictions
    known = ~np.isnan(predictions)
    return encoder, BallTree(encoder(batch.inputs)[known]), predictions[known]


@register(
    review=_review_neighbors,
    prepare=Prepare(_index_neighbors, SetAside(_REFERENCE_ROWS, one_in=3)),
)
def same_as_neighbor(
    batch: Batch, *, prepared: tuple[Encoder, Any, Floats], tolerance: ErrorTolerance | None = None
) -> Scores:
    """1 where the most similar of some other rows gets the same prediction."""
    encoder, index, predictions = prepared
    nearest = index.query(encoder(batch.inputs), return_distance=False)[:, 0]
    return Scores(~batch.task.differ(predictions[nearest], batch.predictions, tolerance))


class _Guesser:
    """Boosted trees that also see the best weighted sum of the inputs.

    Trees alone miss a group that shows only in the difference between two inputs.
    """

    def __init__(
        self, encoder: RankingEncoder, inputs: Floats, is_member: Mask, usable: Mask
    ) -> None:
        """The rows are in random order, and the first usable ones of each side are learned."""
        sides = (usable & is_member, usable & ~is_member)
        rows = np.sort(np.concatenate([np.flatnonzero(side)[:_ROWS_OF_A_SIDE] for side in sides]))
        inputs, is_member = inputs[rows], is_member[rows]
        self._center, self._scale = inputs.mean(axis=0), inputs.std(axis=0).clip(1e-12)
        scaled = (inputs - self._center) / self._scale
        self._weights = np.zeros(scaled.shape[1])
        # With fewer rows for each input, the sum would fit these rows alone, and mislead the trees.
        if len(scaled) >= 10 * scaled.shape[1]:
            ridge = scaled.T @ scaled + 1e-6 * len(scaled) * np.eye(scaled.shape[1])
            self._weights = np.linalg.solve(ridge, scaled.T @ (is_member - is_member.mean()))
        self._trees = RankedClassifier(encoder, self._with_sum(inputs), is_member.astype(float))

    def _with_sum(self, inputs: Floats) -> Floats:
        return np.column_stack([inputs, (inputs - self._center) / self._scale @ self._weights])

    def leaning(self, inputs: Floats) -> Floats:
        return self._trees.leaning(self._with_sum(inputs))


class _Group(NamedTuple):
    attribute: str
    division: int
    """0 for the target's groups, and else the place of a finer division."""
    code: int
    name: str


class _Revealed(NamedTuple):
    group: _Group
    encoder: RankingEncoder
    guesser: _Guesser


class _Trial:
    """One attribute in the held-out rows. Two thirds of them teach, and one third judges.

    Only its own columns are left out, so that declaring another attribute hides nothing.
    """

    def __init__(self, context: PrepareContext, batch: Batch, name: str) -> None:
        order = np.argsort(batch.uniform("proxy trial"), kind="stable")
        self._name = name
        self._encoder = RankingEncoder(context.space, context.dataset.attributes[name].column_names)
        self._inputs = self._encoder(batch.inputs.take(order))
        # Whole units judge, or a guesser that has learned people by heart would seem the best.
        units = context.sampling.first_rows(context.held_out)[batch.rows.numbers[order]]
        draws = uniform(context.seed, "proxy trial", units)
        self._judges = draws < np.sort(draws)[batch.size // 3]
        self._divisions = [groups.take(order) for groups in _divisions(batch, name)]

    def groups(self) -> Iterator[_Group]:
        """Yield the largest of each division first. Of two, one stands for both."""
        for division, groups in enumerate(self._divisions):
            codes, names = codes_of(groups), groups.dictionary.to_pylist()
            sizes = np.bincount(codes[codes != UNKNOWN], minlength=len(names))
            order = np.argsort(-sizes, kind="stable")[: 1 if len(names) == 2 else _MAX_GROUPS]
            if not division or len(names) <= _MAX_FINER_GROUPS:
                yield from (_Group(self._name, division, int(at), names[at]) for at in order)

    def _sides(self, group: _Group | None) -> tuple[Mask, Mask]:
        """The members, and the rows that are known to be members or not."""
        if group is None:
            return codes_of(self._divisions[0]) == UNKNOWN, np.ones_like(self._judges)
        codes = codes_of(self._divisions[group.division])
        return codes == group.code, codes != UNKNOWN

    def attempt(self, group: _Group | None) -> Concordance | None:
        """Return how well a group, or else the lack of one, is told. None for too few rows."""
        (is_member, known), judges = self._sides(group), self._judges
        sides = (is_member, known & ~is_member)
        if min((side & part).sum() for side in sides for part in (judges, ~judges)) < _MIN_MEMBERS:
            return None
        guesser = _Guesser(self._encoder, self._inputs, is_member, known & ~judges)
        members, others = (guesser.leaning(self._inputs[side & judges]) for side in sides)
        return Concordance.of(members, others)

    def learn(self, group: _Group) -> _Revealed:
        guesser = _Guesser(self._encoder, self._inputs, *self._sides(group))
        return _Revealed(group, self._encoder, guesser)


def _divisions(batch: Batch, name: str) -> list[pa.DictionaryArray]:
    attribute = batch.dataset.attributes[name]
    return [attribute.names(batch.rows), *attribute.finer(batch.rows)]


def _promise(group: _Group, found: Concordance) -> float:
    """The trial's figure, less what luck may have added. A finer group has to show more."""
    if group.division:
        return found.lower(0.01)
    return found.estimate - math.sqrt(found.estimate * (1 - found.estimate) / found.pairs)


def _untried(context: PrepareContext, name: str, tried: Collection[_Group]) -> Iterator[Notice]:
    attribute = context.dataset.attributes[name]
    sizes = attribute.sizes(context.subject.table)
    codes = [group.code for group in tried if (group.attribute, group.division) == (name, 0)]
    if np.count_nonzero(sizes) < 2:
        yield Notice("one-group-to-guess", name=name)
    elif not codes or np.count_nonzero(sizes) > 2:
        left = np.setdiff1d(np.flatnonzero(sizes), codes)
        is_small = sizes[left] < SMALL_SHARE * context.dataset.rows
        for code, rare in (("small-groups-not-guessed", True), ("groups-not-guessed", False)):
            if groups := [{name: attribute.groups[at]} for at in left[is_small == rare]]:
                yield Notice(code, groups=groups)


def _fit_guesser(context: PrepareContext, *, by: Sequence[str] = ()) -> _Revealed:
    """Learn the group that a trial on the held-out rows finds easiest to tell from the rest."""
    batch, attributes = context.held_out_batch(), context.dataset.attributes
    trials = {
        name: _Trial(context, batch, name)
        for name in by or attributes
        if not set(context.space.used) <= set(attributes[name].column_names)
    }
    if not trials:
        raise DoesNotFit(Notice("no-other-inputs"))
    tried = {
        group: found
        for trial in trials.values()
        for group in trial.groups()
        if (found := trial.attempt(group))
    }
    if not tried:
        raise DoesNotFit(Notice("no-group-to-learn"))
    best = max(tried, key=lambda group: _promise(group, tried[group]))
    context.remarks.append(Notice("best-revealed", group={best.attribute: best.name}))
    for name, trial in trials.items():
        context.notes += _untried(context, name, tried)
        blanks = trial.attempt(None)
        if blanks and blanks.bounds(0.05).lower > max(0.5, tried[best].estimate):
            context.notes.append(Notice("blanks-revealed", name=name))
    return trials[best.attribute].learn(best)


@register(prepare=Prepare(_fit_guesser, SetAside(_HELD_OUT_ROWS, one_in=2)))
def revealed_group(batch: Batch, *, prepared: _Revealed, by: Sequence[str] = ()) -> Scores:
    """How strongly the other inputs point to the group. The statistic ranks its members.

    A blank in any attribute is in doubt, since it may be why the trial did not choose that one.
    """
    group, attributes = prepared.group, batch.dataset.attributes
    blanks = [attributes[name].codes(batch.rows) == UNKNOWN for name in by or attributes]
    codes = codes_of(_divisions(batch, group.attribute)[group.division])
    return Scores(
        prepared.guesser.leaning(prepared.encoder(batch.inputs)),
        among=codes != UNKNOWN,
        parts=((codes == group.code).astype(float), SIDES),
        unsure={"group": np.logical_or.reduce(blanks)},
    )
