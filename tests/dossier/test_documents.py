"""The dossier and the certificate as PDF/A, and a run as JUnit XML and Markdown."""

import html
import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import certify
from certify.certifier import document
from certify.dossier.markdown import markdown_text, render_markdown
from certify.dossier.pages import render_dossier
from certify.dossier.pdf import render_dossier_pdf
from certify.formats.details import Decision, Details
from certify.formats.target_settings import Preprocess
from certify.text import visible
from tests.dossier.exports import (
    FORTY,
    SETTINGS,
    SITE,
    print_certificate,
    printed,
    read,
    squeezed,
    with_exhibits,
    write_runs,
)
from tests.support import (
    RATIO,
    blocks,
    commands,
    groups,
    people,
    pipeline,
    scheme,
    unlimited,
)

EXPORTS = ["--out", "d.pdf", "--out", "j.xml", "--out", "s.md"]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    return write_runs(tmp_path_factory.mktemp("documents"))


@pytest.fixture
def runs(project, prepared):
    shutil.copytree(prepared, project.folder, dirs_exist_ok=True)
    return project


def cells(markdown):
    return [html.unescape(c) for c in re.findall(r"<td>(.*?)</td>", MARKDOWN.render(markdown))]


def test_awkward_groups_show_literally_in_pdf_markdown_and_junit(runs):
    assert runs.run("export", "large", *EXPORTS).code == 0
    junit = ElementTree.parse(runs / "j.xml").find(".//testcase/system-out").text
    text, shown = printed(runs / "d.pdf"), cells((runs / "s.md").read_text("utf-8"))
    for name in FORTY:
        assert squeezed(f"{name} 100 50 50.0%") in text
        assert shown[shown.index(name) :][:4] == [name, "100", "50", "50.0%"]
        assert f"\n  {name}: Cases 100; Get the favorable outcome 50; Rate 50.0%" in junit


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|~$#@&;:!-+=.1a \t\né", "amp", "://", "www"])))
def test_markdown_gives_back_any_text_in_a_paragraph_a_list_and_a_cell(parts):
    text = "".join(parts) or "x"
    escaped, literal = markdown_text(text), visible(text.replace("\n", " "))
    for source, tag in ((escaped, "p"), (f"- {escaped}", "li"), (f"|h|\n|-|\n|{escaped}|", "td")):
        (found,) = re.findall(rf"<{tag}>([^<]*)</{tag}>", MARKDOWN.render(source))
        assert html.unescape(found) == literal


def test_the_pdf_has_every_text_of_the_html_dossier_and_numbers_its_pages(prepared):
    report = with_exhibits(certify.load_report(prepared / "mixed"))
    report = report.model_copy(update={"warnings": ["A caveat with \x1b in it."]})
    pdf, page = render_dossier_pdf(report), render_dossier(report).decode()
    texts = [html.unescape(text) for text in re.findall(r">([^<]+)<", page.split("<main>")[1])]
    text, pages = printed(pdf).lower(), read(pdf).pages
    assert len(set(texts)) > 100
    assert [piece for piece in texts if squeezed(piece).lower() not in text] == []
    assert "0.50timesasoften" in text
    assert sum(len(sheet.images) for sheet in pages) == page.count("<img") > 0
    for number, page in enumerate(pages, 1):
        assert squeezed(f"Page {number} of {len(pages)}") in squeezed(page.extract_text())
        assert "assessmentdossier" in squeezed(page.extract_text()).lower()


def test_the_first_screen_states_the_preprocessing(prepared):
    report = certify.load_report(prepared / "told")
    assert b"Preprocessing" not in render_dossier(report)
    steps = Preprocess(white=4095, channels=1, size=256, crop=224, mean=0.5, std=0.25)
    target = report.setup.target.model_copy(update={"preprocess": steps})
    report = report.model_copy(update={"setup": report.setup.model_copy(update={"target": target})})
    assert (
        "white is 4095; made gray; shorter side resized to 256 pixels; center cropped to 224 × 224 "
        "pixels; minus 0.5; divided by 0.25"
    ) in render_dossier(report).decode().split("<table")[0]


