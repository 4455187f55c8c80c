"""`time` makes blocks of periods the units, and errors in time order block a pass without it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

import certify
from certify.bounds.weighted import Weighted, WeightedRows
from tests.simulations.time_series import autoregressive, echo
from tests.support import ERRORS, RATIO, Rule, given, groups, reasons, scheme

MEAN = {"id": "mean", "spec": "performance/mean-error", "at_most": 9, "with": {"cap": 20}}
SPREAD = 3.3 * np.sqrt(np.pi / 2)
"""Normal errors with this standard deviation have a mean size of 3.3."""


def forecast(rho=0.9, days=2000, seed=0):
    random = np.random.default_rng(seed)
    dates, y = pd.date_range("2018-01-01", periods=days), random.normal(100, 20, days)
    errors = SPREAD * autoregressive(random, rho, days)
    return pd.DataFrame({"date": dates.strftime("%Y-%m-%d"), "y": y, "p": y + errors})


def decisions(wrong, **columns):
    random = np.random.default_rng(1)
    y = random.integers(0, 2, len(wrong))
    return pd.DataFrame({"y": y, "p": y ^ wrong, "x": random.normal(size=len(y)), **columns})


def assessed(data, requirement=MEAN, **keys):
    target = {"name": "Model", "data": data, "label": "y", **keys}
    if "model" not in keys:
        target["prediction"] = "p"
    return certify.assess(target, scheme(requirement)).findings[0]


def remark(finding):
    return finding.notices.remarks[0]


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def test_a_forecast_with_autocorrelated_errors_no_longer_passes_below_its_true_error():
    calm = min(
        (forecast(0.97, seed=seed) for seed in range(20)), key=lambda f: abs(f.p - f.y).mean()
    )
    strict = {**MEAN, "at_most": 3.2}
    assumed = assessed(calm, strict, assumptions={"independent-rows": "So we say."})
    assert (assumed.verdict, assumed.upper < 3.2) == ("pass", True)
    blocked = assessed(calm, strict)
    assert (blocked.verdict, reasons(blocked)[0]) == ("inconclusive", "errors-run-in-time")
    assert 'Add "time: date"' in blocked.reasons[0]
    assert "independent-rows" in blocked.reasons[1]
    assert assessed(calm, strict, time="date").upper > 3.3


def test_with_time_every_row_counts_and_their_order_does_not_matter():
    data = forecast()
    found, again = (assessed(frame, time="date") for frame in (data, shuffled(data)))
    assert (found.verdict, found.n) == ("pass", 2000)
    assert found.estimate == pytest.approx(abs(data.p - data.y).mean())
    assert (again.lower, again.upper) == pytest.approx((found.lower, found.upper))

    count = remark(found).values["blocks"]
    assert found.units == count < 2000 / 19  # (1 + 0.9) / (1 - 0.9) periods stay alike.
    sizes, ones = abs(data.p - data.y).to_numpy() / 20, np.ones(2000)
    rows = WeightedRows(np.arange(2000) * count // 2000, ones, ones, sizes, sizes, sizes)
    assert found.upper == pytest.approx(20 * Weighted((rows,), 1, True).bounds(0.05)[1], rel=1e-3)


def test_without_dependence_each_period_is_one_observation():
    wrong = np.arange(100) % 5 == 0
    found = assessed(decisions(np.repeat(wrong, 5), day=np.arange(500) // 5), ERRORS, time="day")
    count = found.units
    assert (found.estimate, found.n) == (pytest.approx(0.2), 500)
    assert (count, remark(found).code) == (100, "time-periods")
    assert found.upper == pytest.approx(beta.ppf(0.95, 21, 80), abs=1e-4)


def test_a_series_that_is_too_short_is_inconclusive_and_says_why():
    data = forecast(0, 1000)
    worsening = data.assign(p=data.p + np.linspace(0, 6, 1000))
    assert reasons(assessed(worsening, {**MEAN, "at_most": 19}, time="date")) == [
        "series-too-short"
    ]
    years = assessed(data.assign(year=data.date.str[:4]), {**MEAN, "at_most": 19}, time="year")
    assert reasons(years) == ["too-few-periods"]


def test_the_groups_own_dependence_sets_the_blocks():
    drift = autoregressive(np.random.default_rng(0), 0.9, 1000) > 0
    data = pd.DataFrame({"day": np.tile(np.arange(1000), 2), "g": np.repeat(["a", "b"], 1000)})
    data = data.assign(p=np.concatenate([drift, ~drift]) * 1, y=1)
    found = assessed(data, RATIO, time="day", protected=["g"], favorable=1)
    assert remark(found).values["length"] > 19


@pytest.mark.parametrize(
    ("order", "code"), [(["day"], "errors-run-in-time"), ([], "errors-run-in-row-order")]
)
def test_groups_that_drift_in_opposite_ways_block_a_pass_without_time(order, code):
    random = np.random.default_rng(0)
    group, drift = random.choice(["a", "b"], 1500), autoregressive(random, 0.95, 1500)
    y = random.normal(100, 20, 1500)
    data = pd.DataFrame({"g": group, "y": y, "day": np.arange(1500)})[["g", "y", *order]]
    bias = {"id": "bias", "spec": "fairness/signed-bias", "at_most": 1, "with": {"cap": 4}}
    opposed = data.assign(p=y + np.where(group == "a", drift, -drift))
    assert reasons(assessed(opposed, bias, protected=["g"]))[0] == code
    steady = data.assign(p=y + random.normal(size=1500))
    assert assessed(steady, bias, protected=["g"]).verdict == "pass"


def test_naming_an_unrelated_time_does_not_lift_the_block():
    data = forecast().assign(batch=np.random.default_rng(0).integers(0, 500, 2000))
    for frame in (shuffled(data), data.drop(columns="date")):
        assert reasons(assessed(frame, time="batch"))[0] == "time-misses-order"
    assert assessed(data.assign(p=forecast(0).p), time="batch").verdict == "pass"
    coarse = data.assign(part=np.arange(2000) // 150)
    assert assessed(coarse, {**MEAN, "at_most": 15}, time="part").verdict == "pass"


def panel(common, stores=150, days=200):
    random = np.random.default_rng(0)
    store, day = np.divmod(np.arange(stores * days), days)
    own = np.concatenate([autoregressive(random, 0.8, days) for _ in range(stores)])
    errors = random.normal(size=stores)[store] + own + common * random.normal(size=days)[day]
    y = random.normal(100, 20, len(day))
    return pd.DataFrame({"store": store, "day": day, "y": y, "p": y + errors})


def test_a_panel_has_the_margins_of_its_units_and_of_its_blocks():
    data, trusting = panel(1, 40, 100), {"independent-rows": "Only to see each bound alone."}
    units = assessed(data, unit="store", assumptions=trusting)
    blocks = assessed(data, time="day", assumptions=trusting)
    both = assessed(data, unit="store", time="day")
    margin = np.hypot(units.upper - units.estimate, blocks.upper - blocks.estimate)
    assert (both.verdict, both.estimate) == ("pass", pytest.approx(units.estimate))
    assert both.upper == pytest.approx(both.estimate + margin, rel=1e-3)


def test_units_alone_do_for_their_own_series_but_not_for_days_that_they_share():
    assert assessed(panel(0, 40, 100), unit="store").verdict == "pass"
    assert reasons(assessed(panel(1, 40, 100), unit="store"))[0] == "errors-run-in-time"


def test_a_run_with_time_is_stored_shown_signed_and_replayed(project):
    assert project.assess(forecast(), MEAN, label="y", time="date").code == 0
    assert project.evidence("mean").period.tolist() == list(range(2000))
    assert f"{project.finding['units']} blocks of about" in project.dossier
    assert "do not show that the model does as well in later periods" in project.dossier
    assert project.run("replay", "run").code == project.issue().code == project.verify().code == 0


def test_blocks_hold_under_weights_and_for_a_ranking():
    random, day = np.random.default_rng(0), np.arange(3000) // 3
    y, skill = random.integers(0, 2, 3000), 2 + autoregressive(random, 0.9, 1000)[day]
    p = expit(skill * (y - 0.5) + random.normal(size=3000))
    data = pd.DataFrame({"day": day, "y": y, "p": p, "w": random.uniform(1, 3, 3000)})
    auc = {"id": "auc", "spec": "performance/auc", "at_least": 0.5}
    found = assessed(data, auc, time="day", weight="w", favorable=1, decision_threshold=0.5)
    assert found.estimate == pytest.approx(roc_auc_score(y, p, sample_weight=data.w))
    assert remark(found).values["length"] > 10


def test_a_time_that_is_blank_or_absent_stops_the_run(project):
    data = forecast(days=50)
    result = project.assess(
        data.assign(date=data.date.mask(data.index == 7)), MEAN, label="y", time="date"
    )
    assert (result.code, "row 7 (from 0) is blank" in result.err) == (2, True)
    result = project.assess(data, MEAN, label="y", time="Dates")
    assert (result.code, 'Did you mean "date"' in result.err) == (2, True)


def test_errors_are_followed_along_a_time_that_is_shuffled_numbered_or_an_input():
    data = shuffled(forecast())
    numbered = data.assign(date=data.index).rename(columns={"date": "t"})
    model = Rule(["t", "p"], lambda frame: frame.p.to_numpy())
    for found, column in (
        (assessed(data.rename(columns={"date": "seen"})), "seen"),
        (assessed(numbered), "t"),
        (assessed(numbered, model=model, task="regression"), "t"),
    ):
        assert found.notices.reasons[0].values == {"column": column}


def test_errors_are_followed_down_the_rows_also_within_each_store():
    data = forecast().drop(columns="date").assign(id=np.arange(2000))
    for frame in (data, data.assign(store=np.repeat(list("badc"), 500))):
        assert reasons(assessed(frame))[0] == "errors-run-in-row-order"


def weekly():
    """Each row's error is like that of the seventh row before, which raises no alarm."""
    wrong = echo(7, 0.8).errors(np.random.default_rng(0), 2000) > 1
    return decisions(wrong), beta.ppf(0.95, wrong.sum() + 1, (~wrong).sum())


