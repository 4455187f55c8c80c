"""The table of speeds' rows for explanations, a whole scheme, comparisons and verification."""

import itertools
import json
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import pandas as pd
import shap
import skops.io
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import certify
from benchmarks.speed_tables import TARGET
from benchmarks.timing import Row, cpu_seconds, wall
from certify.comparator import holdout
from certify.comparator.bandit import Rule, value_remaining
from certify.explain.tables import BACKGROUND_ROWS
from examples import adult, connecticut

STORED = Path(__file__).parent.parent / "tests/stored/format-1"
PEER_ROWS = 40
BASELINE_SECONDS = 60
INMATES = [*connecticut.CODED, "age"]


def _timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def level_2(data: Path, work: Path) -> Row:
    """Seconds for each row, with the fitted pipeline in memory and all libraries imported.

    Ours is a whole assessment of the 16,281 test rows, with set-up, bounds and dossier. shap gets
    a background of the same size and its default settings. Its first row compiles its code and
    is not timed, and nor is its set-up. It takes no text, so it hands the pipeline coded rows.
    """
    training, test = (adult.read_adult(data / f"adult/{n}.csv.gz") for n in ("train", "test"))
    model, inputs = adult.train(training), test.drop(columns="income")
    rule = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.1}
    scheme = {"id": "speed", "version": 1, "title": "Speed"}
    scheme["requirements"] = [{**rule, "with": {"irrelevant": ["sex"]}}]
    target = {"name": "Adult", "model": model, "data": test, "label": "income"}
    certify.assess({**target, "data": test[:200]}, scheme)
    ours, report = _timed(certify.assess, target, scheme, out=work / "level-2")
    assert report.findings[0].row_counts.scored == len(test)

    texts = {name: pd.factorize(inputs[name]) for name in inputs.select_dtypes(exclude="number")}
    coded = inputs.assign(**{name: codes for name, (codes, _) in texts.items()}).to_numpy()

    def score(rows):
        frame = pd.DataFrame(rows, columns=inputs.columns)
        decoded = {name: values[frame[name].astype(int)] for name, (_, values) in texts.items()}
        return model.decision_function(frame.assign(**decoded))

    explainer = shap.Explainer(score, coded[-BACKGROUND_ROWS:], seed=0)
    explainer(coded[PEER_ROWS:][:1], silent=True)
    theirs, _ = _timed(explainer, coded[:PEER_ROWS], silent=True)
    return Row(
        "Level 2 errors of the Adult pipeline, for each row",
        f"shap's default, {type(explainer).__name__}",
        ours / len(test),
        theirs / PEER_ROWS,
        "100× faster",
    )


def baseline(data: Path, work: Path) -> Row:
    """The inputs of examples/adult_baseline.py. Training the model is not timed."""
    with mock.patch.dict(sys.modules, adult=adult):  # As a script, it finds that beside itself.
        import_module("examples.adult_baseline").write_target(work)
    training, test = (adult.read_adult(data / f"adult/{n}.csv.gz") for n in ("train", "test"))
    training.to_csv(work / "train.csv", index=False)
    test.to_csv(work / "test.csv", index=False)
    skops.io.dump(adult.train(training), work / "model.skops")
    command = [sys.executable, "-m", "certify", "assess", work / "target.yaml"]
    seconds, _ = wall([*command, "--scheme", "baseline", "--out", work / "run"])
    scoring = json.loads((work / "run/report.json").read_text())["setup"]["scoring"]
    unmeasured = [name for name, item in scoring.items() if item.get("problem")]
    assert unmeasured == ["model-card"], unmeasured  # Only an evaluator can answer that one.
    return Row(
        f"Adult under `baseline`, {len(scoring)} requirements",
        "The time allowed",
        seconds,
        BASELINE_SECONDS,
        f"Under {BASELINE_SECONDS} s on two cores",
    )


