"""A trust file: the issuers that a verifier trusts, each with its keys."""

from datetime import date
from typing import Literal

from pydantic import Field

from certify.formats.base import Format, Text
from certify.formats.certificate import Role

TRUST_FILE = "trust.json"


class TrustedKey(Format):
    """One of an issuer's keys."""

    key: Text
    """The public key in PEM, or its file's path from the trust file."""
    retired: date | None = None
    """The last day on which it signed, in UTC. What it signed until then still verifies."""
    compromised: bool = False
    """Nothing that it signed verifies, since whoever has it can put any date."""


class TrustedIssuer(Format):
    """A body or a vendor."""

    name: Text
    """Exactly as its certificates give it."""
    role: Role = "body"
    """What it is trusted as."""
    keys: list[TrustedKey] = Field(min_length=1)
    """Its keys, past and present."""


class Trust(Format):
    """Whom a verifier trusts."""

    format: Literal[1] = 1
    """The version of this file's layout."""
    issuers: list[TrustedIssuer] = Field(min_length=1)
    """The issuers."""
