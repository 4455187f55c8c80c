import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import certify
from certify.dossier import scope
from certify.errors import InputError, InvalidCertificate
from certify.formats import catalog
from certify.formats.scheme import Conditions, ResolvedScheme, loosenings
from certify.formats.signed_scheme import SignedScheme
from certify.signing import rules
from tests.bias_audits import AUDITED, applicants, assess, child, summary, tables
from tests.support import ERRORS, RATIO, ROOT, given, groups, scheme, unlimited

SHIPPED = [
    "assistant",
    "baseline",
    "eu-ai-act",
    "four-fifths",
    "general",
    "image",
    "nist-ai-rmf",
    "nyc-ll144",
    "nyc-ll144-scoring",
    "refusals",
    "regression",
    "text",
]


# Shipped schemes


def test_the_shipped_schemes_are_listed_with_their_defaults_and_gaps(project):
    listed = json.loads(project.run("list", "schemes", "--json").out)
    assert [entry["id"] for entry in listed] == SHIPPED == list(catalog.schemes())
    for entry in listed:
        assert entry["not_law"]
        assert entry["not_covered"]
        for item in entry["requirements"]:
            limited = item["at_least"] is not None or item["at_most"] is not None
            limited &= item["spec"] != "legality/checklist"
            assert item["clause"]
            assert item["limit_from"] in (("default", "guideline") if limited else (None,))


def test_the_baseline_limits_every_node_of_the_taxonomy():
    baseline = catalog.load_scheme("baseline")
    nodes = {baseline.specs[item.spec].property for item in baseline.requirements if item.limit}
    assert nodes | {node.split(".")[0] for node in nodes} == set(catalog.taxonomy().names())


@pytest.mark.parametrize("name", SHIPPED)
def test_a_flawless_sample_of_the_default_size_proves_each_limit(name):
    shipped = catalog.load_scheme(name)
    assert shipped.shipped
    for item in shipped.requirements:
        if item.limit and "sample" in item.parameters:
            room = item.at_most if item.at_least is None else 1 - item.at_least
            assert 1 - 0.05 ** (1 / item.parameters["sample"]) < room, item.id


def borrowers(rows, seed):
    """The inputs go together, so a small tree can follow them and no one is indispensable."""
    random = np.random.default_rng(seed)
    inputs = random.normal(0, 0.7, (rows, 4)) + random.normal(0, 0.7, (rows, 1))
    frame = pd.DataFrame(inputs, columns=["a", "b", "c", "d"]).round(4)
    odds = frame @ np.array([1, 0.9, 0.8, 0.7]) + random.logistic(0, 0.5, rows)
    return frame.assign(
        sex=random.choice(["Female", "Male"], rows),
        race=random.choice(["A", "B"], rows),
        zip=random.choice(["N", "S"], rows),
        y=np.where(odds > 0, "yes", "no"),
    )


def test_a_sound_classifier_passes_the_schemes_with_limits(project):
    train = borrowers(6000, 1)
    project.write("train.csv", train)
    project.write("card.md", "A model card.")
    cases = pd.DataFrame(dict.fromkeys("abcd", np.r_[1:7, -6:0] / 2))
    project.write("cases.csv", cases.assign(expect=np.where(cases.a > 0, "yes", "no")))
    documents = ["model-card", "instructions-for-use", "technical-documentation"]
    project.prepare(
        borrowers(8000, 2),
        model=make_pipeline(SimpleImputer(), LogisticRegression()).fit(
            train[list("abcd")], train.y
        ),
        label="y",
        favorable="yes",
        protected=["sex", "race"],
        train_data="train.csv",
        test_cases="cases.csv",
        documents=dict.fromkeys(documents, "card.md"),
        checklist="checklist.yaml",
        prohibited=["race"],
        reasoning={"irrelevant": ["zip"]},
        directions={"a": "up"},
        hazards={
            "burdened": {
                "when": {"a": {"below": -1}, "b": {"below": 0}},
                "truth": "no",
                "answer": "yes",
            }
        },
        rules={"worst": {"when": {name: {"below": -1} for name in "abcd"}, "answer": "no"}},
    )
    for name in ("eu-ai-act", "nist-ai-rmf", "baseline"):
        project.run("checklist", "target.yaml", "--scheme", name, "--out", f"{name}.yaml")
        form = (project / f"{name}.yaml").read_text("utf-8")
        for key, text in {
            "evaluator": "Reader",
            "answer": "met",
            "place": 1,
            "remark": "Yes",
        }.items():
            form = form.replace(f'{key}: ""', f"{key}: {text}")
        project.write("checklist.yaml", form)
        assess(project, name)
        specs = catalog.load_scheme(name).specs
        unmet = [
            finding
            for finding in project.report["findings"]
            if finding["verdict"] not in ("pass", "reported")
            and specs[finding["spec"]].basis != "machine"
        ]
        assert unmet == []
    headings = re.findall(r'scope="rowgroup"[^>]*>(.*?)<', project.dossier)
    assert sorted(headings) == sorted(
        ["Judged by a person", *(node.title for node in catalog.taxonomy().properties)]
    )
    assert "Nothing is measured on deployment data" in project.dossier
    assert "The limit of four-fifths is taken from a guideline, not law." in project.dossier


