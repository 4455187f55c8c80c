"""Uses an installed certify by its command line. check-install runs this in each environment."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

BIN = Path(sys.executable).parent
SECRET = "a passphrase for this check"
TARGET = "name: Example\nvendor: Example Lending\nintended_use: A check\nlabel: outcome\n"
TARGET += "favorable: repaid\nprotected: [sex]\n"
ISSUE = "issue demo/run-repayments --issuer 'Example Lending'"
ASSESS = "assess large.yaml --scheme general"
# A model's format is told by its first bytes, before its library is needed.
MODELS = {
    "onnx": ("model.onnx", b"\x08\x08"),
    "xgboost": ("model.json", b'{"learner": {}}'),
    "catboost": ("model.cbm", b"CBM1"),
    "lightgbm": ("model.txt", b"tree\nversion=v4\nTree=0\nend of trees\n"),
}


def certify(command, code=0, says=""):
    print(f"$ certify {command}", flush=True)
    done = subprocess.run([BIN / "certify", *shlex.split(command)], capture_output=True, text=True)
    said = done.stdout + done.stderr
    is_noisy = "Traceback" in said or "site-packages" in done.stderr  # As a library's warning is.
    if done.returncode != code or says not in " ".join(said.split()) or is_noisy:
        sys.exit(f"{said}\nExit code {done.returncode}. Wanted {code}, {says!r} and no warning.")


def needs(extra, command):
    certify(command, code=2, says=f'pip install ".[{extra}]"')


def core():
    certify("demo --out demo", says="Checked: signature")
    certify("schema target", says="$defs")
    certify("export demo/run-repayments --out run.pdf")
    certify("diff demo/run-past-decisions demo/run-repayments", says="four-fifths")
    certify(f"{ISSUE} --key demo/vendor.key --registry registry.db --out signed.json")
    certify("registry publish --registry registry.db --key demo/vendor.key --out site")
    trusting = "signed.json --trust site/trust.json --status site/status.json"
    certify(f"verify {trusting}")
    certify(f"export {trusting} --out signed.pdf")
    for name in ("run.pdf", "signed.pdf"):
        assert Path(name).read_bytes().startswith(b"%PDF"), name

    rows = pd.read_csv("demo/synthetic-test.csv").sample(100_000, replace=True, random_state=0)
    rows["income"] += np.arange(len(rows)) / 1000  # So that no two are alike.
    rows.to_csv("large.csv", index=False)
    Path("large.yaml").write_text(f"{TARGET}data: large.csv\nmodel: demo/repayments.skops")
    certify(f"{ASSESS} --out large", says="100,000")

    needs("review", "review demo/audit")
    needs("cluster", f"{ASSESS} --out none --scheduler tcp://127.0.0.1:0")
    needs("pkcs11", "keygen --out none --token pkcs11:token=a;object=b?module-path=none.so")
    for extra, (name, start) in MODELS.items():
        Path(name).write_bytes(start)
        Path(f"{extra}.yaml").write_text(f"{TARGET}data: demo/synthetic-test.csv\nmodel: {name}")
        needs(extra, f"assess {extra}.yaml --scheme general --out none")
    Path("hugging").mkdir()
    for name in ("config.json", "model.safetensors"):
        Path("hugging", name).write_text("{}")
    Path("text.yaml").write_text(
        f"{TARGET}data: demo/synthetic-test.csv\nmodel: hugging\ntext: purpose"
    )
    needs("huggingface", "assess text.yaml --scheme text --out none")


@contextmanager
def running(program, arguments):
    print(f"$ {program} {arguments}", flush=True)
    with (
        Path(f"{arguments.split()[0]}.log").open("w") as log,
        subprocess.Popen(
            [BIN / program, *arguments.split()], stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def review():
    certify("audit run demo/repayments.yaml --auditor demo/auditor.json --budget 5 --out audit")
    with running("certify", "review audit") as server, httpx.Client(trust_env=False) as client:
        link = server.stdout.readline().strip()
        assert link, Path("review.log").read_text()
        for path in ("", "api/overview", "api/state?reviewer=Example", "dossier"):
            client.get(link + path, timeout=120).raise_for_status()


def cluster():
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    with running("dask", f"scheduler {local} --port 0 --scheduler-file dask.json") as scheduler:
        while not (Path("dask.json").exists() and Path("dask.json").read_text().endswith("}")):
            assert scheduler.poll() is None, Path("scheduler.log").read_text()
            time.sleep(0.2)
        address = json.loads(Path("dask.json").read_text())["address"]
        with running("dask", f"worker {address} {local} --nthreads 1 --no-nanny"):
            certify(f"{ASSESS} --out spread --scheduler {address}", says="100,000")


def token():
    if not (tool := shutil.which("softhsm2-util")):
        sys.exit("The pkcs11 extra is checked with SoftHSM. Install it.")
    Path("tokens").mkdir()
    Path("softhsm2.conf").write_text(f"directories.tokendir = {Path('tokens').resolve()}\n")
    os.environ["SOFTHSM2_CONF"] = str(Path("softhsm2.conf").resolve())
    start = [tool, "--init-token", "--free", "--label", "a", "--pin", SECRET, "--so-pin", SECRET]
    subprocess.run(start, check=True, capture_output=True)
    module = Path(tool).parents[1] / "lib/softhsm/libsofthsm2.so"
    certify(f"keygen --out token --token pkcs11:token=a;object=b?module-path={module}")
    certify(f"{ISSUE} --key token.key --out by-token.json")
    certify("verify by-token.json --key token.pub")


if __name__ == "__main__":
    os.environ["CERTIFY_KEY_PASSPHRASE"] = SECRET
    for step in {"core": [core], "extras": [review, cluster, token]}[sys.argv[1]]:
        step()
