"""From one state of the monitor to the next. Nothing is stored here.

All candidates and requirements draw on one bank, so the chance of ever showing an equally good
model to be better is at most α, however many join or are retrained on the way.
"""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.alarms import Bank, Stream
from certify.bounds.arrays import Floats, Mask
from certify.errors import DoesNotFit
from certify.formats.base import now
from certify.formats.monitor import Alarm, Capital, Event, Monitor, Reading, Recommendation, Watched
from certify.formats.scheme import ResolvedScheme
from certify.monitor.doubts import Counting, with_batch
from certify.monitor.limits import LimitWatch
from certify.monitor.models import Records, Runner
from certify.notices import Notice
from certify.statistics import find_statistic
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.text import listed

Pairing = tuple[str, str]
"""A candidate and a requirement."""

_RESERVE = 10  # Capital above this many times the proof is given up, so a proof can fade again.


class ChallengerTest:
    """Shows candidates to be better or, given negated differences, worse."""

    def __init__(self, stored: Capital, alpha: float) -> None:
        self._bank, self._alpha = Bank(stored.rows, dict(stored.held)), alpha

    @property
    def capital(self) -> Capital:
        return Capital(rows=self._bank.rows, held=self._bank.capital)

    def forget(self, candidate: str, but: Container[str] = ()) -> None:
        for name in list(self._bank.capital):
            model, requirement = json.loads(name)
            if model == candidate and requirement not in but:
                del self._bank.capital[name]

    def observe(self, differences: Mapping[Pairing, Floats]) -> None:
        """Each array has one entry for each row, and NaN where the row was not asked about."""
        usable = {
            key: ~np.isnan(values)
            for key, values in differences.items()
            if not np.isnan(values).all()
        }
        if not usable:
            return
        used = np.logical_or.reduce(list(usable.values()))
        streams = {
            json.dumps(key): Stream(np.flatnonzero(mask[used]), differences[key][mask], 1.0)
            for key, mask in usable.items()
        }
        self._bank.feed(int(used.sum()), streams)
        for name in streams:
            self._bank.capital[name] = [
                min(held, _RESERVE / self._alpha) for held in self._bank.capital[name]
            ]

    def is_shown(self, key: Pairing, already: bool) -> bool:
        """A proof takes a capital of 1/α, and stands until that has fallen back to 1."""
        held = sum(self._bank.capital.get(json.dumps(key), ()))
        return held > 1 if already else held >= 1 / self._alpha


Direction = Literal["better", "worse"]
_SIGNS: dict[Direction, int] = {"better": 1, "worse": -1}


def _contests(state: Monitor) -> dict[Direction, ChallengerTest]:
    return {
        way: ChallengerTest(state.contests.get(way, Capital()), state.scheme.alpha)
        for way in _SIGNS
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
    contests: Mapping[Direction, ChallengerTest],
    news: Sequence[tuple[int, str]],
) -> Monitor:
    recommendations = list(_recommend(deployed, candidates, state))
    before, after = (
        {item.model for item in items} for items in (state.recommendations, recommendations)
    )
    last = max(state.rows - 1, 0)
    news = [
        *news,
        *((last, f"{name} is recommended as a substitute.") for name in sorted(after - before)),
    ]
    news += [(last, f"{name} is no longer recommended.") for name in sorted(before - after)]
    doubts = _doubts(state, deployed)
    news += [(last, f"Doubt about {name}.") for name in doubts if name not in state.doubts]
    noticed = (n for items in deployed.recent.values() for item in items[-1:] for n in item.notices)
    return state.model_copy(
        update={
            "deployed": deployed,
            "doubts": doubts,
            "assumptions": Assumed.of(state.target, state.scheme).listed(noticed),
            "alarms": deployed.alarms,
            "candidates": candidates,
            "recommendations": recommendations,
            "contests": {way: contest.capital for way, contest in contests.items()},
            "events": [*state.events, *(Event(row=row, at=now(), text=text) for row, text in news)],
        }
    )


def with_revised_scheme(state: Monitor, scheme: ResolvedScheme) -> Monitor:
    """A release has revised the scheme or its specs. What measures the same as before goes on.

    An alarm stands as long as its limit does.
    """
    earlier, same, limited = {item.id: item for item in state.scheme.requirements}, set(), set()
    for item in scheme.requirements:
        if (was := earlier.get(item.id)) and (was.spec, was.limit) == (item.spec, item.limit):
            limited.add(item.id)
            versions = {own.specs[item.spec].version for own in (state.scheme, scheme)}
            if len(versions) == 1 and (was.parameters, was.by) == (item.parameters, item.by):
                same.add(item.id)
    contests = _contests(state)

    def carried(item: Watched) -> Watched:
        for contest in contests.values():
            contest.forget(item.model, but=same)
        kept = {
            key: {name: value for name, value in getattr(item, key).items() if name in same}
            for key in ("tests", "recent", "better", "worse")
        }
        alarms = [alarm for alarm in item.alarms if alarm.requirement in limited]
        return item.model_copy(update={**kept, "alarms": alarms})

    deployed, *candidates = map(carried, [state.deployed, *state.candidates])
    fresh = [item.id for item in scheme.requirements if item.id not in same]
    text = f"The scheme was revised, so the tests of {listed(fresh)} start afresh."
    state = state.model_copy(update={"scheme": scheme})
    return _updated(state, deployed, candidates, contests, [(state.rows, text)] if fresh else [])


