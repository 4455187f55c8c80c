"""How a candidate stands on a whole scheme, since the best on one requirement may be useless."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from certify.bounds.anytime import anytime_bounds
from certify.bounds.arrays import Mask
from certify.bounds.share import Bounds, Count
from certify.comparator.bandit import BanditResult
from certify.comparator.scorer import Candidate, CandidateScorer, Outcome
from certify.dataset.independence import copy_notices
from certify.dataset.targets import Located, Opened
from certify.engine.copies import Copies, find_copies
from certify.engine.exhibits import marked_rows
from certify.engine.findings import derive_report, run_notices
from certify.engine.measuring import gathering
from certify.engine.verdicts import Decided, Rows, reach_verdict, with_ways_out
from certify.files import scratch_folder
from certify.formats.comparison import Arm
from certify.formats.report import Finding, Report
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.models.loading import LoadedModel
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.scores.reasoning import wrong_reasons
from certify.scores.registry import find_score
from certify.statistics.assumptions import Assumed
from certify.statistics.records import DUPLICATE, IN_TRAINING
from certify.tables.base import Table
from certify.text import listed, quoted

CONSTANT = Notice("constant-model")


def with_requirements(scheme: ResolvedScheme, requirements: list[Requirement]) -> ResolvedScheme:
    """Return the scheme with only these requirements."""
    return scheme.model_copy(update={"requirements": requirements})


class CopySearches:
    """Looks for copies among some rows. Candidates with the same inputs share one search."""

    def __init__(self) -> None:
        self._found: dict[frozenset[str], tuple[Copies, list[Notice]]] = {}

    def of(self, located: Located, opened: Opened, rows: Mask) -> tuple[Copies, list[Notice]]:
        """Return the copies among these rows, and the notices about them."""
        assert opened.dataset.features is not None
        if (used := opened.dataset.features.used) not in self._found:
            notes: list[Notice] = []
            self._found[used] = find_copies(located, opened, rows, notes), notes
        return self._found[used]


class SchemeResult(NamedTuple):
    """A candidate's findings on the requirements that were not compared."""

    findings: list[Finding]
    notices: list[Notice]


class SchemeAssessor:
    """Ordinary assessments of the candidates on some of the rows."""

    def __init__(self, rows: Table, scheme: ResolvedScheme, options: RunOptions) -> None:
        self._rows, self._scheme, self._options = rows, scheme, options
        self._searches = CopySearches()

    def of(self, located: Located, opened: Opened) -> SchemeResult:
        """Assess one candidate."""
        assert opened.model is not None
        assert opened.model_facts is not None
        scheme, options = self._scheme, self._options
        if not scheme.requirements:
            return SchemeResult([], [])
        model = LoadedModel(opened.model, opened.model_facts)
        own = replace(located, sources={**located.sources, "data": self._rows, "model": model})
        # Only the simulations use the GPU then, and an assessment would warn that it does not.
        is_idle = options.device == "cuda" and not opened.model.signature.device
        options = replace(options, progress=None, device="auto" if is_idle else options.device)
        # Only a score that prepares something can read the training data itself.
        scores = (find_score(scheme.specs[item.spec].score) for item in scheme.requirements)
        shares = "train_data" in own.sources and not any(score.prepare for score in scores)
        report = self._sharing_a_search(own, options) if shares else None
        if report is None:
            with scratch_folder() as folder, gathering(own, scheme, folder, options) as found:
                report = derive_report(folder, found.setup)
        notes = (note for item in report.findings for note in item.notices.notes)
        findings = [item.without_rows() for item in report.findings]
        return SchemeResult(findings, [*run_notices(report.setup), *notes])

    def _sharing_a_search(self, located: Located, options: RunOptions) -> Report | None:
        """Return the report, or None if a pass may rest on training rows, which are not flagged."""
        target = located.target.model_copy(update={"train_data": None})
        sources = {key: source for key, source in located.sources.items() if key != "train_data"}
        alone = replace(located, target=target, sources=sources)
        with (
            scratch_folder() as folder,
            gathering(alone, self._scheme, folder, options) as gathered,
        ):
            opened, setup = gathered.opened, gathered.setup
            whole = replace(opened, extras=replace(opened.extras, sources=located.sources))
            copies, notes = self._searches.of(located, whole, gathered.drawn)
            found = {
                "target": located.target,
                "independence": copies.independence,
                "train_data": copies.train_data,
                "notes": list(dict.fromkeys([*setup.notes, *notes])),
            }
            report = derive_report(folder, setup.model_copy(update=found))
        passes = any(item.verdict == "pass" for item in report.findings)
        return None if passes and copies.flags[IN_TRAINING].any() else report


def conditions_of(
    opened: Opened, copies: Copies, pool: Mask, units: int, scheme: ResolvedScheme
) -> Iterator[Notice]:
    """Yield a notice for each of the scheme's conditions that these rows miss, with no audit.

    `units` is how many independent observations they make.
    """
    conditions, dataset, blank = scheme.conditions, opened.dataset, np.zeros(len(pool), dtype=bool)
    label, spec = dataset.vocabulary.label, scheme.specs[scheme.requirements[0].spec]
    if label and "label" in spec.needs:
        blank |= np.isnan(label.read_all(opened.table))
    if dataset.media and find_score(spec.score).function is wrong_reasons:
        blank |= ~marked_rows(dataset, opened.table)
    yield from copy_notices(copies.independence, conditions)
    if (share := float(blank[pool].mean())) > conditions.max_unlabelled:
        yield Notice("too-many-unlabelled", share=share, most=conditions.max_unlabelled)
    if units < conditions.min_rows:
        yield Notice("too-few-rows", least=conditions.min_rows, rows=units)
    if conditions.min_audited:
        yield Notice("too-few-audited", least=conditions.min_audited, judged=0)


