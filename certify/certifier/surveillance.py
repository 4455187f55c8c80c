"""Records visits, nonconformities and their closure, and tells what is due."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from certify.certifier.database import Registry, open_registry
from certify.certifier.ledger import Entry, Ledger
from certify.certifier.monitor_evidence import Evidence
from certify.certifier.registry import certificate_id, open_signed, require_words, stamp
from certify.errors import InputError
from certify.files import digest_bytes
from certify.formats.base import day_of, now
from certify.formats.monitor import Monitor, SeenBatch
from certify.formats.registry import Closure, Issued, Nonconformity, Visit
from certify.text import plural, quoted, shortened


def record_visit(
    path: Path,
    certificate: str,
    reason: str | None,
    by: str | None,
    state: Path | None,
    next_due: str | None,
) -> Visit:
    """Record a clean visit. `state` is a monitor's, and must be clean too."""
    reasons, evidence = _given(reason, state)
    day = None if next_due is None else _deadline(next_due, "--next")
    with open_registry(path, write=True) as registry:
        with registry.explaining():
            entry = registry.ledger.under_surveillance(certificate_id(certificate))
        if evidence:
            earlier: list[Visit | Nonconformity] = [*entry.visits, *entry.nonconformities]
            reasons.append(_clean(registry, entry, evidence, earlier, entry.issued))
        fields, document = _fields(entry, by, reasons, evidence)
        registry.append(event := Visit(**fields, next_due=day), document)
    return event


def record_nonconformity(
    path: Path, certificate: str, reason: str | None, by: str | None, state: Path | None, due: str
) -> Nonconformity:
    """Record a nonconformity. `state` is a monitor's, and must show one."""
    reasons, evidence = _given(reason, state)
    day = _deadline(due, "--due")
    with open_registry(path, write=True) as registry:
        with registry.explaining():
            entry = registry.ledger.under_surveillance(certificate_id(certificate))
        if evidence:
            reasons.append(evidence.fault_words(entry.issued))
        fields, document = _fields(entry, by, reasons, evidence)
        event = Nonconformity(**fields, number=len(entry.nonconformities) + 1, due=day)
        registry.append(event, document)
    return event


def record_closure(
    path: Path,
    certificate: str,
    reason: str,
    by: str | None,
    state: Path | None,
    number: int | None,
) -> tuple[Closure, Entry]:
    """Close a nonconformity. `state` is a monitor's, and must be clean and more recent."""
    reasons, evidence = _given(reason, state)
    with open_registry(path, write=True) as registry:
        with registry.explaining():
            entry = registry.ledger.entry(certificate_id(certificate))
            found = registry.ledger.to_close(entry.issued.certificate, number)
        if evidence:
            events = registry.ledger.events
            earlier = [
                event
                for event in events[: events.index(found) + 1]
                if isinstance(event, Visit | Nonconformity | Closure)
                and event.certificate == found.certificate
            ]
            reasons.append(_clean(registry, entry, evidence, earlier, found))
        fields, document = _fields(entry, by, reasons, evidence)
        registry.append(event := Closure(**fields, number=found.number), document)
    return event, entry


def _given(reason: str | None, state: Path | None) -> tuple[list[str], Evidence | None]:
    if reason is None and state is None:
        raise InputError("Say what was found, with --reason TEXT or --monitor DIR.")
    reasons = [] if reason is None else [require_words(reason, "--reason")]
    return reasons, None if state is None else Evidence.read(state)


