"""What `diff` finds between two runs. `diff --json` prints it."""

from typing import Literal

from pydantic import JsonValue

from certify.formats.assumptions import Assumption
from certify.formats.base import Format
from certify.formats.report import Finding
from certify.stats.verdicts import Verdict

Area = Literal["model", "data", "target", "scheme", "computation"]


class SettingChange(Format):
    """One thing that the two runs state differently."""

    area: Area
    """What it belongs to."""
    name: str
    """Its place there, such as `sha256` or `requirements.accuracy.at_least`."""
    before: JsonValue
    """Null if the earlier run lacks it."""
    after: JsonValue
    """Null if the later run lacks it."""


class FindingChange(Format):
    """One requirement in either run. The findings hold nothing about single rows."""

    requirement: str
    """Its id."""
    before: Finding | None
    """Null if it is new."""
    after: Finding | None
    """Null if it was dropped."""
    trend: Literal["same", "better", "worse", "unclear", "not comparable"]
    """`better` and `worse` need plausible ranges that lie apart. `unclear` may be chance."""


class AnswerChanges(Format):
    """For two runs on the same data."""

    compared: int
    """The rows whose answer both runs recorded."""
    changed: int
    """Those that got another answer."""


class Changes(Format):
    """What changed from one run to another."""

    format: Literal[1] = 1
    """The version of this layout."""
    verdict_before: Verdict
    """The earlier run's verdict."""
    verdict_after: Verdict
    """The later run's."""
    settings: list[SettingChange]
    """In the model, the data, the target, the scheme and the computation."""
    findings: list[FindingChange]
    """Every requirement of either run."""
    answers: AnswerChanges | None
    """Null unless both runs are on the same data."""
    new_warnings: list[str]
    """Those of the later run alone."""
    gone_warnings: list[str]
    """Those of the earlier run alone."""
    new_assumptions: list[Assumption]
    """Those that only the later run rests on."""
    gone_assumptions: list[Assumption]
    """Those that only the earlier run rests on."""
    cautions: list[str]
    """What makes the comparison less than it seems."""
