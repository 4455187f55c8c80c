"""Derives the monitor's next state from its last one and a batch. Nothing is stored here.

All candidates and requirements draw on one bank, so the probability of ever showing an equally
good model to be better is at most α, however many join or are retrained on the way.
"""

import json
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.alarms import Bank, Stream
from certify.bounds.arrays import Floats, Mask
from certify.engine.time_order import Orders
from certify.errors import DoesNotFit
from certify.formats.base import now
from certify.formats.monitor import Alarm, Capital, Event, Monitor, Reading, Recommendation, Watched
from certify.formats.scheme import ResolvedScheme
from certify.formats.target import Target
from certify.monitoring.doubts import Counting, with_batch
from certify.monitoring.limits import LimitTest
from certify.monitoring.models import MonitoredModel, Records
from certify.monitoring.sampling import SampleMemory, observations, with_positions
from certify.monitoring.series import factor_of_lead, spells_in
from certify.notices import Notice
from certify.statistics import find_statistic
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.tables.base import BATCH_ROWS
from certify.text import listed

Pairing = tuple[str, str]
"""A candidate and a requirement."""

_RESERVE = 10  # Capital above this many times the proof is given up, so a proof can fade again.

Direction = Literal["better", "worse"]
_SIGNS: dict[Direction, int] = {"better": 1, "worse": -1}


class ChallengerTest:
    """Shows candidates to be better or, given negated differences, worse."""

    def __init__(self, stored: Capital, alpha: float, target: Target | None = None) -> None:
        self._bank, self._alpha = Bank(stored.rows, dict(stored.held)), alpha
        self._memory = SampleMemory(stored, target)

    @property
    def capital(self) -> Capital:
        bank, memory = self._bank, self._memory
        return Capital(
            rows=bank.rows, held=bank.capital, heaviest=memory.heaviest, units=memory.units
        )

    def forget(self, candidate: str, but: Container[str] = ()) -> None:
        """Drop a candidate's evidence, except on the requirements in `but`."""
        for name in list(self._bank.capital):
            owner, requirement = json.loads(name)
            if owner == candidate and requirement not in but:
                del self._bank.capital[name]
                self._memory.forget(name)

    def gains(self, key: Pairing, records: pa.Table, differences: Floats) -> Floats:
        """Return what to `observe`: each new unit's weighted mean, at one of its rows."""
        name, at = json.dumps(key), np.flatnonzero(~np.isnan(differences))
        found = observations(records, at, differences[at])
        if found.units is not None:
            is_new, starts_anew = self._memory.admit(name, found.units)
            found = found.where(is_new)
            if starts_anew:
                self._bank.capital.pop(name, None)
        gains = np.full(len(records), np.nan)
        gains[found.positions] = found.scores * self._memory.relative(name, found.weights)
        return gains

    def observe(
        self, differences: Mapping[Pairing, Floats], factors: Mapping[Pairing, float] | None = None
    ) -> None:
        """Take in paired differences, one for each row, with NaN for a row not asked about.

        `factors` has the inflation of those that may depend on each other.
        """
        usable = {
            key: ~np.isnan(values)
            for key, values in differences.items()
            if not np.isnan(values).all()
        }
        if not usable:
            return
        used = np.logical_or.reduce(list(usable.values()))
        streams = {
            json.dumps(key): Stream(
                np.flatnonzero(mask[used]),
                differences[key][mask],
                1.0,
                (factors or {}).get(key, 1.0),
            )
            for key, mask in usable.items()
        }
        self._bank.feed(int(used.sum()), streams)
        for name in streams:
            self._bank.capital[name] = [
                min(held, _RESERVE / self._alpha) for held in self._bank.capital[name]
            ]

    def is_shown(self, key: Pairing, already: bool) -> bool:
        """Return whether it is proved: that takes a capital of 1/α, and lasts while above 1."""
        held = sum(self._bank.capital.get(json.dumps(key), ()))
        return held > 1 if already else held >= 1 / self._alpha


def _challenger_tests(state: Monitor) -> dict[Direction, ChallengerTest]:
    return {
        direction: ChallengerTest(
            state.contests.get(direction, Capital()), state.scheme.alpha, state.target
        )
        for direction in _SIGNS
    }


def _doubts(state: Monitor, watched: Watched) -> dict[str, list[str]]:
    alarmed = {alarm.requirement for alarm in watched.alarms}
    return {
        item.id: list(map(str, reasons))
        for item in state.scheme.requirements
        if item.id not in alarmed
        and (
            reasons := Counting(state.scheme, item, state.target).doubts(
                watched.recent.get(item.id, ())
            )
        )
    }


