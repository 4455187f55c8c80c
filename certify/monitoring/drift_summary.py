"""Drift in words and charts. Both are fit for publishing: no figure rests on a small cell."""

import base64
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Floats
from certify.dossier.blocks import Block, Piece, Section, Subheading, paragraph
from certify.dossier.numbers import exact
from certify.dossier.plots import Axis, plot, round_axis
from certify.formats.drift import Drift, DriftTests, Measure, Subject
from certify.formats.monitor import Monitor
from certify.formats.scheme import MAX_DRIFT
from certify.monitoring.drift_measures import is_small
from certify.text import joined, listed, plural, quoted

_LATEST, _MAX_SHOWN = 100, 12
_NOUNS = {
    "length": "the length of",
    "non-letters": "the numbers and symbols in",
    "width": "the width of",
    "height": "the height of",
    "brightness": "the brightness of",
    "contrast": "the contrast of",
}
_BELOW = {
    "value": "values below {}",
    "decision": "predictions below {}",
    "score": "scores below {}",
    "length": "texts of under {} words",
    "non-letters": "texts with under {} numbers and symbols to a word",
    "width": "images under {} pixels wide",
    "height": "images under {} pixels high",
    "brightness": "images darker than {} (0 is black, 1 white)",
    "contrast": "images with a contrast under {}",
}
HOW_DRIFT_ENDS = (
    "Drift is no proof that a limit is broken, but the test data no longer stands for these "
    "rows. Look for a fault in what feeds the model, or assess it again on recent data. A drift "
    "ends once later rows are like that data again."
)


def tolerance(state: Monitor) -> float:
    return state.scheme.conditions.max_drift or MAX_DRIFT


def history(stored: DriftTests) -> Floats:
    """Return, by period, four rows for the shares: weighted hits and totals, then plain ones."""
    shares = sum(len(item.was) for item in stored.measures)
    return np.frombuffer(base64.b64decode(stored.sums), "<f8").reshape(len(stored.ends), 4, shares)


class Figure(NamedTuple):
    """One share in some periods."""

    share: float
    people: int
    is_small: bool

    @classmethod
    def of(cls, sums: Floats) -> "Figure":
        hits, total, counted, people = sums
        # With units, one row stands for each, and others may be hits where it is not.
        is_hidden = (counted == 0 and hits > 0) or (counted == people and hits < total * 0.999999)
        small = bool(is_small(counted, people - counted)) or bool(is_hidden) or not total
        return cls(hits / total if total else np.nan, int(people), small)


def latest(sums: Floats) -> Figure:
    """Return one share in as many of the last periods as make a hundred people."""
    pooled = np.cumsum([np.zeros(4), *sums[::-1]], axis=0)
    return Figure.of(pooled[min(int(np.searchsorted(pooled[:, 3], _LATEST)), len(pooled) - 1)])


def name(subject: Subject) -> str:
    if subject.group:
        return f"the decisions where {subject.group[0]} is {quoted(subject.group[1])}"
    if subject.aspect in ("decision", "score"):
        return f"the {subject.aspect}s"
    return f"{_NOUNS.get(subject.aspect, '')} {quoted(subject.column)}".lstrip()


def _main(drift: Sequence[Drift]) -> list[Drift]:
    """The outputs come first. Groups are left out if the decisions have moved as a whole."""
    as_a_whole = any(item.aspect == "decision" and not item.group for item in drift)
    kept = (item for item in drift if not (item.group and as_a_whole))
    return sorted(kept, key=lambda item: (item.aspect != "decision", item.aspect != "score"))


def names(drift: Sequence[Drift]) -> str:
    return joined(map(name, _main(drift)), 6)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.02 else f"{share:.0%}"


