"""Wall time beside the peers, all in one run. Use a machine that does nothing else.

python -m benchmarks.speed [../shared/data] [--only NAME...]
"""

import argparse
import compileall
import platform
import tempfile
from pathlib import Path

import certify
from benchmarks import speed_others, speed_tables
from certify.cores import usable_cores

TABLES = ("startup", "recorded", "bootstrapped", "with_model", "variance", "growth", "wide")
OTHERS = ("level_2", "baseline", "thompson", "many_models", "verify")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time certify beside its peers.")
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=TABLES + OTHERS, default=TABLES + OTHERS)
    arguments = parser.parse_args()
    if not (arguments.data / "adult").is_dir():
        parser.error(f"{arguments.data} has no folder adult; name the folder of public data sets")
    compileall.compile_dir(Path(certify.__file__).parent, quiet=1)  # As pip did for the peers.
    print(f"{usable_cores()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | certify | Beside | Its time | Result | Target |\n|---|---|---|---|---|---|")
    data = arguments.data.resolve()
    with tempfile.TemporaryDirectory() as folder:
        tables = Path(folder)
        if set(arguments.only) & set(TABLES):
            speed_tables.prepare(data, tables)
        for name in arguments.only:
            if name in TABLES:
                print(getattr(speed_tables, name)(tables), flush=True)
            else:
                (tables / name).mkdir()
                print(getattr(speed_others, name)(data, tables / name), flush=True)


if __name__ == "__main__":
    main()
