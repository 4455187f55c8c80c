"""The whole product in one go, on synthetic data and with no network."""

import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from certify.certifier.keys import PASSPHRASE_VARIABLE
from certify.certifier.verification import Verification, verify
from certify.dossier.audit import summary
from certify.errors import Refused
from certify.evidence.auditor.settings import PRESETS
from certify.files import new_folder
from certify.formats import runs
from certify.formats.audit import Auditor
from certify.formats.comparison import Comparison
from certify.formats.report import Report
from certify.workflows.assess import assess
from certify.workflows.audit.judge import judge
from certify.workflows.audit.run import run_audit
from certify.workflows.audit.train import train_auditor
from certify.workflows.compare import compare
from certify.workflows.demo_data import ROWS, write_project
from certify.workflows.holdout import WINNER
from certify.workflows.issue import issue
from certify.workflows.keygen import keygen
from certify.workflows.measuring import Options


def demo(
    out: Path | None, options: Options
) -> Iterator[str | Auditor | Comparison | Report | Verification]:
    """Yields what there is to show, step by step."""
    names = (Path(f"certify-demo-{n}" if n > 1 else "certify-demo") for n in itertools.count(1))
    out = out or next(name for name in names if not name.exists())
    with new_folder(out) as folder:
        write_project(folder, options.seed)
    yield (
        f"The data is synthetic: {ROWS:,} made-up loan applications to train on, and as many to "
        f"test on. It is in {out}, with two models."
    )
    settings: dict[str, Any] = {
        "seed": options.seed,
        "device": options.device,
        "model_memory": options.terms.memory,
        "model_timeout": options.terms.timeout,
    }
    biased, sound = out / "past-decisions.skops", out / "repayments.skops"
    runs_made = (
        out / "run-past-decisions",
        out / "comparison",
        out / "audit",
        out / "run-repayments",
    )
    failing, compared, audited, passing = runs_made
    passphrase = os.environ.get(PASSPHRASE_VARIABLE) or secrets.token_urlsafe()
    private, public = keygen(out / "vendor", passphrase=passphrase)

    def signing(run: Path) -> Iterator[str | Verification]:
        command = f'$ certify issue {run} --key {private} --issuer "Example Lending"'
        try:
            signed = issue(run, key=private, issuer="Example Lending", passphrase=passphrase)
        except Refused as refusal:
            yield f"{command}\nRefused. {refusal}"
        else:
            yield f"{command}\n$ certify verify {signed} --key {public} --model {sound} --run {run}"
            yield verify(signed, key=public, model=sound, run=run)

    target = biased.with_suffix(".yaml")
    yield (
        "The first model learned from past decisions, which were biased.\n$ certify assess "
        f"{target} --scheme general --out {failing}"
    )
    yield assess(target, "general", out=failing, **settings)
    yield from signing(failing)

    target = sound.with_suffix(".yaml")
    yield (
        f"The second learned from who repaid. Which is fairer?\n$ certify compare {target} "
        "--scheme general "
        f"--requirement protected-variance --model {biased} --model {sound} --set-aside 0.7 --out "
        f"{compared}"
    )
    yield compare(
        target,
        requirement="protected-variance",
        models=[biased, sound],
        out=compared,
        set_aside=0.7,
        **settings,
    )

    auditor, winner = out / "auditor.json", compared / WINNER
    yield (
        "An auditor learns where the second model errs.\n$ certify audit train "
        f"{out / 'learning.yaml'} --out {auditor}"
    )
    yield train_auditor(
        out / "learning.yaml",
        auditor,
        strategy="agent",
        settings=PRESETS["default"],
        tolerance=None,
        audits=(),
        options=options,
    )
    run_audit(
        winner,
        audited,
        budget=50,
        auditor=auditor,
        strategy=None,
        show_values=True,
        options=options,
    )
    yield (
        "It picks 50 test rows without seeing a label. Here the labels then stand in for a "
        "person.\n"
        f"$ certify audit run {winner} --auditor {auditor} --budget 50 --show-values --out "
        f"{audited}\n"
        f"$ certify audit judge {audited} --labels {winner}\n"
        + " ".join(summary(judge(audited, None, None, winner)[1]))
    )

    yield (
        f"$ certify assess {winner} --scheme general --attach {compared} --attach {audited} --out "
        f"{passing}"
    )
    yield assess(winner, "general", out=passing, attach=[compared, audited], **settings)
    yield from signing(passing)
    dossiers = [f"  {(folder / runs.DOSSIER).absolute()}" for folder in runs_made]
    if not os.environ.get(PASSPHRASE_VARIABLE):
        yield "The demo key's passphrase was random and is not kept. certify keygen makes your own."
    yield "\n".join(["Open the dossiers in a browser:", *dossiers])
