"""Columns that are lined up with spaces, as programs print them.

Their places tell a blank cell, or a value with a space in it, from a separator.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, product

from certify.tables.headers import is_rule
from certify.tables.notation import is_number
from certify.tables.records import filled

Spans = tuple[tuple[int, int], ...]
"""The characters from which and up to which each column stands."""

_FIELD = re.compile(r'"((?:[^"]|"")*)"(?![^ \t\r\n])|([^ \t\r\n]+)')
_WORD = re.compile(r"[^ \t\r\n]+")
_MAX_LINES_AROUND = 4
"""So many titles or footers may cut across the columns."""
_MAX_LENGTH = 5000


def split(line: str, quoted: bool, spans: Spans = ()) -> list[str]:
    """Return a line's fields: by their places if it keeps to those, or else between spaces."""
    if quoted and '"' in line:
        return [word or text.replace('""', '"') for text, word in _FIELD.findall(line)]
    if spans and (line := line.rstrip()):
        if not any(line[end:start].strip() for (_, end), (start, _) in pairwise(spans)):
            cuts = [0, *(start for start, _ in spans[1:]), len(line)]
            return [line[start:end].strip() for start, end in pairwise(cuts)]
        if len(cells := re.split(" {2,}", line.strip())) == len(spans):
            return cells
    return _WORD.findall(line)


def find_spans(lines: Sequence[str], named: int) -> Spans:
    """Return the places of the columns, if the lines keep to some. `named` counts stated names."""
    texts = [text.rstrip() for text in lines if text.strip() and not is_rule([text.strip()])]
    if any("\t" in text or len(text) > _MAX_LENGTH for text in texts):
        return ()
    masks = [int(re.sub("[^ ]", "1", text).replace(" ", "0")[::-1], 2) for text in texts]
    for footers, titles in product(range(_MAX_LINES_AROUND), repeat=2):
        used, stop = 0, len(texts) - footers
        for mask in masks[titles:stop]:
            used |= mask
        spans = tuple(found.span() for found in re.finditer("1+", f"{used:b}"[::-1]))
        if stop - titles > 2:
            spans = spans if named else _rejoined(spans, texts[titles], texts[titles + 1 : stop])
            if len(spans) > 1 and _are_columns(spans, texts[titles:stop], named):
                return spans
    return ()


def _rejoined(spans: Spans, header: str, rows: Sequence[str]) -> Spans:
    """Undo the cuts through a name or a value whose space is in the same place on every line."""

    def cells(at: int) -> list[str]:
        return [row[slice(*spans[at])].strip() for row in rows]

    def continues(at: int, other: int) -> bool:
        if not 0 <= other < len(spans) or spans[max(at, other)][0] - spans[min(at, other)][1] > 1:
            return False
        if not filled(cells(at)):  # The name is wider than the values, which stand at one end.
            edge = spans[other][1] - 1 if other > at else spans[other][0]
            pairs = zip(rows, cells(other), strict=True)
            return all(row[edge : edge + 1].strip() for row, cell in pairs if cell)
        pairs = zip(cells(at), cells(other), strict=True)
        return all(beside and not is_number(beside) for cell, beside in pairs if cell)

    joined = set()
    for at, (start, end) in enumerate(spans):
        are_row_names = at == 0 and len(set(filled(cells(at)))) == len(rows)
        if not (filled(cells(at)) and (header[start:end].strip() or are_row_names)):
            others = [other for other in (at - 1, at + 1) if continues(at, other)]
            joined |= {max(at, others[0])} if len(others) == 1 else set()
    starts = [start for at, (start, _) in enumerate(spans) if at not in joined]
    ends = [end for at, (_, end) in enumerate(spans) if at + 1 not in joined]
    return tuple(zip(starts, ends, strict=True))


def _are_columns(spans: Spans, lines: Sequence[str], named: int) -> bool:
    if not any("  " in line or line.startswith(" ") for line in lines):
        return False
    for at, (start, end) in enumerate(spans):
        cells = [line[start:end].strip() for line in lines]
        is_nameless = at > 0 and not named and not cells[0]
        words = {len(cell.split()) for cell in cells}
        is_several = any("  " in cell for cell in cells) or (len(words) == 1 and max(words) > 1)
        if is_nameless or is_several:
            return False
    return named in (0, len(spans))
