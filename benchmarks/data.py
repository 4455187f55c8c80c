"""The argument that names the folder of public data sets."""

import argparse
from pathlib import Path


def _folder(name: str) -> Path:
    if not Path(name).is_dir():
        raise argparse.ArgumentTypeError(f"{name} is no folder; name that of the public data sets")
    return Path(name)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=_folder, nargs="?", default="../shared/data")
