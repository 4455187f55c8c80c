"""Findings and verdicts as plain sentences."""

from collections.abc import Callable

from certify.dossier.numbers import Figures, exact, rounded
from certify.formats.report import Finding, GroupValues, Report, Setup
from certify.text import group_name, plural, quoted

_WITHHELD = (
    " Figures that could give away the outcome of fewer than ten people are withheld. The verdict "
    "counts every row."
)


def headline(report: Report) -> str:
    verdicts = [finding.verdict for finding in report.findings]
    total = sum(item.limit is not None for item in report.setup.scheme.requirements)
    failed, unsettled = verdicts.count("fail"), verdicts.count("inconclusive")
    if report.verdict == "pass":
        which = "the scheme's limit" if total == 1 else "every limit of the scheme"
        return f"The model meets {which}, with {exact(report.setup.scheme.confidence)} confidence."
    if report.verdict == "reported":
        return "The scheme sets no limits. This dossier gives measurements, and judges nothing."

    def of_all(count: int) -> str:
        return f"{count} of {len(verdicts)} requirements" if verdicts[1:] else "the requirement"

    if report.verdict == "fail":
        more = f" The evidence does not settle {unsettled} more." if unsettled else ""
        return f"The model misses {of_all(failed)}.{more}"
    return f"The evidence does not settle {of_all(unsettled)}, so nothing can be signed."


def finding_sentence(item: Figures) -> str:
    if item.finding.estimate is None and not item.finding.withheld:
        return "This could not be measured."
    rule = (
        f"The scheme asks for {item.limit}"
        if item.requirement.limit
        else "The scheme sets no limit"
    )
    if item.spec.strict and item.requirement.limit:
        if item.finding.verdict == "fail":
            return f"{_measured(item)}. One such case is enough to fail."
        rule = f"The scheme asks that none is found, and for a bound of {item.limit}"
    return f"{_measured(item)}{_bound(item)}. {rule}.{_WITHHELD * item.finding.withheld}"


def remarks(item: Figures, setup: Setup) -> list[str]:
    sample = setup.scoring[item.requirement.id].sample
    sampled = [f"This is from a random sample of {plural(sample, 'row')}."] if sample else []
    return [*sampled, *item.finding.remarks]


def in_full(item: Figures, setup: Setup) -> str:
    return " ".join([finding_sentence(item), *remarks(item, setup), *way_forward(item, setup)])


def _measured(item: Figures) -> str:
    if item.finding.estimate is None:
        return "The figure is withheld"
    text, among = _WORDING.get(item.spec.statistic, _share)(item), item.spec.among
    if item.finding.withheld:
        text = f"going by the figures that can be shown, {text}"
    return f"Among {among}, {text}" if among else text[0].upper() + text[1:]


def _share(item: Figures) -> str:
    return f"{item.estimate} {'' if item.spec.among else 'of cases '}{item.counts}"


def _spelled_out(item: Figures) -> str:
    return item.estimate.replace("points", "percentage points")


def _ends(item: Figures, without: str | None = None) -> list[str]:
    return [
        group_name({name: value for name, value in (values or {}).items() if name != without})
        for values in (item.finding.lowest, item.finding.highest)
    ]


def _ratio(item: Figures) -> str:
    lowest, highest = _ends(item)
    return (
        f"cases in the group {lowest} {item.counts} {item.estimate} times as often as cases "
        f"in the group {highest}"
    )


def _gap(item: Figures, without: str | None = None) -> str:
    finding, (lowest, highest) = item.finding, _ends(item, without)
    return (
        f"{_rate(finding, finding.lowest)} in the group {lowest} {item.counts}, against "
        f"{_rate(finding, finding.highest)} in the group {highest}. That is a gap of "
        f"{_spelled_out(item)}"
    )


def _gaps(item: Figures) -> str:
    part = item.spec.part
    return (
        f"among cases whose {part} is {(item.finding.lowest or {}).get(part)}, {_gap(item, part)}"
    )


