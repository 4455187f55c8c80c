"""Checks a run, measures it again where needed, and signs it."""

import secrets
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from certify.certifier import bias_audit
from certify.certifier.checklist import require_own_answers
from certify.certifier.claims import make_statement, require_accepted, require_signable
from certify.certifier.recorder import REUSED, Application, ClericalRefusal, Recorder
from certify.certifier.registry import certificate_id, require_words
from certify.certifier.renewal import renew, undo_unfinished
from certify.certifier.used_rows import RunRows
from certify.errors import InputError, Refused
from certify.files import (
    StrPath,
    require_absent,
    require_writable,
    scratch_folder,
    write_file,
)
from certify.formats import runs
from certify.formats.assumptions import Assumption
from certify.formats.base import now
from certify.formats.certificate import Basis, directory_url, outputs_of
from certify.formats.details import AuditorDetails, Decision, Details, same_person
from certify.formats.documents import Document
from certify.formats.report import Report
from certify.formats.signed import SignedAuditor, SignedDecision
from certify.models.limits import TIMEOUT
from certify.models.options import RunOptions
from certify.runs.attachments import attached_audits
from certify.runs.earlier_reports import changed_specs
from certify.runs.replay import ReplayRequest, measure_again, replay_run, unconfirmed
from certify.runs.replies import asking_again, recorded_replies, serves_another_now
from certify.runs.sources import find_sources
from certify.runs.stored import ASSESS_AGAIN, Altered, StoredRun, open_run
from certify.signing import envelope, keys
from certify.signing.signers import load_signer
from certify.text import joined, quoted

_OUTDATED = "The run is from an earlier release, and is outdated."


