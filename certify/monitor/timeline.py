"""The monitor's state as sentences, and as its timeline page."""

import math
from dataclasses import dataclass

from certify.dossier.assessment import assumption_list
from certify.dossier.charts import Line
from certify.dossier.html import render
from certify.dossier.numbers import Figures, exact
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Alarm, Monitor, Reading, Watched
from certify.formats.report import Finding
from certify.text import listed, plural


@dataclass(frozen=True)
class Track:
    """One requirement over all batches."""

    latest: Figures
    status: str
    rows: int
    alarm: Alarm | None
    estimates: Line
    evidence: Line

    @property
    def top(self) -> str:
        return exact(self.estimates.y_range[1], self.latest.unit)


def _published(reading: Reading, is_fact: bool) -> Reading:
    if reading.n < MIN_CELL and not is_fact:
        return reading.model_copy(update={"estimate": None, "evidence": 0.0})
    if reading.has_small_cell:
        return reading.model_copy(update={"estimate": reading.without_small_cells})
    return reading


def tracks(state: Monitor, *, for_a_page: bool = False) -> list[Track]:
    """A page gives away no small cell."""
    found, untested = [], state.deployed.untested(state.scheme)
    for item in state.scheme.requirements:
        seen = [
            (b.start + b.rows, b.readings[item.id]) for b in state.batches if item.id in b.readings
        ]
        spec = state.scheme.specs[item.spec]
        if for_a_page:
            seen = [(row, _published(reading, spec.statistic == "check")) for row, reading in seen]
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
                Line(rows, estimates, (0, state.rows), (0, top)),
                Line([row for row, _ in seen], logs, (0, state.rows), (-3, 0)),
            )
        )
    return found


def headline(state: Monitor) -> str:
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
    return [
        f"Recommended substitute: {item.model}, shown to be better on {listed(item.better_on)}. "
        + "".join(f"{text} " for text in item.cautions)
        + "No certificate covers it yet, so assess it before you deploy it."
        for item in state.recommendations
    ]


def standing(candidate: Watched) -> str:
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
    return render(
        "timeline.html",
        state=state,
        tracks=tracks(state, for_a_page=True),
        assumptions=assumption_list(state.assumptions),
        headline=headline(state),
        advice=advice(state),
        standing=standing,
    )
