"""The manual's examples run as they are written, on the files that the tutorial makes."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import skops.io
import typer.main
import yaml
from fairlearn.metrics import demographic_parity_ratio

import certify
from certify import cli
from certify.formats.target import Target
from docs.write_specs import reference
from tests.support import BODY, ROOT, blocks, commands

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = "docs/tutorial.md"
STEP = re.compile(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.S)
RESULTS = re.compile(r"\d+\.\d+%?|\b(?:Pass|Fail|Inconclusive|Valid|Invalid|Refused|Reproduced)\b")


@pytest.fixture
def vendor(project):
    """A folder as the tutorial's reader has it before the first command."""
    names = {}
    exec(blocks(TUTORIAL, "python")[0], names)
    for name, text in zip(("biased.yaml", "target.yaml"), blocks(TUTORIAL, "yaml"), strict=True):
        project.write(name, text)
    project.applications, project.data = names["applications"], pd.read_csv("test.csv")
    return project


def follow(project, page, before=lambda command: None, compare=True):
    """Run a page's commands in order, and return what each printed to standard output.

    Each must exit with the code in its comment, or else with 0. With `compare`, the figures and
    verdicts in the output that the page shows must be printed, in that order.
    """
    said = []
    for script, shown in STEP.findall((ROOT / page).read_text()):
        printed = ""
        for line in re.findall(r"^certify (.*)", script.replace("\\\n", ""), re.M):
            issued = ["", *re.findall(r"^Id: (.*)", "".join(said), re.M)][-1]
            command = shlex.split(line.replace("$ID", issued), comments=True)
            before(command)
            result = project.run(*command)
            code = re.search(r"# exits with (\d)$", line)
            assert result.code == (int(code[1]) if code else 0), (line, result)
            said.append(result.out)
            printed += result.err + result.out
        remaining = iter(RESULTS.findall(printed))
        assert not compare or all(word in remaining for word in RESULTS.findall(shown)), printed
    assert said
    return said


def test_the_tutorial(vendor):
    said = follow(vendor, TUTORIAL)
    assert said[-1].startswith("Reproduced.")
    assert [certify.load_report(run).verdict for run in ("first-run", "run")] == ["fail", "pass"]
    follow(vendor, "docs/replay.md")


def test_the_tutorial_on_adult_goes_from_a_failure_to_a_signed_pass(project, public_data):
    page, adult = "docs/mending.md", public_data / "adult"
    pd.read_csv(adult / "train.csv.gz").to_csv("adult.data", index=False, header=False)
    project.write("adult.test", gzip.decompress((adult / "as-published.test.gz").read_bytes()))
    for name, text in zip(("train.py", "mend.py"), blocks(page, "python"), strict=True):
        project.write(name, text)
    target, scheme, fresh = blocks(page, "yaml")
    project.write("first.yaml", target)
    project.write("screening.yaml", scheme)
    project.write("fresh.yaml", target.replace("data: first.csv", fresh.strip()))
    subprocess.run([sys.executable, "mend.py"], check=True)

    # The trees' figures depend on the processor's rounding.
    assert follow(project, page, compare=False)[-1].startswith("Valid declaration.")
    leads = json.loads((project / "diagnosis/diagnosis.json").read_text())["findings"]
    (gap,) = (item for item in leads if item["requirement"] == "four-fifths")
    assert gap["drivers"][0]["column"] in ("marital_status", "relationship")
    rows, path = pd.read_csv("comparison/set-aside.csv"), "reweighted.skops"
    model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    selected = model.predict(rows) == ">50K"
    expected = demographic_parity_ratio(
        selected, selected, sensitive_features=rows.sex, sample_weight=rows.fnlwgt
    )
    assert certify.load_report("run").findings[2].estimate == pytest.approx(expected)


def test_the_guide_to_language_models(project):
    page = "docs/language-guide.md"
    make, code = blocks(page, "python")
    exec(make, {})
    project.write("assistant.py", code)
    target, changes = blocks(page, "yaml")
    project.write("talkative.yaml", target)
    project.write("careful.yaml", yaml.safe_dump(yaml.safe_load(target) | yaml.safe_load(changes)))
    said = follow(project, page)
    assert blocks(page, "text")[0] == said[0]
    assert "rests on 2 assumptions" in said[-2]


