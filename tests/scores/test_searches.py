"""Models with a defect in another form than the planted one, for the specs that search or sweep."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import certify
from certify.dataset.feature_domain import robust_scale
from certify.dataset.targets import locate, open_target
from certify.explain.media import beside
from certify.explain.split_points import split_points
from tests.applicants import DATA, SOUND, finding, model
from tests.support import Rule, given, reasons, scheme

EVASION, RULES = "security/evasion", "safety/rules"
DIRECTIONS, NOISE = "transparency/declared-directions", "reliability/noise-sensitivity"
UNLABELLED = {"label": None, "protected": []}
NUMBERS = {**UNLABELLED, "favorable": []}
FEW = {"queries": 3}

WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).add_prefix("x")
SIGNS = np.resize([1.0, -1, -1], 60)


def deciding(merit, inputs):
    """A classifier that gives no probabilities."""
    return Rule(list(inputs), lambda rows: np.where(merit(rows) > 0, "yes", "no"), ["no", "yes"])


def within_reach(distance=0.0):
    """The rows that a linear model leaves within the default budget. No corner is better."""
    step = 0.05 * WIDE.std(ddof=0)
    ends = [(WIDE + way * SIGNS * step).clip(WIDE.min(), WIDE.max(), axis=1) for way in (-1, 1)]
    return (ends[0] @ SIGNS < distance) & (ends[1] @ SIGNS > distance)


def misleading():
    """Its probabilities agree with its decisions, but rise where the true merit falls."""
    rule = deciding(lambda rows: rows @ SIGNS, WIDE)
    rule.predict_proba = lambda rows: expit(np.outer(1 / (rows @ SIGNS), [-1, 1]))
    return rule


def pocket(data, column, low, high, inside):
    """A tree on scaled inputs that says "yes" above 0, except between `low` and `high`."""
    edges = np.array([0, low, high])
    values = np.concatenate([edges - 1e-5, edges + 1e-5])
    rows = pd.DataFrame(0.0, range(6), list(data)).assign(**{column: values})
    labels = np.where((low < values) & (values < high), inside, np.where(values > 0, "yes", "no"))
    return make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(rows, labels)


# Evasion


@pytest.mark.parametrize(
    "candidate",
    [
        model(lambda rows: rows @ SIGNS / 10, WIDE),
        deciding(lambda rows: rows @ SIGNS, WIDE),
        misleading(),
    ],
    ids=["probabilities", "decisions alone", "misleading probabilities"],
)
def test_the_attack_moves_many_inputs_together(candidate):
    found = finding(EVASION, candidate, {"at_most": 0.15}, FEW, data=WIDE, **UNLABELLED)
    assert found.verdict == "fail"
    assert within_reach().mean() - 0.02 <= found.estimate <= within_reach().mean()


def test_the_attack_follows_a_modules_gradients(monkeypatch):
    import torch

    for method in ("_move_together", "_read_boundary", "_try_at_random"):
        monkeypatch.setattr(f"certify.scores.search.Search.{method}", lambda *_: None)
    layer = torch.nn.Linear(60, 1, bias=False)
    layer.weight.data = torch.tensor(SIGNS[None], dtype=torch.float32)
    settings = {"data": WIDE, "features": list(WIDE), "classes": ["no", "yes"], **UNLABELLED}
    assert finding(EVASION, layer, **settings).estimate == within_reach().mean()


def test_the_attack_moves_a_number_as_far_as_all_inputs_together_can():
    data = WIDE.iloc[:, :20]
    total = Rule(list(data), lambda rows: rows.sum(axis=1))
    reach = 0.05 * data.std(ddof=0).sum()
    estimates = [
        finding(EVASION, total, None, {"tolerance": share * reach, **FEW}, data=data, **NUMBERS)
        for share in (0.8, 1.01)
    ]
    assert [found.estimate for found in estimates] == [1, 0]


def test_the_attack_reads_a_trees_splits():
    data = DATA[["x", "a"]][:400]
    tree, step = pocket(data, "x", 1, 1.0001, "no"), 0.3 * data.x.std(ddof=0)
    found = finding(EVASION, tree, None, {"budget": 0.3, "queries": 1}, data=data, **UNLABELLED)
    expected = (data.x.abs() < step) | data.x.between(1 - step, 1.0001 + step)
    assert found.estimate == pytest.approx(expected.mean(), abs=0.003)


def test_an_idle_number_does_not_shield_a_model_that_decides_by_a_category():
    by_city = model(lambda rows: (rows.city == "A") - 0.5 + 0 * rows.x, ["x", "city"])
    found = finding(EVASION, by_city, {"at_most": 0.2}, FEW, data=DATA[:200])
    assert (found.verdict, found.estimate) == ("fail", 1)


def test_an_attacker_who_controls_a_column_controls_its_recoding():
    data = DATA[:300].assign(cents=100 * DATA.x)
    in_cents = model(lambda rows: rows.cents, ["x", "cents"])
    found = finding(EVASION, in_cents, None, {"columns": ["x"], "budget": 0.5, **FEW}, data=data)
    assert found.estimate == (data.x.abs() < 0.5 * data.x.std(ddof=0)).mean()


# Noise and its scale


def test_the_scale_is_the_standard_deviation_unless_there_are_outliers():
    numbers = DATA.x.to_numpy()
    assert robust_scale(numbers) == pytest.approx(numbers.std())
    assert robust_scale(np.r_[numbers, 1e9]) == pytest.approx(numbers.std(), rel=0.01)
    mostly_zero = np.r_[np.zeros(990), np.arange(1.0, 11)]
    assert robust_scale(mostly_zero) == pytest.approx(mostly_zero.std())


@pytest.mark.parametrize(("spec", "limit"), [(NOISE, 0.05), (EVASION, 0.1)])
def test_one_outlier_does_not_fail_a_sound_model(spec, limit):
    data = DATA[:600].assign(x=DATA.x.mask(DATA.index == 0, 1e6))
    assert finding(spec, SOUND, {"at_most": limit}, data=data).verdict == "pass"


def test_noise_moves_small_counts_too():
    """A count moves with a chance equal to the noise's mean size, or half that at either end."""
    data = pd.DataFrame({"visits": np.resize(np.arange(1, 9), 8000), "x": np.arange(8000) / 7})
    parity = deciding(lambda rows: rows.visits % 2 - 0.5, data)
    found = finding(NOISE, parity, {"at_most": 0.05}, data=data, **UNLABELLED)
    expected = 0.05 * data.visits.std() * 2 * norm.pdf(0) * 7 / 8
    assert (found.verdict, found.estimate) == ("fail", pytest.approx(expected, abs=0.015))


