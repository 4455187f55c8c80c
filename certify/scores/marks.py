"""Level 2 for texts and images: how far an explanation agrees with what a person marked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.inputs.media.explaining import NO_GRADIENTS, MediaExplainer
from certify.inputs.media.words import word_overlap, words_of
from certify.inputs.tables import Rows
from certify.stats.arrays import Floats, Mask
from certify.text import plural

MIN_OVERLAP = 0.1
_LARGE = 0.5


class Agreement(NamedTuple):
    overlap: Floats
    """Intersection over union; NaN where there is nothing to compare, or no explanation."""
    unmarked: Mask
    """Nobody has marked the row."""
    empty: Mask
    """Somebody looked, and found nothing to mark."""


def least_overlap(layout: Layout, asked: float | None = None) -> float:
    """The target can raise what the scheme asks, and never lower it."""
    rule = layout.target.reasoning
    return max(asked or MIN_OVERLAP, (rule and rule.min_overlap) or 0)


def review_marks(layout: Layout) -> Iterator[str]:
    media = layout.media
    if media is None or not media.is_marked:
        example = "highlights: COLUMN" if layout.target.text else "boxes: FILE"
        raise DoesNotFit(
            f'Nothing says which reasons are right. Add "reasoning: {{{example}}}" to the target.'
        )
    if media.images is not None and layout.signature and layout.signature.device is None:
        raise DoesNotFit(NO_GRADIENTS)
    shares = media.marked_shares()
    if empty := shares.count(0):
        yield (
            f"In {plural(empty, 'image')}, nothing is marked as mattering. The reasons for those "
            "were not examined."
        )
    if any(shares) and (mean := sum(shares) / (len(shares) - empty)) > _LARGE:
        yield (
            f"The marks cover {mean:.0%} of an image on average, so almost any explanation "
            "overlaps them."
        )


def agreement(layout: Layout, explainer: MediaExplainer, rows: Rows, answers: Floats) -> Agreement:
    """Only the rows that are marked get explained."""
    media = layout.media
    assert media is not None
    frame, overlap = media.features.frame(rows.cells), np.full(len(answers), np.nan)
    flags = media.highlights(rows.cells) if media.images is None else []
    regions = media.regions(rows.cells) if media.images is not None else []
    unmarked = np.array([item is None for item in flags or regions])
    empty = np.array([bool(item and item.is_empty()) for item in regions] or [False] * len(flags))
    wanted = np.flatnonzero(~unmarked & ~empty)
    found = explainer.explain(frame.iloc[wanted], answers[wanted], rows.numbers[wanted])
    weights = {int(at): item.weights for at, item in zip(wanted, found, strict=True) if item}
    if media.images is None:
        for at, own in weights.items():
            overlap[at] = word_overlap(
                words_of(frame.iloc[at].tolist()), own, np.asarray(flags[at])
            )
    else:
        places = list(weights)
        marked = [region for region in (regions[at] for at in places) if region]
        paths = frame.iloc[places, 0].tolist()
        overlap[places] = explainer.overlaps(paths, list(weights.values()), marked)
    return Agreement(overlap, unmarked, empty)
