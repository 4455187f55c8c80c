"""A whole report from a run's setup and evidence. Assessing and signing both go through here."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from certify.cores import in_order, usable_cores
from certify.evidence.findings import derive_finding
from certify.evidence.records import evidence_name
from certify.evidence.statistics import Terms
from certify.files import digest_file
from certify.formats.report import Report
from certify.formats.setup import Setup
from certify.inputs.tables import BATCH_ROWS
from certify.stats.verdicts import overall
from certify.text import plural, quoted

# Real data has a few repeats that the columns do not explain. Shares under these are not flagged.
_NOTABLE_DUPLICATES = 0.01
_NOTABLE_OVERLAP = 0.005


def derive_report(run: Path, setup: Setup) -> Report:
    terms = [Terms(item, setup) for item in setup.scheme.requirements]
    threads = usable_cores() if setup.data.rows > BATCH_ROWS else 1
    findings = list(in_order(partial(derive_finding, run), terms, threads))
    warnings = [
        *setup.notes,
        *_warnings(setup),
        *(text for item in findings for text in item.notes),
    ]
    names = [evidence_name(finding.requirement) for finding in findings]
    return Report(
        verdict=overall(finding.verdict for finding in findings),
        rows=setup.data.rows,
        warnings=list(dict.fromkeys(warnings)),
        findings=findings,
        setup=setup,
        evidence={name: digest_file(run / name) for name in names},
    )


def _warnings(setup: Setup) -> Iterator[str]:
    independence = setup.independence
    for attachment in setup.attachments:
        yield from attachment.warnings
    for library, saved in setup.model.saved_with.items() if setup.model else ():
        if (used := setup.software.get(library)) != saved:
            yield (
                f"The model was saved with {library} {saved} and run with {used}. Its answers "
                "may differ from those that it gives in production."
            )
    if left := setup.data.rows - independence.drawn:
        yield (
            f"One row was drawn for each value of {quoted(setup.target.unit)}, which leaves "
            f"{independence.drawn:,} in use and {left:,} excluded."
        )
    if independence.duplicates > _NOTABLE_DUPLICATES * independence.drawn:
        yield (
            f"The data has about {plural(independence.duplicates, 'duplicate row')} more than its "
            "columns explain. Copies make the bounds narrower than they should be. Remove them, "
            "or name the column that identifies a person as unit."
        )
    notable = min(_NOTABLE_OVERLAP, setup.scheme.conditions.max_train_overlap)
    if independence.in_training and independence.in_training > notable * independence.drawn:
        yield (
            f"The test data overlaps the training data by about "
            f"{plural(independence.in_training, 'row')} beyond chance."
        )