def test_only_a_pass_is_a_passed_test_and_the_summary_starts_with_the_worst(runs):
    assert runs.run("export", "mixed", *EXPORTS[2:]).code == 0
    suite = ElementTree.parse(runs / "j.xml").find("testsuite")
    outcomes = {
        case.get("name"): [child.tag for child in case if child.tag != "system-out"]
        for case in suite.iter("testcase")
    }
    assert outcomes == {
        "accuracy": [],
        "ratio": ["failure"],
        "near": ["error"],
        "told": ["skipped"],
    }
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4111")
    assert suite.find(".//error").get("message").startswith("Inconclusive. ")
    summary = (runs / "s.md").read_text("utf-8")
    assert "## Fail: Model" in summary
    assert cells(summary)[1:20:5] == ["Fail", "Inconclusive", "Pass", "Reported"]


def test_every_export_starts_with_the_next_step_and_the_failures(runs):
    assert runs.run("export", "mixed", *EXPORTS).code == 0
    summary = squeezed((runs / "s.md").read_text("utf-8").partition("<details>")[0])
    for text in (summary, squeezed(read(runs / "d.pdf").pages[0].extract_text())):
        due = ("Favorable outcome", "Assumed", "certify diagnose RUN --out DIR")
        due += ("How often does the least favored", "Female (100 cases)", "Accuracy")
        places = [text.index(squeezed(words)) for words in due]
        assert places == sorted(places)
    junit = ElementTree.parse(runs / "j.xml")
    assert junit.find(".//failure").text.startswith("Impact ratio\n")
    assert "- Female (100 cases)" in junit.find(".//failure").text


def test_what_is_only_reported_never_says_pass(runs):
    runs.run("export", "told", *EXPORTS[2:])
    print_certificate(runs, "told", "--key", "k.pub")
    assert printed(runs / "c.pdf").startswith("Auditreport")
    for text in (printed(runs / "c.pdf"), *((runs / n).read_text("utf-8") for n in EXPORTS[3::2])):
        assert "Reported" in text
        assert "pass" not in text.lower()


def test_findings_give_their_questions_and_never_a_title_that_claims_a_result(runs):
    assert runs.run("export", "mixed", *EXPORTS).code == 0
    settings = {"name": "M", "vendor": "V", "intended_use": "T", "prediction": "p", **SETTINGS}
    certify.assess(scheme=scheme(unlimited(RATIO)), out="audit", data="two.csv", **settings)
    certify.issue("audit", issuer="Example Lending", key="k.key")
    assert print_certificate(runs, "audit", "--key", "k.pub").code == 0
    pages = ["mixed/dossier.html", "audit/dossier.html", "j.xml", "s.md"]
    texts = [squeezed((runs / name).read_text("utf-8")) for name in pages]
    for text in (*texts, printed(runs / "d.pdf"), printed(runs / "c.pdf")):
        assert squeezed("How often does the least favored group get the favorable outcome") in text
        assert squeezed("about equally often") not in text


def test_the_summary_fits_a_comment_and_says_what_it_leaves_out(prepared):
    report = certify.load_report(prepared / "large")
    summary = render_markdown(report.model_copy(update={"warnings": ["長" * 1500] * 300})).decode()
    assert len(summary.encode()) <= 65_536
    shown = summary.count("\n- 長")
    assert shown > 0
    assert f"report.json has {300 - shown} more." in summary


