import json
import shlex

import numpy as np
import pandas as pd
import pytest
import skops.io
import yaml
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

import certify
from tests.simulations.comparing import plain_thompson
from tests.support import (
    BODY,
    ERRORS,
    FLOOR,
    RATIO,
    VARIANCE,
    Rule,
    given,
    people,
    pipeline,
    scheme,
)

TARGET = {"label": "y", "favorable": "yes", "protected": ["sex"]}


@pytest.fixture
def field(project):
    train = people(seed=1)
    biased = train.assign(y=train.y.where((train.sex == "Male") | (train.x > 0.5), "no"))
    for name, model in (
        ("good", pipeline(train)),
        ("biased", pipeline(biased, ("x", "sex"))),
        ("constant", DummyClassifier().fit(train[["x"]], train.y)),
    ):
        project.write(f"models/{name}.skops", skops.io.dumps(model))
    project.prepare(
        people(5000).assign(id=range(5000)),
        VARIANCE,
        ERRORS,
        FLOOR,
        RATIO,
        model="models/good.skops",
        **TARGET,
    )
    return project


def compare(project, *names, requirement="variance", flags=()):
    models = [word for name in names for word in ("--model", f"./models/{name}.skops")]
    arguments = [
        "target.yaml",
        "--scheme",
        "scheme.yaml",
        "--requirement",
        requirement,
        "--out",
        "c",
    ]
    result = project.run("compare", *arguments, *models, *flags)
    if result.code in (0, 3) and (project / "c").exists():
        result.stored = json.loads((project / "c/comparison.json").read_text())
        result.page = (project / "c/dossier.html").read_text("utf-8")
    return result


@pytest.mark.parametrize("flags", [[], ["--method", "thompson", "--simulations", 20]])
def test_the_fairer_model_wins_and_the_printed_command_certifies_it_on_unseen_rows(field, flags):
    result = compare(field, "biased", "good", flags=flags)
    stored = result.stored
    assert (result.code, stored["winner"], stored["cautions"]) == (0, "./models/good.skops", [])
    assert (
        sum(arm["draws"] for arm in stored["arms"]) == 1401
        if flags
        else stored["arms"][0]["draws"] < 200
    )
    assert ("simulated 20 times" in result.page) == bool(flags)
    assert [values for values, _ in stored["examples"][0]["answers"]] == [
        {"sex": "Female"},
        {"sex": "Male"},
    ]

    assert field.run(*shlex.split(stored["command"])[1:]).code == 0
    assert stored["command"] in result.out
    (field / "c-run").rename(field / "run")
    assert field.report["rows"] == 1500
    assert "rows that the comparison set aside, which had no part" in field.dossier
    assert field.issue(*BODY).code == 0
    assert "good.skops wins" in field.verify("--run", "run").out
    field.write("run/attachments/1-comparison.json", json.dumps({**stored, "winner": None}))
    assert field.verify("--run", "run").code == 1
    field.redigest()
    assert field.issue("--out", "again.json").code == 1


