"""How the strategies compare on judged cases that none of them was trained on."""

from dataclasses import dataclass

import numpy as np

from certify.errors import InputError
from certify.evidence.auditor.cases import Cases, Judged
from certify.evidence.auditor.picker import Picker
from certify.evidence.auditor.rewards import judged_cases
from certify.evidence.auditor.settings import PRESETS, Settings
from certify.evidence.auditor.strategies import applicable, train
from certify.stats.draws import uniform

HELD_OUT = 0.3
FEWEST_CASES, FEWEST_ERRORS = 30, 4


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
    if len(cases) < FEWEST_CASES or min(errors, len(cases) - errors) < FEWEST_ERRORS:
        why_not = (
            f"A comparison needs {FEWEST_CASES} judged cases, {FEWEST_ERRORS} of them wrong and "
            f"{FEWEST_ERRORS} right. There are {len(cases)}, with {errors} wrong."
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
