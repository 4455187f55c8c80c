"""Holds an evaluator's form against the scheme's questions, the documents and the model."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast, get_args

from certify.errors import DoesNotFit, InputError
from certify.files import digest_file
from certify.formats.checklist import CHECKLIST, Answer, Checklist, Item, Result
from certify.formats.documents import Document
from certify.formats.target import DOCUMENT
from certify.notices import Notice
from certify.text import folded

_BLANK_BYTES = b" \t\r\n\v\f\0" + codecs.BOM_UTF8 + codecs.BOM_UTF16
_SHORT_FILE = 200
_PLACEHOLDER = re.compile(
    r"(to ?do\d*|t ?b ?[dca]|fix ?me|lorem ipsum|not yet (read|checked|reviewed|answered)"
    r"|to be (done|added|written|filled|determined|confirmed))( .*)?"
    r"|x+( x+)*|n ?a|none|null|unknown|pending|later|draft|wip|placeholder|fill( me)? in"
    r"|not applicable|does not apply|(not )?met"
    r"|((insert|enter|add) )?(your )?(name|evaluator|place|remark|text|evaluator (s )?name"
    r"|name of (the )?evaluator)( here)?|"
)
_WORD = re.compile(r"[^\W_\u115f\u1160]+")
"""Those two letters are invisible."""


def is_placeholder(text: str) -> bool:
    """Whether a person's text is blank, or only marks a place for one."""
    words = _WORD.findall(folded(unicodedata.normalize("NFKC", text)))
    return bool(_PLACEHOLDER.fullmatch(" ".join(words)))


def has_content(path: Path) -> bool:
    """Whether the file holds more than white space, a byte order mark or a placeholder."""
    if path.stat().st_size <= _SHORT_FILE:
        return not is_placeholder(path.read_bytes().replace(b"\0", b"").decode(errors="ignore"))
    with path.open("rb") as file:
        return any(block.strip(_BLANK_BYTES) for block in iter(lambda: file.read(1 << 16), b""))


def read_form(path: Path) -> Checklist:
    return Document.from_yaml(path).parse(Checklist)


def asks(item: Item, question: str, only_if: str | None) -> bool:
    """Whether the form's item has the scheme's words, however its lines are wrapped."""
    pairs = ((item.question, question), (item.only_if or "", only_if or ""))
    return all(own.split() == asked.split() for own, asked in pairs)


class Documents:
    """A target's documents and its form. Each file is read once."""

    def __init__(self, sources: Mapping[str, Any]) -> None:
        self._sources = sources
        self._marks: list[str] | None = None

    def path(self, name: str) -> Path | None:
        found = self._sources.get(DOCUMENT + name)
        if found is not None and not found.is_file():
            raise InputError(f"{found}: a document must be one file. Name it, or pack the folder.")
        return Path(found) if found else None

    def is_supplied(self, name: str) -> bool:
        path = self.path(name)
        return path is not None and has_content(path)

    @cached_property
    def digests(self) -> dict[str, str]:
        names = [key.removeprefix(DOCUMENT) for key in self._sources if key.startswith(DOCUMENT)]
        return {name: digest_file(path) for name in names if (path := self.path(name))}

    @cached_property
    def _form(self) -> Checklist | None:
        path = self._sources.get(CHECKLIST)
        if path is not None and not isinstance(path, Path):
            raise InputError(f"{CHECKLIST} must be the path of a form. See certify checklist.")
        return None if path is None else read_form(path)

    def answer(
        self, requirement: str, question: str, only_if: str | None, marks: Callable[[], list[str]]
    ) -> Answer:
        """Return the answer to an item. Raise `DoesNotFit` unless it is complete and holds.

        `marks` gives the digests that stand for the model. It is asked once.
        """
        if (form := self._form) is None:
            raise DoesNotFit(Notice("needs-checklist"))
        if (item := form.items.get(requirement)) is None:
            raise DoesNotFit(Notice("item-absent"))
        if not asks(item, question, only_if):
            raise DoesNotFit(Notice("item-reworded"))
        result, name = _result(item), item.document
        needed = {"evaluator": form.evaluator, "remark": item.remark}
        for key, text in (needed | ({"place": item.place} if result == "met" else {})).items():
            if is_placeholder(text):
                raise DoesNotFit(Notice("item-incomplete", key=key))
        if result != "not met" and not self.is_supplied(name):
            raise DoesNotFit(Notice("item-document-missing", name=name))
        if form.digests.get(name) != self.digests.get(name):
            raise DoesNotFit(Notice("item-document-changed", name=name))
        self._marks = marks() if self._marks is None else self._marks
        if form.model not in self._marks:
            raise DoesNotFit(Notice("item-other-model"))
        return Answer(
            result=result,
            evaluator=" ".join(form.evaluator.split()),
            document=name,
            place=None if is_placeholder(item.place) else " ".join(item.place.split()),
            remark=" ".join(item.remark.split()),
        )


def _result(item: Item) -> Result:
    said = folded(item.answer).removesuffix(".")
    if not said:
        raise DoesNotFit(Notice("item-unanswered"))
    if said not in get_args(Result):
        raise DoesNotFit(Notice("item-unreadable", answer=item.answer))
    if said == "does not apply" and item.only_if is None:
        raise DoesNotFit(Notice("item-applies"))
    return cast(Result, said)
