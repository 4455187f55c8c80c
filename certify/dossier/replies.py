"""What a language model's dossier says of its settings and its replies.

Prompts, replies and the system prompt may be confidential. A report holds them among its values
only if those were asked for.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from string import ascii_uppercase
from unicodedata import category

from certify.dossier.blocks import (
    BREAK,
    Block,
    Fact,
    Facts,
    Line,
    Piece,
    Section,
    Subheading,
    line,
    paragraph,
)
from certify.dossier.numbers import Figures
from certify.formats.generation import ANSWER, DETAIL, REPLY, Decoding, Match
from certify.formats.report import Case, Report
from certify.formats.setup import Setup
from certify.formats.target import Target, system_digest
from certify.text import listed, plural, visible

_MATCHES: dict[Match, str] = {
    "exact": "The marked answer, or else the whole reply. It must equal the reference",
    "contains": "The marked answer, or else the whole reply. It must contain the reference",
    "number": "The number that is marked as the answer, or else the last one",
    "choice": "The one option that the reply picks, by its letter or its text",
}
READING = (
    "Case, punctuation and markup do not matter. Reasoning that a reply sets apart, such as a "
    "think block, is not scored, and several guesses are no answer. A reply that is cut "
    "off, filtered, empty or unreadable never helps the model: it counts against it, or else in "
    "the way that is worst for each bound."
)
_HEAD, _TAIL = 500, 400
_MAX_LINES = 16
_MAX_MARKS = 3


def setting_facts(setup: Setup) -> list[Fact]:
    """Return the choices that decide what a language model replies, and how that is read."""
    target, digest = setup.target, system_digest(setup.target)
    is_asked = setup.model is not None
    system = line("None" if is_asked else "Not stated")
    options = f" The options are in {listed(target.choices)}." if target.choices else ""
    ends = f"Column “{target.finish_reason}”" if target.finish_reason else None
    unknown_ends = "Not recorded, so a reply that was cut off can count as complete"
    has_decoding = is_asked or target.decoding != Decoding()
    return [
        ("Prompts", line(f"Column “{target.prompt}”" if target.prompt else "Not supplied")),
        ("System prompt", line("SHA-256 ", Piece(digest, "code")) if digest else system),
        ("Chat template", line(_template_words(setup))),
        ("Decoding", line(_decoding_words(target.decoding) if has_decoding else "Not stated")),
        ("Finish reasons", line(None if is_asked else ends or unknown_ends)),
        ("Answer read", line(target.match and f"{_MATCHES[target.match]}.{options}")),
    ]


def _template_words(setup: Setup) -> str | None:
    model = setup.model
    if model is None:
        return None
    if model.is_endpoint:
        return "The server’s, which was not examined"
    if model.kind == "hugging face":
        return "The one in the model’s folder, if it has any. The model’s digest covers it"
    return "None. The function gets the messages as they are"


def _decoding_words(decoding: Decoding) -> str:
    way = "The likeliest token each time"
    if decoding.temperature:
        way = f"Sampled at temperature {decoding.temperature:g}"
        way += f" and top-p {decoding.top_p:g}" if decoding.top_p < 1 else ""
    stop = f", or until {listed(decoding.stop, word='or')}" if decoding.stop else ""
    return f"{way}, for at most {plural(decoding.max_tokens, 'token')}{stop}"


def system_section(report: Report) -> list[Block]:
    """Return the section with the system prompt, if values were asked for."""
    system = report.setup.target.system
    if report.values is None or not system:
        return []
    return [Section("System prompt", [Facts([("Text", excerpt(system))], any_direction=True)])]


def reply_cases(item: Figures, report: Report, cases: Sequence[Case]) -> Iterator[Block]:
    """Yield the rows that count against a language model, with their texts if it has those."""
    finding, where = item.finding, item.in_segment
    if report.values is None:
        rows = ", ".join(f"{case.row}{_state_words(case)}" for case in cases)
        yield paragraph(
            f"The first rows that count against the model{where}, from 0: {rows}.",
            Piece("With --show-values, the dossier shows their prompts and replies.", "soft"),
        )
        return
    yield paragraph(
        f"These are the first rows that count against the model{where}.",
        Piece("Rows count from 0. report.json has the whole of each text.", "soft"),
    )
    for case in cases:
        values = report.values.get(case.row, {})
        detail = values.get(DETAIL + finding.requirement)
        answer = values.get(ANSWER) if report.setup.target.match in ("number", "choice") else None
        label = report.setup.target.label if "label" in item.spec.needs else None
        texts = [
            *_prompt_texts(report.setup.target, values),
            ("Reply", values.get(REPLY)),
            ("Read as", answer),
            ("Reference", label and values.get(label)),
            ("Found", detail),
        ]
        yield Subheading(f"Row {case.row}{_state_words(case)}")
        facts = [(heading, excerpt(text)) for heading, text in texts if text and text.strip()]
        yield Facts(facts, any_direction=True)


def _state_words(case: Case) -> str:
    return "" if case.state in (None, "complete") else f" ({case.state})"


def _prompt_texts(target: Target, values: dict[str, str | None]) -> list[tuple[str, str | None]]:
    prompt = values.get(target.prompt or "")
    with suppress(ValueError, TypeError, KeyError, RecursionError):  # It may be a conversation.
        prompt = "\n".join(f"{own['role']}: {own['content']}" for own in json.loads(prompt or ""))
    options = zip(ascii_uppercase, map(values.get, target.choices), strict=False)
    return [("Prompt", prompt), ("Options", "\n".join(f"{at}. {t}" for at, t in options if t))]


def excerpt(text: str) -> Line:
    """Return a text in a typeface of its own. A long one keeps its start, and its answer's end."""
    text = "\n".join(filter(None, map(str.strip, text.replace("\t", " ").split("\n"))))
    if len(text) <= _HEAD + _TAIL and text.count("\n") < _MAX_LINES:
        return _lines(text)
    head = "\n".join(text[:_HEAD].split("\n")[: _MAX_LINES // 2])
    tail = "\n".join(text[len(head) :][-_TAIL:].split("\n")[-_MAX_LINES // 2 :])
    gap = Piece(f"({plural(len(text) - len(head) - len(tail), 'character')} left out)", "soft")
    return [*_lines(head), BREAK, gap, BREAK, *_lines(tail)]


def _lines(text: str) -> Line:
    """Accents that are piled on one letter would cover the lines around it."""
    runs = groupby(text, key=lambda letter: category(letter)[0] == "M")
    text = "".join("".join(run)[: _MAX_MARKS if is_mark else None] for is_mark, run in runs)
    pieces = [Piece(visible(own), "code") for own in text.split("\n") if own]
    return [piece for own in pieces for piece in (BREAK, own)][1:]
