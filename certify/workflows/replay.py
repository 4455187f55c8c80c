"""Compute a stored run again from the model and the data, and compare row by row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.evidence.differences import differing_rows, differing_values
from certify.evidence.engine import Progress
from certify.evidence.records import evidence_name
from certify.files import (
    StrPath,
    read_bytes,
    scratch_folder,
    write_file,
)
from certify.formats.report import Finding, Report
from certify.inputs.hosting import TIMEOUT, ModelLost, Terms
from certify.inputs.model_files import NeedsTrust
from certify.workflows.audit.certifying import AuditDiffers
from certify.workflows.locating import SOURCE_KEYS, Located
from certify.workflows.measuring import Options, measure
from certify.workflows.sources import find_sources
from certify.workflows.stored import MOST_NAMED, Altered, StoredRun, open_run

# What may differ between two true runs. Digests and attachments are compared by themselves.
_INCIDENTAL: dict[str, Any] = {
    **dict.fromkeys(("assessed_at", "software", "device", "attachments"), True),
    **{key: {"sha256", "files"} for key in SOURCE_KEYS},
}


@dataclass(frozen=True)
class Replay:
    """The result of a replay. It is true if the run was reproduced."""

    differences: list[str]
    """Everything that differs, in words."""
    rows: dict[str, list[int]]
    """For each requirement whose evidence differs, the first such rows."""
    compared: int
    """The rows of the data that were compared."""
    skipped: list[str] = field(default_factory=list)
    """The requirements that were not compared, because they depend on the machine."""

    @property
    def reproduced(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.reproduced


def replay(
    run: StrPath,
    *,
    model: StrPath | None = None,
    data: StrPath | None = None,
    train_data: StrPath | None = None,
    seed: int | None = None,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    batch_size: int | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Rerun a run. The model and the data are looked for where they were, unless they are given.

    The run's own seed is always used. With another `seed`, its verdicts must hold for that too.
    An endpoint is asked again, which needs `allow_host`.
    """
    terms = Terms(model_memory, model_timeout, allow_host)
    options = Options(seed or 0, device, trust_model_code, batch_size, progress, terms)
    try:
        stored = open_run(Path(run))
    except Altered as error:
        return Replay([str(error)], {}, 0)
    given = {"model": model, "data": data, "train_data": train_data}
    return replay_run(stored, given, options, second_seed=seed)


def replay_run(
    stored: StoredRun,
    given: Mapping[str, StrPath | None],
    options: Options,
    second_seed: int | None,
) -> Replay:
    setup = stored.report.setup
    located, swapped = find_sources(stored, given)
    skipped = _on_the_machine(stored.report)
    with scratch_folder() as scratch:
        folder, with_values = scratch, stored.report.values is not None
        try:
            fresh = measure(
                located,
                setup.scheme,
                folder,
                replace(options, seed=setup.seed),
                with_values,
                _attached(stored, folder),
            )
        except InputError as error:
            if isinstance(error, ModelLost):
                raise
            if not swapped and not isinstance(error, AuditDiffers):
                raise
            cause = [] if isinstance(error, NeedsTrust) else [str(error)]
            return Replay([*swapped, *cause, *stored.alterations], {}, 0)
        found, rough = [], "torch" in fresh.setup.software
        for name, scoring in setup.scoring.items():
            if (
                name not in skipped
                and scoring.problem is None
                and fresh.setup.scoring[name].problem is None
            ):
                old, new = (place / evidence_name(name) for place in (stored.path, folder))
                found.append(differing_rows(name, old, setup.data.rows, new, fresh.rows, rough))
    rows = [difference for difference in found if difference]
    differences = [*swapped, *map(str, rows), *stored.alterations]
    differences += islice(_other_differences(stored.report, fresh, bool(swapped)), MOST_NAMED)
    if not differences and setup.seeded and second_seed not in (None, setup.seed):
        differences += _under_another_seed(located, stored, replace(options, seed=second_seed or 0))
    first_rows = {difference.requirement: difference.rows for difference in rows}
    return Replay(differences, first_rows, min(setup.data.rows, fresh.rows), skipped)


def _on_the_machine(report: Report) -> list[str]:
    scheme = report.setup.scheme
    return [item.id for item in scheme.requirements if scheme.specs[item.spec].basis == "machine"]


def _other_verdicts(stored: Report, fresh: Report) -> Iterator[tuple[Finding, Finding]]:
    for was, now in zip(stored.findings, fresh.findings, strict=True):
        if was.verdict != now.verdict and was.requirement not in _on_the_machine(stored):
            yield was, now


def _other_differences(stored: Report, fresh: Report, swapped: bool) -> Iterator[str]:
    for key in () if swapped else SOURCE_KEYS:  # The files could have changed after the first look.
        old, new = getattr(stored.setup, key), getattr(fresh.setup, key)
        if key == "model" and old and old.is_endpoint:
            continue  # Its responses are compared as evidence, where floats have a tolerance.
        if (old and old.sha256) != (new and new.sha256):
            yield f"The {key.replace('_', ' ')} that was replayed is not the one that was assessed."
    for was, now in _other_verdicts(stored, fresh):
        yield f"{was.requirement}: the run says {was.verdict}, but the replay says {now.verdict}."
    old, new = (
        {
            "setup": report.setup.model_dump(mode="json", exclude=_INCIDENTAL),
            "values": report.values,
            # Rounding can change a picture's bytes, and the last digit of a word's weight.
            "exhibits": {
                row: [
                    item.explained,
                    item.marked,
                    [[(s.before, s.word, s.marked) for s in text] for text in item.texts],
                ]
                for row, item in report.exhibits.items()
            },
        }
        for report in (stored, fresh)
    )
    for difference in differing_values(old, new):
        yield f"In the report, {difference}."


def _attached(stored: StoredRun, folder: Path) -> list[str]:
    """Copy the run's attachments to where it is computed again."""
    names = [item.file for item in stored.report.setup.attachments]
    for name in names:
        write_file(folder / name, read_bytes(stored.path / name))
    return names


def _under_another_seed(located: Located, run: StoredRun, options: Options) -> list[str]:
    stored = run.report
    with scratch_folder() as scratch:
        fresh = measure(
            located,
            stored.setup.scheme,
            scratch,
            options,
            attached=_attached(run, scratch),
        )
    return [
        f"{was.requirement}: the verdict depends on the seed. It is {was.verdict} with seed "
        f"{stored.setup.seed}, and {now.verdict} with seed {options.seed}."
        for was, now in _other_verdicts(stored, fresh)
    ]
