"""Rows that repeat each other, a person or the training data do not count as fresh cases."""

import uuid

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dataset.duplicates import match_beyond_chance
from certify.dossier.pages import render_dossier
from tests.support import ERRORS, RATIO, Rule, people, reasons, scheme

RECORDED = {"prediction": "p", "label": "y"}
ADULT = {"prediction": "p", "label": "income", "protected": ["sex", "race"]}
MODEL = Rule(["x", "z", "w"], lambda rows: np.where(rows.x > 0, "yes", "no"), ["no", "yes"])


def assess(data, *requirements, **target):
    return certify.assess(data=data, scheme=scheme(*requirements or [ERRORS]), **target)


def cases(rows, seed=0):
    """MODEL is wrong on every tenth."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["x", "z", "w"])
    said = table.x > 0
    outcomes = {"y": said ^ (np.arange(rows) % 10 == 0), "p": said}
    words = {name: np.where(flags, "yes", "no") for name, flags in outcomes.items()}
    return table.assign(sex=random.choice(["F", "M"], rows), **words)


def panel(name, ids):
    """Sixty people in twelve months, whose inputs move a little."""
    table = pd.concat([cases(60).assign(**{name: ids}, month=month) for month in range(12)])
    table[["z", "w"]] += np.random.default_rng(1).normal(0, 0.05, (720, 2))
    return table


@pytest.mark.parametrize("target", [{"model": MODEL, "label": "y"}, RECORDED])
@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("CustomerID", range(60)),
        ("column_7", [f"{number:x}-k" for number in range(60)]),
        ("ref", range(10**15, 10**15 + 60 * 9973, 9973)),
    ],
)
def test_a_repeating_id_blocks_under_any_name(name, ids, target):
    data = panel(name, ids).drop(columns=[] if "model" in target else ["x"])
    (finding,) = assess(data, **target).findings
    assert (finding.verdict, reasons(finding)[0]) == ("inconclusive", "repeating-id")
    assert f"unit: {name}" in finding.reasons[0]
    assert assess(data, **target, unit=name).findings[0].units == 60
    assert assess(data, **target, assumptions={"independent-rows": "Yes."}).verdict == "pass"


def test_a_row_number_as_the_unit_does_not_hide_the_person():
    data = panel("patient", range(60)).assign(line=range(720))
    assert "repeating-id" in reasons(assess(data, **RECORDED, unit="line").findings[0])


def test_copies_within_a_unit_are_no_duplicates():
    data = pd.concat([cases(300).assign(who=range(300))] * 4)
    report = assess(data, **RECORDED, unit="who")
    (finding,) = report.findings
    assert (report.verdict, report.setup.independence.duplicates) == ("pass", 0)
    assert (finding.n, finding.units, finding.estimate) == (1200, 300, pytest.approx(0.1))


def test_pasting_a_units_right_rows_cannot_carry_a_pass():
    data = cases(600).assign(who=np.arange(600) // 2, y="yes", p=["yes", "no"] * 300)
    pasted = pd.concat([data, *[data[::2]] * 9])
    (finding,) = assess(pasted, **RECORDED, unit="who").findings
    assert finding.estimate == pytest.approx(1 / 11)
    assert (finding.verdict, reasons(finding)[0]) == ("inconclusive", "pass-rests-on-duplicates")


@pytest.mark.parametrize("target", [{"model": MODEL, "label": "y"}, RECORDED])
def test_people_who_are_pasted_under_new_units_and_weights_are_duplicates(target):
    data = panel("who", range(60)).assign(wt=2)
    pasted = pd.concat([data, data.assign(who=data.who + 100, wt=1)]).sample(frac=1, random_state=0)
    report = assess(pasted, **target, unit="who", weight="wt")
    assert report.setup.independence.duplicates >= 700
    assert reasons(report.findings[0])[0] == "duplicates"


@pytest.mark.parametrize("name", ["patient", "ref"])
def test_an_id_may_repeat_within_a_unit_but_not_across_units(name):
    data = panel(name, np.random.default_rng(0).permutation(60))
    target = {"model": MODEL, "label": "y"}
    assert assess(data.assign(home=data[name] // 2), **target, unit="home").verdict == "pass"
    assert "repeating-id" in reasons(assess(data, **target, unit="month").findings[0])


def test_every_row_of_a_unit_is_compared_with_the_training_data():
    data = panel("who", range(60))
    training = data[data.month == 11].drop(columns="who")
    report = assess(data, model=MODEL, label="y", unit="who", train_data=training)
    assert report.setup.independence.in_training == 60


def test_categories_and_quantities_that_repeat_are_no_ids():
    random, data = np.random.default_rng(0), cases(6000)
    zips, age = random.integers(0, 400, 6000), random.integers(18, 90, 6000)
    data = data.assign(zip=zips, town=zips // 4, region_id=zips // 40, customer_age=age)
    data = data.assign(score=(data.x * 20).round(), account_number=10**15 + np.arange(6000))
    assert assess(data, **RECORDED, protected=["sex"]).verdict == "pass"
    older = pd.DataFrame({"years": age, "y": age > 40, "p": age > 45})
    assert assess(older, **RECORDED).verdict == "pass"


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("adult/test.csv.gz", {**ADULT, "weight": False}),
        ("adult/test.csv.gz", {**ADULT, "weight": "fnlwgt"}),
        (
            "compas.csv",
            {
                "prediction": "predicted_recid",
                "label": "two_year_recid",
                "protected": ["sex", "race"],
            },
        ),
    ],
)
def test_public_data_is_not_accused(public_data, name, target):
    data = pd.read_csv(public_data / name)
    data["p"] = data[target["label"]]
    report = assess(data, {**ERRORS, "at_most": 0.4}, **target)
    assert report.verdict == "pass"


def test_a_few_copies_cannot_carry_a_small_group():
    data = cases(20_000).assign(g="a", p=np.where(np.arange(20_000) % 2, "yes", "no"))
    data.loc[:59, "g"] = "b"
    target = {"prediction": "p", "favorable": "yes", "protected": ["g"]}
    assert assess(data, RATIO, **target).verdict == "inconclusive"
    (finding,) = assess(pd.concat([data, *[data[:60]] * 3]), RATIO, **target).findings
    assert finding.lower > 0.8
    assert (finding.verdict, reasons(finding)[0]) == ("inconclusive", "pass-rests-on-duplicates")


def test_a_few_training_rows_cannot_carry_a_small_group():
    data = cases(20_000).assign(g="a", p=np.where(np.arange(20_000) % 2, "yes", "no"))
    data.loc[:239, "g"] = "b"
    target = {"prediction": "p", "favorable": "yes", "protected": ["g"]}
    assert assess(data, RATIO, **target, train_data=cases(500, 1)).verdict == "pass"
    (finding,) = assess(data, RATIO, **target, train_data=data[:180]).findings
    assert reasons(finding) == ["pass-rests-on-training-rows"]


@pytest.mark.parametrize(
    "save",
    [
        lambda rows, path: rows.astype(dict.fromkeys("xzw", "float32")).to_parquet(
            path / "t.parquet"
        ),
        lambda rows, path: rows.to_csv(path / "t.csv", index=False, float_format="%.4f"),
        lambda rows, path: rows.to_csv(
            path / "t.csv", index=False, float_format="%.6g", sep=";", decimal=","
        ),
        lambda rows, path: rows.to_json(path / "t.jsonl", orient="records", lines=True),
        lambda rows, path: rows[::-1].assign(y="other").to_excel(path / "t.xlsx", index=False),
    ],
)
def test_overlap_is_found_in_whatever_format_the_training_data_has(tmp_path, save):
    save(cases(600), tmp_path)
    target = {"model": MODEL, "label": "y", "train_data": next(tmp_path.iterdir())}
    assert assess(cases(600)[:400], **target).setup.independence.in_training >= 390
    assert assess(cases(400, seed=1), **target).verdict == "pass"


@pytest.mark.parametrize("opening", [0, 100])
def test_dormant_accounts_are_neither_duplicates_nor_overlap(opening):
    def accounts(seed):
        table = cases(4000, seed).assign(account=np.arange(4000) + 10_000 * seed)
        table.loc[:1199, ["x", "z", "w", "y", "p"]] = 0, opening, 0, "no", "no"
        return table

    for target in ({"model": MODEL, "label": "y"}, RECORDED):
        report = assess(accounts(1), **target, train_data=accounts(2))
        found = report.setup.independence
        assert (report.verdict, found.duplicates, found.in_training, report.assumptions) == (
            "pass",
            0,
            0,
            [],
        )


def test_one_row_that_is_pasted_with_fresh_ids_is_no_dormant_account():
    data = pd.concat([cases(300), *[cases(300)[1:2]] * 700]).assign(account=range(1000))
    assert assess(data, **RECORDED).setup.independence.duplicates == 700


def test_training_data_that_cannot_show_overlap_leaves_it_assumed():
    data = cases(500)
    report = assess(
        data,
        **RECORDED,
        train_data=data.rename(columns=lambda name: name if name == "y" else f"old_{name}"),
    )
    assert [item.id for item in report.assumptions] == ["unseen-in-training"]


def coarse(rows, seed):
    """Few columns of small whole numbers, so that hardly any row is rare."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.integers(-20, 20, rows), "z": random.poisson(3, rows)})
    table["w"] = random.geometric(0.5, rows)
    return table.assign(y=np.where((table.x > 0) ^ (random.random(rows) < 0.05), "yes", "no"))


