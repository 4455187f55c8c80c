"""Check a run, and sign it."""

import logging
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from certify.certifier import envelope, keys
from certify.certifier.claims import make_statement, require_signable
from certify.dossier.assessment import render_pages
from certify.errors import InputError, Refused
from certify.evidence.engine import Progress
from certify.files import StrPath, digest_bytes, read_bytes, require_absent, write_file
from certify.formats import runs
from certify.formats.certificate import Basis, Decision, Details, outputs_of, same_person
from certify.formats.documents import Document
from certify.inputs.hosting import TIMEOUT, Terms
from certify.text import joined, quoted
from certify.workflows.measuring import Options
from certify.workflows.replay import replay_run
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
    progress: Progress | None = None,
) -> Path:
    """Sign a run, and return the certificate's path. Raises `Refused` if it must not be signed.

    Every figure is derived again from the evidence. A body also replays the run, as a vendor does
    who gives `model`, `data`, `seed` or `allow_host`. If the run drew rows at random, it must
    then hold for the issuer's own `seed` as well, which is a random one unless it is given.
    """
    if not issuer.strip():
        raise InputError("--issuer is empty. Give the name that the statement is signed in.")
    decision = _decision(role, evaluator, decided_by, details)
    terms = Terms(model_memory, model_timeout, allow_host)
    options = Options(seed or 0, device, trust_model_code, progress=progress, terms=terms)
    stored = _unaltered(Path(run))
    setup = stored.report.setup
    require_signable(stored.report, datetime.now(UTC))
    path = Path(out) if out else Path(run) / runs.CERTIFICATE
    require_absent(path)
    if any(
        path.resolve().is_relative_to(Path(run).resolve() / name) for name in runs.BOUND_FOLDERS
    ):
        raise InputError(f"{path}: this would change the run's evidence. Choose another --out.")
    private = keys.load_private(Path(key), passphrase)

    given = {"model": model, "data": data, "train_data": train_data}
    replays = decision is not None or seed is not None or any([*given.values(), allow_host])
    own_seed, skipped = None, []
    if replays:
        if setup.seeded:
            own_seed = secrets.randbelow(2**32) if seed is None else seed
        result = replay_run(stored, given, options, own_seed)
        if not result:
            raise Refused("\n".join(["The replay differs from the run.", *result.differences]))
        skipped = result.skipped
    if runs.current_digests(stored.path) != stored.digests:
        raise Refused("The run was altered while it was being checked.")
    if decision is not None and decision.details.client_name is None:
        named = decision.details.model_copy(update={"client_name": setup.target.vendor})
        decision = decision.model_copy(update={"details": named})
    basis = Basis(
        data_supplied_by=decision.details.data_supplied_by if decision else "vendor",
        outputs=outputs_of(setup.model),
        reproduced="every row" if replays else "no",
        not_replayed=dict.fromkeys(skipped, "machine"),
        issuer_seed=own_seed,
    )
    statement = make_statement(
        stored.report,
        issuer=issuer.strip(),
        decision=decision,
        basis=basis,
        run_files=_with_own_pages(stored),
        now=datetime.now(UTC).replace(microsecond=0),
    )
    write_file(path, envelope.seal(statement.model_dump_json().encode(), private))
    return path


def _decision(
    role: str,
    evaluator: str | None,
    decided_by: str | None,
    details: StrPath | Mapping[str, Any] | None,
) -> Decision | None:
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
    if same_person(evaluator, decided_by):
        raise Refused(
            f"{quoted(evaluator)} is both the evaluator and the decision maker. Whoever decides "
            "must have taken no part in the evaluation."
        )
    document = (
        Document("details", dict(details))
        if isinstance(details, Mapping)
        else Document.from_yaml(Path(details))
    )
    return Decision(
        evaluator=evaluator.strip(), decided_by=decided_by.strip(), details=document.parse(Details)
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
