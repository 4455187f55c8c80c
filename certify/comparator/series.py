"""Holds a winner and a verdict to an assessment's rule for rows that depend on each other.

The race draws rows at random, so it finds the best model on this table. If the table is a series,
that model may only have had a good spell.
"""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from certify.bounds.arrays import Floats, Ints
from certify.bounds.serial import in_blocks, stricter
from certify.comparator import selection
from certify.comparator.bandit import BanditResult
from certify.comparator.pool import Pool
from certify.comparator.scorer import CandidateScorer
from certify.engine.time_order import Dependence


class SeriesCheck:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.is_waived = "independent-rows" in pool.assumed

    def of(self, rows: Ints, whole: Sequence[Floats], cells: Sequence[Floats] = ()) -> Dependence:
        """Return what the order says about series that have a value for each of these rows."""

        def placed(values: Floats) -> Floats:
            every = np.full(self._pool.dataset.rows, np.nan)
            every[rows] = values
            return every

        own, parts = list(map(placed, whole)), list(map(placed, cells))
        return Dependence(self._pool.orders, self._pool.records, own, parts, self._pool.spec)

    def allows(
        self,
        scorer: CandidateScorer,
        arms: Sequence[int],
        holds: Callable[[Dependence], bool],
    ) -> bool:
        """Return whether a claim about the first arm, or its lead over the others, stands.

        `holds` may score more rows. Those can show a stronger dependence, so it is asked again.
        """
        while not self.is_waived:
            scored, (own, *rivals) = sum(map(scorer.scored, arms)), map(scorer.outcomes, arms)
            is_paired = rivals and not scorer.asks_apart
            whole = [own - other for other in rivals] if is_paired else [own, *rivals]
            found = self.of(self._pool.order, whole)
            if found.notices:
                return False
            stands = (found.factor == 1 and not found.blocks) or holds(found)
            if sum(map(scorer.scored, arms)) == scored:
                return stands
        return True

    def confirms(
        self,
        scorer: CandidateScorer,
        result: BanditResult,
        race: selection.Race,
        epsilon: float,
        alpha: float,
    ) -> bool:
        """Return whether the winner is proved again with the dependence allowed for."""
        winner = result.winner
        assert winner is not None
        rivals = [arm for arm in race.contenders if arm != winner]

        def leads_in_blocks(rival: int, blocks: int) -> bool:
            own, other = scorer.outcomes(winner), scorer.outcomes(rival)
            lead = float(np.nanmean(own) - np.nanmean(other))
            return 2 * in_blocks((1 + lead) / 2, blocks, alpha / len(rivals))[0] - 1 >= -epsilon

        def holds(found: Dependence) -> bool:
            if found.blocks:  # How long a spell lasts shows only in the whole series.
                for arm in race.contenders:
                    scorer.reach(arm, range(race.rows))
                result.rows = race.rows
                if not all(leads_in_blocks(rival, found.blocks) for rival in rivals):
                    return False
            test = selection.select_unpaired if scorer.asks_apart else selection.confirm
            level = len(rivals) * stricter(alpha / len(rivals), found.factor)
            test(scorer, again := copy(result), race, epsilon, level)
            result.rows = again.rows
            return again.winner == winner

        scored = sum(map(scorer.scored, race.contenders))
        stands = not rivals or self.allows(scorer, [winner, *rivals], holds)
        if sum(map(scorer.scored, race.contenders)) > scored:
            for arm in race.contenders:
                result.successes[arm], result.draws[arm] = scorer.draws(arm)
            result.record(result.history[-1][2])
        return stands
