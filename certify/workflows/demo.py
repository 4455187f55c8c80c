"""The whole product in one go, on synthetic data and with no network."""

import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from certify.certifier.keys import PASSPHRASE_VARIABLE
from certify.certifier.verification import Verification, verify
from certify.errors import Refused
from certify.files import new_folder
from certify.formats import runs
from certify.formats.report import Report
from certify.workflows.assess import assess
from certify.workflows.demo_data import ROWS, write_project
from certify.workflows.issue import issue
from certify.workflows.keygen import keygen
from certify.workflows.measuring import Options


def demo(out: Path | None, options: Options) -> Iterator[str | Report | Verification]:
    """Yields what there is to show, step by step."""
    names = (Path(f"certify-demo-{n}" if n > 1 else "certify-demo") for n in itertools.count(1))
    out = out or next(name for name in names if not name.exists())
    with new_folder(out) as folder:
        write_project(folder, options.seed)
    yield (
        f"The data is synthetic: {ROWS:,} made-up loan applications to train on, and as many to "
        f"test on. It is in {out}, with two models."
    )
    passphrase = os.environ.get(PASSPHRASE_VARIABLE) or secrets.token_urlsafe()
    private, public = keygen(out / "vendor", passphrase=passphrase)
    dossiers = []
    for model, story in (
        ("past-decisions", "The first model learned from past decisions, which were biased."),
        ("repayments", "The second model learned from who repaid."),
    ):
        run = out / f"run-{model}"
        yield f"{story}\n$ certify assess {out / model}.yaml --scheme general --out {run}"
        yield assess(
            out / f"{model}.yaml", "general", out=run, seed=options.seed, device=options.device
        )
        dossiers.append(f"  {(run / runs.DOSSIER).absolute()}")
        signing = f'$ certify issue {run} --key {private} --issuer "Example Lending"'
        try:
            signed = issue(run, key=private, issuer="Example Lending", passphrase=passphrase)
        except Refused as refusal:
            yield f"{signing}\nRefused. {refusal}"
            continue
        yield (
            f"{signing}\n$ certify verify {signed} --key {public} --model {out / model}.skops "
            f"--run {run}"
        )
        yield verify(signed, key=public, model=out / f"{model}.skops", run=run)
    if not os.environ.get(PASSPHRASE_VARIABLE):
        yield "The demo key's passphrase was random and is not kept. certify keygen makes your own."
    yield "\n".join(["Open the dossiers in a browser:", *dossiers])