def enroll(state: Monitor, deployed: Runner, candidates: Sequence[Runner]) -> Monitor:
    """A model that has changed starts afresh: old evidence says nothing about it."""
    news, contests, current = [], _contests(state), state.deployed
    known = {item.model: item.model_copy(update={"active": False}) for item in state.candidates}
    if current.sha256 != deployed.sha256:
        closed = listed(alarm.requirement for alarm in current.alarms)
        note = f" The alarms on {closed} were about the earlier one." if current.alarms else ""
        news.append(
            f"The deployed model changed to {deployed.name}, so its tests start afresh.{note}"
        )
        current = Watched(model=deployed.name, sha256=deployed.sha256, since=state.rows)
        for name, item in known.items():
            known[name] = item.model_copy(update={"better": {}, "worse": {}})
            for contest in contests.values():
                contest.forget(name)
    current = current.model_copy(update={"model": deployed.name})
    for runner in candidates:
        earlier = known.get(runner.name)
        if earlier and earlier.sha256 == runner.sha256:
            known[runner.name] = earlier.model_copy(update={"active": True})
            continue
        news.append(
            f"The candidate {runner.name} "
            f"{'was retrained, and starts afresh' if earlier else 'joined'}."
        )
        known[runner.name] = Watched(model=runner.name, sha256=runner.sha256, since=state.rows)
        for contest in contests.values():
            contest.forget(runner.name)
    return _updated(
        state, current, list(known.values()), contests, [(state.rows, text) for text in news]
    )


class Feed(NamedTuple):
    """One batch, as the tests take it."""

    name: str
    start: int
    rows: int
    notices: Sequence[Sequence[Notice]]
    """What was noticed about it, for each model."""
    late: Mask | None
    """If it was counted before, the rows whose labels are new."""


class _Limits:
    """One model's tests during one batch."""

    def __init__(self, state: Monitor, watched: Watched, runner: Runner) -> None:
        self._watched, self._runner = watched, runner
        self.problems, self.watches = dict(runner.problems), dict[str, LimitWatch]()
        self.readings: dict[str, Reading] = {}
        for item in state.scheme.requirements:
            try:
                if item.id in runner.jobs:
                    stored, job = watched.tests.get(item.id, Capital()), runner.jobs[item.id]
                    counting = Counting(state.scheme, item, state.target)
                    self.watches[item.id] = LimitWatch(counting, job, stored)
            except DoesNotFit as problem:
                self.problems[item.id] = Notice.of(problem)

    def observe(self, records: Records, feed: Feed) -> None:
        for name in [name for name in self.watches if name in records]:
            try:
                if isinstance(part := records[name], DoesNotFit):
                    raise part
                late = None if feed.late is None else _is_new(part, feed)
                self.watches[name].observe(part, late)
            except DoesNotFit as problem:
                self.problems[name] = Notice.of(problem)
                del self.watches[name]

    def result(self, feed: Feed, notices: Sequence[Notice]) -> Watched:
        watched = self._watched
        tests, recent, alarms = dict(watched.tests), dict(watched.recent), list(watched.alarms)
        for name, watch in self.watches.items():
            taken = watch.finish(feed.start, [*notices, *self._runner.notes[name]])
            tests[name], self.readings[name] = taken.capital, taken.reading
            if taken.recent:
                recent[name] = with_batch(recent.get(name, ()), taken.recent)
            if taken.alarm and name not in (alarm.requirement for alarm in alarms):
                alarms.append(Alarm(requirement=name, batch=feed.name, **taken.alarm._asdict()))
        alarms.sort(key=lambda alarm: alarm.row)
        return watched.model_copy(update={"tests": tests, "recent": recent, "alarms": alarms})


def _is_new(records: pa.Table, feed: Feed) -> Mask:
    if feed.late is None:
        return np.ones(len(records), dtype=bool)
    return np.asarray(feed.late[records["row"].to_numpy() - feed.start])


class Outcome(NamedTuple):
    state: Monitor
    readings: dict[str, Reading]
    notes: list[Notice]


def advance(
    state: Monitor, runners: Sequence[Runner], parts: Iterator[Sequence[Records]], feed: Feed
) -> Outcome:
    """Take in one batch. `parts` has each runner's records, the deployed model's first."""
    known = {item.model: item for item in state.candidates}
    watched = [state.deployed, *(known[runner.name] for runner in runners[1:])]
    limits = [_Limits(state, *pair) for pair in zip(watched, runners, strict=True)]
    contests, jobs = _contests(state), runners[0].jobs
    shares = [name for name, job in jobs.items() if find_statistic(job.spec.statistic).is_per_row]
    for records in parts:
        for tests, own in zip(limits, records, strict=True):
            tests.observe(own, feed)
        outcomes = [
            {
                name: evidence.successes(part.filter(_is_new(part, feed)), jobs[name].spec.better)
                for name, part in own.items()
                if name in shares and not isinstance(part, DoesNotFit)
            }
            for own in records
        ]
        differences = {
            (runner.name, name): own[name] - outcomes[0][name]
            for runner, own in zip(runners[1:], outcomes[1:], strict=True)
            for name in own.keys() & outcomes[0].keys()
        }
        for way, contest in contests.items():
            contest.observe(
                {key: _SIGNS[way] * values for key, values in sorted(differences.items())}
            )

    deployed, *results = (
        tests.result(feed, own) for tests, own in zip(limits, feed.notices, strict=True)
    )
    for item in results:
        shown = {
            way: {
                name: getattr(item, way).get(name, feed.start + feed.rows - 1)
                for name in shares
                if contest.is_shown((item.model, name), name in getattr(item, way))
            }
            for way, contest in contests.items()
        }
        known[item.model] = item.model_copy(
            update={str(way): found for way, found in shown.items()}
        )
    news = [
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
    state = _updated(state, deployed, list(known.values()), contests, news)
    return Outcome(state, limits[0].readings, notes)


def _recommend(
    deployed: Watched, candidates: list[Watched], state: Monitor
) -> Iterator[Recommendation]:
    """A candidate that breaks a limit which the deployed model keeps is no substitute."""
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
