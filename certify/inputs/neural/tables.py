"""A torch module that takes a table's numbers as one matrix."""

import numpy as np
import pandas as pd

from certify.errors import SettingError
from certify.formats.target import Target
from certify.inputs.neural.base import NeuralModel, standardized
from certify.inputs.neural.network import TABLE_ROWS, Network
from certify.notices import Notice
from certify.stats.arrays import Floats
from certify.text import listed


class TableNetwork(NeuralModel):
    def __init__(self, network: Network, target: Target) -> None:
        super().__init__(network, gives_logits=target.returns == "logits")
        self._settings = target.preprocess

    def _raw(self, frame: pd.DataFrame) -> Floats:
        values = standardized(frame.to_numpy(dtype=float, na_value=np.nan), self._settings)
        return self.network.outputs(values, TABLE_ROWS)

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        if texts := [name for name in frame if any(isinstance(v, str) for v in frame[name])]:
            raise SettingError(
                f"A torch module takes numbers, but {listed(texts)} holds text. List its inputs "
                "under features, or wrap it in a function that encodes them.",
                "model",
            )
        return super().inspect(frame)
