"""The scheme in a claim of format 2. As in `signed`, its keys and types never change.

Schemes and specs gain keys with each release, so each part here may have further ones.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from certify.bounds.verdicts import Limit
from certify.files import digest_json
from certify.formats.base import Digest, Id, Text, reject, reject_repeats
from certify.formats.scheme import ResolvedScheme
from certify.formats.signed import OpenRecord
from certify.text import quoted


class SignedRequirement(OpenRecord):
    """A spec with its parameters and, unless it is only reported, a limit."""

    id: Id
    """A name that is unique in the scheme."""
    spec: Text
    """The id of its spec."""
    at_least: float | None = None
    """The limit, for a spec where higher is better."""
    at_most: float | None = None
    """The limit, for a spec where lower is better."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict, alias="with")
    """Values for the spec's parameters."""
    clause: Text | None = None
    """The rule, standard or policy that it serves."""
    limit_from: Text | None = None
    """Who set the number, such as `default`, `guideline` or `law`."""

    @property
    def limit(self) -> Limit | None:
        if self.at_least is not None:
            return Limit("at_least", self.at_least)
        return None if self.at_most is None else Limit("at_most", self.at_most)


class SignedParameter(OpenRecord):
    """A setting that a requirement can give a value."""

    type: Text
    """The kind of value."""
    default: JsonValue = None
    """The value when a requirement gives none."""


class SignedSpec(OpenRecord):
    """What a requirement measures. The spec's other keys are there if they are not at a default."""

    id: Text
    """`property/name`."""
    version: int = Field(ge=1)
    """Goes up whenever anything else in the spec changes."""
    property: Text
    """A node of the taxonomy."""
    title: Text
    """A headline."""
    question: Text
    """What is asked, in plain words."""
    statistic: Text
    """What turns scores into an estimate with bounds."""
    better: Literal["lower", "higher"]
    """`lower` takes an `at_most` limit, and `higher` an `at_least` one."""
    counts: Text = "are counted by the score"
    """Completes "7% of cases ...". For a `check` or a `mean`, a noun."""
    part: Text = "part"
    """For a statistic over several parts, what one of them is called."""
    range: tuple[float | str, float | str] = (0.0, 1.0)
    """The lowest and the highest score: numbers, or the names of parameters."""
    shown_as: Text | None = None
    """How the figure is written, such as `percent`, if not as is usual for its statistic."""
    strict: bool = False
    """Whether one counted row fails it."""
    basis: Text = "measured"
    """Such as `measured`, `machine` for a timing, or `supplied` for the vendor's word."""
    among: Text | None = None
    """Completes "among ...", if only some rows qualify."""
    parameters: dict[str, SignedParameter] = Field(default_factory=dict)
    """What a requirement can set through `with`."""
    does_not_show: Text
    """What a reader must not conclude from a pass."""


class SignedConditions(OpenRecord):
    """The scheme's conditions on the data that are not at their defaults."""


class SignedAncestor(OpenRecord):
    """A scheme that another extends."""

    id: Id
    """Its id."""
    version: int = Field(ge=1)
    """Its version."""
    sha256: Digest
    """Its digest."""


class SignedScheme(OpenRecord):
    """The whole scheme with its specs. Only the keys that a verifier reads are named."""

    id: Id
    """A short name."""
    version: int = Field(ge=1)
    """Goes up whenever anything else in the scheme changes."""
    title: Text
    """Its name for readers."""
    description: Text | None = None
    """What it is for."""
    not_law: list[Text] = Field(default_factory=list)
    """Statements of which limits and conditions are the author's defaults rather than law."""
    not_covered: dict[Text, Text] = Field(default_factory=dict)
    """For each clause or topic that the scheme leaves out, what is left out."""
    summary: Text | None = None
    """A page for publishing that each run gets besides its dossier."""
    confidence: float = Field(default=0.95, ge=0.9, lt=1)
    """A model that misses a limit passes with a probability of at most 1 minus this."""
    valid_for_days: int = Field(default=365, ge=1, le=1826)
    """How long a signed statement lasts, counted from the assessment."""
    conditions: SignedConditions = SignedConditions()
    """What the data must be like."""
    requirements: list[SignedRequirement] = Field(min_length=1)
    """Each gives one finding."""
    specs: dict[str, SignedSpec]
    """The specs by id."""
    ancestry: list[SignedAncestor] = Field(default_factory=list)
    """The scheme that this one extends, then the one that that extends, and so on."""
    shipped: bool = False
    """Whether it comes with certify, by the issuer's word."""

    @model_validator(mode="after")
    def _suits_its_specs(self) -> Self:
        reject_repeats((item.id for item in self.requirements), "id", "requirements")
        for item in self.requirements:
            spec = self.specs.get(item.spec)
            if spec is None or spec.id != item.spec:
                reject(f"The spec {quoted(item.spec)} is not included.", "specs")
            if (item.at_most if spec.better == "higher" else item.at_least) is not None:
                reject("A limit is on the wrong side.", "requirements")
        return self

    @classmethod
    def of_scheme(cls, scheme: ResolvedScheme) -> Self:
        return cls.model_validate(scheme.model_dump(mode="json", exclude_defaults=True))

    @property
    def content(self) -> Mapping[str, Any]:
        """Everything in it that is not at its default."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"shipped"})

    @property
    def digest(self) -> str:
        return digest_json(self.content)
