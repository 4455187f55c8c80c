"""What Poppler and veraPDF make of the PDFs."""

import subprocess

import pytest
import segno
from PIL import Image

import certify
from certify.dossier.pdf import render_dossier_pdf
from tests.dossier.exports import (
    SITE,
    print_certificate,
    printed,
    read,
    squeezed,
    with_exhibits,
    write_runs,
)


@pytest.fixture
def runs(project):
    write_runs(project.folder)
    return project


def test_the_certificate_is_one_page_with_the_signed_file_and_its_address(runs, program):
    result = print_certificate(runs, "large", "--key", "k.pub")
    assert (result.code, result.err) == (0, "")
    pdf, text = read(runs / "c.pdf"), printed(runs / "c.pdf")
    claim = certify.verify("large/certificate.json", key="k.pub").claim
    address = f"{SITE}certificates/{claim.id}.html"
    assert len(pdf.pages) == 1
    assert dict(pdf.attachments) == {
        "certificate.json": [(runs / "large/certificate.json").read_bytes()]
    }
    for words in (address, claim.subject.sha256, "proves nothing by itself", "errors-26", "…, as"):
        assert squeezed(words) in text
    assert "notsigned" not in text

    # The code is where the page links to the address: read its squares off the picture.
    subprocess.run([program("pdftoppm"), "-r", "144", "-gray", "-singlefile", "c.pdf", "c"])
    (link,) = (note.get_object() for note in pdf.pages[0]["/Annots"])
    assert link["/A"]["/URI"] == address
    left, bottom, right, top = (2 * float(side) for side in link["/Rect"])
    picture, height = Image.open("c.pgm"), 2 * float(pdf.pages[0].mediabox.height)
    expected = [
        bool(dark) for row in segno.make_qr(address, error="m").matrix_iter() for dark in row
    ]
    side = round(len(expected) ** 0.5)
    box = (left, height - max(top, bottom), right, height - min(top, bottom))
    squares = picture.resize((side, side), Image.Resampling.NEAREST, box)
    assert [value < 128 for value in squares.tobytes()] == expected


def test_verapdf_accepts_every_kind_of_pdf(runs, program):
    verapdf = program("verapdf")
    runs.run("export", "large", "--out", "d.pdf")
    print_certificate(runs, "large", "--key", "k.pub")
    runs.run("export", "told/certificate.json", "--key", "k.pub", "--out", "a.pdf")
    runs.write("e.pdf", render_dossier_pdf(with_exhibits(certify.load_report("mixed"))))
    names = ["a.pdf", "c.pdf", "d.pdf", "e.pdf"]
    command = [verapdf, "--flavour", "3b", "--format", "text", *names]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["PASS"] * 4, result
