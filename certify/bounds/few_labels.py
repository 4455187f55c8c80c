"""An error rate from few labels, with bounds that hold whenever the judging stops.

The pool is gone through once, in random order. Each row has a risk, fixed before its turn, and is
sent to a person with a known probability. Its risk, corrected by the judgement over that
probability, has the population's error rate as its mean however poor the risks are. The bounds
come from betting on those terms (Waudby-Smith and Ramdas, arXiv 2010.09686).

A bet must not depend on its own row, not even on the row's risk: it would then weigh some kinds
of row more than others. So the bets come from the lowest probability that any row could get.
"""

import numpy as np
from scipy.special import betaincinv

from certify.bounds.arrays import Floats, Mask
from certify.bounds.roots import find_root
from certify.bounds.share import Bounds

# Stored audits are derived again with these, so they must never change.
_EVEN_SHARE = 0.3
_LEAST_DOUBT = 0.1
"""That of a risk of 1%. It lifts the lowest probability, which allows larger bets."""
_MAX_DOUBT = 0.5
_STAKES = 0.9 / 2.0 ** np.arange(6)
_FIRST_RISKS, _FIRST_WEIGHT = (0.05, 0.8), 2
"""For a row that a judge passes and one that it flags, until judgements outweigh them."""
_NEARLY_ONE = 1 - 1e-12
_PRECISION = 1e-9


def lowest_probability(rate: float) -> float:
    """Return the lowest probability with which a row is asked about, whatever its risk."""
    if not 0 < rate <= 1:
        raise ValueError(f"the rate is {rate}, but must be above 0 and at most 1")
    return rate * (_EVEN_SHARE + (1 - _EVEN_SHARE) * _LEAST_DOUBT / _MAX_DOUBT)


def inclusion_probabilities(risks: Floats, rate: float) -> Floats:
    """Return each row's probability of being asked about: about `rate`, and more if in doubt."""
    floor = lowest_probability(rate)
    _require_within("risk", risks, 0)
    doubt = np.maximum(np.sqrt(risks * (1 - risks)), _LEAST_DOUBT)
    weights = doubt / doubt.mean() if len(doubt) else doubt
    return np.asarray(np.clip(rate * (_EVEN_SHARE + (1 - _EVEN_SHARE) * weights), floor, 1))


def learned_risks(flagged: Mask, errors: Floats) -> Floats:
    """Return each row's risk: the error rate of the earlier rows that got the judge's same word.

    `errors` is NaN where a row was not judged. A poor judge soon makes no difference.
    """
    risks = np.empty(len(flagged))
    for rows, first in zip((~flagged, flagged), _FIRST_RISKS, strict=True):
        wrong, judged = errors[rows] == 1, ~np.isnan(errors[rows])
        before = np.cumsum(judged) - judged
        risks[rows] = (np.cumsum(wrong) - wrong + first * _FIRST_WEIGHT) / (before + _FIRST_WEIGHT)
    return risks


def judged_bounds(
    flagged: Mask,
    asked: Mask,
    errors: Floats,
    known: Mask,
    rate: float,
    alpha: float,
    limit: float | None,
) -> Bounds:
    """Return the bounds where each row is asked about at `rate`, and a judge has flagged some.

    The `known` rows have their `errors` whether asked about or not. If all rows are asked about,
    half of `alpha` is kept for the exact bounds, which are tighter but hold only after the last.
    """
    so_far = with_judge(flagged, asked, errors, known, rate)
    if rate < 1:
        return so_far.bounds(alpha, limit)
    bounds, rows = so_far.bounds(alpha / 2, limit), len(errors)
    if so_far.rows < rows:
        return bounds
    wrong = int(errors.sum())
    lower = float(betaincinv(wrong, rows - wrong + 1, alpha / 2)) if wrong else 0.0
    upper = float(betaincinv(wrong + 1, rows - wrong, 1 - alpha / 2)) if wrong < rows else 1.0
    return Bounds(max(bounds.lower, lower), min(bounds.upper, upper))


def with_judge(flagged: Mask, asked: Mask, errors: Floats, known: Mask, rate: float) -> "FewLabels":
    """Return what the judgements show, with risks that are learned from the judge's word."""
    learned = learned_risks(flagged, np.where(asked & ~known, errors, np.nan))
    risks = np.where(known, errors, learned) * (rate < 1)  # At 1, no risk has any effect.
    return FewLabels(risks, np.full(len(asked), rate), asked, errors, floor=rate)


