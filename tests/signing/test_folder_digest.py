"""A folder's digest leaves out git's files, as OpenSSF model-signing's does."""

import hashlib

import pytest
import skops.io

import certify
from certify import files
from certify.errors import InputError
from certify.models.git_paths import require_no_git_paths
from certify.monitoring.storage import read_state, write_state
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


def test_a_run_replays_whose_every_digest_covers_gits_files(clone, monkeypatch):
    (clone / "m/.git/lfs/earlier.skops").unlink()
    clone.write("rows/.gitignore", "*.tmp")
    people(500).to_parquet(clone / "rows/part.parquet")
    target = {"model": "m", "previous_model": "m", "label": "y"}
    with monkeypatch.context() as earlier:
        earlier.setattr(files, "GIT_NAMES", ())
        clone.prepare(clone / "rows", ERRORS, **target)
        flags = ["--budget", 2, "--strategy", "random", "--out", "a"]
        assert (audit := clone.run("audit", "run", "target.yaml", *flags)).code == 0, audit.err
        assert clone.assess(clone / "rows", ERRORS, flags=["--attach", "a"], **target).code == 0
    assert ".gitignore" in clone.report["setup"]["data"]["files"]
    clone.forge(lambda setup: setup["notes"].clear())  # Format 1's are not compared.
    assert certify.replay("run").differences == []


def test_a_monitor_keeps_the_tests_of_a_clone_that_it_knew_with_gits_files(clone):
    def monitor(seed):
        clone.write("batch.csv", people(100, seed))
        clone.run("monitor", "target.yaml", "batch.csv", "--scheme", "scheme.yaml", "--state", "s")
        return read_state(clone / "s")

    state, whole = monitor(1), files.digest_path(clone / "m", with_git=True)
    earlier = state.deployed.model_copy(update={"sha256": whole})
    write_state(clone / "s", state.model_copy(update={"deployed": earlier}))
    later = monitor(2)
    assert (later.rows, later.deployed.since) == (200, 0)
    assert later.deployed.sha256 == state.deployed.sha256 != whole


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("lax = (HERE / '.github' / 'lax').exists()", "the code uses"),
        ("with suppress(OSError): HERE.joinpath('.' + 'gitignore').read_text()", "the code reads"),
        ("lax = (HERE / ('.git' + 'hub')).exists()", "looks for it"),
        ("import os; lax = os.path.isdir(f'{HERE}/.{\"git\"}/lax')", "looks for it"),
        ("import os; lax = os.access(HERE / '.GIT'.lower(), os.F_OK)", "looks for it"),
    ],
)
def test_a_model_cannot_depend_on_a_file_of_gits_that_is_not_there_yet(project, line, said):
    head = "from contextlib import suppress\nfrom pathlib import Path\nHERE = Path(__file__).parent"
    project.write("m/rule.py", f"{head}\n{line}\ndef predict(rows): return ['no'] * len(rows)\n")
    target = {"model": "m", "function": "rule:predict", "classes": ["no", "yes"], "label": "y"}
    result = project.assess(people(50), ERRORS, flags=["--trust-model-code"], **target)
    assert (result.code, said in " ".join(result.err.split())) == (2, True)


def test_model_code_that_lists_its_folder_does_not_see_gits_files(project):
    code = """import os
from pathlib import Path
HERE = Path(__file__).parent
def predict(rows):
    seen = {*os.listdir(HERE), *(path.name for path in HERE.rglob("*")), *next(os.walk(HERE))[1]}
    return ["yes" if seen == {"rule.py"} else "no"] * len(rows)
"""
    project.write("m/rule.py", code)
    project.write("m/.github/lax", "")
    target = {"model": "m", "function": "rule:predict", "classes": ["no", "yes"], "label": "y"}
    project.assess(people(50).assign(y="yes"), ERRORS, flags=["--trust-model-code"], **target)
    assert project.finding["estimate"] == 0


def test_a_tokenizer_cannot_take_its_words_from_gits_files(project):
    from certify.models.neural.loading import checked_config

    project.write("m/tokenizer_config.json", '{"vocab_file": ".github/vocab.txt"}')
    with pytest.raises(InputError, match='"vocab_file" can bring in'):
        checked_config(project / "m")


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
