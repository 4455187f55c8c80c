"""The public directory in Chromium, and its verifier beside `certify verify`."""

import io
import json
import random
import re
from datetime import date, datetime

import pytest
import skops.io
import yaml
from pypdf import PdfWriter

import certify
from certify.certifier.directory import browser_schemas
from certify.certifier.document import render_certificate_pdf
from certify.formats import catalog
from certify.formats.certificate import statement_model
from certify.formats.registry import StatusList, Trust
from certify.formats.scheme import ResolvedScheme
from certify.formats.signed import SignedTarget
from certify.formats.signed_scheme import SignedScheme
from certify.formats.target import Target
from certify.signing import keys, verification
from tests.directory_cases import (
    CASES,
    FAILED,
    ID,
    LATER,
    LATER_SCHEME,
    REINSTATED,
    REPORT_TYPE,
    SUSPENDED,
    WEIGHTS,
    WITHDRAWN,
    Case,
    about_its_run,
    folder,
    redigested,
)
from tests.directory_site import (
    DATES,
    ISSUED,
    ISSUER,
    KEY,
    TODAY,
    change,
    directory,
    edited,
    encoded,
    hosting,
    listing,
    numbered,
    payload_of,
    sealed,
    sha256,
    status_statement,
    trust_file,
)
from tests.support import (
    BODY,
    ERRORS,
    RATIO,
    ROOT,
    Project,
    blocks,
    groups,
    people,
    pipeline,
    scheme,
    unlimited,
)

PAGE = f"certificates/{ID}.html"
DETAILS = {"body_address": "1 Road", "client_address": "2 Lane", "scope": "Loans"}
STORED = ROOT / "tests/stored/format-1"
MARKUP = '</title></script>"><img src=x onerror=alert(1)><b>{{7*7}}'


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two real statements, moved to fixed dates: a pass, and an audit of 40 groups."""
    home = Project(tmp_path_factory.mktemp("runs"), None)
    home.write("model.skops", skops.io.dumps(pipeline(people(seed=1))))
    home.write("people.csv", people())
    home.write("outputs.csv", groups(**{f"{'Long' * 15} {n}": (20 + n, 80) for n in range(40)}))
    key, _ = certify.keygen(home / "k", passphrase="secret")
    statements = {"home": home}
    for name, requirements, target in (
        (
            "model",
            [ERRORS, RATIO],
            {"model": "model.skops", "data": "people.csv", "favorable": "yes", "protected": "sex"},
        ),
        (
            "audit",
            [unlimited(RATIO)],
            {"prediction": "p", "data": "outputs.csv", "favorable": 1, "protected": "g"},
        ),
    ):
        names = {"name": "Screening", "vendor": "Example Lending", "intended_use": "Tests"}
        certify.assess(
            home.write("target.yaml", {**names, **target, "label": "y"}),
            scheme=home.write("scheme.yaml", scheme(*requirements)),
            out=home / name,
        )
        path = certify.issue(
            home / name,
            key=key,
            passphrase="secret",
            issuer=ISSUER,
            role="body",
            evaluator="Team A",
            decided_by="Panel B",
            details=DETAILS | {"accepts": ["unseen-in-training"]},
        )
        statements[name] = json.loads(payload_of(path.read_bytes()))
        statements[name]["predicate"].update(DATES, id=ID)
        statements[name, 2] = statements[name]
        statements[name, 1] = in_format_1(statements[name], certify.load_report(home / name))
    return statements


def in_format_1(statement, report):
    """That format held the report's own parts."""
    setup = report.setup.model_dump(mode="json")
    parts = {key: setup[key] for key in ("target", "model", "data", "scheme")}
    findings = [item.model_dump(mode="json") for item in report.findings]
    later = dict.fromkeys(["assumptions", "auditor", "sampling", "decision.details.accepts"], ...)
    return variant(statement, later | parts, format=1, findings=findings)


def variant(statement, changes=None, **fields):
    return {**statement, "predicate": edited(statement["predicate"], (changes or {}) | fields)}


@pytest.fixture(scope="module")
def host():
    with hosting() as server:
        yield server


