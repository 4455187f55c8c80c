"""How a table's file is read."""

from typing import Literal, Self

from pydantic import Field, model_validator

from certify.formats.base import Format, Text, Texts, Whole, reject

Separator = Literal[",", ";", "\t", "|"]
Encoding = Literal["utf-8", "utf-16", "windows-1252"]

OTHER_TABLES = ("train_data", "deployment_data", "test_cases", "batches")

# In another file, these would take away rows that nobody meant.
_POSITIONS = ("sheet", "title_lines", "units_row", "footer_rows")


class TableReading(Format):
    """How to read one table. What is left out is told from the file."""

    separator: Separator | None = None
    """The character between fields."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The mark between thousands."""
    encoding: Encoding | None = None
    """How the text is encoded."""
    sheet: Text | None = None
    """The name of a workbook's sheet."""
    title_lines: Whole | None = Field(default=None, ge=0, le=1000)
    """How many lines stand above the header, or above the first row if there is no header."""
    columns: Texts = Field(default_factory=list)
    """The names of the columns, for a file with no header."""
    units_row: bool | None = None
    """Whether the row below the header holds units."""
    footer_rows: Whole | None = Field(default=None, ge=0, le=1000)
    """How many rows at the end hold totals or remarks. Blank ones do not count."""
    blank_rows: Literal["skip", "keep"] | None = None
    """What becomes of a row in which every cell is blank."""
    trim: bool = False
    """Whether spaces around each text are removed before the model gets it."""
    replace: dict[Text, dict[Text, Text | None]] = Field(default_factory=dict)
    """For a column, values that are read as other values, or as blank."""
    dates: dict[Text, Text] = Field(default_factory=dict)
    """Columns that the model takes as dates, each with its spelling, such as `%d/%m/%Y`."""
    text: Texts = Field(default_factory=list)
    """Columns that the model takes as text, although they look like numbers or dates."""

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            reject("decimal and thousands are the same mark. Change one.", "thousands")
        return self

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")


class Reading(TableReading):
    """How to read the test data, and the other tables where they are in another form."""

    train_data: TableReading | None = None
    """How to read the training data."""
    deployment_data: TableReading | None = None
    """How to read the table from real use."""
    test_cases: TableReading | None = None
    """How to read the test cases."""
    batches: TableReading | None = None
    """How to read the monitor's batches."""

    def of(self, key: str) -> "Reading":
        """The settings for another table: its own, or else those that name no position."""
        own: TableReading | None = getattr(self, key)
        if own is None:
            return Reading(**self.model_dump(exclude={*_POSITIONS, *OTHER_TABLES}))
        return Reading(**{**own.model_dump(), "text": own.text or self.text})
