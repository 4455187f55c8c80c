"""A trust file: the issuers that a verifier trusts, each with its keys."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from certify.formats.base import Format, Text
from certify.formats.certificate import Role
from certify.text import quoted

TRUST_FILE = "trust.json"


def _day(value: object) -> object:
    """Pydantic would take a number as seconds since 1970."""
    if value is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError(f"is {quoted(value)}. Write it as year-month-day, like 2030-01-31.")
    return value


class TrustedKey(Format):
    """One of an issuer's keys."""

    key: Text
    """The public key in PEM, or its file's path from the trust file."""
    retired: Annotated[date | None, BeforeValidator(_day)] = None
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
