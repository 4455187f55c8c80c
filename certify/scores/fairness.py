"""Scores for fairness."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.declared import named_columns
from certify.inputs.layout import Layout
from certify.scores.answers import require_probabilities
from certify.scores.batch import Batch
from certify.scores.counterfactuals import require_few_combinations
from certify.scores.lookalikes import lookalikes
from certify.scores.outcomes import chosen_classes
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.scores.texts import Terms, chosen_terms, predict_with_terms
from certify.stats.arrays import Floats
from certify.text import amount, listed, quoted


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


def _review_ratings(layout: Layout) -> Iterable[str]:
    if layout.outcomes.task == "classification":
        require_probabilities(layout)
        chosen_classes(layout, None)
    return []


def _median_rating(study: Study, *, best: str) -> float:
    ratings = np.concatenate([_ratings(batch) for batch in study.scored_batches()])
    if np.isnan(ratings).all():
        raise DoesNotFit("No row has a score.")
    median, side = float(np.nanmedian(ratings)), "above" if best == "high" else "below"
    study.notes.append(
        f"A good score is one {side} {amount(median)}, the median of the whole sample. The bounds "
        "treat that as fixed."
    )
    return median


@register(review=_review_ratings, prepare=Prepare(_median_rating))
def good_score(batch: Batch, *, prepared: float, best: str) -> Scores:
    """1 where the number, or the chance of the favorable outcome, is better than the median."""
    return Scores(_ratings(batch) > prepared if best == "high" else _ratings(batch) < prepared)


def _used(layout: Layout) -> frozenset[str]:
    assert layout.features is not None
    return layout.features.used


def _taken(layout: Layout, by: Sequence[str]) -> list[str]:
    """The attributes that reach the model, through their columns or through one of their name."""
    names = by or layout.attributes
    return [name for name in names if _used(layout) & set(named_columns(layout.target, name))]


def _review_variance(
    layout: Layout,
    *,
    by: Sequence[str] = (),
    threshold: float | None = None,
    terms: Terms | None = None,
) -> Iterator[str]:
    names = list(by or layout.attributes)
    if layout.outcomes.task == "regression" and threshold is None:
        raise DoesNotFit(
            "The answers are numbers, so the scheme must say how much variance is too much. Add "
            '"with: {threshold: ...}" to the requirement.'
        )
    if layout.target.text:
        chosen_terms(terms or {}, by)
        yield "Only the texts that hold one of the declared terms were tried."
        return
    require_few_combinations(layout, names)
    for name in names:
        if name in _used(layout) and name not in layout.attributes[name].column_names:
            raise DoesNotFit(
                f"The model uses the column {quoted(name)}, but the target takes that attribute "
                "from another, so it would stay unchanged. Map the attribute to this column."
            )
    for name in filter(layout.is_input, names):
        if len(layout.examples[name]) < 2:
            raise DoesNotFit(
                f"The data has fewer than two values of {quoted(name)}, so there is nothing to "
                "change it to. Supply rows of the other groups."
            )
        yield from _untried_values(layout, name)
    if absent := [name for name in names if not layout.is_input(name)]:
        yield (
            f"The model does not use {listed(absent, word='or')}, so changing that cannot change "
            "an answer. That much holds by construction, and shows nothing about proxies."
        )
    yield from _lookalikes(layout, names)


def _untried_values(layout: Layout, name: str) -> Iterator[str]:
    assert layout.features is not None
    for column in layout.attributes[name].columns:
        feature = layout.features.inputs.get(column.name)
        if feature is not None and column.counts is not None:
            tried = set(map(feature.category, column.counts))
            if untried := [
                v
                for index, v in enumerate(feature.categories)
                if index not in tried and str(v).strip()
            ]:
                yield (
                    f"The model also knows {listed(untried)} for {quoted(name)}. The data has no "
                    "such rows, so that was not tried."
                )


def _lookalikes(layout: Layout, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        yield from lookalikes(layout, name, named_columns(layout.target, name))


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
        # Centered on the row's own answer, so that equal predictions give exactly 0.
        variance = np.ma.filled((answers - batch.predictions[:, None]).var(axis=1), np.nan)
        return Scores(variance, counted=variance >= threshold, among=among, severity=variance)
    changed = np.ma.filled((answers != batch.predictions[:, None]).mean(axis=1), np.nan)
    return Scores(changed > 0, among=among, severity=changed)


def _review_inputs(layout: Layout, *, by: Sequence[str] = ()) -> Iterable[str]:
    names = list(by or layout.attributes)
    used = _taken(layout, names)
    notes = [f"The model takes {listed(used)} as input."] if used else []
    return [*notes, *_lookalikes(layout, names)]


@register(review=_review_inputs)
def protected_inputs(batch: Batch, *, by: Sequence[str] = ()) -> Scores:
    """How many protected attributes reach the model. It is the same for every row."""
    count = len(_taken(batch.layout, by))
    return Scores(np.full(batch.size, count), counted=np.full(batch.size, count > 0))
