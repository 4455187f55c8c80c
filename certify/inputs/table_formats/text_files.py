"""The lines of a table that is saved as text."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np

from certify.errors import InputError
from certify.formats.reading import Encoding
from certify.inputs.table_formats.compression import blocks, damage, open_unpacked
from certify.inputs.table_limits import MOST_LINE, require_length
from certify.notices import Notice
from certify.stats.arrays import Ints


def line_offsets(path: Path, skipped: int, every: int) -> Ints | None:
    """The byte at which every so many lines start, after the skipped ones, and the file's size.

    None if a carriage return alone ends a line.
    """
    found, at, lines, returns, pairs, last = [[0] * (not skipped)], 0, 0, 0, 0, b""
    for block in blocks(path):
        starts = at + 1 + np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        numbers = lines + 1 - skipped + np.arange(len(starts))
        found.append(starts[(numbers >= 0) & (numbers % every == 0)].tolist())
        returns += block.count(b"\r")
        pairs += block.count(b"\r\n") + (last + block[:1] == b"\r\n")
        at, lines, last = at + len(block), lines + len(starts), block[-1:]
    return np.array([*chain.from_iterable(found), at]) if returns == pairs else None


class TextFile:
    def __init__(self, path: Path, stated: Encoding | None) -> None:
        self.path = path
        with damage(path):
            found = self._survey(stated)
        self.encoding = stated or found
        self.notes = [Notice("windows-1252")] if not stated and found == "windows-1252" else []

    def _survey(self, stated: Encoding | None) -> Encoding:
        """This reads the whole file, so that it is known to be within the limits."""
        content = blocks(self.path)
        first = next(content, b"")
        found: Encoding = "utf-8"
        if first[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            found = "utf-16"
        elif b"\0" in first and stated != "utf-16":
            raise self._not_text()
        decoder = codecs.getincrementaldecoder("utf-8")()
        for block in chain([first], content, [b""]):
            try:
                if found == "utf-8":
                    decoder.decode(block, final=not block)
            except UnicodeDecodeError:
                found = "windows-1252"
        return found

    def _not_text(self) -> InputError:
        return InputError(f"{self.path}: this is not text in a known encoding. Save it as UTF-8.")

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with (
            damage(self.path),
            io.TextIOWrapper(open_unpacked(self.path), encoding=encoding, newline="") as text,
        ):
            try:
                for number in count(1):
                    if not (line := text.readline(MOST_LINE + 1)):
                        return
                    if len(line) > MOST_LINE:
                        require_length(f"{self.path}:{number}", len(line), "this line")
                    yield line
            except UnicodeError as error:
                raise self._not_text() from error
