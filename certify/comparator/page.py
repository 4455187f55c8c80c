"""A comparison's dossier."""

from collections.abc import Iterator, Mapping, Sequence

from certify.comparator import charts
from certify.comparator.sentences import (
    arm_figures,
    assurance,
    effort,
    exclusions,
    headline,
    margin,
    sample_words,
    warnings,
)
from certify.dossier import scope
from certify.dossier.assessment import assumption_list, warning_list
from certify.dossier.blocks import (
    BREAK,
    Badge,
    Banner,
    Block,
    Box,
    Bullets,
    Column,
    Command,
    Facts,
    Line,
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
    titled,
)
from certify.dossier.finding import does_not_show, legend
from certify.dossier.html import render
from certify.dossier.numbers import VERDICT_WORDS, Figures, exact, rounded
from certify.formats.comparison import (
    Arm,
    Comparison,
    Example,
    PairedBounds,
    Reliability,
    Thompson,
)
from certify.formats.report import GroupValues
from certify.formats.spec import Spec
from certify.text import amount, group_name, plural, shortened

_MAX_WARNINGS, _MAX_PREDICTIONS, _MAX_VALUES, _MAX_LETTERS = 100, 24, 40, 1500


def render_comparison(comparison: Comparison) -> bytes:
    """Return the comparison's dossier as HTML, with small cells withheld."""
    figures = [arm_figures(comparison, arm, for_a_page=True) for arm in comparison.arms]
    spec, name = comparison.scheme.specs[comparison.compared.spec], comparison.name
    blocks: list[Block] = [
        _banner(comparison),
        *_ranking(comparison, figures),
        *charts.trade_off(comparison, figures),
        _next_step(comparison),
        *assumption_list(comparison.assumptions),
        _standing(comparison, figures),
        *warning_list(warnings(comparison), _MAX_WARNINGS),
        *_details(comparison, [compared for compared, *_ in figures]),
        *([_reliability(comparison.reliability)] if comparison.reliability else []),
        *([_examples(comparison, spec)] if comparison.examples else []),
        _method(comparison, figures[0][0]),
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
    scheme, parameters = comparison.scheme, scope.parameter_words(compared)
    pool, aside = comparison.pool, comparison.holdout.rows
    data = line(
        comparison.data.name,
        f": {plural(pool, 'row')} to compare on, and {aside:,} set aside",
    )
    return facts(
        ("Settings", parameters),
        ("Scheme", line(scheme.title, f", version {scheme.version}")),
        ("Data", data),
        ("Sample", sample_words(comparison)),
    )


def _name(comparison: Comparison, arm: Arm) -> Line:
    won = Piece("(winner)", "strong") if arm is comparison.winning_arm else None
    return spaced(arm.name, won, Piece("(left out)", "soft") if arm.left_out else None)


def _result(item: Figures) -> Line:
    return line(Badge(item.verdict, verdict=item.finding.verdict), BREAK, item.estimate)


def _other_limits(items: Sequence[Figures]) -> Line:
    """Return the limits that a model fails or leaves open, or that it meets them all."""
    pieces: Line = []
    for verdict in ("fail", "inconclusive"):
        if own := [item for item in items if item.finding.verdict == verdict]:
            names = [scope.short_name(item) for item in own if not item.is_checklist]
            if count := len(own) - len(names):
                names.append(plural(count, "checklist item"))
            badge = Badge(VERDICT_WORDS[verdict], verdict=verdict)
            pieces += line(BREAK, badge, BREAK, "; ".join(names))
    return pieces[1:] or line(Badge("Meets all", verdict="pass"))


def _ranking(comparison: Comparison, figures: list[list[Figures]]) -> Iterator[Block]:
    compared, has_others = figures[0][0], any(item.requirement.limit for item in figures[0][1:])
    name, spec = scope.short_name(compared), compared.spec
    yield titled(f"{name}.", spec.question, f"{spec.better.capitalize()} is better.")
    columns = [Column("Model", "category"), Column(name, "plain", note=compared.limit)]
    columns += [Column("The scheme’s other limits", "plain")] if has_others else []
    rows = []
    for number, (arm, (own, *others)) in enumerate(zip(comparison.arms, figures, strict=True), 1):
        cells = [line(f"{number}. ", *_name(comparison, arm)), _result(own), _other_limits(others)]
        rows.append(Row(cells[: len(columns)]))
    yield Table("", columns, rows)
    if left_out := exclusions(comparison):
        yield Bullets(list(map(line, left_out)))


def _next_step(comparison: Comparison) -> Section:
    winner, aside = comparison.winning_arm, comparison.holdout.rows
    fails = winner and "fail" in (winner.verdict, *(item.verdict for item in winner.others))
    model = "the winner" if winner and not fails else "the model that you choose"
    rows = f"the {plural(aside, 'row')} set aside" if aside else "fresh rows"
    rows = "later rows of the series" if comparison.holdout.from_series else rows
    blocks: list[Block] = [
        paragraph(
            "The winner fails the scheme, so mend it or choose another model." if fails else None,
            "None of this certifies a model: the best of several looks better on the rows that "
            "chose it than it is.",
            f"Assess {model} on {rows}.",
            "For the winner, the command is:" if fails and comparison.command else None,
        )
    ]
    blocks += [Command(comparison.command)] if comparison.command else []
    return Section("What to do next", blocks, short=True)


def _standing(comparison: Comparison, figures: list[list[Figures]]) -> Section:
    title, measured = "How each model stands on the scheme", comparison.standing_rows
    if not measured:
        text = "The scheme has no other requirement, so no limit here says how good a model is."
        return Section(title, [paragraph(text)], short=True)
    columns = [Column(scope.short_name(item), "plain", note=item.limit) for item in figures[0]]
    rows = [
        Row([_name(comparison, arm), *map(_result, items)])
        for arm, items in zip(comparison.arms, figures, strict=True)
    ]
    note = f"The other requirements were measured on {plural(measured, 'row')} for each model."
    table = Table("", [Column("Model", "category"), *columns], rows)
    return Section(title, [table, paragraph(note, soft=True)])


def _details(comparison: Comparison, compared: list[Figures]) -> Iterator[Section]:
    if isinstance(comparison.rule, PairedBounds):
        yield _groups(comparison, compared)
    elif comparison.history:
        yield charts.estimates(comparison, compared)
        yield charts.draws(comparison)
        yield charts.stopping(comparison)


def _groups(comparison: Comparison, compared: list[Figures]) -> Section:
    def end(item: Figures, values: GroupValues | None) -> Line:
        group = next((own for own in item.finding.groups if own.group == values), None)
        if group is None:
            return line(item.estimate)
        return line(item.group_rate(group), BREAK, Piece(group_name(group.group), "soft"))

    rows = [
        Row(
            [
                _name(comparison, arm),
                end(item, item.finding.lowest),
                end(item, item.finding.highest),
                line(item.estimate, BREAK, Piece(item.bounds, "soft") if item.has_bounds else None),
            ]
        )
        for arm, item in zip(comparison.arms, compared, strict=True)
    ]
    columns = [
        Column("Model", "category"),
        Column("Lowest group", "plain"),
        Column("Highest group", "plain"),
        Column("Measured", "plain", note="plausible range"),
    ]
    note = paragraph(
        "Ranges can overlap although there is a winner, since models are compared row by row.",
        f"Each end of a range holds with {exact(comparison.scheme.confidence)} confidence.",
        soft=True,
    )
    title = f"The share of cases that {compared[0].counts}"
    return Section(title, [Table("", columns, rows), note], short=True)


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
    note = None
    if comparison.is_of_language_models:
        note = "Prompts and replies are shown only with --show-values."
        if examples[0].values:
            note = "The reply is to the prompt as the table has it, before any change by the test."
    blocks: list[Block] = [
        paragraph("For each model that had one, the worst row that it was scored on.", note),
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
    if not rows:
        yield from _reply(caption, example.values)
        return
    yield Table(caption, [Column("", "plain"), Column("")], rows)
    if more := len(example.answers[_MAX_PREDICTIONS:]):
        yield paragraph(f"comparison.json has {more} more.", soft=True)
    if example.exhibit:
        yield example.exhibit
    if example.values:
        values = list(example.values.items())[:_MAX_VALUES]
        texts = (f"{shortened(name)}: {shortened(value or 'blank')}" for name, value in values)
        yield Paragraph(dotted(texts), soft=True)


def _reply(caption: str, values: Mapping[str, str | None] | None) -> Iterator[Block]:
    yield paragraph(Piece(caption, "strong"))
    for name, text in list((values or {}).items())[:_MAX_VALUES]:
        yield titled(f"{shortened(name)}:", shortened(text or "blank", _MAX_LETTERS))


def _method(comparison: Comparison, compared: Figures) -> Section:
    rule, data, spec = comparison.rule, comparison.data, compared.spec
    if isinstance(rule, Thompson):
        method = (
            "Thompson sampling puts each shuffled row to one model, chosen by a draw from each "
            f"model’s Beta posterior, which starts at Beta({amount(rule.prior_successes)}, "
            f"{amount(rule.prior_failures)}). The value remaining is percentile "
            f"{amount(rule.percentile)} of {rule.monte_carlo_draws:,} Monte Carlo draws."
        )
    elif isinstance(rule, PairedBounds):
        method = (
            f"{effort(comparison)} For each two models, a bound that pairs the rows limits how far "
            "one can be ahead of the other. A model can win if no other can beat it by more than "
            f"{margin(comparison, rule.epsilon)}, and of those the one with the best figure does. "
            "A row whose group is not recorded counts against the winner too."
        )
    else:
        method = (
            "Paired elimination puts the same rows to the models. One wins when, against "
            "each of the others, a betting test has rejected that the other beats it by more than "
            f"{margin(comparison, rule.epsilon)}. A model is paused while the leader holds "
            "that proof against it."
        )
    digests = [*((arm.name, arm.sha256) for arm in comparison.arms), ("Data", data.sha256)]
    digests += [("Joined table", comparison.joined.sha256)] if comparison.joined else []
    blocks: list[Block] = [
        _facts(comparison, compared),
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
