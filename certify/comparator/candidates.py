"""How a candidate stands on a whole scheme, since the best on one requirement may be useless."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from certify.bounds.arrays import Ints, Mask
from certify.comparator.sentences import requirement_names
from certify.comparator.usefulness import Correlation, correlation, is_performance
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Located, Opened
from certify.engine.copies import Copies, find_copies
from certify.engine.findings import derive_report, run_notices
from certify.engine.measuring import gathering
from certify.files import scratch_folder
from certify.formats.comparison import Arm, Example, Reliability, Step
from certify.formats.disclosure import TELLING_CODES
from certify.formats.report import Finding, Report
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Setup
from certify.formats.target_settings import is_url
from certify.models.loading import LoadedModel
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics import FindingContext
from certify.statistics.records import evidence_name, read_records
from certify.tables.base import Table
from certify.text import listed, quoted

CONSTANT = Notice("constant-model")


class CopySearches:
    """Looks for copies among some rows. Candidates with the same inputs share one search."""

    def __init__(self) -> None:
        self._found: dict[frozenset[str], tuple[Copies, list[Notice]]] = {}

    def of(
        self,
        located: Located,
        opened: Opened,
        rows: Mask,
        notes: list[Notice],
        sampling: Sampling,
    ) -> Copies:
        """Do as `find_copies` does. The rows must be the same in every call."""
        assert opened.dataset.features is not None
        if (used := opened.dataset.features.used) not in self._found:
            own: list[Notice] = []
            self._found[used] = find_copies(located, opened, rows, own, sampling), own
        copies, found = self._found[used]
        notes += found
        return copies


def combined(first: Sequence[Notice], further: Iterable[Notice]) -> list[Notice]:
    """Add the notices about a part of the rows, but for those that only count anew."""

    def subject(notice: Notice) -> str:
        values = notice.values.items()
        return repr([notice.code, *(i for i in values if not isinstance(i[1], int | float))])

    said = set(map(subject, first))
    return [*first, *(notice for notice in further if subject(notice) not in said)]


class Evidence(NamedTuple):
    """The records of one requirement that was measured, and the assessment's setup."""

    records: pa.Table
    setup: Setup


class SchemeResult(NamedTuple):
    """A candidate's findings on some of the scheme's requirements."""

    findings: list[Finding]
    notices: list[Notice]
    correlation: Correlation | None = None
    evidence: Evidence | None = None


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What a method of comparison found."""

    arms: list[Arm]
    winner: int | None
    reasons: list[Notice]
    """What kept it from naming a winner."""
    notices: list[Notice]
    used: Ints
    """The rows that had a part in it."""
    history: list[Step] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    reliability: Reliability | None = None


def _result(folder: Path, report: Report) -> SchemeResult:
    setup, evidence, related = report.setup, None, None
    measured = (name for name, item in setup.scoring.items() if not item.problem)
    if name := min(measured, key=lambda name: bool(setup.scoring[name].sample), default=None):
        batches = read_records(folder / evidence_name(name), setup.data.rows, checked=True)
        evidence = Evidence(pa.concat_tables(batches), setup)
        requirement = next(item for item in setup.scheme.requirements if item.id == name)
        related = correlation(evidence.records, FindingContext(requirement, setup))
    notes = [note for item in report.findings for note in item.notices.notes]
    notes = [note for note in notes if note.code not in TELLING_CODES]
    return SchemeResult(
        [item.without_rows() for item in report.findings],
        combined(setup.notes, [*run_notices(setup), *notes]),
        related,
        evidence,
    )


class SchemeAssessor:
    """Ordinary assessments of the candidates on some of the rows."""

    def __init__(
        self, rows: Table, scheme: ResolvedScheme, options: RunOptions, doubts: Sequence[Notice]
    ) -> None:
        """`doubts` bear on each requirement that is measured on a sample."""
        self._rows, self._scheme, self._options, self._doubts = rows, scheme, options, doubts
        self._searches = CopySearches()

    def of(self, located: Located, opened: Opened, notes: Sequence[Notice]) -> SchemeResult:
        """Assess one candidate. `notes` were made on more rows, and may not show in these."""
        assert opened.model is not None
        assert opened.model_facts is not None
        scheme, options = self._scheme, self._options
        model = LoadedModel(opened.model, opened.model_facts)
        own = replace(located, sources={**located.sources, "data": self._rows, "model": model})
        # Only the simulations use the GPU then, and an assessment would warn that it does not.
        is_idle = options.device == "cuda" and not opened.model.signature.device
        options = replace(options, progress=None, device="auto" if is_idle else options.device)
        with (
            scratch_folder() as folder,
            gathering(own, scheme, folder, options, search=self._searches.of) as found,
        ):
            setup, scoring = found.setup, dict(found.setup.scoring)
            for job in found.plan.jobs:
                if job.spec.described().sampled and job.spec.basis != "machine":
                    doubted = [*scoring[job.id].notes, *self._doubts]
                    scoring[job.id] = scoring[job.id].model_copy(update={"notes": doubted})
            update = {"notes": combined(notes, setup.notes), "scoring": scoring}
            return _result(folder, derive_report(folder, setup.model_copy(update=update)))


def short_names(models: Sequence[str]) -> list[str]:
    """Return each file's name, with as many of its folders as tell it from the others.

    `URL#NAME` is known by its name.
    """
    served = [model.partition("#")[2] if is_url(model) else "" for model in models]
    paths = [
        (name,) if name and served.count(name) == 1 else Path(model).parts
        for model, name in zip(models, served, strict=True)
    ]
    names = []
    for model, parts in zip(models, paths, strict=True):
        endings = (parts[-n:] for n in range(1, len(parts) + 1))
        own = (end for end in endings if sum(other[-len(end) :] == end for other in paths) == 1)
        names.append(str(Path(*found)) if (found := next(own, None)) else model)
    return names


def cautions(winner: Arm, arms: list[Arm], scheme: ResolvedScheme, compared: str) -> list[str]:
    """Return the sentences that warn against relying on the winner.

    Assessments quote them, so they say which rows and which scheme they are about.
    """
    names = requirement_names(scheme)

    def with_verdict(arm: Arm, verdict: str) -> list[str]:
        own = [names[compared]] if arm.verdict == verdict else []
        return own + [names[item.requirement] for item in arm.others if item.verdict == verdict]

    found = list(winner.reasons)
    if CONSTANT in winner.warnings:
        found.append("It gives every row the same prediction, so it is of no use.")
    if failed := with_verdict(winner, "fail"):
        found.append(
            f"In the comparison it fails {listed(failed)}, so it cannot be certified under the "
            f"scheme {quoted(scheme.id)}."
        )
        if sound := [
            arm.name
            for arm in arms
            if not (with_verdict(arm, "fail") or arm.left_out or CONSTANT in arm.warnings)
        ]:
            found.append(f"No failure was shown for {listed(sound)}.")
    if unsettled := with_verdict(winner, "inconclusive"):
        found.append(f"The comparison's rows do not show that it meets {listed(unsettled)}.")
    if winner.settings:
        if not any(is_performance(spec) for spec in scheme.specs.values()):
            found.append(
                "The scheme has no requirement on right answers, so nothing shows that it is of "
                "any use."
            )
    elif winner.finding and winner.correlation is None:
        found.append("The rows have too few true outcomes to show that it is of any use.")
    return found
