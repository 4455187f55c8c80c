"""Rows of text or images as a dossier shows them: with their explanations and their marks."""

import base64
from collections.abc import Iterator, Sequence

import numpy as np

from certify.errors import DoesNotFit
from certify.evidence.batching import in_batches
from certify.formats.media import Exhibit, Span
from certify.inputs.layout import Layout
from certify.inputs.media.explaining import Explanation, MediaExplainer, beside
from certify.inputs.media.pictures import picture
from certify.inputs.media.words import words_of
from certify.inputs.models import Model
from certify.inputs.tables import Rows
from certify.scores.answers import Answers
from certify.stats.arrays import Mask

_MOST_WORDS = 300


def exhibits(
    layout: Layout, model: Model, rows: Rows, seed: int, explainer: MediaExplainer | None = None
) -> dict[int, Exhibit]:
    """By row number. `explainer` is one that may have explained these rows already."""
    shown: dict[int, Exhibit] = {}
    for part in in_batches(rows, layout.batch_rows):
        shown |= _of_batch(layout, model, part, seed, explainer)
    return shown


def _of_batch(
    layout: Layout, model: Model, rows: Rows, seed: int, explainer: MediaExplainer | None
) -> dict[int, Exhibit]:
    media, answers = layout.media, Answers(layout, model, rows)
    assert media is not None
    frame, nothing = answers.frame, [None] * len(rows.numbers)
    try:
        explainer = explainer or MediaExplainer(model, layout.target, seed)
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
                model, picture, path, item and item.weights, marked, layout.target.preprocess.white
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
        for at in own[:_MOST_WORDS]:
            yield Span(
                before=texts[part][end : words[at].start],
                word=words[at].text,
                weight=round(float(weights[at]), 2),
                marked=flags is not None and bool(flags[at]),
            )
            end = words[at].end
        yield Span(before=" …" if own[_MOST_WORDS:] else texts[part][end:], word="")

    parts = [list(spans(part)) for part in range(len(texts))]
    return Exhibit(texts=parts, explained=bool(explanation), marked=flags is not None)