def test_the_readme(vendor):
    vendor.write("target.yaml", blocks("README.md", "yaml")[0])
    certify.keygen("vendor")
    for command in commands("README.md", "certify")[:-1]:  # The last one serves until it is ended.
        assert vendor.run(*command).code == 0, command
    names = {"pipeline": skops.io.load("model.skops"), "test": vendor.data}
    exec(blocks("README.md", "python")[0], names)
    assert names["report"].verdict == "pass"
    assert blocks("README.md", "text")[0] in blocks(TUTORIAL, "text")[2]


def test_the_python_page_runs_and_names_the_whole_interface(vendor):
    names = {"pipeline": skops.io.load("model.skops"), "test": vendor.data}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert (names["state"].rows, len(names["audit"].judgements)) == (1000, 100)
    assert names["drawn"].verdict == names["report"].verdict == "pass"
    for name in set(certify.__all__) - {"__version__"}:
        assert f"`{getattr(certify, name).__name__}" in (ROOT / "docs/python.md").read_text()


def test_the_check_for_pytest_fails_unless_the_model_passes(vendor):
    names = {}
    exec(blocks("docs/vendors.md", "python")[0], names)
    check = names["test_the_model_meets_the_scheme"]
    check()
    vendor.write("test.csv", vendor.data[:150])
    with pytest.raises(AssertionError, match=r"^Inconclusive"):
        check()
    shutil.copy("biased.yaml", "target.yaml")
    with pytest.raises(AssertionError, match="four-fifths: Fail"):
        check()


def test_the_reference_of_commands_has_every_flag():
    shared = " ".join(re.findall(r"^\| `(--[\w-]+)", (ROOT / "docs/commands.md").read_text(), re.M))
    text = "".join(blocks("docs/commands.md", "console")).replace("MODEL FLAGS", shared)
    usages = text.replace("\n    ", " ").splitlines()

    def check(command, name):
        if hasattr(command, "commands"):
            for word, own in command.commands.items():
                check(own, f"{name} {word}")
            return
        (usage,) = (line for line in usages if line.startswith(f"{name} "))
        flags = {flag for item in command.params for flag in item.opts if flag.startswith("--")}
        assert flags <= set(re.findall(r"--[\w-]+", usage)), name

    check(typer.main.get_command(cli.application()), "certify")


def test_the_assessing_page(vendor):
    follow(vendor, "docs/assessing.md")
    vendor.write("decisions.csv", vendor.data.assign(decision=vendor.data.outcome))
    recorded = vendor.write("recorded.yaml", blocks("docs/assessing.md", "yaml")[0])
    assert vendor.run("check", recorded).code == 0


def test_the_example_of_an_inconclusive_finding(vendor):
    vendor.data.loc[:319, "outcome"] = None
    vendor.write("test.csv", vendor.data)
    follow(vendor, "docs/assumptions.md")


def test_the_page_on_diagnosing(vendor):
    # The drivers' figures depend on the rows that are drawn.
    said = follow(vendor, "docs/diagnosing.md", compare=False)
    assert 'Female trails Male by 42.6 points. The input "sex" makes' in said[1]
    assert "No threshold meets all limits. Each is met somewhere" in said[1]


def test_the_schemes_page(vendor):
    vendor.write("lending.yaml", blocks("docs/schemes.md", "yaml")[0])
    follow(vendor, "docs/schemes.md")


def test_the_reference_of_specs_is_current():
    assert (ROOT / "docs/specs.md").read_text() == reference(), "run make docs"


def test_the_certificates_page_and_its_cosign_command(vendor, program):
    certify.assess("target.yaml", out="run")
    certify.keygen("vendor")
    follow(vendor, "docs/certificates.md")
    cosign = [program("cosign"), *commands("docs/certificates.md", "cosign")[0]]
    assert subprocess.run(cosign, check=False).returncode == 0
    shutil.copy("test.csv", "model.skops")
    assert subprocess.run(cosign, check=False).returncode != 0


