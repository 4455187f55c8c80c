"""The gradient-boosted baseline: trees for each level, on all that the default agent sees.

scikit-learn grows the trees. They are kept as arrays, so that loading one runs no code.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from certify.auditor.learning.cases import Cases, Judged, either
from certify.auditor.learning.encoding import Encoding, Singles
from certify.auditor.learning.picker import Arrays, Picker, array, under, within
from certify.auditor.learning.settings import Settings
from certify.bounds.arrays import Floats, Ints

DEPTH = 4
SPLITS = 2**DEPTH - 1


@dataclass(frozen=True, eq=False)
class Trees:
    """Complete binary trees, one in each row. Node i has the children 2i + 1 and 2i + 2."""

    columns: Ints
    thresholds: Floats
    leaves: Floats

    @classmethod
    def constant(cls, log_odds: float) -> "Trees":
        splits = np.zeros((1, SPLITS))
        return cls(splits.astype(np.int64), splits, np.full((1, SPLITS + 1), log_odds))

    @classmethod
    def of(cls, booster: Any) -> "Trees":
        """Copy a fitted HistGradientBoostingClassifier's trees, which it has no public view of."""
        count = len(booster._predictors)
        columns, thresholds = np.zeros((count, SPLITS), np.int64), np.zeros((count, SPLITS))
        leaves = np.zeros((count, SPLITS + 1))
        for tree, (predictor,) in enumerate(booster._predictors):
            nodes = [predictor.nodes[0]]
            for position in range(SPLITS):
                node = nodes[position]
                if node["is_leaf"]:
                    nodes += [node, node]
                    continue
                columns[tree, position] = node["feature_idx"]
                thresholds[tree, position] = node["num_threshold"]
                nodes += [predictor.nodes[node["left"]], predictor.nodes[node["right"]]]
            leaves[tree] = [node["value"] for node in nodes[SPLITS:]]
        leaves[0] += booster._baseline_prediction.item()
        return cls(columns, thresholds, leaves)

    @classmethod
    def load(cls, arrays: Arrays, width: int) -> "Trees":
        columns = array(arrays, "columns", None, SPLITS, kind="i")
        if ((columns < 0) | (columns >= width)).any():
            raise ValueError("A tree splits on a column that does not exist.")
        thresholds = array(arrays, "thresholds", len(columns), SPLITS)
        return cls(columns, thresholds, array(arrays, "leaves", len(columns), SPLITS + 1))

    def probabilities(self, inputs: Singles) -> Floats:
        total, rows = np.zeros(len(inputs)), np.arange(len(inputs))
        for columns, thresholds, leaves in zip(
            self.columns, self.thresholds, self.leaves, strict=True
        ):
            node = np.zeros(len(inputs), np.int64)
            for _ in range(DEPTH):
                node = 2 * node + 1 + (inputs[rows, columns[node]] > thresholds[node])
            total += leaves[node - SPLITS]
        return np.asarray(expit(total))


def grow(inputs: Singles, wrong: Floats, seed: int) -> Trees:
    """Fit boosted trees that predict which cases are wrong."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    rarer = min(wrong.sum(), (1 - wrong).sum())
    if not rarer:
        return Trees.constant(logit((wrong.sum() + 0.5) / (len(wrong) + 1)))
    can_validate = bool(rarer >= 30)
    booster = HistGradientBoostingClassifier(
        max_depth=DEPTH,
        max_iter=200 if can_validate else 40,
        min_samples_leaf=int(np.clip(len(wrong) // 10, 1, 20)),
        l2_regularization=1.0,
        early_stopping=can_validate,
        validation_fraction=0.15,
        random_state=int(np.random.default_rng(seed).integers(2**32)),
    )
    return Trees.of(booster.fit(inputs, wrong))


@dataclass(eq=False)
class Ranker(Picker):
    strategy = "ranker"

    settings: Settings
    encoding: Encoding
    levels: list[Trees]

    @classmethod
    def train(
        cls, cases: Cases, judged: Judged, settings: Settings, seed: int, device: str
    ) -> Self:
        encoding = Encoding.fit(cases, replace(settings, unmasked=True))
        inputs = encoding.inputs(cases)
        levels = [
            grow(inputs[known], wrong[known], seed)
            for wrong in judged.levels.T
            if (known := ~np.isnan(wrong)).any()
        ]
        return cls(settings, encoding, levels)

    def scores(self, cases: Cases, device: str) -> Floats:
        inputs = self.encoding.inputs(cases)
        return either(np.column_stack([trees.probabilities(inputs) for trees in self.levels]))

    def arrays(self) -> Arrays:
        arrays = under("encoding", self.encoding.save())
        for index, trees in enumerate(self.levels):
            arrays |= under(f"trees{index}", vars(trees))
        return arrays | {"levels": np.array([len(self.levels)], dtype=np.int64)}

    @classmethod
    def restore(cls, arrays: Arrays, settings: Settings) -> Self:
        encoding = Encoding.load(within("encoding", arrays), replace(settings, unmasked=True))
        (count,) = array(arrays, "levels", 1, kind="i")
        if count not in (1, 2):
            raise ValueError("A ranker has trees for one or two levels.")
        levels = [Trees.load(within(f"trees{i}", arrays), encoding.width) for i in range(count)]
        return cls(settings, encoding, levels)
