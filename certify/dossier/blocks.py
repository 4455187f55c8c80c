"""The blocks that every page and PDF is made of.

Code builds these blocks and holds all the wording; templates only lay them out.
`templates/blocks.html` knows every kind, or the file that does. `templates/pdf/blocks.typ` knows
those of the assessment's dossier and the printed certificate, which are the ones down to `Section`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from certify.bounds.verdicts import Verdict
from certify.formats.target_settings import Exhibit

Style = Literal["plain", "soft", "aside", "strong", "em", "underline", "code", "date", "break"]


@dataclass(frozen=True)
class Piece:
    """A stretch of text in one style. An `aside` is soft, and stays on one line."""

    text: str
    style: Style = "plain"
    link: str | None = None
    """The anchor that it leads to."""


@dataclass(frozen=True, kw_only=True)
class Badge(Piece):
    """A word with the shape and the color of a verdict."""

    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class Link(Piece):
    """A link to another page or file."""

    url: str
    anchor: str | None = None
    download: bool = False
    button: bool = False


@dataclass(frozen=True, kw_only=True)
class Control(Piece):
    """A button for a page's script, which finds it by its anchor. A plain one starts hidden."""

    anchor: str
    picks: Literal["file", "folder"] | None = None


Line = list[Piece]
Fact = tuple[str, Line]

BREAK = Piece(" ", "break")


def line(*pieces: Piece | str | None) -> Line:
    """Return the pieces that are not empty, with nothing between them."""
    return [Piece(piece) if isinstance(piece, str) else piece for piece in pieces if piece]


def spaced(*pieces: Piece | str | None) -> Line:
    """Return the pieces that are not empty, with a space between each two."""
    return [item for piece in line(*pieces) for item in (Piece(" "), piece)][1:]


def dotted(texts: Iterable[str]) -> Line:
    """Return the texts with a dot between each two. Each is a piece, so a long list is not cut."""
    return [piece for text in texts for piece in (Piece(" · "), Piece(text))][1:]


def plain(pieces: Line) -> str:
    """Return the text without its styles."""
    return "".join(piece.text for piece in pieces)


@dataclass(frozen=True)
class Paragraph:
    line: Line
    soft: bool = False
    role: Literal["actions", "alert", "callout", "caveat", "outcome", "status", "why"] | None = None
    """What it is for, if it is not running text. This decides its look in HTML."""
    anchor: str | None = None
    hidden: bool = False
    """Whether it waits for the page's script to show it."""


def paragraph(*pieces: Piece | str | None, soft: bool = False) -> Paragraph:
    """Return a paragraph of the pieces, with spaces between them."""
    return Paragraph(spaced(*pieces), soft)


def titled(title: str, *pieces: Piece | str | None) -> Paragraph:
    """Return a paragraph that opens with a bold title."""
    return paragraph(Piece(title, "strong"), *pieces)


@dataclass(frozen=True)
class Subheading:
    text: str
    aside: str | None = None


@dataclass(frozen=True)
class Bullets:
    lines: list[Line]
    role: Literal["assumptions"] | None = None
    """What the list holds, if it has a look of its own. This is its anchor too."""


@dataclass(frozen=True)
class Facts:
    facts: list[Fact]
    wide: bool = False
    """Whether two stand side by side."""
    any_direction: bool = False
    """Whether each text sets its own writing direction, as a person's free text should."""


def facts(*pairs: tuple[str, Line | str | None]) -> Facts:
    """Return a list of headings with texts, without those whose text is empty."""
    return Facts(
        [
            (heading, line(text) if isinstance(text, str) else text)
            for heading, text in pairs
            if text
        ]
    )


@dataclass(frozen=True)
class Banner:
    verdict: Verdict
    word: str
    line: Line
    tone: Verdict | None = None
    """The verdict whose color the box takes, if not its own."""


@dataclass(frozen=True)
class Entry:
    """One requirement in the overview."""

    name: Line
    question: str
    verdict: Verdict
    word: str
    estimate: str
    bounds: str
    demand: str
    strict: bool
    details: Sequence[Line] = ()
    """What stands beneath it, such as the groups that miss the limit."""


@dataclass(frozen=True)
class Overview:
    headings: Sequence[str]
    """Those of an entry's five columns."""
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
    limit: float | None = None
    """The rate that would just meet the limit."""
    misses: bool = False


@dataclass(frozen=True)
class Interval:
    """An estimate with its bounds in a column of plots. Places are percentages of its width."""

    lower: float
    estimate: float
    upper: float


@dataclass(frozen=True)
class Weights:
    """Labels with small bars, whose lengths run from -1 to 1."""

    items: list[tuple[Line, float]]


