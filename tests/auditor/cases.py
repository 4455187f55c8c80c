"""Small cases and quick settings for the auditor's learners."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from certify.auditor.learning.cases import Cases, Judged
from certify.auditor.learning.strategies import PRESETS, Settings

NAN = np.nan
QUICK = Settings(budget=8)
PAPER = replace(PRESETS["paper"], budget=8, episodes=64, warm_up=800, target_every=100, bins=4)


def sliced(count, seed):
    """A calibrated model, but for a slice of 7% that it ignores and always gets wrong."""
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((count, 3))
    chance = expit(4 * features[:, 0])
    answers = chance > 0.5
    truth = np.where(features[:, 1] > 1.5, ~answers, rng.random(count) < chance)
    outputs = np.column_stack([1 - chance, chance])
    cases = Cases(outputs, answers, features, features * [4, 0, 0])
    return cases, Judged(answers != truth, np.full(count, NAN), truth)


def priced(count, seed):
    """A regression that is far off where the second feature is over 1."""
    features = np.random.default_rng(seed).standard_normal((count, 2))
    answers, off = features[:, 0], features[:, 1] > 1
    cases = Cases(answers[:, None], answers, features, features * [1, 0], True)
    return cases, Judged(off, np.full(count, NAN), answers + np.where(off, 3, 0.1))


def picks(picker, cases, budget=20, device="cpu"):
    return picker.pick([(np.arange(len(cases)), cases)], budget, seed=0, device=device)


def three_cases():
    outputs = [[0.8, 0.2], [0.6, 0.4], [0.3, 0.7]]
    return Cases(outputs, [0, 0, 0], [[2, 4], [6, 8], [1, 1]], [[1, -0.5], [0, 3], [0, 0]])
