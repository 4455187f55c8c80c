"""False alarms, delays and wrong recommendations of the monitor, on streams fed in batches.

python -m benchmarks.monitoring [--runs 2000]
"""

import argparse

import numpy as np

from tests.simulations.monitoring import (
    LIMIT,
    RATIO,
    change,
    ratio_alarm,
    recommendation,
    share_alarm,
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the monitor.")
    parser.add_argument("--runs", type=int, default=2000)
    runs, random, steady = parser.parse_args().runs, np.random.default_rng(0), np.ones(100_000)
    for name, stream in (
        ("Alarm at an error rate of 0.15", lambda: share_alarm(random, steady * LIMIT)),
        ("Alarm at a ratio of 0.8", lambda: ratio_alarm(random, steady * RATIO)),
        ("Substitute for an equal model", lambda: recommendation(random, steady / 10, steady / 10)),
    ):
        print(
            f"{name}: ever in {np.isfinite([stream() for _ in range(runs)]).mean():.1%}", flush=True
        )
    for name, stream, count in (
        (
            "Errors jump from 0.10 to 0.25",
            lambda: share_alarm(random, change(0.1, 0.25, more=3000)),
            runs,
        ),
        (
            "The ratio falls from 0.9 to 0.6",
            lambda: ratio_alarm(random, change(0.9, 0.6)),
            runs // 10,
        ),
        (
            "A candidate's errors fall from 0.15 to 0.05",
            lambda: recommendation(random, change(0.1, 0.1), change(0.15, 0.05)),
            runs // 10,
        ),
    ):
        delays = np.array([stream() for _ in range(count)]) - 50_000
        median, late = np.quantile(delays, [0.5, 0.95], method="higher")
        soon = ((delays >= 0) & (delays <= 1000)).mean()
        print(f"{name}: median {median:,.0f} rows, 95% within {late:,.0f}, {soon:.1%} within 1,000")


if __name__ == "__main__":
    main()
