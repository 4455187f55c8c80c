"""Level 2 for texts and images: how far an explanation agrees with what a person marked."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.inputs.media.explaining import NO_GRADIENTS, MediaExplainer
from certify.inputs.media.words import word_overlap, words_of
from certify.inputs.tables import Rows
from certify.notices import Notice
from certify.scores.answers import Answers
from certify.scores.batch import Batch
from certify.scores.study import Study
from certify.stats.arrays import Floats, Mask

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


def least_overlap(layout: Layout, asked: float | None = None) -> float:
    """The target can raise what the scheme asks, and never lower it."""
    rule = layout.target.reasoning
    return max(asked or MIN_OVERLAP, (rule and rule.min_overlap) or 0)


def review_marks(layout: Layout) -> Iterator[Notice]:
    media = layout.media
    if media is None or not media.is_marked:
        example = "highlights: COLUMN" if layout.target.text else "boxes: FILE"
        raise DoesNotFit(Notice("needs-marks", example=example))
    if media.images is not None and layout.signature and layout.signature.device is None:
        raise DoesNotFit(NO_GRADIENTS)
    if wide := sum(share > _MAX_SHARE for share in media.marked_shares()):
        yield Notice("wide-marks", rows=wide)


def _is_wide(flags: Mask | None) -> bool:
    return flags is not None and flags.mean() > _MAX_SHARE


def outcomes_shown(batch: Batch) -> Floats:
    """Return each row's true class, or its predicted one if the target has no labels."""
    return batch.known_labels if batch.layout.target.label else batch.predictions


def class_without_marks(study: Study) -> float | None:
    """Return the one class that has nothing to mark, such as "no finding", if there is one.

    Any other image with no mark could be one whose marks were withheld.
    """
    layout, media = study.layout, study.layout.media
    assert media is not None
    empty: Counter[float] = Counter()
    marked, wide = set[float](), 0
    for rows in study.subject.table.batches(layout.needed_columns, layout.batch_rows):
        if media.images is None:
            wide += sum(map(_is_wide, media.highlights(rows.cells)))
            continue
        outcomes = outcomes_shown(Batch(Answers(layout, study.model, rows), study.seed))
        for outcome, region in zip(outcomes.tolist(), media.regions(rows.cells), strict=True):
            if region is not None and region.is_empty():
                empty[outcome] += 1
            elif region is not None:
                marked.add(outcome)
    study.notes += [Notice("wide-highlights", rows=wide)] if wide else []
    classes = range(len(layout.outcomes.classes))
    bare = [float(index) for index in classes if empty[index] and index not in marked]
    found = bare[0] if len(bare) == 1 else None
    if found is not None:
        name = layout.outcomes.classes[int(found)]
        study.notes.append(Notice("class-without-marks", name=name))
        del empty[found]
    study.notes += [Notice("marks-missing", rows=empty.total())] if empty else []
    return found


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
            unmarked[at] = _is_wide(flags[at])
    else:
        places = list(weights)
        marked = [region for region in (regions[at] for at in places) if region]
        paths = frame.iloc[places, 0].tolist()
        overlap[places], shares = explainer.overlaps(paths, list(weights.values()), marked).T
        unmarked[places] = shares > _MAX_SHARE
    return Agreement(overlap, unmarked, empty)
