"""Starts a certifying audit: draws its rows, and writes its folder."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.auditor.basis import make_basis
from certify.auditor.cases import StoredCases, stored_cases
from certify.auditor.draws import (
    MIN_ASKED,
    USUAL_RATE,
    eligible_rows,
    order_rows,
    require_judgeable,
    sufficient_rate,
    turns_of,
    wanted_floors,
    with_looks,
    with_picks_counted,
)
from certify.auditor.explainers import PredictedRows
from certify.auditor.origins import AuditTarget, keep_origin, located_of
from certify.auditor.picking import Described, describe
from certify.auditor.pool import Pool
from certify.auditor.replies import (
    as_drawn,
    asked_exchanges,
    random_order,
    replies_to,
    reply_turns,
    require_drawable,
    usual_rate,
)
from certify.auditor.run import new_audit, open_pool
from certify.auditor.standing import Draw
from certify.auditor.store import write_audit
from certify.bounds.fixed_draw import sequential_needs_fewer
from certify.dataset.judges import open_judge
from certify.dataset.weights import require_weights_stated
from certify.engine.calls import make_calls
from certify.errors import DoesNotFit, InputError, SettingError
from certify.files import new_folder
from certify.formats.audit import LEVELS, Audit, Certifying, DrawnReplies, Pick, Progress
from certify.formats.auditor import Auditor
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.generation import GENERATION
from certify.formats.judging import JUDGED_SPECS
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.setup import Look
from certify.models.language.keeping import Replies, keeping_replies
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.scores.judged import judging_of
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.text import listed, quoted

_DRAWABLE = [*LEVELS, *JUDGED_SPECS]
DESIGNS = ("fixed", "sequential")
_MOST_ROWS, _ROWS_PER_JUDGEMENT = 25_000, 20
"""A fixed draw goes through no more, since further rows would save few judgements."""


def require_independent(pool: Pool, scheme: ResolvedScheme) -> None:
    """Stop before anyone judges rows that could not give a pass."""
    target = pool.dataset.target
    require_weights_stated(pool.dataset)
    if target.time and "independent-rows" not in Assumed.of(target, scheme):
        raise InputError(
            "The bounds of a drawn audit take its rows as independent, so it cannot honor the "
            "target's time. Have the outcomes of whole periods recorded, and assess those. Or "
            "replace time with unit, and name a column of periods that are long enough to be "
            "independent, such as weeks."
        )


def start_certifying(
    target: AuditTarget,
    out: Path,
    *,
    scheme: SchemeSource,
    requirement: str,
    rate: float | None,
    budget: int,
    auditor: Path | None,
    show_values: bool,
    options: RunOptions,
    design: str | None = None,
) -> tuple[Audit, Progress]:
    """Draw the rows of a certifying audit and write its folder. Return it and its progress."""
    resolved = load_scheme(scheme)
    eligible = {
        item.id: item for item in resolved.requirements if item.spec in _DRAWABLE and item.limit
    }
    if requirement not in eligible:
        choice = f"Use {listed(eligible, word='or')}." if eligible else "The scheme has none."
        raise InputError(
            f"{quoted(requirement)} is no limit on {listed(_DRAWABLE, word='or')}. {choice}"
        )
    if rate is not None and not 0.01 <= rate <= 1:
        raise InputError(f"--rate is {rate:g}, but must be from 0.01 to 1.")
    if design not in (None, *DESIGNS):
        raise InputError(f"--design is {quoted(design)}. Use {listed(DESIGNS, word='or')}.")
    design = design or (None if rate is None else "sequential")
    with (
        keeping_replies("audit draw", out) as replies,
        new_folder(out) as folder,
        model_scope(options.limits),
    ):
        pool, trained, warnings = open_pool(target, auditor, budget, options, for_draw=True)
        require_independent(pool, resolved)
        request = _Request(
            resolved, eligible[requirement], rate, budget, options.seed, warnings, design
        )
        trained = trained and trained.model_copy(update={"picker": None, "media_embedding": None})
        located = located_of(target)
        with located.document.locating():
            if located.target.task == GENERATION:
                mode, turns, described, cases = _draw_replies(pool, request, replies)
                replies.write(folder)
            else:
                mode, turns, described, cases = _draw_predictions(
                    pool, request, trained, show_values
                )
        audit = new_audit(
            pool,
            described.picks,
            options,
            strategy="known probabilities",
            certifying=mode,
            auditor=trained,
            tolerance=mode.requirement.parameters.get("tolerance"),
            device="cpu",
            show_values=show_values,
            warnings=list(map(str, warnings)),
        )
        draw = Draw(turns, make_basis(located, pool, resolved, audit, turns, options))
        origin = keep_origin(folder, out, target)
        progress = write_audit(folder, audit, described, cases, origin, draw)
    assert progress is not None
    return audit, progress


class _Request(NamedTuple):
    """What a draw is asked for. `warnings` collects what it notices."""

    scheme: ResolvedScheme
    requirement: Requirement
    rate: float | None
    budget: int
    seed: int
    warnings: list[Notice]
    design: str | None
    """None for whichever needs fewer judgements."""

    def sufficient(self, usual: float, rows: int) -> float:
        """Return the rate to draw at, from so many rows."""
        rate = self.rate or usual
        if (needed := sufficient_rate(rate, self.budget, rows)) > rate:
            self.warnings.append(Notice("rate-raised", rate=needed))
        return needed

    def mode(self, rate: float, replies: DrawnReplies | None = None) -> Certifying:
        return Certifying(
            requirement=self.requirement,
            confidence=self.scheme.confidence,
            rate=rate,
            rows=math.ceil(self.budget / rate),
            replies=replies,
        )

    def unplanned(self) -> Certifying:
        """Return a fixed draw that asks about every row, until its looks are planned."""
        usual = self.mode(self.rate or USUAL_RATE)
        rows = max(usual.rows, min(_MOST_ROWS, _ROWS_PER_JUDGEMENT * self.budget))
        rows = self.budget if self.budget < MIN_ASKED else rows
        return usual.model_copy(update={"rows": rows, "looks": [Look(floor=1, share=1)]})

    def most_asked(self, rows: int) -> float:
        """Return about how many of so many rows a fixed draw may ask about."""
        return min(self.budget, self.sufficient(1, rows) * rows)


_Drawn = tuple[Certifying, pa.Table, Described, StoredCases]


def _draw_predictions(
    pool: Pool, request: _Request, trained: Auditor | None, show_values: bool
) -> _Drawn:
    _require_task(request.scheme, request.requirement, pool)
    if request.design != "sequential":
        mode = request.unplanned()
    else:
        mode = request.mode(request.sufficient(USUAL_RATE, int(eligible_rows(pool, 0).sum())))
    require_judgeable(pool, mode)
    ordered, warnings = order_rows(pool, mode, trained, request.seed), request.warnings
    if mode.looks:
        wanted, usual = wanted_floors(ordered, mode), request.mode(USUAL_RATE)
        sheet = USUAL_RATE * min(usual.rows, len(ordered.rows))
        may_choose = request.design is None and min(request.budget, sheet) >= MIN_ASKED
        if may_choose and sequential_needs_fewer(wanted, *ordered.answered(), sheet):
            mode, ordered = usual, ordered.first(usual.rows)
        else:
            mode = with_looks(mode, ordered, wanted, request.most_asked(len(ordered.rows)))
    turns = turns_of(ordered, mode)
    mode = with_picks_counted(mode, turns)
    if weight := pool.dataset.target.weight:
        warnings.append(Notice("drawn-by-weight", column=weight, rows=len(turns)))
    if pool.unanswered:
        warnings.append(Notice("unanswered-in-draw", rows=pool.unanswered, turns=len(turns)))
    wanted = turns["row"].to_numpy()[
        turns["asked"].to_numpy() & ~evidence.has_status(turns, evidence.FAILED)
    ]
    rule = dict(mode.requirement.parameters) if mode.level == 2 else None
    described = describe(pool, wanted, rule, show_values=show_values)
    cases = stored_cases(pool, described.predicted, [], None, with_attributions=False)
    return mode, turns, described, cases


def _draw_replies(pool: Pool, request: _Request, kept: Replies) -> _Drawn:
    """Reviewers get no other column of the table, since any could hold a judge's word."""
    opened, requirement, warnings = pool.opened, request.requirement, request.warnings
    _require_task(request.scheme, requirement, pool)
    if request.design == "fixed":
        raise InputError(
            "Replies are drawn sequentially, so that the draw can learn how far to trust the "
            "judge. Remove --design."
        )
    if pool.label and requirement.spec not in JUDGED_SPECS:
        raise SettingError(
            "The reference answers settle this requirement, so nobody need judge. Assess it, or "
            "remove label.",
            "label",
        )
    judging = judging_of(request.scheme, requirement, pool.dataset.target)
    require_drawable(opened, requirement, judging)
    judge = open_judge(judging.judge, judging.question, opened.subject, warnings)
    order = random_order(opened, judging, request.seed)
    rate = request.sufficient(usual_rate(len(order), requirement), len(order))
    order = order[: math.ceil(request.budget / rate)]
    make_calls(
        kept, opened.dataset.target, lambda _: replies_to(opened, order, judging, judge), None
    )
    replies = replies_to(opened, order, judging, judge)
    mode = request.mode(rate, as_drawn(judging, replies))
    turns = reply_turns(order, replies, mode, request.seed)
    if weight := pool.dataset.target.weight:
        warnings.append(Notice("drawn-by-weight", column=weight, rows=len(turns)))
    if lacking := sum(item.exchange is None for item in replies):
        warnings.append(Notice("replies-not-judgeable", rows=lacking, turns=len(turns)))
    if judging.judge.model and len({item.word for item in replies if item.exchange}) == 1:
        warnings.append(Notice("judge-is-constant"))
    exchanges = asked_exchanges(turns, replies)
    if not exchanges:
        raise InputError(
            f"{pool.table.name}: no whole reply was drawn. certify assess says how many are cut "
            "off, filtered or empty."
        )
    picks = [Pick(row=row, prediction=item.sha256) for row, item in exchanges.items()]
    rows, blank = np.array(list(exchanges)), np.full(len(picks), np.nan)
    none, no_looks = pd.DataFrame(index=pd.RangeIndex(len(picks))), np.zeros((len(picks), 0))
    cases = StoredCases(rows, [p.prediction for p in picks], blank, blank, none, none, no_looks)
    predicted = PredictedRows(
        opened.table.pick(rows, judging.columns(pool.dataset)[-1:]), none, blank, no_looks
    )
    digests = pa.array([item.exchange and item.exchange.sha256 for item in replies], pa.string())
    turns = evidence.with_column(turns, "prediction", pa.chunked_array([digests]))
    return mode, turns, Described(picks, predicted, {}, {}, exchanges), cases


def _require_task(scheme: ResolvedScheme, requirement: Requirement, pool: Pool) -> None:
    spec, task = scheme.specs[requirement.spec], pool.dataset.task
    if not task.fits(spec):
        raise DoesNotFit(Notice("other-task", spec=spec.id, expected=spec.tasks[0], task=task.name))