@dataclass(frozen=True, kw_only=True)
class IssueRequest:
    """Who signs, with which key, and where the certificate goes. `issue` describes the fields."""

    key: StrPath
    issuer: str
    passphrase: keys.Passphrase = field(default=None, repr=False)
    out: StrPath | None = None
    role: str = "vendor"
    evaluator: str | None = None
    decided_by: str | None = None
    details: StrPath | Mapping[str, Any] | None = None
    registry: StrPath | None = None
    supersedes: str | None = None
    renamed: bool = False
    directory: str | None = None
    report: bool = False
    checklist: StrPath | None = None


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
    renamed: bool = False,
    directory: str | None = None,
    report: bool = False,
    checklist: StrPath | None = None,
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

    With `report`, a run of any verdict is signed as a report, which certifies nothing. The role
    `auditor` signs only those, and checks a run as a body does. Both sign only the checklist
    answers of their own `evaluator`, whose copy of the form is `checklist`.

    Every figure is derived again from the evidence. A body also replays the run, as a vendor does
    who gives `model`, `data`, `sample`, `seed` or `allow_host`. If the run drew rows at random, it
    must then hold for the issuer's own `seed` as well, which is a random one unless it is given.

    Where rows were drawn or calls were timed, a body signs its own measurement, and so does anyone
    for a run in format 1. That measurement takes the run's place, and the run moves to a folder
    inside it. A replay at signing asks a language model again, and the fresh replies are signed in
    that way. A `registry` records the certificate or the refusal, and gives its own copy for a run
    that was signed before. With `renamed`, the model may have another name than in `supersedes`.
    """
    options = RunOptions(
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        batch_size=batch_size,
        scheduler=scheduler,
    )
    request = IssueRequest(
        key=key,
        issuer=issuer,
        passphrase=passphrase,
        out=out,
        role=role,
        evaluator=evaluator,
        decided_by=decided_by,
        details=details,
        registry=registry,
        supersedes=supersedes,
        renamed=renamed,
        directory=directory,
        report=report,
        checklist=checklist,
    )
    replay = ReplayRequest(model=model, data=data, train_data=train_data, sample=sample, seed=seed)
    return sign_run(Path(run), request, replay, options)


def sign_run(
    folder: Path, request: IssueRequest, replay: ReplayRequest, options: RunOptions
) -> Path:
    """Check a run, replay it where that is due, sign it, and return the certificate's path."""
    name = require_words(request.issuer, "--issuer")
    address = None if request.directory is None else directory_url(request.directory)
    replaced = None if request.supersedes is None else certificate_id(request.supersedes)
    people = _people(request)
    if request.supersedes is not None and (request.registry is None or not replaced):
        raise InputError("--supersedes needs a certificate's id, and the --registry that has it.")
    if request.renamed and not replaced:
        raise InputError("--renamed needs --supersedes, with the certificate of the earlier name.")
    if request.report and replaced:
        raise InputError("A report replaces no certificate. Leave out --supersedes.")
    recorder = None
    if request.registry is not None:
        decided_by = people.signatory if people else None
        recorder = Recorder(
            Path(request.registry), name, request.role, decided_by, replaced, request.renamed
        )
    with recorder.attempt(folder) if recorder else nullcontext():
        if isinstance(people, _Body) and same_person(people.evaluator, people.decided_by):
            raise ClericalRefusal(
                f"{quoted(people.evaluator)} is both the evaluator and the decision maker. Whoever "
                "decides must have taken no part in the evaluation."
            )
        stored = _unaltered(folder)
        setup = stored.report.setup
        if isinstance(people, _Auditor):
            _require_third_party(name, people.details.client_name, setup.target.vendor)
        require_signable(stored.report, now(), as_report=request.report)
        _require_current(stored)
        if isinstance(people, _Auditor):
            bias_audit.require_whole(stored.report, people.details)
        if people:
            _require_accepted(stored.report, people.details)
            _require_own_audits(stored, replay.seed)
            require_own_answers(setup, request.evaluator, request.checklist)
        path = _free_place(folder, request)
        signer = load_signer(request.key, request.passphrase)
        decision = people.decision(setup.target.vendor) if isinstance(people, _Body) else None
        auditor = people.signed() if isinstance(people, _Auditor) else None
        application = Application(
            report=stored.report,
            digests=stored.digests,
            rows=RunRows(stored, replay.paths),
            as_report=request.report,
            stated=SignedDecision.of(decision) if decision else auditor,
            directory=address,
        )
        if recorder and (earlier := recorder.review(application, signer.public_key())):
            write_file(path, earlier)
            return path

        basis = Basis(
            data_supplied_by=people.details.data_supplied_by if people else "vendor",
            outputs=outputs_of(setup.model),
            reproduced="no",
        )
        report = stored.report
        is_asked = replay != ReplayRequest() or options.allow_host is not None
        with scratch_folder() as own, asking_again(stored, "issue"):
            if people or report.format == 1 or is_asked:
                check = _Check(stored, replay, options, is_body=people is not None)
                report, done = check.carry_out(own)
                basis = basis.model_copy(update=done)
            require_signable(report, now(), as_report=request.report)
            if people:
                _require_accepted(report, people.details)
            if runs.current_digests(stored.path) != stored.digests:
                raise Refused("The run was altered while it was being checked.")
            run_files = renew(stored, report, own)

        def sign(refusals: int | None, reuse: Assumption | None = None) -> bytes:
            published = {}
            if isinstance(people, _Auditor) and setup.scheme.summary:
                published = bias_audit.write_summary(report, name, people.details, path)
            assumed = [item for item in report.assumptions if not (reuse and item.id == REUSED)]
            statement = make_statement(
                report.model_copy(update={"assumptions": [*assumed, *filter(None, [reuse])]}),
                issuer=name,
                decision=decision,
                auditor=auditor,
                as_report=request.report,
                basis=basis.model_copy(update={"earlier_refusals": refusals}),
                run_files=run_files | published,
                now=now(),
                directory=address,
                supersedes=replaced,
            )
            return envelope.seal(statement.model_dump_json().encode(), signer)

        if recorder is None:
            write_file(path, sign(None))
            return path
        measured = replace(application, report=report)
        certificate, content = recorder.record(measured, signer.public_key(), sign)
    try:
        write_file(path, content)
    except InputError as error:
        raise InputError(
            f"{error} It is in the registry all the same. Get it with certify registry extract "
            f"{certificate}."
        ) from error
    return path


