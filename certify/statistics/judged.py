"""An error rate from a few judged rows, which were drawn with known probabilities."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats, Mask
from certify.bounds.few_labels import FewLabels, judged_bounds, lowest_probability, with_judge
from certify.bounds.share import Bounds
from certify.formats import descriptions
from certify.formats.disclosure import MIN_CELL
from certify.formats.setup import Look
from certify.notices import Notice
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic
from certify.statistics.looks import (
    LOOK,
    PRIORITY,
    Sample,
    Side,
    bounds_so_far,
    samples_at,
    unbroken_run,
)

_COLUMNS = ["turn", "risk", "probability", "asked", "status", "score"]
DETAIL, WITHDRAWN = "detail", "withdrawn error"
"""The column and the value that mark a row which was first judged an error, and then not."""
UNSURE = "unsure"
"""In that column, a row that is an error only because a reviewer was unsure."""
JUDGE, FLAGGED, FINE, NO_WORD = "judge", "1", "0", "-"
"""The column that only a draw of replies has, and the judge's words in it."""


class Standing(NamedTuple):
    """What the unbroken run of judgements shows."""

    estimate: float | None
    bounds: Bounds
    judgements: int
    used_up: bool
    without_unit: int = 0
    remarks: tuple[Notice, ...] = ()
    to_next_look: int = 0
    """The judgements that a fixed draw's next look still lacks."""
    unsure: int = 0
    """The `judgements` that the estimate leaves out."""


def _marked(turns: pa.Table, column: str, value: object) -> Mask:
    if column not in turns.column_names:
        return np.zeros(len(turns), dtype=bool)
    return np.asarray(pc.equal(turns[column], value).fill_null(False).to_numpy(), dtype=bool)


def standing(
    turns: pa.Table, rate: float, alpha: float, limit: float | None, looks: Sequence[Look] = ()
) -> Standing:
    """Return the estimate and the bounds that the judgements so far give.

    A row in doubt is an error for the upper bound, and none for the lower.

    Those are the rows with no prediction, judged unsure, with an error that was withdrawn, or
    excluded for having no unit. The last count twice, since each could stand in place of its unit's
    drawn row. The estimate leaves out all but the withdrawn, which count as they are judged now.

    The bounds are the tightest ever reached, so later judgements can carry the rate past one. It
    then moves with that rate: none passes a limit that it is seen to exceed, if only by "unsure".
    """
    order = np.argsort(numbers := turns["turn"].to_numpy(), kind="stable")
    if not np.array_equal(numbers[order], np.arange(len(turns))):
        raise ValueError("the turns have gaps or repeats")
    kept = ~evidence.has_status(turns, evidence.EXCLUDED) | _marked(turns, evidence.NO_UNIT, True)
    turns = turns.take(order[kept[order]])
    no_unit = evidence.has_status(turns, evidence.EXCLUDED)
    unknown = evidence.has_status(turns, evidence.FAILED) | no_unit
    unsure = _marked(turns, DETAIL, UNSURE) & ~unknown
    in_doubt = unknown | unsure | _marked(turns, DETAIL, WITHDRAWN)
    errors = np.where(evidence.has_status(turns, evidence.SCORED), evidence.scores(turns), np.nan)
    risks, probabilities, asked = (
        turns[name].to_numpy() for name in ("risk", "probability", "asked")
    )
    if bool(looks) != (LOOK in turns.column_names):
        raise ValueError("the turns are of another design than the audit")
    rows = _Rows(risks, probabilities, asked, errors, unknown, no_unit, unsure, in_doubt)
    if looks:
        return _of_looks(rows, samples_at(turns, looks, alpha))
    if JUDGE in turns.column_names:
        words = _marked(turns, JUDGE, FLAGGED), _marked(turns, JUDGE, NO_WORD)
        return _of_replies(rows, *words, rate, alpha, limit)
    return _of_sequence(rows, lowest_probability(rate), alpha, limit)