def test_a_narrow_pass_must_hold_under_the_dependence_that_the_order_shows():
    data, upper = weekly()
    narrow = {**ERRORS, "at_most": float(upper) + 0.005}
    found = assessed(data, narrow)
    assert reasons(found) == ["pass-rests-on-row-order", "assumption-lifts"]
    assert found.upper == pytest.approx(upper)
    assert assessed(data, narrow, assumptions={"independent-rows": "We say."}).verdict == "pass"
    assert assessed(data, ERRORS).verdict == "pass"
    unrelated = data.assign(batch=np.random.default_rng(0).permutation(2000))
    assert assessed(unrelated, narrow, time="batch").verdict == "inconclusive"


def test_a_narrow_pass_must_hold_along_a_date_that_is_an_input():
    data, upper = weekly()
    model = Rule(["day", "p"], lambda frame: frame.p.to_numpy(), [0, 1])
    narrow = {**ERRORS, "at_most": float(upper) + 0.005}
    found = assessed(shuffled(data.assign(day=np.arange(2000))), narrow, model=model)
    assert reasons(found)[0] == "pass-rests-on-time-order"


@pytest.mark.parametrize(("margin", "verdict"), [(0.07, "inconclusive"), (0.2, "pass")])
def test_a_strong_inflation_widens_a_ratio_beyond_the_smallest_alpha(margin, verdict):
    random = np.random.default_rng(0)
    group, drift = random.choice(["a", "b"], 20_000), np.cos(np.linspace(0, 4 * np.pi, 20_000))
    chance = 0.6 + 0.1 * drift * (group == "a")
    data = pd.DataFrame({"g": group, "y": 1, "p": random.random(20_000) < chance})
    rates = data.groupby("g").p.mean()  # The ratio's standard error is 0.0115.
    ratio = {**RATIO, "at_least": float(rates.min() / rates.max()) - margin}
    assert (
        assessed(data.assign(p=data.p * 1), ratio, protected=["g"], favorable=1).verdict == verdict
    )


