"""The command that says how much data a scheme needs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from certify.cli import flags
from certify.cli.terminal import progress_bar, say, table
from certify.models.options import RunOptions
from certify.text import group_name, joined, plural, visible

if TYPE_CHECKING:
    from certify.formats.planning import PlannedSample, SamplePlan

_MAX_GROUPS = 20
_WITHOUT_SIZE = {"no size": "No size will do for", "unknown": "No size can be told for"}


@flags.run_options("seed", *flags.LOADING, "allow_host", "batch_size")
def plan(
    target: Annotated[
        Path,
        Argument(metavar="TARGET", help="A target whose data is a pilot, or a file of rates."),
    ],
    scheme: flags.Scheme,
    as_json: flags.Json = False,
    *,
    options: RunOptions,
) -> None:
    """Say how many rows, and how many of each group, a scheme needs."""
    from certify.planning.plan import plan_sample

    with progress_bar("Scoring the pilot") as progress:
        result = plan_sample(target, scheme, replace(options, progress=progress))
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        _show(result)


def _show(result: "SamplePlan") -> None:
    say(_headline(result) + "\n")
    table(
        ["Requirement", "Needs alone"],
        [
            [item.requirement, _size(item.rows_needed, item.units_needed) or item.status]
            for item in result.requirements
        ],
    )
    for item in result.requirements:
        if item.reasons:
            say("\n" + visible(f"{item.requirement}: {' '.join(item.reasons)}"), "  ")
    if result.proportional and result.proportional.groups:
        _show_groups(result.proportional)
    if smaller := result.oversampled:
        say(
            "\nWith the small groups oversampled, "
            f"{_size(smaller.rows_needed, smaller.units_needed)} are enough. Such a sample needs "
            '"weight: COLUMN" in the target, with these weights in that column. Without it, the '
            "figures over all groups would be wrong."
        )
        _show_groups(smaller)
    for note in result.notes:
        say("\n" + visible(note))


def _headline(result: "SamplePlan") -> str:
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


def _show_groups(sample: "PlannedSample") -> None:
    groups = sample.groups
    if len(groups) > _MAX_GROUPS:
        groups = sorted(groups, key=lambda item: item.share)[:_MAX_GROUPS]
    is_weighted = groups[0].weight is not None
    say()
    table(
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
        say(f"These are the smallest of {len(sample.groups):,} groups. --json lists them all.")
