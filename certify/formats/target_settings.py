"""A target's settings for reading tables, calling an endpoint, and preparing texts and images."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from certify.errors import SettingError
from certify.formats.base import Format, Number, Text, Texts, Whole, as_list, reject
from certify.formats.encodings import Encoding
from certify.hub import is_hub_name

Separator = Literal[",", ";", "\t", "|", " "]

OTHER_TABLES = ("train_data", "deployment_data", "test_cases", "batches")

# In another file, these would take away rows that nobody meant.
_POSITIONS = ("sheet", "title_lines", "units_row", "footer_rows")


class TableReading(Format):
    """How to read one table. What is left out is told from the file."""

    separator: Separator | None = None
    """The character between fields. A space also stands for several."""
    quoted: bool | None = None
    """Whether double quotes enclose values. If not, they are part of the text."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The mark between thousands."""
    encoding: Encoding | None = None
    """How the text is encoded."""
    sheet: Text | None = None
    """The name of a workbook's sheet, or of a data frame in an R workspace."""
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
    value_labels: dict[Text, Literal["labels", "codes"]] = Field(default_factory=dict)
    """For a column with value labels, as Stata, SPSS and R write them: which of the two is read."""

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            reject("decimal and thousands are the same mark. Change one.", "thousands")
        return self

    @property
    def is_earlier(self) -> bool:
        """Whether it is an `EarlierReading`."""
        return False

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
        """Return the settings for another table: its own, or else those that name no position."""
        own: TableReading | None = getattr(self, key)
        if own is None:
            return Reading(**self.model_dump(exclude={*_POSITIONS, *OTHER_TABLES}))
        kind = EarlierReading if own.is_earlier else Reading
        return kind(**{**own.model_dump(), "text": own.text or self.text})


class EarlierReading(Reading):
    """How release 0.1.0 read a table, to replay its runs. No file can ask for this.

    A repeated header or a rule is a case, a formula's saved result is always believed, and two
    names such as `F` and `Female` are two groups.
    """

    @property
    def is_earlier(self) -> bool:
        return True


TOKEN_VARIABLE = "CERTIFY_ENDPOINT_TOKEN"
JUDGE_TOKEN_VARIABLE = "CERTIFY_JUDGE_TOKEN"
ENDPOINT = "endpoint"
"""The `kind` of such a model."""
CHAT = "chat"
_URL_ENDINGS = {"/infer": "open-inference", "/invocations": "mlflow", "/chat/completions": CHAT}
_FOR_CHAT = ("model", "concurrency", "calls_per_minute")
_FOR_ANY = ("protocol", "timeout", "retries")


class Endpoint(Format):
    """Settings for a `model` that is a URL."""

    protocol: Literal["open-inference", "mlflow", "chat"] | None = None
    """Needed unless the URL ends in `/infer`, `/invocations` or `/chat/completions`."""
    returns: Literal["outcomes", "indices", "probabilities"] = "outcomes"
    """Whether a prediction is a class, its index in `classes`, or each class's probability."""
    output: Text | None = None
    """The output that holds the predictions, if there are several."""
    probabilities: Text | None = None
    """A further output that holds the probabilities, in the order of `classes`."""
    tensor: Text | None = None
    """Open Inference: send one matrix under this name, in place of one input for each column."""
    datatype: Literal["FP64", "FP32"] = "FP64"
    """Open Inference: the type of that matrix, or of each column with fractions."""
    batch_rows: Whole = Field(default=1000, ge=1, le=100_000)
    """The most rows in one request."""
    timeout: Number = Field(default=60, gt=0, le=600)
    """The seconds that one request may take."""
    retries: Whole = Field(default=5, ge=0, le=10)
    """How often a request is tried again during an outage or throttling."""
    model: Text | None = None
    """Chat: the name of the model that the server is to run."""
    concurrency: Whole = Field(default=16, ge=1, le=100)
    """Chat: the most calls that are under way at once."""
    calls_per_minute: Number = Field(default=6000, ge=1, le=1_000_000)
    """Chat: the most calls that start in a minute, retries included. They are evenly spaced."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.probabilities and self.returns == "probabilities":
            reject("The predictions are probabilities already. Remove this.", "probabilities")
        if self.probabilities and self.output in (None, self.probabilities):
            reject('Name the other output, of predictions, as "output: NAME".', "probabilities")
        return self

    def protocol_at(self, url: str) -> str | None:
        """Return the stated protocol, or else the one that the URL's ending shows."""
        shown = (name for end, name in _URL_ENDINGS.items() if url.rstrip("/").endswith(end))
        return self.protocol or next(shown, None)

    def foreign_key(self, *, is_chat: bool) -> str | None:
        """Return a key that is set, but is for the other kind of endpoint."""
        stated = [key for key in self.model_dump(exclude_defaults=True) if key not in _FOR_ANY]
        return next((key for key in stated if (key in _FOR_CHAT) != is_chat), None)


