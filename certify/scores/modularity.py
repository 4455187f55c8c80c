"""How much a model depends on any one source of its inputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from certify.errors import DoesNotFit
from certify.formats.declarations import MOST_DECLARED
from certify.inputs.declared import present_columns
from certify.scores.batch import Batch
from certify.scores.outcomes import differ, review_tolerance
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.scores.study import Study
from certify.stats.arrays import Floats
from certify.text import joined, listed

Groups = dict[str, list[str]]


def _groups(study: Study, *, feature_groups: Mapping[str, Sequence[str]]) -> Groups:
    layout, space = study.layout, study.space
    groups = {
        title: space.together(
            [c for name in names for c in present_columns(layout.target, name, layout.columns)]
        )
        for title, names in feature_groups.items()
    }
    if idle := [title for title, columns in groups.items() if not columns]:
        raise DoesNotFit(f"The model uses no column of {listed(idle, word='or')}. Remove that.")
    rest = [unit for unit in space.units if not any(unit[0] in g for g in groups.values())]
    if rest and feature_groups.keys() - layout.target.feature_groups.keys():
        names = [name for unit in rest for name in unit]
        study.notes.append(f"No declared group holds {listed(names)}, so that loss was not tried.")
        return groups
    if len(rest) > MOST_DECLARED or not space.units:
        raise DoesNotFit(
            f"The model uses {len(rest):,} inputs that are in no group. Say which belong together, "
            'as "feature_groups: {bureau: [debt, arrears]}" in the target.'
        )
    for unit in rest:  # Or else a target could spare an input by declaring some other.
        title = joined(unit, 1000)
        while title in groups:
            title += " alone"
        groups[title] = list(unit)
    if rest:
        study.remarks.append("Each input outside a declared group is a group of its own.")
    return groups


@register(review=review_tolerance, prepare=Prepare(_groups), alters=True)
def lost_accuracy(
    batch: Batch, *, prepared: Groups, fill: str, tolerance: float | None = None
) -> Scores:
    """For each group: 1 where its loss turns a right answer wrong, and −1 for the reverse."""
    labels, space = batch.labels, batch.space

    def rightness(answers: Floats) -> Floats:
        return np.where(np.isnan(answers) | differ(batch, answers, labels, tolerance), 0.0, 1.0)

    before, losses = rightness(batch.predictions), {}
    for title, columns in prepared.items():
        frame = batch.inputs
        (space.blank if fill == "blank" else space.make_typical)(frame, columns)
        losses[title] = before - rightness(batch.try_to_predict(frame))
    return each_of(losses)
