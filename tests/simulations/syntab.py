"""SynTab, rebuilt from Appendix C.1.1 of the RLAuditor paper.

The paper gives the shape of the set but not its means or its Level 2 rule. The four constants below
are set so that the model's accuracy and the Random row match the paper's, and for nothing
else. Changing them to suit a strategy would void the benchmark.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

CLASSES, RELEVANT, IRRELEVANT = 5, 8, 2
LAYOUT = 3
"""The seed of the class means."""
SPREAD = 1.5
"""Standard deviation of the class means. Rows have a deviation of 1 around them."""
GAP = 1.1
"""Distance between the means of classes 0 and 1."""
TOP = 5
"""An irrelevant feature among this many of the largest attributions is a Level 2 error."""


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    truth: np.ndarray
    probabilities: np.ndarray
    answers: np.ndarray
    attributions: np.ndarray
    level1: np.ndarray
    level2: np.ndarray


def _draw(per_class: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    dataset = np.random.default_rng(LAYOUT)
    means = SPREAD * dataset.standard_normal((CLASSES, RELEVANT))
    direction = dataset.standard_normal(RELEVANT)
    means[1] = means[0] + GAP * direction / np.linalg.norm(direction)
    truth = rng.permutation(np.repeat(np.arange(CLASSES), per_class))
    noise = rng.standard_normal((len(truth), RELEVANT + IRRELEVANT))
    return np.pad(means, ((0, 0), (0, IRRELEVANT)))[truth] + noise, truth


@cache
def model() -> LogisticRegression:
    """The audited model: linear, fitted on 2,000 rows of its own, and the same for every seed."""
    return LogisticRegression(max_iter=1000).fit(*_draw(400, np.random.default_rng([1, 0])))


def generate(seed: int) -> Rows:
    """5,000 fresh rows in random order. The paper trains on 3,000 and audits the other 2,000."""
    features, truth = _draw(1000, np.random.default_rng([2, seed]))
    probabilities = model().predict_proba(features)
    answers = probabilities.argmax(axis=1)
    attributions = model().coef_[answers] * features
    top = np.argsort(-np.abs(attributions), axis=1)[:, :TOP]
    level2 = (top >= RELEVANT).any(axis=1)
    return Rows(features, truth, probabilities, answers, attributions, answers != truth, level2)


def expected(seeds: range) -> tuple[float, float, float]:
    """Accuracy, and what 50 random picks find on average: all errors, and Level 2 only."""
    sets = [generate(seed) for seed in seeds]
    level1 = np.concatenate([rows.level1 for rows in sets])
    level2 = np.concatenate([rows.level2 for rows in sets])
    return 1 - level1.mean(), 50 * (level1 | level2).mean(), 50 * (level2 & ~level1).mean()