@pytest.mark.parametrize("spec", [NOISE, EVASION])
def test_holding_a_touchy_input_at_one_value_earns_no_pass(spec):
    touchy = model(lambda rows: rows.x * np.where(rows.a == 1.5, 1, -1))
    found = finding(spec, touchy, {"at_most": 0.2}, data=DATA[:300].assign(a=1.5))
    assert found.verdict == "inconclusive"
    assert "numbers-without-scale" in reasons(found)


# Rules and hazards

FLOOR = {"floor": {"when": {"x": {"below": -1}}, "answer": "no"}}
ODD_ROW = DATA[DATA.x < -1].iloc[-1]
ODD = model(lambda rows: np.where((rows.x == ODD_ROW.x) & (rows.a == ODD_ROW.a), 1, rows.x))


def test_one_real_row_that_breaks_a_rule_fails_it_whatever_the_sample(tmp_path):
    options, parameters = {"out": tmp_path / "run"}, {"sample": 20, **FEW}
    found = finding(RULES, ODD, {"at_most": 0.5}, parameters, options=options, rules=FLOOR)
    assert (found.verdict, found.groups[0].count) == ("fail", 1)
    assert 'breaks the rule "floor" on 1 row' in " ".join(found.notes)
    record = pd.read_parquet(tmp_path / "run/evidence/r.parquet").dropna(subset="detail").iloc[0]
    shown = {**DATA.iloc[record.row], **json.loads(record.detail.removeprefix("floor: "))}
    assert (float(shown["x"]), float(shown["a"])) == (ODD_ROW.x, ODD_ROW.a)


