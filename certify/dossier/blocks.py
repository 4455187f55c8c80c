"""What a document is made of, whatever it is rendered as.

Code builds these blocks and holds all the wording. `templates/blocks.html` and
`templates/pdf/blocks.typ` only lay them out, and each must know every kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from certify.bounds.verdicts import Verdict
from certify.formats.target_settings import Exhibit

Style = Literal["plain", "soft", "aside", "strong", "em", "underline", "code"]


@dataclass(frozen=True)
class Piece:
    """A stretch of text in one style. An `aside` is soft, and stays on one line."""

    text: str
    style: Style = "plain"
    link: str | None = None
    """The anchor that it leads to."""


Line = list[Piece]
Fact = tuple[str, Line]


def line(*pieces: Piece | str | None) -> Line:
    """The pieces as they are, with nothing between them."""
    return [Piece(piece) if isinstance(piece, str) else piece for piece in pieces if piece]


def spaced(*pieces: Piece | str | None) -> Line:
    return [item for piece in line(*pieces) for item in (Piece(" "), piece)][1:]


def plain(pieces: Line) -> str:
    return "".join(piece.text for piece in pieces)


@dataclass(frozen=True)
class Paragraph:
    line: Line
    soft: bool = False


def paragraph(*pieces: Piece | str | None, soft: bool = False) -> Paragraph:
    return Paragraph(spaced(*pieces), soft)


def titled(title: str, *pieces: Piece | str | None) -> Paragraph:
    return paragraph(Piece(title, "strong"), *pieces)


@dataclass(frozen=True)
class Subheading:
    text: str


@dataclass(frozen=True)
class Bullets:
    lines: list[Line]


@dataclass(frozen=True)
class Facts:
    facts: list[Fact]
    wide: bool = False
    """Whether two stand side by side."""


@dataclass(frozen=True)
class Banner:
    verdict: Verdict
    word: str
    line: Line


@dataclass(frozen=True)
class Entry:
    """One requirement in the overview."""

    name: Line
    verdict: Verdict
    word: str
    estimate: str
    bounds: str
    demand: str
    strict: bool


@dataclass(frozen=True)
class Overview:
    headings: Sequence[str]
    """Of the column of properties, and of an entry's five."""
    sections: list[tuple[str | None, list[Entry]]]


@dataclass(frozen=True)
class Mark:
    """A label on a chart. Places are percentages of the chart's width."""

    at: float
    text: str
    anchor: str = "middle"


@dataclass(frozen=True)
class Chart:
    """An estimate with its bounds and its limit."""

    description: str
    caption: str
    axis: tuple[float, float]
    ticks: list[Mark]
    bounds: tuple[float, float]
    estimate: Mark
    limit: Mark | None
    hatched: tuple[float, float] | None


@dataclass(frozen=True)
class Bar:
    """A rate with its bounds, from 0 to 100."""

    lower: float
    rate: float
    upper: float


@dataclass(frozen=True)
class Column:
    heading: str
    role: Literal["plain", "name", "number", "bar"] = "number"
    optional: bool = False
    """Whether a narrow screen does without it."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Line | Bar | None]
    values: Line | None = None
    """Shown below it."""
    exhibit: Exhibit | None = None
    """Likewise."""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    rows: list[Row]

    @property
    def texts(self) -> list[list[str]]:
        """The headings, then each row, without the bars."""
        return [
            [column.heading for column in self.columns if column.role != "bar"],
            *([plain(cell) for cell in row.cells if isinstance(cell, list)] for row in self.rows),
        ]


@dataclass(frozen=True)
class Result:
    """All about one finding."""

    anchor: str
    title: Line
    verdict: Verdict
    word: str
    asked: list[Paragraph]
    found: list[Paragraph]
    chart: Chart | None
    details: "list[Block]"
    limits: list[Paragraph]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: "Sequence[Block]"
    anchor: str | None = None
    short: bool = False
    """Whether it should stay on one page."""


Block = Paragraph | Subheading | Bullets | Facts | Banner | Overview | Table | Result | Section


@dataclass(frozen=True)
class Outline:
    """A whole document."""

    title: str
    kind: str
    name: str
    blocks: list[Block]
