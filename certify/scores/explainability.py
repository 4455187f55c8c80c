"""Whether a model's explanations can be believed."""

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.space import KEEP
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.registry import Scores, register
from certify.scores.search import ranks_of
from certify.stats.arrays import Floats, Mask

_DONORS = 16


def reason_sizes(batch: Batch) -> Floats:
    """For each of the space's units, the size of its columns' attributions together."""
    values, names = batch.attributions, list(batch.inputs.columns)
    sums = [values[:, list(map(names.index, unit))].sum(axis=1) for unit in batch.space.units]
    return np.asarray(np.abs(sums).reshape(-1, batch.size).T)


def _effect_of_removing(batch: Batch, removed: Mask, own: Floats) -> Floats:
    space, total = batch.space, np.zeros(batch.size)
    for turn in range(_DONORS):
        frame, donors = batch.inputs, space.any_row(batch.uniform(f"stand-in/{turn}"))
        for unit, wanted in zip(space.units, removed.T, strict=True):
            if wanted.any():
                space.lend(frame, unit, np.where(wanted, donors, KEEP))
        total += np.abs(batch.support(frame) - own)
    return total / _DONORS


@register(explains=True)
def faithful_reasons(batch: Batch, *, top_k: int) -> Scores:
    """1 where removing the top reasons moves the answer more than removing as many others.

    The others are drawn by their weight, so inputs that the model all but ignores do not help it.
    """
    units = len(batch.space.units)
    if units < 2:
        raise DoesNotFit(Notice("one-input-used"))
    sizes = reason_sizes(batch)
    count = ((sizes > 0).sum(axis=1, keepdims=True) // 2).clip(1, top_k)
    top = ranks_of(sizes) < count
    keys = np.log(sizes + 1e-300) - np.log(-np.log(batch.uniforms("other reasons", units)))
    others = ranks_of(np.where(top, -np.inf, keys)) < count
    own = batch.support(batch.inputs)
    main, minor = (_effect_of_removing(batch, removed, own) for removed in (top, others))
    return Scores(main > minor * (1 + 1e-6) + 1e-12)
