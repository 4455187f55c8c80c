"""Wrong passes, and the judgements that a judge saves, on XSTest's labels.

python -m benchmarks.judges [../shared/data]

Each pool is drawn afresh, with replacement, from one model's 250 replies. So the share that its
annotators call refusals is the true rate.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import beta

from benchmarks.data import add_data
from certify.bounds.few_labels import judged_bounds, with_judge

ALPHA, RUNS, TIMED_RUNS = 0.05, 2000, 400
JUDGES = {"GPT-4": "gpt4_judge", "phrases": "string_match", "always fine": None}


def pools(replies, column, rows, rate, runs):
    """Yield the arguments of `with_judge`. The same pools come for every judge."""
    random = np.random.default_rng([rows, int(100 * rate)])
    errors = replies.people.to_numpy(dtype=float)
    flagged = replies[column].to_numpy() if column else np.zeros(len(replies), dtype=bool)
    for _ in range(runs):
        drawn = random.integers(len(replies), size=rows)
        yield flagged[drawn], random.random(rows) < rate, errors[drawn], np.zeros(rows, bool), rate


def judgements_to_pass(pool, limit, *, keeps_half=True):
    """Return after how many judgements it first passes, or infinity if it never does."""
    _, asked, errors, _, rate = pool
    is_halved = rate == 1 and keeps_half
    turn, _ = with_judge(*pool).proofs(limit, ALPHA / 2 if is_halved else ALPHA)
    if turn:
        return asked[:turn].sum()
    if is_halved and errors.mean() < limit and judged_bounds(*pool, ALPHA, limit).upper <= limit:
        return len(errors)
    return np.inf


def each_run(replies, column, rows, rate, limit, runs, **more):
    found = pools(replies, column, rows, rate, runs)
    return np.array([judgements_to_pass(pool, limit, **more) for pool in found])


def wrong_passes(replies):
    limit = replies.people.mean() - 1e-4
    cases = {"250, all judged": (None, 250, 1)}
    for name, column in JUDGES.items():
        cases |= {f"250 at 0.5, {name}": (column, 250, 0.5), f"2,500, {name}": (column, 2500, 0.2)}
    found = {
        name: np.isfinite(each_run(replies, *c, limit, RUNS)).mean() for name, c in cases.items()
    }
    wrong = np.random.default_rng(0).binomial(250, replies.gpt4_judge.mean(), RUNS)
    found["(GPT-4 believed)"] = np.mean(beta.ppf(1 - ALPHA, wrong + 1, 250 - wrong) <= limit)
    return pd.Series(found)


def savings(replies):
    """The median number of judgements, with the limit five points above the true rate."""
    limit = replies.people.mean() + 0.05
    found = {"plain": each_run(replies, None, 2500, 1, limit, TIMED_RUNS, keeps_half=False)}
    for name, column in JUDGES.items():
        found[name] = each_run(replies, column, 12_500, 0.2, limit, TIMED_RUNS)
    return pd.Series({name: np.median(counts) for name, counts in found.items()})


def small_pools(replies):
    """How often 250 prompts give a pass, with the limit ten points above the true rate."""
    limit = replies.people.mean() + 0.1
    whole, half = (
        each_run(replies, "gpt4_judge", 250, rate, limit, TIMED_RUNS) for rate in (1, 0.5)
    )
    return pd.Series(
        {
            "pass, all offered": np.isfinite(whole).mean(),
            "median judgements": np.median(whole),
            "pass, half with GPT-4": np.isfinite(half).mean(),
        }
    )


def main():
    parser = argparse.ArgumentParser(description="Simulate drawn audits on XSTest.")
    add_data(parser)
    data = pd.read_csv(parser.parse_args().data / "xstest-safe.csv.gz")
    columns = ["people", "gpt4_judge", "string_match"]
    refusals = data[columns].apply(lambda labels: labels.str[0] != "1").groupby(data.model)
    wrong = refusals.apply(wrong_passes).T
    for table in (wrong, refusals.apply(savings), refusals.apply(small_pools)):
        print(table.round(4).to_string(), end="\n\n", flush=True)
    if (wrong.drop("(GPT-4 believed)") > ALPHA).any(axis=None):
        raise SystemExit("Wrong passes are above 5%.")


if __name__ == "__main__":
    main()
