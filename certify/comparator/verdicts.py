"""Each candidate's figure and verdict on a share of rows, by an assessment's rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from certify.bounds.anytime import anytime_bounds
from certify.bounds.arrays import Mask
from certify.bounds.serial import in_blocks, stricter
from certify.bounds.share import Bounds, Count
from certify.comparator.bandit import BanditResult
from certify.comparator.candidates import CONSTANT, SchemeResult, combined
from certify.comparator.scorer import Candidate, CandidateScorer, Outcome
from certify.comparator.series import SeriesCheck
from certify.dataset.candidates import served_model, settings_digest
from certify.dataset.targets import Opened
from certify.engine.copies import Copies
from certify.engine.exhibits import marked_rows
from certify.engine.time_order import Dependence
from certify.engine.verdicts import Decided, Rows, reach_verdict, with_ways_out
from certify.formats.comparison import Arm
from certify.formats.scheme import ResolvedScheme
from certify.notices import Notice
from certify.scores.reasoning import wrong_reasons
from certify.scores.registry import find_score
from certify.statistics.assumptions import Assumed
from certify.statistics.records import DUPLICATE, IN_TRAINING


def conditions_of(
    opened: Opened, pool: Mask, units: int, scheme: ResolvedScheme
) -> Iterator[Notice]:
    """Yield a notice for each of the scheme's conditions that these rows miss, with no audit.

    `units` is how many independent observations they make.
    """
    conditions, dataset, blank = scheme.conditions, opened.dataset, np.zeros(len(pool), dtype=bool)
    label, spec = dataset.vocabulary.label, scheme.specs[scheme.requirements[0].spec]
    if label and "label" in spec.needs:
        blank |= dataset.task.is_missing(label.read_all(opened.table))
    if dataset.media and find_score(spec.score).function is wrong_reasons:
        blank |= ~marked_rows(dataset, opened.table)
    if (share := float(blank[pool].mean())) > conditions.max_unlabelled:
        yield Notice("too-many-unlabelled", share=share, most=conditions.max_unlabelled)
    if units < conditions.min_rows:
        yield Notice("too-few-rows", least=conditions.min_rows, rows=units)
    if conditions.min_audited:
        yield Notice("too-few-audited", least=conditions.min_audited, judged=0)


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
    left_out: str | None


def _decide(
    measured: MeasuredCandidate, successes: Count, scheme: ResolvedScheme, factor: float = 1.0
) -> tuple[Bounds, Decided]:
    """The bounds allow for `factor` times the variance of independent rows."""
    spec = measured.candidate.plan.jobs[0].spec
    alpha = scheme.alpha if factor == 1 else stricter(scheme.alpha, factor)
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


def _rests_on_units(
    measured: MeasuredCandidate, scorer: CandidateScorer, arm: int, scheme: ResolvedScheme
) -> Iterator[Notice]:
    """The target chooses the units, and a few large ones could hold all the wrong rows."""
    requirement, unit = scheme.requirements[0], measured.opened.dataset.target.unit
    if unit and requirement.limit:
        if "units-count-equally" in scheme.conditions.forbidden_assumptions:
            scorer.score_all(arm)
        rate, is_higher = (
            scorer.rate_by_rows(arm),
            scheme.specs[requirement.spec].better == "higher",
        )
        if not requirement.limit.holds(rate if is_higher else 1 - rate):
            yield Notice("pass-rests-on-units", requirement=requirement.id, unit=unit)


def _settle(
    measured: MeasuredCandidate,
    scorer: CandidateScorer,
    arm: int,
    scheme: ResolvedScheme,
    count: Count,
    units: int,
    factor: float = 1.0,
) -> bool:
    """Score more of the first units while that may bring a verdict. Return whether it did so.

    A clear winner takes so few rows that its own bounds are wide. They hold wherever it stops.
    """
    stop, start = 0, scorer.scored(arm)
    while stop < units:
        verdict, blocks = _decide(measured, count, scheme, factor)[1]
        if count.n and (verdict != "inconclusive" or blocks):
            break
        stop = min(units, stop + max(32, stop // 4))
        before = scorer.scored(arm)
        scorer.reach(arm, range(stop))
        count = scorer.count(arm) if scorer.scored(arm) > before else count
    return scorer.scored(arm) > start


def _passes_as_series(
    measured: MeasuredCandidate,
    scorer: CandidateScorer,
    arm: int,
    scheme: ResolvedScheme,
    units: int,
    found: Dependence,
) -> bool:
    if found.blocks:
        scorer.reach(arm, range(units))
    _settle(measured, scorer, arm, scheme, scorer.count(arm), units, found.factor)
    count, limit = scorer.count(arm), scheme.requirements[0].limit
    if found.blocks and limit:
        rate = (count if found.spec.better == "higher" else count.complement()).rate
        if not all(map(limit.holds, in_blocks(rate or 0.0, found.blocks, scheme.alpha))):
            return False
    return _decide(measured, count, scheme, found.factor)[1].verdict == "pass"


def describe_arm(
    measured: MeasuredCandidate,
    scorer: CandidateScorer,
    series: SeriesCheck,
    result: BanditResult,
    arm: int,
    scheme: ResolvedScheme,
    units: int,
) -> Arm:
    """Return a candidate's figures and verdict, for which it may be scored on up to `units`.

    `scheme` has the compared requirement alone.
    """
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
    scored = scorer.scored(arm)
    if _settle(measured, scorer, arm, scheme, count, units):
        count = scorer.count(arm)
    holds = partial(_passes_as_series, measured, scorer, arm, scheme, units)
    is_passing = _decide(measured, count, scheme)[1].verdict == "pass"
    rests_on_order = is_passing and not series.allows(scorer, [arm], holds)
    if is_passing:
        measured.notices.extend(_rests_on_units(measured, scorer, arm, scheme))
    if scorer.scored(arm) > scored:
        count, raced = scorer.count(arm), scorer.count(arm, unanswered_fail=True)
    assumed = Assumed.of(opened.dataset.target, scheme)
    bounds, (verdict, blocks) = _decide(measured, count, scheme)
    if verdict == "pass":
        blocks = list(_rests_on_copies(measured, scorer, arm, scheme, assumed))
        blocks += [Notice("verdict-rests-on-order")] if rests_on_order else []
        verdict = "inconclusive" if blocks else verdict
    notices = combined(measured.notices, measured.on_scheme.notices)
    notices += [CONSTANT] if measured.is_constant else []
    if rows[Outcome.UNANSWERED]:
        notices.append(Notice("unanswered-in-comparison", rows=rows[Outcome.UNANSWERED]))
    return Arm(
        model=measured.model,
        name=measured.name,
        sha256=opened.model_facts.sha256,
        served=served_model(opened),
        settings=settings_digest(opened.dataset.target),
        draws=draws,
        successes=successes,
        scored=scored,
        further=scorer.scored(arm) - scored,
        cases=len(raced.weighted.observations.units) if raced.weighted else raced.n,
        estimate=(raced if is_higher else raced.complement()).rate,
        lower=bounds.lower,
        upper=bounds.upper,
        verdict=verdict,
        reasons=list(map(str, with_ways_out(blocks, assumed))),
        correlation=correlation.value if (correlation := measured.on_scheme.correlation) else None,
        left_out=measured.left_out,
        others=measured.on_scheme.findings,
        warnings=list(dict.fromkeys(str(item) for item in notices if item.effect != "assumes")),
    )
