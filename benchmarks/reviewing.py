"""How many errors a review finds from a cold start, with a scripted reviewer.

python -m benchmarks.reviewing [../shared/data] [--cache DIR] [--out results.csv] [--jobs 2]

COMPAS, the kind `region` and the seeds 0 to 19 are for the final measurement. Tune without them:

python -m benchmarks.reviewing --sets Adult Snips SynImg --kinds none value range small several \\
    --first-seed 1000
"""

import argparse
import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import review_scripts as scripts
from benchmarks.data import add_data
from benchmarks.review_faults import KINDS, plant
from benchmarks.review_scripts import FIRST_PICKS, JUDGEMENTS, OPTIONS
from benchmarks.review_sets import SETS, pool_rows, read_hidden, write_set
from certify.auditor import store
from certify.auditor.learning.policy import POLICIES
from certify.auditor.learning.sequential import DEFAULT_POLICY, SequentialAgent
from certify.auditor.run import run_audit
from certify.auditor.search import Search
from certify.formats.audit import Aim

BASELINE, KNOWING, FOR_FAULTS = "least confidence", "knowing the slices", "reward faults"
ROUNDS = {f"{JUDGEMENTS // size} × {size}": size for size in (20, 50)}

Review = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives the picks, from whether each row of the table is wrong and whether it is in the pool."""


def _audit(folder: Path, out: Path, **choices) -> Path:
    target = folder / "target.yaml"
    run_audit(target, out, auditor=None, show_values=False, options=OPTIONS, **choices)
    return out


def _agent(folder: Path, policy: str, reward: str = "errors") -> SequentialAgent:
    """The agent that the product makes of an audit's folder, which holds no label."""
    audit, cases = store.read_audit(folder).audit, store.read_cases(folder)
    aim = Aim(reward=reward, planned=JUDGEMENTS, policy=policy)
    with TemporaryDirectory() as empty:
        search = Search.resume(Path(empty), audit.model_copy(update={"aim": aim}), cases, "cpu")
    return search._agent


def _reviews(audit: Path, policies: list[str]) -> tuple[dict[str, Review], dict[str, float]]:
    """Each way to review, and the CPU seconds that preparing each policy took."""
    agents, seconds = {}, {}
    for policy in policies:
        start = time.process_time()
        agents[policy] = _agent(audit, policy)
        seconds[policy] = time.process_time() - start
    reviews = {policy: partial(scripts.on_screen, agent) for policy, agent in agents.items()}
    if usual := agents.get(DEFAULT_POLICY):
        for name, size in ROUNDS.items():
            reviews[name] = partial(scripts.in_rounds, usual, size=size)
        reviews[FOR_FAULTS] = partial(scripts.on_screen, _agent(audit, DEFAULT_POLICY, "faults"))
    return reviews, seconds


def _require_same_picks(
    folder: Path, work: Path, reviews: dict[str, Review], wrong: np.ndarray
) -> None:
    """Review the whole table through the product, and stop unless the scripts pick the same."""
    first = _audit(folder, work / "screen", budget=FIRST_PICKS, strategy=None, planned=JUDGEMENTS)
    sheets = shutil.copytree(first, work / "sheets")
    real = {
        DEFAULT_POLICY: scripts.through_session(first, wrong),
        f"{JUDGEMENTS // FIRST_PICKS} × {FIRST_PICKS}": scripts.through_sheets(sheets, wrong),
    }
    for name, picks in real.items():
        if len(differ := np.flatnonzero(picks != reviews[name](wrong, np.ones_like(wrong)))):
            raise SystemExit(f"{folder.name}, {name}: the product's pick {differ[0]} is another.")
    print(f"{folder.name}: the session and audit next give the scripts' picks.", file=sys.stderr)


def _highest(scores: np.ndarray, pool: np.ndarray) -> np.ndarray:
    return np.argsort(np.where(pool, -scores, np.inf), kind="stable")[:JUDGEMENTS]


def one_set(name: str, arguments: argparse.Namespace) -> pd.DataFrame:
    """A row for each kind, seed and way to review."""
    logging.getLogger("certify").setLevel(logging.ERROR)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    if not (folder := arguments.cache / name).exists():
        write_set(name, arguments.data, folder)
    truth, facts = read_hidden(folder)
    with TemporaryDirectory() as work:
        audit = _audit(folder, Path(work, "plain"), budget=1, strategy="least-confidence")
        cases = store.read_cases(audit, range(len(truth)))
        real = np.array(cases.predictions) != truth
        reviews, preparing = _reviews(audit, arguments.policies)
        if name in arguments.check and DEFAULT_POLICY in reviews:
            wrong = plant(facts, real, "several", seeds[0]).wrong
            _require_same_picks(folder, Path(work), reviews, wrong)
    results = []
    for seed in seeds:
        rows = pool_rows(len(real), seed)
        pool = np.isin(np.arange(len(real)), rows)
        for kind in arguments.kinds:
            planted = plant(facts.take(rows), real[rows], kind, seed).within(pool)
            knowing = np.where(planted.inside, 2 - cases.risk, cases.risk)
            picks = {BASELINE: _highest(cases.risk, pool), KNOWING: _highest(knowing, pool)}
            for way, review in reviews.items():
                if way != FOR_FAULTS or kind == "several":
                    picks[way] = review(planted.wrong, pool)
            slices = "; ".join(item.words for item in planted.slices)
            results += [
                (name, kind, seed, slices, way, *planted.found(own), preparing.get(way))
                for way, own in picks.items()
            ]
        print(f"{name}: seed {seed} is done.", file=sys.stderr)
    columns = ["set", "kind", "seed", "slices", "way", "errors", "faults", "preparing"]
    return pd.DataFrame(results, columns=columns)


