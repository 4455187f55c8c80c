"""Outcomes that do harm, and rules that must hold for every input."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.formats.declarations import Condition, Hazard, Rule
from certify.inputs.declared import meets, one_column
from certify.inputs.layout import Layout
from certify.inputs.space import Quantity
from certify.scores.batch import Batch
from certify.scores.conditions import (
    outcomes_meeting,
    review_outcomes,
    review_when,
    rows_meeting,
    unsure_rows,
)
from certify.scores.outcomes import beyond_tolerance
from certify.scores.registry import Scores, each_of, register
from certify.scores.search import Judged, Searched, Variants, in_turn, one_of, search
from certify.stats.arrays import Floats, Ints
from certify.text import quoted


def _review_hazards(layout: Layout, *, hazards: Mapping[str, Hazard]) -> Iterable[str]:
    for title, hazard in hazards.items():
        review_when(layout, title, hazard.when)
        if hazard.answer is None and layout.outcomes.task != "regression":
            raise DoesNotFit(f"The outcomes are classes, so {quoted(title)} must name an answer.")
        if hazard.needs_truth and layout.target.label is None:
            raise DoesNotFit(
                f'{quoted(title)} needs the true outcomes. Add "label: COLUMN" to the target.'
            )
        for condition in filter(None, (hazard.truth, hazard.answer)):
            review_outcomes(layout, title, condition)
    return []


def _occurs(batch: Batch, hazard: Hazard) -> Floats:
    answers, at_risk = batch.predictions, rows_meeting(batch, hazard.when)
    if hazard.truth is not None:
        at_risk &= outcomes_meeting(batch, hazard.truth, batch.labels) | np.isnan(batch.labels)
    if hazard.answer is not None:
        harm = outcomes_meeting(batch, hazard.answer, answers)
    elif hazard.over_by is not None:
        harm = (answers > batch.labels) & beyond_tolerance(answers, batch.labels, hazard.over_by)
    else:
        most = hazard.under_by or 0
        harm = (answers < batch.labels) & beyond_tolerance(answers, batch.labels, most)
    return np.where(at_risk, harm, np.nan)


@register(review=_review_hazards)
def hazardous_outcome(batch: Batch, *, hazards: Mapping[str, Hazard]) -> Scores:
    """For each hazard, among the rows at risk of it, 1 where it occurs."""
    scores = each_of({title: _occurs(batch, hazard) for title, hazard in hazards.items()})
    free = [title for title, hazard in hazards.items() if not hazard.needs_truth]
    unsure = unsure_rows(batch, {title: hazard.when for title, hazard in hazards.items()})
    return replace(scores, label_decides=["values"], label_free=free, unsure=unsure)


def _conditions(layout: Layout, rule: Rule) -> list[tuple[str, Condition]]:
    return [(one_column(layout.target, n, layout.columns), item) for n, item in rule.when.items()]


def _review_rules(layout: Layout, *, rules: Mapping[str, Rule]) -> Iterable[str]:
    assert layout.features is not None
    for title, rule in rules.items():
        review_when(layout, title, rule.when)
        review_outcomes(layout, title, rule.answer)
        for column, _ in _conditions(layout, rule):
            if column not in layout.features.used:
                raise DoesNotFit(
                    f"The rule {quoted(title)} depends on {quoted(column)}, which the model does "
                    "not use. Declare a hazard instead, to measure it on the real rows."
                )
    return []


def _numbers_meeting(quantity: Quantity, condition: Condition | None, draws: Floats) -> Floats:
    """Half of them lie on the range's two ends, where rules break first."""
    if condition is not None and condition.blank:
        return np.full(len(draws), np.nan)
    if condition is not None and condition.one_of:
        return one_of(pd.to_numeric(np.array(condition.one_of), errors="coerce"), draws)
    low, high = quantity.low, quantity.high
    if condition is not None and condition.is_range:
        least = _inside(condition.low, 1, condition.above is not None, quantity)
        most = _inside(condition.high, -1, condition.below is not None, quantity)
        reach = max(quantity.spread, 1.0 if quantity.whole else 0.0)
        if most < low:  # The rule is about inputs that the data lacks.
            low = max(most - reach, 0.0 if most >= 0 else -np.inf)
        if least > high:
            high = least + reach
        low, high = max(low, least), min(high, most)
    numbers: Floats = (low + (2 * draws - 0.5) * (high - low)).clip(low, high)
    return np.round(numbers) if quantity.whole else numbers


def _inside(end: float, way: int, is_open: bool, quantity: Quantity) -> float:
    """The first valid number past a range's end."""
    if not np.isfinite(end):
        return end
    end += way * is_open * 1e-6 * max(abs(end), quantity.spread, 1e-6)
    return float(way * np.ceil(way * end)) if quantity.whole else end


def _counterexamples(batch: Batch, title: str, rule: Rule, queries: int) -> Searched:
    space, inputs, conditions = batch.space, batch.inputs, _conditions(batch.layout, rule)
    quantities, asked = list(space.quantities.values()), dict(conditions)

    def meet_all(frame: pd.DataFrame, columns: Iterable[str]) -> np.ndarray:
        met = [meets(item, frame[name]) for name, item in conditions if name in columns]
        return np.asarray(np.all([np.ones(len(frame), dtype=bool), *met], axis=0))

    allowed: list[Ints] = [
        item.values[meet_all(space.pool.take(item.values), item.columns)]
        for item in space.categories
    ]
    if not all(map(len, allowed)):
        raise DoesNotFit(f"No row of the data has the values that {quoted(title)} asks for.")

    def redraw(variants: Variants, unit: int, wanted: np.ndarray, draws: Floats) -> None:
        if unit < len(quantities):
            item = quantities[unit]
            numbers = _numbers_meeting(item, asked.get(item.column), draws[wanted])
            variants.numbers[wanted, unit] = numbers
        else:
            unit -= len(quantities)
            variants.donors[wanted, unit] = one_of(allowed[unit], draws[wanted])

    def propose(variants: Variants, query: int) -> None:
        turn, draws = in_turn(batch, len(space.units), query), batch.uniform(f"value/{query}")
        for unit in np.unique(turn):
            redraw(variants, unit, turn == unit, draws)

    def judge(frame: pd.DataFrame) -> Judged:
        answers = batch.predict(frame)
        counts = meet_all(frame, space.used) & ~np.isnan(answers)
        if batch.is_regression:
            nearness = np.maximum(rule.answer.low - answers, answers - rule.answer.high)
        elif batch.layout.has_probabilities:
            nearness = batch.support(frame, ~meets(rule.answer, pd.Series(batch.classes)))
        else:
            nearness = np.zeros(len(frame))
        broken = counts & ~outcomes_meeting(batch, rule.answer, answers)
        return Judged(broken, np.where(counts, nearness, np.nan))

    start = Variants.unchanged(batch)
    for unit, columns in enumerate(space.units):
        redraw(start, unit, ~meet_all(inputs, columns), batch.uniform(f"start/{unit}"))
    return search(batch, start, propose, judge, queries)


@register(review=_review_rules, alters=True)
def broken_rule(batch: Batch, *, rules: Mapping[str, Rule], queries: int) -> Scores:
    """For each rule, 1 where a search that starts at the row finds a counterexample."""
    found = {title: _counterexamples(batch, title, rule, queries) for title, rule in rules.items()}
    details = [
        "; ".join(f"{t}: {item.changes[row]}" for t, item in found.items() if item.found[row])
        or None
        for row in range(batch.size)
    ]
    scores = {t: np.where(s.tried | batch.unanswered, s.found, np.nan) for t, s in found.items()}
    return each_of(scores, details)
