"""Derives what has drifted from the last state and a batch. It needs no labels."""

import base64
from collections.abc import Sequence

import numpy as np

from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.bounds.drift import BLOCK, DriftTest, Shares
from certify.dataset.binding import Dataset
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Opened
from certify.files import digest_json
from certify.formats.base import now
from certify.formats.disclosure import MIN_CELL
from certify.formats.drift import Drift, DriftTests, Measure
from certify.formats.monitor import Capital, Event, Monitor
from certify.models.base import Model
from certify.monitoring.drift_measures import sort_rows, take_reference, tally
from certify.monitoring.drift_summary import history, latest, names, tolerance
from certify.monitoring.sampling import SampleMemory, sampling_columns
from certify.statistics.records import UNIT
from certify.tables.base import Table

_MAX_PERIODS, _PERIOD, _PERIODS_IN_A_BATCH = 24, 200, 12
_DECISIONS = 10.0
"""The decisions get so many times a column's part of α."""
_CHUNK = 1000 * BLOCK


def _packed(numbers: Floats) -> str:
    return base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def _with_events(state: Monitor, events: Sequence[tuple[int, str]], **changes: object) -> Monitor:
    added = [Event(row=row, at=now(), text=text) for row, text in events]
    return state.model_copy(update={**changes, "events": [*state.events, *added]})


def with_reference(state: Monitor, opened: Opened, is_log: bool, is_signed: bool) -> Monitor:
    """Return the state with a reference. Another model, or other data, gets a new one.

    Data that `is_log` comes as a batch too, and may grow. Data that `is_signed` may not.
    """
    model, rules, stored = state.deployed, state.scheme.conditions, state.drift_tests
    basis = digest_json(
        [model.since, model.sha256, model.settings, tolerance(state), rules.drift_ignores]
    )
    name, data = state.target.data, opened.data_facts.sha256
    may_have_grown = not is_signed and (is_log or bool(stored and stored.data == name))
    if stored and stored.basis == basis and (stored.data == data or may_have_grown):
        kept = stored.model_copy(update={"data": name}) if stored.data != data else stored
        return state.model_copy(update={"drift_tests": kept})
    if tolerance(state) >= 1:
        return state.model_copy(update={"drift_tests": None, "drift": []})
    reference = take_reference(opened, rules.drift_ignores)
    tests = DriftTests(basis=basis, data=data, since=state.rows, **reference._asdict())
    events = []
    if stored and (state.drift or stored.basis == basis):
        cause = "test data" if stored.basis == basis else "model or the scheme"
        ended = f" The drift in {names(state.drift)} was found before." if state.drift else ""
        events.append((state.rows, f"The {cause} changed, so drift is tested afresh.{ended}"))
    return _with_events(state, events, drift_tests=tests, drift=[], drift_sample=Capital())


def shares_for_test(measure: Measure) -> Shares:
    """Return what the test needs of a measure. Fewer new values than expected are no drift."""
    may_fall = np.zeros(len(measure.was), dtype=bool)
    if measure.known is not None:
        may_fall[len(measure.values)] = True
    importance = _DECISIONS if measure.aspect == "decision" and not measure.group else 1.0
    return Shares(np.array(measure.was), np.array(measure.sizes), may_fall, importance)


def _turns(sampling: Sampling, start: int) -> Ints:
    """For each unit, the row at which it is bet on. By their first, large ones would come first."""
    order = np.argsort(uniform(0, "monitor/unit", np.arange(start, start + sampling.rows)))
    return np.asarray(order[np.unique(sampling.clusters[order], return_index=True)[1]])


