"""The examples on real data, against published figures and Fairlearn."""

import gzip
import hashlib
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import transformers
from fairlearn import metrics
from huggingface_hub import hf_hub_download
from sklearn.metrics import mean_absolute_percentage_error, r2_score, zero_one_loss

import certify
from tests.support import ERRORS, ROOT, scheme


def run_example(name, *arguments, code=0):
    command = [sys.executable, ROOT / "examples" / name, *arguments, "--out", "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == code, result.stderr
    return result.stdout


@pytest.fixture
def hub():
    name = "cross-encoder/nli-MiniLM2-L6-H768"
    try:
        hf_hub_download(name, "config.json")
    except OSError as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
    return name


def test_compas_has_propublicas_tables_and_fails_equal_opportunity(project, public_data):
    printed = [
        " ".join(line.split())
        for line in run_example("compas.py", public_data / "compas.csv").splitlines()
    ]
    assert "All 2681 1282 1216 2035 32.35% 37.40%" in printed
    assert "African-American 990 805 532 1369 44.85% 27.99%" in printed
    assert "Caucasian 1139 349 461 505 23.45% 47.72%" in printed
    finding = certify.load_report("out/run").findings[0]
    assert (finding.spec, finding.verdict) == ("fairness/equal-opportunity", "fail")


def test_compas_repeats_many_rows_by_nature(public_data):
    settings = {
        "prediction": "predicted_recid",
        "label": "two_year_recid",
        "scheme": scheme(ERRORS),
    }
    data = pd.read_csv(public_data / "compas.csv")
    assert data.duplicated().mean() > 0.1
    assert certify.assess(data=data, **settings).warnings == []
    assert "duplicate" in certify.assess(data=pd.concat([data, data]), **settings).warnings[0]


def test_adult_as_published_agrees_with_fairlearn_and_fails_four_fifths(project, public_data):
    published = project.write(
        "adult.test", gzip.decompress((public_data / "adult/as-published.test.gz").read_bytes())
    )
    run_example("adult.py", public_data / "adult/train.csv.gz", published)
    report, data = certify.load_report("out/run"), pd.read_csv(public_data / "adult/test.csv.gz")
    model = skops.io.load(
        "out/model.skops", trusted=skops.io.get_untrusted_types(file="out/model.skops")
    )
    truth, predicted = data.income == ">50K", model.predict(data) == ">50K"

    def by(measure, groups):
        return measure(truth, predicted, sensitive_features=groups, sample_weight=data.fnlwgt)

    expected = {
        "wrong-predictions": zero_one_loss(truth, predicted, sample_weight=data.fnlwgt),
        "four-fifths": by(metrics.demographic_parity_ratio, data.sex),
        "equal-opportunity": by(metrics.equal_opportunity_difference, data.sex),
        "sex-and-race": by(metrics.demographic_parity_ratio, data[["sex", "race"]]),
    }
    findings = {finding.requirement: finding for finding in report.findings}
    assert {name: findings[name].estimate for name in expected} == pytest.approx(expected)
    assert (findings["four-fifths"].verdict, report.warnings) == ("fail", [])
    kish = data.fnlwgt.sum() ** 2.0 / (data.fnlwgt**2.0).sum()
    assert findings["wrong-predictions"].effective_n == pytest.approx(kish)


def test_the_connecticut_winner_agrees_with_scoring_every_row(project, public_data):
    run_example("connecticut.py", public_data / "connecticut-bail.csv.gz")
    rows, unfair = pd.read_csv("out/test.csv"), {}
    values = list(itertools.product(rows.race.unique(), rows.gender.unique()))
    for path in (project / "out").glob("*.skops"):
        model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
        bails = [model.predict(rows.assign(race=race, gender=gender)) for race, gender in values]
        people = pd.Series(np.var(bails, axis=0) >= 200).groupby(rows.person).mean()
        unfair[f"out/{path.name}"] = people.mean()
        found = certify.load_report(f"out/{path.stem}").findings[0]
        assert (found.n, found.units) == (len(rows), len(people))
        assert found.estimate == pytest.approx(people.mean())
    for method in ("thompson", "elimination"):
        stored = json.loads((project / f"out/{method}/comparison.json").read_text())
        assert stored["winner"] == min(unfair, key=unfair.get)


def test_california_passes_the_regression_scheme_with_scikit_learns_figures(project, public_data):
    run_example("california.py", public_data / "california-housing.csv.gz")
    report, data, path = (
        certify.load_report("out/run"),
        pd.read_csv("out/test.csv"),
        "out/model.skops",
    )
    model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    truth, predicted = data.median_house_value, model.predict(data[model.feature_names_in_])
    expected = {
        "performance-floor": r2_score(truth, predicted),
        "bias": abs((predicted - truth).mean()) / (truth - truth.mean()).abs().mean(),
        "relative-error": mean_absolute_percentage_error(truth, predicted),
        "far-off": ((predicted - truth).abs() > truth / 2).mean(),
    }
    assert {item.requirement: item.estimate for item in report.findings} == pytest.approx(expected)
    assert (report.verdict, report.setup.scheme.ancestry[0].id) == ("pass", "regression")


def test_adult_is_assessed_on_all_thirteen_properties(project, public_data):
    adult = public_data / "adult"
    run_example("adult_baseline.py", adult / "train.csv.gz", adult / "test.csv.gz", code=1)
    report = certify.load_report("out/run")
    specs = report.setup.scheme.specs
    settled = [item for item in report.findings if item.verdict in ("pass", "fail")]
    assert len({specs[item.spec].property.partition(".")[0] for item in settled}) == 13
    verdicts = {item.requirement: item.verdict for item in report.findings}
    # The pipeline takes race as an input, and nothing in its training keeps it to the rule.
    assert (verdicts["prohibited-inputs"], verdicts["rules"]) == ("fail", "fail")
    assert (verdicts["repeatability"], verdicts["test-cases"]) == ("pass", "pass")


def test_a_hub_model_is_assessed_pinned_and_signed(project, public_data, hub):
    project.write(
        "esnli.csv", pd.read_csv(public_data / "esnli.csv.gz").query("split == 'dev'")[:200]
    )
    run_example("entailment.py", "esnli.csv")
    claim = certify.verify("out/run/certificate.json", key="out/vendor.pub").claim
    assert re.fullmatch(f"hf://{hub}@[0-9a-f]{{40}}", claim.model.name)
    certify.verify("out/run/certificate.json", key="out/vendor.pub", model=claim.model.name)
    weights = Path(hf_hub_download(hub, "model.safetensors")).read_bytes()
    assert claim.model.files["model.safetensors"] == hashlib.sha256(weights).hexdigest()

    records = pd.read_parquet("out/run/evidence/wrong-predictions.parquet").dropna(subset="score")[
        :40
    ]
    rows = pd.read_csv("out/test.csv").iloc[records.row]
    pairs = [
        {"text": a, "text_pair": b} for a, b in zip(rows.premise, rows.hypothesis, strict=True)
    ]
    theirs = transformers.pipeline("text-classification", hub, device="cpu")(pairs, batch_size=8)
    assert records.prediction.tolist() == [answer["label"] for answer in theirs]
