"""Scores for fairness."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.notices import Notice
from certify.scores.answers import require_probabilities
from certify.scores.batch import Batch
from certify.scores.counterfactuals import (
    essential_count,
    review_combinations,
    review_recodings,
    review_values,
)
from certify.scores.outcomes import chosen_classes
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.scores.texts import Terms, chosen_terms, predict_with_terms
from certify.stats.arrays import Floats


@register()
def favorable_decision(batch: Batch) -> Scores:
    """1 where the decision is favorable. The statistic compares the groups."""
    merited = batch.is_favorable(batch.known_labels)
    return Scores(batch.is_favorable(batch.predictions), severity=np.where(merited, 1.0, np.nan))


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
    return batch.predictions if batch.is_regression else batch.probability(batch.layout.favorable)


def _review_ratings(layout: Layout) -> Iterable[Notice]:
    if layout.outcomes.task == "classification":
        require_probabilities(layout)
        chosen_classes(layout, None)
    return []


def _median_rating(study: Study, *, best: str) -> float:
    ratings = np.concatenate([_ratings(batch) for batch in study.scored_batches()])
    if np.isnan(ratings).all():
        raise DoesNotFit(Notice("no-ratings"))
    median, side = float(np.nanmedian(ratings)), "above" if best == "high" else "below"
    study.notes.append(Notice("median-rating", side=side, median=median))
    return median


@register(review=_review_ratings, prepare=Prepare(_median_rating))
def good_score(batch: Batch, *, prepared: float, best: str) -> Scores:
    """1 where the number, or the chance of the favorable outcome, is better than the median."""
    return Scores(_ratings(batch) > prepared if best == "high" else _ratings(batch) < prepared)


def _taken(layout: Layout, by: Sequence[str]) -> list[str]:
    """The attributes that reach the model, in their own columns or recoded."""
    return [name for name in by or layout.attributes if layout.carried(name).inputs]


def _review_variance(
    layout: Layout,
    *,
    by: Sequence[str] = (),
    threshold: float | None = None,
    terms: Terms | None = None,
) -> Iterator[Notice]:
    names = list(by or layout.attributes)
    if layout.outcomes.task == "regression" and threshold is None:
        raise DoesNotFit(Notice("needs-variance-threshold"))
    if layout.target.text:
        chosen_terms(terms or {}, by)
        yield Notice("only-texts-with-terms")
        return
    for name in names:
        if name in layout.carried(name).own and name not in layout.attributes[name].column_names:
            raise DoesNotFit(Notice("attribute-mapped-elsewhere", name=name))
    yield from review_values(layout, names)
    yield from review_combinations(layout, names)


def _variance(batch: Batch, answers: np.ma.MaskedArray, by: Sequence[str]) -> Floats:
    """Where values are tried in turn, one attribute's many must not dilute another's effect."""
    names, sets = by or list(batch.layout.attributes), [answers]
    if not batch.layout.target.text and (count := essential_count(batch.layout, names)):
        sets += [answers[:, :count], *(batch.predict_counterfactuals([name]) for name in names)]
    # Centered on the row's own answer, so that equal predictions give exactly 0.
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
    if batch.layout.target.text:
        answers, among = predict_with_terms(batch, chosen_terms(terms or {}, by))
    else:
        answers, among = batch.predict_counterfactuals(by), None
    if batch.is_regression and threshold is not None:
        variance = _variance(batch, answers, by)
        return Scores(variance, counted=variance >= threshold, among=among, severity=variance)
    changed = np.ma.filled((answers != batch.predictions[:, None]).mean(axis=1), np.nan)
    return Scores(changed > 0, among=among, severity=changed)


def _review_inputs(layout: Layout, *, by: Sequence[str] = ()) -> Iterator[Notice]:
    if taken := _taken(layout, by):
        yield Notice("attributes-used", names=taken)
    yield from review_recodings(layout, by or list(layout.attributes))


@register(review=_review_inputs)
def protected_inputs(batch: Batch, *, by: Sequence[str] = ()) -> Scores:
    """How many protected attributes reach the model. It is the same for every row."""
    count = len(_taken(batch.layout, by))
    return Scores(np.full(batch.size, count), counted=np.full(batch.size, count > 0))
