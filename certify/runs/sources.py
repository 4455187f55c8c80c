"""Finds what a stored run was assessed on, and tells whether that is still the same."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from certify.dataset.targets import IMAGES, SOURCE_KEYS, Located
from certify.errors import InputError
from certify.files import (
    StrPath,
    digest_file,
    digest_files,
    digest_listing,
    digest_path,
    listing_changes,
)
from certify.formats import runs
from certify.formats.documents import Document
from certify.formats.report import Report
from certify.formats.target_settings import Address
from certify.hub import from_hub, is_hub_name
from certify.runs.stored import StoredRun


def find_sources(
    stored: StoredRun, given: Mapping[str, StrPath | None]
) -> tuple[Located, list[str]]:
    """Return the run's target, and a sentence for each file that is not the one assessed."""
    paths = _find_files(stored, given)
    sources = {**paths, **_endpoint(stored, given), **_image_folder(stored, paths["data"])}
    document = Document(str(stored.path / runs.REPORT), None)
    located = Located(stored.report.setup.target, sources, document)
    return located, list(_other_files(stored.report, paths))


def _recorded_places(stored: StoredRun, key: str) -> list[Path]:
    return [stored.path / place for place in stored.manifest.sources.get(key, [])]


def _endpoint(stored: StoredRun, given: Mapping[str, StrPath | None]) -> dict[str, Address]:
    """Return the endpoint to call again, since stored responses would only confirm themselves."""
    model = stored.report.setup.model
    if model is None or not model.is_endpoint:
        return {}
    if given.get("model") is not None:
        raise InputError(
            f"{stored.path}: this run is of an endpoint, and nothing can stand in for it. Leave "
            "out --model."
        )
    return {"model": Address.parse(model.name)}


def _image_folder(stored: StoredRun, data: Path) -> dict[str, Path]:
    target = stored.report.setup.target
    if not target.image_folder:
        return {IMAGES: data.parent} if target.image else {}
    places = [*_recorded_places(stored, IMAGES), data.parent / Path(target.image_folder).name]
    if found := next((place for place in places if place.is_dir()), None):
        return {IMAGES: found}
    raise InputError(
        f"{stored.path}: {target.image_folder} is no longer where it was. Put it beside the data."
    )


def _search(
    stored: StoredRun, key: str, name: str, remedy: str, beside: Iterable[Path] = ()
) -> list[Path]:
    """Return the places where the file exists: first those recorded, then in these folders."""
    places = [*_recorded_places(stored, key), *(folder / Path(name).name for folder in beside)]
    if found := [place for place in places if place.exists()]:
        return found
    raise InputError(f"{stored.path}: {name} is no longer where it was. {remedy}")


def _find_files(stored: StoredRun, given: Mapping[str, StrPath | None]) -> dict[str, Path]:
    paths = {}
    for key in SOURCE_KEYS:
        facts, flag, path = getattr(stored.report.setup, key), key.replace("_", "-"), given.get(key)
        if facts is None:
            if path is not None:
                raise InputError(f"{stored.path}: this run has no {key}. Leave out --{flag}.")
            continue
        if key == "model" and facts.is_endpoint:
            continue
        if facts.sha256 is None:
            raise InputError(
                f"{stored.path}: the {key} was in memory, so the run cannot be replayed. Save it "
                "to a file, and assess that."
            )
        found = path or _search(stored, key, facts.name, f"Give it with --{flag}.")[0]
        paths[key] = from_hub(found) if is_hub_name(found) else Path(found)
    folders = [stored.path, *(path.parent for path in paths.values())]
    for key, file in stored.report.setup.files.items():
        if file.sha256 is None:
            raise InputError(f"{stored.path}: {key} was in memory, so the run cannot be replayed.")
        places = _search(stored, key, file.name, "Put it beside the data.", folders)
        paths[key] = next((p for p in places if digest_path(p) == file.sha256), places[0])
    return paths


def _other_files(report: Report, paths: Mapping[str, Path]) -> Iterator[str]:
    for key, path in paths.items():
        facts = report.setup.files.get(key) or getattr(report.setup, key)
        is_folder = path.is_dir()
        files = digest_files(path) if is_folder else {}
        digest = digest_listing(files) if is_folder else digest_file(path)
        changes = listing_changes(getattr(facts, "files", files), files)
        signed = getattr(facts, "file_sha256", facts.sha256)
        if changes or digest != signed:
            detail = changes or f"its digest is {digest}, not {signed}"
            yield f"{path} is not the {key.replace('_', ' ')} that was assessed ({detail})."
