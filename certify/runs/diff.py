"""What changed from one run to another, as data and in words."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from certify.dossier.markdown import markdown_text
from certify.dossier.numbers import VERDICT_WORDS, Figures, figures_of
from certify.formats.assumptions import Assumption
from certify.formats.declarations import DECLARATIONS
from certify.formats.disclosure import published_report
from certify.formats.report import Finding, Report
from certify.formats.runs import (
    DOUBLE_PRECISION,
    AnswerChanges,
    Area,
    Changes,
    FindingChange,
    SettingChange,
)
from certify.formats.scheme import loosenings
from certify.formats.setup import Setup
from certify.formats.signed import SYSTEM_SHA256
from certify.formats.target import JOIN, system_digest
from certify.runs.differences import Rounding, unequal_rows
from certify.runs.stored import StoredRun, foreign_pages, open_run
from certify.statistics.records import EXCLUDED, evidence_name, has_status, read_records
from certify.text import plural, shortened

_NAMED_ELSEWHERE = {"model", "data", "train_data", "format"}

HEADINGS = ("Requirement", "Before", "After", "Measured before", "Measured after", "Change")
LEGEND = (
    "Better and worse mean that the plausible ranges, in brackets, lie apart. That is a guide, "
    "and no test: certify compare decides between two models."
)
_TRENDS = {"unclear": "may be chance"}
_MAX_LINES = 20


@dataclass(frozen=True)
class Diff:
    changes: Changes
    before: Report
    after: Report


def diff(earlier: Path, later: Path) -> Diff:
    """Return what changed between two stored runs."""
    runs = open_run(earlier), open_run(later)
    before, after = (published_report(run.report) for run in runs)
    old, new = _settings(before.setup), _settings(after.setup)
    changes = Changes(
        verdict_before=before.verdict,
        verdict_after=after.verdict,
        settings=[item for area in old for item in _changed(area, "", old[area], new[area])],
        findings=list(_findings(before, after)),
        answers=_prediction_changes(*runs),
        new_warnings=[text for text in after.warnings if text not in before.warnings],
        gone_warnings=[text for text in before.warnings if text not in after.warnings],
        new_assumptions=_further_assumptions(after, before),
        gone_assumptions=_further_assumptions(before, after),
        cautions=list(_cautions(*runs)),
    )
    return Diff(changes, before, after)


def _further_assumptions(report: Report, other: Report) -> list[Assumption]:
    known = {item.id for item in other.assumptions}
    return [item for item in report.assumptions if item.id not in known]


def _settings(setup: Setup) -> dict[Area, Any]:
    facts = setup.model_dump(mode="json")
    scheme = facts["scheme"]
    del facts["target"]["system"]  # It may be a secret.
    facts["target"][SYSTEM_SHA256] = system_digest(setup.target)
    return {
        "model": facts["model"],
        "data": {**facts["data"], "train_data": facts["train_data"], "further": facts["files"]},
        "target": {k: v for k, v in facts["target"].items() if k not in _NAMED_ELSEWHERE},
        "scheme": {**scheme, "requirements": {item["id"]: item for item in scheme["requirements"]}},
        "computation": {
            **{key: facts[key] for key in ("seed", "device", "software")},
            "attachments": [item.sha256 for item in setup.attachments],
        },
    }


def _changed(area: Area, name: str, old: Any, new: Any) -> Iterator[SettingChange]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*new, *old]):
            if name != "specs" or (key in old and key in new):  # Its requirement is named.
                yield from _changed(area, f"{name}.{key}".lstrip("."), old.get(key), new.get(key))
    elif old != new:
        yield SettingChange(area=area, name=name or area, before=old, after=new)


def _findings(before: Report, after: Report) -> Iterator[FindingChange]:
    old, new = (
        {item.requirement: item.without_rows() for item in report.findings}
        for report in (before, after)
    )
    first, second = before.setup, after.setup
    # Another joined table gives the same rows other labels or groups.
    is_rejoined = first.data.sha256 == second.data.sha256 and _joined(first) != _joined(second)
    for name in dict.fromkeys([*new, *old]):
        was, now, change = old.get(name), new.get(name), {"trend": "not comparable"}
        if was and now and not is_rejoined and _question(first, name) == _question(second, name):
            change["trend"] = _trend(was, now, second.scheme.specs[now.spec].better)
        yield FindingChange.model_validate(
            {"requirement": name, "before": was, "after": now, **change}
        )


def _joined(setup: Setup) -> str | None:
    return setup.files[JOIN].sha256 if JOIN in setup.files else None


def _question(setup: Setup, name: str) -> object:
    """Return all that decides what a requirement's figure means, whatever its limit."""
    requirement = next(item for item in setup.scheme.requirements if item.id == name)
    spec, target = setup.scheme.specs[requirement.spec], setup.target
    needs = spec.needs_for(target.medium)
    favorable = sorted(setup.outcomes.favorable) if "favorable" in needs else None
    groups = [
        (item.attribute, item.cuts)
        for item in target.protected
        if ("protected" in needs or spec.described().compares_groups)
        and item.attribute in (requirement.by or [item.attribute])
    ]
    kinds: list[str] = [item.type for item in spec.parameters.values() if item.type in DECLARATIONS]
    kinds += ["reasoning"] if spec.score == "wrong_reasons" else []
    declared = [getattr(target, kind) for kind in kinds]
    label = target.label if "label" in needs or "hazards" in kinds else None
    classes = setup.outcomes.classes
    about = (
        sorted(classes[at] for at in setup.outcomes.measured)
        if "outcome" in spec.parameters
        else None
    )
    join = target.join and (target.join.keys, sorted(target.join.columns), target.join.exact)
    counted = target.weight or None, target.unit, target.time, join, label and target.match
    return spec, requirement.parameters, favorable, about, groups, label, declared, counted


