"""The monitor's timeline page. It is for publishing, so small cells are withheld."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from certify.bounds.verdicts import Verdict
from certify.dossier.assessment import assumption_list, warning_list
from certify.dossier.blocks import (
    BREAK,
    Badge,
    Banner,
    Block,
    Box,
    Bullets,
    Collapsed,
    Column,
    Facts,
    Outline,
    Panel,
    Piece,
    Row,
    Section,
    Subheading,
    Table,
    callout,
    facts,
    line,
    paragraph,
    spaced,
    titled,
)
from certify.dossier.html import render
from certify.dossier.numbers import exact
from certify.dossier.plots import Axis, plot, round_axis
from certify.dossier.scope import short_name
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Monitor
from certify.monitoring.drift_summary import drift_section
from certify.monitoring.summary import (
    NOT_APPLICABLE,
    WHY_NOT_APPLICABLE,
    Sample,
    Track,
    advice,
    alarm_words,
    figures,
    headline,
    how_alarms_end,
    periods,
    standing,
    tracks,
)
from certify.text import listed, plural

_TONES: dict[str, Verdict] = {
    "Alarm": "fail",
    "In doubt": "inconclusive",
    "Not monitored": "inconclusive",
    "Not tested yet": "inconclusive",
    "No alarm": "reported",
    "Reported": "reported",
    NOT_APPLICABLE: "reported",
}
"""For each status, the verdict whose shape and color it takes. None looks like a pass.

