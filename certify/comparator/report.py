"""A comparison's result as sentences, and its dossier."""

import math

import numpy as np

from certify.dossier import sentences
from certify.dossier.assessment import assumption_list
from certify.dossier.charts import Line
from certify.dossier.html import render
from certify.dossier.numbers import Figures, Unit, exact, rounded
from certify.formats.comparison import Arm, Comparison, Elimination, Thompson
from certify.formats.disclosure import published
from certify.formats.report import Finding
from certify.text import joined, plural, quoted

POINTS = Unit(100, 1, "")


def arm_figures(comparison: Comparison, arm: Arm, *, for_a_page: bool = False) -> list[Figures]:
    """The compared requirement first, then the others. A page gives away no small cell."""
    scheme, compared = comparison.scheme, comparison.compared
    own = Finding(
        requirement=compared.id,
        spec=compared.spec,
        verdict=arm.verdict,
        estimate=arm.estimate,
        lower=arm.lower,
        upper=arm.upper,
        n=arm.draws,
    )
    asked = {item.id: item for item in scheme.requirements}
    findings = published([own, *arm.others], scheme) if for_a_page else [own, *arm.others]
    return [
        Figures(item, asked[item.requirement], scheme.specs[item.spec], scheme.confidence)
        for item in findings
    ]


def headline(comparison: Comparison) -> str:
    winner, on = comparison.winning_arm, quoted(comparison.requirement)
    if winner is None:
        return (
            f"The {plural(comparison.pool, 'row')} ran out before one of the "
            f"{len(comparison.arms)} models could be named the best on {on}."
        )
    return f"Of {len(comparison.arms)} models, {winner.name} wins on {on}."


def assurance(comparison: Comparison) -> str:
    rule, simulated = comparison.rule, comparison.reliability
    draws = sum(arm.draws for arm in comparison.arms)
    if not draws:
        return "No row could be scored. Supply rows that the requirement applies to."
    if comparison.reasons:
        return " ".join(comparison.reasons)
    if isinstance(rule, Elimination):
        if comparison.winner is None:
            return (
                "The best may be about equally good. More rows, or a larger --epsilon, may "
                "settle it."
            )
        points = exact(rule.epsilon, POINTS)
        return (
            f"With {exact(rule.confidence)} confidence, it is at most {points} percentage "
            f"point{'' if points == '1' else 's'} worse than the best."
        )
    text = "Thompson sampling gives no guarantee."
    if comparison.winner is None and draws <= rule.burn_in:
        text = (
            f"It may not stop within its burn-in of {rule.burn_in:,} draws, which --burn-in sets."
        )
    elif simulated:
        text += (
            f" Of {simulated.experiments:,} simulated experiments like this one, "
            f"{rounded(simulated.not_best / simulated.experiments)} named a model that was not "
            "the best."
        )
    return text


def effort(comparison: Comparison) -> str:
    arms = comparison.arms
    draws, scored, everything = (
        sum(a.draws for a in arms),
        sum(a.scored for a in arms),
        comparison.pool * len(arms),
    )
    ahead = f" (the models were run on {scored:,} rows)" if scored != draws else ""
    besides = comparison.standing_rows * len(arms)
    return (
        f"The comparison took {plural(draws, 'evaluation')}{ahead}, against {everything:,} for "
        "scoring every model on every row."
        + (f" Checking the other requirements took {besides:,} more." if besides else "")
    )


def warnings(comparison: Comparison) -> list[str]:
    """Each is said once, with the models that it is about."""
    arms, found = comparison.arms, []
    for text in dict.fromkeys(text for arm in arms for text in arm.warnings):
        names = [arm.name for arm in arms if text in arm.warnings]
        found.append(f"{'All models' if len(names) == len(arms) else joined(names, 50)}: {text}")
    return found


def summary(comparison: Comparison) -> list[str]:
    cautions = (
        [f"Caution about the winner: {' '.join(comparison.cautions)}"]
        if comparison.cautions
        else []
    )
    return [headline(comparison), assurance(comparison), *cautions, effort(comparison)]


def render_comparison(comparison: Comparison) -> bytes:
    history, rule = comparison.history, comparison.rule
    rows, last = [0, *(step.rows for step in history)], history[-1].rows
    most = max(arm.draws for arm in comparison.arms)
    draws = [
        Line(rows, [0, *(step.draws[index] for step in history)], (0, last), (0, most))
        for index in range(len(comparison.arms))
    ]
    figures = [step.figure for step in history]
    if isinstance(rule, Thompson):
        stopping = Line(rows[1:], figures, (0, last), (0, 20 * rule.value_remaining))
    else:
        stopping = Line(rows, [0, *figures], (0, last), (0, 1))
    drawn = [arm for arm in comparison.arms if arm.draws] or comparison.arms
    low, high = min(arm.lower for arm in drawn), max(arm.upper for arm in drawn)
    span = math.floor(low * 20) / 20, math.ceil(high * 20) / 20
    return render(
        "comparison.html",
        comparison=comparison,
        spec=comparison.scheme.specs[comparison.compared.spec],
        figures=[arm_figures(comparison, arm, for_a_page=True) for arm in comparison.arms],
        assumptions=assumption_list(comparison.assumptions),
        assurance=assurance,
        effort=effort,
        headline=headline,
        warnings=warnings,
        sentences=sentences,
        draws=draws,
        stopping=stopping,
        axis=Line([], [], span, (0, 1)),
        posteriors=_posteriors(comparison, rule, span) if isinstance(rule, Thompson) else None,
    )


def _posteriors(comparison: Comparison, rule: Thompson, span: tuple[float, float]) -> list[Line]:
    """Each arm's Beta density over the spec's own figure, scaled to the same height."""
    figures = np.linspace(*span, 250)
    higher = comparison.scheme.specs[comparison.compared.spec].better == "higher"
    rates = np.clip(figures if higher else 1 - figures, 1e-9, 1 - 1e-9)
    lines = []
    for arm in comparison.arms:
        wins, losses = (
            rule.prior_successes + arm.successes,
            rule.prior_failures + arm.draws - arm.successes,
        )
        density = (wins - 1) * np.log(rates) + (losses - 1) * np.log1p(-rates)
        lines.append(Line(figures.tolist(), np.exp(density - density.max()).tolist(), span, (0, 1)))
    return lines
