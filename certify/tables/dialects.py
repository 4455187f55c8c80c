"""How the lines of a text file split into records, and how that is told from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from certify.formats.target_settings import Reading
from certify.tables import aligned_text
from certify.tables.aligned_text import Spans
from certify.tables.headers import find_header, is_units
from certify.tables.records import Line, Sample, filled, head_of

_SEPARATORS = ",;\t|"
_QUOTED = r'"(?:[^"]|"")*"'
_ID = re.compile(r"(?i)(.*[\W_])?(id|row|index|no|nr|number|obs)\W*")
_ESCAPE = re.compile(r'\\"\w')
_SENTENCE_END = re.compile(r"\w[?!.]\s*$")
_BARE_IN_R = re.compile(r"TRUE|FALSE|NaN|NA|-?Inf")


class QuoteError(Exception):
    """A quote that opens a value, in the record that starts on this line, does not close it."""

    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    """Whether double quotes enclose values."""
    padded: bool = False
    """Whether spaces may stand before an opening quote."""
    escaped: bool = False
    """Whether a quote within a value has a backslash before it, as in R's `write.table`."""
    aligned: bool = False
    """Whether any number of spaces is one separator."""
    spans: Spans = ()
    """Where the columns stand, if they stand in the same places on each line."""
    width: int = 0
    """With spaces: how many fields a line should have."""
    short_header: tuple[str, ...] = ()
    """A header that lacks a name for the first column, which holds row names."""
    na_columns: frozenset[int] = frozenset()
    """The columns of quoted texts, in which a bare `NA` is R's missing value."""

    @property
    def suits_arrow(self) -> bool:
        return not (self.padded or self.escaped or self.aligned)

    def split(self, lines: Iterable[str], skipped: int = 0, strict: bool = True) -> Iterator[Line]:
        """Yield the records below the first `skipped` lines."""
        return ((line, record) for line, record, _ in self.with_lines(lines, skipped, strict))

    def with_lines(
        self, lines: Iterable[str], skipped: int = 0, strict: bool = True
    ) -> Iterator[tuple[int, list[str], list[str]]]:
        """Yield each record's first line number, its fields, and its lines until the next."""
        taken: list[str] = []

        def source() -> Iterator[str]:
            for text in islice(lines, skipped, None):
                taken.append(text.replace('\\"', '""') if self.escaped else text)
                yield taken[-1]

        line, header = skipped + 1, list(self.short_header)
        try:
            for record in self._fields(source(), strict):
                if self.separator == " " and not self.aligned and len(record) != self.width > 0:
                    record = aligned_text.split("".join(taken), self.quoted)
                if self.na_columns and "NA" in record:
                    record = self._without_na(record, "".join(taken))
                yield line, ["", *record] if header and record == header else record, taken
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            if strict:
                raise QuoteError(line) from error

    def _fields(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        if self.aligned:
            return (aligned_text.split(text, self.quoted, self.spans) for text in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )

    def _written(self, text: str) -> list[str]:
        """Return the fields with each quoted one as two quotes."""
        bare = re.sub(_QUOTED, '""', text).rstrip("\r\n")
        return [cell.strip() for cell in bare.split(None if self.aligned else self.separator)]

    def _without_na(self, record: list[str], text: str) -> list[str]:
        bare = {at for at, cell in enumerate(self._written(text)) if cell == "NA"} & self.na_columns
        return ["" if at in bare and cell == "NA" else cell for at, cell in enumerate(record)]

    def quotes_all(self, text: str) -> bool:
        return self.quoted and set(self._written(text)) == {'""'}

    def head(self, lines: Sequence[str], title_lines: int | None) -> list[Line]:
        return head_of(self.split(lines, title_lines or 0, strict=False), None)


def detect(lines: Sequence[str], stated: Reading, title_lines: int | None) -> Dialect:
    """Return the dialect in which these first lines make the most regular table."""

    def fit(dialect: Dialect) -> tuple[float, int]:
        return _fit(dialect.head(lines, title_lines), stated.columns)

    def with_separator(separator: str) -> Dialect:
        dialect = _plain(separator, lines, stated)
        may_be_padded = dialect.quoted and any(' "' in line for line in lines)
        records = dialect.split(lines, strict=False) if may_be_padded else ()
        padded = any(re.match(' +"', cell) for _, record in records for cell in record)
        return _with_row_names(replace(dialect, padded=padded), lines, stated, title_lines)

    if stated.separator == " ":
        return _as_r_writes(_spaced(lines, stated, title_lines), lines, title_lines)
    others = stated.separator or [mark for mark in _SEPARATORS if any(mark in x for x in lines)]
    dialects = list(map(with_separator, others))
    best = max(dialects, key=fit, default=None)
    if not stated.separator and (best is None or fit(best)[0] < 0.5):
        spaced = _spaced(lines, stated, title_lines)
        if fit(spaced)[0] >= 0.8 and _is_plainly_spaced(spaced, lines, title_lines):
            best = spaced
        else:
            split = best if best and fit(best)[1] > 1 else None
            best = _below_a_title(dialects, lines, title_lines) or split
    best = best or with_separator(";" if stated.decimal == "," else ",")
    return _as_r_writes(best, lines, title_lines)


def _plain(separator: str, lines: Sequence[str], stated: Reading) -> Dialect:
    quoted = stated.quoted is not False
    is_r = quoted and bool(lines) and lines[0].startswith('"')
    return Dialect(separator, quoted, escaped=is_r and any(map(_ESCAPE.search, lines)))


def _fit(head: Sequence[Line], columns: Sequence[str]) -> tuple[float, int]:
    """Return the share of records that are as wide as the header, and that width."""
    records = [record for _, record in head] or [[]]
    width = len(columns or records[find_header(records)])
    fitting = sum(len(record) == width for record in records)
    return (fitting / len(records) if width > 1 else 0), width


def _below_a_title(
    dialects: Sequence[Dialect], lines: Sequence[str], title_lines: int | None
) -> Dialect | None:
    """Return the dialect that gives most records the same three fields or more, if any does."""

    def regularity(dialect: Dialect) -> int:
        widths = [len(record) for _, record in dialect.head(lines, title_lines)]
        width, records = Counter(widths or [0]).most_common(1)[0]
        return records if width > 2 and records > max(2, len(widths) / 2) else 0

    return max(filter(regularity, dialects), key=regularity, default=None)


def _spaced(lines: Sequence[str], stated: Reading, title_lines: int | None) -> Dialect:
    """With single spaces, two in a row enclose a blank cell. Else they only align the columns."""
    single = _plain(" ", lines, stated)
    runs = replace(single, aligned=True)
    options = [_with_row_names(option, lines, stated, title_lines) for option in (single, runs)]
    if spans := aligned_text.find_spans(lines[title_lines or 0 :], len(stated.columns)):
        options.insert(1, replace(runs, spans=spans))
    records = [record for _, record in options[0].head(lines, title_lines)] or [[]]
    records = records[find_header(records) :]
    width = len(stated.columns or records[0])
    rows = [record for record in records[bool(options[0].short_header) :] if len(record) == width]
    has_gap = not all(map(filled, zip(*rows, strict=True))) or len(filled(records[0])) < width - 1
    options = options[has_gap and not stated.columns :]
    best = max(options, key=lambda option: _fit(option.head(lines, title_lines), stated.columns)[0])
    return best if best.aligned else replace(best, width=width)


def _is_plainly_spaced(dialect: Dialect, lines: Sequence[str], title_lines: int | None) -> bool:
    """A single column of names or sentences must not be split into words."""
    head = dialect.head(lines, title_lines)
    sentences = sum(bool(_SENTENCE_END.search(lines[line - 1])) for line, _ in head)
    if len(head[0][1]) == 1 and 2 * sentences > len(head):
        return False
    sample = Sample([record for _, record in head[1:]])
    is_quoted = dialect.quotes_all(lines[head[0][0] - 1])
    return bool(sample.numeric or is_quoted or dialect.spans or len(sample.categorical) > 1)


def _with_row_names(
    dialect: Dialect, lines: Sequence[str], stated: Reading, title_lines: int | None
) -> Dialect:
    """R gives each row a name, and leaves it out of the header. Else a short header is an error."""
    head = dialect.head(lines, title_lines)
    if len(head) < 3 or stated.columns:
        return dialect
    (line, header), *below = head
    rows = list(takewhile(lambda record: record != header, (record for _, record in below)))
    full = [row for row in rows if len(row) == len(header) + 1]
    names = [row[0] for row in full]
    if len(full) < max(2, 0.9 * len(rows)) or len(set(filled(names))) < len(names):
        return dialect
    if not filled([row[-1] for row in full]) or is_units(full[0], full[1:]) != "no":
        return dialect
    are_numbers = all(name.isdecimal() for name in names)
    if dialect.quotes_all(lines[line - 1]) and lines[below[0][0] - 1].lstrip().startswith('"'):
        has_names = are_numbers or len(header) > 1
    else:
        is_blank = dialect.separator in " \t"
        has_names = are_numbers and is_blank and len(header) > 1 and not _ID.fullmatch(header[0])
    return replace(dialect, short_header=tuple(header)) if has_names else dialect


def _as_r_writes(dialect: Dialect, lines: Sequence[str], title_lines: int | None) -> Dialect:
    """Where every text is quoted, a bare `NA` is no text."""
    head = dialect.head(lines, title_lines)
    index = find_header([record for _, record in head]) if head else 0
    if not head or not dialect.quotes_all(lines[head[index][0] - 1]):
        return dialect
    cases = [record for _, record in head[index + 1 :]]
    texts = set(range(len(head[index][1]))) - Sample(cases).numeric
    for _, _, taken in islice(dialect.with_lines(lines, head[index][0], strict=False), len(cases)):
        for at, cell in enumerate(dialect._written("".join(taken))):
            if cell[:1].isalpha() and not _BARE_IN_R.fullmatch(cell):
                texts.discard(at)
    return replace(dialect, na_columns=frozenset(texts))
