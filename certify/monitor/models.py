"""A deployed model or a candidate, and how it is scored on a batch of production rows."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Hashes, Ints, Mask
from certify.bounds.draws import mix
from certify.dataset.binding import Dataset, bind
from certify.dataset.independence import copy_notices, draw_units, row_hashes, rows_without_unit
from certify.dataset.media import Images
from certify.dataset.modalities import MediaSources
from certify.dataset.targets import IMAGES, INSPECTED_ROWS, Located, open_target
from certify.engine.copies import find_copies
from certify.engine.plan import Job, Plan, make_plan
from certify.engine.scoring import score_batch
from certify.errors import DoesNotFit
from certify.files import digest_bytes
from certify.formats.monitor import SeenBatch
from certify.formats.scheme import ResolvedScheme
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.scores.reasoning import wrong_reasons
from certify.statistics import find_statistic
from certify.statistics.records import NO_UNIT
from certify.tables.base import Table

Records = dict[str, pa.Table | DoesNotFit]

_MIN_DISTINCT = 20  # With fewer kinds of row, two batches could differ in their order alone.


class MonitoredModel:
    """The deployed model or a candidate.

    The target's own data fixes the classes, the protected values and what scores prepare.
    """

    def __init__(
        self, name: str, located: Located, scheme: ResolvedScheme, options: RunOptions
    ) -> None:
        self.name, self._located, self._seed = name, located, options.seed
        with located.document.locating():
            self._opened = opened = open_target(located, options)
            everything = np.ones(opened.dataset.rows, dtype=bool)
            plan, scoring = make_plan(scheme, opened.subject, everything, options.seed)
        self.sha256 = opened.model_facts.identity if opened.model_facts else None
        self.jobs = {job.id: replace(job, held_out=0.0) for job in plan.jobs}
        self.task = opened.dataset.outcomes.task
        self._background, self._conditions = plan.background, scheme.conditions
        self.notes = {name: item.notes for name, item in scoring.items()}
        self.problems = {name: item.problem for name, item in scoring.items() if item.problem}

    def bind(self, table: Table, beside: Path) -> Dataset:
        """Bind a batch, which may lack labels or annotations and have its columns in any order.

        Its images are in the target's `image_folder`, or else `beside` it. The table of boxes is
        about other images, which may have the same names.
        """
        target, features = self._located.target, self._opened.dataset.features
        if features and self._opened.model and self._opened.model.signature.inputs is None:
            target = target.model_copy(update={"features": list(features.inputs)})
        if target.label and not table.has(target.label):
            table.notes.append(Notice("batch-without-labels", label=target.label))
            target = target.model_copy(update={"label": None})
        sources = MediaSources(self._located.sources[IMAGES] if target.image_folder else beside)
        with self._located.document.locating():
            dataset = bind(target, table, self._opened.model, self._opened.dataset, sources)
            if self._opened.model and dataset.features:
                head = next(table.batches(list(dataset.features.inputs), INSPECTED_ROWS))
                dataset.notes.extend(self._opened.model.inspect(dataset.features.frame(head.cells)))
        dataset.notes.extend(
            Notice("batch-without-marks", requirement=job.id)
            for job in self.jobs.values()
            if _lacks_annotations(job, dataset)
        )
        return dataset

    def copies(self, table: Table, dataset: Dataset) -> list[Notice]:
        """Return notices of duplicates in a batch. Training rows count, since they are real use."""
        sources = {key: item for key, item in self._located.sources.items() if key != "train_data"}
        located, notices = replace(self._located, sources=sources), list[Notice]()
        opened = replace(self._opened, table=table, dataset=dataset)
        found = find_copies(located, opened, draw_units(dataset, table, self._seed), notices)
        notices += copy_notices(found.independence, self._conditions)
        return [notice for notice in notices if notice.assumption != "unseen-in-training"]

    def records(
        self, table: Table, dataset: Dataset, start: int, is_late: bool
    ) -> Iterator[Records]:
        """Score a batch, and yield its records part by part.

        Rows are numbered from `start`, so that no two batches share their random draws. A batch
        that `is_late` is scored only for the requirements that need labels.
        """
        jobs = tuple(
            job
            for job in self.jobs.values()
            if find_statistic(job.spec.statistic).stream
            and (not is_late or job.reads_labels)
            and not _lacks_annotations(job, dataset)
        )
        plan = Plan(dataset, self._seed, jobs, self._background)
        drawn = draw_units(dataset, table, self._seed)
        no_unit = rows_without_unit(dataset, table)
        for rows in table.batches(plan.columns, dataset.batch_rows):
            counted_on = rows._replace(numbers=rows.numbers + start)
            results = score_batch(plan, self._opened.model, counted_on, drawn[rows.numbers])
            flag = pa.array(no_unit[rows.numbers])
            yield {
                name: part if isinstance(part, DoesNotFit) else part.append_column(NO_UNIT, flag)
                for name, part in results.items()
            }


def _lacks_annotations(job: Job, dataset: Dataset) -> bool:
    return job.score.function is wrong_reasons and bool(
        dataset.media and not dataset.media.is_marked
    )


@dataclass(frozen=True)
class BatchIdentity:
    """What a batch holds, whatever its file's name and format, or the order of rows and columns."""

    content: str
    """The digest of all but the labels and the annotations."""
    labelled: Mask
    _order: Ints
    _whole_rows: Hashes
    _is_varied: bool

    def labels(self, among: Mask | None = None) -> str:
        """Return the digest of the labelled rows, or of those `among`."""
        return _digest(self._whole_rows[self.labelled if among is None else among], self._is_varied)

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


def _content_hashes(table: Table, dataset: Dataset) -> Hashes:
    """Hash each row. An image counts by its content, since names are reused and files renamed."""
    target = dataset.target
    apart = [
        target.label,
        target.image,
        *(target.reasoning.mark_columns if target.reasoning else ()),
    ]
    columns = [dataset.columns[name] for name in sorted(table.columns) if name not in apart]
    hashes = row_hashes(table, columns)
    if isinstance(dataset.modality, Images):
        return mix(hashes) ^ _image_hashes(table, dataset.modality)
    return hashes


def identify(table: Table, dataset: Dataset) -> BatchIdentity:
    """Return the digests by which a batch is recognized if it comes again."""
    others = _content_hashes(table, dataset)
    varied = len(np.unique(others)) >= _MIN_DISTINCT
    order = np.argsort(others, kind="stable") if varied else np.arange(len(others))
    labelled, whole = np.zeros(len(others), dtype=bool), others
    if label := dataset.vocabulary.label:
        labelled = ~dataset.task.is_missing(label.read_all(table))
        whole = mix(others) ^ row_hashes(table, [label.column])
    return BatchIdentity(_digest(others, varied), labelled, order, whole, varied)
