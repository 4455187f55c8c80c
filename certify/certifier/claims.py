"""From a checked report to the statement that is signed."""

import uuid
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta

from certify.engine.findings import run_notices
from certify.engine.verdicts import blocking
from certify.errors import Refused
from certify.formats.base import day_of
from certify.formats.bundle import STATEMENT_TYPE
from certify.formats.certificate import (
    CLAIM_TYPE,
    CLOCK_SKEW,
    REPORT_TYPE,
    Basis,
    Claim,
    Role,
    Statement,
    attested,
    kind_of,
    signed_parts,
)
from certify.formats.details import AuditorDetails, Decision, Details, unaccepted
from certify.formats.disclosure import published_report
from certify.formats.report import Report
from certify.formats.signed import SignedAssumption, SignedAuditor, SignedDecision, SignedPlugin
from certify.formats.target import FOR_SIGNING
from certify.notices import TEXT
from certify.statistics.assumptions import Assumed
from certify.text import joined, listed, plural, shortened, visible


def last_valid_day(report: Report) -> date:
    """Return the last valid day, counted from the assessment so that waiting gains nothing."""
    setup = report.setup
    return day_of(setup.assessed_at) + timedelta(days=setup.scheme.valid_for_days)


def require_signable(report: Report, now: datetime, *, as_report: bool = False) -> None:
    """Raise `Refused` unless the run is current, names its files, and has a verdict that suits."""
    setup = report.setup
    if report.verdict in ("fail", "inconclusive") and not as_report:
        culprits = [item.requirement for item in report.findings if item.verdict == report.verdict]
        state = "failed" if report.verdict == "fail" else "is inconclusive"
        raise Refused(
            f"The run {state} on {listed(culprits)}, so there is nothing to certify. With "
            "--report, that result is signed as a report."
        )
    for what, facts in (
        ("model", setup.model),
        ("data", setup.data),
        ("training data", setup.train_data),
        *((key.replace("_", " "), file) for key, file in setup.files.items()),
    ):
        if facts is not None and facts.sha256 is None:
            raise Refused(
                f"The {what} was in memory, so nobody could check what was assessed. Save it to a "
                "file, and assess that."
            )
    if missing := [key for key in FOR_SIGNING if not getattr(setup.target, key)]:
        raise Refused(f"Signing needs {joined(missing)} in the target. Add that, and assess again.")
    if left := [words for key, words in FOR_SIGNING.items() if getattr(setup.target, key) == words]:
        raise Refused(f"The target still says {listed(left)}. Fill that in, and assess again.")
    if setup.assessed_at > now + CLOCK_SKEW:
        raise Refused(
            f"The run is dated {setup.assessed_at:%Y-%m-%d %H:%M}, in the future. Check the clocks."
        )
    if last_valid_day(report) < day_of(now):
        raise Refused(f"The assessment expired on {last_valid_day(report)}. Assess again.")


def require_accepted(report: Report, details: Details | AuditorDetails | SignedAuditor) -> None:
    """Raise `Refused` unless the issuer accepts each of the run's assumptions by name."""
    who = "body" if isinstance(details, Details) else "auditor"
    reasons: dict[str, str] = {item.id: item.reason for item in report.assumptions}
    task = report.setup.outcomes.task
    if names := unaccepted(reasons, details.accepts, details.data_supplied_by, task):
        accepts = ", ".join([*details.accepts, *names])
        raise Refused(
            "\n".join(
                [
                    f"The run rests on {plural(len(names), 'assumption')} that the {who} has not "
                    "accepted.",
                    *(f"{name}: {visible(shortened(reasons[name], 600))}" for name in names),
                    f'If the {who} answers for that, write "accepts: [{accepts}]" in --details.',
                ]
            )
        )


def _doubts(report: Report) -> list[str]:
    """Return the warnings that would have withheld a pass, had their requirement had a limit.

    A sentence without a code, such as a plug-in's, may be one of those too.
    """
    setup = report.setup
    notices = [*run_notices(setup), *(n for item in report.findings for n in item.notices.notes)]
    doubts = set(blocking(notices, Assumed.of(setup.target, setup.scheme)))
    doubts |= {notice for notice in notices if notice.code == TEXT}
    return [str(notice) for notice in dict.fromkeys(notices) if notice in doubts]


def make_statement(
    report: Report,
    *,
    issuer: str,
    decision: Decision | None,
    basis: Basis,
    run_files: Mapping[str, str],
    now: datetime,
    directory: str | None = None,
    supersedes: str | None = None,
    auditor: SignedAuditor | None = None,
    as_report: bool = False,
) -> Statement:
    """Return the statement to sign. Without a `decision` or an `auditor`, it is a vendor's."""
    require_signable(report, now, as_report=as_report)
    if details := decision.details if decision else auditor:
        require_accepted(report, details)
    setup, shown = report.setup, published_report(report)
    plugins = {name: item.plugin for name, item in setup.scoring.items() if item.plugin}
    role: Role = "body" if decision else "auditor" if auditor else "vendor"
    claim = Claim(
        format=2,
        id=str(uuid.uuid4()),
        kind="report" if as_report else kind_of(role, report.verdict),
        role=role,
        issuer=issuer,
        decision=SignedDecision.of(decision) if decision else None,
        auditor=auditor,
        directory=directory,
        supersedes=supersedes,
        assessed_at=setup.assessed_at.astimezone(UTC),
        issued_at=now,
        valid_from=day_of(now),
        valid_until=last_valid_day(report),
        verdict=report.verdict,
        basis=basis,
        assumptions=list(map(SignedAssumption.of, shown.assumptions)),
        **signed_parts(setup, shown.findings),
        plugins={name: SignedPlugin.of(plugin) for name, plugin in plugins.items()},
        scheme_sha256=setup.scheme.digest,
        seed=setup.seed,
        software=setup.software,
        warnings=_doubts(shown),
        run_files=dict(run_files),
    )
    name, digest = attested(claim)
    return Statement.model_validate(
        {
            "_type": STATEMENT_TYPE,
            "subject": [{"name": name, "digest": {"sha256": digest}}],
            "predicateType": REPORT_TYPE if as_report else CLAIM_TYPE,
            "predicate": claim,
        }
    )
