"""A plan as sentences and tables."""

from collections.abc import Iterator

from certify.errors import no_verdict
from certify.formats.planning import PlannedSample, SamplePlan
from certify.text import Printout, TextTable, group_name, joined, plural, printed

_MAX_GROUPS = 20
_WITHOUT_SIZE = {"no size": "No size will do for", "unknown": "No size can be told for"}


class ShownPlan(SamplePlan):
    """A plan that prints as sentences."""

    def __repr__(self) -> str:
        return printed(plan_printout(self))

    __str__ = __repr__

    def __bool__(self) -> bool:
        raise no_verdict("A plan", "Look at its rows_needed.")


def plan_printout(result: SamplePlan) -> Printout:
    needs = [
        [item.requirement, _size(item.rows_needed, item.units_needed) or item.status]
        for item in result.requirements
    ]
    parts: list[str | TextTable] = [
        _headline(result),
        TextTable(["Requirement", "Needs alone"], needs),
    ]
    parts += [f"{r.requirement}: {' '.join(r.reasons)}" for r in result.requirements if r.reasons]
    if result.proportional and result.proportional.groups:
        parts += _groups(result.proportional)
    if smaller := result.oversampled:
        parts += [
            "With the small groups oversampled, "
            f"{_size(smaller.rows_needed, smaller.units_needed)} are enough. Such a sample needs "
            '"weight: COLUMN" in the target, with these weights in that column. Without it, the '
            "figures over all groups would be wrong.",
            *_groups(smaller),
        ]
    return [spaced for part in (*parts, *result.notes) for spaced in ("", part)][1:]


def _headline(result: SamplePlan) -> str:
    if size := _size(result.rows_needed, result.units_needed):
        return f"With {size}, there is an 80% chance that the whole scheme passes."
    sentences = [
        f"{start} {joined(names)}."
        for status, start in _WITHOUT_SIZE.items()
        if (names := [item.requirement for item in result.requirements if item.status == status])
    ]
    if sentences:
        rest = result.proportional
        others = f" The others need {_size(rest.rows_needed, rest.units_needed)}." if rest else ""
        return " ".join(sentences) + others
    if any(item.rows_needed for item in result.requirements):
        return "No size will do for the whole scheme."
    return "No verdict of this scheme depends on the number of rows."


def _size(rows: int | None, units: int | None) -> str:
    if rows is None:
        return ""
    return f"{plural(units, 'unit')} ({plural(rows, 'row')})" if units else plural(rows, "row")


def _groups(sample: PlannedSample) -> Iterator[str | TextTable]:
    groups = sample.groups
    if len(groups) > _MAX_GROUPS:
        groups = sorted(groups, key=lambda item: item.share)[:_MAX_GROUPS]
    is_weighted = groups[0].weight is not None
    yield TextTable(
        ["Group", "Share", "Needs", *["Weight"] * is_weighted],
        [
            [
                group_name(item.group),
                f"{item.share * 100:.3g}%",
                _size(item.rows_needed, item.units_needed),
                *[f"{item.weight or 0:.3g}"] * is_weighted,
            ]
            for item in groups
        ],
    )
    if len(groups) < len(sample.groups):
        yield f"These are the smallest of {len(sample.groups):,} groups. --json lists them all."