def _trend(was: Finding, now: Finding, better: Literal["lower", "higher"]) -> str:
    if was.estimate is None or now.estimate is None:
        return "not comparable"
    if DOUBLE_PRECISION.allows(was.estimate, now.estimate):
        return "same"
    if was.lower is None or was.upper is None or now.lower is None or now.upper is None:
        return "unclear"
    if now.lower <= was.upper and was.lower <= now.upper:
        return "unclear"
    return "better" if (now.lower > was.upper) == (better == "higher") else "worse"


def _prediction_changes(before: StoredRun, after: StoredRun) -> AnswerChanges | None:
    """Count the changed predictions, in the evidence of each run that covers the most rows."""
    old, new = before.report.setup, after.report.setup
    same_rows = old.data.sha256 and (old.data.sha256, old.data.rows) == (
        new.data.sha256,
        new.data.rows,
    )
    files = [_fullest(run) for run in (before, after)]
    if not same_rows or old.outcomes.task != new.outcomes.task or not (files[0] and files[1]):
        return None
    compared = changed = 0
    rows = new.data.rows
    for parts in zip(read_records(files[0], rows), read_records(files[1], rows), strict=True):
        both = ~has_status(parts[0], EXCLUDED) & ~has_status(parts[1], EXCLUDED)
        was, now = (pa.table({"prediction": part["prediction"]}) for part in parts)
        compared += int(both.sum())
        changed += int(np.count_nonzero(unequal_rows(was, now, Rounding(DOUBLE_PRECISION)) & both))
    return AnswerChanges(compared=compared, changed=changed)


def _fullest(run: StoredRun) -> Path | None:
    scoring = run.report.setup.scoring
    plain = [
        item
        for item in run.report.findings
        if not (scoring[item.requirement].problem or scoring[item.requirement].is_judged)
    ]
    best = min(plain, key=lambda item: item.row_counts.excluded, default=None)
    return run.path / evidence_name(best.requirement) if best else None


def _cautions(before: StoredRun, after: StoredRun) -> Iterator[str]:
    for which, run in (("earlier", before), ("later", after)):
        if run.alterations:
            yield f"The {which} run was altered. {run.alterations[0]}"
        elif doubt := foreign_pages(run):
            yield f"In the {which} run, {doubt}"
        yield from (f"The {which} run is outdated. {text}" for text in run.outdated.values())
    if before.report.format != after.report.format:
        yield (
            "One run has format 1, which lists no assumptions and leaves rows in doubt out of its "
            "bounds. So warnings, assumptions and bounds can change with no change in the model."
        )
    old, new = before.report.setup, after.report.setup
    if any(item.independence.drawn < item.data.rows for item in (old, new)):
        yield "A run of release 0.1.0 has one drawn row of each unit, and later runs use every row."
    if _joined(old) != _joined(new):
        yield "The joined table differs, so a figure can change without any change in the model."
    if new.assessed_at < old.assessed_at:
        yield "The run given second is the older one."
    if any(loosenings(new.scheme, old.scheme)):
        yield (
            "The later scheme asks less than the earlier one, or something else. A better verdict "
            "need not mean a better model."
        )
    for what, facts in (("model", (old.model, new.model)), ("data", (old.data, new.data))):
        if any(item and item.sha256 is None for item in facts):
            yield f"The {what} of a run was in memory, so whether it changed cannot be told."
    if old.data.sha256 != new.data.sha256:
        yield "The data differs, so a figure can change without any change in the model."
    elif old.data.sha256 and old.model and new.model and old.model.sha256 != new.model.sha256:
        yield (
            "Both models were tested on the same rows. If those guided the change, the later "
            "figures flatter it: certify on fresh ones."
        )


def headline(changes: Changes) -> str:
    """Return the sentence on whether the verdict changed."""
    before, after = changes.verdict_before, changes.verdict_after
    if before == after:
        return f"The verdict stays {after}."
    return f"The verdict changes from {before} to {after}."


def table_rows(changes: Changes, before: Report, after: Report) -> list[list[str]]:
    """Return one row for each requirement, with the cells that `HEADINGS` names."""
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
    """Yield each heading with its lines. One without lines did not change."""
    for area in get_args(Area):
        lines = [_setting(item) for item in changes.settings if item.area == area]
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES:] = [f"{len(lines) - _MAX_LINES:,} more, which --json lists"]
        if area == "model" and (predictions := changes.answers) and (lines or predictions.changed):
            rows = plural(predictions.compared, "row")
            lines.append(f"{predictions.changed:,} of the same {rows} got another prediction")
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