The page lists requirements in this order.
"""
_MAX_WARNINGS, _MAX_EVENTS, _MAX_BATCHES, _MAX_REPLACED, _MAX_MARKED = 50, 200, 100, 20, 3
_MAX_STRETCHES = 150
_EVIDENCE = Axis(
    "Evidence that the limit is broken", -3, 0, [(-3, "0.1%"), (-2, "1%"), (-1, "10%"), (0, "100%")]
)


def render_timeline(state: Monitor) -> bytes:
    """Return the timeline as HTML."""
    found = sorted(tracks(state, for_a_page=True), key=lambda own: list(_TONES).index(own.status))
    by_anchor = {f"track-{number}": track for number, track in enumerate(found, 1)}
    names = {track.latest.requirement.id: short_name(track.latest) for track in found}
    seen = f" · {state.batches[-1].seen_at:%Y-%m-%d %H:%M %Z}" if state.batches else ""
    blocks: list[Block] = [
        _banner(state, headline(state, names.__getitem__)),
        *_alarms(state, by_anchor),
        *assumption_list(state.assumptions),
        *map(callout, advice(state)),
        _facts(state),
        _overview(by_anchor),
        *warning_list(state.warnings, _MAX_WARNINGS),
        *(drift_section(state, _rows_axis(state)) if state.batches else ()),
        *_earlier_models(state, names),
        *(
            Panel(line(short_name(own.latest)), _badge(own), list(_details(own, state)), anchor)
            for anchor, own in by_anchor.items()
        ),
        *([_events(state)] if state.events else []),
        _method(state),
    ]
    name = state.target.name
    return render(Outline(f"{name}: monitoring", f"Monitoring timeline{seen}", name, blocks))


def _badge(track: Track) -> Badge:
    return Badge(track.status, verdict=_TONES[track.status])


def _banner(state: Monitor, said: str) -> Banner:
    if state.alarms:
        return Banner("fail", "Alarm", line(said))
    if state.drift:
        return Banner("inconclusive", "Drift", line(said))
    if state.doubts or state.unwatched:
        return Banner("inconclusive", "In doubt" if state.doubts else "Incomplete", line(said))
    return Banner("reported", "No alarm", line(said))


def _alarms(state: Monitor, by_anchor: dict[str, Track]) -> Iterator[Block]:
    lines = [
        line(
            Piece(short_name(track.latest), "strong", anchor),
            BREAK,
            alarm_words(state, state.deployed, track.alarm, for_a_page=True),
        )
        for anchor, track in by_anchor.items()
        if track.alarm
    ]
    if lines:
        yield Bullets(lines)
        yield paragraph(how_alarms_end(state))


def _facts(state: Monitor) -> Facts:
    deployed, batches = state.deployed, len(state.batches)
    own = f"; {state.rows - deployed.since:,} with this model" if deployed.since else ""
    return facts(
        ("Deployed", line(deployed.model, f", since row {deployed.since:,}")),
        ("Scheme", line(state.scheme.title, f", version {state.scheme.version}")),
        ("Seen", f"{plural(state.rows, 'row')} in {batches:,} batch{'es' * (batches != 1)}{own}"),
        *(
            ("Candidate", line(item.model, f", since row {item.since:,}: ", standing(item)))
            for item in state.candidates
        ),
    )


def _overview(by_anchor: dict[str, Track]) -> Table:
    def row(anchor: str, track: Track) -> Row:
        item = track.latest
        name = line(Piece(short_name(item), link=anchor), BREAK, Piece(item.requirement.id, "soft"))
        figure = line(item.estimate, BREAK, Piece(item.limit, "soft"))
        return Row([name, line(_badge(track)), figure, line(f"{track.rows:,}")])

    columns = [
        Column("Requirement", "plain"),
        Column("State", "plain"),
        Column("Latest figure", "phrase", note="and limit"),
        Column("Rows used", optional=True),
    ]
    return Table("", columns, [row(*item) for item in by_anchor.items()])


def _earlier_models(state: Monitor, names: dict[str, str]) -> Iterator[Section]:
    blocks: list[Block] = []
    for model, end in reversed(periods(state)[-_MAX_REPLACED:]):
        alarms = [
            spaced(
                Piece(f"Alarm on {names[alarm.requirement]}.", "strong"),
                alarm_words(state, model, alarm, for_a_page=True),
            )
            for alarm in model.alarms
        ]
        blocks += [
            Subheading(f"Rows {model.since:,} to {end - 1:,}", model.model),
            Bullets(alarms) if alarms else _no_alarm(state, range(model.since, end), names),
        ]
    if state.replaced[_MAX_REPLACED:]:
        blocks.append(paragraph(f"These are the last {_MAX_REPLACED} models.", soft=True))
    if blocks:
        yield Section("Earlier models", blocks)


def _no_alarm(state: Monitor, rows: range, names: dict[str, str]) -> Block:
    own = [batch.readings for batch in state.batches if batch.start in rows]
    tested = {name for readings in own for name, reading in readings.items() if reading.n}
    limited = [item.id for item in state.scheme.requirements if item.limit]
    untested = [names[name] for name in limited if name not in tested]
    return paragraph(
        "No alarm on the scheme's present limits. That is no proof that they held.",
        f"No rows tested {listed(untested)}." if untested else None,
    )


def _details(track: Track, state: Monitor) -> Iterator[Block]:
    item, name = track.latest, track.latest.requirement.id
    yield paragraph(item.question, item.explanation)
    if within := " × ".join(own.name for own in item.requirement.within):
        yield paragraph(f"This is tested within each {within}. The figure is that of the worst.")
    if track.alarm:
        said = alarm_words(state, state.deployed, track.alarm, for_a_page=True)
        yield callout(Piece("Alarm.", "strong"), said, tone="fail")
    if track.status == NOT_APPLICABLE:
        yield callout(WHY_NOT_APPLICABLE)
    if name in state.unwatched:
        yield callout(state.unwatched[name], tone="inconclusive")
    if name in state.doubts:
        yield callout(" ".join(state.doubts[name]), tone="inconclusive")
    if shown := [sample for sample in track.samples if sample.reading.estimate is not None]:
        yield from _charts(track, shown, state)
        yield _batches(track, shown, state)


def _rows_axis(state: Monitor) -> Axis:
    """Return the rows seen, and beneath each number the day on which that row was counted."""
    years = sorted({batch.seen_at.year for batch in state.batches})
    period = f"{years[0]} to {years[-1]}" if years[1:] else years[0]
    title = f"Rows, and when counted ({period})"
    axis = round_axis(title, [0, max(state.rows, 4)], lambda row: f"{row:,.0f}")
    starts = [batch.start for batch in state.batches]
    rows = [row for row, _ in axis.ticks if row <= state.rows]
    days = [state.batches[max(bisect_right(starts, row - 1) - 1, 0)].seen_at for row in rows]
    return replace(axis, notes=[(r, f"{d.day} {d:%b}") for r, d in zip(rows, days, strict=True)])


def _charts(track: Track, shown: Sequence[Sample], state: Monitor) -> Iterator[Block]:
    item, limit, rows = track.latest, track.latest.requirement.limit, _rows_axis(state)
    models = [*state.replaced, state.deployed]
    starts = [model.since for model in models]
    raised = [
        min(
            (
                own.row
                for own in model.alarms
                if own.requirement == item.requirement.id and own.row >= model.since
            ),
            default=math.inf,
        )
        for model in models
    ]

    def model_of(sample: Sample) -> int:
        return bisect_right(starts, sample.batch.start) - 1

    def is_shown(sample: Sample) -> bool:
        return sample.reading.n >= (MIN_CELL if item.statistic.sampled else 1)

    def curves(
        samples: Sequence[Sample], value: Callable[[Sample], float]
    ) -> list[list[tuple[float, float]]]:
        """Return one curve for each model."""
        models = groupby(samples, model_of)
        return [_thinned([(s.end, value(s)) for s in own]) for _, own in models]

    marks = [
        *((row, "Alarm") for row in sorted(set(raised) - {math.inf})[-_MAX_MARKED:]),
        *((float(row), "New model") for row in starts[1:][-_MAX_MARKED:]),
    ]
    values = [0, *(sample.reading.estimate or 0 for sample in shown), limit.value if limit else 0]
    points = " (points)" if item.unit.suffix == " points" else ""
    yield plot(
        f"The figure in each batch. The latest is {item.estimate}.",
        rows,
        round_axis(
            f"The figure in each batch{points}",
            values,
            lambda value: exact(value, item.unit.on_axis),
        ),
        curves=curves(shown, lambda sample: sample.reading.estimate or 0),
        dots=True,
        levels=[(limit.value, f"Limit: {item.limit}")] if limit else (),
        marks=marks,
        height=120,
    )
    if limit:
        tested = [s for s in track.samples if s.batch.start <= raised[model_of(s)] and is_shown(s)]
        yield plot(
            "The evidence that the limit is broken, after each batch",
            rows,
            _EVIDENCE,
            curves=curves(tested, lambda sample: math.log10(max(sample.reading.evidence, 1e-3))),
            dots=True,
            levels=[(0, "")],
            marks=marks,
            caption="A single batch can cross the limit by luck, so an alarm waits until the "
            "evidence reaches 100% of what the test needs.",
            height=66,
        )


def _thinned(curve: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Keep a long curve's ends, and the lowest and the highest point of each stretch."""
    step = math.ceil(len(curve) / _MAX_STRETCHES)
    stretches = (curve[start : start + step] for start in range(0, len(curve), step))
    kept = {pick(own, key=itemgetter(1)) for own in stretches for pick in (min, max)}
    return sorted({curve[0], *kept, curve[-1]})


