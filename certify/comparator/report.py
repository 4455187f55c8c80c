"""A comparison's result as sentences, and its dossier."""

import math
from collections.abc import Iterator

import numpy as np

from certify.dossier import scope
from certify.dossier.assessment import assumption_list, warning_list
from certify.dossier.blocks import (
    BREAK,
    Axes,
    Badge,
    Banner,
    Block,
    Box,
    Cell,
    Column,
    Command,
    Facts,
    Interval,
    Outline,
    Paragraph,
    Piece,
    Row,
    Section,
    Table,
    dotted,
    facts,
    line,
    paragraph,
    spaced,
)
from certify.dossier.charts import Series, line_chart
from certify.dossier.finding import does_not_show, legend
from certify.dossier.html import render
from certify.dossier.numbers import Figures, Unit, exact, rounded
from certify.formats.comparison import Arm, Comparison, Elimination, Example, Reliability, Thompson
from certify.formats.disclosure import published
from certify.formats.report import Finding
from certify.formats.spec import Spec
from certify.text import amount, group_name, joined, plural, quoted, shortened

_POINTS = Unit(100, 1, "")
_MAX_WARNINGS, _MAX_PREDICTIONS, _MAX_VALUES = 100, 24, 40


def arm_figures(comparison: Comparison, arm: Arm, *, for_a_page: bool = False) -> list[Figures]:
    """Return a model's figures, the compared one first. `for_a_page` withholds small cells."""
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
    """Return the sentence that names the winner, or says that there is none."""
    winner, on = comparison.winning_arm, quoted(comparison.requirement)
    if winner is None:
        return (
            f"The {plural(comparison.pool, 'row')} ran out before one of the "
            f"{len(comparison.arms)} models could be named the best on {on}."
        )
    return f"Of {len(comparison.arms)} models, {winner.name} wins on {on}."


def assurance(comparison: Comparison) -> str:
    """Return how far the result can be relied on, or why there is none."""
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
        points = exact(rule.epsilon, _POINTS)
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
    """Return how many evaluations the comparison took, against scoring everything."""
    arms = comparison.arms
    draws, scored, everything = (
        sum(a.draws for a in arms),
        sum(a.scored for a in arms),
        comparison.pool * len(arms),
    )
    if comparison.sampled and (comparison.sampled.unit or comparison.sampled.time):
        draws = scored  # One draw evaluates all the rows of a unit.
    ahead = f" (the models were run on {scored:,} rows)" if scored != draws else ""
    besides = comparison.standing_rows * len(arms)
    return (
        f"The comparison took {plural(draws, 'evaluation')}{ahead}, against {everything:,} for "
        "scoring every model on every row."
        + (f" Checking the other requirements took {besides:,} more." if besides else "")
    )


def sample_words(comparison: Comparison) -> str | None:
    """Return how weights and units were counted, or None for a plain sample."""
    if (sampled := comparison.sampled) is None:
        return None
    sentences = []
    if sampled.time:
        sentences.append(
            f"The rows form {plural(sampled.units, 'block')} of {quoted(sampled.time)}, each of "
            "which is one observation."
        )
    elif sampled.unit:
        sentences.append(
            f"The rows form {plural(sampled.units, 'unit')} of {quoted(sampled.unit)}, and each "
            "counts once."
        )
    if sampled.weight:
        sentences.append(
            f"The figures are weighted by {quoted(sampled.weight)}, with an effective sample size "
            f"of {sampled.effective:,}."
        )
    return " ".join(sentences)


def warnings(comparison: Comparison) -> list[str]:
    """Return each warning once, with the models that it is about."""
    arms, found = comparison.arms, []
    for text in dict.fromkeys(text for arm in arms for text in arm.warnings):
        names = [arm.name for arm in arms if text in arm.warnings]
        found.append(f"{'All models' if len(names) == len(arms) else joined(names, 50)}: {text}")
    return found


def summary(comparison: Comparison) -> list[str]:
    """Return the result in a few sentences, for the terminal and for an attachment."""
    cautions = (
        [f"Caution about the winner: {' '.join(comparison.cautions)}"]
        if comparison.cautions
        else []
    )
    sample = filter(None, [sample_words(comparison)])
    return [headline(comparison), assurance(comparison), *cautions, *sample, effort(comparison)]


