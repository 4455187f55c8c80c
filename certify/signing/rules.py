"""When a certificate holds. No file, network or clock is touched here.

- Nothing in the payload is read before the signature has been checked.
- Trust comes from the verifier's keys alone, never from anything that the file says of itself.
- A payload that is not exactly a statement of a known format is invalid, whoever signed it.
- A status list can only make a certificate invalid. One that cannot be relied on does so too.
- A report is no certificate, whatever its verdict.
- Every rule raises, so that none can be ignored by accident.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any, NamedTuple

from certify.errors import InputError, InvalidCertificate
from certify.files import digest_bytes, digest_listing, listing_changes, lists_git
from certify.formats.base import day_of
from certify.formats.certificate import CLAIM_TYPE, AnyClaim, statement_model
from certify.formats.documents import Document, Parsed, parse_json, require_exact
from certify.formats.registry import STATUS_TYPE, Change, StatusList, StatusStatement
from certify.formats.runs import PAGES, PUBLISHED
from certify.formats.scheme import ResolvedScheme, loosenings
from certify.formats.signed_scheme import SignedScheme
from certify.signing.envelope import UnknownKey, unseal
from certify.signing.keys import Anchor
from certify.text import quoted, visible


class Signed(NamedTuple):
    """A claim whose signature holds, with the key that made it."""

    claim: AnyClaim
    anchor: Anchor
    sha256: str
    """Of the payload. The file around it can be rewritten without breaking the signature."""


def open_claim(content: bytes, anchors: Sequence[Anchor]) -> Signed:
    """Verify a certificate's signature, and only then parse its claim."""
    payload, index = unseal(content, [anchor.key for anchor in anchors])
    with _reading(payload, STATUS_TYPE, "This is a status list. Give it with --status.") as data:
        statement = _exactly(data, statement_model(data))
    return Signed(statement.predicate, anchors[index], digest_bytes(payload))


def open_list(content: bytes, anchors: Sequence[Anchor]) -> tuple[StatusStatement, Anchor]:
    """Verify a status list's signature, and return its statement and the key that signed it."""
    payload, index = unseal(content, [anchor.key for anchor in anchors])
    with _reading(payload, CLAIM_TYPE, "This is a certificate, and no status list.") as data:
        return _exactly(data, StatusStatement), anchors[index]


@contextmanager
def _reading(payload: bytes, other_type: str, mix_up: str) -> Iterator[Any]:
    try:
        data = parse_json(payload)
        if isinstance(data, dict) and data.get("predicateType") == other_type:
            raise InvalidCertificate(mix_up)
        yield data
    except (ValueError, InputError) as error:
        cause = str(error).splitlines()[0].removeprefix("payload: ")
        raise InvalidCertificate(f"What was signed is no valid statement: {cause}") from error


def _exactly(data: Any, model: type[Parsed]) -> Parsed:
    parsed = Document("payload", data).parse(model)
    require_exact(data, parsed)
    return parsed


def require_trusted(claim: AnyClaim, anchor: Anchor) -> None:
    """Raise unless the key could sign under the claim's name and role on that day."""
    _require_may_sign(anchor, claim.issuer, claim.issued_at)
    if anchor.role not in (None, claim.role):
        raise InvalidCertificate(
            f"It is signed as {_a(claim.role)}, but {quoted(anchor.holder)} is trusted as "
            f"{_a(anchor.role)}."
        )


def _a(role: str | None) -> str:
    return "an auditor" if role == "auditor" else f"a {role}"


def _require_may_sign(anchor: Anchor, issuer: str, signed_at: datetime) -> None:
    if anchor.compromised:
        raise InvalidCertificate(
            f"Its key, {anchor.fingerprint}, is marked as compromised, so anyone could have signed."
        )
    if anchor.holder not in (None, issuer):
        raise InvalidCertificate(
            f"It is signed as {quoted(issuer)}, but with a key of {quoted(anchor.holder)}."
        )
    if anchor.retired and (day := day_of(signed_at)) > anchor.retired:
        raise InvalidCertificate(
            f"It was signed on {day}, but its key was retired on {anchor.retired}."
        )


