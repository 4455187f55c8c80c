"""A monitor's state as the command prints it, and as Python users get it."""

from collections.abc import Sequence

from certify.dossier.assessment import assumed
from certify.dossier.html import framed
from certify.formats.monitor import Monitor
from certify.monitoring import summary
from certify.monitoring.drift_summary import drift_lines
from certify.monitoring.timeline import render_timeline
from certify.text import Printout, TextTable, printed


class ShownMonitor(Monitor):
    """A state that prints as sentences, and shows its timeline in a notebook."""

    _notes: Sequence[str] = ()
    """What the call did with each batch."""

    def __repr__(self) -> str:
        return printed([*self._notes, *state_printout(self)])

    __str__ = __repr__

    def __bool__(self) -> bool:
        return is_quiet(self)

    def _repr_html_(self) -> str:
        return framed(render_timeline(self))


def shown(state: Monitor, notes: Sequence[str] = ()) -> Monitor:
    result = ShownMonitor(**dict(state))
    result._notes = notes
    return result


def is_quiet(state: Monitor) -> bool:
    """Return whether nothing calls for a person."""
    return not (state.alarms or state.unwatched or state.doubts or state.drift)


def state_printout(state: Monitor) -> Printout:
    tracks = summary.tracks(state)
    rows = [
        [
            track.latest.requirement.id,
            track.status + (f" at row {track.alarm.row:,}" if track.alarm else ""),
            track.latest.estimate,
            track.latest.limit,
            f"{track.rows:,}",
        ]
        for track in tracks
    ]
    lines = [
        f"{own.requirement}: {summary.alarm_words(state, state.deployed, own)}"
        for own in state.alarms
    ]
    lines += [
        f"{track.latest.requirement.id}: {summary.WHY_NOT_APPLICABLE}"
        for track in tracks
        if track.status == summary.NOT_APPLICABLE
    ]
    lines += [f"{name}: {reason}" for name, reason in state.unwatched.items()]
    lines += [f"{name}: {' '.join(reasons)}" for name, reasons in state.doubts.items()]
    lines += [
        f"Candidate {item.model}: {summary.standing(item)}."
        for item in state.candidates
        if item.active
    ]
    lines += [*drift_lines(state), *summary.advice(state), summary.headline(state)]
    lines += [summary.how_alarms_end(state)] if state.alarms else []
    headings = ["Requirement", "State", "Latest figure", "Limit", "Rows used"]
    return [TextTable(headings, rows), "", *lines, *assumed(state.assumptions)]