class Visitor:
    """A browser in a time zone where it is already tomorrow, with all its requests noted."""

    def __init__(self, browser, host, **options):
        self.host, self.requests, self.errors = host, [], []
        self.page = browser.new_page(timezone_id="Pacific/Kiritimati", **options)
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("console", self._note)

    def _note(self, message):
        if "Content Security Policy" in message.text:
            self.errors.append(message.text)

    def on(self, day):
        self.page.clock.set_fixed_time(datetime.fromisoformat(f"{day}T23:30:00Z"))

    def open(self, name, files=None, day=TODAY):
        self.host.files = files or self.host.files
        if day:
            self.on(day)
        self.page.goto(self.host.url + name)
        return self.page

    def answer(self):
        box = self.page.locator("#result .status")
        return box.get_attribute("data-state"), box.inner_text()

    def check(self, content):
        file = {"name": "c.json", "mimeType": "application/json", "buffer": encoded(content)}
        self.page.set_input_files("#certificate", file)
        return self.answer()

    def leave(self):
        self.page.close()
        assert not self.errors
        for request in self.requests:
            assert (request.method, request.post_data) == ("GET", None)
            assert request.url.startswith(self.host.url)


@pytest.fixture
def visitor(browser, host):
    yield (visitor := Visitor(browser, host))
    visitor.leave()


@pytest.fixture(scope="module")
def officer(browser, host):
    """One visit to the page for all cases, so that an earlier answer that lingers would show."""
    officer = Visitor(browser, host)
    officer.open("verify.html", directory())
    yield officer
    officer.leave()


def write_model(project, runs, model):
    if isinstance(model, str):
        return runs["home"] / model
    if isinstance(model, bytes):
        return project.write("model", model)
    for name, content in model.items():
        project.write(f"model/{name}", content)
    return project / "model"


def files_of(case, runs, version=2):
    payload = case.payload(edited(variant(runs[case.run, version], case.claim), case.statement))
    bundle = edited(sealed(payload, case.key), case.bundle)
    listed = variant(status_statement({ID: listing(payload, *case.changes)}), case.listed)
    status = sealed(listed, case.list_key)
    return {
        "c.json": encoded(case.file(bundle, status)),
        "status.json": encoded(case.list_file(bundle, status)),
        "trust.json": encoded(edited(trust_file(), case.trust)),
    }


@pytest.mark.parametrize(
    ("case", "version"),
    [
        pytest.param(case, version, id=f"{name}, format {version}")
        for name, case in CASES.items()
        for version in case.formats
        if version == 2 or case.claim or case.statement or case.model
    ],
)
def test_the_browser_and_verify_agree(case, version, runs, project, officer, monkeypatch):
    monkeypatch.setattr(verification, "_today", lambda: date.fromisoformat(case.day))
    officer.host.files = files_of(case, runs, version)
    for name, content in officer.host.files.items():
        project.write(name, content)
    model = case.model and write_model(project, runs, case.model)
    flags = ["--trust", "trust.json", "--status", "status.json", "--at", case.day, "--json"]
    result = project.run("verify", "c.json", *flags, *(["--model", model] if model else []))
    printed = json.loads(result.out)

    officer.on(case.day)
    if model:
        officer.page.set_input_files("#folder" if model.is_dir() else "#model", model)
        officer.page.wait_for_selector("#forget")
    state, words = officer.check(officer.host.files["c.json"])
    checked = officer.page.locator("#checked").all_inner_texts()
    if model:
        officer.page.click("#forget")
        officer.answer()

    holds = case.state == "in-force"
    is_undecided = case.state == "report" and case.claim.get("verdict") != "fail"
    assert (result.code, printed["valid"]) == (0 if holds else 3 if is_undecided else 1, holds)
    assert (printed.get("kind") == "report") == (case.state == "report")
    assert (state, words.startswith("Valid")) == (case.state, holds), words
    assert case.reason in printed.get("reason", "")
    assert case.reason in words
    if holds:
        assert ("model" in printed["checked"]) == ("Your copy" in checked[0]) == bool(model)
        assert ("was compared with it" in words) != bool(model)


@pytest.mark.parametrize(
    ("today", "at", "holds"),
    [
        ("2031-06-07", "2031-04-01", True),
        ("2031-04-01", "2031-06-07", True),
        ("2031-06-06", "2031-04-01", False),
        ("2031-04-01", "2031-06-06", False),
        ("2031-06-06", None, False),
    ],
)
def test_a_list_of_june_8_is_held_to_the_later_of_today_and_the_day_asked_about(
    runs, project, monkeypatch, today, at, holds
):
    monkeypatch.setattr(verification, "_today", lambda: date.fromisoformat(today))
    for name, content in files_of(CASES["valid"], runs).items():
        project.write(name, content)
    flags = ["--trust", "trust.json", "--status", "status.json", *(["--at", at] if at else [])]
    result = project.run("verify", "c.json", *flags)
    assert (result.code, "in the future" in result.out) == (0 if holds else 1, not holds)


