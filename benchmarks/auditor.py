"""Errors found in 50 picks by every strategy: the RLAuditor paper's Table 2, and Adult.

python -m benchmarks.auditor [--data ../shared/data] [--seeds 10] [--only SynTab ...]
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.auditor_sets import SETS, Split
from certify.evidence.auditor.cases import Judged
from certify.evidence.auditor.strategies import PRESETS, Picker, Settings, applicable, train

K = 50
DEFAULT = PRESETS["default"]
# The paper's 500 bins make a state of 16,000 numbers, and one training takes minutes.
PAPER = replace(PRESETS["paper"], bins=20)
UNEXPLAINED = replace(PAPER, explanation=False)
# Beyond the default agent and the baselines.
VARIANTS = {
    "SynTab": {
        "agent, paper": PAPER,
        "paper, no explanation": UNEXPLAINED,
        "paper, no explanation, confusion state": replace(UNEXPLAINED, state="confusion"),
        "paper, no explanation, static state": replace(UNEXPLAINED, state="static"),
    },
    "Housing": {"agent, paper": PAPER, "paper, no explanation": UNEXPLAINED},
    "Adult": {"agent, paper": PAPER},
}
LIMITED = "Limited supervision"
CLASS_B = 1
"""One of the two classes that overlap: the others have next to no Level 1 errors to find."""


def spread(values: Iterable[float]) -> str:
    values = list(values)
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=len(values) > 1):.1f}"


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def picks_of(picker: Picker, split: Split, seed: int) -> np.ndarray:
    return picker.pick([(np.arange(len(split.pool)), split.pool)], K, seed=seed)


def compare(name: str, data: Path, seeds: range) -> None:
    results = defaultdict(list)

    def record(label: str, split: Split, picks: np.ndarray, seconds: float) -> None:
        found = split.answer_key.take(picks)
        results[label].append((found.errors.sum(), found.level2_only.sum(), seconds))

    for seed in seeds:
        split = SETS[name](data, seed)
        baselines = [s for s in applicable(split.pool.is_regression) if s != "agent"]
        # The network is the paper's baseline, so it gets the paper's reward for regression.
        runs: list[tuple[str, str, Settings]] = [
            *((s, s, PAPER if s == "network" else DEFAULT) for s in baselines),
            ("agent", "agent", DEFAULT),
            *((label, "agent", settings) for label, settings in VARIANTS.get(name, {}).items()),
        ]
        for label, strategy, settings in runs:
            began = time.process_time()
            picker = train(strategy, split.cases, split.judged, settings=settings, seed=seed)
            seconds = time.process_time() - began
            record(label, split, picks_of(picker, split, seed), seconds)
            if label == "agent":
                riskiest = np.argsort(-picker.risk(split.pool))[:K]
                record("agent, its estimator alone", split, riskiest, np.nan)
            if label == "agent, paper" and name != "Adult":
                # The ablation changes only how a run starts, so the training is shared.
                picker.settings = replace(settings, learned_start=False)
                record("paper, no learned start", split, picks_of(picker, split, seed), np.nan)

    rows, means = [], {}
    for label, figures in results.items():
        errors, level2, seconds = np.transpose(figures)
        means[label] = errors.mean()
        took = "" if np.isnan(seconds).any() else f"{seconds.mean():.1f}"
        rows.append((label, spread(errors), spread(level2), took))
    show(name, ("Strategy", "Errors", "Level 2 only", "CPU s to train"), rows)
    best = max(baselines, key=means.__getitem__)
    print(f"\nThe agent finds {means['agent'] / means[best]:.1%} of the best baseline's ({best})")
    if "least-confidence" in means:
        print(f"and {means['agent'] / means['least-confidence']:.2f} times least confidence's.")


def limited_supervision(data: Path, seeds: range) -> None:
    """The paper's Figure 7: only a share of the cases of one true class is judged."""
    rows = []
    for share in (0, 0.33, 0.67, 1):
        counts = []
        for seed in seeds:
            split = SETS["SynTab"](data, seed)
            judged = split.judged
            draws = np.random.default_rng([2, seed]).random(len(judged))
            hidden = (judged.truth == CLASS_B) & (draws >= share)
            known = (np.where(hidden, np.nan, v) for v in (*judged.levels.T, judged.truth))
            picker = train("agent", split.cases, Judged(*known), settings=PAPER, seed=seed)
            found = split.answer_key.take(picks_of(picker, split, seed))
            counts.append((found.errors.sum(), found.errors[found.truth == CLASS_B].sum()))
        rows.append((f"{share:.0%}", *map(spread, np.transpose(counts))))
    show(LIMITED, (f"Class {CLASS_B} judged", "Errors", f"In class {CLASS_B}"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Errors found in 50 picks by every strategy.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=[*SETS, LIMITED], default=[*SETS, LIMITED])
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    for name in arguments.only:
        if name == LIMITED:
            limited_supervision(arguments.data, range(arguments.seeds))
        elif name == "SynTab" or arguments.data.is_dir():
            compare(name, arguments.data, range(arguments.seeds))
        else:
            print(f"\n{name}: not run, as there is no folder {arguments.data}. Give --data.")
    print(f"\n{time.process_time() / 60:.1f} CPU minutes in all.")


if __name__ == "__main__":
    main()
