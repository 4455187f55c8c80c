"""What each statistic's figure means: its unit, its sentence, its method and its cells.

This is the half of a statistic that needs no evidence. `certify.statistics` has the half that
computes. They lie apart because schemes are checked, small cells withheld and signed findings
worded without numpy, and also for a statistic that this release does not know.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

from certify.text import group_name, quoted

CellName = Mapping[str, str | None]
"""The values that name a group, a class or a slice, such as `{"sex": "Female"}`."""
Rates = Sequence[tuple[float, CellName]]
"""The cells of one table, each with its rate or its mean."""
ALL_ROWS: CellName = {"rows": "all"}
"""The one cell of a statistic that can do without groups."""


class SentenceParts(NamedTuple):
    """What a finding's sentence is made from. Numbers come rounded, and with their unit."""

    estimate: str
    counts: str
    """The spec's `counts`, with its parameters filled in."""
    among: str | None
    """The spec's `among`, which the sentence will follow."""
    part: str
    """The spec's word for one part."""
    lowest: CellName
    highest: CellName
    rates: Sequence[float | None]
    """The rate of each cell."""
    rate_of: Callable[[CellName], str]


class Estimate(NamedTuple):
    """A figure, with the cells that it comes from."""

    estimate: float
    lowest: CellName | None = None
    highest: CellName | None = None


def _share(said: SentenceParts) -> str:
    return f"{said.estimate} {'' if said.among else 'of cases '}{said.counts}"


def _no_estimates(rates: Rates, better: str) -> Iterator[Estimate]:
    return iter(())


@dataclass(frozen=True)
class Description:
    """How one statistic is shown and published. The defaults suit a share of rows."""

    name: str
    """What a spec gives as its `statistic`."""
    _: KW_ONLY
    unit: Literal["percent", "points", "number", "count"] = "percent"
    """How the figure is written, unless the spec has `shown_as`."""
    sentence: Callable[[SentenceParts], str] = _share
    """States the figure, with no capital and no full stop. The bounds and the limit follow."""
    method: str | None = None
    """Tells a statistician where the bounds come from, if not from Clopper and Pearson."""

    sampled: bool = True
    """False for a fact that does not depend on the rows drawn. It has no bounds and no range."""
    is_amount: bool = False
    """Whether a limit with "%" is refused, unless the spec is shown as percent."""
    can_be_strict: bool = False
    stable_bounds: bool = False
    """Whether every release has given it the same bounds, where no row is in doubt."""

    compares_groups: bool = False
    """Whether its cells are protected groups."""
    needs_groups: bool = True
    """False if, for a spec that does not need `protected`, all rows can be one group."""
    splits_groups: bool = False
    """Whether each group has one cell for each of the spec's parts."""
    has_parts: bool = False
    """Whether its cells are the spec's parts, which need not add up to the scored rows."""
    takes_worst_cell: bool = False
    """Whether the worst cell decides, so that the cells share α to declare a failure."""
    has_means: bool = False
    """Whether its cells have means, and not counts with rates."""
    contrast: Literal["ratio", "gap"] | None = None
    """How two groups' rates make the figure, if they do."""
    is_distance: bool = False
    """Whether the figure is a distance from 0, and so never negative."""
    estimates: Callable[[Rates, str], Iterator[Estimate]] = _no_estimates
    """Given the cells that may be published and the spec's `better`, the figures that they give.

    The worst is published in place of the true estimate. If there is none, no estimate is.
    """

    @property
    def has_impact_ratios(self) -> bool:
        return self.contrast == "ratio"


def _in_words(estimate: str) -> str:
    return estimate.replace("points", "percentage points")


def _ends(said: SentenceParts, without: str | None = None) -> list[str]:
    return [
        group_name({name: value for name, value in cell.items() if name != without})
        for cell in (said.lowest, said.highest)
    ]


def _ratio(said: SentenceParts) -> str:
    lowest, highest = _ends(said)
    return (
        f"cases in the group {lowest} {said.counts} {said.estimate} times as often as cases "
        f"in the group {highest}"
    )