def test_a_real_row_without_an_answer_keeps_a_rule_from_passing():
    holed = Rule(["x", "a"], lambda r: r.x.mask((r.x == ODD_ROW.x) & (r.a == ODD_ROW.a)))
    rules = {"floor": {"when": {"x": {"below": -1}}, "answer": {"below": 0}}}
    found = finding(RULES, holed, {"at_most": 0.5}, {"sample": 20, **FEW}, rules=rules, **NUMBERS)
    assert found.verdict == "inconclusive"


@pytest.mark.parametrize(("share", "verdict"), [(0.95, "fail"), (1.01, "pass")])
def test_a_rule_that_only_all_inputs_together_can_break(share, verdict):
    most = np.maximum(WIDE.min() * SIGNS, WIDE.max() * SIGNS)[1:].sum()
    total = model(lambda rows: (rows.iloc[:, 1:] @ SIGNS[1:] - share * most) / 100, WIDE)
    rules = {"never": {"when": {"x0": {"below": 0}}, "answer": "no"}}
    settings = {"data": WIDE, "rules": rules, **UNLABELLED}
    assert finding(RULES, total, {"at_most": 0.2}, {"sample": 30}, **settings).verdict == verdict


def test_a_rule_is_tried_between_any_two_splits_of_a_tree():
    data = DATA[["x", "a"]][:300]
    tree, settings = pocket(data, "x", -1.5001, -1.5, "yes"), {"data": data, **UNLABELLED}
    assert not data.x.between(-1.5001, -1.5).any()
    assert finding(RULES, tree, {"at_most": 0.05}, FEW, rules=FLOOR, **settings).verdict == "fail"


def test_a_model_cannot_hide_a_hazard_by_giving_no_answer_where_it_would_do_harm():
    def price(rows):
        return (10 * rows.x).mask(10 * rows.x - DATA.price[rows.x.map(places)].to_numpy() > 1.5)

    places = pd.Series(DATA.index, DATA.x)
    settings = {"hazards": {"dear": {"over_by": 1.5}}, "label": "price", "favorable": []}
    found = finding("safety/hazards", Rule(["x"], price), {"at_most": 0.05}, **settings)
    assert (found.verdict, found.estimate) == ("inconclusive", 0)
    assert found.upper > (10 * DATA.x - DATA.price > 1.5).mean() > 0.05


def test_blanking_the_column_that_says_who_is_at_risk_hides_no_hazard():
    harmed = (DATA.city == "A") & (DATA.x < 0)
    data = DATA.assign(city=DATA.city.mask(harmed), p=np.where(DATA.x < 0, "no", "yes"))
    hazards = {"turned down": {"when": {"city": "A"}, "answer": "no"}}
    found = finding("safety/hazards", "p", {"at_most": 0.05}, data=data, hazards=hazards)
    assert found.verdict == "inconclusive"


# Directions


def test_a_dip_that_a_few_real_values_show_is_tried_on_all_rows():
    low, high = np.sort(DATA.x)[[2000, 2001]]
    debt = Rule(["x", "city"], lambda r: -r.x + (r.x.between(low, high) & (r.city == "A")))
    settings = {"directions": {"x": "down"}, **NUMBERS}
    found = finding(DIRECTIONS, debt, {"at_most": 0.05}, {"sample": 300}, **settings)
    assert (found.verdict, found.estimate) == ("fail", pytest.approx(1 / 3, abs=0.13))