def test_a_run_with_an_inflation_replays_also_on_a_sample(project):
    assert project.assess(weekly()[0], ERRORS, label="y").code == 0
    assert project.report["setup"]["scoring"]["errors"]["inflation"]["factor"] > 2
    assert project.run("replay", "run").code == 0
    assert project.run("replay", "run", "--sample", "100").code == 0


@pytest.mark.parametrize("key", ["notes", "inflation"])
def test_a_sample_replays_what_the_order_shows_and_finds_it_removed(project, key):
    random = np.random.default_rng(0)
    spells = decisions(np.repeat(random.random(300) < 0.1, 10) ^ (random.random(3000) < 0.03))
    project.assess(spells if key == "notes" else weekly()[0], ERRORS, label="y")
    assert project.report["setup"]["scoring"]["errors"][key]
    assert project.run("replay", "run", "--sample", "100").code == 0
    project.forge(lambda setup: setup["scoring"]["errors"].pop(key))
    result = project.run("replay", "run", "--sample", "100")
    assert (result.code, f"errors.{key}" in result.out + result.err) == (1, True)


def test_sorting_independent_rows_does_not_undo_a_narrow_pass():
    random = np.random.default_rng(0)
    site = random.integers(0, 40, 3000)
    wrong = random.random(3000) < site / 100
    narrow = {**ERRORS, "at_most": float(beta.ppf(0.95, wrong.sum() + 1, (~wrong).sum())) + 0.005}
    data = decisions(wrong, site=site).sort_values("site", kind="stable")
    assert assessed(data, narrow).verdict == "pass"


