"""The events in a registry's history. Each says who did what, when and why."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, RootModel

from certify.formats.base import Digest, Format, Text
from certify.formats.certificate import CertificateId, Kind, Role
from certify.text import folded

Move = Literal["suspend", "reinstate", "withdraw", "supersede"]


class Product(Format):
    """The model that a certificate or an attempt is about."""

    name: str
    """Its name in the target."""
    vendor: str | None
    """Its vendor."""
    identity: Digest | None
    """The digest of its file, of its endpoint's URL or of its recorded outputs."""

    def is_same(self, other: "Product") -> bool:
        """Saving a model again changes its digest, so the same names count too."""
        if self.identity and self.identity == other.identity:
            return True
        return bool(self.vendor) and self._names == other._names

    @property
    def _names(self) -> tuple[str, str]:
        return folded(self.name), folded(self.vendor or "")


class _Event(Format):
    format: Literal[1] = 1
    """The version of this layout."""
    at: AwareDatetime
    """When."""
    by: Text
    """Who, by their own word."""
    reason: Text
    """Why."""


class Issued(_Event):
    """A certificate was signed."""

    action: Literal["issue"] = "issue"
    certificate: CertificateId
    """Its id."""
    document: Digest
    """The digest of its file, which the registry keeps."""
    payload: Digest
    """The digest of what was signed."""
    key: str
    """The public key, in PEM."""
    issuer: str
    """The name that it is signed in."""
    role: Role
    """The role that it is signed in."""
    kind: Kind
    """What it is."""
    product: Product
    """What it is about."""
    scheme: str
    """Its scheme's id."""
    valid_until: date
    """Its last day."""
    assumptions: list[str] = Field(default_factory=list)
    """The ids of those that it rests on."""


class Refusal(_Event):
    """A run was not signed."""

    action: Literal["refuse"] = "refuse"
    product: Product | None
    """By the run's word; null if its report cannot be read."""
    report: Digest | None
    """The digest of the run's report."""
    clerical: bool = False
    """Whether the fault was the issuer's own, and says nothing about the run."""


class Moved(_Event):
    """A certificate's status changed."""

    action: Move
    certificate: CertificateId
    """Its id."""
    successor: CertificateId | None = None
    """What supersedes it."""
    document: Digest | None = None
    """The digest of the monitor's state that was attached, which the registry keeps."""


class Publication(_Event):
    """A status list was signed."""

    action: Literal["publish"] = "publish"
    number: int
    """Its number."""
    key: str
    """The public key, in PEM."""


class NewKey(_Event):
    """The issuer vouches for a further key."""

    action: Literal["add-key"] = "add-key"
    key: str
    """The public key, in PEM."""


class Retirement(_Event):
    """A key signs no more."""

    action: Literal["retire-key"] = "retire-key"
    fingerprint: str
    """Which."""
    compromised: bool
    """Whether others may have it."""


Event = Issued | Refusal | Moved | Publication | NewKey | Retirement


class StoredEvent(RootModel[Annotated[Event, Field(discriminator="action")]]):
    """Any one event."""
