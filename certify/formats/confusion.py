"""A classifier's confusion matrix, and what of it may be published."""

from collections import defaultdict

from pydantic import Field

from certify.formats.base import Format


class ConfusionCell(Format):
    """The rows with one true outcome and one prediction."""

    label: str | None
    """The true outcome; null for rows that have none."""
    prediction: str | None
    """The prediction; null for rows that got none."""
    n: int = Field(ge=0)
    """How many rows."""
    weight: float | None = None
    """The sum of their sampling weights, if the target has some."""
    share: float | None = None
    """Its share of the true outcome's predictions, with weights and units as in the findings."""


class Confusion(Format):
    """How often each true outcome got each prediction."""

    classes: list[str]
    """The classes, in order."""
    cells: list[ConfusionCell]
    """Those that have rows, in the order of the classes."""
    withheld: bool = False
    """Only in what is published: small cells are left out, and the others are rounded."""

    def published(self, least: int) -> "Confusion":
        """Return the matrix without the cells of under `least` rows.

        Findings publish totals, so exact counts of the others would give those away. They are
        rounded, after a class's small cells have been pooled with its largest. Of two classes, a
        small one could still be told from the other, so then nothing is left.
        """
        if self.withheld or all(cell.n >= least for cell in self.cells):
            return self
        rows: dict[str | None, list[ConfusionCell]] = defaultdict(list)
        for cell in self.cells:
            rows[cell.label].append(cell)
        sizes = [sum(cell.n for cell in row) for label, row in rows.items() if label is not None]
        is_telling = min(sizes, default=0) < least and sum(size >= least for size in sizes) < 2
        cells = [] if is_telling else [c for row in rows.values() for c in _rounded(row, least)]
        return Confusion(classes=self.classes, cells=cells, withheld=True)


def _rounded(row: list[ConfusionCell], least: int) -> list[ConfusionCell]:
    """A share is scaled with its count, or it would undo the rounding."""
    small = sum(cell.n for cell in row if cell.n < least)
    has_share = not any(cell.n < least and cell.prediction is not None for cell in row)
    largest, shown = max(row, key=lambda cell: cell.n), []
    for cell in (cell for cell in row if cell.n >= least):
        n = (cell.n + small * (cell is largest) + least // 2) // least * least
        share = round(min(1, cell.share * n / cell.n), 2) if has_share and cell.share else None
        shown.append(cell.model_copy(update={"n": n, "weight": None, "share": share}))
    return shown
