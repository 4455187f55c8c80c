"""A winner and a verdict must hold as a series, if the table shows one."""

import numpy as np
import pytest

from tests.simulations.series_in_use import compare, daily, rivals, rivals_on_groups
from tests.simulations.time_series import ar
from tests.support import ERRORS, RATIO, TOLD

INDEPENDENT = {"assumptions": {"independent-rows": "We say."}}


def one_spell(rows=300, length=45):
    """Only `b` has had a spell of errors so far. One of `a` could come next."""
    data = daily(np.random.default_rng(0), rows)
    spell = np.isin(np.arange(rows), range(100, 100 + length))
    return data.assign(a=data.y, b=data.y.to_numpy() ^ spell)


@pytest.mark.parametrize("method", [{}, {"method": "thompson", "burn_in": 100, "simulations": 0}])
def test_one_spell_of_a_series_names_no_winner(method):
    assert compare(one_spell(), **method, **INDEPENDENT).winner == "a"
    result = compare(one_spell(), **method)
    assert result.winner is None
    assert 'Add "time: ' in result.reasons[0]
    assert "independent-rows" in result.reasons[1]


def test_a_calm_series_gives_no_narrow_pass():
    data, narrow = one_spell(), {**ERRORS, "at_most": 0.06}
    data = data.assign(b=1 - data.y)
    assert (
        compare(data, narrow, assumptions=TOLD | INDEPENDENT["assumptions"]).arms[0].verdict
        == "pass"
    )
    arm = compare(data, narrow, assumptions=TOLD).arms[0]
    assert (arm.verdict, "look like a series" in arm.reasons[0]) == ("inconclusive", True)


def test_a_lead_with_room_to_spare_stands_with_a_caution():
    result = compare(rivals(ar(0), np.random.default_rng(0), 2000, 0.4))
    assert (result.winner, result.arms[0].verdict) == ("a", "pass")
    assert "set aside at random" in result.cautions[-1]


def test_spells_in_one_group_name_no_winner_on_a_ratio():
    data = one_spell(600, 200).assign(y=1 * (np.arange(600) % 17 > 0))
    spell = (data.a != data.b) & (data.g == "v")
    data = data.assign(a=data.y, b=data.y * ~spell)
    assert compare(data, RATIO, **INDEPENDENT).winner == "a"
    result = compare(data, RATIO)
    assert (result.winner, "look like a series" in result.reasons[0]) == (None, True)
    steady = rivals_on_groups(ar(0), np.random.default_rng(0), 2000, 0.5)
    assert compare(steady, RATIO).winner == "a"
