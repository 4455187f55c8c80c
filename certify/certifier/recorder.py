"""What a registry has to say to one call of `issue`, and the record of its outcome.

- One assessment has one certificate at a time. Asked again, the registry gives the stored one.
- A model with an open nonconformity gets no new certificate.
- A renewal on the earlier test rows rests on an assumption, which must be accepted by name.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from certify.certifier.database import Registry, open_registry
from certify.certifier.ledger import Entry, Ledger
from certify.certifier.monitor_evidence import product_of
from certify.certifier.registry import MAX_LETTERS, open_signed, stamp
from certify.certifier.used_rows import RunRows
from certify.dataset.candidates import settings_digest
from certify.errors import InputError, Refused
from certify.files import digest_bytes, digest_file, locked
from certify.formats import runs
from certify.formats.assumptions import Assumption
from certify.formats.base import day_of, now
from certify.formats.certificate import Claim, ClaimV1
from certify.formats.registry import Issued, Moved, Product, Refusal, Reported
from certify.formats.report import Report
from certify.formats.setup import Setup
from certify.formats.signed import SignedAuditor, SignedDecision, SignedTarget
from certify.signing import keys, rules
from certify.signing.keys import Anchor
from certify.text import plural, quoted, shortened

log = logging.getLogger("certify")

REUSED: Final = "reused-test-rows"
_MAX_SHOWN = 5


class ClericalRefusal(Refused):
    """It says nothing about the model's figures, so it does not count as an attempt."""


@dataclass(frozen=True)
class Application:
    """A run that is to be signed, and what the issuer states with it."""

    report: Report
    digests: dict[str, str]
    """Of the run's files, before the issuer measured anything."""
    rows: RunRows
    as_report: bool
    stated: SignedDecision | SignedAuditor | None
    directory: str | None

    def kept_rows(self) -> bytes | None:
        return None if self.as_report else self.rows.kept


