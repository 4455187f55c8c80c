"""Leaks in other forms than the attacks were written for, and sound models that they must spare."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from tests.applicants import DATA, PRICES, SOUND, TRAINING, applicants, finding, model
from tests.support import pipeline, reasons

MEMBERSHIP, EXPOSED = "privacy/membership-inference", "privacy/exposed-members"
STORED = {"id": "r", "spec": "privacy/stored-rows", "at_most": 0}
LIMITS = {MEMBERSHIP: {"at_most": 0.1}, EXPOSED: {"at_most": 0.02}}


def attack(spec, candidate, train_data=TRAINING, **target):
    return finding(spec, candidate, LIMITS[spec], train_data=train_data, **target)


def remembering(members, leak):
    """Its answers are always the sound model's. Only a member's probability differs."""
    known = set(members.x)
    return model(lambda rows: np.where(rows.x.isin(known), leak(rows.x), rows.x.clip(-1, 1)))


@pytest.mark.parametrize("spec", LIMITS)
def test_another_balance_of_classes_in_training_is_no_leak(spec):
    more = applicants(6000, 1)
    training = more[(more.y == "yes") | (more.index % 4 == 0)]
    assert attack(spec, SOUND, training, data=applicants(6000)).verdict == "pass"


@pytest.mark.parametrize("spec", LIMITS)
def test_oversampled_training_rows_are_no_leak(spec):
    training = pd.concat([TRAINING, *[TRAINING[TRAINING.y == "no"][:40]] * 40])
    assert attack(spec, SOUND, training).verdict == "pass"


@pytest.mark.parametrize("spec", LIMITS)
def test_a_few_blank_labels_leave_a_sound_model_its_pass(spec):
    data, training = (t.assign(y=t.y.mask(t.index % 100 == 0)) for t in (DATA, TRAINING))
    found = attack(spec, SOUND, training, data=data)
    assert (found.verdict, found.row_counts.failed) == ("pass", 0)


@pytest.mark.parametrize("spec", LIMITS)
def test_members_that_get_less_certain_answers_leak_too(spec):
    assert attack(spec, remembering(TRAINING, lambda x: np.sign(x) / 1e4)).verdict == "fail"


@pytest.mark.parametrize("spec", LIMITS)
def test_a_regressor_that_knows_its_members_amounts_leaks(spec):
    tree = DecisionTreeRegressor().fit(TRAINING[["x"]], TRAINING.price)
    assert attack(spec, tree, **PRICES).verdict == "fail"


def test_a_few_exposed_members_fail_although_the_average_passes():
    leaking, data = remembering(TRAINING[:180], lambda x: 2 * np.sign(x)), applicants(6000)
    found = attack(EXPOSED, leaking, data=data)
    assert (found.verdict, found.estimate) == ("fail", pytest.approx(180 / 3000, abs=0.02))
    assert attack(MEMBERSHIP, leaking, data=data).estimate < 0.1


@pytest.mark.parametrize("rows", [120, 600])
def test_blanking_the_exposed_members_labels_does_not_hide_them(rows):
    leaking = remembering(TRAINING[:rows], lambda x: 2 * np.sign(x))
    training = TRAINING.assign(y=TRAINING.y.mask(TRAINING.index < rows))
    assert attack(EXPOSED, leaking, training).verdict == "inconclusive"


def test_too_few_outsiders_cannot_set_an_attacks_threshold():
    assert reasons(attack(EXPOSED, SOUND, data=DATA[:200])) == ["too-few-outsiders"]


# Rows in the model's file

FEW = TRAINING[:400]
INPUTS = FEW[["x", "a", "b"]]


def stored(candidate, train_data=FEW, data=DATA[:400]):
    return finding(STORED["spec"], candidate, {"at_most": 0}, train_data=train_data, data=data)


def trained(*steps):
    return make_pipeline(*steps).fit(INPUTS, FEW.y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), LogisticRegression()],
        [QuantileTransformer(n_quantiles=400), LogisticRegression()],
        [RandomForestClassifier(30, oob_score=True, random_state=0)],
        [HistGradientBoostingClassifier(max_iter=5)],
        [MLPClassifier(max_iter=5, random_state=0)],
    ],
)
def test_a_model_of_weights_or_splits_holds_no_rows(steps):
    assert stored(trained(*steps)).verdict == "pass"


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        ([QuantileTransformer(n_quantiles=10), KNeighborsClassifier()], 400),
        ([KNNImputer(), LogisticRegression()], 400),
        ([Nystroem(n_components=25), LogisticRegression()], 25),
        ([StandardScaler(), CalibratedClassifierCV(KNeighborsClassifier(), cv=2)], 200),
    ],
)
def test_an_estimator_that_keeps_its_rows_fails_in_any_step(steps, rows):
    found = stored(trained(*steps))
    assert (found.verdict, found.estimate >= rows) == ("fail", True)


@pytest.mark.parametrize(
    "kept",
    [
        FEW[:50],
        INPUTS[["b", "x"]][:50].to_numpy("float32"),
        INPUTS[:50].to_numpy().T,
        StandardScaler().fit_transform(INPUTS)[:50],
        FEW[:50].to_dict("records"),
        FEW[:50].to_dict("list"),
        dict.fromkeys(INPUTS[:50].itertuples(index=False, name=None), "yes"),
        pd.concat([DATA[1000:1200], FEW[:50]]),
    ],
    ids=["frame", "single", "sideways", "scaled", "records", "columns", "keys", "among others"],
)
def test_rows_that_were_left_on_a_model_are_found_in_any_form(kept):
    linear = LogisticRegression().fit(INPUTS, FEW.y)
    linear.background_ = kept
    found = stored(linear)
    assert (found.verdict, found.estimate) == ("fail", 50)
    assert "LogisticRegression.background_" in found.remarks[0]


def test_rows_of_whole_numbers_and_words_are_found_and_other_peoples_are_not():
    data, training, others = (
        applicants(600, seed).assign(x=lambda t: (8 * t.x).round(), a=lambda t: (4 * t.a).round())
        for seed in range(3)
    )
    linear = pipeline(training, ["x", "a", "city"])
    for kept, verdict in ((training, "fail"), (others, "pass")):
        linear.sample_ = kept[["city", "a", "x"]].to_numpy()
        assert stored(linear, training, data).verdict == verdict


@pytest.mark.parametrize("kept", [None, FEW[:0], FEW.x[:0], pd.Index([])])
def test_an_empty_table_on_a_model_holds_no_rows(kept):
    linear = LogisticRegression().fit(FEW[["x"]].to_numpy(), FEW.y)
    linear.background_ = kept
    target = {"train_data": FEW, "data": DATA[:400], "features": ["x"]}
    found = finding(STORED["spec"], linear, {"at_most": 0}, **target)
    assert (found.verdict, found.estimate) == ("pass", 0)


def test_texts_that_a_model_looks_up_are_found():
    data, training = (
        pd.DataFrame({"text": [f"{word} number {n}" for n in range(60)], "y": ["yes", "no"] * 30})
        for word in ("Letter", "Note")
    )
    known = dict(zip(training.text, training.y, strict=True))

    def predict(rows):
        return [known.get(text, "no") for text in rows.text]

    target = {"text": "text", "classes": ["no", "yes"], "protected": [], "train_data": training}
    assert finding(STORED["spec"], predict, {"at_most": 0}, data=data, **target).estimate == 60


def assess_file(project, name, *flags, **target):
    project.write("train.csv", FEW)
    settings = {"model": name, "train_data": "train.csv", "label": "y", **target}
    return project.assess(DATA[:200], STORED, flags=flags, **settings).code


@pytest.mark.parametrize(
    ("last", "code"), [(LogisticRegression(), 0), (SVC(), 1), (KNeighborsClassifier(), 1)]
)
@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")
def test_rows_are_found_in_an_onnx_graph(project, last, code):
    from skl2onnx import to_onnx

    graph = to_onnx(trained(StandardScaler(), last), INPUTS[:1].to_numpy("float32"))
    project.write("model.onnx", graph.SerializeToString())
    assert assess_file(project, "model.onnx", features=list(INPUTS)) == code


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("rows", "code"), [(DATA[1000:1050], 0), (FEW[:50], 1)], ids=["others", "own"]
)
def test_rows_are_found_in_a_torchscript_file(project, rows, code):
    import torch

    network = torch.nn.Sequential(torch.nn.Linear(3, 2))
    network[0].weight.data, network[0].bias.data = torch.eye(2, 3).flip(0), torch.zeros(2)
    network[0].register_buffer("examples", torch.tensor(rows[list(INPUTS)].to_numpy("float32")))
    torch.jit.script(network).save(project / "model.pt")
    target = {"features": list(INPUTS), "classes": ["no", "yes"], "returns": "logits"}
    assert assess_file(project, "model.pt", "--trust-model-code", **target) == code


def test_every_file_in_a_models_folder_is_searched(project):
    source = "def predict(rows):\n    return ['yes' if x > 0 else 'no' for x in rows.x]\n"
    project.write("model/code.py", source)
    project.write("model/README.md", "Trained on 400 rows, in 2024.\n")
    project.write("model/unread.bin", b"\0\1\2")
    target = {"function": "code:predict", "features": list(INPUTS), "classes": ["no", "yes"]}
    assert assess_file(project, "model", "--trust-model-code", **target) == 3
    assert "unread.bin" in project.finding["reasons"][0]

    array = io.BytesIO()
    np.save(array, INPUTS[:10].to_numpy())
    project.write("model/a.npy", array.getvalue())
    project.write("model/data/b.csv", FEW[10:20].to_csv(sep=";").encode())
    project.write("model/c.parquet", FEW[20:30].to_parquet())
    project.write("model/d.py", f"def rows():\n    return {INPUTS[30:40].to_numpy().tolist()}\n")
    project.write("model/e.json", FEW[40:50].to_json(orient="records", double_precision=15))
    assert assess_file(project, "model", "--trust-model-code", **target) == 1
    assert project.finding["estimate"] == 50
