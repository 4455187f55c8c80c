"""Runs a method of comparison, and confirms that its winner does not rest on rows in doubt.

Both methods of comparison pass over a row that has no true outcome or no unit. If any turned up,
the winner is tested again from the first row, with each counted in the way that is worst for it.
That is elimination's own test, at the same level, so its guarantee holds whatever those rows hide.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from certify.bounds.arrays import Floats
from certify.bounds.mean import anytime_share_bounds, log_mean
from certify.comparator.bandit import BETS, Race, Rule, eliminate, thompson
from certify.comparator.scorer import CandidateScorer
from certify.errors import InputError
from certify.formats.comparison import Elimination, Reliability, Thompson
from certify.formats.documents import Document
from certify.models.devices import choose_device
from certify.notices import Notice
from certify.text import joined, quoted


def _batches(rows: int) -> Iterator[range]:
    start = 0
    while start < rows:
        stop = min(rows, start + max(16, start // 10))
        yield range(start, stop)
        start = stop


def confirm(scorer: CandidateScorer, race: Race, rows: int, epsilon: float, alpha: float) -> float:
    """Withdraw the winner unless it is proved. Returns its weakest proof, as a share of enough."""
    winner, arms = race.winner, len(race.draws)
    assert winner is not None
    needed = np.log((arms - 1) / alpha)
    capital = {rival: np.zeros(len(BETS)) for rival in range(arms) if rival != winner}
    for places in _batches(rows):
        for rival in list(capital):
            gains = scorer.worst_differences(winner, rival, places) + epsilon
            capital[rival] += np.log1p(np.outer(gains, BETS)).sum(axis=0)
            if log_mean(capital[rival]) >= needed:
                del capital[rival]
        race.rows = max(race.rows, places.stop)
        if not capital:
            return 1.0
    race.winner = None
    return max(0.0, min(float(log_mean(held)) for held in capital.values()) / needed)


def race_separately(
    scorer: CandidateScorer, race: Race, rows: int, epsilon: float, alpha: float
) -> float:
    """Where each candidate is asked about other rows, as for precision, no row can be paired.

    One then wins when its lower bound is within ε of every other's upper bound, each at α/K.
    """
    arms, race.winner = range(len(race.draws)), None
    for places in _batches(rows):
        lower, upper = [], []
        for arm in arms:
            scorer.reach(arm, places)
            count = scorer.count(arm, places.stop, unanswered_fail=True)
            lower.append(anytime_share_bounds(*count.least, alpha / len(arms)).lower)
            upper.append(anytime_share_bounds(*count.most, alpha / len(arms)).upper)
        leader, race.rows = int(np.argmax(lower)), max(race.rows, places.stop)
        if lower[leader] + epsilon >= max(np.delete(upper, leader)):
            race.winner = leader
            return 1.0
    return 0.0


EPSILON = 0.01
_SIMULATED_ROWS = 20_000


def choose_rule(
    method: str, confidence: float, given: Mapping[str, float | None]
) -> Elimination | Thompson:
    paper = Rule()
    defaults: dict[str, dict[str, float]] = {
        "elimination": {"epsilon": EPSILON, "confidence": confidence},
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
    values = {name: value for name, value in given.items() if value is not None}
    if foreign := [
        f"--{name.replace('_', '-')}" for name in values if name not in defaults[method]
    ]:
        raise InputError(
            f"The method {method} does not take {joined(foreign)}. Leave that out, or change "
            "--method."
        )
    document = Document("compare", {**defaults[method], **values})
    return document.parse(Thompson) if method == "thompson" else document.parse(Elimination)


def _plain(rule: Thompson) -> Rule:
    prior = rule.prior_successes, rule.prior_failures
    return Rule(rule.burn_in, rule.monte_carlo_draws, rule.percentile, rule.value_remaining, prior)


def run_race(
    rule: Elimination | Thompson,
    scorer: CandidateScorer,
    arms: int,
    rows: int,
    seed: int,
    alpha: float,
) -> tuple[Race, list[Notice]]:
    """With the rows in doubt that keep it from a winner. `alpha` is the scheme's."""

    def pull(arm: int, start: int, stop: int) -> Floats:
        return scorer.pick(arm, np.arange(start, stop))

    if isinstance(rule, Thompson):
        race, epsilon = thompson(scorer.pick, arms, rows, _plain(rule), seed), EPSILON
    else:
        epsilon, alpha = rule.epsilon, 1 - rule.confidence
        race = eliminate(pull, arms, rows, epsilon=epsilon, alpha=alpha)
    in_doubt, is_paired = scorer.lacks_labels or scorer.lacks_units, isinstance(rule, Elimination)
    if not in_doubt and not (is_paired and scorer.asks_apart):
        return race, []

    proposed, proof = race.winner, race.history[-1][2]
    if proposed is not None and not scorer.asks_apart:
        proof = confirm(scorer, race, rows, epsilon, alpha)
    if scorer.asks_apart:
        proposed, proof = None, race_separately(scorer, race, rows, epsilon, alpha)
    for arm in range(arms):
        race.successes[arm], race.draws[arm] = scorer.count(arm, unanswered_fail=True)[:2]
    race.note(proof if is_paired else race.history[-1][2])
    causes = {"unsettled-by-labels": scorer.lacks_labels, "unsettled-by-units": scorer.lacks_units}
    is_withdrawn = proposed is not None and race.winner is None
    return race, [Notice(code) for code, holds in causes.items() if holds and is_withdrawn]


def reliability(
    rule: Thompson, race: Race, rows: int, experiments: int, seed: int, device: str
) -> Reliability:
    """True rates come from the posteriors, since the observed ones would hide what is unknown."""
    from certify.comparator.simulation import UNDECIDED, replay_experiments

    wins, losses = (
        rule.prior_successes + race.successes,
        rule.prior_failures + race.draws - race.successes,
    )
    rates = np.random.default_rng([seed, 2]).beta(wins, losses, (experiments, len(wins)))
    rows, chosen = min(rows, max(_SIMULATED_ROWS, 2 * rule.burn_in)), choose_device(device)
    winners, _ = replay_experiments(rates, rows, _plain(rule), seed, chosen)
    shortfall = (rates.max(axis=1) - rates[np.arange(experiments), winners])[winners != UNDECIDED]
    return Reliability(
        experiments=experiments,
        rows=rows,
        not_best=int((shortfall > 0).sum()),
        clearly_worse=int((shortfall > EPSILON).sum()),
        undecided=experiments - len(shortfall),
        device=chosen,
    )
