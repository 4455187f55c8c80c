"""What a requirement's evidence says of a language model's replies."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from certify.formats.generation import ANSWER, DETAIL, INCOMPLETE, REPLY, ReplyState
from certify.formats.report import Report
from certify.formats.setup import Setup
from certify.notices import Notice
from certify.statistics import records as evidence

Values = dict[int, dict[str, str | None]]


def incomplete_replies(path: Path, rows: int) -> tuple[dict[ReplyState, int], int]:
    """Return the rows with each kind of incomplete reply, and how many of them went unscored."""
    counts, unscored = Counter[str](), 0
    for records in evidence.read_records(path, rows, checked=True):
        if evidence.REPLY_STATE not in records.column_names:
            break
        found = records.filter(pc.is_in(records[evidence.REPLY_STATE], pa.array(INCOMPLETE)))
        asked = evidence.asked(found) | evidence.has_status(found, evidence.UNLABELLED)
        counts.update(found[evidence.REPLY_STATE].filter(asked).to_pylist())
        unscored += int(evidence.has_status(found, evidence.FAILED).sum())
    return {state: counts[state] for state in INCOMPLETE if counts[state]}, unscored


def reply_notices(counts: Mapping[ReplyState, int], setup: Setup) -> Iterator[Notice]:
    """Yield a notice with the way out for each kind of incomplete reply."""
    target = setup.target
    for state, rows in counts.items():
        if state == "cut off" and target.model:
            yield Notice("replies-at-max-tokens", rows=rows, tokens=target.decoding.max_tokens)
        elif state == "unreadable":
            yield Notice("replies-unreadable", rows=rows, match=target.match)
        else:
            yield Notice(f"replies-{state.replace(' ', '-')}", rows=rows)


def without_smaller_counts(notices: list[Notice]) -> list[Notice]:
    """Requirements ask for different replies. A run's warnings give each kind once, at its most."""
    most = Counter[str]()
    for item in notices:
        if item.code.startswith("replies-") and "rows" in item.values:
            most[item.code] = max(most[item.code], item.values["rows"])
    return [i for i in notices if i.code not in most or i.values["rows"] == most[i.code]]


def with_replies(values: Values, run: Path, report: Report) -> Values:
    """Return the values of the rows that are shown, with any reply and its answer."""
    for finding in report.findings if report.setup.outcomes.are_replies else ():
        wanted = pa.array([case.row for case in finding.cases], pa.int64())
        path = run / evidence.evidence_name(finding.requirement)
        names = {
            REPLY: "prediction",
            ANSWER: evidence.ANSWER,
            DETAIL + finding.requirement: "detail",
        }
        for records in evidence.read_records(path, report.rows, checked=True) if wanted else ():
            for own in records.filter(pc.is_in(records["row"], wanted)).to_pylist():
                values[own["row"]] |= {key: own[at] for key, at in names.items() if own.get(at)}
    return values
