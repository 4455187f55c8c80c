"""How a candidate stands on a whole scheme, since the best on one requirement may be useless."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from certify.errors import InputError, SettingError
from certify.evidence.comparator import Candidate
from certify.evidence.findings import CONSTANT
from certify.formats.comparison import Arm
from certify.formats.report import Finding
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.inputs.model_files import LoadedModel
from certify.inputs.tables import Table
from certify.stats.betting import anytime_share_bounds
from certify.stats.verdicts import decide
from certify.text import listed, plural
from certify.workflows.measuring import Options, measure
from certify.workflows.targets import Located, Opened

_ROWS_TO_SEEM_CONSTANT = 100


def require_text(paths: Iterable[object]) -> None:
    """These names go into JSON, which cannot hold the bytes of another encoding."""
    for name in map(str, paths):
        if name != name.encode(errors="replace").decode():
            raise InputError(f"{name}: this name is not valid UTF-8. Use another.")


@contextmanager
def naming(model: str) -> Iterator[None]:
    """With several models, an error has to say which one it is about."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"With {model}: {error}", *error.keys) from error
    except InputError as error:
        if model in str(error):
            raise
        raise InputError(f"With {model}: {error}") from error


def only(scheme: ResolvedScheme, requirements: list[Requirement]) -> ResolvedScheme:
    return scheme.model_copy(update={"requirements": requirements})


@contextmanager
def unrepeated_warnings() -> Iterator[None]:
    """What is wrong with a target is wrong with it for every candidate, so it is said once."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    logging.getLogger("certify").addFilter(is_new)
    try:
        yield
    finally:
        logging.getLogger("certify").removeFilter(is_new)


def other_findings(
    located: Located, opened: Opened, rows: Table, scheme: ResolvedScheme, options: Options
) -> tuple[list[Finding], list[str]]:
    """An ordinary assessment on some of the rows, and its warnings."""
    assert opened.model is not None
    assert opened.model_facts is not None
    if not scheme.requirements:
        return [], list(opened.layout.notes)
    sources = {
        **located.sources,
        "data": rows,
        "model": LoadedModel(opened.model, opened.model_facts),
    }
    with tempfile.TemporaryDirectory() as scratch:
        report = measure(
            replace(located, sources=sources),
            scheme,
            Path(scratch),
            replace(options, progress=None, device="auto"),
        )
    findings = [
        item.model_copy(update={"cases": [], "failed_rows": []}) for item in report.findings
    ]
    return findings, report.warnings


def describe_arm(
    model: str,
    opened: Opened,
    candidate: Candidate,
    tally: tuple[int, int],
    scheme: ResolvedScheme,
    standing: tuple[list[Finding], list[str]],
) -> Arm:
    """`scheme` has the compared requirement alone, and `tally` the successes and the draws."""
    assert opened.model_facts is not None
    (successes, draws), limit = tally, scheme.requirements[0].limit
    counted = successes if candidate.plan.jobs[0].spec.better == "higher" else draws - successes
    lower, upper = anytime_share_bounds(counted, draws, scheme.alpha)
    others, warnings = standing[0], [*standing[1], *candidate.notes]
    if len(candidate.answers) == 1 and candidate.scored >= _ROWS_TO_SEEM_CONSTANT:
        warnings = [*warnings, CONSTANT]
    if candidate.unanswered:
        warnings = [
            *warnings,
            f"It gave no answer for {plural(candidate.unanswered, 'row')}, which count against it.",
        ]
    return Arm(
        model=model,
        name=Path(model).name or model,
        sha256=opened.model_facts.sha256,
        draws=draws,
        successes=successes,
        scored=candidate.scored,
        estimate=counted / draws if draws else None,
        lower=lower,
        upper=upper,
        verdict=decide(lower, upper, limit) if limit else "reported",
        others=others,
        warnings=list(dict.fromkeys(warnings)),
    )


def cautions(winner: Arm, arms: list[Arm], requirement: str) -> list[str]:
    def with_verdict(arm: Arm, verdict: str) -> list[str]:
        own = [requirement] if arm.verdict == verdict else []
        return own + [item.requirement for item in arm.others if item.verdict == verdict]

    found = []
    if CONSTANT in winner.warnings:
        found.append("It gives every row the same answer, so it is of no use.")
    if failed := with_verdict(winner, "fail"):
        found.append(f"It fails {listed(failed)}, so it cannot be certified under this scheme.")
        if sound := [
            arm.name
            for arm in arms
            if not with_verdict(arm, "fail") and CONSTANT not in arm.warnings
        ]:
            found.append(f"No failure was shown for {listed(sound)}.")
    if unsettled := [item.requirement for item in winner.others if item.verdict == "inconclusive"]:
        found.append(f"These rows do not show that it meets {listed(unsettled)}.")
    return found
