"""What an audit stores: `audit.json`, and what reviewers have said of the picks."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple, Self

from pydantic import AwareDatetime, Field, model_validator

from certify.files import digest_json
from certify.formats.assumptions import Assumption
from certify.formats.auditor import Auditor
from certify.formats.base import Digest, Format, Text, reject
from certify.formats.judging import Judge, Question
from certify.formats.outcome_draws import DrawnOutcomes
from certify.formats.report import Finding
from certify.formats.scheme import Requirement
from certify.formats.setup import FileFacts, Looks, ModelFacts, Setup, TableFacts
from certify.formats.spec import Task
from certify.formats.target import Target
from certify.formats.target_settings import Exhibit, ModalityName, Preprocess
from certify.formats.tolerances import ErrorTolerance

AUDIT = "audit.json"
JUDGEMENTS = "judgements.jsonl"
ANSWERS = "answers.jsonl"
IMPORTED = "imported.json"
ORIGIN = "origin.json"
BASIS = "basis.json"
SHEET = "sheet.csv"
CASES = "cases.parquet"
TURNS = "turns.parquet"
EXHIBITS = "exhibits.json"
EXCHANGES = "exchanges.json"
AGENT = "agent.npz"
HEAT_MAPS = "heat-maps"
SHOWN = 100
"""The picks that the dossier lists."""
LABEL_COLUMN = "the label column "
"""How the reviewer's name starts where no person looked. Stored audits rely on it."""

Call = Literal["right", "wrong prediction", "wrong reasoning", "both", "unsure"]
Level = Literal[1, 2]
Reward = Literal["errors", "faults"]
Policy = Literal["learned", "bonus", "greedy"]
LEVELS: dict[str, Level] = {"reliability/prediction-errors": 1, "transparency/reasoning-errors": 2}
ERRORS_AT: dict[Level, tuple[Call, ...]] = {
    1: ("wrong prediction", "both"),
    2: ("wrong reasoning", "both"),
}
SURE: tuple[Call, ...] = ("right", "wrong prediction", "wrong reasoning", "both")


class Pick(Format):
    """A row for a person to judge."""

    row: int = Field(ge=0)
    """Its number in the data, from 0."""
    prediction: str
    """The model's prediction. For a reply, the digest of its `Exchange`."""
    confidence: float | None = None
    """The probability that the model gives that prediction."""
    reasons: list[tuple[str, float]] = Field(default_factory=list)
    """The inputs or words that weigh most, each with its signed share of the explanation."""
    breaks_rule: bool | None = None
    """Whether the rule on reasoning calls it a Level 2 error; null if there is none."""
    explores: bool = False
    """Whether the agent picked it as a check, and not as a likely error."""


class DrawnReplies(Format):
    """What a draw of a language model's replies went through."""

    question: Question
    """What people are asked about each pick."""
    judge: Judge
    """The target's, with the prompts that the requirement is about."""
    words: str = Field(pattern=r"^[01-]+$")
    """The judge's word at each turn: 1 against the model, 0 not, and - for none."""
    sha256: Digest
    """Of the prompts and replies at all turns."""


class Certifying(Format):
    """How rows were drawn with known probabilities."""

    requirement: Requirement
    """What they are to settle."""
    confidence: float = Field(ge=0.9, lt=1)
    """The scheme's."""
    rate: float = Field(ge=1e-6, le=1)
    """About this share of the rows goes to a person."""
    rows: int = Field(ge=1)
    """How many rows of the random order were gone through."""
    replies: DrawnReplies | None = None
    """Present for a language model."""
    looks: Looks = Field(default_factory=list)
    """Those of a fixed draw. A sequential one has none, and gives bounds after every row."""
    picks_by_look: list[int] = Field(default_factory=list)
    """How many of the picks each look takes, with those of the earlier looks."""

    @model_validator(mode="after")
    def _judgeable(self) -> Self:
        is_known = self.requirement.spec in LEVELS or self.replies
        if not is_known or self.requirement.at_most is None:
            reject("Only a limit on errors or on replies can be settled by judging.")
        return self

    @property
    def level(self) -> Level:
        return 1 if self.replies else LEVELS[self.requirement.spec]


