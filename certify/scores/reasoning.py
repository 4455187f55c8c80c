"""Scores for predictions that are made for the wrong reasons (SAFAAI Level 2)."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats, Mask
from certify.dataset.binding import Dataset
from certify.dataset.declared import present_columns
from certify.dataset.media import Images, Texts
from certify.errors import DoesNotFit
from certify.explain.media import MediaExplainer, method_for
from certify.explain.tables import ROUNDING
from certify.formats.target import TOP_K
from certify.notices import Notice
from certify.scores.batch import Batch, moved
from certify.scores.predictions import NEEDS_MODEL, BatchPredictions
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, register
from certify.tables.base import Rows

MIN_OVERLAP = 0.1
_MAX_SHARE = 0.5
"""Marks on more of a text or an image than this overlap with almost any explanation."""


class Agreement(NamedTuple):
    overlap: Floats
    """Intersection over union; NaN where there is nothing to compare, or no explanation."""
    unmarked: Mask
    """Nobody has marked the row, or the marks cover too much of it to tell."""
    empty: Mask
    """Somebody looked, and found nothing to mark."""


def least_overlap(dataset: Dataset, asked: float | None = None) -> float:
    """Return the overlap that is asked. The target can raise the scheme's, and never lower it."""
    rule = dataset.target.reasoning
    return max(asked or MIN_OVERLAP, (rule and rule.min_overlap) or 0)


def review_marks(dataset: Dataset) -> Iterator[Notice]:
    media = dataset.media
    if media is None or not media.is_marked:
        raise DoesNotFit(Notice("needs-marks", example=(media or Images).marks_example))
    if dataset.signature:
        method_for(dataset.target).require_model(dataset.signature)
    if wide := sum(share > _MAX_SHARE for share in media.marked_shares()):
        yield Notice("wide-marks", rows=wide)


def _is_wide(flags: Mask | None) -> bool:
    return flags is not None and flags.mean() > _MAX_SHARE


def outcomes_shown(batch: Batch) -> Floats:
    """Return each row's true class, or its predicted one if the target has no labels."""
    return batch.known_labels if batch.dataset.target.label else batch.predictions


def class_without_marks(context: PrepareContext) -> float | None:
    """Return the one class that has nothing to mark, such as "no finding", if there is one.

    Any other image with no mark could be one whose marks were withheld.
    """
    dataset, media = context.dataset, context.dataset.media
    assert media is not None
    empty: Counter[float] = Counter()
    marked, wide = set[float](), 0
    for rows in context.subject.table.batches(dataset.needed_columns, dataset.batch_rows):
        if isinstance(media, Texts):  # No text is known to have nothing to mark.
            wide += sum(map(_is_wide, media.annotations(rows.cells)))
            continue
        outcomes = outcomes_shown(
            Batch(BatchPredictions(dataset, context.model, rows), context.seed)
        )
        for outcome, annotation in zip(
            outcomes.tolist(), media.annotations(rows.cells), strict=True
        ):
            if media.is_empty(annotation):
                empty[outcome] += 1
            elif annotation is not None:
                marked.add(outcome)
    context.notes += [Notice("wide-highlights", rows=wide)] if wide else []
    classes = range(len(dataset.outcomes.classes))
    bare = [float(index) for index in classes if empty[index] and index not in marked]
    found = bare[0] if len(bare) == 1 else None
    if found is not None:
        name = dataset.outcomes.classes[int(found)]
        context.notes.append(Notice("class-without-marks", name=name))
        del empty[found]
    context.notes += [Notice("marks-missing", rows=empty.total())] if empty else []
    return found


def agreement(
    dataset: Dataset, explainer: MediaExplainer, rows: Rows, predictions: Floats
) -> Agreement:
    """Return how far explanations agree with annotations. Only marked rows get explained."""
    media = dataset.media
    assert media is not None
    frame, overlap = media.features.frame(rows.cells), np.full(len(predictions), np.nan)
    annotations = media.annotations(rows.cells)
    unmarked = np.array([item is None for item in annotations])
    empty = np.array(list(map(media.is_empty, annotations)))
    wanted = np.flatnonzero(~unmarked & ~empty)
    found = explainer.explain(frame.iloc[wanted], predictions[wanted], rows.numbers[wanted])
    weights = {int(at): item.weights for at, item in zip(wanted, found, strict=True) if item}
    places = list(weights)
    overlap[places], shares = explainer.overlaps(
        frame.iloc[places], list(weights.values()), [annotations[at] for at in places]
    ).T
    unmarked[places] = shares > _MAX_SHARE
    return Agreement(overlap, unmarked, empty)


_MAX_VALUES = 32


class _Ban(NamedTuple):
    name: str
    top_k: float
    """The places that it must stay out of; infinite for a forbidden name."""
    places: list[int]
    """Its columns and their recodings, among the inputs that the model uses."""


def _bans(
    dataset: Dataset, irrelevant: Sequence[str], forbidden: Sequence[str], top_k: int | None
) -> list[_Ban]:
    """The scheme's rule and the target's. Nothing in the target's bears on the scheme's names."""
    if dataset.features is None:
        raise DoesNotFit(NEEDS_MODEL)
    named: list[tuple[str, float]] = [(name, top_k or TOP_K) for name in irrelevant]
    if rule := dataset.target.reasoning:
        named += [(name, max(rule.top_k, top_k or 0)) for name in rule.irrelevant]
        forbidden = [*forbidden, *rule.forbidden]
    named += [(name, np.inf) for name in forbidden]
    if not named:
        raise DoesNotFit(Notice("needs-reasoning"))
    inputs, bans = list(dataset.features.inputs), []
    for name, places in named:
        columns = [
            *present_columns(dataset.target, name, dataset.columns),
            *dataset.recodings(name),
        ]
        used = [inputs.index(column) for column in columns if column in dataset.features.used]
        bans.append(_Ban(name, places, used))
    return bans