@pytest.mark.parametrize("rows", [slice(None), slice(2500), slice(200, None)])
def test_overlap_is_found_although_hardly_any_row_is_rare(rows):
    everything = coarse(6000, 0)
    target = {"model": MODEL, "label": "y", "train_data": everything[rows]}
    report = assess(everything[:2500], **target)
    (finding,) = report.findings
    assert finding.verdict == "inconclusive"
    assert "overlap-beyond-chance" in reasons(finding)
    assert b"it cannot be told how many the model was" in render_dossier(report)


@pytest.mark.parametrize("prepare", [lambda rows: rows, pd.DataFrame.drop_duplicates])
def test_rows_that_match_the_training_data_by_chance_are_only_assumed_unseen(prepare):
    report = assess(coarse(2500, 0), model=MODEL, label="y", train_data=prepare(coarse(6000, 1)))
    assert report.verdict == "pass"
    assert [item.id for item in report.assumptions] == ["unseen-in-training"]
    assert str(report).splitlines()[1].startswith("Assumed: The model was not trained on")


def test_separate_samples_do_not_match_beyond_chance_where_the_inequality_is_tight():
    random = np.random.default_rng(0)
    for _ in range(200):
        own, others = random.integers(0, 1000, 1000), random.integers(0, 1000, 1500)
        assert not match_beyond_chance(own, np.append(others, [-1] * 5))


