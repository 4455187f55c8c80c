"""Binds other work on the same model to a run, and sums it up for the dossier."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, filterfalse
from pathlib import Path
from typing import Any

from certify.auditor import report
from certify.auditor.certifying import (
    AuditDiffers,
    CertifyingAudit,
    certifying_audits,
    write_evidence,
)
from certify.auditor.outcome_evidence import given_outcomes, rows_read
from certify.auditor.outcomes import numbered_outcomes
from certify.auditor.report import summary as audit_summary
from certify.auditor.store import read_audit
from certify.bounds.arrays import Mask
from certify.comparator.holdout import look_for_rows
from certify.comparator.sentences import summary
from certify.dataset.candidates import settings_digest
from certify.dataset.targets import Located, Opened
from certify.engine.judged_outcomes import GivenOutcomes
from certify.engine.measuring import Attached, WriteEvidence
from certify.errors import InputError
from certify.files import StrPath, digest_file, digest_listing, digest_path, write_file
from certify.formats.audit import AUDIT, Deciding, JudgedAudit, Judgement, Pick
from certify.formats.comparison import COMPARISON, Arm, Comparison
from certify.formats.documents import Document
from certify.formats.report import Report
from certify.formats.runs import RESPONSES
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import (
    Attachment,
    ModelFacts,
    Scoring,
    Setup,
    TableFacts,
    is_same_model,
    serves_another,
)
from certify.formats.subjects import with_modules
from certify.formats.target import Target
from certify.models.language.keeping import current_replies
from certify.models.language.recording import OWN, Recorded, read_recording
from certify.notices import Notice
from certify.text import listed


def copy_attachments(
    folders: Sequence[StrPath] | StrPath, run: Path, subject: Path | None
) -> list[str]:
    """Copy comparisons and audits into a run, and return their names there.

    `subject` is the model, or the recorded outputs.
    """
    names: list[str] = []
    for folder in _each(folders):
        if (folder / AUDIT).is_file():
            kind, judged = "audit", read_audit(folder)
            if not _is_of_endpoint(judged):  # The run's own facts settle that one.
                digest = _digest(subject, judged.audit.model) if subject else None
                _require_same(folder, judged, digest)
            content = _without_values(judged).to_json()
        elif (folder / COMPARISON).is_file():
            kind = "comparison"
            comparison = Document.from_json(folder / COMPARISON).parse(Comparison)
            # Which modules beside a file belong to it is known only once it is loaded.
            is_open = subject and subject.is_file() and any(_modules_beside(subject))
            if not (is_open or comparison.is_of_language_models):
                _own_arm(folder / COMPARISON, comparison, digest_path(subject) if subject else None)
            hidden = {"values": None, "exhibit": None}
            examples = [item.model_copy(update=hidden) for item in comparison.examples]
            content = comparison.model_copy(update={"examples": examples, "format": 2}).to_json()
        else:
            raise InputError(
                f"{folder}: this is neither a comparison nor an audit. Attach a folder that "
                "certify compare or certify audit wrote."
            )
        names.append(f"attachments/{len(names) + 1}-{kind}.json")
        write_file(run / names[-1], content)
    return names


def _each(folders: Sequence[StrPath] | StrPath) -> list[Path]:
    named = [folders] if isinstance(folders, str | os.PathLike) else folders
    return list(dict.fromkeys(map(Path, named)))


def audited_replies(folders: Sequence[StrPath] | StrPath) -> dict[str, Recorded]:
    """Return the replies that each certifying audit was drawn from, under its requirement's id."""
    found = {}
    for folder in _each(folders):
        has_replies = (folder / AUDIT).is_file() and (folder / RESPONSES).is_file()
        if has_replies and (mode := read_audit(folder).audit.for_one_limit):
            found[mode.requirement.id] = read_recording(folder / RESPONSES).get(OWN, {})
    return found


def _write_judged(name: str, audit: CertifyingAudit, *more: Any) -> Scoring:
    """People judged the audit's own replies, so those count, whatever the model says now."""
    replies = current_replies()
    with replies.first_from(name) if replies else nullcontext():
        return write_evidence(audit, *more)


def _digest(subject: Path, audited: ModelFacts | None) -> str:
    files = audited and with_modules(subject, audited.name, audited.files)
    return digest_listing(files) if files else digest_path(subject)


