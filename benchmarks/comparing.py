"""Wrong winners and evaluations of both ways to compare models, with independent errors.

python -m benchmarks.comparing [--runs 2000] [--device cpu]
"""

import argparse

from tests.simulations.comparing import CASES, by_elimination, by_thompson


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate comparisons of models.")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print("| True success rates | Elimination | Thompson, burn-in 100 | Thompson, burn-in 1,400 |")
    print("|---|---|---|---|")
    for name, rates in CASES.items():
        runs = arguments.runs if len(rates) < 10 else arguments.runs // 10
        cells = [by_elimination(rates, arguments.runs)]
        cells += [by_thompson(rates, runs, burn_in, arguments.device) for burn_in in (100, 1400)]
        figures = " | ".join(f"{wrong:.1%}; {median:,.0f}" for wrong, median in cells)
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