@dataclass(frozen=True)
class Recorder:
    """Records the outcome of one call of `issue` in a registry."""

    path: Path
    issuer: str
    role: str
    by: str | None
    supersedes: str | None
    renamed: bool = False

    @contextmanager
    def attempt(self, run: Path) -> Iterator[None]:
        """Show the model's past, and record a refusal that the block raises.

        Calls for one run take turns, since each may put its own measurement in the run's place.
        """
        runs.require_run(run)
        with open_registry(self.path, create=True) as registry, registry.explaining():
            registry.ledger.require_issuer(self.issuer, self.role)
            earlier = registry.ledger.entry(self.supersedes).issued if self.supersedes else None
        place = self.path.resolve()
        turn = digest_bytes(bytes(run.resolve()))[:16]
        with locked(place.with_name(f".{place.name}.locks") / turn):
            product = report = None
            with suppress(InputError):
                report = digest_file(run / runs.REPORT)
                product = _product(runs.read_report(run).setup)
            if earlier and product and not (self.renamed or earlier.product.is_same(product)):
                raise InputError(
                    f"{self.path}: {self.supersedes} is for {quoted(earlier.product.name)}, which "
                    "has neither this model's digest nor its name and vendor. Check the id. If "
                    "this is that model under a new name, add --renamed."
                )
            if not registry.ledger.events:
                log.warning("%s is a new registry, and knows of no earlier attempt.", self.path)
            for line in self._past(registry.ledger, product) if product else ():
                log.warning("%s", line)
            try:
                yield
            except Refused as refusal:
                self._refuse(refusal, product, report)
                raise

    def _refuse(self, refusal: Refused, product: Product | None, report: str | None) -> None:
        reason = shortened(str(refusal), MAX_LETTERS // 2)
        clerical = isinstance(refusal, ClericalRefusal)
        with open_registry(self.path, write=True) as registry:
            fields = stamp(self.by, reason)
            registry.append(Refusal(**fields, product=product, report=report, clerical=clerical))

    def _lineage(self, ledger: Ledger, product: Product) -> list[Product]:
        replaced = [ledger.entry(self.supersedes).issued.product] if self.supersedes else []
        return ledger.lineage([product, *replaced])

    def _past(self, ledger: Ledger, product: Product) -> Iterator[str]:
        lineage = self._lineage(ledger, product)
        attempts = ledger.unsuccessful(lineage)
        if refusals := sum(isinstance(event, Refusal) for event in attempts):
            yield f"The registry shows {plural(refusals, 'refused attempt')} for this model."
        for event in attempts[-_MAX_SHOWN:]:
            what = "Refused" if isinstance(event, Refusal) else "Signed as a report"
            yield f"{what} on {event.at:%Y-%m-%d}: {event.reason}"
        for entry in ledger.certificates(lineage):
            if entry.status in ("suspended", "withdrawn"):
                name, last = entry.issued.certificate, entry.changes[-1]
                yield f"The certificate {name} was {entry.status} on {last.day}: {last.reason}"

    def review(self, application: Application, key: keys.PublicKey) -> bytes | None:
        """Return what was signed for this before, if anything, or raise if nothing may be."""
        application.kept_rows()  # Read them now, while no writer has to wait.
        with open_registry(self.path) as registry:
            with registry.explaining():
                registry.ledger.require_own(keys.fingerprint(key))
            if stored := self._signed_before(registry, application):
                return stored[1]
            self._admit(registry, application)
        return None

    def record(
        self,
        application: Application,
        key: keys.PublicKey,
        sign: Callable[[int, Assumption | None], bytes],
    ) -> tuple[str, bytes]:
        """Sign and record a certificate or a report, and return its id and bytes.

        `sign` gets the number of earlier attempts, and any further assumption to state.
        """
        setup = application.report.setup
        product, rows = _product(setup), application.kept_rows()
        with open_registry(self.path, write=True) as registry:
            if stored := self._signed_before(registry, application):
                return stored
            assumption, ledger = self._admit(registry, application), registry.ledger
            content = sign(ledger.attempts(self._lineage(ledger, product)), assumption)
            claim, _, payload = rules.open_claim(content, [Anchor(key)])
            fields = {
                **stamp(self.by, _outcome(claim)),
                "document": digest_bytes(content),
                "payload": payload,
                "key": keys.public_pem(key).decode(),
                "issuer": claim.issuer,
                "role": claim.role,
                "product": product,
                "scheme": claim.scheme.id,
            }
            if claim.kind == "report":
                digests = [files[runs.REPORT] for files in (application.digests, claim.run_files)]
                event = Reported(**fields, id=claim.id, verdict=claim.verdict, reports=digests)
                registry.append(event, content)
                return claim.id, content
            issued = Issued(
                **fields,
                certificate=claim.id,
                kind=claim.kind,
                valid_until=claim.valid_until,
                assumptions=[item.id for item in claim.assumptions],
                settings=settings_digest(setup.target),
                rows=digest_bytes(rows) if rows else None,
            )
            registry.append(issued, content, rows)
            if self.supersedes:
                is_renamed = ledger.entry(self.supersedes).issued.product.name != product.name
                new_name = f" The model is now called {quoted(product.name)}." * is_renamed
                registry.append(
                    Moved(
                        **stamp(self.by, f"A new {claim.kind} replaces it.{new_name}"),
                        action="supersede",
                        certificate=self.supersedes,
                        successor=claim.id,
                    )
                )
        return claim.id, content

    def _signed_before(
        self, registry: Registry, application: Application
    ) -> tuple[str, bytes] | None:
        """Return the id and bytes of what this call would only sign a second time."""
        ledger, setup = registry.ledger, application.report.setup
        events: list[Issued | Reported] = [entry.issued for entry in ledger.entries.values()]
        for event in reversed([*ledger.reports.values()] if application.as_report else events):
            if not event.product.is_same(_product(setup)):
                continue
            claim, content = _opened(registry, event)
            if not _is_of_run(claim, setup):
                continue
            stated = (claim.decision or claim.auditor, claim.directory)
            is_alike = stated == (application.stated, application.directory)
            if isinstance(event, Reported):
                is_alike &= claim.run_files.keys() <= application.digests.keys()  # No summary.
                if not is_alike or ledger.anchor_of(event).compromised:
                    continue  # Nothing supersedes a report, so a corrected one stands beside it.
            elif claim.id == self.supersedes:
                return None
            else:
                is_alike &= self.supersedes in (None, claim.supersedes)
                _require_current(registry, ledger.entry(claim.id), is_alike)
            log.warning(
                "This run was signed on %s, as %s. The registry's copy is written out, and nothing "
                "new is signed.",
                *(claim.valid_from, claim.id),
            )
            if claim.run_files != application.digests:
                log.warning("It is for the files of the run that was signed, and these differ.")
            return claim.id, content
        return None

    def _admit(self, registry: Registry, application: Application) -> Assumption | None:
        """Raise unless a new certificate may follow. Return the assumption that it then needs."""
        if application.as_report:
            return None
        ledger, setup = registry.ledger, application.report.setup
        if self.supersedes:
            with registry.explaining():
                ledger.after("supersede", self.supersedes)
        earlier = ledger.certificates(self._lineage(ledger, _product(setup)))
        for entry in earlier:
            for item in entry.open_nonconformities:
                raise ClericalRefusal(
                    f"Nonconformity {item.number} of {item.certificate}, due on {item.due}, is "
                    f"open: {item.reason}\nOnce it is corrected, or this run corrects it, record "
                    "that with certify registry close."
                )
        for issued in (entry.issued for entry in reversed(earlier)):
            if issued.scheme != setup.scheme.id and issued.certificate != self.supersedes:
                continue
            claim = _opened(registry, issued)[0]
            if _is_of_run(claim, setup):
                continue  # Signing it again, as with a new key, claims nothing new.
            share = 1.0 if claim.data.sha256 == setup.data.sha256 else None
            if share is None and issued.rows:
                share = application.rows.share_in(registry.document(issued.rows))
            if share:
                return _second_attempt(application, claim, share)
        return None


def _product(setup: Setup) -> Product:
    if setup.model is None:
        return product_of(setup.target, setup.data.sha256, None)
    return product_of(setup.target, setup.model.identity, setup.model.served)


def _opened(registry: Registry, event: Issued | Reported) -> tuple[Claim, bytes]:
    (claim, *_), content = open_signed(registry, event)
    return claim.as_published() if isinstance(claim, ClaimV1) else claim, content


def _is_of_run(claim: Claim, setup: Setup) -> bool:
    """Return whether it signs this assessment. An issuer's own measurement keeps all of these."""
    return (
        claim.assessed_at == setup.assessed_at
        and claim.scheme_sha256 == setup.scheme.digest
        and claim.target.sha256 == SignedTarget.of_target(setup.target).sha256
        and claim.data.sha256 == setup.data.sha256
        and (claim.model and claim.model.identity) == (setup.model and setup.model.identity)
    )


def _require_current(registry: Registry, entry: Entry, is_alike: bool) -> None:
    """Raise unless the stored certificate can stand for the one that was asked for."""
    name, standing = entry.issued.certificate, registry.ledger.standing(entry, day_of(now()))
    again = f"To replace it, add --supersedes {name}."
    if standing != "valid":
        remedy = {
            "compromised": again,
            "suspended": "To end that, run certify registry reinstate.",
        }.get(standing, "A new certificate needs a new assessment.")
        raise ClericalRefusal(
            f"This run was signed as {name}, which is {standing}. {remedy} For a copy of it, run "
            "certify registry extract."
        )
    if not is_alike:
        raise InputError(
            f"{registry.path}: this run is signed already, as {name}, with other people, "
            f"--details, --directory or --supersedes. {again}"
        )


def _second_attempt(application: Application, earlier: Claim, share: float) -> Assumption:
    """Return the assumption of a renewal on used rows, or raise unless it is accepted."""
    report, stated = application.report, application.stated
    rows = "The test rows" if share == 1 else f"About {share:.0%} of the test rows"
    reason = (
        f"{rows} were also those of {earlier.id}, issued on {earlier.valid_from}. So this is a "
        "second attempt on them, and no new evidence that the model still meets its limits."
    )
    own = [item.reason for item in report.assumptions if item.id == REUSED]
    if REUSED in report.setup.scheme.conditions.forbidden_assumptions:
        remedy = "The scheme allows nothing else."
    elif isinstance(stated, SignedDecision) and REUSED not in stated.details.accepts:
        remedy = f"Or, if the body answers for that, add {REUSED} to accepts in --details."
    elif stated is None and not own:
        remedy = (
            f"Or state {REUSED} with a reason under the target's assumptions, and assess again."
        )
    else:
        return Assumption(id=REUSED, reason=" ".join([reason, *own]))
    raise ClericalRefusal(f"{reason}\nAssess on fresh rows. {remedy}")


def _outcome(claim: Claim | ClaimV1) -> str:
    words = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive under"}
    scheme = claim.scheme
    return f"The run {words.get(claim.verdict, 'reports under')} {scheme.id} {scheme.version}."
