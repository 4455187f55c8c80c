"""YAML as people type it, and damaged or outsized YAML and certificates."""

import base64
import json
import re
import subprocess
import sys

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from certify.errors import InputError, InvalidCertificate
from certify.formats.documents import Document
from certify.formats.scheme import Scheme
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.signing import envelope, rules
from certify.signing.keys import Anchor
from tests.support import ROOT

TARGET = """\
name: Crédit model
data: "files/test.csv"
model: models/new.skops
task: classification
favorable: ">50K, or more"
decision_threshold: 0.35
protected:
  - sex
  - {column: age, cuts: [40]}
reasoning:
  irrelevant: [Zip_Code, city]
  top_k: 3
"""
SCHEME = """\
id: mine
version: 1
title: Crédit
conditions:
  min_rows: 1000
  max_duplicates: 0.35
requirements:
  - id: errors
    spec: reliability/prediction-errors
    clause: "7.10"
    at_most: 0.15
"""
SPEC = (ROOT / "properties/reliability/noise-sensitivity.yaml").read_text()
FILES = {Target: TARGET, Scheme: SCHEME, Spec: SPEC}
KEY = r"(?m)^([ -]*)(\w+): "

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "windows-1252": lambda text: text.encode("windows-1252"),
    "utf-16": lambda text: text.encode("utf-16"),
    "separate accents": lambda text: text.replace("é", "e\u0301"),
    "space before colon": lambda text: re.sub(KEY, r"\1\2 : ", text),
    "key case": lambda text: re.sub(KEY, lambda found: found[0].title(), text),
    "hyphens": lambda text: re.sub(KEY, lambda found: found[0].replace("_", "-"), text),
    "word case": lambda text: text.replace(": classi", ": Classi").replace(": lower", ": LOWER"),
    "percent": lambda text: text.replace("0.35", "35 %").replace("0.15", "15%"),
    "backslashes": lambda text: (
        re.sub('"(files.*)"', r"'\1'", text).replace("s/t", "s\\t").replace("s/n", "s\\n")
    ),
    "no-break space in a text": lambda text: text.replace("t model", "t\u00a0model"),
    "unquoted": lambda text: text.replace('"7.10"', "7.10"),
}


def _hard(text):
    return text.replace(" ", "\u00a0")


def parsed(folder, model, content):
    path = folder / "f.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Document.from_yaml(path).parse(model)


@pytest.mark.parametrize("model", FILES)
@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_typing_gives_what_pyyaml_reads_in_the_clean_file(tmp_path, model, form):
    clean = model.model_validate(yaml.safe_load(FILES[model]))
    assert parsed(tmp_path, model, FORMS[form](FILES[model])) == clean


