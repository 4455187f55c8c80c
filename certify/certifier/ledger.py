"""What a registry's history adds up to, and what may follow it. No file or clock is touched here.

- All state follows from the events. Nothing is kept beside them that could disagree.
- Reading and writing apply the same rules, so a history that breaks one does not open.
- A registry has one issuer, in one role. Withdrawal is final. A retired key signs nothing more.
- It vouches for the key of its first certificate, and for others only once they are added.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from certify.errors import InputError
from certify.formats.base import day_of
from certify.formats.certificate import Role
from certify.formats.registry import (
    Change,
    Event,
    Issued,
    Listing,
    Move,
    Moved,
    NewKey,
    Product,
    Publication,
    Refusal,
    Retirement,
    Status,
    Trust,
    TrustedIssuer,
    TrustedKey,
)
from certify.signing import keys
from certify.signing.keys import Anchor
from certify.text import joined, quoted, suggestion

_MOVES: dict[Move, tuple[tuple[Status, ...], Status]] = {
    "suspend": (("valid",), "suspended"),
    "reinstate": (("suspended",), "valid"),
    "supersede": (("valid", "suspended"), "superseded"),
    "withdraw": (("valid", "suspended", "superseded"), "withdrawn"),
}


@dataclass
class Entry:
    """One certificate."""

    issued: Issued
    changes: list[Change]

    @property
    def status(self) -> Status:
        return self.changes[-1].status

    @property
    def fingerprint(self) -> str:
        return _anchor(self.issued.key).fingerprint


@dataclass
class Ledger:
    """The state of a registry after some events."""

    events: list[Event] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    anchors: dict[str, Anchor] = field(default_factory=dict)
    """The keys that it vouches for, or once did, by fingerprint."""
    foreign_keys: dict[str, Anchor] = field(default_factory=dict)
    """Other keys with which a list was signed."""
    lists: int = 0
    """The number of the latest status list."""

    @property
    def issuer(self) -> tuple[str, Role]:
        for entry in self.entries.values():
            return entry.issued.issuer, entry.issued.role
        raise InputError("it has no certificate yet. Add one with certify issue --registry.")

    def add(self, event: Event) -> None:
        """Apply an event, or raise with nothing changed if it may not come next."""
        match event:
            case Issued():
                self.require_issuer(event.issuer, event.role)
                if event.certificate in self.entries:
                    raise InputError(f"it has {event.certificate} already.")
                anchor = _anchor(event.key)
                self.require_own(anchor.fingerprint)
                self.anchors.setdefault(anchor.fingerprint, anchor)
                self.entries[event.certificate] = Entry(
                    event, [Change(status="valid", at=event.at)]
                )
            case Moved():
                status = self.after(event.action, event.certificate)
                self.entries[event.certificate].changes.append(
                    Change(
                        status=status, at=event.at, reason=event.reason, successor=event.successor
                    )
                )
            case Publication():
                if event.number != self.lists + 1:
                    raise InputError(f"list {event.number} cannot follow list {self.lists}.")
                anchor = _anchor(event.key)
                if anchor.fingerprint in self.anchors:
                    self.require_own(anchor.fingerprint)
                else:
                    self.foreign_keys[anchor.fingerprint] = anchor
                self.lists = event.number
            case NewKey():
                anchor = _anchor(event.key)
                if anchor.fingerprint in self.anchors:
                    raise InputError(f"it has the key {anchor.fingerprint} already.")
                self.anchors[anchor.fingerprint] = anchor
            case Retirement():
                self._retire(event)
        self.events.append(event)

    def entry(self, certificate: str) -> Entry:
        if certificate not in self.entries:
            hint = suggestion(certificate, self.entries) or " certify registry list shows the ids."
            raise InputError(f"it has no certificate {quoted(certificate)}.{hint}")
        return self.entries[certificate]

    def after(self, move: Move, certificate: str) -> Status:
        """Return the status that the move would lead to, or raise if it is not allowed."""
        status, (allowed, result) = self.entry(certificate).status, _MOVES[move]
        if status == "withdrawn":
            raise InputError(
                f"{certificate} is withdrawn, and withdrawal is final. Issue a new certificate."
            )
        if status not in allowed:
            raise InputError(
                f"{certificate} is {status}. You can {move} only one that is "
                f"{joined(allowed, word='or')}."
            )
        return result

    def require_issuer(self, name: str, role: str) -> None:
        if self.entries and self.issuer != (name, role):
            raise InputError(
                f"it belongs to {quoted(self.issuer[0])} as a {self.issuer[1]}, not to "
                f"{quoted(name)} as a {role}. Use that --issuer and --role, or another --registry."
            )

    def require_own(self, fingerprint: str) -> None:
        """Raise unless this key may sign for the registry."""
        anchor = self.anchors.get(fingerprint)
        if anchor is None and self.anchors:
            raise InputError(
                f"the key {fingerprint} is not one of its own. Check --key. If it is your new one, "
                "run certify registry add-key first."
            )
        if anchor and anchor.retired:
            raise InputError(
                f"the key {fingerprint} was retired on {anchor.retired}. Sign with a new one."
            )

    def standing(self, entry: Entry, day: date) -> str:
        """Return a certificate's status on a day, which may also be expired or compromised."""
        if entry.status != "valid":
            return entry.status
        if self.anchors[entry.fingerprint].compromised:
            return "compromised"
        return "expired" if day > entry.issued.valid_until else "valid"

    def _retire(self, event: Retirement) -> None:
        anchor = self.anchors.get(event.fingerprint)
        if anchor is None:
            raise InputError(
                f"the key {quoted(event.fingerprint)} is not in it. Its keys are "
                f"{joined(self.anchors)}."
            )
        if anchor.compromised or (anchor.retired and not event.compromised):
            raise InputError(f"the key {event.fingerprint} is already marked so.")
        self.anchors[event.fingerprint] = replace(
            anchor,
            retired=anchor.retired or day_of(event.at),
            compromised=event.compromised,
        )

    def refusals(self, product: Product) -> list[Refusal]:
        """Return the refused attempts for this product."""
        return [
            event
            for event in self.events
            if isinstance(event, Refusal) and event.product and event.product.is_same(product)
        ]

    def events_about(self, certificate: str) -> Iterator[Event]:
        """Yield a certificate's events, and the refused attempts for its model."""
        product = self.entry(certificate).issued.product
        for event in self.events:
            if isinstance(event, Issued | Moved) and event.certificate == certificate:
                yield event
            if isinstance(event, Refusal) and event.product and event.product.is_same(product):
                yield event

    def listings(self) -> dict[str, Listing]:
        """Return each certificate's entry for a status list."""
        return {
            name: Listing(sha256=entry.issued.payload, changes=entry.changes)
            for name, entry in self.entries.items()
        }

    def trust(self) -> Trust:
        """Return the trust file that names the issuer and its keys."""
        name, role = self.issuer
        own = [
            TrustedKey(
                key=keys.public_pem(item.key).decode(),
                retired=item.retired,
                compromised=item.compromised,
            )
            for item in self.anchors.values()
        ]
        return Trust(issuers=[TrustedIssuer(name=name, role=role, keys=own)])


@cache
def _anchor(pem: str) -> Anchor:
    return Anchor(keys.parse_public(pem.encode(), "a key in the history"))