def test_people_who_are_in_the_training_data_block_without_a_unit_too():
    test, train = (people(300, seed).assign(p=lambda rows: rows.y) for seed in (0, 1))
    numbered = assess(
        test.assign(user_id=range(300)), **RECORDED, train_data=train.assign(user_id=range(300))
    )
    assert numbered.verdict == "pass"
    ids = [f"U{number * 7}" for number in range(300)]
    (finding,) = assess(
        test.assign(user_id=ids), **RECORDED, train_data=train.assign(user_id=ids)
    ).findings
    assert reasons(finding) == ["shared-units", "assumption-lifts"]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.round(7),
        lambda rows: rows.assign(**{n: rows[n].map("{:.7g}".format).astype(float) for n in "xzw"}),
        lambda rows: rows.astype(dict.fromkeys("xzw", "float16")),
        lambda rows: rows.assign(w=np.nan),
        lambda rows: rows.assign(w=rows.w * 1000 + 50_000),
        lambda rows: rows.assign(split="train", sex=rows.sex == "F"),
    ],
)
@pytest.mark.parametrize("target", [{"model": MODEL, "label": "y"}, RECORDED])
def test_other_digits_or_one_other_column_do_not_hide_overlap(change, target):
    target = {**target, "train_data": change(cases(600))}
    copied = assess(cases(600)[:400].assign(split="test"), **target)
    assert copied.setup.independence.in_training >= 360
    fresh = assess(cases(400, seed=1).assign(split="test"), **target)
    assert (fresh.verdict, fresh.assumptions) == ("pass", [])


