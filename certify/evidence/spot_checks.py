"""Chooses the rows of a quick replay. The run's author cannot know them beforehand."""

import secrets
from dataclasses import replace

import numpy as np

from certify.errors import InputError
from certify.evidence.plan import Job, Spot
from certify.formats.replay import Sample
from certify.stats.arrays import Mask
from certify.stats.spot_checks import fewest_caught

CONFIDENCE = 0.99


class SpotCheck:
    """Each requirement gets its own rows, so that one which scores few is checked as closely."""

    def __init__(self, rows: int) -> None:
        if rows < 1:
            raise InputError(f"--sample is {rows}, but must be at least 1.")
        self._rows, self._seed = rows, secrets.randbits(53)
        self._shares: list[float] = []

    def narrow(self, job: Job, seed: int, drawn: Mask) -> Job:
        numbers = np.flatnonzero(drawn & job.is_scored(seed, np.arange(len(drawn))))
        if len(numbers) <= self._rows:
            return job
        draws = Spot(self._seed, 1).draws(numbers)
        self._shares.append(fewest_caught(len(numbers), self._rows, CONFIDENCE) / len(numbers))
        last = float(np.partition(draws, self._rows - 1)[self._rows - 1])
        return replace(job, spot=Spot(self._seed, last))

    @property
    def sample(self) -> Sample | None:
        """None if no requirement had more rows than the sample."""
        if not self._shares:
            return None
        return Sample(rows=self._rows, forged_share=max(self._shares), confidence=CONFIDENCE)
