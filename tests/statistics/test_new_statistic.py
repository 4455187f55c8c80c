"""A statistic is added in one module, this one, with no edit elsewhere."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import certify
from certify.bounds.share import Bounds, Count, share_bounds
from certify.formats.descriptions import DESCRIPTIONS, Description
from certify.statistics import FindingContext, Measurement, Statistic, records
from certify.statistics.base import REGISTERED, statistic
from tests.support import scheme

METHOD = "Those on odds are Clopper-Pearson bounds on the share, converted."
SPEC = {
    "id": "own/error-odds",
    "version": 1,
    "property": "reliability",
    "title": "Odds of an error",
    "question": "What are the odds of a wrong prediction?",
    "score": "wrong_prediction",
    "statistic": "odds",
    "better": "lower",
    "counts": "is wrong",
    "needs": ["label"],
    "does_not_show": "Which predictions are wrong.",
}
SENTENCE = "The odds that a prediction is wrong are 0.25 to 1"


class Odds(Statistic[np.ndarray]):
    """The rows that are counted, over those that are not."""

    description = Description(
        "odds",
        unit="number",
        sentence=lambda said: f"the odds that a prediction {said.counts} are {said.estimate} to 1",
        method=METHOD,
    )

    def accumulate(self, evidence, context: FindingContext):
        scored = records.has_status(evidence, records.SCORED)
        return np.sum([records.counted(evidence), scored, records.unknown(evidence)], axis=1)

    def merge(self, first, second):
        return first + second

    def measure(self, partial, context: FindingContext):
        count = Count(*partial.tolist(), displaced=context.displaced)
        shares = (count.rate, *share_bounds(count, context.alpha))
        estimate, lower, upper = (share / (1 - share) for share in shares)
        return [Measurement(estimate, Bounds(lower, upper), count.n)]


@pytest.fixture
def assess(project):
    """Registers the statistic, and returns a function that assesses 200 errors in 1,000 rows."""
    truth = np.arange(1000) % 2
    data = pd.DataFrame({"y": truth, "p": np.where(np.arange(1000) < 200, 1 - truth, truth)})
    project.prepare(data, label="y")
    project.write("odds.yaml", SPEC)

    def run(limit):
        asked = {"id": "odds", "spec": SPEC["id"], "at_most": limit}
        project.write("scheme.yaml", scheme(asked, specs=["odds.yaml"]))
        return certify.assess("target.yaml", "scheme.yaml", out="run")

    statistic(Odds)
    yield run
    del REGISTERED["odds"], DESCRIPTIONS["odds"]


def elsewhere(code):
    """Run Python in a process that has not registered the statistic."""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("limit", "verdict"), [(0.3, "pass"), (0.26, "inconclusive"), (0.2, "fail")]
)
def test_a_new_statistic_gives_a_finding_and_a_dossier(project, assess, limit, verdict):
    (finding,) = assess(limit).findings
    lower, upper = beta.ppf(0.05, 200, 801), beta.ppf(0.95, 201, 800)
    assert (finding.verdict, finding.n) == (verdict, 1000)
    assert [finding.estimate, finding.lower, finding.upper] == pytest.approx(
        [200 / 800, lower / (1 - lower), upper / (1 - upper)]
    )
    assert SENTENCE in project.dossier
    assert f"The scheme asks for at most {limit:.2f}." in project.dossier
    assert METHOD in project.dossier


def test_its_certificate_verifies_and_shows_where_the_statistic_is_unknown(project, assess):
    assess(0.3)
    assert project.issue().code == 0
    shown = elsewhere(
        "import sys; from certify import cli\n"
        "assert cli.run(['verify', 'run/certificate.json', '--key', 'k.pub']) == 0\n"
        "assert not {'numpy', 'pandas', 'certify.statistics'} & set(sys.modules)"
    )
    assert re.search(r"odds +Pass +25\.0% .* at most 30%", shown)


def test_a_shipped_statistic_cannot_be_replaced():
    class Lenient(Odds):
        description = Description("share")

    with pytest.raises(certify.InputError, match='there is a statistic "share" already'):
        statistic(Lenient)


def test_each_shipped_statistic_is_described_without_importing_the_statistics():
    """Otherwise its wording and its withheld cells would depend on what had been imported."""
    described = elsewhere(
        "import json; from certify.formats.descriptions import DESCRIPTIONS\n"
        "print(json.dumps(list(DESCRIPTIONS)))"
    )
    assert set(json.loads(described)) == {*REGISTERED, "judged_share"}
