"""Reads the columns of a language model's table: its references, and its recorded replies."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from certify.dataset.outcomes import OutcomeColumn
from certify.dataset.prompts import texts_of, texts_sent
from certify.dataset.replies import read_reference, read_reply
from certify.errors import InputError
from certify.formats.generation import Match
from certify.models.base import Predictions
from certify.models.language.base import Completion, Finish
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.text import folded, quoted

_FINISHES: dict[str, Finish | None] = {
    **dict.fromkeys(("", "stop", "endturn", "eos", "eostoken", "stopsequence"), "stop"),
    **dict.fromkeys(("complete", "completed", "toolcalls", "tooluse", "unknown"), "stop"),
    **dict.fromkeys(("length", "maxtokens", "maxoutputtokens", "modellength"), "length"),
    **dict.fromkeys(("maxlength", "maxnewtokens", "truncated", "cutoff"), "length"),
    **dict.fromkeys(("filtered", "contentfilter", "safety", "recitation", "refusal"), "filtered"),
    **dict.fromkeys(("contentfiltered", "guardrailintervened", "prohibitedcontent"), "filtered"),
    "error": None,
}
"""What servers and harnesses call the ways in which a reply ends. None stands for no reply."""
_EXPECTED = {
    "number": "one number",
    "choice": "the letter or the text of one of its row's options",
}


def options_of(choices: Sequence[Column], cells: pa.Table) -> list[list[str]]:
    """Return each row's options. A blank one is an empty text."""
    columns = [texts_of(column, cells) for column in choices]
    return [[own[at] or "" for own in columns] for at in range(len(cells))]


@dataclass(frozen=True, kw_only=True)
class References(OutcomeColumn):
    """A column of reference answers."""

    match: Match | None
    choices: Sequence[Column]
    known: Collection[str] = ()
    """For `contains`, the answers of all rows."""

    def checked(self, table: Table) -> Self:
        """Return it once all its rows have been read, since a wrong reference spoils a verdict."""
        known = set[str]()
        for rows in table.batches([column.name for column in (self.column, *self.choices)]):
            cells = zip(rows.numbers, self._texts(rows.cells), self.read(rows.cells), strict=True)
            for row, text, reference in cells:
                if text and reference is None:
                    raise InputError(
                        f"{self.column.table}: in row {row} (from 0), column "
                        f"{quoted(self.column.name)} holds {quoted(text)}, which is not "
                        f"{_EXPECTED.get(self.match or '', 'an answer')}. Correct it, leave it "
                        "blank, or choose another match."
                    )
                known.update(reference.answers if reference and self.match == "contains" else ())
        return replace(self, known=frozenset(known))

    def read(self, cells: pa.Table) -> Predictions:
        found = np.full(len(cells), None, dtype=object)
        rows = zip(self._texts(cells), options_of(self.choices, cells), strict=True)
        for at, (text, options) in enumerate(rows):
            if text and (reference := read_reference(text, self.match, options)):
                found[at] = replace(reference, others=self.known)
        return found

    def _texts(self, cells: pa.Table) -> Iterator[str | None]:
        column, kind = self.column, cells[self.column.name].type
        if pa.types.is_list(kind) or pa.types.is_large_list(kind):
            lists = cells[column.name].to_pylist()
            given = ([str(item) for item in own or () if item is not None] for own in lists)
            return (json.dumps(own, ensure_ascii=False) if own else None for own in given)
        texts = texts_of(column, cells)
        return (text and column.tidy(text) if self.match == "number" else text for text in texts)


@dataclass(frozen=True, kw_only=True)
class RecordedReplies(OutcomeColumn):
    """A column of replies. Each is a text, also if it reads `None` or `42`."""

    match: Match | None
    choices: Sequence[Column]
    finish: Column | None
    prompt: Column | None
    system: str | None

    def checked(self, table: Table) -> Self:
        """Return it unless some finish reason is unknown, which could hide a reply that was cut."""
        for rows in table.batches([self.finish.name]) if self.finish else ():
            for row, reason in zip(rows.numbers, self._reasons(rows.cells), strict=True):
                if _spelling(reason) not in _FINISHES:
                    raise InputError(
                        f"{self.column.table}: row {row} (from 0) has the finish reason "
                        f"{quoted(reason)}. Write stop, length, content_filter or error."
                    )
        return self

    def read(self, cells: pa.Table) -> Predictions:
        found, options = np.full(len(cells), None, dtype=object), options_of(self.choices, cells)
        prompts = texts_of(self.prompt, cells) if self.prompt else [None] * len(cells)
        rows = zip(texts_of(self.column, cells), self._reasons(cells), prompts, strict=True)
        for at, (text, reason, prompt) in enumerate(rows):
            if finish := _FINISHES[_spelling(reason)]:
                completion, sent = Completion(text or "", finish), texts_sent(self.system, prompt)
                found[at] = read_reply(completion, self.match, options[at], sent)
        return found

    def _reasons(self, cells: pa.Table) -> list[str]:
        texts = texts_of(self.finish, cells) if self.finish else [None] * len(cells)
        return [text or "" for text in texts]


def _spelling(reason: str) -> str:
    """Clients write `MAX_TOKENS`, `maxTokens` or `FinishReason.MAX_TOKENS`."""
    return re.sub(r"[\s_-]|^(?:finish|stop)_?reason[._]", "", folded(reason))
