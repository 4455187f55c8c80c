"""How fast a model answers on this machine."""

import numpy as np
import pandas as pd

from certify.inputs.models import attempt
from certify.scores.batch import Batch
from certify.scores.registry import Scores, register
from certify.stats.draws import uniform


def _seconds(batch: Batch, frame: pd.DataFrame) -> float:
    """NaN if the model gives no answer."""
    took = attempt(lambda rows: np.full(len(rows), batch.model.seconds(rows)), frame)
    return np.nan if isinstance(took, Exception) else float(took[0])


@register(timed=True)
def slow_call(batch: Batch, *, seconds: float) -> Scores:
    """The time that the model takes for the row alone. It has answered before, so it is warm."""
    inputs, answers = batch.inputs, batch.predictions
    took = np.array([_seconds(batch, inputs[row : row + 1]) for row in range(batch.size)])
    return Scores(np.where(np.isnan(answers), np.nan, took), counted=took > seconds, severity=took)


@register(alters=True, timed=True)
def slower_in_bulk(batch: Batch, *, rows: int, times: int, factor: float) -> Scores:
    """One trial for each row: the time per row in a large call, over that in a small one."""
    pool, growth = batch.background.frame, np.zeros(batch.size)
    for trial, draw in enumerate(batch.uniform("bulk")):
        large = pool.take(
            (len(pool) * uniform(int(draw * 2**52), "bulk", np.arange(rows * times))).astype(int)
        )
        small, many = (
            _seconds(batch, part.reset_index(drop=True)) for part in (large[:rows], large)
        )
        growth[trial] = many / times / max(small, 1e-9) if small == small else np.nan
    return Scores(growth, counted=growth > factor, severity=growth)
