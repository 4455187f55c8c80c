"""An auditor that learns from one judgement after another, starting with none.

A few dozen judgements cannot train a network, but they can weigh simple hypotheses. Each says that
the model fails in one slice: the rows with one trait, or with two. A row's risk is the model's own
uncertainty, raised by every hypothesis that covers it, as far as the judgements make that likely.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit, logsumexp

from certify.auditor.learning.patterns import Condition, conditions
from certify.bounds.arrays import Floats, Ints, Mask
from certify.tables.words import words_of
from certify.text import quoted

MAX_TRAITS = 256
_SHARES = (0.003, 0.7)
_CUTS_EACH_WAY = 5
_MAX_CLUSTERS = 24

# Inside a slice, a row whose risk was r is an error with probability a - b r. The first kind
# reverses the outcomes, and so shows only where the model is sure.
KINDS = np.array([(0.9, 0.8), (0.9, 0.0), (0.5, 0.0)])
KIND_PRIOR = np.array([0.7, 0.15, 0.15])
SLICE_PRIOR, SINGLE_PRIOR = 0.4, 0.7
SHARES = (0.003, 0.25)
"""A slice holds this much of the pool."""
OPTIMISM, MAX_OPTIMISTIC = 2.0, 0.7
"""A likely slice is worth more than its next error, since that also tells where the others are."""
NAMED, ACCEPTED, MAX_SLICES = 0.9, 0.98, 4
_RISKS = (0.005, 0.9)
_SIZED_ROWS, _BLOCK = 20_000, 16_384


@dataclass(frozen=True, eq=False)
class Traits:
    """Conditions on rows, of which one or two describe a slice."""

    words: list[str]
    weights: Floats
    """They add up to 1. A column's share does not grow with the number of its cuts."""
    holds: Mask
    """(rows, traits)"""

    @classmethod
    def of(cls, families: Sequence[Sequence[Condition]], rows: int) -> "Traits":
        """Choose the traits. Each family gives its first before any gives its second."""
        turns = zip_longest(
            *([(*item, len(family) ** -0.5) for item in family] for family in families)
        )
        distinct: dict[bytes, tuple[str, Mask, float]] = {}
        for item in filter(None, chain.from_iterable(turns)):
            distinct.setdefault(np.packbits(item[1]).tobytes(), item)
        kept = list(islice(distinct.values(), MAX_TRAITS))
        weights = np.array([weight for _, _, weight in kept], dtype=float)
        holds = np.array([mask for _, mask, _ in kept], dtype=bool).reshape(len(kept), rows)
        return cls([words for words, _, _ in kept], weights / (weights.sum() or 1), holds.T.copy())


def _usable(found: Iterator[Condition]) -> list[Condition]:
    return [item for item in found if _SHARES[0] <= item[1].mean() <= _SHARES[1]]


def of_columns(frame: pd.DataFrame) -> Iterator[list[Condition]]:
    """Yield a family of conditions for each column."""
    for name in list(frame)[:MAX_TRAITS]:
        found = _usable(conditions(frame[[name]]))
        kinds = [text.removeprefix(str(name)).split(" ")[1:3] for text, _ in found]
        family = [
            item
            for item, kind in zip(found, kinds, strict=True)
            if kind[:1] not in (["over"], ["up"]) and kind != ["is", "not"]
        ]
        for way in ("over", "up"):
            cuts = [item for item, kind in zip(found, kinds, strict=True) if kind[:1] == [way]]
            places = np.linspace(0, len(cuts) - 1, min(len(cuts), _CUTS_EACH_WAY)).round()
            family += [cuts[int(at)] for at in places]
        yield family


def _tokens(text: str) -> list[str]:
    return [word.text.casefold() for word in words_of([text])]