@pytest.mark.parametrize(("selected", "truth", "code"), [(500, 1, 0), (300, 1, 1), (500, 0, 1)])
def test_four_fifths_judges_recorded_outputs_and_has_a_floor(project, selected, truth, code):
    data = applicants(
        *((sex, race, 1000, 500 if race == "A" else selected) for sex in "FM" for race in "AB")
    )
    data["y"] = data.p if truth else np.arange(len(data)) % 2
    assert assess(project, "four-fifths", data, label="y", **AUDITED).code == code
    assert project.report["findings"][1]["estimate"] == pytest.approx(selected / 500)
    assert not (project / "run/summary.html").exists()


def test_the_dossier_gives_each_groups_impact_ratio(project):
    data = groups(A=(30, 100), B=(60, 100), C=(45, 100), D=(10, 10))
    conditions = {"exclude_groups_under_rows": 15}
    project.assess(data, RATIO, favorable=1, protected=["g"], conditions=conditions)
    assert [row[5] for row in tables(project.dossier)[1]] == ["0.500", "0.750", "1.000", "none"]


# Local Law 144


@pytest.mark.parametrize(("index", "table"), list(enumerate(["sex", "race", "intersectional"])))
def test_the_worked_example_of_6_rcny_5_301(project, public_data, index, table):
    """Its tables do not add up to each other, and it excludes no category, however small."""
    example = pd.read_csv(public_data / "nyc-ll144-selection-example.csv", dtype=str)
    printed = example[example.table == table].fillna("Any")
    data = applicants(
        *(
            (r.sex, r.race_ethnicity, int(r.applicants), int(r.selected))
            for r in printed.itertuples()
        )
    )
    project.write("all.yaml", child("nyc-ll144", conditions={"exclude_groups_under_share": 0}))
    assess(project, "all.yaml", data, **AUDITED)
    shown = {tuple(row[:-4]): row[-4:] for row in tables(summary(project))[index]}
    assert len(shown) == len(printed)
    for row in printed.itertuples():
        names = tuple(name for name in (row.sex, row.race_ethnicity) if name != "Any")
        n, selected, rate, ratio = shown[names]
        assert (n.replace(",", ""), selected) == (row.applicants, row.selected)
        for ours, theirs in ((rate[:-1], row.selection_rate_pct), (ratio, row.impact_ratio)):
            half_a_digit = 0.5 * 10 ** -len(theirs.partition(".")[2])
            assert abs(float(ours) - float(theirs)) <= half_a_digit + 1e-9, names


