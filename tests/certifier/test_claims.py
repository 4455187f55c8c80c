"""What a claim in format 2 holds, what it leaves out, and that its layout stays as it is."""

import json
import shutil
import sqlite3
from contextlib import closing
from io import BytesIO

import pandas as pd
import pytest
import yaml
from pydantic import BaseModel, create_model
from pypdf import PdfReader

import certify
from certify.certifier import publish
from certify.certifier.directory import Published
from certify.formats.certificate import Statement, StatementV1
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.signed import SignedTarget
from certify.formats.signed_scheme import SignedRequirement, SignedScheme, SignedSpec
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.signing import keys
from tests.directory_site import KEY, TODAY, edited, encoded, payload_of, sealed
from tests.support import BODY, ERRORS, RATIO, ROOT, groups, unlimited

STORED = ROOT / "tests/stored/format-1"
SAMPLE = json.loads((ROOT / "tests/statement-2.json").read_bytes())
"""A statement with every part of format 2. It is never edited."""

FIRE = {"labels-missing-at-random": "A fire took a random shelf."}


def claim_of(project):
    return json.loads(payload_of((project / "run/certificate.json").read_bytes()))["predicate"]


def printed(project):
    assert (
        project.run("export", "run/certificate.json", "--key", "k.pub", "--out", "c.pdf").code == 0
    )
    (page,) = PdfReader(BytesIO((project / "c.pdf").read_bytes())).pages
    return " ".join(page.extract_text().split())


def state(project, **details):
    stated = yaml.safe_load((project / "details.yaml").read_text())
    project.write("details.yaml", stated | details)


def parts_of(value):
    if isinstance(value, BaseModel):
        yield type(value).__name__
        value = dict(value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)


def test_format_2_gains_and_loses_no_key(project):
    project.write("k.pub", keys.public_pem(KEY.public_key()))
    certify.verify(project.write("c.json", encoded(sealed(SAMPLE))), key="k.pub", at=TODAY)
    statement = Statement.model_validate(SAMPLE)
    assert json.loads(statement.model_dump_json()) == SAMPLE
    assert set(Statement.model_json_schema()["$defs"]) == {
        *parts_of(statement.predicate),
        "Subject",
        "JsonValue",
        "SignedAuditor",  # No claim has it beside a decision. test_reports.py names its keys.
    }


@pytest.mark.parametrize(
    ("signed", "own"),
    [(SignedScheme, ResolvedScheme), (SignedRequirement, Requirement), (SignedSpec, Spec)],
)
def test_a_key_that_a_signed_scheme_leaves_out_means_the_same_in_a_scheme(signed, own):
    def default(model, name):
        value = model.model_fields[name].get_default(call_default_factory=True)
        return value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value

    names = [name for name, field in signed.model_fields.items() if not field.is_required()]
    assert [default(signed, name) for name in names] == [default(own, name) for name in names]


def test_a_new_key_of_targets_is_signed_as_a_choice_only_where_it_is_used():
    later = create_model("Later", __base__=Target, __module__=__name__, novel=(str | None, None))
    plain = {"name": "N", "model": "m", "data": "d.csv", "read": {"title_lines": 1}}
    today, unused, used = (
        SignedTarget.of_target(target)
        for target in (Target(**plain), later(**plain), later(**plain, novel="w"))
    )
    assert unused == today
    assert (today.choices, used.choices) == ({}, {"novel": "w"})
    assert used.sha256 != today.sha256


def test_a_body_signs_only_the_assumptions_that_it_accepts_and_they_stand_by_the_verdict(project):
    result = project.assess(groups(a=(50, 100)), ERRORS, label="y", assumptions=FIRE)
    assert "A fire took" in result.out.split("Pass. ")[1]
    refused = project.issue(*BODY)
    said = " ".join(refused.err.split())
    assert (refused.code, (project / "run/certificate.json").exists()) == (1, False)
    assert "labels-missing-at-random: A fire took a random shelf." in said
    assert "accepts: [unseen-in-training, modelled-shift, labels-missing-at-random]" in said

    state(project, accepts=[*FIRE, "unseen-in-training"])
    assert project.issue(*BODY).code == 0
    listed = json.loads(project.verify("--json").out)["assumptions"]
    assert listed == claim_of(project)["assumptions"] == project.report["assumptions"]
    assert {item["id"] for item in listed} == {*FIRE, "unseen-in-training"}
    for text in (" ".join(project.verify().out.split()), printed(project)):
        top = text.partition(claim_of(project)["id"])[0]
        assert "rests on 2 assumptions, which the issuer accepts" in top
        assert "A fire took a random shelf." in top


