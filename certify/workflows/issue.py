"""Check a run, and sign it."""

import logging
import secrets
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from certify.certifier import envelope, keys
from certify.certifier.claims import make_statement, require_signable
from certify.certifier.signers import load_signer
from certify.dossier.assessment import render_pages
from certify.errors import InputError, Refused
from certify.files import (
    StrPath,
    digest_bytes,
    read_bytes,
    require_absent,
    require_writable,
    write_file,
)
from certify.formats import runs
from certify.formats.base import now
from certify.formats.certificate import (
    Basis,
    Decision,
    Details,
    directory_url,
    outputs_of,
    same_person,
)
from certify.formats.documents import Document
from certify.inputs.hosting import TIMEOUT, Terms
from certify.text import joined, quoted
from certify.workflows.measuring import Options
from certify.workflows.recording import ClericalRefusal, Recorder
from certify.workflows.registry import certificate_id, require_words
from certify.workflows.replay import replay_run
from certify.workflows.sources import find_sources
from certify.workflows.stored import Altered, StoredRun, kept_page, open_run

log = logging.getLogger("certify")


def issue(
    run: StrPath,
    *,
    key: StrPath,
    issuer: str,
    out: StrPath | None = None,
    role: str = "vendor",
    evaluator: str | None = None,
    decided_by: str | None = None,
    details: StrPath | Mapping[str, Any] | None = None,
    registry: StrPath | None = None,
    supersedes: str | None = None,
    directory: str | None = None,
    sample: int | None = None,
    passphrase: keys.Passphrase = None,
    model: StrPath | None = None,
    data: StrPath | None = None,
    train_data: StrPath | None = None,
    seed: int | None = None,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    batch_size: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Sign a run, and return the certificate's path. Raises `Refused` if it must not be signed.

    Every figure is derived again from the evidence. A body also replays the run, as a vendor does
    who gives `model`, `data`, `sample`, `seed` or `allow_host`. If the run drew rows at random, it
    must then hold for the issuer's own `seed` as well, which is a random one unless it is given.
    A `registry` records the certificate or the refusal.
    """
    folder, name = Path(run), require_words(issuer, "--issuer")
    address = None if directory is None else directory_url(directory)
    replaced = None if supersedes is None else certificate_id(supersedes)
    terms = Terms(model_memory, model_timeout, allow_host)
    options = Options(
        seed or 0, device, trust_model_code, batch_size, terms=terms, scheduler=scheduler
    )
    people = _people(role, evaluator, decided_by, details)
    if supersedes is not None and (registry is None or not replaced):
        raise InputError("--supersedes needs a certificate's id, and the --registry that has it.")
    recorder = None
    if registry is not None:
        recorder = Recorder(
            Path(registry), name, role, people.decided_by if people else None, replaced
        )
    with recorder.attempt(folder) if recorder else nullcontext():
        if people and same_person(people.evaluator, people.decided_by):
            raise ClericalRefusal(
                f"{quoted(people.evaluator)} is both the evaluator and the decision maker. Whoever "
                "decides must have taken no part in the evaluation."
            )
        stored = _unaltered(folder)
        setup = stored.report.setup
        require_signable(stored.report, datetime.now(UTC))
        path = _free_place(folder, out)
        signer = load_signer(key, passphrase)
        if recorder:
            recorder.require_usable(signer.public_key())

        given = {"model": model, "data": data, "train_data": train_data}
        basis = Basis(
            data_supplied_by=people.details.data_supplied_by if people else "vendor",
            outputs=outputs_of(setup.model),
            reproduced="no",
        )
        if people or any(item is not None for item in (*given.values(), sample, seed, allow_host)):
            basis = _replayed(basis, stored, given, options, seed, sample)
        if runs.current_digests(stored.path) != stored.digests:
            raise Refused("The run was altered while it was being checked.")
        run_files = _with_own_pages(stored)

        def sign(refusals: int | None) -> bytes:
            statement = make_statement(
                stored.report,
                issuer=name,
                decision=people.decision(setup.target.vendor) if people else None,
                basis=basis.model_copy(update={"earlier_refusals": refusals}),
                run_files=run_files,
                now=now(),
                directory=address,
                supersedes=replaced,
            )
            return envelope.seal(statement.model_dump_json().encode(), signer)

        if recorder is None:
            write_file(path, sign(None))
            return path
        certificate, content = recorder.record(setup, signer.public_key(), sign)
    try:
        write_file(path, content)
    except InputError as error:
        raise InputError(
            f"{error} It is in the registry all the same. Get it with certify registry extract "
            f"{certificate}."
        ) from error
    return path


def _free_place(run: Path, out: StrPath | None) -> Path:
    path = Path(out) if out else run / runs.CERTIFICATE
    require_absent(path)
    if any(path.resolve().is_relative_to(run.resolve() / name) for name in runs.BOUND_FOLDERS):
        raise InputError(f"{path}: this would change the run's evidence. Choose another --out.")
    require_writable(path)
    return path


def _replayed(
    basis: Basis,
    stored: StoredRun,
    given: Mapping[str, StrPath | None],
    options: Options,
    seed: int | None,
    sample: int | None,
) -> Basis:
    own_seed = None
    if stored.report.setup.seeded:
        own_seed = secrets.randbelow(2**32) if seed is None else seed
    result = replay_run(stored, given, options, own_seed, sample)
    if not result:
        is_slip = any(given.values()) and find_sources(stored, given)[1]
        refusal = ClericalRefusal if is_slip else Refused
        raise refusal("\n".join(["The replay differs from the run.", *result.differences]))
    done = {
        "reproduced": "sample" if result.sample else "every row",
        "sample": result.sample,
        "tolerance": result.tolerance,
        "on_threshold": result.on_threshold,
        "not_replayed": result.skipped,
        "issuer_seed": own_seed,
    }
    return basis.model_copy(update=done)


@dataclass(frozen=True)
class _People:
    """A body's part of a certificate, as it was given."""

    evaluator: str
    decided_by: str
    details: Details

    def decision(self, vendor: str | None) -> Decision:
        client = {"client_name": self.details.client_name or vendor}
        return Decision(
            evaluator=self.evaluator,
            decided_by=self.decided_by,
            details=self.details.model_copy(update=client),
        )


def _people(
    role: str,
    evaluator: str | None,
    decided_by: str | None,
    details: StrPath | Mapping[str, Any] | None,
) -> _People | None:
    flags = {"--evaluator": evaluator, "--decided-by": decided_by, "--details": details}
    given = [flag for flag, value in flags.items() if value and str(value).strip()]
    if role == "vendor":
        if given:
            raise InputError(
                f"Only a body states {joined(given)}. Add --role body, or leave that out."
            )
        return None
    if role != "body":
        raise InputError(f"The role is {quoted(role)}, but must be vendor or body.")
    if len(given) < len(flags) or not (evaluator and decided_by and details):
        raise InputError(
            f"A body's certificate needs {joined(f for f in flags if f not in given)}."
        )
    document = (
        Document("details", dict(details))
        if isinstance(details, Mapping)
        else Document.from_yaml(Path(details))
    )
    return _People(
        require_words(evaluator, "--evaluator"),
        require_words(decided_by, "--decided-by"),
        document.parse(Details),
    )


def _unaltered(run: Path) -> StoredRun:
    try:
        stored = open_run(run)
    except Altered as error:
        raise Refused(f"The run was altered. {error}") from error
    if stored.alterations:
        raise Refused("\n".join(["The run was altered.", *stored.alterations]))
    return stored


def _with_own_pages(stored: StoredRun) -> dict[str, str]:
    """The digests to sign. A page from another release, or an edited one, gives way."""
    pages = render_pages(stored.report)
    if strays := [name for name in runs.PAGES if name in stored.digests and name not in pages]:
        raise Refused(f"The run was altered. Its scheme gives no {joined(strays)}.")
    digests = {**stored.digests, **{name: digest_bytes(page) for name, page in pages.items()}}
    for name, page in pages.items():
        path, earlier = stored.path / name, stored.digests.get(name)
        if earlier == digests[name]:
            continue
        if earlier:
            kept = kept_page(stored.path, name, earlier)
            write_file(kept, read_bytes(path), replace=True)
            log.warning(
                "The %s is not what its report gives. It was rendered again, and the old one is "
                "now %s.",
                path.stem,
                kept,
            )
        write_file(path, page, replace=True)
    if digests != stored.manifest.files:
        manifest = stored.manifest.model_copy(update={"files": digests})
        write_file(stored.path / runs.MANIFEST, manifest.to_json(), replace=True)
    return digests
