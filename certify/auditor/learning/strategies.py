"""Trains and loads a strategy by name, and compares strategies on held-out cases."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.auditor.learning.cases import Cases, Judged, judged_cases
from certify.auditor.learning.picker import FORMAT, Picker
from certify.auditor.learning.rules import Rule
from certify.auditor.learning.settings import PRESETS, STATES, Settings
from certify.bounds.draws import uniform
from certify.errors import InputError

__all__ = [
    "PRESETS",
    "STATES",
    "STRATEGIES",
    "Picker",
    "Settings",
    "applicable",
    "load",
    "needs_training",
    "train",
]

# Imported on use, so that only the strategies that need torch pay for it.
_CLASSES = {
    "agent": ("agent", "Agent"),
    "random": ("rules", "Random"),
    "least-confidence": ("rules", "LeastConfidence"),
    "network": ("supervised", "Network"),
    "gradient-length": ("rules", "GradientLength"),
    "ranker": ("boosted", "Ranker"),
}
STRATEGIES = tuple(_CLASSES)

HELD_OUT = 0.3
MIN_CASES, MIN_ERRORS = 30, 4


def _strategy_class(strategy: str, settings: Settings = PRESETS["default"]) -> Any:
    module, name = _CLASSES[_known(strategy)]
    if strategy == "agent" and settings.estimator:
        module, name = "estimator", "Estimator"
    return getattr(import_module(f"certify.auditor.learning.{module}"), name)


def _known(strategy: str) -> str:
    if strategy not in STRATEGIES:
        raise InputError(f'There is no strategy "{strategy}". Use one of {", ".join(STRATEGIES)}.')
    return strategy


def needs_training(strategy: str) -> bool:
    return _CLASSES[_known(strategy)][0] != "rules"


def applicable(is_regression: bool) -> list[str]:
    """Return the names of the strategies that work for this task."""
    return [
        name
        for name in STRATEGIES
        if not is_regression
        or needs_training(name)
        or not _strategy_class(name).needs_probabilities
    ]


def train(
    strategy: str,
    cases: Cases | None,
    judged: Judged | None,
    *,
    settings: Settings = PRESETS["default"],
    seed: int,
    device: str = "cpu",
) -> Picker:
    """Train a strategy on the cases of which anything is known. A rule needs no cases."""
    kind = _strategy_class(strategy, settings)
    if issubclass(kind, Rule):
        rule: Rule = kind(settings)
        if cases is not None:
            rule.check_applicable(cases)
        return rule
    if cases is None or judged is None:
        raise InputError(f"The strategy {strategy} learns from judged cases. Train it first.")
    picker: Picker = kind.train(*judged_cases(cases, judged), settings, seed % 2**64, device)
    return picker


def load(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Picker:
    """Rebuild what `Picker.save` returned, and raise ValueError if it is malformed."""
    if not isinstance(header, Mapping) or header.get("format") != FORMAT:
        raise ValueError(f"This is not an auditor of format {FORMAT}.")
    settings = header.get("settings")
    if not isinstance(settings, Mapping) or set(settings) != {f.name for f in fields(Settings)}:
        raise ValueError("The auditor's settings are missing or malformed.")
    try:
        chosen = Settings(**settings)
        kind = _strategy_class(str(header.get("strategy")), chosen)
        picker: Picker = kind.restore(dict(arrays), chosen)
    except InputError as error:
        raise ValueError(str(error)) from None
    return picker


@dataclass(frozen=True)
class Found:
    errors: int
    """On either level."""
    level2_only: int


@dataclass(frozen=True)
class HeldOut:
    held_out: int
    budget: int
    """The picks that each strategy made: K, or a quarter of the held-out cases if that is less."""
    found: dict[str, Found]
    """Empty where no comparison could be made."""
    why_not: str | None = None
    """The reason for that, as a sentence."""


def count_found(
    picker: Picker, cases: Cases, judged: Judged, budget: int, *, seed: int, device: str = "cpu"
) -> Found:
    """Count the errors among a strategy's picks."""
    picks = picker.pick([(np.arange(len(cases)), cases)], budget, seed=seed, device=device)
    return Found(int(judged.errors[picks].sum()), int(judged.level2_only[picks].sum()))


def compare_on_held_out(
    cases: Cases,
    judged: Judged,
    *,
    settings: Settings = PRESETS["default"],
    seed: int,
    device: str = "cpu",
) -> HeldOut:
    """Train every strategy that applies on 70% of the judged cases, to pick from the rest."""
    try:
        cases, judged = judged_cases(cases, judged)
    except InputError:
        return HeldOut(0, 0, {}, "No case is judged.")
    errors = int(judged.errors.sum())
    if len(cases) < MIN_CASES or min(errors, len(cases) - errors) < MIN_ERRORS:
        why_not = (
            f"A comparison needs {MIN_CASES} judged cases, {MIN_ERRORS} of them wrong and "
            f"{MIN_ERRORS} right. There are {len(cases)}, with {errors} wrong."
        )
        return HeldOut(0, 0, {}, why_not)

    # Both parts get their share of the errors.
    order = np.lexsort((uniform(seed, "auditor/held-out", np.arange(len(cases))), judged.errors))
    held = np.zeros(len(cases), bool)
    held[order] = np.diff(np.floor(HELD_OUT * np.arange(len(cases) + 1))) > 0
    training, test = (cases.take(~held), judged.take(~held)), (cases.take(held), judged.take(held))
    # With picks for most of the cases, every strategy would find the same.
    budget = min(settings.budget, len(test[0]) // 4)
    found = {}
    for name in applicable(cases.is_regression):
        picker = train(name, *training, settings=settings, seed=seed, device=device)
        found[name] = count_found(picker, *test, budget, seed=seed, device=device)
    return HeldOut(len(test[0]), budget, found)