def test_a_body_that_supplied_the_rows_need_not_accept_that_they_are_unseen(project):
    project.assess(groups(a=(50, 100)), ERRORS, label="y")
    assert project.issue("--out", "declaration.json").code == 0
    state(project, accepts=[], data_supplied_by="third party")
    assert project.issue(*BODY).code == 1
    state(project, data_supplied_by="body")
    assert project.issue(*BODY).code == project.verify().code == 0


def test_a_warning_is_signed_only_if_it_casts_doubt_on_a_figure(project):
    data = "Title\ny,p\n" + "1,1\n0,0\n" * 50
    project.assess(data, ERRORS, label="y")
    assert "1 line above" in project.warnings
    assert project.issue().code == 0
    assert "line above" not in json.dumps(claim_of(project)) + project.verify().out

    (project / "run/certificate.json").unlink()
    project.assess(data, unlimited(ERRORS), label="y", conditions={"min_rows": 500})
    assert project.issue().code == 0
    doubt = "The scheme asks for 500 rows, but there are 100."
    assert claim_of(project)["warnings"] == [doubt]
    assert doubt in project.verify().out
    assert doubt in printed(project)


def test_nothing_that_is_signed_tells_one_persons_outcome(project):
    """Two tables with the same totals, in which one person's outcome differs, are signed alike."""
    signed = []
    for outcome in (0, 1):
        data = groups(a=(100, 200), b=(111 - outcome, 221), c=(6, 12), alone=(outcome, 1))
        project.assess(data, unlimited(RATIO), favorable=1, protected=["g"])
        assert project.issue("--out", f"{outcome}.json").code == 0
        claim = json.loads(payload_of((project / f"{outcome}.json").read_bytes()))["predicate"]
        signed.append([claim[key] for key in ("findings", "warnings", "assumptions")])
    assert signed[0] == signed[1]
    rates = {item["group"]["g"]: item["rate"] for item in signed[0][0][0]["groups"]}
    assert (rates["a"], rates["c"], rates["alone"]) == (0.5, 0.5, None)
    shutil.copy(project / "1.json", project / "run/certificate.json")
    for text in (" ".join(project.verify().out.split()), printed(project)):
        assert "What is shown as measured leaves those out" in text


def test_a_registry_of_release_0_1_0_is_left_as_it_is_until_it_is_written_to(project):
    shutil.copy(STORED / "registry.db", "r.db")

    def version():
        with closing(sqlite3.connect("r.db")) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]

    rows = json.loads(project.run("registry", "list", "--registry", "r.db", "--json").out)
    assert project.run("registry", "check", "--registry", "r.db").code == 0
    assert ([row["assumptions"] for row in rows], version()) == ([[], []], 1)
    project.run("keygen", "--out", "k")
    result = project.run(
        "registry", "publish", "--registry", "r.db", "--key", "k.key", "--out", "p"
    )
    assert (result.code, version(), "fewer than ten" in result.err) == (0, 2, False)
    for row in rows:
        assert (
            "It names no assumptions" in (project / f"p/certificates/{row['id']}.html").read_text()
        )


def test_publishing_names_a_certificate_in_format_1_whose_file_has_a_small_cell(caplog):
    statement = json.loads(payload_of((STORED / "run/certificate.json").read_bytes()))
    place = next(n for n, item in enumerate(statement["predicate"]["findings"]) if item["groups"])
    few = {"rows": 3, "n": 3, "count": 2, "rate": 2 / 3}
    changes = {f"predicate.findings.{place}.groups.0": lambda group: group | few}
    claim = StatementV1.model_validate(edited(statement, changes)).predicate
    publish._warn_of_small_cells([Published(claim, b"", "")])
    assert claim.id in caplog.text


def test_how_a_joined_table_is_read_is_bound_and_not_published():
    def signed(**read):
        join = {"data": "people.csv", "on": "email", "read": read}
        return SignedTarget.of_target(Target(name="N", prediction="p", data="d.csv", join=join))

    plain, mended = signed(), signed(replace={"email": {"jon@example.org": "john@example.org"}})
    assert mended.choices == plain.choices == {"join": {"data": "people.csv", "on": ["email"]}}
    assert mended.sha256 != plain.sha256


@pytest.mark.parametrize("url", ["https://me:hunter2@example.org/", "https://example.org/?hunter2"])
@pytest.mark.parametrize("key", ["judge", "judges"])
def test_a_secret_in_the_url_of_a_judge_that_is_never_called_reaches_no_run(project, key, url):
    judge = {key: {"model": url} if key == "judge" else {"errors": {"model": url}}}
    replies = pd.DataFrame({"p": ["a", "b"] * 50, "y": ["a", "b"] * 50})
    result = project.assess(replies, ERRORS, task="generation", label="y", match="exact", **judge)
    assert (result.code, (project / "run").exists()) == (2, False)
    assert "CERTIFY_JUDGE_TOKEN" in result.err
    assert "hunter2" not in result.out + result.err
