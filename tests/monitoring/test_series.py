"""A batch that is a series gives no all-clear, and no recommendation, from one spell."""

import numpy as np
import pandas as pd
import skops.io
from sklearn.tree import DecisionTreeClassifier

from tests.monitoring.logs import RECORDED, STRICT, log, monitor
from tests.support import ERRORS

INDEPENDENT = {"independent-rows": "We say."}
DAYS = pd.date_range("2020-01-01", periods=300)


def test_a_calm_in_a_series_leaves_a_narrow_limit_in_doubt(project):
    calm = log(300, 0.0, seed=1).assign(date=DAYS)
    project.prepare(log(300, 0.0), STRICT, {**ERRORS, "id": "wide"}, **RECORDED)
    result = monitor(project, calm)
    assert (result.code, list(result.state["doubts"])) == (3, ["errors"])
    assert "look like a series" in result.state["doubts"]["errors"][0]
    project.prepare(
        log(300, 0.0), STRICT, {**ERRORS, "id": "wide"}, assumptions=INDEPENDENT, **RECORDED
    )
    assert monitor(project, calm).code == 0


def test_people_in_order_of_arrival_and_periods_as_units_raise_no_doubt(project):
    arrivals = pd.to_datetime(np.sort(np.random.default_rng(0).integers(0, 900, 300)), unit="D")
    project.prepare(log(300, 0.14), STRICT, **RECORDED)
    assert monitor(project, log(300, 0.14, seed=1).assign(date=arrivals)).code == 0
    (project / "state").rename(project / "earlier")
    weekly = log(300, seed=1).assign(date=DAYS, week=np.arange(300) // 7)
    project.prepare(log(300).assign(week=np.arange(300) // 7), STRICT, unit="week", **RECORDED)
    assert monitor(project, weekly).state["doubts"] == {}


def test_one_spell_of_the_deployed_models_errors_recommends_no_candidate(project):
    y = np.random.default_rng(0).integers(0, 2, 300)
    data = pd.DataFrame({"y": y, "a": y, "b": y, "date": DAYS})
    spell = data.assign(a=y ^ np.isin(np.arange(300), range(100, 160)))
    own, other = (DecisionTreeClassifier().fit(data[[name]], y) for name in "ab")
    project.write("other.skops", skops.io.dumps(other))
    for name, assumptions, recommended in (("trusting", INDEPENDENT, 1), ("default", {}, 0)):
        project.prepare(data, ERRORS, model=own, label="y", assumptions=assumptions)
        state = monitor(project, spell, candidates=["other.skops"]).state
        assert len(state["recommendations"]) == recommended
        (project / "state").rename(project / name)
