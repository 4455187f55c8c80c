"""The content of an assessment's dossier in order, for the HTML page and the PDF alike."""

from collections.abc import Sequence

from certify.dossier import checklist, first_screen, replies, sampling, scope
from certify.dossier.blocks import (
    Block,
    Box,
    Bullets,
    Fact,
    Facts,
    Line,
    Outline,
    Piece,
    Section,
    Subheading,
    line,
    paragraph,
    plain,
    spaced,
    titled,
)
from certify.dossier.confusion import confusion_section
from certify.dossier.finding import Detail, result
from certify.dossier.numbers import exact, figures_of, rounded
from certify.formats.assumptions import Assumption
from certify.formats.descriptions import FIXED_DRAW_METHOD, JUDGED_SHARE, methods
from certify.formats.disclosure import published_report
from certify.formats.generation import GENERATION
from certify.formats.report import Report
from certify.formats.runs import REPORT
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import Attachment, Setup
from certify.text import joined, plural, shortened

EVIDENCE_ONLY = (
    "This is evidence about one model on one data set. It does not show legal conformity."
)
DISCLAIMER = (
    f"{EVIDENCE_ONLY.removesuffix('.')}, and it carries no signature of its own: a signed "
    "statement comes as a separate file."
)


def method(setup: Setup) -> Section:
    """Return the section that says how the bounds and the verdicts come about."""
    scheme = setup.scheme
    blocks = [titled("The scheme.", scheme.description)] if scheme.description else []
    blocks.append(
        titled(
            "Plausible range.",
            sampling.case_words(setup),
            "Another sample of cases would give somewhat different figures, so each figure comes "
            "with a lower and an upper bound. Each bound on its own holds with "
            f"{exact(scheme.confidence)} confidence.",
        )
    )
    blocks += sampling.method_paragraphs(setup)
    cases, has_replies = sampling.independent_words(setup), setup.outcomes.task == GENERATION
    blocks += [titled("Reading replies.", replies.READING)] if has_replies else []
    lacks = "a reply, a reference" if has_replies else "a prediction, a true outcome"
    if any(item.limit and item not in scheme.checklist for item in scheme.requirements):
        blocks.append(
            titled(
                "Verdicts.",
                "A requirement passes if its whole range meets the limit, fails if its whole range "
                "misses it, and is otherwise inconclusive. The model passes only if every limit is "
                f"met. So a model that really misses a limit has at most a {exact(scheme.alpha)} "
                "chance of passing. The chance of a wrong failure grows with the number of "
                "requirements and attributes.",
                "None of this holds for checklist items." if scheme.checklist else None,
            )
        )
    blocks += [
        titled(
            "What is assumed.",
            f"The {cases} are independent of each other, and represent the cases that the model "
            "meets in real use. The confidence holds per attempt: it is weakened if samples, seeds "
            "or models were tried until the result looked good, and this dossier cannot show "
            "whether they were.",
            _overlap(setup),
        ),
        titled(
            "Rows in doubt.",
            f"A row that lacks {lacks}, a group or a unit counts in the way "
            "that is worst for each bound, unless an assumption beside the verdict says otherwise.",
        ),
        titled("Conditions on the data.", *_conditions(setup)),
        titled("For statisticians.", *_bounds(setup)),
    ]
    return Section("Method", blocks)


def _overlap(setup: Setup) -> str:
    rows = setup.independence.in_training
    if rows is None:
        return (
            "No training data was supplied, so it was not checked whether the model was trained on "
            "these rows."
        )
    if any(note.code == "overlap-beyond-chance" for note in setup.notes):
        return (
            "More of the test rows equal a training row than chance explains. Most rows are common "
            "ones, so it cannot be told how many the model was trained on."
        )
    if not rows:
        return (
            "The test data was compared with the training data, and no overlap beyond chance was "
            "found."
        )
    return (
        f"About {plural(rows, 'row')} of the test data "
        f"({rounded(rows / setup.independence.drawn)}) also occurred in the training data, beyond "
        "what chance explains. Only rare rows can be counted so. A pass has to hold without them "
        "too."
    )


