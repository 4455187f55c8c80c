"""Write a run as documents: PDF/A, JUnit XML and Markdown."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from certify.errors import InputError
from certify.files import read_bytes, write_file
from certify.formats import runs
from certify.formats.report import Report

log = logging.getLogger("certify")

# The PDF comes last, since it alone can fail for want of a font.
_FORMATS = (".xml", ".md", ".pdf")


def export_run(run: Path, paths: Sequence[Path], *, overwrite: bool = False) -> Report:
    """Export a stored run. Raise `Altered` unless every figure follows from its evidence."""
    from certify.runs.stored import ASSESS_AGAIN, Altered, open_run

    check_exports(paths, overwrite)
    stored = open_run(run)
    if stored.alterations:
        raise Altered("\n".join(stored.alterations))
    sources = [run / place for places in stored.manifest.sources.values() for place in places]
    require_outside(paths, run, sources)
    cautions = [f"This run is outdated. {text} {ASSESS_AGAIN}" for text in stored.outdated.values()]
    for text in cautions:
        log.warning("%s", text)
    report = stored.report.model_copy(update={"warnings": [*cautions, *stored.report.warnings]})
    write_exports(report, paths, overwrite)
    return report


def check_exports(paths: Sequence[Path], overwrite: bool) -> None:
    """Refuse now whatever would stop one of these from being written."""
    for path in paths:
        if path.suffix.lower() not in _FORMATS:
            raise InputError(
                f"{path}: the name must end in .pdf for the dossier, .xml for JUnit or .md for "
                "Markdown."
            )
    check_places(paths, overwrite)


def check_places(paths: Sequence[Path], overwrite: bool) -> None:
    """Refuse a path at which no export may be written, whatever its format."""
    for index, path in enumerate(paths):
        place = path.resolve()
        if place in (other.resolve() for other in paths[:index]):
            raise InputError(f"{path}: this is named twice. Name it once.")
        for folder in place.parents:
            if (folder / runs.MANIFEST).is_file() and (folder / runs.REPORT).is_file():
                require_outside([path], folder)
        nearest = next(folder for folder in place.parents if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise InputError(f"{path}: nothing can be written in {nearest}. Name another file.")
        _require_free(path, overwrite)


def require_outside(paths: Sequence[Path], run: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Raise if an export would change what a run's digests cover: its evidence or its inputs."""
    own = (*runs.BOUND_FOLDERS, *runs.PAGES, runs.REPORT, runs.MANIFEST, runs.RESPONSES)
    bound = [item.resolve() for item in (*(run / name for name in own if run), *inputs)]
    for path in paths:
        if run and run.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path}: this is the run's folder. Name another file.")
        if any(path.resolve().is_relative_to(item) for item in bound):
            raise InputError(
                f"{path}: this would change the run's evidence or its inputs. Name another file."
            )


def write_exports(report: Report, paths: Sequence[Path], overwrite: bool) -> None:
    """Write the report to each path, in the format that its suffix names."""
    if not paths:
        return
    from certify.dossier.junit import render_junit
    from certify.dossier.markdown import render_markdown
    from certify.dossier.pdf import render_dossier_pdf

    renderers = (render_junit, render_markdown, render_dossier_pdf)
    for suffix, render in zip(_FORMATS, renderers, strict=True):
        for path in paths:
            if path.suffix.lower() == suffix:
                write_export(path, partial(render, report), overwrite)


def write_export(path: Path, render: Callable[[], bytes], overwrite: bool) -> None:
    """Render one document, and write it unless that would replace a file that must stay."""
    try:
        content = render()
    except InputError as error:
        raise InputError(f"{path}: not written. {error}") from error
    _require_free(path, overwrite)
    write_file(path, content, replace=overwrite)


def _require_free(path: Path, overwrite: bool) -> None:
    """Raise unless the path is free, or holds an earlier export that may be overwritten."""
    if not os.path.lexists(path):
        return
    content = read_bytes(path)
    if content and not is_export(content):
        raise InputError(
            f"{path}: this exists and is no export, so it is not replaced. Name another file."
        )
    if not overwrite:
        raise InputError(f"{path}: this already exists. Name another file, or add --overwrite.")


def is_export(content: bytes) -> bool:
    from certify.dossier.markdown import MARK

    if content.startswith(b"%PDF"):
        return f"<pdf:Keywords>{MARK}<".encode() in content
    comment = f"<!-- {MARK} -->".encode()
    return content.startswith(comment) or (content.startswith(b"<?xml") and comment in content)
