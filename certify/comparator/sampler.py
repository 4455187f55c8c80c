"""Random draws that are made on a device, and have the same bits on every device.

The generator is Philox4x32-10, by Salmon, Moraes, Dror and Shaw (2011). It has no state: each
counter gives four words, whatever else is drawn.

Devices differ in the last digit of a logarithm or a root, so Beta draws use neither. They take
table lookups, and sums, products and quotients, which IEEE 754 rounds in only one way. Keep these
as separate operations, and never divide by a plain number: CUDA multiplies by its reciprocal.
"""

import numpy as np
import torch
from scipy.special import gammaincinv, ndtr, ndtri
from torch import Tensor

from certify.bounds.arrays import Floats

WORD = 2**32
QUANTILES = 2**16

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10
_LEVELS = 256
"""Shapes whose reciprocals round to the same multiple of 1 / _LEVELS share a row of quantiles."""


def philox(seed: int, *counter: Tensor) -> Tensor:
    """Return four words for each counter, along a new first axis.

    The counter's four words are int64 tensors, which are broadcast against each other.
    """
    a, b, c, d = torch.broadcast_tensors(*counter)  # type: ignore[no-untyped-call]
    keys = [seed % WORD, seed // WORD]
    for _ in range(_ROUNDS):
        (c, d), (a, b) = _half_round(a, 0, d, keys[1]), _half_round(c, 1, b, keys[0])
        keys = [(key + step) % WORD for key, step in zip(keys, _KEY_STEPS, strict=True)]
    return torch.stack([a, b, c, d]).bitwise_and_(WORD - 1)


def _half_round(word: Tensor, side: int, other: Tensor, key: int) -> tuple[Tensor, Tensor]:
    """The second result is a word only in its low bits."""
    product = word * (_MULTIPLIERS[side] - WORD)  # The whole product would overflow.
    high = (product >> 32).add_(word)
    return high.bitwise_xor_(other).bitwise_xor_(key).bitwise_and_(WORD - 1), product


def halves(words: Tensor) -> Tensor:
    """Split words into two numbers below `QUANTILES`, along a new first axis."""
    return torch.stack([(words >> 16).int(), (words & (QUANTILES - 1)).int()])


def _center_and_spread(shapes: Floats) -> tuple[Floats, Floats]:
    """Of a gamma variable's cube root, which is nearly normal (Wilson and Hilferty, 1931)."""
    return np.cbrt(shapes) * (1 - 1 / (9 * shapes)), np.cbrt(shapes) / (3 * np.sqrt(shapes))


def _standard_quantiles(shapes: Floats) -> Floats:
    """Return the (shapes, QUANTILES) quantiles of the standardized cube roots."""
    scores = ndtri((np.arange(QUANTILES) + 0.5) / QUANTILES)
    nodes = np.linspace(scores[0], scores[-1], 257)
    center, spread = _center_and_spread(shapes[:, None])
    exact = (np.cbrt(gammaincinv(shapes[:, None], ndtr(nodes))) - center) / spread
    return np.array([np.interp(scores, nodes, row) for row in exact])


class Posteriors:
    """Draws from Beta posteriors by inversion, each as the share of one of two gamma variables.

    Posteriors are given by `places`, whose first axis is for the successes and the failures. They
    begin at `start`, and each success or failure adds 1. `picks` are `halves` of random words. The
    distribution function of a draw is within 0.0003 of the exact one.
    """

    def __init__(self, prior: tuple[float, float], most: int, device: str) -> None:
        """`most` is the largest count. Both parameters of the prior are at least 1."""
        shapes = np.add.outer(prior, np.arange(most + 1.0)).ravel()
        levels, rows = np.unique(np.round(_LEVELS / shapes), return_inverse=True)
        quantiles = _standard_quantiles(_LEVELS / np.maximum(levels, 0.25)).ravel()
        self._shapes, self._centers, self._spreads, self._quantiles = (
            torch.asarray(values, dtype=torch.float32, device=device)
            for values in (shapes, *_center_and_spread(shapes), quantiles)
        )
        self._rows = torch.asarray(rows * QUANTILES, dtype=torch.int32, device=device)
        self.start = torch.asarray([0, most + 1], device=device)

    def means(self, places: Tensor) -> Tensor:
        wins, losses = self._shapes.take(places).unbind()
        return wins / (wins + losses)

    def ranks(self, places: Tensor, picks: Tensor) -> Tensor:
        """Return numbers that rise with `draws`, in fewer operations."""
        wins, losses = self._roots(places, picks).unbind()
        return wins / losses

    def draws(self, places: Tensor, picks: Tensor) -> Tensor:
        roots = self._roots(places, picks)
        wins, losses = (roots * roots).mul_(roots).unbind()
        return wins / (wins + losses)

    def _roots(self, places: Tensor, picks: Tensor) -> Tensor:
        at = self._rows.take(places) + picks
        standard = self._quantiles.index_select(0, at.flatten()).view(at.shape)
        return standard.mul_(self._spreads.take(places)).add_(self._centers.take(places))