def test_what_the_registry_publishes_verifies_until_it_is_suspended(project, visitor):
    def publish():
        flags = ["--registry", "r.db", "--key", "k.key", "--out", "site"]
        assert project.run("registry", "publish", *flags).code == 0
        site = project / "site"
        files = (path for path in site.rglob("*") if path.is_file())
        return {path.relative_to(site).as_posix(): path.read_bytes() for path in files}

    project.passing_run()
    assert project.issue(*BODY, "--registry", "r.db").code == 0
    page = visitor.open("index.html", publish(), day=None)
    page.click(".entries a")
    assert "checked its signature" in page.wait_for_selector("#live").inner_text()
    with page.expect_download() as download:
        page.click("#download")
    content = download.value.path().read_bytes()
    assert content == (project / "run/certificate.json").read_bytes()
    page.click("text=Check a model against it")
    state, words = visitor.answer()
    assert (state, "the site's own copy" in words) == ("in-force", True)
    page.set_input_files("#model", project / "model.skops")
    page.wait_for_selector("#checked:has-text('Your copy')")
    assert visitor.check(content)[0] == "in-force"
    name = json.loads(payload_of(content))["predicate"]["id"]
    project.run("registry", "suspend", name, "--registry", "r.db", "--reason", "Drift")
    visitor.host.files = publish()
    assert visitor.check(content)[0] == "suspended"


def test_an_old_missing_or_unusable_file_on_the_site_confirms_nothing(runs, visitor):
    files = directory([runs["model"]])
    visitor.open("verify.html", files)
    for name, content, reason in (
        ("status.json", directory([runs["model"]], number=6)["status.json"], "number 7 has been"),
        ("status.json", None, "did not deliver status.json"),
        ("status.json", b"<html>Log in</html>", "damaged"),
        ("trust.json", None, "did not deliver trust.json"),
        ("trust.json", edited(trust_file(), {"issuers.0.keys.0.key": "k.pub"}), "not in PEM"),
        ("trust.json", edited(trust_file(), {"issuers": lambda one: one * 2}), "occurs twice"),
        ("trust.json", edited(trust_file(), {"issuers.0.keys.0.compromized": True}), "unknown key"),
    ):
        visitor.host.files = {**files, name: content and encoded(content)}
        state, words = visitor.check(sealed(runs["model"]))
        assert (state, reason in words) == ("unconfirmed", True), words
        assert "suspended" in visitor.page.inner_text("#not-checked")
    assert "attached" in visitor.check(b"%PDF-1.7")[1]


def carrying(*attachments, owner_password=None):
    """A PDF with a blank page, written by another program than certify's."""
    writer, out = PdfWriter(), io.BytesIO()
    writer.add_blank_page(100, 100)
    for number, content in enumerate(attachments):
        writer.add_attachment(f"{number}.json", content)
    if owner_password:
        writer.encrypt("", owner_password)
    writer.write(out)
    return out.getvalue()


def test_both_verifiers_check_the_file_inside_a_pdf_and_say_that_its_text_is_not_checked(
    runs, project, visitor, monkeypatch
):
    monkeypatch.setattr(verification, "_today", lambda: date.fromisoformat(TODAY))
    files = files_of(CASES["valid"], runs)
    page, signed = visitor.open("verify.html", directory() | files), files["c.json"]
    for name, content in files.items():
        project.write(name, content)
    forged = variant(runs["model"], {"decision.details.client_name": "Forger"})
    claim = statement_model(forged).model_validate(forged).predicate
    printed = render_certificate_pdf(claim, "key", signed, None)
    altered = files_of(CASES["altered payload"], runs)["c.json"]
    for pdf, code, words in (
        (printed, 0, "Anyone can edit what the PDF shows"),
        (carrying(b"A note", signed, signed), 0, "Example Lending"),
        (carrying(altered), 1, "changed after signing"),
        (carrying(signed, altered), 2, "signed files are attached"),
        (carrying(b"A note"), 2, "signed file is attached"),
        (printed + carrying(altered), 2, "signed files are attached"),  # The index has one.
        (carrying(signed).partition(b"xref")[0], 0, "Example Lending"),
        (carrying(signed, owner_password="secret"), 2, "has a password"),
        (printed[:9000], 2, "Ask for the original"),
    ):
        flags = ["--trust", "trust.json", "--status", "status.json"]
        result = project.run("verify", project.write("c.pdf", pdf), *flags)
        state, said = visitor.check(pdf)
        assert (result.code, state) == (code, ["in-force", "invalid", "unconfirmed"][code])
        for text in (said, " ".join((result.out + result.err).split())):
            assert (words in text, "Forger" in text) == (True, False), text
        assert ("text that the PDF shows" in page.inner_text("#not-checked")) == (code < 2)


