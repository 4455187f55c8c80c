"""A deployed model or a candidate, and how it is scored on a batch of production rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from certify.dataset.binding import Dataset, bind
from certify.dataset.independence import copy_notices, draw_units, rows_without_unit
from certify.dataset.modalities import MediaSources
from certify.dataset.targets import IMAGES, INSPECTED_ROWS, Located, open_target
from certify.engine.copies import find_copies
from certify.engine.plan import Job, Plan, make_plan
from certify.engine.scoring import score_batch
from certify.errors import DoesNotFit
from certify.files import digest_path
from certify.formats.monitor import Watched
from certify.formats.scheme import ResolvedScheme
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.scores.reasoning import wrong_reasons
from certify.statistics import find_statistic
from certify.statistics.records import NO_UNIT
from certify.tables.base import Table

Records = dict[str, pa.Table | DoesNotFit]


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
        self.served = opened.model_facts.served if opened.model_facts else None
        self.jobs = {job.id: replace(job, held_out=0.0) for job in plan.jobs}
        self.task = opened.dataset.outcomes.task
        self._background, self._conditions = plan.background, scheme.conditions
        self.notes = {name: item.notes for name, item in scoring.items()}
        self.problems = {name: item.problem for name, item in scoring.items() if item.problem}

    def watched(self, earlier: Watched | None, since: int) -> tuple[Watched, bool]:
        """Return the model's state, and whether that is `earlier` because the model is the same."""
        own = {"model": self.name, "sha256": self.sha256, "served": self.served}
        if earlier and self._is(earlier):
            return earlier.model_copy(update={**own, "active": True}), True
        return Watched.model_validate({**own, "since": since}), False

    def _is(self, earlier: Watched) -> bool:
        if earlier.sha256 == self.sha256:
            return earlier.served in (None, self.served)
        # Release 0.1.0 counted git's files in a folder's digest.
        path = self._located.paths.get("model")
        return bool(path and path.is_dir() and digest_path(path, with_git=True) == earlier.sha256)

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
