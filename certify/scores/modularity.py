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
    if not feature_groups:
        if not 0 < len(space.units) <= MOST_DECLARED:
            raise DoesNotFit(
                f"The model uses {len(space.units):,} inputs. Say which belong together, as "
                '"feature_groups: {bureau: [debt, arrears]}" in the target.'
            )
        study.remarks.append("No groups are declared, so each input is a group of its own.")
        return {joined(unit, 1000): list(unit) for unit in space.units}
    groups = {
        title: space.together(
            [c for name in names for c in present_columns(layout.target, name, layout.columns)]
        )
        for title, names in feature_groups.items()
    }
    if idle := [title for title, columns in groups.items() if not columns]:
        raise DoesNotFit(f"The model uses no column of {listed(idle, word='or')}. Remove that.")
    if rest := [name for name in space.used if not any(name in g for g in groups.values())]:
        study.notes.append(f"No declared group holds {listed(rest)}, so that loss was not tried.")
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
