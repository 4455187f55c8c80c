"""Turns stated rates and shares into what each requirement needs, without any data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from certify.bounds.melded import Contrast
from certify.bounds.outlooks import Name, Outlook, Summary, cell_outlook
from certify.bounds.verdicts import Limit
from certify.dataset.attributes import SMALL_SHARE
from certify.errors import SettingError
from certify.formats.planning import Expected, Rates
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.spec import SAMPLE, Spec
from certify.planning.needs import Need
from certify.planning.sizes import Basis
from certify.scores.registry import SetAside, find_score
from certify.statistics import find_statistic
from certify.statistics.coverage import is_excluded
from certify.tables.spelling import loose_key
from certify.text import joined, listed, quoted, suggestion

_CONTRASTS: dict[str, Contrast] = {"group_ratio": "ratio", "group_gap": "gap", "group_gaps": "gap"}
_BIASES = ("each_bias", "group_bias")
_OF_ONE_CELL = ("share", "worst_share", "each_share", "mean", "each_mean", "concordance")
_STATABLE = (*_CONTRASTS, *_BIASES, *_OF_ONE_CELL)
_IN_CLASSES = ("worst_share", "group_gaps")
"""Each of their entries is about the rows of one true outcome."""
_MAX_CELLS = 20_000
_Part = tuple[Name, float]


def take_as_stated(rates: Rates, scheme: ResolvedScheme) -> Basis:
    """Return what the scheme needs if the rates are true. Raise `SettingError` if one is amiss."""
    known = [item.id for item in scheme.requirements]
    for name in rates.rates:
        if name not in known:
            hint = suggestion(name, known) or f" It has {listed(known, 30)}."
            raise SettingError(
                f"The scheme has no requirement {quoted(name)}.{hint}", "rates", name
            )
    sized = [item for item in scheme.requirements if _is_sized(item, scheme.specs[item.spec])]
    stated = [item for item in sized if scheme.specs[item.spec].statistic in _STATABLE]
    if missing := [item.id for item in stated if item.id not in rates.rates]:
        raise SettingError(
            f"No rate is stated for {listed(missing, 30)}. Add a line for each, like "
            f'"{missing[0]}: 0.5".',
            "rates",
        )
    needs = []
    for item in scheme.requirements:
        need = Need(item.id, scheme.conditions)
        if item in stated:
            need = _Stated(item, rates, scheme).need()
        elif item in sized:
            need = replace(need, unknown="Its size cannot be told from one rate. Use a pilot.")
        needs.append(need)
    note = (
        "The stated rates are taken as the truth, and every row as complete. If they are guesses, "
        "state them a little worse than you expect."
    )
    return Basis(needs, rates.unit.rows if rates.unit else None, [note])


def _is_sized(requirement: Requirement, spec: Spec) -> bool:
    return requirement.limit is not None and find_statistic(spec.statistic).sampled


@dataclass(frozen=True)
class _Stated:
    requirement: Requirement
    rates: Rates
    scheme: ResolvedScheme

    @property
    def spec(self) -> Spec:
        return self.scheme.specs[self.requirement.spec]

    @property
    def span(self) -> tuple[float, float]:
        low, high = self.spec.span(self.requirement.parameters)
        return -high if self.spec.statistic == "group_bias" else low, high

    def need(self) -> Need:
        entries, limit = self.rates.rates[self.requirement.id], self.requirement.limit
        assert limit is not None
        self._check(entries)
        within = [item.name for item in self.requirement.within]
        segments = self._parts(self.rates.segments, within, "segments")
        sets = [self._compared(names) for names in self._attribute_sets()]
        if len(entries) * len(segments) * sum(map(len, sets)) > _MAX_CELLS:
            raise self._error(f"This makes over {_MAX_CELLS:,} groups. State fewer.")
        need = Need(self.requirement.id, self.scheme.conditions)
        if any(len(groups) < 2 for groups in sets):
            return replace(need, obstacles=["The scheme leaves fewer than two groups to compare."])
        if self.spec.strict and any(item.rate or item.but for item in entries):
            return replace(need, obstacles=["One such row fails it, so its rate must be 0."])
        outlooks = [
            outlook._replace(is_stated=True, kind=(outlook.kind, place))
            for (place, entry), segment in product(enumerate(entries), segments)
            for outlook in self._outlooks(entry, segment, sets, limit)
        ]
        prepare, sample = (
            find_score(self.spec.score).prepare,
            self.requirement.parameters.get(SAMPLE),
        )
        aside = prepare.rows if prepare and isinstance(prepare.rows, SetAside) else SetAside()
        return replace(
            need,
            outlooks=outlooks,
            sample=sample if isinstance(sample, int) else None,
            smallest_segment=min(share for _, share in segments),
            held_out=lambda rows: min(aside.most, rows // max(2, aside.one_in)),
        )

    def _error(self, message: str) -> SettingError:
        return SettingError(f"{self.requirement.id}: {message}", "rates", self.requirement.id)

    def _check(self, entries: Sequence[Expected]) -> None:
        spec, (low, high) = self.spec, self.span
        columns = {**self.rates.groups, **self.rates.segments}
        if spec.statistic in _IN_CLASSES and len(entries) < 2:
            raise self._error(
                "Give an entry for each true outcome, with its share of the rows, like "
                "[{rate: 0.7, among: 0.25}, {rate: 0.9, among: 0.75}]."
            )
        for entry in entries:
            if entry.among is None and (about := self._subset()):
                raise self._error(
                    f"Add the share of {about}, like {{rate: {entry.rate:g}, among: 0.25}}."
                )
            if entry.among == 1 and spec.statistic == "concordance":
                raise self._error("among is the share of positive rows, so it must be under 1.")
            if (entry.sd is None) == find_statistic(spec.statistic).averages:
                raise self._error(
                    f"Add the scores' standard deviation, like {{rate: {entry.rate:g}, sd: 0.1}}."
                    if entry.sd is None
                    else "sd applies to a mean. Remove it."
                )
            for name, groups in entry.but.items():
                if name not in columns:
                    hint = suggestion(name, columns) or " Add it there."
                    raise self._error(f"{quoted(name)} is not under groups or segments.{hint}")
                for group in groups:
                    if group not in columns[name]:
                        hint = suggestion(group, columns[name]) or " Add its share."
                        raise self._error(f"{name} has no group {quoted(group)}.{hint}")
            for rate in (entry.rate, *(r for own in entry.but.values() for r in own.values())):
                if not low <= rate <= high:
                    raise self._error(f"A rate is {rate:g}, but must be from {low:g} to {high:g}.")

    def _subset(self) -> str | None:
        if self.spec.statistic == "concordance":
            return "positive rows"
        return "rows with each outcome" if self.spec.statistic in _IN_CLASSES else self.spec.among

    def _attribute_sets(self) -> list[list[str]]:
        if not find_statistic(self.spec.statistic).compares_groups:
            return []
        conditions, by = self.scheme.conditions, self.requirement.by
        names = dict.fromkeys([*conditions.attributes, *self.rates.groups])
        for name, required in conditions.required_groups.items():
            present = set(map(loose_key, self.rates.groups.get(name, ())))
            if absent := [group for group in required if loose_key(group) not in present]:
                message = f"The scheme needs {listed(absent)} among {name}. Add their shares."
                raise SettingError(message, "groups", name)
        if not by and not names:
            raise self._error('It compares groups. Add "groups: {sex: {Female: 0.5, Male: 0.5}}".')
        return [by] if by else [[name] for name in names]

    def _parts(
        self, shares: Mapping[str, Mapping[str, float]], names: Sequence[str], key: str
    ) -> list[_Part]:
        """Every combination of the columns' values, which are taken to be independent."""
        if absent := [name for name in names if name not in shares]:
            raise self._error(
                f'It needs the shares of {joined(absent)}. Add "{absent[0]}: {{A: 0.4, B: 0.6}}" '
                f"under {key}."
            )
        if math.prod(len(shares[name]) for name in names) > _MAX_CELLS:
            raise self._error(f"This makes over {_MAX_CELLS:,} groups. State fewer.")
        total = math.prod(sum(shares[name].values()) for name in names)
        return [
            (own, math.prod(shares[name][value] for name, value in own) / total)
            for values in product(*(shares[name] for name in names))
            for own in [tuple(zip(names, values, strict=True))]
        ]

    def _compared(self, names: Sequence[str]) -> list[_Part]:
        conditions = self.scheme.conditions
        least = conditions.exclude_groups_under_share
        assumed = {*conditions.assumptions, *self.rates.assumptions}
        if "small-groups-not-covered" in assumed.difference(conditions.forbidden_assumptions):
            least = max(least, SMALL_SHARE)
        by_share = conditions.model_copy(
            update={"exclude_groups_under_rows": 0, "exclude_groups_under_share": least}
        )
        return [
            (name, share)
            for name, share in self._parts(self.rates.groups, names, "groups")
            if not is_excluded(dict(name), round(share * 10**12), by_share, 10**12)
        ]

    def _outlooks(
        self, entry: Expected, segment: _Part, sets: Sequence[Sequence[_Part]], limit: Limit
    ) -> Iterator[Outlook]:
        (place, share), statistic = segment, self.spec.statistic
        whole = cell_outlook(
            self._cell(entry, place, share), 1, limit, self.scheme.alpha, span=self.span
        )
        if statistic in _BIASES:
            low, high = self.span
            whole = whole._replace(at_least=(-limit.value - low) / (high - low))
        if not sets:
            yield whole
        for groups in sets:
            yield whole._replace(
                cells=[self._cell(entry, (*place, *name), share * own) for name, own in groups],
                contrast=_CONTRASTS.get(statistic),
                groups=[(name, share * own) for name, own in groups],
                kind=tuple(dict(groups[0][0])),
            )

    def _cell(self, entry: Expected, name: Name, share: float) -> Summary:
        """The differences of several groups that a cell is in add up."""
        low, high = self.span
        others = (entry.but.get(key, {}).get(value or "", entry.rate) for key, value in name)
        rate = entry.rate + sum(other - entry.rate for other in others)
        mean, among = min(1.0, max(0.0, (rate - low) / (high - low))), entry.among or 1.0
        variance = mean * (1 - mean)
        if entry.sd is not None:
            variance = min(variance, (entry.sd / (high - low)) ** 2)
        is_count = find_statistic(self.spec.statistic).counts_rows
        if self.spec.statistic == "concordance":  # Hanley and McNeil (1982).
            positive, negative = mean / (2 - mean) - mean**2, 2 * mean**2 / (1 + mean) - mean**2
            variance, among = positive * (1 - among) + negative * among, among * (1 - among)
        size = share * among
        if unit := self.rates.unit:
            present = 1 - (1 - among) ** unit.rows
            rows = unit.rows * among / present
            variance *= (1 + (rows - 1) * unit.correlation) / rows
            size, is_count = share * present / unit.rows, False
        return Summary(mean, mean, mean, variance, size, is_count=is_count)
