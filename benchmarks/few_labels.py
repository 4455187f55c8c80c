"""How many labels a drawn audit needs on Adult, and how often it passes wrongly.

python -m benchmarks.few_labels [../shared/data] [--runs 2000] [--part NAME]

Adult's test set stands for the population, so its error rate is known. Each run draws a fresh pool.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import add_data
from certify import cli
from tests.simulations.few_labels import (
    ALPHA,
    POOL,
    ROOM,
    adult,
    auditors,
    labels_for_likely_pass,
    mean_labels,
    passes,
    simulate,
    simulate_fixed,
)

HAIR, BUDGET = 0.001, 900
SMALL_POOL, MIDDLE_POOL = 500, 5000
OWN = "The model's own doubt"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def head(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def designs(errors, doubt, runs):
    """Judgements to a pass, by how far the limit is above the error rate."""
    rate, pool, risks = errors.mean(), len(errors), doubt.round(3)
    within = passes(simulate_fixed(errors, risks, rate + ROOM, runs, pool, BUDGET))
    print(f"A fixed draw with a budget of {BUDGET} passes in {within:.1%} of {runs:,} runs.")
    head("Room", "Fixed: 80%", "Fixed: mean", "Sequential: 80%", "Sequential: mean")
    for room, count in ((ROOM, runs // 4), (0.05, runs // 10), (0.15, runs // 10)):
        both = (
            each(errors, risks, rate + room, count, pool) for each in (simulate_fixed, simulate)
        )
        counts = (f(results) for results in both for f in (labels_for_likely_pass, mean_labels))
        row(f"{room}", *(f"{count:,.0f}" for count in counts))


def fixed(errors, doubt, runs):
    """Wrong passes of the fixed draw."""
    pools, worst = (MIDDLE_POOL, SMALL_POOL), 0.0
    head("Risks", *(f"Pool of {pool:,}" for pool in pools))
    for name, risks in auditors(errors, doubt).items():
        risks = None if risks is None else risks.round(3)
        wrong = [
            passes(simulate_fixed(errors, risks, errors.mean() - HAIR, runs, n)) for n in pools
        ]
        row(name, *(f"{share:.2%}" for share in wrong))
        worst = max(worst, *wrong)
    if worst > ALPHA:
        raise SystemExit("Wrong passes are above 5%.")


def sequential(errors, doubt, runs):
    rate = errors.mean()
    head("Risks", "Passes", "Mean labels", "Wrong passes", "Wrong passes, pool of 500")
    for name, risks in auditors(errors, doubt).items():
        good = simulate(errors, risks, rate + ROOM, runs)
        wrong = (passes(simulate(errors, risks, rate - HAIR, runs, n)) for n in (POOL, SMALL_POOL))
        row(name, f"{passes(good):.1%}", f"{mean_labels(good):,.0f}", *(f"{w:.2%}" for w in wrong))


def command(*words):
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(said := io.StringIO()),
    ):
        code = cli.run(list(map(str, words)))
    if code not in (0, 1, 3):
        raise SystemExit(said.getvalue())
    return code


def passes_by_commands(errors, risks, limit, *flags):
    """Hand the sheet in at each look. The risks come in as recorded probabilities."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        favors = np.arange(len(errors)) % 2 == 0
        doubt = risks.clip(1e-4, 0.499) + np.random.default_rng(0).random(len(risks)) * 1e-5
        pd.DataFrame({"p": np.where(favors, 1 - doubt, doubt)}).to_csv("data.csv", index=False)
        target = {"name": "Adult", "data": "data.csv", "prediction": "p", "favorable": "yes"}
        target |= {"decision_threshold": 0.5, "favorable_scores": "high"}
        Path("target.yaml").write_text(json.dumps(target))
        wanted = {"id": "errors", "spec": "reliability/prediction-errors", "at_most": limit}
        scheme = {"id": "own", "version": 1, "title": "Own", "requirements": [wanted]}
        Path("scheme.yaml").write_text(json.dumps(scheme))
        both = ("target.yaml", "--scheme", "scheme.yaml")
        command("audit", "draw", *both, "--requirement", "errors", "--out", "a", *flags)
        audit = json.loads(Path("a/audit.json").read_text())
        rows = [pick["row"] for pick in audit["picks"]]
        calls = np.where(errors[rows], "wrong prediction", "right")
        for end in audit["certifying"]["picks_by_look"]:
            pd.DataFrame({"row": rows, "judgement": calls})[:end].to_csv("sheet.csv", index=False)
            if (code := command("audit", "judge", "a", "sheet.csv", "--reviewer", "Script")) != 3:
                return code == 0 and command("assess", *both, "--attach", "a", "--out", "run") == 0
    return False


def commands(errors, doubt, runs):
    """The fixed draw through `audit draw`, `audit judge` and `assess`."""
    rate, every, runs = float(errors.mean()), auditors(errors, doubt), runs // 60
    bad = {name: every[name] for name in every if name.startswith(("Reversed", "Overconfident"))}
    bad["Constant"] = np.full(len(errors), 0.3)
    cases = [(name, risks, rate - HAIR, 1000, 300, runs) for name, risks in bad.items()]
    cases.append((OWN, doubt, rate + ROOM, len(errors), BUDGET, runs // 3))
    head("Risks", "Limit", "Pool", "Budget", "Passes")
    for number, (name, risks, limit, pool, budget, runs) in enumerate(cases):
        pools = np.random.default_rng(number).integers(len(errors), size=(runs, pool))
        flags = ("--design", "fixed", "--budget", budget)
        passed = sum(passes_by_commands(errors[own], risks[own], limit, *flags) for own in pools)
        row(name, f"{limit:.4f}", f"{pool:,}", f"{budget}", f"{passed} of {runs}")


PARTS = {part.__name__: part for part in (designs, fixed, sequential, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate drawn audits on Adult.")
    add_data(parser)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--part", choices=PARTS)
    arguments = parser.parse_args()
    errors, doubt = adult(arguments.data)
    print(f"Error rate {errors.mean():.4f}")
    for name in [arguments.part] if arguments.part else PARTS:
        PARTS[name](errors, doubt, arguments.runs)


if __name__ == "__main__":
    main()
