"""The monitor's state as sentences, and as its timeline page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from certify.bounds.verdicts import Verdict
from certify.dossier.assessment import assumption_list, warning_list
from certify.dossier.blocks import (
    Axes,
    Badge,
    Banner,
    Block,
    Box,
    Column,
    Facts,
    Outline,
    Panel,
    Piece,
    Row,
    Section,
    Table,
    callout,
    facts,
    line,
    paragraph,
    spaced,
    titled,
)
from certify.dossier.charts import Series, line_chart
from certify.dossier.html import render
from certify.dossier.numbers import Figures, exact
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Alarm, Monitor, Reading, Watched
from certify.formats.report import Finding
from certify.text import listed, plural

_TONES: dict[str, Verdict] = {
    "Alarm": "fail",
    "In doubt": "inconclusive",
    "Not monitored": "inconclusive",
    "Not tested yet": "inconclusive",
    "No alarm": "reported",
    "Reported": "reported",
}
"""For each status, the verdict whose shape and color it takes. None looks like a pass."""
_MAX_WARNINGS, _MAX_EVENTS = 50, 200


@dataclass(frozen=True)
class Track:
    """One requirement over all batches."""

    latest: Figures
    status: str
    rows: int
    alarm: Alarm | None
    estimates: Series
    evidence: Series

    @property
    def badge(self) -> Badge:
        return Badge(self.status, verdict=_TONES[self.status])


def _published(reading: Reading, is_fact: bool) -> Reading:
    if reading.n < MIN_CELL and not is_fact:
        return reading.model_copy(update={"estimate": None, "evidence": 0.0})
    if reading.has_small_cell:
        return reading.model_copy(update={"estimate": reading.without_small_cells})
    return reading


def tracks(state: Monitor, *, for_a_page: bool = False) -> list[Track]:
    """Return each requirement's track. With `for_a_page`, small cells are withheld."""
    found, untested = [], state.deployed.untested(state.scheme)
    for item in state.scheme.requirements:
        seen = [
            (b.start + b.rows, b.readings[item.id]) for b in state.batches if item.id in b.readings
        ]
        spec = state.scheme.specs[item.spec]
        if for_a_page:
            seen = [
                (row, _published(reading, not spec.described().sampled)) for row, reading in seen
            ]
        points = [(row, reading.estimate) for row, reading in seen if reading.estimate is not None]
        rows, estimates = [row for row, _ in points], [estimate for _, estimate in points]
        alarm = next((alarm for alarm in state.alarms if alarm.requirement == item.id), None)
        own = [(row, reading) for row, reading in seen if row > state.deployed.since]
        used = sum(reading.n for _, reading in own)
        figures = [reading.estimate for _, reading in own if reading.n]
        if alarm or item.id in state.unwatched:
            status = "Alarm" if alarm else "Not monitored"
        elif item.id in state.doubts:
            status = "In doubt"
        elif not used or item.id in untested:
            status = "Not tested yet"
        else:
            status = "No alarm" if item.limit else "Reported"
        finding = Finding(
            requirement=item.id,
            spec=item.spec,
            verdict="reported",
            estimate=figures[-1] if figures else None,
        )
        highest = max([*estimates, item.limit.value if item.limit else 0])
        top = max(highest, min(1.0, math.ceil(highest * 12 + 1e-9) / 10))
        logs = [math.log10(max(reading.evidence, 1e-3)) for _, reading in seen]
        found.append(
            Track(
                Figures(finding, item, spec, state.scheme.confidence),
                status,
                used,
                alarm,
                Series(rows, estimates, (0, state.rows), (0, top)),
                Series([row for row, _ in seen], logs, (0, state.rows), (-3, 0)),
            )
        )
    return found


def headline(state: Monitor) -> str:
    """Return the sentence that says how the deployed model stands."""
    after = f"after {plural(state.rows, 'row')}"
    if state.alarms:
        return (
            f"The deployed model no longer meets {listed(a.requirement for a in state.alarms)}, "
            f"{after}."
        )
    if state.doubts:
        return f"No alarm {after}, but there is doubt about {listed(state.doubts)}."
    if state.unwatched:
        return f"No alarm {after}, but {listed(state.unwatched)} cannot be monitored."
    untested = state.deployed.untested(state.scheme)
    return (
        f"No limit has been shown to be broken {after}. That is no proof that the limits hold."
        + (f" No rows have tested {listed(untested)} yet." if untested else "")
    )


def advice(state: Monitor) -> list[str]:
    """Return a paragraph for each recommended substitute."""
    return [
        f"Recommended substitute: {item.model}, shown to be better on {listed(item.better_on)}. "
        + "".join(f"{text} " for text in item.cautions)
        + "No certificate covers it yet, so assess it before you deploy it."
        for item in state.recommendations
    ]


def standing(candidate: Watched) -> str:
    """Return how a candidate compares with the deployed model."""
    parts = [
        f"{way} on {listed(names)}"
        for way, names in (("better", candidate.better), ("worse", candidate.worse))
        if names
    ]
    parts = parts or ["no difference shown yet"]
    if candidate.alarms:
        parts.append(
            f"misses the limit of {listed(alarm.requirement for alarm in candidate.alarms)}"
        )
    return "; ".join(parts) + ("" if candidate.active else " (not named in the latest call)")