def _gap(said: SentenceParts, without: str | None = None) -> str:
    lowest, highest = _ends(said, without)
    return (
        f"{said.rate_of(said.lowest)} in the group {lowest} {said.counts}, against "
        f"{said.rate_of(said.highest)} in the group {highest}. That is a gap of "
        f"{_in_words(said.estimate)}"
    )


def _gap_in_part(said: SentenceParts) -> str:
    return f"among cases whose {said.part} is {said.lowest.get(said.part)}, {_gap(said, said.part)}"


def _worst_part(said: SentenceParts) -> tuple[str, str]:
    part, value = next(iter((said.lowest or said.highest).items()))
    return part, quoted(value)


def _worst_class(said: SentenceParts) -> str:
    part, value = _worst_part(said)
    return (
        f"the model does worst where the {part} is {value}: {said.estimate} of those cases "
        f"{said.counts}"
    )


def _for_part(said: SentenceParts) -> str:
    part, value = _worst_part(said)
    count = len(said.rates)
    if count > 1 and len(set(said.rates)) == 1:
        return f"for every {part}"
    return f"for the {part} {value}{f', the worst of {count}' if count > 1 else ''}"


def _mean(said: SentenceParts) -> str:
    return f"the {said.counts} is {_in_words(said.estimate)}"


def _bias(said: SentenceParts, unit: str = "") -> str:
    cell, way = (said.lowest, "low") if said.lowest else (said.highest, "high")
    found = f"the predictions are too {way} by {said.estimate}{unit}, on average"
    if cell == ALL_ROWS:
        return f"over all rows, {found}"
    return f"in the group {group_name(cell)}, which is furthest off, {found}"


def _each_bias(rates: Rates, better: str) -> Iterator[Estimate]:
    for rate, cell in rates:
        yield Estimate(-rate, lowest=cell) if rate < 0 else Estimate(rate, highest=cell)


def _each_rate(rates: Rates, better: str) -> Iterator[Estimate]:
    for rate, cell in rates:
        yield Estimate(rate, lowest=cell) if better == "higher" else Estimate(rate, highest=cell)


def _each_distance(rates: Rates, better: str) -> Iterator[Estimate]:
    return _each_rate([(abs(rate), cell) for rate, cell in rates], better)


def _between_ends(
    contrast: Callable[[float, float], float],
) -> Callable[[Rates, str], Iterator[Estimate]]:
    def estimates(rates: Rates, better: str) -> Iterator[Estimate]:
        ordered = sorted(rates, key=lambda pair: pair[0])
        (low, lowest), (high, highest) = ordered[0], ordered[-1]
        if len(rates) > 1 and high:
            yield Estimate(contrast(low, high), lowest, highest)

    return estimates


SHARE = Description("share", can_be_strict=True, stable_bounds=True)
JUDGED_SHARE = Description(
    "judged_share",
    method="Where people judged a few rows, those were drawn with known probabilities, and the "
    "bounds come from a betting test that holds whenever the judging stops.",
)
FIXED_DRAW_METHOD = (
    "Where people judged a fixed draw of rows, with known probabilities, the bounds are Gaffke’s. "
    "They are taken at a few looks that were planned beforehand, and that share α."
)
WORST_SHARE = Description(
    "worst_share",
    sentence=_worst_class,
    stable_bounds=True,
    takes_worst_cell=True,
    estimates=_each_rate,
)
PROJECTED_SHARE = Description(
    "projected_share",
    sentence=lambda said: f"in real use, a projected {_share(said)}",
    method="Those on projections are melded from each kind’s own bounds and its share of real use.",
)
CHECK = Description(
    "check",
    unit="count",
    sentence=lambda said: f"the number of {said.counts} is {said.estimate}",
    sampled=False,
    is_amount=True,
    stable_bounds=True,
)
MEAN = Description(
    "mean",
    unit="number",
    sentence=_mean,
    method="Those on means are Gaffke’s.",
    is_amount=True,
)
CONCORDANCE = Description(
    "concordance",
    unit="number",
    sentence=_mean,
    method="Those on a ranking are Gaffke’s in its two-sample form, which rests on simulations.",
)