def with_drift(
    state: Monitor, model: Model | None, table: Table, dataset: Dataset, batch: str
) -> Monitor:
    """Take in the rows that the state has just counted."""
    stored, start = state.drift_tests, state.rows - dataset.rows
    if stored is None or not stored.measures:
        return state
    measures, sampling = stored.measures, Sampling.of(dataset, table)
    test = DriftTest(list(map(shares_for_test, measures)), tolerance(state), state.scheme.alpha)
    test.seen, memory = stored.seen, SampleMemory(state.drift_sample, state.target)
    if stored.held:
        test.held = np.frombuffer(base64.b64decode(stored.held), "<f8").reshape(test.held.shape)
    turns, standing = np.sort(_turns(sampling, start)), {item.key for item in state.drift}
    if sampling.units is not None:
        if "independent-rows" not in state.target.assumptions:
            turns = turns[~sampling.without_unit[turns]]
        units = sampling_columns(sampling, dataset, table, start)[UNIT].to_numpy().view(np.uint64)
        is_new, starts_anew = memory.admit("drift", units[turns])
        # What has been named keeps its evidence, or else it would end for no reason.
        kept = [not starts_anew or item.key in standing for item in measures for _ in item.was]
        turns, test.held = turns[is_new], test.held * kept
    if not len(turns):
        return state
    relative = memory.relative("drift", sampling.cluster_weights)[sampling.clusters]
    weights = relative * sampling.shares / sampling.cluster_weights[sampling.clusters].clip(1e-300)
    places = np.full(dataset.rows, -1)
    places[sampling.clusters[turns]] = np.arange(len(turns))
    places = places[sampling.clusters]
    bins = sort_rows(measures, table, dataset, model)

    def sums(rows: Ints, at: Ints, each: Floats) -> Floats:
        count = int(at.max()) + 1
        found = (
            tally(m, b[rows], at, count, each[rows]) for m, b in zip(measures, bins, strict=True)
        )
        return np.concatenate(list(found), axis=2)

    shown: dict[int, int] = {}
    for first in range(0, len(turns), _CHUNK):
        own, rows = (
            turns[first : first + _CHUNK],
            np.flatnonzero(places // _CHUNK == first // _CHUNK),
        )
        hits, totals = sums(rows, (places[rows] - first) // BLOCK, weights)
        sizes = np.bincount(np.arange(len(own)) // BLOCK)
        blocks = test.feed(hits, totals, sizes)
        for at in np.flatnonzero(blocks >= 0).tolist():
            shown.setdefault(at, start + int(own[np.cumsum(sizes)[blocks[at]] - 1]))

    count = int(np.clip(len(turns) // _PERIOD, 1, _PERIODS_IN_A_BATCH))
    periods, rows = np.arange(len(turns)) * count // len(turns), np.flatnonzero(places >= 0)
    ends = [*(start + turns[np.searchsorted(periods, np.arange(1, count))]).tolist(), state.rows]
    weighted = sums(rows, periods[places[rows]], sampling.shares)
    people = sums(turns, periods, np.ones(dataset.rows))
    least = _PERIOD // 2 if all(measures[at].key in standing for at in shown) else MIN_CELL
    stored = _with_periods(stored, ends, np.concatenate([weighted, people]).swapaxes(0, 1), least)
    stored = stored.model_copy(update={"seen": test.seen, "held": _packed(test.held)})
    sample = Capital(heaviest=memory.heaviest, units=memory.units)
    state = state.model_copy(update={"drift_tests": stored, "drift_sample": sample})
    return _with_findings(state, stored, test, shown, batch)


def _with_periods(
    stored: DriftTests, new_ends: Sequence[int], new: Floats, least: int
) -> DriftTests:
    """Add periods. One of under `least` people stays open, and old short ones merge."""
    ends, sums, is_open = list(stored.ends), list(history(stored)), stored.is_open
    for end, own in zip(new_ends, new, strict=True):
        if is_open:
            ends[-1], sums[-1] = end, sums[-1] + own
        else:
            ends, sums = [*ends, end], [*sums, own]
        is_open = bool(sums[-1][3].max() < least)
    while len(ends) > _MAX_PERIODS:
        lengths = np.diff([stored.since, *ends[:-4]])
        at = int(np.argmin(lengths[:-1] + lengths[1:]))
        sums[at : at + 2] = [sums[at] + sums[at + 1]]
        del ends[at]
    return stored.model_copy(
        update={"ends": ends, "is_open": is_open, "sums": _packed(np.array(sums))}
    )


def _with_findings(
    state: Monitor, stored: DriftTests, test: DriftTest, shown: dict[int, int], batch: str
) -> Monitor:
    """A drift stands after the batch that shows it, and until its evidence has faded."""
    standing, drift = {item.key: item for item in state.drift}, list[Drift]()
    faded, held, sums = test.has_faded, test.by_share, history(stored)
    for at, measure in enumerate(stored.measures):
        earlier = standing.get(measure.key)
        if faded[at] if earlier else at not in shown:
            continue
        own = range(test.starts[at], test.starts[at] + len(measure.was))
        moves = np.abs([latest(sums[..., share]).share for share in own] - np.array(measure.was))
        share = int(np.argmax(np.nan_to_num(moves) + (held[own] >= min(1, held[own].max()))))
        if earlier:
            drift.append(earlier.model_copy(update={"share": share, "has_faded": False}))
            continue
        subject = measure.model_dump(include={"column", "aspect", "group"})
        subject["has_faded"] = bool(faded[at])
        drift.append(Drift(**subject, row=shown[at], batch=batch, found_at=now(), share=share))
    drift.sort(key=lambda item: item.row)
    events = []
    if new := [item for item in drift if item.key not in standing]:
        events.append((new[0].row, f"Drift in {names(new)}."))
    if ended := [item for key, item in standing.items() if key not in {d.key for d in drift}]:
        events.append((state.rows - 1, f"The drift in {names(ended)} ended."))
    return _with_events(state, events, drift=drift)
