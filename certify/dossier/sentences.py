"""Findings and verdicts as plain sentences."""

from certify.dossier.figures import Figures, exact, rounded
from certify.formats.report import Finding, GroupValues, Report
from certify.formats.target import Protected, Reasoning
from certify.text import amount, group_name, joined, plural, quoted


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
    if item.finding.estimate is None:
        return "This could not be measured."
    limit = f"asks for {item.limit}" if item.requirement.limit else "sets no limit"
    return f"{_measured(item)}{_bound(item)}. The scheme {limit}."


def _measured(item: Figures) -> str:
    finding, spec = item.finding, item.spec
    if spec.statistic == "check":
        return f"The number of {spec.counts} is {item.estimate}"
    lowest, highest = (group_name(values or {}) for values in (finding.lowest, finding.highest))
    if spec.statistic == "group_ratio":
        text = (
            f"cases in the group {lowest} {spec.counts} {item.estimate} times as often as cases "
            f"in the group {highest}"
        )
    elif spec.statistic == "group_gap":
        text = (
            f"{_rate(finding, finding.lowest)} in the group {lowest} {spec.counts}, against "
            f"{_rate(finding, finding.highest)} in the group {highest}. That is a gap of "
            f"{item.estimate.replace('points', 'percentage points')}"
        )
    elif spec.statistic == "worst_share":
        part, value = next(iter((finding.lowest or {}).items()))
        text = (
            f"the model does worst where the {part} is {quoted(value)}: {item.estimate} of those "
            f"cases {spec.counts}"
        )
    else:
        text = f"{item.estimate} of cases {spec.counts}"
    return f"Among {spec.among}, {text}" if spec.among else text[0].upper() + text[1:]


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


def way_forward(item: Figures, unit: str | None) -> list[str]:
    """Why a finding is inconclusive, and what would settle it."""
    finding = item.finding
    if finding.verdict != "inconclusive" or finding.reasons:
        return finding.reasons
    text = "The data cannot tell on which side of the limit the model lies."
    if finding.rows_needed is not None:
        each = f", each with another {quoted(unit)}," if unit else ""
        text += (
            f" A fresh sample of about {plural(finding.rows_needed, 'row')}{each} would probably "
            "settle it. Adding rows to this sample would weaken the guarantee."
        )
    elif finding.row_counts.failed:
        text += " More rows would not help while the model fails to answer so many."
    else:
        text += " It is so near the limit that more rows would probably not help."
    for group in finding.groups:
        if group.group == finding.short_group:
            text += f" The group most short of rows is {group_name(group.group)}, with {group.n:,}."
    return [text]


def attribute_words(item: Protected) -> str:
    details = []
    if item.columns != [item.attribute]:
        details.append(f"column{'s' if len(item.columns) > 1 else ''} {joined(item.columns)}")
    if item.cuts:
        details.append(f"split at {joined(map(amount, item.cuts))}")
    return f"{item.attribute} ({', '.join(details)})" if details else item.attribute


def reasoning_words(rule: Reasoning) -> str:
    parts = []
    if names := rule.irrelevant:
        place = f"among the top {rule.top_k} reasons" if rule.top_k > 1 else "as the top reason"
        parts.append(f"{joined(names, len(names), 'or')} {place}")
    if names := rule.forbidden:
        parts.append(f"any influence of {joined(names, len(names), 'or')}")
    return "; ".join(parts)


def parameter_words(item: Figures) -> str:
    words = [f"by {' × '.join(item.requirement.by)}"] if item.requirement.by else []
    for name, value in item.requirement.parameters.items():
        if name != "by":
            shown = amount(value) if isinstance(value, float) else value
            shown = joined(shown, len(shown)) if isinstance(shown, list) else shown
            words.append(f"{name.replace('_', ' ')} {shown}")
    return ", ".join(words)
