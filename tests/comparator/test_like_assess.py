"""A comparison measures on a part of the rows, and must pass nothing that `assess` withholds."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import certify
from certify.comparator import candidates, pool
from tests.simulations.series_in_use import MODELS, rivals
from tests.simulations.time_series import ar
from tests.support import ERRORS, RATIO, TOLD, Rule, scheme

LOOSE = {**ERRORS, "id": "loose", "at_most": 0.6}
GROUPS = {"protected": ["g"], "favorable": 1}


def people(rows=3000):
    """`a` is always right, and `b` is wrong on a fifth of the rows."""
    random = np.random.default_rng(0)
    y, g = 1 * (random.random(rows) < 0.8), random.choice(list("uvw"), rows, p=[0.6, 0.34, 0.06])
    b = y ^ (random.random(rows) < 0.2)
    return pd.DataFrame({"x": random.random(rows), "g": g, "y": y, "a": y, "b": b})


def compare(data, *requirements, models=MODELS, conditions=None, **settings):
    chosen = scheme(*requirements, conditions=conditions or {})
    own = {"requirement": requirements[0]["id"], "models": models, "data": data, "label": "y"}
    settings["assumptions"] = TOLD | settings.get("assumptions", {})
    return certify.compare(None, chosen, **own, **settings)


def saved(data, name):
    return skops.io.dumps(LogisticRegression().fit(data[[name]], data[name]))


def verdicts(result):
    return [result.arms[0].verdict, *(item.verdict for item in result.arms[0].others)]


def test_a_random_part_of_a_series_passes_no_other_requirement():
    data = rivals(ar(0), np.random.default_rng(0), 2000, 0.4)
    (other,) = compare(data, ERRORS, LOOSE).arms[0].others
    assert (other.verdict, "random part" in other.reasons[0]) == ("inconclusive", True)
    assert verdicts(compare(data, ERRORS, LOOSE, set_aside=0))[1] == "pass"
    stated = {"independent-rows": "We say."}
    assert verdicts(compare(data, ERRORS, LOOSE, assumptions=stated))[1] == "pass"


def test_rows_set_aside_from_a_series_give_no_pass(project):
    data = rivals(ar(0), np.random.default_rng(0), 2000, 0.4)
    files = [project.write(f"{name}.skops", saved(data, name)) for name in "ab"]
    assert compare(data, LOOSE, models=files, out=project / "c").command is None
    run = partial(certify.assess, project / "c/winner.yaml", scheme(LOOSE), attach=[project / "c"])
    (finding,) = run(out=project / "run").findings
    assert (finding.verdict, "from a series" in finding.reasons[0]) == ("inconclusive", True)
    assert run(out=project / "again", assumptions={"independent-rows": "We say."}).verdict == "pass"


def test_a_merge_hides_no_failing_group():
    data, read = people(), {"replace": {"g": {"w": "u"}}}
    result = compare(data, RATIO, read=read, **GROUPS)
    assert verdicts(result) == ["pass"]
    assert "rewritten-data" in [item.id for item in result.assumptions]
    refused = data.assign(a=data.a * (data.g != "w"))
    assert verdicts(compare(refused, ERRORS, RATIO, read=read, **GROUPS))[1] == "inconclusive"


def test_a_doubt_about_the_whole_table_blocks_every_pass():
    read, strict = {"replace": {"g": {"w": "u"}}}, {"forbidden_assumptions": ["rewritten-data"]}
    result = compare(people(), RATIO, LOOSE, read=read, conditions=strict, **GROUPS)
    assert verdicts(result) == ["inconclusive"] * 2


def test_people_who_repeat_beyond_the_assessed_rows_block_a_pass(monkeypatch):
    monkeypatch.setattr(pool, "ASSESSED_ROWS", 20)
    data = people()
    assert verdicts(compare(data, ERRORS, LOOSE))[1] == "pass"
    twice = data.assign(patient_id=np.random.default_rng(0).permutation(3000) // 2)
    assert verdicts(compare(twice, ERRORS, LOOSE))[1] == "inconclusive"


def test_a_pass_that_rests_on_equal_units_is_withheld_if_the_scheme_forbids_that():
    """One of 1,501 sites has half of the rows, and all the errors."""
    data, site = people(), np.maximum(np.arange(3000), 1499)
    data = data.assign(site=site, a=data.y.to_numpy() ^ (site == 1499)).sample(
        frac=1, random_state=0
    )
    run = partial(compare, data, {**ERRORS, "at_most": 0.1}, unit="site", set_aside=0)
    assert verdicts(run()) == ["pass"]
    result = run(conditions={"forbidden_assumptions": ["units-count-equally"]})
    assert verdicts(result) == ["inconclusive"]
    assert "counts once" in result.arms[0].reasons[0]


@pytest.mark.parametrize("first", [ERRORS, RATIO])
def test_candidates_share_the_searches_for_copies(monkeypatch, first):
    searched, search = [], candidates.find_copies
    monkeypatch.setattr(candidates, "find_copies", lambda *a: searched.append(1) or search(*a))
    models = dict.fromkeys("abc", Rule(["a", "x"], lambda rows: rows.a, [0, 1]))
    compare(people(600), first, LOOSE, models=models, **GROUPS)
    assert len(searched) == 2


def test_a_warning_comes_once_with_the_count_of_the_whole_table():
    data = people(1000)
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model.fit(data[["g", "a"]], data.y)
    data.loc[:19, "g"] = "new"
    result = compare(data, ERRORS, LOOSE, models={"one": model, "two": model})
    (warning,) = [text for text in result.arms[0].warnings if "not trained on the value" in text]
    assert "20 rows" in warning
