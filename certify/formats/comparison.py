"""What `compare` stores: `comparison.json`."""

from typing import Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from certify.bounds.verdicts import Verdict
from certify.formats.assumptions import Assumption
from certify.formats.base import Digest, Format, Id, reject
from certify.formats.report import Finding, GroupValues
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.setup import FileFacts, ServedModel, TableFacts
from certify.formats.target_settings import Exhibit

COMPARISON = "comparison.json"


class Arm(Format):
    """One candidate. A success is a row that went well by the compared requirement."""

    model: str
    """As it was given."""
    name: str
    """For readers: with only the folders that tell it from the others."""
    sha256: Digest | None
    """Its digest; none for a model in memory."""
    served: ServedModel | None = None
    """For an endpoint, the model that its responses named."""
    settings: Digest | None = None
    """For a language model, the digest of its URL and name, system prompt and decoding."""
    draws: int = Field(ge=0)
    """The rows, or with `unit` or `time` the units or blocks, on which it was evaluated."""
    successes: int = Field(ge=0)
    """Those that went well, with units by their shares. A row without a prediction did not.

    It is 0 for a ratio or a gap between groups.
    """
    scored: int
    """The rows that it was really run on, with those scored ahead to fill a batch."""
    further: int = 0
    """More rows that it was run on after the choice, to settle its verdict."""
    cases: int | None = None
    """The rows or units behind a share's estimate. Format 1 had only the draws."""
    estimate: float | None
    """The requirement's own figure on the drawn rows and the further ones, with their weights."""
    lower: float
    """A one-sided bound that holds wherever the comparison stopped, whatever is in doubt."""
    upper: float
    """The other one."""
    verdict: Verdict
    """What an assessment's rules make of those bounds."""
    reasons: list[str] = Field(default_factory=list)
    """What stands in the way of a pass, whatever the bounds say."""
    finding: Finding | None = None
    """For a ratio or a gap, its finding on the compared requirement, with each group's rate."""
    shortfall: float | None = None
    """Then also the most by which another model's figure can be better, at the confidence."""
    correlation: float | None = None
    """Of its predictions with the true outcomes, if that was measured. Guessing gives about 0."""
    left_out: str | None = None
    """Why it could not win on fairness, if it is of no use."""
    others: list[Finding]
    """How it stands on the scheme's other requirements."""
    warnings: list[str]
    """What was noticed about it."""


class Elimination(Format):
    """The settings of paired elimination."""

    method: Literal["elimination"] = "elimination"
    epsilon: float = Field(ge=0, lt=0.25)
    """By how much another model may beat the winner."""
    confidence: float = Field(ge=0.9, lt=1)
    """The probability, at least, that none beats it by more."""


class PairedBounds(Format):
    """The settings of a comparison on a ratio or a gap between groups."""

    method: Literal["paired-bounds"] = "paired-bounds"
    epsilon: float = Field(ge=0, lt=0.25)
    """By how much another model's figure may beat the winner's."""
    confidence: float = Field(ge=0.9, lt=1)
    """The probability, at least, that none beats it by more."""


class Thompson(Format):
    """The settings of Thompson sampling."""

    method: Literal["thompson"] = "thompson"
    burn_in: int = Field(ge=0)
    """No stop until more draws than this have been made."""
    monte_carlo_draws: int = Field(ge=1, le=10_000)
    """The samples from each posterior."""
    value_remaining: float = Field(gt=0, lt=1)
    """It stops when the value remaining is under this share of the leader's rate."""
    percentile: float = Field(ge=50, le=100)
    """Which percentile of the value remaining is judged."""
    prior_successes: float = Field(ge=1, le=10**6)
    """The first parameter of each arm's Beta distribution at the start."""
    prior_failures: float = Field(ge=1, le=10**6)
    """The second."""


Method = Elimination | PairedBounds | Thompson


class Reliability(Format):
    """Simulated Thompson experiments, each with true rates drawn from the final posteriors."""

    experiments: int
    """How many were run."""
    rows: int
    """The most draws that each could make."""
    not_best: int
    """Those whose winner was not the best."""
    clearly_worse: int
    """Those whose winner was more than one percentage point worse than the best."""
    undecided: int
    """Those that ran out of rows."""
    device: Literal["cpu", "cuda"]
    """Where they ran."""


class Step(Format):
    """The state of the comparison at one moment."""

    rows: int
    """The rows gone through."""
    draws: list[int]
    """Each arm's draws."""
    figure: float
    """Thompson's value remaining, or the share of the needed proof that the leader has."""


