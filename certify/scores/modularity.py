"""How much a model depends on any one source of its inputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from certify.bounds.arrays import Floats
from certify.dataset.declared import present_columns
from certify.dataset.extras import Bound
from certify.dataset.feature_domain import FeatureDomain
from certify.errors import DoesNotFit
from certify.formats.declarations import MAX_DECLARED
from certify.formats.tolerances import ErrorTolerance
from certify.notices import Notice
from certify.scores.batch import Batch, review_tolerance
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.text import joined

Groups = dict[str, list[str]]

_TRIAL_ROWS = 2000


def _with_copies(space: FeatureDomain, columns: Sequence[str]) -> list[str]:
    """A copy of an input comes from the same source, whatever the target declares."""
    copies = [name for names in space.copies if set(names) & set(columns) for name in names]
    return space.together([*columns, *copies])


def _declared(context: PrepareContext, feature_groups: Mapping[str, Sequence[str]]) -> Groups:
    """An input that recodes a group's column belongs to it, unless it is declared elsewhere."""
    dataset = context.dataset
    named = {
        title: [c for name in names for c in present_columns(dataset.target, name, dataset.columns)]
        for title, names in feature_groups.items()
    }
    groups, placed = {}, {column for columns in named.values() for column in columns}
    for title, names in feature_groups.items():
        recodings = [c for name in names for c in dataset.recodings(name) if c not in placed]
        groups[title] = _with_copies(context.space, [*named[title], *recodings])
    if idle := [title for title, columns in groups.items() if not columns]:
        raise DoesNotFit(Notice("groups-unused", names=idle))
    return groups


def _predictions_without(
    batch: Batch, space: FeatureDomain, columns: list[str], fill: str
) -> Floats:
    frame = batch.inputs
    (space.blank if fill == "blank" else space.make_typical)(frame, columns)
    return batch.try_to_predict(frame)


def _losses(batch: Batch, predictions: Floats, tolerance: ErrorTolerance | None) -> Floats:
    before, after = (
        np.where(np.isnan(own) | batch.task.is_wrong(own, batch.labels, tolerance), 0.0, 1.0)
        for own in (batch.predictions, predictions)
    )
    return before - after


def _could_be_worst(
    context: PrepareContext,
    groups: Groups,
    rest: list[list[str]],
    fill: str,
    tolerance: ErrorTolerance | None,
) -> list[list[str]]:
    """Leave out the inputs that change far fewer answers than the worst group turns wrong."""
    bound, space = Bound(context.subject.table, context.dataset), context.space
    batch = context.batch_of(bound, context.shuffled(bound, "groups")[:_TRIAL_ROWS])
    losses = (
        _losses(batch, _predictions_without(batch, space, c, fill), tolerance)
        for c in groups.values()
    )
    worst = max(np.where(np.isnan(batch.labels), 0, loss).sum() for loss in losses)
    changed = (
        _predictions_without(batch, space, columns, fill) != batch.predictions for columns in rest
    )
    return [columns for columns, rows in zip(rest, changed, strict=True) if 2 * rows.sum() >= worst]


def _groups(
    context: PrepareContext,
    *,
    feature_groups: Mapping[str, Sequence[str]],
    fill: str,
    tolerance: ErrorTolerance | None = None,
) -> Groups:
    """Add a group for each input outside them. Otherwise declaring some would spare the others."""
    space, groups = context.space, _declared(context, feature_groups)
    if not space.units:
        raise DoesNotFit(Notice("no-input-used"))
    rest: list[list[str]] = []
    for unit in space.units:
        if not any(unit[0] in columns for columns in (*groups.values(), *rest)):
            rest.append(_with_copies(space, unit))
    if feature_groups.keys() - context.dataset.target.feature_groups.keys():  # The scheme has some.
        kept = _could_be_worst(context, groups, rest, fill, tolerance)
        if minor := [name for columns in rest if columns not in kept for name in columns]:
            context.remarks.append(Notice("minor-inputs", names=minor))
        rest = kept
    if len(rest) > MAX_DECLARED:
        raise DoesNotFit(Notice("too-many-ungrouped", count=len(rest)))
    for columns in rest:
        title = joined(columns, 1000)
        while title in groups:
            title += " alone"
        groups[title] = columns
    if rest:
        context.remarks.append(Notice("inputs-are-groups"))
    return groups


@register(review=review_tolerance, prepare=Prepare(_groups), alters=True)
def lost_accuracy(
    batch: Batch, *, prepared: Groups, fill: str, tolerance: ErrorTolerance | None = None
) -> Scores:
    """For each group: 1 where its loss turns a right prediction wrong, and −1 for the reverse."""
    return each_of(
        {
            title: _losses(
                batch, _predictions_without(batch, batch.space, columns, fill), tolerance
            )
            for title, columns in prepared.items()
        }
    )
