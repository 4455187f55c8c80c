"""The taxonomy of properties, and specs: one measurable reading of a property each."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from certify.formats.base import Format, Id, Text, Whole, reject
from certify.formats.media import Medium
from certify.formats.parameters import SAMPLE, Parameter
from certify.text import quoted

Task = Literal["classification", "regression"]
Need = Literal["label", "favorable", "protected", "model", "train_data", "test_cases"]
SpecId = Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")]

_COUNTING = ("share", "each_share")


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
    method: Text | None = None
    """How it is measured, for an assessor."""
    score: Text
    """The registered function that gives each row a score."""
    statistic: Text
    """The registered statistic that turns scores into an estimate with bounds."""
    better: Literal["lower", "higher"]
    """`lower` takes an `at_most` limit, and `higher` an `at_least` one."""
    counts: Text = "are counted by the score"
    """Completes "7% of cases ...". For a `check` or a `mean`, a noun. It may hold `{parameter}`."""
    part: Text = "part"
    """For a statistic over several parts, what one of them is called."""
    range: tuple[float | str, float | str] = (0.0, 1.0)
    """For a `mean`, the lowest and the highest score: numbers, or the names of parameters."""
    shown_as: Literal["percent", "points", "number"] | None = None
    """How the figure is written, if not as is usual for its statistic."""
    strict: bool = False
    """One counted row fails it. The limit then says how rare an unseen one must be shown to be."""
    basis: Literal["measured", "machine", "supplied"] = "measured"
    """`machine`: it depends on the computer, so replay skips it. `supplied`: the vendor's word."""
    among: Text | None = None
    """Completes "among ...", if only some rows qualify."""
    severity: dict[Task, Text] = Field(default_factory=dict)
    """For each task, a heading for what ranks the worst cases: a share, or an amount."""
    tasks: list[Task] = Field(default=["classification", "regression"], min_length=1)
    """The kinds of model that it fits."""
    inputs: list[Medium] = Field(default=["table", "text", "image"], min_length=1)
    """The kinds of input that it fits."""
    needs: list[Need] = Field(default_factory=list)
    """What the target must supply. `model` means that recorded outputs will not do."""
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    """What a requirement can set through `with`."""
    does_not_show: Text
    """What a reader must not conclude from a pass."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for end in self.range:
            parameter = self.parameters.get(end) if isinstance(end, str) else None
            if isinstance(end, str) and not (
                parameter
                and parameter.type in ("number", "whole")
                and (parameter.required or parameter.default is not None)
            ):
                reject(f"{quoted(end)} must be a number, or a required parameter.", "range")
        if SAMPLE in self.parameters and self.parameters[SAMPLE].type != "whole":
            reject(f"{SAMPLE} counts rows, so its type must be whole.", "parameters", SAMPLE)
        if self.strict and (self.better != "lower" or self.statistic not in _COUNTING):
            reject("strict applies to a share where lower is better. Remove it.", "strict")
        return self

    def needs_for(self, medium: Medium) -> list[Need]:
        """In a text, declared terms stand for the protected attributes."""
        swaps = medium == "text" and any(p.type == "terms" for p in self.parameters.values())
        return [need for need in self.needs if need != "protected" or not swaps]

    def span(self, parameters: Mapping[str, Any]) -> tuple[float, float]:
        """The lowest and the highest score that a row can have."""
        low, high = (float(parameters[end] if isinstance(end, str) else end) for end in self.range)
        return low, high
