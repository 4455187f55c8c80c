"""Runs to export, and helpers that read their PDFs."""

import base64
import io

from PIL import Image
from pypdf import PdfReader

import certify
from certify.formats.target_settings import Exhibit, Span
from tests.support import (
    ACCURACY,
    ERRORS,
    RATIO,
    groups,
    scheme,
    unlimited,
)

AWKWARD = ["<25", "R&D", "a|b", "=1+1", "Łódź", "女性", "#panic() *x*", "<b>$y$</b>", "a\\|b"]
FORTY = [*AWKWARD, "W" * 100, *(f"Region {index}" for index in range(30))]
LONG = "Example Consolidated Lending and Underwriting Services " * 8
SETTINGS = {"label": "y", "favorable": 1, "protected": ["g"]}
SITE = "https://example.org/public/"

# Of 100 rows in each group, 30 and 60 get the favorable outcome, and all predictions are right.
FOUR = [
    ACCURACY,
    RATIO,
    {**RATIO, "id": "near", "at_least": 0.5},
    unlimited({**ERRORS, "id": "told"}),
]


def write_runs(folder):
    """`mixed` has each verdict once. `large` passes, with long names and forty groups."""
    target = {"name": "Model", "vendor": "Vendor", "intended_use": "Tests", "prediction": "p"}
    groups(Female=(30, 100), Male=(60, 100)).to_csv(folder / "two.csv", index=False)
    groups(**dict.fromkeys(FORTY, (50, 100))).to_csv(folder / "forty.csv", index=False)
    two = {**target, **SETTINGS, "data": folder / "two.csv"}
    certify.assess(scheme=scheme(*FOUR), out=folder / "mixed", **two)
    certify.assess(scheme=scheme(FOUR[3]), out=folder / "told", **two)
    many = [{**ERRORS, "id": f"errors-{index}"} for index in range(27)]
    long = dict.fromkeys(["name", "vendor", "intended_use"], LONG + "X" * 90)
    large = scheme({**RATIO, "at_least": 0.2}, *many, title=LONG)
    certify.assess(
        scheme=large, out=folder / "large", **two | long | {"data": folder / "forty.csv"}
    )
    key = {"key": folder / "k.key", "passphrase": "a passphrase for tests"}
    certify.keygen(folder / "k", passphrase=key["passphrase"])
    certify.issue(folder / "large", issuer=LONG, directory=SITE, **key)
    certify.issue(folder / "told", issuer="Example Lending", **key)
    return folder


def read(pdf):
    return PdfReader(io.BytesIO(pdf) if isinstance(pdf, bytes) else pdf)


def squeezed(text):
    return "".join(text.split())


def printed(pdf):
    """Without spaces, since lines break anywhere."""
    return squeezed("".join(page.extract_text() for page in read(pdf).pages))


def print_certificate(project, run, *flags):
    return project.run("export", f"{run}/certificate.json", "--out", "c.pdf", *flags)


def with_exhibits(report):
    picture = io.BytesIO()
    Image.new("RGB", (64, 32), "red").save(picture, "JPEG")
    words = [Span(before="", word="superb", weight=0.9, marked=True), Span(before=" *", word="")]
    first, second = (case.row for case in report.findings[1].cases[:2])
    shown = {"explained": True, "marked": True}
    exhibits = {
        first: Exhibit(texts=[words], **shown),
        second: Exhibit(picture=base64.b64encode(picture.getvalue()).decode(), **shown),
    }
    return report.model_copy(update={"exhibits": exhibits})