@dataclass(frozen=True)
class LineChart:
    """A line through points. Places are percentages, with y downward as in SVG."""

    description: str
    height: int
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class Dot:
    """A point of a plot, with its bounds in both directions."""

    x: Interval
    y: Interval
    label: str
    filled: bool


@dataclass(frozen=True)
class Plot:
    """A chart with two labelled axes. Places are percentages, with y downward as in SVG."""

    description: str
    caption: str
    height: int
    titles: tuple[str, str]
    """Of the x axis and of the y axis."""
    x_ticks: list[Mark]
    x_notes: list[Mark]
    """A second line of labels beneath those."""
    y_ticks: list[Mark]
    curves: list[list[tuple[float, float]]]
    dots: list[Dot]
    levels: list[Mark]
    """Dashed lines across."""
    marks: list[list[Mark]]
    """Upright lines, by the line above the plot on which their labels stand."""
    spans: list[tuple[float, float]]
    """Shaded stretches of the x axis."""


@dataclass(frozen=True)
class Column:
    heading: str
    role: Literal["plain", "name", "category", "phrase", "soft", "number", "bar", "plot"] = "number"
    """A `name` and a `category` may break anywhere, and a `phrase` stays on one line."""
    optional: bool = False
    """Whether a narrow screen does without it."""
    note: str | None = None
    """A second line of the heading."""
    right: str | None = None
    """A label at the heading's right end, for the axis of a column of plots."""


Cell = Line | Bar | Interval | Weights | LineChart | None


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    values: Line | None = None
    """The row's feature values, shown below it."""
    exhibit: Exhibit | None = None
    """The row's text or image, shown below it."""
    ruled: bool = True
    """Whether a line parts the row from its exhibit."""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    rows: list[Row]
    row_headings: int = 1
    """The number of cells that name a row."""

    @property
    def texts(self) -> list[list[str]]:
        """Return the headings and then each row as texts, without the bars."""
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


@dataclass(frozen=True)
class Box:
    """Blocks that share a background, a color, a grid or a printed page."""

    role: Literal["plain", "brief", "callout", "caveat", "cards", "next", "short"]
    blocks: "Sequence[Block]"
    tone: Verdict | None = None
    """The verdict whose color it takes."""


def callout(*pieces: Piece | str | None, tone: Verdict | None = None) -> Box:
    """Return a paragraph that stands out, in a verdict's color if one is given."""
    return Box("callout", [paragraph(*pieces)], tone)


@dataclass(frozen=True)
class Panel:
    """One requirement under a heading with a badge, where a `Result` would be too much."""

    title: Line
    badge: Badge
    blocks: "Sequence[Block]"
    anchor: str | None = None
    compact: bool = False


@dataclass(frozen=True)
class Collapsed:
    """Blocks that show when the reader opens them."""

    summary: str
    blocks: "Sequence[Block]"


@dataclass(frozen=True)
class Command:
    text: str


# The public directory's blocks. Its scripts find them by their anchors, classes and data.


class Validity(NamedTuple):
    """What a script needs to take back "in force" when the day comes."""

    state: str
    word: str
    kind: str
    first_day: str
    last_day: str


@dataclass(frozen=True)
class Status:
    """Whether a certificate is in force."""

    validity: Validity
    blocks: "Sequence[Block]"


@dataclass(frozen=True)
class History:
    events: list[tuple[Line, list[Paragraph]]]


@dataclass(frozen=True)
class Listing:
    """One certificate in the directory's index."""

    validity: Validity
    keywords: list[str]
    """What a search finds it by, besides its text."""
    name: Link
    client: str
    scope: str
    scheme: str
    period: str
    cautions: list[Line]
    id: str


@dataclass(frozen=True)
class Listings:
    entries: list[Listing]


@dataclass(frozen=True)
class Search:
    """A field for words and a choice of states, hidden until the script has run."""

    label: str
    placeholder: str
    states_label: str
    states: dict[str, str]


@dataclass(frozen=True)
class DropZones:
    """Places to drop files on, side by side, and hidden until the script has run."""

    zones: list[Section]


@dataclass(frozen=True)
class Output:
    """An empty place that a script fills."""

    anchor: str


Block = (
    (Paragraph | Subheading | Bullets | Facts | Banner | Overview | Table | Result | Section)
    | (Chart | Plot | Exhibit | Box | Panel | Collapsed | Command)
    | (Status | History | Listings | Search | DropZones | Output)
)


@dataclass(frozen=True)
class Outline:
    """A whole document."""

    title: str
    kind: str
    """The small line above the name."""
    name: str
    blocks: list[Block]
    lead: Sequence[Block] = ()
    """What stands above both."""
