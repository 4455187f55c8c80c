"""Rows of texts or images as a dossier shows them, with their explanations and annotations."""

import base64
from collections.abc import Iterator, Sequence

import numpy as np

from certify.bounds.arrays import Mask
from certify.dataset.binding import Dataset
from certify.errors import DoesNotFit
from certify.explain.media import Explanation, MediaExplainer, beside, picture
from certify.formats.target_settings import Exhibit, Span
from certify.models.base import Model
from certify.scores.predictions import Answers
from certify.tables.base import Rows, Table, in_batches
from certify.tables.words import words_of


def marked_rows(dataset: Dataset, table: Table) -> Mask:
    """Those that somebody looked at, even if they found nothing to mark."""
    media, marked = dataset.media, np.zeros(dataset.rows, dtype=bool)
    if media is None or not media.is_marked:
        return marked
    for rows in table.batches(dataset.needed_columns):
        marks = media.highlights(rows.cells) if media.images is None else media.regions(rows.cells)
        marked[rows.numbers] = [own is not None for own in marks]
    return marked


_MAX_WORDS = 300


def exhibits(
    dataset: Dataset, model: Model, rows: Rows, seed: int, explainer: MediaExplainer | None = None
) -> dict[int, Exhibit]:
    """By row number. `explainer` is one that may have explained these rows already."""
    shown: dict[int, Exhibit] = {}
    for part in in_batches(rows, dataset.batch_rows):
        shown |= _of_batch(dataset, model, part, seed, explainer)
    return shown


def _of_batch(
    dataset: Dataset, model: Model, rows: Rows, seed: int, explainer: MediaExplainer | None
) -> dict[int, Exhibit]:
    media, answers = dataset.media, Answers(dataset, model, rows)
    assert media is not None
    frame, nothing = answers.frame, [None] * len(rows.numbers)
    try:
        explainer = explainer or MediaExplainer(model, dataset.target, seed)
        found = explainer.explain(frame, answers.predictions, rows.numbers)
    except DoesNotFit:
        found = list(nothing)
    if media.images is None:
        flags = media.highlights(rows.cells) if media.is_marked else nothing
        shown = [_text(*row) for row in zip(frame.to_numpy().tolist(), found, flags, strict=True)]
    else:
        regions, shown = media.regions(rows.cells) if media.is_marked else nothing, []
        for path, item, region in zip(frame.iloc[:, 0], found, regions, strict=True):
            marked = None if region is None or region.is_empty() else region
            content = beside(
                model, picture, path, item and item.weights, marked, dataset.target.preprocess.white
            )
            encoded = base64.b64encode(content).decode()
            shown.append(Exhibit(picture=encoded, explained=bool(item), marked=bool(marked)))
    return dict(zip(rows.numbers.tolist(), shown, strict=True))


def _text(texts: Sequence[str], explanation: Explanation | None, flags: Mask | None) -> Exhibit:
    words = words_of(texts)
    weights = explanation.weights if explanation else np.zeros(len(words))
    weights = weights / max(np.abs(weights).max(initial=0), 1e-9)

    def spans(part: int) -> Iterator[Span]:
        own, end = [at for at, word in enumerate(words) if word.part == part], 0
        for at in own[:_MAX_WORDS]:
            yield Span(
                before=texts[part][end : words[at].start],
                word=words[at].text,
                weight=round(float(weights[at]), 2),
                marked=flags is not None and bool(flags[at]),
            )
            end = words[at].end
        yield Span(before=" …" if own[_MAX_WORDS:] else texts[part][end:], word="")

    parts = [list(spans(part)) for part in range(len(texts))]
    return Exhibit(texts=parts, explained=bool(explanation), marked=flags is not None)