def _batches(track: Track, shown: Sequence[Sample], state: Monitor) -> Collapsed:
    requirement = track.latest.requirement
    rows = [
        Row(
            [
                line(batch.name),
                line(f"{batch.seen_at:%Y-%m-%d}"),
                line(f"{reading.n:,}"),
                line(figures(state, requirement, reading.estimate).estimate),
            ]
        )
        for batch, reading in reversed(shown[-_MAX_BATCHES:])
    ]
    columns = [
        Column("Batch", "name"),
        Column("Counted", "phrase"),
        Column("Rows used", optional=True),
        Column("Figure"),
    ]
    which = f"the last {_MAX_BATCHES} batches" if shown[_MAX_BATCHES:] else "each batch"
    return Collapsed(f"The figure of {which}", [Table("", columns, rows)])


def _events(state: Monitor) -> Section:
    columns = [Column("When", "phrase"), Column("Row", optional=True), Column("What", "plain")]
    rows = [
        Row([line(f"{event.at:%Y-%m-%d}"), line(f"{event.row:,}"), line(event.text)])
        for event in reversed(state.events[-_MAX_EVENTS:])
    ]
    return Section("Events", [Table("", columns, rows, row_headings=0)])


def _method(state: Monitor) -> Section:
    unit, weight = state.target.unit, state.target.weight or None
    method = paragraph(
        "Each limit has a test that may be looked at after every row. While all limits hold and "
        "rows or units are independent, the chance that an alarm is ever raised against this "
        f"deployment of the model is at most {exact(state.scheme.alpha)}. The same goes for ever "
        "recommending a substitute that is no better. A row with no prediction, true outcome, "
        "group or unit raises no alarm. If such rows could hide one, the limit is in doubt. The "
        "figures here leave out groups and batches with fewer than ten rows.",
        unit
        and f"The rows that share a value of {unit} count once, by their mean in the first batch "
        "that has them. If most units of a batch have been counted, the test starts anew with it.",
        weight
        and f"The figures are weighted by {weight}."
        + (
            ""
            if state.target.max_weight
            else " The largest weight so far stands for the largest possible."
        ),
    )
    caveat = titled(
        "What this does not show.",
        "That the limits hold: a small breach, or one in a small group, takes many rows to show. A "
        "batch with no true outcomes at all does not test the requirements that need them.",
    )
    return Section("Method", [method, Box("caveat", [caveat])], short=True)
