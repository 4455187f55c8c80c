"""LightGBM's text files."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax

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
from certify.models.offsets import log_link
from certify.text import joined, listed

_LOG_LINKS = ("poisson", "tweedie", "gamma")
_START_FROM_MEAN = (*_LOG_LINKS, "regression", "binary", "multiclass", "multiclassova")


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
        self._doubt = offset_doubt(booster)

    def scores(self, matrix: Floats, offsets: Floats | None) -> Floats:
        for at in self._categories:
            matrix[matrix[:, at] < 0, at] = np.nan  # As LightGBM does with a data frame.
        if offsets is not None:
            return shifted(self._booster, matrix, offsets)
        return np.asarray(self._booster.predict(matrix), dtype=float)


def shifted(booster: Any, rows: Any, offsets: Floats) -> Floats:
    """Return the booster's output with these offsets. Its own `predict` takes none."""
    text = booster.model_to_string(num_iteration=1)
    objective, *words = _header(text, "objective").split(" ")
    raw = booster.predict(rows, raw_score=True).reshape(len(offsets), -1)
    if "\naverage_output\n" in text:  # A forest's raw score is the sum of its trees.
        raw /= booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    raw = np.asarray(raw + offsets)
    if objective in ("binary", "multiclassova", "cross_entropy"):
        slope = next((word[8:] for word in words if word.startswith("sigmoid:")), 1)
        return np.asarray(expit(float(slope) * raw))
    if objective == "multiclass":
        return np.asarray(softmax(raw, axis=1))
    if objective == "cross_entropy_lambda":
        return np.asarray(np.logaddexp(0, raw))
    return np.exp(raw) if objective in _LOG_LINKS else raw * np.abs(raw) if "sqrt" in words else raw


def offset_doubt(booster: Any) -> str | None:
    """Return why it may well need an offset.

    Without one, LightGBM folds the labels' average into the first tree, and sets that tree's
    shrinkage to 1. It also skips that where the average's raw score is 0.
    """
    text = booster.model_to_string(num_iteration=1)
    objective = _header(text, "objective").partition(" ")[0]
    tree = dict(
        re.findall(r"^(\w+)=(\S+)", text.partition("\nTree=0")[2].partition("\n\n")[0], re.M)
    )
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE))
    tells = (
        objective in _START_FROM_MEAN
        and settings.get("boost_from_average") == "1"
        and settings.get("boosting") in ("gbdt", "goss")
        and settings.get("learning_rate") != "1"
        and "internal_value" in tree
    )
    if tells and tree["shrinkage"] == "1":
        return None
    if tells and not _starts_from_zero(objective, tree):
        return "The model's first tree shows that it was trained with an offset (init_score)"
    return log_link(objective, "init_score") if objective in _LOG_LINKS else None


def _starts_from_zero(objective: str, tree: dict[str, str]) -> bool:
    """At a raw score of 0, balanced labels leave no gradient, and each row weighs a quarter."""
    weight, rows = float(tree.get("internal_weight", 0)), float(tree["internal_count"])
    is_even = objective in ("binary", "multiclassova") and math.isclose(
        4 * weight, rows, rel_tol=1e-5
    )
    return is_even or abs(float(tree["internal_value"])) < 1e-12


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
    decides = objective == "cross_entropy" and (target.classes or target.named_outcomes)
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
