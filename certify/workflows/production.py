"""A deployed model or a candidate, and how it is scored on a batch of production rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from certify.errors import DoesNotFit
from certify.evidence.engine import score_batch
from certify.evidence.independence import draw_units, row_hashes
from certify.evidence.plan import Plan, make_plan
from certify.files import digest_bytes
from certify.formats.scheme import ResolvedScheme
from certify.inputs.layout import Layout, bind
from certify.inputs.tables import Table
from certify.workflows.measuring import Options
from certify.workflows.targets import Located, open_target

Records = dict[str, pa.Table | DoesNotFit]


class Runner:
    """The target's own data fixes the classes, the protected values and what scores prepare."""

    def __init__(
        self, name: str, located: Located, scheme: ResolvedScheme, options: Options
    ) -> None:
        self.name, self._located, self._seed = name, located, options.seed
        with located.document.locating():
            self._opened = opened = open_target(located, trust_model_code=options.trust_model_code)
            everything = np.ones(opened.layout.rows, dtype=bool)
            plan, scoring = make_plan(
                scheme, opened.layout, opened.model, opened.table, everything, options.seed
            )
        self.sha256 = opened.model_facts.sha256 if opened.model_facts else None
        self.jobs = {job.id: replace(job, held_out=0.0) for job in plan.jobs}
        self.problems = {name: item.problem for name, item in scoring.items() if item.problem}

    def bind(self, table: Table) -> Layout:
        """A batch may come without the label column."""
        target = self._located.target
        if target.label not in table.columns:
            target = target.model_copy(update={"label": None})
        with self._located.document.locating():
            layout = bind(target, table, self._opened.model, like=self._opened.layout)
            if self._opened.model and layout.features:
                head = next(table.batches(list(layout.features.inputs), 2000))
                layout.notes.extend(self._opened.model.inspect(layout.features.frame(head.cells)))
        return layout

    def records(
        self, table: Table, layout: Layout, start: int, labelled_only: bool
    ) -> Iterator[Records]:
        """Rows are numbered from `start`, so that no two batches share their random draws."""
        jobs = tuple(
            job for job in self.jobs.values() if not labelled_only or "label" in job.spec.needs
        )
        plan, drawn = (
            Plan(layout, self._seed, jobs),
            draw_units(layout, table, self._seed, layout.notes),
        )
        for rows in table.batches(layout.needed_columns):
            counted_on = rows._replace(numbers=rows.numbers + start)
            yield score_batch(plan, self._opened.model, counted_on, drawn[rows.numbers])


@dataclass(frozen=True)
class Identity:
    """What a batch holds, whatever its file's name, format or order of columns."""

    content: str
    without_labels: str
    has_labels: bool


def identify(table: Table, layout: Layout) -> Identity:
    def digest(names: list[str]) -> str:
        hashes = row_hashes(table, [layout.columns[name] for name in sorted(names)])
        return digest_bytes(hashes.astype("<u8").tobytes())

    label = layout.vocabulary.label
    others = digest([name for name in table.columns if name != layout.target.label])
    if label is None or label.column.kind == "empty":
        return Identity(others, others, has_labels=False)
    return Identity(
        digest_bytes((others + digest([label.column.name])).encode()), others, has_labels=True
    )