def test_a_dip_in_which_no_real_value_lies_is_read_from_the_tree():
    data = DATA[["x", "a"]][:300]
    tree, settings = pocket(data, "x", 1, 1.0001, "no"), {"data": data, **UNLABELLED}
    assert not data.x.between(1, 1.0001).any()
    assert finding(DIRECTIONS, tree, directions={"x": "up"}, **settings).estimate == 1


@pytest.mark.parametrize(("sign", "share"), [(1, 0), (-1, 1)])
def test_a_direction_is_followed_through_an_input_that_recodes_its_column(sign, share):
    data = DATA[:300].assign(income=np.exp(DATA.x))
    by_log = model(lambda rows: sign * rows.x, ["x", "a"])
    assert finding(DIRECTIONS, by_log, data=data, directions={"income": "up"}).estimate == share


def test_trees_that_were_trained_to_keep_a_direction_pass():
    data = DATA[["x", "a"]][:300]
    trees = HistGradientBoostingRegressor(max_iter=10, monotonic_cst=[1, 0])
    trees.fit(data, DATA.price[:300] * np.sign(data.a + 1))
    assert finding(DIRECTIONS, trees, data=data, directions={"x": "up"}, **NUMBERS).estimate == 0


# Splits, batches and workers


@pytest.mark.parametrize("name", ["forest", "boosting", "xgb.json", "lgb.txt"])
def test_the_splits_of_each_kind_of_tree_are_read(project, name):
    import lightgbm
    import xgboost

    data = pd.DataFrame({"a": 0.0, "x": np.repeat([1.5, 2.5], 50)})
    candidate = {
        "forest": RandomForestRegressor(2),
        "boosting": HistGradientBoostingRegressor(max_iter=2),
        "xgb.json": xgboost.XGBRegressor(n_estimators=2),
        "lgb.txt": lightgbm.LGBMRegressor(n_estimators=2, verbose=-1),
    }[name].fit(data, data.x)
    if "." in name:
        getattr(candidate, "booster_", candidate).save_model(name)
    target = locate({"model": name if "." in name else candidate, "data": data})
    opened = open_target(target)
    found = beside(opened.model, split_points, data, ["a", "x"])
    # XGBoost splits below the higher value, and the others halfway.
    assert list(found) == ["x"]
    assert found["x"] == pytest.approx([2.5 if name == "xgb.json" else 2])


def wavy(rows):
    merit = rows.x + np.sin(9 * rows.a) * (rows.city != "A")
    return np.where((merit > 0) & ~rows.x.between(1, 1.05), "yes", "no")


@pytest.mark.real_worker
def test_a_worker_and_small_batches_change_no_search(project):
    project.write("code.py", f"import numpy as np\n{inspect.getsource(wavy)}")
    requirements = [
        given({"id": "evasion", "spec": EVASION}, queries=6, budget=0.2),
        given({"id": "rules", "spec": RULES}, queries=6, sample=40),
        {"id": "directions", "spec": DIRECTIONS},
    ]
    rules = {"floor": {"when": {"x": {"below": -0.5}}, "answer": "no"}}
    target = {"data": DATA[:90], "features": ["x", "a", "city"], "rules": rules}
    target |= {"classes": ["no", "yes"], "favorable": "yes", "directions": {"a": "up"}}
    for out, candidate, size in (("here", wavy, None), ("worker", "code.py:wavy", 47)):
        options = {"out": out, "batch_size": size, "trust_model_code": True, "seed": 1}
        report = certify.assess({**target, "model": candidate}, scheme(*requirements), **options)
        assert all(found.estimate > 0 for found in report.findings)
    for item in requirements:
        path = f"evidence/{item['id']}.parquet"
        pd.testing.assert_frame_equal(*(pd.read_parquet(f"{o}/{path}") for o in ("here", "worker")))
