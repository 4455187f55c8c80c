"""Opens a run that anyone may have edited, and checks all that can be checked without the data."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from certify.dossier.assessment import render_pages
from certify.errors import InputError, SettingError
from certify.evidence.differences import differing_values
from certify.evidence.reports import derive_report
from certify.files import digest_bytes, listing_changes
from certify.formats import catalog, runs
from certify.formats.endpoint import is_url
from certify.formats.report import Manifest, Report
from certify.formats.setup import Setup
from certify.inputs.spelling import loose_key
from certify.text import listed
from certify.workflows.attachments import describe_attachments
from certify.workflows.responses import CAVEAT, recorded_responses

MOST_NAMED = 5


@dataclass(frozen=True)
class StoredRun:
    path: Path
    report: Report
    manifest: Manifest
    digests: dict[str, str]
    """Of the files as they were when the run was opened."""
    alterations: list[str]


class Altered(InputError):
    """A run is damaged so far that it cannot be opened."""


def open_run(path: Path) -> StoredRun:
    runs.require_run(path)
    digests = runs.current_digests(path)
    try:
        report, manifest = runs.read_report(path), runs.read_manifest(path)
    except InputError as error:
        raise Altered(str(error)) from error
    alterations, attached = [], [item.file for item in report.setup.attachments]
    if changes := listing_changes(
        manifest.files | _pages_renewed(path, report, manifest, digests), digests
    ):
        alterations.append(f"The run's files are not as they were written ({changes}).")
    responses = [runs.RESPONSES] if is_url(report.setup.target.model) else []
    if strays := set(digests) - {runs.REPORT, *runs.PAGES, *report.evidence, *attached, *responses}:
        alterations.append(
            f"The run holds {listed(sorted(strays))}, which its report does not list."
        )
    try:
        _check_scheme(report)
        _check_target(report.setup)
        attachments = describe_attachments(path, attached, report.setup)
        derived = derive_report(path, report.setup.model_copy(update={"attachments": attachments}))
        _check_responses(path, report.setup, digests)
    except InputError as error:
        raise Altered(" ".join([*alterations, str(error)])) from error
    stored, fresh = (
        item.model_dump(mode="json", exclude={"values", "exhibits"}) for item in (report, derived)
    )
    alterations += [
        f"The report does not follow from the evidence: {difference}."
        for difference in islice(differing_values(stored, fresh), MOST_NAMED)
    ]
    return StoredRun(path, report, manifest, digests, alterations)


def foreign_pages(stored: StoredRun) -> str | None:
    """The manifest is unsigned, so only rendering a page again shows that it is the report's."""
    pages = {name: digest_bytes(page) for name, page in render_pages(stored.report).items()}
    others = [name for name in runs.PAGES if stored.digests.get(name) != pages.get(name)]
    if not others:
        return None
    return f"{listed(others)} is not what the report gives. Read one from certify export instead."


def kept_page(run: Path, name: str, digest: str) -> Path:
    """Where `issue` keeps a page that it renders again."""
    return (run / name).with_suffix(f".unsigned-{digest[:8]}.html")


def _pages_renewed(
    run: Path, report: Report, manifest: Manifest, digests: dict[str, str]
) -> dict[str, str]:
    """Pages that an `issue` rendered again, before it was stopped short of the manifest."""
    written = manifest.files
    names = [
        name
        for name in runs.PAGES
        if name in written
        and digests.get(name) != written[name]
        and kept_page(run, name, written[name]).is_file()
    ]
    pages = (
        render_pages(report) if names and digests[runs.REPORT] == written.get(runs.REPORT) else {}
    )
    return {name: digest_bytes(pages[name]) for name in names if name in pages}


def _check_responses(run: Path, setup: Setup, digests: dict[str, str]) -> None:
    if setup.model and setup.model.is_endpoint:
        derived = digest_bytes(recorded_responses(run, setup.scoring, setup.data.rows))
        if not derived == digests.get(runs.RESPONSES) == setup.model.sha256:
            raise SettingError(f"{runs.RESPONSES} does not hold the responses in the evidence.")
        if CAVEAT not in setup.notes:
            raise SettingError("The report does not say that it binds an endpoint's responses.")


def _check_target(setup: Setup) -> None:
    """The resolved facts repeat some of the target's choices, and both are signed."""
    for key in ("model", "data", "train_data"):
        facts = getattr(setup, key)
        if facts is not None and facts.name != getattr(setup.target, key):
            raise SettingError(f"The report has two names for its {key}.")
    if set(map(loose_key, setup.outcomes.favorable)) != set(map(loose_key, setup.target.favorable)):
        raise SettingError("The report has two different favorable outcomes.")


def _check_scheme(report: Report) -> None:
    scheme = report.setup.scheme
    if not catalog.vetted(scheme).shipped and scheme.shipped:
        raise SettingError("The run's scheme is marked as shipped with certify, but is not.")
