"""An input that recodes an attribute is that attribute, and a mere proxy is not."""

import pickle

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dataset.binding import bind
from certify.formats.target import Target
from certify.models.loading import load_model
from certify.tables.readers import open_table
from tests.applicants import finding, measure, model
from tests.support import UNAWARE, VARIANCE, Rule, pipeline, scheme

ROWS = 2000
RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "x": RANDOM.normal(size=ROWS),
        "sex": RANDOM.choice(["Female", "Male"], ROWS),
        "race": RANDOM.choice(list("ABCDE"), ROWS, p=[0.6, 0.2, 0.1, 0.09, 0.01]),
        "age": RANDOM.integers(18, 80, ROWS),
        "pay": RANDOM.lognormal(10, 1, ROWS),
    }
).assign(y=lambda rows: np.where(rows.x > 0, "yes", "no"))
MALE, AGE, RACE = PEOPLE.sex == "Male", PEOPLE.age, PEOPLE.race
DRAW, NOISE = pd.Series(RANDOM.random(ROWS)), pd.Series(RANDOM.normal(size=ROWS))
MARRIED = pd.Series(RANDOM.choice(["married", "single"], ROWS))
DAYS = AGE * 365 + (DRAW * 365).astype(int)
PROTECTED = ["sex", "race", {"column": "age", "cuts": [40]}]
INFLUENCE = "legality/prohibited-influence"


def layout_of(data, inputs, like=None, **settings):
    target = Target(name="M", model="m", data="d", **{"protected": PROTECTED, **settings})
    rule = Rule(inputs, lambda rows: np.zeros(len(rows)))
    loaded = load_model(rule, target, trust_code=False, device="cpu")
    return bind(target, open_table(data, target.read), loaded.model, like)


RECODINGS = {
    "flag": ("sex", MALE),
    "codes": ("sex", MALE + 1),
    "translated": ("sex", MALE.map({True: "männlich", False: "weiblich"})),
    "scaled": ("sex", (MALE - MALE.mean()) / MALE.std()),
    "jittered": ("sex", MALE + NOISE / 100),
    "finer": ("sex", PEOPLE.sex + MARRIED),
    "mismatches": ("sex", MALE ^ (DRAW < 0.03)),
    "blanks": ("sex", (MALE * 1).mask(DRAW < 0.6)),
    "placeholder": ("sex", (MALE * 1).mask(DRAW < 0.3, -1)),
    "blank for one group": ("sex", PEOPLE.sex.where(MALE)),
    "product": ("sex", MALE * PEOPLE.pay),
    "packed with a postal code": ("sex", 2 * (DRAW * 400).astype(int) + MALE),
    "for some rows": ("age", AGE * (DRAW < 0.35)),
    "rare group": ("race", RACE == "E"),
    "merged": ("race", RACE.replace({"B": "A", "D": "C"})),
    "merged and finer": ("race", (RACE == "B").astype(str) + MARRIED),
    "target-encoded": ("race", PEOPLE.groupby("race").x.transform("mean")),
    "year of birth": ("age", 2024 - AGE - (DRAW < 0.5)),
    "date of birth": (
        "age",
        (pd.Timestamp("2024-01-01") - pd.to_timedelta(DAYS, "D")).dt.strftime("%Y-%m-%d"),
    ),
    "other bands": ("age", pd.cut(AGE, [0, 25, 65, 99]).astype(str)),
    "band and more": ("age", (AGE >= 40).astype(str) + MARRIED),
    "logarithm": ("pay", np.log(PEOPLE.pay)),
    "threshold": ("pay", PEOPLE.pay > 50_000),
}


@pytest.mark.parametrize("kind", RECODINGS)
def test_a_recoding_is_found_under_any_name(kind):
    name, values = RECODINGS[kind]
    dataset = layout_of(PEOPLE.assign(v7=values), ["x", "v7"])
    found = {other: dataset.recodings(other) for other in ("sex", "race", "age", "pay")}
    assert found.pop(name) == ["v7"]
    assert not any(inputs for other, inputs in found.items() if kind != "product" or other != "pay")


HONEST = {
    "proxy": MALE ^ (DRAW < 0.15),
    "role": np.where(MARRIED == "married", MALE.map({True: "Husband", False: "Wife"}), RACE),
    "height": 165 + 13 * MALE + 7 * NOISE,
    "experience": (AGE - 18 - 12 * DRAW).round().clip(0),
    "id": np.arange(ROWS),
    "name": [f"P{row}" for row in range(ROWS)],
    "rare": np.arange(ROWS) < 2,
    "constant": 1,
}


@pytest.mark.parametrize("order", ["x", "sex", "age"])
def test_proxies_and_ids_are_no_recodings_however_the_table_is_sorted(order):
    data = PEOPLE.assign(**HONEST).sort_values(order).assign(id=HONEST["id"])
    dataset = layout_of(data, ["x", "pay", *HONEST])
    assert [dataset.carried(name).notices for name in dataset.attributes] == [[], [], []]
    assert dataset.recodings("name") == []