def test_small_and_unknown_categories_are_counted_but_not_compared(project):
    data = applicants(
        ("F", "A", 430, 172),
        ("M", "A", 430, 215),
        ("F", "Two percent", 20, 5),
        ("M", "Under", 19, 19),
        ("F", None, 61, 61),
        (None, None, 40, 40),
    )
    assert assess(project, "nyc-ll144", data, **AUDITED).code == 0
    assert project.report["verdict"] == "reported"
    page = summary(project)
    assert tables(page)[1] == [
        ["A", "860", "387", "45.0%", "1.000"],
        ["Two percent", "20", "5", "25.0%", "0.556"],
        ["Under", "19", "19", "100.0%", "excluded"],
    ]
    assert [row[-1] for row in tables(page)[2]] == ["0.800", "0.500", "1.000", "excluded"]
    assert re.findall(r"not in this table: <strong>(\d+)", page) == ["40", "101", "101"]
    assert "less than 2% of the 1,000 individuals" in page
    assert page.count("Not stated by the vendor.") == 2
    assert "requires an independent auditor" in page
    assert "Incomplete" not in page
    assert "from 0" not in page
    assert "not recorded" not in str(tables(page))


def test_scoring_rates_are_shares_above_the_whole_samples_median(project):
    data = pd.DataFrame({"p": np.arange(100) + 0.5, "race": ["A", "B"] * 50})
    data["sex"] = ["F"] * 30 + ["M"] * 50 + ["F"] * 20
    stated = {
        "data_description": "Applicants of 2030. " * 150 + "End",
        "in_use_since": "2029-03-01",
    }
    target = {"protected": ["sex", "race"], "task": "regression", **stated}
    assert assess(project, "nyc-ll144-scoring", data, **target).code == 0
    page = summary(project)
    assert tables(page)[0] == [
        ["F", "50", "20", "40.0%", "0.667"],
        ["M", "50", "30", "60.0%", "1.000"],
    ]
    assert all(text in page for text in (*stated.values(), "above 50, the median"))
    assert "Not stated by the vendor" not in page
    assert project.issue().code == 0
    assert project.verify("--dossier", "run/summary.html").code == 0


def test_the_summary_says_what_is_missing_and_keeps_names_as_text(project):
    data = applicants(("<b>F</b>", "Unknown", 50, 20), ("{{ 7 * 7 }}", "A", 50, 30))
    assess(project, "nyc-ll144", data, **AUDITED)
    assert [row[0] for row in tables(summary(project))[0]] == ["<b>F</b>", "{{ 7 * 7 }}"]
    assert "<b>" not in summary(project)
    assert "Only blank values count as unknown" in summary(project)
    assert assess(project, "nyc-ll144", data, favorable=1, protected=["sex"]).code == 3
    assert "Incomplete." in summary(project)
    assert "which the target does not list under protected" in summary(project)


@pytest.mark.parametrize(
    "change",
    [
        {"requirements": [given(unlimited(RATIO), by=["sex"])]},
        {"conditions": {"exclude_unknown_groups": True, "exclude_groups_under_share": 0.1}},
        {"conditions": {"exclude_unknown_groups": True, "exclude_groups_under_rows": 50}},
        {"conditions": {}},
    ],
)
def test_a_summary_needs_a_scheme_that_follows_the_rule(change):
    own = yaml.safe_load((ROOT / "schemes/nyc-ll144.yaml").read_text()) | {"id": "a", "title": "A"}
    assert catalog.load_scheme(own).summary
    with pytest.raises(InputError, match="This summary needs"):
        catalog.load_scheme(own | change)


# Extending

PARENT = scheme(
    {**given(RATIO, by=["g"]), "clause": "Policy 4", "limit_from": "guideline"},
    ERRORS,
    {"id": "shown", "spec": "performance/accuracy"},
    confidence=0.95,
    valid_for_days=200,
    not_law=["Ours."],
    not_covered={"Policy 5": "All of it."},
    conditions={
        "min_rows": 10,
        "max_duplicates": 0.5,
        "attributes": ["g"],
        "required_groups": {"g": ["A"]},
        "exclude_groups_under_rows": 3,
    },
)
HEAD = "id: child\nversion: 1\ntitle: Child\nextends: parent.yaml\n"