GROUP_GAP = Description(
    "group_gap",
    unit="points",
    sentence=_gap,
    method="Those between groups are melded bounds (Fay, Proschan and Brittain, 2015) for the "
    "worst ordered pair; the one on the unfavorable side takes α, and the other α divided by the "
    "number of ordered pairs. Where several attributes are judged in turn, the figures are those "
    "of the worst.",
    stable_bounds=True,
    compares_groups=True,
    contrast="gap",
    estimates=_between_ends(lambda low, high: high - low),
)
GROUP_GAPS = replace(GROUP_GAP, name="group_gaps", sentence=_gap_in_part, splits_groups=True)
GROUP_RATIO = replace(
    GROUP_GAP,
    name="group_ratio",
    unit="number",
    sentence=_ratio,
    contrast="ratio",
    estimates=_between_ends(lambda low, high: low / high),
)

EACH_SHARE = Description(
    "each_share",
    sentence=lambda said: f"{_for_part(said)}, {_share(said)}",
    can_be_strict=True,
    stable_bounds=True,
    has_parts=True,
    takes_worst_cell=True,
    estimates=_each_rate,
)
EACH_MEAN = Description(
    "each_mean",
    sentence=lambda said: f"{_for_part(said)}, {_mean(said)}",
    method=MEAN.method,
    has_parts=True,
    takes_worst_cell=True,
    has_means=True,
    estimates=_each_rate,
)
EACH_BIAS = replace(EACH_MEAN, name="each_bias", is_distance=True, estimates=_each_distance)
EACH_BAND = replace(
    EACH_BIAS,
    name="each_band",
    method="Those on calibration are Clopper-Pearson bounds on each band’s outcomes, given its "
    "probabilities, or Gaffke’s where rows have weights or units. They cover more bands than are "
    "listed.",
)
R_SQUARED = Description(
    "r_squared",
    unit="number",
    sentence=_mean,
    method="Those on R² invert Gaffke’s test for the ratio of the two squared errors.",
)
GROUP_BIAS = Description(
    "group_bias",
    unit="number",
    sentence=_bias,
    method=MEAN.method,
    is_amount=True,
    compares_groups=True,
    takes_worst_cell=True,
    has_means=True,
    is_distance=True,
    estimates=_each_bias,
)
RELATIVE_BIAS = replace(
    GROUP_BIAS,
    name="relative_bias",
    unit="percent",
    sentence=lambda said: _bias(said, " of the spread"),
    method="Those on a relative bias are Gaffke’s, with a fifth of α for the spread.",
    is_amount=False,
    needs_groups=False,
)

DESCRIPTIONS = {
    item.name: item
    for item in (
        *(SHARE, WORST_SHARE, EACH_SHARE, CHECK),
        *(GROUP_RATIO, GROUP_GAP, GROUP_GAPS, JUDGED_SHARE),
        *(MEAN, EACH_MEAN, EACH_BIAS, EACH_BAND, PROJECTED_SHARE, CONCORDANCE),
        *(R_SQUARED, GROUP_BIAS, RELATIVE_BIAS),
    )
}
"""In the order in which a dossier gives their methods. Registering a statistic adds its own."""


def description_of(statistic: str) -> Description:
    """Return a statistic's description. One that this release does not know gets the defaults."""
    return DESCRIPTIONS.get(statistic) or Description(statistic)


def methods(statistics: Collection[str]) -> list[str]:
    """Return the sentences that say where the bounds of these statistics come from."""
    used = [item for item in DESCRIPTIONS.values() if item.name in statistics]
    said = ["Bounds are one-sided. Those on shares are Clopper-Pearson bounds."]
    said += dict.fromkeys(item.method for item in used if item.method)
    if any(item.takes_worst_cell for item in used):
        said.append(
            "For the worst of several parts, the bound that declares a failure takes α divided by "
            "their number."
        )
    return said