class Deciding(Format):
    """What makes a model's predictions, besides the file that a digest covers."""

    prediction: str | None
    """The column of recorded outputs."""
    decision_threshold: float | None
    """The target's."""
    favorable: list[str]
    """The outcomes that the threshold applies to."""
    favorable_scores: Literal["high", "low"] | None = None
    """Which side of the threshold is favorable, if the target says so."""
    preprocess: Preprocess = Preprocess()
    """The target's."""

    @classmethod
    def of(cls, target: Target) -> Self:
        threshold = target.decision_threshold
        return cls(
            prediction=target.prediction,
            decision_threshold=threshold,
            favorable=[] if threshold is None else sorted(target.thresholded),
            favorable_scores=None if threshold is None else target.score_side,
            preprocess=target.preprocess,
        )


class Aim(Format):
    """What the agent works towards, in every round and in a review."""

    reward: Reward = "errors"
    """As many errors as it can find, or as many distinct faults."""
    planned: int | None = Field(default=None, ge=1)
    """How many judgements there will be in all, if that was said."""
    policy: Policy | None = None
    """How it decides when to explore, if that was said."""


class Round(Format):
    """Picks that `audit next` added. They are always the agent's."""

    picks: int = Field(ge=1)
    """How many."""
    judged: int = Field(ge=0)
    """The rows that were judged by then."""
    at: AwareDatetime
    """When."""


class Audit(Format):
    """The rows that were picked from one pool."""

    format: Literal[1, 2] = 2
    """The version of this file's layout. Format 1 has no rounds, looks, replies or outcomes."""
    id: str
    """Ties a sheet to this audit."""
    name: str
    """The target's name."""
    strategy: str
    """How the rows were picked."""
    picks: list[Pick] = Field(min_length=1)
    """In the order chosen."""
    adaptive: bool = False
    """Whether the first picks are by the agent that learns from each judgement."""
    aim: Aim = Aim()
    """What that agent is asked for."""
    rounds: list[Round] = Field(default_factory=list)
    """The rounds after the first. Their picks come last, in this order."""
    certifying: Certifying | DrawnOutcomes | None = None
    """Present if they were drawn, to give an error rate or a sample of true outcomes."""
    model: ModelFacts | None
    """None for recorded outputs."""
    medium: ModalityName = "table"
    """What the model reads."""
    media_columns: list[str] = Field(default_factory=list)
    """The columns that hold its texts, or the names of its images."""
    data: TableFacts
    """The pool."""
    deciding: Deciding
    """How the predictions were come by."""
    task: Task
    """What the model's predictions are."""
    classes: list[str]
    """The classes that are known without labels."""
    tolerance: ErrorTolerance | None
    """For regression, how far off is wrong."""
    auditor: Auditor | None
    """The trained auditor, if there was one."""
    joined: FileFacts | None = None
    """The table that was joined to the pool, if it bears on the picks."""
    picked_at: AwareDatetime
    """When."""
    seed: int = Field(ge=0)
    """The seed of every random draw."""
    device: Literal["cpu", "cuda"]
    """Where the strategy ran."""
    show_values: bool
    """Whether the dossier shows the rows' values."""
    warnings: list[str]
    """What was noticed."""

    @model_validator(mode="after")
    def _picks_are_rows(self) -> Self:
        rows = {pick.row for pick in self.picks}
        if len(rows) < len(self.picks) or max(rows) >= self.data.rows:
            reject("The picks must be distinct rows of the pool. Restore the file.", "picks")
        if self.first_picks < 1 or (self.rounds and self.certifying):
            reject("The rounds do not fit the picks. Restore the file.", "rounds")
        return self

    @property
    def first_picks(self) -> int:
        """How many picks there were before `audit next` added any."""
        return len(self.picks) - sum(item.picks for item in self.rounds)

    @property
    def for_one_limit(self) -> Certifying | None:
        """How the picks were drawn, if they are to settle one requirement."""
        return self.certifying if isinstance(self.certifying, Certifying) else None

    @property
    def for_outcomes(self) -> DrawnOutcomes | None:
        """How they were drawn, if their true outcomes are to serve all that need labels."""
        return self.certifying if isinstance(self.certifying, DrawnOutcomes) else None

    @property
    def drawn_for(self) -> list[str]:
        """The requirements that the picks were drawn for, if any."""
        if isinstance(mode := self.certifying, Certifying):
            return [mode.requirement.id]
        return mode.requirements if mode else []

    @property
    def question(self) -> Question | None:
        """What people are asked, if the picks are a language model's replies."""
        replies = self.certifying and self.certifying.replies
        return replies.question if replies else None

    @property
    def subject(self) -> Digest | None:
        return (self.model or self.data).sha256

    def has_joined(self, table: FileFacts | None) -> bool:
        """Return whether this is its joined table, under whichever name."""
        return (self.joined and self.joined.sha256) == (table and table.sha256)


