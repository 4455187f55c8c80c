"""What the screen is told. All text in here is plain, and none of it is markup."""

from dataclasses import dataclass
from typing import Literal

from certify.dossier.reviewers import Agreement
from certify.formats.audit import Answer, Call
from certify.formats.media import Medium, Span
from certify.formats.spec import Task
from certify.stats.verdicts import Verdict


@dataclass(frozen=True)
class Overview:
    """What stays the same while the review runs."""

    name: str
    medium: Medium
    task: Task
    classes: list[str]
    """The true outcomes to offer. Empty for numbers."""
    groups: list[str]
    """The classes, or for numbers the bands of answers."""
    tolerance: float | None
    rows: int
    """Those that can be reviewed."""
    picks: int
    certifying: str | None
    """In certifying mode, what is being settled and what counts, in words."""
    questions: dict[str, str]
    """The guiding questions, by the field of an answer."""
    warnings: list[str]


@dataclass(frozen=True)
class Said:
    reviewer: str
    judgement: Call
    label: str | None
    note: str | None


@dataclass(frozen=True)
class Case:
    row: int
    prediction: str
    confidence: float | None
    values: list[tuple[str, str]]
    """Each column with its value. A blank is empty."""
    texts: list[tuple[str, str]]
    """For a text model, each input column with its whole text."""
    explanation: Literal["ready", "pending", "none"]
    """`pending`: ask `Review.explained` for it."""
    reasons: list[tuple[str, float]]
    """The inputs or words that weigh most, each with its signed share."""
    spans: list[list[Span]]
    """For each text, its first 300 words with their weights."""
    has_picture: bool
    has_heat_map: bool
    """Whether the picture has the heat map beside the image."""
    breaks_rule: bool | None
    is_pick: bool
    mine: Said | None
    others: list[Said]
    """Left out in the queue until the reviewer has judged, so that opinions are independent."""


@dataclass(frozen=True)
class Bound:
    """Where a certifying audit stands after so many judgements in an unbroken run."""

    judgements: int
    estimate: float | None
    lower: float
    upper: float
    limit: float
    verdict: Verdict


@dataclass(frozen=True)
class State:
    """One reviewer's place in the queue."""

    case: Case | None
    """None once there is nothing left, or a certifying audit is settled."""
    why: str
    """Why this case comes now, or why none does."""
    judged: int
    """The rows that anyone has judged."""
    mine: int
    errors: int
    can_undo: bool
    can_go_on: bool
    """Whether a certifying audit has stopped with drawn rows left."""
    bound: Bound | None
    progress: list[str]
    """How it stands, in sentences."""
    assumptions: list[str]
    """What the verdict rests on without proof."""


@dataclass(frozen=True)
class Page:
    cases: list[Case]
    total: int
    start: int


@dataclass(frozen=True)
class GroupStatistics:
    """The judged rows were picked for being likely errors, so their counts are no rates."""

    group: str
    predicted: int
    mean_confidence: float | None
    judged: int
    calls: dict[Call, int]
    """One for each row. Where reviewers differ, it is what counts against the model."""
    confused_with: list[tuple[str, int]]
    """The true outcomes of its wrong predictions."""
    relies_on: list[tuple[str, float]]
    """The inputs or words with the largest mean share, over the explained cases."""
    explained: int
    answer: Answer | None
    """The reviewer's own."""


@dataclass(frozen=True)
class Statistics:
    groups: list[GroupStatistics]
    slices: list[str]
    """Where the auditor has come to expect errors. They are leads, and no findings."""
    reviewers: list[tuple[str, int]]
    agreements: list[Agreement]
    agreement: list[str]
    """The same in sentences."""
