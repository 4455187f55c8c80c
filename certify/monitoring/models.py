"""A deployed model or a candidate, and how it is scored on a batch of production rows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.dataset.binding import Dataset, bind
from certify.dataset.candidates import is_judged, served_model, settings_digest
from certify.dataset.independence import copy_notices
from certify.dataset.joining import with_join
from certify.dataset.modalities import MediaSources
from certify.dataset.sampling import Sampling
from certify.dataset.targets import IMAGES, INSPECTED_ROWS, Located, Opened, open_target
from certify.dataset.weights import require_weights_stated, weightless_rows
from certify.engine.copies import find_copies
from certify.engine.plan import Job, Plan, make_plan
from certify.engine.scoring import score_batch
from certify.errors import DoesNotFit, InputError
from certify.files import digest_path
from certify.formats.generation import GENERATION
from certify.formats.monitor import Watched, is_about_use
from certify.formats.scheme import ResolvedScheme
from certify.formats.target_settings import is_url
from certify.models.base import Model
from certify.models.language.base import Request, completions
from certify.models.language.endpoint import CONTROL
from certify.models.options import RunOptions
from certify.monitoring.sampling import sampling_columns
from certify.monitoring.segments import segment_columns
from certify.notices import Notice
from certify.scores.reasoning import wrong_reasons
from certify.statistics import find_statistic
from certify.statistics.assumptions import Assumed
from certify.statistics.records import UNIT_WEIGHT, WEIGHT, with_column
from certify.statistics.streams import TrueValues
from certify.tables.base import Table
from certify.text import quoted

Records = dict[str, pa.Table | DoesNotFit]
Columns = dict[str, pa.Array]


class MonitoredModel:
    """The deployed model or a candidate.

    The target's own data fixes the classes, the protected values and what scores prepare.
    """

    def __init__(
        self, name: str, located: Located, scheme: ResolvedScheme, options: RunOptions
    ) -> None:
        self.name, self._located, self._seed = name, located, options.seed
        judged = [item.id for item in scheme.requirements if is_judged(scheme.specs[item.spec])]
        with located.document.locating():
            self._opened = opened = open_target(located, options)
            require_weights_stated(opened.dataset)
            everything = np.ones(opened.dataset.rows, dtype=bool)
            sampling = Sampling.of(opened.dataset, opened.table)
            followed = [r.id for r in scheme.requirements if is_about_use(scheme.specs[r.spec])]
            plan, scoring = make_plan(
                scheme.only(followed), opened.subject, everything, options.seed, sampling=sampling
            )
            if opened.model and is_url(located.target.model) and located.target.prompt:
                _ask_which_model(opened.model)
        self.sha256 = opened.model_facts.identity if opened.model_facts else None
        self.served = served_model(opened)
        self.settings = settings_digest(located.target)
        self.assumed = Assumed.of(located.target, scheme)
        self._within = {item.id: item.within for item in scheme.requirements}
        self.jobs = {
            job.id: replace(job, held_out=0.0, first_rows=None, segments=None)
            for job in plan.jobs
            if not scoring[job.id].by_segment and job.id not in judged
        }
        self.task = opened.dataset.outcomes.task
        self.true_values, label = TrueValues(), opened.dataset.vocabulary.label
        streams = (find_statistic(job.spec.statistic).stream for job in self.jobs.values())
        if label and any(stream and stream.reads_true_values for stream in streams):
            self.true_values = TrueValues.of(label.read_all(opened.table), sampling.weights)
        self._background, self._conditions = plan.background, scheme.conditions
        self.notes = {name: item.notes for name, item in scoring.items()}
        self.problems = {name: item.problem for name, item in scoring.items() if item.problem}
        self.problems |= {
            name: Notice("prepared-by-segment") for name, item in scoring.items() if item.by_segment
        }
        self.problems |= dict.fromkeys(judged, Notice("judged-not-monitored"))

    @property
    def opened(self) -> Opened:
        """The model with the target's own data."""
        return self._opened

    def watched(self, earlier: Watched | None, since: int) -> tuple[Watched, bool]:
        """Return the model's state, and whether that is `earlier` because the model is the same."""
        own = {"model": self.name, "sha256": self.sha256, "served": self.served}
        own["settings"] = self.settings
        if earlier and self.is_same(earlier):
            return earlier.model_copy(update={**own, "active": True}), True
        return Watched.model_validate({**own, "since": since}), False

    def is_same(self, earlier: Watched) -> bool:
        """Return whether the stored model is this one."""
        if earlier.settings != self.settings:
            return False
        if earlier.sha256 == self.sha256:
            return earlier.served in (None, self.served)
        # Release 0.1.0 counted git's files in a folder's digest.
        path = self._located.paths.get("model")
        return bool(path and path.is_dir() and digest_path(path, with_git=True) == earlier.sha256)

    def joined(self, batch: Table) -> Table:
        """Return a batch with the columns that the target joins, as its second table is now."""
        with self._located.document.locating():
            return with_join(batch, self._located.target, self._located.sources)

    def bind(self, table: Table, beside: Path) -> Dataset:
        """Bind a batch, which may lack labels or annotations and have its columns in any order.

        Its images are in the target's `image_folder`, or else `beside` it. The table of boxes is
        about other images, which may have the same names.
        """
        target, features = self._located.target, self._opened.dataset.features
        model = None if self.task == GENERATION else self._opened.model
        if features and model and model.signature.inputs is None:
            target = target.model_copy(update={"features": list(features.inputs)})
        if target.label and not table.has(target.label):
            table.notes.append(Notice("batch-without-labels", label=target.label))
            target = target.model_copy(update={"label": None})
        if target.weight and not table.has(target.weight):
            raise InputError(
                f"It has no column {quoted(target.weight)} of sampling weights. Add one. If the "
                "batch holds every case of its time, give each row the weight 1."
            )
        sources = MediaSources(self._located.sources[IMAGES] if target.image_folder else beside)
        with self._located.document.locating():
            dataset = bind(target, table, self._opened.model, self._opened.dataset, sources)
            require_weights_stated(dataset)
            if model and dataset.features:
                head = next(table.batches(list(dataset.features.inputs), INSPECTED_ROWS))
                dataset.notes.extend(model.inspect(dataset.features.frame(head.cells)))
        dataset.notes.extend(
            note for note in self._opened.dataset.notes if note.code == "direction-not-stated"
        )
        dataset.notes.extend(
            Notice("batch-without-marks", requirement=job.id)
            for job in self.jobs.values()
            if _lacks_annotations(job, dataset)
        )
        return dataset

    def copies(self, table: Table, dataset: Dataset) -> list[Notice]:
        """Return notices of a batch's weights and duplicates. Training rows are real use too."""
        sources = {key: item for key, item in self._located.sources.items() if key != "train_data"}
        located, notices = replace(self._located, sources=sources), list[Notice]()
        opened = replace(self._opened, table=table, dataset=dataset)
        sampling = Sampling.of(dataset, table)
        if dataset.target.weight and sampling.weights is not None:
            notices += weightless_rows(dataset.target.weight, sampling.weights)
            if dataset.target.max_weight is None:
                notices.append(Notice("largest-weight-seen", column=dataset.target.weight))
        found = find_copies(located, opened, np.ones(dataset.rows, dtype=bool), notices, sampling)
        notices += copy_notices(found.independence, self._conditions)
        return [notice for notice in notices if notice.assumption != "unseen-in-training"]

    def records(
        self, table: Table, dataset: Dataset, start: int, is_late: bool
    ) -> Iterator[Records]:
        """Score a batch, and yield its records part by part.

        Rows are numbered from `start`, so that no two batches share their random draws. A batch
        that `is_late` is scored only for the requirements that need labels. One with units is a
        single part, since a unit's rows may lie anywhere in it.
        """
        jobs = tuple(
            job
            for job in self.jobs.values()
            if find_statistic(job.spec.statistic).stream
            and (not is_late or job.reads_labels)
            and not _lacks_annotations(job, dataset)
        )
        sampling = Sampling.of(dataset, table)
        shared = sampling_columns(sampling, dataset, table, start)
        columns = {job.id: self._columns(job, shared, table, dataset) for job in jobs}
        scored = self._score(table, dataset, jobs, sampling, start)
        if sampling.units is not None:
            parts = list(scored)
            scored = iter([{job.id: _whole([part[job.id] for part in parts]) for job in jobs}])
        for results in scored:
            yield {
                name: _with_columns(part, columns[name], start) for name, part in results.items()
            }

    def _columns(
        self, job: Job, shared: Columns, table: Table, dataset: Dataset
    ) -> Columns | DoesNotFit:
        """What a job's records say about each row, besides its score."""
        weights = [name for name in (WEIGHT, UNIT_WEIGHT) if name in shared and not job.is_weighted]
        equal = {name: pa.repeat(1.0, dataset.rows) for name in weights}
        try:
            return shared | equal | segment_columns(self._within[job.id], dataset, table)
        except DoesNotFit as problem:
            return problem

    def _score(
        self, table: Table, dataset: Dataset, jobs: Sequence[Job], sampling: Sampling, start: int
    ) -> Iterator[Records]:
        """With units, a job's sample takes whole ones. It draws by rows' numbers in the batch."""
        everything, seed, first = np.ones(dataset.rows, dtype=bool), self._seed, start
        if sampling.units is not None:
            firsts, seed, first = sampling.first_rows(everything), seed + start, 0
            jobs = [replace(job, first_rows=firsts) for job in jobs]
        plan = Plan(dataset, seed, tuple(jobs), self._background)
        for rows in table.batches(plan.columns, dataset.batch_rows):
            numbered, counted_on = rows._replace(numbers=rows.numbers + first), rows.numbers + start
            results = score_batch(plan, self._opened.model, numbered, everything[rows.numbers])
            yield {
                name: part
                if isinstance(part, DoesNotFit)
                else with_column(part, "row", pa.chunked_array([counted_on]))
                for name, part in results.items()
            }


def _ask_which_model(model: Model) -> None:
    """Make one new call, since a chat endpoint names its model only in a reply."""
    list(completions(model, [Request((CONTROL,), repeat=time.time_ns())]))


def _whole(parts: Sequence[pa.Table | DoesNotFit]) -> pa.Table | DoesNotFit:
    problem = next((part for part in parts if isinstance(part, DoesNotFit)), None)
    return problem or pa.concat_tables(parts)


def _with_columns(
    records: pa.Table | DoesNotFit, columns: Columns | DoesNotFit, start: int
) -> pa.Table | DoesNotFit:
    if isinstance(columns, DoesNotFit):
        return columns
    if isinstance(records, DoesNotFit):
        return records
    rows = records["row"].to_numpy() - start
    for name, values in columns.items():
        records = records.append_column(name, values.take(rows))
    return records


def _lacks_annotations(job: Job, dataset: Dataset) -> bool:
    return job.score.function is wrong_reasons and bool(
        dataset.media and not dataset.media.is_marked
    )
