"""What `certify plan` reads in place of a pilot, and the plan that it prints."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from certify.formats.assumptions import Reasons
from certify.formats.base import (
    Format,
    Number,
    NumberOrPercent,
    Share,
    Text,
    as_list,
    reject,
)
from certify.formats.report import GroupValues

MAX_GROUPS = 2000


def _as_shares(value: object) -> object:
    if isinstance(value, int) and not isinstance(value, bool):
        if not 2 <= value <= MAX_GROUPS:
            raise ValueError(
                f"is {value}, but a number of groups must be from 2 to {MAX_GROUPS:,}."
            )
        return {str(number): 1 / value for number in range(1, value + 1)}
    return value


def _as_entries(value: object) -> object:
    entries = as_list(value)
    assert isinstance(entries, list | tuple)
    return [item if isinstance(item, dict) else {"rate": item} for item in entries]


PositiveShare = Annotated[Share, Field(gt=0)]
Shares = Annotated[
    dict[Text, PositiveShare],
    BeforeValidator(_as_shares, json_schema_input_type=int | dict[str, float | str]),
]


class Expected(Format):
    """The true figure of a requirement, or of one of its classes or slices."""

    rate: NumberOrPercent
    """The share, the mean or the AUC. Where groups are compared, the rate that each one has."""
    among: PositiveShare | None = None
    """The share of all rows that it is measured on. For AUC, the share of positive rows."""
    sd: Annotated[Number, Field(ge=0)] | None = None
    """For a mean, the standard deviation of the rows' scores."""
    but: dict[Text, dict[Text, NumberOrPercent]] = Field(default_factory=dict)
    """By attribute or segment column, the groups that have another rate."""


class Units(Format):
    """How the rows come in units, such as persons."""

    rows: Annotated[Number, Field(ge=1, le=1e6)]
    """How many rows a unit has."""
    correlation: Share
    """That between the scores of two rows of one unit."""


Entries = Annotated[
    list[Expected],
    Field(min_length=1, max_length=MAX_GROUPS),
    BeforeValidator(_as_entries, json_schema_input_type=float | str | Expected | list[Expected]),
]


class Rates(Format):
    """What is expected of a model and its population, for a plan without any data."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    rates: dict[Text, Entries]
    """By the requirement's id: its figure, or a list with one entry for each class or slice."""
    groups: dict[Text, Shares] = Field(default_factory=dict)
    """By protected attribute: each group's share of the rows, or a number of equal groups."""
    segments: dict[Text, Shares] = Field(default_factory=dict)
    """Likewise for the columns that a requirement names under `within`."""
    unit: Units | None = None
    """Needed if the rows are not independent."""
    assumptions: Reasons = Field(default_factory=dict)
    """Those that the target will state."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for key, columns in (("groups", self.groups), ("segments", self.segments)):
            for name, shares in columns.items():
                if abs((total := sum(shares.values())) - 1) > 0.0101:
                    reject(f"The shares of {name} add up to {total:.3g}. Make that 1.", key, name)
        return self


class PlannedRequirement(Format):
    """What one requirement needs, if it stood alone."""

    requirement: str
    """Its id."""
    rows_needed: int | None
    """Null unless its status is `sized`."""
    units_needed: int | None = None
    """The units that have those rows, if there are units."""
    status: Literal["sized", "any size", "no size", "unknown"]
    """`any size`: it has no limit, or is a fact that holds. `unknown`: the input cannot tell."""
    chance_met: float | None = None
    """The probability, given the pilot, that the model meets the limit at all."""
    reasons: list[str] = Field(default_factory=list)
    """Why no size will do, or none can be told."""


class PlannedGroup(Format):
    """One group that is compared with others."""

    group: GroupValues
    """Its value for each attribute."""
    share: float
    """Its share of the sample."""
    rows_needed: int
    """Its rows."""
    units_needed: int | None = None
    """Its units, if there are units."""
    weight: float | None = None
    """In an oversampled plan, its rows' weight. The rows of groups that are not listed have 1."""


class PlannedSample(Format):
    """A size at which the requirements that have one all pass, four times in five."""

    rows_needed: int
    """The rows."""
    units_needed: int | None = None
    """The units that have them, if there are units."""
    groups: list[PlannedGroup]
    """How they divide. Each set of attributes divides them in its own way."""


class SamplePlan(Format):
    """How much data a scheme needs."""

    format: Literal[1] = 1
    """The version of this layout."""
    rows_needed: int | None
    """The rows for an 80% chance that the whole scheme passes; null if no size gives that."""
    units_needed: int | None = None
    """The units that have those rows, if there are units."""
    requirements: list[PlannedRequirement]
    """One for each requirement, in the scheme's order."""
    proportional: PlannedSample | None
    """The sample that is drawn as the pilot was, or with the stated shares."""
    oversampled: PlannedSample | None
    """A smaller one with more rows of the small groups, if there is one. It needs `weight`."""
    notes: list[str]
    """What the plan rests on."""