class _Rows(NamedTuple):
    """The turns in their random order."""

    risks: Floats
    probabilities: Floats
    asked: Mask
    errors: Floats
    """NaN where nobody has judged, and 1 where a reviewer was unsure."""
    unknown: Mask
    """No judgement can tell: it has no prediction, or no unit."""
    no_unit: Mask
    unsure: Mask
    in_doubt: Mask

    def side(self, taken: float) -> Side:
        """Return the rows with each one in doubt `taken` as right, 0, or as wrong, 1."""
        return Side(
            np.where(self.unknown, taken, self.risks),
            np.where(self.in_doubt, taken, self.errors),
            np.where(self.no_unit, 2.0 * taken - 1, 0.0),
        )

    def before(self, count: int) -> Mask:
        """Return so many of the first rows that are not unknown."""
        return np.asarray(~self.unknown & (np.cumsum(~self.unknown) <= count))

    def standing(
        self, run: Mask, chances: Floats, rate_of: Callable[[Floats], float], bounds: Bounds
    ) -> Standing:
        """Add the estimate to the bounds. `rate_of` gives the rate that some errors show.

        The unsure rows of the `run` are taken to be wrong as often as its others.
        """
        sure, highest = run & ~self.unsure, rate_of(self.errors)
        estimate: float | None = highest
        if not sure.any():
            estimate = None
        elif (run & self.unsure).any():
            lowest = rate_of(np.where(self.unsure, 0, self.errors))
            share = float(np.average(self.errors[sure], weights=1 / chances[sure]))
            estimate = lowest + share * (highest - lowest)
        return Standing(
            estimate,
            Bounds(min(bounds.lower, estimate or 0.0), max(bounds.upper, highest)),
            int(run.sum()),
            used_up=False,
            without_unit=int(self.no_unit.sum()),
            unsure=int((run & self.unsure).sum()),
        )

    def sides(self) -> tuple[float, ...]:
        return (0.0, 1.0) if self.in_doubt.any() else (0.0,)


def _of_sequence(rows: _Rows, floor: float, alpha: float, limit: float | None) -> Standing:
    whole = ~rows.unknown

    def known(errors: Floats) -> FewLabels:
        risks, probabilities = rows.risks[whole], rows.probabilities[whole]
        return FewLabels(risks, probabilities, rows.asked[whole], errors[whole], floor=floor)

    so_far = known(rows.errors)
    used_up = bool(so_far.rows == whole.sum())
    if not so_far.labels:
        return Standing(None, Bounds(0.0, 1.0), 0, used_up)
    each = [
        FewLabels(risks, rows.probabilities, rows.asked, errors, floor=floor, shifts=shifts).bounds(
            alpha, limit
        )
        for risks, errors, shifts in map(rows.side, rows.sides())
    ]
    return rows.standing(
        rows.before(so_far.rows) & rows.asked,
        rows.probabilities,
        lambda errors: known(errors).estimate or 0.0,
        Bounds(each[0].lower, each[-1].upper),
    )._replace(used_up=used_up)


def _of_looks(rows: _Rows, samples: list[Sample]) -> Standing:
    """An error that was undone waits, but is not forgotten."""
    risks, judged = rows.risks, ~np.isnan(rows.errors)
    if not (((risks >= 0) & (risks <= 1)).all() and np.isin(rows.errors[judged], (0, 1)).all()):
        raise ValueError("a risk is not from 0 to 1, or a judgement is not 0 or 1")
    waiting, whole = ~judged & ~rows.unknown, ~rows.unknown
    lacking = [int((sample.asked & waiting).sum()) for sample in samples]
    to_next, (run, chances) = next(filter(None, lacking), 0), unbroken_run(samples, waiting)
    if not (run & whole).any():
        return Standing(None, Bounds(0.0, 1.0), 0, not to_next, to_next_look=to_next)
    return rows.standing(
        run & whole,
        chances,
        lambda errors: float(Side(risks, errors).terms(run, chances)[whole].mean().clip(0, 1)),
        bounds_so_far(samples, waiting, rows.side(0.0), rows.side(1.0)),
    )._replace(used_up=not to_next, to_next_look=to_next)