def render_comparison(comparison: Comparison) -> bytes:
    """Return the comparison's dossier as HTML, with small cells withheld."""
    figures = [arm_figures(comparison, arm, for_a_page=True) for arm in comparison.arms]
    spec, name = comparison.scheme.specs[comparison.compared.spec], comparison.name
    blocks: list[Block] = [
        _banner(comparison),
        *assumption_list(comparison.assumptions),
        _facts(comparison, figures[0][0]),
        *_overview(comparison, figures),
        *warning_list(warnings(comparison), _MAX_WARNINGS),
        _estimates(comparison, [compared for compared, *_ in figures]),
        _draws(comparison),
        _stopping(comparison),
        *([_reliability(comparison.reliability)] if comparison.reliability else []),
        *([_examples(comparison, spec)] if comparison.examples else []),
        _method(comparison, spec),
    ]
    kind = f"Comparison of models · {comparison.compared_at:%Y-%m-%d}"
    return render(Outline(f"{name}: comparison of models", kind, name, blocks))


def _banner(comparison: Comparison) -> Banner:
    cautions = " ".join(comparison.cautions)
    caution = Piece(f"Caution: {cautions}", "strong") if cautions else None
    said = spaced(headline(comparison), assurance(comparison), caution)
    if comparison.winning_arm is None:
        return Banner("inconclusive", "Undecided", said)
    return Banner("reported", "Winner found", said, tone="inconclusive" if caution else None)


def _facts(comparison: Comparison, compared: Figures) -> Facts:
    spec, scheme, parameters = compared.spec, comparison.scheme, scope.parameter_words(compared)
    pool, aside = comparison.pool, comparison.holdout.rows
    repeats = comparison.data.rows - pool - aside
    question = spaced(
        spec.question,
        f"{spec.better.capitalize()} is better.",
        Piece(f"({parameters})", "soft") if parameters else None,
    )
    data = line(
        comparison.data.name,
        f": {plural(pool, 'row')} to compare on, and {aside:,} set aside",
        f"; the other {repeats:,} repeat a unit" if repeats > 0 else None,
    )
    return facts(
        ("Compared on", question),
        ("Scheme", line(scheme.title, f", version {scheme.version}")),
        ("Data", data),
        ("Sample", sample_words(comparison)),
    )


def _overview(comparison: Comparison, figures: list[list[Figures]]) -> Iterator[Block]:
    def row(arm: Arm, items: list[Figures]) -> Row:
        won = Piece("(winner)", "strong") if arm is comparison.winning_arm else None
        cells = [
            line(Badge(item.verdict, verdict=item.finding.verdict), BREAK, item.estimate)
            for item in items
        ]
        return Row([spaced(arm.name, won), *cells])

    columns = [
        Column(item.requirement.id + ("" if index else " (compared)"), "plain", note=item.limit)
        for index, item in enumerate(figures[0])
    ]
    rows = [row(arm, items) for arm, items in zip(comparison.arms, figures, strict=True)]
    yield Table(
        "How each model stands on the scheme", [Column("Model", "category"), *columns], rows
    )
    measured = comparison.standing_rows
    yield paragraph(
        f"The other requirements were measured on {plural(measured, 'row')} for each model."
        if measured
        else "The scheme has no other requirement, so nothing here shows that the winner is "
        "useful.",
        "None of this certifies a model: the best of several looks better on the rows that chose "
        "it than it is.",
        soft=True,
    )
    if comparison.command:
        yield paragraph("To certify the winner on the rows that were set aside:")
        yield Command(comparison.command)


