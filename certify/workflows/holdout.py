"""Keeps some rows from a comparison, so that its winner is not certified on those that chose it."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from certify.errors import InputError
from certify.files import digest_file, path_from, write_file
from certify.formats.catalog import SchemeSource, anchored
from certify.formats.comparison import Holdout
from certify.formats.reading import OTHER_TABLES, Reading, TableReading
from certify.formats.target import BOXES, DOCUMENT
from certify.hub import hub_name
from certify.inputs.extracts import Extract
from certify.inputs.media.files import ImageFiles
from certify.stats.arrays import Ints, Mask
from certify.stats.draws import uniform
from certify.workflows.locating import Located
from certify.workflows.targets import Opened, table_facts

WINNER = "winner.yaml"


def split(drawn: Mask, share: float, seed: int) -> tuple[Ints, Mask]:
    """The comparison's rows in a random order, and the rows that are set aside."""
    if not 0 <= share < 1:
        raise InputError(
            f"--set-aside is {share:g}, but must be a share from 0 to under 1, like 0.3."
        )
    rows = np.flatnonzero(drawn)
    rows = rows[np.argsort(uniform(seed, "compare", rows), kind="stable")]
    count = int(share * len(rows))
    aside = np.zeros(len(drawn), dtype=bool)
    aside[rows[:count]] = True
    return rows[count:], aside


def store_holdout(
    opened: Opened, aside: Mask, folder: Path | None
) -> tuple[Holdout, Reading | None]:
    if folder is None or not aside.any():
        return Holdout(rows=int(aside.sum()), file=None, sha256=None), None
    rows, layout = Extract(opened.table, aside), opened.layout
    path, reading = rows.save(folder, "set-aside")
    rows.sha256 = digest_file(path)
    if (media := layout.media) and media.images:
        columns = [*(item.column for item in media.features.inputs.values()), *media.marks]
        own = ImageFiles(media.images.folder, rows, columns)
        layout = replace(layout, media=replace(media, images=own))
    digest = table_facts(rows, path.name, layout).sha256
    return Holdout(rows=int(aside.sum()), file=path.name, sha256=digest), reading


def _reading(winner: Located, copy: Reading | None) -> Reading:
    """Values in the copy are replaced already. The other tables are read as they were before."""
    was = winner.target.read
    others = {
        key: TableReading(**was.of(key).model_dump(exclude=set(OTHER_TABLES)))
        for key in OTHER_TABLES
        if key in winner.paths
    }
    return (copy or Reading()).model_copy(update={"text": was.text, "dates": was.dates, **others})


def _settings(winner: Located, reading: Reading | None, out: Path) -> dict[str, Any]:
    """The target, with every file named as it is found from `out`."""
    read = _reading(winner, reading)
    settings = winner.target.model_copy(update={"read": read}).model_dump(exclude_defaults=True)
    if "train_data" not in winner.paths:
        settings.pop("train_data", None)
    for key, path in winner.paths.items():
        name = hub_name(path) or path_from(out, path)
        if key == BOXES:
            settings["reasoning"][BOXES] = name
        elif key.startswith(DOCUMENT):
            settings["documents"][key.removeprefix(DOCUMENT)] = name
        else:
            settings[key] = name
    return settings


def write_winner(
    winner: Located,
    data: str,
    reading: Reading | None,
    scheme: SchemeSource,
    folder: Path,
    out: Path,
    trust: bool,
) -> str:
    """Write a target for the winner on the rows set aside, and return the command to assess it."""
    settings = _settings(winner, reading, out) | {"data": data}
    write_file(
        folder / WINNER, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()
    )
    if isinstance(scheme, Mapping):
        write_file(
            folder / "scheme.yaml",
            yaml.safe_dump(anchored(scheme), sort_keys=False, allow_unicode=True).encode(),
        )
        scheme = out / "scheme.yaml"
    # A bare name that starts with a dash would be read as an option.
    target = f"./{out / WINNER}" if str(out).startswith("-") else out / WINNER
    words = [
        "certify",
        "assess",
        target,
        "--scheme",
        scheme,
        "--attach",
        out,
        "--out",
        f"{out}-run",
    ]
    return shlex.join(map(str, [*words, *(["--trust-model-code"] if trust else [])]))
