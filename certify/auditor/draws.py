"""Draws rows with known probabilities, so that judging them gives an error rate."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from certify.auditor.explainers import NO_COLUMNS
from certify.auditor.pool import UNTOLD_TASK, Pool
from certify.auditor.saved import screen_of
from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform
from certify.bounds.few_labels import inclusion_probabilities
from certify.bounds.fixed_draw import (
    first_looks,
    floors_for_limit,
    planned_looks,
    priorities_of,
    probabilities_at,
)
from certify.dataset.binding import Dataset
from certify.dataset.independence import draw_units
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Opened
from certify.errors import DoesNotFit, SettingError
from certify.files import digest_json
from certify.formats.audit import ERRORS_AT, Certifying, Deciding, JudgedAudit
from certify.formats.auditor import Auditor
from certify.formats.setup import Look
from certify.notices import Notice
from certify.scores.batch import review_tolerance
from certify.scores.reasoning import review_reasoning
from certify.scores.registry import with_own
from certify.statistics import records as evidence
from certify.statistics.judged import DETAIL, UNSURE, WITHDRAWN
from certify.statistics.looks import LOOK, PRIORITY

MIN_ASKED, USUAL_RATE = 30, 0.2


def eligible_rows(pool: Pool | Opened, seed: int, among: Mask | None = None) -> Mask:
    """Draw rows that are a plain sample of real use, so that their judgements need no weights.

    A unit gives one random row, whose chance of an error is the unit's error rate. With weights,
    that row is drawn by its weight, and is kept in proportion to its unit's. With `among`, a unit
    gives one of those rows, however many others it has.
    """
    dataset, target = pool.dataset, pool.dataset.target
    if not target.weight and among is None:
        return draw_units(dataset, pool.table, seed)
    sampling = Sampling.of(dataset, pool.table)
    if sampling.without_unit.any():
        raise SettingError(
            f"Row {sampling.without_unit.argmax()} (from 0) has no unit, and a draw by weight "
            "needs every row's, since a unit has the mean weight of its rows. Supply them.",
            "unit",
        )
    among = np.ones(dataset.rows, dtype=bool) if among is None else among
    drawn = sampling.one_of_each_unit(among, seed, weighted=True)
    if not target.weight:
        return drawn
    heaviest = target.max_weight or sampling.largest_weight or 1.0
    draws = uniform(seed, "audit/weight", np.arange(dataset.rows))
    return np.asarray(drawn & (draws * heaviest < sampling.cluster_weights[sampling.clusters]))


def sufficient_rate(rate: float, budget: int, rows: int) -> float:
    """Return the rate, raised until it asks about 30 rows, so that no draw comes out empty."""
    return 1.0 if budget < MIN_ASKED else min(1.0, max(rate, MIN_ASKED / max(1, rows)))


def has_rule(dataset: Dataset, mode: Certifying) -> bool:
    """Return whether the audit is about reasoning, and a rule says which reasons are wrong."""
    given = mode.requirement.parameters
    own = dataset.media.is_marked if dataset.media else dataset.target.reasoning
    return mode.level == 2 and bool(own or given.get("irrelevant") or given.get("forbidden"))


def require_judgeable(pool: Pool, mode: Certifying) -> None:
    """Raise if the requirement lacks anything but a label or a rule, which people replace."""
    given: dict[str, Any] = dict(mode.requirement.parameters)
    dataset, target = pool.dataset, pool.dataset.target
    if mode.requirement.within:
        raise DoesNotFit(Notice("segments-not-judged"))
    if mode.level == 1:
        has_no_use = list(review_tolerance(dataset, **given))
        if (
            has_no_use
            and target.prediction
            and not (target.task or target.named_outcomes)
            and dataset.columns[target.prediction].kind == "number"
        ):
            raise SettingError(UNTOLD_TASK, "prediction")
    elif dataset.features is None:
        raise DoesNotFit(Notice("judging-needs-model"))
    elif not pool.explainer.can_explain:
        raise DoesNotFit(Notice("judging-needs-heat-maps"))
    elif has_rule(dataset, mode):
        with_own(review_reasoning, dataset, given)


class Ordered(NamedTuple):
    """The first rows of a random order, before it is drawn who is asked."""

    seed: int
    rows: Ints
    risks: Floats
    priorities: Floats
    """For a fixed draw. None is under 1."""
    predictions: list[str | None]

    def first(self, rows: int) -> "Ordered":
        seed, numbers, risks, priorities, predictions = self
        return Ordered(seed, numbers[:rows], risks[:rows], priorities[:rows], predictions[:rows])

    def answered(self) -> tuple[Floats, Floats]:
        """Return the risks and the priorities of the rows that have a prediction."""
        has_one = np.array([text is not None for text in self.predictions], dtype=bool)
        return self.risks[has_one], self.priorities[has_one]


def draw_turns(pool: Pool, mode: Certifying, auditor: Auditor | None, seed: int) -> pa.Table:
    """Return a draw's rows, each with its risk and whether a person is asked."""
    return turns_of(order_rows(pool, mode, auditor, seed), mode)


