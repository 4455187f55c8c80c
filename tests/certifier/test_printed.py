"""The printed certificate: what it says first, and the command that it gives."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import certify
from certify.certifier.wording import origin
from certify.formats import catalog
from certify.formats.certificate import Claim
from certify.formats.signed_scheme import SignedScheme
from tests.dossier.exports import printed, read, squeezed
from tests.support import BODY, ERRORS, groups

DB = ["--registry", "r.db"]


@pytest.fixture
def recorded(project):
    assert project.assess(groups(a=(50, 100)), ERRORS, label="y").code == 0
    return project


def export(project):
    flags = ["--key", "k.pub", "--out", "certificate.pdf"]
    assert project.run("export", "run/certificate.json", *flags).code == 0
    return project / "certificate.pdf"


def command(pdf):
    return shlex.split(re.search("^certify (.*)", read(pdf).pages[0].extract_text(), re.M)[1])


def test_the_printed_command_works_with_what_is_published_also_after_a_rotation(recorded):
    def follow(key):
        assert recorded.run("registry", "publish", *DB, "--key", key, "--out", "site").code == 0
        for name in ("trust.json", "status.json"):
            shutil.copy(recorded / "site" / name, recorded / name)
        return recorded.run(*words)

    recorded.issue(*BODY, *DB)
    words = command(export(recorded))
    assert follow("k.key").code == 0
    recorded.run("keygen", "--out", "new")
    recorded.run("registry", "add-key", "new.pub", *DB, "--reason", "Rotation")
    assert recorded.run("registry", "retire-key", "k.pub", *DB, "--reason", "Rotation").code == 0
    assert follow("new.key").out.startswith("Valid certificate.")
    by_key = recorded.verify("--status", "status.json")
    assert (by_key.code, "trust.json" in by_key.out) == (1, True)
    name = certify.verify("certificate.pdf", key="k.pub").claim.id
    recorded.run("registry", "suspend", name, *DB, "--reason", "Drift")
    assert follow("new.key").out.startswith("Invalid. It was suspended")


def test_without_a_registry_the_command_needs_only_the_key(recorded):
    recorded.issue()
    words = command(export(recorded))
    shutil.copy("k.pub", "issuer.pub")
    result = json.loads(recorded.run(*words, "--json").out)
    assert (result["valid"], result["not_checked"][0]) == (True, "printed text")
    assert "printed text" not in recorded.verify().out


def test_paper_and_terminal_lead_with_client_and_scope_and_claim_nothing_of_a_model(recorded):
    recorded.issue(*BODY)
    paper, terminal = printed(export(recorded)), squeezed(recorded.verify().out)
    for text in (paper, terminal):
        assert squeezed("recorded outputs meet the scheme's limits. No model was examined.") in text
        assert squeezed("The scheme is the assessor’s own") in text
        assert "modelmeets" not in text
        assert text.index("ClientVendor,2LaneScopeLoans") < text.index("IssuerIssuer")
    assert "The recorded outputs meet" in (recorded / "run/dossier.html").read_text()
    assert paper.index("ScopeLoans") < paper.index("Pass")
    assert paper.index("Errorrate") < paper.index(squeezed("How often is a prediction wrong?"))


@pytest.mark.parametrize("name", catalog.schemes())
def test_a_shipped_scheme_is_known_by_its_digest_alone(name):
    def mark(scheme):
        signed = SignedScheme.of_scheme(scheme)
        return origin(Claim.model_construct(scheme=signed, scheme_sha256=signed.digest)).mark

    scheme = catalog.schemes()[name]
    assert mark(scheme) == "ships with certify"
    assert mark(scheme.model_copy(update={"confidence": 0.9})) == "unknown scheme"


def test_verifying_a_pdf_imports_nothing_heavy(recorded):
    recorded.issue()
    words = ["-X", "importtime", "-m", "certify", "verify", export(recorded), "--key", "k.pub"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"pypdf", "numpy", "pandas", "typst"}


def test_a_pdf_is_printed_again_from_its_signed_file(recorded):
    recorded.issue()
    first = export(recorded)
    assert recorded.run("export", first, "--key", "k.pub", "--out", "again.pdf").code == 0
    assert (recorded / "again.pdf").read_bytes() == first.read_bytes()