def test_training_data_on_another_scale_leaves_overlap_assumed():
    scaled = cases(500).assign(**{name: cases(500)[name] * 1000 + 50_000 for name in "xzw"})
    report = assess(cases(500), model=MODEL, label="y", train_data=scaled)
    assert [item.id for item in report.assumptions] == ["unseen-in-training"]


@pytest.mark.parametrize(("own", "theirs"), [("customer_id", "CustomerID"), ("loan_id", "loan_id")])
def test_shared_ids_block_however_the_column_is_spelt(own, theirs):
    ids = [f"K{number * 7919:x}" for number in range(300)]
    test, train = cases(300).assign(**{own: ids}), cases(300, seed=1).assign(**{theirs: ids})
    assert reasons(assess(test, **RECORDED, train_data=train).findings[0])[0] == "shared-units"


def test_a_unit_that_the_training_data_lacks_leaves_it_assumed():
    report = assess(cases(300).assign(k=range(300)), **RECORDED, unit="k", train_data=cases(300, 1))
    assert [item.id for item in report.assumptions] == ["unseen-in-training"]


@pytest.mark.parametrize(
    "ids",
    [
        [uuid.UUID(int=number) for number in range(60)],
        [bytes([200, number]) for number in range(60)],
        [{"oid": number} for number in range(60)],
        list(pd.period_range("2020-01", periods=60, freq="D")),
    ],
)
def test_an_id_of_any_type_blocks_if_it_repeats_and_is_harmless_if_not(ids):
    (finding,) = assess(panel("customer_id", ids), model=MODEL, label="y").findings
    assert reasons(finding)[0] == "repeating-id"
    assert assess(cases(60).assign(customer_id=ids), model=MODEL, label="y").verdict == "pass"


def test_an_id_blocks_as_the_index_as_an_input_and_with_few_people():
    def first_reason(data, model=MODEL):
        return reasons(assess(data, model=model, label="y").findings[0])[0]

    data = panel("ref", np.random.default_rng(0).permutation(60))
    assert first_reason(data.set_index("ref")) == "repeating-id"
    assert first_reason(data, Rule([*"xzw", "ref"], MODEL.predict, ["no", "yes"])) == "repeating-id"
    assert first_reason(data[data.ref < 8].rename(columns={"ref": "subject"})) == "repeating-id"