def test_the_walk_through_from_application_to_renewal(vendor):
    page = "docs/bodies.md"
    biased, target = (re.sub("train_data.*\n", "", text) for text in blocks(TUTORIAL, "yaml"))
    vendor.write("biased.yaml", biased)
    vendor.write("target.yaml", target)
    vendor.write("renewal.yaml", target.replace("test.csv", "renewal.csv"))
    vendor.write("renewal.csv", vendor.applications(4000))
    vendor.write("details.yaml", blocks(page, "yaml")[0])
    vendor.write("week-12.csv", vendor.applications(1000).assign(debt_ratio=0.0, outcome=None))
    for week in (15, 26):
        vendor.write(f"week-{week}.csv", vendor.applications(1000))

    def leave_the_body_only_the_submission(command):
        if command[:2] == ["unpack", "first.zip"]:
            (vendor / "biased.skops").unlink()
            (vendor / "first-test.csv").unlink()

    said = follow(vendor, page, leave_the_body_only_the_submission)
    verdicts = [re.match(r"Genuine report|Valid certificate|Invalid. It was \w+", t) for t in said]
    assert [found[0] for found in verdicts if found] == [
        "Genuine report",
        "Valid certificate",
        "Invalid. It was suspended",
        "Valid certificate",
        "Valid certificate",
        "Invalid. It was withdrawn",
    ]
    drift = json.loads((vendor / "monitoring/monitor.json").read_text())["drift"]
    assert {item["column"] for item in drift} == {"debt_ratio", "score", "decision"}


def test_the_guides_for_vendors_and_compliance_officers(vendor):
    follow(vendor, "docs/vendors.md")
    vendor.issue(*BODY, "--registry", "r.db")
    vendor.run("registry", "publish", "--registry", "r.db", "--key", "k.key", "--out", "site")
    for name in ("run/certificate.json", "run/dossier.html", "site/trust.json", "site/status.json"):
        shutil.copy(name, ".")
    (said,) = follow(vendor, "docs/officers.md")
    assert said.startswith("Valid certificate.")
    result = vendor.run("verify", "declaration.pdf", "--key", "vendor.pub")
    assert (result.code, "inside the PDF" in result.out) == (0, True)


def test_the_trust_file_on_the_keys_page_is_valid(project):
    for name in ("body", "body-2026", "body-lost", "vendor"):
        certify.keygen(name)
    result = project.run("check", project.write("trust.yaml", blocks("docs/keys.md", "yaml")[0]))
    assert (result.code, "trust file" in result.out) == (0, True)


def test_the_pages_on_comparing_and_monitoring(vendor):
    vendor.write("monday.csv", vendor.applications(500))
    vendor.write("tuesday.csv", vendor.applications(500))
    follow(vendor, "docs/comparing.md")
    follow(vendor, "docs/monitoring.md")


@pytest.mark.parametrize(
    "page", ["docs/auditing.md", "docs/few-labels.md", "docs/judged-outcomes.md"]
)
def test_the_pages_on_auditing(vendor, page, monkeypatch):
    # The digest of the model's file differs from run to run, and so would the draw.
    monkeypatch.setattr("certify.auditor.outcome_design.digest_json", lambda parts: "0")
    target = blocks(TUTORIAL, "yaml")[1]
    vendor.write("judged.yaml", target.replace("test.csv", "first-test.csv"))

    def fill_in_the_sheet(command):
        if command[:2] == ["audit", "judge"]:
            sheet = pd.read_csv(command[3], encoding="utf-8-sig")
            sheet["true outcome"] = vendor.data.outcome[sheet.row].tolist()
            vendor.write(command[3], sheet)

    # A trained auditor's figures depend on the processor's rounding.
    follow(vendor, page, fill_in_the_sheet, compare=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https)(.*?)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), link
        headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M) if anchor else [""]
        assert anchor in (re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings), link


@pytest.mark.parametrize("page", ["architecture.md", "development.md"])
def test_the_paths_that_contributors_are_given_exist(page):
    paths = re.findall(r"`(\w+/[\w./-]*)`", (ROOT / "docs" / page).read_text())
    assert paths
    for path in set(paths) - {"build/site/"}:
        assert (ROOT / path).exists() or (ROOT / "certify" / path).exists(), path


def test_the_targets_for_texts_and_images_are_valid():
    media = [
        Target.model_validate(yaml.safe_load(t)).medium for t in blocks("docs/media.md", "yaml")
    ]
    assert media == ["text", "image"]