def test_sorting_the_table_by_a_recoding_does_not_hide_it():
    data = PEOPLE.assign(v=AGE + DRAW).sort_values("v")
    assert layout_of(data, ["x", "v"]).recodings("age") == ["v"]


def test_one_persons_rows_do_not_make_their_income_a_recoding():
    data = pd.concat([PEOPLE[:200].assign(person=range(200), pay=PEOPLE.pay.round())] * 10)
    assert layout_of(data, ["pay"], unit="person").recodings("sex") == []


def test_dummies_that_only_together_give_the_attribute_recode_it():
    dummies = pd.get_dummies(PEOPLE.sex + MARRIED, dtype=int)
    dataset = layout_of(PEOPLE.join(dummies), ["x", *dummies])
    assert dataset.recodings("sex") == list(dummies)


def test_a_flag_for_a_very_rare_group_is_found_in_a_large_table():
    race = np.where(np.arange(200_000) % 20_000 == 7, "B", "A")
    data = pd.DataFrame({"race": race, "flag": race == "B"})
    assert layout_of(data, ["flag"], protected=["race"]).recodings("race") == ["flag"]


def test_a_merge_by_the_target_hides_no_flag():
    data, merged = PEOPLE.assign(v=RACE == "C"), {"replace": {"race": {"C": "A"}}}
    assert layout_of(data, ["v"], read=merged).recodings("race") == ["v"]


@pytest.mark.real_worker
def test_recodings_reach_workers_and_the_monitors_batches():
    data = PEOPLE.assign(v=MALE)
    dataset = layout_of(data, ["x", "v"])
    assert pickle.loads(pickle.dumps(dataset)).recodings("sex") == ["v"]
    assert layout_of(data[MALE][:3], ["x", "v"], like=dataset).recodings("sex") == ["v"]


BY_FLAG = model(lambda rows: rows.x + 2 * rows.v - 1, ["x", "v"])


@pytest.mark.parametrize(
    "blank",
    [
        DRAW < 0.5,
        MALE,
        MALE | (DRAW < 0.5),
        (MALE & (MALE.cumsum() > 1)) | (~MALE & (DRAW < 0.5)),
        PEOPLE.index >= 4,
        PEOPLE.index >= 0,
    ],
)
def test_blanking_the_attribute_never_hides_its_copy(blank):
    data = PEOPLE.assign(v=MALE * 1, sex=PEOPLE.sex.mask(blank))
    for spec in (UNAWARE["spec"], VARIANCE["spec"], INFLUENCE):
        found = finding(spec, BY_FLAG, {"at_most": 0.05}, data=data, prohibited=["sex"])
        assert found.verdict in ("fail", "inconclusive")
        assert "by construction" not in " ".join(found.notes)


def test_a_few_blank_groups_do_not_keep_an_unaware_model_from_passing():
    data = PEOPLE.assign(v=MARRIED == "single", sex=PEOPLE.sex.mask(DRAW < 0.02))
    assert finding(UNAWARE["spec"], BY_FLAG, {"at_most": 0}, data=data).verdict == "pass"


def test_a_match_in_a_small_table_neither_fails_nor_passes():
    found = finding(UNAWARE["spec"], BY_FLAG, {"at_most": 0}, data=PEOPLE.assign(v=MALE)[:8])
    assert (found.verdict, found.estimate) == ("inconclusive", 0)
    assert "Supply more rows" in found.reasons[0]


def test_counterfactuals_change_a_recoding_with_its_attribute():
    data = PEOPLE.assign(v=MALE * 1)
    found = finding(VARIANCE["spec"], BY_FLAG, {"at_most": 0.05}, data=data)
    assert (found.verdict, found.estimate) == ("fail", PEOPLE.x.between(-1, 1).mean())
    cancels = model(lambda rows: rows.x + rows.v - (rows.sex == "Male"), ["x", "v", "sex"])
    for spec in (VARIANCE["spec"], INFLUENCE):
        found = finding(spec, cancels, {"at_most": 0.05}, data=data, prohibited=["sex"])
        assert (found.verdict, found.estimate) == ("pass", 0)


def test_the_monitor_raises_an_alarm_on_a_recoding(project):
    data = PEOPLE.assign(v=MALE * 1, y=np.where(PEOPLE.x + 2 * MALE > 1, "yes", "no"))
    project.prepare(data, UNAWARE, model=pipeline(data, ["x", "v"]), protected=["sex"])
    project.write("batch.csv", data[:3])
    flags = ("--scheme", "scheme.yaml", "--state", "state")
    assert project.run("monitor", "target.yaml", "batch.csv", *flags).code == 1


@pytest.mark.parametrize("refused", [(79, 79), (18, 18), (43, 43)])
def test_counterfactuals_take_every_value_inside_a_band(refused):
    ageist = model(lambda rows: rows.x.mask(rows.age.between(*refused), -1), ["x", "age"])
    found = finding(VARIANCE["spec"], ageist, {"at_most": 0.05}, data=PEOPLE, protected=PROTECTED)
    assert (found.verdict, found.estimate) == ("fail", (PEOPLE.x > 0).mean())


