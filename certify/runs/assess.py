"""Assess a target against a scheme."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from certify.dataset.targets import TargetSource, locate
from certify.dossier.pages import render_pages
from certify.engine.calls import has_replies
from certify.engine.measuring import measure
from certify.engine.scoring import Progress
from certify.errors import InputError
from certify.files import StrPath, list_files, new_folder, path_from, scratch_folder, write_file
from certify.formats import runs
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.report import Report
from certify.formats.target_settings import is_url
from certify.models.language.keeping import keeping_replies
from certify.models.limits import TIMEOUT
from certify.models.options import RunOptions
from certify.runs.export import check_exports, require_outside, write_exports
from certify.runs.results import shown


def assess(
    target: TargetSource = None,
    scheme: SchemeSource = "general",
    *,
    out: StrPath | None = None,
    attach: Sequence[StrPath] | StrPath = (),
    export: Sequence[StrPath] | StrPath = (),
    overwrite: bool = False,
    show_values: bool = False,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    batch_size: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Report:
    """Measure a model, and judge it by a scheme.

    `target` is a target file or a mapping. Any of its keys can also be given here by name, and
    then `model` may be a fitted estimator and `data` a DataFrame. `scheme` is a shipped scheme's
    id, a file or a mapping. With `out`, the run is stored in that folder. `attach` names the
    folders of comparisons and audits of this model. `export` names files to write the result to as
    well: `.pdf` for the dossier, `.xml` for JUnit and `.md` for Markdown.

    A model from a file runs in a process of its own, with at most `model_memory` gigabytes, and
    `model_timeout` seconds for each call. A model at a URL is contacted only on `allow_host`.
    """
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        batch_size=batch_size,
        scheduler=scheduler,
        progress=progress,
    )
    report = run_assessment(
        target,
        scheme,
        options,
        out=out,
        attach=attach,
        export=export,
        overwrite=overwrite,
        show_values=show_values,
        settings=settings,
    )
    return shown(report)


def run_assessment(
    target: TargetSource,
    scheme: SchemeSource,
    options: RunOptions,
    *,
    out: StrPath | None,
    attach: Sequence[StrPath] | StrPath = (),
    export: Sequence[StrPath] | StrPath = (),
    overwrite: bool = False,
    show_values: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """Measure the target, store the run in `out` if that is given, and write the exports."""
    located, resolved = locate(target, settings), load_scheme(scheme)

    if attach and is_url(located.target.model) and not has_replies(located.target):
        raise InputError(
            "Nothing shows that earlier work on an endpoint was about the same model. Leave out "
            "--attach."
        )

    named = [export] if isinstance(export, str | os.PathLike) else export
    exports = [Path(path) for path in named]
    check_exports(exports, overwrite)
    require_outside(exports, None if out is None else Path(out), located.paths.values())

    def measured(folder: Path) -> Report:
        if attach in ((), []):
            return measure(located, resolved, folder, options, show_values)
        from certify.runs.attachments import (
            Attachments,
            audited_replies,
            copy_attachments,
            dated_by_audits,
        )

        attached = copy_attachments(
            attach, folder, located.paths.get("model" if located.target.model else "data")
        )
        replies.sources |= audited_replies(attach)
        report = measure(
            located, resolved, folder, options, show_values, Attachments(folder, attached)
        )
        return dated_by_audits(folder, report)

    place = Path(out) if out else f"{Path.cwd()} {located.target.to_json()!r} {resolved.digest}"
    with keeping_replies("assess", place) as replies:
        if out is None:
            with scratch_folder() as scratch:
                report = measured(scratch)
        else:
            may_replace = partial(_require_replaceable, exports=exports) if overwrite else _refuse
            with new_folder(Path(out), may_replace) as folder:
                report = measured(folder)
                write_file(folder / runs.REPORT, report.to_json())
                for name, page in render_pages(report).items():
                    write_file(folder / name, page)
                runs.write_manifest(folder, Path(out), located.paths)
    try:
        write_exports(report, exports, overwrite)
    except InputError as error:
        kept = "" if out is None else f" The run is complete in {out}, for certify export."
        raise InputError(f"{error} The verdict is {report.verdict}.{kept}") from error
    return report


def _require_replaceable(out: Path, exports: Sequence[Path]) -> None:
    """Raise unless `out` holds only a run, and exports that are about to be written again."""
    renewed = {path_from(out, path) for path in exports}
    is_run = (out / runs.MANIFEST).is_file()
    if is_run and set(list_files(out, with_git=True)) <= runs.own_files(out) | renewed:
        return
    runs.require_replaceable(out)


def _refuse(out: Path) -> None:
    raise InputError(f"{out}: this already exists. Choose another --out, or add --overwrite.")