def _modules_beside(subject: Path) -> Iterator[Path]:
    return chain(subject.parent.glob("*.py"), subject.parent.glob("*/*.py"))


def _without_values(judged: JudgedAudit) -> JudgedAudit:
    """Return the audit without notes, outcomes, patterns or words, since others get the run.

    Disputed outcomes are numbered, so that the run still shows the dispute. A draw for true
    outcomes keeps those that its findings rest on, since a replay needs them.
    """
    auditor = judged.audit.auditor and judged.audit.auditor.model_copy(update={"patterns": []})

    def bare(pick: Pick) -> Pick:
        return pick if judged.audit.medium == "table" else pick.model_copy(update={"reasons": []})

    picks, numbered = list(map(bare, judged.audit.picks)), numbered_outcomes(judged)
    needed = rows_read(judged) if judged.audit.for_outcomes else set()

    def outcome(item: Judgement) -> str | None:
        if item.row in needed:
            return item.label
        return numbered.get((item.row, item.reviewer)) if item.judgement else None

    return JudgedAudit(
        audit=judged.audit.model_copy(update={"auditor": auditor, "picks": picks, "format": 2}),
        judgements=[
            item.model_copy(
                update={
                    "note": None,
                    "label": outcome(item),
                    "case": item.case and bare(item.case),
                }
            )
            for item in judged.judgements
        ],
        answers=judged.standing_answers,
    )


def _is_audit(name: str) -> bool:
    return name.endswith("-audit.json")


def attached_audits(run: Path, names: Sequence[str]) -> list[JudgedAudit]:
    """Read the audits among these attachments."""
    return [Document.from_json(run / name).parse(JudgedAudit) for name in filter(_is_audit, names)]


@dataclass(frozen=True)
class Attachments(Attached):
    """The comparisons and audits that have been copied into a run's folder."""

    run: Path
    names: Sequence[str]
    unsure_fails: bool = field(default=False, kw_only=True)
    """Release 0.1.0 counted "unsure" towards a failure, and so does the replay of its runs."""

    def judged(self, scheme: ResolvedScheme) -> Mapping[str, WriteEvidence]:
        audits = certifying_audits(attached_audits(self.run, self.names), scheme, self.unsure_fails)
        return {name: partial(_write_judged, name, audit) for name, audit in audits.items()}

    def outcomes(self, located: Located, opened: Opened) -> GivenOutcomes | None:
        drawn = [item for item in attached_audits(self.run, self.names) if item.audit.for_outcomes]
        if len(drawn) > 1:
            raise AuditDiffers("Two attached audits were drawn for true outcomes. Attach one.")
        return given_outcomes(drawn[0], located, opened) if drawn else None

    def notices(self, opened: Opened, drawn: Mask) -> list[Notice]:
        """Look in the data for the rows of each comparison, unless a digest settles it."""
        found: list[Notice] = []
        for name in filterfalse(_is_audit, self.names):
            comparison = Document.from_json(self.run / name).parse(Comparison)
            data = opened.data_facts
            if comparison.is_of_language_models:  # Before any call is paid for.
                _language_arm(comparison, opened.dataset.target, opened.model_facts)
            if opened.model and not (
                _is_set_aside(comparison, data) or _by_digest(comparison, data)
            ):
                found += look_for_rows(comparison, opened, drawn)
        return found

    def describe(self, setup: Setup) -> list[Attachment]:
        return [
            (_audit if _is_audit(name) else _comparison)(self.run, name, setup)
            for name in self.names
        ]


def _is_of_endpoint(judged: JudgedAudit) -> bool:
    return bool(judged.audit.model and judged.audit.model.is_endpoint)


def dated_by_audits(run: Path, assessed: Report) -> Report:
    """Date a run by the oldest replies that it takes from an endpoint, which can change any day."""
    setup = assessed.setup
    audits = attached_audits(run, [item.file for item in setup.attachments])
    drawn = [item.audit.picked_at for item in audits if _is_of_endpoint(item)]
    dated = setup.model_copy(update={"assessed_at": min([setup.assessed_at, *drawn])})
    return assessed.model_copy(update={"setup": dated})


