"""Puts the issuer's own measurement in a run's place, and keeps the run as it came."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from certify.dossier.pages import render_pages
from certify.errors import InputError, Refused
from certify.files import digest_files, new_folder, path_from, read_bytes, write_file
from certify.formats import runs
from certify.formats.report import Report
from certify.runs.stored import StoredRun
from certify.text import joined, listed

log = logging.getLogger("certify")


def renew(stored: StoredRun, report: Report, folder: Path) -> dict[str, str]:
    """Make the run hold this report, and return the digests to sign.

    `folder` holds the evidence of the issuer's own measurement, or nothing.
    """
    pages = render_pages(report)
    if strays := [name for name in runs.PAGES if name in stored.digests and name not in pages]:
        raise Refused(f"The run was altered. Its scheme gives no {joined(strays)}.")
    rewritten = {} if report == stored.written else {runs.REPORT: report.to_json()}
    for name, content in (pages | rewritten).items():
        write_file(folder / name, content)
    digests = stored.digests | digest_files(folder)
    if changed := [name for name in digests if digests[name] != stored.digests.get(name)]:
        kept = _keep(stored)
        for name in changed:
            write_file(stored.path / name, read_bytes(folder / name), replace=True)
        manifest = stored.manifest.model_copy(update={"files": digests})
        write_file(stored.path / runs.MANIFEST, manifest.to_json(), replace=True)
        log.warning(
            "What is signed is the issuer's own %s. The run as it came is now %s.",
            listed(changed, 3),
            kept,
        )
    return digests


def _keep(stored: StoredRun) -> Path:
    """Copy the run whole, so that it still replays, and its certificates verify against it."""
    run, kept = stored.path, runs.kept_folder(stored.path, stored.digests)
    if not _holds(kept, stored.digests):
        sources = {
            key: [at if Path(at).is_absolute() else path_from(kept, run / at) for at in places]
            for key, places in stored.manifest.sources.items()
        }
        manifest = stored.manifest.model_copy(update={"sources": sources})
        with new_folder(kept) as folder:
            for name in stored.digests:
                write_file(folder / name, read_bytes(run / name))
            write_file(folder / runs.MANIFEST, manifest.to_json())
    return kept


def _holds(folder: Path, digests: Mapping[str, str]) -> bool:
    return folder.is_dir() and runs.current_digests(folder) == digests


def undo_unfinished(run: Path) -> None:
    """Put a run's files back, if `renew` was stopped before it wrote the manifest."""
    with suppress(InputError):  # Opening the run then says what is wrong with it.
        written = runs.read_manifest(run).files
        if _holds(kept := runs.kept_folder(run, written), written) and not _holds(run, written):
            for name in written:
                write_file(run / name, read_bytes(kept / name), replace=True)