def test_a_child_inherits_tightens_and_adds(project):
    project.write("rules/parent.yaml", PARENT)
    requirements = [
        {"id": "new", "spec": "performance/recall", "at_least": 0.5},
        {"id": "ratio", "at_least": 0.9},
        {"id": "shown", "at_least": 0.7},
    ]
    conditions = {"attributes": ["h"], "required_groups": {"g": ["B"]}, "max_unlabelled": 0}
    project.write(
        "rules/child.yaml",
        child("parent.yaml", confidence=0.99, requirements=requirements, conditions=conditions),
    )
    last = catalog.load_scheme({**child("rules/child.yaml"), "id": "last"})
    assert [(item.id, item.limit.value) for item in last.requirements] == [
        ("ratio", 0.9),
        ("errors", 0.3),
        ("shown", 0.7),
        ("new", 0.5),
    ]
    ratio = last.requirements[0]
    assert (ratio.by, ratio.clause, ratio.limit_from) == (["g"], "Policy 4", None)
    assert (last.confidence, last.valid_for_days, last.not_law) == (0.99, 200, ["Ours."])
    assert last.conditions == Conditions(
        **PARENT["conditions"]
        | {"attributes": ["g", "h"], "required_groups": {"g": ["A", "B"]}, "max_unlabelled": 0}
    )
    assert [(item.id, item.sha256) for item in last.ancestry] == [
        ("child", catalog.load_scheme("rules/child.yaml").digest),
        ("test", catalog.load_scheme(PARENT).digest),
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("confidence: 0.9", "looser than the inherited 0.95. Raise it"),
        ("valid_for_days: 365", "looser than the inherited 200. Lower it"),
        ("not_covered: {Policy 5: Nothing.}", "Only add"),
        ("conditions:\n  min_rows: 1", "looser"),
        ("conditions:\n  max_unlabelled: 0.06", "looser"),
        ("conditions:\n  max_train_overlap: 0.02", "looser"),
        ("conditions:\n  max_duplicates: null", "looser"),
        ("conditions:\n  exclude_groups_under_rows: 4", "looser"),
        ("conditions:\n  exclude_groups_under_share: 0.01", "looser"),
        ("conditions:\n  exclude_unknown_groups: true", "looser"),
        ("requirements:\n- id: ratio\n  at_least: 0.79", "looser than the 0.8 of"),
        ("requirements:\n- id: errors\n  at_most: 0.31", "Lower it"),
        ("requirements:\n- id: ratio\n  at_most: 0.9", "Use at_least"),
        ("requirements:\n- id: ratio\n  at_least:", "has no value"),
        ("requirements:\n- id: ratio\n  spec: performance/recall", "another id"),
        ("requirements:\n- id: ratio\n  with: {by: [h]}", "Changing by"),
        ("requirements:\n- id: errors\n  with: {tolerance: 9}", "Changing tolerance"),
        ("requirements:\n- id: ratio\n  clause: Policy 9", "cannot change"),
        ("requirements:\n- id: ratio\n  limit_from: law", "Remove limit_from"),
        ("requirements:\n- id: Ratio", 'Did you mean "ratio"'),
        ("requirements:\n- id: ration", "inherited requirement"),
    ],
)
def test_a_child_cannot_loosen_and_is_told_where_it_tries(project, text, says):
    project.write("parent.yaml", PARENT)
    result = project.run("check", project.write("child.yaml", HEAD + text).name)
    assert result.code == 2
    assert f"child.yaml:{5 + text.count(chr(10))}: " in result.err
    assert says in " ".join(result.err.split())


def test_circles_and_missing_parents_are_named(project):
    project.write("child.yaml", HEAD)
    with pytest.raises(InputError, match=r"child.yaml:4: .* neither a file nor a shipped"):
        catalog.load_scheme("child.yaml")
    project.write("parent.yaml", {**child("./child.yaml"), "id": "parent"})
    with pytest.raises(InputError, match=r"parent.yaml:4: .*child.yaml extends parent.yaml ext"):
        catalog.load_scheme("child.yaml")


