"""The modality of prompts, and the request that a language model gets for each row."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from certify.dataset.conversations import Malformed, require_sendable
from certify.dataset.conversations import as_prompt as as_prompt
from certify.dataset.conversations import conversation as conversation
from certify.dataset.features import Feature, Features
from certify.dataset.modalities import MediaSources, Modality
from certify.errors import SettingError
from certify.formats.target import Target
from certify.models.base import Model
from certify.models.language.base import Message, Request
from certify.models.names import DRAW
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.text import quoted

SYSTEM, REPEAT = "(system prompt)", "(repeat)"
"""Columns that a score may add to the inputs: another system prompt, and a call's number."""


class _Prompt(Feature):
    """It reaches the model just as it is written."""

    def values(self, cells: pa.Table) -> "pd.Series[Any]":
        return pd.Series([text or "" for text in texts_of(self.column, cells)], dtype=object)


@dataclass(frozen=True)
class Prompts(Modality):
    """The model reads a prompt or a conversation, and the options if it must choose."""

    batch_rows = 256
    trial_rows = 0

    features: Features

    @classmethod
    def bind(
        cls,
        target: Target,
        model: Model | None,
        table: Table,
        columns: Mapping[str, Column],
        sources: MediaSources,
        notes: list[Notice],
    ) -> Self:
        assert model is not None
        inputs: dict[str, Feature] = {
            name: _Prompt(columns[name], True, (), True) for name in target.media_columns
        }
        return cls(Features(inputs, frozenset(inputs), model.signature.seed), [])


def texts_of(column: Column, cells: pa.Table) -> list[str | None]:
    """Return each cell just as it is written, a list as JSON, and None for a blank one."""
    if pa.types.is_nested(cells[column.name].type):
        return [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
            for cell in cells[column.name].to_pylist()
        ]
    indices, texts = column.encode(cells)
    return [texts[index] for index in indices]


def require_prompts(table: Table, column: Column, are_sent: bool) -> None:
    """Refuse a blank prompt, and a conversation that cannot be sent, before any call is paid for.

    One whose reply was recorded may hold anything, such as calls of tools.
    """
    for rows in table.batches([column.name]):
        is_list = pa.types.is_nested(rows.cells[column.name].type)
        for number, text in zip(rows.numbers, texts_of(column, rows.cells), strict=True):
            place = f"{table.name}: row {number} (from 0) of column {quoted(column.name)}"
            if text is None or text.strip() == "[]":
                raise SettingError(f"{place} has no prompt. Add it, or remove the row.", "prompt")
            try:
                if are_sent:
                    require_sendable(text, is_list)
            except Malformed as error:
                raise SettingError(
                    f"{place} seems to be a conversation, but {error}. Write it like "
                    '[{"role": "user", "content": "Hello"}].',
                    "prompt",
                ) from error


def request_for(target: Target, row: Mapping[Any, Any]) -> Request:
    """Return the request for one row of inputs. Options follow the last message, with letters.

    A conversation's own system messages follow the system prompt in one message, since many chat
    templates take no second one.
    """
    messages = conversation(row[target.prompt])
    *earlier, last = (item for item in messages if item.role != "system")
    options = zip(ascii_uppercase, (row[name] for name in target.choices), strict=False)
    listed = "".join(f"\n{letter}. {text}" for letter, text in options if text)
    own = [item.content for item in messages if item.role == "system"]
    system = "\n\n".join(filter(None, [row.get(SYSTEM, target.system), *own]))
    repeat = int(row.get(REPEAT, 0))
    first = [Message("system", system)] if system else []
    seed = (int(row[DRAW] * 2**31) + repeat) % 2**31 if DRAW in row else None
    return Request((*first, *earlier, last._replace(content=last.content + listed)), seed, repeat)


def texts_sent(system: str | None, prompt: str | None) -> list[str]:
    """Return the texts that a reply could copy: the system prompt, and a prompt's messages."""
    return [system or "", *(item.content for item in conversation(prompt))] if prompt else []


def requests_for(target: Target, frame: pd.DataFrame) -> list[Request]:
    return [request_for(target, row) for row in frame.to_dict("records")]