@pytest.mark.parametrize("letter", ["W", "\N{THREE-EM DASH}"])
def test_a_crowded_certificate_keeps_its_caveats_on_its_one_page(prepared, letter):
    claim = certify.verify(prepared / "large/certificate.json", key=prepared / "k.pub").claim
    long = letter * 3000
    names = dict.fromkeys(["name", "vendor", "intended_use"], long)
    details = dict.fromkeys(["body_address", "client_name", "client_address", "scope"], long)
    decision = Decision.model_construct(
        evaluator="Team A", decided_by="Panel B", details=Details.model_construct(**details)
    )
    crowded = {
        "issuer": long,
        "role": "body",
        "decision": decision,
        "target": claim.target.model_copy(update=names),
        "warnings": [f"Caveat {index} {long}" for index in range(150)],
        "basis": claim.basis.model_copy(update={"earlier_refusals": 3}),
        "findings": claim.findings * 8,
        "scheme": claim.scheme.model_copy(update={"requirements": claim.scheme.requirements * 8}),
    }
    site = f"https://{'a' * 100}/{'b' * 149}/"
    pdf = document.render_certificate_pdf(
        claim.model_copy(update=crowded), "SHA256:key", b"{}", site
    )
    text = printed(pdf)
    (page,), places = read(pdf).pages, []
    page.extract_text(visitor_text=lambda words, at, *_: words.strip() and places.append(at[4:]))
    assert all(0 < x < page.mediabox.width and 0 < y < page.mediabox.height for x, y in places)
    assert squeezed(f"The signed file has the other {150 - text.count('Caveat')}.") in text
    assert squeezed(f"{28 * 8 - (text.count('Pass') - 1)} more requirements") in text
    for words in (
        "150 signed warnings",
        "Caveat 0",
        "the model itself was not examined; not replayed at signing",
        "refused 3 earlier",
        "as a certification body (both as claimed)",
        site,
    ):
        assert squeezed(words) in text


def test_a_certificate_leaves_out_nothing_that_has_room(prepared):
    claim = certify.verify(prepared / "large/certificate.json", key=prepared / "k.pub").claim
    names = dict.fromkeys(["name", "vendor", "intended_use"], "Short")
    short = {
        "issuer": "Short",
        "target": claim.target.model_copy(update=names),
        "warnings": [f"Caveat {index}" for index in range(8)],
    }
    text = printed(
        document.render_certificate_pdf(claim.model_copy(update=short), "key", b"{}", SITE)
    )
    assert (text.count("Pass"), text.count("Caveat"), "Leftout" in text) == (1 + 28, 8, False)


def test_a_directory_is_supplied_only_where_none_was_signed(runs):
    result = print_certificate(
        runs, "large", "--key", "k.pub", "--directory", "https://example.com"
    )
    assert (result.code, (runs / "c.pdf").exists()) == (2, False)
    assert f"was signed with {SITE}" in result.err
    assert "no QR code" in print_certificate(runs, "told", "--key", "k.pub").err
    assert "/Annots" not in read(runs / "c.pdf").pages[0]
    flags = ["--key", "k.pub", "--overwrite", "--directory", SITE.rstrip("/")]
    assert print_certificate(runs, "told", *flags).err == ""
    assert f"notsigned,ifthesiteistheissuer’s:{SITE}certificates/" in printed(runs / "c.pdf")
    assert print_certificate(runs, "large", *flags).code == 0


def test_nothing_is_exported_from_what_does_not_hold(runs):
    runs.run("keygen", "--out", "other")
    assert print_certificate(runs, "told", "--key", "other.pub").code == 1
    assert print_certificate(runs, "told", "--key", "k.pub", "--status", "two.csv").code == 1
    (runs / "mixed").rename(runs / "run")
    runs.write("run/report.json", json.dumps(runs.report | {"verdict": "pass"}))
    runs.redigest()
    result = runs.run("export", "run", *EXPORTS)
    assert result.code == 1
    assert "The run was altered." in result.err
    assert not [path for path in runs.folder.iterdir() if path.suffix in (".pdf", ".xml", ".md")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("mixed --out d.docx", "must end in .pdf"),
        ("mixed --out s.md --out ./s.md", "named twice"),
        ("mixed --out mixed/evidence/s.md", "the run's evidence"),
        ("mixed --out told/attachments/s.md", "the run's evidence"),
        ("mixed --out two.csv/s.md", "nothing can be written in"),
        ("mixed --out README.md --overwrite", "is no export"),
        ("mixed --key k.pub --out d.pdf", "only a certificate takes --key"),
        ("absent --out d.pdf", "not a run"),
        ("told/certificate.json --out d.pdf", "add --key or --trust"),
        ("told/certificate.json --key k.pub --out s.md", "only as PDF"),
        ("told/certificate.json --key k.pub --out d.pdf --directory example.org", "Give the addr"),
    ],
)
def test_bad_usage_is_explained_and_writes_nothing(runs, arguments, words):
    runs.write("README.md", "Mine")
    before = sorted(runs.folder.rglob("*"))
    result = runs.run("export", *arguments.split())
    assert result.code == 2
    assert words in result.err
    assert (sorted(runs.folder.rglob("*")), (runs / "README.md").read_text()) == (before, "Mine")