def ratio(errors: pd.DataFrame, way: str, to: str) -> str:
    """The ratio of the sums, and its standard error over the seeds by the delta method."""
    sums = errors.groupby("seed").sum()
    value = sums[way].sum() / sums[to].sum()
    return f"{value:.3f} ± {(sums[way] - value * sums[to]).sem() / sums[to].mean():.3f}"


def _mean(counts: pd.Series) -> str:
    by_seed = counts.groupby("seed").mean()
    return f"{by_seed.mean():.2f} ± {by_seed.sem():.2f}"


def _by_set(frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [*frame.groupby("set", sort=False), ("All", frame)]


def _table(title: str, head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    return "\n".join([title, "", lines[0], "|---" * len(head) + "|", *lines[1:]])


def tables(results: pd.DataFrame) -> Iterator[str]:
    wide = results.pivot_table(["errors", "faults"], ["set", "kind", "seed"], "way", sort=False)
    errors, kinds = wide["errors"], wide.index.get_level_values("kind")
    ways = [way for way in (*POLICIES, *ROUNDS, KNOWING) if way in errors]
    yield _table(
        f"Errors found, as a ratio to least confidence. Rounds use the policy {DEFAULT_POLICY}.",
        ["Kind", "Set", f"Errors by {BASELINE}", *ways],
        [
            [kind, name, f"{own[BASELINE].mean():.1f}", *(ratio(own, w, BASELINE) for w in ways)]
            for kind, part in errors.groupby("kind", sort=False)
            for name, own in _by_set(part)
        ],
    )
    pairs = [("bonus", "greedy"), ("learned", "greedy"), ("learned", "bonus")]
    if pairs := [pair for pair in pairs if set(pair) <= set(ways)]:
        yield _table(
            "Errors found by one policy, as a ratio to another, over all kinds but none.",
            ["Set", *map(" ÷ ".join, pairs)],
            [
                [name, *(ratio(own, *pair) for pair in pairs)]
                for name, own in _by_set(errors[kinds != "none"])
            ],
        )
    if FOR_FAULTS in errors:
        compared = [BASELINE, DEFAULT_POLICY, FOR_FAULTS]
        yield _table(
            "Distinct faults found, of the three of the kind several, and the errors in brackets.",
            ["Set", BASELINE, "reward errors", FOR_FAULTS],
            [
                [name]
                + [f"{_mean(own['faults', w])} ({own['errors', w].mean():.0f})" for w in compared]
                for name, own in _by_set(wide[kinds == "several"])
            ],
        )
    if policies := [policy for policy in POLICIES if policy in ways]:
        seconds = results.pivot_table("preparing", "set", "way", sort=False)[policies]
        yield _table(
            "CPU seconds to prepare the agent, with its traits and any training.",
            ["Set", *policies],
            [[name, *(f"{value:.1f}" for value in own)] for name, own in seconds.iterrows()],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Review four data sets with a scripted reviewer.")
    add = parser.add_argument
    add_data(parser)
    add("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    add("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    add("--policies", nargs="*", choices=POLICIES, default=list(POLICIES))
    add("--seeds", type=int, default=20, help="how many")
    add("--first-seed", type=int, default=0)
    add("--check", nargs="*", choices=list(SETS), default=["Adult"], help="through the product")
    add("--cache", type=Path, help="a folder that keeps the models and tables between runs")
    add("--out", type=Path, help="a CSV file for each review's result")
    add("--jobs", type=int, default=1, help="how many sets to run at once")
    arguments = parser.parse_args()
    if arguments.seeds < 2 or arguments.first_seed < 0 or arguments.jobs < 1:
        parser.error("--seeds must be at least 2, --first-seed at least 0, and --jobs at least 1")
    if arguments.out and not arguments.out.parent.is_dir():
        parser.error(f"{arguments.out.parent} is no folder")
    with TemporaryDirectory() as spare, ProcessPoolExecutor(arguments.jobs) as workers:
        arguments.cache = arguments.cache or Path(spare)
        arguments.cache.mkdir(parents=True, exist_ok=True)
        results = pd.concat(workers.map(partial(one_set, arguments=arguments), arguments.sets))
    if arguments.out:
        results.to_csv(arguments.out, index=False)
    print(*tables(results), sep="\n\n")


if __name__ == "__main__":
    main()