def test_every_page_marks_recorded_outputs_and_a_home_made_scheme(runs, visitor):
    recorded = variant(runs["model"], {"basis.outputs": "recorded outputs"}, model=None)
    digest = recorded["predicate"]["data"]["sha256"]
    recorded = edited(recorded, {"subject.0.digest.sha256": digest})
    listed = visitor.open("index.html", directory([recorded])).inner_text(".entries")
    assert "The assessor’s own scheme" in listed
    assert "Recorded outputs only" in listed
    public = visitor.open(PAGE).inner_text(".outcome")
    assert visitor.page.locator("h1 + .facts dt").all_inner_texts() == ["Client", "Scope"]
    visitor.open(f"verify.html#{ID}")
    for text in (public, visitor.answer()[1]):
        assert "recorded outputs meet the scheme's limits. No model was examined." in text
        assert "The scheme is the assessor’s own" in text

    borrowed = variant(runs["model"], {"scheme.shipped": True})
    public = visitor.open(PAGE, directory([borrowed])).inner_text(".outcome")
    visitor.open(f"verify.html#{ID}")
    for text in (public, visitor.answer()[1]):
        assert "said to ship with certify" in text
        assert "examined" not in text


def test_a_link_to_a_certificate_that_the_site_lacks_confirms_nothing(visitor):
    visitor.open(f"verify.html#{ID}", directory())
    state, words = visitor.answer()
    assert (state, "did not deliver" in words) == ("unconfirmed", True)


CUT_OFF = """() => {
    document.querySelectorAll("details").forEach(part => part.open = true);
    const parts = document.querySelectorAll(".state, .badge, .why, .sentence, .caution, dd, td");
    return [...parts].filter(part => {
        const range = document.createRange();
        range.selectNodeContents(part);
        const {left, right} = range.getBoundingClientRect();
        const frame = part.closest(".scroll, .status, .result, li, main").getBoundingClientRect();
        return right && (left < frame.left - 1 || right > Math.min(frame.right + 1, innerWidth));
    }).map(part => part.textContent);
}"""


@pytest.mark.parametrize("width", [390, 1280])
def test_no_status_verdict_or_figure_is_cut_off(runs, visitor, width):
    audit = variant(runs["audit"], id=numbered(2))
    files = directory([runs["model"]], [audit, SUSPENDED])
    visitor.page.set_viewport_size({"width": width, "height": 800})
    for name in (ID, numbered(2)):
        for path in ("index.html", f"certificates/{name}.html", f"verify.html#{name}"):
            page = visitor.open(path, files)
            page.wait_for_selector(".state")
            assert page.evaluate(CUT_OFF) == [], path
            assert page.evaluate("document.documentElement.scrollWidth") == width
    page.evaluate("document.querySelector('.state').style.marginLeft = '-50px'")
    assert page.evaluate(CUT_OFF) == ["Suspended"]


def test_nothing_of_an_unsigned_claim_is_shown(runs, visitor):
    page = visitor.open("verify.html", directory([runs["model"]]))
    for name in ("altered payload", "other key", "borrowed name", "compromised key"):
        visitor.host.files = files_of(CASES[name], runs)
        visitor.check(visitor.host.files["c.json"])
        assert "Screening" not in page.inner_text("main")


