"""Which rows have highlights, boxes or a mask."""

from typing import NamedTuple

import numpy as np

from certify.inputs.layout import Layout
from certify.inputs.tables import Table
from certify.stats.arrays import Mask


class Marked(NamedTuple):
    examined: Mask
    """Somebody looked, even if they found nothing to mark."""
    found: Mask


def marked_rows(layout: Layout, table: Table) -> Marked:
    media, (examined, found) = layout.media, np.zeros((2, layout.rows), dtype=bool)
    if media is None or not media.is_marked:
        return Marked(examined, found)
    for rows in table.batches(layout.needed_columns):
        if media.images is None:
            flags = [own is not None for own in media.highlights(rows.cells)]
            examined[rows.numbers] = found[rows.numbers] = flags
        else:
            regions = media.regions(rows.cells)
            examined[rows.numbers] = [own is not None for own in regions]
            found[rows.numbers] = [bool(own and (own.boxes or own.mask)) for own in regions]
    return Marked(examined, found)
