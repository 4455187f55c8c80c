"""Which libraries a fresh interpreter loads."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, groups

NOT_FOR_A_SMALL_RUN = """
PIL cryptography filelock httpx joblib jsonschema openpyxl psutil rich.progress shap sklearn torch
scipy.linalg scipy.optimize scipy.sparse scipy.spatial scipy.stats typst
certify.auditor certify.certifier certify.comparator certify.monitoring certify.signing
certify.cli.audit certify.dataset.answers certify.dossier.pdf certify.explain.tables
certify.formats.audit certify.formats.certificate certify.formats.monitor certify.models.loading
certify.runs.stored certify.scores.privacy certify.tables.ods_files
"""

BARE = """
import re, runpy, sys
from importlib.metadata import packages_distributions, requires

def needs(name):
    lines = [line for line in requires(name) or [] if ";" not in line]
    own = [re.match(r"[\\w.-]+", line)[0] for line in lines]
    return {name.lower().replace("_", "-")}.union(*map(needs, own))

kept = needs("numpy") | needs("scipy") | needs("torch")
for module, names in packages_distributions().items():
    if module != "certify" and kept.isdisjoint(n.lower().replace("_", "-") for n in names):
        sys.modules.setdefault(module, None)
for module in ("pydantic", "pandas", "cryptography", "jsonschema", "shap", "sklearn", "PIL"):
    assert sys.modules[module] is None, module
runpy.run_module("benchmarks.gpu", run_name="__main__")
"""


def test_the_gpu_script_runs_with_numpy_scipy_and_torch_alone():
    command = [sys.executable, "-c", BARE, "--small", "--dry-run"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("| not measured | 0 |") == done.stdout.count("| agree |") == 5
    assert "no GPU is used" in done.stdout


def test_the_bandit_imports_with_numpy_scipy_and_torch_alone():
    program = (
        "import sys, certify.comparator.simulation, certify.comparator.bandit; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert set(loaded).isdisjoint({"pydantic", "pandas", "sklearn", "cryptography", "yaml"})


def test_the_learners_need_no_other_library_and_the_rules_no_torch():
    script = """
import sys
from certify.auditor.learning import boosted, strategies
strategies.train("least-confidence", None, None, seed=0)
assert "torch" not in sys.modules
from certify.auditor.learning import agent, supervised
assert not {"pandas", "sklearn", "pydantic", "shap"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_no_library_loads_unasked_and_telemetry_is_off_before_onnx_runtime_does():
    script = """if True:
        import os, sys
        import certify.models.loading, certify.models.sklearn_models
        from certify.models.libraries import library
        print({"onnx", "onnxruntime", "xgboost", "lightgbm"} & set(sys.modules))
        class Finder:
            def find_spec(name, *rest):
                if name == "onnxruntime":
                    print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
                    os._exit(0)
        sys.meta_path.insert(0, Finder)
        library("onnxruntime", "m")
    """
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"set()\n1\n"


def test_a_small_run_on_recorded_outputs_loads_and_reads_only_what_it_needs(project):
    project.prepare(
        groups(a=(60, 100), b=(50, 100)),
        {"id": "ratio", "spec": "fairness/impact-ratio", "at_least": 0.1},
        {"id": "errors", "spec": "reliability/prediction-errors", "at_most": 0.2},
        label="y",
        favorable=1,
        protected=["g"],
    )
    script = """if True:
        import atexit, sys
        from certify.cli import main
        opened = []
        sys.addaudithook(lambda event, details: event == "open" and opened.append(details[0]))
        atexit.register(lambda: print(*sys.modules, *opened, sep="\\n"))
        main()
    """
    arguments = ["assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert (project / "run/dossier.html").is_file(), done.stderr
    seen = set(done.stdout.splitlines())
    assert {"pandas", "certify.scores.fairness"} <= seen
    assert seen & set(NOT_FOR_A_SMALL_RUN.split()) == set()
    paths = [Path(name) for name in seen]
    specs = {path.stem for path in paths if path.parent.parent == ROOT / "properties"}
    assert specs == {"impact-ratio", "prediction-errors"}
    layouts = {path.name for path in paths if path.is_relative_to(ROOT / "templates")}
    assert layouts == {"page.html", "page.css", "blocks.html"}