@pytest.mark.parametrize(
    "edit",
    [
        lambda s: s["requirements"].pop(),
        lambda s: s["requirements"][0].update(at_least=None),
        lambda s: s["specs"]["fairness/impact-ratio"].update(score="right_prediction"),
        lambda s: s["specs"]["reliability/prediction-errors"].update(strict=True),
        lambda s: s["conditions"].update(attributes=[]),
        lambda s: s["conditions"].update(required_groups={"g": ["B"]}),
        lambda s: s["conditions"].update(required_groups={}),
        lambda s: s.update(not_law=[]),
        lambda s: s.update(not_covered={}),
    ],
)
def test_what_no_file_can_say_is_caught_in_a_stored_scheme(edit):
    parent = catalog.load_scheme(PARENT)
    stored = parent.model_dump(mode="json")
    assert list(loosenings(ResolvedScheme(**stored), parent)) == []
    edit(stored)
    assert len(list(loosenings(ResolvedScheme(**stored), parent))) == 1


@pytest.fixture
def extended(project):
    data = applicants(*((sex, race, 1000, 500) for sex in "FM" for race in "AB"))
    tighter = [{"id": "four-fifths", "at_least": 0.85}]
    project.write("child.yaml", child("four-fifths", requirements=tighter))
    assert assess(project, "child.yaml", data.assign(y=data.p), label="y", **AUDITED).code == 0
    return project


@pytest.mark.parametrize(
    "edit",
    [
        lambda s: s["requirements"][1].update(at_least=0.5),
        lambda s: s["ancestry"][0].update(sha256="0" * 64),
        lambda s: s["ancestry"][0].update(id="Four_Fifths", sha256="0" * 64),
        lambda s: s["ancestry"][0].update(id="other"),
    ],
)
def test_a_run_that_falsely_claims_a_shipped_parent_is_not_signed(extended, edit):
    extended.forge(lambda setup: edit(setup["scheme"]))
    result = extended.issue()
    assert result.code == 1
    assert "claims to extend" in " ".join(result.err.split())


def test_verify_takes_a_child_for_its_parent_only_if_it_is_tighter(extended):
    version = catalog.load_scheme("four-fifths").version
    assert f"four-fifths version {version} (ships with certify)" in extended.dossier
    assert extended.issue().code == 0
    codes = [extended.verify("--scheme", s).code for s in ("child.yaml", "four-fifths", "general")]
    assert codes == [0, 0, 1]
    claim = certify.verify("run/certificate.json", key="k.pub").claim
    looser = claim.scheme.model_copy(update={"confidence": 0.9})
    lax = claim.model_copy(update={"scheme": looser, "scheme_sha256": looser.digest})
    with pytest.raises(InvalidCertificate, match="but loosens it"):
        rules.require_scheme(lax, catalog.load_scheme("four-fifths"))
    later = SignedScheme.model_validate({**claim.scheme.content, "conditions": {"novel": 1}})
    newer = claim.model_copy(update={"scheme": later, "scheme_sha256": later.digest})
    with pytest.raises(InvalidCertificate, match="cannot compare"):
        rules.require_scheme(newer, catalog.load_scheme("four-fifths"))


def test_a_childs_pass_is_no_pass_of_a_scheme_without_limits(extended):
    extended.write("child.yaml", child("nyc-ll144", requirements=[{"id": "sex", "at_least": 0.1}]))
    assert assess(extended, "child.yaml").code == 0
    assert extended.issue().code == 0
    assert extended.verify("--scheme", "child.yaml").code == 0
    assert extended.verify("--scheme", "nyc-ll144").code == 1


# A user's own specs

OWN = {
    "id": "acme/mistakes",
    "version": 1,
    "property": "reliability",
    "title": "Mistakes",
    "question": "How often is it wrong?",
    "score": "wrong_prediction",
    "statistic": "share",
    "better": "lower",
    "needs": ["label"],
    "does_not_show": "Anything else.",
}
USES_OWN = scheme({"id": "own", "spec": OWN["id"], "at_most": 0.2}, specs=["specs/own.yaml"])