def render_timeline(state: Monitor) -> bytes:
    """Return the timeline as HTML, with small cells withheld."""
    by_anchor = {
        f"track-{number}": track for number, track in enumerate(tracks(state, for_a_page=True), 1)
    }
    seen = f" · {state.batches[-1].seen_at:%Y-%m-%d %H:%M %Z}" if state.batches else ""
    blocks: list[Block] = [
        _banner(state),
        *assumption_list(state.assumptions),
        *map(callout, advice(state)),
        _facts(state),
        _overview(by_anchor),
        *warning_list(state.warnings, _MAX_WARNINGS),
        *(
            Panel(line(track.latest.question), track.badge, list(_details(track, state)), anchor)
            for anchor, track in by_anchor.items()
        ),
        *([_events(state)] if state.events else []),
        _method(state),
    ]
    name = state.target.name
    return render(Outline(f"{name}: monitoring", f"Monitoring timeline{seen}", name, blocks))


def _banner(state: Monitor) -> Banner:
    said = line(headline(state))
    if state.alarms:
        return Banner("fail", "Alarm", said)
    if state.doubts or state.unwatched:
        return Banner("inconclusive", "In doubt" if state.doubts else "Incomplete", said)
    return Banner("reported", "No alarm", said)


def _facts(state: Monitor) -> Facts:
    deployed, batches = state.deployed, len(state.batches)
    return facts(
        ("Deployed", line(deployed.model, f", since row {deployed.since:,}")),
        ("Scheme", line(state.scheme.title, f", version {state.scheme.version}")),
        ("Seen", f"{plural(state.rows, 'row')} in {batches:,} batch{'' if batches == 1 else 'es'}"),
        *(
            ("Candidate", line(item.model, f", since row {item.since:,}: ", standing(item)))
            for item in state.candidates
        ),
    )


def _overview(by_anchor: dict[str, Track]) -> Table:
    def row(anchor: str, track: Track) -> Row:
        item = track.latest
        name = spaced(Piece(item.question, link=anchor), Piece(item.requirement.id, "soft"))
        cells = (track.badge, item.estimate, item.limit, f"{track.rows:,}")
        return Row([name, *(line(cell) for cell in cells)])

    columns = [
        Column("Requirement", "plain"),
        Column("State", "plain"),
        Column("Latest figure", "phrase"),
        Column("Limit", "phrase"),
        Column("Rows used", optional=True),
    ]
    return Table("", columns, [row(*item) for item in by_anchor.items()])


def _details(track: Track, state: Monitor) -> Iterator[Block]:
    item, name = track.latest, track.latest.requirement.id
    if item.explanation:
        yield paragraph(item.explanation)
    if within := " × ".join(own.name for own in item.requirement.within):
        yield paragraph(f"This is tested within each {within}. The figure is that of the worst.")
    if alarm := track.alarm:
        where = f"; the evidence is strongest {alarm.detail}" if alarm.detail else ""
        yield callout(
            Piece("Alarm", "strong"),
            f"at row {alarm.row:,}, in {alarm.batch}.",
            f"The limit of {item.limit} no longer holds{where}.",
            tone="fail",
        )
    if name in state.unwatched:
        yield callout(state.unwatched[name], tone="inconclusive")
    if name in state.doubts:
        yield callout(" ".join(state.doubts[name]), tone="inconclusive")
    if track.estimates.xs:
        yield from _charts(track, state.rows)


def _charts(track: Track, rows: int) -> Iterator[Block]:
    item, limit, ends = track.latest, track.latest.requirement.limit, ("row 0", f"row {rows:,}")
    yield line_chart(
        track.estimates,
        "The figure in each batch",
        100,
        axes=Axes(exact(track.estimates.y_range[1], item.unit), "0", *ends),
        level=limit.value if limit else None,
        marks=[(track.alarm.row, "Alarm")] if track.alarm else (),
        dots=True,
    )
    if limit is None:
        yield paragraph("The figure in each batch.", soft=True)
        return
    yield paragraph(
        f"The figure in each batch, and as a dashed line the limit of {item.limit}. A single batch "
        "can cross it by luck, so the alarm follows the evidence that builds up below.",
        soft=True,
    )
    yield line_chart(
        track.evidence,
        "The evidence that the limit is broken",
        44,
        axes=Axes("alarm", "none", *ends),
        level=0,
        dots=True,
    )


def _events(state: Monitor) -> Section:
    columns = [Column("Row"), Column("When", "phrase", optional=True), Column("What", "plain")]
    rows = [
        Row([line(f"{event.row:,}"), line(f"{event.at:%Y-%m-%d %H:%M}"), line(event.text)])
        for event in reversed(state.events[-_MAX_EVENTS:])
    ]
    return Section("Events", [Table("", columns, rows, row_headings=0)])


def _method(state: Monitor) -> Section:
    unit, weight = state.target.unit, state.target.weight or None
    method = paragraph(
        "Each limit has a test that may be looked at after every row. While all limits hold and "
        "rows or units are independent, the chance that an alarm is ever raised against this "
        f"version of the model is at most {exact(state.scheme.alpha)}. The same goes for ever "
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