def test_files_can_be_picked_by_keyboard_and_dropped(runs, project, visitor):
    def drop(place, *paths):
        page.evaluate("document.querySelector('#result .status')?.classList.add('seen')")
        page.locator(place).scroll_into_view_if_needed()
        box = page.locator(place).bounding_box()
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            event = {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
            session.send("Input.dispatchDragEvent", event)
        page.wait_for_selector("#result .status:not(.seen)")
        return visitor.answer()

    files = files_of(CASES["right folder"], runs)
    page = visitor.open("verify.html", directory() | files)
    session = page.context.new_cdp_session(page)
    certificate, model = (
        project.write("c.json", files["c.json"]),
        write_model(project, runs, WEIGHTS),
    )
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Tab", "Tab", "Space"):
            page.keyboard.press(key)
    chooser.value.set_files(certificate)
    assert visitor.answer()[0] == drop("#model-zone", model)[0] == "in-force"
    assert "Your copy" in page.inner_text("#checked")
    copy = project.write("copy.json", files["c.json"])
    assert "one certificate at a time" in drop("h1", certificate, copy)[1]
    assert "damaged" in drop("#certificate-zone", project.write("cut.json", b"{"))[1]
    pdf = project.write("c.pdf", carrying(files["c.json"]))
    for place, paths in (
        ("h1", [model, certificate]),
        ("nav", [pdf, model]),
        ("#model-zone", [*model.iterdir(), pdf]),
    ):
        page.reload()
        assert drop(place, *paths)[0] == "in-force"
        assert "Your copy" in page.inner_text("#checked")
    assert drop("h1", project.write("booster.json", b"{}"))[0] == "other-model"
    assert drop("#certificate-zone", model)[0] == "in-force"
    for number in range(120):  # A browser lists a dropped folder in batches of 100.
        project.write(f"model/many/{number}", b"")
    assert "and 110 more" in drop("#certificate-zone", certificate)[1]


def test_a_large_model_is_hashed_in_chunks(runs, project, visitor):
    weights = random.Random(0).randbytes(2**20) * 65 + b"end"
    statement = variant(runs["model"], {"model.sha256": sha256(weights)})
    statement = edited(statement, {"subject.0.digest.sha256": sha256(weights)})
    page = visitor.open("verify.html", directory([statement]))
    page.evaluate("() => { File.prototype.arrayBuffer = null }")  # Only its slices can be read.
    page.set_input_files("#model", project.write("large", weights))
    assert visitor.check(sealed(statement))[0] == "in-force"
    found = page.evaluate(
        """() => Promise.all(Array.from({length: 200}, (_, size) =>
            Digests.inChunks(new Blob([new Uint8Array(size).map((_, at) => at)]), () => {})))"""
    )
    assert found == [sha256(bytes(range(size))) for size in range(200)]


def test_the_browser_derives_the_digest_of_any_scheme(runs, visitor):
    schemes = list(catalog.schemes().values())
    odd = {
        "title": 'é 😀 \x7f \n "',
        "not_covered": {"😀": "a", "\uff5e": "b", "9": "c", "10": "d"},
    }
    for number in (0, 1, 1e-4, 9.9e-5, 1.5e-7, 1e-100, 0.1 + 0.2, 1e15, 1e16, 1.25e22, -0.0):
        spec = {"range": [number, 2e30], "parameters.by.at_most": number}
        changes = {f"specs.{RATIO['spec']}.{key}": value for key, value in spec.items()}
        changes["requirements.1.at_least"] = 1e23
        plain = edited(runs["model", 1]["predicate"]["scheme"], changes | odd | {"version": 2**70})
        schemes.append(ResolvedScheme.model_validate(plain))
    page = visitor.open("verify.html", directory())
    for version, written in ((1, schemes), (2, map(SignedScheme.of_scheme, schemes))):
        found = page.evaluate(
            """([texts, format]) => Promise.all(texts.map(text =>
                Rules.schemeDigest(Json.parse(new TextEncoder().encode(text)), format)))""",
            [[item.model_dump_json() for item in written], version],
        )
        assert found == [item.digest for item in schemes]


@pytest.mark.parametrize("version", [1, 2])
def test_the_browser_accepts_a_target_with_any_documented_setting(runs, visitor, version):
    plain, settings = {"name": "N", "model": "m", "data": "d.csv"}, set()
    page = visitor.open("verify.html", directory())
    for name in ("targets", "tables", "media", "endpoints"):
        for block in filter(None, map(yaml.safe_load, blocks(f"docs/{name}.md", "yaml"))):
            target = Target.model_validate(plain | block).model_copy(update={"assumptions": {}})
            signed = SignedTarget.of_target(target) if version == 2 else target
            statement = variant(runs["model", version], target=signed.model_dump(mode="json"))
            visitor.host.files = {
                "trust.json": encoded(trust_file()),
                "status.json": encoded(sealed(status_statement({ID: listing(statement)}))),
            }
            assert visitor.check(sealed(statement))[0] == "in-force", page.inner_text(".why")
            settings |= set(block)
    assert {"hazards", "image", "text", "read"} <= settings


def test_the_specifications_examples_are_valid():
    *_, trust, listed = blocks("docs/format.md", "json")
    assert Trust.model_validate_json(trust).issuers[0].name == ISSUER
    listed = StatusList.model_validate_json(listed.replace("DIGEST", "0" * 64))
    assert listed.certificates[ID].current.status == "suspended"


def test_the_browser_knows_every_keyword_of_the_schemas(visitor):
    def keywords(schema):
        for key, value in schema.items():
            yield key
            if key in ("$defs", "properties"):
                value = list(value.values())
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, dict) and key != "default":
                    yield from keywords(part)

    used = sorted({key for schema in browser_schemas().values() for key in keywords(schema)})
    page = visitor.open("verify.html", directory())
    assert page.evaluate("keys => keys.filter(key => !Shapes.knows(key))", [*used, "not"]) == [
        "not"
    ]


