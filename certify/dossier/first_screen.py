"""What a dossier says first: the verdict, what it rests on, the next step and the failures."""

import re
from collections.abc import Sequence
from itertools import filterfalse

from certify.bounds.verdicts import WORST_FIRST
from certify.dossier import checklist, replies, sampling, scope, sentences
from certify.dossier.blocks import (
    BREAK,
    Banner,
    Entry,
    Fact,
    Line,
    Overview,
    Paragraph,
    Piece,
    line,
    spaced,
)
from certify.dossier.finding import anchor_of, basis_aside
from certify.dossier.groups import missing_groups
from certify.dossier.numbers import VERDICT_WORDS, Figures, figures_of
from certify.dossier.protected import DECLARED, protected_words
from certify.formats import catalog
from certify.formats.generation import GENERATION
from certify.formats.report import Report
from certify.formats.setup import Setup
from certify.text import listed, plural, shortened

HEADINGS = ("Requirement", "Verdict", "Measured", "Plausible range", "Limit")
NEXT = "What to do next"
UNMET = {"fail": "Missed", "inconclusive": "Not settled"}
"""The verdicts that come first, with their headings."""
_BESIDE_THE_VERDICT = (
    "Scheme",
    "Protected attributes",
    "Favorable outcome",
    "Positive class",
    "Preprocessing",
    "Wrong reasons",
    "System prompt",
    "Decoding",
    "Answer read",
)
_MAX_UNGROUPED = 8
_MAX_NAMED = 10

Numbered = tuple[int, Figures]
"""A finding with its place in the scheme, from 1."""


def sections(items: Sequence[Figures]) -> list[tuple[str | None, list[Numbered]]]:
    """Return the failures, the inconclusive findings, and then the rest by property.

    A short scheme has one section, without a title. The worst checklist item stands for them all.
    """
    worst = checklist.items_of(items)[:1]
    shown = [each for each in enumerate(items, 1) if not each[1].is_checklist or each[1] in worst]
    is_short = len(shown) <= _MAX_UNGROUPED

    def rank(numbered: Numbered) -> tuple[int, bool, bool]:
        """Among failures, those that say who is harmed come first."""
        _, item = numbered
        if item.finding.verdict in UNMET:
            place = WORST_FIRST.index(item.finding.verdict)
            return place, item.is_checklist, not item.statistic.compares_groups
        return len(UNMET), item.is_checklist, is_short and item.finding.verdict == "reported"

    ranked = sorted(shown, key=rank)
    if is_short:
        return [(None, ranked)]
    titles = {node.id: node.title for node in catalog.taxonomy().properties}
    found: dict[str, list[Numbered]] = {}
    for number, item in ranked:
        name = checklist.HEADING if item.is_checklist else item.spec.property.split(".")[0]
        title = UNMET.get(item.finding.verdict) or titles.get(name, name)
        found.setdefault(title, []).append((number, item))
    return list(found.items())


def in_order(items: Sequence[Figures]) -> list[Numbered]:
    """Return the findings in the order in which every document shows them."""
    numbers = {item.requirement.id: number for number, item in enumerate(items, 1)}
    answers = [(numbers[item.requirement.id], item) for item in checklist.items_of(items)]
    return [*(each for each in _listed(items) if not each[1].is_checklist), *answers]


def _listed(items: Sequence[Figures]) -> list[Numbered]:
    return [numbered for _, members in sections(items) for numbered in members]


def banner(report: Report, items: Sequence[Figures]) -> Banner:
    """Return the verdict, with the names of the requirements that decide it."""
    deciding = [i for i in items if i.is_checklist and i.finding.verdict == report.verdict]
    names = [
        Piece(
            f"{checklist.NAME} ({checklist.tally(deciding)})",
            link=checklist.ANCHOR,
        )
        if item.is_checklist
        else Piece(shortened(scope.short_name(item), 80), link=anchor_of(number))
        for number, item in _listed(items)
        if item.finding.verdict == report.verdict and report.verdict in UNMET
    ]
    said = line(sentences.headline(report))
    if names and items[1:]:
        shown = [piece for name in names[:_MAX_NAMED] for piece in (Piece("; "), name)][1:]
        rest = f"; and {len(names) - _MAX_NAMED:,} more." if names[_MAX_NAMED:] else "."
        said += line(BREAK, f"{UNMET[report.verdict]}: ", *shown, rest)
    return Banner(report.verdict, VERDICT_WORDS[report.verdict], said)