def _estimates(comparison: Comparison, compared: list[Figures]) -> Section:
    arms, rule = comparison.arms, comparison.rule
    drawn = [arm for arm in arms if arm.draws] or arms
    low, high = min(arm.lower for arm in drawn), max(arm.upper for arm in drawn)
    span = math.floor(low * 20) / 20, math.ceil(high * 20) / 20
    plots: list[Cell]
    if isinstance(rule, Thompson):
        plots = [
            line_chart(curve, f"The posterior of {arm.name}", 36)
            for arm, curve in zip(arms, _posteriors(comparison, rule, span), strict=True)
        ]
        reading = (
            "Each curve is a model’s posterior: the higher it is, the more the evidence points to "
            "that value."
        )
    else:
        place = Series([], [], span, (0, 1)).x
        plots = [
            Interval(place(arm.lower), place(arm.estimate), place(arm.upper))
            if arm.draws and arm.estimate is not None
            else None
            for arm in arms
        ]
        reading = (
            "Ranges can overlap although there is a winner, since models are compared row by row."
        )
    columns = [
        Column("Model", "category"),
        Column("Measured"),
        Column("Plausible range", optional=True),
        Column(exact(span[0]), "plot", right=exact(span[1])),
    ]
    rows = [
        Row(
            [
                line(arm.name),
                line(item.estimate),
                line(item.bounds),
                None if item.finding.withheld else plot,
            ]
        )
        for arm, item, plot in zip(arms, compared, plots, strict=True)
    ]
    note = paragraph(
        reading,
        f"Each end of a range holds with {exact(comparison.scheme.confidence)} confidence, "
        "wherever the comparison stopped. A model that was drawn less has a wider range.",
        soft=True,
    )
    title = f"The share of cases that {compared[0].counts}"
    return Section(title, [Table("", columns, rows), note], short=True)


def _posteriors(comparison: Comparison, rule: Thompson, span: tuple[float, float]) -> list[Series]:
    """Return each arm's Beta density over the spec's own figure, scaled to the same height."""
    figures = np.linspace(*span, 250)
    higher = comparison.scheme.specs[comparison.compared.spec].better == "higher"
    rates = np.clip(figures if higher else 1 - figures, 1e-9, 1 - 1e-9)
    curves = []
    for arm in comparison.arms:
        wins, losses = (
            rule.prior_successes + arm.successes,
            rule.prior_failures + arm.draws - arm.successes,
        )
        density = (wins - 1) * np.log(rates) + (losses - 1) * np.log1p(-rates)
        curves.append(
            Series(figures.tolist(), np.exp(density - density.max()).tolist(), span, (0, 1))
        )
    return curves


def _draws(comparison: Comparison) -> Section:
    history, last = comparison.history, comparison.history[-1].rows
    steps, most = [0, *(step.rows for step in history)], max(arm.draws for arm in comparison.arms)

    def row(index: int, arm: Arm) -> Row:
        draws = Series(steps, [0, *(step.draws[index] for step in history)], (0, last), (0, most))
        texts = (arm.name, f"{arm.draws:,}", f"{arm.scored:,} of {comparison.pool:,}")
        chart = line_chart(draws, f"The draws of {arm.name} over time", 40)
        return Row([*(line(text) for text in texts), chart])

    columns = [
        Column("Model", "category"),
        Column("Draws"),
        Column("Rows scored", optional=True),
        Column("Draws over time", "plot", right=f"row {last:,}"),
    ]
    table = Table("", columns, [row(*item) for item in enumerate(comparison.arms)])
    return Section("Where the effort went", [paragraph(effort(comparison)), table], short=True)


def _stopping(comparison: Comparison) -> Section:
    history, rule, last = comparison.history, comparison.rule, comparison.history[-1].rows
    steps, figures = [step.rows for step in history], [step.figure for step in history]
    ends = ("row 0", f"row {last:,}")
    if isinstance(rule, Thompson):
        title, top = "Value remaining", 20 * rule.value_remaining
        text = (
            "What might still be gained by going on, as a share of the leader’s rate. The "
            "comparison stops when this is under the dashed line at "
            f"{exact(rule.value_remaining)}, but not within its first "
            f"{plural(rule.burn_in, 'draw')}."
        )
        chart = line_chart(
            Series(steps, figures, (0, last), (0, top)),
            "Value remaining over time",
            110,
            axes=Axes(f"{exact(top)} or more", "0%", *ends),
            level=rule.value_remaining,
        )
    else:
        title = "Progress toward a proof"
        text = (
            "The leader needs proof against every other model. This is its weakest one, and the "
            "comparison stops when it reaches the dashed line."
        )
        chart = line_chart(
            Series([0, *steps], [0, *figures], (0, last), (0, 1)),
            "The leader’s weakest proof over time",
            110,
            axes=Axes("proved", "nothing", *ends),
            level=1,
        )
    return Section(title, [paragraph(text), chart], short=True)


