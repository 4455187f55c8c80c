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


class Paragraph(NamedTuple):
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


class Subheading(NamedTuple):
    text: str
    aside: str | None = None


class Bullets(NamedTuple):
    lines: list[Line]
    role: Literal["assumptions"] | None = None
    """What the list holds, if it has a look of its own. This is its anchor too."""


class Facts(NamedTuple):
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


class Banner(NamedTuple):
    verdict: Verdict
    word: str
    line: Line
    tone: Verdict | None = None
    """The verdict whose color the box takes, if not its own."""


class Entry(NamedTuple):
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


class Overview(NamedTuple):
    headings: Sequence[str]
    """Those of an entry's five columns."""
    sections: list[tuple[str | None, list[Entry]]]


class Mark(NamedTuple):
    """A label on a chart. Places are percentages of the chart's width."""

    at: float
    text: str
    anchor: str = "middle"


class Chart(NamedTuple):
    """An estimate with its bounds and its limit."""

    description: str
    caption: str
    axis: tuple[float, float]
    ticks: list[Mark]
    bounds: tuple[float, float]
    estimate: Mark
    limit: Mark | None
    hatched: tuple[float, float] | None


class Bar(NamedTuple):
    """A rate with its bounds, from 0 to 100."""

    lower: float
    rate: float
    upper: float
    limit: float | None = None
    """The rate that would just meet the limit."""
    misses: bool = False


class Interval(NamedTuple):
    """An estimate with its bounds in a column of plots. Places are percentages of its width."""

    lower: float
    estimate: float
    upper: float


class Weights(NamedTuple):
    """Labels with small bars, whose lengths run from -1 to 1."""

    items: list[tuple[Line, float]]


class LineChart(NamedTuple):
    """A line through points. Places are percentages, with y downward as in SVG."""

    description: str
    height: int
    points: list[tuple[float, float]]


class Dot(NamedTuple):
    """A point of a plot, with its bounds in both directions."""

    x: Interval
    y: Interval
    label: str
    filled: bool


class Plot(NamedTuple):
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


class Column(NamedTuple):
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


class Row(NamedTuple):
    cells: Sequence[Cell]
    values: Line | None = None
    """The row's feature values, shown below it."""
    exhibit: Exhibit | None = None
    """The row's text or image, shown below it."""
    ruled: bool = True
    """Whether a line parts the row from its exhibit."""


class Table(NamedTuple):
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


class Result(NamedTuple):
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


class Section(NamedTuple):
    title: str
    blocks: "Sequence[Block]"
    anchor: str | None = None
    short: bool = False
    """Whether it should stay on one page."""


class Box(NamedTuple):
    """Blocks that share a background, a color, a grid or a printed page."""

    role: Literal["plain", "brief", "callout", "caveat", "cards", "next", "short"]
    blocks: "Sequence[Block]"
    tone: Verdict | None = None
    """The verdict whose color it takes."""


def callout(*pieces: Piece | str | None, tone: Verdict | None = None) -> Box:
    """Return a paragraph that stands out, in a verdict's color if one is given."""
    return Box("callout", [paragraph(*pieces)], tone)


class Panel(NamedTuple):
    """One requirement under a heading with a badge, where a `Result` would be too much."""

    title: Line
    badge: Badge
    blocks: "Sequence[Block]"
    anchor: str | None = None
    compact: bool = False


class Collapsed(NamedTuple):
    """Blocks that show when the reader opens them."""

    summary: str
    blocks: "Sequence[Block]"


class Command(NamedTuple):
    text: str


# The public directory's blocks. Its scripts find them by their anchors, classes and data.


class Validity(NamedTuple):
    """What a script needs to take back "in force" when the day comes."""

    state: str
    word: str
    kind: str
    first_day: str
    last_day: str


class Status(NamedTuple):
    """Whether a certificate is in force."""

    validity: Validity
    blocks: "Sequence[Block]"


class History(NamedTuple):
    events: list[tuple[Line, list[Paragraph]]]


class Listing(NamedTuple):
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


class Listings(NamedTuple):
    entries: list[Listing]


class Search(NamedTuple):
    """A field for words and a choice of states, hidden until the script has run."""

    label: str
    placeholder: str
    states_label: str
    states: dict[str, str]


class DropZones(NamedTuple):
    """Places to drop files on, side by side, and hidden until the script has run."""

    zones: list[Section]


class Output(NamedTuple):
    """An empty place that a script fills."""

    anchor: str


Block = (
    (Paragraph | Subheading | Bullets | Facts | Banner | Overview | Table | Result | Section)
    | (Chart | Plot | Exhibit | Box | Panel | Collapsed | Command)
    | (Status | History | Listings | Search | DropZones | Output)
)


class Outline(NamedTuple):
    """A whole document."""

    title: str
    kind: str
    """The small line above the name."""
    name: str
    blocks: list[Block]
    lead: Sequence[Block] = ()
    """What stands above both."""
