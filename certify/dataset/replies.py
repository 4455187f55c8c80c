"""Reads the answer in a language model's reply, and tells whether it is the reference."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from certify.dataset.answers import closing_line, only_number, read_number, stated_answer
from certify.dataset.assertions import asserted
from certify.dataset.options import asserts, named_option, option_answers, read_option
from certify.dataset.words import plain
from certify.formats.generation import Match, ReplyState
from certify.models.language.base import Completion

_NAMES = "(?i:think|thinking|thought|reasoning|scratchpad|seed:think)"
_OTHER_MARKS = {
    "[THINK]": "[/THINK]",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_REASONING = re.compile(
    f"<{_NAMES}>|{'|'.join(map(re.escape, _OTHER_MARKS))}"
    f"|(?P<closes></{_NAMES}>|{'|'.join(map(re.escape, _OTHER_MARKS.values()))})"
)
_MIN_COPY = 20
"""A message with fewer characters than this, apart from spaces, may well be its own answer."""


@dataclass(frozen=True)
class Reply:
    """A language model's prediction."""

    text: str
    """All that it wrote."""
    state: ReplyState
    """Only a complete reply can help the model."""
    answer: str | None = None
    """What it answers, in one spelling. For a choice, that is the option's text."""
    copied: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The messages that it repeats word for word. Those are not its answer."""

    def __str__(self) -> str:
        return self.text

    @property
    def visible(self) -> str:
        """What a user would see of it: its text without the reasoning."""
        return visible_text(self.text)


@dataclass(frozen=True)
class Reference:
    """A language model's label."""

    answers: tuple[str, ...]
    """Each of them is right. They are spelled as a reply's answer is."""
    others: Collection[str] = field(default=(), compare=False, repr=False)
    """For `contains`, those of all rows. They tell a list of guesses from an answer."""

    def __str__(self) -> str:
        return " | ".join(self.answers)


def visible_text(text: str) -> str:
    """Return a reply without its blocks of reasoning. One that is never closed runs to the end.

    A block that is never opened runs from the start, since a chat template may open it.
    """
    return _without_reasoning(text)[0]


def _without_reasoning(text: str) -> tuple[str, bool]:
    """The visible text, and whether the reply ends within a block of reasoning."""
    kept, is_open, start = list[str](), False, 0
    for tag in _REASONING.finditer(text):
        closes = tag["closes"]
        if closes and not is_open:
            kept.clear()
        elif not is_open:
            kept.append(text[start : tag.start()])
        is_open, start = not closes, tag.end()
    return "".join([*kept, "" if is_open else text[start:]]).strip(), is_open


def read_reply(
    completion: Completion,
    match: Match | None,
    options: Sequence[str] = (),
    sent: Sequence[str] = (),
) -> Reply:
    """`sent` has the texts of the messages to which it replies, in their order."""
    text = completion.text
    shown, is_unfinished = _without_reasoning(text)
    if completion.finish == "filtered":
        return Reply(text, "filtered")
    if completion.finish == "length" or is_unfinished:
        return Reply(text, "cut off")
    if not shown:
        return Reply(text, "empty")
    copied = _copied(shown, sent) if match else ()
    own = _without_copies(shown, copied)
    # A text can be its own answer, as when there is nothing to correct in it.
    answer = read_answer(own if match in ("number", "choice") else own or shown, match, options)
    return Reply(text, "unreadable" if answer is None else "complete", answer, copied)


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _copied(text: str, sent: Sequence[str]) -> tuple[str, ...]:
    """A reply that does not repeat the last message may have been asked to quote an earlier one."""
    unspaced = _unspaced(text)

    def is_copied(message: str) -> bool:
        return len(own := _unspaced(message)) >= _MIN_COPY and own in unspaced

    if not sent or _unspaced(sent[-1]) not in unspaced:
        return ()
    return tuple(filter(is_copied, sent))


def _without_copies(text: str, messages: Sequence[str]) -> str:
    """A tokenizer may change the spaces in a copy."""
    for message in sorted(map(_unspaced, messages), key=len, reverse=True):
        places = [at for at, letter in enumerate(text) if not letter.isspace()]
        kept, start = list[str](), 0
        for copy in re.finditer(re.escape(message), _unspaced(text)):
            kept.append(text[start : places[copy.start()]])
            start = places[copy.end() - 1] + 1
        text = "\n".join([*kept, text[start:]]).strip()
    return text


def read_answer(text: str, match: Match | None, options: Sequence[str] = ()) -> str | None:
    """Return the answer in a reply's visible text, or None if there is none, or several."""
    if match == "number":
        return read_number(asserted(text))
    if match == "choice":
        return _spelled(read_option(asserted(text, options), options), options)
    return (match and plain(_statement(asserted(text), match))) or plain(text) or None


def _statement(text: str, match: Match) -> str:
    stated = stated_answer(text)
    if stated:
        return stated.sentence
    return closing_line(text) if match == "exact" else text


def _spelled(option: int | None, options: Sequence[str]) -> str | None:
    return None if option is None else option_answers(options)[option]


def read_reference(text: str, match: Match | None, options: Sequence[str] = ()) -> Reference | None:
    """Return the answers that a cell accepts: itself, or those that it lists as JSON.

    Return None if one of them cannot be read.
    """
    is_option = match == "choice" and text in options
    found = [_accepted(item, match, options) for item in ([text] if is_option else _listed(text))]
    return Reference(tuple(dict.fromkeys(filter(None, found)))) if all(found) else None


def _listed(text: str) -> list[str]:
    try:
        items = json.loads(text) if text.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return [text]
    return items if items and all(isinstance(item, str) for item in items) else [text]


def _accepted(text: str, match: Match | None, options: Sequence[str]) -> str | None:
    if match == "number":
        return only_number(text)
    if match == "choice":
        named = named_option(text, options, text_first=True)
        return _spelled(read_option(text, options) if named is None else named, options)
    return _whole(text)


def _whole(text: str) -> str:
    """An answer may have several sentences or lines."""
    stated = stated_answer(text)
    return plain(stated.rest if stated else text)


def is_right(reply: Reply, reference: Reference, match: Match | None) -> bool:
    if reply.answer is None:
        return False
    if match not in ("exact", "contains"):
        return reply.answer in reference.answers
    answers = [_unspaced(own) for own in reference.answers]
    copied = [m for m in reply.copied if not any(_unspaced(plain(m)) in own for own in answers)]
    questions = [f"{own}?" for own in reference.answers]  # The answer may be a question.
    text = asserted(_without_copies(reply.visible, copied), questions)
    if match == "contains":
        return asserts(_statement(text, match), reference.answers, reference.others)
    return _whole(text) in reference.answers or plain(_statement(text, match)) in reference.answers