def order_rows(pool: Pool, mode: Certifying, auditor: Auditor | None, seed: int) -> Ordered:
    """Return the rows to go through. A fixed draw's are those of a sequential one's usual rate.

    Risks that knew who will be asked could fake any rate. So the draws depend on everything that
    the risks depend on, and none of that can be fitted to them.
    """
    facts = pool.opened.model_facts
    learned = auditor and auditor.model_dump(
        mode="json", include={"screen", "embedding", "classes"}
    )
    weighting = ["weight", "max_weight"] if pool.dataset.target.weight else []
    keys = {"read", "unit", *weighting}
    target = pool.dataset.target.model_dump(mode="json", include=keys, exclude_defaults=True)
    if (join := pool.dataset.target.join) and (joined := pool.joined(auditor)):
        target["join"] = [join.model_dump(mode="json", exclude={"data"}), joined.sha256]
    seed = int(
        digest_json(
            [
                seed,
                facts and [facts.sha256, facts.inputs],
                pool.opened.data_facts.sha256,
                learned,
                target,
                Deciding.of(pool.dataset.target).model_dump(mode="json", exclude_defaults=True),
                pool.dataset.outcomes.task,
                mode.level,
                USUAL_RATE if mode.looks else mode.rate,
                mode.requirement.at_most,
            ]
        )[:13],
        16,
    )
    rows = np.flatnonzero(eligible_rows(pool, seed))
    order = rows[np.argsort(uniform(seed, "audit/order", rows), kind="stable")][: mode.rows]

    screen = screen_of(auditor) if auditor else None
    if screen:
        pool.also_show(screen[1])
    in_order, risks = np.isin(np.arange(pool.dataset.rows), order), np.ones(pool.dataset.rows)
    texts: dict[int, str] = {}
    has_risks = bool(screen) or (mode.level == 1 and pool.has_probabilities)
    for part in pool.table.batches():
        if in_order[part.numbers].any():
            predicted = pool.predict(part.where(in_order[part.numbers]))
            if not len(predicted.answers):
                continue
            if auditor and screen:
                risk = screen[0].risk(pool.cases(predicted, screen[1], auditor.classes))
            elif has_risks:
                risk = 1 - pool.cases(predicted, NO_COLUMNS, pool.classes).confidence
            else:
                risk = np.full(len(predicted.answers), mode.requirement.at_most)
            risks[predicted.rows.numbers] = np.nan_to_num(risk, nan=0.5).clip(0, 1)
            texts.update(
                zip(
                    predicted.rows.numbers.tolist(),
                    map(pool.prediction_text, predicted.answers),
                    strict=True,
                )
            )
    priorities = priorities_of(risks[order]) if has_risks else np.ones(len(order))
    return Ordered(seed, order, risks[order], priorities, list(map(texts.get, order.tolist())))


def wanted_floors(ordered: Ordered, mode: Certifying) -> Floats:
    """Return the floor that each look needs, for a likely pass of the requirement's limit."""
    return floors_for_limit(*ordered.answered(), mode.requirement.at_most or 0, 1 - mode.confidence)