def _require_same(path: Path, judged: JudgedAudit, subject: str | None) -> None:
    if subject is None or judged.audit.subject != subject:
        was = (judged.audit.model or judged.audit.data).name
        raise InputError(
            f"{path}: this is an audit of {was}, and by its digest that is not what is assessed. "
            "Attach an audit of the same model."
        )


def _audit(run: Path, name: str, setup: Setup) -> Attachment:
    (judged,) = attached_audits(run, [name])
    if not _is_of_endpoint(judged):
        _require_same(run / name, judged, (setup.model or setup.data).sha256)
    elif not is_same_model(judged.audit.model, setup.model):
        raise InputError(
            f"The attached {judged.audit.id} is of another endpoint, or of another model at it. "
            "Attach an audit of the same model."
        )
    if (judged.audit.deciding, judged.audit.task) != (
        Deciding.of(setup.target),
        setup.outcomes.task,
    ):
        raise InputError(
            f"The attached {judged.audit.id} is of other predictions than those assessed: its "
            "target had another prediction, decision_threshold, favorable, preprocess or task. "
            "Attach an audit of the same ones."
        )
    sentences = audit_summary(judged, signed=True)
    if judged.audit.data.sha256 != setup.data.sha256:
        sentences.append("Its rows are from another table than the one assessed.")
    sentences += [*report.who_judged(judged), *report.agreement_sentences(judged)]
    return Attachment(
        kind="audit",
        file=name,
        sha256=digest_file(run / name),
        summary=sentences,
        warnings=[],
        answers=report.answer_sentences(judged),
        judged=len(judged.judged_by_people),
    )


def _own_arm(path: Path, comparison: Comparison, digest: str | None) -> Arm:
    own = [arm for arm in comparison.arms if digest and arm.sha256 == digest]
    if not own:
        raise InputError(
            f"{path}: this compares {listed(arm.name for arm in comparison.arms)}, and by their "
            "digests none is the model file that is assessed. Attach a comparison that includes it."
        )
    return max(own, key=lambda arm: arm.model == comparison.winner)


def _language_arm(comparison: Comparison, target: Target, model: ModelFacts | None) -> Arm:
    own = [
        arm
        for arm in comparison.arms
        if model
        and arm.settings == settings_digest(target)
        and (model.is_endpoint or (model.sha256 and arm.sha256 == model.sha256))
        and not serves_another(arm.served, model.served)
    ]
    if not own:
        raise InputError(
            f"The attached comparison is of {listed(arm.name for arm in comparison.arms)}, and "
            "none is the model that is assessed, with its system prompt and its decoding. Attach "
            "a comparison that includes it."
        )
    return max(own, key=lambda arm: arm.model == comparison.winner)


def _is_set_aside(comparison: Comparison, data: TableFacts) -> bool:
    return data.sha256 is not None and data.sha256 == comparison.holdout.sha256


def _by_digest(comparison: Comparison, data: TableFacts) -> list[Notice]:
    """Return what blocks a pass, as far as the digests tell without a look at the rows."""
    if _is_set_aside(comparison, data):
        return [Notice("set-aside-from-series")] if comparison.holdout.from_series else []
    if data.sha256 and data.sha256 == comparison.data.sha256:
        return [Notice("chosen-on-these-rows", others=len(comparison.arms) - 1)]
    return [Notice("compared-rows-unknown")] if comparison.compared_rows is None else []


def _comparison(run: Path, name: str, setup: Setup) -> Attachment:
    comparison = Document.from_json(run / name).parse(Comparison)
    if comparison.is_of_language_models:
        arm = _language_arm(comparison, setup.target, setup.model)
    else:
        arm = _own_arm(run / name, comparison, setup.model.sha256 if setup.model else None)
    sentences, notices = summary(comparison), _by_digest(comparison, setup.data)
    won = arm.model == comparison.winner
    sentences.insert(
        1,
        f"The model assessed here is {'that winner' if won else arm.name + ', which did not win'}.",
    )
    if _is_set_aside(comparison, setup.data):
        sentences.append(
            "It is assessed on the rows that the comparison set aside, which had no part in the "
            "choice."
        )
    return Attachment(
        kind="comparison",
        file=name,
        sha256=digest_file(run / name),
        summary=sentences,
        warnings=list(map(str, notices)),
        notices=notices,
    )
