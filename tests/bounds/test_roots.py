"""The root finder, beside scipy's."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

from certify.bounds.roots import find_root

SHAPES = [
    lambda x: x,
    lambda x: math.expm1(9 * x),
    lambda x: math.tanh(200 * x),
    lambda x: x**3 + 1e-3 * x,
    np.sign,
    lambda x: 1e-200 * math.atan(x),
    lambda x: -x if x < 0.5 else -math.inf,
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tolerances", [{}, {"xtol": 1e-3}, {"xtol": 1e-14, "rtol": 1e-10}])
def test_roots_are_those_of_brentq(shape, tolerances):
    for root in np.random.default_rng(0).uniform(-1, 2, 40).tolist():
        for ends in ((-1, 2), (2, -1), (root, 2), (-1, root)):
            arguments = (lambda x, root=root: shape(x - root), *ends)
            expected = brentq(*arguments, **tolerances)
            assert find_root(*arguments, **tolerances) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("function", [lambda x: x + 1, lambda x: math.nan])
def test_no_root_is_made_up(function):
    with pytest.raises(ValueError, match="The function has"):
        find_root(function, 0, 1)