def _conditions(setup: Setup) -> list[str]:
    rules = setup.scheme.conditions
    cases = "rows" if setup.independence.units is None else "units"
    label = "reference" if setup.outcomes.task == GENERATION else "true outcome"
    said = [
        f"At most {exact(rules.max_unlabelled)} of the rows may lack a {label} where one is "
        f"needed, and at most {exact(rules.max_train_overlap)} may be in the training data."
    ]
    if rules.max_duplicates is not None:
        said.append(f"At most {exact(rules.max_duplicates)} may be duplicates.")
    if rules.forbidden_assumptions:
        said.append(f"No verdict may assume {joined(rules.forbidden_assumptions, word='or')}.")
    if rules.min_rows > 1:
        said.append(f"There must be at least {rules.min_rows:,} {cases}.")
    if rows := rules.exclude_groups_under_rows:
        said.append(f"Groups of fewer than {rows:,} rows are not compared.")
    if share := rules.exclude_groups_under_share:
        said.append(f"Groups with under {exact(share)} of the rows are not compared.")
    if rules.exclude_unknown_groups:
        said.append("Rows whose group was not recorded are not compared.")
    return said


def _bounds(setup: Setup) -> list[str]:
    used = {spec.statistic for spec in setup.scheme.specs.values()}
    if any(item.judged_at_rate and not item.judged_looks for item in setup.scoring.values()):
        used.add(JUDGED_SHARE.name)
    said = methods(used)
    if any(item.judged_looks for item in setup.scoring.values()):
        said.append(FIXED_DRAW_METHOD)
    is_weighted = setup.target.weight or sampling.judged_outcomes(setup)
    if is_weighted or setup.target.time or setup.independence.units is not None:
        instead = "With weights, units or blocks, as here, Gaffke’s replace Clopper-Pearson bounds."
        return [*said, instead]
    return said


def digests(report: Report) -> Section:
    """Return the section that lists the digest of each input and of the evidence."""
    setup, scheme = report.setup, report.setup.scheme
    facts: list[Fact] = []
    if model := setup.model:
        recorded = "replies" if setup.outcomes.task == GENERATION else "responses"
        facts.append(
            (f"Recorded {recorded}" if model.is_endpoint else "Model", _code(model.sha256))
        )
    for name, table in (("Test data", setup.data), ("Training data", setup.train_data)):
        if table:
            images = line(table.sha256 and table.table_sha256 and ", with its images")
            facts.append((name, _code(table.sha256) + images))
    for key, file in setup.files.items():
        heading = key.replace("documents.", "Document ").replace("_", " ").capitalize()
        digest = _code(file.sha256) if file.sha256 else line("in memory, so it has none")
        facts.append((heading, line(f"{file.name}: ") + digest))
    facts.append((f"Scheme {scheme.id}", _code(scheme.digest)))
    facts += [(f"It extends {item.id}", _code(item.sha256)) for item in scheme.ancestry]
    facts += [
        (f"Evidence for {name}", _code(report.evidence[f"evidence/{name}.parquet"]))
        for name in (finding.requirement for finding in report.findings)
    ]
    device = "GPU" if setup.device == "cuda" else "CPU"
    facts += [
        ("Run", line(f"{setup.assessed_at:%Y-%m-%d %H:%M %Z}, seed {setup.seed}, on the {device}")),
        ("Software", line(", ".join(map(" ".join, setup.software.items())))),
    ]
    lead = paragraph(
        "A SHA-256 digest is a fingerprint: any change to a file changes it.",
        Piece("certify replay", "code"),
        "computes the evidence again from the model and the data.",
    )
    return Section("Digests", [lead, Facts(facts)], short=True)


def _code(digest: str | None) -> Line:
    return line(Piece(digest, "code") if digest else "In memory, so it has none")