def _updated(
    state: Monitor,
    deployed: Watched,
    candidates: list[Watched],
    challenges: Mapping[Direction, ChallengerTest],
    events: Sequence[tuple[int, str]],
) -> Monitor:
    recommendations = list(_recommend(deployed, candidates, state))
    before, after = (
        {item.model for item in items} for items in (state.recommendations, recommendations)
    )
    last = max(state.rows - 1, 0)
    events = [
        *events,
        *((last, f"{name} is recommended as a substitute.") for name in sorted(after - before)),
    ]
    events += [(last, f"{name} is no longer recommended.") for name in sorted(before - after)]
    doubts = _doubts(state, deployed)
    events += [(last, f"Doubt about {name}.") for name in doubts if name not in state.doubts]
    noticed = (n for items in deployed.recent.values() for item in items[-1:] for n in item.notices)
    return state.model_copy(
        update={
            "deployed": deployed,
            "doubts": doubts,
            "assumptions": Assumed.of(state.target, state.scheme).listed(noticed),
            "alarms": deployed.alarms,
            "candidates": candidates,
            "recommendations": recommendations,
            "contests": {
                direction: challenge.capital for direction, challenge in challenges.items()
            },
            "events": [
                *state.events,
                *(Event(row=row, at=now(), text=text) for row, text in events),
            ],
        }
    )


def with_revised_scheme(state: Monitor, scheme: ResolvedScheme) -> Monitor:
    """Return the state under a scheme that a release has revised.

    A test goes on if it measures the same as before. An alarm stands as long as its limit does.
    """
    earlier, same, limited = {item.id: item for item in state.scheme.requirements}, set(), set()
    for item in scheme.requirements:
        if (was := earlier.get(item.id)) and (was.spec, was.limit) == (item.spec, item.limit):
            limited.add(item.id)
            versions = {own.specs[item.spec].version for own in (state.scheme, scheme)}
            if len(versions) == 1 and (was.parameters, was.by) == (item.parameters, item.by):
                same.add(item.id)
    challenges = _challenger_tests(state)

    def carried(item: Watched) -> Watched:
        kept = {
            key: {name: value for name, value in getattr(item, key).items() if name in same}
            for key in ("tests", "recent", "better", "worse")
        }
        alarms = [alarm for alarm in item.alarms if alarm.requirement in limited]
        return item.model_copy(update={**kept, "alarms": alarms})

    for candidate, challenge in product(state.candidates, challenges.values()):
        challenge.forget(candidate.model, but=same)
    deployed, *candidates = map(carried, [state.deployed, *state.candidates])
    fresh = [item.id for item in scheme.requirements if item.id not in same]
    afresh = f", so the tests of {listed(fresh)} start afresh" if fresh else ""
    texts = [f"The scheme was revised{afresh}."]
    replaced = list(map(carried, state.replaced))
    if closed := [alarm.requirement for alarm in state.alarms if alarm.requirement not in limited]:
        texts.append(f"The alarms on {listed(closed)} were about limits that it no longer has.")
    restarted = {name: row for name, row in state.restarted.items() if name in same}
    restarted |= dict.fromkeys(fresh, state.rows)
    specs = {(item.id, item.spec) for item in scheme.requirements}
    alike = {name for name, was in earlier.items() if (name, was.spec) in specs}
    batches = [
        batch.model_copy(
            update={"readings": {name: r for name, r in batch.readings.items() if name in alike}}
        )
        for batch in state.batches
    ]
    state = state.model_copy(
        update={"scheme": scheme, "replaced": replaced, "restarted": restarted, "batches": batches}
    )
    events = [(state.rows, " ".join(texts))] if fresh or closed else []
    return _updated(state, deployed, candidates, challenges, events)


