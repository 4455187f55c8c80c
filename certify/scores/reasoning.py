"""Answers that are given for the wrong reasons (SAFAAI Level 2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.formats.target import TOP_K
from certify.inputs.declared import named_columns, present_columns
from certify.inputs.explanations import ROUNDING
from certify.inputs.layout import Layout
from certify.scores.answers import NEEDS_MODEL
from certify.scores.batch import Batch
from certify.scores.lookalikes import lookalikes
from certify.scores.marks import agreement, least_overlap, review_marks
from certify.scores.registry import Scores, register
from certify.stats.arrays import Floats, Mask
from certify.text import listed, quoted


class _Ban(NamedTuple):
    name: str
    top_k: float
    """The places that it must stay out of; infinite for a forbidden name."""
    places: list[int]
    """Its columns, among the inputs that the model uses."""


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
        raise DoesNotFit(
            'Nothing says which reasons are wrong. Add "reasoning: {irrelevant: [COLUMN]}" to the '
            'target, or "with: {irrelevant: [COLUMN]}" to the requirement.'
        )
    inputs, bans = list(layout.features.inputs), []
    for name, places in named:
        columns = present_columns(layout.target, name, layout.columns)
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
) -> list[str]:
    """The caveats of a finding under this rule. Raises `DoesNotFit` if the data cannot test it."""
    if layout.media is not None:
        if names := [*irrelevant, *forbidden]:
            raise DoesNotFit(
                f"The scheme asks about the columns {listed(names)}, but the model reads none."
            )
        return list(review_marks(layout))
    bans = {ban.name: ban for ban in _bans(layout, irrelevant, forbidden, top_k)}
    assert layout.features is not None
    inputs, notes = list(layout.features.inputs.values()), list[str]()
    for name, ban in bans.items():
        features = [inputs[place] for place in ban.places]
        if features and not any(feature.varies(layout.rows) for feature in features):
            raise DoesNotFit(
                f"The data has fewer than two values of {quoted(name)} that the model can tell "
                "apart, so its influence cannot show. Supply rows with other values."
            )
        notes += [text for feature in features for text in feature.untried(layout.rows)]
        notes += lookalikes(layout, name, named_columns(layout.target, name))
    if absent := [name for name, ban in bans.items() if not ban.places]:
        notes.append(
            f"The model does not use {listed(absent, word='or')}, so that cannot be a reason for "
            "an answer. That much holds by construction, and shows nothing about proxies."
        )
    return notes


@register(review=review_reasoning, explains=True)
def wrong_reasons(
    batch: Batch,
    *,
    irrelevant: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    top_k: int | None = None,
    min_overlap: float | None = None,
) -> Scores:
    """1 where the answer rests on what it should not, whether or not it is right."""
    if batch.layout.media is not None:
        explainer = batch.background.media_explainer(batch.model)
        found = agreement(batch.layout, explainer, batch.rows, batch.predictions)
        return Scores(
            found.overlap,
            counted=found.overlap < least_overlap(batch.layout, min_overlap),
            among=~found.empty,
            unlabelled=found.unmarked,
            severity=1 - found.overlap,
        )
    places = {at for ban in _bans(batch.layout, irrelevant, forbidden, top_k) for at in ban.places}
    if not places:
        return Scores(batch.predictions * 0)
    attributions = batch.attributions
    wrong = wrong_reasoning(
        batch.layout, attributions, irrelevant=irrelevant, forbidden=forbidden, top_k=top_k
    )
    sizes = np.abs(attributions)
    share = sizes[:, sorted(places)].sum(axis=1) / np.where(wrong, sizes.sum(axis=1), np.nan)
    return Scores(wrong, severity=share)
