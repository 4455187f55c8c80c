"""Finds the numbers that were meant, where they were held as float32 or float16.

As a float32, 0.7 is 0.699999988. What was meant is the shortest decimal that rounds to it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask

_FIFTEEN_DIGITS = 1e-14
_NINE_DIGITS = 5e-9
"""The most that writing so many digits can change a number, as a share of it."""
_SHORT = 11
"""A number with more digits than this was not typed, or rounded on purpose."""
_FIRST = 100
"""So many numbers rule most types out, and spare the others those tests."""
_COARSE = 1024
"""Multiples of one in so many can be exact: eighths, or the shares of a forest's votes."""


def _rounded(numbers: Floats, kind: type[np.floating]) -> Floats:
    with np.errstate(over="ignore", under="ignore"):
        return numbers.astype(kind).astype(float)


def _is_single(numbers: Floats, slack: float = 0.0) -> Mask:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.abs(_rounded(numbers, np.float32) - numbers) <= slack * abs(numbers))


def _is_half(numbers: Floats) -> Mask:
    return np.asarray(_rounded(numbers, np.float16) == _rounded(numbers, np.float32))


def _is_fine(numbers: Floats) -> Mask:
    return np.asarray(numbers * _COARSE % 1 != 0)


def _from_single(numbers: Floats) -> Floats:
    texts = pa.array(numbers.astype(np.float32)).cast(pa.string())
    return np.array(texts.cast(pa.float64()).to_numpy(), dtype=float)


def _from_half(numbers: Floats) -> Floats:
    distinct, places = np.unique(numbers.astype(np.float16), return_inverse=True)
    return np.asarray(distinct.astype(str).astype(float)[places])


def to_digits(digits: int, numbers: Floats) -> Floats:
    """Return the numbers rounded to so many significant digits."""
    with np.errstate(all="ignore"):
        scale = 10 ** (digits - 1 - np.floor(np.log10(np.abs(numbers))))
        return np.where(
            np.isfinite(scale) & (scale > 0), np.round(numbers * scale) / scale, numbers
        )


def _has_more_digits(digits: int, numbers: Floats) -> Mask:
    return np.asarray(np.abs(to_digits(digits, numbers) - numbers) > 1e-15 * np.abs(numbers))


def _is_widened(numbers: Floats) -> Mask:
    found = _is_single(numbers, _FIFTEEN_DIGITS) & (numbers != np.floor(numbers))
    found[found] = _has_more_digits(_SHORT, numbers[found])
    return np.asarray(found)


def _spells_single(numbers: Floats) -> Mask:
    """Whether each is a float32 written with nine digits or more, and not only near one."""
    found = _is_single(numbers, _FIFTEEN_DIGITS)
    near = ~found & _is_single(numbers, _NINE_DIGITS)
    own, single = numbers[near], _rounded(numbers[near], np.float32)
    misses = [np.abs(to_digits(digits, single) - own) for digits in range(9, 15)]
    found[near] = np.min(misses, axis=0) <= 1e-15 * np.abs(own)
    return found


def _fits_eight_digits(numbers: Floats) -> Mask:
    """Whether each is a float32 written with eight digits or decimals, as Stata writes one."""
    single = _rounded(numbers, np.float32)
    fits = [np.abs(form - numbers) for form in (to_digits(8, single), single.round(8))]
    return np.asarray(np.minimum(*fits) <= 1e-15 * np.abs(numbers))


def _hides_short_number(numbers: Floats) -> bool:
    long = numbers[_has_more_digits(7, numbers)]
    return not _has_more_digits(6, _from_single(long)).all()


def unwidened(numbers: Floats) -> Floats:
    """Return the numbers, with what was meant for each that is plainly a float32 in full."""
    numbers = np.array(numbers, dtype=float, ndmin=1)
    if (widened := _is_widened(numbers)).any():
        numbers[widened] = _from_single(numbers[widened])
    return numbers


def meant_probabilities(probabilities: Floats) -> Floats:
    """Return what a model meant by each row of probabilities, whatever type it computes in.

    Of two, one may have been worked out from the other, which is then the shorter.
    """
    meant, single = probabilities.copy(), _is_single(probabilities)
    half = (single & _is_half(probabilities)).all(axis=1) & _is_fine(probabilities).any(axis=1)
    meant[single] = _from_single(probabilities[single])
    meant[half] = _from_half(probabilities[half].ravel()).reshape(-1, meant.shape[1])
    if meant.shape[1] == 2:
        leads = single & ~_has_more_digits(6, meant)
        follows = (probabilities.sum(axis=1) == 1)[:, None] & ~leads & leads[:, ::-1]
        meant = np.where(follows, 1 - meant[:, ::-1], meant)
    return meant


@dataclass
class Precision:
    """What a column's type, or else its numbers, show of the type that once held them."""

    declared: int = 64
    """The bits of the file's own type."""
    is_written: bool = False
    """Whether the file has the numbers as text."""
    _all_single: bool = True
    _all_half: bool = True
    _all_eight_digits: bool = True
    _some_hide_short: bool = False
    _some_long: bool = False
    _some_fine: bool = False
    _some_widened: bool = False

    def observe(self, numbers: Floats) -> None:
        """Take in some of the column's finite numbers."""
        numbers = numbers[numbers != np.floor(numbers)]
        for part in filter(len, (numbers[:_FIRST], numbers[_FIRST:])):
            self._observe_fractions(part)

    def _observe_fractions(self, numbers: Floats) -> None:
        if self._all_half:
            self._all_half = bool(_is_half(numbers).all())
            self._some_fine |= bool(_is_fine(_rounded(numbers, np.float32)).any())
        if self._all_single and self.declared == 64:
            self._all_single = bool(_spells_single(numbers).all())
            # Such as 100000.125, which a float32 holds exactly, is no sign of one.
            inexact = numbers[_is_fine(numbers)] if self._all_single else numbers[:0]
            self._some_long = self._some_long or bool(_has_more_digits(8, inexact).any())
        if self._all_eight_digits and self.is_written:
            self._all_eight_digits = bool(_fits_eight_digits(numbers).all())
            if self._all_eight_digits and not self._some_hide_short:
                self._some_hide_short = _hides_short_number(numbers)
        self._some_widened = self._some_widened or bool(_is_widened(numbers).any())

    @property
    def bits(self) -> int:
        if self._all_half and self._some_fine:
            return 16
        is_cut_short = self._all_eight_digits and self._some_hide_short
        is_single = is_cut_short or (self._all_single and self._some_long)
        return min(self.declared, 32 if is_single else 64)

    @property
    def is_exact(self) -> bool:
        """Whether each number is the one that was meant."""
        return self.bits == 64 and not self._some_widened

    def meant(self, numbers: Floats) -> Floats:
        """Return the numbers that were meant. A whole number is, unless the type is too narrow."""
        if self.bits == 64:
            return unwidened(numbers) if self._some_widened else numbers
        chosen = np.isfinite(numbers) & (numbers != np.floor(numbers))
        if self.bits == self.declared == 32:
            chosen |= np.isfinite(numbers) & (np.abs(numbers) > 2**24)
        meant = numbers.copy()
        meant[chosen] = (_from_half if self.bits == 16 else _from_single)(numbers[chosen])
        return meant
