"""What a public directory says of a certificate on the day of its status list."""

from collections.abc import Mapping
from typing import NamedTuple

from certify.certifier import rules
from certify.certifier.envelope import unseal
from certify.certifier.trust import Anchor
from certify.errors import InvalidCertificate
from certify.files import digest_bytes
from certify.formats.base import day_of
from certify.formats.certificate import AnyClaim
from certify.formats.status import Change, StatusList

STATES = {
    "in-force": "In force",
    "suspended": "Suspended",
    "withdrawn": "Withdrawn",
    "superseded": "Superseded",
    "expired": "Expired",
    "early": "Not yet valid",
    "unconfirmed": "Not confirmed",
    "invalid": "Not valid",
}


class Standing(NamedTuple):
    state: str
    sentence: str
    changes: list[Change]
    """Its history, if the list has one for it."""


def standing_of(
    claim: AnyClaim, content: bytes, signer: str, listed: StatusList, anchors: Mapping[str, Anchor]
) -> Standing:
    """It is in force only if the rules of `verify` hold. All else here only words why not."""
    day, listing = day_of(listed.issued_at), listed.certificates.get(claim.id)
    changes = listing.changes if listing else []
    state = "invalid"
    try:
        if signer not in anchors:
            raise InvalidCertificate(f"Its key, {signer}, is not one of the issuer's.")
        anchor = anchors[signer]
        signed = rules.Signed(claim, anchor, digest_bytes(unseal(content, [anchor.key])[0]))
        rules.require_trusted(claim, anchor)
        if listing is None:
            state = "unconfirmed"
        elif listing.sha256 == signed.sha256 and listing.current.status != "valid":
            state = listing.current.status
        rules.require_standing(signed, listed, day)
        state = "early" if day < claim.valid_from else "expired"
        rules.require_in_date(claim, day)
    except InvalidCertificate as error:
        return Standing(state, str(error), changes)
    caveat = " It judges nothing." if claim.verdict == "reported" else ""
    return Standing(
        "in-force", f"This {claim.kind} runs until {claim.valid_until}.{caveat}", changes
    )