def wrong_reasoning(
    dataset: Dataset,
    attributions: Floats,
    *,
    irrelevant: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    top_k: int | None = None,
) -> Mask:
    """Return the rows with an irrelevant name among their top reasons, or any forbidden one.

    Doubt goes against the model: a tie takes the higher place, a name with several columns is
    ranked by each and by their sum, and a row without attributions is wrong.
    """
    sizes = np.abs(attributions)
    rounding = ROUNDING * sizes.sum(axis=1)
    wrong: Mask = ~np.isfinite(rounding)
    for ban in _bans(dataset, irrelevant, forbidden, top_k):
        together = np.abs(attributions[:, ban.places].sum(axis=1))
        size = np.maximum(together, sizes[:, ban.places].max(axis=1, initial=0))
        ahead = (sizes > (size + rounding)[:, None]).sum(axis=1)
        wrong |= (size > rounding) & (ahead < ban.top_k)
    return wrong


def review_reasoning(
    dataset: Dataset,
    *,
    irrelevant: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    top_k: int | None = None,
) -> list[Notice]:
    """Return the caveats of a finding under this rule.

    Raise `DoesNotFit` if the data cannot test it.
    """
    if not dataset.modality.reads_columns:
        if names := [*irrelevant, *forbidden]:
            raise DoesNotFit(Notice("reasons-are-no-columns", names=names))
        return list(review_marks(dataset))
    bans = {ban.name: ban for ban in _bans(dataset, irrelevant, forbidden, top_k)}
    assert dataset.features is not None
    inputs, notes = list(dataset.features.inputs.values()), list[Notice]()
    for name, ban in bans.items():
        features = [inputs[place] for place in ban.places]
        if features and not any(feature.varies(dataset.rows) for feature in features):
            raise DoesNotFit(Notice("reason-never-varies", name=name))
        notes += [text for feature in features for text in feature.untried(dataset.rows)]
        notes += dataset.carried(name).notices
    if absent := [name for name, ban in bans.items() if not ban.places]:
        notes.append(Notice("reason-unused", names=absent))
    return notes


def _copies_merged(batch: Batch, attributions: Floats, banned: Collection[int]) -> Floats:
    """Give the copies of an input one place, or else they could crowd a wrong reason out."""
    names, merged = list(batch.inputs.columns), attributions.copy()
    for copies in batch.space.copies:
        if places := [at for at in map(names.index, copies) if at not in banned]:
            merged[:, places] = 0
            merged[:, places[0]] = attributions[:, places].sum(axis=1)
    return merged


def _swayed_by(batch: Batch, columns: list[str], rows: Mask) -> Mask:
    """Return the rows whose prediction or probability moves with other values of the columns.

    A row's small background lacks rare values, so its attributions alone can miss their influence.
    """
    space, swayed = batch.space, np.zeros(batch.size, dtype=bool)
    donors = space.distinct(columns)
    if len(donors) > _MAX_VALUES and columns[0] in space.quantities:
        numbers = space.quantities[columns[0]].read(space.pool)[donors]
        donors = donors[np.argsort(numbers)[: np.isfinite(numbers).sum()]]
    places = np.unique(np.linspace(0, len(donors) - 1, _MAX_VALUES).astype(int))
    frame = batch.inputs[rows]
    predictions, support = batch.predictions[rows], batch.support(frame)
    for donor in donors[places]:
        space.lend(frame, columns, np.full(len(frame), donor))
        swayed[rows] |= moved(batch, support, batch.support(frame))
        swayed[rows] |= moved(batch, predictions, batch.predict(frame))
    return swayed


def _prepare_marks(context: PrepareContext) -> float | None:
    return class_without_marks(context) if context.dataset.media else None


@register(review=review_reasoning, prepare=Prepare(_prepare_marks), explains=True)
def wrong_reasons(
    batch: Batch,
    *,
    prepared: float | None,
    irrelevant: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    top_k: int | None = None,
    min_overlap: float | None = None,
) -> Scores:
    """1 where the prediction rests on what it should not, whether or not it is right."""
    if not batch.dataset.modality.reads_columns:
        explainer = batch.background.media_explainer(batch.model)
        found = agreement(batch.dataset, explainer, batch.rows, batch.predictions)
        needs_none = outcomes_shown(batch) == prepared
        return Scores(
            found.overlap,
            counted=found.overlap < least_overlap(batch.dataset, min_overlap),
            among=~found.empty,
            unlabelled=found.unmarked | (found.empty & ~needs_none),
            severity=1 - found.overlap,
        )
    bans = _bans(batch.dataset, irrelevant, forbidden, top_k)
    places = {at for ban in bans for at in ban.places}
    if not places:
        return Scores(batch.predictions * 0)
    attributions = _copies_merged(batch, batch.attributions, places)
    wrong = wrong_reasoning(
        batch.dataset, attributions, irrelevant=irrelevant, forbidden=forbidden, top_k=top_k
    )
    for ban in bans:
        if ban.places and ban.top_k == np.inf and not wrong.all():
            wrong |= _swayed_by(batch, list(batch.inputs.columns[ban.places]), ~wrong)
    sizes = np.abs(attributions)
    total = np.where(wrong & sizes.any(axis=1), sizes.sum(axis=1), np.nan)
    share = sizes[:, sorted(places)].sum(axis=1) / total
    return Scores(wrong, severity=share)
