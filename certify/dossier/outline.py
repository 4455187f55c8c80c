"""The dossier's content in order, for the HTML page and the PDF alike."""

from collections.abc import Sequence

from certify.dossier import declarations, method, scope, sentences
from certify.dossier.blocks import (
    Banner,
    Block,
    Bullets,
    Entry,
    Fact,
    Facts,
    Line,
    Outline,
    Overview,
    Piece,
    Section,
    line,
    paragraph,
    spaced,
)
from certify.dossier.figures import VERDICT_WORDS, Figures, exact, figures_of
from certify.dossier.finding import Detail, anchor_of, basis_aside, result
from certify.formats.assumptions import Assumption
from certify.formats.disclosure import published_report
from certify.formats.report import Report
from certify.formats.runs import REPORT
from certify.formats.setup import Attachment, Setup
from certify.text import listed, plural, shortened

HEADINGS = ("Property", "Requirement", "Verdict", "Measured", "Plausible range", "Limit")
EVIDENCE_ONLY = (
    "This is evidence about one model on one data set. It does not show legal conformity."
)
DISCLAIMER = (
    f"{EVIDENCE_ONLY.removesuffix('.')}, and it carries no signature of its own: a signed "
    "statement comes as a separate file."
)


def outline(report: Report, most: Detail) -> Outline:
    report = published_report(report)
    setup, scheme = report.setup, report.setup.scheme
    items = figures_of(report.findings, scheme)
    leaves_out = "See what the scheme leaves out, and which limits are not law."
    pointer = Piece(leaves_out, link="scope") if scheme.not_law or scheme.not_covered else None
    results = [result(number, item, report, most) for number, item in enumerate(items, 1)]
    return Outline(
        title=f"{setup.target.name}: assessment dossier",
        kind=f"Assessment dossier · {setup.assessed_at:%Y-%m-%d}",
        name=setup.target.name,
        blocks=[
            banner(report),
            *assumption_list(report.assumptions),
            Facts(choices(report), wide=True),
            _overview(items),
            paragraph(DISCLAIMER, pointer, soft=True),
            *scope.section(scheme, most.warnings),
            Section("Findings", results),
            *map(_attached, setup.attachments),
            method.method(setup),
            *warning_list(report.warnings, most.warnings, REPORT),
            method.digests(report),
        ],
    )


def banner(report: Report) -> Banner:
    return Banner(report.verdict, VERDICT_WORDS[report.verdict], line(sentences.headline(report)))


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
    """What stands beside a verdict, wherever one is shown."""
    return (
        [Facts([("Assumed", said) for said in assumption_lines(assumptions)])]
        if assumptions
        else []
    )


def choices(report: Report) -> list[Fact]:
    """What was assessed, with each of the target's choices that can sway a verdict."""
    setup, target, scheme = report.setup, report.setup.target, report.setup.scheme
    in_use = f"; {setup.independence.drawn:,} in use, one for each “{target.unit}”"
    medium = f"The {'image' if target.image else 'text'} in {listed(target.media_columns)}"
    protected = "; ".join(map(declarations.attribute_words, target.protected))
    facts = [
        ("Vendor", line(target.vendor or "Not stated")),
        ("Intended use", line(target.intended_use or "Not stated")),
        ("Model", line(_model_words(setup))),
        (
            "Test data",
            line(setup.data.name, f", {plural(report.rows, 'row')}", target.unit and in_use),
        ),
        ("Model’s input", line(medium if target.media_columns else None)),
        ("Preprocessing", line(declarations.preprocess_words(target.preprocess))),
        (
            "Scheme",
            spaced(
                f"{scheme.title}, version {scheme.version}",
                Piece(f"({scope.origin_words(scheme)})", "soft"),
            ),
        ),
        ("It extends", line(scope.ancestry_words(scheme))),
        ("Protected attributes", line(protected or "None named")),
        ("True outcome", line(f"Column “{target.label}”" if target.label else "Not supplied")),
        ("Favorable outcome", line(_favorable_words(setup))),
        (
            "Wrong reasons",
            line(declarations.reasoning_words(target.reasoning) if target.reasoning else None),
        ),
        *(
            (heading, line(shortened("; ".join(entries), 300)))
            for heading, entries in declarations.of_target(target, briefly=True)
        ),
        ("About the data", line(target.data_description)),
        ("In use since", line(str(target.in_use_since or ""))),
    ]
    return [(heading, said) for heading, said in facts if said]


def _model_words(setup: Setup) -> str:
    model, column = setup.model, setup.target.prediction
    if model is None:
        return f"Not examined. Its outputs were recorded in the column “{column}”."
    if model.is_endpoint:
        return f"Not examined. This binds the responses of {model.name}, not its model."
    return model.name if model.sha256 else f"{model.name} in memory, which cannot be certified"


def _favorable_words(setup: Setup) -> str | None:
    favorable, threshold = setup.outcomes.favorable, setup.target.decision_threshold
    if setup.outcomes.task != "classification":
        return None
    named = listed(favorable, word="or") if favorable else "Not named"
    if threshold is not None:
        return f"{named}, given at a probability of {exact(threshold)} or more"
    return f"{named}, at the model’s own threshold" if favorable else named


def _overview(items: list[Figures]) -> Overview:
    return Overview(
        HEADINGS,
        [
            (section.title, [entry(item, anchor_of(number)) for number, item in section.items])
            for section in scope.by_property(items)
        ],
    )


def entry(item: Figures, link: str | None = None) -> Entry:
    spec, words = item.spec, declarations.parameter_words(item, defaults=False)
    has_note = item.finding.notes[spec.basis != "measured" :]
    name = spaced(
        Piece(item.question, link=link),
        Piece(words, "soft") if words else None,
        basis_aside(spec),
        Piece("(the scheme’s own spec)", "aside") if scope.is_own(spec) else None,
        Piece("(see its note)", "aside") if has_note and link else None,
    )
    verdict = item.finding.verdict
    return Entry(name, verdict, item.verdict, item.estimate, item.bounds, item.demand, spec.strict)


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
