"""What a scheme covers, what it extends and where its limits come from, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from certify.dossier import blocks
from certify.dossier.blocks import Block, Bullets, Piece, Subheading, paragraph, spaced
from certify.dossier.figures import Figures
from certify.formats import catalog
from certify.formats.scheme import ResolvedScheme
from certify.formats.spec import Spec
from certify.text import joined

LIMIT_SOURCES = {
    "default": "a default of the scheme, not law",
    "guideline": "taken from a guideline, not law",
    "law": "set by law, according to the scheme",
}
_MOST_UNGROUPED = 8


class Section(NamedTuple):
    title: str | None
    items: list[tuple[int, Figures]]
    """Each with its number among the findings."""


def by_property(items: Sequence[Figures]) -> list[Section]:
    """A short scheme has one section, without a title."""
    numbered = list(enumerate(items, 1))
    if len(items) <= _MOST_UNGROUPED:
        return [Section(None, numbered)]
    titles = {node.id: node.title for node in catalog.taxonomy().properties}
    sections: dict[str, Section] = {}
    for number, item in numbered:
        name = item.spec.property.split(".")[0]
        sections.setdefault(name, Section(titles.get(name, name), [])).items.append((number, item))
    return list(sections.values())


def is_own(spec: Spec) -> bool:
    return spec.id not in catalog.specs()


def origin_words(scheme: ResolvedScheme) -> str:
    return "ships with certify" if scheme.shipped else "the assessor’s own"


def ancestry_words(scheme: ResolvedScheme) -> str:
    ours = [item.as_ancestor for item in catalog.schemes().values()] if scheme.ancestry else []
    return ", which extends ".join(
        f"{item.id} version {item.version} "
        f"({'ships with certify' if item in ours else 'as claimed'})"
        for item in scheme.ancestry
    )


def _limit_sources(scheme: ResolvedScheme) -> list[str]:
    """For each source, a sentence that names the requirements whose limits come from it."""
    limited, sentences, named = [item for item in scheme.requirements if item.limit], [], 0
    by_source = {
        key: [item.id for item in limited if item.limit_from == key] for key in LIMIT_SOURCES
    }
    for source, names in sorted(by_source.items(), key=lambda pair: len(pair[1])):
        if len(names) == 1:
            sentences.append(f"The limit of {names[0]} is {LIMIT_SOURCES[source]}.")
        elif names:
            rest = "other limit" if named else "limit"
            which = (
                rest
                if named + len(names) == len(limited)
                else f"limit of {joined(names, len(names))}"
            )
            sentences.append(f"Each {which} is {LIMIT_SOURCES[source]}.")
        named += len(names)
    return sentences


def statements(scheme: ResolvedScheme) -> list[str]:
    """Which of the scheme's numbers are not law."""
    inherited = ["Inherited statements speak of the scheme that this one extends."]
    caution = inherited if scheme.ancestry and (scheme.not_law or scheme.not_covered) else []
    return [*_limit_sources(scheme), *caution, *scheme.not_law]


def section(scheme: ResolvedScheme, most: int) -> list[Block]:
    said, gaps = statements(scheme), list(scheme.not_covered.items())
    content: list[Block] = [paragraph(statement) for statement in said[:most]]
    if gaps:
        lines = [spaced(Piece(f"{clause}:", "strong"), what) for clause, what in gaps[:most]]
        content += [Subheading("Not covered"), Bullets(lines)]
    if said[most:] or gaps[most:]:
        content.append(paragraph("The scheme in report.json has more such statements.", soft=True))
    title = "What the scheme does and does not claim"
    return [blocks.Section(title, content, "scope")] if content else []


def facts(scheme: ResolvedScheme) -> list[tuple[str, str]]:
    """All of this as headings with texts, for the terminal."""
    return [
        ("Extends", ancestry_words(scheme)),
        ("Limits", " ".join(statements(scheme))),
        *(("Not covered", f"{clause}: {what}") for clause, what in scheme.not_covered.items()),
    ]
