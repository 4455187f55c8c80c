"""From one state of the monitor to the next. Nothing is stored here."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from certify.errors import DoesNotFit
from certify.evidence import records as evidence
from certify.evidence.monitor.contests import Contest
from certify.evidence.monitor.limits import LimitWatch
from certify.evidence.statistics import find_statistic
from certify.formats.base import now
from certify.formats.monitor import Alarm, Capital, Event, Monitor, Reading, Recommendation, Watched
from certify.text import listed, quoted
from certify.workflows.production import Records, Runner

Direction = Literal["better", "worse"]
_SIGNS: dict[Direction, int] = {"better": 1, "worse": -1}


def _contests(state: Monitor) -> dict[Direction, Contest]:
    return {way: Contest(state.contests.get(way, Capital()), state.scheme.alpha) for way in _SIGNS}


def _updated(
    state: Monitor,
    deployed: Watched,
    candidates: list[Watched],
    contests: Mapping[Direction, Contest],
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
    return state.model_copy(
        update={
            "deployed": deployed,
            "alarms": deployed.alarms,
            "candidates": candidates,
            "recommendations": recommendations,
            "contests": {way: contest.capital for way, contest in contests.items()},
            "events": [*state.events, *(Event(row=row, at=now(), text=text) for row, text in news)],
        }
    )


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


class _Limits:
    """One model's tests during one batch."""

    def __init__(self, state: Monitor, watched: Watched, runner: Runner, batch: str) -> None:
        self._watched, self._batch, self.alarms = watched, batch, list(watched.alarms)
        self.problems, self.watches = dict(runner.problems), dict[str, LimitWatch]()
        for item in state.scheme.requirements:
            try:
                if item.id in runner.jobs:
                    stored = watched.tests.get(item.id, Capital())
                    self.watches[item.id] = LimitWatch(
                        state.scheme, item, runner.jobs[item.id], stored
                    )
            except DoesNotFit as problem:
                self.problems[item.id] = str(problem)

    def observe(self, records: Records) -> None:
        for name in [name for name in self.watches if name in records]:
            try:
                if isinstance(part := records[name], DoesNotFit):
                    raise part
                crossing = self.watches[name].observe(part)
            except DoesNotFit as problem:
                self.problems[name] = str(problem)
                del self.watches[name]
                continue
            if crossing and name not in (alarm.requirement for alarm in self.alarms):
                self.alarms.append(Alarm(requirement=name, batch=self._batch, **crossing._asdict()))

    def result(self) -> Watched:
        tests = {
            **self._watched.tests,
            **{name: watch.capital for name, watch in self.watches.items()},
        }
        alarms = sorted(self.alarms, key=lambda alarm: alarm.row)
        return self._watched.model_copy(update={"tests": tests, "alarms": alarms})


class Outcome(NamedTuple):
    state: Monitor
    readings: dict[str, Reading]
    notes: list[str]


def estimates(
    state: Monitor, deployed: Runner, parts: Iterator[Records]
) -> dict[str, float | None]:
    """The figures on these records, which count for no test."""
    limits = _Limits(state, state.deployed, deployed, "")
    for records in parts:
        limits.observe(records)
    return {name: watch.estimate for name, watch in limits.watches.items()}


def advance(
    state: Monitor,
    runners: Sequence[Runner],
    parts: Iterator[Sequence[Records]],
    batch: str,
    last_row: int,
) -> Outcome:
    """Take in one batch. `parts` has each runner's records, the deployed model's first."""
    known = {item.model: item for item in state.candidates}
    watched = [state.deployed, *(known[runner.name] for runner in runners[1:])]
    limits = [_Limits(state, *pair, batch) for pair in zip(watched, runners, strict=True)]
    contests, jobs = _contests(state), runners[0].jobs
    shares = [
        name
        for name, job in jobs.items()
        if find_statistic(job.spec.statistic).row_by_row == "share"
    ]
    for records in parts:
        for tests, own in zip(limits, records, strict=True):
            tests.observe(own)
        outcomes = [
            {
                name: evidence.successes(part, jobs[name].spec.better)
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

    deployed, *results = (tests.result() for tests in limits)
    for item in results:
        shown = {
            way: {
                name: getattr(item, way).get(name, last_row)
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
    readings = {
        name: Reading(n=watch.n, estimate=watch.estimate, evidence=min(watch.evidence, 1.0))
        for name, watch in limits[0].watches.items()
    }
    state = state.model_copy(update={"unwatched": limits[0].problems})
    notes = [
        f"No two groups of {attributes} could be compared for {quoted(name)}."
        for name, watch in limits[0].watches.items()
        for attributes in watch.unpaired
    ]
    return Outcome(_updated(state, deployed, list(known.values()), contests, news), readings, notes)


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
            if untested := item.untested(state.scheme):
                cautions.append(f"No rows have tested it on {listed(untested)}.")
            yield Recommendation(model=item.model, better_on=list(item.better), cautions=cautions)
