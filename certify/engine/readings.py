"""One reading of a requirement's evidence: what its rows show, and the verdict on that."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.verdicts import WORST_FIRST, Verdict
from certify.dataset.independence import independence_notices
from certify.dataset.outcomes import MAX_CLASSES
from certify.engine.verdicts import Rows, reach_verdict
from certify.formats.report import GroupValues, Segment
from certify.formats.setup import Setup
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.statistics import FindingContext, Measurement, Statistic, find_statistic
from certify.statistics import records as evidence
from certify.statistics.codes import distinct_rows, is_among, replaced
from certify.statistics.judged import JudgedShare
from certify.statistics.time_blocks import in_time

MAX_FAILED_ROWS = 20

UNSETTLED_BY: dict[AssumptionId, str] = {
    "small-groups-not-covered": "unsettled-by-small-groups",
    "groups-missing-at-random": "unsettled-by-groups",
    "labels-missing-at-random": "unsettled-by-labels",
    "independent-rows": "unsettled-by-units",
}

View = Callable[[pa.Table], pa.Table]
"""Changes a batch of evidence, to see whether a verdict holds for it too."""


@dataclass
class Overview:
    """What any evidence shows, whatever its statistic."""

    statuses: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    predictions: set[object] = field(default_factory=set)
    counted: int = 0
    unknown: int = 0
    failed_rows: list[int] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    severest: float = -np.inf

    @classmethod
    def of_all(cls, parts: Iterable["Overview"]) -> "Overview":
        total = cls()
        for part in parts:
            total.statuses.update(part.statuses)
            total.flags.update(part.flags)
            total.predictions |= part.predictions
            total.counted += part.counted
            total.unknown += part.unknown
            total.failed_rows = sorted(total.failed_rows + part.failed_rows)[:MAX_FAILED_ROWS]
            total.columns = part.columns
            total.severest = max(total.severest, part.severest)
        return total

    def is_constant(self, context: FindingContext) -> bool:
        """Return whether every row got the same decision."""
        if "favorable" in context.spec.needs:
            favorable = context.setup.outcomes.favorable
            return len({value in favorable for value in self.predictions}) == 1
        return len(self.predictions) == 1


@dataclass(frozen=True)
class Reading:
    """With `within`, the measurements are those of the worst segment."""

    overview: Overview
    measurements: list[Measurement]
    verdict: Verdict
    worst: Measurement
    blocks: list[Notice]
    notes: list[Notice]
    to_pass: list[Measurement]
    """All the measurements that must meet the limit, in whichever segment."""
    suspects: list[Notice]
    """What may be all that keeps it from a verdict. Each names the assumption that would tell."""
    hints: list[Notice] = field(default_factory=list)
    """What else its reader should know if it is inconclusive."""
    segment: GroupValues | None = None
    segments: list[Segment] = field(default_factory=list)


def run_notices(setup: Setup) -> list[Notice]:
    """Return what was noticed about the model and the data. It bears on every finding."""
    attached = [notice for item in setup.attachments for notice in item.notices]
    return [*setup.notes, *attached, *independence_notices(setup)]


def statistic_of(context: FindingContext) -> Statistic[Any]:
    is_judged = context.scoring.judged_at_rate
    return in_time(JudgedShare() if is_judged else find_statistic(context.spec.statistic), context)


def batches(
    path: Path, context: FindingContext, view: View | None, coded: bool = False
) -> Iterator[pa.Table]:
    """Yield the evidence, or a view of it. A view is for evidence that has been read before."""
    rows = context.setup.data.rows
    found = evidence.read_records(path, rows, checked=view is not None, coded=coded)
    return map(view, found) if view else found


def for_view(context: FindingContext, view: View | None) -> FindingContext:
    """A view is read for its verdict and its figure, and its groups are listed nowhere."""
    return replace(context, needs_group_bounds=False) if view else context


def read_whole(path: Path, context: FindingContext, view: View | None = None) -> Reading:
    """Measure all rows together, and decide."""
    context, statistic, overview = for_view(context, view), statistic_of(context), Overview()
    parts = batches(path, context, view, statistic.takes_codes)
    observed = (observe(part, context, overview) for part in parts)
    total = reduce(statistic.merge, (statistic.accumulate(part, context) for part in observed))
    measurements = statistic.measure(
        total, replace(context, displaced=overview.statuses["no_unit"])
    )
    rows = Rows(overview.counted, overview.unknown, overview.is_constant(context))
    return decide(measurements, overview, rows, shared_notices(overview, context), context)


def decisions(records: pa.Table, spec: Spec, target: Target) -> pa.ChunkedArray:
    """Return what tells whether a model is constant.

    Neither other words around one answer nor a few broken replies make answers vary.
    """
    found = records["prediction"]
    by_answer = spec.inputs == ["prompt"] or spec.property.split(".")[0] == "fairness"
    if by_answer and evidence.ANSWER in records.column_names:
        is_complete = pc.equal(records[evidence.REPLY_STATE].cast(pa.string()), "complete")
        replies = pc.if_else(is_complete, found.cast(pa.string()), None)
        found = records[evidence.ANSWER] if target.match else replies
    excluded = evidence.has_status(records, evidence.EXCLUDED)
    return (found.filter(~excluded) if excluded.any() else found).drop_null()


def observe(records: pa.Table, context: FindingContext, overview: Overview) -> pa.Table:
    """Add a batch to the overview, and return it as the statistic is to see it."""
    assumed, overview.columns = context.assumed, records.column_names
    if len(overview.predictions) < 2 or "favorable" in context.spec.needs:
        predictions = decisions(records, context.spec, context.setup.target)
        overview.predictions.update(pc.unique(predictions)[:MAX_CLASSES].to_pylist())
    overview.counted += int(evidence.counted(records).sum())
    overview.flags.update({f: int(evidence.flagged(records, f).sum()) for f in evidence.FLAGS})
    failed = records["row"].to_numpy()[evidence.has_status(records, evidence.FAILED)]
    overview.failed_rows += failed[: MAX_FAILED_ROWS - len(overview.failed_rows)].tolist()
    if "severity" in records.column_names:
        severest = np.fmax.reduce(records["severity"].to_numpy(), initial=overview.severest)
        overview.severest = float(severest)

    no_unit = evidence.flagged(records, evidence.NO_UNIT)
    no_unit &= "independent-rows" not in assumed and statistic_of(context).sampled
    statuses = records["status"].filter(~no_unit) if no_unit.any() else records["status"]
    for (status,), rows in distinct_rows([statuses]):
        overview.statuses[status] += rows
    overview.statuses["no_unit"] += int(no_unit.sum())

    excused = ["unlabelled"] if "labels-missing-at-random" in assumed else []
    excused += [evidence.NO_GROUP] if "groups-missing-at-random" in assumed else []
    records = restated(records, excused, "not_applicable")
    overview.unknown += int(evidence.unknown(records).sum())
    return evidence.without(records, no_unit)


def restated(records: pa.Table, old: list[str], new: str) -> pa.Table:
    """Return the records with another status in place of these, in each of their parts too."""
    for name in evidence.status_columns(records) if old else ():
        status = replaced(records[name], is_among(records[name], old), new)
        records = evidence.with_column(records, name, status)
    return records


def decide(
    measurements: list[Measurement],
    overview: Overview,
    rows: Rows,
    notices: Sequence[Notice],
    context: FindingContext,
) -> Reading:
    """Give each measurement its verdict, and return the reading in which the worst decides."""
    decided = [
        reach_verdict(
            None if item.estimate is None else item.bounds,
            context.requirement.limit,
            context.spec,
            rows,
            [*notices, *item.obstacles, *item.notes],
            context.assumed,
        )
        for item in measurements
    ]
    each = [(own.verdict, item) for own, item in zip(decided, measurements, strict=True)]
    verdict, worst = min(each, key=lambda pair: rank(pair[0], pair[1], context))
    is_blank = overview.statuses["unlabelled"] and not context.judged
    helping = [name for item in measurements for name in item.would_help]
    helping += ["labels-missing-at-random"] if is_blank else []
    helping += ["independent-rows"] if overview.statuses["no_unit"] else []
    return Reading(
        overview,
        measurements,
        verdict,
        worst,
        blocks=list(dict.fromkeys(block for item in decided for block in item.blocks)),
        notes=[note for item in measurements for note in item.notes],
        to_pass=measurements,
        suspects=[Notice(UNSETTLED_BY[name]) for name in dict.fromkeys(helping)],
    )


def rank(verdict: Verdict, item: Measurement, context: FindingContext) -> tuple[int, float, float]:
    """The worst verdict first. Among inconclusive ones, bounds that meet the limit come last."""
    sign, limit = 1 if context.spec.better == "higher" else -1, context.requirement.limit
    meets = bool(limit and item.bounds and all(map(limit.holds, item.bounds)))
    estimate = -np.inf if item.estimate is None else sign * item.estimate
    return WORST_FIRST.index(verdict), meets, estimate


def shared_notices(overview: Overview, context: FindingContext) -> list[Notice]:
    """Return what the run, the scheme's conditions and the scoring mean for every measurement."""
    return [*_conditions(overview, context), *context.scoring.notes]


def _conditions(overview: Overview, context: FindingContext) -> Iterator[Notice]:
    setup, conditions = context.setup, context.setup.scheme.conditions
    sampled = statistic_of(context).sampled
    yield from (item for item in run_notices(setup) if sampled or item.effect != "voids")
    audited = max((item.judged for item in setup.attachments), default=0)
    if audited < conditions.min_audited:
        yield Notice("too-few-audited", least=conditions.min_audited, judged=audited)
    if not sampled:
        return
    rows = context.rows - overview.statuses["no_unit"]
    if (units := setup.independence.units) is not None:
        rows = units + setup.independence.without_unit * ("independent-rows" in context.assumed)
    if rows < conditions.min_rows:
        yield Notice("too-few-rows", least=conditions.min_rows, rows=rows)
    among = setup.data.rows - overview.statuses["excluded"]
    unlabelled = overview.statuses["unlabelled"]
    if judged := context.judged:  # Nobody is asked about a row that has no prediction.
        among, unlabelled = among * judged.rows // setup.data.rows, min(unlabelled, judged.in_doubt)
    share = min(1.0, unlabelled / max(1, among))
    if share > conditions.max_unlabelled:
        yield Notice("too-many-unlabelled", share=share, most=conditions.max_unlabelled)