def enroll(
    state: Monitor, deployed: MonitoredModel, candidates: Sequence[MonitoredModel]
) -> Monitor:
    """Return the state with these models in it. A model that has changed starts afresh.

    One that has been here before, deployed or as a candidate, gets its alarms back.
    """
    events, challenges, alarms = [], _challenger_tests(state), state.deployed.alarms
    known = {item.model: item.model_copy(update={"active": False}) for item in state.candidates}
    current, is_same = deployed.watched(state.deployed, state.rows)
    if not is_same:
        closed = listed(alarm.requirement for alarm in alarms)
        note = f" The alarms on {closed} were about the earlier one." if alarms else ""
        name = f"{deployed.served} at {deployed.name}" if deployed.served else deployed.name
        if state.deployed.settings != deployed.settings and state.deployed.model == deployed.name:
            name += " with other settings"
        events.append(f"The deployed model changed to {name}, so its tests start afresh.{note}")
        if returning := _alarms_of(deployed, [*state.replaced, *state.candidates]):
            current = current.model_copy(update={"alarms": returning})
            broken = listed(alarm.requirement for alarm in returning)
            events.append(f"This model has been shown to break {broken}, so those alarms are up.")
        if state.rows > state.deployed.since:
            record = state.deployed.model_copy(update={"tests": {}, "recent": {}})
            state = state.model_copy(update={"replaced": [*state.replaced, record]})
        for name, item in known.items():
            known[name] = item.model_copy(update={"better": {}, "worse": {}})
            for challenge in challenges.values():
                challenge.forget(name)
    for model in candidates:
        earlier = known.get(model.name)
        known[model.name], is_same = model.watched(earlier, state.rows)
        if is_same:
            continue
        own = _alarms_of(model, [*state.replaced, state.deployed, *state.candidates])
        known[model.name] = known[model.name].model_copy(update={"alarms": own})
        events.append(
            f"The candidate {model.name} "
            f"{'was retrained, and starts afresh' if earlier else 'joined'}."
        )
        for challenge in challenges.values():
            challenge.forget(model.name)
    return _updated(
        state, current, list(known.values()), challenges, [(state.rows, text) for text in events]
    )


def _alarms_of(model: MonitoredModel, known: Sequence[Watched]) -> list[Alarm]:
    """Return the first alarm on each requirement that was raised against this very model."""
    first: dict[str, Alarm] = {}
    own = (alarm for item in known if item.alarms and model.is_same(item) for alarm in item.alarms)
    for alarm in sorted(own, key=lambda alarm: alarm.row):
        first.setdefault(alarm.requirement, alarm)
    return list(first.values())


class BatchInfo(NamedTuple):
    """One batch, as the tests take it."""

    name: str
    start: int
    rows: int
    notices: Sequence[Sequence[Notice]]
    """What was noticed about it, for each model."""
    orders: Sequence[Orders]
    """The orders in which its rows may have come, for each model."""
    late: Mask | None
    """If it was counted before, the rows whose labels are new."""


class _LimitTests:
    """One model's tests during one batch."""

    def __init__(self, state: Monitor, watched: Watched, model: MonitoredModel) -> None:
        self._watched, self._model = watched, model
        self.problems, self.watches = dict(model.problems), dict[str, LimitTest]()
        self.readings: dict[str, Reading] = {}
        self._parts: dict[str, list[pa.Table]] = defaultdict(list)
        for item in state.scheme.requirements:
            try:
                if item.id in model.jobs:
                    stored, job = watched.tests.get(item.id, Capital()), model.jobs[item.id]
                    counting = Counting(state.scheme, item, state.target, model.true_values)
                    self.watches[item.id] = LimitTest(counting, job, stored)
            except DoesNotFit as problem:
                self.problems[item.id] = Notice.of(problem)

    def observe(self, records: Records, batch: BatchInfo, orders: Orders) -> None:
        for name in [name for name in self.watches if name in records]:
            try:
                if isinstance(part := records[name], DoesNotFit):
                    raise part
                late = None if batch.late is None else _is_new(part, batch)
                self.watches[name].observe(part, late)
                if orders.needs_all_rows or sum(map(len, self._parts[name])) < BATCH_ROWS:
                    self._parts[name].append(part)
            except DoesNotFit as problem:
                self.problems[name] = Notice.of(problem)
                del self.watches[name]

    def result(self, batch: BatchInfo, notices: Sequence[Notice], orders: Orders) -> Watched:
        watched = self._watched
        tests, recent, alarms = dict(watched.tests), dict(watched.recent), list(watched.alarms)
        for name, watch in self.watches.items():
            taken = watch.finish(batch.start, [*notices, *self._model.notes[name]])
            tests[name], self.readings[name] = taken.capital, taken.reading
            if taken.recent:
                spells = spells_in(orders, self._parts[name], self._model.jobs[name])
                latest = taken.recent.model_copy(update={"spells": spells})
                recent[name] = with_batch(recent.get(name, ()), latest)
            if taken.alarm and name not in (alarm.requirement for alarm in alarms):
                alarms.append(
                    Alarm(
                        requirement=name,
                        batch=batch.name,
                        raised_at=now(),
                        reading=taken.reading,
                        **taken.alarm._asdict(),
                    )
                )
        alarms.sort(key=lambda alarm: alarm.row)
        return watched.model_copy(update={"tests": tests, "recent": recent, "alarms": alarms})


def _is_new(records: pa.Table, batch: BatchInfo) -> Mask:
    if batch.late is None:
        return np.ones(len(records), dtype=bool)
    return np.asarray(batch.late[records["row"].to_numpy() - batch.start])