class Example(Format):
    """A row that went badly for one candidate."""

    arm: int
    """The candidate's index."""
    row: int
    """The row's number in the data, from 0."""
    score: float
    """Its score."""
    label: str | None
    """The true outcome."""
    answers: list[tuple[GroupValues, str]]
    """The prediction, or one for each combination of protected values. None for a reply."""
    values: dict[str, str | None] | None = None
    """The data's values, if they were asked for."""
    exhibit: Exhibit | None = None
    """Likewise its texts or its image, with this candidate's explanation."""


class Holdout(Format):
    """The rows that were set aside, which no candidate has seen."""

    rows: int
    """How many."""
    file: str | None
    """Their file in the comparison's folder, if that was stored."""
    sha256: Digest | None
    """Its digest, which also covers any images that it names."""
    from_series: bool = False
    """Whether they were drawn at random from a series, so that they cannot show a pass."""


class RowHashes(Format):
    """The rows that chose the winner, by which an assessment recognizes them."""

    kind: Literal["inputs", "columns", "with ids", "unit"]
    """What is hashed: a candidate's inputs, all columns without or with ids, or the unit."""
    columns: list[str] = Field(min_length=1)
    """Their names."""
    hashes: str = Field(pattern=r"^[A-Za-z0-9+/]*={0,2}$")
    """Eight bytes for each row, sorted, in Base64."""
    table: Digest | None = None
    """The digest of such hashes for the whole table."""

    @model_validator(mode="after")
    def _whole_hashes(self) -> Self:
        if len(self.hashes) % 4 or len(self.hashes.rstrip("=")) * 3 // 4 % 8:
            reject("The hashes are damaged. Restore the file.", "hashes")
        return self


class Sampled(Format):
    """How the rows were sampled, if they are no plain sample."""

    weight: str | None
    """The column of sampling weights."""
    unit: str | None
    """The column of units."""
    time: str | None = None
    """The column of times."""
    units: int
    """The independent observations to compare on: rows, units or blocks of time."""
    effective: int
    """So many of equal weight would be as precise."""


class Comparison(Format):
    """The result of comparing models on one requirement."""

    format: Literal[1, 2] = 2
    """The version of this file's layout."""
    winner: str | None
    """A candidate as it was given; null if none could be named."""
    cautions: list[str]
    """Why the winner may be no good choice after all."""
    reasons: list[str] = Field(default_factory=list)
    """If rows in doubt are why there is no winner, which ones."""
    assumptions: list[Assumption] = Field(default_factory=list)
    """What the winner and the verdicts rest on without proof."""
    arms: list[Arm] = Field(min_length=2)
    """The candidates, in the order given."""
    requirement: Id
    """What they were compared on."""
    rule: Method = Field(discriminator="method")
    """How."""
    name: str
    """The target's name."""
    compared_at: AwareDatetime
    """When."""
    seed: int
    """The seed of every random draw."""
    software: dict[str, str]
    """What computed it."""
    scheme: ResolvedScheme
    """The scheme with its specs."""
    data: TableFacts
    """The whole table."""
    joined: FileFacts | None = None
    """The table that was joined to it."""
    pool: int = Field(ge=1)
    """Its rows that the comparison could draw on."""
    sampled: Sampled | None = None
    """Their weights and units."""
    standing_rows: int
    """Those of them on which each candidate was held to the other requirements."""
    holdout: Holdout
    """The rows that were set aside."""
    compared_rows: list[RowHashes] | None = None
    """The rows that had a part in the choice. Format 1 did not record them."""
    command: str | None = None
    """The command that assesses the winner on those."""
    reliability: Reliability | None
    """For Thompson sampling, how far its result can be trusted."""
    history: list[Step]
    """How the comparison went, if it went row by row."""
    examples: list[Example]
    """Rows that went badly."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.winner not in (None, *(arm.model for arm in self.arms)):
            reject("The winner is none of the arms.", "winner")
        if self.requirement not in (item.id for item in self.scheme.requirements):
            reject("The requirement is not in the scheme.", "requirement")
        return self

    @property
    def is_of_language_models(self) -> bool:
        return self.arms[0].settings is not None

    @property
    def compared(self) -> Requirement:
        return next(item for item in self.scheme.requirements if item.id == self.requirement)

    @property
    def winning_arm(self) -> Arm | None:
        return next((arm for arm in self.arms if arm.model == self.winner), None)