def text_vectors(texts: Sequence[str]) -> tuple[Any, list[str]]:
    """Return sparse TF-IDF rows of length 1, and the word of each column."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=lambda text: _tokens(text) or [""], dtype=np.float32)
    return vectorizer.fit_transform(texts), list(vectorizer.get_feature_names_out())


def of_words(vectors: Any, words: Sequence[str]) -> list[Condition]:
    """Return a condition for each common word: that the text has it."""
    present = (vectors > 0).tocsc()
    commonest = np.argsort(-np.diff(present.indptr), kind="stable")[: 2 * MAX_TRAITS]
    return _usable(
        (f"the text has {quoted(words[at])}", present[:, at].toarray()[:, 0]) for at in commonest
    )


def of_images(vectors: Floats, rows: Ints) -> list[Condition]:
    """Return a condition for each cluster of images, named after its most typical one."""
    from sklearn.cluster import KMeans

    count = min(_MAX_CLUSTERS, len(np.unique(vectors, axis=0)) // 10)
    if count < 2:
        return []
    distances = KMeans(count, n_init=1, random_state=0).fit_transform(vectors)
    nearest = distances.argmin(axis=1)
    return _usable(
        (f"the image looks like row {rows[distances[:, at].argmin()]}", nearest == at)
        for at in range(count)
    )


@dataclass(frozen=True, eq=False)
class Risks:
    """What the auditor has learned. Each array has an entry for each row of the pool."""

    base: Floats
    """Its probability of being an error outside any slice."""
    worth: Floats
    """What it is ranked by: that probability with what the slices add, taken optimistically."""
    suspicion: Floats
    """What the slices that are not yet accepted add. Where it is highest, a check tells most."""
    slices: list[tuple[str, Mask]]
    """The accepted slices, and then any other that is likely."""


class OnlineAuditor:
    def __init__(self, traits: Traits, uncertainty: Floats) -> None:
        """`uncertainty` is each row's probability of a wrong prediction before any judgement."""
        self._traits, self._uncertainty = traits, uncertainty.clip(*_RISKS)
        some = traits.holds[:: max(1, len(uncertainty) // _SIZED_ROWS)].astype(np.float32)
        shares = some.T @ some / len(some)
        singles = np.diag(shares)
        narrower = shares < 0.9 * np.minimum.outer(singles, singles)
        fits = (SHARES[0] <= shares) & (shares <= SHARES[1])
        sizes = shares * fits  # As if a slice were found by drawing a row, and then its traits.
        single = np.diag(traits.weights) * sizes
        pair = np.triu(np.outer(traits.weights, traits.weights) * sizes * narrower, 1)
        prior = SINGLE_PRIOR * single / (single.sum() or 1)
        prior += (1 - SINGLE_PRIOR) * pair / (pair.sum() or 1)
        with np.errstate(divide="ignore"):
            self._log_prior = np.log(SLICE_PRIOR * KIND_PRIOR[:, None, None] * prior)

    def learn(self, predictions: Floats, reasons: Floats) -> Risks:
        """Return the risks, given for each level 1 for an error, 0 for none, NaN if unjudged."""
        judged = ~np.isnan(predictions)
        wrong, outside = (predictions == 1) | (reasons == 1), np.ones(len(judged), dtype=bool)
        slices: list[tuple[str, Mask]] = []
        known = np.zeros(len(judged))
        while True:
            base, posterior = self._explain(predictions, reasons, wrong, judged & outside)
            added, likely = self._added(posterior, base) * outside, posterior.sum()
            slices += [self._likeliest(posterior)] if likely >= NAMED else []
            if likely < ACCEPTED or len(slices) > MAX_SLICES:
                expected = base + np.maximum(added, known)
                optimistic = np.minimum(base + OPTIMISM * added, MAX_OPTIMISTIC)
                return Risks(base, np.maximum(expected, optimistic), added, slices)
            known = np.maximum(known, added)
            outside &= ~slices[-1][1]

    def _explain(
        self, predictions: Floats, reasons: Floats, wrong: Mask, rows: Mask
    ) -> tuple[Floats, Floats]:
        """Return the base risks and the posterior.

        What a slice explains must not also be taken for a fault in the model's confidence.
        """
        holds = self._traits.holds[rows].astype(float)
        first = self._posterior(self._uncertainty, wrong, rows).sum(axis=0)
        unexplained = (1 - ((holds @ first) * holds).sum(axis=1)).clip(0)
        odds = logit(self._uncertainty)

        def slope(shift: float) -> float:
            return float(unexplained @ (predictions[rows] - expit(odds[rows] + shift)) - 2 * shift)

        shift = brentq(slope, -1 - len(holds), 1 + len(holds), xtol=1e-4)
        other = unexplained @ reasons[rows] / (unexplained.sum() + 10)
        base = np.asarray(1 - (1 - expit(odds + shift)) * (1 - other)).clip(*_RISKS)
        return base, self._posterior(base, wrong, rows)

    def _posterior(self, base: Floats, wrong: Mask, rows: Mask) -> Floats:
        """Return each slice's probability, as (kinds, traits, traits). The rest is for none."""
        holds, risks = self._traits.holds[rows].astype(float), base[rows]
        logs = self._log_prior.copy()
        for kind, (a, b) in enumerate(KINDS):
            inside = np.maximum(a - b * risks, risks)
            ratios = np.where(wrong[rows], inside / risks, (1 - inside) / (1 - risks))
            logs[kind] += (holds.T * np.log(ratios)) @ holds
        return np.asarray(np.exp(logs - logsumexp(np.append(logs, np.log1p(-SLICE_PRIOR)))))

    def _likeliest(self, posterior: Floats) -> tuple[str, Mask]:
        together = posterior.sum(axis=0)
        pair = list(dict.fromkeys(map(int, np.unravel_index(together.argmax(), together.shape))))
        words = " and ".join(self._traits.words[at] for at in pair)
        return words, np.asarray(self._traits.holds[:, pair].all(axis=1))

    def _added(self, posterior: Floats, base: Floats) -> Floats:
        """Sum, over all hypotheses that cover a row, their probability times (a - b r) - r."""
        parts = np.tensordot(np.array([KINDS[:, 0], 1 + KINDS[:, 1]]), posterior, 1)
        weights = np.where(parts > 1e-12, parts, 0).astype(np.float32)  # Tinier ones are slow.
        added = np.empty(len(base))
        for start in range(0, len(base), _BLOCK):
            rows = slice(start, start + _BLOCK)
            holds = self._traits.holds[rows].astype(np.float32)
            rise, fall = (np.einsum("ij,ij->i", holds @ part, holds) for part in weights)
            added[rows] = rise - fall * base[rows]
        return added.clip(0)