SLIPS = {
    "fence": (lambda text: f"```yaml\n{text}```\n", "Markdown"),
    "tabs": (
        lambda text: re.sub(r"(?m)^(  )+", lambda found: "\t" * (len(found[0]) // 2), text),
        "not tabs",
    ),
    "tab after colon": (lambda text: re.sub(KEY, r"\1\2:\t", text), "not tabs"),
    "tab at the end": (lambda text: re.sub(r"(?m)([0-9])$", "\\1\t", text), "not tabs"),
    "no-break indent": (
        lambda text: re.sub(r"(?m)^[ -]+", lambda found: _hard(found[0]), text),
        "no-break spaces",
    ),
    "no-break after colon": (lambda text: text.replace(": ", _hard(": ")), "no-break spaces"),
    "no-break at the end": (lambda text: text.replace("\n", _hard(" \n")), "no-break spaces"),
    "no space": (lambda text: re.sub(KEY, r"\1\2:", text), "space after the colon"),
    "curly quotes": (lambda text: re.sub('"(.*)"', r"“\1”", text), "straight quotes"),
}


@pytest.mark.parametrize("model", [Target, Scheme])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_in_any_one_line_gets_that_line_and_its_cause(tmp_path, model, slip):
    change, says = SLIPS[slip]
    lines = FILES[model].splitlines(keepends=True)
    changed = {
        at: "".join([*lines[:at], change(line), *lines[at + 1 :]])
        for at, line in enumerate(lines)
        if change(line) != line and (slip != "fence" or not at)
    }
    first = min(changed)
    for at, text in [*changed.items(), (first, change(FILES[model]))]:
        with pytest.raises(InputError, match=f"f.yaml:{at + 1}: .*{says}"):
            parsed(tmp_path, model, text)


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("files/test", "files\\test", 2, "single quotes"),
        ("files/test", "files\\data", 2, "single quotes"),
        ("column: age", "column:age", 9, "space after the colon"),
        ("- sex", "- column:sex\n    cuts:[30, 40]", 8, "space after the colon"),
        ("Zip_Code, city", "Zip_Code,\u00a0city", 11, "no-break spaces"),
        ("Zip_Code, city", "“Zip, Code”", 11, "straight quotes"),
        ("Crédit model", "“Crédit: model”", 1, "straight quotes"),
        ("Crédit model", "Crédit\u00a0# model", 1, "no-break spaces"),
    ],
)
def test_a_slip_inside_a_value_is_never_read_as_another_value(tmp_path, old, new, line, says):
    with pytest.raises(InputError, match=f"f.yaml:{line}: .*{says}"):
        parsed(tmp_path, Target, TARGET.replace(old, new))


def test_a_colon_in_a_name_and_escapes_in_a_path_stay(tmp_path):
    text = TARGET.replace("- sex", "- q1:sex").replace("files/test", "caf\\xE9\\\\test")
    target = parsed(tmp_path, Target, text)
    assert (target.protected[0].column, target.data) == ("q1:sex", "café/test.csv")


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("at_most", "At_Mots", 11, 'Did you mean "at_most"?'),
        ("at_most: 0.15", "At_Most: null", 11, "at_most has no value"),
        ("at_most: 0.15", "at_most: 0.15\n    AT-MOST: 0.9", 12, "again"),
        ("at_most: 0.15", "At_Most: 0,15", 11, "Use a point for decimals"),
        ("at_most: 0.15", "at_most 0.15", 11, '"key: value"'),
        ("max_duplicates: 0.35", "max_duplicates:", 6, "has no value"),
        ('"7.10"\n    at_most: ', "Rule 7\n      at_most:", 11, "more of the text above"),
        ('"7.10"\n    at_most', ">-\n      Rule 7\n      at_most", 12, "more of the text above"),
        ('"7.10"', "Rule #7", 10, "starts a comment"),
        ('"7.10"', "!important rule", 10, "double quotes"),
        ('"7.10"', '"C:\\dir"', 10, "single quotes"),
        ("1000", "1.000", 5, "could mean thousands"),
        ("0.35", "135%", 6, "at most 1"),
        ("title: Crédit", "title: Crédit\n---", 4, "one set of settings"),
        ("    at_most: 0.15", "    with:\n      tolerance: 1\n\tat_most: 0.15", 13, "not tabs"),
    ],
)
def test_what_is_unclear_or_would_drop_a_check_gets_its_line(tmp_path, old, new, line, says):
    with pytest.raises(InputError, match=f"f.yaml:{line}: .*{re.escape(says)}"):
        parsed(tmp_path, Scheme, SCHEME.replace(old, new))


def test_another_code_page_is_not_taken_for_windows_1252(tmp_path):
    with pytest.raises(InputError, match=r"f\.yaml:3: .*Save it as UTF-8"):
        parsed(tmp_path, Scheme, SCHEME.replace("Crédit", "Кредит").encode("windows-1251"))


def doubling(first):
    levels = (f"k{at + 1}: &k{at + 1} [*k{at}, *k{at}]" for at in range(25))
    return "\n".join([f"k0: &k0 {first}", *levels])


