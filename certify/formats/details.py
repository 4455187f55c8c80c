"""What a body or an auditor states when it signs: its `--details` file, and who decided."""

from collections.abc import Iterable
from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from certify.formats.assumptions import AssumptionIds
from certify.formats.base import Format, Text, reject
from certify.formats.generation import GENERATION
from certify.text import folded

Supplier = Literal["vendor", "body", "third party"]
AuditSupplier = Literal["client", "vendor", "auditor", "third party"]


class Details(Format):
    """What ISO/IEC 17065 asks a body's certificate to state, besides the issuer's name."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    body_address: Text
    """The certification body's address."""
    client_name: Text | None = None
    """Who the certificate is granted to. The target's vendor if left out."""
    client_address: Text
    """The client's address."""
    scope: Text
    """What is certified, and for which use."""
    data_supplied_by: Supplier = "vendor"
    """Who chose the test data."""
    accepts: AssumptionIds = Field(default_factory=list)
    """The run's assumptions that the body accepts. It signs no run that has others."""


class BiasAudit(Format):
    """The auditor's part of the summary. Signing lists together whichever keys are still due."""

    distribution_date: date | None = None
    """When the employer began to use the tool. The target's `in_use_since` if left out."""
    data_source: Text | None = None
    """The source and explanation of the data. The target's `data_description` if left out."""
    data: Literal["historical", "test"] | None = None
    """`historical` if the data comes from real use of the tool, and otherwise `test`."""
    why_not_historical: Text | None = None
    """For test data, why historical data was not used."""
    test_data_origin: Text | None = None
    """For test data, how it was generated and obtained."""
    why_excluded: Text | None = None
    """The justification for leaving the categories under 2% out of the impact ratios."""
    one_row_each: bool = False
    """That no individual has two rows. It is due unless the target has `unit`."""
    publish_small_categories: bool = False
    """That the figures of categories under ten people are to be published, as the rule demands."""


class AuditorDetails(Format):
    """What an independent auditor's report states, besides the issuer's name."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    auditor_address: Text
    """The auditor's address."""
    independence: Text
    """Why you are independent of the client and the vendor. It is published as your own word."""
    client_name: Text
    """Who the audit is for, such as the employer that uses the model."""
    client_address: Text
    """The client's address."""
    scope: Text | None = None
    """What was audited, and for which use."""
    data_supplied_by: AuditSupplier = "client"
    """Who chose the test data."""
    accepts: AssumptionIds = Field(default_factory=list)
    """The run's assumptions that the auditor accepts. It signs no run that has others."""
    bias_audit: BiasAudit | None = None
    """What the summary for Local Law 144 states besides. It is due if the scheme has one."""


def unaccepted(
    assumed: Iterable[str], accepts: Iterable[str], supplier: str, task: str
) -> list[str]:
    """Return the assumptions that the issuer has yet to accept.

    A body or an auditor that supplied the rows knows that the model was not trained on them. It
    cannot know that of a language model, which may have learned from any public text.
    """
    is_known = supplier in ("body", "auditor") and task != GENERATION
    accepted = {*accepts, *(["unseen-in-training"] if is_known else [])}
    return [name for name in assumed if name not in accepted]


class Decision(Format):
    """Who stands behind a body's signature."""

    evaluator: Text
    """Who evaluated the model."""
    decided_by: Text
    """Who reviewed the evaluation and decided."""
    details: Details
    """Names, addresses and scope."""

    @model_validator(mode="after")
    def _two_people(self) -> Self:
        if same_person(self.evaluator, self.decided_by):
            reject("The evaluator must not be the one who decides.", "decided_by")
        return self


def same_person(first: str, second: str) -> bool:
    """Return whether two names have the same words, whatever their case, order and punctuation."""

    def words(name: str) -> list[str]:
        return sorted("".join(c if c.isalnum() else " " for c in folded(name)).split())

    return words(first) == words(second)
