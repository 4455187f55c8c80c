"""The difference between two runs in words, for the terminal and as Markdown."""

import json
import re
from collections.abc import Iterator
from typing import get_args

from certify.dossier.figures import VERDICT_WORDS, Figures, figures_of
from certify.dossier.markup import markdown_text
from certify.formats.changes import Area, Changes, SettingChange
from certify.formats.report import Report
from certify.text import plural, shortened

HEADINGS = ("Requirement", "Before", "After", "Measured before", "Measured after", "Change")
LEGEND = (
    "Better and worse mean that the plausible ranges, in brackets, lie apart. That is a guide, "
    "and no test: certify compare decides between two models."
)
_TRENDS = {"unclear": "may be chance"}
_MOST_LINES = 20


def headline(changes: Changes) -> str:
    before, after = changes.verdict_before, changes.verdict_after
    if before == after:
        return f"The verdict stays {after}."
    return f"The verdict changes from {before} to {after}."


def table_rows(changes: Changes, before: Report, after: Report) -> list[list[str]]:
    old, new = (
        {item.requirement.id: item for item in figures_of(report.findings, report.setup.scheme)}
        for report in (before, after)
    )
    rows = []
    for item in changes.findings:
        trend = "new" if not item.before else "dropped" if not item.after else item.trend
        verdicts = (VERDICT_WORDS[one.verdict] if one else "" for one in (item.before, item.after))
        measured = (_measured(side.get(item.requirement)) for side in (old, new))
        rows.append([item.requirement, *verdicts, *measured, _TRENDS.get(trend, trend)])
    return rows


def _measured(item: Figures | None) -> str:
    if item is None:
        return ""
    return f"{item.estimate} ({item.bounds})" if item.has_bounds else item.estimate


def sections(changes: Changes) -> Iterator[tuple[str, list[str]]]:
    """Each heading with its lines. One without lines did not change."""
    for area in get_args(Area):
        lines = [_setting(item) for item in changes.settings if item.area == area]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"{len(lines) - _MOST_LINES:,} more, which --json lists"]
        if area == "model" and (answers := changes.answers) and (lines or answers.changed):
            rows = plural(answers.compared, "row")
            lines.append(f"{answers.changed:,} of the same {rows} got another answer")
        yield area.capitalize(), lines
    for heading, texts in (
        ("New assumptions", [f"{one.id}: {one.reason}" for one in changes.new_assumptions]),
        ("Assumptions that are gone", [str(one.id) for one in changes.gone_assumptions]),
        ("New warnings", changes.new_warnings),
        ("Warnings that are gone", changes.gone_warnings),
    ):
        if texts:
            yield heading, texts


def _setting(item: SettingChange) -> str:
    if item.before is None or item.after is None:
        value = item.after if item.before is None else item.before
        what = "" if isinstance(value, dict) else f" ({_value(value)})"
        return f"{item.name}: {'added' if item.before is None else 'removed'}{what}"
    if isinstance(item.before, list) and isinstance(item.after, list):
        pairs = ("added", item.after, item.before), ("removed", item.before, item.after)
        parts = [
            f"{word} {_value(own)}"
            for word, these, others in pairs
            if (own := [value for value in these if value not in others])
        ]
        return f"{item.name}: {'; '.join(parts) or 'in another order'}"
    return f"{item.name}: from {_value(item.before)} to {_value(item.after)}"


def _value(value: object) -> str:
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value):
        return value[:12] + "…"
    if isinstance(value, list):
        return shortened(", ".join(map(_value, value)), 300)
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if item not in (None, [], {})}
    return shortened(json.dumps(value, ensure_ascii=False), 160)


def render_markdown(changes: Changes, before: Report, after: Report) -> str:
    lines = [f"## {headline(changes)}", ""]
    for text in changes.cautions:
        lines += [f"> {markdown_text(text)}", ""]
    cells = [list(HEADINGS), ["---"] * len(HEADINGS)]
    cells += [list(map(markdown_text, row)) for row in table_rows(changes, before, after)]
    lines += [*(f"| {' | '.join(row)} |" for row in cells), "", LEGEND, ""]
    for heading, texts in sections(changes):
        lines += [f"**{heading}:**{'' if texts else ' no change.'}", ""]
        lines += [*(f"- {markdown_text(text)}" for text in texts), ""] if texts else []
    return "\n".join(lines)