def test_an_export_is_replaced_only_on_request_and_with_the_same_bytes(runs):
    runs.run("export", "mixed", *EXPORTS)
    first = [(runs / name).read_bytes() for name in EXPORTS[1::2]]
    assert "add --overwrite" in runs.run("export", "told", *EXPORTS).err
    assert runs.run("export", "told", *EXPORTS, "--overwrite").code == 0
    assert not set(first) & {(runs / name).read_bytes() for name in EXPORTS[1::2]}
    runs.run("export", "mixed", *EXPORTS, "--overwrite")
    assert [(runs / name).read_bytes() for name in EXPORTS[1::2]] == first
    assessed_at = certify.load_report("mixed").setup.assessed_at
    assert read(first[0]).metadata.creation_date == assessed_at


def test_assess_exports_a_failure_and_checks_the_names_first(project):
    data = groups(Female=(30, 100), Male=(60, 100))
    for name in ("out.txt", "run/evidence/j.xml"):
        assert project.assess(data, RATIO, flags=["--export", name], **SETTINGS).code == 2
        assert not (project / "run").exists()
    flags = ["--export", "run/j.xml", "--export", "reports/s.md"]
    for _ in range(2):
        assert project.assess(data, RATIO, flags=flags, **SETTINGS).code == 1
    assert project.run("export", "run", "--out", "j.xml").code == 0
    assert (project / "j.xml").read_bytes() == (project / "run/j.xml").read_bytes()
    assert "would also delete" in project.assess(data, RATIO, **SETTINGS).err


def test_a_character_that_no_font_has_is_named_and_the_rest_is_kept(project):
    data = groups(**{"a\u0378": (30, 100), "b": (60, 100)})  # Unicode leaves this one unassigned.
    flags = ["--export", "d.pdf", "--export", "j.xml"]
    result = project.assess(data, RATIO, flags=flags, **SETTINGS)
    assert result.code == 2
    assert re.search(r"d.pdf: not written.*U\+0378.*Install a font.*verdict is fail", result.err)
    assert [(project / name).exists() for name in ("d.pdf", "j.xml", "run")] == [False, True, True]


def test_the_documents_page(project):
    settings = {"label": "y", "favorable": "yes", "protected": ["sex"]}
    project.prepare(people(3000), model=pipeline(people(seed=1)), **settings)
    steps = yaml.safe_load(blocks("docs/vendors.md", "yaml")[0])["jobs"]["assess"]["steps"]
    (command,) = (step["run"] for step in steps if step.get("run", "").startswith("certify"))
    assert project.run(*shlex.split(command)[1:]).code == 0
    assert all((project / name).is_file() for name in steps[-1]["with"]["path"].split())
    (project / "ci").rename(project / "run")
    for name in ("junit.xml", "summary.md"):
        (project / name).unlink()
    certify.keygen("body")
    certify.issue("run", key="body.key", issuer="Example Lending")
    for command in commands("docs/documents.md", "certify"):
        assert project.run(*command).code == 0, command
    assert printed(project / "certificate.pdf").startswith("Declaration")
