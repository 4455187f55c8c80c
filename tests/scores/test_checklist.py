"""A person's answer counts only while it is complete, and holds for its question and document."""

import hashlib
import json

import pytest
import skops.io
import yaml

import certify
from certify.dataset.checklist import is_placeholder
from certify.formats import catalog
from tests.support import ERRORS, groups, people, pipeline, scheme

RISKS = {
    "id": "risks",
    "spec": "legality/checklist",
    "clause": "Policy 4",
    "with": {"question": "Are the risks listed: all of them?", "document": "file"},
}
PICTURES = {
    "id": "pictures",
    "spec": "legality/checklist",
    "with": {"question": "Are there pictures?", "document": "card", "only_if": "it is a product"},
}
TARGET = {"label": "y", "documents": {"file": "file.md", "card": "card.md"}}
MET = {"answer": "met", "place": "Section 2", "remark": "Four risks, each with a measure."}
BODY = ("--role", "body", "--decided-by", "Decider", "--details", "details.yaml")
DATA = groups(a=(100, 200)).sample(frac=1, random_state=0)


def write_form(project, *flags):
    return project.run("checklist", "target.yaml", "--scheme", "scheme.yaml", *flags)


def fill(project, evaluator="First Reader", **changes):
    form = yaml.safe_load((project / "checklist.yaml").read_text("utf-8"))
    for name, item in form["items"].items():
        item |= MET | changes.get(name, {})
    project.write("checklist.yaml", form | {"evaluator": evaluator})


def assess(project, out="run"):
    return project.run("assess", "target.yaml", "--scheme", "scheme.yaml", "--out", out)


def verdicts(project):
    return [item["verdict"] for item in project.report["findings"][:2]]


@pytest.fixture
def form(project):
    project.write("file.md", "1. Purpose\n2. Risks")
    project.write("card.md", "A model card")
    project.prepare(DATA, RISKS, PICTURES, ERRORS, checklist="checklist.yaml", **TARGET)
    assert write_form(project).code == 0
    return project


def test_a_blank_form_has_the_questions_and_digests_and_settles_nothing(form):
    blank = yaml.safe_load((form / "checklist.yaml").read_text("utf-8"))
    assert blank["items"]["risks"]["question"] == RISKS["with"]["question"]
    assert blank["digests"]["card"] == hashlib.sha256(b"A model card").hexdigest()
    assert form.run("check", "checklist.yaml").code == 0
    result = assess(form)
    assert (result.code, result.out.count("The form has no answer")) == (3, 1)
    assert write_form(form).code == 2  # Nobody's work is overwritten.


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"answer": "TODO"}, "settles nothing"),
        ({"answer": True}, "settles nothing"),
        ({"answer": "does not apply"}, "asks this of every model"),
        ({"place": "tbd"}, '"place" is blank'),
        ({"remark": "TODO: read it"}, '"remark" is blank'),
        ({"remark": "…"}, '"remark" is blank'),
        ({"question": "Is there a file?"}, "another question"),
        ({"answer": "does not apply", "only_if": "I say so"}, "another question"),
        ({"document": "other"}, "is missing"),
    ],
)
def test_an_answer_that_is_incomplete_or_for_something_else_is_inconclusive(form, change, said):
    fill(form, risks=change)
    assert (assess(form).code, verdicts(form)) == (3, ["inconclusive", "pass"])
    assert said in form.report["findings"][0]["reasons"][0]


def test_a_placeholder_is_known_however_it_is_spelled():
    blank = ["T.B.D.", "[insert name]", "Your name here", "\u3164", "XXX XXX", "to do: read it"]
    blank += ["\uff34\uff2f\uff24\uff2f", "Not yet read", "Not applicable.", "met"]
    real = ["Xi Na", "Page 3", "Met in full, with a table of risks.", "Not applicable: no hardware"]
    assert list(filter(is_placeholder, [*blank, *real])) == blank


def test_answers_need_a_name(form):
    fill(form, evaluator="<your name>")
    assert (assess(form).code, verdicts(form)) == (3, ["inconclusive"] * 2)


def test_a_changed_document_voids_its_answers_and_a_new_form_keeps_the_others(form):
    fill(form)
    form.write("file.md", "1. Purpose")
    assert (assess(form).code, verdicts(form)) == (3, ["inconclusive", "pass"])
    assert "kept 1 answer" in write_form(form, "--keep", "checklist.yaml", "--out", "new.yaml").out
    items = yaml.safe_load((form / "new.yaml").read_text("utf-8"))["items"]
    assert (items["risks"]["answer"], items["pictures"]["remark"]) == ("", MET["remark"])