def test_the_page_explains_itself_where_it_cannot_check(browser, host, project):
    files = directory()
    for name, content in files.items():
        project.write(name, content)
    page = browser.new_page()
    page.goto((project / "verify.html").as_uri())
    assert "opened as a file" in page.inner_text("#unable")
    # The test answers for this name itself, so nothing is looked up or sent.
    page.route(
        "**/*",
        lambda route: route.fulfill(
            path=project / route.request.url.split("?")[0].split("/", 3)[3]
        ),
    )
    page.goto("http://directory.test/verify.html")
    assert "https://" in page.inner_text("#unable")
    assert page.is_hidden("#pickers")
    page.close()


def test_the_policy_lets_nothing_reach_another_origin(browser, host):
    with hosting() as other:
        other.files = {"x": b"x"}
        page = Visitor(browser, host).open("verify.html", directory())
        attempt = "url => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'blocked')"
        assert page.evaluate(attempt, host.url + "trust.json") == "sent"
        assert page.evaluate(attempt, other.url + "x") == "blocked"
        page.close()


def test_without_javascript_each_page_says_how_it_stood_and_when(runs, browser, host):
    statements = [variant(runs["model"], id=numbered(number)) for number in range(1, 8)]
    replaced = change("superseded", "2031-06-01", successor=ID)
    histories = {
        "In force": [statements[0], SUSPENDED, REINSTATED],
        "Suspended": [statements[1], SUSPENDED],
        "Withdrawn": [variant(statements[2], valid_until="2031-06-07"), WITHDRAWN],
        "Superseded": [statements[3], replaced],
        "Expired": [variant(statements[4], valid_until="2031-06-07")],
        "Not yet valid": [
            variant(statements[5], valid_from="2031-06-09", issued_at="2031-06-09T09:00:00Z")
        ],
        "Not valid": [variant(statements[6], issuer="Example B")],
    }
    reader = Visitor(browser, host, java_script_enabled=False)
    page = reader.open("index.html", directory(*histories.values()), day=None)
    newest_first = ["Not yet valid", *(word for word in reversed(histories) if "yet" not in word)]
    assert page.locator(".entries .state").all_inner_texts() == newest_first
    for words in ("status list 7", "after 2031-06-15", keys.fingerprint(KEY.public_key())):
        assert words in page.inner_text("main")
    for number, word in enumerate(histories, 1):
        text = reader.open(f"certificates/{numbered(number)}.html", day=None).inner_text("main")
        assert text.startswith(word)
        assert "as of 2031-06-08 08:00 UTC" in text
    reader.open(f"certificates/{numbered(4)}.html", day=None).click("text=See what replaces it")
    history = page.locator("#history strong").all_inner_texts()
    assert history == ["Issued", "Suspended", "Reinstated"]
    assert SUSPENDED["reason"] in page.inner_text("#history")
    assert "needs JavaScript" in reader.open("verify.html", day=None).inner_text("#unable")
    for settings, word in (
        ({"trust": edited(trust_file(), {"issuers.0.keys.0.compromised": True})}, "Not valid"),
        ({"trust": edited(trust_file(), {"issuers.0.keys.0": ...})}, "Not valid"),
        ({"certificates": {}}, "Not confirmed"),
        ({"certificates": {ID: {"sha256": "0" * 64, "changes": [ISSUED]}}}, "Not valid"),
    ):
        files = directory([runs["model"]], **settings)
        assert reader.open(PAGE, files, day=None).inner_text(".state") == word
    reader.leave()


def test_a_page_stops_saying_in_force_as_it_ages(runs, visitor):
    files = directory([runs["model"]])
    del files["status.json"]  # So the dates alone decide.
    for day, word in (
        ("2031-06-15", "In force"),
        ("2031-06-16", "Not confirmed"),
        ("2032-03-01", "Expired"),
        ("2031-03-01", "Not yet valid"),
    ):
        assert visitor.open(PAGE, files, day).inner_text(".state") == word
        page = visitor.open("index.html", files, day)
        assert page.inner_text(".state") == word
        assert page.is_visible("#stale") == (day > "2031-06-15")
    page = visitor.open(PAGE)
    assert "could not check" in page.wait_for_selector("#live").inner_text()
    visitor.on("2031-06-16")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    assert page.inner_text(".state") == "Not confirmed"


