"""A whole report from a run's setup and evidence. Assessing and signing both go through here."""

from functools import partial
from pathlib import Path

from certify.cores import in_order, usable_cores
from certify.evidence.assumptions import Assumed
from certify.evidence.findings import derive_finding, run_notices
from certify.evidence.records import evidence_name
from certify.evidence.statistics import Terms
from certify.files import digest_file
from certify.formats.disclosure import TELLING_CODES
from certify.formats.report import Report
from certify.formats.setup import Setup
from certify.inputs.tables import BATCH_ROWS
from certify.notices import Notice
from certify.stats.verdicts import overall


def derive_report(run: Path, setup: Setup) -> Report:
    terms = [Terms(item, setup) for item in setup.scheme.requirements]
    threads = usable_cores() if setup.data.rows > BATCH_ROWS else 1
    findings = list(in_order(partial(derive_finding, run), terms, threads))
    assumed = Assumed.of(setup.target, setup.scheme)
    ignored = [name for name in setup.target.assumptions if name in assumed.forbidden]
    notices = [
        *run_notices(setup),
        *(Notice("assumption-ignored", assumption=name) for name in ignored),
        *(
            note
            for item in findings
            for note in item.notices.notes
            if note.code not in TELLING_CODES
        ),
    ]
    names = [evidence_name(finding.requirement) for finding in findings]
    return Report(
        verdict=overall(finding.verdict for finding in findings),
        rows=setup.data.rows,
        assumptions=assumed.listed(notices),
        warnings=list(dict.fromkeys(str(item) for item in notices if item.effect != "assumes")),
        findings=findings,
        setup=setup,
        evidence={name: digest_file(run / name) for name in names},
    )
