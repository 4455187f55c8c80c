"""The measurement that assessing and replaying share: inputs in, evidence and a report out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from certify.errors import InputError
from certify.evidence.engine import Progress, collect_evidence
from certify.evidence.independence import draw_units, measure_independence, shared_units
from certify.evidence.plan import make_plan
from certify.evidence.reports import derive_report
from certify.files import digest_bytes, digest_path, write_file
from certify.formats.report import FileFacts, Report, Scoring, Setup, TableFacts
from certify.formats.runs import RESPONSES
from certify.formats.scheme import ResolvedScheme
from certify.inputs.columns import profile
from certify.inputs.devices import choose_device
from certify.inputs.hosting import Terms, hosting
from certify.inputs.readers import open_table
from certify.inputs.tables import BATCH_ROWS, Table
from certify.version import VERSION
from certify.workflows.attachments import attached_audits, describe_attachments
from certify.workflows.audit.certifying import settling, write_evidence
from certify.workflows.locating import Located
from certify.workflows.responses import recorded_responses
from certify.workflows.targets import open_target

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "scikit-learn")

log = logging.getLogger("certify")


@dataclass(frozen=True)
class Options:
    """How to compute. Of these, only the seed can change a result."""

    seed: int = 0
    device: str = "auto"
    trust_model_code: bool = False
    batch_size: int | None = None
    progress: Progress | None = None
    terms: Terms = field(default_factory=Terms)

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**53:
            raise InputError(f"The seed is {self.seed}, but must be from 0 to 2^53 − 1.")
        if self.batch_size is not None and self.batch_size < 1:
            raise InputError(f"The batch size is {self.batch_size}, but must be at least 1.")
        if self.device != "auto":  # Only torch can tell, and it is slow to import.
            choose_device(self.device)


def software() -> dict[str, str]:
    return {"certify": VERSION, **{name: version(name) for name in _LIBRARIES}}


def measure(
    located: Located,
    scheme: ResolvedScheme,
    folder: Path,
    options: Options,
    show_values: bool = False,
    attached: Sequence[str] = (),
) -> Report:
    """Write the evidence into `folder`, and derive the report from it.

    `attached` names the attachments that are in the folder already.
    """
    started = datetime.now(UTC).replace(microsecond=0)
    files = _further_files(located)
    with located.document.locating(), hosting(options.terms):
        opened = open_target(located, trust_model_code=options.trust_model_code)
        table, layout = opened.table, opened.layout
        if options.device == "cuda":
            log.warning("This target has no torch model, so it is measured on the CPU.")
        notes = list(layout.notes)
        drawn = draw_units(layout, table, options.seed, notes)
        audits = settling(attached_audits(folder, attached), scheme)
        plan, scoring = make_plan(scheme, opened.subject, drawn, options.seed, audits)
        for name, audit in audits.items():
            scoring[name] = write_evidence(audit, located, opened, plan, scoring[name], folder)
        training, training_facts = None, None
        if "train_data" in located.sources:
            other = open_table(located.sources["train_data"], layout.target.read)
            columns, rows = profile(other)
            training, training_facts = (
                (other, columns),
                table_facts(other, located.target.train_data, rows),
            )
            notes += shared_units(layout, table, other, columns)
        independence = measure_independence(layout, table, drawn, training)
        problems = collect_evidence(
            replace(plan, jobs=tuple(job for job in plan.jobs if job.id not in audits)),
            opened.model,
            table,
            drawn,
            folder,
            unmeasured=[name for name, item in scoring.items() if item.problem],
            batch_size=options.batch_size or BATCH_ROWS,
            progress=options.progress,
        )
    scoring |= {name: Scoring(problem=text) for name, text in problems.items()}
    model = opened.model_facts
    if model and model.is_endpoint:
        responses = recorded_responses(folder, scoring, layout.rows)
        write_file(folder / RESPONSES, responses)
        model = model.model_copy(update={"sha256": digest_bytes(responses)})
    setup = Setup(
        assessed_at=started,
        software=software(),
        device="cpu",
        seed=options.seed,
        seeded=not drawn.all() or any(job.is_seeded for job in plan.jobs),
        target=located.target,
        scheme=scheme,
        model=model,
        data=table_facts(table, located.target.data, layout.rows),
        train_data=training_facts,
        files=files,
        outcomes=layout.outcomes,
        independence=independence,
        notes=notes,
        scoring=scoring,
    )
    setup = setup.model_copy(update={"attachments": describe_attachments(folder, attached, setup)})
    report = derive_report(folder, setup)
    if show_values:
        cases = [case.row for finding in report.findings for case in finding.cases]
        report = report.model_copy(update={"values": opened.values_of(cases)})
    read = {"data": table.sha256, **{key: file.sha256 for key, file in files.items()}}
    for key, path in located.paths.items():
        if key in read and digest_path(path) != read[key]:
            raise InputError(f"{path}: the file changed while it was being read. Assess it again.")
    return report


def _further_files(located: Located) -> dict[str, FileFacts]:
    paths = located.paths
    return {
        key: FileFacts(name=name, sha256=digest_path(paths[key]) if key in paths else None)
        for key, name in located.target.further_files.items()
    }


def table_facts(table: Table, name: str | None, rows: int) -> TableFacts:
    return TableFacts(
        name=name or "",
        kind=table.kind,
        sha256=table.sha256,
        files=table.files,
        rows=rows,
        read=table.reading,
    )
