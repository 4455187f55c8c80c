"""The state [φ_class, φ_explanation] and its transition.

A state has one row for each predicted class, or each bin of a regression. A row is the mean of the
`entries` of the cases seen in that class, so it is held as a sum and a count.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from certify.errors import InputError
from certify.evidence.auditor.cases import Cases
from certify.evidence.auditor.encoding import Encoding, logits, masked
from certify.evidence.auditor.settings import Settings
from certify.stats.arrays import Floats


def entries(cases: Cases, settings: Settings, truth: Floats | None = None) -> Floats:
    """What each case adds to its row of the state: first to φ_class, then to φ_explanation.

    Without a label, the confusion state counts a case under each class by the model's probability.
    """
    if cases.is_regression:
        if settings.state == "confusion":
            raise InputError(
                "The confusion state needs classes, and a regression has none. "
                "Use confidence or static."
            )
        of_class, of_explanation = cases.features, cases.attributions
    else:
        of_class, of_explanation = logits(cases), masked(cases)
    if settings.state == "confusion":
        of_class = cases.outputs
        if truth is not None:
            labels = truth[:, None]
            of_class = np.where(np.isnan(labels), of_class, labels == np.arange(cases.classes))
    return np.hstack([of_class, of_explanation]) if settings.explanation else of_class


def moving(encoding: Encoding) -> Floats:
    """1 for the columns that a pick changes. The static design holds φ_class still."""
    columns = np.ones(entries(encoding.no_cases(), encoding.settings).shape[1])
    if encoding.settings.state == "static":
        columns[: encoding.features if encoding.is_regression else encoding.classes] = 0
    return columns


class Means:
    """The state after all the cases that are added, over any number of batches."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._sums = np.zeros((encoding.group_count, len(moving(encoding))))
        self._counts = np.zeros((encoding.group_count, 1))

    def add(self, cases: Cases, truth: Floats | None = None) -> "Means":
        groups = self._encoding.groups(cases)
        np.add.at(self._sums, groups, entries(cases, self._encoding.settings, truth))
        np.add.at(self._counts, groups, 1)
        return self

    def value(self) -> Floats:
        return self._sums / np.maximum(self._counts, 1)


@dataclass(frozen=True, eq=False)
class Transitions:
    """The states that picks among a fixed set of cases lead to."""

    groups: Tensor
    """(cases,)"""
    entries: Tensor
    """(cases, columns)"""
    start: Tensor
    """(groups, columns)"""
    start_count: float
    """How many cases the start counts for, in each row."""
    moving: Tensor
    """(columns,)"""

    def after(self, picks: Tensor, made: Tensor) -> Tensor:
        """(n, groups × columns) states after the first `made` (n,) of the `picks` (n, steps)."""
        device = picks.device
        counted = torch.arange(picks.shape[1], device=device) < made[:, None]
        rows = torch.arange(len(self.start), device=device)[:, None]
        members = ((self.groups[picks][:, None] == rows) & counted[:, None]).float()
        return self.of(members @ self.entries[picks], members.sum(dim=2, keepdim=True))

    def of(self, sums: Tensor, counts: Tensor) -> Tensor:
        """The same, from sums (n, groups, columns) and counts (n, groups, 1) of the picks."""
        shift = (sums - counts * self.start) / (counts + self.start_count).clamp(min=1)
        return (self.start + self.moving * shift).flatten(1)
