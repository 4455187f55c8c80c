"""The taxonomy of properties, and specs: one measurable reading of a property each."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, model_validator

from certify.errors import SettingError
from certify.formats.base import Format, Id, Number, Text, Whole, reject
from certify.text import quoted

Task = Literal["classification", "regression"]
Need = Literal["label", "favorable", "protected", "model"]
SpecId = Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")]


class Property(Format):
    """A non-functional property of a model."""

    id: Id
    """Its name in specs. A sub-property is written `parent.child` there."""
    title: Text
    """Its name for readers."""
    meaning: Text
    """What it is about, in one sentence."""
    children: list["Property"] = Field(default_factory=list)
    """Its sub-properties."""


class Taxonomy(Format):
    """All the properties that specs can measure."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    source: Text
    """Where the taxonomy comes from."""
    properties: list[Property]
    """The top-level properties."""

    def names(self) -> list[str]:
        def walk(nodes: list[Property], prefix: str) -> Iterator[str]:
            for node in nodes:
                yield prefix + node.id
                yield from walk(node.children, f"{prefix}{node.id}.")

        return list(walk(self.properties, ""))


class Parameter(Format):
    """A setting that a requirement passes to the score function through `with`."""

    type: Literal["number", "whole", "attributes", "columns"]
    """A number, a whole number, a list of protected attributes, or a list of those and columns."""
    description: Text
    """What it means, for whoever writes a scheme."""
    default: JsonValue = None
    """The value when a requirement gives none."""
    above: Number | None = None
    """A number must be greater than this."""
    at_least: Number | None = None
    """A number must be this or greater."""

    def accept(self, name: str, value: JsonValue) -> JsonValue:
        """The value in its one canonical form."""
        if self.type == "attributes":
            names = value if isinstance(value, list) else [value]
            if not names or not all(isinstance(item, str) and item for item in names):
                raise SettingError(f"{name} must list protected attributes, like [sex, race].")
            if len(set(map(str, names))) < len(names):
                raise SettingError(f"{name} lists an attribute twice. Remove one.")
            return list(names)
        if self.type == "columns":
            names = value if isinstance(value, list) else [value]
            if not names or not all(isinstance(i, str | int) and str(i).strip() for i in names):
                raise SettingError(f"{name} must list columns or attributes, like [zip, sex].")
            return list(dict.fromkeys(map(str, names)))
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not math.isfinite(value)
        ):
            like = 3 if self.type == "whole" else 0.5
            raise SettingError(f"{name} is {quoted(value)}, but must be a number, like {like}.")
        if self.above is not None and value <= self.above:
            raise SettingError(f"{name} is {value:g}, but must be above {self.above:g}.")
        if self.at_least is not None and value < self.at_least:
            raise SettingError(f"{name} is {value:g}, but must be at least {self.at_least:g}.")
        if self.type == "whole" and value != int(value):
            raise SettingError(f"{name} is {value:g}, but must be a whole number, like 3.")
        return int(value) if self.type == "whole" else float(value)


class Spec(Format):
    """One measurable reading of a property."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    id: SpecId
    """`property/name`, as schemes refer to it."""
    version: Whole = Field(ge=1)
    """Goes up whenever anything else in the spec changes."""
    property: Text
    """A node of the taxonomy, such as `fairness.group`."""
    title: Text
    """A headline for a reader who is no statistician."""
    question: Text
    """What is asked, in plain words."""
    score: Text
    """The registered function that gives each row a score."""
    statistic: Text
    """The registered statistic that turns scores into an estimate with bounds."""
    better: Literal["lower", "higher"]
    """`lower` takes an `at_most` limit, and `higher` an `at_least` one."""
    counts: Text = "are counted by the score"
    """Completes "7% of cases ...". For a `check`, a plural noun for what is counted."""
    among: Text | None = None
    """Completes "among ...", if only some rows qualify."""
    severity: dict[Task, Text] = Field(default_factory=dict)
    """For each task, a heading for what ranks the worst cases: a share, or an amount."""
    tasks: list[Task] = Field(default=["classification", "regression"], min_length=1)
    """The kinds of model that it fits."""
    needs: list[Need] = Field(default_factory=list)
    """What the target must supply. `model` means that recorded outputs will not do."""
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    """What a requirement can set through `with`."""
    does_not_show: Text
    """What a reader must not conclude from a pass."""

    @model_validator(mode="after")
    def _defaults_are_valid(self) -> Self:
        for name, parameter in self.parameters.items():
            if parameter.default is not None:
                try:
                    parameter.accept("default", parameter.default)
                except SettingError as error:
                    reject(str(error), "parameters", name, "default")
        return self