def test_a_short_series_without_errors_may_be_a_calm():
    data = decisions(np.zeros(300, dtype=bool), day=np.arange(300))
    found = assessed(data, {**ERRORS, "at_most": 0.15}, time="day")
    assert (found.verdict, found.units) == ("inconclusive", 17)


def calm(**columns):
    """One spell in 300 rows. Independent rows would show a rate of at most 3.1%."""
    return decisions(np.isin(np.arange(300), range(100, 104)), **columns)


WANDERING = autoregressive(np.random.default_rng(0), 0.9, 300)
DAYS = pd.bdate_range("2020-01-01", periods=300)
ARRIVALS = pd.to_datetime(np.sort(np.random.default_rng(0).integers(0, 900, 300)), unit="D")
SERIES = {
    "working days": (calm(date=DAYS), "series-without-time"),
    "shuffled": (shuffled(calm(date=DAYS)), "series-without-time"),
    "three rows a day": (calm(date=DAYS[:100].repeat(3)), "series-without-time"),
    "uneven": (shuffled(calm(date=ARRIVALS, load=WANDERING)), "series-without-time"),
    "an input runs on": (calm(load=WANDERING), "rows-run-on"),
    "in each store": (calm(load=WANDERING, store=np.repeat(list("bac"), 100)), "rows-run-on"),
    "labels run on": (calm().assign(y=1 * (WANDERING > 0), p=1 * (WANDERING > 0)), "rows-run-on"),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_table_that_shows_a_series_must_pass_as_one(name):
    (data, code), narrow = SERIES[name], {**ERRORS, "at_most": 0.045}
    found = assessed(data, narrow)
    assert (found.verdict, reasons(found)) == ("inconclusive", [code, "assumption-lifts"])
    assert 'Add "time: ' in found.reasons[0]
    assert assessed(data, narrow, assumptions={"independent-rows": "We say."}).verdict == "pass"
    assert assessed(data, {**ERRORS, "at_most": 0.5}).verdict == "pass"


@pytest.mark.parametrize("name", ["working days", "shuffled", "an input runs on", "in each store"])
def test_naming_an_unrelated_time_does_not_hide_that_a_table_is_a_series(name):
    data, code = SERIES[name]
    data = data.assign(batch=np.random.default_rng(0).permutation(300))
    narrow = {**ERRORS, "at_most": assessed(data, ERRORS, time="batch").upper + 0.005}
    trusted = assessed(data, narrow, time="batch", assumptions={"independent-rows": "We say."})
    found = assessed(data, narrow, time="batch")
    assert (trusted.verdict, found.verdict) == ("pass", "inconclusive")
    assert {"time-misses-series", code} <= {*reasons(found)}


def test_the_right_time_covers_its_hours_and_the_series_of_each_store():
    hours = pd.date_range("2020-01-01", periods=300, freq="h")
    for data in (
        calm(date=hours, hour=hours.hour, load=WANDERING),
        calm(date=np.tile(DAYS[:100], 3), load=WANDERING, store=np.repeat(list("bac"), 100)),
    ):
        target = {"name": "Model", "data": data, "label": "y", "prediction": "p", "time": "date"}
        assert certify.assess(target, scheme(ERRORS)).setup.scoring["errors"].series is None


@pytest.mark.parametrize("key", ["x", "age", "income", "y", "birth_date", "date"])
def test_people_with_dates_keep_a_narrow_pass_in_any_order(key):
    random = np.random.default_rng(0)
    income = random.integers(0, 100_000, 300)
    data = decisions(np.zeros(300, dtype=bool), date=random.permutation(ARRIVALS), income=income)
    data = data.assign(birth_date=random.permutation(DAYS), age=income // 2000)
    data = data.assign(tax=0.3 * income + random.normal(0, 50, 300), curve=np.sin(3 * data.x))
    assert assessed(data.sort_values(key), {**ERRORS, "at_most": 0.011}).verdict == "pass"


def test_a_series_with_weights_and_segments_must_pass_as_one():
    data = calm(date=DAYS, w=np.random.default_rng(0).uniform(1, 1.2, 300), site=["a", "b"] * 150)
    for limit, verdict in ((0.09, "inconclusive"), (0.6, "pass")):
        found = assessed(data, given({**ERRORS, "at_most": limit}, within=["site"]), weight="w")
        assert found.verdict == verdict
        assert ("series-without-time" in reasons(found)) == (verdict != "pass")


def test_a_series_without_time_replays_also_on_a_sample(project):
    assert project.assess(calm(date=DAYS), ERRORS, label="y").code == 0
    assert project.run("replay", "run").code == 0
    project.forge(lambda setup: setup["scoring"]["errors"].pop("series"))
    result = project.run("replay", "run", "--sample", "100")
    assert (result.code, "errors.series" in result.out + result.err) == (1, True)


def test_errors_beyond_a_tolerance_are_followed_by_their_sizes():
    assert reasons(assessed(forecast(), given(ERRORS, tolerance=50)))[0] == "errors-run-in-time"


def test_bad_days_block_a_pass_although_they_come_in_no_order():
    random = np.random.default_rng(0)
    wrong = random.random(3000) < np.repeat(random.beta(1, 6, 100), 30)
    found = assessed(shuffled(decisions(wrong, day=np.arange(3000) // 30)), ERRORS)
    assert "errors-run-in-time" in reasons(found)


def test_errors_may_differ_with_a_date_of_birth_or_with_a_time_that_is_an_input():
    random = np.random.default_rng(0)
    days = random.integers(0, 20_000, 5000)
    dates = (pd.Timestamp("1950-01-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    wrong = random.random(5000) < days / 50_000
    assert assessed(decisions(wrong, date_of_birth=dates), ERRORS).verdict == "pass"
    model = Rule(["time", "p"], lambda frame: frame.p.to_numpy(), [0, 1])
    assert assessed(decisions(wrong, time=days), ERRORS, model=model).verdict == "pass"


@pytest.mark.parametrize("keys", [["y"], ["p"], ["error"], ["x"], ["site"], ["site", "error"]])
def test_a_sorted_table_of_independent_rows_passes(keys):
    random = np.random.default_rng(0)
    x, site = random.normal(size=3000), random.integers(0, 150, 3000)
    error = np.sin(20 * x) + random.normal(0, 2, 150)[site] + random.normal(0, 0.3, 3000)
    data = pd.DataFrame({"x": x, "site": site, "y": 10 * x, "p": 10 * x + error, "error": error})
    found = assessed(data.sort_values(keys).drop(columns="error"))
    assert not [code for code in reasons(found) if code.startswith("errors-run")]


def test_a_table_in_order_of_place_passes():
    route = np.random.default_rng(5).normal(0, 0.02, 2000).cumsum()
    assert assessed(forecast().drop(columns="date").assign(latitude=route)).verdict == "pass"


def test_tables_that_were_laid_out_by_hand_pass():
    rows = np.arange(2000)
    dates = pd.to_datetime(np.sort(np.random.default_rng(0).integers(0, 900, 2000)), unit="D")
    for wrong in (rows < 200, rows % 100 < 10):
        assert assessed(decisions(wrong, date=dates), ERRORS).verdict == "pass"
    many = groups(**{f"g{at}": (250 + at, 300 + at) for at in range(30)})
    assert assessed(many, RATIO, protected=["g"], favorable=1).verdict == "pass"


def test_init_proposes_the_time_and_not_a_date_of_birth(project):
    data = forecast(days=100)
    project.write("series.csv", data)
    project.write("people.csv", data.rename(columns={"date": "birth_date"}))
    for name, proposal in (("series", "date "), ("people", "COLUMN ")):
        assert project.run("init", f"{name}.csv", "--out", f"{name}.yaml").code == 0
        assert f"# time: {proposal}" in (project / f"{name}.yaml").read_text()


def test_a_segments_own_series_is_not_drowned_by_the_other_rows():
    series, others = forecast(days=500), forecast(0, 10_000, seed=1)
    places = np.concatenate([np.arange(500) * 20 + 0.5, np.arange(10_000)])
    data = pd.concat([series.assign(site="a"), others.assign(site="b")]).iloc[places.argsort()]
    found = assessed(data.drop(columns="date"), given(MEAN, cap=20, within=["site"]))
    assert "errors-run-in-row-order" in reasons(found)