@pytest.mark.parametrize(
    ("case", "word"),
    [
        (Case(""), "In force"),
        (CASES["suspended"], "Suspended"),
        (CASES["compromised key"], "Not valid"),
        (CASES["silent list"], "Not confirmed"),
    ],
)
def test_a_cached_page_learns_what_has_happened_since(runs, visitor, case, word):
    page = visitor.open(PAGE, directory([runs["model"]]) | files_of(case, runs))
    page.wait_for_selector("#live")
    assert page.inner_text(".state") == word


def test_an_audit_report_never_says_pass(runs, visitor):
    files = directory([runs["audit"]])
    for name in ("index.html", PAGE, "verify.html"):
        page = visitor.open(name, files)
        if name == "verify.html":
            visitor.check(sealed(runs["audit"]))
        text = page.inner_text("main").lower()
        assert "audit report" in text
        assert not re.search(r"\bpass|\bmeets?\b|certified", text)


@pytest.mark.parametrize(("changes", "verdict"), [({}, "Pass"), (FAILED, "Fail")])
def test_the_checker_never_shows_a_report_as_a_certificate(runs, visitor, changes, verdict):
    page = visitor.open("verify.html", directory())
    report = variant(runs["model"], changes, kind="report") | REPORT_TYPE
    state, words = visitor.check(sealed(about_its_run(report)))
    assert (state, words.startswith("Not a certificate")) == ("report", True)
    assert f"Its verdict is {verdict}." in words
    assert not re.search("In force|Valid|suspended", page.inner_text("#result"))


def test_assumptions_stand_beside_the_verdict_on_every_page(runs, visitor):
    statement = json.loads(redigested(variant(runs["model"], LATER | LATER_SCHEME)))
    files = directory([statement])
    assert "unseen-in-training, steady-prompts" in visitor.open("index.html", files).inner_text(
        "li"
    )
    public = visitor.open(PAGE).inner_text(".outcome + #assumptions")
    assert "rests on 2 assumptions, which the issuer accepts" in visitor.page.inner_text(".outcome")
    assert 'weight: w; join: {"on": "id"}' in visitor.page.inner_text("main")
    visitor.open("verify.html")
    for text in (public, visitor.check(sealed(statement))[1]):
        assert "The model was not trained on the test cases." in text
        assert "They are fixed. (steady-prompts)" in text


def test_what_release_0_1_0_published_verifies_in_todays_browser(visitor):
    files = {name: (STORED / name).read_bytes() for name in ("status.json", "trust.json")}
    page = visitor.open("verify.html", directory(number=1) | files, "2026-12-25")
    page.set_input_files("#model", STORED / "model.onnx")
    assert visitor.check((STORED / "run/certificate.json").read_bytes())[0] == "in-force"
    assert "Your copy" in page.inner_text("#checked")
    assert "It names no assumptions" in page.inner_text("#result")
    assert "version 1; ships with certify" in page.inner_text("#result")
    assert visitor.check((STORED / "withdrawn.json").read_bytes())[0] == "withdrawn"


def test_the_page_of_a_format_1_certificate_withholds_its_small_cells(runs, visitor):
    alone = {"group": {"g": "Alone"}, "rows": 3, "n": 3, "count": 2, "rate": 2 / 3}
    alone |= {"lower": 0.135, "upper": 0.984}
    edits = {"findings.0.groups": lambda known: [alone, *known], "warnings": ["Few labels."]}
    page = visitor.open(PAGE, directory([variant(runs["audit", 1], edits)]))
    page.click("summary")
    assert page.locator("tbody tr").first.inner_text().split() == ["Alone", "3", *["withheld"] * 2]
    assert not re.search(r"66\.7|13\.5|98\.4", page.inner_text("main"))
    assert "See 1 warning" in page.inner_text(".outcome")