def _free_place(run: Path, request: IssueRequest) -> Path:
    name = runs.SIGNED_REPORT if request.report else runs.CERTIFICATE
    path = Path(request.out) if request.out else run / name
    require_absent(path)
    if any(path.resolve().is_relative_to(run.resolve() / name) for name in runs.BOUND_FOLDERS):
        raise InputError(f"{path}: this would change the run's evidence. Choose another --out.")
    require_writable(path)
    return path


@dataclass(frozen=True)
class _Check:
    """What an issuer who has the model and the data does with a run."""

    stored: StoredRun
    request: ReplayRequest
    options: RunOptions
    is_body: bool
    """An auditor counts as one."""

    def carry_out(self, folder: Path) -> tuple[Report, dict[str, Any]]:
        """Return the report to sign, and the basis's fields. New evidence goes into `folder`."""
        report, setup = self.stored.report, self.stored.report.setup
        own_seed = _random_seed() if self.request.seed is None else self.request.seed
        redraws = self.is_body and setup.seeded and own_seed != setup.seed
        is_timed = self.is_body and "machine" in unconfirmed(setup).values()
        # An issuer who names the run's own seed may only have copied it.
        second_seed = own_seed if own_seed != setup.seed else _random_seed()
        # A run's recorded replies confirm only themselves, so they are never signed as reproduced.
        asks = recorded_replies(self.stored) is not None
        done = self._replay(None if redraws or asks else second_seed)
        done["issuer_seed"] = own_seed if setup.seeded else None
        if not (asks or redraws or is_timed or report.format == 1):
            return report, done

        located = find_sources(self.stored, self.request.paths)[0]
        options = replace(self.options, seed=own_seed if self.is_body else setup.seed)
        report, differences = measure_again(self.stored, located, options, folder)
        differences = differences or serves_another_now(self.stored, located, options)
        if asks and setup.seeded and not (redraws or differences):
            with scratch_folder() as other, asking_again(self.stored, "issue, second seed"):
                second = replace(options, seed=second_seed)
                _, differences = measure_again(self.stored, located, second, other, timed=False)
        if differences:
            raise Refused("\n".join(["The issuer's own measurement differs.", *differences]))
        judged = {name: why for name, why in unconfirmed(report.setup).items() if why == "person"}
        whole = {"reproduced": "every row", "sample": None, "on_threshold": 0}
        drawn_with = own_seed if report.setup.seeded else None
        return report, {**done, **whole, "not_replayed": judged, "issuer_seed": drawn_with}

    def _replay(self, second_seed: int | None) -> dict[str, Any]:
        stored, given = self.stored, self.request.paths
        result = replay_run(stored, replace(self.request, seed=second_seed), self.options)
        if result.is_only_outdated:
            raise Refused("\n".join([_OUTDATED, *result.differences, ASSESS_AGAIN]))
        if not result:
            is_slip = any(given.values()) and find_sources(stored, given)[1]
            refusal = ClericalRefusal if is_slip else Refused
            raise refusal("\n".join(["The replay differs from the run.", *result.differences]))
        return {
            "reproduced": "sample" if result.sample else "every row",
            "sample": result.sample,
            "tolerance": result.tolerance,
            "on_threshold": result.on_threshold,
            "not_replayed": result.skipped,
        }


def _random_seed() -> int:
    return secrets.randbelow(2**32)


@dataclass(frozen=True)
class _Body:
    """A body's part of a certificate, as it was given."""

    evaluator: str
    decided_by: str
    details: Details

    @property
    def signatory(self) -> str:
        return self.decided_by

    def decision(self, vendor: str | None) -> Decision:
        client = {"client_name": self.details.client_name or vendor}
        return Decision(
            evaluator=self.evaluator,
            decided_by=self.decided_by,
            details=self.details.model_copy(update=client),
        )


