"""Runs a method of comparison, and confirms that its winner does not rest on rows in doubt.

Both methods of comparison pass over a row that has no true outcome or no unit. If any turned up,
the winner is tested again from the first row, with each counted in the way that is worst for it.
That is elimination's own test, at the same level, so its guarantee holds whatever those rows hide.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from certify.bounds.anytime import anytime_bounds
from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.bounds.mean import log_mean
from certify.bounds.melded import Contrast
from certify.comparator.bandit import BETS, BanditResult, Rule, eliminate, thompson
from certify.comparator.scorer import CandidateScorer
from certify.errors import InputError
from certify.formats.comparison import Elimination, Method, PairedBounds, Reliability, Thompson
from certify.formats.documents import Document
from certify.models.devices import choose_device
from certify.notices import Notice
from certify.text import joined, quoted

EPSILON = 0.01
GROUP_EPSILON: dict[Contrast, float] = {"ratio": 0.05, "gap": 0.03}
"""About the least that 10,000 rows can show of similar models."""
_SIMULATED_ROWS = 20_000


class Race(NamedTuple):
    arms: int
    contenders: Sequence[int]
    """The arms that may win."""
    rows: int
    """Where the data has units, this counts those."""
    share: float
    """How much of α the tests against one best arm may use."""

    def of_all_arms(self, result: BanditResult) -> BanditResult:
        """Return the contenders' result with the other arms in their places, never drawn."""

        def spread(values: Sequence[int] | Ints) -> Ints:
            every = np.zeros(self.arms, dtype=np.int64)
            every[list(self.contenders)] = values
            return every

        return BanditResult(
            spread(result.draws),
            spread(result.successes),
            None if result.winner is None else self.contenders[result.winner],
            result.rows,
            [(rows, spread(draws).tolist(), figure) for rows, draws, figure in result.history],
        )