def next_steps(report: Report) -> list[Paragraph]:
    """Return a step for the vendor, and one for whoever was given the dossier.

    A dossier is signed as it is, so each step must hold both before and after signing.
    """
    steps = zip(("The vendor:", "Other readers:"), _steps(report), strict=True)
    return [Paragraph(line(Piece(who, "strong"), " ", *step)) for who, step in steps]


def _steps(report: Report) -> tuple[Line, Line]:
    def code(command: str) -> Piece:
        return Piece(f"certify {command}", "code")

    unmet = {item.requirement for item in report.findings if item.verdict == report.verdict}
    if report.verdict in UNMET and unmet <= {item.id for item in report.setup.scheme.checklist}:
        first = "Mend the documents, and have" if report.verdict == "fail" else "Have"
        return (
            line(
                f"{first} an evaluator answer the form of ",
                code("checklist"),
                ". Then assess again.",
            ),
            line("This result cannot be certified. Ask for a dossier whose checklist is met."),
        )
    if report.verdict == "fail":
        look = line("Look for the cause with ", code("diagnose RUN --out DIR"))
        if report.setup.outcomes.task == GENERATION:
            look += line(", or read the replies that ", Piece("--show-values", "code"), " shows")
        return (
            line(*look, ". Assess a mended model on fresh rows."),
            line("This result cannot be certified. Ask the vendor for a mended model’s dossier."),
        )
    if report.verdict == "inconclusive":
        return (
            line(
                "Supply what each unsettled requirement lacks, and assess again. If that is rows, ",
                code("plan"),
                " says how many fresh ones.",
            ),
            line("Do not take the limits as met. Ask the vendor for a dossier that settles them."),
        )
    setup = report.setup
    inputs = (setup.model, setup.data, setup.train_data, *setup.files.values())
    if any(item and not item.sha256 for item in inputs):
        return (
            line("Save what was in memory to a file and assess again, so that it can be signed."),
            line("Nobody can check what was assessed here. Ask the vendor for a signed result."),
        )
    if report.verdict == "reported":
        return (
            line("Have the run signed as an audit report, with ", code("issue RUN"), "."),
            line(
                "Judge each figure yourself. Ask for the signed audit report, and check it with ",
                code("verify"),
                ".",
            ),
        )
    return (
        line(
            "Have the run signed with ",
            code("issue RUN"),
            ", by yourself or by a certification body. Watch the model in use with ",
            code("monitor"),
            ".",
        ),
        line(
            "See that the choices above fit your use. Ask for the signed certificate or "
            "declaration, and check it with ",
            code("verify"),
            ".",
        ),
    )


def overview(items: Sequence[Figures], setup: Setup, most: int) -> Overview:
    """Return the table of all findings, with at most `most` groups beneath each."""

    def linked(number: int, item: Figures) -> Entry:
        if item.is_checklist:
            return checklist.entry(checklist.items_of(items), checklist.ANCHOR)
        groups = group_lines(item, most)
        if any(map(_names_a_group, groups)):
            lead = "The" if item.finding.verdict == "fail" else "As measured, the"
            groups.insert(0, line(f"{lead} limit is missed for:"))
        link = anchor_of(number)
        return entry(item, link, [*groups, *_what_lacks(item, setup, link)])

    return Overview(
        HEADINGS,
        [(title, [linked(*each) for each in members]) for title, members in sections(items)],
    )


def entry(item: Figures, link: str | None = None, details: Sequence[Line] = ()) -> Entry:
    """Return a finding's line in the overview: its name, with its question beneath."""
    spec, words = item.spec, scope.parameter_words(item, defaults=False)
    has_note = item.finding.notes[spec.basis != "measured" :]
    name = spaced(
        Piece(scope.spec_name(spec), "strong", link),
        Piece(f"({words})", "soft") if words else None,
        basis_aside(spec),
        Piece("(the scheme’s own spec)", "aside") if scope.is_own(spec) else None,
        Piece("(see its note)", "aside") if has_note and link else None,
    )
    return Entry(
        name=name,
        question=item.question,
        verdict=item.finding.verdict,
        word=item.verdict,
        estimate=item.estimate,
        bounds=item.bounds,
        demand=item.demand,
        strict=spec.strict,
        details=details,
    )


def group_lines(item: Figures, most: int) -> list[Line]:
    """Return the groups that miss the limit, and the number of those that have no room."""
    lines = missing_groups(item)
    groups, remarks = list(filter(_names_a_group, lines)), list(filterfalse(_names_a_group, lines))
    if more := len(groups[most:]):
        remarks.insert(0, line(f"report.json has {plural(more, 'more such group')}."))
    return [*groups[:most], *remarks]


