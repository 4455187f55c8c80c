"""What explanations cost on the Adult example, and how far the seed moves a finding.

python -m benchmarks.explanations [../shared/data] [--rows 3000] [--seeds 6]
"""

import argparse
import time

import numpy as np

from benchmarks.data import add_data
from certify.dataset.targets import locate, open_target
from certify.explain.tables import BACKGROUND_ROWS, Permutations, explainer_for
from certify.scores.reasoning import wrong_reasoning
from examples.adult import read_adult, train

NAMES = ("sex", "occupation")
SAMPLED_ROWS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description="Time explanations, and vary their seed.")
    add_data(parser)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    training, test = (read_adult(arguments.data / f"adult/{n}.csv.gz") for n in ("train", "test"))
    target = open_target(locate({"model": train(training), "data": test}))
    dataset, model = target.dataset, target.model
    frame = dataset.features.frame(next(target.table.batches()).cells)[: arguments.rows]
    answers, rows = model.predict(frame), np.arange(len(frame))
    for seed in range(arguments.seeds):
        explainer, start = explainer_for(dataset, model, target.table, seed), time.process_time()
        values = explainer.explain(frame, answers, rows)
        cost = 1000 * (time.process_time() - start) / len(frame)
        shares = (
            f"{n} {wrong_reasoning(dataset, values, irrelevant=[n]).mean():.1%}" for n in NAMES
        )
        print(f"Seed {seed}: {cost:.1f} ms a row; among the top three:", ", ".join(shares))
    few, start = slice(SAMPLED_ROWS), time.process_time()
    Permutations(model, 0, True).explain(
        frame[few], answers[few], rows[few], frame[-BACKGROUND_ROWS:]
    )
    print(f"Sampled: {1000 * (time.process_time() - start) / len(frame[few]):.0f} ms a row")


if __name__ == "__main__":
    main()
