"""Derives a certifying audit's progress: the finding that `assess --attach` would give now.

It is derived by the same code from the same evidence, with the audit's stored basis in place of the
model and the data. An assessment draws the rows again, and trusts nothing that is stored here.
"""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from certify.auditor.certifying import judged_scoring, would_pass, write_turns
from certify.auditor.draws import with_judgements
from certify.bounds.arrays import Ints
from certify.bounds.share import Bounds
from certify.bounds.verdicts import Verdict
from certify.engine.findings import derive_finding, run_notices
from certify.engine.readings import statistic_of
from certify.engine.verdicts import Rows, blocking, reach_verdict
from certify.files import digest_bytes, scratch_folder
from certify.formats import catalog
from certify.formats.audit import Basis, JudgedAudit, NextLook, Progress
from certify.formats.report import Finding, Notices
from certify.formats.scheme import Requirement
from certify.formats.setup import Attachment, Setup
from certify.notices import Notice
from certify.statistics import FindingContext
from certify.statistics.assumptions import Assumed
from certify.statistics.judged import left_out, standing, unsettled
from certify.statistics.looks import LOOK
from certify.statistics.records import FAILED, NO_UNIT, has_status, without

_WAITING = {"judge-more", "judge-to-look"}
_COUNTING = {*_WAITING, "drawn-rows-without-unit", "too-few-audited"}
_ON_JUDGEMENTS = {"rests-on-judgements", "errors-withdrawn", "unsure-resolved", "judged-unsure"}
"""The reasons, and the notes, whose values follow from the judgements."""


@dataclass(frozen=True)
class Draw:
    """A certifying audit's drawn rows, with the basis that turns judgements into a finding."""

    turns: pa.Table
    basis: Basis | None
    """None for a draw that has none stored, and whose target cannot be opened."""

    def progress(self, judged: JudgedAudit, earlier: Progress | None = None) -> Progress:
        """Return the finding that these judgements give, and how far the next look is.

        The progress at any `earlier` judgements of this draw can spare most of the work.
        """
        return self._found(judged, earlier)._replace(next_look=self._next_look(judged))

    def _next_look(self, judged: JudgedAudit) -> NextLook | None:
        if LOOK not in self.turns.column_names:
            return None
        done = judged.judged
        unjudged = [pick.row for pick in judged.audit.picks if pick.row not in done]
        waits = np.isin(self.turns["row"].to_numpy(), unjudged)
        looks, rows = np.unique(self.turns[LOOK].to_numpy()[waits], return_counts=True)
        return NextLook(int(looks[0]), int(rows[0])) if len(looks) else None

    def _found(self, judged: JudgedAudit, earlier: Progress | None) -> Progress:
        mode, basis = judged.audit.for_one_limit, self.basis
        assert mode is not None
        by_rule = {pick.row for pick in judged.audit.picks if pick.breaks_rule and mode.level == 2}
        wrong = {*by_rule, *(basis.wrong if basis else ())}
        turns = with_judgements(self.turns, judged, wrong)
        if basis is None:
            finding = _unchecked(turns, judged)
            return Progress(finding, finding, [])
        setup = _with_audit(basis.setup, judged)
        updated = earlier and _updated(earlier.by_judgements, turns, basis, setup)
        finding = by_judgements = updated or _derived(turns, basis, setup)
        limit, no_unit = mode.requirement.at_most, basis.flagged.get(NO_UNIT, [])
        if basis.by_score and would_pass(turns, mode, setup.scheme.alpha, limit, no_unit):
            is_audited = len(judged.judged_by_people) >= setup.scheme.conditions.min_audited
            finding = basis.by_score.audited if is_audited else basis.by_score.unaudited
        notices = [*run_notices(setup), *finding.notices.notes]
        return Progress(
            finding, by_judgements, Assumed.of(setup.target, setup.scheme).listed(notices)
        )

    def waits_for(self, judged: JudgedAudit) -> int | None:
        """Return the first unjudged row that is no copy. It holds back all later ones."""
        flagged = self.basis.flagged.values() if self.basis else ()
        rows, passed = self.turns["row"].to_numpy(), [*judged.judged, *chain.from_iterable(flagged)]
        waits = self.turns["asked"].to_numpy() & ~has_status(self.turns, FAILED)
        waits &= ~np.isin(rows, passed)
        return int(rows[waits.argmax()]) if waits.any() else None


def with_people(setup: Setup, judged: int) -> Setup:
    """Return the setup as if an audit were attached, of which people have judged so many rows."""
    attached = Attachment(
        kind="audit",
        file="attachments/1-audit.json",
        sha256=digest_bytes(b""),
        summary=[],
        warnings=[],
        judged=judged,
    )
    return setup.model_copy(update={"attachments": [attached]})


