"""Answers that are given for the wrong reasons (SAFAAI Level 2)."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.formats.target import TOP_K
from certify.inputs.declared import present_columns
from certify.inputs.explanations import ROUNDING
from certify.inputs.layout import Layout
from certify.notices import Notice
from certify.scores.answers import NEEDS_MODEL
from certify.scores.batch import Batch
from certify.scores.marks import (
    agreement,
    class_without_marks,
    least_overlap,
    outcomes_shown,
    review_marks,
)
from certify.scores.outcomes import moved
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.stats.arrays import Floats, Mask

_MAX_VALUES = 32


class _Ban(NamedTuple):
    name: str
    top_k: float
    """The places that it must stay out of; infinite for a forbidden name."""
    places: list[int]
    """Its columns and their recodings, among the inputs that the model uses."""


def _bans(
    layout: Layout, irrelevant: Sequence[str], forbidden: Sequence[str], top_k: int | None
) -> list[_Ban]:
    """The scheme's rule and the target's. Nothing in the target's bears on the scheme's names."""
    if layout.features is None:
        raise DoesNotFit(NEEDS_MODEL)
    named: list[tuple[str, float]] = [(name, top_k or TOP_K) for name in irrelevant]
    if rule := layout.target.reasoning:
        named += [(name, max(rule.top_k, top_k or 0)) for name in rule.irrelevant]
        forbidden = [*forbidden, *rule.forbidden]
    named += [(name, np.inf) for name in forbidden]
    if not named:
        raise DoesNotFit(Notice("needs-reasoning"))
    inputs, bans = list(layout.features.inputs), []
    for name, places in named:
        columns = [*present_columns(layout.target, name, layout.columns), *layout.recodings(name)]
        used = [inputs.index(column) for column in columns if column in layout.features.used]
        bans.append(_Ban(name, places, used))
    return bans


def wrong_reasoning(
    layout: Layout,
    attributions: Floats,
    *,
    irrelevant: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    top_k: int | None = None,
) -> Mask:
    """The rows with an irrelevant name among their top reasons, or a forbidden one among any.

    Doubt goes against the model: a tie takes the higher place, a name with several columns is
    ranked by each and by their sum, and a row without attributions is wrong.
    """
    sizes = np.abs(attributions)
    rounding = ROUNDING * sizes.sum(axis=1)
    wrong: Mask = ~np.isfinite(rounding)
    for ban in _bans(layout, irrelevant, forbidden, top_k):
        together = np.abs(attributions[:, ban.places].sum(axis=1))
        size = np.maximum(together, sizes[:, ban.places].max(axis=1, initial=0))
        ahead = (sizes > (size + rounding)[:, None]).sum(axis=1)
        wrong |= (size > rounding) & (ahead < ban.top_k)
    return wrong


def review_reasoning(
    layout: Layout,
    *,
    irrelevant: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    top_k: int | None = None,
) -> list[Notice]:
    """The caveats of a finding under this rule. Raises `DoesNotFit` if the data cannot test it."""
    if layout.media is not None:
        if names := [*irrelevant, *forbidden]:
            raise DoesNotFit(Notice("reasons-are-no-columns", names=names))
        return list(review_marks(layout))
    bans = {ban.name: ban for ban in _bans(layout, irrelevant, forbidden, top_k)}
    assert layout.features is not None
    inputs, notes = list(layout.features.inputs.values()), list[Notice]()
    for name, ban in bans.items():
        features = [inputs[place] for place in ban.places]
        if features and not any(feature.varies(layout.rows) for feature in features):
            raise DoesNotFit(Notice("reason-never-varies", name=name))
        notes += [text for feature in features for text in feature.untried(layout.rows)]
        notes += layout.carried(name).notices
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
    """Return those of the rows whose answer or probability moves with other values of the columns.

    A row's small background lacks rare values, so its attributions alone can miss their influence.
    """
    space, swayed = batch.space, np.zeros(batch.size, dtype=bool)
    donors = space.distinct(columns)
    if len(donors) > _MAX_VALUES and columns[0] in space.quantities:
        numbers = space.quantities[columns[0]].read(space.pool)[donors]
        donors = donors[np.argsort(numbers)[: np.isfinite(numbers).sum()]]
    places = np.unique(np.linspace(0, len(donors) - 1, _MAX_VALUES).astype(int))
    frame = batch.inputs[rows]
    answers, support = batch.predictions[rows], batch.support(frame)
    for donor in donors[places]:
        space.lend(frame, columns, np.full(len(frame), donor))
        swayed[rows] |= moved(batch, support, batch.support(frame))
        swayed[rows] |= moved(batch, answers, batch.predict(frame))
    return swayed


def _prepare_marks(study: Study) -> float | None:
    return class_without_marks(study) if study.layout.media else None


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
    """1 where the answer rests on what it should not, whether or not it is right."""
    if batch.layout.media is not None:
        explainer = batch.background.media_explainer(batch.model)
        found = agreement(batch.layout, explainer, batch.rows, batch.predictions)
        needs_none = outcomes_shown(batch) == prepared
        return Scores(
            found.overlap,
            counted=found.overlap < least_overlap(batch.layout, min_overlap),
            among=~found.empty,
            unlabelled=found.unmarked | (found.empty & ~needs_none),
            severity=1 - found.overlap,
        )
    bans = _bans(batch.layout, irrelevant, forbidden, top_k)
    places = {at for ban in bans for at in ban.places}
    if not places:
        return Scores(batch.predictions * 0)
    attributions = _copies_merged(batch, batch.attributions, places)
    wrong = wrong_reasoning(
        batch.layout, attributions, irrelevant=irrelevant, forbidden=forbidden, top_k=top_k
    )
    for ban in bans:
        if ban.places and ban.top_k == np.inf and not wrong.all():
            wrong |= _swayed_by(batch, list(batch.inputs.columns[ban.places]), ~wrong)
    sizes = np.abs(attributions)
    total = np.where(wrong & sizes.any(axis=1), sizes.sum(axis=1), np.nan)
    share = sizes[:, sorted(places)].sum(axis=1) / total
    return Scores(wrong, severity=share)
