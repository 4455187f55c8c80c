"""What `issue` does with a registry: it looks back, and records a certificate or a refusal."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from certify.certifier import keys, rules
from certify.certifier.ledger import Ledger
from certify.certifier.registry import open_registry
from certify.certifier.trust import Anchor
from certify.errors import InputError, Refused
from certify.files import digest_bytes, digest_file
from certify.formats import runs
from certify.formats.certificate import AnyClaim
from certify.formats.history import Issued, Moved, Product, Refusal
from certify.formats.setup import Setup
from certify.text import plural, quoted, shortened
from certify.workflows.registry import MOST_LETTERS, stamp

_MOST_SHOWN = 5

log = logging.getLogger("certify")


class ClericalRefusal(Refused):
    """The fault is the issuer's own, so it does not count against the model."""


def product_of(source: Setup | AnyClaim) -> Product:
    identity = source.model.identity if source.model else source.data.sha256
    return Product(name=source.target.name, vendor=source.target.vendor, identity=identity)


@dataclass(frozen=True)
class Recorder:
    path: Path
    issuer: str
    role: str
    by: str | None
    supersedes: str | None

    @contextmanager
    def attempt(self, run: Path) -> Iterator[None]:
        """Show the model's past, and record a refusal that the block raises."""
        runs.require_run(run)
        product = report = None
        with suppress(InputError):
            report = digest_file(run / runs.REPORT)
            product = product_of(runs.read_report(run).setup)
        with open_registry(self.path, create=True) as registry, registry.explaining():
            registry.ledger.require_issuer(self.issuer, self.role)
            if self.supersedes:
                registry.ledger.after("supersede", self.supersedes)
                earlier = registry.ledger.entry(self.supersedes).issued.product
                if product and not earlier.is_same(product):
                    raise InputError(
                        f"{self.supersedes} is for {quoted(earlier.name)}, which has neither this "
                        "model's digest nor its name and vendor. Check the id, or leave out "
                        "--supersedes and withdraw that one."
                    )
        if not registry.ledger.events:
            log.warning("%s is a new registry, and knows of no earlier attempt.", self.path)
        for line in self._past(registry.ledger, product) if product else ():
            log.warning("%s", line)
        try:
            yield
        except Refused as refusal:
            with open_registry(self.path, write=True) as registry:
                reason = shortened(str(refusal), MOST_LETTERS // 2)
                clerical = isinstance(refusal, ClericalRefusal)
                registry.append(
                    Refusal(
                        **stamp(self.by, reason), product=product, report=report, clerical=clerical
                    )
                )
            raise

    def _past(self, ledger: Ledger, product: Product) -> Iterator[str]:
        if refusals := ledger.refusals(product):
            yield f"The registry shows {plural(len(refusals), 'refused attempt')} for this model."
        for refusal in refusals[-_MOST_SHOWN:]:
            yield f"Refused on {refusal.at:%Y-%m-%d}: {refusal.reason}"
        for name, entry in ledger.entries.items():
            same, last = entry.issued.product.is_same(product), entry.changes[-1]
            if same and entry.status in ("suspended", "withdrawn"):
                yield f"Its {name} was {entry.status} on {last.day}: {last.reason}"

    def require_usable(self, key: keys.PublicKey) -> None:
        with open_registry(self.path) as registry, registry.explaining():
            registry.ledger.require_own(keys.fingerprint(key))

    def record(
        self, setup: Setup, key: keys.PublicKey, sign: Callable[[int], bytes]
    ) -> tuple[str, bytes]:
        """The id and the file. `sign` gets the number of refusals so far."""
        with open_registry(self.path, write=True) as registry:
            refusals = registry.ledger.refusals(product_of(setup))
            content = sign(sum(not item.clerical for item in refusals))
            claim, _, payload = rules.open_claim(content, [Anchor(key)])
            outcome = "passes" if claim.verdict == "pass" else "reports under"
            issued = Issued(
                **stamp(self.by, f"The run {outcome} {claim.scheme.id} {claim.scheme.version}."),
                certificate=claim.id,
                document=digest_bytes(content),
                payload=payload,
                key=keys.public_pem(key).decode(),
                issuer=claim.issuer,
                role=claim.role,
                kind=claim.kind,
                product=product_of(claim),
                scheme=claim.scheme.id,
                valid_until=claim.valid_until,
                assumptions=[item.id for item in claim.assumptions],
            )
            registry.append(issued, content)
            if self.supersedes:
                registry.append(
                    Moved(
                        **stamp(self.by, f"A new {claim.kind} replaces it."),
                        action="supersede",
                        certificate=self.supersedes,
                        successor=claim.id,
                    )
                )
        return claim.id, content