class _Track(NamedTuple):
    """One share of one measure."""

    measure: Measure
    share: int
    sums: Floats

    @classmethod
    def of(cls, stored: DriftTests, subject: Subject, share: int) -> "_Track":
        at = [item.key for item in stored.measures].index(subject.key)
        before = sum(len(item.was) for item in stored.measures[:at])
        closed = len(stored.ends) - stored.is_open  # Else two timelines would show a tiny batch.
        return cls(stored.measures[at], share, history(stored)[:closed, :, before + share])

    @property
    def what(self) -> str:
        measure = self.measure
        words = [_BELOW[measure.aspect].format(f"{cut:,.12g}") for cut in measure.cuts]
        words += map(quoted, measure.values)
        words += ["values that are new"] * (measure.known is not None)
        return [*words, "blanks or values that are no numbers" if measure.cuts else "blanks"][
            self.share
        ]

    @property
    def was(self) -> float | None:
        return None if self.share in self.measure.small else self.measure.was[self.share]

    @property
    def change(self) -> str:
        def said(share: float, is_withheld: bool, people: float) -> str:
            if not is_withheld:
                return _percent(share)
            if people < _LATEST / 2:
                return "withheld (too few rows)"
            return "high (all but a few cases)" if share > 0.5 else "low (only a few cases)"

        measure, now = self.measure, latest(self.sums)
        was = said(measure.was[self.share], self.was is None, measure.sizes[self.share])
        is_new = measure.known is not None and self.share == len(measure.values)
        before = f"was expected to be {was}" if is_new else f"was {was} in the test data"
        return (
            f"The share of {self.what} {before}, and is "
            f"{said(now.share, now.is_small, now.people)} in the latest rows."
        )

    def chart(self, ends: Sequence[int], rows: Axis, found: int | None) -> Iterator[Block]:
        """A period with a small cell is pooled with the next."""
        points, pooled = [], np.zeros(4)
        for end, own in zip(ends, self.sums, strict=False):
            pooled = pooled + own
            if not (figure := Figure.of(pooled)).is_small:
                points.append((float(end), figure.share))
                pooled = np.zeros(4)
        shares = [0, 0.04, self.was or 0, *(share for _, share in points)]
        if len(points) > (found is None):
            yield plot(
                self.change,
                rows,
                round_axis(f"Share of {self.what}", shares, lambda share: f"{share:.0%}"),
                curves=[points],
                dots=True,
                levels=[] if self.was is None else [(self.was, f"Was {_percent(self.was)}")],
                marks=[] if found is None else [(found, "Drift")],
                height=100,
            )


def _found(item: Drift) -> str:
    faded = " It was over by the end of that batch." * item.has_faded
    return f"Found on {item.found_at:%Y-%m-%d} at row {item.row:,}, in {item.batch}.{faded}"


def drift_lines(state: Monitor) -> list[str]:
    """Return a line for each drift that stands, and what to do about it."""
    if not (stored := state.drift_tests) or not state.drift:
        return []
    lines = [
        f"Drift in {name(item)}: {_Track.of(stored, item, item.share).change} {_found(item)}"
        for item in _main(state.drift)
    ]
    return [*lines, HOW_DRIFT_ENDS]


def drift_section(state: Monitor, rows: Axis) -> Iterator[Section]:
    """Yield the timeline's part on drift. Without any, it charts the decisions."""
    if not (stored := state.drift_tests) or not stored.ends:
        off = "The scheme turns the tests for drift off."
        yield from [Section("Drift", [paragraph(off)])] if tolerance(state) >= 1 else []
        return
    drift, first = _main(state.drift), stored.measures[0]
    lead = f"Drift in {names(drift)}." if drift else "No drift is shown now."
    blocks: list[Block] = [paragraph(Piece(lead, "strong"), HOW_DRIFT_ENDS if drift else None)]
    shown = [(_Track.of(stored, item, item.share), item) for item in drift[:_MAX_SHOWN]]
    for track, item in shown:
        title = name(item)
        blocks.append(Subheading(title.strip('"') if item.aspect == "value" else "T" + title[1:]))
        blocks += [paragraph(track.change, _found(item)), *track.chart(stored.ends, rows, item.row)]
    if more := drift[_MAX_SHOWN:]:
        blocks.append(paragraph(f"There is also drift in {joined(map(name, more), 100)}."))
    if first.aspect == "decision" and stored.ends[1:] and first.key not in (d.key for d in drift):
        track = _Track.of(stored, first, len(first.cuts) // 2)
        blocks += [Subheading("The decisions"), paragraph(track.change)]
        blocks += track.chart(stored.ends, rows, None)
    tested = joined((name(item) for item in stored.measures if not item.group), 20)
    method = paragraph(
        f"Rows from {stored.since:,} on are compared with {plural(stored.rows, 'row')} of the "
        f"test data, in {tested}.",
        "The decisions are also compared within each protected group that is large enough."
        if any(item.group for item in stored.measures)
        else None,
        f"Left out as ids, dates or counters, or by the scheme: {listed(stored.left_out, 20)}."
        if stored.left_out
        else None,
        f"A share near one half may move by {100 * tolerance(state):g} points, and a rarer one by "
        "less. While none moves further, the chance that drift is ever shown is at most "
        f"{exact(state.scheme.alpha)}. With little data to compare with, only large moves show.",
        soft=True,
    )
    yield Section("Drift", [*blocks, method])