def test_flags_counts_branches_counties_and_grades_are_no_ids():
    random, data = np.random.default_rng(0), cases(4000)
    data["email"], data["has_customer_id"] = random.choice(["yes", "no"], 4000), data.x > 1
    data["household_number"], data["branch_id"] = random.integers(1, [[7], [500]], (2, 4000))
    assert assess(data, **RECORDED, protected=["sex"]).verdict == "pass"
    score = (data.x * 10).apply(np.ceil)
    graded = data[["sex", "y", "p"]].assign(score=score, grade=score // 8, limit=score // 4 * 100)
    assert assess(graded, **RECORDED, protected=["sex"]).verdict == "pass"
    county = random.integers(0, 60, 4000)
    data = data.assign(county=county, z=data.z[county].values, w=data.w[county].values)
    assert assess(data, model=MODEL, label="y", protected=["sex"]).verdict == "pass"


def test_a_large_training_table_meets_one_amount_by_chance_and_that_is_no_overlap():
    test, train = cases(3000).drop(columns=["z", "w"]), cases(200_000, seed=1)
    report = assess(test, **RECORDED, train_data=train)
    assert (report.verdict, report.assumptions) == ("pass", [])


def beside_noise(data):
    noise = np.random.default_rng(2).integers(500, size=(len(data), 40))
    return pd.concat([pd.DataFrame(noise).add_prefix("n"), data.reset_index(drop=True)], axis=1)


def test_pasted_rows_are_found_among_many_unused_columns():
    data = beside_noise(cases(600))
    assert assess(data, **RECORDED).setup.independence.duplicates == 0
    pasted = pd.concat([data, data[:70]]).assign(line=range(670))
    assert assess(pasted, **RECORDED).setup.independence.duplicates == 70


def test_a_repeating_id_is_found_among_many_unused_columns():
    data = beside_noise(panel("ref", range(7000, 7060)))
    (finding,) = assess(data, model=MODEL, label="y").findings
    assert "unit: ref" in finding.reasons[0]


def visits(ids):
    """Sixty people in twelve visits. The output stays, but a tenth of the errors come at random."""
    data = panel("ref", ids).reset_index(drop=True)
    is_wrong = np.random.default_rng(3).random(720) < 0.1
    return data.assign(y=np.where((data.x > 0) ^ is_wrong, "yes", "no"))


@pytest.mark.parametrize("ids", [range(7000, 7060), [f"r{number}" for number in range(60)]])
@pytest.mark.parametrize("noise", [20, 70])
def test_no_number_of_unrelated_columns_or_inputs_hides_an_id(ids, noise):
    unrelated = pd.DataFrame(np.random.default_rng(2).normal(size=(720, noise))).add_prefix("n")
    data = unrelated.join(visits(ids))
    model = Rule([*unrelated, *"xzw"], MODEL.predict, ["no", "yes"])
    for target in (RECORDED, {"model": model, "label": "y"}):
        assert "unit: ref" in assess(data, **target).findings[0].reasons[0]
    unlabelled = {"model": model, "favorable": "yes", "protected": ["sex"]}
    (finding,) = assess(data, {**RATIO, "at_least": 0.1}, **unlabelled).findings
    assert "unit: ref" in finding.reasons[0]


def test_one_trait_and_an_output_that_stay_the_same_show_a_person():
    data = beside_noise(visits(range(7000, 7060)).drop(columns=["x", "z", "sex"]))
    assert "unit: ref" in assess(data, **RECORDED).findings[0].reasons[0]


def test_a_score_or_a_reason_that_fixes_a_few_of_many_columns_is_no_id():
    data = beside_noise(cases(2000))
    score = (data.x * 20).apply(np.ceil)
    graded = data.assign(score=score, grade=score // 8, limit=score // 4 * 100, cube=score**3)
    assert assess(graded, **RECORDED).verdict == "pass"
    code = np.random.default_rng(1).integers(6, size=2000) * 2 + (data.x > 0)
    reason = "reason " + code.astype(str)
    coded = data.assign(code=code, reason=reason).join(pd.get_dummies(reason))
    assert assess(coded, **RECORDED).verdict == "pass"


@pytest.mark.parametrize("fresh_ids", [False, True])
def test_resampled_rows_are_called_copies_and_an_age_is_no_id(public_data, fresh_ids):
    few = pd.read_csv(public_data / "compas.csv").sample(60, random_state=4)
    data = few.sample(3000, replace=True, random_state=0)
    data = data.assign(id=range(3000)) if fresh_ids else data
    (finding,) = assess(data, prediction="predicted_recid", label="two_year_recid").findings
    assert "duplicates" in reasons(finding)
    assert "repeating-id" not in reasons(finding)


def test_a_share_of_overlap_says_that_it_counts_only_rare_rows():
    data = cases(400)
    report = assess(data, model=MODEL, label="y", train_data=data)
    assert "counting only those too rare to match by chance" in report.warnings[0]