class BatchResult(NamedTuple):
    state: Monitor
    readings: dict[str, Reading]
    notes: list[Notice]


def advance(
    state: Monitor,
    models: Sequence[MonitoredModel],
    parts: Iterator[Sequence[Records]],
    batch: BatchInfo,
) -> BatchResult:
    """Take in one batch. `parts` has each model's records, the deployed model's first."""
    known = {item.model: item for item in state.candidates}
    watched = [state.deployed, *(known[model.name] for model in models[1:])]
    limits = [_LimitTests(state, *pair) for pair in zip(watched, models, strict=True)]
    challenges, jobs = _challenger_tests(state), models[0].jobs
    pooled = [item.id for item in state.scheme.requirements if item.id in jobs and not item.within]
    shares = [name for name in pooled if find_statistic(jobs[name].spec.statistic).is_per_row]
    for records in parts:
        for tests, own, orders in zip(limits, records, batch.orders, strict=True):
            tests.observe(own, batch, orders)
        if len(models) > 1:
            _challenge(challenges, models, records, shares, batch)

    deployed, *results = (
        tests.result(batch, own, orders)
        for tests, own, orders in zip(limits, batch.notices, batch.orders, strict=True)
    )
    for item in results:
        shown = {
            direction: {
                name: getattr(item, direction).get(name, batch.start + batch.rows - 1)
                for name in shares
                if challenge.is_shown((item.model, name), name in getattr(item, direction))
            }
            for direction, challenge in challenges.items()
        }
        known[item.model] = item.model_copy(
            update={str(direction): found for direction, found in shown.items()}
        )
    events = [
        (alarm.row, f"Alarm on {alarm.requirement}{', ' + alarm.detail if alarm.detail else ''}.")
        for alarm in deployed.alarms
        if alarm not in state.alarms
    ]
    unwatched = {name: str(problem) for name, problem in limits[0].problems.items()}
    state = state.model_copy(update={"unwatched": unwatched})
    notes = [
        Notice("no-pairs", attributes=attributes, requirement=name)
        for name, watch in limits[0].watches.items()
        for attributes in watch.unpaired
    ]
    state = _updated(state, deployed, list(known.values()), challenges, events)
    return BatchResult(state, limits[0].readings, notes)


def _challenge(
    challenges: Mapping[Direction, ChallengerTest],
    models: Sequence[MonitoredModel],
    records: Sequence[Records],
    shares: Sequence[str],
    batch: BatchInfo,
) -> None:
    """Compare each candidate with the deployed model on one part of a batch."""
    differences: dict[Pairing, tuple[pa.Table, Floats]] = {}
    for name in shares:
        if not isinstance(deployed := records[0].get(name), pa.Table):
            continue
        is_new, better = _is_new(deployed, batch), models[0].jobs[name].spec.better
        rows = with_positions(deployed.filter(is_new))
        if "independent-rows" not in models[0].assumed:  # They show nothing either way.
            rows = evidence.without(rows, evidence.flagged(rows, evidence.NO_UNIT))
        theirs = evidence.successes(rows, better)
        for model, own in zip(models[1:], records[1:], strict=True):
            if isinstance(part := own.get(name), pa.Table):
                successes = evidence.successes(part.filter(is_new), better)
                differences[model.name, name] = rows, successes - theirs
    factors = {
        key: factor_of_lead(batch.orders[0], rows, batch.start, values, models[0].jobs[key[1]])
        for key, (rows, values) in differences.items()
        if "independent-rows" not in models[0].assumed
    }
    for direction, challenge in challenges.items():
        challenge.observe(
            {
                key: challenge.gains(key, rows, _SIGNS[direction] * values)
                for key, (rows, values) in sorted(differences.items())
            },
            factors,
        )


def _recommend(
    deployed: Watched, candidates: list[Watched], state: Monitor
) -> Iterator[Recommendation]:
    """Yield the candidates that are better, and break no limit that the deployed model keeps."""
    standing = {alarm.requirement for alarm in deployed.alarms}
    for item in candidates:
        broken = [alarm.requirement for alarm in item.alarms]
        if item.active and item.better and standing.issuperset(broken):
            cautions = [f"It is worse on {listed(item.worse)}."] if item.worse else []
            cautions += [f"It also misses the limit of {listed(broken)}."] if broken else []
            if doubted := _doubts(state, item):
                cautions.append(f"There is doubt about how it does on {listed(doubted)}.")
            if untested := item.untested(state.scheme):
                cautions.append(f"No rows have tested it on {listed(untested)}.")
            yield Recommendation(model=item.model, better_on=list(item.better), cautions=cautions)
