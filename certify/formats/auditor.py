"""A trained auditor, as `audit train` stores it."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from certify.formats.base import Format
from certify.formats.setup import ModelFacts, TableFacts
from certify.formats.spec import Task
from certify.formats.target_settings import ModalityName
from certify.formats.tolerances import ErrorTolerance


class Array(Format):
    """Numbers, and never objects."""

    dtype: str = Field(pattern=r"^[<|][biuf][1248]$")
    """As numpy writes it."""
    shape: list[int]
    """The size of each axis."""
    base64: str
    """The bytes, row by row."""


class Learner(Format):
    """A trained strategy."""

    header: dict[str, JsonValue]
    """Its name and settings."""
    arrays: dict[str, Array]
    """What it learned."""


class Trial(Format):
    """How the strategies did on judged rows that none was trained on."""

    held_out: int
    """Those rows."""
    picks: int
    """What each strategy could pick."""
    found: dict[str, tuple[int, int]]
    """For each, the errors that it found, and those of Level 2 only."""
    why_not: str | None
    """Why there was no trial."""


class Auditor(Format):
    """What `audit train` writes. It is plain JSON, so loading it can run no code."""

    format: Literal[1, 2] = 2
    """The version of this file's layout. In format 1, every agent holds a Q-network."""
    strategy: str
    """How it picks."""
    model: ModelFacts | None
    """The model that it was trained for; none for recorded outputs."""
    medium: ModalityName = "table"
    """What that model reads."""
    layer: str | None = None
    """For images, the layer that the target named for Grad-CAM."""
    data: TableFacts
    """The table that it learned from."""
    task: Task
    """What the model's predictions are."""
    classes: list[str]
    """The order of its outputs."""
    tolerance: ErrorTolerance | None
    """For regression, how far off was wrong."""
    explains: bool
    """Whether it looks at explanations."""
    trained_at: AwareDatetime
    """When."""
    seed: int
    """The seed of every random draw."""
    device: Literal["cpu", "cuda"]
    """Where."""
    judged: int
    """The rows that it learned from."""
    errors: tuple[int, int]
    """The errors among them, and those of Level 2 only."""
    trial: Trial
    """How it compares with the baselines."""
    patterns: list[str]
    """Where the errors among those rows gather."""
    embedding: dict[str, JsonValue]
    """How a row's columns become numbers. No text, image or mark is among them."""
    media_embedding: dict[str, JsonValue] | None = None
    """How an explained text or image does. The strategy then sees these, and not the columns."""
    picker: Learner | None
    """The strategy. An audit's copy of its auditor leaves it out."""
    screen: Learner | None
    """A ranker that needs no explanations. It shortlists large pools, and gives risks."""
