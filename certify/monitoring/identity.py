"""Recognizes rows that the monitor has counted before: a whole batch, or the start of a log."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from certify.bounds.arrays import Hashes, Ints, Mask
from certify.bounds.draws import mix
from certify.dataset.binding import Dataset
from certify.dataset.independence import row_hashes
from certify.dataset.joining import join_of
from certify.dataset.media import Images
from certify.dataset.targets import Opened
from certify.files import digest_bytes
from certify.formats.monitor import SeenBatch
from certify.tables.base import Table

_MIN_DISTINCT = 20  # With fewer kinds of row, two batches could differ in their order alone.
_RECENT_NAMES = 10
"""The batches of so many names are tried even without a matching checksum. A batch of 0.1.0 has
none, and one whose last value was cut short has another."""


@dataclass(frozen=True)
class BatchIdentity:
    """What a batch holds, whatever its file's name and format, or the order of rows and columns."""

    content: str
    """The digest of all but the labels and the annotations."""
    labelled: Mask
    _order: Ints
    _whole_rows: Hashes
    is_varied: bool
    """Whether it has so many kinds of row that no other batch equals it by chance."""

    @property
    def could_recur(self) -> bool:
        """Whether it is so short that other rows could well equal it, unless they have ids."""
        return len(self.labelled) < _MIN_DISTINCT

    def labels(self, among: Mask | None = None) -> str:
        """Return the digest of the labelled rows, or of those `among`."""
        return _digest(self._whole_rows[self.labelled if among is None else among], self.is_varied)

    def counted(self, seen: SeenBatch) -> Mask:
        """Return the rows whose labels have been used already."""
        packed = np.frombuffer(zlib.decompress(base64.b64decode(seen.labelled)), dtype=np.uint8)
        counted = np.zeros(len(self._order), dtype=bool)
        counted[self._order] = np.unpackbits(packed, count=len(counted))
        return counted

    def packed(self, rows: Mask) -> str:
        """Return a set of rows as text for the state, independent of the rows' order."""
        return base64.b64encode(zlib.compress(np.packbits(rows[self._order]).tobytes())).decode()

    def agrees_with(self, seen: SeenBatch) -> bool:
        """Return whether the labels that both batches have are the same."""
        both = self.counted(seen) & self.labelled
        return not both.any() or self.labels(both) in seen.labels


def _digest(hashes: Hashes, in_any_order: bool) -> str:
    return digest_bytes((np.sort(hashes) if in_any_order else hashes).astype("<u8").tobytes())


def _image_hashes(table: Table, media: Images) -> Hashes:
    parts = table.batches(list(media.features.inputs))
    digests = [str(digest) for rows in parts for digest in media.contents(rows.cells)]
    return np.array([int(digest[:16], 16) for digest in digests], dtype=np.uint64)


def content_columns(table: Table, dataset: Dataset) -> list[str]:
    """Return the columns by which rows are recognized.

    What a joined table can supply is left out, since that table grows.
    """
    target = dataset.target
    apart = [
        target.label,
        target.image,
        *(target.reasoning.mark_columns if target.reasoning else ()),
    ]
    if joined := join_of(table):
        apart += [
            name for name in table.columns if joined.second.find(name) and name not in joined.keys
        ]
    return [name for name in sorted(table.columns) if name not in apart]


def _content_hashes(table: Table, dataset: Dataset, columns: Sequence[str]) -> Hashes:
    """Hash each row. An image counts by its content, since names are reused and files renamed."""
    hashes = row_hashes(table, [dataset.columns[name] for name in columns])
    if isinstance(dataset.modality, Images):
        return mix(hashes) ^ _image_hashes(table, dataset.modality)
    return hashes


@dataclass(frozen=True)
class RowHashes:
    """What a file's rows hold, without and with their labels."""

    content: Hashes
    whole: Hashes
    labelled: Mask

    def identity(self, start: int = 0, stop: int | None = None) -> BatchIdentity:
        """Return the digests by which these rows are recognized if they come again."""
        content, whole = self.content[start:stop], self.whole[start:stop]
        labelled = self.labelled[start:stop]
        varied = len(np.unique(content)) >= _MIN_DISTINCT
        order = np.argsort(content, kind="stable") if varied else np.arange(len(content))
        return BatchIdentity(_digest(content, varied), labelled, order, whole, varied)

    @cached_property
    def _sums(self) -> Hashes:
        return np.append(np.uint64(0), np.cumsum(self.content))

    def checksum(self, start: int, stop: int) -> int:
        """Return a number that is equal for equal rows, and takes no time however many they are."""
        return (int(self._sums[stop]) - int(self._sums[start])) % 2**32

    def counted_start(
        self, name: str, batches: Sequence[SeenBatch]
    ) -> Iterator[tuple[int, SeenBatch]]:
        """Yield the earlier batches that a log starts with, each with its first row in the log."""
        recent = list(dict.fromkeys(seen.name for seen in reversed(batches)))[:_RECENT_NAMES]
        names, start = {name, *recent}, 0
        identity_of = cache(self.identity)  # Thousands of batches can have one name and size.
        is_log = False  # Whether it starts with rows that no other file has by chance.
        for seen in batches:
            stop = start + seen.rows
            if stop > len(self.content):
                continue
            if seen.name not in names and seen.checksum != self.checksum(start, stop):
                continue
            identity = identity_of(start, stop)
            if is_equal := identity.content == seen.content:
                # The same batch with other labels is new rows. A log with a corrected label is not.
                is_same = seen.rows < len(self.content) and (
                    identity.is_varied or identity.agrees_with(seen)
                )
            else:
                is_same = seen.rows > 1 or start > 0
                is_same &= (
                    seen.before_last is not None
                    and seen.before_last == identity_of(start, stop - 1).content
                )
            # Rows of few kinds could start another file by chance.
            if is_same and (seen.name == name or identity.is_varied or (is_log and is_equal)):
                yield start, seen
                start, is_log = stop, is_log or identity.is_varied


def copy_of(identity: BatchIdentity, opened: Opened) -> str | None:
    """Return the digest of the target's data, if the batch has just those rows."""
    if len(identity.labelled) != opened.dataset.rows or not identity.is_varied:
        return None
    is_copy = hash_rows(opened.table, opened.dataset).identity().content == identity.content
    return opened.data_facts.sha256 if is_copy else None


def hash_rows(table: Table, dataset: Dataset, columns: Sequence[str] = ()) -> RowHashes:
    content = _content_hashes(table, dataset, columns or content_columns(table, dataset))
    labelled, whole = np.zeros(len(content), dtype=bool), content
    if label := dataset.vocabulary.label:
        labelled = ~dataset.task.is_missing(label.read_all(table))
        whole = mix(content) ^ row_hashes(table, [label.column])
    return RowHashes(content, whole, labelled)