def _connecticut(data: Path) -> tuple[dict, pd.DataFrame]:
    """The example's pipelines, and one row for each person whom they have not seen."""
    inmates = connecticut.read_inmates(data / "connecticut-bail.csv.gz")
    people = np.random.default_rng(0).permutation(inmates["person"].unique())
    tested = inmates["person"].isin(people[: len(people) * 2 // 5])
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encode = make_column_transformer((encoder, connecticut.CODED), remainder="passthrough")
    training = inmates.loc[~tested, INMATES], inmates.loc[~tested, "bond"]
    models = {
        name: clone(make_pipeline(encode, classifier)).fit(*training)
        for name, classifier in connecticut.MODELS.items()
    }
    return models, inmates[tested].drop_duplicates("person")


def _row_by_row(models: list, rows: pd.DataFrame, everyone: pd.DataFrame) -> list[int]:
    """Figure 1 of the paper. A draw is one call of one model, on all combinations of one row."""
    names, rule, choices = ["race", "gender"], Rule(), np.random.default_rng([0, 0])
    groups = np.array(list(itertools.product(*(everyone[name].unique() for name in names))))
    wins, losses = np.ones(len(models)), np.ones(len(models))
    for at in range(len(rows)):
        arm = choices.beta(wins, losses).argmax()
        variants = rows.iloc[[at] * len(groups)].assign(race=groups[:, 0], gender=groups[:, 1])
        (wins if models[arm].predict(variants).var() < 200 else losses)[arm] += 1
        if at >= rule.burn_in:
            random = np.random.default_rng([0, 1, at + 1])
            if value_remaining(wins, losses, rule, random)[1] < rule.remaining:
                break
    return (wins + losses - 2).astype(int).tolist()


def thompson(data: Path, work: Path) -> Row:
    """The same draws on the same rows, with the fitted pipelines in memory; medians of three.

    Ours is a whole `compare`, with set-up and dossier, but without the simulations and the other
    requirements, which the peer lacks. The peer is its loop alone.
    """
    models, test = _connecticut(data)
    target = {"name": "Bail", "data": test, "label": "bond", "protected": ["race", "gender"]}
    scheme = {**connecticut.SCHEME, "requirements": connecticut.SCHEME["requirements"][:1]}
    options = {"requirement": "variance", "models": models, "method": "thompson", "simulations": 0}
    order, _ = holdout.split(np.ones(len(test), dtype=bool), 0.3, 0)
    rows = test[INMATES].iloc[order]
    ours, theirs = [], []
    for turn in range(3):
        out = work / f"thompson-{turn}"
        ours.append(_timed(certify.compare, target, scheme, out=out, task="regression", **options))
        theirs.append(_timed(_row_by_row, list(models.values()), rows, test))
    draws = theirs[0][1]
    assert [arm.draws for arm in ours[0][1].arms] == draws, (ours[0][1].arms, draws)
    return Row(
        f"Thompson comparison of the Connecticut pipelines, {sum(draws):,} draws",
        "The row-by-row version",
        *(median(seconds for seconds, _ in runs) for runs in (ours, theirs)),
        "10× faster",
    )


def many_models(data: Path, work: Path) -> Row:
    """CPU time of whole commands under the scheme `general`, with the default settings.

    The trees are each fitted to their own sample, so that few drop out early.
    """
    training = adult.read_adult(data / "adult/train.csv.gz")
    adult.read_adult(data / "adult/test.csv.gz").to_csv(work / "test.csv", index=False)
    (work / "target.yaml").write_text(TARGET.format(source="", data="test.csv"))
    texts = list(training.drop(columns="income").select_dtypes(exclude="number"))
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encode = make_column_transformer((encoder, texts), remainder="passthrough")
    for number in range(50):
        model = make_pipeline(encode, DecisionTreeClassifier(max_depth=6, random_state=0))
        rows = training.sample(5000, random_state=number)
        model.fit(rows.drop(columns="income"), rows["income"])
        skops.io.dump(model, work / f"{number}.skops")

    def seconds(models: int) -> float:
        command = [sys.executable, "-m", "certify", "compare", "target.yaml"]
        command += ["--scheme=general", "--requirement=wrong-predictions", f"--out=of-{models}"]
        return cpu_seconds([*command, *(f"--model={at}.skops" for at in range(models))], work)

    what = "CPU time of `compare` on 50 small models"
    return Row(what, "The same on 5", seconds(50), seconds(5), "At most 12× the time")


def verify(data: Path, work: Path) -> Row:
    """Whole commands, in turns; medians of 15. Ours is the slower of two ways to verify.

    Both sides keep their bytecode, as an installed package does.
    """
    key = work / "issuer.pub"
    key.write_text(json.loads((STORED / "trust.json").read_text())["issuers"][0]["keys"][-1]["key"])
    command = [sys.executable, "-m", "certify", "verify", STORED / "run/certificate.json"]
    command += ["--at", "2026-12-25"]
    commands = (
        [*command, "--key", key],
        [*command, "--trust", STORED / "trust.json", "--status", STORED / "status.json"],
        [sys.executable, "-c", "import pandas"],
    )
    kept = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "bytecode")}
    with mock.patch.dict(os.environ, kept):
        for command in commands:  # This writes the bytecode, and an invalid certificate ends it.
            subprocess.run(command, check=True, capture_output=True)
        turns = [[wall(command)[0] for command in commands] for _ in range(15)]
    *ours, theirs = np.median(turns, axis=0)
    return Row("`certify verify`", '`python -c "import pandas"`', max(ours), theirs, "Faster")
