"""Which rows have highlights, boxes or a mask."""

import numpy as np

from certify.inputs.layout import Layout
from certify.inputs.tables import Table
from certify.stats.arrays import Mask


def marked_rows(layout: Layout, table: Table) -> Mask:
    """Those that somebody looked at, even if they found nothing to mark."""
    media, marked = layout.media, np.zeros(layout.rows, dtype=bool)
    if media is None or not media.is_marked:
        return marked
    for rows in table.batches(layout.needed_columns):
        marks = media.highlights(rows.cells) if media.images is None else media.regions(rows.cells)
        marked[rows.numbers] = [own is not None for own in marks]
    return marked
