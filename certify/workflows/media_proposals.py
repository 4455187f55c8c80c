"""Which of a table's columns look like texts, image files, or marks on those."""

from collections.abc import Mapping, Sequence
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from certify.formats.media import Medium
from certify.inputs.columns import Column
from certify.inputs.media.files import ImageFiles
from certify.inputs.media.words import words_of
from certify.inputs.tables import Table

_SAMPLED = 200
_FEWEST_WORDS = 4
_SUFFIXES = (".png", ".jpg", ".jpeg")

Samples = Mapping[str, Sequence[str]]


class MediaGuess(NamedTuple):
    medium: Medium
    inputs: list[str]
    """Empty if the model is known to read this medium, but no column looks like it."""
    marks: list[str]
    first_file: str = ""


def guess_media(
    table: Table, columns: Mapping[str, Column], known: Medium | None
) -> MediaGuess | None:
    """`known` is what the model's own files say that it reads."""
    cells = next(table.batches(size=_SAMPLED)).cells
    samples = {
        name: [text or "" for text in ImageFiles.names(column, cells)]
        for name, column in columns.items()
        if column.kind == "text"
    }
    for guess in (_images(samples), _texts(samples)):
        if guess.medium == known or (guess.inputs and not known):
            return guess
    return None


def _images(samples: Samples) -> MediaGuess:
    files = [
        name
        for name, cells in samples.items()
        if any(cells) and all(cell.lower().endswith(_SUFFIXES) for cell in cells if cell)
    ]
    masks = [name for name in files if "mask" in name.lower()]
    inputs = [name for name in files if name not in masks][:1]
    return MediaGuess("image", inputs, masks[:1], samples[inputs[0]][0] if inputs else "")


def _texts(samples: Samples) -> MediaGuess:
    prose = [
        name
        for name, cells in samples.items()
        if len(words_of(cells)) >= _FEWEST_WORDS * len(cells) and 2 * len(set(cells)) > len(cells)
    ]
    marked = {
        name: [other for other in samples if _highlights(samples[other], samples[name])]
        for name in prose
    }
    copies = {other for others in marked.values() for other in others}
    inputs = [name for name in prose if name not in copies][:2]
    marks = [marked[name][0] for name in inputs if marked[name]]
    return MediaGuess("text", inputs, marks if len(marks) == len(inputs) else [])


def _highlights(marked: Sequence[str], plain: Sequence[str]) -> bool:
    """Whether most of the cells with asterisks are the plain ones apart from those."""
    same = [
        own.replace("*", "").split() == other.split()
        for own, other in zip(marked, plain, strict=True)
        if "*" in own
    ]
    return 2 * sum(same) > len(same)


def folder_of(file: str, beside: Path) -> Path | None:
    """The data's folder if the file is there, or else the one inside it that has the file."""
    folders = [beside, *sorted(beside.glob("*/"))]
    return next((folder for folder in folders if isfile(folder / file)), None)  # noqa: PTH113