@dataclass(frozen=True)
class _Auditor:
    """An auditor's part of a report, as it was given."""

    signatory: str | None
    details: AuditorDetails

    def signed(self) -> SignedAuditor:
        return SignedAuditor.of(self.details, evaluator=self.signatory)


def _people(request: IssueRequest) -> _Body | _Auditor | None:
    role, details = request.role, request.details
    evaluator, decided_by = request.evaluator, request.decided_by
    flags = {"--evaluator": evaluator, "--decided-by": decided_by, "--details": details}
    given = [flag for flag, value in flags.items() if value and str(value).strip()]
    if role == "vendor":
        given += ["--checklist"] if request.checklist else []
        if given:
            raise InputError(
                f"Only a body states {joined(given)}. Add --role body, or leave that out."
            )
        return None
    if role == "auditor":
        return _auditor(request)
    if role != "body":
        raise InputError(f"The role is {quoted(role)}, but must be vendor, body or auditor.")
    if len(given) < len(flags) or not (evaluator and decided_by and details):
        raise InputError(
            f"A body's {'report' if request.report else 'certificate'} needs "
            f"{joined(f for f in flags if f not in given)}."
        )
    return _Body(
        require_words(evaluator, "--evaluator"),
        require_words(decided_by, "--decided-by"),
        _document(details).parse(Details),
    )


def _auditor(request: IssueRequest) -> _Auditor:
    if not request.report:
        raise InputError("An auditor signs reports, and certifies nothing. Add --report.")
    if request.decided_by:
        raise InputError("An auditor's report decides nothing. Leave out --decided-by.")
    if not request.details:
        raise InputError(
            "An auditor's report needs --details: a YAML file with auditor_address, independence, "
            "client_name and client_address."
        )
    evaluator = require_words(request.evaluator, "--evaluator") if request.evaluator else None
    return _Auditor(evaluator, _document(request.details).parse(AuditorDetails))


def _document(details: StrPath | Mapping[str, Any]) -> Document:
    if isinstance(details, Mapping):
        return Document("details", dict(details))
    return Document.from_yaml(Path(details))


def _require_third_party(auditor: str, client: str, vendor: str | None) -> None:
    for party, name in (("client", client), ("vendor", vendor)):
        if name and same_person(auditor, name):
            raise ClericalRefusal(
                f"{quoted(auditor)} is both the auditor and the {party}, so it is not independent."
            )


def _unaltered(run: Path) -> StoredRun:
    undo_unfinished(run)
    try:
        stored = open_run(run)
    except Altered as error:
        raise Refused(f"The run was altered. {error}") from error
    if stored.alterations:
        raise Refused("\n".join(["The run was altered.", *stored.alterations]))
    return stored


def _require_current(stored: StoredRun) -> None:
    """Refuse an outdated run. That counts against the model only if a verdict has changed."""
    if stored.outdated:
        is_specs_only = stored.outdated == changed_specs(stored.report)
        refusal = ClericalRefusal if is_specs_only else Refused
        raise refusal("\n".join([_OUTDATED, *stored.outdated.values(), ASSESS_AGAIN]))


def _require_accepted(report: Report, details: Details | AuditorDetails) -> None:
    try:
        require_accepted(report, details)
    except Refused as refusal:
        raise ClericalRefusal(str(refusal)) from refusal


def _require_own_audits(stored: StoredRun, seed: int | None) -> None:
    """Refuse an audit that the body did not draw, since judged rows cannot be drawn again."""
    names = [item.file for item in stored.report.setup.attachments]
    for audit in (item.audit for item in attached_audits(stored.path, names)):
        if audit.certifying and (stored.manifest.submitted or audit.seed != seed or not seed):
            origin = "the sender's audit" if stored.manifest.submitted else "an audit"
            raise ClericalRefusal(
                f"The result for {joined(audit.drawn_for)} rests on rows that were drawn for "
                f"{origin}, and a body signs only a draw of its own. Once you hold the model and "
                "the data, choose a seed other than 0, run certify audit draw with it, and have "
                "those rows judged. Then assess with --attach, and give issue the same --seed."
            )
