"""The error rate in real use, from test rows that are weighted to resemble it (SAFAAI Level 3)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.formats.declarations import Condition
from certify.inputs.declared import meets, spelling
from certify.inputs.layout import Layout
from certify.scores.batch import Batch
from certify.scores.encoding import Encoder, boosted_classifier
from certify.scores.outcomes import review_tolerance
from certify.scores.registry import Prepare, Scores, register
from certify.scores.reliability import wrong_prediction
from certify.scores.study import Study
from certify.stats.arrays import Floats, Mask
from certify.text import listed, plural, quoted

MOST_WEIGHT = 20
"""A kind of row is not covered if it is this many times as common in real use as in the test."""

_FEWEST_ROWS = 200
_FITTING_ROWS = 4000
_MOST_ROWS = 200_000
_BANDS = 8


class _Resemblance(NamedTuple):
    """Sorts rows into bands, by how much more typical they are of real use than of the test."""

    encoder: Encoder
    classifier: Any
    edges: Floats

    def odds(self, inputs: pd.DataFrame) -> Floats:
        return np.asarray(np.exp(self.classifier.decision_function(self.encoder(inputs))))

    @property
    def names(self) -> list[str]:
        names = [f"Band {index + 1}" for index in range(len(self.edges) + 1)]
        if len(names) > 1:
            names[0] += ", most like the test data"
            names[-1] += ", most like real use"
        return names


def _review(layout: Layout, *, tolerance: float | None = None) -> Iterator[str]:
    target = layout.target
    if not target.deployment_mix and not (target.deployment_data and layout.features):
        other = '"deployment_data: FILE", or ' if layout.features else ""
        raise DoesNotFit(
            f"Nothing describes real use. Add to the target {other}a line like "
            '"deployment_mix: {sex: {Female: 0.5, Male: 0.5}}".'
        )
    yield from review_tolerance(layout, tolerance=tolerance)


def _group_of(layout: Layout) -> dict[str, int | None]:
    """For each declared group, its index among the attribute's."""
    ((name, shares),) = layout.target.deployment_mix.items()
    known = {spelling(group): at for at, group in enumerate(layout.attributes[name].groups)}
    return {group: known.get(spelling(group)) for group in shares}


def _weigh_groups(study: Study) -> None:
    ((name, shares),) = study.layout.target.deployment_mix.items()
    groups = _group_of(study.layout)
    if len(set(map(spelling, groups))) < len(groups):
        raise DoesNotFit("deployment_mix names one group twice. Remove one.")
    study.weights = {group: share / sum(shares.values()) for group, share in shares.items()}
    study.notes.append(
        f"This assumes that real use differs from the test data only in its mix of {quoted(name)}, "
        "as the vendor declares it."
    )
    if absent := [group for group, index in groups.items() if index is None]:
        study.notes.append(f"The test data has no rows of {listed(absent, word='or')}.")


def _outside(study: Study, batch: Batch) -> Mask:
    """The rows with a number beyond the test data's range, or a value that it lacks."""
    outside = np.zeros(batch.size, dtype=bool)
    for name in study.space.used:
        tested, values = study.layout.columns[name], batch.column(name)
        if quantity := study.space.quantities.get(name):
            numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
            outside |= (numbers < quantity.low) | (numbers > quantity.high)
        elif tested.counts:
            known = Condition.model_validate({"not": list(map(tested.tidy, tested.counts))})
            outside |= meets(known, values)
        if not study.space.pool[name].isna().any():
            outside |= batch.inputs[name].isna().to_numpy()
    return outside


def _weigh_bands(study: Study) -> _Resemblance:
    real = study.other_table("deployment_data", labelled=False)
    order = study.shuffled(real, "deployment")[:_MOST_ROWS]
    if len(order) < _FEWEST_ROWS:
        raise DoesNotFit(f"deployment_data needs {_FEWEST_ROWS} rows, but has {len(order):,}.")
    fitting = min(_FITTING_ROWS, len(order) // 2)
    encoder, examples = Encoder(study.space), study.batch_of(real, order[:fitting]).inputs
    inputs = [encoder(study.held_out_batch().inputs), encoder(examples)]
    is_real = np.repeat([False, True], list(map(len, inputs)))
    found = _Resemblance(encoder, boosted_classifier(np.vstack(inputs), is_real), np.zeros(0))

    batch = study.batch_of(real, order[fitting:])
    odds = found.odds(batch.inputs)
    covered = ~_outside(study, batch) & (odds <= MOST_WEIGHT)
    if not covered.any():
        raise DoesNotFit(
            "No row of deployment_data resembles the test data. Supply test rows like it."
        )
    values = np.unique(odds[covered])
    marks = [*np.quantile(odds[covered], np.arange(1, _BANDS) / _BANDS, method="lower"), 2, 5]
    above = np.unique(values.searchsorted(marks, "right"))
    edges = [np.sqrt(values[at - 1] * values[at]) for at in above if 0 < at < len(values)]
    found = found._replace(edges=np.array(edges))
    counts = np.bincount(found.edges.searchsorted(odds[covered]), minlength=len(edges) + 1)
    study.weights = dict(zip(found.names, (counts / batch.size).tolist(), strict=True))
    study.notes.append(
        f"Real use is taken from {plural(batch.size, 'row')} of "
        f"{study.layout.target.deployment_data}. This assumes that rows with like inputs have like "
        "outcomes there and in the test data, which no unlabelled data can show."
    )
    return found


def _weigh(study: Study) -> _Resemblance | None:
    if study.layout.target.deployment_data:
        return _weigh_bands(study)
    _weigh_groups(study)
    return None


def _rows_to_fit(layout: Layout) -> int:
    return min(_FITTING_ROWS, layout.rows // 4) if layout.target.deployment_data else 0


@register(review=_review, prepare=Prepare(_weigh, _rows_to_fit))
def projected_error(
    batch: Batch, *, prepared: _Resemblance | None, tolerance: float | None = None
) -> Scores:
    """1 for a wrong prediction, with the part of real use that the row stands for."""
    if prepared is None:
        groups, (name,) = _group_of(batch.layout), batch.layout.target.deployment_mix
        names, codes = list(groups), batch.layout.attributes[name].codes(batch.rows)
        places = {code: at for at, code in enumerate(groups.values())}
        parts = np.array([places.get(code, np.nan) for code in codes.tolist()], dtype=float)
    else:
        names, odds = prepared.names, prepared.odds(batch.inputs)
        parts = np.where(odds <= MOST_WEIGHT, prepared.edges.searchsorted(odds), np.nan)
    wrong = wrong_prediction(batch, tolerance=tolerance).values
    return Scores(wrong, among=~np.isnan(parts), parts=(parts, names))