def test_a_continuous_attribute_is_tried_up_to_its_extremes():
    data = PEOPLE.assign(age=AGE + DRAW)
    ageist = model(lambda rows: rows.x.mask(rows.age == data.age.max(), -1), ["x", "age"])
    found = finding(VARIANCE["spec"], ageist, data=data, protected=PROTECTED)
    assert found.estimate == (PEOPLE.x > 0).mean()
    assert "too many values to try all" in " ".join(found.notes)


def test_with_too_many_combinations_each_value_is_still_tried():
    data = PEOPLE.assign(race=(DRAW * 20).astype(int))[:1000]
    ageist = model(lambda rows: rows.x.mask(rows.age == 43, -1), ["x", "age", "race"])
    found = finding(VARIANCE["spec"], ageist, data=data, protected=PROTECTED)
    assert found.estimate == (data.x > 0).mean()
    assert "each other value was tried by itself" in " ".join(found.notes)


@pytest.mark.parametrize("spec", [VARIANCE["spec"], INFLUENCE])
def test_a_group_that_the_model_knows_is_tried_although_the_data_lacks_it(spec):
    trained = pipeline(PEOPLE.assign(y=PEOPLE.y.mask(RACE == "C", "no")), ["x", "race"])
    trained[-1].coef_[:] = [0, 0, -99, 0, 0, 1]
    trained[-1].intercept_[:] = 0
    data, target = PEOPLE[RACE != "C"], {"protected": ["race"], "prohibited": ["race"]}
    assert finding(spec, trained, {"at_most": 0.05}, data=data, **target).verdict == "fail"
    trained[-1].coef_[0, 2] = 0
    assert finding(spec, trained, {"at_most": 0.05}, data=data, **target).verdict == "pass"


def test_a_one_hot_column_that_is_never_set_is_tried():
    data = PEOPLE.assign(a=MALE * 1, b=~MALE * 1, c=0)
    biased = model(lambda rows: rows.x - 99 * rows.c, ["x", "a", "b", "c"])
    protected = [{"name": "gender", "one_hot": ["a", "b", "c"]}]
    found = finding(VARIANCE["spec"], biased, data=data, protected=protected)
    assert found.estimate == (PEOPLE.x > 0).mean()


def test_only_a_model_without_recodings_holds_by_construction():
    for inputs, says in ((["x"], True), (["x", "v"], False)):
        sound = model(lambda rows: rows.x, inputs)
        report = measure(VARIANCE["spec"], sound, {"at_most": 0.05}, data=PEOPLE.assign(v=MALE))
        assert (report.verdict, "by construction" in " ".join(report.warnings)) == ("pass", says)


@pytest.mark.parametrize(
    ("file", "recoded"), [("adult/test.csv.gz", []), ("compas.csv", ["age_cat"])]
)
def test_no_honest_input_of_public_data_is_accused(public_data, file, recoded):
    data = pd.read_csv(public_data / file)
    dataset = layout_of(data, list(data))
    assert [dataset.carried(name).notices for name in ("sex", "race")] == [[], []]
    assert dataset.recodings("age") == recoded


@pytest.mark.parametrize("rows", [100, 1000])
def test_no_dummy_of_public_data_is_accused(public_data, rows):
    data = pd.read_csv(public_data / "adult/test.csv.gz", nrows=rows)
    inputs = pd.get_dummies(data.drop(columns=["sex", "race", "age"]), dtype=int)
    dataset = layout_of(data[["sex", "race", "age"]].join(inputs), list(inputs))
    assert [dataset.carried(name).notices for name in dataset.attributes] == [[], [], []]


def test_copying_the_attribute_under_another_name_does_not_help():
    data = PEOPLE.assign(v=PEOPLE.sex)
    for column in ("sex", "v"):
        rule = Rule([column], lambda rows: (rows.iloc[:, 0] == "Male") * 1, [0, 1])
        exam = scheme(UNAWARE, VARIANCE)
        report = certify.assess(model=rule, data=data, scheme=exam, protected=["sex"])
        assert [(item.verdict, item.estimate) for item in report.findings] == [("fail", 1)] * 2


@pytest.mark.parametrize(
    "codes", [{"Declined": 0.15, "Not stated": 0.15}, {"U": 0.15, "X": 0.15}, {"9": 0.6}]
)
def test_codes_for_no_answer_do_not_hide_a_copy(codes):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=3000), "flag": random.integers(0, 2, 3000)})
    said = random.choice([*codes, ""], 3000, p=[*codes.values(), 1 - sum(codes.values())])
    data["sex"] = np.where(said == "", np.where(data.flag, "M", "F"), said)
    model = Rule(["x", "flag"], lambda rows: (rows.x + rows.flag > 0) * 1, [0, 1])
    report = certify.assess(data=data, model=model, protected=["sex"], scheme=scheme(UNAWARE))
    assert report.verdict == "fail"