def outline(report: Report, most: Detail) -> Outline:
    """Return all blocks of the dossier, with small cells withheld."""
    report = published_report(report)
    setup, scheme = report.setup, report.setup.scheme
    items = figures_of(report.findings, scheme, report.setup.outcomes.task)
    leaves_out = "See what the scheme leaves out, and which limits are not law."
    pointer = Piece(leaves_out, link="scope") if scheme.not_law or scheme.not_covered else None
    results = [
        result(number, item, report, most)
        for number, item in first_screen.in_order(items)
        if not item.is_checklist
    ]
    key_choices, other_choices = first_screen.choices(report)
    return Outline(
        title=f"{setup.target.name}: assessment dossier",
        kind=f"Assessment dossier · {setup.assessed_at:%Y-%m-%d}",
        name=setup.target.name,
        blocks=[
            first_screen.banner(report, items),
            Box("brief", [Facts(key_choices, wide=True), *assumption_list(report.assumptions)]),
            Box("next", [Subheading(first_screen.NEXT), *first_screen.next_steps(report)]),
            first_screen.overview(items, setup, most.groups),
            paragraph(DISCLAIMER, pointer, soft=True),
            Section("What was assessed", [Facts(other_choices, wide=True)], short=True),
            *replies.system_section(report),
            *scope_section(scheme, most.warnings),
            *([Section("Findings", results)] if results else []),
            *checklist.section(items),
            *confusion_section(report),
            *map(_attached, setup.attachments),
            method(setup),
            *warning_list(report.warnings, most.warnings, REPORT),
            digests(report),
        ],
    )


def scope_section(scheme: ResolvedScheme, most: int) -> list[Block]:
    """Return the section on what the scheme does and does not claim, if it says anything."""
    said, gaps = scope.statements(scheme), list(scheme.not_covered.items())
    content: list[Block] = [paragraph(statement) for statement in said[:most]]
    if gaps:
        lines = [spaced(Piece(f"{clause}:", "strong"), what) for clause, what in gaps[:most]]
        content += [Subheading("Not covered"), Bullets(lines)]
    if said[most:] or gaps[most:]:
        content.append(paragraph("The scheme in report.json has more such statements.", soft=True))
    title = "What the scheme does and does not claim"
    return [Section(title, content, "scope")] if content else []


def assumption_lines(assumptions: Sequence[Assumption]) -> list[Line]:
    return [
        spaced(
            Piece(item.meaning, "strong"),
            shortened(item.reason, 600),
            Piece(f"({item.id})", "aside"),
        )
        for item in assumptions
    ]


def assumption_list(assumptions: Sequence[Assumption]) -> list[Block]:
    """Return what stands beside a verdict, wherever one is shown."""
    return (
        [Facts([("Assumed", said) for said in assumption_lines(assumptions)])]
        if assumptions
        else []
    )


def warning_list(
    warnings: list[str], most: int, source: str = "The JSON file beside this page"
) -> list[Block]:
    lines = [line(text) for text in warnings[:most]]
    if more := len(warnings[most:]):
        lines.append(line(f"{source} has {more} more."))
    return [Section("Warnings", [Bullets(lines)], "warnings")] if warnings else []


def _attached(attachment: Attachment) -> Section:
    taken = "its judgements" if attachment.kind == "audit" else "it"
    bound = paragraph(
        f"This is bound to the run as it was supplied. A replay takes {taken} as given. SHA-256",
        Piece(attachment.sha256, "code"),
        soft=True,
    )
    blocks: list[Block] = list(map(paragraph, attachment.summary))
    if attachment.answers:
        blocks.append(paragraph("The reviewers' own views, which no measurement backs:"))
        blocks.append(Bullets([line(text) for text in attachment.answers]))
    blocks.append(bound)
    return Section(f"Attached {attachment.kind}", blocks, short=not attachment.answers)


def assumed(assumptions: Sequence[Assumption]) -> list[str]:
    """Return each assumption as a line of plain text."""
    return [f"Assumed: {plain(said)}" for said in assumption_lines(assumptions)]