def _of_replies(
    rows: _Rows, flagged: Mask, no_word: Mask, rate: float, alpha: float, limit: float | None
) -> Standing:
    whole, asked = ~rows.unknown, rows.asked

    def known(errors: Floats) -> FewLabels:
        return with_judge(flagged[whole], asked[whole], errors[whole], rows.unknown[whole], rate)

    so_far = known(rows.errors)
    used_up = bool(so_far.rows == whole.sum())
    if not so_far.labels:
        return Standing(None, Bounds(0.0, 1.0), 0, used_up)
    each = [
        judged_bounds(flagged, asked, side.errors, rows.unknown, rate, alpha, limit)
        for side in map(rows.side, rows.sides())
    ]
    reached = rows.before(so_far.rows)
    rated, sure = reached & ~no_word, np.where(rows.unsure, np.nan, rows.errors)
    is_shown = rated.any() and so_far.labels >= MIN_CELL
    remarks = tuple(_judge_errors(flagged[rated], sure[rated])) if is_shown else ()
    return rows.standing(
        reached & asked,
        rows.probabilities,
        lambda errors: known(errors).estimate or 0.0,
        Bounds(each[0].lower, each[-1].upper),
    )._replace(used_up=used_up, without_unit=0, remarks=remarks)


def _judge_errors(flagged: Mask, errors: Floats) -> Iterator[Notice]:
    """All replies had the same chance to be judged, so plain counts need no weights."""
    yield Notice("judge-figure", flagged=flagged.sum(), replies=len(flagged), share=flagged.mean())
    for code, wrong in (
        ("judge-missed", ~flagged[errors == 1]),
        ("judge-false-alarms", flagged[errors == 0]),
    ):
        if len(wrong):
            yield Notice(code, wrong=wrong.sum(), replies=len(wrong), share=wrong.mean())


def unsettled(so_far: Standing, limit: float | None) -> Iterator[Notice]:
    """Yield what the judgements still lack."""
    if not so_far.judgements:
        yield Notice("nothing-scored" if so_far.used_up else "nothing-judged")
    elif limit is not None and so_far.bounds.lower <= limit < so_far.bounds.upper:
        if so_far.to_next_look:
            yield Notice("judge-to-look", judgements=so_far.judgements, more=so_far.to_next_look)
        else:
            code = "sheet-used-up" if so_far.used_up else "judge-more"
            yield Notice(code, judgements=so_far.judgements)
        if so_far.without_unit:
            yield Notice("drawn-rows-without-unit", rows=so_far.without_unit)


def left_out(so_far: Standing) -> list[Notice]:
    """Return what a reader must know of the estimate."""
    return [Notice("judged-unsure", rows=so_far.unsure)] if so_far.unsure else []


class JudgedShare(Statistic[pa.Table]):
    """It stands in for a spec's own statistic where an audit supplies the evidence."""

    description = descriptions.JUDGED_SHARE

    def accumulate(self, records: pa.Table, context: FindingContext) -> pa.Table:
        optional = (DETAIL, JUDGE, LOOK, PRIORITY, evidence.NO_UNIT)
        marks = [name for name in optional if name in records.column_names]
        return records.select([*_COLUMNS, *marks]).filter(pc.is_valid(records["turn"]))

    def merge(self, first: pa.Table, second: pa.Table) -> pa.Table:
        return pa.concat_tables([first, second])

    def measure(self, partial: pa.Table, context: FindingContext) -> list[Measurement]:
        rate, limit = (
            context.setup.scoring[context.requirement.id].judged_at_rate,
            context.requirement.at_most,
        )
        assert rate is not None
        try:
            so_far = standing(partial, rate, context.alpha, limit, context.scoring.judged_looks)
        except (KeyError, ValueError, TypeError) as error:
            raise evidence.BadEvidence(
                f"The evidence of {context.requirement.id} is malformed: {error}."
            ) from error
        obstacles, notes = list(unsettled(so_far, limit)), left_out(so_far)
        if so_far.estimate is None:
            return [Measurement(None, None, so_far.judgements, obstacles=obstacles, notes=notes)]
        return [
            Measurement(
                so_far.estimate,
                so_far.bounds,
                so_far.judgements,
                obstacles=obstacles,
                notes=notes,
                remarks=list(so_far.remarks),
                against=(True, {}),
            )
        ]
