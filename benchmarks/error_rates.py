"""How often a verdict is wrong: wrong passes just past a limit, and wrong failures of a fair model.

python -m benchmarks.error_rates [--runs 20000]
"""

import argparse

from certify.bounds.verdicts import Limit
from tests.simulations.error_rates import MEASURES, SIZES, wrong_failures, wrong_passes


def main() -> None:
    """Some rates lie just under 5%, and telling them from 5% takes more than 2,000 runs."""
    parser = argparse.ArgumentParser(description="Simulate wrong passes and wrong failures.")
    parser.add_argument("--runs", type=int, default=20_000)
    runs = parser.parse_args().runs
    print(f"Wrong passes just past the limit, of {runs:,} runs\n")
    print("| Statistic | Other group |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---" * (len(SIZES) + 2) + "|")
    for measure in MEASURES:
        for other in ("as large", "5,000") if measure.startswith("group") else ("as large",):
            rates = [wrong_passes(measure, n, 5000 if other == "5,000" else n, runs) for n in SIZES]
            name = "none" if measure == "share" else other
            print(f"| `{measure}` | {name} |", " | ".join(f"{rate:.1%}" for rate in rates), "|")
    print(f"\nWrong failures of a fair model on Adult's ten groups, of {runs // 10:,} runs\n")
    for measure, strictest in (("group_ratio", 1.0), ("group_gap", 0.0)):
        usual = MEASURES[measure][1]
        for limit in (usual, Limit(usual.side, strictest)):
            print(
                f"{measure} {limit.side} {limit.value}: "
                f"{wrong_failures(measure, runs // 10, limit):.2%}"
            )


if __name__ == "__main__":
    main()
