"""Simulate wrong passes of the bounds on R² and on a relative bias."""

from tests.simulations.regression import KINDS, wrong_passes

RUNS = 2000
SIZES = (5, 50, 500, 5000)


def main() -> None:
    print(f"Wrong passes of R² and of the bias, in {RUNS:,} runs of {SIZES} rows")
    for kind in KINDS:
        found = (wrong_passes(kind, rows, RUNS) for rows in SIZES)
        cells = " | ".join(f"{floor:.1%}; {bias:.1%}" for floor, bias in found)
        print(f"| {kind.capitalize()} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
