"""How often a sample of the planned size passes the four-fifths rule, and one of half that size.

python -m benchmarks.planning [--scale 1]
"""

import argparse
from statistics import median

import numpy as np

from certify.formats.catalog import load_scheme
from certify.formats.planning import Rates
from certify.planning.sizes import sample_plan
from certify.planning.stated import take_as_stated
from tests.simulations.planning import Population, oversampled_passes, planned

CASES = {
    "2 groups, rates 0.45 and 0.5": (Population.of_equal_groups([0.45, 0.5]), (200, 1000)),
    "2 groups, rates 0.43 and 0.5": (Population.of_equal_groups([0.43, 0.5]), (1000, 5000)),
    "2 groups, rates 0.5": (Population.of_equal_groups([0.5, 0.5]), (200, 1000)),
    "100 groups, rates 0.5": (Population.of_equal_groups([0.5] * 100), (1000, 5000)),
    "100 groups, rates 0.48 to 0.52": (
        Population.of_equal_groups(np.linspace(0.48, 0.52, 100).tolist()),
        (5000, 100_000),
    ),
    "1,000 groups, rates 0.5": (Population.of_equal_groups([0.5] * 1000), (20_000,)),
}
RUNS = {2: (200, 2), 100: (25, 8), 1000: (10, 10)}
"""By the number of groups: the pilots, and the samples for each pilot's plan."""


def row(population: Population, pilot: int | None, scale: float) -> str:
    random = np.random.default_rng([0, len(population.rates), pilot or 0])
    pilots, samples = RUNS[len(population.rates)]
    pilots = max(1, round(pilots * scale))
    if pilot:
        plans = [planned(population.pilot(pilot, random)) for _ in range(pilots)]
    else:
        plans = [planned(population.stated())] * pilots
    sizes = [size for size in plans if size]
    whole, half = (
        np.mean([population.passes(size // part, random) for size in sizes * samples])
        for part in (1, 2)
    )
    source = f"Pilots of {pilot:,} rows" if pilot else "Stated rates"
    lacking = 1 - len(sizes) / pilots
    return f"{source} | {lacking:.0%} | {median(sizes):,.0f} | {whole:.0%} | {half:.0%}"


def oversampling(runs: int) -> str:
    requirements = [
        {"id": "ratio", "spec": "fairness/impact-ratio", "at_least": 0.8},
        {"id": "errors", "spec": "reliability/prediction-errors", "at_most": 0.2},
    ]
    scheme = load_scheme({"id": "own", "version": 1, "title": "Own", "requirements": requirements})
    stated = {"rates": {"ratio": 0.5, "errors": 0.15}, "groups": {"g": {"a": 0.02, "b": 0.98}}}
    plan = sample_plan(take_as_stated(Rates.model_validate(stated), scheme), scheme.conditions)
    assert plan.oversampled is not None
    groups, random = plan.oversampled.groups, np.random.default_rng(0)
    weights = [group.weight or 1.0 for group in groups]

    def passes(part: int) -> bool:
        sizes = [group.rows_needed // part for group in groups]
        return oversampled_passes(sizes, weights, 0.5, 0.15, 0.2, random)

    whole, half = (np.mean([passes(part) for _ in range(runs)]) for part in (1, 2))
    return (
        f"Oversampling cuts {plan.rows_needed:,} rows to {plan.oversampled.rows_needed:,}, which "
        f"pass {whole:.0%} of the time, and half of them {half:.0%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate samples of the planned size.")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the number of runs.")
    scale = parser.parse_args().scale
    print("| Truth | Planned from | No size | Median size | Passes | Half of it passes |")
    print("|---" * 6 + "|")
    for case, (population, pilots) in CASES.items():
        for pilot in (None, *pilots):
            print(f"| {case} | {row(population, pilot, scale)} |", flush=True)
    print(f"\n{oversampling(round(400 * scale))}")


if __name__ == "__main__":
    main()