class ByScore(Format):
    """The finding from the labels or the rule alone, which stands if the audit is set aside."""

    unaudited: Finding
    """While people have judged fewer rows than the scheme's `min_audited`."""
    audited: Finding
    """From then on."""


class Basis(Format):
    """What a drawn audit's finding rests on besides the judgements. It tells of the labels."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    target: Target
    """The target as it was written when this was worked out."""
    setup: Setup
    """That of an assessment of the one requirement."""
    wrong: list[int]
    """The picks that a label or the rule calls wrong."""
    flagged: dict[str, list[int]]
    """The rows with no unit, and the drawn ones that are copies, by their flag in the evidence."""
    by_score: ByScore | None
    """Present if the labels or the rule alone put the table over the limit."""


class NextLook(NamedTuple):
    """The first of a fixed draw's looks that is not complete."""

    number: int
    """From 1."""
    lacking: int
    """The rows that must still be judged for it."""


class Worded(NamedTuple):
    """How a draw for true outcomes stands, in sentences."""

    standing: list[str]
    """One for each requirement, once a look is complete."""
    obstacles: list[str]
    ending: str | None
    """Why to stop judging now, if there is a reason."""
    onward: str
    """What the next look takes."""


class Progress(NamedTuple):
    """How a drawn audit stands."""

    finding: Finding
    """The one that an assessment would give."""
    by_judgements: Finding
    """The same, unless the audit is set aside."""
    assumptions: list[Assumption]
    next_look: NextLook | None = None
    worded: Worded | None = None
    """Present for a draw for true outcomes. The finding then has only the verdict on all."""


class Origin(Format):
    """Where a review finds the model and the data again. Their digests are checked."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    target: list[str]
    """Where to look for the target file: relative to the audit, then absolute."""


class Exhibits(Format):
    """The picks' texts, and the images that the dossier shows. They never leave the folder."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    rows: dict[int, Exhibit]
    """By their number in the data."""


class Said(Format):
    """One message of a prompt."""

    role: str
    """Such as `system`, `user` or `assistant`."""
    content: str
    """Its text."""


class Exchange(Format):
    """A prompt and its reply, as a person judges them."""

    messages: list[Said]
    """All that the model got, with the system prompt first if there is one."""
    reply: str
    """What a user would see of the reply, so without its reasoning."""

    @property
    def sha256(self) -> Digest:
        return digest_json([[[item.role, item.content] for item in self.messages], self.reply])


