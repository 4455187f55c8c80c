"""How often an audit's dossier lists a fault that is not there, and those that are.

python -m benchmarks.listed_faults [../shared/data] [--seeds 40]

The agent picks 200 of 5,000 rows of Adult in rounds of ten, and a script judges them. Without a
planted fault, the list is looked at after every round, and any listed fault counts.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit, logit

from benchmarks.data import add_data
from benchmarks.review_faults import Facts, plant
from certify.auditor.faults import Confirmed, confirm, suspects_of
from certify.auditor.learning.sequential import SequentialAgent
from certify.auditor.learning.traits import Traits, of_columns
from examples.adult import read_adult, train

POOL, PICKS, ROUND, FIRST_SEED = 5000, 200, 10, 2000
UNFAULTED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Calibrated": lambda doubt: doubt,
    "Overconfident: a third of the log-odds": lambda doubt: expit(logit(doubt) / 3),
    "Overconfident: 20% more errors everywhere": lambda doubt: 0.2 + 0.8 * doubt,
    "Wrong on half of all rows": lambda doubt: np.full(len(doubt), 0.5),
    "Wrong on 80% of all rows": lambda doubt: np.full(len(doubt), 0.8),
}
PLANTED = ("value", "range", "small", "several")


def lists(agent: SequentialAgent, doubt: np.ndarray, wrong: np.ndarray) -> Iterator[Callable]:
    """After each round, yield a function that gives the listed faults."""
    seen = np.zeros(len(wrong), dtype=bool)
    for left in range(PICKS, 0, -ROUND):
        rows = np.flatnonzero(seen)
        seen[agent.next(rows, wrong[rows], left=left, count=ROUND).picks] = True
        yield lambda: confirm(suspects_of(agent, wrong, seen), doubt, wrong, seen)


def matches(listed: list[Confirmed], planted: list[np.ndarray]) -> np.ndarray:
    """(listed, planted): whether they share more than half of the smaller one's rows."""
    shared = [
        [2 * (item.inside & rows).sum() > min(item.inside.sum(), rows.sum()) for rows in planted]
        for item in listed
    ]
    return np.array(shared, dtype=bool).reshape(len(listed), len(planted))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the dossier's list of faults.")
    add_data(parser)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    model = train(read_adult(arguments.data / "adult/train.csv.gz"))
    table = read_adult(arguments.data / "adult/test.csv.gz")
    table_wrong = (table.pop("income") != model.predict(table)).to_numpy()
    table_doubt = 1 - model.predict_proba(table).max(axis=1)
    false, found = {}, {}
    for seed in seeds:
        random = np.random.default_rng(seed)
        rows = random.permutation(len(table))[:POOL]
        pool, real, doubt = table.iloc[rows], table_wrong[rows], table_doubt[rows]
        traits = Traits.of(list(of_columns(pool)), POOL)
        facts = Facts(pool, pool.select_dtypes("number"), np.zeros((POOL, 0)))
        agents = {
            reward: SequentialAgent.build(traits, doubt, budget=PICKS, reward=reward, seed=seed)
            for reward in ("errors", "faults")
        }
        truths = {name: random.random(POOL) < curve(doubt) for name, curve in UNFAULTED.items()}
        for name, wrong in (truths | {"The model's real errors": real}).items():
            agent = agents["faults" if seed % 2 else "errors"]
            false.setdefault(name, []).append(any(now() for now in lists(agent, doubt, wrong)))
        for kind in PLANTED:
            planted = plant(facts, real, kind, seed)
            for reward, agent in agents.items():
                *_, last = lists(agent, doubt, planted.wrong)
                same = matches(last(), [item.inside for item in planted.slices])
                times = same.sum(axis=0)
                counts = (
                    len(times),
                    (times == 1).sum(),
                    (times > 1).sum(),
                    (~same.any(axis=1)).sum(),
                )
                found.setdefault((kind, reward), []).append(counts)
    print("| No fault planted | Audits that ever list one |\n|---|---|")
    for name, listed in false.items():
        print(f"| {name} | {sum(listed)} of {len(listed)} |")
    print("\n| Kind | Reward | Planted | Listed once | More than once | Others listed |")
    print("|---" * 6 + "|")
    for key, counts in found.items():
        print("|", " | ".join(map(str, [*key, *np.sum(counts, axis=0)])), "|")


if __name__ == "__main__":
    main()
