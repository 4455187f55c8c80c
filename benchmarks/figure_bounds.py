"""How often the bounds on AUC, calibration and projections pass wrongly, and how wide they are.

python -m benchmarks.figure_bounds [--runs 2000]
"""

import argparse

from tests.simulations.figures import CASES, simulate, width

SIZES = (5, 20, 100, 1000, 5000)


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the bounds on AUC and the like.")
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    sizes = " | ".join(f"{size:,}" for size in SIZES)
    print(f"| Figure and sample | {sizes} | Width at 1,000 | In standard errors |")
    print("|---" * (len(SIZES) + 3) + "|")
    for case in CASES:
        found = {size: simulate(case, size, runs) for size in SIZES}
        shares = " | ".join(f"{wrong:.2%}" for wrong, _ in found.values())
        distance, error = width(case, 1000, 100), found[1000][1]
        print(f"| {case} | {shares} | {distance:.4f} | {distance / error:.1f} |", flush=True)


if __name__ == "__main__":
    main()