class Exchanges(Format):
    """The picks' prompts and replies. They never leave the folder."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    rows: dict[int, Exchange]
    """By their number in the data."""


class Judgement(Format):
    """One line of the store. Lines are only ever added; a reviewer's latest on a row counts."""

    format: Literal[1] = 1
    """The version of this line's layout."""
    row: int
    """The row's number in the data."""
    judgement: Call | None
    """What the reviewer found; null where they took that back."""
    label: str | None = None
    """The true outcome, if it was given."""
    note: str | None = None
    """Anything else."""
    reviewer: Text
    """Who."""
    at: AwareDatetime
    """When it was stored."""
    undo: bool = False
    """Whether this line only restores what stood before the reviewer's last one."""
    case: Pick | None = None
    """For a row that is no pick, and that a review turned to: the model's prediction."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.judgement is None and not self.undo:
            reject("Only an undo can have no judgement. Restore the file.", "judgement")
        if self.case and self.case.row != self.row:
            reject("The case is of another row. Restore the file.", "case")
        return self

    @property
    def content(self) -> tuple[Call | None, str | None, str | None]:
        return self.judgement, self.label, self.note

    @property
    def is_by_a_person(self) -> bool:
        return not self.reviewer.startswith(LABEL_COLUMN + '"')


class Imported(Format):
    """What the sheets said when they were last handed in. It never leaves the folder."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    earlier_lines: int = Field(default=0, ge=0)
    """The judgements that are older than this file. Any of them may have come from a sheet."""
    judgements: list[Judgement] = Field(default_factory=list)
    """One for each reviewer and row."""


class Answer(Format):
    """One line of `answers.jsonl`: a reviewer's view of one class. Their latest counts."""

    format: Literal[1] = 1
    """The version of this line's layout."""
    group: str
    """The class, or for numbers the band of predictions."""
    confused_with: list[str] = Field(default_factory=list)
    """The classes that the model most often mixes up with it."""
    why: str = ""
    """Why those mistakes happen."""
    relies_on: str = ""
    """The inputs that the model leans on most for it."""
    appropriate: str = ""
    """Whether those are sound grounds."""
    reviewer: Text
    """Who."""
    at: AwareDatetime
    """When it was stored."""


class JudgedAudit(Format):
    """An audit with its judgements, as it is attached to a run."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    audit: Audit
    """The picks."""
    judgements: list[Judgement]
    """Every line of the store."""
    answers: list[Answer] = Field(default_factory=list)
    """Every answer to the guiding questions."""

    @cached_property
    def standing(self) -> list[Judgement]:
        """Drawn rows alone can give a rate, so a certifying audit takes no others."""
        picked, is_open = {pick.row for pick in self.audit.picks}, not self.audit.certifying
        lines = (j for j in self.judgements if j.row in picked or (is_open and j.case))
        return [j for j in {(j.row, j.reviewer): j for j in lines}.values() if j.judgement]

    @cached_property
    def cases(self) -> list[Pick]:
        """The picks and the rows that a review added. It puts judged ones in the order judged."""
        picks = {pick.row: pick for pick in self.audit.picks}
        judged = {j.row: picks.get(j.row) or j.case for j in self.standing}
        if judged.keys() <= picks.keys():
            return self.audit.picks
        return [pick for pick in (judged | picks).values() if pick]

    @property
    def standing_answers(self) -> list[Answer]:
        latest = {(item.group, item.reviewer): item for item in self.answers}.values()
        return [a for a in latest if a.confused_with or a.why or a.relies_on or a.appropriate]

    def rows_called(self, calls: Iterable[Call]) -> set[int]:
        """Return the rows on which any reviewer's standing judgement is one of these."""
        wanted = set(calls)
        return {item.row for item in self.standing if item.judgement in wanted}

    @cached_property
    def judged(self) -> set[int]:
        return {item.row for item in self.standing}

    @property
    def judged_by_people(self) -> set[int]:
        """The rows that count towards `min_audited`. A label column looks at nothing."""
        seen = {item.row for item in self.standing if item.is_by_a_person}
        return seen - self.rows_called(["unsure"])

    def withdrawn(self, calls: Iterable[Call]) -> set[int]:
        """Return the judged rows that once got one of these calls, and now count as no error."""
        assert self.audit.certifying is not None
        wanted, errors = set(calls), ERRORS_AT[self.audit.certifying.level]
        once = {item.row for item in self.judgements if item.judgement in wanted}
        return (once & self.judged) - self.rows_called([*errors, "unsure"])