@pytest.mark.parametrize("saved", ["csv", "parquet"])
def test_no_candidate_ever_sees_a_row_or_a_person_that_is_set_aside(project, saved):
    data, seen = people(1200).assign(person=np.arange(1200) // 2), set()
    getattr(data, f"to_{saved}")(project / "data", index=False)

    def model(cut):
        def predict(frame):
            seen.update(frame.person if len(frame) > 1 else ())  # One row tries whether it loads.
            return np.where(frame.x > cut, "yes", "no")

        return Rule(["x", "person"], predict, ["no", "yes"])

    models = {"a": model(-0.5), "b": model(1)}
    result = certify.compare(
        None,
        scheme(ERRORS, FLOOR),
        requirement="errors",
        models=models,
        data="data",
        unit="person",
        out="c",
        **TARGET,
    )
    aside = getattr(pd, f"read_{saved}")(project / f"c/set-aside.{saved}")
    assert (result.winner, len(aside), len(seen)) == ("a", 360, 420)
    assert seen.isdisjoint(aside.person)
    assert list(aside) == list(data)
    assert "a wins" in result._repr_html_()


def test_thompson_on_real_models_makes_the_plain_versions_draws():
    from certify.comparator.holdout import split

    data, cuts = people(700), (-0.5, -0.2, 0.2)
    models = {
        str(cut): Rule(["x"], lambda f, cut=cut: np.where(f.x > cut, "yes", "no"), ["no", "yes"])
        for cut in cuts
    }
    settings = {
        "method": "thompson",
        "burn_in": 200,
        "simulations": 0,
        "seed": 5,
        "data": data,
        "label": "y",
    }
    result = certify.compare(None, scheme(ERRORS), requirement="errors", models=models, **settings)
    rows = data.iloc[split(np.ones(700, dtype=bool), 0.3, 5)[0]]
    _, drawn = plain_thompson(
        lambda arm, at: (rows.x.iloc[at] > cuts[arm]) == (rows.y.iloc[at] == "yes"),
        3,
        len(rows),
        200,
        5,
    )
    assert [arm.draws for arm in result.arms] == np.bincount(drawn).tolist()


def test_a_constant_model_cannot_win_on_fairness(field):
    result = compare(field, "constant", "biased")
    assert result.stored["winner"] == "./models/biased.skops"
    for place in (result.out, result.page):
        assert "constant.skops is left out. It gives every row the same prediction" in place
        assert "cannot be certified" in place


@pytest.mark.parametrize("flags", [[], ["--method", "thompson", "--simulations", 5]])
def test_when_the_rows_run_out_it_is_undecided(field, flags):
    field.write("data.csv", people(300))
    field.write("models/twin.skops", (field / "models/good.skops").read_bytes())
    result = compare(field, "good", "twin", flags=flags)
    assert (result.code, result.stored["winner"], result.stored["command"]) == (3, None, None)
    assert "Undecided" in result.page


def test_a_row_without_an_answer_counts_against_a_model_and_an_unlabelled_one_against_none():
    data = people(2000).assign(y=lambda frame: frame.x.gt(0).astype(float).mask(frame.age > 60))
    shy = Rule(["x"], lambda f: np.where(f.x.abs() < 1, np.nan, f.x > 0), [0, 1])
    models = {"shy": shy, "fair": Rule(["x"], lambda f: (f.x > 0.1).astype(int), [0, 1])}
    result = certify.compare(
        None, scheme(ERRORS), requirement="errors", models=models, data=data, label="y"
    )
    assert result.winner == "fair"
    assert result.arms[0].draws < result.arms[0].scored
    assert "gave no prediction" in result.arms[0].warnings[-1]


@pytest.mark.parametrize(
    ("names", "requirement", "flags", "says"),
    [
        (["good", "biased"], "floor", [], 'Compare on "variance", "errors" or "ratio"'),
        (["good", "biased"], "ratio", ["--method", "thompson"], "Leave out --method"),
        (["good", "biased"], "varience", [], 'Did you mean "variance"'),
        (["good"], "errors", [], "from 2 to"),
        (["good", "good"], "errors", [], "twice"),
        (["good", "god"], "errors", [], 'Did you mean "good.skops"'),
        (["good", "biased"], "errors", ["--burn-in", 5], "does not take --burn-in"),
        (["good", "biased"], "errors", ["--epsilon", -1], "at least 0"),
        (["good", "biased"], "errors", ["--set-aside", 30], "like 0.3"),
    ],
)
def test_bad_usage_is_refused_and_leaves_nothing(field, names, requirement, flags, says):
    result = compare(field, *names, requirement=requirement, flags=flags)
    assert result.code == 2
    assert says in result.err
    assert not (field / "c").exists()


def test_attaching_needs_the_same_model_and_the_rows_that_chose_it_give_no_pass(field):
    compare(field, "biased", "constant", requirement="errors")
    arguments = [
        "assess",
        "target.yaml",
        "--scheme",
        "scheme.yaml",
        "--attach",
        "c",
        "--out",
        "run",
    ]
    assert "none is the model file" in field.run(*arguments).err
    (field / "c").rename(field / "earlier")
    compare(field, "biased", "good")
    assert field.run(*arguments).code == 3
    assert "on the rows that chose it" in field.finding["reasons"][0]

    data = pd.read_csv(field / "data.csv")
    fresh = people(1500, seed=7).assign(id=range(1500))
    copies = [data[::-1].iloc[:2000, ::-1].drop(columns="id"), pd.concat([fresh, data[-300:]])]
    for rows, code in [*((copy, 3) for copy in copies), (fresh, 0)]:
        rows.to_parquet(field / "other.parquet")
        field.prepare(field / "other.parquet", ERRORS, model="models/good.skops", **TARGET)
        assert field.run(*arguments, "--overwrite").code == code
        assert ("on the rows that chose it" in field.warnings) == bool(code)


def cut_at(cut):
    return Rule(["x"], lambda f: np.where(f.x > cut, "yes", "no"), ["no", "yes"])


def on_errors(models, data, limit=0.3, **settings):
    alone = scheme({**ERRORS, "at_most": limit})
    return certify.compare(
        None, alone, requirement="errors", models=models, data=data, label="y", **settings
    )


def test_a_winner_that_was_trained_on_these_rows_gets_a_caution_and_no_pass():
    data = people(1000)
    models = {"memory": pipeline(data, last=DecisionTreeClassifier()), "honest": cut_at(-0.5)}
    result = on_errors(models, data, train_data=data)
    assert (result.winner, result.arms[0].verdict) == ("memory", "inconclusive")
    assert "100.0% of the rows are also in the training data" in result.cautions[0]


def test_candidates_share_a_search_of_the_training_data_and_each_feels_it(monkeypatch):
    from certify.dataset import extras

    opened, original = [], extras.open_other
    monkeypatch.setattr(extras, "open_other", lambda *a: opened.append(a) or original(*a))
    data, models = people(1000), {name: cut_at(-0.5 + int(name) / 100) for name in "0123"}
    both = scheme(ERRORS, {**ERRORS, "id": "other"})
    for train, verdict in ((data, "inconclusive"), (people(1000, seed=1), "pass")):
        opened.clear()
        result = certify.compare(
            None, both, requirement="errors", models=models, data=data, label="y", train_data=train
        )
        assert [arm.others[0].verdict for arm in result.arms] == [verdict] * 4
        assert len(opened) == 2  # For the comparison's own rows, and for the standings.


def test_a_few_rows_counterfactuals_share_a_call_and_give_the_right_share():
    sizes = []

    def biased(frame):
        sizes.append(len(frame))
        return (frame.x + 0.5 * (frame.sex == "Male") + 0.3 * (frame.city == "B") > 0) * 1

    data = people(16)
    models = {name: Rule(["x", "sex", "city"], biased, [0, 1]) for name in "ab"}
    target = {"data": data, "protected": ["sex", "city"]}
    result = certify.compare(
        target, scheme(VARIANCE), requirement="variance", models=models, set_aside=0
    )
    assert sizes.count(16 * 5) == 2  # Each row has five other combinations.
    assert result.arms[0].estimate == ((data.x > -0.8) & (data.x <= 0)).mean()


def test_too_few_labels_give_a_caution_and_none_give_no_false_advice():
    from certify.comparator.sentences import assurance

    data, models = people(2000), {"a": cut_at(-0.5), "b": cut_at(0.5)}
    half = data.assign(y=data.y.where(data.index < 1000))
    at_random = {"labels-missing-at-random": "A coin chose them."}
    result = on_errors(models, half, set_aside=0, assumptions=at_random)
    assert "50.0% of the rows are unlabelled" in result.cautions[0]
    assert all("A coin chose them." in text for text in (repr(result), result._repr_html_()))
    assert "No row could be scored" in assurance(on_errors(models, data.assign(y=None)))


def test_blanking_the_labels_of_a_models_errors_makes_it_no_winner():
    """The labels change at 50. So one model errs on 20% of the rows, and the other on 5%."""
    data = pd.DataFrame({"x": np.arange(4000) / 40}).eval("y = x > 50")
    data = data.assign(y=data.y.map({True: "yes", False: "no"}).mask(data.x.between(50, 70)))
    result = on_errors({"worse": cut_at(70), "better": cut_at(45)}, data, limit=0.1)
    assert (result.winner, result.arms[0].verdict) == (None, "inconclusive")
    assert "labels-missing-at-random" in result.reasons[-1]


def test_a_few_blank_labels_leave_a_clear_winner_and_its_pass():
    data = people(3000).assign(y=lambda frame: frame.y.mask(frame.index % 100 == 0))
    result = on_errors({"a": cut_at(-0.5), "b": cut_at(-0.2)}, data)
    assert (result.winner, result.arms[0].verdict, result.cautions) == ("a", "pass", [])


def test_a_strict_spec_with_unanswered_rows_is_inconclusive_in_every_command(project):
    strict = {"id": "same", "spec": "testability/repeatability", "at_most": 0.5}
    train, data = people(seed=1), people(16)
    data.loc[0, "city"] = "unseen"
    project.write("other.skops", skops.io.dumps(pipeline(train[:500])))
    result = project.assess(data, strict, model=pipeline(train))
    assert result.code == 3
    models = ["model.skops", "other.skops"]
    compared = certify.compare(
        "target.yaml", "scheme.yaml", requirement="same", models=models, set_aside=0
    )
    flags = ["--scheme", "scheme.yaml", "--state", "state"]
    watched = project.run("monitor", "target.yaml", "data.csv", *flags)
    assert ([arm.verdict for arm in compared.arms], watched.code) == (["inconclusive"] * 2, 3)
    for said in (project.finding["reasons"], compared.arms[0].reasons, watched.out.split()):
        assert "One case would fail this" in " ".join(said)


def test_the_page_withholds_the_rate_of_a_small_group():
    data = people(2000).assign(sex=lambda frame: frame.sex.mask(frame.index < 3, "Other"))
    data.loc[:2, "x"] = [-5, -5.1, -5.2]
    result = certify.compare(
        None,
        scheme(ERRORS, RATIO),
        requirement="errors",
        models={"a": cut_at(-0.5), "b": cut_at(1)},
        data=data,
        set_aside=0,
        **TARGET,
    )
    rates = data[3:].x.gt(-0.5).groupby(data.sex).mean()
    assert result.arms[0].others[0].estimate == 0
    assert "&lt;br&gt;0.00&lt;" not in result._repr_html_()
    assert f"&lt;br&gt;{rates.min() / rates.max():.2f}" in result._repr_html_()


@pytest.mark.parametrize(
    ("limit", "verdict"), [(0.3, "fail"), (0.4, "inconclusive"), (0.5, "pass")]
)
def test_a_winners_verdict_does_not_suffer_from_how_few_rows_chose_it(limit, verdict):
    data = pd.DataFrame({"x": np.arange(2000) % 10, "y": "yes"})
    result = on_errors({"a": cut_at(3.5), "b": cut_at(9)}, data, limit=limit)
    winner, loser = result.arms
    assert (winner.verdict, bool(result.cautions)) == (verdict, verdict != "pass")
    assert winner.draws < 50
    assert (winner.scored + winner.further == 1400) == (verdict == "inconclusive")
    assert (winner.cases, loser.further) == (winner.scored + winner.further, 0)
    assert "no other model beats it by more than 1 percentage point." in str(result)


@pytest.mark.parametrize(("cut", "constant"), [(np.inf, True), (1998.5, False)])
def test_whether_a_winner_is_constant_does_not_depend_on_the_rows_drawn(cut, constant):
    data = pd.DataFrame({"x": range(2000), "sex": ["f", "m"] * 1000})
    models = {
        "quiet": cut_at(cut),
        "biased": Rule(["sex"], lambda f: np.where(f.sex == "m", "yes", "no"), ["no", "yes"]),
    }
    result = certify.compare(
        None,
        scheme({**VARIANCE, "at_most": 0.5}),
        requirement="variance",
        models=models,
        data=data,
        protected=["sex"],
        set_aside=0,
    )
    assert result.winner == ("biased" if constant else "quiet")
    assert result.arms[0].verdict == ("inconclusive" if constant else "pass")


def test_the_winners_target_reads_parquet_as_the_comparison_did(field):
    people(1000).to_parquet(field / "data.parquet")
    field.prepare(field / "data.parquet", VARIANCE, **TARGET, read={"text": ["city"]})
    assert compare(field, "good", "biased").code == 0
    assert yaml.safe_load((field / "c/winner.yaml").read_text())["read"] == {"text": ["city"]}


def test_models_are_told_apart_by_their_folders_and_named_in_errors(field):
    for folder, name in (("v1", "good"), ("v2", "biased")):
        field.write(f"models/{folder}/m.skops", (field / f"models/{name}.skops").read_bytes())
    field.write("models/other.skops", skops.io.dumps(pipeline(people().assign(z=1), ["z"])))
    assert "With ./models/other.skops" in compare(field, "good", "other").err
    assert "not valid UTF-8" in compare(field, "good", "caf\udce9").err
    result = compare(field, "v1/m", "v2/m", "biased")
    assert [arm["name"] for arm in result.stored["arms"]] == [
        "v1/m.skops",
        "v2/m.skops",
        "biased.skops",
    ]
    assert "other requirements took 10,500 more" in result.out


def test_explanations_do_not_rest_on_rows_that_are_set_aside():
    from certify.comparator.holdout import split

    data, seen = pd.DataFrame({"x": np.arange(100.0), "z": np.arange(100) % 2}), set()

    def predict(frame):
        seen.update(frame.x if len(frame) > 1 else ())  # One row tries whether it loads.
        return frame.x + frame.z

    reasons = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.05}
    models = {"a": Rule(["x", "z"], predict), "b": Rule(["x", "z"], lambda frame: frame.x)}
    alone = scheme(given(reasons, forbidden=["z"]))
    assert (
        certify.compare(None, alone, requirement="reasons", models=models, data=data).winner == "b"
    )
    assert seen == set(split(np.ones(100, dtype=bool), 0.3, 0)[0])


def test_the_printed_command_runs_from_a_folder_that_looks_like_an_option(field):
    models = ["models/good.skops", "models/biased.skops"]
    result = certify.compare(
        "target.yaml", "scheme.yaml", requirement="variance", models=models, out="-c"
    )
    assert field.run(*shlex.split(result.command)[1:]).code == 0


def test_a_classifier_of_amounts_has_a_variance_when_the_task_is_regression(project):
    data = pd.DataFrame({"sex": ["f", "m"], "bail": [100, 300]})
    model = pipeline(data, ["sex"], "bail", DecisionTreeClassifier())
    project.assess(
        data, given(VARIANCE, threshold=200), model=model, protected=["sex"], task="regression"
    )
    assert project.evidence("variance").score.tolist() == [10_000, 10_000]