def with_looks(mode: Certifying, ordered: Ordered, wanted: Floats, budget: float) -> Certifying:
    """Return the draw with its looks planned, as near the `wanted` floors as the budget allows."""
    planned = planned_looks(wanted, ordered.priorities, budget)
    looks = [Look(floor=floor, share=share) for floor, share in planned]
    rate = float(probabilities_at(looks[-1].floor, ordered.priorities).mean())
    return mode.model_copy(update={"looks": looks, "rate": rate})


def turns_of(ordered: Ordered, mode: Certifying) -> pa.Table:
    """Draw who is asked. A fixed draw's rows come look by look, as they do on the sheet.

    Its draws depend on its size and looks, so that none can be changed once judgements are seen.
    """
    seed, rows, risks, priorities, predictions = ordered
    columns: dict[str, Any] = {
        "row": rows,
        "status": ["failed" if text is None else "not_applicable" for text in predictions],
        "turn": np.arange(len(rows)),
        "risk": risks,
    }
    texts = {"prediction": pa.array(predictions, pa.string())}
    if not mode.looks:
        probabilities = inclusion_probabilities(risks, mode.rate)
        asked = uniform(seed, "audit/ask", rows) < probabilities
        return pa.table(columns | {"probability": probabilities, "asked": asked} | texts)
    plan = [len(rows), *([look.floor, look.share] for look in mode.looks)]
    seed = int(digest_json([seed, plan])[:13], 16)
    floors = [look.floor for look in mode.looks]
    first = first_looks(uniform(seed, "audit/ask", rows), floors, priorities)
    columns |= {"probability": probabilities_at(floors[-1], priorities), "asked": first > 0}
    turns = pa.table(columns | texts | {LOOK: first, PRIORITY: priorities})
    return turns.take(np.argsort(np.where(first, first, len(floors) + 1), kind="stable"))


def with_picks_counted(mode: Certifying, turns: pa.Table) -> Certifying:
    """Return the draw with the place on the sheet at which each look comes."""
    if not mode.looks:
        return mode
    first = turns[LOOK].to_numpy()[~evidence.has_status(turns, evidence.FAILED)]
    counts = np.bincount(first, minlength=len(mode.looks) + 1)[1:]
    return mode.model_copy(update={"picks_by_look": np.cumsum(counts).tolist()})


def with_judgements(
    turns: pa.Table, judged: JudgedAudit, wrong_anyway: Collection[int], unsure_fails: bool = False
) -> pa.Table:
    """Return the turns with scores. A row is an error if any one reviewer says so, or is unsure.

    The unsure ones are marked, and count towards no failure, unless `unsure_fails`.
    """
    assert judged.audit.for_one_limit is not None
    rows, failed = turns["row"].to_numpy(), evidence.has_status(turns, evidence.FAILED)
    scored = turns["asked"].to_numpy() & ~failed & np.isin(rows, list(judged.judged))
    errors = ERRORS_AT[judged.audit.for_one_limit.level]
    wrong = np.isin(rows, [*judged.rows_called([*errors, "unsure"]), *wrong_anyway])
    status = pa.array(["not_applicable", "scored", "failed"]).take(scored + 2 * failed)
    turns = turns.set_column(turns.column_names.index("status"), "status", status)
    turns = turns.append_column("score", evidence.numbers(np.where(scored, wrong, np.nan)))
    details = {WITHDRAWN: scored & ~wrong & np.isin(rows, list(judged.withdrawn(errors)))}
    if judged.audit.for_one_limit.looks:
        once = np.isin(rows, [item.row for item in judged.judgements if item.judgement in errors])
        details[WITHDRAWN] |= once & ~scored & ~failed & turns["asked"].to_numpy()
    if not unsure_fails:
        sure = np.isin(rows, [*judged.rows_called(errors), *wrong_anyway])
        details[UNSURE] = scored & wrong & ~sure
    marks = np.select(list(details.values()), list(range(len(details))), -1)
    if (marks < 0).all():
        return turns
    return turns.append_column(
        DETAIL, pa.array(list(details)).take(pa.array(marks, mask=marks < 0))
    )