def test_answers_hold_for_no_other_model(form):
    fill(form)
    form.prepare(DATA, RISKS, PICTURES, checklist="checklist.yaml", name="Another", **TARGET)
    assert (assess(form, "renamed").code, (form / "checklist.yaml").unlink()) == (3, None)

    first, second = (pipeline(people(200, seed)) for seed in (1, 2))
    keys = {"checklist": "checklist.yaml", **TARGET}
    form.prepare(people(200), RISKS, PICTURES, model=first, **keys)
    write_form(form)
    fill(form)
    assert assess(form, "first").code == 0
    form.write("second.skops", skops.io.dumps(second))
    rules, models = scheme(RISKS, ERRORS), ["model.skops", "second.skops"]
    arms = certify.compare("target.yaml", rules, requirement="errors", models=models).arms
    assert [arm.others[0].verdict for arm in arms] == ["pass", "inconclusive"]

    form.prepare(people(200), RISKS, PICTURES, model=second, **keys)
    assert (assess(form).code, verdicts(form)) == (3, ["inconclusive"] * 2)
    assert "written for another model" in form.report["findings"][0]["reasons"][0]
    assert "kept 0 answers" in write_form(form, "--keep", "checklist.yaml", "--out", "new.yaml").out


def test_a_document_that_says_todo_can_be_found_wanting_but_never_met(form):
    for name in ("file.md", "card.md"):
        form.write(name, "# TODO\n")
    (form / "checklist.yaml").unlink()
    assert "only a placeholder" in write_form(form).err
    fill(form, pictures={"answer": "Not met", "place": None, "remark": "It is <b>empty</b>."})
    assert (assess(form).code, verdicts(form)) == (1, ["inconclusive", "fail"])
    assert "It is &lt;b&gt;empty" in form.dossier
    assert form.run("export", "run", "--out", "run.pdf", "--out", "run.md").code == 0
    assert "Not met: Checklist item" in (form / "run.md").read_text("utf-8")
    assert "pictures will fail" in form.run("check", "target.yaml", "--scheme", "scheme.yaml").out


def test_answers_pass_with_no_confidence_and_are_replayed_as_given(form):
    fill(form, pictures={"answer": "does not apply", "remark": "It is a service."})
    result = assess(form)
    said = " ".join(result.out.split())
    assert (result.code, "risks Met not measured" in said) == (0, True)
    assert "pictures Does not apply" in said
    assert "every measured limit, with 95% confidence. First Reader found" in said
    assert "First Reader answered “met”, on file (Section 2): Four risks" in form.dossier
    assert "judgements: risks and pictures" in form.run("replay", "run").out
    fill(form, risks={"remark": "Something else"})
    assert form.run("replay", "run").code == 1


def test_a_body_signs_only_the_answers_of_its_own_evaluator(form):
    fill(form)
    assert assess(form).code == 0
    form.write("other.yaml", (form / "checklist.yaml").read_bytes() + b"# Another copy\n")
    for flags, said in (
        (("--evaluator", "Second Reader", "--checklist", "checklist.yaml"), "own evaluator"),
        (("--evaluator", "First Reader"), "--checklist"),  # A vendor can type any name.
        (("--evaluator", "First Reader", "--checklist", "other.yaml"), "is not the form"),
    ):
        result = form.issue(*BODY, *flags)
        assert (result.code, said in " ".join(result.err.split())) == (1, True)
    own = ("--evaluator", "Reader, First", "--checklist", "checklist.yaml")
    assert form.issue(*BODY, *own).code == 0
    claim = certify.verify("run/certificate.json", key="k.pub").claim
    assert claim.basis.not_replayed == {"risks": "person", "pictures": "person"}
    said = " ".join(form.verify().out.split())
    assert "2 met. Answered by Reader, First" in said
    assert "no confidence level" in said


def test_a_vendors_answers_are_signed_as_a_self_assessment(form):
    fill(form)
    assert (assess(form).code, form.issue().code) == (0, 0)
    assert "self-assessment" in form.verify().out


def test_a_submission_carries_the_form_and_the_documents(form):
    fill(form)
    assess(form)
    assert form.run("pack", "run", "--out", "submission.zip").code == 0
    for name in ("checklist.yaml", "file.md", "card.md"):
        (form / name).unlink()
    assert form.run("unpack", "submission.zip", "--out", "body").code == 0
    assert form.run("replay", "body/run").code == 0


def test_an_open_item_does_not_hold_up_the_monitor(project):
    project.prepare(DATA, RISKS, ERRORS, label="y")
    flags = ("--scheme", "scheme.yaml", "--state", "state")
    result = project.run("monitor", "target.yaml", "data.csv", *flags)
    assert result.code == 0, result.out


def test_a_diff_shows_a_mended_item(form):
    fill(form, risks={"answer": "not met"})
    assess(form, "first")
    fill(form)
    assess(form)
    changes = json.loads(form.run("diff", "first", "run", "--json").out)
    assert "better" in json.dumps(changes["findings"][0])


@pytest.mark.parametrize(
    "change", [{"at_most": 1}, {"with": RISKS["with"] | {"within": ["g"]}}], ids=["limit", "within"]
)
def test_an_item_has_no_limit_of_its_own_and_no_segments(project, change):
    project.write("scheme.yaml", scheme(RISKS | change))
    result = project.run("check", "scheme.yaml")
    assert (result.code, "A checklist item" in result.err) == (2, True)


def test_the_ai_act_asks_each_point_of_annex_iv_and_no_scheme_only_for_a_file():
    points = [f"{number}{letter}" for number in "12" for letter in "abcdefgh"] + list("3456789")
    schemes = catalog.schemes()
    assert [item.id for item in schemes["eu-ai-act"].checklist] == [f"annex-iv-{p}" for p in points]
    assert not any("legality/required-documents" in item.specs for item in schemes.values())
