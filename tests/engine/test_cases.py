"""The rows that a finding shows as its worst."""

import numpy as np
import pandas as pd

import certify
from certify.tables.base import BATCH_ROWS
from tests.support import ERRORS, given, scheme


def test_the_worst_cases_are_found_in_any_batch_and_the_first_wins_a_tie():
    errors, late = np.full(BATCH_ROWS + 10, 2.0), BATCH_ROWS + 5
    errors[[7, late, late + 1]] = 3, 9, 3
    data = pd.DataFrame({"id": np.arange(len(errors)), "y": 0.5, "p": 0.5 + errors})
    target = {"data": data, "label": "y", "prediction": "p", "task": "regression"}
    [finding] = certify.assess(target, scheme(given(ERRORS, tolerance=1))).findings
    assert [case.row for case in finding.cases] == [late, 7, late + 1, 0, 1]
