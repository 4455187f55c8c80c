"""The dossier of a comparison."""

import math

import numpy as np

from certify.dossier import comparison_sentences, sentences
from certify.dossier.lines import Line
from certify.dossier.outline import assumption_list
from certify.dossier.pages import render
from certify.formats.comparison import Comparison, Thompson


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
        figures=[
            comparison_sentences.arm_figures(comparison, arm, for_a_page=True)
            for arm in comparison.arms
        ],
        assumptions=assumption_list(comparison.assumptions),
        words=comparison_sentences,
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
