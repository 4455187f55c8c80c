"""What a target or a scheme declares about a model's use. All of it is data, never code."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from certify.formats.base import Format, Number, Text, Texts, reject
from certify.formats.tolerances import ErrorTolerance

MAX_DECLARED = 100

_Scalar = str | float | bool


class Condition(Format):
    """What one value must be like. A plain value, or a list, is short for `is`."""

    one_of: Texts = Field(default_factory=list, alias="is")
    """It is one of these."""
    none_of: Texts = Field(default_factory=list, alias="not")
    """It is none of these, and not blank."""
    at_least: Number | None = None
    """It is this number or more."""
    above: Number | None = None
    """It is more than this number."""
    at_most: Number | None = None
    """It is this number or less."""
    below: Number | None = None
    """It is less than this number."""
    blank: bool = False
    """It has no value."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        kinds = [bool(self.one_of or self.none_of), self.is_range, self.blank]
        if sum(kinds) != 1:
            reject(
                "A condition is one of three: values (is, not), a range (at_least, above, at_most, "
                "below), or blank: true."
            )
        lows, highs = (self.at_least, self.above), (self.at_most, self.below)
        if None not in lows or None not in highs:
            reject("A range has one lower and one upper end at most. Remove the other.")
        closed = self.above is None and self.below is None
        if self.low > self.high or (self.low == self.high and not closed):
            reject("No number lies in this range. Swap its ends.")
        return self

    @property
    def low(self) -> float:
        return next((end for end in (self.at_least, self.above) if end is not None), float("-inf"))

    @property
    def high(self) -> float:
        return next((end for end in (self.at_most, self.below) if end is not None), float("inf"))

    @property
    def is_range(self) -> bool:
        return (self.low, self.high) != (float("-inf"), float("inf"))


def _condition(value: object) -> object:
    return value if isinstance(value, dict | Condition) or value is None else {"is": value}


Test = Annotated[
    Condition,
    BeforeValidator(_condition, json_schema_input_type=_Scalar | list[_Scalar] | Condition),
]
When = dict[Text, Test]
"""For each column, a condition. All must hold."""


class Hazard(Format):
    """An outcome that does harm. Its rate is taken among the rows that meet `when` and `truth`."""

    when: When = Field(default_factory=dict)
    """Conditions on the row's columns."""
    truth: Test | None = None
    """A condition on the true outcome."""
    answer: Test | None = None
    """The model's predictions that do the harm."""
    over_by: ErrorTolerance | None = None
    """For numbers, in place of `answer`: a prediction exceeds the true outcome by over this.

    It is an amount, or a percentage of the true outcome such as `10%`.
    """
    under_by: ErrorTolerance | None = None
    """Likewise, it falls short by more than this."""

    @model_validator(mode="after")
    def _one_harm(self) -> Self:
        if sum(item is not None for item in (self.answer, self.over_by, self.under_by)) != 1:
            reject("A hazard needs exactly one of answer, over_by and under_by.")
        if self.answer is not None and self.answer.blank:
            reject(
                "Rows without a prediction count against the model anyway. Name predictions.",
                "answer",
            )
        return self

    @property
    def needs_truth(self) -> bool:
        return self.truth is not None or self.answer is None


class Rule(Format):
    """What the model must predict for every input that meets the conditions."""

    when: When = Field(default_factory=dict)
    """Conditions on the model's inputs. Without any, the rule is about all inputs."""
    answer: Test
    """The predictions that are allowed there."""


_Few = Field(max_length=MAX_DECLARED)
Directions = Annotated[dict[Text, Literal["up", "down"]], _Few]
FeatureGroups = Annotated[dict[Text, Annotated[Texts, Field(min_length=1)]], _Few]
Slices = Annotated[dict[Text, Annotated[When, Field(min_length=1)]], _Few]
Hazards = Annotated[dict[Text, Hazard], _Few]
Rules = Annotated[dict[Text, Rule], _Few]
Terms = Annotated[
    dict[Text, Annotated[list[Annotated[Texts, Field(min_length=2)]], Field(min_length=1)]], _Few
]

DECLARATIONS: dict[str, Any] = {
    "directions": Directions,
    "feature_groups": FeatureGroups,
    "slices": Slices,
    "hazards": Hazards,
    "rules": Rules,
    "prohibited": Texts,
    "terms": Terms,
}
"""Each is a key of a target, and a type of parameter through which a scheme adds its own."""

REQUIRED = {
    "directions": "{income: up}",
    "slices": "{seniors: {age: {at_least: 65}}}",
    "hazards": "{missed: {truth: sick, answer: healthy}}",
    "rules": "{minors: {when: {age: {below: 18}}, answer: deny}}",
    "prohibited": "[religion]",
}
"""Those without which a spec has nothing to measure, each with an example."""


def names_in(kind: str, declared: Any) -> list[tuple[str, tuple[str | int, ...]]]:
    """Return the columns or attributes that a declaration names, each with the keys to it."""
    if kind == "terms":
        return []
    if kind == "prohibited":
        return [(name, (index,)) for index, name in enumerate(declared)]
    if kind == "directions":
        return [(name, (name,)) for name in declared]
    return [
        (name, (title,))
        for title, item in declared.items()
        for name in (item.when if isinstance(item, Hazard | Rule) else item)
    ]