def _reliability(simulated: Reliability) -> Section:
    total, not_best, worse = simulated.experiments, simulated.not_best, simulated.clearly_worse
    counts = {
        "Named the best model": total - not_best - simulated.undecided,
        "Named one that was at most 1 percentage point worse": not_best - worse,
        "Named one that was more than 1 percentage point worse": worse,
        "Ran out of rows": simulated.undecided,
    }
    rows = [Row([line(text), line(rounded(count / total))]) for text, count in counts.items()]
    device = "GPU" if simulated.device == "cuda" else "CPU"
    blocks: list[Block] = [
        paragraph(
            f"The experiment was simulated {total:,} times on the {device}, each time with true "
            "rates drawn from the posteriors above and with up to "
            f"{plural(simulated.rows, 'draw')}."
        ),
        Table("", [Column("", "plain"), Column("")], rows),
        paragraph(
            "This is an estimate, not a guarantee. The default method, elimination, has one.",
            soft=True,
        ),
    ]
    return Section("How reliable this is", blocks, short=True)


def _examples(comparison: Comparison, spec: Spec) -> Section:
    examples = comparison.examples
    cards = [
        Box("short", list(_example(item, comparison.arms[item.arm], spec))) for item in examples
    ]
    blocks: list[Block] = [
        paragraph("For each model that had one, the worst row that it was scored on."),
        *legend([item.exhibit for item in examples if item.exhibit]),
        Box("cards", cards),
    ]
    return Section("Example rows", blocks)


def _example(example: Example, arm: Arm, spec: Spec) -> Iterator[Block]:
    caption = f"{arm.name}, row {example.row}"
    if example.score not in (0, 1):
        caption += f": {spec.severity.get('regression', 'score').lower()} {amount(example.score)}"
    rows = [
        Row([line(group_name(group) or "Model’s prediction"), line(shortened(prediction, 30))])
        for group, prediction in example.answers[:_MAX_PREDICTIONS]
    ]
    if example.label:
        rows.append(Row([line(Piece("True outcome", "em")), line(shortened(example.label, 30))]))
    yield Table(caption, [Column("", "plain"), Column("")], rows)
    if more := len(example.answers[_MAX_PREDICTIONS:]):
        yield paragraph(f"comparison.json has {more} more.", soft=True)
    if example.exhibit:
        yield example.exhibit
    if example.values:
        values = list(example.values.items())[:_MAX_VALUES]
        texts = (f"{shortened(name)}: {shortened(value or 'blank')}" for name, value in values)
        yield Paragraph(dotted(texts), soft=True)


def _method(comparison: Comparison, spec: Spec) -> Section:
    rule, data = comparison.rule, comparison.data
    if isinstance(rule, Thompson):
        method = (
            "Thompson sampling puts each shuffled row to one model, chosen by a draw from each "
            f"model’s Beta posterior, which starts at Beta({amount(rule.prior_successes)}, "
            f"{amount(rule.prior_failures)}). The value remaining is percentile "
            f"{amount(rule.percentile)} of {rule.monte_carlo_draws:,} Monte Carlo draws."
        )
    else:
        method = (
            "Paired elimination puts the same rows to the models. One wins when, against "
            "each of the others, a betting test has rejected that it is more than "
            f"{exact(rule.epsilon)} of the rows worse. A model is paused while the leader holds "
            "that proof against it."
        )
    digests = [*((arm.name, arm.sha256) for arm in comparison.arms), ("Data", data.sha256)]
    digests += [("Joined table", comparison.joined.sha256)] if comparison.joined else []
    blocks: list[Block] = [
        paragraph(method),
        paragraph(
            "Rows, or their units, are assumed to be independent and to represent real use. In the "
            "choice of a winner, a row that a model gives no prediction for counts against it. A "
            "row with no true outcome or no unit counts against the winner, unless an assumption "
            "says otherwise."
        ),
        Box("caveat", [does_not_show(spec)]),
        facts(
            *((name, line(Piece(digest, "code"))) for name, digest in digests if digest),
            ("Run", f"Seed {comparison.seed}, certify {comparison.software['certify']}"),
        ),
    ]
    return Section("Method", blocks, short=True)