def _batches(rows: int) -> Iterator[range]:
    start = 0
    while start < rows:
        stop = min(rows, start + max(16, start // 10))
        yield range(start, stop)
        start = stop


def confirm(
    scorer: CandidateScorer, result: BanditResult, race: Race, epsilon: float, alpha: float
) -> float:
    """Withdraw the winner unless it is proved. Return its weakest proof, as a share of enough."""
    winner, arms = result.winner, race.contenders
    assert winner is not None
    needed = np.log((len(arms) - 1) / alpha)
    capital = {rival: np.zeros(len(BETS)) for rival in arms if rival != winner}
    for places in _batches(race.rows):
        for rival in list(capital):
            gains = scorer.worst_gains(winner, rival, places, epsilon)
            capital[rival] += np.log1p(np.outer(gains, BETS)).sum(axis=0)
            if log_mean(capital[rival]) >= needed:
                del capital[rival]
        result.rows = max(result.rows, places.stop)
        if not capital:
            return 1.0
    result.winner = None
    return max(0.0, min(float(log_mean(held)) for held in capital.values()) / needed)


def select_unpaired(
    scorer: CandidateScorer, result: BanditResult, race: Race, epsilon: float, alpha: float
) -> float:
    """Select a winner without pairing rows, and return 1 if there is one and otherwise 0.

    This is for a spec that asks each candidate about other rows, such as precision. One wins when
    its lower bound is within ε of every other's upper bound, each at α/K.
    """
    arms, result.winner = race.contenders, None
    for places in _batches(race.rows):
        lower, upper = [], []
        for arm in arms:
            scorer.reach(arm, places)
            count = scorer.count(arm, places.stop, unanswered_fail=True)
            bounds = anytime_bounds(count, alpha / len(arms))
            lower.append(bounds.lower)
            upper.append(bounds.upper)
        leader, result.rows = int(np.argmax(lower)), max(result.rows, places.stop)
        if lower[leader] + epsilon >= max(np.delete(upper, leader)):
            result.winner = arms[leader]
            return 1.0
    return 0.0


def choose_rule(
    method: str, confidence: float, given: Mapping[str, float | None], contrast: Contrast | None
) -> Method:
    """Return the method's settings: those that are given, and the defaults for the rest.

    `contrast` is that of a requirement on groups.
    """
    paper, epsilon = Rule(), GROUP_EPSILON[contrast] if contrast else EPSILON
    defaults: dict[str, dict[str, float]] = {
        "elimination": {"epsilon": epsilon, "confidence": confidence},
        "thompson": {
            "burn_in": paper.burn_in,
            "monte_carlo_draws": paper.samples,
            "value_remaining": paper.remaining,
            "percentile": paper.percentile,
            "prior_successes": paper.prior[0],
            "prior_failures": paper.prior[1],
        },
    }
    if method not in defaults:
        raise InputError(f"The method is {quoted(method)}, but must be elimination or thompson.")
    if contrast and method == "thompson":
        raise InputError(
            f"Thompson sampling counts successes and failures, so it cannot compare a {contrast} "
            "between groups. Leave out --method."
        )
    values = {name: value for name, value in given.items() if value is not None}
    if foreign := [
        f"--{name.replace('_', '-')}" for name in values if name not in defaults[method]
    ]:
        raise InputError(
            f"The method {method} does not take {joined(foreign)}. Leave that out, or change "
            "--method."
        )
    document = Document("compare", {**defaults[method], **values})
    if contrast:
        return document.parse(PairedBounds)
    return document.parse(Thompson) if method == "thompson" else document.parse(Elimination)


def _bandit_rule(rule: Thompson) -> Rule:
    prior = rule.prior_successes, rule.prior_failures
    return Rule(rule.burn_in, rule.monte_carlo_draws, rule.percentile, rule.value_remaining, prior)


def proof_for(rule: Elimination | Thompson, race: Race, alpha: float) -> tuple[float, float]:
    """Return the ε and the α with which a winner is proved. `alpha` is the scheme's."""
    if isinstance(rule, Thompson):
        return EPSILON, alpha
    return rule.epsilon, (1 - rule.confidence) * race.share


def run_method(
    rule: Elimination | Thompson,
    scorer: CandidateScorer,
    race: Race,
    seed: int,
    alpha: float,
) -> tuple[BanditResult, list[Notice]]:
    """Run the bandit, and return its result and a notice for each doubt that withdrew a winner.

    `alpha` is the scheme's.
    """
    contenders, arms, rows = race.contenders, len(race.contenders), race.rows
    if arms < 2:
        draws = np.zeros(arms, dtype=np.int64)
        return race.of_all_arms(BanditResult(draws, draws, 0 if arms else None)), []

    def pull(arm: int, start: int, stop: int) -> Floats:
        return scorer.pick(contenders[arm], np.arange(start, stop))

    def trials(arm: int, places: Ints) -> Floats:
        """A Beta posterior takes 0 or 1, so a unit succeeds with its share as the probability."""
        shares = scorer.pick(contenders[arm], places)
        return np.where(np.isnan(shares), np.nan, uniform(seed, "compare/trial", places) < shares)

    epsilon, alpha = proof_for(rule, race, alpha)
    if isinstance(rule, Thompson):
        result = thompson(trials, arms, rows, _bandit_rule(rule), seed)
    else:
        result = eliminate(pull, arms, rows, epsilon=epsilon, alpha=alpha, weigh=scorer.weights)
    result = race.of_all_arms(result)
    in_doubt, is_paired = scorer.lacks_labels or scorer.lacks_units, isinstance(rule, Elimination)
    if not in_doubt and not (is_paired and scorer.asks_apart):
        return result, []

    proposed, proof = result.winner, result.history[-1][2]
    if proposed is not None and not scorer.asks_apart:
        proof = confirm(scorer, result, race, epsilon, alpha)
    if scorer.asks_apart:
        proposed, proof = None, select_unpaired(scorer, result, race, epsilon, alpha)
    for arm in contenders:
        result.successes[arm], result.draws[arm] = scorer.draws(arm)
    result.record(proof if is_paired else result.history[-1][2])
    causes = {"unsettled-by-labels": scorer.lacks_labels, "unsettled-by-units": scorer.lacks_units}
    is_withdrawn = proposed is not None and result.winner is None
    return result, [Notice(code) for code, holds in causes.items() if holds and is_withdrawn]


def reliability(
    rule: Thompson, result: BanditResult, race: Race, experiments: int, seed: int, device: str
) -> Reliability:
    """Simulate comparisons like this one, and count how often the stopping rule errs.

    True rates come from the posteriors, since the observed ones would hide what is unknown.
    """
    from certify.comparator.simulation import UNDECIDED, replay_experiments

    successes, draws = (own[list(race.contenders)] for own in (result.successes, result.draws))
    wins, losses = rule.prior_successes + successes, rule.prior_failures + draws - successes
    rates = np.random.default_rng([seed, 2]).beta(wins, losses, (experiments, len(wins)))
    rows, chosen = min(race.rows, max(_SIMULATED_ROWS, 2 * rule.burn_in)), choose_device(device)
    winners, _ = replay_experiments(rates, rows, _bandit_rule(rule), seed, chosen)
    shortfall = (rates.max(axis=1) - rates[np.arange(experiments), winners])[winners != UNDECIDED]
    return Reliability(
        experiments=experiments,
        rows=rows,
        not_best=int((shortfall > 0).sum()),
        clearly_worse=int((shortfall > EPSILON).sum()),
        undecided=experiments - len(shortfall),
        device=chosen,
    )
