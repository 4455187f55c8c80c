"""Finds the half-written last line of a log.

Many finished files lack the last line break too, so that alone shows nothing.
"""

import csv
import json
import re

from certify.formats.target_settings import Reading
from certify.tables.files import is_gzipped
from certify.tables.snapshots import Snapshot

_TAIL_BYTES = 1 << 20
_COMPARED_LINES = 1000
_ENOUGH_LINES = 20


def open_line(file: Snapshot) -> bytes:
    """Return what follows the last line break of a plain text file."""
    tail = file.tail(_TAIL_BYTES)
    _, found, rest = tail.rpartition(b"\n")
    return rest if found and b"\0" not in tail and not is_gzipped(file.path) else b""


def is_unfinished(file: Snapshot, stated: Reading, *, is_json: bool) -> bool:
    """Return whether the `open_line` is plainly less than a row."""
    *lines, last = file.tail(_TAIL_BYTES).decode(errors="replace").split("\n")
    if not last.strip() or last.endswith("\r") or stated.footer_rows:
        return False
    if is_json:
        try:
            json.loads(last)
        except (ValueError, RecursionError):
            return True
        return False
    if stated.quoted is False:
        *lines, last = (line.replace('"', "'") for line in (*lines, last))
    # The first line may be cut off, or be the header.
    earlier = [line.rstrip("\r") for line in lines[1:][-_COMPARED_LINES:] if line.strip()]
    separator = stated.separator or _separator(earlier or lines)
    above, cells = [_cells(line, separator) for line in earlier], _cells(last, separator)
    if not cells or len(cells) < len(above[-1] if above else _cells(lines[-1], separator)):
        return True
    is_cut_letter = last.endswith("\ufffd") and not any("\ufffd" in line for line in lines[1:])
    return is_cut_letter or _is_cut_value(cells[-1], [row[-1] for row in above if row])


def _cells(line: str, separator: str) -> list[str]:
    """Return none if a quote is still open."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _separator(lines: list[str]) -> str:
    for separator in "\t;|, ":
        widths = [len(_cells(line, separator)) for line in lines[-_ENOUGH_LINES:]]
        if widths[-1] > 1 and 2 * widths.count(widths[-1]) > len(widths):
            return separator
    return ","


def _is_cut_value(value: str, above: list[str]) -> bool:
    """Whether it is new to its column, and only the start of a class or of a number."""
    known = set(above)
    if value in known or not above:
        return False
    if not value or re.fullmatch(r"[-+]|[-+]?[0-9]+[.,]|[-+]?[0-9.,]+[eE][-+]?", value):
        return True
    if len(above) < _ENOUGH_LINES:
        return False
    starts_a_class = 2 * len(known) <= len(above) and any(text.startswith(value) for text in known)
    return starts_a_class or len(value) < min(map(len, known))
