"""Write a certificate as a one-page PDF, once it has verified."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from certify.certifier.envelope import MOST_BYTES
from certify.certifier.verification import verify
from certify.dossier.paper import render_certificate_pdf
from certify.errors import InputError
from certify.files import read_bytes, scratch_folder, write_file
from certify.formats import runs
from certify.formats.certificate import directory_url
from certify.workflows.export import check_exports, write_export

log = logging.getLogger("certify")


def export_certificate(
    certificate: Path,
    paths: Sequence[Path],
    *,
    key: Path | None = None,
    trust: Path | None = None,
    status: Path | None = None,
    directory: str | None = None,
    overwrite: bool = False,
) -> str:
    """Returns the certificate's kind. Raises `InvalidCertificate` unless it verifies."""
    signed = read_bytes(certificate, MOST_BYTES)
    for path in paths:
        if path.suffix.lower() != ".pdf":
            raise InputError(
                f"{path}: a certificate is exported only as PDF, so end the name in .pdf. For "
                "JUnit or Markdown, name the run's folder."
            )
    check_exports(paths, overwrite)
    given = None if directory is None else directory_url(directory)
    with scratch_folder() as folder:  # So the bytes that are attached are those that were verified.
        write_file(folder / runs.CERTIFICATE, signed)
        result = verify(folder / runs.CERTIFICATE, key=key, trust=trust, status=status)
    claim = result.claim
    if claim.directory and given not in (None, claim.directory):
        raise InputError(
            f"--directory is {given}, but the {claim.kind} was signed with {claim.directory}. "
            "Leave out --directory."
        )
    if not (claim.directory or given):
        log.warning(
            "The page has no QR code, since the %s names no public directory. If it is listed in "
            "one, add --directory URL.",
            claim.kind,
        )
    address = claim.directory or given
    for path in paths:
        render = partial(render_certificate_pdf, claim, result.fingerprint, signed, address)
        write_export(path, render, overwrite)
    return claim.kind
