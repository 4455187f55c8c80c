"""Change what a registry says of a certificate or a key, and check that it is whole."""

import getpass
from pathlib import Path
from typing import Any

from certify.certifier import keys, rules
from certify.certifier.envelope import MOST_BYTES
from certify.certifier.ledger import Entry, Ledger
from certify.certifier.registry import Damaged, Registry, open_registry
from certify.errors import InputError, InvalidCertificate
from certify.files import digest_bytes, read_bytes
from certify.formats.base import now
from certify.formats.history import Event, Issued, Move, Moved, NewKey, Product, Retirement
from certify.formats.monitor import MONITOR, Monitor
from certify.text import joined, quoted, visible
from certify.workflows.monitor_state import read_state

MOST_LETTERS = 2000


def stamp(by: str | None, reason: str) -> dict[str, Any]:
    """When, who and why. Call it inside the transaction, so that the times are in order."""
    return {
        "at": now(),
        "by": require_words(_login() if by is None else by, "--by"),
        "reason": require_words(reason, "--reason"),
    }


def require_words(text: str, flag: str) -> str:
    if not text.strip():
        raise InputError(f"{flag} is empty. Give it a text.")
    if len(text) > MOST_LETTERS:
        raise InputError(f"{flag} has more than {MOST_LETTERS:,} characters. Shorten it.")
    return visible(" ".join(text.split()))


def _login() -> str:
    try:
        return f"login {getpass.getuser()}"
    except (OSError, KeyError):
        return "an unknown login"


def certificate_id(text: str) -> str:
    return text.strip().lower()


def read_ledger(path: Path) -> Ledger:
    with open_registry(path) as registry:
        return registry.ledger


def read_history(path: Path, certificate: str | None) -> list[Event]:
    with open_registry(path) as registry, registry.explaining():
        if certificate is None:
            return registry.ledger.events
        return list(registry.ledger.events_about(certificate_id(certificate)))


def move(
    path: Path,
    action: Move,
    certificate: str,
    reason: str | None,
    by: str | None,
    alarm: Path | None = None,
) -> tuple[Moved, str]:
    """The event, and the standing after it. `alarm` is a monitor's state, which is kept."""
    if reason is None and alarm is None:
        raise InputError("Say why, with --reason TEXT.")
    reasons = [] if reason is None else [require_words(reason, "--reason")]
    state = alarm and read_state(alarm.parent if alarm.name == MONITOR else alarm)
    with open_registry(path, write=True) as registry:
        with registry.explaining():
            entry = registry.ledger.entry(certificate_id(certificate))
        document = None
        if alarm and state:
            reasons.append(_alarm_words(alarm, state, entry.issued))
            document = state.to_json()
        event = Moved(
            **stamp(by, " ".join(reasons)),
            action=action,
            certificate=entry.issued.certificate,
            document=digest_bytes(document) if document else None,
        )
        registry.append(event, document)
    return event, registry.ledger.standing(entry, event.at.date())


def _alarm_words(place: Path, state: Monitor, issued: Issued) -> str:
    if not state.alarms:
        raise InputError(f"{place}: no alarm stands there. Leave out --alarm, and give a --reason.")
    target, product = state.target, issued.product
    watched = Product(name=target.name, vendor=target.vendor, identity=state.deployed.sha256)
    if not watched.is_same(product):
        raise InputError(
            f"{place}: this monitors {quoted(target.name)}, which has neither the digest nor the "
            f"name and vendor of the certified {quoted(product.name)}. Check the id and --alarm."
        )
    alarms = joined(f"{item.requirement} (at row {item.row:,})" for item in state.alarms)
    tie = "" if watched.identity == product.identity else " The model was matched by name only."
    return f"Monitoring under the scheme {state.scheme.id} raised an alarm on {alarms}.{tie}"


def add_key(path: Path, key: Path, reason: str, by: str | None) -> str:
    """Returns its fingerprint."""
    public = keys.load_public(key)
    with open_registry(path, write=True) as registry:
        registry.append(NewKey(**stamp(by, reason), key=keys.public_pem(public).decode()))
    return keys.fingerprint(public)


def retire_key(path: Path, key: str, reason: str, by: str | None, compromised: bool) -> list[str]:
    """`key` is a fingerprint or a .pub file. Returns its certificates that were in force."""
    if not key.startswith("SHA256:"):
        key = keys.fingerprint(keys.load_public(Path(key)))
    with open_registry(path, write=True) as registry:
        event = Retirement(**stamp(by, reason), fingerprint=key, compromised=compromised)
        ledger, today = registry.ledger, event.at.date()
        own = {name: entry for name, entry in ledger.entries.items() if entry.fingerprint == key}
        in_force = [name for name, entry in own.items() if ledger.standing(entry, today) == "valid"]
        registry.append(event)
    return in_force


def stored_document(path: Path, certificate: str, *, alarm: bool) -> bytes:
    """A certificate's file, or the monitor's state that was last attached to it."""
    with open_registry(path) as registry:
        with registry.explaining():
            events = list(registry.ledger.events_about(certificate_id(certificate)))
        wanted = [
            e for e in events if isinstance(e, Issued | Moved) and isinstance(e, Moved) == alarm
        ]
        for event in reversed(wanted):
            if event.document:
                return registry.document(event.document)
    raise InputError(f"{path}: no alarm is attached to {certificate}. Leave out --monitor-state.")


def check(path: Path, status: Path | None) -> Ledger:
    """Raises `Damaged` unless the file, the chain and every document are whole."""
    with open_registry(path) as registry:
        registry.require_sound_file()
        for event in registry.ledger.events:
            if isinstance(event, Moved) and event.document:
                registry.document(event.document)
        for entry in registry.ledger.entries.values():
            open_certificate(registry, entry)
        if status is not None:
            require_continues(registry, status)
        return registry.ledger


def open_certificate(registry: Registry, entry: Entry) -> tuple[rules.Signed, bytes]:
    issued, content = entry.issued, registry.document(entry.issued.document)
    try:
        signed = rules.open_claim(content, [registry.ledger.anchors[entry.fingerprint]])
    except InvalidCertificate as error:
        raise registry.damage(f"its copy of {issued.certificate} does not verify") from error
    if (signed.claim.id, signed.sha256) != (issued.certificate, issued.payload):
        raise registry.damage(f"its copy of {issued.certificate} is another certificate")
    return signed, content


def require_continues(registry: Registry, status: Path) -> None:
    """A chain cannot show that its end was cut off. A list that was published from it can."""
    try:
        known = [*registry.ledger.anchors.values(), *registry.ledger.strangers.values()]
        statement, _ = rules.open_list(read_bytes(status, MOST_BYTES), known)
    except InvalidCertificate as error:
        raise InputError(
            f"{status}: this is no status list by a key that {registry.path} knows. Either it is "
            "damaged or another issuer's, or the registry is an old copy. Find out which."
        ) from error
    if statement.subject[0].digest.get("sha256") not in registry.links:
        raise Damaged(
            f"{registry.path}: it lacks the history behind list {statement.predicate.number} in "
            f"{status}. It is an old copy, or was cut short, so it may lack a suspension or a "
            "withdrawal. Use the current registry."
        )
