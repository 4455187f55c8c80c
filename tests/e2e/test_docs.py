"""The manual's examples run as they are written."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
import skops.io
import yaml

import certify
from certify.formats.target import Target
from docs.write_specs import reference
from tests.support import BODY, ROOT, blocks, commands, people, pipeline

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def vendor(project):
    data = people(4000).rename(columns={"y": "income"}).replace({"yes": ">50K", "no": "<=50K"})
    project.model, project.data = pipeline(data, label="income"), data
    project.prepare(data, model=project.model)
    project.write("test.csv", data)
    project.write("target.yaml", blocks("README.md", "yaml")[0])
    return project


def test_the_readme(vendor):
    for command in commands("README.md", "certify")[:5]:
        assert vendor.run(*command).code == 0, command
    names = {"pipeline": vendor.model, "test": vendor.data}
    exec(blocks("README.md", "python")[0], names)
    assert names["report"].verdict == "pass"


def test_the_python_page_runs_and_names_the_whole_interface(vendor):
    exec(blocks("docs/python.md", "python")[0], {})
    for name in set(certify.__all__) - {"__version__"}:
        assert f"`{getattr(certify, name).__name__}" in (ROOT / "docs/python.md").read_text()


def test_the_schemes_page_is_valid(project):
    assert (
        project.run("check", project.write("s.yaml", blocks("docs/schemes.md", "yaml")[0])).code
        == 0
    )


def test_the_reference_of_specs_is_current():
    assert (ROOT / "docs/specs.md").read_text() == reference(), "run make docs"


def test_the_certificates_page_and_its_cosign_command(vendor, program):
    certify.assess("target.yaml", out="run")
    certify.keygen("vendor")
    for command in commands("docs/certificates.md", "certify"):
        assert vendor.run(*command).code == 0, command
    cosign = [program("cosign"), *commands("docs/certificates.md", "cosign")[0]]
    assert subprocess.run(cosign, check=False).returncode == 0
    shutil.copy("test.csv", "model.skops")
    assert subprocess.run(cosign, check=False).returncode != 0


def test_the_walk_through_from_application_to_withdrawal(vendor):
    page = "docs/bodies.md"
    vendor.write("details.yaml", blocks(page, "yaml")[0])
    vendor.write("week-12.csv", vendor.data[:1000].assign(x=lambda rows: -rows.x))
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    said = []
    for line, command in zip(lines, commands(page, "certify"), strict=True):
        name = re.search(r"^Id: (.*)", "".join(said), re.M)
        result = vendor.run(*(name[1] if word == "$ID" else word for word in command))
        assert result.code == line.endswith("exits with 1"), (line, result)
        said.append(result.out)
    verdicts = [text.split(" on ")[0].split(". The")[0] for text in said if "alid" in text[:7]]
    assert verdicts == [
        "Valid certificate",
        "Invalid. It was suspended",
        "Valid certificate",
        "Invalid. It was withdrawn",
    ]


def test_the_guides_for_vendors_and_compliance_officers(vendor):
    for command in commands("docs/vendors.md", "certify"):
        assert vendor.run(*command).code == 0, command
    vendor.issue(*BODY, "--registry", "r.db")
    vendor.run("registry", "publish", "--registry", "r.db", "--key", "k.key", "--out", "site")
    for name in ("run/certificate.json", "run/dossier.html", "site/trust.json", "site/status.json"):
        shutil.copy(name, ".")
    (command,) = commands("docs/officers.md", "certify")
    assert vendor.run(*command).out.startswith("Valid certificate.")
    result = vendor.run("verify", "declaration.pdf", "--key", "vendor.pub")
    assert (result.code, "attached" in result.err) == (2, True)


def test_the_trust_file_on_the_keys_page_is_valid(project):
    for name in ("body", "body-2026", "body-lost", "vendor"):
        certify.keygen(name)
    result = project.run("check", project.write("trust.yaml", blocks("docs/keys.md", "yaml")[0]))
    assert (result.code, "trust file" in result.out) == (0, True)


def test_the_pages_on_comparing_monitoring_and_auditing(vendor):
    vendor.write("judged.yaml", (vendor / "target.yaml").read_bytes())
    vendor.write("a.skops", (vendor / "model.skops").read_bytes())
    vendor.write("b.skops", skops.io.dumps(pipeline(vendor.data, ["city"], "income")))
    vendor.write("monday.csv", vendor.data[:500])
    vendor.write("tuesday.csv", vendor.data[500:1000])
    for page in ("comparing", "monitoring", "auditing"):
        for command in commands(f"docs/{page}.md", "certify"):
            if command[:2] == ["audit", "judge"]:
                sheet = pd.read_csv(command[3], encoding="utf-8-sig")
                sheet["true outcome"] = vendor.data.income[sheet.row].tolist()
                vendor.write(command[3], sheet)
            assert vendor.run(*command).code == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https)(.*?)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), link
        headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M) if anchor else [""]
        assert anchor in (re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings), link


def test_the_targets_for_texts_and_images_are_valid():
    media = [
        Target.model_validate(yaml.safe_load(t)).medium for t in blocks("docs/media.md", "yaml")
    ]
    assert media == ["text", "image"]