def test_search_among_many(runs, visitor):
    details = {
        "decision.details.client_name": "Example Crédit O’Brien Østergård",
        "decision.details.scope": f"Łódź, Straße 1. {'More words. ' * 30}Pre-screening mortgages",
    }
    files = directory(
        [variant(runs["model"], details)],
        [variant(runs["audit"], {"target.name": "Hiring"}, id=numbered(2)), WITHDRAWN],
        *([variant(runs["model"], id=numbered(number))] for number in range(3, 201)),
    )
    page = visitor.open("index.html", files)
    for words, state, count in (
        ("CREDIT", "", 1),
        ("hiring example", "", 1),
        ("hiring credit", "", 0),
        (numbered(77), "", 1),
        ("sha256:" + sha256((runs["home"] / "model.skops").read_bytes()), "", 199),
        ("obrien", "", 1),
        ("O'Brien", "", 1),
        ("ØSTERGÅRD strasse", "", 1),
        ("ostergard lodz", "", 1),
        ("mortgages prescreening", "", 1),
        ("loans", "", 199),
        ("assessor's own", "", 200),
        ("test", "", 200),
        (".*", "", 0),
        ("", "withdrawn", 1),
        ("hiring", "in-force", 0),
    ):
        page.fill("#words", words)
        page.select_option("#state", state)
        assert page.locator(".entries li:visible").count() == count, words
        assert page.inner_text("#count") == f"{count} of 200 shown."


def test_names_stay_text_and_fit_a_narrow_screen(runs, visitor):
    name = f"{MARKUP}\u202e{'W' * 150}"
    places = ["issuer", "target.name", "target.vendor", "target.intended_use", "data.name"]
    places += ["decision.details.client_name", "decision.details.scope"]
    places += ["findings.0.groups.0.group.g", "assumptions.0.reason", "target.choices.system"]
    statement = variant(runs["audit"], dict.fromkeys(places, name), warnings=[name])
    trust = edited(trust_file(), {"issuers.0.name": name})
    files = directory([statement, {**SUSPENDED, "reason": name}], trust=trust, issuer=name)
    visitor.page.set_viewport_size({"width": 320, "height": 600})
    for path in ("index.html", PAGE, "verify.html"):
        page = visitor.open(path, files)
        if path == PAGE:
            page.click("summary")
            assert page.locator("tbody tr").count() == 40
        elif path == "verify.html":
            assert MARKUP in visitor.check(sealed(statement))[1]
        assert MARKUP in page.inner_text("main")
        assert "\u202e" not in page.inner_text("body")
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_pickle_is_checked_with_its_modules_among_other_files(runs, project, officer):
    signed = {"m.pkl": b"1", "steps.py": b"2"}
    case = folder("in-force", signed, signed=signed)
    case.claim |= {"model.name": "m.pkl", "target.model": "m.pkl"}
    case.statement |= {"subject.0.name": "m.pkl"}
    officer.host.files = files_of(case, runs)
    officer.on(case.day)

    def checked(files, only=None):
        path = write_model(project, runs, files)
        officer.page.set_input_files("#model" if only else "#folder", path / (only or ""))
        officer.page.wait_for_selector("#forget")
        found = officer.check(officer.host.files["c.json"])
        officer.page.click("#forget")
        officer.answer()
        return found

    assert checked({**signed, "train.py": b"3"})[0] == "in-force"
    assert "Choose the folder that holds them all" in checked(signed, "m.pkl")[1]
    assert 'changed: "steps.py"' in checked({"steps.py": b"9"})[1]
    assert 'added: "steps/__init__.py"' in checked({**signed, "steps/__init__.py": b""})[1]


def test_both_verifiers_show_a_language_models_settings(project, visitor):
    project.write("code.py", "def reply(messages):\n    return messages[-1]['content']")
    spelled = (f"{n:02}".translate(str.maketrans("0123456789", "bcdfghjklm")) for n in range(40))
    words = "q,a\n" + "".join(f"{word},{word}\n" for word in spelled)
    settings = {"task": "generation", "prompt": "q", "label": "a", "match": "exact"}
    trust = "--trust-model-code"
    project.assess(words, ERRORS, model="code.py:reply", system="Hush.", flags=[trust], **settings)
    assert project.issue(*BODY, "--registry", "r.db", trust).code == 0
    project.run("registry", "publish", "--registry", "r.db", "--key", "k.key", "--out", "site")
    site = project / "site"
    files = {p.relative_to(site).as_posix(): p.read_bytes() for p in site.rglob("*") if p.is_file()}
    assert not any(b"Hush." in content for content in files.values())
    page = visitor.open("verify.html", files, day=None)
    assert visitor.check((project / "run/certificate.json").read_bytes())[0] == "in-force"
    for shown in (page.inner_text("#result"), project.verify().out):
        for fact in (sha256(b"Hush."), "max_tokens: 512", "digest covers it", "fresh replies"):
            assert fact in shown
