"""The candidates of a comparison, opened on one table, and the rows to compare them on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Ints, Mask
from certify.bounds.draws import uniform
from certify.comparator.candidates import CopySearches, SchemeAssessor, SchemeResult, short_names
from certify.comparator.units import in_time_order, shuffle
from certify.dataset.independence import copy_notices
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Located, Opened, open_target
from certify.dataset.weights import require_weights_stated, weightless_rows
from certify.engine.copies import Copies
from certify.engine.exhibits import exhibits
from certify.engine.messages import naming
from certify.engine.software import software
from certify.engine.time_order import Orders
from certify.errors import InputError
from certify.formats.comparison import Arm, Example, Sampled
from certify.formats.generation import GENERATION
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.target import JOIN
from certify.formats.target_settings import is_url
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics.assumptions import Assumed
from certify.tables.readers import Extract
from certify.tables.times import read_periods

ASSESSED_ROWS = 20_000
"""The candidates are assessed on the scheme's other requirements with at most so many rows."""


class Pool:
    """The candidates, opened on one table, and the rows that they may be compared on."""

    def __init__(
        self,
        located: Mapping[str, Located],
        scheme: ResolvedScheme,
        chosen: Requirement,
        share: float,
        options: RunOptions,
    ) -> None:
        self.located, self.scheme, self.options = located, scheme, options
        others = [item for item in scheme.requirements if item is not chosen]
        self.own = scheme.model_copy(update={"requirements": [chosen]})
        self.rest = scheme.model_copy(update={"requirements": others})
        self.spec, self.names = scheme.specs[chosen.spec], short_names(list(located))
        self.opened: dict[str, Opened] = {}
        for name, item in located.items():
            shared = {"data": next(iter(self.opened.values())).table} if self.opened else {}
            with naming(name):
                self.opened[name] = open_target(
                    replace(item, sources={**item.sources, **shared}), options, all_rows=False
                )
        first = next(iter(self.opened.values()))
        if len({item.dataset.outcomes.task for item in self.opened.values()}) > 1:
            raise InputError(
                "The models mix classifiers and regressors. Compare one kind at a time."
            )
        self.first, self.table, self.dataset = first, first.table, first.dataset
        for name, opened in self.opened.items():
            with naming(name):
                require_weights_stated(opened.dataset)
        self.sampling = Sampling.of(first.dataset, first.table)
        target = first.dataset.target
        if target.time:
            periods = read_periods(first.table, first.dataset.columns[target.time])
            self.units, self.aside = in_time_order(self.sampling, periods, share)
            rows = self.units.rows
            self.assessed = rows[np.argsort(uniform(options.seed, "compare", rows))[:ASSESSED_ROWS]]
        else:
            self.units, self.aside = shuffle(self.sampling, target.max_weight, share, options.seed)
            self.assessed = self.units.first(ASSESSED_ROWS)
        self.order, self.assumed = self.units.rows, Assumed.of(target, scheme)
        self.orders, self._searches = Orders(self.dataset, self.table), CopySearches()

    @cached_property
    def records(self) -> pa.Table:
        """Each row's unit and period, as `orders` takes them."""
        time = self.dataset.target.time
        periods = read_periods(self.table, self.dataset.columns[time]) if time else None
        units = None if self.sampling.units is None else self.sampling.clusters
        return self.orders.records(units, periods)

    @cached_property
    def is_series(self) -> bool:
        """Whether the table is plainly a series that the target does not allow for.

        A random part of it, such as the rows set aside, may no longer look like one.
        """
        course = None if "independent-rows" in self.assumed else self.orders.course(self.records)
        return bool(course and course.is_plain)

    def copies(self, model: str) -> tuple[Copies, list[Notice]]:
        """Return the copies among the rows to compare on, and all notices about model and data."""
        opened, rows = self.opened[model], self.among(self.order)
        notes = list(opened.dataset.notes)
        copies = self._searches.of(self.located[model], opened, rows, notes, self.sampling)
        return copies, [*notes, *copy_notices(copies.independence, self.scheme.conditions)]

    @property
    def is_language(self) -> bool:
        return self.dataset.task.name == GENERATION

    def can_be_named(self, arm: Arm) -> bool:
        """Return whether a target file could name this model, and any table that is joined."""
        own = self.located[arm.model]
        has_name = arm.sha256 or (self.is_language and is_url(own.target.model))
        return bool(has_name) and (not own.target.join or JOIN in own.paths)

    def among(self, rows: Ints) -> Mask:
        return np.isin(np.arange(self.dataset.rows), rows)

    def assess(self, scheme: ResolvedScheme, rows: Ints) -> Iterator[SchemeResult]:
        """Assess each candidate in turn on some of the rows."""
        is_part = len(rows) < self.dataset.rows
        doubts = [Notice("measured-within-series")] if is_part and self.is_series else []
        assessor = SchemeAssessor(
            Extract(self.table, self.among(rows)), scheme, self.options, doubts
        )
        for model, opened in self.opened.items():
            # Copies are rarer in a part. Among all the rows, the assessment finds them itself.
            notes = self.copies(model)[1] if len(rows) < len(self.order) else opened.dataset.notes
            yield assessor.of(self.located[model], opened, notes)

    def standings(self) -> list[SchemeResult]:
        """Return how each candidate stands on the scheme's other requirements."""
        if not self.rest.requirements:
            return [SchemeResult([], []) for _ in self.opened]
        return [item._replace(evidence=None) for item in self.assess(self.rest, self.assessed)]

    def with_values(self, example: Example) -> Example:
        opened, row = list(self.opened.values())[example.arm], example.row
        values = opened.values_of([row])[row]
        if self.is_language:
            target = opened.dataset.target
            titles = {target.prompt: "Prompt", target.label: "Reference"}
            names = filter(None, [*target.media_columns, target.label])
            values = {titles.get(name, f"Option {name}"): values[name] for name in names}
            values["Reply"] = example.answers[0][1]
        shown: dict[str, object] = {"values": values}
        if opened.model and opened.dataset.media:
            rows = self.table.pick(np.array([row]), opened.dataset.needed_columns)
            shown["exhibit"] = exhibits(opened.dataset, opened.model, rows, self.options.seed)[row]
        return example.model_copy(update=shown)

    def software(self) -> dict[str, str]:
        used: dict[str, str] = {}
        for item in self.opened.values():
            used |= software(item.dataset, item.model_facts.kind if item.model_facts else None)
        return used

    def weight_notices(self) -> Iterator[Notice]:
        target, weights = self.dataset.target, self.sampling.weights
        if target.weight and weights is not None:
            yield from weightless_rows(target.weight, weights)
            if target.max_weight is None:
                yield Notice("largest-weight-seen", column=target.weight)

    def sampled(self) -> Sampled | None:
        target, weights = self.dataset.target, self.units.unit_weights
        if self.units.is_plain:
            return None
        return Sampled(
            weight=target.weight or None,
            unit=target.unit,
            time=target.time,
            units=len(self.units),
            effective=round(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0,
        )