class FewLabels:
    """What the judgements so far show. The arrays are in the random order.

    `errors` is 0 or 1 where a row was asked about and judged, NaN where it waits, and is not read
    elsewhere. `floor` is the lowest probability that a row could have got, fixed before the pool
    was seen: `lowest_probability(rate)`, or 1 if every row is judged. `shifts` is added to the
    rows' terms, for a row that may count for more than itself.
    """

    def __init__(
        self,
        risks: Floats,
        probabilities: Floats,
        asked: Mask,
        errors: Floats,
        *,
        floor: float,
        shifts: Floats | float = 0.0,
    ) -> None:
        if not 0 < floor <= 1:
            raise ValueError(f"the floor is {floor}, but must be above 0 and at most 1")
        if (
            np.ndim(risks) != 1
            or len(set(map(np.shape, (risks, probabilities, asked, errors)))) > 1
        ):
            raise ValueError("the four arrays must each have one entry for each row")
        if asked.dtype != bool:
            raise ValueError("asked must be true or false for each row")
        _require_within("risk", risks, 0)
        _require_within("probability", probabilities, floor)
        if (~asked & (probabilities == 1)).any():
            raise ValueError("a row with a probability of 1 must be asked about")
        waiting = asked & np.isnan(errors)
        if not np.isin(errors[asked & ~waiting], (0, 1)).all():
            raise ValueError("a judgement must be 0 or 1, or NaN while there is none")

        self.rows = int(waiting.argmax()) if waiting.any() else len(asked)
        """The rows before the first one that waits for its judgement. No others count."""
        self._asked = asked[: self.rows]
        self.labels = int(self._asked.sum())
        corrections = np.where(asked, (errors - risks) / probabilities, 0)
        self._terms = (risks + corrections + shifts)[: self.rows]
        self._highest = 1 / floor
        if (np.abs(self._terms - 0.5) > self._highest - 0.5 + _PRECISION).any():
            raise ValueError("a shifted term lies beyond what the bets allow for")

    @property
    def estimate(self) -> float | None:
        return float(np.clip(self._terms.mean(), 0, 1)) if self.labels else None

    def bounds(self, alpha: float, limit: float | None = None) -> Bounds:
        """Return the tightest one-sided bounds reached at any row.

        With `limit`, rounding never puts a bound on the other side of it than the test does.
        """
        upper = self._upper(self._terms, alpha)
        lower = 1 - self._upper(1 - self._terms, alpha)
        if limit is not None:
            passed, failed = self.proofs(limit, alpha)
            above = float(np.nextafter(limit, 1))
            upper = min(upper, limit) if passed else max(upper, above)
            lower = max(lower, above) if failed else min(lower, limit)
        return Bounds(lower, upper)

    def proofs(self, limit: float, alpha: float) -> tuple[int | None, int | None]:
        """Return after how many rows "above the limit" was rejected, and "at most the limit"."""
        if not 0 <= limit <= 1:
            raise ValueError(f"the limit is {limit}, but must be from 0 to 1")
        if not self.rows:
            return None, None
        if limit == 1:
            return 1, None
        proofs = [
            self._log_capital(terms, rate) >= _goal(alpha)
            for terms, rate in ((self._terms, limit), (1 - self._terms, 1 - limit))
        ]
        passed, failed = (int(proof.argmax()) + 1 if proof.any() else None for proof in proofs)
        return passed, failed

    def _upper(self, terms: Floats, alpha: float) -> float:
        """The capital rises with the rate that is bet against, so one root parts the rejected."""
        goal = _goal(alpha)

        def surplus(rate: float) -> float:
            # The scale is squeezed because the capital spans thousands of orders of magnitude.
            return float(np.arcsinh(self._log_capital(terms, rate).max(initial=0) - goal))

        if surplus(1) < 0:
            return 1.0
        if surplus(0) >= 0:
            return 0.0
        return min(1.0, find_root(surplus, 0, 1, xtol=_PRECISION) + 2 * _PRECISION)

    def _log_capital(self, terms: Floats, rate: float) -> Floats:
        """After each row, what an equal mixture of bets on a mean under `rate` has made of 1."""
        rate = min(rate, _NEARLY_ONE)
        logs = np.outer(_STAKES, (rate - terms) / (self._highest - rate))
        np.cumsum(np.log1p(logs, out=logs), axis=1, out=logs)
        best = logs.max(axis=0)
        logs -= best
        np.exp(np.maximum(logs, -100, out=logs), out=logs)
        return np.asarray(best + np.log(logs.mean(axis=0)))


def _goal(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha is {alpha}, but must be between 0 and 1")
    return float(-np.log(alpha))


def _require_within(name: str, values: Floats, least: float) -> None:
    if (outside := ~((values >= least) & (values <= 1))).any():
        at = outside.argmax()
        raise ValueError(f"the {name} at {at} is {values[at]}, but must be from {least:g} to 1")
