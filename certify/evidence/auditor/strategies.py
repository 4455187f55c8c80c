"""Training and loading a strategy by its name."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from certify.errors import InputError
from certify.evidence.auditor.cases import Cases, Judged
from certify.evidence.auditor.picker import FORMAT, Picker
from certify.evidence.auditor.rewards import judged_cases
from certify.evidence.auditor.rules import Rule
from certify.evidence.auditor.settings import PRESETS, STATES, Settings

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
_HOMES = {
    "agent": ("agent", "Agent"),
    "random": ("rules", "Random"),
    "least-confidence": ("rules", "LeastConfidence"),
    "network": ("network", "Network"),
    "gradient-length": ("rules", "GradientLength"),
    "ranker": ("ranker", "Ranker"),
}
STRATEGIES = tuple(_HOMES)


def _kind(strategy: str) -> Any:
    module, name = _HOMES[_known(strategy)]
    return getattr(import_module(f"certify.evidence.auditor.{module}"), name)


def _known(strategy: str) -> str:
    if strategy not in STRATEGIES:
        raise InputError(f'There is no strategy "{strategy}". Use one of {", ".join(STRATEGIES)}.')
    return strategy


def needs_training(strategy: str) -> bool:
    return _HOMES[_known(strategy)][0] != "rules"


def applicable(is_regression: bool) -> list[str]:
    return [
        name
        for name in STRATEGIES
        if not is_regression or needs_training(name) or not _kind(name).needs_probabilities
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
    """Cases of which nothing is known are left out. A rule needs no cases at all."""
    kind = _kind(strategy)
    if issubclass(kind, Rule):
        rule: Rule = kind(settings)
        if cases is not None:
            rule.require_fit(cases)
        return rule
    if cases is None or judged is None:
        raise InputError(f"The strategy {strategy} learns from judged cases. Train it first.")
    picker: Picker = kind.train(*judged_cases(cases, judged), settings, seed % 2**64, device)
    return picker


def load(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Picker:
    """The inverse of `Picker.save`. Raises ValueError on anything malformed."""
    if not isinstance(header, Mapping) or header.get("format") != FORMAT:
        raise ValueError(f"This is not an auditor of format {FORMAT}.")
    settings = header.get("settings")
    if not isinstance(settings, Mapping) or set(settings) != {f.name for f in fields(Settings)}:
        raise ValueError("The auditor's settings are missing or malformed.")
    try:
        kind = _kind(str(header.get("strategy")))
        picker: Picker = kind.restore(dict(arrays), Settings(**settings))
    except InputError as error:
        raise ValueError(str(error)) from None
    return picker
