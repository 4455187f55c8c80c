"""Scores for performance."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.formats.declarations import When
from certify.formats.tolerances import ErrorTolerance
from certify.notices import Notice
from certify.scores.batch import SIDES, Batch, chosen_classes, review_outcome, review_tolerance
from certify.scores.conditions import review_when, rows_meeting, unsure_rows
from certify.scores.predictions import require_probabilities
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.scores.reliability import wrong_prediction
from certify.tables.precision import unwidened
from certify.text import amount


@register(review=review_tolerance)
def right_prediction(batch: Batch, *, tolerance: ErrorTolerance | None = None) -> Scores:
    """1 where the prediction is the true class, or near enough to the true number."""
    wrong = wrong_prediction(batch, tolerance=tolerance)
    return replace(wrong, values=np.logical_not(wrong.values))


def _rows_for_median(dataset: Dataset) -> int:
    """Of judged outcomes it takes the same share, since most held-out rows then have none."""
    labelled = int(dataset.judged.sampled.sum()) if dataset.judged else dataset.rows
    wanted = min(500, max(1, labelled // 5)) * dataset.rows // max(1, labelled)
    return wanted if dataset.task.is_numeric else 0


def _median_label(context: PrepareContext) -> float | None:
    """The point that splits the true outcomes most evenly, which matters where many are equal."""
    if not context.dataset.task.is_numeric:
        return None
    batch, judged = context.held_out_batch(fewest=1), context.dataset.judged
    known = ~np.isnan(batch.labels)
    values, index = np.unique(batch.labels[known], return_inverse=True)
    if not len(values):
        raise DoesNotFit(Notice("no-median"))
    counts = np.bincount(index, 1 / judged.chances[batch.rows.numbers[known]] if judged else None)
    return float(values[np.abs(np.cumsum(counts) / counts.sum() - 0.5).argmin()])


def _review_recall(dataset: Dataset) -> Iterable[Notice]:
    if dataset.task.is_numeric:
        yield Notice("amounts-as-two-outcomes")


@register(review=_review_recall, prepare=Prepare(_median_label, _rows_for_median))
def class_recall(batch: Batch, *, prepared: float | None = None) -> Scores:
    """1 where the prediction is the true class. Numbers have two: up to the median, and above."""
    if prepared is None:
        return replace(right_prediction(batch), parts=(batch.labels, batch.classes))
    high = batch.labels > prepared
    return Scores(
        (unwidened(batch.predictions) > prepared) == high,
        parts=(high.astype(float), [f"up to {amount(prepared)}", f"above {amount(prepared)}"]),
        severity=np.abs(batch.predictions - batch.labels),
    )


@register(review=review_outcome)
def outcome_came_true(batch: Batch, *, outcome: str | None = None) -> Scores:
    """Precision: among the rows with this prediction or none, 1 where the outcome is true."""
    classes, predictions = chosen_classes(batch.dataset, outcome), batch.predictions
    return Scores(
        np.isin(batch.labels, classes),
        among=np.isin(predictions, classes) | np.isnan(predictions),
        label_decides=["values"],
    )


@register(review=review_outcome)
def outcome_found(batch: Batch, *, outcome: str | None = None) -> Scores:
    """Recall: among the rows that truly have the outcome, 1 where they are given it."""
    classes = chosen_classes(batch.dataset, outcome)
    due = np.isin(batch.labels, classes)
    return Scores(np.isin(batch.predictions, classes), among=due, label_decides=["among"])


def _review_positive(dataset: Dataset, *, outcome: str | None = None) -> Iterable[Notice]:
    """The favorable outcome will not do: where it is `benign`, the two rates would be swapped."""
    if outcome is None and not dataset.outcomes.positive:
        raise DoesNotFit(Notice("needs-positive"))
    return review_outcome(dataset, outcome=outcome)


@register(review=_review_positive)
def positive_detected(batch: Batch, *, outcome: str | None = None) -> Scores:
    """Sensitivity: the recall of the positive class."""
    return outcome_found(batch, outcome=outcome)


@register(review=_review_positive)
def negative_cleared(batch: Batch, *, outcome: str | None = None) -> Scores:
    """Specificity: among the rows of any other true class, 1 where they are not called positive."""
    classes = chosen_classes(batch.dataset, outcome)
    due = ~np.isin(batch.labels, classes)
    return Scores(~np.isin(batch.predictions, classes), among=due, label_decides=["among"])


def _review_ranking(dataset: Dataset, *, outcome: str | None = None) -> Iterable[Notice]:
    if dataset.vocabulary.scores is None:
        require_probabilities(dataset)
    chosen_classes(dataset, outcome, symmetric=True)
    return []


@register(review=_review_ranking)
def outcome_probability(batch: Batch, *, outcome: str | None = None) -> Scores:
    """The outcome's probability or score. The statistic ranks its rows against the others."""
    classes = chosen_classes(batch.dataset, outcome, symmetric=True)
    sides = np.isin(batch.labels, classes).astype(float)
    scores = batch.dataset.vocabulary.scores
    if scores is None or (scores.are_probabilities and not scores.is_risk):
        return Scores(batch.probability(classes), parts=(sides, SIDES))
    merits = np.where(np.isnan(batch.predictions), np.nan, scores.merits(batch.rows.cells))
    is_scored = classes == batch.dataset.outcomes.thresholded
    return Scores(merits if is_scored else -merits, parts=(sides, SIDES))


def _review_slices(
    dataset: Dataset, *, slices: Mapping[str, When], tolerance: ErrorTolerance | None = None
) -> Iterable[Notice]:
    for title, when in slices.items():
        review_when(dataset, title, when)
    return review_tolerance(dataset, tolerance=tolerance)


@register(review=_review_slices)
def right_in_slice(
    batch: Batch, *, slices: Mapping[str, When], tolerance: ErrorTolerance | None = None
) -> Scores:
    """For each slice, among its rows, 1 where the prediction is right."""
    right = right_prediction(batch, tolerance=tolerance)
    each = {
        title: np.where(rows_meeting(batch, when), right.values, np.nan)
        for title, when in slices.items()
    }
    return replace(each_of(each), severity=right.severity, unsure=unsure_rows(batch, slices))
