"""Diagnose a stored run."""

import os
from collections.abc import Mapping
from pathlib import Path

from certify.diagnosis.assessed import Assessed, opening
from certify.diagnosis.drivers import find_drivers
from certify.diagnosis.page import outline, summary
from certify.diagnosis.slices import find_slices
from certify.diagnosis.thresholds import sweep_thresholds, why_no_sweep
from certify.dossier.html import framed, render
from certify.engine.scoring import Progress
from certify.errors import InputError, no_verdict
from certify.files import StrPath, list_files, new_folder, write_file
from certify.formats import runs
from certify.formats.base import now
from certify.formats.diagnosis import DIAGNOSIS, DIAGNOSIS_PAGE, Diagnosis, Leads
from certify.models.limits import TIMEOUT
from certify.models.options import RunOptions
from certify.runs.export import require_outside


class ShownDiagnosis(Diagnosis):
    """A diagnosis that prints as sentences, and shows in a notebook."""

    _lines: list[str]
    _page: bytes

    def __repr__(self) -> str:
        return "\n".join(self._lines)

    __str__ = __repr__

    def __bool__(self) -> bool:
        raise no_verdict("A diagnosis", "Test the run's report.")

    def _repr_html_(self) -> str:
        return framed(self._page)


def diagnose(
    run: StrPath,
    *,
    out: StrPath | None = None,
    model: StrPath | None = None,
    data: StrPath | None = None,
    train_data: StrPath | None = None,
    overwrite: bool = False,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Find leads for mending the model of a stored run. They are no evidence, and never signed.

    With `out`, `diagnosis.json` and `diagnosis.html` are written to that folder. `model`, `data`
    and `train_data` name the run's files if they have moved.
    """
    if not isinstance(run, str | os.PathLike):
        raise InputError("run must be a folder. Store the run with out=, and give that path.")
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        progress=progress,
    )
    moved = {"model": model, "data": data, "train_data": train_data}
    return run_diagnosis(Path(run), None if out is None else Path(out), moved, options, overwrite)


def run_diagnosis(
    run: Path,
    out: Path | None,
    moved: Mapping[str, StrPath | None],
    options: RunOptions,
    overwrite: bool = False,
) -> Diagnosis:
    """Diagnose the run, and write the result to `out` if that is given."""
    with opening(run, moved, options) as assessed:
        if out is None:
            return _diagnosed(assessed, options.progress)
        sources = assessed.opened.extras.sources
        keys = {"model", "data", "train_data"} & sources.keys()
        require_outside([out], run, [sources[k] for k in keys if isinstance(sources[k], Path)])
        with new_folder(out, _require_replaceable if overwrite else _refuse) as folder:
            found = _diagnosed(assessed, options.progress)
            write_file(folder / DIAGNOSIS, found.to_json())
            write_file(folder / DIAGNOSIS_PAGE, found._page)
        return found


def _diagnosed(assessed: Assessed, progress: Progress | None) -> ShownDiagnosis:
    report = assessed.stored.report
    unpassed = [finding for finding in report.findings if finding.verdict != "pass"]
    parts = [find_drivers(assessed, unpassed), find_slices(assessed, report.findings)]
    findings = []
    for finding in report.findings:
        leads = Leads(requirement=finding.requirement, verdict=finding.verdict)
        for part in parts:
            if finding.requirement in part:
                leads = leads.joined(part[finding.requirement])
        findings.append(leads)
    obstacle = why_no_sweep(assessed)
    thresholds, sweep = ([], None) if obstacle else sweep_thresholds(assessed, progress)
    found = ShownDiagnosis(
        diagnosed_at=now(),
        seed=assessed.seed,
        report_sha256=assessed.stored.digests[runs.REPORT],
        data=report.setup.data,
        findings=findings,
        thresholds=thresholds,
        sweep=sweep,
        no_sweep=obstacle,
    )
    found._lines, found._page = summary(found, report), render(outline(found, report))
    return found


def _require_replaceable(out: Path) -> None:
    if not out.is_dir() or set(list_files(out, with_git=True)) - {DIAGNOSIS, DIAGNOSIS_PAGE}:
        raise InputError(f"{out}: this is no diagnosis, or holds more. Choose another --out.")


def _refuse(out: Path) -> None:
    raise InputError(f"{out}: this already exists. Choose another --out, or add --overwrite.")
