"""Keeps the pool's rows as they go by, so that a review needs no second pass of the model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from certify.formats.audit import Auditor
from certify.inputs.columns import as_text
from certify.inputs.media.pixels import eight_bits, read_image
from certify.inputs.tables import Rows
from certify.stats.arrays import Floats, Mask
from certify.stats.draws import uniform
from certify.workflows.audit.auditors import screen_of
from certify.workflows.audit.cases import StoredCases
from certify.workflows.audit.lens import Seen
from certify.workflows.audit.pool import Pool

MOST_ROWS = {"table": 100_000, "text": 100_000, "image": 10_000}
_MOST_CELLS = 10_000_000
_THUMBNAIL = (8, 8)


class Keeper:
    """Of a larger pool, it keeps random rows."""

    def __init__(self, pool: Pool, seed: int) -> None:
        self._pool, self._seed = pool, seed
        self.parts: list[Seen] = []

    def watch(self, parts: Iterator[Seen], drawn: Mask) -> Iterator[Seen]:
        layout, numbers = self._pool.layout, np.flatnonzero(drawn)
        most = min(MOST_ROWS[layout.target.medium], _MOST_CELLS // len(layout.columns))
        wanted = np.zeros(len(drawn), dtype=bool)
        wanted[numbers[np.argsort(uniform(self._seed, "audit/keep", numbers))[:most]]] = True
        for seen in parts:
            self.parts.append(seen.where(wanted[seen.rows.numbers]))
            yield seen


def stored_cases(
    pool: Pool, picked: Seen, others: list[Seen], auditor: Auditor | None
) -> StoredCases:
    """The picks in their order, and then the others in the table's."""
    parts = [picked, *(p.where(~np.isin(p.rows.numbers, picked.rows.numbers)) for p in others)]
    seen = Seen.join([part for part in parts if len(part.answers)])
    confidence = risk = np.full(len(seen.answers), np.nan)
    if pool.has_probabilities and not pool.is_regression:
        confidence = seen.outputs[np.arange(len(risk)), seen.answers.astype(int)]
        risk = 1 - confidence
    if auditor:
        screen, columns = screen_of(auditor)
        risk = screen.risk(pool.cases(seen, columns, auditor.classes))
    return StoredCases(
        seen.rows.numbers,
        list(map(pool.answer_text, seen.answers)),
        confidence,
        risk,
        seen.context,
        _identifiers(pool, seen.rows),
        _looks(pool, seen),
    )


def _identifiers(pool: Pool, rows: Rows) -> pd.DataFrame:
    """The ids, dates, texts and files, by which a person finds the case."""
    known = {pool.label, pool.layout.target.prediction, *pool.context_columns}
    found = pd.DataFrame(index=pd.RangeIndex(len(rows.numbers)))
    for name in (name for name in pool.layout.columns if name not in known):
        cells = rows.cells[name]
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            found[name] = cells.cast(pa.string()).to_pylist()
        elif pool.layout.columns[name].kind != "other":
            found[name] = as_text(cells).to_pylist()
    return found


def _looks(pool: Pool, seen: Seen) -> Floats:
    """An image's colors in 8 × 8 cells. The model's own embedding would take four more calls."""
    layout = pool.layout
    if not (layout.target.image and layout.features):
        return np.zeros((len(seen.answers), 0))

    def thumbnail(path: str) -> Floats:
        image = eight_bits(read_image(Path(path)), layout.target.preprocess.white).convert("RGB")
        return np.asarray(np.array(image.resize(_THUMBNAIL, Image.Resampling.BOX)).ravel() / 255)

    return np.array([thumbnail(path) for path in layout.features.frame(seen.rows.cells).iloc[:, 0]])
