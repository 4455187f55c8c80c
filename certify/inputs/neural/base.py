"""What all torch models share: a network's scores as answers."""

from abc import abstractmethod

import numpy as np
import pandas as pd
import torch

from certify.errors import SettingError
from certify.formats.media import Preprocess
from certify.inputs.models import Model, Signature, attempt
from certify.inputs.neural.network import Network
from certify.notices import Notice
from certify.stats.arrays import Floats

_INSPECTED = 16


def standardized(values: np.ndarray, settings: Preprocess) -> np.ndarray:
    """Over the last axis."""
    for key in ("mean", "std"):
        if (count := len(getattr(settings, key))) not in (0, 1, values.shape[-1]):
            raise SettingError(
                f"{key} has {count} values, but must have 1 or {values.shape[-1]}.",
                "preprocess",
                key,
            )
    mean, std = (np.array(v, values.dtype) for v in (settings.mean or [0], settings.std or [1]))
    return np.asarray((values - mean) / std)


class NeuralModel(Model):
    def __init__(self, network: Network, *, gives_logits: bool) -> None:
        """`gives_logits` is whether that is known, rather than assumed."""
        self.network, self._gives_logits = network, gives_logits
        self.signature = Signature(
            task="classification" if network.classes else "regression",
            classes=network.classes,
            has_probabilities=bool(network.classes),
            device=network.device,
        )

    @abstractmethod
    def _raw(self, frame: pd.DataFrame) -> Floats:
        """The module's outputs."""

    def _outputs(self, frame: pd.DataFrame) -> Floats:
        return self.network.readable(torch.from_numpy(self._raw(frame)))

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        return self._outputs(frame)

    def predict(self, frame: pd.DataFrame) -> Floats:
        outputs = self._outputs(frame)
        answers = outputs.argmax(axis=1) if self.network.classes else outputs[:, 0]
        return np.where(np.isfinite(outputs).all(axis=1), answers, np.nan)

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        head = frame[:_INSPECTED]
        if isinstance(failure := attempt(self.predict, head), SettingError):
            raise failure
        if isinstance(failure, Exception):
            return []
        first, again = (np.nan_to_num(self._raw(head)) for _ in range(2))
        if not np.allclose(first, again, rtol=1e-3, atol=1e-3):
            raise SettingError(
                "The module answers the same rows differently each time. Call eval() before you "
                "save or export it.",
                "model",
            )
        if self.network.classes and not self._gives_logits and len(np.unique(first)) > 1:
            _require_kind(first, self.network.gives_probabilities)
        return []


def _require_kind(outputs: Floats, declared: bool) -> None:
    """Taking probabilities for logits would keep the decisions, and falsify all else."""
    within = bool(((outputs >= 0) & (outputs <= 1)).all())
    looks = within and (outputs.shape[1] == 1 or np.allclose(outputs.sum(axis=1), 1, atol=1e-2))
    if looks and not declared:
        raise SettingError(
            'The module seems to give probabilities. Add "returns: probabilities", or "returns: '
            'logits" if it does not.',
            "model",
        )
    if declared and not looks:
        raise SettingError("The module's outputs are no probabilities. Remove returns.", "returns")