def test_an_own_spec_travels_with_the_run_and_the_certificate(project):
    file = project.write("rules/specs/own.yaml", OWN)
    project.write("rules/own.yaml", USES_OWN)
    again = {"id": "again", "spec": OWN["id"], "at_most": 0.15}
    project.write("child.yaml", child("rules/own.yaml", requirements=[again]))
    data = groups(A=(200, 400)).assign(y=[0] * 20 + [1] * 180 + [0] * 200)
    assert assess(project, "child.yaml", data, label="y").code == 0
    assert [finding["estimate"] for finding in project.report["findings"]] == [20 / 400] * 2
    assert "own spec" in project.dossier
    digest = catalog.load_scheme("child.yaml").digest
    assert ResolvedScheme(**project.report["setup"]["scheme"]).digest == digest
    project.write("rules/specs/own.yaml", {**OWN, "score": "right_prediction"})
    assert catalog.load_scheme("child.yaml").digest != digest
    file.unlink()
    assert [project.run("replay", "run").code, project.issue().code, project.verify().code] == [
        0
    ] * 3


def test_a_monitor_resumes_under_an_extended_scheme_with_an_own_spec(project):
    project.write("specs/own.yaml", OWN)
    project.write("parent.yaml", USES_OWN)
    project.write("child.yaml", child("parent.yaml"))
    project.prepare(groups(A=(50, 100)), label="y")
    for name, rows in (("monday.csv", 60), ("tuesday.csv", 70)):
        project.write(name, groups(A=(30, rows)))
        command = ["monitor", "target.yaml", name, "--scheme", "child.yaml", "--state", "state"]
        assert project.run(*command).code == 0
    assert json.loads((project / "state/monitor.json").read_text())["rows"] == 60 + 70


def test_a_schemes_scope_reads_as_facts(project):
    project.write("parent.yaml", PARENT)
    facts = dict(scope.facts(catalog.load_scheme(child("parent.yaml"))))
    assert facts["Extends"] == "test version 1 (as claimed)"
    assert facts["Limits"].startswith("The limit of ratio is taken from a guideline, not law.")
    assert facts["Limits"].endswith("Ours.")
    assert facts["Not covered"] == "Policy 5: All of it."


def test_a_scheme_given_as_a_mapping_can_be_written_to_another_folder(project):
    project.write("specs/own.yaml", OWN)
    project.write("parent.yaml", PARENT)
    mapping = USES_OWN | child("parent.yaml")
    moved = project.write("elsewhere/scheme.yaml", catalog.anchored(mapping))
    assert catalog.load_scheme(moved).digest == catalog.load_scheme(mapping).digest


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"id": "performance/accuracy"}, r"own.yaml:1: .* reserved"),
        ({"id": "fairness/impactrati0"}, r"own.yaml:1: .* reserved"),
        ({"better": "less"}, r"own.yaml:8: better"),
        ({"id": "acme/mistake"}, r'scheme.yaml:6: .* Did you mean "acme/mistake"'),
        (None, r"scheme.yaml:9: There is no file"),
    ],
)
def test_faults_in_own_specs_are_located(project, change, says):
    if change:
        project.write("specs/own.yaml", OWN | change)
    with pytest.raises(InputError, match=says):
        catalog.load_scheme(project.write("scheme.yaml", USES_OWN))


def test_a_child_cannot_swap_an_inherited_spec(project):
    project.write("specs/own.yaml", OWN)
    project.write("parent.yaml", USES_OWN)
    project.write("lax.yaml", {**OWN, "score": "right_prediction"})
    with pytest.raises(InputError, match="Choose another id"):
        catalog.load_scheme(child("parent.yaml", specs=["lax.yaml"]))


@pytest.mark.parametrize("name", ["nyc-11144", "NYC_LL144", "base1ine"])
def test_lookalikes_of_shipped_ids_are_reserved(name):
    with pytest.raises(InputError, match="reserved"):
        catalog.load_scheme({**scheme(ERRORS), "id": name})


def test_the_manuals_extending_example_tightens_the_baseline(project):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/schemes.md").read_text(), re.S)
    example = catalog.load_scheme(project.write("mine.yaml", blocks[1]))
    assert [item.id for item in example.ancestry] == ["baseline"]
    assert {item.id: item.at_least for item in example.requirements}["four-fifths"] == 0.9