def _with_audit(setup: Setup, judged: JudgedAudit) -> Setup:
    scoring = {
        name: item if item.problem else judged_scoring(item, judged)
        for name, item in setup.scoring.items()
    }
    return with_people(setup.model_copy(update={"scoring": scoring}), len(judged.judged_by_people))


def _derived(turns: pa.Table, basis: Basis, setup: Setup) -> Finding:
    """Derive the finding from only the rows that bear on it, so that a large pool is not slow."""
    (requirement,) = setup.scheme.requirements
    drawn: Ints = turns["row"].to_numpy()
    is_kept = np.zeros(setup.data.rows, dtype=bool)
    is_kept[drawn] = is_kept[basis.flagged.get(NO_UNIT, [])] = True
    kept = np.flatnonzero(is_kept)
    turns = turns.set_column(0, "row", pa.array(np.cumsum(is_kept)[drawn] - 1))
    flags = {name: np.isin(kept, rows) for name, rows in basis.flagged.items()}
    setup = setup.model_copy(update={"data": setup.data.model_copy(update={"rows": len(kept)})})
    with scratch_folder() as folder:
        write_turns(turns, len(kept), flags, requirement.id, folder)
        return derive_finding(folder, FindingContext(requirement, setup)).without_rows()


def _updated(earlier: Finding, turns: pa.Table, basis: Basis, setup: Setup) -> Finding | None:
    """Return the earlier finding with today's figures, if both wait for judgements alike.

    While the limit lies between the bounds there is no verdict, and no doubt is looked into. So
    the judgements bear only on the figures and on a few counts, and no evidence need be written.
    """
    (requirement,) = setup.scheme.requirements
    reasons, context = earlier.notices.reasons, FindingContext(requirement, setup)
    if not any(reason.code in _WAITING for reason in reasons):
        return None
    if "independent-rows" not in context.assumed:
        no_unit = np.isin(turns["row"].to_numpy(), basis.flagged.get(NO_UNIT, []))
        turns = without(turns.append_column(NO_UNIT, pa.array(no_unit)), no_unit)
    statistic = statistic_of(context)
    (found,) = statistic.measure(statistic.accumulate(turns, context), context)
    counts = {item.code: item for item in blocking(found.obstacles, context.assumed)}
    least, audited = setup.scheme.conditions.min_audited, setup.attachments[0].judged
    if audited < least:
        counts["too-few-audited"] = Notice("too-few-audited", least=least, judged=audited)
    if found.bounds is None or counts.keys() != {item.code for item in reasons} & _COUNTING:
        return None
    reasons = [counts.get(item.code, item) for item in reasons]
    notes = [*context.scoring.notes, *found.notes]
    notes += [item for item in earlier.notices.notes if item.code not in _ON_JUDGEMENTS]
    notices = Notices(
        reasons=reasons,
        notes=[item for item in dict.fromkeys(notes) if item not in reasons],
        remarks=found.remarks,
    )
    return _finding(requirement, "inconclusive", found.estimate, found.bounds, found.n, notices)


def _unchecked(turns: pa.Table, judged: JudgedAudit) -> Finding:
    mode = judged.audit.for_one_limit
    assert mode is not None
    requirement, limit = mode.requirement, mode.requirement.at_most
    so_far = standing(turns, mode.rate, round(1 - mode.confidence, 15), limit, mode.looks)
    verdict, blocks = reach_verdict(
        None if so_far.estimate is None else so_far.bounds,
        requirement.limit,
        catalog.specs()[requirement.spec],
        Rows(),
        [*unsettled(so_far, limit), Notice("audit-target-unchecked")],
        Assumed({}, frozenset()),
    )
    reasons = blocks if verdict == "inconclusive" else []
    notices = Notices(reasons=reasons, notes=left_out(so_far))
    return _finding(
        requirement, verdict, so_far.estimate, so_far.bounds, so_far.judgements, notices
    )


def _finding(
    requirement: Requirement,
    verdict: Verdict,
    estimate: float | None,
    bounds: Bounds,
    judgements: int,
    notices: Notices,
) -> Finding:
    """It has what an audit shows of a finding, which leaves out the counts of rows."""
    return Finding(
        requirement=requirement.id,
        spec=requirement.spec,
        verdict=verdict,
        estimate=estimate,
        lower=bounds.lower,
        upper=bounds.upper,
        n=judgements,
        notices=notices,
        **{key: list(map(str, items)) for key, items in notices},
    )
