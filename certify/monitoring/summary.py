"""How the monitored model stands, in the figures and sentences of the terminal and the timeline."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from certify.dossier.numbers import Figures
from certify.formats.disclosure import MIN_CELL
from certify.formats.monitor import Alarm, Monitor, Reading, SeenBatch, Watched, is_about_use
from certify.formats.report import Finding
from certify.formats.scheme import Requirement
from certify.monitoring.drift_summary import names as drift_names
from certify.text import listed, plural

NOT_APPLICABLE = "Not applicable"
WHY_NOT_APPLICABLE = "It is not about production rows, so only an assessment can test it."


class Sample(NamedTuple):
    """One requirement in one batch."""

    batch: SeenBatch
    reading: Reading

    @property
    def end(self) -> int:
        """The rows seen after the batch."""
        return self.batch.start + self.batch.rows


@dataclass(frozen=True)
class Track:
    """One requirement over all batches."""

    latest: Figures
    status: str
    rows: int
    """Those of the deployed model that it could use."""
    alarm: Alarm | None
    samples: list[Sample]


def published(reading: Reading, item: Figures) -> Reading:
    """Return the reading without what would give away a small cell."""
    if reading.n < MIN_CELL and item.statistic.sampled:
        return reading.model_copy(update={"estimate": None, "evidence": 0.0})
    if reading.has_small_cell:
        return reading.model_copy(update={"estimate": reading.without_small_cells})
    return reading


def figures(state: Monitor, item: Requirement, estimate: float | None = None) -> Figures:
    """Return a requirement with one batch's figure, ready to be worded."""
    finding = Finding(requirement=item.id, spec=item.spec, verdict="reported", estimate=estimate)
    return Figures(finding, item, state.scheme.specs[item.spec], state.scheme.confidence)


def tracks(state: Monitor, *, for_a_page: bool = False) -> list[Track]:
    """Return each requirement's track. With `for_a_page`, small cells are withheld."""
    found, untested = [], state.deployed.untested(state.scheme)
    for item in state.scheme.requirements:
        samples = [Sample(b, b.readings[item.id]) for b in state.batches if item.id in b.readings]
        if for_a_page:
            blank = figures(state, item)
            samples = [Sample(batch, published(reading, blank)) for batch, reading in samples]
        alarm = next((alarm for alarm in state.alarms if alarm.requirement == item.id), None)
        since = max(state.deployed.since, state.restarted.get(item.id, 0))
        own = [s.reading for s in samples if s.end > since and s.reading.n]
        if alarm or item.id in state.unwatched:
            status = "Alarm" if alarm else "Not monitored"
        elif not is_about_use(state.scheme.specs[item.spec]):
            status = NOT_APPLICABLE
        elif item.id in state.doubts:
            status = "In doubt"
        elif not own or item.id in untested:
            status = "Not tested yet"
        else:
            status = "No alarm" if item.limit else "Reported"
        latest = figures(state, item, own[-1].estimate if own else None)
        found.append(Track(latest, status, sum(reading.n for reading in own), alarm, samples))
    return found


def headline(state: Monitor, name: Callable[[str], str] = str) -> str:
    """Return how the deployed model stands. `name` words a requirement's id."""
    after = f"after {plural(state.rows - state.deployed.since, 'row')}"
    if state.alarms:
        broken = listed(name(alarm.requirement) for alarm in state.alarms)
        also = f" There is also drift in {drift_names(state.drift)}." if state.drift else ""
        return f"The deployed model no longer meets {broken}.{also}"
    after += " of the present model" if state.deployed.since else ""
    if state.doubts:
        said = f"No alarm {after}, but there is doubt about {listed(map(name, state.doubts))}."
    elif state.unwatched:
        said = f"No alarm {after}, but {listed(map(name, state.unwatched))} cannot be monitored."
    else:
        said = f"No limit has been shown to be broken {after}. "
        said += "That is no proof that the limits hold."
        if untested := state.deployed.untested(state.scheme):
            said += f" No rows have tested {listed(map(name, untested))} yet."
    if state.drift:
        said = f"There is drift from the test data in {drift_names(state.drift)}. {said}"
    if fresh := {key: row for key, row in state.restarted.items() if row > state.deployed.since}:
        said += (
            f" The scheme was revised at row {max(fresh.values()):,}, and earlier rows do not "
            f"count for {listed(map(name, fresh))}."
        )
    earlier = [model for model in state.replaced if model.alarms]
    names = dict.fromkeys(name(alarm.requirement) for model in earlier for alarm in model.alarms)
    who = "Earlier models" if earlier[1:] else "An earlier model"
    return f"{said} {who} broke {listed(names)}." if earlier else said


def periods(state: Monitor) -> list[tuple[Watched, int]]:
    """Return each earlier model, with the row at which the next took over."""
    return [(own, later.since) for own, later in pairwise([*state.replaced, state.deployed])]


def alarm_words(state: Monitor, model: Watched, alarm: Alarm, *, for_a_page: bool = False) -> str:
    """Return when a model's alarm was raised, in which batch, and by what figure."""
    requirement = next(item for item in state.scheme.requirements if item.id == alarm.requirement)
    item, reading = figures(state, requirement), alarm.reading
    day = f" on {alarm.raised_at:%Y-%m-%d}" if alarm.raised_at else ""
    said = [f"Raised{day} at row {alarm.row:,}, in {alarm.batch}."]
    if alarm.row < model.since:
        was_deployed = any(
            own.since <= alarm.row < own_end and alarm in own.alarms
            for own, own_end in periods(state)
        )
        role = "deployed before" if was_deployed else "a candidate"
        said.append(f"That was when this same model was {role}.")
    shown = published(reading, item) if reading and for_a_page else reading
    if shown and shown.estimate is not None:
        without = ", without groups of under ten rows" * (for_a_page and shown.has_small_cell)
        said.append(
            f"The figure in that batch was {figures(state, requirement, shown.estimate).estimate}"
            f"{without}, and the scheme asks for {item.demand}."
        )
        if requirement.limit and requirement.limit.holds(shown.estimate) and not item.spec.strict:
            said.append(
                "That figure meets the limit, so the alarm comes from a part of the batch, or "
                "from rows before it."
            )
    else:
        withheld = "That batch has too few rows to show its figure. " * bool(reading)
        if reading and reading.has_small_cell and reading.n >= MIN_CELL:
            withheld = "That batch's figure could give away a group of under ten rows. "
        said.append(f"{withheld}The scheme asks for {item.demand}.")
    if alarm.detail:
        said.append(f"The evidence is strongest {alarm.detail}.")
    return " ".join(said)


def how_alarms_end(state: Monitor) -> str:
    """Return the sentence that says how long an alarm stays up."""
    until = (
        "the model is replaced"
        if state.deployed.sha256
        else "monitoring starts afresh in a new folder, since recorded outputs do not show when "
        "their model is replaced"
    )
    return f"An alarm stays up, even if later batches meet the limit, until {until}."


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
