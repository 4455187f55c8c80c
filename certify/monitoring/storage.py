"""A monitor's stored state, with the digest that shows damage."""

import json
import re
from pathlib import Path

from certify.errors import InputError
from certify.files import digest_json, write_file
from certify.formats.documents import Document
from certify.formats.monitor import MONITOR, Alarm, Monitor, Reading, Watched
from certify.statistics import find_statistic

_ALARM_EVENT = re.compile(r"Alarm on ([\w.-]+?)(?:, (.*))?\.", re.DOTALL)
_CHANGE_EVENT = re.compile(r"The deployed model changed to (.*?), so its tests start", re.DOTALL)


def _digest(data: dict[str, object]) -> str:
    return digest_json({key: value for key, value in data.items() if key != "digest"})


def write_state(folder: Path, state: Monitor) -> Monitor:
    """Replace the stored state, and return it as it was sealed with a digest."""
    sealed = state.model_copy(update={"digest": _digest(json.loads(state.to_json()))})
    write_file(folder / MONITOR, sealed.to_json(), replace=True)
    return sealed


def read_state(folder: Path) -> Monitor:
    """Read the stored state, and raise unless its digest matches."""
    document = Document.from_json(folder / MONITOR)
    state = document.parse(Monitor)
    if state.digest != _digest(document.data):
        raise InputError(
            f"{folder / MONITOR}: this was changed or damaged. Restore it from a copy, or name a "
            "new --state."
        )
    return _from_format_1(_with_cells_marked(state)) if state.format == 1 else state


def _with_cells_marked(state: Monitor) -> Monitor:
    """Format 1 did not count the rows of a batch's groups or classes, so any may be small."""
    scheme = state.scheme
    statistics = {r.id: find_statistic(scheme.specs[r.spec].statistic) for r in scheme.requirements}
    whole = {name for name, item in statistics.items() if item.is_per_row or not item.sampled}

    def marked(name: str, reading: Reading) -> Reading:
        return reading.model_copy(update={"has_small_cell": name not in whole})

    batches = [
        batch.model_copy(update={"readings": {k: marked(k, v) for k, v in batch.readings.items()}})
        for batch in state.batches
    ]
    return state.model_copy(update={"batches": batches})


def _from_format_1(state: Monitor) -> Monitor:
    """Format 1 kept earlier models and the dates of alarms only in the wording of its events."""
    replaced: list[Watched] = []
    name, since, alarms = "The first model", 0, list[Alarm]()
    for event in state.events:
        if changed := _CHANGE_EVENT.match(event.text):
            if event.row > since:
                replaced.append(Watched(model=name, sha256=None, since=since, alarms=alarms))
            name, since, alarms = changed[1], event.row, []
        elif raised := _ALARM_EVENT.fullmatch(event.text):
            batch = next(own for own in reversed(state.batches) if own.start <= event.row)
            alarms.append(
                Alarm(
                    requirement=raised[1],
                    row=event.row,
                    batch=batch.name,
                    detail=raised[2] or "",
                    raised_at=event.at,
                    reading=batch.readings.get(raised[1]),
                )
            )
    dated = {
        own.requirement: {"raised_at": own.raised_at, "reading": own.reading} for own in alarms
    }
    alarms = [own.model_copy(update=dated.get(own.requirement)) for own in state.alarms]
    deployed = state.deployed.model_copy(update={"alarms": alarms})
    return state.model_copy(update={"alarms": alarms, "deployed": deployed, "replaced": replaced})
