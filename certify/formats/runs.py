"""A run's folder: its files, and the digests that show whether they are as they were written."""

from collections.abc import Mapping
from pathlib import Path

from certify.errors import InputError
from certify.files import (
    clear_leftovers,
    digest_file,
    digest_files,
    digest_json,
    is_unfinished,
    list_files,
    path_from,
    write_file,
)
from certify.formats.documents import Document
from certify.formats.report import Manifest, Report
from certify.text import listed

REPORT = "report.json"
DOSSIER = "dossier.html"
SUMMARY = "summary.html"
PAGES = (DOSSIER, SUMMARY)
MANIFEST = "manifest.json"
RESPONSES = "responses.csv"
CERTIFICATE = "certificate.json"
BOUND_FOLDERS = ("evidence/", "attachments/")


def require_run(run: Path) -> None:
    if is_unfinished(run):
        raise InputError(f"{run}: this is left from a command that did not finish. Assess again.")
    if not run.exists():  # A kill during --overwrite may have left it moved aside.
        clear_leftovers(run.resolve().parent)
    if not (run / REPORT).exists() and not (run / MANIFEST).exists():
        raise InputError(f"{run}: this is not a run. Name a folder that certify assess wrote.")


def read_report(run: Path) -> Report:
    return Document.from_json(run / REPORT).parse(Report)


def read_manifest(run: Path) -> Manifest:
    return Document.from_json(run / MANIFEST).parse(Manifest)


def current_digests(run: Path) -> dict[str, str]:
    """The digests of the files that a run vouches for. Anything else may lie beside them."""
    return {
        name: digest_file(run / name)
        for name in list_files(run)
        if name in (REPORT, RESPONSES, *PAGES)
        or (name.startswith(BOUND_FOLDERS) and not _is_litter(name))
    }


def kept_folder(run: Path, digests: Mapping[str, str]) -> Path:
    """Where `issue` keeps the run that had these files, before it replaces any."""
    return run / f"earlier-{digest_json(dict(digests))[:8]}"


def own_files(run: Path) -> set[str]:
    """The files that certify wrote for this run, with the earlier states that `issue` kept."""
    own = {*read_manifest(run).files, MANIFEST}
    for kept in run.glob(f"earlier-*/{MANIFEST}"):
        own |= {f"{kept.parent.name}/{name}" for name in own_files(kept.parent)}
    return own


def _is_litter(name: str) -> bool:
    return name.rpartition("/")[2] in (".DS_Store", "Thumbs.db", "desktop.ini")


def write_manifest(folder: Path, run: Path, sources: Mapping[str, Path]) -> None:
    """`folder` is about to become `run`. Relative paths come first, so a project can be moved."""
    places = {key: [path_from(run, path), str(path.absolute())] for key, path in sources.items()}
    write_file(folder / MANIFEST, Manifest(files=digest_files(folder), sources=places).to_json())


def require_replaceable(run: Path) -> None:
    """Only an earlier run may be overwritten, and only if nothing else would be lost with it."""
    if not (run / MANIFEST).is_file():
        raise InputError(f"{run}: this is not a run, so it is not replaced. Choose another --out.")
    clear_leftovers(run)
    own = own_files(run)
    if others := [name for name in list_files(run) if name not in own and not _is_litter(name)]:
        raise InputError(
            f"{run}: replacing this run would also delete {listed(others)}. Move that away, or "
            "choose another --out."
        )