def is_url(text: str | None) -> bool:
    """Return whether `model` names an endpoint."""
    return "://" in (text or "") and not is_hub_name(text)


@dataclass(frozen=True)
class Address:
    """A URL that is fit to be stored and shown."""

    url: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str, token_variable: str = TOKEN_VARIABLE) -> Self:
        """Check a model's URL. No message quotes it, since a faulty one may hold a secret."""
        if re.search(r"[@?#;]", url):
            raise SettingError(
                "The model's URL holds credentials or a query, which would be stored and "
                f"published. Remove them, and put a token in {token_variable}.",
                "model",
            )
        try:
            parts = urlsplit(url)
            port = {"http": 80, "https": 443}[parts.scheme] if parts.port is None else parts.port
            plain = re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-\[\]-~]*)?", url, re.ASCII)
            if plain and parts.hostname and port:
                return cls(url, parts.hostname, port)
        except (ValueError, KeyError):
            pass
        raise SettingError(
            "model is no URL of an endpoint. Write it in ASCII, as https://HOST/PATH. For a file, "
            "download it and give its path.",
            "model",
        )

    @property
    def authority(self) -> str:
        return urlsplit(self.url).netloc.lower()

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def is_on(self, host: str) -> bool:
        """Return whether the URL is on `host`: a name or an address, with or without a port."""
        name = f"[{self.host}]" if ":" in self.host else self.host
        return host.lower() in (self.host, name, f"{name}:{self.port}")


ModalityName = Literal["table", "text", "image", "prompt"]
MODALITY_WORDS: dict[ModalityName, str] = {
    "table": "a table's row",
    "text": "a text",
    "image": "an image",
    "prompt": "a prompt",
}

_Sides = Annotated[
    list[Annotated[Whole, Field(ge=1, le=4096)]],
    BeforeValidator(as_list, json_schema_input_type=int | list[int]),
    Field(max_length=2),
]
_PerChannel = BeforeValidator(as_list, json_schema_input_type=float | list[float])


class Preprocess(Format):
    """What is done to an input before a torch module gets it, in this order."""

    white: Annotated[Whole, Field(ge=1, le=65535)] | None = None
    """The value that is white in a 16-bit image, such as 4095 for 12 bits. 65535 if left out."""
    channels: Literal[1, 3] = 3
    """An image becomes gray or RGB, with values from 0 to 1."""
    size: _Sides = Field(default_factory=list)
    """It is resized, bilinearly: the shorter side, or height and width."""
    crop: _Sides = Field(default_factory=list)
    """Its center is cut out: a square's side, or height and width."""
    mean: Annotated[list[Number], _PerChannel] = Field(default_factory=list)
    """This is subtracted, for each channel or column."""
    std: Annotated[list[Annotated[Number, Field(gt=0)]], _PerChannel] = Field(default_factory=list)
    """It is divided by this."""


class Span(Format):
    """A word of a text."""

    before: str
    """The spaces and punctuation before it."""
    word: str
    """Empty at the text's end."""
    weight: float = Field(default=0.0, ge=-1, le=1)
    """Its SHAP value for the prediction, over the largest in the row."""
    marked: bool = False
    """Whether a person highlighted it."""


class Exhibit(Format):
    """A row's texts or its image, for a reader."""

    texts: list[list[Span]] = Field(default_factory=list)
    """For each text, its first words."""
    picture: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]+=*$")
    """A JPEG file in base64: the image as the model sees it, and beside it the heat map."""
    explained: bool
    """Whether it has an explanation."""
    marked: bool
    """Whether it has highlights, or a region's outline."""
