"""Starts a draw: for one limit, or for the true outcomes that serve a whole scheme."""

from pathlib import Path

from certify.auditor.origins import AuditTarget, located_of
from certify.auditor.outcome_audits import start_outcomes
from certify.auditor.start import start_certifying
from certify.errors import InputError
from certify.formats.audit import Audit, Progress
from certify.formats.catalog import SchemeSource
from certify.models.options import RunOptions
from certify.text import joined


def start_draw(
    target: AuditTarget,
    out: Path,
    *,
    scheme: SchemeSource,
    requirement: str | None,
    auditor: Path | None,
    design: str | None,
    rate: float | None,
    budget: int,
    show_values: bool,
    options: RunOptions,
) -> tuple[Audit, Progress]:
    """Draw the rows, and write the audit's folder. Return the audit and its progress."""
    given = {"--auditor": auditor, "--design": design, "--rate": rate}
    if requirement is None and (extra := [key for key, own in given.items() if own is not None]):
        raise InputError(
            f"Only a draw for one limit takes {joined(extra)}. Add --requirement, or remove it."
        )
    located = located_of(target)
    located.require_files(
        located.sources, "So no assessment could tell that the judgements are about the same one."
    )
    if requirement is None:
        return start_outcomes(
            target, out, scheme=scheme, budget=budget, show_values=show_values, options=options
        )
    return start_certifying(
        target,
        out,
        scheme=scheme,
        requirement=requirement,
        design=design,
        rate=rate,
        budget=budget,
        auditor=auditor,
        show_values=show_values,
        options=options,
    )