def _worst_part(item: Figures) -> tuple[str, str]:
    part, value = next(iter((item.finding.lowest or item.finding.highest or {}).items()))
    return part, quoted(value)


def _worst_class(item: Figures) -> str:
    part, value = _worst_part(item)
    return (
        f"the model does worst where the {part} is {value}: {item.estimate} of those cases "
        f"{item.counts}"
    )


def _for_part(item: Figures) -> str:
    part, value = _worst_part(item)
    count = len(item.finding.groups)
    if count > 1 and len({group.rate for group in item.finding.groups}) == 1:
        return f"for every {part}"
    return f"for the {part} {value}{f', the worst of {count}' if count > 1 else ''}"


def _mean(item: Figures) -> str:
    return f"the {item.counts} is {_spelled_out(item)}"


_WORDING: dict[str, Callable[[Figures], str]] = {
    "check": lambda item: f"the number of {item.counts} is {item.estimate}",
    "group_ratio": _ratio,
    "group_gap": _gap,
    "group_gaps": _gaps,
    "worst_share": _worst_class,
    "each_share": lambda item: f"{_for_part(item)}, {_share(item)}",
    "mean": _mean,
    "concordance": _mean,
    "each_mean": lambda item: f"{_for_part(item)}, {_mean(item)}",
    "each_bias": lambda item: f"{_for_part(item)}, {_mean(item)}",
    "each_band": lambda item: f"{_for_part(item)}, {_mean(item)}",
    "projected_share": lambda item: f"in real use, a projected {_share(item)}",
}


def _rate(finding: Finding, values: GroupValues | None) -> str:
    return next(rounded(group.rate or 0) for group in finding.groups if group.group == values)


def _bound(item: Figures) -> str:
    if not item.has_bounds:
        return ""
    verdict, confidence = item.finding.verdict, f"with {exact(item.confidence)} confidence"
    if verdict not in ("pass", "fail"):
        return f" (at least {item.lower} and at most {item.upper}, each {confidence})"
    from_below = (verdict == "pass") == (item.spec.better == "higher")
    return (
        f" (at least {item.lower}, {confidence})"
        if from_below
        else f" (at most {item.upper}, {confidence})"
    )


def way_forward(item: Figures, setup: Setup) -> list[str]:
    """Why a finding is inconclusive, and what would settle it."""
    finding = item.finding
    hints = finding.notices.reasons
    is_short = bool(hints) and all(hint.effect == "note" for hint in hints) and finding.n > 0
    if finding.verdict != "inconclusive" or (
        finding.reasons and (finding.withheld or not is_short)
    ):
        return finding.reasons
    text = "The data cannot tell on which side of the limit the model lies."
    unit, sample = setup.target.unit, setup.scoring[finding.requirement].sample
    if finding.rows_needed is not None and sample:
        text += (
            f" The scheme has {plural(sample, 'row')} scored. With its sample raised to about "
            f"{finding.rows_needed:,}, a fresh assessment would probably settle it."
        )
    elif finding.rows_needed is not None:
        each = f", each with another {quoted(unit)}," if unit else ""
        text += (
            f" A fresh sample of about {plural(finding.rows_needed, 'row')}{each} would probably "
            "settle it. Adding rows to this sample would weaken the guarantee."
        )
    elif finding.row_counts.failed:
        text += " More rows would not help while the model fails to answer so many."
    elif finding.row_counts.unlabelled or finding.row_counts.no_unit:
        text += " More rows would probably not help while so many lack a true outcome or a unit."
    else:
        text += " It is so near the limit that more rows would probably not help."
    for group in finding.groups:
        if group.group == finding.short_group:
            kind, name = "group", group_name(group.group)
            if item.spec.statistic.startswith("each_"):
                kind, name = item.spec.part, quoted(group.group[item.spec.part])
            text += f" The {kind} most short of rows is {name}, with {group.n:,}."
    return [text, *finding.reasons]
