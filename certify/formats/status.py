"""A status list: what has become of each of one issuer's certificates. It is signed like them."""

from datetime import date
from typing import Final, Literal, Self

from pydantic import Field, model_validator

from certify.formats.base import Digest, Format, Moment, Text, day_of, reject
from certify.formats.bundle import Subject
from certify.formats.certificate import CertificateId

STATUS_TYPE: Final = "urn:ml-certify:status:v1"
STATUS_FILE = "status.json"
HISTORY = "registry history"
USUAL_DAYS, MOST_DAYS = 7, 90

Status = Literal["valid", "suspended", "withdrawn", "superseded"]


class Change(Format):
    """A certificate's status from some moment on."""

    status: Status
    """`valid` after it was issued or reinstated. That says nothing about its dates."""
    at: Moment
    """When."""
    reason: Text | None = None
    """Why, in the issuer's words."""
    successor: CertificateId | None = None
    """The certificate that supersedes it."""

    @property
    def day(self) -> date:
        return day_of(self.at)


class Listing(Format):
    """One certificate in a status list."""

    sha256: Digest
    """The digest of its signed payload. The list speaks for that payload and no other."""
    changes: list[Change] = Field(min_length=1)
    """From its issue on. The last one holds now."""

    @property
    def current(self) -> Change:
        return self.changes[-1]


class StatusList(Format):
    """What is signed."""

    format: Literal[1] = 1
    """The version of this layout."""
    issuer: Text
    """The name on its certificates."""
    number: int = Field(ge=1)
    """Higher in each later list."""
    issued_at: Moment
    """When it was signed."""
    valid_until: date
    """The last day, in UTC, on which it may be relied on."""
    certificates: dict[CertificateId, Listing]
    """Every certificate in the registry, by id."""

    @model_validator(mode="after")
    def _expires(self) -> Self:
        if not 0 <= (self.valid_until - day_of(self.issued_at)).days <= MOST_DAYS:
            reject(f"A status list expires within {MOST_DAYS} days of its issue.")
        return self


class StatusStatement(Format):
    """Its subject is the last link of the registry's history, so it can vouch for no model."""

    type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: list[Subject] = Field(min_length=1, max_length=1)
    predicateType: Literal["urn:ml-certify:status:v1"]
    predicate: StatusList