def _clean(
    registry: Registry,
    entry: Entry,
    evidence: Evidence,
    earlier: Iterable[Visit | Nonconformity | Closure],
    since: Issued | Nonconformity,
) -> str:
    """Word a clean state. It needs enough rows from after `since` that no `earlier` state had."""
    words = evidence.clean_words(entry.issued, open_signed(registry, entry.issued)[0].claim)
    before = [
        batch
        for event in earlier
        if event.document
        for batch in Monitor.model_validate_json(registry.document(event.document)).batches
    ]
    seen = {key for batch in before for key in _contents(batch)}
    state = evidence.state
    own = [batch for batch in state.batches if batch.start >= state.deployed.since]
    if not (fresh := [batch for batch in own if _contents(batch) - seen]):
        raise InputError(
            f"{evidence.place}: it has seen nothing new since an earlier visit or nonconformity. "
            "Monitor newer rows."
        )
    if not (fresh := [batch for batch in fresh if batch.seen_at >= since.at]):
        what = "certificate" if isinstance(since, Issued) else "nonconformity"
        raise InputError(
            f"{evidence.place}: it has seen no new rows since the {what} was recorded. Monitor "
            "newer rows."
        )
    return words + evidence.reach_words(fresh, before)


def _contents(batch: SeenBatch) -> set[tuple[str, str]]:
    """A batch is the same in every state folder, and is new again once it brings labels."""
    return {(batch.content, labels) for labels in ("", *batch.labels)}


def _fields(
    entry: Entry, by: str | None, reasons: list[str], evidence: Evidence | None
) -> tuple[dict[str, Any], bytes | None]:
    document = evidence.state.to_json() if evidence else None
    return {
        **stamp(by, " ".join(reasons)),
        "certificate": entry.issued.certificate,
        "document": digest_bytes(document) if document else None,
    }, document


def _deadline(text: str, flag: str) -> date:
    today, day = day_of(now()), None
    if re.fullmatch(r"[0-9]{1,3}", text):
        day = today + timedelta(days=int(text))
    elif re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            day = date.fromisoformat(text)
    if day is None:
        raise InputError(
            f"{flag} is {quoted(text)}. Give a day, like {today + timedelta(days=30)}, or up to "
            "999 days from today, like 30."
        )
    if day < today:
        raise InputError(f"{flag} is {day}, which is past. Give {today} or a later day.")
    return day


def overview(ledger: Ledger, today: date, within: int) -> list[dict[str, Any]]:
    """Return each certificate as `registry list --json` gives it."""
    rows = []
    for name, entry in ledger.entries.items():
        issued, is_live = entry.issued, entry.status in ("valid", "suspended")
        days_left = (issued.valid_until - today).days
        next_visit = entry.next_visit if is_live and days_left >= 0 else None
        visit_overdue = next_visit is not None and next_visit < today
        found = [
            {"number": i.number, "due": str(i.due), "overdue": i.due < today, "reason": i.reason}
            for i in entry.open_nonconformities
        ]
        rows.append(
            {
                "id": name,
                "status": ledger.standing(entry, today),
                "kind": issued.kind,
                "model": issued.product.name,
                "vendor": issued.product.vendor or "",
                "scheme": issued.scheme,
                "issued": str(entry.changes[0].day),
                "valid_until": str(issued.valid_until),
                "assumptions": issued.assumptions,
                "days_left": days_left,
                "expires_soon": is_live and 0 <= days_left <= within,
                "last_visit": str(day_of(entry.visits[-1].at)) if entry.visits else None,
                "next_visit": str(next_visit) if next_visit else None,
                "visit_overdue": visit_overdue,
                "nonconformities": found,
                "overdue": visit_overdue or any(item["overdue"] for item in found),
            }
        )
    return rows


def reminders(rows: list[dict[str, Any]]) -> list[str]:
    """Return a sentence for each thing that is due, the earliest first."""
    return [line for _, line in sorted(item for row in rows for item in _due(row))]


def _due(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    of = f"{row['id']} ({quoted(row['model'])})"
    for item in row["nonconformities"]:
        lead = "Overdue since" if item["overdue"] else "Due on"
        reason = shortened(item["reason"], 200)
        yield item["due"], f"{lead} {item['due']}: nonconformity {item['number']} of {of}. {reason}"
    if day := row["next_visit"]:
        yield (
            day,
            f"{'Overdue since' if row['visit_overdue'] else 'Due on'} {day}: a visit for {of}.",
        )
    if row["expires_soon"]:
        day, left = row["valid_until"], plural(row["days_left"], "day")
        yield day, f"Expires on {day}, in {left}: {of}."
