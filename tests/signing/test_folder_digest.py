"""A folder's digest leaves out git's files, as OpenSSF model-signing's does."""

import hashlib

import pytest
import skops.io

import certify
from certify import files
from certify.errors import InputError
from certify.models.git_paths import require_no_git_paths
from tests.support import BODY, ERRORS, people, pipeline

GIT = [".git/HEAD", ".gitattributes", ".github/workflows/ci.yml", ".gitignore"]
OTHERS = [".gitmodules", "a/.gitignore", "a/b", "a.txt"]


def test_the_digest_is_that_of_model_signing(project):
    for name in (*GIT, *OTHERS):
        project.write(f"m/{name}", name)
    assert files.list_files(project / "m") == OTHERS
    # From model_signing.hashing.hash, release 1.1.1.
    expected = "12abff3ee76c50ad979c750e31fe221d14ce01155f944455c87d203918aece5f"
    assert files.digest_path(project / "m") == expected


@pytest.fixture
def clone(project):
    project.write("m/model.skops", skops.io.dumps(pipeline(people(seed=1))))
    for name in (*GIT, ".git/lfs/earlier.skops"):
        project.write(f"m/{name}", name)
    assert project.assess(people(500), ERRORS, model="m", label="y").code == 0
    return project


def test_a_clone_verifies_and_replays_whatever_git_writes(clone):
    assert list(clone.report["setup"]["model"]["files"]) == ["model.skops"]
    assert clone.issue().code == 0
    clone.write("m/.git/FETCH_HEAD", "later")
    result = clone.verify("--model", "m")
    assert (result.code, "does not cover .git, .gitattributes" in result.err) == (0, True)
    assert certify.replay("run")
    clone.write("m/.gitmodules", "")
    assert 'added: ".gitmodules"' in clone.verify("--model", "m").out


def test_a_stored_digest_that_covers_gits_files_still_holds_them_to_it(clone):
    names = sorted([*GIT, ".git/lfs/earlier.skops", "model.skops"], key=lambda n: n.split("/"))
    digests = {name: hashlib.sha256((clone / "m" / name).read_bytes()) for name in names}
    whole = hashlib.sha256(b"".join(digest.digest() for digest in digests.values())).hexdigest()
    listing = {name: digest.hexdigest() for name, digest in digests.items()}
    clone.forge(lambda setup: setup["model"].update(sha256=whole, files=listing))
    assert clone.issue(*BODY).code == 0
    result = clone.verify("--model", "m")
    assert (result.code, whole in result.out, result.err) == (0, True, "")
    clone.write("m/.gitignore", "other")
    assert 'changed: ".gitignore"' in clone.verify("--model", "m").out
    assert 'changed: ".gitignore"' in certify.replay("run").differences[0]


def test_a_run_that_is_kept_in_git_is_not_overwritten(clone):
    clone.write("run/.git/HEAD", "main")
    result = clone.assess(people(500), ERRORS, model="m", label="y")
    assert (result.code, 'delete ".git/HEAD"' in result.err) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        'lax = (HERE / ".github" / "lax").exists()',
        'load(os.path.join(HERE, ".git", "weights"))',
        'load(f"{HERE}/.github/weights.json")',
        'SETTINGS = ".gitattributes"',
    ],
)
def test_code_with_a_path_to_gits_files_is_refused(line):
    with pytest.raises(InputError, match=r"m\.py:2: the code uses"):
        require_no_git_paths(f"import os\n{line}".encode(), "m.py")


def test_code_that_only_mentions_git_is_taken():
    source = b'''"""See .github/README for more."""
SKIPPED = {".git", "__pycache__"}
HOME = "https://example.org/team/.github/model.git"
'''
    assert require_no_git_paths(source, "m.py") is None