OUTSIZED = {
    "long.yaml": ("# padding\n" * 30_000, "at most 250,000 bytes"),
    "deep.yaml": ("id: " + "[" * 100_000, "too deeply nested"),
    "indented.yaml": ("- " * 100_000, "too deeply nested"),
    "aliases.yaml": (doubling("a"), "too many"),
    "texts.yaml": (doubling("a" * 100_000), "too much text"),
    "long.json": (" " * 64_000_001, "at most 64,000,000 bytes"),
    "wide.json": ("[" + "[]," * 20_000_000 + "0]", "more than 10,000 values"),
    "deep.json": ("[" * 9000, "nested too deeply"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are those of Linux")
def test_outsized_files_are_refused_under_a_cap_on_memory_and_time(project):
    script = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_DATA, (500_000_000, 500_000_000))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        from certify import cli
        for name in sys.argv[1:]:
            cli.run(["check", name] if "yaml" in name else ["verify", name, "--key", "k.pub"])
            print("", flush=True, end="\\0")
    """
    project.run("keygen", "--out", "k")
    for name, (content, _) in OUTSIZED.items():
        project.write(name, content)
    command = [sys.executable, "-c", script, *OUTSIZED]
    shown = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True).split("\0")
    for (_, says), message in zip(OUTSIZED.values(), shown[:-1], strict=True):
        assert says in message


PIECES = [
    *(bytes([byte]) for byte in b" \t\r\n:-[]{}&*!|>'\"#?,\\%0\0\xff"),
    *(text.encode() for text in ("“", "”", "\u00a0", "```", "null", "1e999", "&a ", "*a", "\\u")),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 6), st.sampled_from([b"", *PIECES])), max_size=4
)


def damaged(content, edits):
    for start, length, filler in edits:
        start %= len(content)
        content = content[:start] + filler + content[start + length :]
    return content


@settings(max_examples=400)
@given(st.sampled_from(list(FILES)), EDITS)
def test_damaged_yaml_is_read_or_gets_our_own_error(tmp_path_factory, model, edits):
    folder = tmp_path_factory.getbasetemp()
    try:
        outcome = parsed(folder, model, damaged(FILES[model].encode(), edits))
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, model) or outcome.startswith(str(folder / "f.yaml"))


@given(st.integers(0, 6), st.text("abcdefghijklmnopqrstuvwxyzAMT_- :#", max_size=2))
def test_a_misspelt_limit_is_kept_or_refused_unless_it_is_commented_out(tmp_path_factory, at, typo):
    key = "at_most"[:at] + typo + "at_most"[at + 1 :]
    try:
        read = parsed(tmp_path_factory.getbasetemp(), Scheme, SCHEME.replace("at_most", key))
    except InputError:
        return
    assert read.requirements[0].at_most == 0.15 or key.lstrip().startswith("#")


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_a_damaged_certificate_is_invalid_or_says_what_was_signed(project):
    project.passing_run()
    project.issue()
    bundle = json.loads((project / "run/certificate.json").read_bytes())
    payload = base64.b64decode(bundle["dsseEnvelope"]["payload"])
    key = ec.generate_private_key(ec.SECP256R1())
    whole = envelope.seal(payload, key)
    claim = rules.open_claim(whole, [Anchor(key.public_key())])
    odd = [None, True, -1, 10**400, 0.5, "", "\ud800", "9" * 400, "0000-00-00", [], {}, [[]]]

    def opened(content):
        try:
            return rules.open_claim(content, [Anchor(key.public_key())])
        except InvalidCertificate:
            return None

    @settings(max_examples=300, suppress_health_check=list(HealthCheck))
    @given(EDITS, st.integers(0, 9999), st.sampled_from(odd))
    def check(edits, at, value):
        assert opened(damaged(whole, edits)) in (None, claim)
        statement = json.loads(payload)
        everywhere = list(places(statement))
        parent, name = everywhere[at % len(everywhere)]
        parent[name] = value
        resigned = opened(envelope.seal(json.dumps(statement).encode(), key))
        assert resigned is None or isinstance(resigned, type(claim))

    check()
