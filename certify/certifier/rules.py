"""When a certificate holds. No file, network or clock is touched here.

- Nothing in the payload is read before the signature has been checked.
- Trust comes from the verifier's key alone, never from anything that the file says of itself.
- A payload that is not exactly a statement of a known format is invalid, whoever signed it.
- Every rule raises, so that none can be ignored by accident.
"""

from collections.abc import Mapping
from datetime import date

from certify.certifier.envelope import unseal
from certify.certifier.keys import PublicKey
from certify.errors import InputError, InvalidCertificate
from certify.files import digest_listing, listing_changes
from certify.formats.certificate import Claim, Statement
from certify.formats.documents import Document, parse_json
from certify.formats.extending import loosenings
from certify.formats.runs import PAGES
from certify.formats.scheme import ResolvedScheme
from certify.text import quoted


def open_claim(content: bytes, key: PublicKey) -> Claim:
    payload = unseal(content, key)
    try:
        return Document("payload", parse_json(payload)).parse(Statement).predicate
    except (ValueError, InputError) as error:
        cause = str(error).splitlines()[0].removeprefix("payload: ")
        raise InvalidCertificate(f"What was signed is no valid statement: {cause}") from error


def require_in_date(claim: Claim, day: date) -> None:
    if day < claim.valid_from:
        raise InvalidCertificate(f"It is not yet valid on {day}: it starts on {claim.valid_from}.")
    if day > claim.valid_until:
        raise InvalidCertificate(f"It has expired: its last day was {claim.valid_until}.")


def require_subject(claim: Claim, found: str | Mapping[str, str]) -> None:
    """`found` is a file's digest, or the digests of a folder's files."""
    what = "model" if claim.model else "file of recorded outputs, which stands in for a model"
    signed = claim.subject.files
    if isinstance(found, str) == bool(signed):
        kind = "a folder" if signed else "a single file"
        raise InvalidCertificate(f"This is not the signed {what}, which is {kind}.")
    if not isinstance(found, str) and (changes := listing_changes(signed, found)):
        raise InvalidCertificate(f"The model's folder is not the signed one ({changes}).")
    digest = found if isinstance(found, str) else digest_listing(found)
    if digest != claim.subject.sha256:
        raise InvalidCertificate(
            f"This is not the signed {what}: its digest is {digest}, not {claim.subject.sha256}."
        )


def require_run(claim: Claim, found: Mapping[str, str]) -> None:
    if changes := listing_changes(claim.run_files, found):
        raise InvalidCertificate(f"The run is not the signed one ({changes}).")


def require_dossier(claim: Claim, digest: str) -> None:
    if digest not in map(claim.run_files.get, PAGES):
        raise InvalidCertificate("This is not the signed dossier: its digest differs.")


def require_scheme(claim: Claim, scheme: ResolvedScheme) -> None:
    """A scheme that extends the expected one will do. Its own word for that is not taken."""
    signed = claim.scheme
    if scheme.as_ancestor in signed.ancestry:
        for loosening in loosenings(signed, scheme):
            raise InvalidCertificate(
                f"Its scheme claims to extend {quoted(scheme.id)}, but loosens it. {loosening}"
            )
        if claim.verdict == "pass" and not any(item.limit for item in scheme.requirements):
            raise InvalidCertificate(
                f"It passes the limits of {quoted(signed.id)}, which extends {quoted(scheme.id)}. "
                "That has none, so nothing passes it. Check against the extending scheme."
            )
    elif scheme.digest != claim.scheme_sha256:
        same = (signed.id, signed.version) == (scheme.id, scheme.version)
        raise InvalidCertificate(
            f"It was issued under another scheme: {quoted(signed.id)} version {signed.version}"
            + (", whose content differs from this one's." if same else ".")
        )
