"""A reader is told when only the sampling weights make a model pass."""

import numpy as np
import pytest

import certify
from tests.support import ERRORS, people, scheme


@pytest.mark.parametrize(("limit", "is_said"), [(0.3, True), (0.45, False)])
def test_a_pass_that_needs_the_weights_says_so(limit, is_said):
    wrong = np.random.default_rng(0).permutation(1000) < 400
    data = people(1000).assign(y=lambda rows: rows.x > 0, w=np.where(wrong, 1, 3))
    target = {"label": "y", "prediction": "p", "weight": "w", "max_weight": 3}
    asked = scheme(ERRORS | {"at_most": limit})
    report = certify.assess(data=data.assign(p=data.y ^ wrong), scheme=asked, **target)
    assert (report.verdict, report.findings[0].estimate) == ("pass", pytest.approx(400 / 2200))
    assert any('met only with the weights in "w"' in said for said in report.warnings) == is_said
