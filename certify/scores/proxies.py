"""Fairness judged on the inputs that are not protected: who is alike, and what they give away."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.attributes import UNKNOWN
from certify.inputs.layout import Layout
from certify.inputs.spelling import group_key
from certify.scores.batch import Batch
from certify.scores.encoding import Encoder, RankedClassifier, RankingEncoder
from certify.scores.outcomes import SIDES, differ, review_tolerance
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.stats.arrays import Floats
from certify.stats.concordance import Concordance
from certify.text import group_name, joined, quoted

_REFERENCE_ROWS = 2000
_FITTING_ROWS = 4000
_MOST_GROUPS = 20
_FEWEST_MEMBERS = 5


def _protected(layout: Layout, by: Sequence[str]) -> list[str]:
    return [c for name in by or layout.attributes for c in layout.attributes[name].column_names]


def _index_neighbors(study: Study, *, by: Sequence[str] = ()) -> tuple[Encoder, Any, Floats]:
    from sklearn.neighbors import BallTree

    batch, encoder = study.held_out_batch(), Encoder(study.space, _protected(study.layout, by))
    answers = batch.predictions
    known = ~np.isnan(answers)
    return encoder, BallTree(encoder(batch.inputs)[known]), answers[known]


@register(
    review=review_tolerance,
    prepare=Prepare(_index_neighbors, lambda layout: min(_REFERENCE_ROWS, layout.rows // 3)),
)
def same_as_neighbor(
    batch: Batch, *, prepared: tuple[Encoder, Any, Floats], tolerance: float | None = None
) -> Scores:
    """1 where the most similar of some other rows gets the same answer."""
    encoder, index, answers = prepared
    nearest = index.query(encoder(batch.inputs), return_distance=False)[:, 0]
    return Scores(~differ(batch, answers[nearest], batch.predictions, tolerance))


class _Guesser(NamedTuple):
    attribute: str
    group: str
    encoder: Encoder
    classifier: RankedClassifier


def _groups(layout: Layout, batch: Batch, by: Sequence[str]) -> Iterator[tuple[str, str, Floats]]:
    """Each group, the largest first, with 1 for its members and NaN where that is not recorded."""
    for name in by or layout.attributes:
        attribute = layout.attributes[name]
        codes = attribute.codes(batch.rows)
        sizes = np.bincount(codes[codes != UNKNOWN], minlength=len(attribute.groups))
        order = np.argsort(-sizes, kind="stable")
        for code in order[:1] if len(order) == 2 else order:
            yield name, attribute.groups[code], np.where(codes == UNKNOWN, np.nan, codes == code)


def _fit_guesser(study: Study, *, by: Sequence[str] = ()) -> _Guesser:
    """The group that is easiest to tell from the rest, judged on a third of the held-out rows."""
    batch, encoder = (
        study.held_out_batch(),
        RankingEncoder(study.space, _protected(study.layout, by)),
    )
    inputs, trial = encoder(batch.inputs), batch.uniform("proxy trial") < 1 / 3
    tried: list[tuple[float, str, str, Floats]] = []
    untried = []
    for name, group, member in _groups(study.layout, batch, by):
        sizes = [(member[part] == side).sum() for part in (trial, ~trial) for side in (0, 1)]
        if min(sizes) < _FEWEST_MEMBERS or sum(item[1] == name for item in tried) >= _MOST_GROUPS:
            untried.append(quoted(group_name({name: group})))
            continue
        fitting = ~trial & ~np.isnan(member)
        guess = RankedClassifier(encoder, inputs[fitting], member[fitting]).leaning(inputs)
        found = Concordance.of(guess[trial & (member == 1)], guess[trial & (member == 0)])
        tried.append((found.bounds(0.25).lower if found else 0.0, name, group, member))
    if not tried:
        raise DoesNotFit("No group has enough rows to learn from. Supply more rows.")
    _, name, group, member = max(tried, key=lambda item: item[0])
    study.remarks.append(f"The group that the inputs reveal best is {group_name({name: group})}.")
    if untried:
        study.notes.append(
            f"It was not tried whether the inputs reveal {joined(untried)}, which few rows have."
        )
    known = ~np.isnan(member)
    return _Guesser(name, group, encoder, RankedClassifier(encoder, inputs[known], member[known]))


@register(prepare=Prepare(_fit_guesser, lambda layout: min(_FITTING_ROWS, layout.rows // 2)))
def revealed_group(batch: Batch, *, prepared: _Guesser) -> Scores:
    """How strongly the other inputs point to the group. The statistic ranks its members."""
    attribute = batch.layout.attributes[prepared.attribute]
    codes = attribute.codes(batch.rows)
    own = [at for at, n in enumerate(attribute.groups) if group_key(n) == group_key(prepared.group)]
    return Scores(
        prepared.classifier.leaning(prepared.encoder(batch.inputs)),
        among=codes != UNKNOWN,
        parts=(np.isin(codes, own).astype(float), SIDES),
    )