def _names_a_group(said: Line) -> bool:
    return said[0].style == "strong"


def _what_lacks(item: Figures, setup: Setup, link: str) -> list[Line]:
    """An inconclusive finding's first reason, or the start of its advice on more rows."""
    if item.finding.verdict != "inconclusive":
        return []
    first, *others = sentences.way_forward(item, setup)
    is_reason = first in item.finding.reasons
    said = shortened(first, 400) if is_reason else " ".join(re.split(r"(?<=\.) ", first)[:2])
    more = Piece("Its finding says more.", link=link) if others or said != first else None
    return [spaced(said, more)]


def choices(report: Report) -> tuple[list[Fact], list[Fact]]:
    """Return the choices that stand beside the verdict, and the rest of what was assessed."""
    setup, target, scheme = report.setup, report.setup.target, report.setup.scheme
    medium = f"The {'image' if target.image else 'text'} in {listed(target.media_columns)}"
    declared = target.model_dump(mode="json", include={*DECLARED, "text", "prompt"})
    protected = protected_words(target.protected, figures_of(report.findings, scheme), declared)
    has_replies = setup.outcomes.task == GENERATION
    inputs = [("Model’s input", line(medium if target.media_columns else None))]
    facts = [
        ("Vendor", line(target.vendor or "Not stated")),
        ("Intended use", line(target.intended_use or "Not stated")),
        ("Model", line(_model_words(setup))),
        (
            "Test data",
            line(setup.data.name, f", {plural(report.rows, 'row')}", sampling.unit_words(setup)),
        ),
        ("Time", line(target.time and f"Column “{target.time}”")),
        ("Sampling weights", line(sampling.weight_words(setup))),
        *(replies.setting_facts(setup) if has_replies else inputs),
        ("Preprocessing", line(scope.preprocess_words(target.preprocess))),
        (
            "Scheme",
            spaced(
                f"{scheme.title}, version {scheme.version}",
                Piece(f"({scope.origin_words(scheme)})", "soft"),
            ),
        ),
        ("It extends", line(scope.ancestry_words(scheme))),
        ("Protected attributes", line(protected or (None if has_replies else "None named"))),
        (
            "References" if has_replies else "True outcome",
            line(sampling.outcome_words(setup)),
        ),
        ("Favorable outcome", line(_favorable_words(setup))),
        ("Positive class", line(_positive_words(setup))),
        (
            "Wrong reasons",
            line(scope.reasoning_words(target.reasoning) if target.reasoning else None),
        ),
        *(
            (heading, line(shortened("; ".join(entries), 300)))
            for heading, entries in scope.of_target(target, briefly=True)
        ),
        ("About the data", line(target.data_description)),
        ("In use since", line(str(target.in_use_since or ""))),
    ]
    is_examined = setup.model is not None and not setup.model.is_endpoint
    first = _BESIDE_THE_VERDICT if is_examined else (*_BESIDE_THE_VERDICT, "Model")
    stated = [(heading, said) for heading, said in facts if said]
    return [f for f in stated if f[0] in first], [f for f in stated if f[0] not in first]


def _model_words(setup: Setup) -> str:
    model, column = setup.model, setup.target.prediction
    if model is None:
        outputs = "replies" if setup.outcomes.task == GENERATION else "outputs"
        return f"Not examined. Its {outputs} were recorded in the column “{column}”."
    if model.is_endpoint:
        named = f" The server called that {model.served}." if model.served else ""
        return f"Not examined. This binds the responses of {model.name}, not its model.{named}"
    return model.name if model.sha256 else f"{model.name} in memory, which cannot be certified"


def _favorable_words(setup: Setup) -> str | None:
    favorable, threshold = setup.outcomes.favorable, setup.target.decision_threshold
    side = setup.target.favorable_scores
    if setup.outcomes.task != "classification":
        return f"{side.capitalize()} scores" if side else None
    if setup.outcomes.positive and not favorable:
        return None
    named = listed(favorable, word="or") if favorable else "Not named"
    if threshold is not None:
        return f"{named}, given {scope.decision_words(threshold, side)}"
    return f"{named}, at the model’s own threshold" if favorable else named


def _positive_words(setup: Setup) -> str | None:
    target, positive = setup.target, setup.outcomes.positive
    named = listed(positive, word="or") if positive else None
    if not named or target.favorable:
        return named
    if target.decision_threshold is None:
        return f"{named}, at the model’s own threshold"
    return f"{named}, given {scope.decision_words(target.decision_threshold, target.score_side)}"