def open_status(
    content: bytes, anchors: Sequence[Anchor], claim: AnyClaim, day: date, today: date
) -> StatusList:
    """Return the status list, if it can be relied on for this claim's issuer on this day."""
    try:
        statement, anchor = _open_current_list(content, anchors)
        listed = statement.predicate
        _require_may_sign(anchor, listed.issuer, listed.issued_at)
        if listed.issuer != claim.issuer or anchor.role not in (None, claim.role):
            raise InvalidCertificate(f"It is from another issuer, {quoted(listed.issuer)}.")
        if (day_of(listed.issued_at) - max(day, today)).days > 1:
            raise InvalidCertificate(
                f"It is dated {day_of(listed.issued_at)}, in the future. Check the clocks."
            )
        if day > listed.valid_until:
            raise InvalidCertificate(
                f"It is stale: its last day was {listed.valid_until}. Get the current one."
            )
    except InvalidCertificate as error:
        raise InvalidCertificate(f"The status list cannot be relied on. {error}") from error
    return listed


def _open_current_list(content: bytes, anchors: Sequence[Anchor]) -> tuple[StatusStatement, Anchor]:
    try:
        return open_list(content, anchors)
    except UnknownKey as error:
        raise InvalidCertificate(
            f"{error} If the issuer has a new key, get its current trust.json, and give that with "
            "--trust."
        ) from error


def require_standing(signed: Signed, listed: StatusList, day: date) -> None:
    """Raise unless the list has the certificate as valid, both now and at the end of the day."""
    listing = listed.certificates.get(signed.claim.id)
    if listing is None:
        raise InvalidCertificate(
            f"Status list {listed.number} is silent about it. Either the list is older than it, "
            "or the issuer has no record of it."
        )
    if listing.sha256 != signed.sha256:
        raise InvalidCertificate("The issuer's status list has another certificate under its id.")
    if listing.current.status != "valid":
        raise InvalidCertificate(f"It was {_change_words(listing.current)}")
    until_then = [change for change in listing.changes if change.day <= day]
    if until_then and until_then[-1].status != "valid":
        raise InvalidCertificate(
            f"It did not stand on {day}, having been {_change_words(until_then[-1])}"
        )


def _change_words(change: Change) -> str:
    successor = f" by {change.successor}" if change.successor else ""
    reason = f" The issuer's reason: {visible(change.reason)}" if change.reason else ""
    return f"{change.status}{successor} on {change.day}.{reason}"


def require_in_date(claim: AnyClaim, day: date) -> None:
    if day < claim.valid_from:
        raise InvalidCertificate(f"It is not yet valid on {day}: it starts on {claim.valid_from}.")
    if day > claim.valid_until:
        raise InvalidCertificate(f"It has expired: its last day was {claim.valid_until}.")


def covers_git(claim: AnyClaim) -> bool:
    """Return whether git's own files count as part of the signed folder, as they did at first."""
    return claim.format == 1 or lists_git(claim.subject.files)


def require_subject(claim: AnyClaim, found: str | Mapping[str, str]) -> None:
    """Raise unless `found`, a file's digest or those of a folder's files, is the signed model."""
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


def require_run(claim: AnyClaim, found: Mapping[str, str]) -> None:
    """Raise unless these digests are those of the signed run's files."""
    signed = {name: digest for name, digest in claim.run_files.items() if name not in PUBLISHED}
    if changes := listing_changes(signed, found):
        raise InvalidCertificate(f"The run is not the signed one ({changes}).")


def require_dossier(claim: AnyClaim, digest: str) -> None:
    """Raise unless this is the digest of a signed page."""
    if digest not in map(claim.run_files.get, (*PAGES, *PUBLISHED)):
        raise InvalidCertificate("This is not the signed dossier: its digest differs.")


def understood_scheme(claim: AnyClaim) -> ResolvedScheme | None:
    """Return the signed scheme, or None if a later release wrote settings that this one lacks."""
    if not isinstance(claim.scheme, SignedScheme):
        return claim.scheme
    try:
        scheme = ResolvedScheme.model_validate(claim.scheme.content)
    except ValueError:
        return None
    return scheme if scheme.digest == claim.scheme_sha256 else None


def require_scheme(claim: AnyClaim, scheme: ResolvedScheme) -> None:
    """Raise unless the claim was issued under this scheme, or under one that extends it.

    A scheme that claims to extend it is checked for loosened limits.
    """
    signed, expected = claim.scheme, (scheme.id, scheme.version, scheme.digest)
    if expected in ((item.id, item.version, item.sha256) for item in signed.ancestry):
        claimed = f"Its scheme claims to extend {quoted(scheme.id)}"
        if (child := understood_scheme(claim)) is None:
            raise InvalidCertificate(
                f"{claimed}, but has settings that this release cannot compare. Upgrade certify."
            )
        for loosening in loosenings(child, scheme):
            raise InvalidCertificate(f"{claimed}, but loosens it. {loosening}")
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
