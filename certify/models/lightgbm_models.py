"""LightGBM's text files."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from certify.bounds.arrays import Floats
from certify.errors import InputError, SettingError
from certify.formats.target import Target
from certify.models.boosters import (
    CATEGORIES_FIX,
    Booster,
    Categories,
    Output,
    merged,
    stated_categories,
)
from certify.models.libraries import library
from certify.models.names import input_names
from certify.text import joined, listed


class LightGBMModel(Booster):
    def __init__(self, content: bytes, name: str, target: Target) -> None:
        # The header gives each tree's size in bytes, so other line ends would crash the parser.
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        _require_whole(text, name)
        self._booster = booster = library("lightgbm", name).Booster(model_str=text)
        inputs = input_names(booster.feature_name(), target)
        classes = int(_header(text, "num_class"))
        output = _output(_header(text, "objective").partition(" ")[0], classes, name, target)
        categories = categories_of(booster, inputs, target)
        super().__init__(target, inputs, booster.num_feature(), categories, output, max(2, classes))

    def scores(self, matrix: Floats) -> Floats:
        for at in self._categories:
            matrix[matrix[:, at] < 0, at] = np.nan  # As LightGBM does with a data frame.
        return np.asarray(self._booster.predict(matrix), dtype=float)


def _header(text: str, key: str) -> str:
    found = re.search(f"^{key}=(.*)$", text.partition("\nTree=")[0], re.MULTILINE)
    return found[1] if found else ""


def _require_whole(text: str, name: str) -> None:
    """A file that is cut short may still load, without its last trees or its categories."""
    trees = text.partition("\nTree=")[2].partition("end of trees\n")
    sizes = sum(map(int, _header(text, "tree_sizes").split()))
    cut = not trees[1] or ("\nparameters:\n" in text and "\nend of parameters" not in text)
    if cut or sizes not in (0, len("Tree=") + len(trees[0])):
        raise InputError(f"{name}: this LightGBM file is cut short or was edited. Save it again.")


def _output(objective: str, classes: int, name: str, target: Target) -> Output:
    if objective in ("binary", "multiclass", "multiclassova"):
        return "probabilities"
    if objective in ("", "custom") and (classes > 1 or target.task != "regression"):
        raise InputError(
            f"{name}: the model has an objective of its own, so the file does not tell what its "
            'scores mean. Add "task: regression" if they are the predictions, or supply a function.'
        )
    decides = objective == "cross_entropy" and (target.classes or target.favorable)
    return "probabilities" if decides else "number"


def categories_of(booster: Any, inputs: Sequence[str] | None, target: Target) -> Categories:
    """Return the known categories of each column that has them.

    The file lists the values of each pandas category column, but not which column that is.
    """
    stated = stated_categories(inputs, booster.num_feature(), target)
    lists = booster.pandas_categorical
    if not lists:
        return stated
    split = _split_as_categories(booster.model_to_string(num_iteration=1))
    for positions in (sorted({*split, *stated}), sorted(stated)):
        if len(positions) == len(lists):
            stored = dict(zip(positions, lists, strict=True))
            if all(split.get(at, -1) < len(values) for at, values in stored.items()):
                return merged(stored, stated)
    raise SettingError(
        "The model's file does not tell which columns have these categories: "
        f"{joined((f'[{listed(values, 4)}]' for values in lists), 20)}. List them "
        f"{CATEGORIES_FIX}.",
        "model",
    )


def _split_as_categories(text: str) -> dict[int, int]:
    """The highest code of each such column. An ordered category is split as a number instead."""
    declared = re.search(r"^\[categorical_feature: ([0-9,]+)\]$", text, re.MULTILINE)
    highest = dict.fromkeys(map(int, declared[1].split(",")), -1) if declared else {}
    for at, seen in enumerate(_header(text, "feature_infos").split()):
        if seen != "none" and not seen.startswith("["):
            highest[at] = max(map(int, seen.split(":")))
    return highest
