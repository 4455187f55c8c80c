"""Compares models on a share of rows, scoring no more rows than that takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from certify.bounds.serial import MIN_BLOCKS
from certify.comparator import selection
from certify.comparator.candidates import Choice, SchemeResult, combined
from certify.comparator.pool import ASSESSED_ROWS, Pool
from certify.comparator.scorer import Candidate, CandidateScorer
from certify.comparator.series import SeriesCheck
from certify.comparator.usefulness import is_fairness, left_out
from certify.comparator.verdicts import MeasuredCandidate, conditions_of, describe_arm
from certify.engine.plan import make_plan
from certify.engine.scoring import Progress
from certify.errors import DoesNotFit
from certify.explain.tables import Background
from certify.formats.comparison import Elimination, Step, Thompson
from certify.notices import Notice
from certify.tables.readers import Extract


def _candidate(pool: Pool, name: str) -> Candidate:
    opened, rows, seed = pool.opened[name], pool.among(pool.order), pool.options.seed
    plan, scoring = make_plan(pool.own, opened.subject, rows, seed, sampling=pool.sampling)
    (result,) = scoring.values()
    if result.problem:
        raise DoesNotFit(f"{name} cannot be compared on this requirement. {result.problem}")
    if plan.background:  # Explanations must not rest on the rows set aside either.
        dataset = replace(opened.dataset, rows=len(pool.order))
        plan = replace(plan, background=Background(dataset, Extract(pool.table, rows), seed))
    return Candidate(opened.model, plan.unsampled(), notes=result.notes)


class ShareComparison:
    def __init__(self, pool: Pool, progress: Progress | None) -> None:
        self._pool, self._arms = pool, range(len(pool.opened))
        self._candidates = [_candidate(pool, name) for name in pool.opened]
        self._series = SeriesCheck(pool)
        self._no_unit = pool.sampling.without_unit & ("independent-rows" not in pool.assumed)
        excused = "labels-missing-at-random" in pool.assumed
        self._scorer = CandidateScorer(
            pool.table, pool.units, self._candidates, progress, self._no_unit, excused
        )

    def score_all(self) -> None:
        for arm in self._arms:
            self._scorer.score_all(arm)

    def _cut_into_blocks(self) -> list[Notice]:
        """Make blocks of time the units. Return a notice if the series is too short for that.

        How long errors stay alike shows only in the whole series, so every row is scored first.
        """
        pool, scorer, periods = self._pool, self._scorer, len(self._pool.units)
        self.score_all()
        blocks = pool.units.blocks_for(list(map(scorer.outcomes, self._arms)))
        pool.units = pool.units.in_blocks(blocks.count)
        scorer.regroup(pool.units)
        code = "too-few-periods" if periods < MIN_BLOCKS else "series-too-short"
        notice = Notice(code, column=pool.dataset.target.time, periods=periods, least=MIN_BLOCKS)
        return [] if blocks.enough else [notice]

    def _left_out(self, standings: Sequence[SchemeResult]) -> list[str | None]:
        # A language model that ignores its prompt is as steady and as discreet as it is fair.
        if not (is_fairness(self._pool.spec) or self._pool.spec.inputs == ["prompt"]):
            return [None] * len(standings)
        return left_out(
            [self._scorer.is_constant(arm, ASSESSED_ROWS) for arm in self._arms],
            [item.correlation for item in standings],
            [item.findings for item in standings],
            self._pool.scheme,
        )

    def _measure(
        self,
        standings: Sequence[SchemeResult],
        excluded: Sequence[str | None],
        obstacles: Sequence[Notice],
    ) -> Iterator[MeasuredCandidate]:
        pool = self._pool
        rows = pool.among(pool.order)
        units = len(pool.order if pool.units.by_rows else pool.units)
        units -= int((rows & self._no_unit).sum())
        for arm, (model, opened) in enumerate(pool.opened.items()):
            copies, notes = pool.copies(model)
            conditions = conditions_of(opened, rows, units, pool.own)
            notices = [*notes, *conditions, *self._candidates[arm].notes]
            notices += [*pool.weight_notices(), *obstacles]
            notices += self._series.of(pool.order, [self._scorer.outcomes(arm)]).notices
            yield MeasuredCandidate(
                model,
                pool.names[arm],
                opened,
                self._candidates[arm],
                copies,
                list(map(Notice.of, notices)),
                self._scorer.is_constant(arm, ASSESSED_ROWS),
                standings[arm],
                excluded[arm],
            )

    def choose(self, rule: Elimination | Thompson, simulations: int) -> Choice:
        """Run the method, and assess each candidate on the rest of the scheme."""
        pool, scorer, options = self._pool, self._scorer, self._pool.options
        obstacles = self._cut_into_blocks() if pool.units.by_rows else []
        units, standings = pool.units, pool.standings()
        excluded = self._left_out(standings)
        contenders = [arm for arm in self._arms if not excluded[arm]]
        # If the rows pick the contenders, any of them may be the best, so all pairs share α.
        share = 2 / len(self._arms) if is_fairness(pool.spec) else 1.0
        race = selection.Race(len(self._arms), contenders, len(units), share)
        result, reasons = selection.run_method(rule, scorer, race, options.seed, pool.scheme.alpha)
        if obstacles:
            result.winner, reasons = None, obstacles
        proof = selection.proof_for(rule, race, pool.scheme.alpha)
        if result.winner is not None and not self._series.confirms(scorer, result, race, *proof):
            result.winner, reasons = None, [Notice("winner-rests-on-order")]
        measured = list(self._measure(standings, excluded, obstacles))
        most = min(len(units), int(np.searchsorted(units.starts, ASSESSED_ROWS)))
        # Where a loser is not run on those rows anyway, its verdict is not worth them.
        settled = self._arms if pool.rest.requirements else [result.winner]
        arms = [
            describe_arm(item, scorer, self._series, result, arm, pool.own, most * (arm in settled))
            for arm, item in enumerate(measured)
        ]
        reliability = None
        if isinstance(rule, Thompson) and simulations and contenders[1:]:
            reliability = selection.reliability(
                rule, result, race, simulations, options.seed, options.device
            )
        return Choice(
            arms=arms,
            winner=result.winner,
            reasons=reasons,
            notices=[
                notice
                for item in measured
                for notice in combined(item.notices, item.on_scheme.notices)
            ],
            used=units.first(max(units.starts[result.rows], ASSESSED_ROWS)),
            history=[
                Step(rows=int(units.starts[rows]), draws=draws, figure=figure)
                for rows, draws, figure in result.history
            ],
            examples=list(filter(None, map(scorer.example, self._arms))),
            reliability=reliability,
        )