def short_names(models: Sequence[str]) -> list[str]:
    """Return each file's name, with as many of its folders as tell it from the others."""
    paths = [Path(model).parts for model in models]
    names = []
    for model, parts in zip(models, paths, strict=True):
        endings = (parts[-n:] for n in range(1, len(parts) + 1))
        own = (end for end in endings if sum(other[-len(end) :] == end for other in paths) == 1)
        names.append(str(Path(*found)) if (found := next(own, None)) else model)
    return names


@dataclass(frozen=True)
class MeasuredCandidate:
    """A candidate after the bandit has run, with all that bears on its verdict."""

    model: str
    name: str
    opened: Opened
    candidate: Candidate
    copies: Copies
    notices: list[Notice]
    is_constant: bool
    on_scheme: SchemeResult


def _decide(
    measured: MeasuredCandidate, successes: Count, scheme: ResolvedScheme
) -> tuple[Bounds, Decided]:
    spec, alpha = measured.candidate.plan.jobs[0].spec, scheme.alpha
    count = successes if spec.better == "higher" else successes.complement()
    bounds = anytime_bounds(count, alpha)
    unknown = count.unknown + count.stray_events + count.stray_misses
    return bounds, reach_verdict(
        None if count.rate is None else bounds,
        scheme.requirements[0].limit,
        spec,
        Rows(count.events, unknown, measured.is_constant),
        measured.notices,
        Assumed.of(measured.opened.dataset.target, scheme),
    )


def _rests_on_copies(
    measured: MeasuredCandidate,
    scorer: CandidateScorer,
    arm: int,
    scheme: ResolvedScheme,
    assumed: Assumed,
) -> Iterator[Notice]:
    kinds = {IN_TRAINING: "training-rows"}
    kinds |= {} if "independent-rows" in assumed else {DUPLICATE: "duplicates"}
    without = np.zeros(measured.opened.dataset.rows, dtype=bool)
    for flag, kind in kinds.items():
        if (rows := measured.copies.flags.get(flag)) is not None and rows.any():
            without = without | rows
            if _decide(measured, scorer.count(arm, without=without), scheme)[1].verdict != "pass":
                yield Notice(f"pass-rests-on-{kind}", rows=int(rows.sum()))
                return


def describe_arm(
    measured: MeasuredCandidate,
    scorer: CandidateScorer,
    result: BanditResult,
    arm: int,
    scheme: ResolvedScheme,
) -> Arm:
    """Return a candidate's figures and verdict. `scheme` has the compared requirement alone."""
    opened, rows = measured.opened, scorer.tally(arm)
    assert opened.model_facts is not None
    successes, draws = int(result.successes[arm]), int(result.draws[arm])
    count, is_higher = scorer.count(arm), measured.candidate.plan.jobs[0].spec.better == "higher"
    if count.weighted:
        raced = scorer.count(arm, unanswered_fail=True)
    else:
        # Thompson sampling scores rows ahead, so any of its failures may be an unanswered row.
        unanswered, raced = (
            min(rows[Outcome.UNANSWERED], draws - successes),
            Count(successes, draws),
        )
        count = count._replace(events=successes, n=draws - unanswered)
    assumed = Assumed.of(opened.dataset.target, scheme)
    bounds, (verdict, blocks) = _decide(measured, count, scheme)
    if verdict == "pass":
        blocks = list(_rests_on_copies(measured, scorer, arm, scheme, assumed))
        verdict = "inconclusive" if blocks else verdict
    notices = [*measured.notices, *measured.on_scheme.notices]
    notices += [CONSTANT] if measured.is_constant else []
    if rows[Outcome.UNANSWERED]:
        notices.append(Notice("unanswered-in-comparison", rows=rows[Outcome.UNANSWERED]))
    return Arm(
        model=measured.model,
        name=measured.name,
        sha256=opened.model_facts.sha256,
        served=opened.model_facts.served,
        draws=draws,
        successes=successes,
        scored=sum(rows) - rows[Outcome.UNSEEN],
        estimate=(raced if is_higher else raced.complement()).rate,
        lower=bounds.lower,
        upper=bounds.upper,
        verdict=verdict,
        reasons=list(map(str, with_ways_out(blocks, assumed))),
        others=measured.on_scheme.findings,
        warnings=list(dict.fromkeys(str(item) for item in notices if item.effect != "assumes")),
    )


def cautions(winner: Arm, arms: list[Arm], scheme: ResolvedScheme) -> list[str]:
    """Return the sentences that warn against relying on the winner.

    Assessments quote them, so they say which rows and which scheme they are about.
    """
    requirement, limit = scheme.requirements[0].id, scheme.requirements[0].limit

    def with_verdict(arm: Arm, verdict: str) -> list[str]:
        own = [requirement] if arm.verdict == verdict else []
        return own + [item.requirement for item in arm.others if item.verdict == verdict]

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
            if not with_verdict(arm, "fail") and CONSTANT not in arm.warnings
        ]:
            found.append(f"No failure was shown for {listed(sound)}.")
    unsettled = [item.requirement for item in winner.others if item.verdict == "inconclusive"]
    beyond = limit and winner.estimate is not None and not limit.holds(winner.estimate)
    if beyond and winner.verdict == "inconclusive":
        unsettled.insert(0, requirement)
    if unsettled:
        found.append(f"The comparison's rows do not show that it meets {listed(unsettled)}.")
    return found
