"""A torch module that takes a table's numbers as one matrix."""

import numpy as np
import pandas as pd
import torch

from certify.errors import SettingError
from certify.formats.target import Target
from certify.inputs.neural.base import Network, NeuralModel, standardized, to_numpy
from certify.stats.arrays import Floats
from certify.text import listed

_ROWS = 16_384


class TableNetwork(NeuralModel):
    def __init__(self, network: Network, target: Target) -> None:
        super().__init__(network, gives_logits=target.returns == "logits")
        self._settings = target.preprocess

    def _raw(self, frame: pd.DataFrame) -> Floats:
        values = standardized(frame.to_numpy(dtype=float, na_value=np.nan), self._settings)
        parts = torch.split(self.network.tensor(values), _ROWS)
        return np.concatenate([to_numpy(self.network.raw(part)) for part in parts])

    def inspect(self, frame: pd.DataFrame) -> list[str]:
        if texts := [name for name in frame if any(isinstance(v, str) for v in frame[name])]:
            raise SettingError(
                f"A torch module takes numbers, but {listed(texts)} holds text. List its inputs "
                "under features, or wrap it in a function that encodes them.",
                "model",
            )
        return super().inspect(frame)
