"""Which libraries a fresh interpreter loads."""

import os
import subprocess
import sys

from tests.support import ROOT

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
